"""Constrained decoding, which is in neither paper: each function wraps a model's `step`."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional as F

from paragen_lite.decoding import State, Step
from paragen_lite.text import END, PAD


def without_repeats(
    step: Step, state: State, repeatable: Bool[Tensor, "vocabulary"], full_stop: int = END
) -> tuple[Step, State]:
    """The same model, but only the `repeatable` words may come twice in a sentence."""

    def constrained_step(words: Tensor, state: State) -> tuple[Tensor, State]:
        used = state[-1].scatter(1, words[:, None], True) & ~repeatable
        used &= (words != full_stop)[:, None]
        logits, new_state = step(words, state[:-1])
        return logits.masked_fill(used, -torch.inf), (*new_state, used)

    return constrained_step, (*state, repeatable.new_zeros(len(state[0]), len(repeatable)))


def without_repeated_trigrams(
    step: Step, state: State, earlier: Int[Tensor, "rows words"]
) -> tuple[Step, State]:
    """The same model, but it cannot finish a run of three words that the row has used before.

    `earlier` is what each row said before this sentence. No run reaches across a marker.
    """

    def constrained_step(words: Tensor, state: State) -> tuple[Tensor, State]:
        said = torch.cat([state[-1], words[:, None]], 1)
        runs = said.unfold(1, 3, 1)
        again = (runs[..., :2] == said[:, None, -2:]).all(2) & (runs > END).all(2)
        logits, new_state = step(words, state[:-1])
        # The other runs ban PAD, which is never written anyway.
        return logits.scatter(1, runs[..., 2] * again, -torch.inf), (*new_state, said)

    return constrained_step, (*state, F.pad(earlier, (2, 0), value=PAD))


def with_penalties(
    step: Step, state: State, penalties: Float[Tensor, "rows vocabulary"]
) -> tuple[Step, State]:
    """The same model, with each row's penalties taken off its logits."""

    def constrained_step(words: Tensor, state: State) -> tuple[Tensor, State]:
        logits, new_state = step(words, state[:-1])
        return logits - penalties[state[-1]], (*new_state, state[-1])

    return constrained_step, (*state, torch.arange(len(penalties), device=penalties.device))
