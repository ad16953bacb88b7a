"""The extractor that a data set needs. The one for scenes is trained here, once."""

from pathlib import Path

import torch

from paragen_lite.cache import cached, digest
from paragen_lite.data import batches
from paragen_lite.data.records import Dataset
from paragen_lite.data.scenes import drawing, grammar, world, writer
from paragen_lite.errors import UserError
from paragen_lite.experiments.profiles import EncoderRecipe, choose_profile
from paragen_lite.regions import boxes, scene_encoder, scene_teacher
from paragen_lite.regions.photos import PhotoExtractor
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.regions.scene_encoder import SceneEncoder, SceneExtractor
from paragen_lite.regions.scene_teacher import EncoderInTraining, EncoderScenes
from paragen_lite.training import loop
from paragen_lite.training.checkpoints import read_checkpoint, save_checkpoint


def extract(dataset: Dataset, *, profile: str = "lite") -> RegionSet:
    """The regions of every readable picture. Only what the store lacks is computed."""
    if not dataset.examples:
        raise UserError(f"{dataset.name} has no usable picture. `paragen-lite inspect` says why.")
    recipe = choose_profile(profile, dataset).encoder
    return RegionSet(dataset, scene_extractor(recipe)[0] if dataset.drawn else PhotoExtractor())


def scene_extractor(recipe: EncoderRecipe) -> tuple[SceneExtractor, loop.History]:
    def train(folder: Path) -> None:
        data = EncoderScenes(recipe.scenes)
        held_out = torch.arange(data.learned, recipe.scenes)
        model, history = loop.fit(
            build=lambda: EncoderInTraining(data),
            lengths=torch.ones(data.learned, dtype=torch.long),
            losses=EncoderInTraining.losses,
            validate=lambda model: -float(sum(model.losses(held_out).values())),
            settings=recipe.training,
            seed=0,
            name="scene encoder",
        )
        save_checkpoint(folder, model.encoder, {"model": "scene encoder", "history": history})

    sources = (scene_encoder, scene_teacher, drawing, grammar, world, writer, batches, loop)
    about, weights = read_checkpoint(cached("encoders", digest(recipe, *sources), train))
    encoder = SceneEncoder()
    encoder.load_state_dict(weights)
    return SceneExtractor(encoder, digest(scene_encoder, boxes)), about["history"]
