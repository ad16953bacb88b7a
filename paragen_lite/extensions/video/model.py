"""RTT-GAN for videos: a region also knows when it is and how it moves, and plans see motion."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from paragen_lite.captioners.base import Reader, to_device
from paragen_lite.captioners.paragraphs import (
    ParagraphCaptioner,
    ParagraphConfig,
    build_planner,
    build_word_rnn,
)
from paragen_lite.data.records import Dataset
from paragen_lite.decoding import State
from paragen_lite.errors import UserError
from paragen_lite.extensions.video.clip_motion import ClipMotion
from paragen_lite.extensions.video.motion import MotionNetwork, PretrainedMotion
from paragen_lite.extensions.video.video_set import VideoBatch, VideoReader, VideoSet
from paragen_lite.regions.extraction import Extractor, RegionSet
from paragen_lite.regions.phrases import RegionReader
from paragen_lite.regions.store import RegionSource
from paragen_lite.rtt_gan.additions import GeneratorOptions, OurGenerator, WhitenedEncoder
from paragen_lite.rtt_gan.generator import Attention, PhraseWords, Plan, Planner, box_features
from paragen_lite.toms.additions import Whitening

_WAVES = 4
_LEAST_LIKENESS, _SHARPNESS = 0.4, 10.0  # of cosines between regions
_WHITENING_VIDEOS = 200


@dataclass(frozen=True)
class VideoOptions:
    seconds: int  # of a longer video, so many are seen, evenly spread
    motion: Mapping[str, Any] | None = None  # its store's settings; None: no motion
    motion_by_second: bool = False  # each region has its own, beside the video's mean
    h_rnn: bool = False  # no plan attends; each word does, to the regions and not their phrases
    context: bool = False  # ours: a region knows of the seconds around it


@dataclass(frozen=True, kw_only=True)
class VideoGeneratorOptions(GeneratorOptions):
    video: VideoOptions  # `regions` then counts those of one second


@dataclass(frozen=True)
class VideoConfig(ParagraphConfig):
    generator: VideoGeneratorOptions


def time_features(time: Float[Tensor, "*regions"]) -> Float[Tensor, "*regions 9"]:
    """The time, and sinusoids of it, with which "a little later" is a linear map."""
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

    def forward(self, v: Tensor, looks: Tensor, regions: VideoBatch) -> Tensor:
        there = regions.by_second(regions.mask)
        means = regions.by_second(v).sum(2) / there.sum(2, keepdim=True).clamp(min=1)
        # Packed, or the backward pass over a short video would begin in the padding.
        packed = pack_padded_sequence(means, there[..., 0].sum(1).cpu(), True, False)
        # It has no dropout, and in eval mode cuDNN would refuse it a gradient.
        self.seconds_rnn.train(torch.is_grad_enabled())
        seconds, _ = pad_packed_sequence(self.seconds_rnn(packed)[0], batch_first=True)
        v = v + seconds.take_along_dim(regions.second[..., None], 1)
        grids = regions.by_second(F.normalize(looks, dim=2)), regions.by_second(v), there
        around = [regions.in_a_row(follow(*grids, later)) for later in (-1, 1)]
        return v + self.track(torch.cat([v, *around], 2)).relu()


class VideoEncoder(WhitenedEncoder):
    """A video's v_j: what a region shows, where and when it is, and perhaps how it moves."""

    def __init__(self, features: int, options: VideoGeneratorOptions) -> None:
        super().__init__(features, options)
        video = options.video
        self.when, self.how = nn.Linear(1 + 2 * _WAVES, options.region), None
        if video.motion:
            self.whiten_motion = Whitening(video.motion["width"])
            if video.motion_by_second:
                self.how = nn.Linear(video.motion["width"], options.region)
        self.context = Context(options.region) if video.context else None

    def forward(self, regions: Any) -> Float[Tensor, "batch regions region"]:
        looks = self.whiten(regions.features)
        v = self.what(looks) + self.where(box_features(regions.boxes))
        v = v + self.when(time_features(regions.time))
        if self.how:
            v = v + self.how(self.whiten_motion(regions.motion))
        v = self.norm(v.relu())
        return self.context(v, looks, regions) if self.context else v


class MotionPlanner(Planner):
    """Section 4.6: the whole video's mean motion enters visual attention and the sentence RNN."""

    def __init__(self, options: GeneratorOptions, motion: int) -> None:
        super().__init__(options)
        self.shortcut, region = options.shortcuts, options.region
        self.whiten_mean = Whitening(motion)
        self.pool = nn.Sequential(nn.Dropout(options.region_dropout), nn.Linear(motion, region))
        self.attention = Attention(region, query=options.paragraph + options.sentence + region)
        inputs = 2 * region + self.shortcut * options.paragraph
        self.sentence_rnn = nn.LSTMCell(inputs, options.sentence)

    def start(self, v: Float[Tensor, "batch regions region"], regions: Any) -> State:
        return *super().start(v, regions), self.pool(self.whiten_mean(regions.mean_motion))

    def step(self, previous: Float[Tensor, "batch embed"], state: State) -> tuple[Plan, State]:
        h_p, c_p, h_s, c_s, v, mask, motion = state
        h_p, c_p = self.paragraph_rnn(self.norm(previous), (h_p, c_p))
        f_v, a = self.attention(v, torch.cat([h_p, h_s, motion], 1), log_prior=mask.log())
        inputs = [f_v, h_p, motion] if self.shortcut else [f_v, motion]
        h_s, c_s = self.sentence_rnn(torch.cat(inputs, 1), (h_s, c_s))
        return Plan(h_s, self.stop(h_s)[:, 0], a), (h_p, c_p, h_s, c_s, v, mask, motion)


class HRnnPlanner(nn.Module):
    """h-RNN (Yu et al., 2016): an LSTM reads the sentence before, and attends to nothing."""

    def __init__(self, options: GeneratorOptions) -> None:
        super().__init__()
        self.norm, self.pool_norm = nn.LayerNorm(options.embed), nn.LayerNorm(options.region)
        self.topic_rnn = nn.LSTMCell(options.embed + options.region, options.sentence)
        self.stop = nn.Linear(options.sentence, 1)

    def start(self, v: Float[Tensor, "batch regions region"], regions: VideoBatch) -> State:
        evenly = regions.mask / regions.mask.sum(1, keepdim=True)
        mean = self.pool_norm((evenly[..., None] * v).sum(1))  # or STOP would be blind
        zeros = v.new_zeros(len(v), self.topic_rnn.hidden_size)
        return zeros, zeros, mean, evenly

    def step(self, previous: Float[Tensor, "batch embed"], state: State) -> tuple[Plan, State]:
        h_s, c_s, mean, evenly = state
        h_s, c_s = self.topic_rnn(torch.cat([self.norm(previous), mean], 1), (h_s, c_s))
        return Plan(h_s, self.stop(h_s)[:, 0], evenly), (h_s, c_s, mean, evenly)


class HRnnGenerator(OurGenerator):
    def encode(self, regions: Any) -> tuple[Tensor, PhraseWords]:
        """Its words attend to the regions themselves, which so take the phrases' place."""
        assert self.tag
        v = self.encoder(regions)
        numbers = torch.arange(v.size(1), device=v.device).expand(len(v), -1)
        return v, PhraseWords(self.tag(v), regions.phrases[..., 0], numbers)


class VideoCaptioner(ParagraphCaptioner):
    kind, config_type = "video", VideoConfig
    config: VideoConfig

    @property
    def video(self) -> VideoOptions:
        return self.config.generator.video

    def build_generator(self) -> nn.Module:
        options, motion = self.config.generator, self.video.motion
        encoder = VideoEncoder(self.config.features, options)
        word_rnn = build_word_rnn(len(self.vocabulary), options)
        if self.video.h_rnn:
            return HRnnGenerator(encoder, HRnnPlanner(options), word_rnn, options)
        planner = MotionPlanner(options, motion["width"]) if motion else build_planner(options)
        return OurGenerator(encoder, planner, word_rnn, options)

    def reader(self, store: RegionSource) -> Reader:
        regions = self.config.generator.regions
        frames = RegionReader(store, self.phrase_bank, self.vocabulary, regions)
        return VideoReader(frames, self.video.seconds, self.video.motion)

    def prepare(self, store: RegionSource, pictures: Sequence[str], words: Tensor) -> None:
        super().prepare(store, pictures, words)
        if self.video.motion:
            videos = to_device(self.reader(store)(pictures[:_WHITENING_VIDEOS]), self.device)
            self.generator.encoder.whiten_motion.measure(videos.motion[videos.mask])
            if isinstance(self.generator.planner, MotionPlanner):
                self.generator.planner.whiten_mean.measure(videos.mean_motion)

    def reads(self, regions: RegionSet) -> bool:
        if not isinstance(regions, VideoSet):
            return False
        return super().reads(regions) and self.video.motion in (None, regions.motion_settings)

    def own_regions(self, regions: RegionSet, examples: Sequence[Any]) -> RegionSet:
        dataset = regions.dataset
        if self.video.motion and not (dataset.drawn or self.reads(regions)):
            self._extractor_of_videos(dataset)  # which refuses a graver mismatch first
            self._refuse_motion(dataset, getattr(regions, "network", None))  # we lack its weights
        return super().own_regions(regions, examples)

    def _extractor_of_videos(self, dataset: Dataset) -> Extractor:
        if not dataset.moving:
            raise UserError(
                f"The model learned from videos, and {dataset.name} has still pictures."
            )
        return self.extractor_for(dataset)

    def extract(self, dataset: Dataset, motion_weights: str | Path | None = None) -> VideoSet:
        """`motion_weights` is as in `paragen_lite.extract`."""
        extractor, wanted = self._extractor_of_videos(dataset), self.video.motion
        if not wanted:
            return VideoSet(dataset, extractor, None)
        network: MotionNetwork | None
        if dataset.drawn:
            network = self.small_network(ClipMotion, "motion.", wanted)
        else:
            network = PretrainedMotion(motion_weights)
        if not network or network.settings["network"] != wanted["network"]:
            self._refuse_motion(dataset, network)
        return VideoSet(dataset, extractor, network)

    def _refuse_motion(self, dataset: Dataset, network: MotionNetwork | None) -> None:
        assert self.video.motion
        raise UserError(
            f"The model learned from the motion of {self.video.motion['network']}, and "
            f"{dataset.name} has {network.settings['network'] if network else 'none'}. "
            "Give the --motion-weights that it was trained with."
        )
