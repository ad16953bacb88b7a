"""Paragraphs to compare with that need no training of their own."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import normalize

from paragen_lite.batches import MAX_SENTENCES
from paragen_lite.captioners.base import Texts, to_device
from paragen_lite.captioners.paragraphs import ParagraphCaptioner
from paragen_lite.data.records import Example
from paragen_lite.data.tagger import tag_words
from paragen_lite.decoding import best_sentence
from paragen_lite.experiments import pairs
from paragen_lite.experiments.inputs import Inputs
from paragen_lite.experiments.tables import Pictures
from paragen_lite.metrics.cider import CIDER_SIGMA
from paragen_lite.regions.extraction import RegionSet
from paragen_lite.rtt_gan.baselines import sentence_concat
from paragen_lite.text import join_words, split_sentences, split_words
from paragen_lite.training.runs import Validation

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


def write_typical(inputs: Inputs, pictures: Pictures) -> Texts:
    paragraphs = [text for example in inputs.split("train") for text in example.paragraphs]
    return [split_sentences(typical_paragraph(paragraphs))] * len(pictures.examples)


def write_nearest(inputs: Inputs, pictures: Pictures) -> Texts:
    """The paragraph of the training picture whose feature is nearest."""
    train = inputs.split("train")
    known = normalize(inputs.regions.whole_pictures(train))
    asked = normalize(pictures.regions.whole_pictures(pictures.examples))
    nearest = (train[int((known @ picture).argmax())] for picture in asked)
    return [split_sentences(example.paragraphs[0]) for example in nearest]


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


def best_count(validation: Validation, written: Texts) -> int:
    """For a writer that has no STOP: how many of its sentences to keep."""
    counts = range(1, MAX_SENTENCES + 1)
    return max(counts, key=lambda count: validation.score([own[:count] for own in written]))


def write_template(inputs: Inputs, pictures: Pictures) -> Texts:
    """Fixed frames, filled with the predicted phrases of the best regions."""
    bank, regions = pairs.phrase_bank(inputs), pairs.paragraph_profile(inputs).generator.regions

    def write(keys: Sequence[str]) -> Texts:
        best = (inputs.regions.store[key].features[:regions] for key in keys)
        return [fill_template(bank.nearest(features)) for features in best]

    validation = pairs.paragraph_validation(inputs.regions)
    count = best_count(validation, write(validation.pictures))
    return [own[:count] for own in write(pictures.regions.keys(pictures.examples))]


def concatenate(
    model: ParagraphCaptioner, regions: RegionSet, examples: Sequence[Example]
) -> Texts:
    """Sentence-Concat, from a generator that has learned captions only. It is as long as Semi."""
    random = torch.Generator().manual_seed(model.about["training"]["seed"])
    read, keys, beam = model.reader(regions.store), regions.keys(examples), model.writing.beam
    once, later, texts = model.with_writing(sentences=1), (model.writing.sentences or 1) - 1, []
    for at in range(0, len(keys), model.pictures_a_batch):
        batch = to_device(read(keys[at : at + model.pictures_a_batch]), model.device)
        first = once.decode(batch, lambda step, state: best_sentence(step, state, beam))[:, 0]
        shape = len(first), later, beam.max_words + 1
        uniform = torch.rand(shape, generator=random).to(model.device)  # the same on any device
        texts += model.spell(
            sentence_concat(model.generator, batch, first, model.constrain, uniform)
        )
    return texts
