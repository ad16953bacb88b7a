"""A score that can be taken again on any resampling of its pictures: the bootstrap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

Counts = Float[np.ndarray, "samples pictures"]  # how often each picture is in each sample


@dataclass(frozen=True)
class Score:
    pictures: int
    on_samples: Callable[[Counts], Float[np.ndarray, "samples"]]

    @cached_property
    def value(self) -> float:
        return float(self.on_samples(np.ones((1, self.pictures)))[0])

    def interval(self, samples: int = 1000, level: float = 0.95) -> tuple[float, float]:
        """The middle `level` of the scores of test sets drawn from this one, with replacement."""
        evenly = np.full(self.pictures, 1 / self.pictures)
        counts = np.random.default_rng(0).multinomial(self.pictures, evenly, size=samples)
        low, high = np.quantile(self.on_samples(counts), [(1 - level) / 2, (1 + level) / 2])
        return float(low), float(high)

    def __sub__(self, other: "Score") -> "Score":
        """The paired difference: both sides are scored on the same sample each time."""
        return Score(self.pictures, lambda c: self.on_samples(c) - other.on_samples(c))


def ratio_score(parts: ArrayLike, wholes: ArrayLike) -> Score:
    """The sum of each picture's part over the sum of each picture's whole; 0 of nothing is 0."""
    top, bottom = np.asarray(parts, float), np.asarray(wholes, float)
    return Score(len(top), lambda counts: counts @ top / np.maximum(counts @ bottom, 1e-12))


def mean_score(values: ArrayLike) -> Score:
    return ratio_score(values, np.ones_like(values))


def average(scores: Sequence[Score], taking_part: ArrayLike | None = None) -> Score:
    """The mean of several runs on the same pictures.

    `taking_part[run][picture]` leaves pictures out of a run, which then weighs that much less.
    """
    pictures = scores[0].pictures
    masks = np.ones((len(scores), pictures)) if taking_part is None else np.asarray(taking_part)

    def on_samples(counts: Counts) -> np.ndarray:
        values = [s.on_samples(counts * mask) for s, mask in zip(scores, masks, strict=True)]
        return np.average(values, axis=0, weights=masks @ counts.T)

    return Score(pictures, on_samples)
