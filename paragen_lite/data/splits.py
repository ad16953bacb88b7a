"""Splits: how files name them, how we make one, and how no photo gets into two."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from paragen_lite.cache import digest
from paragen_lite.data.records import SPLITS, Dataset, Example, Skipped
from paragen_lite.errors import UserError

SPLIT_NAMES = {
    "train": "train", "training": "train", "restval": "train", "test": "test", "testing": "test",
    "val": "val", "valid": "val", "validation": "val", "dev": "val",
}  # fmt: skip
# As a word of a longer name, perhaps numbered: val_1.json, captions_train2014.json.
SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_NAMES)})(?![a-z])(?:_\d(?!\d))?")
MADE = "No split is given, so one was made by picture: about 80% train, 10% val and 10% test."


def named_split(name: str, where: str, flag: bool = False) -> str:
    """One of SPLITS, or else a split that is not for us: "", or DOCCI's "qual_dev"."""
    if (word := name.lower().rstrip("0123456789_")) in SPLIT_NAMES:
        return SPLIT_NAMES[word]
    if name and (" " in name or not SPLIT_WORD.search(name.lower())):
        raise UserError(
            f"{where}: '{name[:40]}' is not a split. Write train, val or test, and put double "
            "quotes around a text that holds the separator."
            + " If this column holds no splits, give --columns split="
            * flag
        )
    return name


def _content(example: Example) -> str:
    with suppress(UserError):  # the extraction names an unreadable file
        return example.content_key() if example.source else example.id
    return example.id


def made_split(example: Example) -> str:
    """By the picture's own content: no other picture can move it, and its copies go with it."""
    return {0: "val", 1: "test"}.get(int(digest(_content(example)), 16) % 10, "train")


def with_every_split(dataset: Dataset) -> Dataset:
    """Of a few pictures, none may fall to val or test. A training picture then stands in."""
    for split in ("val", "test"):
        if MADE not in dataset.notes or dataset.sizes[split]:
            continue
        contents = {e.id: _content(e) for e in dataset.examples if e.split == "train"}
        moved = [key for key in contents if contents[key] == min(contents.values())]
        if len(moved) < len(contents):
            examples = (replace(e, split=split) if e.id in moved else e for e in dataset.examples)
            note = f"No picture fell to the {split} split, so {moved[0]} stands in."
            dataset = replace(dataset, examples=tuple(examples), notes=(*dataset.notes, note))
    return dataset


def parted_copies(examples: Sequence[Example]) -> list[Skipped]:
    """The pictures whose file a later split has too. Only files of one size are read."""
    by_size = defaultdict(list)
    for example in examples:
        if example.file and (size := example.file.stat().st_size):
            by_size[size].append(example)
    by_content = defaultdict(list)
    for alike in by_size.values():
        for example in alike if len({e.split for e in alike}) > 1 else ():
            by_content[_content(example)].append(example)
    last = [(max(own, key=lambda e: SPLITS.index(e.split)), own) for own in by_content.values()]
    return [left_out(e, kept) for kept, copies in last for e in copies if e.split != kept.split]


def left_out(copy: Example, kept: Example) -> Skipped:
    why = f"it is in the {copy.split} split, and the same picture as {kept.id} in {kept.split}"
    return Skipped(copy.id, why)
