"""Videos as batches of tensors, for the models that lesson 08 defines in its own cells."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd
from jaxtyping import Bool, Float, Int
from torch import Tensor

from paragen_lite.captioners.base import Reader, Texts
from paragen_lite.course.loaders import ParagraphData
from paragen_lite.data.clips import Clip, read_events
from paragen_lite.data.records import Example
from paragen_lite.experiments import pairs, stages
from paragen_lite.experiments.inputs import Inputs
from paragen_lite.extensions.video.motion import count_seconds
from paragen_lite.extensions.video.video_set import VideoBatch, VideoReader
from paragen_lite.regions.extraction import RegionSet
from paragen_lite.regions.phrases import RegionReader
from paragen_lite.text import PAD, Vocabulary
from paragen_lite.toms.additions import Whitening
from paragen_lite.training.runs import Run

_WHITENING_VIDEOS = 200
_MOST_RATE = 1e-2  # the package's video models bear twice this, and the plain ones do not


class VideoRegions(NamedTuple):
    """What the generator is told of each video: the regions of all its seconds, in one row."""

    features: Float[Tensor, "batch regions features"]  # these three are as in lesson 04
    boxes: Float[Tensor, "batch regions 4"]
    phrases: Int[Tensor, "batch regions words"]
    time: Float[Tensor, "batch regions"]  # 0 is the video's start, and 1 its end
    box_motion: Float[Tensor, "batch regions motion"]  # in the region's box, during its second
    frame_motion: Float[Tensor, "batch seconds motion"]  # in the whole frame
    present: Bool[Tensor, "batch seconds"]  # False for the seconds that pad a short video

    @property
    def mask(self) -> Bool[Tensor, "batch regions"]:
        return self.phrases[..., 0] != PAD


class VideoData(ParagraphData):
    """Its regions are `VideoRegions`. With no motion network, the width `motion` is 0."""

    def __init__(self, inputs: Inputs) -> None:
        settings: Any = inputs.videos.motion_settings
        self.motion: int = settings["width"] if settings else 0
        self._whiten_box, self._whiten_frame = Whitening(self.motion), Whitening(self.motion)
        super().__init__(inputs)
        rate = min(self.training.learning_rate, _MOST_RATE)
        self.training = replace(self.training, learning_rate=rate)
        if self.motion:
            seen: VideoBatch = self._read(self.run.data.pictures[:_WHITENING_VIDEOS])
            self._whiten_box.measure(seen.motion[seen.mask].float())
            # Whitening is affine, so the mean of a video's whitened frames is then white too.
            self._whiten_frame.measure(seen.mean_motion)

    def read(self, pictures: Sequence[str]) -> VideoRegions:
        seen: VideoBatch = super().read(pictures)
        # Each second's first region is its whole frame.
        frames, present = (seen.by_second(part)[:, :, 0] for part in (seen.motion, seen.mask))
        motion = self._whiten_box(seen.motion), self._whiten_frame(frames)
        return VideoRegions(seen.features, seen.boxes, seen.phrases, seen.time, *motion, present)

    def _source(self, inputs: Inputs) -> tuple[Run, RegionSet, Reader]:
        run, videos = stages.video(inputs, 0, critics=()).stages[0], inputs.videos
        vocabulary, options = Vocabulary(run.config.vocabulary), run.config.generator
        frames = RegionReader(videos.store, pairs.phrase_bank(inputs), vocabulary, options.regions)
        return run, videos, VideoReader(frames, options.video.seconds, videos.motion_settings)


def attention_tables(
    written: Texts,
    videos: Sequence[Example],
    regions: VideoRegions,
    attention: Float[Tensor, "batch sentences regions"],
) -> list[pd.DataFrame]:
    """For each video, the weight that each sentence (a row) gives to each second (a column)."""
    tables = []
    for number, (sentences, video) in enumerate(zip(written, videos, strict=True)):
        mask = regions.mask[number]
        second = (regions.time[number, mask] * count_seconds(video)).long().numpy()
        weights = attention[number, : len(sentences)][:, mask].numpy()
        tables.append(pd.DataFrame(weights.T, second, sentences).groupby(level=0).sum().T)
    return tables


def attention_on_events(tables: Sequence[pd.DataFrame], clips: Sequence[Example]) -> dict[str, str]:
    """How often a true event's most attended second overlaps it, and how often any second does."""
    rows = []
    for table, clip in zip(tables, clips, strict=True):
        assert isinstance(clip.source, Clip)
        events = {event.fact: event for event in clip.source.events}
        for telling, weights in zip(read_events(" ".join(table.index)), table.values, strict=False):
            if event := events.get(telling.event or ()):
                during = (table.columns < event.end) & (table.columns + 1 > event.start)
                rows.append((during[weights.argmax()], during.mean()))
    shares = pd.DataFrame(rows, columns=["the most attended second", "a second at random"]).mean()
    return {str(name): f"{share:.0%}" for name, share in shares.fillna(0).items()}
