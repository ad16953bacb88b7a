"""Sentences as padded tensors, and the order in which they are learned."""

from collections.abc import Sequence

import torch
from jaxtyping import Int
from torch import Tensor

from paragen_lite.data.vocabulary import END, PAD, START

MAX_WORDS = 30
_BATCHES_A_POOL = 8


def pad_sentences(sentences: Sequence[Sequence[int]]) -> Int[Tensor, "sentences steps"]:
    """Each row is START, at most MAX_WORDS words, END, and padding."""
    rows = [[START, *sentence[:MAX_WORDS], END] for sentence in sentences]
    longest = max(map(len, rows))
    return torch.tensor([row + [PAD] * (longest - len(row)) for row in rows])


def shuffled_batches(lengths: Int[Tensor, "sentences"], size: int) -> list[Int[Tensor, "batch"]]:
    """Every row once, in random batches of similar length, so that little of a batch is padding."""
    pools = torch.randperm(len(lengths)).split(size * _BATCHES_A_POOL)
    batches = [b for pool in pools for b in pool[lengths[pool].argsort(stable=True)].split(size)]
    return [batches[number] for number in torch.randperm(len(batches))]
