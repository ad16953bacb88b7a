"""From a path to a data set: which layout it has, and one set of checks for every layout."""

import filecmp
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from statistics import median

from paragen_lite.cache import digest
from paragen_lite.data.drawn import SCENES, drawn_clips, drawn_scenes
from paragen_lite.data.files import picture_id
from paragen_lite.data.layouts import (
    MAX_TEXT_CHARACTERS,
    NO_SPLIT,
    Row,
    coco_pair_rows,
    flickr_rows,
    json_line_rows,
    json_rows,
    table_rows,
    video_folder_rows,
)
from paragen_lite.data.pictures import PICTURE_SUFFIXES
from paragen_lite.data.records import Dataset, Example, Skipped
from paragen_lite.data.region_files import VISUAL_GENOME, read_regions
from paragen_lite.data.videos import VIDEO_SUFFIXES, Video
from paragen_lite.errors import UserError
from paragen_lite.text import split_sentences

_PUBLISHED = ("flickr8k.token.txt", "paragraphs_v1.json")
_KARPATHY = ("dataset_flickr*.json", "dataset_coco.json")  # their splits beat the files beside them
_CAPTIONS = ("*.csv", "*.tsv", "*.jsonl", "*.token", "captions.txt", "captions_*.json")
_VIDEO_TRAINING = ("*train.json",)
# In a folder, the first group that matches any file decides.
_ANNOTATION_FILES = (_PUBLISHED, _KARPATHY, _CAPTIONS, _VIDEO_TRAINING, ("*val.json", "*test.json"))
_ANNOTATION_FOLDERS = ("annotations", "flickr8k_text")  # these lie beside the photos' folder
PROFILES = ("smoke", "lite", "paper")
_SMOKE_PICTURES = {"train": 48, "val": 8, "test": 8}
_SMOKE_CLIPS = {"train": 16, "val": 4, "test": 4}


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


class PhotoFolder:
    """Finds a photo or a video by its path, or else by its name, in any case, in subfolders."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def _photos(self) -> dict[str, list[Path]]:
        return self._by_id(PICTURE_SUFFIXES, folders=2)

    @cached_property
    def _videos(self) -> dict[str, list[Path]]:
        return self._by_id(VIDEO_SUFFIXES, folders=3)  # YouCook2: raw_videos/training/101/

    def _by_id(self, suffixes: set[str], folders: int) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for down in range(folders + 1):
            for path in sorted(self.root.glob("[!.]*/" * down + "[!.]*.*")):
                if path.suffix.lower() in suffixes:
                    found[path.stem.lower()].append(path)
        return found

    def find(self, row: Row) -> Path | None:
        written = PurePosixPath(row.picture.replace("\\", "/"))
        if len(written.name) < 256 and (self.root / written).is_file():
            return self.root / written
        stem = written.stem if written.suffix.lower() in VIDEO_SUFFIXES else written.name
        by_id, key = (self._videos, stem) if row.video else (self._photos, picture_id(row.picture))
        matches = by_id.get(key.lower(), [])
        matches = [path for path in matches if path.name.lower() == written.name.lower()] or matches
        # An archive that was unpacked twice leaves copies, and any of them will do.
        matches[1:] = [path for path in matches[1:] if not filecmp.cmp(matches[0], path, False)]
        if len(matches) > 1:
            raise UserError(
                f"{row.where}: {row.picture} could be {matches[0]} or {matches[1]}. "
                "Write its folder too, or remove one of them."
            )
        return matches[0] if matches else None


def assemble(name: str, rows: Iterable[Row], photos: PhotoFolder | None) -> Dataset:
    """With no `photos`, only the texts are wanted: a missing photo or split loses nothing."""
    skipped: list[Skipped] = []
    groups: dict[str, list[Row]] = defaultdict(list)
    spelling: dict[str, str] = {}  # a.jpg and A.JPG are one picture, under the id that came first
    for row in rows:
        if len(row.text) > MAX_TEXT_CHARACTERS:
            limit = f"{MAX_TEXT_CHARACTERS:,} characters"
            raise UserError(f"{row.where}: the text is over {limit}. Shorten it.")
        if not row.picture:
            skipped.append(Skipped(row.where, "no picture is named"))
        elif not any(character.isalnum() for character in row.text):
            skipped.append(Skipped(row.where, f"the text for {row.picture} is empty"))
        else:
            key = row.id or picture_id(row.picture)
            groups[spelling.setdefault(key.lower(), key)].append(row)

    sources: dict[str, Path | Video | None] = {}
    for key, group in groups.items():
        first = group[0]
        _check_one_picture(group, photos)
        source = photos.find(first) if photos else None
        if photos and source is None:
            skipped.append(Skipped(first.where, f"no {first.kind} {first.picture} was found"))
        elif photos and first.split == NO_SPLIT:
            skipped.append(Skipped(first.where, f"{first.picture} is in no split"))
        else:
            sources[key] = Video(source) if source and first.video else source

    made = _make_splits([key for key in sources if groups[key][0].split is None])
    lengths = [len(split_sentences(row.text)) for key in sources for row in groups[key]]
    long_texts = median(lengths or [1]) > 1
    examples = []
    for key in sources:
        texts = tuple(row.text.strip() for row in groups[key])
        captions, paragraphs = ((), texts) if long_texts else (texts, ())
        examples.append(
            Example(key, groups[key][0].split or made[key], sources[key], captions, paragraphs)
        )
    notes = []
    if made:
        notes.append("No split is given, so one was made by picture: 80% train, 10% val, 10% test.")
    if any(isinstance(source, Video) for source in sources.values()):
        notes.append("RTT-GAN sees every second of a video. The other models see its middle frame.")
    return Dataset(name, tuple(examples), tuple(skipped), tuple(notes))


def _check_one_picture(group: list[Row], photos: PhotoFolder | None) -> None:
    first = group[0]
    for row in group[1:]:
        if photos and row.picture != first.picture and photos.find(row) != photos.find(first):
            raise UserError(
                f"{row.where}: {row.picture} and {first.picture} ({first.where}) are two "
                f"{row.kind}s with one id. Rename one."
            )
        if row.split != first.split:
            raise UserError(
                f"{row.where}: {row.picture} has the split '{row.split}' here, but '{first.split}' "
                f"at {first.where}. Give all rows of a picture the same split."
            )


def _make_splits(ids: list[str]) -> dict[str, str]:
    """Shuffled by a digest of the id, so the order of the rows changes nothing."""
    cycle = ["train", "val", "test"] + ["train"] * 7
    return {key: cycle[rank % 10] for rank, key in enumerate(sorted(ids, key=digest))}


def check_profile(name: str) -> None:
    if name not in PROFILES:
        raise UserError(f"There is no profile '{name}'. Choose from {', '.join(PROFILES)}.")


def clips_for_profile(profile: str) -> Dataset:
    return drawn_clips(**_SMOKE_CLIPS) if profile == "smoke" else drawn_clips()


def load_for_profile(
    source: str | Path, profile: str, regions: str | Path | None = None
) -> Dataset:
    """The whole data set, except that smoke takes only the first few pictures of each split."""
    check_profile(profile)
    dataset = read_dataset(source, regions=regions)
    if profile != "smoke":
        return dataset
    splits = {name: [e for e in dataset.examples if e.split == name] for name in _SMOKE_PICTURES}
    few = (e for name, count in _SMOKE_PICTURES.items() for e in splits[name][:count])
    return replace(dataset, examples=tuple(few))
