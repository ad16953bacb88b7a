"""The generator that lesson 04 trains, kept in the cache for lesson 09 to go on from."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

from paragen_lite.cache import cached, find
from paragen_lite.course.loaders import ParagraphData
from paragen_lite.course.loop import train
from paragen_lite.rtt_gan.generator import Generator, Planner, RegionEncoder, WordRnn

_FILE = "generator.safetensors"


def keep_generator(generator: nn.Module, data: ParagraphData) -> None:
    def save(folder: Path) -> None:
        save_file(generator.state_dict(), folder / _FILE)

    cached("lessons", data.run.key, save, anew=True)


def kept_generator(data: ParagraphData) -> Generator:
    """The package's classes, which are lesson 04's, with the weights that it last trained."""
    torch.manual_seed(0)
    encoder, planner = RegionEncoder(data.features, data.config), Planner(data.config)
    generator = Generator(encoder, planner, WordRnn(len(data.vocabulary), data.config))
    if folder := find("lessons", data.run.key):
        kept, own = load_file(folder / _FILE), generator.state_dict()
        if {k: v.shape for k, v in kept.items()} == {k: v.shape for k, v in own.items()}:
            generator.load_state_dict(kept)
            return generator.eval()
    print("Lesson 04 has left no generator with these layers, so we first train one as it does.")
    generator.word_rnn.bias.data = data.log_frequencies.clone()
    train(generator, lambda model, batch: model.losses(*batch), data)
    keep_generator(generator, data)
    return generator
