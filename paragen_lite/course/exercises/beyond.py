"""Lesson 09's exercises: trigram blocking and self-critical training.

The first three references are plain versions of `constraints.without_repeated_trigrams` and of
`extensions.self_critical.paragraph_log_probability`.
"""

from collections.abc import Iterator
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from paragen_lite.batches import pad_paragraphs
from paragen_lite.course.checks import Case, Exercise, randn
from paragen_lite.decoding import State, Step, select_rows
from paragen_lite.extensions.self_critical import self_critical_loss
from paragen_lite.rtt_gan.generator import Paragraphs
from paragen_lite.text import END, PAD, START

_WORDS = 10


def blocked_words(said: list[int]) -> set[int]:
    """The words that would finish a run of three words which `said` already has."""
    runs = zip(said, said[1:], said[2:], strict=False)
    return {c for a, b, c in runs if [a, b] == said[-2:] and min(a, b, c) > END}


def block_trigrams(
    step: Step, state: State, earlier: Int[Tensor, "rows tokens"]
) -> tuple[Step, State]:
    """The same decoder, but it cannot repeat a trigram. `earlier` holds the sentences before."""

    def blocked_step(words: Int[Tensor, "rows"], state: State) -> tuple[Tensor, State]:
        inner, said = state[:-1], state[-1]
        said = torch.cat([said, words[:, None]], 1)
        logits, inner = step(words, inner)
        bans = torch.zeros_like(logits)
        for row, tokens in enumerate(said.tolist()):
            bans[row, list(blocked_words(tokens))] = -torch.inf
        return logits + bans, (*inner, said)

    return blocked_step, (*state, earlier)


def drawn_log_probability(
    logits: Float[Tensor, "tokens vocabulary"],
    stop: Float[Tensor, "batch sentences"],
    paragraphs: Paragraphs,
    max_sentences: int,
) -> Float[Tensor, "batch"]:
    """For each paragraph, the log-probability of drawing its tokens and its STOPs."""
    targets = paragraphs[..., 1:]
    owner = (targets != PAD).nonzero()[:, 0]
    log_tokens = -F.cross_entropy(logits, targets[targets != PAD], reduction="none")
    of_tokens = logits.new_zeros(len(paragraphs)).index_add(0, owner, log_tokens)

    number = torch.arange(1, paragraphs.size(1) + 1)
    count = (paragraphs[..., 0] != PAD).sum(1, keepdim=True)
    log_stops = F.logsigmoid(torch.where(number == count, stop, -stop))
    was_drawn = (number <= count) & (number < max_sentences)
    return of_tokens + (log_stops * was_drawn).sum(1)


def _blocked_words(answer: Any) -> Iterator[Case]:
    generator = torch.Generator().manual_seed(0)
    long = torch.randint(4, 7, (40,), generator=generator).tolist()
    for said, hint in (
        ([4, 5, 6, 4, 5], "The last two words came before, and 6 followed them."),
        ([4, 5, 6, 7, 5], "Both of the last two words must match."),
        ([4, 5, 6, 5, 4], "Their order matters."),
        ([4, 5, 6, 4, 5, 7, 4, 5], "A pair may have come more than once. Block all that followed."),
        ([4, 5, 6, 4, 5, 6, 4, 5], "A run that came twice is still blocked."),
        ([4, 4, 4], "Runs overlap, and the latest one counts too."),
        ([START, 4, 5, END, START, 4, 5], "A run has no marker, so END is never blocked."),
        ([START, 4, 5, END, START, 4], "A run has no marker, so a sentence may begin alike."),
        ([START, 4, 5, END, PAD, START, 6, 4, 5], "No run reaches across a marker."),
        ([START, 4, 5, 6, END, START, 7, 4, END, START, 5], "Nor do the last two words."),
        ([START, 4, 5, 6, END, PAD, START, 7, 4, 5], "An earlier sentence's runs count."),
        ([START], "With fewer than three tokens, nothing is blocked."),
        ([], "With fewer than three tokens, nothing is blocked."),
    ):
        yield Case(f"said = {said}", answer, said, hint=hint)
    yield Case("40 random words", answer, long, hint="Look at every run, from first to last.")


def _block_trigrams(answer: Any) -> Iterator[Case]:
    def step(words: Tensor, state: State) -> tuple[Tensor, State]:
        hidden, picture = state
        hidden = hidden.tanh() + F.one_hot(words, _WORDS)
        return hidden + picture, (hidden, picture)

    def decode(state: State, earlier: Tensor, words: Tensor, rows: Tensor) -> tuple[Tensor, State]:
        """Like a beam search, it goes on with other `rows` before its last step."""
        blocked_step, state = answer(step, state, earlier)
        for column in words.T[:-1]:
            _, state = blocked_step(column, state)
        return blocked_step(words[rows, -1], select_rows(state, rows))

    one, two = [[START, 4, 5, 6, END]], [[START, 4, 5, 6, END, PAD], [START, 4, 5, 7, 8, END]]
    both = [[START, 4, 5]] * 2
    for about, earlier, words, rows, hint in (
        (
            "a first step",
            one,
            [[START]],
            [0],
            "It may ban nothing. The new state is (*inner, said).",
        ),
        ("a repeat", one, both[:1], [0], "Add `words` to `said` first. Ban with -torch.inf."),
        ("a repeat in a sentence", [[PAD]], [[START, 4, 5, 6, 4, 5]], [0], "Keep all of `said`."),
        ("two rows", two, both, [0, 1], "Each row has its own blocked words."),
        ("rows that a beam has copied", two, both, [0, 1, 1], "Keep `said` in the state only."),
    ):
        state = randn(len(earlier), _WORDS), randn(len(earlier), _WORDS)
        yield Case(about, decode, state, *map(torch.tensor, (earlier, words, rows)), hint=hint)


def _drawn_log_probability(answer: Any) -> Iterator[Case]:
    three, two = [[4, 5, 4], [6], [7, 8]], [[9], [4, 5]]
    for about, texts, most, hint in (
        ("one sentence", [[[4, 5]]], 6, "Below max_sentences, STOP counts beside the tokens."),
        ("three sentences", [three], 6, "It went on twice: each time adds log sigmoid(-stop)."),
        ("a padded batch", [two, three, [[6]]], 6, "Each has its own sum, and none for padding."),
        ("a paragraph at the limit", [three, two], 3, "No STOP is drawn at `max_sentences`."),
    ):
        paragraphs = pad_paragraphs(texts)
        logits = randn(int((paragraphs[..., 1:] != PAD).sum()), _WORDS)
        yield Case(about, answer, logits, randn(*paragraphs.shape[:2]), paragraphs, most, hint=hint)


def _self_critical_loss(answer: Any) -> Iterator[Case]:
    for about, batch, samples, hint in (
        ("one drawn text", 1, 1, "We minimise: weigh -log p by the reward less the greedy one."),
        ("four draws for a picture", 1, 4, "Take the mean. A draw that does worse counts too."),
        ("three pictures", 3, 3, "Each picture has its own baseline. Take the mean of all draws."),
    ):
        rewards = torch.rand(batch, samples), torch.rand(batch, 1)
        log_probability = (-10 * torch.rand(batch, samples)).requires_grad_()
        yield Case(about, answer, log_probability, *rewards, hint=hint)


EXERCISES = [
    Exercise(blocked_words, _blocked_words),
    Exercise(block_trigrams, _block_trigrams),
    Exercise(drawn_log_probability, _drawn_log_probability),
    Exercise(self_critical_loss, _self_critical_loss),
]
