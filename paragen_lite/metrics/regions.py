"""How good the regions of drawn scenes are, where the true boxes are known."""

from collections.abc import Sequence

import torch
from torchvision.ops import box_iou

from paragen_lite.data.records import Example
from paragen_lite.data.scenes.checker import MEANINGS
from paragen_lite.data.scenes.world import Thing
from paragen_lite.metrics.intervals import Score, ratio_score
from paragen_lite.regions.region_set import RegionSet

FOUND_OVERLAP = 0.5


def phrase_fits(phrase: str, thing: Thing) -> bool:
    """The phrase names the thing's kind, and any colour or size in it is right too."""
    said = {
        (slot, MEANINGS[slot][word])
        for word in phrase.split()
        for slot in ("kind", "colour", "size")
        if word in MEANINGS[slot]
    }
    true = {("kind", thing.kind), ("colour", thing.colour), ("size", thing.size)}
    return ("kind", thing.kind) in said and said <= true


def named_things(regions: RegionSet, example: Example) -> list[tuple[Thing, str]]:
    """Each thing that some box found, with the phrase of the box that overlaps it most."""
    things = example.scene.things
    overlap = box_iou(torch.tensor([thing.box for thing in things]), regions[example].boxes)
    phrases = regions.phrases(example)
    best = zip(things, *overlap.max(1), strict=True)
    return [(thing, phrases[box]) for thing, share, box in best if share >= FOUND_OVERLAP]


def region_scores(regions: RegionSet, examples: Sequence[Example]) -> dict[str, Score]:
    named = [named_things(regions, example) for example in examples]
    found = [len(pairs) for pairs in named]
    fitting = [[(t, phrase) for t, phrase in pairs if phrase_fits(phrase, t)] for pairs in named]
    coloured = [sum(thing.colour in phrase.split() for thing, phrase in f) for f in fitting]
    return {
        "box_recall": ratio_score(found, [len(example.scene.things) for example in examples]),
        "box_precision": ratio_score(found, [len(regions[e].boxes) - 1 for e in examples]),
        "phrase_accuracy": ratio_score([len(pairs) for pairs in fitting], found),
        "phrase_has_colour": ratio_score(coloured, found),
    }
