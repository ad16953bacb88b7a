"""Lesson 01's exercises: from a detector's guesses and an encoder's grid to named regions.

The package itself calls torchvision for the first three. The lesson shows that they agree.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from paragen_lite.course.checks import Case, Exercise, randn
from paragen_lite.regions.boxes import grid_coverage


def pairwise_iou(a: Float[Tensor, "n 4"], b: Float[Tensor, "m 4"]) -> Float[Tensor, "n m"]:
    """The intersection over union of each box of `a` with each box of `b`."""
    top_left = torch.maximum(a[:, None, :2], b[None, :, :2])
    bottom_right = torch.minimum(a[:, None, 2:], b[None, :, 2:])
    width, height = (bottom_right - top_left).unbind(-1)
    shared = width.clamp(min=0) * height.clamp(min=0)
    area_a, area_b = (a[:, 2:] - a[:, :2]).prod(1), (b[:, 2:] - b[:, :2]).prod(1)
    return shared / (area_a[:, None] + area_b[None, :] - shared)


def suppress(
    boxes: Float[Tensor, "guesses 4"], scores: Float[Tensor, "guesses"], limit: float = 0.5
) -> Int[Tensor, "kept"]:
    """Non-maximum suppression: the positions of the boxes that are kept, best first."""
    kept: list[int] = []
    overlap = pairwise_iou(boxes, boxes)
    for number in scores.argsort(descending=True, stable=True).tolist():
        if all(overlap[number, other] <= limit for other in kept):
            kept.append(number)
    return torch.tensor(kept, dtype=torch.long)


def read_at(
    grid: Float[Tensor, "channels side side"], xs: Float[Tensor, "xs"], ys: Float[Tensor, "ys"]
) -> Float[Tensor, "channels ys xs"]:
    """The grid at every (x, y), from 0 to 1, interpolated between the nearest cells' centres."""
    points = 2 * torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1) - 1
    return F.grid_sample(grid[None], points[None], padding_mode="border", align_corners=False)[0]


def pool_box(
    grid: Float[Tensor, "channels side side"], box: Float[Tensor, "4"], bins: int = 4
) -> Float[Tensor, "channels"]:
    """RoIAlign into bins x bins means, of which each channel keeps its largest."""
    left, top, right, bottom = box.tolist()
    across = math.ceil((right - left) * grid.size(2) / bins)  # points in a bin: about one a cell
    down = math.ceil((bottom - top) * grid.size(1) / bins)
    xs = left + (right - left) * (torch.arange(bins * across) + 0.5) / (bins * across)
    ys = top + (bottom - top) * (torch.arange(bins * down) + 0.5) / (bins * down)
    means = F.avg_pool2d(read_at(grid, xs, ys), (down, across))
    return means.amax((1, 2))


def nearest_phrases(
    features: Float[Tensor, "regions width"], embeddings: Float[Tensor, "phrases width"]
) -> Int[Tensor, "regions"]:
    """For each region, the position of the phrase whose embedding has the highest cosine."""
    cosines = F.normalize(features, dim=1) @ F.normalize(embeddings, dim=1).T
    return cosines.argmax(1)


def _boxes(count: int) -> Float[Tensor, "count 4"]:
    top_left = 0.5 * torch.rand(count, 2)
    return torch.cat([top_left, top_left + 0.1 + 0.4 * torch.rand(count, 2)], 1)


def _pairwise_iou(answer: Any) -> Iterator[Case]:
    for about, other, hint in (
        ("an overlap at a corner", [1, 1, 3, 3], "Both areas hold the intersection: subtract it."),
        ("a box inside the other", [0, 1, 1, 2], "The intersection is then the smaller box."),
        ("boxes side by side", [3, 0, 4, 2], "A negative width means no overlap: clamp it at 0."),
        ("a box below the other", [0, 3, 2, 4], "Clamp the height at 0, as well as the width."),
        ("boxes apart both ways", [3, 3, 4, 4], "Clamp each side before you multiply them."),
    ):
        a, b = torch.tensor([[0.0, 0, 2, 2]]), torch.tensor([other]).float()
        yield Case(about, answer, a / 4, b / 4, hint=hint)
    hint = "Row i and column j compare a[i] with b[j]. Each needs its own two areas."
    yield Case("three boxes against three", answer, _boxes(3), _boxes(3), hint=hint)
    yield Case("five boxes against eight", answer, _boxes(5), _boxes(8), hint=hint)


def _suppress(answer: Any) -> Iterator[Case]:
    row = torch.tensor([[0.0, 0, 4, 4], [1, 0, 5, 4], [2, 0, 6, 4], [7, 7, 8, 8]]) / 8
    scores = torch.tensor([0.7, 0.8, 0.9, 0.1])
    hint = "Keep both, and return their positions in `boxes`, the highest score first."
    yield Case("two separate boxes", answer, row[[3, 0]], scores[:2], hint=hint)
    hint = "Only the one with the highest score is kept."
    yield Case("one box three times", answer, row[[0, 0, 0]], scores[[0, 2, 1]], hint=hint)
    hint = "Compare with the kept boxes only: one that was dropped cannot suppress another."
    yield Case("three boxes in a row and one apart", answer, row, scores, hint=hint)
    halves = torch.tensor([[0.0, 0, 1, 1], [0, 0, 1, 0.5]])
    hint = "A box is dropped only if its IoU is above the limit."
    yield Case("an IoU of exactly the limit", answer, halves, scores[:2], hint=hint)
    hint = "Compare with every box that is kept, and use the argument `limit`."
    for limit in (0.5, 0.2):
        about = f"30 boxes and a limit of {limit}"
        yield Case(about, answer, _boxes(30), torch.rand(30), limit, hint=hint)
    yield Case("no boxes", answer, row[:0], scores[:0], hint="Give the result dtype=torch.long.")


def _pool_box(answer: Any) -> Iterator[Case]:
    counting, whole = torch.arange(16.0).view(1, 4, 4), torch.tensor([0.0, 0, 1, 1])
    hint = "Each bin is then one cell, read at its middle. Return each channel's largest."
    yield Case("a whole 4 x 4 grid in 4 x 4 bins", answer, counting, whole, 4, hint=hint)
    hint = "Points lie in the middles of equal parts. Take each bin's mean, and then the largest."
    yield Case("a whole 4 x 4 grid in 2 x 2 bins", answer, counting, whole, 2, hint=hint)
    hint = "xs run from left to right and ys from top to bottom, each in the middle of its part."
    quarter = torch.tensor([0.5, 0, 1, 0.5])
    yield Case("a grid's top right quarter", answer, counting, quarter, 2, hint=hint)
    hint = "A bin is `down` rows by `across` columns. Each channel has its own largest bin."
    for about, box in (("a wide box", [0.1, 0.3, 0.9, 0.55]), ("a tall box", [0.7, 0, 0.95, 0.6])):
        yield Case(about, answer, randn(5, 12, 12), torch.tensor(box), hint=hint)
    hint = "Do not round the box to whole cells."
    small = torch.tensor([0.41, 0.62, 0.46, 0.66])
    yield Case("a box smaller than a cell", answer, randn(5, 12, 12), small, hint=hint)


def _nearest_phrases(answer: Any) -> Iterator[Case]:
    features = torch.tensor([[1.0, 0.1], [0.1, 1.0]])
    phrases = torch.tensor([[0.6, 0.8], [0.0, 1.0], [1.0, 0.0]])
    hint = "Choose a phrase for each region: the one with the highest cosine."
    yield Case("phrases of length 1", answer, features, phrases, hint=hint)
    hint = "A long vector must not win by its length: scale each phrase to length 1."
    longer = phrases * torch.tensor([[9.0], [1], [1]])
    yield Case("a long phrase vector", answer, features, longer, hint=hint)
    hint = "Scale each row, and not each column. A negative cosine is a bad match."
    phrases = torch.randn(9, 5) * (0.2 + 3 * torch.rand(9, 1))
    yield Case("40 regions and 9 phrases", answer, torch.randn(40, 5), phrases, hint=hint)
    hint = "Its cosine counts as 0. F.normalize avoids the 0 / 0."
    phrases = torch.tensor([[0.0, 0], [0, 1], [1, 0]])
    yield Case("a phrase whose vector is all zeros", answer, features, phrases, hint=hint)


def _grid_coverage(answer: Any) -> Iterator[Case]:
    for about, box, side, hint in (
        ("the whole picture", [0, 0, 1, 1], 2, "A cell that is wholly inside has a share of 1."),
        ("the top right quarter", [0.5, 0, 1, 0.5], 2, "The cells go row by row."),
        ("a box that cuts cells", [0.25, 0, 1, 0.75], 2, "A share is a width times a height."),
        ("a box in a corner", [0, 0, 0.2, 0.2], 3, "Clamp each side at 0 before you multiply."),
    ):
        yield Case(about, answer, torch.tensor([box]).float(), side, hint=hint)
    hint = "Each box has its own row, of side * side shares."
    yield Case("five boxes", answer, _boxes(5), 14, hint=hint)


EXERCISES = [
    Exercise(pairwise_iou, _pairwise_iou),
    Exercise(suppress, _suppress),
    Exercise(pool_box, _pool_box),
    Exercise(nearest_phrases, _nearest_phrases),
    Exercise(grid_coverage, _grid_coverage),
]
