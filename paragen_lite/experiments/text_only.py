"""The Text-only setting: RTT-GAN learns from paragraphs alone, and never sees a picture."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import normalize

from paragen_lite.data.records import Example
from paragen_lite.errors import UserError
from paragen_lite.experiments.rtt_profiles import TextOnlyProfile
from paragen_lite.experiments.rtt_training import Pair, Stage, Validation
from paragen_lite.regions.extraction import Extractor
from paragen_lite.regions.photos import PhotoExtractor
from paragen_lite.regions.phrases import LEAST_PICTURES, PhraseBank, mine_phrases, noun_phrases
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.regions.stand_ins import StandIns
from paragen_lite.regions.texts import embed_texts
from paragen_lite.rtt_gan.bridge import Bridge
from paragen_lite.rtt_gan.settings import BridgeSettings
from paragen_lite.rtt_gan.writer import ParagraphBlueprint
from paragen_lite.text import MARKERS, Vocabulary, split_sentences, split_words
from paragen_lite.training.hardware import has

_MOST_HELD_OUT, _LEAST_PARAGRAPHS = 200, 8


def check_enough(paragraphs: Sized) -> None:
    if len(paragraphs) < _LEAST_PARAGRAPHS:
        raise UserError(
            f"Text only needs {_LEAST_PARAGRAPHS} paragraphs or more, and has "
            f"{len(paragraphs)}. Give a larger --corpus."
        )


@dataclass(frozen=True)
class Library:
    """Paragraphs without pictures, in an extractor's space. Some are held out, to validate on."""

    texts: Sequence[str]
    extractor: Extractor
    settings: TextOnlyProfile

    def __post_init__(self) -> None:
        check_enough(self.texts)

    @cached_property
    def paragraphs(self) -> list[list[str]]:
        return list(map(split_sentences, self.texts))

    @cached_property
    def held_out(self) -> list[int]:
        count = len(self.paragraphs)
        return sorted(Random(0).sample(range(count), min(max(count // 10, 2), _MOST_HELD_OUT)))

    @cached_property
    def learned(self) -> list[int]:
        return sorted(set(range(len(self.paragraphs))) - set(self.held_out))

    @cached_property
    def wholes(self) -> Tensor:
        return self._embed(self.texts)

    @cached_property
    def sampled(self) -> list[tuple[int, str]]:
        """The sentences that stand in, with their paragraphs' numbers. All would take hours."""
        every = [(number, s) for number, own in enumerate(self.paragraphs) for s in own]
        return Random(0).sample(every, min(len(every), self._most.sentences))

    @cached_property
    def sentences(self) -> Tensor:
        return self._embed([sentence for _, sentence in self.sampled])

    @cached_property
    def bank(self) -> PhraseBank:
        learned = (Example("", "train", None, tuple(self.paragraphs[n])) for n in self.learned)
        if not (phrases := mine_phrases(learned, self.settings.phrases)):
            raise UserError(
                f"No noun phrase is in {LEAST_PICTURES} of the paragraphs. Give a larger --corpus."
            )
        return PhraseBank(phrases, self._embed(phrases))

    @cached_property
    def stand_ins(self) -> StandIns:
        kinds = self.wholes, self.sentences, self.bank.embeddings
        means = (part.mean(0) for part in (*self._anchors, self.bank.embeddings))
        # What all texts of a kind share, no picture has. It would drown the rest.
        centred = torch.cat([part - mean for part, mean in zip(kinds, means, strict=True)])
        embeddings = normalize(centred).half()
        row_of = {p: n for n, p in enumerate(self.bank.phrases, sum(map(len, kinds[:2])))}
        parts = [
            sorted({row_of[p] for s in own for p in noun_phrases(s) if p in row_of})
            for own in self.paragraphs
        ]
        for row, (number, _) in enumerate(self.sampled, len(self.paragraphs)):
            parts[number].append(row)
        return StandIns(embeddings, parts, self._neighbours(), self.settings.stand_ins)

    @cached_property
    def bridge(self) -> Bridge:
        wholes, sentences = self._anchors
        width = min(self._most.width, wholes.size(1))
        sizes = replace(self._most, paragraphs=len(wholes), sentences=len(sentences), width=width)
        bridge = Bridge(wholes.size(1), sizes)
        bridge.anchor(wholes, sentences)
        return bridge

    def nearest(self, regions: RegionSet, examples: Sequence[Example]) -> list[list[str]]:
        """The baseline: for each picture, the paragraph that is most like it."""
        likeness = regions.whole_pictures(examples) @ self.wholes.T
        return [list(self.paragraphs[number]) for number in likeness.argmax(1)]

    def views(self, count: int) -> list[Pair]:
        return [
            Pair(StandIns.key(number, view), self.paragraphs[number], whole=True)
            for view in range(count)
            for number in self.learned
        ]

    def stage(self, seed: int) -> Stage:
        """It learns each paragraph from its stand-ins, of which it has a view for each epoch."""
        s, texts = self.settings, [self.paragraphs[number] for number in self.learned]
        words = Vocabulary(MARKERS).extended(self.bank.phrases, 1)
        words = words.extended((sentence for own in texts for sentence in own), s.least_word_count)
        sizes = replace(s.generator, bridge=self.bridge.settings)
        validation = Validation(
            [StandIns.key(number, 0) for number in self.held_out],
            [[self.texts[number]] for number in self.held_out],
            by_sentence=False,
        )
        lengths = torch.tensor([len(split_words(" ".join(own))) for own in texts]).float()
        enough = round(s.length * float(lengths.median())) if s.length else None
        writing = replace(s.writing, words=enough)
        training = replace(s.training, batches=s.training.batches_an_epoch(len(texts)))
        return Stage(
            "stand-ins", ParagraphBlueprint(self.wholes.size(1), words, self.bank.phrases, sizes),
            self.bank.embeddings, self.stand_ins, dict(self.extractor.settings),
            self.views(training.epochs), validation, writing, training, seed,
            bridge=self.bridge,
        )  # fmt: skip

    def _embed(self, texts: Sequence[str]) -> Tensor:
        fast = isinstance(self.extractor, PhotoExtractor) and has(torch.device("cpu"), "bfloat16")
        return embed_texts(self.extractor, texts, fast)

    def _neighbours(self) -> list[list[int]]:
        """Among the learned paragraphs, and never a paragraph itself."""
        learned = torch.tensor(self.learned)
        centred = normalize(self.wholes - self.wholes[learned].mean(0))
        count, known = min(self.settings.stand_ins.neighbours, len(learned) - 1), centred[learned]
        found = [(part @ known.T).topk(count + 1).indices for part in centred.split(256)]
        rows = enumerate(learned[torch.cat(found)].tolist())
        return [[number for number in row if number != own][:count] for own, row in rows]

    @property
    def _most(self) -> BridgeSettings:
        assert self.settings.generator.bridge
        return self.settings.generator.bridge

    @cached_property
    def _anchors(self) -> tuple[Tensor, Tensor]:
        wholes = Random(0).sample(self.learned, min(len(self.learned), self._most.paragraphs))
        learned = [number not in self.held_out for number, _ in self.sampled]
        return self.wholes[wholes], self.sentences[learned]
