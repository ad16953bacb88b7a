"""Lesson 06's exercises: training fast."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from paragen_lite.course.checks import Case, Exercise


def padding_share(lengths: Tensor, size: int) -> float:
    """The share of padding, when each batch is padded to its own longest sentence."""
    places = sum(len(batch) * batch.max() for batch in lengths.split(size))
    return float(1 - lengths.sum() / places)


def weight_gradient(xs: list[Tensor], gs: list[Tensor]) -> Tensor:
    """The gradient of a weight that a loop uses at every step, as one product."""
    return torch.cat(xs).T @ torch.cat(gs)


def loss_weights(sizes: list[int]) -> list[float]:
    """What each process multiplies its loss by, so that every example counts the same."""
    return [len(sizes) * size / sum(sizes) for size in sizes]


def _padding_share(answer: Any) -> Iterator[Case]:
    for about, lengths, size, hint in (
        ("lengths 1 and 3", [1, 3], 2, "Of six places, two are padding. Return a float."),
        ("two batches", [1, 3, 6, 2], 2, "Pad each to its own longest, and then count all places."),
        ("a last batch of one", [1, 3, 4, 2, 5], 2, "That batch has only one row."),
        ("a batch that is not full", [2, 5], 8, "It has only the rows that are there."),
        ("many sentences", torch.randint(1, 30, (50,)).tolist(), 8, "Keep them in their order."),
    ):
        yield Case(about, answer, torch.tensor(lengths), size, hint=hint)


def _weight_gradient(answer: Any) -> Iterator[Case]:
    for about, rows, widths, hint in (
        ("one step", [2], (3, 3), "W has a row for each input, and a column for each output."),
        ("three steps", [2, 2, 2], (3, 3), "Sum over all rows of all steps; take no mean."),
        ("steps that lose rows", [4, 3, 1], (3, 2), "Join the steps along their rows."),
    ):
        xs, gs = ([torch.randn(count, width) for count in rows] for width in widths)
        yield Case(about, answer, xs, gs, hint=hint)


def _loss_weights(answer: Any) -> Iterator[Case]:
    for about, sizes, hint in (
        ("equal shares", [4, 4], "The all-reduce already divides by the number of processes."),
        ("shares of three and two", [3, 2], "The larger share must count for more."),
        ("an empty share", [1, 1, 0], "Its process still counts in the all-reduce's mean."),
        ("five processes", torch.randint(1, 9, (5,)).tolist(), "The weights' mean must be 1."),
    ):
        yield Case(about, answer, sizes, hint=hint)


EXERCISES = [
    Exercise(padding_share, _padding_share),
    Exercise(weight_gradient, _weight_gradient),
    Exercise(loss_weights, _loss_weights),
]
