"""Regions for a paragraph that has no picture: its own sentences and phrases stand in for them."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from paragen_lite.cache import digest
from paragen_lite.regions.store import Gathered


@dataclass(frozen=True)
class StandInSettings:
    """A photo's regions miss much of what is told of it, and show much that is not."""

    noise: float  # its length, where a text's embedding has length 1 (CapDec, Nukrai et al. 2022)
    kept: float  # the share of a paragraph's own sentences and phrases that stand in
    neighbours: int  # the other regions come from so many paragraphs that are most like it
    leak: float = 0.0  # so much of the whole is in each part, as a box's feature has of its scene


@dataclass(frozen=True)
class StandIns:
    """Read like a region store. Each view of a paragraph has other regions and other noise."""

    embeddings: Float[Tensor, "texts width"]  # the paragraphs come first
    parts: Sequence[Sequence[int]]  # for each paragraph, the rows of its sentences and phrases
    alike: Sequence[Sequence[int]]  # for each paragraph, its neighbours
    settings: StandInSettings

    @property
    def digest(self) -> str:
        content = hashlib.sha256(self.embeddings.numpy().data).hexdigest()
        return digest(content, self.parts, self.alike, self.settings, sys.modules[__name__])

    @staticmethod
    def key(paragraph: int, view: int) -> str:
        return f"{paragraph} {view}"

    def rows(self, key: str, regions: int) -> list[int]:
        """The paragraph for the whole picture, some of its parts, and then its neighbours'."""
        paragraph, view = map(int, key.split())
        dice = np.random.default_rng([paragraph, view])
        own = [row for row in self.parts[paragraph] if dice.random() < self.settings.kept]
        others = [row for other in self.alike[paragraph] for row in self.parts[other]]
        shuffled = (int(row) for rows in (own, others) for row in dice.permutation(rows))
        return [paragraph, *shuffled][:regions]

    def gather(self, keys: Sequence[str], regions: int) -> Gathered:
        chosen, width = [self.rows(key, regions) for key in keys], self.embeddings.size(1)
        features = torch.zeros(len(keys), max(map(len, chosen)), width, dtype=torch.half)
        for slots, key, rows in zip(features, keys, chosen, strict=True):
            dice = np.random.default_rng([*map(int, key.split()), 1])
            noise = torch.from_numpy(dice.standard_normal((len(rows), width), np.float32))
            texts = self.embeddings[rows].float()
            texts = normalize(texts + self.settings.leak * texts[0])
            slots[: len(rows)] = texts + noise * self.settings.noise / width**0.5
        return Gathered(
            features.new_zeros(*features.shape[:2], 4), features, list(map(len, chosen))
        )

    def phrases(self, key: str) -> tuple[str, ...]:
        """None are given: a stand-in gets the bank's nearest, as a photo's region does."""
        return ()
