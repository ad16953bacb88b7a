"""What the paragraph models learn from: paired pictures, captioned pictures, and a corpus."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import pandas as pd

from paragen_lite.cache import digest
from paragen_lite.data.corpus import Corpus, read_corpus
from paragen_lite.data.drawn import captioned_scenes
from paragen_lite.data.records import Dataset, Example
from paragen_lite.errors import UserError
from paragen_lite.experiments.borrowing import borrow_pictures
from paragen_lite.experiments.extractors import choose_extractor, extract_pictures
from paragen_lite.experiments.loading import open_writer
from paragen_lite.experiments.profiles import load_for_profile
from paragen_lite.experiments.rtt_profiles import RttProfile, choose_rtt_profile
from paragen_lite.experiments.rtt_training import Pair
from paragen_lite.experiments.text_only import Library
from paragen_lite.regions.phrases import PhraseBank
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.rtt_gan.settings import GeneratorSettings
from paragen_lite.rtt_gan.writer import check_extractor
from paragen_lite.text import join_words, split_sentences, split_words

VALIDATION_PICTURES = 200  # for the choice of epoch only
_SMOKE_PARAGRAPHS, _SMOKE_PAIRS = 64, 8
JOINED = " (joined captions)"
_Regions = TypeVar("_Regions", bound=RegionSet)

log = logging.getLogger(__name__)


def as_paragraphs(example: Example) -> Example:
    """A picture with no paragraph gets one of its captions, joined."""
    if example.paragraphs:
        return example
    joined = " ".join(join_words(split_words(caption)) for caption in example.captions)
    return replace(example, paragraphs=(joined,))


def as_captions(example: Example) -> tuple[str, ...]:
    """A picture with no caption has the first sentence of each of its paragraphs."""
    return example.captions or tuple(split_sentences(p)[0] for p in example.paragraphs)


def _without(regions: RegionSet, split: str, other: RegionSet, splits: Sequence[str]) -> RegionSet:
    """Its `split` loses the pictures, by id or by content, that `other` has in its `splits`."""
    theirs = [example for example in other.dataset.examples if example.split in splits]
    taken = {*other.keys(theirs), *(example.id for example in theirs)}
    ours = regions.dataset.examples
    pairs = zip(ours, regions.keys(ours), strict=True)
    kept = tuple(e for e, key in pairs if e.split != split or not taken & {e.id, key})
    if len(kept) == len(ours):
        return regions
    names = regions.dataset.name, len(ours) - len(kept), split, other.dataset.name
    log.warning("%s: left out %d %s pictures that %s has in another split.", *names)
    return RegionSet(replace(regions.dataset, examples=kept), regions.extractor)


def _layers(sizes: GeneratorSettings) -> GeneratorSettings:
    """A model of pictures and one of videos can start each other."""
    return replace(sizes, video=None, regions=0)


class Material:
    """Every file is read and checked at once. Regions are extracted when they are first needed."""

    def __init__(
        self,
        dataset: Dataset,
        profile: str,
        corpus: str | Path | None = None,
        captions: str | Path | None = None,
        init_from: str | Path | None = None,
    ) -> None:
        self.dataset, self.profile = dataset, profile
        self.corpus: Corpus | None = read_corpus(corpus).without(dataset) if corpus else None
        if self.corpus and profile == "smoke":
            pairs = self.corpus.pairs
            pairs = pairs and replace(pairs, examples=pairs.examples[:_SMOKE_PAIRS])
            examples = self.corpus.examples[:_SMOKE_PARAGRAPHS]
            self.corpus = replace(self.corpus, examples=examples, pairs=pairs)
        self.captions = dataset
        if captions:
            self.captions = load_for_profile(captions, profile)
        elif dataset.drawn and not dataset.moving:
            self.captions = captioned_scenes(dataset.sizes["train"], dataset.sizes["val"])
        for data in (dataset, self.captions):
            for split in ("train", "val"):
                data.split(split)
        if self.captions.drawn != dataset.drawn:
            raise UserError(
                f"{dataset.name} and {self.captions.name} must both be photos, or both drawn "
                "scenes. Give other --captions."
            )
        self.init_from = Path(init_from).expanduser().absolute() if init_from else None
        self.start = open_writer(self.init_from) if self.init_from else None
        paragraphs = sum(len(as_paragraphs(e).paragraphs) for e in dataset.split("train"))
        self.pretrains = self.corpus is not None and len(self.corpus.examples) > paragraphs
        captioned = sum(len(as_captions(e)) for e in self.captions.split("train"))
        pretrained = self.pretrains or bool(init_from)
        self.settings = self._adapted(
            choose_rtt_profile(profile, dataset.drawn, paragraphs, captioned, pretrained)
        )
        self.pretrains &= self.settings.borrowed is not None
        if self.start and _layers(self.start.model.blueprint.generator) != _layers(
            self.settings.generator
        ):
            raise UserError(
                f"{init_from} has other layers than the {profile} profile gives {dataset.name}. "
                "Start from a model of the same profile and the same kind of pictures."
            )

    def _adapted(self, settings: RttProfile) -> RttProfile:
        return settings

    def digests(self) -> dict[str, str]:
        """Of the content of each input beside the data set."""
        contents = {
            "corpus": self.corpus and [example.paragraphs for example in self.corpus.examples],
            "captions": self.captions.text_digest,
            "init_from": self.start and self.start.about,
        }
        return {name: digest(content) for name, content in contents.items()}

    @property
    def joined(self) -> bool:
        """The data set has no paragraphs, so its captions are joined into some."""
        return not any(example.paragraphs for example in self.dataset.examples)

    @cached_property
    def regions(self) -> RegionSet:
        return self._fit_to_start(extract_pictures(self.dataset, self.profile))

    def _fit_to_start(self, regions: _Regions) -> _Regions:
        if self.start:
            check_extractor(self.start.about, regions, str(self.init_from))
        return regions

    @cached_property
    def captioned(self) -> RegionSet:
        if self.captions is self.dataset:
            return self.regions
        used = (*self.captions.split("train"), *self.captions.split("val")[:VALIDATION_PICTURES])
        captioned = RegionSet(replace(self.captions, examples=used), self.regions.extractor)
        self.regions.store.refresh()  # one view of the store then serves both
        captioned = _without(captioned, "train", self.regions, ("val", "test"))
        return _without(captioned, "val", self.regions, ("test",))

    @cached_property
    def corpus_pairs(self) -> RegionSet | None:
        if self.dataset.drawn or not self.corpus or not self.corpus.pairs:
            return None
        pairs = RegionSet(self.corpus.pairs, self.regions.extractor)
        for learned in (self.regions, self.captioned):
            pairs = _without(pairs, self.corpus.pairs.examples[0].split, learned, ("train",))
        return pairs if len(pairs.dataset.examples) > 1 else None

    def split(self, name: str) -> list[Example]:
        return [as_paragraphs(example) for example in self.regions.dataset.split(name)]

    @cached_property
    def paragraph_pairs(self) -> list[Pair]:
        train = self.split("train")
        return [
            Pair(key, split_sentences(paragraph), whole=True)
            for key, example in zip(self.regions.keys(train), train, strict=True)
            for paragraph in example.paragraphs
        ]

    @cached_property
    def captioned_pictures(self) -> list[Example]:
        """The captioned training pictures, but no twin of a picture that is scored."""
        held = [example for example in self.regions.dataset.examples if example.split != "train"]
        scored, train = set(self.regions.keys(held)), self.captioned.dataset.split("train")
        keys = self.captioned.keys(train)
        return [example for example, key in zip(train, keys, strict=True) if key not in scored]

    @cached_property
    def caption_pairs(self) -> list[Pair]:
        train = self.captioned_pictures
        return [
            Pair(key, [caption], whole=False)
            for key, example in zip(self.captioned.keys(train), train, strict=True)
            for caption in as_captions(example)
        ]

    @cached_property
    def unpaired(self) -> list[Sequence[str]]:
        """The corpus, or else the training paragraphs without their pictures, as in the paper."""
        if not self.corpus:
            return [pair.sentences for pair in self.paragraph_pairs]
        return [split_sentences(example.paragraphs[0]) for example in self.corpus.examples]

    @cached_property
    def library(self) -> Library:
        """The same paragraphs, for Text only. It extracts no picture."""
        examples = self.corpus.examples if self.corpus else self.dataset.split("train")
        texts = [text for example in examples for text in as_paragraphs(example).paragraphs]
        return Library(texts, choose_extractor(self.dataset, self.profile), self.settings.text_only)

    @cached_property
    def bank(self) -> PhraseBank:
        if self.corpus and self.pretrains:
            return self.regions.bank_with(self.corpus.examples)
        return self.regions.bank

    @cached_property
    def borrowed_pairs(self) -> list[Pair]:
        return borrow_pictures(self.unpaired, self.regions, self.bank)

    def describe(self) -> list[str]:
        """What stands for what, in words for the user."""
        own = "joined captions" if self.joined else "paragraphs"
        captioned = any(example.captions for example in self.captions.examples)
        corpus = f"the training {own}, without their pictures"
        if self.corpus:
            corpus = f"{len(self.corpus.examples)} paragraphs of {self.corpus.name}"
        return [
            f"pairs: the {own} of {self.dataset.name}",
            f"captions: {'those' if captioned else 'the first sentences'} of {self.captions.name}",
            f"corpus: {corpus}",
            *(self.corpus.notes if self.corpus else ()),
            *["pre-training, for Fully: the corpus, with borrowed pictures"] * self.pretrains,
        ]

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of whole paragraphs' scores, which says so where they are joined captions."""
        return table.assign(model=table["model"] + JOINED * self.joined)

    def announce(self, text_only: bool = False) -> None:
        for line in self.describe():
            if not (text_only and line.startswith(("pairs:", "captions:", "pre-training,"))):
                log.warning("%s", line)
