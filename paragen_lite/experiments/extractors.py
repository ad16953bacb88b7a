"""The extractors that a data set needs. Those for scenes and clips are trained here, once."""

import logging
from pathlib import Path

import torch

from paragen_lite import training
from paragen_lite.cache import cached, digest
from paragen_lite.data import batches, clips
from paragen_lite.data.records import Dataset
from paragen_lite.data.scenes import drawing, grammar, world, writer
from paragen_lite.errors import UserError
from paragen_lite.experiments.profiles import EncoderRecipe, choose_profile
from paragen_lite.experiments.runs import unfinished_file
from paragen_lite.regions import boxes, scene_encoder, scene_teacher
from paragen_lite.regions.extraction import Extractor
from paragen_lite.regions.given import GivenRegions
from paragen_lite.regions.photos import PhotoExtractor
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.regions.scene_encoder import SceneEncoder, SceneExtractor
from paragen_lite.regions.scene_teacher import EncoderInTraining, EncoderScenes
from paragen_lite.training.checkpoints import read_checkpoint, save_checkpoint
from paragen_lite.training.learner import Objective
from paragen_lite.training.loop import History, Task, fit
from paragen_lite.training.progress import Progress
from paragen_lite.video import frames, motion, motion_teacher, small_c3d
from paragen_lite.video.motion import MotionNetwork
from paragen_lite.video.motion_teacher import MotionClips, MotionInTraining
from paragen_lite.video.pretrained import NoMotionWeights, PretrainedMotion
from paragen_lite.video.small_c3d import ClipMotion, SmallC3d
from paragen_lite.video.video_set import VideoSet

log = logging.getLogger(__name__)


def extract(
    dataset: Dataset, *, profile: str = "lite", motion_weights: str | Path | None = None
) -> RegionSet:
    """The regions of every readable picture. Only what the store lacks is computed.

    A video has regions and motion for each second. `motion_weights` is a folder with R3D-18's, in
    place of a download. If neither can be had, a warning says that there is no motion.
    """
    if dataset.moving:
        return extract_videos(dataset, profile, motion_network(dataset, profile, motion_weights))
    if motion_weights:
        raise UserError(f"{dataset.name} has no videos. Leave out --motion-weights.")
    return extract_pictures(dataset, profile)


def motion_network(
    dataset: Dataset, profile: str, weights: str | Path | None
) -> MotionNetwork | None:
    if dataset.drawn:
        return clip_motion(choose_profile(profile, dataset).motion)[0]
    try:
        return PretrainedMotion(weights)
    except NoMotionWeights as error:
        log.warning("%s We go on with the frames alone, and no motion.", error)
        return None


def extract_videos(dataset: Dataset, profile: str, network: MotionNetwork | None) -> VideoSet:
    return VideoSet(dataset, choose_extractor(dataset, profile), network)


def extract_pictures(dataset: Dataset, profile: str) -> RegionSet:
    """Of a video, only the middle frame."""
    return RegionSet(dataset, choose_extractor(dataset, profile))


def choose_extractor(dataset: Dataset, profile: str) -> Extractor:
    if not dataset.examples:
        raise UserError(f"{dataset.name} has no usable picture. `paragen-lite inspect` says why.")
    if dataset.regions:
        return GivenRegions(dataset.regions)
    recipe = choose_profile(profile, dataset).encoder
    return scene_extractor(recipe)[0] if dataset.drawn else PhotoExtractor()


def scene_extractor(recipe: EncoderRecipe) -> tuple[SceneExtractor, History]:
    """Always on the CPU in float32: a model fits only the encoder that it was trained with."""
    sources = (scene_encoder, scene_teacher, drawing, grammar, world, writer, batches, training)
    key = digest(recipe, *sources)

    def train(folder: Path) -> None:
        data, progress = EncoderScenes(recipe.scenes), Progress(unfinished_file(key))
        held_out = torch.arange(data.learned, recipe.scenes)
        task = Task(
            Objective("scene encoder", EncoderInTraining.losses),
            build=lambda: EncoderInTraining(data),
            lengths=torch.ones(data.learned, dtype=torch.long),
            load=lambda rows, step: rows,
            validate=lambda model: -float(sum(model.losses(held_out).values())),
        )
        model, history = fit(task, recipe.training, seed=0, progress=progress)
        save_checkpoint(folder, model.encoder, {"model": "scene encoder", "history": history})

    about, weights = read_checkpoint(cached("encoders", key, train))
    unfinished_file(key).unlink(missing_ok=True)
    encoder = SceneEncoder()
    encoder.load_state_dict(weights)
    return SceneExtractor(encoder, digest(scene_encoder, boxes)), about["history"]


def clip_motion(recipe: EncoderRecipe) -> tuple[ClipMotion, dict[str, float]]:
    """The drawn clips' motion network, and its recall of each label on clips that it never saw."""
    key = digest(recipe, small_c3d, motion, motion_teacher, frames, clips, drawing, training)

    def train(folder: Path) -> None:
        data, progress = MotionClips(recipe.scenes), Progress(unfinished_file(key))
        task = Task(
            Objective("motion network", MotionInTraining.losses),
            build=lambda: MotionInTraining(data),
            lengths=torch.ones(data.learned, dtype=torch.long),
            load=lambda rows, step: rows,
            validate=lambda model: -float(sum(model.losses(data.held_out).values())),
        )
        model, _ = fit(task, recipe.training, seed=0, progress=progress)
        save_checkpoint(folder, model.network, {"model": "small C3D", "recalls": model.recalls()})

    about, weights = read_checkpoint(cached("encoders", key, train))
    unfinished_file(key).unlink(missing_ok=True)
    network = SmallC3d()
    network.load_state_dict(weights)
    return ClipMotion(network, digest(small_c3d, frames)), about["recalls"]
