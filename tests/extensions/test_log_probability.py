"""What self-critical training needs: the probability of a drawn text."""

from itertools import product

import pytest
import torch
from torch.nn import functional as F

from paragen_lite.batches import pad_paragraphs
from paragen_lite.captioners.paragraphs import ParagraphCaptioner, ParagraphConfig, ParagraphWriting
from paragen_lite.constraints import without_repeats
from paragen_lite.decoding import BeamConfig
from paragen_lite.extensions.self_critical import (
    log_probability,
    paragraph_log_probability,
    sample_paragraphs,
)
from paragen_lite.rtt_gan.additions import GeneratorOptions
from paragen_lite.rtt_gan.generator import RegionBatch
from paragen_lite.text import END, MARKERS, PAD

DRAWS = 6000
WORDS = [*MARKERS, *(f"w{number}" for number in range(4, 12))]
OURS = GeneratorOptions(
    regions=3, region=7, embed=6, paragraph=5, sentence=8, word=9,
    shortcuts=True, tagged_phrases=True, fatigue=True, guidance=1.0,
)  # fmt: skip
PARAGRAPHS = pad_paragraphs([[[4, 5, 6], [7], [8, 4, 11, 5]], [[9, 10], [10, 4, 9]]])


@pytest.fixture
def regions():
    """Two pictures. The second has only two regions."""
    corners = torch.rand(2, 3, 2) / 2
    phrases = torch.tensor([[[4, 5], [6, 0], [7, 8]], [[9, 0], [10, 4], [0, 0]]])
    return RegionBatch(torch.randn(2, 3, 4), torch.cat([corners, corners + 0.4], 2), phrases)


def captioner(writing):
    model = ParagraphCaptioner(ParagraphConfig(4, WORDS, ["w4"], OURS), writing)
    torch.nn.init.normal_(model.generator.fatigue.own, std=0.03)
    return model.eval()


def test_the_probabilities_of_all_that_can_be_drawn_sum_to_one():
    table = torch.randn(7, 7)

    def step(words, state):
        memory = 0.7 * state[0].roll(1, dims=1) + table[words]
        return memory, (memory,)

    every = [[*own, END, PAD][:3] for n in (1, 2) for own in product((4, 5, 6), repeat=n)]
    decoder = without_repeats(step, (torch.zeros(len(every), 7),), torch.arange(7) != 5)
    chances = log_probability(*decoder, torch.tensor(every), max_words=2).exp()
    assert chances.sum().item() == pytest.approx(1) and chances[every.index([5, 5, END])] == 0


@pytest.mark.parametrize("restricted", [False, True])
@pytest.mark.parametrize("stop", [0.5, -2.0], ids=["short", "up to the limit"])
def test_a_paragraph_is_drawn_as_often_as_its_probability_says(regions, restricted, stop):
    model = captioner(ParagraphWriting(BeamConfig(1, max_words=3), block_trigrams=restricted))
    generator = model.generator
    generator.word_rnn.bias.data = torch.tensor([0, 0, 0, 0, 4.5, *[-9] * 7])
    generator.word_rnn.bias.data[5] = 0
    generator.planner.stop.bias.data.fill_(stop)
    many = regions.select(torch.ones(DRAWS, dtype=torch.long))
    drawn = sample_paragraphs(model, many)
    kinds, counts = drawn.unique(dim=0, return_counts=True)
    common = counts.topk(8)
    chances = paragraph_log_probability(model, many.select(slice(8)), kinds[common.indices]).exp()
    assert common.values.sum() > DRAWS / 5
    assert ((common.values - DRAWS * chances).abs() < 4 * (DRAWS * chances).sqrt()).all()


def test_the_probability_trains_the_words_and_stop_and_ignores_padding(regions):
    model = captioner(ParagraphWriting(block_trigrams=True, repeat_words=False))
    found = paragraph_log_probability(model, regions, PARAGRAPHS)
    padded = paragraph_log_probability(model, regions, F.pad(PARAGRAPHS, (0, 2, 0, 1)))
    torch.testing.assert_close(found, padded)
    found.sum().backward()
    assert all(w.grad.isfinite().all() and w.grad.any() for w in model.parameters())
