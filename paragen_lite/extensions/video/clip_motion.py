"""Motion in the drawn clips: a 3D convolutional network, small enough to train in a lesson."""

from collections.abc import Mapping
from itertools import product
from random import Random

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.cache import digest
from paragen_lite.data.clips import SPEEDS, Clip, in_view, invent_clip
from paragen_lite.data.records import Example
from paragen_lite.extensions.video.motion import MIDDLE, Frames, as_frames, each_second, pool_boxes

SIDE = 32
WIDTH = 64
QUARTERS = 4  # of a second, which the network keeps apart
# Stored models and motion name it. Change it when the same weights would give other motion.
VERSION = "d06ee5e66ab15b9fd9d5650817ad56af"
LABELS = {
    "motion": ("still", *map(" ".join, product(SPEEDS, ("left", "right")))),
    "action": ("enters", "moves", "meets", "leaves"),
}
_BOXES = 4  # the whole frame, and three things at most
_NO_LABEL = -100  # which cross-entropy passes over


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

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.network = SmallC3d().eval().requires_grad_(False)
        self.network.load_state_dict(weights)
        self.weights = self.network.state_dict()  # a checkpoint carries them
        numbers = [values.tolist() for values in self.weights.values()]
        self.settings = {"network": f"small C3D {digest(numbers, VERSION)}", "width": WIDTH}

    def __call__(self, frames: Frames) -> Float[Tensor, "seconds width grid grid"]:
        return self.network(frames)


class MotionClips:
    """Clips of its own, labelled by the quarter second. The last tenth chooses the best epoch."""

    def __init__(self, count: int) -> None:
        frames, boxes, labels = [], [], []
        for number in range(count):
            clip = invent_clip(Random(f"motion-{number}"))
            for second in each_second(Example("", "train", clip), SIDE):
                things = [t for t in clip.things_at(second.start + MIDDLE) if in_view(t)]
                spare = _BOXES - 1 - len(things)
                frames.append(as_frames(second.frames))
                boxes.append([(0, 0, 1, 1), *(t.box for t in things), *[(0, 0, 1, 1)] * spare])
                own = [_labels(clip, second.start, k) for k in (None, *(t.kind for t in things))]
                labels.append(own + [[(_NO_LABEL, _NO_LABEL)] * QUARTERS] * spare)
        self.frames, self.boxes = torch.stack(frames), torch.tensor(boxes).clamp(0, 1)
        self.labels = torch.tensor(labels)
        self.learned = len(frames) - len(frames) // 10
        self.held_out = torch.arange(self.learned, len(frames))


def _labels(clip: Clip, second: int, kind: str | None) -> list[tuple[int, int]]:
    """What this thing does in each quarter, or with no `kind`, whichever thing moves."""
    labels = []
    for quarter in range(QUARTERS):
        time, label = second + (quarter + 0.5) / QUARTERS, (0, _NO_LABEL)
        for event in clip.events:
            if event.start <= time < event.end and kind in (None, event.kind):
                motion = LABELS["motion"].index(f"{event.speed} {event.direction}")
                label = motion, LABELS["action"].index(event.action)
        labels.append(label)
    return labels


class MotionInTraining(nn.Module):
    """The network with a head for the labels, which is dropped once it has shaped the features."""

    def __init__(self, data: MotionClips) -> None:
        super().__init__()
        self.data, self.network = data, SmallC3d()
        self.sizes = [len(choices) for choices in LABELS.values()]
        self.head = nn.Sequential(
            nn.BatchNorm1d(WIDTH), nn.Linear(WIDTH, sum(self.sizes) * QUARTERS)
        )

    def guesses(
        self, rows: Int[Tensor, "batch"]
    ) -> dict[str, tuple[Float[Tensor, "boxes choices quarters"], Int[Tensor, "boxes quarters"]]]:
        """For each kind of label, the logits and the truth."""
        features = pool_boxes(self.network(self.data.frames[rows]), self.data.boxes[rows])
        logits = self.head(features.flatten(0, 1)).unflatten(1, (-1, QUARTERS)).split(self.sizes, 1)
        truths = self.data.labels[rows].flatten(0, 1).unbind(2)
        return dict(zip(LABELS, zip(logits, truths, strict=True), strict=True))

    def losses(self, rows: Int[Tensor, "batch"]) -> dict[str, Tensor]:
        return {name: F.cross_entropy(*pair) for name, pair in self.guesses(rows).items()}

    @torch.no_grad()
    def recalls(self) -> dict[str, float]:
        """For each label, the share of its held-out quarters in which it is the best guess."""
        return {
            label: float((logits.argmax(1)[truth == number] == number).float().mean())
            for name, (logits, truth) in self.guesses(self.data.held_out).items()
            for number, label in enumerate(LABELS[name])
            if (truth == number).any()
        }
