"""Several sentences for a picture: one for each topic (TOMS), or a beam's n best (NIC)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from paragen_lite.batches import pad_sentences
from paragen_lite.consensus import ConsensusSettings, Words, choose_by_consensus
from paragen_lite.decoding import (
    BeamSettings,
    State,
    Step,
    beam_search,
    sample,
    without_repeated_trigrams,
    without_repeats,
)
from paragen_lite.text import STOP_WORDS, Vocabulary, join_words
from paragen_lite.toms.att_fcn import AttFcn
from paragen_lite.toms.model import Toms
from paragen_lite.toms.nic import Nic
from paragen_lite.toms.steered import Steered

MAX_SENTENCES = 5
Features = Float[Tensor, "pictures features"]
TopicModel = Toms | Steered
SentenceModel = Nic | AttFcn | TopicModel


@dataclass(frozen=True)
class WritingSettings:
    beam: BeamSettings = field(default_factory=BeamSettings)
    repeat_words: bool = True  # False: only stop words may come twice in a sentence
    consensus: ConsensusSettings | None = None  # None: the beam's own order decides
    threshold: float = 0.5  # TOMS section 3.6
    block_trigrams: bool = False  # no run of three words comes twice in a picture's sentences

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "WritingSettings":
        consensus = ConsensusSettings(**stored["consensus"]) if stored["consensus"] else None
        return cls(**{**stored, "beam": BeamSettings(**stored["beam"]), "consensus": consensus})


@dataclass(frozen=True)
class Drafts:
    """All that a model proposes for one picture. Any number of sentences can be chosen from it."""

    beams: Sequence[Sequence[Words]]  # for each sentence to be written, its candidates, best first
    samples: Sequence[Words]

    def choose(self, count: int, consensus: ConsensusSettings | None) -> list[str]:
        return [join_words(words) for words in self.chosen_words(count, consensus)]

    def chosen_words(self, count: int, consensus: ConsensusSettings | None) -> list[Words]:
        if consensus:
            return choose_by_consensus(self.beams[:count], self.samples, STOP_WORDS, consensus)
        return [beam[0] for beam in self.beams[:count]]


def count_observed(
    probabilities: Float[Tensor, "batch topics"], threshold: float
) -> Int[Tensor, "batch"]:
    """TOMS section 3.6: how many of the likeliest topics it takes to pass the threshold."""
    sums = probabilities.sort(descending=True).values.cumsum(1)
    return ((sums <= threshold).sum(1) + 1).clamp(max=probabilities.size(1))


@torch.no_grad()
def draft_on_topics(
    model: TopicModel,
    features: Features,
    topics: Sequence[Sequence[int]],
    vocabulary: Vocabulary,
    settings: WritingSettings,
) -> list[Drafts]:
    """A beam for each of each picture's topics."""
    samples: list[list[Words]] = [[] for _ in topics]
    if consensus := settings.consensus:
        # Samples of Eq. 1, with each topic as often as the classifier expects it.
        ranks = torch.arange(consensus.samples, device=features.device)
        quantiles = (ranks + 0.5) / consensus.samples
        drawn = (model.topic_probabilities(features).cumsum(1)[:, None] < quantiles[:, None]).sum(2)
        state = model.start(features.repeat_interleave(consensus.samples, 0), drawn.flatten())
        samples = _samples(model.step, state, vocabulary, settings.beam, consensus)

    def start(places: Sequence[tuple[int, int]]) -> State:
        pairs = [(row, topics[row][k]) for row, k in places]
        rows, chosen = torch.tensor(pairs, device=features.device).T
        return model.start(features[rows], chosen)

    return _draft(model.step, start, list(map(len, topics)), samples, vocabulary, settings)


@torch.no_grad()
def draft_n_best(
    model: Nic | AttFcn,
    features: Features,
    sentences: int,
    vocabulary: Vocabulary,
    settings: WritingSettings,
) -> list[Drafts]:
    """One beam for each picture, from which all of its sentences come, unless they are blocked."""
    samples: list[list[Words]] = [[] for _ in features]
    if consensus := settings.consensus:
        state = model.start(features.repeat_interleave(consensus.samples, 0))
        samples = _samples(model.step, state, vocabulary, settings.beam, consensus)

    def start(places: Sequence[tuple[int, int]]) -> State:
        return model.start(features[[row for row, _ in places]])

    if settings.block_trigrams:
        return _draft(model.step, start, [sentences] * len(features), samples, vocabulary, settings)
    wide = replace(settings.beam, width=max(settings.beam.width, sentences))
    beams = _search(model.step, model.start(features), vocabulary, replace(settings, beam=wide))
    # Sentence k's candidates are the whole beam, turned so that the k-th best comes first.
    turned = [[beam[k:] + beam[:k] for k in range(len(beam))] for beam in beams]
    return list(map(Drafts, turned, samples))


def _draft(
    step: Step,
    start: Callable[[Sequence[tuple[int, int]]], State],  # for these pictures' k-th sentences
    counts: Sequence[int],
    samples: Sequence[Sequence[Words]],
    vocabulary: Vocabulary,
    settings: WritingSettings,
) -> list[Drafts]:
    """All sentences at once; or, to block trigrams, each after those before it were chosen."""
    beams: list[list[list[Words]]] = [[] for _ in counts]
    drafts = list(map(Drafts, beams, samples))
    places = [(row, k) for row, count in enumerate(counts) for k in range(count)]
    turns = [[place for place in places if place[1] == k] for k in range(max(counts))]
    for turn in turns if settings.block_trigrams else [places]:
        decoder = step, start(turn)
        if settings.block_trigrams:
            said = [drafts[row].chosen_words(k, settings.consensus) for row, k in turn]
            earlier = _in_one_row(said, vocabulary).to(decoder[1][0].device)
            decoder = without_repeated_trigrams(*decoder, earlier)
        for (row, _), beam in zip(turn, _search(*decoder, vocabulary, settings), strict=True):
            beams[row].append(beam)
    return drafts


def _in_one_row(
    said: Sequence[Sequence[Words]], vocabulary: Vocabulary
) -> Int[Tensor, "pictures words"]:
    """Every picture has as many sentences. Their markers keep them apart."""
    ids = [[vocabulary.ids[word] for word in words] for own in said for words in [(), *own]]
    return pad_sentences(ids).view(len(said), -1)


def _search(
    step: Step, state: State, vocabulary: Vocabulary, settings: WritingSettings
) -> list[list[Words]]:
    words, _ = beam_search(*restrict(step, state, vocabulary, settings), settings.beam)
    return [[vocabulary.spell(ids) for ids in beam] for beam in words.tolist()]


def restrict(
    step: Step, state: State, vocabulary: Vocabulary, settings: WritingSettings
) -> tuple[Step, State]:
    """The same decoder, but without a repeated word in a sentence, if the settings forbid it."""
    if settings.repeat_words:
        return step, state
    free = torch.tensor(vocabulary.small_words(), device=state[0].device)
    return without_repeats(step, state, free)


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
