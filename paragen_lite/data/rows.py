"""From the rows of any annotation file to a data set: one set of checks for every layout."""

import filecmp
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from statistics import median

from paragen_lite.cache import digest
from paragen_lite.data.pictures import PICTURE_SUFFIXES, picture_id
from paragen_lite.data.records import Dataset, Example, Skipped
from paragen_lite.data.text import split_sentences
from paragen_lite.data.videos import VIDEO_SUFFIXES, Video
from paragen_lite.errors import UserError

MAX_TEXT_CHARACTERS = 10_000
NO_SPLIT = "none"


@dataclass(frozen=True)
class Row:
    where: str
    picture: str  # a file name, perhaps with folders before it
    text: str
    split: str | None  # None where the layout gives no splits at all
    id: str | None = None  # where the layout has ids of its own; else the file's stem
    video: bool = False

    @property
    def kind(self) -> str:
        return "video" if self.video else "photo"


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
