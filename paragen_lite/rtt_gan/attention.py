"""Attention, which RTT-GAN uses twice: over regions (Eq. 5), and over phrase words (Eq. 6)."""

import torch
from jaxtyping import Float
from torch import Tensor, nn


class Attention(nn.Module):
    """Each value v scores α(v ⊙ β(query)). The result is their mean, weighted by the softmax."""

    def __init__(self, width: int, query: int) -> None:
        super().__init__()
        self.beta = nn.Linear(query, width)
        self.alpha = nn.Parameter(torch.full((width,), width**-0.5))  # a bias would cancel

    def forward(
        self,
        values: Float[Tensor, "rows items width"],
        query: Float[Tensor, "rows query"],
        log_prior: Float[Tensor, "rows items"],  # -inf hides an item
    ) -> tuple[Float[Tensor, "rows width"], Float[Tensor, "rows items"]]:
        scores = (self.alpha * self.beta(query))[:, None] @ values.mT
        weights = (scores + log_prior[:, None]).softmax(-1)
        return (weights @ values)[:, 0], weights[:, 0]
