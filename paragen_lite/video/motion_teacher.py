"""What the small C3D learns from: clips of its own, with a label for each quarter of a second."""

from itertools import product
from random import Random

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.data.clips import SPEEDS, Clip, in_view, invent_clip
from paragen_lite.data.records import Example
from paragen_lite.video.frames import MIDDLE, each_second
from paragen_lite.video.motion import as_frames, pool_boxes
from paragen_lite.video.small_c3d import QUARTERS, SIDE, WIDTH, SmallC3d

LABELS = {
    "motion": ("still", *map(" ".join, product(SPEEDS, ("left", "right")))),
    "action": ("enters", "moves", "meets", "leaves"),
}
_BOXES = 4  # the whole frame, and three things at most
_NO_LABEL = -100  # which cross-entropy passes over


class MotionClips:
    """The last tenth of the seconds is held out, to choose the best epoch."""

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
