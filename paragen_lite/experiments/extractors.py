"""The extractor that a data set needs. The one for scenes is trained here, once."""

from pathlib import Path

import torch

from paragen_lite import training
from paragen_lite.cache import cached, digest
from paragen_lite.data import batches
from paragen_lite.data.records import Dataset
from paragen_lite.data.scenes import drawing, grammar, world, writer
from paragen_lite.errors import UserError
from paragen_lite.experiments.profiles import EncoderRecipe, choose_profile
from paragen_lite.experiments.runs import unfinished_file
from paragen_lite.regions import boxes, scene_encoder, scene_teacher
from paragen_lite.regions.photos import PhotoExtractor
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.regions.scene_encoder import SceneEncoder, SceneExtractor
from paragen_lite.regions.scene_teacher import EncoderInTraining, EncoderScenes
from paragen_lite.training.checkpoints import read_checkpoint, save_checkpoint
from paragen_lite.training.learner import Objective
from paragen_lite.training.loop import History, Task, fit
from paragen_lite.training.progress import Progress


def extract(dataset: Dataset, *, profile: str = "lite") -> RegionSet:
    """The regions of every readable picture. Only what the store lacks is computed."""
    if not dataset.examples:
        raise UserError(f"{dataset.name} has no usable picture. `paragen-lite inspect` says why.")
    recipe = choose_profile(profile, dataset).encoder
    return RegionSet(dataset, scene_extractor(recipe)[0] if dataset.drawn else PhotoExtractor())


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
