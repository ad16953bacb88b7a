"""Motion in the drawn clips: a 3D convolutional network, small enough to train in a lesson."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.cache import digest
from paragen_lite.video.motion import Frames

SIDE = 32
WIDTH = 64
QUARTERS = 4  # of a second, which the network keeps apart


def change_and_shade(frames: Frames) -> Float[Tensor, "seconds 2 16 side side"]:
    """How much each pixel has changed since the frame before, and how light it is."""
    red, green, blue = frames.movedim(4, 0).contiguous().short()
    steps = [colour.diff(dim=1).abs() for colour in (red, green, blue)]
    change = F.pad(steps[0].maximum(steps[1]).maximum(steps[2]), (0, 0, 0, 0, 1, 0))
    return torch.stack([change.clamp(max=48) / 24, red.minimum(green).minimum(blue) / 64 - 2], 1)


class SmallC3d(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.in_time = nn.Sequential(  # kernels and strides are (frames, down, across)
            nn.Conv3d(2, 16, (4, 4, 8), 4, (0, 0, 2), bias=False), nn.BatchNorm3d(16), nn.ReLU(),
            nn.Conv3d(16, 32, 3, (1, 2, 1), 1, bias=False), nn.BatchNorm3d(32), nn.ReLU(),
        )  # fmt: skip
        self.across = nn.Sequential(  # a quick thing crosses half of the picture in a second
            nn.Conv2d(32 * QUARTERS + 1, 64, (1, 3), padding="same"), nn.BatchNorm2d(64), nn.ReLU(),
            nn.Conv2d(64, WIDTH, (1, 5), padding="same"), nn.BatchNorm2d(WIDTH), nn.ReLU(),
        )  # fmt: skip

    def forward(self, frames: Frames) -> Float[Tensor, "seconds width grid grid"]:
        cells = self.in_time(change_and_shade(frames)).flatten(1, 2)  # quarters become channels
        where = torch.linspace(-2, 2, cells.size(3)).expand_as(cells[:, :1])
        return self.across(torch.cat([cells, where], 1)).repeat_interleave(2, 2)


class ClipMotion:
    side = SIDE

    def __init__(self, network: SmallC3d, source_digest: str) -> None:
        self.network = network.eval().requires_grad_(False)
        weights = [values.tolist() for values in network.state_dict().values()]
        self.settings = {"network": f"small C3D {digest(weights, source_digest)}", "width": WIDTH}

    def __call__(self, frames: Frames) -> Float[Tensor, "seconds width grid grid"]:
        return self.network(frames)
