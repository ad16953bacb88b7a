"""Splits: how files name them, and how we make one."""

import re
from dataclasses import replace

from paragen_lite.cache import digest
from paragen_lite.data.copies import content_of
from paragen_lite.data.records import Dataset, Example
from paragen_lite.errors import UserError

SPLIT_NAMES = {
    "train": "train", "training": "train", "restval": "train", "test": "test", "testing": "test",
    "val": "val", "valid": "val", "validation": "val", "dev": "val",
    "validate": "val", "eval": "val",
}  # fmt: skip
# As a word of a longer name, perhaps numbered: val_1.json, captions_train2014.json.
SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(SPLIT_NAMES)})(?![a-z])(?:_\d(?!\d))?")
MADE = "No split is given, so one was made by picture: about 80% train, 10% val and 10% test."


def split_in(path: str) -> str:
    """The split that a path is named for, as in train2014/, trainData.csv or "Test Images"."""
    words = SPLIT_WORD.findall(spaced(path))
    return SPLIT_NAMES[words[-1]] if words else ""


def spaced(path: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path).lower()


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


def made_split(example: Example) -> str:
    """By the picture's own content: no other picture can move it, and its copies go with it."""
    return {0: "val", 1: "test"}.get(int(digest(content_of(example)), 16) % 10, "train")


def with_every_split(dataset: Dataset) -> Dataset:
    """Of a few pictures, none may fall to val or test. A training picture then stands in."""
    for split in ("val", "test"):
        if MADE not in dataset.notes or dataset.sizes[split]:
            continue
        contents = {e.id: content_of(e) for e in dataset.examples if e.split == "train"}
        least = min(contents.values(), default="")
        moved = [key for key in contents if contents[key] == least]
        if len(moved) < len(contents):
            examples = (replace(e, split=split) if e.id in moved else e for e in dataset.examples)
            note = f"No picture fell to the {split} split, so {moved[0]} stands in."
            dataset = replace(dataset, examples=tuple(examples), notes=(*dataset.notes, note))
    return dataset
