"""Sentences as padded tensors, and the order in which they are learned."""

from collections.abc import Sequence

import torch
from jaxtyping import Int
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from paragen_lite.data.vocabulary import END, PAD, START

MAX_WORDS = 30
MAX_SENTENCES = 6
_BATCHES_A_POOL = 8


def pad_sentences(sentences: Sequence[Sequence[int]]) -> Int[Tensor, "sentences steps"]:
    """Each row is START, at most MAX_WORDS words, END, and padding."""
    rows = [[START, *sentence[:MAX_WORDS], END] for sentence in sentences]
    longest = max(map(len, rows))
    return torch.tensor([row + [PAD] * (longest - len(row)) for row in rows])


def pad_paragraphs(
    paragraphs: Sequence[Sequence[Sequence[int]]],
) -> Int[Tensor, "paragraphs sentences steps"]:
    """At most MAX_SENTENCES padded sentences each. A sentence that is not there is all padding."""
    kept = [paragraph[:MAX_SENTENCES] for paragraph in paragraphs]
    rows = pad_sentences([sentence for paragraph in kept for sentence in paragraph])
    return pad_sequence(list(rows.split([len(p) for p in kept])), True, PAD)


def shuffled_batches(lengths: Int[Tensor, "sentences"], size: int) -> list[Int[Tensor, "batch"]]:
    """Every row once, in random batches of similar length, so that little of a batch is padding."""
    pools = torch.randperm(len(lengths)).split(size * _BATCHES_A_POOL)
    batches = [b for pool in pools for b in pool[lengths[pool].argsort(stable=True)].split(size)]
    return [batches[number] for number in torch.randperm(len(batches))]
