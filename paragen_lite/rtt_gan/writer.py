"""A trained paragraph model with everything that it needs to write."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from paragen_lite.batches import MAX_WORDS, pad_sentences
from paragen_lite.data.records import Example
from paragen_lite.errors import UserError
from paragen_lite.regions.phrases import PhraseBank
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.regions.store import RegionSource, RegionStore
from paragen_lite.rtt_gan.baselines import ImageFlat
from paragen_lite.rtt_gan.bridge import Bridge
from paragen_lite.rtt_gan.bridged_inputs import BridgedReader
from paragen_lite.rtt_gan.critics import CriticSettings, build_critics, constrain
from paragen_lite.rtt_gan.generator import Generator, Paragraphs
from paragen_lite.rtt_gan.inference import ParagraphSettings, write_paragraphs
from paragen_lite.rtt_gan.inputs import PhrasedRegions, RegionReader
from paragen_lite.rtt_gan.settings import GeneratorSettings
from paragen_lite.rtt_gan.timed_inputs import VideoReader, check_videos
from paragen_lite.text import PAD, Vocabulary, split_words

PICTURES_A_BATCH = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ParagraphBlueprint:
    """What it takes to build an untrained model."""

    features: int
    vocabulary: Vocabulary
    phrases: Sequence[str]
    generator: GeneratorSettings
    critics: CriticSettings | None = None
    flat: bool = False  # Image-Flat in the generator's place

    def reader(
        self, store: RegionSource, embeddings: Tensor, bridge: Bridge | None = None
    ) -> RegionReader:
        """The phrases' embeddings are rounded as a checkpoint has them."""
        bank = PhraseBank(self.phrases, embeddings.cpu().half().float())
        if video := self.generator.video:
            assert isinstance(store, RegionStore)
            return VideoReader(store, bank, self.vocabulary, self.generator.regions, video)
        if bridge:
            return BridgedReader(store, bank, self.vocabulary, self.generator.regions, bridge)
        return RegionReader(store, bank, self.vocabulary, self.generator.regions)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"vocabulary": self.vocabulary.words}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ParagraphBlueprint":
        critics = CriticSettings(**stored["critics"]) if stored["critics"] else None
        words, sizes = (
            Vocabulary(stored["vocabulary"]),
            GeneratorSettings.from_json(stored["generator"]),
        )
        return cls(stored["features"], words, stored["phrases"], sizes, critics, stored["flat"])


class ParagraphModel(nn.Module):
    """All that a checkpoint holds. With its own phrase bank, it can describe any data set."""

    bank: Tensor

    def __init__(self, blueprint: ParagraphBlueprint) -> None:
        super().__init__()
        self.blueprint, words = blueprint, len(blueprint.vocabulary)
        kind = ImageFlat if blueprint.flat else Generator
        self.generator: Generator | ImageFlat = kind(blueprint.features, words, blueprint.generator)
        self.generator.free[:words] = torch.tensor(blueprint.vocabulary.small_words())
        critics = blueprint.critics or CriticSettings(sentence=False, topic=False)
        self.critics: Any = build_critics(words, critics)  # a ModuleDict, by name
        shape = len(blueprint.phrases), blueprint.features
        self.register_buffer("bank", torch.zeros(shape, dtype=torch.half))
        bridge = blueprint.generator.bridge
        self.bridge = Bridge(blueprint.features, bridge) if bridge else None

    def reader(self, store: RegionSource) -> RegionReader:
        return self.blueprint.reader(store, self.bank, self.bridge)

    @property
    def hierarchy(self) -> Generator:
        if not isinstance(self.generator, Generator):
            raise UserError("Image-Flat plans no sentences. Use a hierarchical model.")
        return self.generator

    def constrain_critics(self, clip: float | None) -> None:
        for critic in self.critics.values():
            constrain(critic, clip)

    def write(self, regions: PhrasedRegions, settings: ParagraphSettings) -> Paragraphs:
        regions = regions.to(self.bank.device)
        if isinstance(self.generator, ImageFlat):
            return self.generator.write(regions, settings)
        return write_paragraphs(self.generator, regions, settings)


def write_in_batches(
    write: Callable[[PhrasedRegions], Paragraphs],
    read: RegionReader,
    keys: Sequence[str],
    vocabulary: Vocabulary,
) -> list[list[str]]:
    batches = (keys[at : at + PICTURES_A_BATCH] for at in range(0, len(keys), PICTURES_A_BATCH))
    paragraphs = (paragraph for batch in batches for paragraph in write(read(batch)).tolist())
    return [[vocabulary.decode(s) for s in paragraph if s[0] != PAD] for paragraph in paragraphs]


@dataclass(frozen=True)
class ParagraphWriter:
    model: ParagraphModel
    writing: ParagraphSettings
    about: Mapping[str, Any] = field(default_factory=dict)  # its extractor, and how it was trained

    @property
    def vocabulary(self) -> Vocabulary:
        return self.model.blueprint.vocabulary

    def write(
        self, regions: RegionSet, examples: Sequence[Example], first_sentence: str | None = None
    ) -> list[list[str]]:
        """The sentences of a paragraph for each picture. `first_sentence` begins each, as typed."""
        first = None if first_sentence is None else self._encode_first(first_sentence)

        def write(batch: PhrasedRegions) -> Paragraphs:
            if first is None:
                return self.model.write(batch, self.writing)
            batch = batch.to(self.model.bank.device)
            given = first.to(batch.phrases).expand(len(batch.features), -1)
            return write_paragraphs(self.model.hierarchy, batch, self.writing, given)

        keys = regions.keys(examples)
        written = write_in_batches(write, self.reader(regions), keys, self.vocabulary)
        return [[first_sentence or sentences[0], *sentences[1:]] for sentences in written]

    def reader(self, regions: RegionSet) -> RegionReader:
        check_extractor(self.about, regions, "The model")
        if video := self.model.blueprint.generator.video:
            check_videos(video, regions)
        return self.model.reader(regions.store)

    def _encode_first(self, sentence: str) -> Tensor:
        check_first_sentence(sentence)
        words = dict.fromkeys(split_words(sentence))
        if unknown := [word for word in words if word not in self.vocabulary.ids]:
            log.warning("The model does not know, and passes over: %s.", ", ".join(unknown))
        return pad_sentences([self.vocabulary.encode(sentence)])


def check_first_sentence(sentence: str) -> None:
    if not 0 < (words := len(split_words(sentence))) <= MAX_WORDS:
        raise UserError(f"The first sentence has {words} words. Give 1 to {MAX_WORDS}.")


def check_extractor(about: Mapping[str, Any], regions: RegionSet, name: str) -> None:
    wanted, given = about["extractor"], dict(regions.extractor.settings)
    if wanted != given:
        raise UserError(
            f"{name} learned from the regions of {wanted['encoder']}, and those of "
            f"{regions.dataset.name} come from {given['encoder']} or have other settings. "
            "Use pictures of the kind, and the profile, that it was trained with."
        )
