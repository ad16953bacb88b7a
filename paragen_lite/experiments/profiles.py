"""The three profiles: smoke for tests, lite for a laptop, and the paper's own sizes."""

from dataclasses import dataclass, replace
from pathlib import Path

from paragen_lite.consensus import ConsensusSettings
from paragen_lite.data.drawn import drawn_clips
from paragen_lite.data.readers import read_dataset
from paragen_lite.data.records import Dataset
from paragen_lite.decoding import BeamSettings
from paragen_lite.errors import UserError
from paragen_lite.toms.inference import WritingSettings
from paragen_lite.toms.lstm import LstmSettings
from paragen_lite.toms.model import TomsSettings
from paragen_lite.topics import TopicSettings
from paragen_lite.training.settings import TrainSettings

PROFILES = ("smoke", "lite", "paper")
_SMOKE_PICTURES = {"train": 48, "val": 8, "test": 8}
_SMOKE_CLIPS = {"train": 16, "val": 4, "test": 4}


@dataclass(frozen=True)
class EncoderRecipe:
    scenes: int  # or clips
    training: TrainSettings


@dataclass(frozen=True)
class Profile:
    """NIC and TOMS share the LSTM's sizes, the training budget and the way of writing."""

    encoder: EncoderRecipe
    motion: EncoderRecipe  # of the drawn clips
    least_word_count: int
    topics: TopicSettings
    lstm: LstmSettings
    toms: TomsSettings
    training: TrainSettings
    writing: WritingSettings
    self_critical: TrainSettings  # a further stage, if it is asked for


_SCENES = Profile(
    encoder=EncoderRecipe(
        2400, TrainSettings(7, batch_size=30, learning_rate=1e-2, weight_decay=0.05)
    ),
    motion=EncoderRecipe(900, TrainSettings(6, 32, 1e-2, weight_decay=0.05, threads=1)),
    least_word_count=5,
    topics=TopicSettings(topics=12, passes=10, online=False),
    lstm=LstmSettings(embed=96, hidden=128, layers=1, input_dropout=0.1, output_dropout=0.1),
    toms=TomsSettings(gate=128, context=128),
    # One thread: layers this narrow gain little from a second, so runs go side by side instead.
    training=TrainSettings(8, batch_size=64, learning_rate=6e-3, weight_decay=0.05, threads=1),
    writing=WritingSettings(
        BeamSettings(width=10, length_power=0.7, max_words=20),
        repeat_words=False,
        consensus=ConsensusSettings(),
        threshold=0.4,
    ),
    self_critical=TrainSettings(3, batch_size=32, learning_rate=5e-4, threads=1, batches=60),
)
_PHOTOS = replace(
    _SCENES,
    topics=TopicSettings(topics=40, passes=5),
    lstm=LstmSettings(
        256, 256, layers=1, input_dropout=0.25, output_dropout=0.25, picture_dropout=0.55
    ),
    toms=TomsSettings(gate=256, context=256),
    training=TrainSettings(8, batch_size=64, learning_rate=3e-3, weight_decay=0.1, threads=1),
    self_critical=replace(_SCENES.self_critical, learning_rate=1e-4),
)
_SMOKE = Profile(
    encoder=EncoderRecipe(40, TrainSettings(1, batch_size=12, learning_rate=1e-2)),
    motion=EncoderRecipe(6, TrainSettings(1, batch_size=12, learning_rate=1e-2, threads=1)),
    least_word_count=1,
    topics=TopicSettings(topics=6, passes=1),
    lstm=LstmSettings(embed=8, hidden=8, layers=1),
    toms=TomsSettings(gate=8, context=8),
    training=TrainSettings(2, batch_size=64, learning_rate=1e-2, threads=1),
    writing=WritingSettings(BeamSettings(max_words=8), False, ConsensusSettings(samples=4)),
    self_critical=TrainSettings(2, batch_size=8, learning_rate=1e-2, threads=1, batches=1),
)
_TUNED_SENTENCES = 30_000  # the size of Flickr8k, for which _PHOTOS was chosen


def choose_profile(name: str, dataset: Dataset, sentences: int | None = None) -> Profile:
    """For so many training sentences, or else for the data set's own."""
    own = sum(len(e.sentences) for e in dataset.examples if e.split == "train")
    return profile_from(name, _SCENES if dataset.drawn else _sized_to(sentences or own))


def profile_from(name: str, lite: Profile = _PHOTOS) -> Profile:
    """By default, for as many photos as Flickr8k has."""
    check_profile(name)
    if name == "smoke":
        return _SMOKE
    if name == "lite":
        return lite
    return replace(
        lite,
        topics=replace(lite.topics, topics=100),
        lstm=LstmSettings(),
        toms=TomsSettings(),
        training=TrainSettings(30, batch_size=128, learning_rate=1e-3, weight_decay=0.1, pool=32),
        self_critical=TrainSettings(10, batch_size=64, learning_rate=5e-5),
    )


def _sized_to(sentences: int) -> Profile:
    """Fewer sentences get more epochs and fewer topics, and keep their rarer words."""
    scale = max(sentences, 1) / _TUNED_SENTENCES
    epochs = min(max(round(_PHOTOS.training.epochs / scale), 3), 30)
    topics = min(max(round(_PHOTOS.topics.topics * scale**0.5), 6), 100)
    return replace(
        _PHOTOS,
        least_word_count=5 if scale > 0.3 else 2,
        topics=replace(_PHOTOS.topics, topics=topics),
        training=replace(_PHOTOS.training, epochs=epochs),
    )


def check_profile(name: str) -> None:
    if name not in PROFILES:
        raise UserError(f"There is no profile '{name}'. Choose from {', '.join(PROFILES)}.")


def clips_for_profile(profile: str) -> Dataset:
    return drawn_clips(**_SMOKE_CLIPS) if profile == "smoke" else drawn_clips()


def load_for_profile(
    source: str | Path, profile: str, regions: str | Path | None = None
) -> Dataset:
    """The whole data set, except that smoke takes only the first few pictures of each split."""
    check_profile(profile)
    dataset = read_dataset(source, regions=regions)
    if profile != "smoke":
        return dataset
    splits = {name: [e for e in dataset.examples if e.split == name] for name in _SMOKE_PICTURES}
    few = (e for name, count in _SMOKE_PICTURES.items() for e in splits[name][:count])
    return replace(dataset, examples=tuple(few))
