"""Sentences as padded tensors, and the order in which they are learned."""

from collections.abc import Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from paragen_lite.text import END, PAD, START

MAX_WORDS = 30
MAX_SENTENCES = 6


def pad_sentences(sentences: Sequence[Sequence[int]]) -> Int[Tensor, "sentences steps"]:
    """Each row is START, at most MAX_WORDS words, END, and padding."""
    rows = [[START, *sentence[:MAX_WORDS], END] for sentence in sentences]
    longest = max(map(len, rows))
    return torch.tensor([row + [PAD] * (longest - len(row)) for row in rows], device="cpu")


def pad_paragraphs(
    paragraphs: Sequence[Sequence[Sequence[int]]], max_sentences: int = MAX_SENTENCES
) -> Int[Tensor, "paragraphs sentences steps"]:
    """Keeps at most `max_sentences` of each. A sentence that is not there is all padding."""
    kept = [paragraph[:max_sentences] for paragraph in paragraphs]
    rows = pad_sentences([sentence for paragraph in kept for sentence in paragraph])
    return pad_sequence(list(rows.split([len(p) for p in kept])), True, PAD)


def stack_sentences(
    sentences: Sequence[Int[Tensor, "batch steps"]],
) -> Int[Tensor, "batch sentences steps"]:
    """Makes paragraphs of all first sentences, all second sentences, and so on."""
    return pad_sequence([sentence.T for sentence in sentences], True, PAD).permute(2, 0, 1)


def log_frequencies(said: Int[Tensor, "words"], size: int) -> Float[Tensor, "vocabulary"]:
    """A first bias for the logits. To learn how common each word is would take the first epoch."""
    counts = said.bincount(minlength=size) + 1
    return (counts / counts.sum()).log()


def shuffled_batches(
    lengths: Int[Tensor, "sentences"], size: int, pool: int = 8
) -> list[Int[Tensor, "batch"]]:
    """Every row once, in random batches of similar length, so that little of a batch is padding.

    Rows are sorted within pools of so many batches. Larger pools pad less, and mix less.
    """
    pools = torch.randperm(len(lengths)).split(size * pool)
    batches = [b for rows in pools for b in rows[lengths[rows].argsort(stable=True)].split(size)]
    return [batches[number] for number in torch.randperm(len(batches))]
