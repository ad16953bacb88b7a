import math
from dataclasses import replace

import pytest
import torch

from paragen_lite.decoding import BeamSettings
from paragen_lite.rtt_gan.bridge import Bridge, mean_of_anchors
from paragen_lite.rtt_gan.bridged_inputs import distinct_best
from paragen_lite.rtt_gan.inference import ParagraphSettings, restrict, write_paragraphs
from paragen_lite.rtt_gan.settings import BridgeSettings
from paragen_lite.text import END

SMALL = BridgeSettings(paragraphs=6, sentences=9, width=3, sharpness=2.0)


def test_a_value_worked_out_by_hand():
    # The likenesses 3, 2, 1 lie √1.5 standard deviations apart. The weights are then 0, 3 and 1.
    found = mean_of_anchors(torch.tensor([3.0, 2.0, 1.0]), torch.eye(3), math.log(3) / 1.5**0.5)
    assert found.tolist() == pytest.approx([0, 3 / 10**0.5, 1 / 10**0.5], abs=1e-5)


def test_a_gap_between_pictures_and_texts_changes_nothing():
    """The texts fill three dimensions. The pictures are fainter, and far out along a fourth."""
    paragraphs, sentences, texts = (torch.randn(*n, 4) for n in ([6], [9], [2, 5]))
    for part in (paragraphs, sentences, texts):
        part[..., 3] = 0.7
    bridge = Bridge(4, SMALL)
    bridge.anchor(paragraphs, sentences)
    pictures = 0.1 * texts + torch.tensor([0, 0, 0, -5.0])
    torch.testing.assert_close(bridge(pictures), bridge(texts), atol=1e-3, rtol=0)
    assert not torch.allclose(bridge(texts)[0], bridge(texts)[1], atol=0.1)


def test_boxes_and_padding_do_not_reach_a_generator_of_texts(tiny, regions, paragraphs):
    generator = tiny(bridge=replace(SMALL, width=4))
    other = replace(regions, boxes=regions.boxes.flip(1), features=regions.features.clone())
    other.features[1, 2] = 0
    torch.testing.assert_close(generator(other, paragraphs)[0], generator(regions, paragraphs)[0])


@pytest.mark.parametrize("words", [1, 5, 9])
def test_a_paragraph_ends_with_the_sentence_that_reaches_its_words(tiny, regions, words):
    settings = ParagraphSettings(BeamSettings(2, max_words=3), most_sentences=9, words=words)
    for paragraph in write_paragraphs(tiny(), regions, settings):
        counts = [count for count in (paragraph > END).sum(1).tolist() if count]
        assert sum(counts[:-1]) < words <= sum(counts)


def test_a_region_takes_a_phrase_again_only_when_none_is_left():
    scores = torch.tensor([[[1.0, 5.0], [2.0, 9.0], [3.0, 4.0], [0.0, 7.0]]])
    assert distinct_best(scores).tolist() == [[1, 0, 1, 0]]


def test_a_repeat_costs_by_its_own_rows_uses_and_a_stop_word_nothing():
    earlier, free = torch.tensor([[4, 4, 5, 6], [6, 0, 0, 0]]), torch.arange(7) < 4
    free[5] = True
    flat = (lambda words, state: (torch.zeros(len(words), 7), state)), (torch.zeros(2),)
    step, state = restrict(flat, ParagraphSettings(repeat_cost=2.0), earlier, free)
    logits, _ = step(torch.ones(3).long(), tuple(part[[0, 1, 1]] for part in state))
    once, twice = -2 * math.log(2), -2 * math.log(3)
    expected = torch.tensor([[0, 0, 0, 0, twice, 0, once], *[[0, 0, 0, 0, 0, 0, once]] * 2])
    torch.testing.assert_close(logits, expected)
