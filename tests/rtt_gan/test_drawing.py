import pytest
import torch
from torch.nn import functional as F

from paragen_lite.decoding import BeamSettings
from paragen_lite.rtt_gan.inference import (
    ParagraphSettings,
    paragraph_log_probability,
    write_paragraphs,
)

DRAWS = 6000


@pytest.mark.parametrize("restricted", [False, True])
@pytest.mark.parametrize("stop", [0.5, -2.0], ids=["short", "up to the limit"])
def test_a_paragraph_is_drawn_as_often_as_its_probability_says(tiny, regions, restricted, stop):
    generator = tiny().eval()
    generator.word_rnn.bias.data = torch.tensor([0, 0, 0, 0, 4.5, *[-9] * 7])
    generator.word_rnn.bias.data[5] = 0
    generator.planner.stop.bias.data.fill_(stop)
    settings = ParagraphSettings(BeamSettings(1, max_words=3), block_trigrams=restricted)
    many = regions[torch.ones(DRAWS, dtype=torch.long)]
    drawn = write_paragraphs(generator, many, settings, dice=torch.rand(DRAWS, 6, 5))
    kinds, counts = drawn.unique(dim=0, return_counts=True)
    common = counts.topk(8)
    chances = paragraph_log_probability(generator, many[:8], kinds[common.indices], settings).exp()
    assert common.values.sum() > DRAWS / 5
    assert ((common.values - DRAWS * chances).abs() < 4 * (DRAWS * chances).sqrt()).all()


def test_the_probability_trains_the_words_and_stop_and_ignores_padding(tiny, regions, paragraphs):
    generator, settings = tiny(), ParagraphSettings(block_trigrams=True, repeat_words=False)
    found = paragraph_log_probability(generator, regions, paragraphs, settings)
    padded = paragraph_log_probability(
        generator, regions, F.pad(paragraphs, (0, 2, 0, 1)), settings
    )
    torch.testing.assert_close(found, padded)
    found.sum().backward()
    assert all(w.grad.isfinite().all() and w.grad.any() for w in generator.parameters())
