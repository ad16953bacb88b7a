"""Which reader a path needs."""

from pathlib import Path

from paragen_lite.data.drawn import SCENES, drawn_scenes
from paragen_lite.data.layouts import flickr_rows, json_rows
from paragen_lite.data.records import Dataset
from paragen_lite.data.rows import PhotoFolder, assemble
from paragen_lite.data.tables import table_rows
from paragen_lite.data.video_layouts import video_folder_rows
from paragen_lite.errors import UserError

_PUBLISHED = ("flickr8k.token.txt", "paragraphs_v1.json")
_CAPTIONS = ("*.csv", "*.tsv", "captions.txt", "captions_*.json")
_VIDEO_TRAINING = ("*train.json",)
# In a folder, the first group that matches any file decides.
_ANNOTATION_FILES = (_PUBLISHED, _CAPTIONS, _VIDEO_TRAINING, ("*val.json", "*test.json"))
_ANNOTATION_FOLDERS = ("annotations", "flickr8k_text")  # these lie beside the photos' folder


def read_dataset(source: str | Path = SCENES, *, need_photos: bool = True) -> Dataset:
    """Read "scenes", or a folder or an annotation file in one of the layouts in docs/data.md.

    With `need_photos=False` the texts are read as references, whether or not the photos are there.
    """
    if source == SCENES:
        return drawn_scenes()
    path = Path(source).expanduser()
    if not path.exists():
        raise UserError(f"{path} does not exist. Give '{SCENES}', a folder or an annotation file.")
    file = annotation_file(path) if path.is_dir() else path
    folder = file.absolute().parent
    root = folder.parent if folder.name.lower() in _ANNOTATION_FOLDERS else folder
    if path.is_dir() and _named(file, _VIDEO_TRAINING) and not _named(file, _CAPTIONS):
        rows = video_folder_rows(file)
    elif file.suffix.lower() == ".json":
        rows = json_rows(file)
    elif ".token" in file.name.lower():
        rows = flickr_rows(file)
    else:
        rows = table_rows(file)
    published = file.name.lower() in _PUBLISHED
    name = root.resolve().name if path.is_dir() or published else file.stem
    if name.lower().startswith(SCENES):  # its results must not replace those of the drawn scenes
        name = f"own-{name}"
    return assemble(name, rows, PhotoFolder(root) if need_photos else None)


def annotation_file(folder: Path) -> Path:
    files = sorted(folder.glob("[!.]*"))
    files += [f for sub in files if sub.name.lower() in _ANNOTATION_FOLDERS for f in sub.glob("*")]
    for patterns in _ANNOTATION_FILES:
        found = [f for f in files if _named(f, patterns)]
        if len(found) > 1:
            raise UserError(f"{folder} holds both {found[0].name} and {found[1].name}. Name one.")
        if found:
            return found[0]
    raise UserError(
        f"{folder} holds no Flickr8k.token.txt, paragraphs_v1.json, train.json or table "
        "(.csv, .tsv). Give the folder that does, or the annotation file itself."
    )


def _named(file: Path, patterns: tuple[str, ...]) -> bool:
    return any(Path(file.name.lower()).match(pattern) for pattern in patterns)
