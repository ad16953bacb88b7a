"""One batched decoder for every model: greedy, sampling and beam search.

A model takes part through a `step` function. Given each row's last word and its state, it returns
the logits of the next word and the new state. A state is a tuple of tensors with one row each.
Decoders repeat rows and drop rows, but keep them in the order of the batch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from paragen_lite.batches import MAX_WORDS
from paragen_lite.text import END, PAD, START, UNKNOWN

State = tuple[Tensor, ...]
Step = Callable[[Int[Tensor, "rows"], State], tuple[Float[Tensor, "rows vocabulary"], State]]


@dataclass(frozen=True)
class BeamConfig:
    width: int = 3
    length_power: float = 0.0  # sentences compete on log-probability / length ** length_power
    max_words: int = MAX_WORDS


def select_rows(state: State, rows: Int[Tensor, "rows"]) -> State:
    return tuple(part.index_select(0, rows) for part in state)


def banned_words(logits: Tensor, position: int, max_words: int) -> Float[Tensor, "vocabulary"]:
    """-inf for the markers, for an empty sentence, and at the limit for all but END; else 0."""
    bans = logits.new_full(logits.shape[-1:], -torch.inf if position == max_words else 0)
    bans[PAD] = bans[START] = bans[UNKNOWN] = -torch.inf
    bans[END] = -torch.inf if position == 0 else 0
    return bans


def _next_log_probs(logits: Tensor, position: int, max_words: int) -> Tensor:
    log_probs = logits.log_softmax(-1, torch.promote_types(logits.dtype, torch.float32))
    if position == max_words:
        log_probs.clamp_(min=-1e4)  # also for a model that rules END out
    return log_probs.add_(banned_words(logits, position, max_words))


def _word_by_word(
    step: Step, state: State, steps: int, choose: Callable[[Tensor, int, Tensor], Tensor]
) -> Int[Tensor, "batch steps"]:
    """`choose` picks each next word. A row that has ended takes no more steps."""
    words = torch.full((len(state[0]), steps), PAD, device=state[0].device)
    rows = torch.arange(len(words), device=words.device)
    last = torch.full_like(rows, START)
    for position in range(steps):
        logits, state = step(last, state)
        words[rows, position] = last = choose(logits, position, rows)
        going = (last != END).nonzero()[:, 0]
        if not len(going):
            break
        if len(going) < len(rows):
            rows, last, state = rows[going], last[going], select_rows(state, going)
    return words[:, : position + 1]


@torch.no_grad()
def greedy(step: Step, state: State, max_words: int = MAX_WORDS) -> Int[Tensor, "batch steps"]:
    """Takes the likeliest word at every step, as a beam of width 1 does."""

    def choose(logits: Tensor, position: int, rows: Tensor) -> Tensor:
        if position == max_words:
            return torch.full_like(rows, END)
        return (logits + banned_words(logits, position, max_words)).argmax(1)

    return _word_by_word(step, state, max_words + 1, choose)


@torch.no_grad()
def sample(
    step: Step, state: State, uniform: Float[Tensor, "batch steps"]
) -> Int[Tensor, "batch steps"]:
    """Draws every word. `uniform` has a random number for each word of a row, and for its END."""

    def choose(logits: Tensor, position: int, rows: Tensor) -> Tensor:
        log_probs = _next_log_probs(logits, position, uniform.size(1) - 1)
        sums = log_probs.softmax(-1).cumsum(-1)
        return torch.searchsorted(sums, (1 - uniform[rows, position, None]) * sums[:, -1:])[:, 0]

    words = _word_by_word(step, state, uniform.size(1), choose)
    return F.pad(words, (0, uniform.size(1) - words.size(1)), value=PAD)


@torch.no_grad()
def beam_search(
    step: Step, state: State, config: BeamConfig
) -> tuple[Int[Tensor, "batch width steps"], Float[Tensor, "batch width"]]:
    """Returns the best sentences for each row, best first, and the scores that ranked them."""
    batch, width, device = len(state[0]), config.width, state[0].device
    state_rows = torch.arange(batch * width, device=device) // width  # each beam's row in `state`
    words = torch.full((batch * width, 1), START, device=device)
    totals = torch.full((batch, width), -torch.inf, device=device)
    totals[:, 0] = 0  # the beams begin alike, so only one may branch
    first_rows = torch.arange(batch, device=device)[:, None] * width

    for position in range(config.max_words + 1):
        ended = (words == END).any(1)
        live = ~ended & totals.flatten().isfinite()
        if not live.any():
            break
        logits, state = step(words[live, -1], select_rows(state, state_rows[live]))
        log_probs = _next_log_probs(logits, position, config.max_words)
        best = log_probs.topk(min(width, logits.size(1)))
        # A beam that has ended stays in the race, with one free continuation: padding.
        gains = torch.full((batch * width, best.values.size(1)), -torch.inf, device=device)
        choices = torch.full_like(gains, PAD, dtype=torch.long)
        gains[ended, 0], gains[live], choices[live] = 0, best.values, best.indices

        lengths = (words != PAD).sum(1, keepdim=True) - ended[:, None].long()
        candidates = totals.view(-1, 1) + gains
        scores, kept = (candidates / lengths**config.length_power).view(batch, -1).topk(width)
        totals = candidates.view(batch, -1).gather(1, kept)
        parents = (first_rows + kept // gains.size(1)).flatten()
        words = torch.cat([words[parents], choices.view(batch, -1).gather(1, kept).view(-1, 1)], 1)
        # Only live beams have a row now; the others may take any, as they never step again.
        state_rows = (live.cumsum(0) - 1)[parents]
    return words[:, 1:].view(batch, width, -1), scores


def best_sentence(step: Step, state: State, config: BeamConfig) -> Int[Tensor, "batch steps"]:
    if config.width == 1:
        return greedy(step, state, config.max_words)
    return beam_search(step, state, config)[0][:, 0]
