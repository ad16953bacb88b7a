"""Videos with the regions of each second, and the motion in those regions' boxes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from paragen_lite.cache import digest
from paragen_lite.data.records import Dataset, Example, Skipped
from paragen_lite.errors import UserError
from paragen_lite.regions.extraction import Extractor, only_writer, write_shards
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.regions.store import Regions, RegionStore
from paragen_lite.video import motion as pooling
from paragen_lite.video.frames import count_seconds, each_second, middle_frames
from paragen_lite.video.motion import MotionNetwork, as_frames, pool_boxes


def second_key(video: str, second: int) -> str:
    """A second is stored as a picture is. The video's own key has its middle frame."""
    return f"{video[:27]}-{second:04}"


def stored_seconds(store: RegionStore, video: str) -> list[str]:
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
        self._fill(self.store, "seconds", partial(middle_frames, side=extractor.side), self._find)
        if network:
            self.motion_settings = {**network.settings, "boxes": digest(extractor.settings)}
            self.motion_settings["pooling"] = digest(pooling)
            self._fill(RegionStore(self.motion_settings), "motion", self._frames, self._pool)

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
    ) -> None:
        """One second after another, in flat memory. A video that breaks off is skipped."""
        videos = dict(zip(self.keys(self.dataset.examples), self.dataset.examples, strict=True))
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
            write_shards(store, missing(), compute_batch, self._batch, *progress)
        self.skip([Skipped(name, faults[key]) for name, key in self._keys.items() if key in faults])
