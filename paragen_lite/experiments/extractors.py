"""The extractor and the motion network that a data set needs. Those of drawn data are trained."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from paragen_lite.cache import cached, code_digest, digest, unfinished_file
from paragen_lite.data.media import find_media
from paragen_lite.data.names import MEDIA_SUFFIXES
from paragen_lite.data.readers import check_profile, read_dataset
from paragen_lite.data.records import Dataset
from paragen_lite.errors import UserError
from paragen_lite.extensions.video.clip_motion import ClipMotion, MotionClips, MotionInTraining
from paragen_lite.extensions.video.motion import (
    MotionNetwork,
    NoMotionWeights,
    PretrainedMotion,
    motion_declined,
)
from paragen_lite.extensions.video.video_set import VideoSet
from paragen_lite.regions.extraction import Extractor, RegionSet
from paragen_lite.regions.int8 import supports_int8
from paragen_lite.regions.photos import GivenRegions, PhotoExtractor
from paragen_lite.regions.scenes import EncoderInTraining, EncoderScenes, SceneExtractor
from paragen_lite.training.checkpoints import read_about, read_weights, save_files
from paragen_lite.training.hardware import PRECISION_VARIABLE, PRECISIONS, choose_hardware
from paragen_lite.training.loop import Losses, Task, Trainer
from paragen_lite.training.optimizer import TrainConfig
from paragen_lite.training.progress import Progress

# How many scenes or clips a small network learns from, and how.
_ENCODER = 2400, TrainConfig(7, batch_size=30, learning_rate=1e-2, weight_decay=0.05)
_MOTION = 900, TrainConfig(6, batch_size=32, learning_rate=1e-2, weight_decay=0.05, threads=1)
_SMOKE_ENCODER = 40, TrainConfig(1, batch_size=12, learning_rate=1e-2)
_SMOKE_MOTION = 6, TrainConfig(1, batch_size=12, learning_rate=1e-2, threads=1)

log = logging.getLogger(__name__)


def extract(
    dataset: Dataset | str | Path,
    *,
    profile: str = "lite",
    motion_weights: str | Path | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> RegionSet:
    """The regions of every readable picture. Only what the store lacks is computed.

    `dataset` is what `read_dataset` takes or returns, or photos and videos with no text.
    A video has regions and motion for each second. `motion_weights` is a folder with R3D-18's, in
    place of a download, or "none" to go on without motion. `device` and `precision` are for
    photos and videos; drawn data is always read on the CPU, in float32.
    """
    on, dtype = extraction_hardware(device, precision)
    if not isinstance(dataset, Dataset):
        dataset = read_pictures(dataset)
        for note in dataset.notes:
            log.warning("%s", note)
    if dataset.moving:
        network = motion_network(dataset, profile, motion_weights, on)
        return VideoSet(dataset, choose_extractor(dataset, profile, on, dtype), network)
    if motion_weights:
        raise UserError(f"{dataset.name} has no videos. Leave out --motion-weights.")
    return RegionSet(dataset, choose_extractor(dataset, profile, on, dtype))


def extraction_hardware(
    device: str | None, precision: str | None, many: bool = True
) -> tuple[torch.device, torch.dtype]:
    """As for training, but there is also int8, which "auto" prefers to float32.

    Rounding the weights takes a moment, so "auto" does that only for `many` photos.
    """
    asked = (precision or os.environ.get(PRECISION_VARIABLE) or "auto").strip().lower()
    if asked not in (known := ("auto", *PRECISIONS, "int8")):
        raise UserError(f"There is no precision '{asked}'. Choose from {', '.join(known)}.")
    hardware = choose_hardware(device, "float32" if asked == "int8" else asked)
    if asked == "int8" and not supports_int8(hardware.device):
        raise UserError("int8 needs --device cpu, and a processor with AVX2. Use --precision auto.")
    quicker = many and hardware.precision == "float32" and supports_int8(hardware.device)
    if asked == "int8" or asked == "auto" and quicker:
        return hardware.device, torch.int8
    return hardware.device, PRECISIONS[hardware.precision]


def read_pictures(source: str | Path) -> Dataset:
    """A data set. Failing that, the photos and videos at `source`, as regions need no text."""
    try:
        return read_dataset(source)
    except UserError as no_dataset:
        path = Path(source).expanduser()
        suffixes = {file.suffix.lower() for file in [*path.glob("[!.]*")] or [path]}
        if not suffixes & MEDIA_SUFFIXES:
            raise
        if suffixes - MEDIA_SUFFIXES:  # one of the other files may have been meant as its texts
            log.warning("Only the photos and videos in %s are read. %s", path, no_dataset)
        return Dataset(path.resolve().name, tuple(find_media([path])[0]))


def choose_extractor(
    dataset: Dataset, profile: str, device: torch.device, dtype: torch.dtype, detect: bool = True
) -> Extractor:
    check_profile(profile)
    if not dataset.examples:
        raise UserError(f"{dataset.name} has no usable picture. `paragen-lite inspect` says why.")
    if dataset.regions:
        return GivenRegions(dataset.regions, device, dtype)
    return scene_extractor(profile) if dataset.drawn else PhotoExtractor(device, dtype, detect)


def motion_network(
    dataset: Dataset, profile: str, weights: str | Path | None, device: torch.device
) -> MotionNetwork | None:
    """None only at the user's word: a model without motion is another, weaker model."""
    if motion_declined(weights):
        return None
    if dataset.drawn:
        return clip_motion(profile)[0]
    try:
        return PretrainedMotion(weights, device)
    except NoMotionWeights as error:
        raise UserError(f"{error} To use the frames alone, give --motion-weights none.") from error


def scene_extractor(profile: str) -> SceneExtractor:
    recipe = _SMOKE_ENCODER if profile == "smoke" else _ENCODER
    folder = _trained("scene encoder", EncoderInTraining, EncoderScenes, *recipe, lambda _: {})
    return SceneExtractor(read_weights(folder))


def clip_motion(profile: str) -> tuple[ClipMotion, dict[str, float]]:
    """The drawn clips' motion network, and its recall of each label on clips that it never saw."""
    recipe, recalls = _SMOKE_MOTION if profile == "smoke" else _MOTION, MotionInTraining.recalls
    folder = _trained("motion network", MotionInTraining, MotionClips, *recipe, recalls)
    return ClipMotion(read_weights(folder)), read_about(folder)["scores"]


class _OwnData(Task):
    """A network that holds its data, and gives its losses on any rows of it."""

    def __init__(self, model: Any) -> None:
        self.model, self.lengths = model, torch.ones(model.data.learned, dtype=torch.long)

    def __getitem__(self, index: tuple[Tensor, int]) -> Tensor:
        return index[0]

    def losses(self, batch: Tensor) -> Losses:
        return self.model.losses(batch)

    def validate(self) -> float:
        return -float(sum(self.losses(self.model.data.held_out).values()))


def _trained(
    name: str, kind: type, data: type, count: int, config: TrainConfig, score: Callable[[Any], Any]
) -> Path:
    """Its folder in the cache. It is always trained on the CPU, in float32."""
    key = digest(count, config, code_digest(kind.__module__), code_digest(__name__))

    def train(folder: Path) -> None:
        trainer = Trainer(name, config, progress=Progress(unfinished_file(key)))
        model = trainer.fit(lambda: _OwnData(kind(data(count)))).model
        about = {"model": name, "history": trainer.at.history, "scores": score(model)}
        save_files(folder, about, model.network.state_dict())

    return cached("encoders", key, train)
