"""The drawn scenes and the drawn clips, as data sets."""

from dataclasses import replace
from random import Random

from paragen_lite.data.clips import invent_clip, paragraph
from paragen_lite.data.records import Dataset, Example
from paragen_lite.data.scene_text import Writer
from paragen_lite.data.scenes import UNSEEN, invent_scene

SCENES = "scenes"


def drawn_scenes(train: int = 2000, val: int = 200, test: int = 400) -> Dataset:
    """Each scene has its own seed, so a smaller data set is the start of a larger one."""
    sizes = {"train": train, "val": val, "test": test}
    examples = (_example(split, number) for split, size in sizes.items() for number in range(size))
    return Dataset(SCENES, tuple(examples))


def captioned_scenes(train: int, val: int) -> Dataset:
    """Other scenes, with captions and no paragraph: to the scenes what COCO is to Stanford's."""
    sizes = {"train": train, "val": val}
    examples = (_example(s, n, "captioned-") for s, size in sizes.items() for n in range(size))
    return Dataset("captioned scenes", tuple(replace(e, paragraphs=()) for e in examples))


def drawn_clips(train: int = 2000, val: int = 200, test: int = 400) -> Dataset:
    sizes = {"train": train, "val": val, "test": test}
    return Dataset("clips", tuple(_clip(s, n) for s, size in sizes.items() for n in range(size)))


def _clip(split: str, number: int) -> Example:
    name = f"clip-{split}-{number:04}"
    random = Random(name)
    clip = invent_clip(random, avoid=UNSEEN if split == "train" else frozenset())
    paragraphs = tuple(paragraph(clip, random) for _ in range(2 if split == "test" else 1))
    return Example(name, split, clip, paragraphs=paragraphs)


def _example(split: str, number: int, prefix: str = "") -> Example:
    name = f"{prefix}{split}-{number:04}"
    random = Random(name)
    scene = invent_scene(random, avoid=UNSEEN if split == "train" else frozenset())
    writer = Writer(scene, random)
    captions: dict[str, None] = {}  # a set that keeps its order
    while len(captions) < 5:
        captions[writer.caption()] = None
    paragraphs = tuple(writer.paragraph() for _ in range(2 if split == "test" else 1))
    return Example(name, split, scene, tuple(captions), paragraphs)
