"""Any annotation file as entries: cells under the names of their columns.

Nothing here knows which column is the picture, the text or the split. That is `columns.py`.
"""

import csv
import io
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from paragen_lite.data.files import entry_field, json_documents, read_text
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
    """JSON Lines, or one document: a list, a published layout, or texts under pictures' names."""
    documents = list(json_documents(path))
    content = documents[0][1] if len(documents) == 1 else None
    if isinstance(content, list):
        return _listed(content, f"{path}, entry")
    if not isinstance(content, dict) or path.suffix.lower() in JSON_LINES:
        return (_entry(f"{path}, line {line}", value) for line, value in documents)
    if "annotations" in content or {"info", "images"} <= set(content):
        return _coco(path, content)
    if has_timed_sentences(content):
        paragraphs = video_paragraphs(path, content)
        return (Entry(where, {"video": v, "text": t}, video=True) for where, v, t in paragraphs)
    lists = [v for v in content.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if wanted := [entries for entries in lists if is_header(entries[0])] or lists:
        return map(_karpathy, _listed(wanted[0], f"{path}, entry"))
    if is_header(content):
        return iter([Entry(str(path), content)])
    cells = ({"image": k} | (v if isinstance(v, dict) else {"text": v}) for k, v in content.items())
    return _listed(cells, f"{path}, entry")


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


def _coco(path: Path, content: dict[str, Any]) -> Iterator[Entry]:
    """Each annotation with its picture's cells. The file of a secret test split has none."""
    content = {"annotations": []} | content | {"images": content.get("images") or []}
    images = {
        as_text(entry_field(image.cells, "id", (int, float, str), image.where)): image.cells
        for image in _listed(entry_field(content, "images", list, str(path)), f"{path}, image")
    }
    annotations = entry_field(content, "annotations", list, str(path))
    for where, cells, *_ in _listed(annotations, f"{path}, annotation"):
        key = as_text(cells["image_id"]) if "image_id" in cells else None
        yield Entry(where, images.get(key or "", {}) | cells, key)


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
