"""From a path to its rows: which files of a folder hold the texts, and which the splits."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from paragen_lite.cache import digest
from paragen_lite.data.columns import Columns, Row, picture_names, read_rows, rows_of
from paragen_lite.data.containers import JSON_LINES, texts_beside
from paragen_lite.data.files import read_json, read_text
from paragen_lite.data.names import MEDIA_SUFFIXES, match
from paragen_lite.data.records import SPLITS
from paragen_lite.data.splits import SPLIT_NAMES, SPLIT_WORD, spaced, split_in
from paragen_lite.errors import UserError

_PUBLISHED = ("flickr8k.token.txt", "paragraphs_v1.json")
_KARPATHY = ("dataset_flickr*.json", "dataset_coco.json")  # their splits beat the files beside them
_TABLES = ("*.csv", "*.tsv", "*.token", "captions.txt", "captions_*.json")
_BY_SPLIT = tuple(f"*{word}{end}.json" for word in SPLIT_NAMES for end in ("", "_[12]"))
# In a folder, the first group that matches any file decides.
_ANNOTATIONS = (_PUBLISHED, _KARPATHY, (*_TABLES, *(f"*{end}" for end in JSON_LINES)), _BY_SPLIT)
_ANNOTATION_FOLDERS = ("annotations", "flickr8k_text")  # these lie beside the photos' folder
_SHARD = re.compile(r"-\d+-of-\d+")
_SPLIT_TABLES = ("split.csv", "splits.csv", "split.json", "splits.json")
_SPLIT_LIST = re.compile(r"(?:flickr_8k\.)?([a-z]+?)(?:images\.txt|\.txt|_split\.(?:json|txt))")


@dataclass
class Source:
    """A data set's rows, and the folder below which its pictures lie."""

    name: str
    root: Path
    whole_folder: bool  # else the user named one file, and the others are none of our business
    rows: list[Row] = field(default_factory=list)
    read: list[Path] = field(default_factory=list)  # the files that gave the rows and splits
    notes: list[str] = field(default_factory=list)

    @cached_property
    def files(self) -> list[str]:
        """Every file below the root, by its path from there. Hidden ones are the system's."""
        found, seen = [], set()
        for folder, inside, files in os.walk(self.root, followlinks=True):
            real = Path(folder).resolve()
            inside[:] = [] if real in seen else sorted(filter(is_shown, inside))
            start = "".join(f"{part}/" for part in Path(folder).relative_to(self.root).parts)
            found += [] if real in seen else [start + f for f in sorted(files) if is_shown(f)]
            seen.add(real)
        return found


def is_shown(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in ("__macosx", "thumbs.db", "desktop.ini")


def suffix(name: str) -> str:
    return f".{name.rpartition('.')[2].lower()}"


def read_source(path: Path, columns: Columns) -> Source:
    folder = path.absolute() if path.is_dir() else path.absolute().parent
    root = folder.parent if folder.name.lower() in _ANNOTATION_FOLDERS else folder
    own_name = path.is_dir() or path.name.lower() in _PUBLISHED
    source = Source(root.resolve().name if own_name else path.stem, root, path.is_dir())
    source.read = _annotation_files(path, source) if path.is_dir() else [path]
    for file in source.read:
        source.rows += _rows_of_file(file, source, columns)
    if not source.read:
        texts = _named_texts(source)
        source.read = [root / file for file in texts]
        entries = texts_beside({root / file: picture for file, picture in texts.items()})
        source.rows = rows_of(entries, Columns())
    if any(row.split for row in source.rows):
        _halve_cocos_val(source)
    elif not columns.names("split"):
        _split_by_lists(source, source.read[0].parent)
    return source


def _annotation_files(folder: Path, source: Source) -> list[Path]:
    """One file, or one for each split. None, where each picture has a text file of its own."""
    inside = [path for path in sorted(folder.iterdir()) if is_shown(path.name)]
    near, by_split = (
        [path for sub in inside if sub.name.lower() in names for path in sorted(sub.glob("[!.]*"))]
        for names in (_ANNOTATION_FOLDERS, SPLIT_NAMES)
    )
    near += inside
    if found := _first_group(near, _ANNOTATIONS) or _first_group(by_split, _ANNOTATIONS):
        return _one_data_set(folder, found)
    if _named_texts(source):
        return []
    deep = [source.root / file for file in source.files if suffix(file) not in MEDIA_SUFFIXES]
    any_json = [("*.json",)]
    if found := _first_group(near + by_split, any_json) or _first_group(
        deep, (*_ANNOTATIONS, *any_json)
    ):
        return _one_data_set(folder, found)
    raise UserError(
        f"{folder} holds no table (.csv, .tsv), no JSON or JSON Lines, no Flickr8k.token.txt, and "
        "no text file of a picture's name. Give the folder that does, or the file itself."
    )


def _first_group(files: Sequence[Path], groups: Sequence[Sequence[str]]) -> list[Path]:
    files = [f for f in files if suffix(f.name) not in MEDIA_SUFFIXES]
    files = [f for f in files if not f.name.lower().endswith("_split.json")]
    files = [f for f in files if f.name.lower() not in _SPLIT_TABLES] or files
    found = ([f for f in files if any(fnmatch(f.name.lower(), p) for p in own)] for own in groups)
    return next(filter(None, found), [])


def _one_data_set(folder: Path, files: list[Path]) -> list[Path]:
    """Several files belong together if only a split's name sets them apart."""
    shapes = {_SHARD.sub("", SPLIT_WORD.sub("*", spaced(_below(f, folder)))): f for f in files}
    if len(shapes) > 1:
        first, second, *_ = (os.path.relpath(file, folder) for file in shapes.values())
        raise UserError(
            f"{folder} holds both {first} and {second}. Name one. If they are parts of one data "
            "set, join them, or name them train, val and test with one ending."
        )
    order = (*SPLITS, "")
    return sorted(files, key=lambda file: (order.index(_split(file, folder)), file.name.lower()))


def _below(file: Path, folder: Path) -> str:
    return Path(os.path.relpath(file, folder)).as_posix()


def _split(file: Path, folder: Path) -> str:
    return split_in(_below(file, folder))


def _rows_of_file(file: Path, source: Source, columns: Columns) -> list[Row]:
    """With the split that the file is named for, and its pictures' paths from the root."""
    several, split = len(source.read) > 1, _split(file, source.root)
    if several and split == "test" and "image" in columns.needed:
        columns = replace(columns, needed=("image",))  # its texts may be secret
    rows = read_rows(file, columns)
    if not source.whole_folder:
        return rows
    if several and not columns.names("split"):
        rows = [row._replace(split=row.split or split) for row in rows]
    start = Path(os.path.relpath(file.parent, source.root))
    if start.name.lower() in _ANNOTATION_FOLDERS:
        start = start.parent
    if start.parts:
        rows = [r._replace(picture=r.picture and (start / r.picture).as_posix()) for r in rows]
    return rows


def _named_texts(source: Source) -> dict[str, str]:
    """Each text file that is named for a picture, and that picture."""
    texts = {f: f.rpartition(".")[0] for f in source.files if suffix(f) in (".txt", ".caption")}
    media = [file for file in source.files if suffix(file) in MEDIA_SUFFIXES]
    found = match(set(texts.values()), media)
    return {file: name for file, name in texts.items() if found[name]}


def _halve_cocos_val(source: Source) -> None:
    """COCO keeps its test captions secret, so half of its validation pictures are our test."""
    rows = source.rows
    if len(source.read) > 1 and all(row.id and row.split in ("train", "val") for row in rows):
        half = {row.id for row in rows if row.split == "val" and int(digest(row.id), 16) % 2}
        source.rows = [
            r._replace(split="test") if r.split == "val" and r.id in half else r for r in rows
        ]
        source.notes.append("Half of the validation pictures are the test split.")


def _split_by_lists(source: Source, folder: Path) -> None:
    """From a list of pictures for each split, as Flickr8k and the Stanford paragraphs have."""
    listed: list[tuple[str, str, Path]] = []
    for file in sorted([*folder.iterdir(), *folder.glob("[sS]plit*/*")]):
        named = _SPLIT_LIST.fullmatch(file.name.lower())
        if file in source.read:
            continue
        if named and named[1] in SPLIT_NAMES:
            listed += [(name, SPLIT_NAMES[named[1]], file) for name in _names_in(file)]
        elif file.name.lower() in _SPLIT_TABLES:  # a list of bare names gives them as texts
            rows = read_rows(file, Columns(needed=("split",)))
            listed += [(row.picture or row.text, row.split or "", file) for row in rows]
    if not listed:
        return
    splits = {}
    found = match({row.picture for row in source.rows}, [name for name, _, _ in listed])
    for picture, places in found.items():
        own = {listed[at][1]: listed[at][2] for at in places}
        if len(own) > 1:
            first, second, *_ = own.values()
            raise UserError(f"{second}: {picture} is in {first} too. Keep it in one.")
        splits[picture] = next(iter(own), "")
    if any(splits.values()):
        source.read += {file for _, _, file in listed}
        source.rows = [row._replace(split=splits[row.picture]) for row in source.rows]


def _names_in(file: Path) -> list[str]:
    names = read_json(file) if suffix(file.name) == ".json" else read_text(file).split("\n")
    if not isinstance(names, list):
        raise UserError(f"{file} is not a list. Write it as one, such as [17, 23].")
    # train.txt may as well be a corpus, whose lines are no names.
    return picture_names([n for n in names if not isinstance(n, str) or len(n) < 256], str(file))
