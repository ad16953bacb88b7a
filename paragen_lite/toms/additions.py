"""What we add to TOMS: whitened features, an ablation of Eq. 8, and consensus decoding."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from paragen_lite.decoding import State
from paragen_lite.toms.fast import FastPictureLstm
from paragen_lite.toms.model import FusionGate, LstmConfig

WHITENING_ROWS = 20_000  # enough to measure on; more would only take memory
Words = Sequence[str]


class Whitening(nn.Module):
    """Takes out what all pictures share, and turns down the few directions that drown the rest."""

    mean: Float[Tensor, "features"]
    matrix: Float[Tensor, "features features"]

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("matrix", torch.eye(features))

    def measure(self, training: Float[Tensor, "pictures features"]) -> None:
        self.mean.copy_(training.mean(0))
        centred = training - self.mean
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
        # Adding the mean variance keeps faint directions, which are mostly noise, from blowing up.
        matrix = axes * (variances + variances.mean() + 1e-12).rsqrt() @ axes.T
        self.matrix.copy_(matrix / (centred @ matrix).std().clamp(min=1e-6))

    def forward(self, features: Float[Tensor, "*batch features"]) -> Tensor:
        return (features - self.mean) @ self.matrix


class WhitenedLstm(FastPictureLstm):
    def __init__(self, features: int, words: int, config: LstmConfig) -> None:
        super().__init__(features, words, config)
        self.whiten = Whitening(features)

    def read_picture(self, features: Float[Tensor, "batch features"]) -> tuple[Tensor, State]:
        return super().read_picture(self.whiten(features))


class SummingGate(FusionGate):
    """Eq. 8 with a sum in place of the product: OR in place of AND."""

    def common(self, image: Tensor, topic: Tensor) -> Tensor:
        # The product's own value and slopes where both gates are at rest, so it learns as fast.
        return (self.topic_gate(topic).sigmoid() + image) / 2 - 1 / 4


@dataclass(frozen=True)
class ConsensusConfig:
    samples: int = 64
    references: int = 4  # a word earns its chance of being in one of so many sentences
    length_offset: float = 1.5  # added to a sentence's length, so that the shortest does not win
    repeat_worth: float = 0.7  # what is left of a word's worth each time that it has been said


def choose_by_consensus(
    beams: Sequence[Sequence[Words]],
    samples: Sequence[Words],
    stop_words: Collection[str],
    config: ConsensusConfig,
) -> list[Words]:
    """Takes from each beam in turn the new sentence whose words are worth the most on average.

    The likeliest sentence's details are often arbitrary, and samples show which words the model is
    sure of. This is minimum Bayes risk decoding (Kumar and Byrne, 2004), with overlap as the gain.
    """
    seen = Counter(item for sample in samples for item in _occurrences(sample))
    chance = {item: 1 - (1 - n / len(samples)) ** config.references for item, n in seen.items()}
    said: Counter[str] = Counter()

    def gain(sentence: Words) -> float:
        items = _occurrences(sentence)
        worth = sum(chance.get(item, 0) * config.repeat_worth ** said[item[0]] for item in items)
        return worth / (len(sentence) + config.length_offset)

    chosen: list[Words] = []
    for beam in beams:
        new = [sentence for sentence in beam if sentence not in chosen]
        chosen.append(max(new or beam, key=gain))
        said.update({word for word in chosen[-1] if word not in stop_words})
    return chosen


def _occurrences(sentence: Words) -> Iterator[tuple[str, int]]:
    """A second "a" is not the first: it matches only in a reference that has two."""
    return ((word, n) for word, count in Counter(sentence).items() for n in range(count))
