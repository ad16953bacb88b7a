"""A trained sentence model with everything that it needs to write."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from paragen_lite.errors import UserError
from paragen_lite.text import Vocabulary
from paragen_lite.toms.att_fcn import AttFcn
from paragen_lite.toms.inference import (
    MAX_SENTENCES,
    Drafts,
    Features,
    SentenceModel,
    TopicModel,
    WritingSettings,
    count_observed,
    draft_n_best,
    draft_on_topics,
)
from paragen_lite.toms.lstm import LstmSettings
from paragen_lite.toms.model import Toms, TomsSettings
from paragen_lite.toms.nic import Nic
from paragen_lite.toms.steered import Steered
from paragen_lite.toms.topic_embedding import TopicEmbedding

_PICTURES_A_BATCH = 12
_ATTRIBUTE_WORDS = 1000  # the commonest, as the vocabulary has them first


@dataclass(frozen=True)
class Blueprint:
    """What it takes to build an untrained model. NIC has no `toms` and no `topics`."""

    features: int
    vocabulary: Vocabulary
    lstm: LstmSettings
    toms: TomsSettings | None = None
    topics: Sequence[Mapping[str, float]] = ()  # each topic's top words, with their φ
    baseline: str | None = None  # ATT-FCN in NIC's place, or one of `STEERING` in TOMS's

    def build(self) -> SentenceModel:
        sizes = self.features, len(self.vocabulary)
        if self.toms is None and self.baseline:
            content = [n for n, small in enumerate(self.vocabulary.small_words()) if not small]
            return AttFcn(*sizes, content[:_ATTRIBUTE_WORDS], self.lstm)
        if self.toms is None:
            return Nic(*sizes, self.lstm)
        topics = TopicEmbedding(self.topics, self.vocabulary)
        if self.baseline:
            return Steered(*sizes, topics, self.lstm, self.toms.top_topics, self.baseline)
        return Toms(*sizes, topics, self.lstm, self.toms)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"vocabulary": self.vocabulary.words}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Blueprint":
        toms = TomsSettings(**stored["toms"]) if stored["toms"] else None
        vocabulary, lstm = Vocabulary(stored["vocabulary"]), LstmSettings(**stored["lstm"])
        return cls(
            stored["features"], vocabulary, lstm, toms, stored["topics"], stored.get("baseline")
        )


@dataclass(frozen=True)
class Captioner:
    model: SentenceModel
    blueprint: Blueprint
    writing: WritingSettings
    about: Mapping[str, Any] = field(default_factory=dict)  # its extractor, and how it was trained

    def write(self, features: Features, sentences: int = 3) -> list[list[str]]:
        """So many sentences for each picture. TOMS writes at most one for each of its topics."""
        return [
            d.choose(sentences, self.writing.consensus) for d in self.draft(features, sentences)
        ]

    def write_on(self, features: Features, topics: Sequence[Sequence[int]]) -> list[list[str]]:
        """One sentence for each topic that the caller picked for each picture."""
        drafts = self._draft_on(features, topics)
        return [draft.choose(len(draft.beams), self.writing.consensus) for draft in drafts]

    def draft(self, features: Features, sentences: int) -> list[Drafts]:
        if isinstance(self.model, TopicModel):
            ranked = self.topic_probabilities(features).argsort(descending=True, stable=True)
            return self._draft_on(features, ranked[:, :sentences].tolist())
        drafts, vocabulary = [], self.blueprint.vocabulary
        for batch in features.split(_PICTURES_A_BATCH):
            drafts += draft_n_best(self.model, batch, sentences, vocabulary, self.writing)
        return drafts

    def check_topics(self, topics: Sequence[Sequence[int]], pictures: int) -> None:
        known = range(len(self.blueprint.topics))
        if len(topics) != pictures or not all(own and set(own) <= set(known) for own in topics):
            raise UserError(f"Give each picture a list of topics, numbered 0 to {known[-1]}.")

    def _draft_on(self, features: Features, topics: Sequence[Sequence[int]]) -> list[Drafts]:
        model, drafts = self._toms(), []
        self.check_topics(topics, len(features))
        for start in range(0, len(topics), _PICTURES_A_BATCH):
            rows, vocabulary = slice(start, start + _PICTURES_A_BATCH), self.blueprint.vocabulary
            drafts += draft_on_topics(model, features[rows], topics[rows], vocabulary, self.writing)
        return drafts

    @torch.no_grad()
    def topic_probabilities(self, features: Features) -> Float[Tensor, "pictures topics"]:
        return self._toms().topic_probabilities(features)

    def observed_counts(self, features: Features) -> list[int]:
        """How many sentences the threshold asks for, up to MAX_SENTENCES."""
        counts = count_observed(self.topic_probabilities(features), self.writing.threshold)
        return counts.clamp(max=MAX_SENTENCES).tolist()

    def _toms(self) -> TopicModel:
        if not isinstance(self.model, TopicModel):
            raise UserError("NIC has no topics. Use a TOMS model.")
        return self.model
