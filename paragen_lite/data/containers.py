"""Any annotation file as entries: cells under the names of their columns.

Nothing here knows which column is the picture, the text or the split. That is `columns.py`.
"""

import csv
import io
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain, pairwise, starmap
from pathlib import Path
from typing import Any, NamedTuple

from paragen_lite.data.files import entry_field, json_documents, read_text
from paragen_lite.data.names import is_picture
from paragen_lite.data.splits import SPLIT_NAMES, SPLIT_WORD
from paragen_lite.data.timed_sentences import has_timed_sentences, video_paragraphs
from paragen_lite.errors import UserError
from paragen_lite.text import split_sentences

JSON_LINES = (".jsonl", ".jsonlines", ".ndjson")
HEADER_WITHIN_LINES = 30
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".arrow", ".pkl", ".zip", ".gz")
_SEPARATORS = ",;\t|"
_FLICKR30K = ["imagename", "commentnumber", "comment"]  # under it, quotes are part of the text
_TOKEN_LINE = re.compile(r"(?P<image>[^\t#]+)#\d+(?:\s+(?P<text>.*))?")
IsHeader = Callable[[Iterable[str]], bool]  # whether these columns are those that are looked for


class Entry(NamedTuple):
    where: str
    cells: dict[str, Any]
    id: str | None = None  # COCO's, by which its results name the picture
    video: bool = False


@lru_cache(maxsize=1024)
def plain(column: str) -> str:
    """So that "File name", "file_name" and "filename" are one column."""
    return re.sub(r"[\W_]", "", column).lower()


def as_text(cell: object) -> str:
    """pandas makes 139.0 of a number, and NaN of nothing, in a column with an empty cell."""
    if isinstance(cell, (str, int)):
        return str(cell).strip()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None or cell != cell else reprlib.repr(cell)


def read_entries(path: Path, is_header: IsHeader) -> list[Entry]:
    suffix = path.suffix.lower()
    if suffix in _NOT_TEXT:
        raise UserError(f"{path} is no text file. Unpack it, or save it as CSV (UTF-8) or JSON.")
    if suffix in (".json", *JSON_LINES):
        return list(_json(path, is_header))
    return list(_token_lines(path) if ".token" in path.name.lower() else _table(path, is_header))


def _table(path: Path, is_header: IsHeader) -> Iterator[Entry]:
    lines = io.StringIO(read_text(path)).readlines()
    if not any(map(str.strip, lines)):
        return
    start, separator, header = _find_header(lines, is_header)
    if not is_header(header):  # no row can be read; the caller lists the columns
        yield Entry(f"{path}, line {start + 1}", dict.fromkeys(header))
        return
    names = list(map(plain, header))
    for number, cells in _records(path, lines, start + 1, separator, names != _FLICKR30K):
        where = f"{path}, line {number}"
        if not cells or (plain(cells[0]) == names[0] and list(map(plain, cells)) == names):
            continue
        if len(cells) > len(header):
            raise UserError(
                f"{where} has {len(cells)} cells, and the header {len(header)}. "
                f"Put double quotes around a text that holds {separator!r}."
            )
        later = (line for cell in cells for line in cell.split("\n")[1:] if separator in line)
        if any(is_picture(line.split(separator)[0]) for line in later):
            raise UserError(f"{where}: a quote is left open, and takes in the next row. Close it.")
        row: dict[str, Any] = {}
        for column, cell in zip(header, cells + [""] * len(header), strict=False):
            row[column] = [row[column], cell] if column in row else cell  # a column may repeat
        yield Entry(where, row)


def _find_header(lines: list[str], is_header: IsHeader) -> tuple[int, str, list[str]]:
    """The first line that names the wanted columns, which also shows the separator.

    If none does, it is the first with as many cells as the line below it, and more than one.
    """
    tried = [
        (number, separator, _trimmed(next(csv.reader([line[:10_000]], delimiter=separator), [])))
        for number, line in enumerate(lines[:HEADER_WITHIN_LINES])
        for separator in _SEPARATORS
    ]
    named = [own for own in tried if is_header(own[2])]
    below = tried[len(_SEPARATORS) :]
    even = [own for own, n in zip(tried, below, strict=False) if len(own[2]) == len(n[2]) > 1]
    number, separator, header = (named or even or [max(tried, key=lambda own: len(own[2]))])[0]
    return number, separator if len(header) > 1 else "\x1f", header  # a lone column has none


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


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
            yield number, _trimmed(cells)
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {number}: a quote is left open or out of place, or a cell is too long "
            f'({error}). Put double quotes around the whole text, and write "" for one inside it.'
        ) from error


def _token_lines(path: Path) -> Iterator[Entry]:
    """Flickr8k's and Flickr30k's."""
    lines = read_text(path).split("\n")
    title = next((at for at, line in enumerate(lines) if _TOKEN_LINE.match(line)), 0)
    for number, line in enumerate(lines[title:], title + 1):
        where = f"{path}, line {number}"
        if match := _TOKEN_LINE.fullmatch(line.strip()):
            yield Entry(where, match.groupdict())
        elif line.strip():
            raise UserError(f"{where} is not of the form 'photo.jpg#0<tab>A caption'. Mend it.")


def _json(path: Path, is_header: IsHeader) -> Iterator[Entry]:
    documents = list(json_documents(path))
    content = documents[0][1] if len(documents) == 1 else None
    if isinstance(content, list) or (isinstance(content, dict) and path.suffix.lower() == ".json"):
        return _document(str(path), content, is_header)
    return (_entry(f"{path}, line {line}", value) for line, value in documents)


def _document(where: str, content: Any, is_header: IsHeader) -> Iterator[Entry]:
    """A list, lists under keys, a published layout, a table by columns, or texts under names."""
    if isinstance(content, list):
        return map(_karpathy, _listed(content, f"{where}, entry"))
    if "annotations" in content or {"info", "images"} <= set(content):
        return _joined(where, content, "annotations")
    if has_timed_sentences(content):
        paragraphs = video_paragraphs(where, content)
        return (Entry(at, {"video": v, "text": text}, video=True) for at, v, text in paragraphs)
    if _by_split(content) and not any(_by_split(content[key]) for key in _by_split(content)):
        return (
            entry._replace(cells={"split": key} | entry.cells)
            for key in _by_split(content)
            for entry in _document(f"{where}, {key}", content[key], is_header)
        )
    lists = [k for k, v in content.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    wanted = [key for key in lists if is_header(content[key][0])]
    if wanted := wanted or ([] if is_header(content) else lists[:1]):
        refers = {"image_id", "video_id"} & set(content[wanted[0]][0])
        if refers and {"images", "videos"} & {*lists} - {*wanted}:
            return chain.from_iterable(_joined(where, content, key) for key in wanted)
        return chain.from_iterable(_document(where, content[key], is_header) for key in wanted)
    if is_header(content) or {"columns", "data"} <= set(content):
        return _listed(_records_of(content), f"{where}, entry")
    return _listed(starmap(_under_name, content.items()), f"{where}, entry")


def _under_name(name: str, value: object) -> dict[str, Any]:
    """A name with no ending may only number the rows, so any picture's column comes before it."""
    cells = value if isinstance(value, dict) else {"text": value}
    return cells | {"image" if is_picture(name) else "id": name}


def _by_split(content: Any) -> list[str]:
    """Its keys, such as "train", that hold a split's entries."""
    pairs = content.items() if isinstance(content, dict) else ()
    held = [key for key, value in pairs if isinstance(value, list | dict)]
    named = [key for key in held if SPLIT_WORD.search(key.lower())]
    return named if any(key.lower() in SPLIT_NAMES for key in named) else []


def _records_of(content: dict[str, Any]) -> list[Any]:
    """A lone entry, or a table in one of the ways that pandas saves it."""
    with suppress(KeyError, TypeError, ValueError):
        if {"columns", "data"} <= set(content):
            return [
                dict(zip(map(str, content["columns"]), r, strict=True)) for r in content["data"]
            ]
        if all(isinstance(column, list | dict) for column in content.values()):
            cells = {
                k: dict(enumerate(v)) if isinstance(v, list) else v for k, v in content.items()
            }
            rows = dict.fromkeys(row for column in cells.values() for row in column)
            return [{name: column[row] for name, column in cells.items()} for row in rows]
    return [content]


def _listed(values: Iterable[object], label: str) -> Iterator[Entry]:
    return (_entry(f"{label} {number}", value) for number, value in enumerate(values, 1))


def _entry(where: str, value: object) -> Entry:
    if not isinstance(value, dict | str):
        raise UserError(f'{where} is no object. Write {{"image": "a.jpg", "text": "..."}}.')
    return Entry(where, value if isinstance(value, dict) else {"text": value})


def _karpathy(entry: Entry) -> Entry:
    """His splits have a photo's folder in a column of its own."""
    cells = entry.cells
    if cells.get("filepath") and "filename" in cells:
        cells = cells | {"filename": f"{cells['filepath']}/{cells['filename']}"}
    return Entry(entry.where, cells, as_text(cells["cocoid"]) if "cocoid" in cells else None)


def _joined(where: str, content: dict[str, Any], texts: str) -> Iterator[Entry]:
    """COCO's and MSR-VTT's: each text with its picture's cells. A secret test split has none."""
    kind = "video" if content.get("videos") and not content.get("images") else "image"
    content = {texts: []} | content | {f"{kind}s": content.get(f"{kind}s") or []}
    pictures = {}
    for at, cells, *_ in _listed(entry_field(content, f"{kind}s", list, where), f"{where}, {kind}"):
        column = f"{kind}_id" if f"{kind}_id" in cells else "id"
        pictures[as_text(entry_field(cells, column, (int, float, str), at))] = cells
    for at, cells, *_ in _listed(entry_field(content, texts, list, where), f"{where}, annotation"):
        key = as_text(cells.get(f"{kind}_id"))
        yield Entry(at, pictures.get(key, {}) | cells, key if key and kind == "image" else None)


def texts_beside(pictures: Mapping[Path, str]) -> list[Entry]:
    """Each picture's own text file. All have a caption on each line, or else one text each."""
    lines = {
        path: [line.strip() for line in read_text(path).split("\n") if any(map(str.isalpha, line))]
        for path in pictures
    }
    prose = [_is_prose(own) for own in lines.values() if len(own) > 1]
    whole = 2 * sum(prose) > len(prose)
    return [
        Entry(str(path), {"image": pictures[path], "text": " ".join(own) if whole else own})
        for path, own in lines.items()
    ]


def _is_prose(lines: list[str]) -> bool:
    """A line holds several sentences, or a sentence runs over several lines."""
    broken = any(a[-1] not in ".!?" and b[0].islower() for a, b in pairwise(lines))
    return (broken and lines[-1][-1] in ".!?") or any(len(split_sentences(s)) > 1 for s in lines)
