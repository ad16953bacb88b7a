"""The published layouts: Flickr's, Karpathy's, COCO's, and the Stanford paragraphs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from paragen_lite.cache import digest
from paragen_lite.data.files import entry_field, read_json, read_text
from paragen_lite.data.pictures import picture_id
from paragen_lite.data.rows import NO_SPLIT, Row
from paragen_lite.data.tables import named_split
from paragen_lite.data.video_layouts import has_timed_sentences, video_rows
from paragen_lite.errors import UserError

FLICKR_LISTS = {
    "train": "Flickr_8k.trainImages.txt",
    "val": "Flickr_8k.devImages.txt",
    "test": "Flickr_8k.testImages.txt",
}
STANFORD_LISTS = {"train": "train_split.json", "val": "val_split.json", "test": "test_split.json"}
_TOKEN_LINE = re.compile(r"(?P<picture>[^\t#]+)#\d+(?:\s+(?P<text>.*))?")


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
