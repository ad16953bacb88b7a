"""Several sentences for a picture: one for each topic (TOMS), or a beam's n best (NIC)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from paragen_lite.consensus import ConsensusSettings, Words, choose_by_consensus
from paragen_lite.data.text import STOP_WORDS, join_words
from paragen_lite.data.vocabulary import MARKERS, Vocabulary
from paragen_lite.decoding import BeamSettings, State, Step, beam_search, sample, without_repeats
from paragen_lite.toms.model import Toms
from paragen_lite.toms.nic import Nic

MAX_SENTENCES = 5
Features = Float[Tensor, "pictures features"]


@dataclass(frozen=True)
class WritingSettings:
    beam: BeamSettings = field(default_factory=BeamSettings)
    repeat_words: bool = True  # False: only stop words may come twice in a sentence
    consensus: ConsensusSettings | None = None  # None: the beam's own order decides
    threshold: float = 0.5  # TOMS section 3.6

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "WritingSettings":
        consensus = ConsensusSettings(**stored["consensus"]) if stored["consensus"] else None
        return cls(
            BeamSettings(**stored["beam"]), stored["repeat_words"], consensus, stored["threshold"]
        )


@dataclass(frozen=True)
class Drafts:
    """All that a model proposes for one picture. Any number of sentences can be chosen from it."""

    beams: Sequence[Sequence[Words]]  # for each sentence to be written, its candidates, best first
    samples: Sequence[Words]

    def choose(self, count: int, consensus: ConsensusSettings | None) -> list[str]:
        chosen = [beam[0] for beam in self.beams[:count]]
        if consensus:
            chosen = choose_by_consensus(self.beams[:count], self.samples, STOP_WORDS, consensus)
        return [join_words(words) for words in chosen]


def count_observed(
    probabilities: Float[Tensor, "batch topics"], threshold: float
) -> Int[Tensor, "batch"]:
    """TOMS section 3.6: how many of the likeliest topics it takes to pass the threshold."""
    sums = probabilities.sort(descending=True).values.cumsum(1)
    return ((sums <= threshold).sum(1) + 1).clamp(max=probabilities.size(1))


@torch.no_grad()
def draft_on_topics(
    model: Toms,
    features: Features,
    topics: Sequence[Sequence[int]],
    vocabulary: Vocabulary,
    settings: WritingSettings,
) -> list[Drafts]:
    """A beam for each of each picture's topics."""
    pairs = [(row, topic) for row, own in enumerate(topics) for topic in own]
    rows, chosen = torch.tensor(pairs, device=features.device).T
    beams = iter(_search(model.step, model.start(features[rows], chosen), vocabulary, settings))
    samples: list[list[Words]] = [[] for _ in topics]
    if consensus := settings.consensus:
        # Samples of Eq. 1, with each topic as often as the classifier expects it.
        quantiles = (torch.arange(consensus.samples, device=rows.device) + 0.5) / consensus.samples
        drawn = (model.topic_probabilities(features).cumsum(1)[:, None] < quantiles[:, None]).sum(2)
        state = model.start(features.repeat_interleave(consensus.samples, 0), drawn.flatten())
        samples = _samples(model.step, state, vocabulary, settings.beam, consensus)
    return [Drafts([next(beams) for _ in own], s) for own, s in zip(topics, samples, strict=True)]


@torch.no_grad()
def draft_n_best(
    model: Nic, features: Features, vocabulary: Vocabulary, settings: WritingSettings
) -> list[Drafts]:
    """One beam for each picture, from which all of its sentences come."""
    beams = _search(model.step, model.start(features), vocabulary, settings)
    samples: list[list[Words]] = [[] for _ in beams]
    if consensus := settings.consensus:
        state = model.start(features.repeat_interleave(consensus.samples, 0))
        samples = _samples(model.step, state, vocabulary, settings.beam, consensus)
    # Sentence k's candidates are the whole beam, turned so that the k-th best comes first.
    turned = [[beam[k:] + beam[:k] for k in range(len(beam))] for beam in beams]
    return list(map(Drafts, turned, samples))


def _search(
    step: Step, state: State, vocabulary: Vocabulary, settings: WritingSettings
) -> list[list[Words]]:
    if not settings.repeat_words:
        free = [word in STOP_WORDS or word in MARKERS for word in vocabulary.words]
        step, state = without_repeats(step, state, torch.tensor(free, device=state[0].device))
    words, _ = beam_search(step, state, settings.beam)
    return [[vocabulary.spell(ids) for ids in beam] for beam in words.tolist()]


def _samples(
    step: Step,
    state: State,
    vocabulary: Vocabulary,
    beam: BeamSettings,
    settings: ConsensusSettings,
) -> list[list[Words]]:
    # Every picture rolls the same dice, so its sentences do not depend on the rest of its batch.
    pictures, seeded = len(state[0]) // settings.samples, torch.Generator().manual_seed(0)
    dice = torch.rand(settings.samples, beam.max_words + 1, generator=seeded, device="cpu")
    dice = dice.to(state[0].device).repeat(pictures, 1)
    words = sample(step, state, dice).view(pictures, settings.samples, -1)
    return [[vocabulary.spell(ids) for ids in own] for own in words.tolist()]
