"""The v_j of Eq. 5: what a region shows, and where it is."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn

from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.toms.lstm import Whitening

_WAVES = 4


def describe_boxes(boxes: Float[Tensor, "*regions 4"]) -> Float[Tensor, "*regions 20"]:
    """The centre, the size, and waves of the centre, with which "near" is a dot product."""
    near, far = boxes.chunk(2, -1)
    centre, size = (near + far) / 2, (far - near).clamp(min=0.01)
    turns = torch.arange(1, _WAVES + 1, device=boxes.device) * math.pi
    angles = (centre[..., None] * turns).flatten(-2)
    # The factors make each number vary about as much as a whitened feature does.
    parts = [4 * centre - 2, 2 * size.log() + 2, 1.4 * angles.sin(), 1.4 * angles.cos()]
    return torch.cat(parts, -1)


class RegionEncoder(nn.Module):
    def __init__(self, features: int, width: int, dropout: float) -> None:
        super().__init__()
        self.whiten = Whitening(features)
        self.what = nn.Sequential(nn.Dropout(dropout), nn.Linear(features, width))
        self.where = nn.Linear(4 + 4 * _WAVES, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, regions: PhrasedRegions) -> Float[Tensor, "batch regions width"]:
        return self.norm(self.what_and_where(regions).relu())

    def what_and_where(self, regions: PhrasedRegions) -> Float[Tensor, "batch regions width"]:
        what = self.what(self.whiten(regions.features))
        return what + self.where(describe_boxes(regions.boxes))


class BridgedEncoder(nn.Module):
    """The v_j of Eq. 5. A text has no boxes, so it knows only which region is the whole."""

    def __init__(self, bridged: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.whole, self.part = nn.Linear(bridged, width), nn.Linear(bridged, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, regions: PhrasedRegions) -> Float[Tensor, "batch regions width"]:
        bridged = self.dropout(regions.features)
        whole, parts = self.whole(bridged[:, :1]), self.part(bridged[:, 1:])
        return self.norm(torch.cat([whole, parts + whole], 1).relu())
