"""One batched decoder for every model: greedy, sampling and beam search.

A model takes part through a `step` function. Given each row's last word and its state, it returns
the logits of the next word and the new state. A state is a tuple of tensors with one row each.
Decoders repeat rows and drop rows, but keep them in the order of the batch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from paragen_lite.batches import MAX_WORDS
from paragen_lite.text import END, PAD, START, UNKNOWN

State = tuple[Tensor, ...]
Step = Callable[[Int[Tensor, "rows"], State], tuple[Float[Tensor, "rows vocabulary"], State]]


@dataclass(frozen=True)
class BeamSettings:
    width: int = 3
    length_power: float = 0.0  # sentences compete on log-probability / length ** length_power
    max_words: int = MAX_WORDS


def _bans(logits: Tensor, position: int, max_words: int) -> Float[Tensor, "vocabulary"]:
    """No markers, no empty sentence, and at the limit nothing but END, so every beam ends."""
    bans = logits.new_full(logits.shape[-1:], -torch.inf if position == max_words else 0)
    bans[PAD] = bans[START] = bans[UNKNOWN] = -torch.inf
    bans[END] = -torch.inf if position == 0 else 0
    return bans


def _next_log_probs(logits: Tensor, position: int, max_words: int) -> Tensor:
    log_probs = logits.log_softmax(-1, torch.promote_types(logits.dtype, torch.float32))
    if position == max_words:
        log_probs.clamp_(min=-1e4)  # also for a model that rules END out
    return log_probs.add_(_bans(logits, position, max_words))


@torch.no_grad()
def beam_search(
    step: Step, state: State, settings: BeamSettings
) -> tuple[Int[Tensor, "batch width steps"], Float[Tensor, "batch width"]]:
    """The best sentences for each row, best first, and the scores that ranked them."""
    batch, width, device = len(state[0]), settings.width, state[0].device
    state_rows = torch.arange(batch * width, device=device) // width  # each beam's row in `state`
    words = torch.full((batch * width, 1), START, device=device)
    totals = torch.full((batch, width), -torch.inf, device=device)
    totals[:, 0] = 0  # the beams begin alike, so only one may branch
    first_rows = torch.arange(batch, device=device)[:, None] * width

    for position in range(settings.max_words + 1):
        ended = (words == END).any(1)
        live = ~ended & totals.flatten().isfinite()
        if not live.any():
            break
        logits, state = step(words[live, -1], _take(state, state_rows[live]))
        best = _next_log_probs(logits, position, settings.max_words).topk(
            min(width, logits.size(1))
        )
        # A beam that has ended stays in the race, with one free continuation: padding.
        gains = torch.full((batch * width, best.values.size(1)), -torch.inf, device=device)
        choices = torch.full_like(gains, PAD, dtype=torch.long)
        gains[ended, 0], gains[live], choices[live] = 0, best.values, best.indices

        lengths = (words != PAD).sum(1, keepdim=True) - ended[:, None].long()
        candidates = totals.view(-1, 1) + gains
        scores, kept = (candidates / lengths**settings.length_power).view(batch, -1).topk(width)
        totals = candidates.view(batch, -1).gather(1, kept)
        parents = (first_rows + kept // gains.size(1)).flatten()
        words = torch.cat([words[parents], choices.view(batch, -1).gather(1, kept).view(-1, 1)], 1)
        # Only live beams have a row now; the others may take any, as they never step again.
        state_rows = (live.cumsum(0) - 1)[parents]
    return words[:, 1:].view(batch, width, -1), scores


def without_repeats(
    step: Step, state: State, free: Bool[Tensor, "vocabulary"], full_stop: int = END
) -> tuple[Step, State]:
    """The same model, but only the `free` words may come twice in a sentence."""

    def careful_step(words: Tensor, state: State) -> tuple[Tensor, State]:
        used = state[-1].scatter(1, words[:, None], True) & ~free & (words != full_stop)[:, None]
        logits, moved = step(words, state[:-1])
        return logits.masked_fill(used, -torch.inf), (*moved, used)

    return careful_step, (*state, free.new_zeros(len(state[0]), len(free)))


def without_repeated_trigrams(
    step: Step, state: State, earlier: Int[Tensor, "rows words"]
) -> tuple[Step, State]:
    """The same model, but it cannot finish a run of three words that the row has used before.

    `earlier` is what each row said before this sentence. No run reaches across a marker.
    """

    def careful_step(words: Tensor, state: State) -> tuple[Tensor, State]:
        said = torch.cat([state[-1], words[:, None]], 1)
        runs = said.unfold(1, 3, 1)
        again = (runs[..., :2] == said[:, None, -2:]).all(2) & (runs > END).all(2)
        logits, moved = step(words, state[:-1])
        # The other runs ban PAD, which is never written anyway.
        return logits.scatter(1, runs[..., 2] * again, -torch.inf), (*moved, said)

    return careful_step, (*state, torch.nn.functional.pad(earlier, (2, 0), value=PAD))


def with_costs(
    step: Step, state: State, costs: Float[Tensor, "rows vocabulary"]
) -> tuple[Step, State]:
    """The same model, with each row's costs taken off its logits."""

    def costly_step(words: Tensor, state: State) -> tuple[Tensor, State]:
        logits, moved = step(words, state[:-1])
        return logits - costs[state[-1]], (*moved, state[-1])

    return costly_step, (*state, torch.arange(len(costs), device=costs.device))


@torch.no_grad()
def greedy(step: Step, state: State, max_words: int = MAX_WORDS) -> Int[Tensor, "batch steps"]:
    """What a beam of width 1 finds, without a beam's bookkeeping."""

    def choose(logits: Tensor, position: int, rows: Tensor) -> Tensor:
        if position == max_words:
            return torch.full_like(rows, END)
        return (logits + _bans(logits, position, max_words)).argmax(1)

    return _write(step, state, max_words + 1, choose)


def best_sentence(step: Step, state: State, settings: BeamSettings) -> Int[Tensor, "batch steps"]:
    if settings.width == 1:
        return greedy(step, state, settings.max_words)
    return beam_search(step, state, settings)[0][:, 0]


@torch.no_grad()
def sample(
    step: Step, state: State, dice: Float[Tensor, "batch steps"]
) -> Int[Tensor, "batch steps"]:
    """`dice` are uniform random numbers, one for each word that a row may write and its END."""

    def choose(logits: Tensor, position: int, rows: Tensor) -> Tensor:
        log_probs = _next_log_probs(logits, position, dice.size(1) - 1)
        sums = log_probs.softmax(-1).cumsum(-1)
        return torch.searchsorted(sums, (1 - dice[rows, position, None]) * sums[:, -1:])[:, 0]

    words = _write(step, state, dice.size(1), choose)
    return torch.nn.functional.pad(words, (0, dice.size(1) - words.size(1)), value=PAD)


def log_probability(
    step: Step, state: State, words: Int[Tensor, "batch steps"], max_words: int = MAX_WORDS
) -> Float[Tensor, "batch"]:
    """How likely `sample` was to write these words and their END. It has a gradient."""
    rows = torch.arange(len(words), device=words.device)
    last, totals = torch.full_like(rows, START), torch.zeros(len(words), device=words.device)
    for position in range(min(words.size(1), max_words)):  # at the limit, END is certain
        going = (words[rows, position] != PAD).nonzero()[:, 0]
        if not len(going):
            break
        if len(going) < len(rows):
            rows, last, state = rows[going], last[going], _take(state, going)
        logits, state = step(last, state)
        log_probs = (logits.float() + _bans(logits, position, max_words)).log_softmax(1)
        last = words[rows, position]
        totals = totals.index_add(0, rows, log_probs.gather(1, last[:, None])[:, 0])
    return totals


def _write(
    step: Step, state: State, steps: int, choose: Callable[[Tensor, int, Tensor], Tensor]
) -> Int[Tensor, "batch steps"]:
    """One word after the other. A row that has ended takes no more steps."""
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
            rows, last, state = rows[going], last[going], _take(state, going)
    return words[:, : position + 1]


def _take(state: State, rows: Int[Tensor, "rows"]) -> State:
    return tuple(part.index_select(0, rows) for part in state)
