"""Attention, which RTT-GAN uses twice: over regions (Eq. 5), and over phrase words (Eq. 6)."""

from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor, nn

from paragen_lite.rtt_gan.recurrence import times

Attend = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class Attention(nn.Module):
    """Each value v scores α(v ⊙ q), where q = β(...). The result is their mean by the softmax."""

    def __init__(self, width: int, query: int) -> None:
        super().__init__()
        self.beta = nn.Linear(query, width)
        self.alpha = nn.Parameter(torch.full((width,), width**-0.5))  # a bias would cancel

    def over(self, values: Float[Tensor, "batch items width"]) -> Attend:
        dot_with_each, weighted_sum = times(values.mT), times(values)

        def attend(
            q: Float[Tensor, "batch queries width"],
            log_prior: Float[Tensor, "batch #queries items"],  # -inf hides an item
        ) -> tuple[Float[Tensor, "batch queries width"], Float[Tensor, "batch queries items"]]:
            weights = (dot_with_each(self.alpha * q) + log_prior).softmax(-1)
            return weighted_sum(weights), weights

        return attend
