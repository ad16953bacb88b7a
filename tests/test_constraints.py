import torch

from paragen_lite.constraints import with_penalties, without_repeated_trigrams, without_repeats
from paragen_lite.decoding import greedy, select_rows
from paragen_lite.text import END, PAD, START


def step(words, state):
    """It prefers 4 to 5, 5 to 6, and 6 to END."""
    return torch.tensor([0.0, 0, 1, 0, 4, 3, 2]).expand(len(words), -1), state


def test_only_repeatable_words_may_come_twice():
    careful = without_repeats(step, (torch.zeros(1),), repeatable=torch.arange(7) == 6)
    assert greedy(*careful, max_words=4).tolist() == [[4, 5, 6, 6, END]]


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


def test_a_row_keeps_its_own_penalties_when_a_decoder_repeats_or_drops_rows():
    penalties, rows = torch.randn(3, 7), torch.tensor([0, 2, 2])
    careful, state = with_penalties(step, (torch.zeros(3),), penalties)
    words = torch.full((3,), START)
    logits, _ = careful(words, select_rows(state, rows))
    torch.testing.assert_close(logits, step(words, ())[0] - penalties[rows])
