from dataclasses import replace

import pytest
import torch

from paragen_lite.batches import pad_paragraphs
from paragen_lite.rtt_gan.generator import Generator
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.rtt_gan.settings import GeneratorSettings

PLAIN = GeneratorSettings(regions=3, region=7, embed=6, paragraph=5, sentence=8, word=9)
OURS = replace(PLAIN, shortcuts=True, tagged_phrases=True, fatigue=True, guidance=1.0)


@pytest.fixture
def tiny():
    """Builds a generator over 12 words, with our additions unless `plain`."""

    def build(plain=False, **changes):
        generator = Generator(4, 12, replace(PLAIN if plain else OURS, **changes))
        if generator.word_rnn.fatigue:
            torch.nn.init.normal_(generator.word_rnn.fatigue.own, std=0.03)
        return generator

    return build


@pytest.fixture
def regions():
    """Two pictures. The second has only two regions."""
    corners = torch.rand(2, 3, 2) / 2
    phrases = torch.tensor([[[4, 5], [6, 0], [7, 8]], [[9, 0], [10, 4], [0, 0]]])
    return PhrasedRegions(torch.randn(2, 3, 4), torch.cat([corners, corners + 0.4], 2), phrases)


@pytest.fixture
def paragraphs():
    return pad_paragraphs([[[4, 5, 6], [7], [8, 4, 11, 5]], [[9, 10], [10, 4, 9]]])
