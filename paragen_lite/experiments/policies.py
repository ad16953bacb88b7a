"""The sentence models and the paragraph generator, as policies for self-critical training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import Tensor

from paragen_lite.decoding import BeamSettings, greedy, log_probability, sample
from paragen_lite.experiments.captioner_training import TrainingData, validate
from paragen_lite.experiments.loading import open_captioner, open_writer
from paragen_lite.experiments.rtt_training import Validation
from paragen_lite.regions.store import RegionSource
from paragen_lite.rtt_gan.inference import (
    ParagraphSettings,
    paragraph_log_probability,
    write_paragraphs,
)
from paragen_lite.rtt_gan.inputs import PhrasedRegions, RegionReader
from paragen_lite.rtt_gan.writer import ParagraphModel, ParagraphWriter, write_in_batches
from paragen_lite.text import Vocabulary
from paragen_lite.toms import inference
from paragen_lite.toms.captioner import Captioner
from paragen_lite.toms.inference import SentenceModel, TopicModel
from paragen_lite.toms.topic_embedding import sample_topics
from paragen_lite.training.hardware import Hardware


@dataclass
class SentencePolicy:
    """One sentence, on one of the picture's likeliest topics if the model has any."""

    start: Path
    data: TrainingData

    @cached_property
    def _trained(self) -> Captioner:
        return open_captioner(self.start)

    @property
    def vocabulary(self) -> Vocabulary:
        return self._trained.blueprint.vocabulary

    def open(self) -> SentenceModel:
        model = self._trained.model
        if isinstance(model, TopicModel):
            model.classifier.requires_grad_(False)
        return model

    def load(self, pictures: Sequence[str]) -> Tensor:
        return self.data.features(pictures)

    def play(
        self, model: SentenceModel, features: Tensor, samples: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        if isinstance(model, TopicModel):
            likely = model.topic_probabilities(features).detach()
            state = model.start(features, sample_topics(likely, inference.MAX_SENTENCES))
        else:
            state = model.start(features)
        writing = self._trained.writing
        step, state = inference.restrict(model.step, state, self.vocabulary, writing)
        many, limit = tuple(p.repeat_interleave(samples, 0) for p in state), writing.beam.max_words
        drawn = sample(step, many, torch.rand(len(many[0]), limit + 1, device=features.device))
        return greedy(step, state, limit), drawn, log_probability(step, many, drawn, limit)

    def validate(self, model: SentenceModel, hardware: Hardware) -> float:
        """Under the rule on repeated words that it trains with: it comes to lean on it."""
        repeat_words = self._trained.writing.repeat_words
        return validate(self._trained.blueprint, self.data, hardware, model, repeat_words)


@dataclass
class ParagraphPolicy:
    """A whole paragraph and its STOP, under the restrictions with which it will later write."""

    start: Path
    store: RegionSource
    validation: Validation
    writing: ParagraphSettings

    @cached_property
    def _trained(self) -> ParagraphWriter:
        return open_writer(self.start)

    @cached_property
    def _read(self) -> RegionReader:
        return self._trained.model.reader(self.store)

    @property
    def vocabulary(self) -> Vocabulary:
        return self._trained.vocabulary

    def open(self) -> ParagraphModel:
        self._trained.model.critics.requires_grad_(False)
        return self._trained.model

    def load(self, pictures: Sequence[str]) -> PhrasedRegions:
        return self._read.stored(pictures)

    def play(
        self, model: ParagraphModel, regions: PhrasedRegions, samples: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        generator, limit, device = model.hierarchy, self.writing.beam.max_words, model.bank.device
        settings = replace(self.writing, beam=BeamSettings(1, max_words=limit))
        many = regions[torch.arange(len(regions.features) * samples, device=device) // samples]
        dice = torch.rand(len(many.features), settings.most_sentences, limit + 2, device=device)
        drawn = write_paragraphs(generator, many, settings, dice=dice).contiguous()
        chances = paragraph_log_probability(generator, many, drawn, settings)
        return write_paragraphs(generator, regions, settings), drawn, chances

    def validate(self, model: ParagraphModel, hardware: Hardware) -> float:
        write = partial(model.write, settings=self.writing)
        work = partial(write_in_batches, write, self._read, vocabulary=self.vocabulary)
        return self.validation.score(hardware.team.divide(work, self.validation.pictures))
