"""Pairs to pre-train on, made of paragraphs that have no pictures."""

from collections.abc import Sequence

import torch

from paragen_lite.experiments.rtt_training import Pair
from paragen_lite.regions.phrases import PhraseBank, noun_phrases
from paragen_lite.regions.region_set import RegionSet

_PHOTOS_A_PARAGRAPH = 2


def borrow_pictures(
    paragraphs: Sequence[Sequence[str]], regions: RegionSet, bank: PhraseBank
) -> list[Pair]:
    """Each paragraph, with the training pictures that show its phrases best."""
    train = regions.dataset.split("train")
    likeness = torch.stack([bank.likeness(regions[e].features).amax(0) for e in train])
    # Some pictures are a little like every phrase, and some phrases like every picture.
    likeness = likeness - likeness.mean(1, keepdim=True)
    likeness = likeness - likeness.mean(0)
    keys, places = regions.keys(train), {p: n for n, p in enumerate(bank.phrases)}
    pairs = []
    for sentences in paragraphs:
        named = sorted({places[p] for s in sentences for p in noun_phrases(s) if p in places})
        best = likeness[:, named].sum(1).argsort(descending=True, stable=True)
        pairs += [Pair(keys[n], sentences, True) for n in best[:_PHOTOS_A_PARAGRAPH] if named]
    return pairs
