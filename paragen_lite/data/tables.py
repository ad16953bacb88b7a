"""A table of image, text and split, as a spreadsheet, a program or a person saves it."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from paragen_lite.data.files import entry_field, read_text
from paragen_lite.data.rows import NO_SPLIT, Row
from paragen_lite.errors import UserError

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
_FLICKR30K = [
    "imagename",
    "commentnumber",
    "comment",
]  # Kaggle's, whose quotes are part of the text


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
