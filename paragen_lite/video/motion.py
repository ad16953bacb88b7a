"""What a motion network is, and how its cells become one feature for each box."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import Image
from torch import Tensor

from paragen_lite.regions.boxes import grid_coverage

Frames = UInt8[Tensor, "seconds 16 side side 3"]


class MotionNetwork(Protocol):
    side: int

    @property
    def settings(self) -> Mapping[str, object]:
        """Its "network", its "width", and all else that decides its features."""

    def __call__(self, frames: Frames) -> Float[Tensor, "seconds width grid grid"]: ...


def as_frames(frames: Sequence[Image.Image]) -> UInt8[Tensor, "16 side side 3"]:
    return torch.from_numpy(np.stack([np.asarray(frame) for frame in frames]))


def pool_boxes(
    cells: Float[Tensor, "seconds width grid grid"], boxes: Float[Tensor, "seconds regions 4"]
) -> Float[Tensor, "seconds regions width"]:
    """Each channel's strongest cell in the box. One that the box only touches counts for less."""
    inside = grid_coverage(boxes.flatten(0, 1), cells.size(3)).unflatten(0, boxes.shape[:2])
    inside = inside / inside.amax(2, keepdim=True).clamp(min=1e-6)
    return (cells.flatten(2)[:, None] * inside[:, :, None]).max(3).values
