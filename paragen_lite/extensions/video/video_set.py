"""Videos with the regions of each second, and the motion in those regions' boxes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from paragen_lite.cache import digest
from paragen_lite.data.clips import Clip
from paragen_lite.data.records import Dataset, Example, Skipped
from paragen_lite.data.videos import Video
from paragen_lite.errors import UserError
from paragen_lite.extensions.video.clip_motion import ClipMotion
from paragen_lite.extensions.video.motion import (
    POOLING_VERSION,
    MotionNetwork,
    as_frames,
    count_seconds,
    each_second,
    middle_frames,
    pool_boxes,
    spread_evenly,
)
from paragen_lite.regions.extraction import Extractor, RegionSet, only_writer, write_shards
from paragen_lite.regions.phrases import RegionReader
from paragen_lite.regions.store import Regions, RegionStore
from paragen_lite.text import PAD

_HELD_BYTES = 2**27  # of videos that a reader keeps as they were put together


def second_key(video: str, second: int) -> str:
    """A second is stored as a picture is. The video's own key has its middle frame."""
    return f"{video[:27]}-{second:04}"


def stored_seconds(store: Any, video: str) -> list[str]:
    return list(takewhile(store.__contains__, map(partial(second_key, video), count())))


class VideoSet(RegionSet):
    """To a model of pictures, it is the set of the videos' middle frames."""

    def __init__(
        self, dataset: Dataset, extractor: Extractor, network: MotionNetwork | None
    ) -> None:
        super().__init__(dataset, extractor)
        self.network, self.motion_settings = network, None
        # Drawn frames are so small that a call costs more than its arithmetic.
        self._batch = 16 if dataset.drawn else 2
        frames = partial(middle_frames, side=extractor.side)
        self._fill(self.store, "seconds", frames, self._find, extractor)
        if network:
            self.motion_settings = {**network.settings, "boxes": digest(extractor.settings)}
            self.motion_settings["pooling"] = POOLING_VERSION
            self._fill(
                RegionStore(self.motion_settings), "motion", self._frames, self._pool, network
            )

    @property
    def networks(self) -> dict[str, Tensor]:
        own = self.network.weights if isinstance(self.network, ClipMotion) else {}
        return super().networks | {f"motion.{name}": values for name, values in own.items()}

    def _find(self, keys: Sequence[str], frames: Sequence[Any]) -> list[Regions]:
        return self.extractor(frames)

    def _frames(self, example: Example) -> Iterator[Tensor]:
        assert self.network
        return (as_frames(second.frames) for second in each_second(example, self.network.side))

    def _pool(self, keys: Sequence[str], frames: Sequence[Tensor]) -> list[Regions]:
        assert self.network
        found = [self.store[key] for key in keys]
        boxes = pad_sequence([regions.boxes for regions in found], batch_first=True)
        pooled = pool_boxes(self.network(torch.stack(list(frames))), boxes)
        return [replace(r, features=p[: len(r.boxes)]) for r, p in zip(found, pooled, strict=True)]

    def _fill(
        self,
        store: RegionStore,
        label: str,
        decode: Callable[[Example], Iterable[Any]],
        compute: Callable[[Sequence[str], Sequence[Any]], list[Regions]],
        network: Extractor | MotionNetwork,
    ) -> None:
        """One second after another, in flat memory. A video that breaks off is skipped."""
        moving = [e for e in self.dataset.examples if isinstance(e.source, Video | Clip)]
        videos = dict(zip(self.keys(moving), moving, strict=True))
        faults: dict[str, str] = {}

        def missing() -> Iterator[tuple[str, Any]]:
            for video, example in videos.items():
                keys = [second_key(video, second) for second in range(count_seconds(example))]
                if not all(key in store for key in keys):
                    try:
                        seconds = zip(keys, decode(example), strict=True)
                        yield from (pair for pair in seconds if pair[0] not in store)
                    except UserError as error:
                        faults[video] = str(error)

        def compute_batch(batch: Sequence[tuple[str, Any]]) -> dict[str, Regions]:
            keys, inputs = zip(*batch, strict=True)
            return dict(zip(keys, compute(keys, inputs), strict=True))

        with only_writer(store, f"{label} {sorted(videos)}"):
            done = sum(len(stored_seconds(store, video)) for video in videos)
            progress = label, done, sum(map(count_seconds, videos.values()))
            write_shards(store, missing(), compute_batch, self._batch, network, *progress)
        self.skip([Skipped(name, faults[key]) for name, key in self._keys.items() if key in faults])


class VideoBatch(NamedTuple):
    """A RegionBatch of the seconds' regions in one row, in the order of time, and more."""

    features: Float[Tensor, "batch regions features"]
    boxes: Float[Tensor, "batch regions 4"]
    phrases: Int[Tensor, "batch regions words"]
    second: Int[Tensor, "batch regions"]  # which of the seconds that are seen each is from
    rank: Int[Tensor, "batch regions"]  # its place among that second's regions
    time: Float[Tensor, "batch regions"]  # as a share of the video's length
    motion: Float[Tensor, "batch regions motion"]  # in its box, during its second
    mean_motion: Float[Tensor, "batch motion"]  # in the whole frame, over all seconds

    @property
    def mask(self) -> Bool[Tensor, "batch regions"]:
        return self.phrases[..., 0] != PAD

    def select(self, videos: slice | Tensor) -> "VideoBatch":
        return VideoBatch(*(part[videos] for part in self))

    def by_second(self, values: Tensor) -> Tensor:
        """From (batch, regions, ...) to (batch, seconds, a second's regions, ...), with zeros."""
        video, at = self.mask.nonzero().T
        shape = len(values), int(self.second.max()) + 1, int(self.rank.max()) + 1
        places = video, self.second[video, at], self.rank[video, at]
        return values.new_zeros(shape + values.shape[2:]).index_put(places, values[video, at])

    def in_a_row(self, grid: Tensor) -> Tensor:
        """The way back from `by_second`."""
        return grid[torch.arange(len(grid), device=grid.device)[:, None], self.second, self.rank]


class VideoReader:
    """Of a video that has more than `seconds`, it reads so many, evenly spread."""

    def __init__(
        self, frames: RegionReader, seconds: int, motion: Mapping[str, object] | None
    ) -> None:
        self._frames, self._seconds, self._room = frames, seconds, _HELD_BYTES
        self._motion = RegionStore(motion) if motion else None
        self._held: dict[str, list[Tensor]] = {}

    def __call__(self, keys: Sequence[str]) -> VideoBatch:
        videos = [self._held.get(key) or self._video(key) for key in keys]
        return VideoBatch(*(pad_sequence(list(p), True) for p in zip(*videos, strict=True)))

    def _video(self, key: str) -> list[Tensor]:
        seconds = stored_seconds(self._frames.store, key)
        places = spread_evenly(len(seconds), self._seconds)
        seen = [seconds[place] for place in places]
        frames = self._frames(seen)
        second, rank = frames.mask.nonzero().T
        motion, mean = frames.features[..., :0], frames.features[0, 0, :0].clone()
        if self._motion:
            motion = self._motion.gather(seen, self._frames.regions).features
            mean = self._motion.gather(seconds, regions=1).features[:, 0].float().mean(0)
        time = (torch.tensor(places) + 0.5) / len(seconds)
        parts = [part[second, rank] for part in frames]
        parts += [second, rank, time[second], motion[second, rank], mean]
        self._room -= sum(part.nbytes for part in parts)
        if self._room > 0:
            self._held[key] = parts
        return parts
