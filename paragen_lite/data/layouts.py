"""The rows of an annotation file: a user's table, or a published layout for photos or videos."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from paragen_lite.cache import digest
from paragen_lite.data.files import entry_field, picture_id, read_json, read_text
from paragen_lite.errors import UserError

MAX_TEXT_CHARACTERS = 10_000
NO_SPLIT = "none"


@dataclass(frozen=True)
class Row:
    """One text about one picture, whatever the layout."""

    where: str
    picture: str  # a file name, perhaps with folders before it
    text: str
    split: str | None  # None where the layout gives no splits at all
    id: str | None = None  # where the layout has ids of its own; else the file's stem
    video: bool = False

    @property
    def kind(self) -> str:
        return "video" if self.video else "photo"


COLUMNS = {
    "image": ("image", "imagename", "imagefile", "imagepath", "filename", "file",
              "photo", "picture", "imageid"),
    "text": ("text", "caption", "paragraph", "description", "sentence", "comment",
             "texts", "captions"),
    "split": ("split", "set", "subset"),
}  # fmt: skip
SPLIT_NAMES = {
    "train": "train", "training": "train", "restval": "train", "test": "test", "testing": "test",
    "val": "val", "valid": "val", "validation": "val", "dev": "val", "": NO_SPLIT,
}  # fmt: skip
HEADER_WITHIN_LINES = 30
# Kaggle's header, under which quotes are part of the text.
_FLICKR30K = ["imagename", "commentnumber", "comment"]
FLICKR_LISTS = {
    "train": "Flickr_8k.trainImages.txt",
    "val": "Flickr_8k.devImages.txt",
    "test": "Flickr_8k.testImages.txt",
}
STANFORD_LISTS = {"train": "train_split.json", "val": "val_split.json", "test": "test_split.json"}
_TOKEN_LINE = re.compile(r"(?P<picture>[^\t#]+)#\d+(?:\s+(?P<text>.*))?")
_SPLIT_WORDS = {"train": "train", "val": "val", "val_1": "val", "val_2": "val", "test": "test"}


def table_rows(path: Path, needed: Sequence[str] = ("image", "text")) -> Iterator[Row]:
    lines = io.StringIO(read_text(path)).readlines()
    start, separator, header = _find_header(path, lines, needed)
    column = {role: _find_column(header, role, f"{path}, line {start + 1}") for role in COLUMNS}
    for number, cells in _records(path, lines, start + 1, separator, header != _FLICKR30K):
        where = f"{path}, line {number}"
        if not any(cell.strip() for cell in cells) or _names(cells) == header:
            continue
        cells = _fit_to_header(cells, len(header), separator, where)
        value = {role: cells[at].strip() for role, at in column.items() if at is not None}
        quoting = f", and put double quotes around a text that holds {separator!r}"
        split = named_split(value["split"], where, quoting) if "split" in value else None
        yield Row(where, value.get("image", ""), value["text"], split)


def json_line_rows(path: Path, needed: Sequence[str] = ("image", "text")) -> Iterator[Row]:
    """An object on each line, whose keys are a table's columns. Its text may be a list of texts."""
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        where = f"{path}, line {number}"
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
        except json.JSONDecodeError as error:
            raise UserError(f"{where} is not valid JSON ({error.msg}). Mend it.") from error
        keys = list(entry) if isinstance(entry, dict) else []
        column = {role: _find_column(_names(keys), role, where) for role in COLUMNS}
        if lacking := [role for role in needed if column[role] is None]:
            raise UserError(
                f'{where} has no "{lacking[0]}". Write {{"image": "a.jpg", "text": "..."}}.'
            )
        value = {role: entry[keys[at]] for role, at in column.items() if at is not None}
        value = {role: "" if cell is None else cell for role, cell in value.items()}
        picture = str(entry_field({"image": ""} | value, "image", (int, str), where)).strip()
        split = named_split(str(value["split"]), where) if "split" in value else None
        for text in (value["text"] or [""]) if isinstance(value["text"], list) else [value["text"]]:
            rows.append(Row(where, picture, entry_field({"text": text}, "text", str, where), split))
    # As an empty cell in a table does, a missing split among given ones means none.
    some = any(row.split for row in rows)
    return (replace(row, split=row.split or NO_SPLIT) if some else row for row in rows)


def named_split(name: str, where: str, advice: str = "") -> str:
    if name.strip().lower() not in SPLIT_NAMES:
        raise UserError(f"{where}: '{name}' is not a split. Write train, val or test{advice}.")
    return SPLIT_NAMES[name.strip().lower()]


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell).lower() for cell in _without_empty_end(cells)]


def _without_empty_end(cells: list[str]) -> list[str]:
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)]


def _find_header(path: Path, lines: list[str], needed: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header is the first line that names the needed columns; it also shows the separator."""
    for number, line in enumerate(lines[:HEADER_WITHIN_LINES]):
        for separator in ",;\t|":
            header = _names(next(csv.reader([line[:10_000]], delimiter=separator), []))
            if all(set(header) & set(COLUMNS[role]) for role in needed):
                # In a lone column, a comma separates nothing.
                return number, separator if len(header) > 1 else "\x1f", header
    raise UserError(
        f"{path} has no header in its first {HEADER_WITHIN_LINES} lines. "
        f"Begin it with the line: {','.join(needed)}{',split' * ('image' in needed)}"
    )


def _find_column(header: list[str], role: str, where: str) -> int | None:
    found = [at for at, name in enumerate(header) if name in COLUMNS[role]]
    exact = [at for at in found if header[at] == role]
    if len(exact or found) > 1:
        names = " and ".join(f"'{header[at]}'" for at in found)
        raise UserError(f"{where}: {names} could each be the {role}. Name just one '{role}'.")
    return next(iter(exact or found), None)


def _records(
    path: Path, lines: list[str], start: int, separator: str, quoted: bool
) -> Iterator[tuple[int, list[str]]]:
    # Strict, or one unclosed quote would swallow the rows after it in silence.
    trimmed = (re.sub(r'(?<=") +$', "", line) for line in lines[start:])
    quote = '"' if quoted or separator != "|" else None
    reader = csv.reader(
        trimmed, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
    number = start + 1
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {number}: a quote is left open or out of place, or a cell is too long "
            f'({error}). Put double quotes around the whole text, and write "" for one inside it.'
        ) from error


def _fit_to_header(cells: list[str], width: int, separator: str, where: str) -> list[str]:
    cells = _without_empty_end(cells)
    if len(cells) > width:
        raise UserError(
            f"{where} has {len(cells)} cells, and the header {width}. "
            f"Put double quotes around a text that holds {separator!r}."
        )
    return cells + [""] * (width - len(cells))


def flickr_rows(path: Path) -> Iterator[Row]:
    lists = _split_lists(path.parent, FLICKR_LISTS)
    splits = _by_picture({split: (file, read_text(file).split()) for split, file in lists.items()})
    lines = read_text(path).split("\n")
    title = next((at for at, line in enumerate(lines) if _TOKEN_LINE.match(line)), 0)
    for number, line in enumerate(lines[title:], title + 1):
        where = f"{path}, line {number}"
        if not line.strip():
            continue
        if not (match := _TOKEN_LINE.fullmatch(line.strip())):
            raise UserError(f"{where} is not of the form 'photo.jpg#0<tab>A caption'. Mend it.")
        split = splits.get(picture_id(match["picture"]).lower(), NO_SPLIT) if lists else None
        yield Row(where, match["picture"], match["text"] or "", split)


def json_rows(path: Path) -> Iterator[Row]:
    content = read_json(path)
    if isinstance(content, dict) and "annotations" in content:
        return _coco_rows(path, content)
    if isinstance(content, dict) and "images" in content and "info" not in content:
        return _karpathy_rows(path, content)
    if isinstance(content, list) and any(isinstance(e, dict) and "paragraph" in e for e in content):
        return _stanford_rows(path, content)
    if has_timed_sentences(content):
        return video_rows(path, content)
    raise UserError(
        f'{path} is in no known layout. Give COCO captions (an object with "annotations"), '
        'Karpathy splits (one with "images", each with "sentences"), '
        'Stanford paragraphs (a list of objects with "image_id" and "paragraph"), or videos '
        '(an object with "timestamps" and "sentences" under each name).'
    )


def _stanford_rows(path: Path, entries: list[Any]) -> Iterator[Row]:
    lists = _split_lists(path.parent, STANFORD_LISTS)
    splits = _by_picture({split: (file, read_json(file)) for split, file in lists.items()})
    for number, entry in enumerate(entries, 1):
        where = f"{path}, entry {number}"
        key = str(entry_field(entry, "image_id", (int, str), where))
        split = splits.get(key.lower(), NO_SPLIT) if lists else None
        yield Row(where, f"{key}.jpg", entry_field(entry, "paragraph", str, where), split)


def _karpathy_rows(path: Path, content: dict[str, Any]) -> Iterator[Row]:
    for number, image in enumerate(entry_field(content, "images", list, str(path)), 1):
        where = f"{path}, image {number}"
        name, said = (entry_field(image, key, str, where) for key in ("filename", "split"))
        name = f"{image['filepath']}/{name}" if image.get("filepath") else name
        key = str(image["cocoid"]) if "cocoid" in image else None  # as COCO's results name it
        for sentence in entry_field(image, "sentences", list, where) or [{"raw": ""}]:
            text = entry_field(sentence, "raw", str, where)
            yield Row(where, name, text, named_split(said, where), key)


def coco_pair_rows(train: Path, val: Path) -> Iterator[Row]:
    """COCO keeps its test captions secret, so half of its validation pictures are our test."""
    yield from (replace(row, split="train") for row in json_rows(train))
    for row in json_rows(val):
        yield replace(row, split=("val", "test")[int(digest(row.id), 16) % 2])


def _coco_rows(path: Path, content: dict[str, Any]) -> Iterator[Row]:
    files = {}
    for number, image in enumerate(content.get("images") or [], 1):
        key = str(entry_field(image, "id", (int, str), f"{path}, image {number}"))
        files[key] = str(image.get("file_name", key))
    for number, entry in enumerate(entry_field(content, "annotations", list, str(path)), 1):
        where = f"{path}, annotation {number}"
        key = str(entry_field(entry, "image_id", (int, str), where))
        yield Row(where, files.get(key, key), entry_field(entry, "caption", str, where), None, key)


def _split_lists(folder: Path, names: Mapping[str, str]) -> dict[str, Path]:
    present = {path.name.lower(): path for path in folder.iterdir()}
    return {
        split: present[name.lower()] for split, name in names.items() if name.lower() in present
    }


def _by_picture(lists: Mapping[str, tuple[Path, Iterable[object]]]) -> dict[str, str]:
    splits: dict[str, str] = {}
    for split, (file, names) in lists.items():
        if not isinstance(names, list):
            raise UserError(f"{file} is not a list. Write it as one, such as [17, 23].")
        for name in names:
            earlier = splits.setdefault(picture_id(str(name)).lower(), split)
            if earlier != split:
                raise UserError(f"{file}: {name} is in {lists[earlier][0]} too. Keep it in one.")
    return splits


def has_timed_sentences(content: object) -> bool:
    """Whether it is in the layout of TACoS, ActivityNet Captions and YouCook2."""
    entries = content.values() if isinstance(content, dict) else ()
    return any(isinstance(entry, dict) and "sentences" in entry for entry in entries)


def video_folder_rows(train: Path) -> Iterator[Row]:
    """`train.json` and its like beside it, each in the split that it is named for."""
    files = {path.name.lower(): path for path in train.parent.iterdir()}
    prefix = train.name.lower().removesuffix("train.json")
    for word, split in _SPLIT_WORDS.items():
        if path := files.get(f"{prefix}{word}.json"):
            yield from video_rows(path, read_json(path), split)


def video_rows(path: Path, content: Any, split: str | None = None) -> Iterator[Row]:
    """A row for each description of each video."""
    if not has_timed_sentences(content):
        raise UserError(
            f'{path} is in no known layout. Give an object with "timestamps" and "sentences" '
            "under each video's name, or name the annotation file itself."
        )
    for name, entry in content.items():
        where = f"{path}, video {name}"
        sentences = entry_field(entry, "sentences", list, where)
        if not all(isinstance(sentence, str) for sentence in sentences):
            raise UserError(f'{where}: one of its "sentences" is no text. Mend it.')
        starts = [0]
        if "num_frames" in entry:  # TACoS
            starts += _restarts(_spans(entry, len(sentences), where))
        for start, end in zip(starts, [*starts[1:], len(sentences)], strict=True):
            yield Row(where, name.strip(), _paragraph(sentences[start:end]), split, video=True)


def _spans(entry: dict[str, Any], count: int, where: str) -> list[list[float]]:
    spans = entry_field(entry, "timestamps", list, where)
    pairs = [span for span in spans if isinstance(span, list) and len(span) == 2]
    timed = [pair for pair in pairs if all(isinstance(time, int | float) for time in pair)]
    if not len(spans) == len(timed) == count:
        raise UserError(
            f'{where} has {count} sentences, but {len(timed)} of its {len(spans)} "timestamps" '
            "are a start and an end. Give each sentence one pair of numbers."
        )
    return timed


def _restarts(spans: Sequence[list[float]]) -> list[int]:
    """Where the next person begins: back at the first action, or over half of the video back.

    One person's sentences step back too, by up to a third of the video.
    """
    if not spans:
        return []
    first, last = min(start for start, _ in spans), max(end for _, end in spans)
    return [
        at
        for at, (before, now) in enumerate(zip(spans, spans[1:], strict=False), 1)
        if (now[0] == first and now < before) or before[0] - now[0] > (last - first) / 2
    ]


def _paragraph(sentences: Sequence[str]) -> str:
    """YouCook2, and some people in TACoS, write no full stops."""
    kept = [sentence.strip() for sentence in sentences if sentence.strip()]
    return " ".join(s if s.rstrip("\"”'’)").endswith((".", "!", "?")) else f"{s}." for s in kept)
