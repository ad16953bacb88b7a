"""Trained captioners: from the cache where they are finished, else trained side by side."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch
from joblib import Parallel, cpu_count, delayed

from paragen_lite import decoding
from paragen_lite.cache import cached, digest, is_cached
from paragen_lite.data import batches, text
from paragen_lite.data.records import Dataset
from paragen_lite.data.vocabulary import Vocabulary
from paragen_lite.errors import UserError
from paragen_lite.experiments import captioner_training
from paragen_lite.experiments.captioner_training import CaptionerRun, TrainingData
from paragen_lite.experiments.extractors import extract
from paragen_lite.experiments.profiles import Profile, choose_profile, load_for_profile
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.toms import captioner, inference, lstm, model, nic, topic_embedding
from paragen_lite.toms.captioner import Blueprint, Captioner
from paragen_lite.toms.inference import WritingSettings
from paragen_lite.topics import Topics, fit_topics
from paragen_lite.training import loop
from paragen_lite.training.checkpoints import ABOUT, read_checkpoint, save_checkpoint

MODELS = ("nic", "toms")
_VALIDATION_PICTURES = 300  # for the choice of epoch only
_SHARED_CODE = (captioner_training, captioner, inference, lstm, loop, decoding, batches, text)
_OWN_CODE = {"nic": (nic,), "toms": (model, topic_embedding)}


def training_sentences(dataset: Dataset) -> list[str]:
    return [sentence for example in dataset.split("train") for sentence in example.sentences]


def training_vocabulary(dataset: Dataset, profile: Profile) -> Vocabulary:
    return Vocabulary.build(training_sentences(dataset), profile.least_word_count)


def training_topics(dataset: Dataset, profile: Profile) -> Topics:
    vocabulary = training_vocabulary(dataset, profile)
    return fit_topics(training_sentences(dataset), vocabulary, profile.topics)


def trained_captioners(
    regions: RegionSet, profile: Profile, names: Sequence[str], seeds: Sequence[int]
) -> dict[tuple[str, int], Captioner]:
    """A captioner for each name and seed. The seeds share one set of LDA topics."""
    vocabulary = training_vocabulary(regions.dataset, profile)
    data = _training_data(regions, vocabulary)
    runs = {}
    for name in names:
        blueprint, shares = Blueprint(data.features.size(1), vocabulary, profile.lstm), None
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
            runs[key] = CaptionerRun(name, blueprint, data, shares, profile.training, seed)

    waiting = [key for key in runs if not is_cached("runs", key)]
    workers = min(len(waiting), cpu_count() // (profile.training.threads or cpu_count()))
    if workers > 1:
        jobs = (delayed(cached)("runs", key, runs[key].train_into) for key in waiting)
        Parallel(workers, max_nbytes=None)(jobs)
    return {
        (run.name, run.seed): _open(
            cached("runs", key, run.train_into),
            writing=asdict(profile.writing),
            extractor=dict(regions.extractor.settings),
            run=key,
        )
        for key, run in runs.items()
    }


def _training_data(regions: RegionSet, vocabulary: Vocabulary) -> TrainingData:
    train = regions.dataset.split("train")
    val = regions.dataset.split("val")[:_VALIDATION_PICTURES]
    return TrainingData(
        features=regions.whole_pictures(train),
        sentences=[vocabulary.encode(s) for example in train for s in example.sentences],
        picture_of=torch.tensor([row for row, e in enumerate(train) for _ in e.sentences]),
        validation_features=regions.whole_pictures(val),
        validation_references=[example.sentences for example in val],
    )


def train(
    model: str, dataset: str | Path, out: str | Path, *, profile: str = "lite", seed: int = 0
) -> Captioner:
    """Train "toms" or "nic", and write its best epoch to the new folder `out`."""
    name, out = model.lower(), Path(out).absolute()
    if name not in MODELS:
        raise UserError(f"There is no model '{model}'. Choose from {', '.join(MODELS)}.")
    if out.exists() and not (out / ABOUT).exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is in use. Name a new or empty folder.")
    data = load_for_profile(dataset, profile)
    for split in ("train", "val"):  # refused now, not after the extraction
        data.split(split)
    regions = extract(data, profile=profile)
    settings = choose_profile(profile, regions.dataset)
    trained = trained_captioners(regions, settings, [name], [seed])[name, seed]
    if (out / ABOUT).exists() and load_captioner(out).about.get("run") != trained.about["run"]:
        raise UserError(
            f"{out} holds another run. Repeat the command with a new folder: "
            "this run is cached, and will not be trained again."
        )
    save_checkpoint(out, trained.model, trained.about)
    return trained


def load_captioner(folder: str | Path) -> Captioner:
    """Open a folder that `train` wrote."""
    return _open(Path(folder))


def _open(folder: Path, **additions: object) -> Captioner:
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
