from itertools import product

import pytest
import torch

from paragen_lite import decoding
from paragen_lite.decoding import (
    BeamSettings,
    beam_search,
    greedy,
    sample,
    without_repeated_trigrams,
    without_repeats,
)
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
    found, scores = beam_search(step, (starts,), BeamSettings(len(sentences), power, max_words=3))
    for start, beams, beam_scores in zip(starts, found, scores, strict=True):
        truth = {s: log_probability(s, start) / len(s) ** power for s in sentences}
        assert [unpadded(beam) for beam in beams] == sorted(truth, key=truth.get, reverse=True)
        assert beam_scores.tolist() == pytest.approx(sorted(truth.values(), reverse=True), abs=1e-4)


def test_a_batch_equals_its_rows_one_by_one():
    starts, settings = torch.randn(6, 7), BeamSettings(2, max_words=8)
    together, _ = beam_search(step, (starts,), settings)
    for start, beams in zip(starts, together, strict=True):
        (alone,), _ = beam_search(step, (start[None],), settings)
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


def test_only_free_words_may_come_twice():
    model, state = fixed({4: 0.5, 5: 0.3, 6: 0.15, END: 0.05}), (torch.zeros(1),)
    careful = without_repeats(model, state, free=torch.arange(7) == 6)
    assert greedy(*careful, max_words=4).tolist() == [[4, 5, 6, 6, END]]


def test_greedy_is_a_beam_of_one():
    state = (torch.randn(20, 7),)
    beam = beam_search(step, state, BeamSettings(width=1, max_words=5))[0][:, 0]
    assert torch.equal(greedy(step, state, max_words=5), beam)


def test_trigram_blocking_bans_just_what_would_repeat_a_run_within_a_sentence():
    earlier = torch.tensor([[START, 4, 5, 6, END, PAD, START, 4, 5, END, START, 5, 4, 4, END]])
    careful, state = without_repeated_trigrams(step, (torch.zeros(1, 7),), earlier)
    banned = []
    for word in (START, 4, 5, 4, 5):
        logits, state = careful(torch.tensor([word]), state)
        banned.append(set(logits[0].isinf().nonzero()[:, 0].tolist()) - {PAD})
    assert banned == [set(), set(), {6}, {4}, {4, 6}]


def test_after_a_full_stop_every_word_is_allowed_again():
    careful, state = without_repeats(step, (torch.zeros(1, 7),), torch.arange(7) < 4, full_stop=6)
    banned = []
    for word in (4, 5, 6):
        logits, state = careful(torch.tensor([word]), state)
        banned.append(logits[0].isinf().nonzero()[:, 0].tolist())
    assert banned == [[4], [4, 5], []]


def test_the_probabilities_of_all_that_can_be_drawn_sum_to_one():
    every = [[*own, END, PAD][:3] for n in (1, 2) for own in product(WORDS, repeat=n)]
    decoder = without_repeats(step, (torch.zeros(len(every), 7),), torch.arange(7) != 5)
    chances = decoding.log_probability(*decoder, torch.tensor(every), max_words=2).exp()
    assert chances.sum().item() == pytest.approx(1) and chances[every.index([5, 5, END])] == 0
