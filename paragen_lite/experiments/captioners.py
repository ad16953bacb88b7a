"""Trained captioners: from the cache where they are finished, else trained side by side."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor

from paragen_lite import batches, decoding, text, training
from paragen_lite.cache import digest
from paragen_lite.data.records import Dataset
from paragen_lite.experiments import captioner_training
from paragen_lite.experiments.captioner_training import CaptionerRun, TrainingData
from paragen_lite.experiments.loading import open_captioner
from paragen_lite.experiments.profiles import Profile
from paragen_lite.experiments.runs import Place, Planned, Run, run_folder
from paragen_lite.metrics import cider
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.text import Vocabulary
from paragen_lite.toms import (
    att_fcn,
    captioner,
    inference,
    lstm,
    model,
    nic,
    steered,
    topic_embedding,
)
from paragen_lite.toms.captioner import Blueprint, Captioner
from paragen_lite.topics import Topics, fit_topics
from paragen_lite.training.settings import TrainSettings

_VALIDATION_PICTURES = 300  # for the choice of epoch only
_TRAINING_CODE = (captioner_training, training, batches, cider)  # CIDEr picks the epoch
_SHARED_CODE = (*_TRAINING_CODE, captioner, inference, lstm, decoding, text)
_OWN_CODE = {
    "NIC": (nic,),
    "ATT-FCN": (att_fcn,),
    **dict.fromkeys(steered.STEERING, (steered, topic_embedding)),
    "TOMS": (model, topic_embedding),
    "TOMS, sum": (model, topic_embedding),
}
Captioners = dict[tuple[str, int], Captioner]  # by name and seed


class Pretraining(NamedTuple):
    pairs: Sequence[tuple[str, str]]  # a picture's key in the store, and a sentence
    training: TrainSettings


def training_sentences(dataset: Dataset) -> list[str]:
    return [sentence for example in dataset.split("train") for sentence in example.sentences]


def training_vocabulary(dataset: Dataset, profile: Profile) -> Vocabulary:
    return Vocabulary.build(training_sentences(dataset), profile.least_word_count)


def training_topics(dataset: Dataset, profile: Profile) -> Topics:
    vocabulary = training_vocabulary(dataset, profile)
    return fit_topics(training_sentences(dataset), vocabulary, profile.topics)


def trained_captioners(
    regions: RegionSet,
    profile: Profile,
    names: Sequence[str],
    seeds: Sequence[int],
    place: Place | None = None,
) -> Captioners:
    place, rows = place or Place.automatic(profile.training.threads), list(product(names, seeds))
    return plan_captioners(regions, profile, rows, place).trained(profile.training.threads, place)


def plan_captioners(
    regions: RegionSet,
    profile: Profile,
    rows: Sequence[tuple[str, int]],
    place: Place,
    pretraining: Pretraining | None = None,
) -> Planned[Captioner]:
    """A captioner for each name and seed. The seeds share one set of LDA topics."""
    own = Pretraining(_own_pairs(regions), profile.training)
    stages = [pretraining, own] if pretraining else [own]
    sentences = [sentence for stage in stages for _, sentence in stage.pairs]
    vocabulary = Vocabulary.build(sentences, profile.least_word_count)
    topics = cache(partial(fit_topics, sentences, vocabulary, profile.topics))
    learned = [training_data(regions, vocabulary, stage.pairs) for stage in stages]
    about = {"writing": asdict(profile.writing), "extractor": dict(regions.extractor.settings)}
    width = regions.whole_pictures(regions.dataset.examples[:1]).size(1)
    shared = digest(regions.data_digest, about["extractor"], _VALIDATION_PICTURES, *_SHARED_CODE)
    chains: dict[tuple[str, int], dict[str, Run]] = {}
    for name, seed in rows:
        blueprint = _blueprint(name, Blueprint(width, vocabulary, profile.lstm), profile, topics)
        shares: Sequence[Tensor | None] = [None] * len(stages)
        if blueprint.toms:
            shares = torch.tensor(topics().training_shares).split([len(s.pairs) for s in stages])
        key = digest(shared, blueprint.to_json(), pretraining, seed, *_OWN_CODE[name])
        start, chains[name, seed] = None, {}
        for stage, data, own_shares in zip(stages, learned, shares, strict=True):
            key = place.key(digest(key, stage.training))
            chains[name, seed][key] = CaptionerRun(
                name, blueprint, data, own_shares, stage.training, seed, about, start
            )
            start = run_folder(key)
    return Planned(chains, lambda folder, run: open_captioner(folder, **about, run=run))


def _blueprint(
    name: str, plain: Blueprint, profile: Profile, topics: Callable[[], Topics]
) -> Blueprint:
    plain = replace(plain, baseline=None if name in ("NIC", "TOMS", "TOMS, sum") else name)
    if name in ("NIC", "ATT-FCN"):
        return plain
    toms = replace(profile.toms, product=name != "TOMS, sum")
    return replace(plain, toms=toms, topics=topics().top_words(toms.top_words))


def _own_pairs(regions: RegionSet) -> list[tuple[str, str]]:
    train = regions.dataset.split("train")
    pictures = zip(regions.keys(train), train, strict=True)
    return [(key, sentence) for key, example in pictures for sentence in example.sentences]


def training_data(
    regions: RegionSet, vocabulary: Vocabulary, pairs: Sequence[tuple[str, str]] = ()
) -> TrainingData:
    """By default, of the training pictures and their own sentences."""
    pairs, val = pairs or _own_pairs(regions), regions.dataset.split("val")[:_VALIDATION_PICTURES]
    return TrainingData(
        store=regions.store,
        pictures=regions.keys(regions.dataset.split("train")),
        sentences=[vocabulary.encode(sentence) for _, sentence in pairs],
        picture_of=[picture for picture, _ in pairs],
        validation_pictures=regions.keys(val),
        validation_references=[example.sentences for example in val],
    )
