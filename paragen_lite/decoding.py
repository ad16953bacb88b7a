"""One batched decoder for every model: greedy, sampling and beam search.

A model takes part through a `step` function. Given each row's last word and its state, it returns
the logits of the next word and the new state. A state is a tuple of tensors with one row each.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from paragen_lite.data.batches import MAX_WORDS
from paragen_lite.data.vocabulary import END, PAD, START, UNKNOWN

State = tuple[Tensor, ...]
Step = Callable[[Int[Tensor, "rows"], State], tuple[Float[Tensor, "rows vocabulary"], State]]


@dataclass(frozen=True)
class BeamSettings:
    width: int = 3
    length_power: float = 0.0  # sentences compete on log-probability / length ** length_power
    max_words: int = MAX_WORDS


def _next_log_probs(logits: Tensor, position: int, max_words: int) -> Tensor:
    """No markers, no empty sentence, and at the limit nothing but END, so every beam ends."""
    banned = torch.zeros(logits.shape[-1], dtype=torch.bool, device=logits.device)
    banned[[PAD, START, UNKNOWN]] = True
    banned |= position == max_words
    banned[END] = position == 0
    return logits.log_softmax(-1).masked_fill(banned, -torch.inf)


@torch.no_grad()
def beam_search(
    step: Step, state: State, settings: BeamSettings
) -> tuple[Int[Tensor, "batch width steps"], Float[Tensor, "batch width"]]:
    """The best sentences for each row, best first, and the scores that ranked them."""
    batch, width, device = len(state[0]), settings.width, state[0].device
    state = tuple(part.repeat_interleave(width, 0) for part in state)
    words = torch.full((batch * width, 1), START, device=device)
    totals = torch.full((batch, width), -torch.inf, device=device)
    totals[:, 0] = 0  # the beams begin alike, so only one may branch
    first_rows = torch.arange(batch, device=device)[:, None] * width

    for position in range(settings.max_words + 1):
        ended = (words == END).any(1)
        live = ~ended & totals.flatten().isfinite()
        if not live.any():
            break
        logits, moved = step(words[live, -1], tuple(part[live] for part in state))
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
        state = tuple(
            old.index_put((live,), new)[parents] for old, new in zip(state, moved, strict=True)
        )
    return words[:, 1:].view(batch, width, -1), scores


def greedy(step: Step, state: State, max_words: int = MAX_WORDS) -> Int[Tensor, "batch steps"]:
    return beam_search(step, state, BeamSettings(width=1, max_words=max_words))[0][:, 0]


@torch.no_grad()
def sample(
    step: Step,
    state: State,
    generator: torch.Generator,
    temperature: float = 1.0,
    max_words: int = MAX_WORDS,
) -> Int[Tensor, "batch steps"]:
    words = torch.full((len(state[0]), 1), START, device=state[0].device)
    while not (ended := (words == END).any(1, keepdim=True)).all():
        logits, state = step(words[:, -1], state)
        odds = _next_log_probs(logits / temperature, words.size(1) - 1, max_words).softmax(-1)
        drawn = torch.multinomial(odds, 1, generator=generator)
        words = torch.cat([words, drawn.masked_fill(ended, PAD)], 1)
    return words[:, 1:]
