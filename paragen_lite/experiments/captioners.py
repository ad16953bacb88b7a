"""Trained captioners: from the cache where they are finished, else trained side by side."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from paragen_lite import decoding, training
from paragen_lite.cache import digest
from paragen_lite.data import batches, text
from paragen_lite.data.records import Dataset
from paragen_lite.data.vocabulary import Vocabulary
from paragen_lite.errors import UserError
from paragen_lite.experiments import captioner_training
from paragen_lite.experiments.captioner_training import CaptionerRun, TrainingData
from paragen_lite.experiments.profiles import Profile
from paragen_lite.experiments.runs import Place, finish, run_folder
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.toms import captioner, inference, lstm, model, nic, topic_embedding
from paragen_lite.toms.captioner import Blueprint, Captioner
from paragen_lite.toms.inference import WritingSettings
from paragen_lite.topics import Topics, fit_topics
from paragen_lite.training.checkpoints import read_checkpoint

_VALIDATION_PICTURES = 300  # for the choice of epoch only
_SHARED_CODE = (captioner_training, captioner, inference, lstm, training, decoding, batches, text)
_OWN_CODE = {"nic": (nic,), "toms": (model, topic_embedding)}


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
) -> dict[tuple[str, int], Captioner]:
    """A captioner for each name and seed. The seeds share one set of LDA topics."""
    place = place or Place.automatic(profile.training.threads)
    vocabulary = training_vocabulary(regions.dataset, profile)
    data = _training_data(regions, vocabulary)
    about = {"writing": asdict(profile.writing), "extractor": dict(regions.extractor.settings)}
    runs, width = {}, data.features(data.pictures[:1]).size(1)
    for name in names:
        blueprint, shares = Blueprint(width, vocabulary, profile.lstm), None
        if name == "toms":
            topics = training_topics(regions.dataset, profile)
            top_words = topics.top_words(profile.toms.top_words)
            blueprint = replace(blueprint, toms=profile.toms, topics=top_words)
            shares = torch.tensor(topics.training_shares)
        for seed in seeds:
            key = digest(
                *(regions.data_digest, regions.extractor.settings, _VALIDATION_PICTURES),
                *(blueprint.to_json(), profile.training, seed, *_SHARED_CODE, *_OWN_CODE[name]),
            )
            runs[place.key(key)] = CaptionerRun(
                name, blueprint, data, shares, profile.training, seed, about
            )

    finish([{key: run} for key, run in runs.items()], profile.training.threads, place)
    return {
        (run.name, run.seed): open_captioner(run_folder(key), **about, run=key)
        for key, run in runs.items()
    }


def _training_data(regions: RegionSet, vocabulary: Vocabulary) -> TrainingData:
    train = regions.dataset.split("train")
    val = regions.dataset.split("val")[:_VALIDATION_PICTURES]
    return TrainingData(
        store=regions.store,
        pictures=regions.keys(train),
        sentences=[vocabulary.encode(s) for example in train for s in example.sentences],
        picture_of=regions.keys([example for example in train for _ in example.sentences]),
        validation_pictures=regions.keys(val),
        validation_references=[example.sentences for example in val],
    )


def open_captioner(folder: Path, **additions: object) -> Captioner:
    about, weights = read_checkpoint(folder)
    about |= additions
    try:
        blueprint = Blueprint.from_json(about["blueprint"])
        writing = WritingSettings.from_json(about["writing"])
        network = blueprint.build()
        network.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise UserError(
            f"{folder} is damaged, or is no NIC or TOMS model ({error!r}). Train it again."
        ) from error
    return Captioner(network.eval(), blueprint, writing, about)
