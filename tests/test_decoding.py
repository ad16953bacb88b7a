from itertools import product

import pytest
import torch

from paragen_lite.decoding import BeamConfig, beam_search, greedy, sample
from paragen_lite.text import END, PAD, START, UNKNOWN

WORDS = (4, 5, 6)
TABLE = torch.randn(7, 7, generator=torch.Generator().manual_seed(1))


def step(words, state):
    """The state remembers the whole history, so a beam that takes another's state is caught."""
    memory = 0.7 * state[0].roll(1, dims=1) + TABLE[words]
    return memory, (memory,)


def log_probability(sentence, start):
    total, state = 0.0, (start[None],)
    for last, word in zip((START, *sentence), sentence, strict=False):
        logits, state = step(torch.tensor([last]), state)
        total += logits.log_softmax(-1)[0, word].item()
    return total


def unpadded(row):
    return tuple(word for word in row.tolist() if word != PAD)


@pytest.mark.parametrize("power", [0.0, 0.7])
def test_a_wide_beam_equals_brute_force(power):
    starts = torch.randn(3, 7)
    sentences = [(*words, END) for length in (1, 2, 3) for words in product(WORDS, repeat=length)]
    found, scores = beam_search(step, (starts,), BeamConfig(len(sentences), power, max_words=3))
    for start, beams, beam_scores in zip(starts, found, scores, strict=True):
        truth = {s: log_probability(s, start) / len(s) ** power for s in sentences}
        assert [unpadded(beam) for beam in beams] == sorted(truth, key=truth.get, reverse=True)
        assert beam_scores.tolist() == pytest.approx(sorted(truth.values(), reverse=True), abs=1e-4)


def test_a_batch_equals_its_rows_one_by_one():
    starts, config = torch.randn(6, 7), BeamConfig(2, max_words=8)
    together, _ = beam_search(step, (starts,), config)
    for start, beams in zip(starts, together, strict=True):
        (alone,), _ = beam_search(step, (start[None],), config)
        assert list(map(unpadded, beams)) == list(map(unpadded, alone))


def fixed(odds):
    logits = torch.full((7,), -torch.inf)
    logits[list(odds)] = torch.tensor(list(odds.values())).log()
    return lambda words, state: (logits.expand(len(words), -1), state)


def test_a_model_that_never_ends_is_cut_at_the_limit_and_writes_no_marker():
    endless, state = fixed({UNKNOWN: 0.6, START: 0.2, 5: 0.2}), (torch.zeros(1),)
    assert greedy(endless, state, max_words=4).tolist() == [[5, 5, 5, 5, END]]
    assert sample(endless, state, torch.rand(1, 5)).tolist() == [[5, 5, 5, 5, END]]


def test_sampling_follows_the_model_and_pads_after_the_end():
    model, state = fixed({4: 0.3, 5: 0.1, END: 0.6}), (torch.zeros(4000),)
    words = sample(model, state, torch.rand(4000, 9))
    assert (words[:, 0] == 4).float().mean() == pytest.approx(0.75, abs=0.03)
    assert all(unpadded(row).index(END) == len(unpadded(row)) - 1 for row in words)


def test_greedy_is_a_beam_of_one():
    state = (torch.randn(20, 7),)
    beam = beam_search(step, state, BeamConfig(width=1, max_words=5))[0][:, 0]
    assert torch.equal(greedy(step, state, max_words=5), beam)
