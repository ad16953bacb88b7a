"""The one step that finds the picture, the text and the split in an entry of any file."""

import ast
import json
import re
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from paragen_lite.data.containers import Entry, as_text, plain, read_entries
from paragen_lite.data.names import is_picture
from paragen_lite.data.splits import SPLIT_NAMES, named_split
from paragen_lite.errors import UserError

COLUMNS_VARIABLE = "PARAGEN_LITE_COLUMNS"  # gives --columns to the lessons
MAX_TEXT_CHARACTERS = 10_000
MAX_NAME_CHARACTERS = 1_000
ID_COLUMNS = ("imageid", "imgid", "cocoid")  # results may name a picture by these too
# The first group that a file has decides. A text's column may be numbered, as caption_0 is.
NAMES = {
    "image": [
        "image",
        "imagename imagefile imagepath filename file photo picture",
        "images img imgname imgpath imagefilename filepath path video",
        "imageid", "cocoid", "imgid", "videoid", "imageurl url", "id",
    ],
    "text": [
        "text",
        "caption paragraph description sentence texts captions",
        "paragraphs descriptions sentences raw alt alttext conversations messages",
        "caption*", "comment",
    ],
    "split": ["split", "set subset"],
}  # fmt: skip
_ANSWERERS = ("gpt", "assistant", "model", "bot")
_NOT_OF_THE_NAME = re.compile(r"#\d+$|\.0$")  # Flickr's a.jpg#0, and pandas' 139.0
_DEEPEST = 5  # of lists and objects within a cell
_NO_TEXT = ("id", "ids", "index", "number", "length", "count", "tokens")  # caption_id
_FLAGS = {"isrejected": "marked as rejected", "isprecanned": "marked as canned"}  # VizWiz's
_TRUE, _FALSE = ("true", "1", "1.0", "yes", "y", "x"), ("false", "0", "0.0", "no", "n", "")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_QUOTED_LIST = re.compile(rf"[\[(]\s*+(?:(?:{_QUOTED})[\s,]*+)*+[\])]")


class Row(NamedTuple):
    """One text about one picture, whatever the file."""

    where: str
    picture: str  # a file name, perhaps with folders before it
    text: str
    split: str | None = None  # None where none is given
    id: str | None = None  # COCO's
    other_ids: tuple[tuple[str, str], ...] = ()  # each with its column
    video: bool = False
    fault: str = ""  # why the file itself rules it out


@dataclass(frozen=True)
class Columns:
    """What to look for: the roles that a file must have, and the columns that the user named."""

    needed: tuple[str, ...] = ("image", "text")
    named: tuple[tuple[str, str], ...] = ()
    flag: bool = False  # whether --columns reaches this file

    @classmethod
    def parse(cls, typed: str | None) -> "Columns":
        """From "image=photo_url,text=alt"."""
        pairs = [part.partition("=") for part in (typed or "").split(",") if part.strip()]
        if any(not equals or role.strip().lower() not in NAMES for role, equals, _ in pairs):
            raise UserError(f"--columns is '{typed}'. Write image=NAME,text=NAME,split=NAME.")
        named = tuple((role.strip().lower(), name.strip()) for role, _, name in pairs)
        return cls(named=named, flag=True)

    def names(self, role: str) -> list[str]:
        return [plain(name) for own, name in self.named if own == role]

    def find(self, role: str, header: Iterable[str]) -> list[str]:
        if given := self.names(role):
            return [c for c in header if plain(c) and {plain(c), _kind(role, c)} & set(given)]
        taken = [plain(name) for _, name in self.named]
        free = [column for column in header if plain(column) not in taken]
        free = [column for column in free if role != "text" or not plain(column).endswith(_NO_TEXT)]
        for group in map(str.split, NAMES[role]):
            if found := [c for c in free if any(fnmatch(_kind(role, c), name) for name in group)]:
                return found
        return []

    def is_header(self, header: Iterable[str]) -> bool:
        return all(self.find(role, header) for role in self.needed)

    def cure(self, role: str) -> str:
        return f"Name it '{role}' in the file" + f", or give --columns {role}=NAME" * self.flag


def _kind(role: str, column: str) -> str:
    return plain(column).rstrip("0123456789") if role == "text" else plain(column)


def read_rows(path: Path, columns: Columns) -> list[Row]:
    return rows_of(read_entries(path, columns.is_header), columns)


def rows_of(entries: Sequence[Entry], columns: Columns) -> list[Row]:
    """A row for each text. JSON's entries need not all have the same columns."""
    header = list(dict.fromkeys(column for entry in entries for column in entry.cells))
    if entries:
        check_columns(entries[0].where, header, columns)
    chosen = columns.names("image")  # then no other column names the picture
    columns, marks = _by_their_values(entries, header, columns)

    @cache
    def find(own: tuple[str, ...]) -> dict[str, list[str]]:
        found = {role: columns.find(role, own) for role in NAMES}
        found["split"] = [column for column in found["split"] if column not in marks]
        ids = [] if chosen else ID_COLUMNS
        found["ids"] = [c for c in own if plain(c) in ids and c not in found["image"]]
        return found | {"flags": [column for column in own if plain(column) in _FLAGS]}

    rows, checked = [], set()
    for where, cells, own_id, video in entries:
        found = find(own := tuple(cells))
        if own not in checked:
            checked.add(own)
            _check_one_each(where, found, columns)
        pictures = [name for c in found["image"] for name in picture_names(cells[c], where)]
        split = None
        if found["split"]:
            split = named_split(as_text(cells[found["split"][0]]), where, columns.flag)
        elif marks:
            split = _marked_split(cells, marks, where)
        ids = tuple((column, as_text(cells[column])) for column in found["ids"])
        faults = [_FLAGS[plain(c)] for c in found["flags"] if as_text(cells[c]).lower() in _TRUE]
        faults += ["about several pictures"] * (len(pictures) > 1)
        picture, own_id = "".join(pictures[:1]), None if chosen else own_id
        texts = [own for c in found["text"] for own in texts_in(cells[c], where) if own[0]]
        for text, why in texts or [("", "")]:
            rows.append(Row(where, picture, text, split, own_id, ids, video, [*faults, why][0]))
    return rows


def check_columns(where: str, header: Sequence[str], columns: Columns) -> None:
    seen = ", ".join(repr(column[:40]) for column in header[:30] if column) or "none"
    for role, name in columns.named:
        if name and role in (*columns.needed, "split") and not columns.find(role, header):
            raise UserError(f"{where} has no column '{name}' for the {role}. It has {seen}.")
    for role in columns.needed:
        if not columns.find(role, header):
            headless = any(map(is_picture, header))
            cure = "The table has no header: begin it with one, such as image,text"
            raise UserError(
                f"{where}: no column is known to hold the {role}. It has {seen}. "
                f"{cure if headless else columns.cure(role)}."
            )


def _check_one_each(where: str, found: dict[str, list[str]], columns: Columns) -> None:
    for role in NAMES:
        several = role == "text" and columns.names(role)
        if len({_kind(role, column) for column in found[role]}) > 1 and not several:
            names = " and ".join(map(repr, found[role]))
            raise UserError(
                f"{where}: {names} could each be the {role}. Choose one. {columns.cure(role)}."
            )


def picture_names(cell: object, where: str) -> list[str]:
    if isinstance(cell, dict) and "path" in cell:  # Hugging Face's
        cell = cell["path"]
    names: dict[str, None] = {}
    for own in cell if isinstance(cell, list) else [cell]:
        if isinstance(own, (dict, list, bool)):
            raise UserError(f"{where} has {reprlib.repr(cell)} for its picture. Give a name.")
        if len(name := as_text(own)) > MAX_NAME_CHARACTERS:
            raise UserError(f"{where}: the picture's name is over {MAX_NAME_CHARACTERS:,} long.")
        names[_NOT_OF_THE_NAME.sub("", name)] = None
    return list(filter(None, names))


def texts_in(cell: Any, where: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """A cell holds a text, a list of texts, Karpathy's sentences, or a chat about the picture.

    Each comes with the reason, if there is one, why it is no description.
    """
    cell = _unpacked(cell.strip(), where) if isinstance(cell, str) else cell
    if isinstance(cell, str):
        if len(cell) > MAX_TEXT_CHARACTERS:
            limit = f"{MAX_TEXT_CHARACTERS:,} characters"
            raise UserError(f"{where}: the text is over {limit}. Shorten it.")
        yield cell, ""
    elif isinstance(cell, list) and depth < _DEEPEST:
        later = ""
        for own in cell:
            turn = own.get("from", own.get("role", "")) if isinstance(own, dict) else ""
            if turn == "" or plain(as_text(turn)) in _ANSWERERS:
                yield from ((text, later or why) for text, why in texts_in(own, where, depth + 1))
                later = "a later answer in a chat" if turn else ""
    elif isinstance(cell, dict) and depth < _DEEPEST:
        keys = [key for key in ("raw", "caption", "text", "value", "content") if key in cell]
        yield from texts_in(cell[keys[0]], where, depth + 1) if keys else ()
    elif cell is not None and cell == cell:
        raise UserError(f"{where} has {reprlib.repr(cell)} for its text. Give a text.")


def _unpacked(text: str, where: str) -> Any:
    """A list in a table's cell, as JSON, pandas or NumPy write it. NumPy puts no commas."""
    if text.startswith(("['", '["', "[{", "[]", "('", '("')):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if _QUOTED_LIST.fullmatch(text):
                return [ast.literal_eval(quoted) for quoted in re.findall(_QUOTED, text)]
            return json.loads(json.dumps(ast.literal_eval(text)))
        if text.endswith(("']", '"]', "’]", "”]", "}]")):
            raise UserError(f"{where}: a quote is out of place in the list of texts. Mend it.")
    return text


def _by_their_values(
    entries: Sequence[Entry], header: list[str], columns: Columns
) -> tuple[Columns, list[str]]:
    """Where names do not tell, values do. Also returns the columns of True and False for splits."""

    def values(column: str) -> list[str]:
        return [own for entry in entries if (own := as_text(entry.cells.get(column)).lower())]

    named = list(columns.named)
    if [plain(c) for c in columns.find("image", header)] == ["id"] and not columns.names("image"):
        # It may only number the rows.
        named += [("image", c) for c in header if any(map(is_picture, values(c)[:9]))][:1]
    marks = [c for c in header if plain(c).removeprefix("is") in SPLIT_NAMES]
    if found := columns.find("split", header) or columns.names("split"):
        marks = [column for column in marks if column in found]
    elif len(marks) == 1 and not plain(marks[0]).endswith(("train", "test")):
        true = [value in _TRUE for value in values(marks[0])]
        marks = marks * (0 < sum(true) < 0.7 * len(true))  # else "valid" means "sound"
    for column in header if not found and not marks else ():
        if any(as_text(entry.cells.get(column)).lower() in SPLIT_NAMES for entry in entries[:99]):
            splits = [SPLIT_NAMES.get(value) for value in values(column)]
            if len(set(splits) - {None}) > 1 and 2 * splits.count(None) < len(splits):
                named.append(("split", column))
    return replace(columns, named=tuple(named)), marks


def _marked_split(cells: dict[str, Any], marks: Sequence[str], where: str) -> str:
    """From a column of True and False for each split."""
    said = {column: as_text(cells.get(column)).lower() for column in marks}
    true = [column for column in marks if said[column] in _TRUE]
    if len(true) > 1 or any(value not in _TRUE + _FALSE for value in said.values()):
        raise UserError(f"{where} has {said}. Write True in one of them, and False in the others.")
    splits = {column: SPLIT_NAMES[plain(column).removeprefix("is")] for column in marks}
    return splits[true[0]] if true else "" if "train" in splits.values() else "train"
