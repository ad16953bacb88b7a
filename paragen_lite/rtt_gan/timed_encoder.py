"""A video's v_j: what a region shows, where and when it is, and perhaps how it moves."""

import math

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from paragen_lite.rtt_gan.encoder import RegionEncoder
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.rtt_gan.settings import VideoSettings
from paragen_lite.rtt_gan.timed_inputs import TimedRegions
from paragen_lite.toms.lstm import Whitening

_WAVES = 4
_LEAST_LIKENESS, _SHARPNESS = 0.4, 10.0  # of cosines between regions


def describe_times(time: Float[Tensor, "*regions"]) -> Float[Tensor, "*regions 9"]:
    """The time, and waves of it, with which "a little later" is a linear map."""
    angles = time[..., None] * torch.arange(1, _WAVES + 1, device=time.device) * math.pi
    return torch.cat([4 * time[..., None] - 2, 1.4 * angles.sin(), 1.4 * angles.cos()], -1)


def follow(
    looks: Float[Tensor, "batch seconds regions features"],
    values: Float[Tensor, "batch seconds regions width"],
    there: Bool[Tensor, "batch seconds regions"],
    later: int,
) -> Float[Tensor, "batch seconds regions width"]:
    """The value of what looks most like each region, `later` seconds on, or zeros if none does."""
    others, values, there = (
        F.pad(part, (0, 0) * (part.ndim - 2) + (-later, later)) for part in (looks, values, there)
    )
    likeness = (looks @ others.mT).masked_fill(~there[:, :, None], -torch.inf)
    weights = (_SHARPNESS * F.pad(likeness, (0, 1), value=_LEAST_LIKENESS)).softmax(3)
    return weights[..., :-1] @ values


class Context(nn.Module):
    """Ours: an event outlasts a second, so each region learns what came before and after it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.seconds_rnn = nn.GRU(width, width // 2, batch_first=True, bidirectional=True)
        self.track = nn.Linear(3 * width, width)

    def forward(self, v: Tensor, looks: Tensor, regions: TimedRegions) -> Tensor:
        there = regions.by_second(regions.mask)
        means = regions.by_second(v).sum(2) / there.sum(2, keepdim=True).clamp(min=1)
        # Packed, or the backward pass over a short video would begin in the padding.
        packed = pack_padded_sequence(means, there[..., 0].sum(1).cpu(), True, False)
        seconds, _ = pad_packed_sequence(self.seconds_rnn(packed)[0], batch_first=True)
        v = v + seconds.take_along_dim(regions.second[..., None], 1)
        grids = regions.by_second(F.normalize(looks, dim=2)), regions.by_second(v), there
        around = [regions.in_a_row(follow(*grids, later)) for later in (-1, 1)]
        return v + self.track(torch.cat([v, *around], 2)).relu()


class TimedEncoder(RegionEncoder):
    def __init__(self, features: int, width: int, dropout: float, video: VideoSettings) -> None:
        super().__init__(features, width, dropout)
        self.video, self.when = video, nn.Linear(1 + 2 * _WAVES, width)
        if video.motion:
            motion = video.motion["width"]
            self.whiten_motion, self.whiten_mean = Whitening(motion), Whitening(motion)
            if video.motion_by_second:
                self.how = nn.Linear(motion, width)
            if video.pools_motion:
                self.pool = nn.Sequential(nn.Dropout(dropout), nn.Linear(motion, width))
        self.context = Context(width) if video.context else None

    def measure_motion(self, training: TimedRegions) -> None:
        self.whiten_motion.measure(training.motion[training.mask])
        self.whiten_mean.measure(training.mean_motion)

    def forward(self, regions: PhrasedRegions) -> Float[Tensor, "batch regions width"]:
        assert isinstance(regions, TimedRegions)
        summed = self.what_and_where(regions) + self.when(describe_times(regions.time))
        if self.video.motion_by_second:
            summed = summed + self.how(self.whiten_motion(regions.motion))
        v = self.norm(summed.relu())
        return self.context(v, self.whiten(regions.features), regions) if self.context else v

    def pooled_motion(self, regions: TimedRegions) -> Float[Tensor, "batch width"]:
        """The paper's motion: one vector for the whole video."""
        return self.pool(self.whiten_mean(regions.mean_motion))
