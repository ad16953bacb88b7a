"""A trained NIC or TOMS with everything that it needs to write."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from paragen_lite.data.vocabulary import Vocabulary
from paragen_lite.decoding import BeamSettings
from paragen_lite.errors import UserError
from paragen_lite.toms.inference import MAX_SENTENCES, count_observed, write_n_best, write_on_topics
from paragen_lite.toms.lstm import LstmSettings
from paragen_lite.toms.model import Toms, TomsSettings
from paragen_lite.toms.nic import Nic
from paragen_lite.toms.topic_embedding import TopicEmbedding

Features = Float[Tensor, "pictures features"]


@dataclass(frozen=True)
class WritingSettings:
    beam: BeamSettings = field(default_factory=BeamSettings)
    threshold: float = 0.5  # TOMS section 3.6


@dataclass(frozen=True)
class Blueprint:
    """What it takes to build an untrained model. NIC has no `toms` and no `topics`."""

    features: int
    vocabulary: Vocabulary
    lstm: LstmSettings
    toms: TomsSettings | None = None
    topics: Sequence[Mapping[str, float]] = ()  # each topic's top words, with their φ

    def build(self) -> Nic | Toms:
        if self.toms is None:
            return Nic(self.features, len(self.vocabulary), self.lstm)
        topics = TopicEmbedding(self.topics, self.vocabulary)
        return Toms(self.features, len(self.vocabulary), topics, self.lstm, self.toms)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"vocabulary": self.vocabulary.words}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Blueprint":
        toms = TomsSettings(**stored["toms"]) if stored["toms"] else None
        vocabulary, lstm = Vocabulary(stored["vocabulary"]), LstmSettings(**stored["lstm"])
        return cls(stored["features"], vocabulary, lstm, toms, stored["topics"])


@dataclass(frozen=True)
class Captioner:
    model: Nic | Toms
    blueprint: Blueprint
    writing: WritingSettings
    about: Mapping[str, Any] = field(default_factory=dict)  # its extractor, and how it was trained

    def write(self, features: Features, sentences: int | Sequence[int] = 3) -> list[list[str]]:
        """So many sentences for each picture: one number for all, or one for each."""
        counts = [sentences] * len(features) if isinstance(sentences, int) else sentences
        if isinstance(self.model, Nic):
            vocabulary = self.blueprint.vocabulary
            return write_n_best(self.model, features, counts, vocabulary, self.writing.beam)
        ranked = self.topic_probabilities(features).argsort(descending=True, stable=True).tolist()
        return self.write_on(features, [t[:n] for t, n in zip(ranked, counts, strict=True)])

    def write_on(self, features: Features, topics: Sequence[Sequence[int]]) -> list[list[str]]:
        """One sentence for each topic that the caller picked for each picture."""
        model, known = self._toms(), len(self.blueprint.topics)
        if any(not 0 <= topic < known for chosen in topics for topic in chosen):
            raise UserError(f"This model's topics are numbered 0 to {known - 1}.")
        return write_on_topics(
            model, features, topics, self.blueprint.vocabulary, self.writing.beam
        )

    @torch.no_grad()
    def topic_probabilities(self, features: Features) -> Float[Tensor, "pictures topics"]:
        return self._toms().topic_probabilities(features)

    def observed_counts(self, features: Features) -> list[int]:
        """How many sentences the threshold asks for, up to MAX_SENTENCES."""
        counts = count_observed(self.topic_probabilities(features), self.writing.threshold)
        return counts.clamp(max=MAX_SENTENCES).tolist()

    def _toms(self) -> Toms:
        if not isinstance(self.model, Toms):
            raise UserError("NIC has no topics. Use a TOMS model.")
        return self.model
