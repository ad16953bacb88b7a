"""What the generator is told of a video (section 4.6): each second's regions, and motion."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from paragen_lite.errors import UserError
from paragen_lite.regions.phrases import PhraseBank
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.regions.store import RegionStore
from paragen_lite.rtt_gan.inputs import PhrasedRegions, RegionReader
from paragen_lite.rtt_gan.settings import VideoSettings
from paragen_lite.text import Vocabulary
from paragen_lite.video.video_set import VideoSet, stored_seconds

_HELD_BYTES = 2**27  # of videos that are kept as they were put together


@dataclass(frozen=True)
class TimedRegions(PhrasedRegions):
    """The seconds' regions in one row, in the order of time."""

    second: Int[Tensor, "batch regions"]  # which of the seconds that are seen each is from
    rank: Int[Tensor, "batch regions"]  # its place among that second's regions
    time: Float[Tensor, "batch regions"]  # as a share of the video's length
    motion: Float[Tensor, "batch regions motion"]  # in its box, during its second
    mean_motion: Float[Tensor, "batch motion"]  # in the whole frame, over all seconds

    def by_second(self, values: Tensor) -> Tensor:
        """From (batch, regions, ...) to (batch, seconds, a second's regions, ...), with zeros."""
        video, at = self.mask.nonzero().T
        shape = len(values), int(self.second.max()) + 1, int(self.rank.max()) + 1
        places = video, self.second[video, at], self.rank[video, at]
        return values.new_zeros(shape + values.shape[2:]).index_put(places, values[video, at])

    def in_a_row(self, grid: Tensor) -> Tensor:
        """The way back from `by_second`."""
        return grid[torch.arange(len(grid), device=grid.device)[:, None], self.second, self.rank]


def spread_evenly(seconds: int, most: int) -> list[int]:
    """The middle second of each of `most` equal parts, or all if there are no more."""
    parts = min(seconds, most)
    return [(2 * part + 1) * seconds // (2 * parts) for part in range(parts)]


class VideoReader(RegionReader):
    def __init__(
        self,
        store: RegionStore,
        bank: PhraseBank,
        vocabulary: Vocabulary,
        regions: int,
        settings: VideoSettings,
    ) -> None:
        super().__init__(store, bank, vocabulary, regions)
        self._videos, self._seconds, self._room = store, settings.seconds, _HELD_BYTES
        self._motion = RegionStore(settings.motion) if settings.motion else None
        self._held: dict[str, list[Tensor]] = {}

    def stored(self, keys: Sequence[str]) -> TimedRegions:
        videos = [self._held.get(key) or self._video(key) for key in keys]
        return TimedRegions(*(pad_sequence(list(p), True) for p in zip(*videos, strict=True)))

    def _video(self, key: str) -> list[Tensor]:
        seconds = stored_seconds(self._videos, key)
        places = spread_evenly(len(seconds), self._seconds)
        seen = [seconds[place] for place in places]
        frames = super().stored(seen)
        second, rank = frames.mask.nonzero().T
        motion, mean = frames.features[..., :0], frames.features[0, 0, :0].clone()
        if self._motion:
            motion = self._motion.gather(seen, self._regions).features
            mean = self._motion.gather(seconds, regions=1).features[:, 0].float().mean(0)
        time = (torch.tensor(places) + 0.5) / len(seconds)
        parts = [part[second, rank] for part in vars(frames).values()]
        parts += [second, rank, time[second], motion[second, rank], mean]
        self._room -= sum(part.nbytes for part in parts)
        if self._room > 0:
            self._held[key] = parts
        return parts


def check_videos(settings: VideoSettings, regions: RegionSet) -> None:
    name = regions.dataset.name
    if not isinstance(regions, VideoSet):
        raise UserError(f"The model learned from videos, and {name} has still pictures.")
    if settings.motion and settings.motion != regions.motion_settings:
        given = regions.motion_settings["network"] if regions.motion_settings else "none"
        raise UserError(
            f"The model learned from the motion of {settings.motion['network']}, and {name} has "
            f"{given}. Give the --motion-weights that it was trained with."
        )
