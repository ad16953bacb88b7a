"""Paragraphs to compare with that need no training of their own."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import normalize

from paragen_lite.data.records import Example
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_stages import paragraph_validation
from paragen_lite.metrics.cider import CIDER_SIGMA
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.rtt_gan.baselines import CONCAT_SENTENCES, sentence_concat
from paragen_lite.rtt_gan.generator import Paragraphs
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.rtt_gan.writer import ParagraphWriter, write_in_batches
from paragen_lite.text import join_words, split_sentences, split_words, tag_words

TYPICAL, NEAREST = "Typical paragraph", "Nearest photo's paragraph"
TEMPLATE = "Template"
_FRAMES = (
    "this is a picture of {}",
    "we see {} in the picture",
    "you can see {} near the {}",
    "the background has {}",
    "next to the {1} we see {0}",
    "the picture also shows {}",
)
_CANDIDATES = 2000


def typical_paragraph(paragraphs: Sequence[str]) -> str:
    """The one that is most like the others, by CIDEr's measure: rare n-grams, and equal length."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # a second, in every worker

    texts = paragraphs[:_CANDIDATES]
    lengths = np.array([len(split_words(text)) for text in texts])
    likeness = np.zeros((len(texts), len(texts)))
    for n in range(1, min(4, lengths.max()) + 1):
        counter = TfidfVectorizer(tokenizer=split_words, token_pattern=None, ngram_range=(n, n))
        counter.fit(texts)
        counter.idf_ = counter.idf_ - 1  # CIDEr gives no weight to what every text has
        vectors = counter.transform(texts)
        likeness += (vectors @ vectors.T).toarray()
    likeness *= np.exp(-((lengths[:, None] - lengths) ** 2) / (2 * CIDER_SIGMA**2))
    np.fill_diagonal(likeness, 0)
    return texts[int(likeness.sum(1).argmax())]


def simple_baselines(
    material: Material, examples: Sequence[Example]
) -> dict[tuple[str, int], list[list[str]]]:
    """The same typical paragraph for every picture, and that of the nearest training picture."""
    train, regions = material.split("train"), material.regions
    known, asked = (normalize(regions.whole_pictures(part)) for part in (train, examples))
    nearest = (train[int((known @ picture).argmax())] for picture in asked)
    typical = typical_paragraph([paragraph for e in train for paragraph in e.paragraphs])
    return {
        (TYPICAL, 0): [split_sentences(typical)] * len(examples),
        (NEAREST, 0): [split_sentences(example.paragraphs[0]) for example in nearest],
    }


def fill_template(phrases: Sequence[str]) -> list[str]:
    """A sentence for each new phrase. The first phrase is the whole picture's."""
    new = [
        phrase
        for at, phrase in enumerate(phrases)
        if not any(set(phrase.split()) <= set(before.split()) for before in phrases[:at])
    ]
    return [
        join_words(frame.format(_with_article(phrase), before).split())
        for frame, phrase, before in zip(_FRAMES, new, ["", *new], strict=False)
    ]


def _with_article(phrase: str) -> str:
    if any(tag == "NNS" for _, tag in tag_words(phrase)):
        return f"some {phrase}"
    return f"{'an' if phrase[0] in 'aeiou' else 'a'} {phrase}"


def template_baseline(
    material: Material, examples: Sequence[Example]
) -> dict[tuple[str, int], list[list[str]]]:
    """Fixed frames, filled with the predicted phrases of the best regions."""
    store, validation = material.regions.store, paragraph_validation(material)

    def write(keys: Sequence[str]) -> list[list[str]]:
        best = (store[key].features[: material.settings.generator.regions] for key in keys)
        return [fill_template(material.bank.nearest(features)) for features in best]

    count = validation.best_count(write(validation.pictures))
    return {(TEMPLATE, 0): [own[:count] for own in write(material.regions.keys(examples))]}


def concatenated(
    captioner: ParagraphWriter, regions: RegionSet, examples: Sequence[Example]
) -> list[list[str]]:
    """Sentence-Concat, from a generator that has learned captions only."""
    settings = captioner.writing
    seeded = torch.Generator().manual_seed(captioner.about["stages"][-1]["seed"])

    def write(batch: PhrasedRegions) -> Paragraphs:
        shape = len(batch.features), CONCAT_SENTENCES - 1, settings.beam.max_words + 1
        dice = torch.rand(shape, generator=seeded)
        return sentence_concat(captioner.model.hierarchy, batch, settings, dice)

    read = captioner.reader(regions)
    return write_in_batches(write, read, regions.keys(examples), captioner.vocabulary)
