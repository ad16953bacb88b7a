"""The small networks that read drawn scenes and clips. Each is trained once, on data of its own."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from paragen_lite import batches, training
from paragen_lite.cache import cached, digest
from paragen_lite.data import clips, drawing, scene_text, scenes
from paragen_lite.experiments.profiles import EncoderRecipe
from paragen_lite.experiments.runs import unfinished_file
from paragen_lite.regions import boxes, scene_encoder, scene_teacher
from paragen_lite.regions.scene_encoder import SceneEncoder, SceneExtractor
from paragen_lite.regions.scene_teacher import EncoderInTraining, EncoderScenes
from paragen_lite.training.checkpoints import read_checkpoint, save_checkpoint
from paragen_lite.training.learner import Objective
from paragen_lite.training.loop import Task, fit
from paragen_lite.training.progress import Progress
from paragen_lite.video import frames, motion, motion_teacher, small_c3d
from paragen_lite.video.motion_teacher import MotionClips, MotionInTraining
from paragen_lite.video.small_c3d import ClipMotion, SmallC3d


def scene_extractor(recipe: EncoderRecipe) -> SceneExtractor:
    """Always on the CPU in float32: a model fits only the encoder that it was trained with."""
    sources = (scene_encoder, scene_teacher, drawing, scene_text, scenes, batches, training)

    def train(folder: Path, progress: Progress) -> None:
        data = EncoderScenes(recipe.scenes)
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

    _, weights = _trained(digest(recipe, *sources), train)
    encoder = SceneEncoder()
    encoder.load_state_dict(weights)
    return SceneExtractor(encoder, digest(scene_encoder, boxes))


def clip_motion(recipe: EncoderRecipe) -> tuple[ClipMotion, dict[str, float]]:
    """The drawn clips' motion network, and its recall of each label on clips that it never saw."""
    sources = (small_c3d, motion, motion_teacher, frames, clips, drawing, training)

    def train(folder: Path, progress: Progress) -> None:
        data = MotionClips(recipe.scenes)
        task = Task(
            Objective("motion network", MotionInTraining.losses),
            build=lambda: MotionInTraining(data),
            lengths=torch.ones(data.learned, dtype=torch.long),
            load=lambda rows, step: rows,
            validate=lambda model: -float(sum(model.losses(data.held_out).values())),
        )
        model, _ = fit(task, recipe.training, seed=0, progress=progress)
        save_checkpoint(folder, model.network, {"model": "small C3D", "recalls": model.recalls()})

    about, weights = _trained(digest(recipe, *sources), train)
    network = SmallC3d()
    network.load_state_dict(weights)
    return ClipMotion(network, digest(small_c3d, frames)), about["recalls"]


def _trained(
    key: str, train: Callable[[Path, Progress], None]
) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    folder = cached("encoders", key, lambda new: train(new, Progress(unfinished_file(key))))
    unfinished_file(key).unlink(missing_ok=True)
    return read_checkpoint(folder)
