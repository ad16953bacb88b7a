"""Which reader a path needs."""

from dataclasses import replace
from pathlib import Path

from paragen_lite.data.drawn import SCENES, drawn_scenes
from paragen_lite.data.layouts import coco_pair_rows, flickr_rows, json_rows
from paragen_lite.data.records import Dataset
from paragen_lite.data.region_files import VISUAL_GENOME, read_regions
from paragen_lite.data.rows import PhotoFolder, assemble
from paragen_lite.data.tables import json_line_rows, table_rows
from paragen_lite.data.video_layouts import video_folder_rows
from paragen_lite.errors import UserError

_PUBLISHED = ("flickr8k.token.txt", "paragraphs_v1.json")
_KARPATHY = ("dataset_flickr*.json", "dataset_coco.json")  # their splits beat the files beside them
_CAPTIONS = ("*.csv", "*.tsv", "*.jsonl", "*.token", "captions.txt", "captions_*.json")
_VIDEO_TRAINING = ("*train.json",)
# In a folder, the first group that matches any file decides.
_ANNOTATION_FILES = (_PUBLISHED, _KARPATHY, _CAPTIONS, _VIDEO_TRAINING, ("*val.json", "*test.json"))
_ANNOTATION_FOLDERS = ("annotations", "flickr8k_text")  # these lie beside the photos' folder


def read_dataset(
    source: str | Path = SCENES, *, need_photos: bool = True, regions: str | Path | None = None
) -> Dataset:
    """Read "scenes", or a folder or an annotation file in one of the layouts in docs/data.md.

    With `need_photos=False` the texts are read as references, whether or not the photos are there.
    `regions` is a file of DenseCap's or Visual Genome's, whose boxes and phrases replace ours.
    """
    dataset = drawn_scenes() if source == SCENES else _read(source, need_photos)
    if not regions:
        return dataset
    if source == SCENES or dataset.moving:
        raise UserError(f"{dataset.name} has no photos. Leave out --regions.")
    file = read_regions(regions)
    notes = [f"Boxes and phrases are those of {file.kind}."]
    if file.kind == VISUAL_GENOME:
        notes.append("People wrote them, so these scores show what perfect regions would give.")
    name = f"{dataset.name}-{file.suffix}"
    return replace(dataset, name=name, notes=(*dataset.notes, *notes), regions=file)


def _read(source: str | Path, need_photos: bool) -> Dataset:
    path = Path(source).expanduser()
    if not path.exists():
        raise UserError(f"{path} does not exist. Give '{SCENES}', a folder or an annotation file.")
    file = annotation_file(path) if path.is_dir() else path
    folder = file.absolute().parent
    root = folder.parent if folder.name.lower() in _ANNOTATION_FOLDERS else folder
    coco_val = _coco_val(file) if path.is_dir() else None
    if coco_val:
        rows = coco_pair_rows(file, coco_val)
    elif path.is_dir() and _named(file, _VIDEO_TRAINING) and not _named(file, _CAPTIONS):
        rows = video_folder_rows(file)
    elif file.suffix.lower() == ".jsonl":
        rows = json_line_rows(file)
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
    dataset = assemble(name, rows, PhotoFolder(root) if need_photos else None)
    halved = [f"Half of the pictures of {coco_val.name} are the test split."] if coco_val else []
    return replace(dataset, notes=(*dataset.notes, *halved))


def _coco_val(file: Path) -> Path | None:
    """Given captions_train2014.json, the captions_val2014.json beside it."""
    if not _named(file, ("captions_train*.json",)):
        return None
    name = file.name.lower().replace("train", "val", 1)
    return next((other for other in file.parent.iterdir() if other.name.lower() == name), None)


def annotation_file(folder: Path) -> Path:
    files = sorted(folder.glob("[!.]*"))
    files += [f for sub in files if sub.name.lower() in _ANNOTATION_FOLDERS for f in sub.glob("*")]
    for patterns in _ANNOTATION_FILES:
        found = [f for f in files if _named(f, patterns)]
        partners = {_coco_val(file) for file in found}
        found = [file for file in found if file not in partners]
        if len(found) > 1:
            raise UserError(f"{folder} holds both {found[0].name} and {found[1].name}. Name one.")
        if found:
            return found[0]
    raise UserError(
        f"{folder} holds no Flickr8k.token.txt, paragraphs_v1.json, dataset_coco.json, train.json "
        "or table (.csv, .tsv, .jsonl). Give the folder that does, or the annotation file itself."
    )


def _named(file: Path, patterns: tuple[str, ...]) -> bool:
    return any(Path(file.name.lower()).match(pattern) for pattern in patterns)
