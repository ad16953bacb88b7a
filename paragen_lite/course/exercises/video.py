"""Lesson 08's exercises: RTT-GAN for video. `extensions/video/model.py` has more options."""

from collections.abc import Iterator
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from paragen_lite.course.checks import Case, Exercise, build, randn
from paragen_lite.course.video_data import VideoRegions
from paragen_lite.decoding import State
from paragen_lite.extensions.video.model import time_features
from paragen_lite.rtt_gan import generator as rtt
from paragen_lite.text import PAD

# No two widths are alike, so that a mix-up shows.
_SIZES = rtt.GeneratorConfig(region=6, embed=4, paragraph=3, sentence=7)
_FEATURES, _MOTION = 8, 5


class TimedEncoder(rtt.RegionEncoder):
    """Gives a video's v_j: what a region shows, where it is, and when."""

    def __init__(self, features: int, config: rtt.GeneratorConfig) -> None:
        super().__init__(features, config)  # which makes `what`, `where` and `norm`
        self.when = nn.Linear(9, config.region)

    def summed(self, regions: VideoRegions) -> Float[Tensor, "batch regions region"]:
        v = self.what(regions.features) + self.where(rtt.box_features(regions.boxes))
        return v + self.when(time_features(regions.time))

    def forward(self, regions: Any) -> Float[Tensor, "batch regions region"]:
        return self.norm(self.summed(regions).relu())


def pooled_motion(
    motion: Float[Tensor, "batch seconds motion"], present: Bool[Tensor, "batch seconds"]
) -> Float[Tensor, "batch motion"]:
    """Section 4.6: each video's mean motion, over the seconds that it has."""
    return (motion * present[..., None]).sum(1) / present.sum(1, keepdim=True)


class PooledPlanner(rtt.Planner):
    """Section 4.6: the video's mean motion enters visual attention and the sentence RNN."""

    def __init__(self, config: rtt.GeneratorConfig, motion: int) -> None:
        super().__init__(config)  # which makes `norm`, `paragraph_rnn` and `stop`
        width = config.region
        self.project = nn.Sequential(nn.Dropout(config.region_dropout), nn.Linear(motion, width))
        self.attention = rtt.Attention(width, query=config.paragraph + config.sentence + width)
        self.sentence_rnn = nn.LSTMCell(2 * width, config.sentence)

    def start(self, v: Float[Tensor, "batch regions region"], regions: Any) -> State:
        m = self.project(pooled_motion(regions.frame_motion, regions.present))
        return *super().start(v, regions), m

    def step(self, previous: Float[Tensor, "batch embed"], state: State) -> tuple[rtt.Plan, State]:
        """Plans one sentence. `previous` is the embedding of the sentence before it."""
        h_p, c_p, h_s, c_s, v, mask, m = state
        h_p, c_p = self.paragraph_rnn(self.norm(previous), (h_p, c_p))
        f_v, a = self.attention(v, torch.cat([h_p, h_s, m], 1), mask.log())
        h_s, c_s = self.sentence_rnn(torch.cat([f_v, m], 1), (h_s, c_s))
        return rtt.Plan(h_s, self.stop(h_s)[:, 0], a), (h_p, c_p, h_s, c_s, v, mask, m)


def _regions() -> VideoRegions:
    """The first video has three seconds of one region each, and the second has two."""
    phrases = torch.tensor([[[4], [5], [6]], [[7], [8], [PAD]]])
    seen = randn(2, 3, _FEATURES), torch.rand(2, 3, 4).sort().values, phrases, torch.rand(2, 3)
    return VideoRegions(*seen, randn(2, 3, _MOTION), randn(2, 3, _MOTION), phrases[..., 0] != PAD)


def _time_features(answer: Any) -> Iterator[Case]:
    hint = "First 4τ - 2, then the four sines, then the four cosines, and those eight times 1.4."
    yield Case("the start of a video", answer, torch.zeros(1), hint=hint)
    hint = "The angles are π, 2π, 3π and 4π times τ."
    yield Case("three times", answer, torch.rand(3), hint=hint)
    hint = "Add the new axis last, and join along the last."
    yield Case("a batch", answer, torch.rand(2, 3), hint=hint)


def _timed_encoder(answer: Any) -> Iterator[Case]:
    encoder = build(answer, _FEATURES, _SIZES)
    hint = "`when` reads time_features. Add the three terms, with no ReLU and no norm."
    yield Case("summed", encoder.summed, _regions(), hint=hint)


def _pooled_motion(answer: Any) -> Iterator[Case]:
    for about, present, hint in (
        ("one video", [[1, 1, 1]], "Take the mean over the seconds, which are axis 1."),
        ("a padded video", [[1, 1, 0]], "Neither add nor count the padding. It is not zeros."),
        ("videos of three lengths", [[1, 1, 1], [1, 0, 0], [1, 1, 0]], "Each has its own length."),
    ):
        mask = torch.tensor(present).bool()
        yield Case(about, answer, randn(*mask.shape, _MOTION), mask, hint=hint)


def _pooled_planner(answer: Any) -> Iterator[Case]:
    planner = build(answer, _SIZES, _MOTION)
    for about, mask, hint in (
        ("one video", torch.ones(1, 3), "Follow each line of the table. `stop` is a logit."),
        ("a batch with padding", _regions().mask, "Attention takes the mask's log."),
    ):
        rows = len(mask)
        memory = randn(rows, 3), randn(rows, 3), randn(rows, 7), randn(rows, 7)
        state = *memory, randn(rows, 3, 6), mask.bool(), randn(rows, 6)
        hint += " The result is (Plan, state), with the new h and c of both LSTMs."
        yield Case(about, planner.step, randn(rows, 4), state, hint=hint)


EXERCISES = [
    Exercise(time_features, _time_features),
    Exercise(TimedEncoder, _timed_encoder),
    Exercise(pooled_motion, _pooled_motion),
    Exercise(PooledPlanner, _pooled_planner),
]
