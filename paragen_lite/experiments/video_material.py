"""What the paragraph models learn from, where the pictures move."""

import copy
from functools import cached_property
from pathlib import Path

from paragen_lite.cache import digest
from paragen_lite.data.records import Dataset
from paragen_lite.errors import UserError
from paragen_lite.experiments.extractors import extract_videos, motion_network
from paragen_lite.experiments.rtt_material import Material, as_paragraphs
from paragen_lite.experiments.rtt_profiles import RttProfile, for_videos
from paragen_lite.text import split_sentences
from paragen_lite.video.motion import MotionNetwork
from paragen_lite.video.video_set import VideoSet


class VideoMaterial(Material):
    """A plain Material of the same data set has the videos' middle frames only."""

    def __init__(
        self,
        dataset: Dataset,
        profile: str,
        corpus: str | Path | None = None,
        init_from: str | Path | None = None,
        motion_weights: str | Path | None = None,
    ) -> None:
        if not dataset.moving:
            raise UserError(f"{dataset.name} has no videos. Leave out --motion-weights.")
        super().__init__(dataset, profile, corpus, init_from=init_from)
        if not dataset.drawn:  # bad weights are refused now; the clips' own network can wait
            self.motion = motion_network(dataset, profile, motion_weights)

    @cached_property
    def motion(self) -> MotionNetwork | None:
        return motion_network(self.dataset, self.profile, None)

    def without_motion(self) -> "VideoMaterial":
        other = copy.copy(self)
        vars(other).pop("regions", None)
        other.motion = None
        return other

    def _adapted(self, settings: RttProfile) -> RttProfile:
        texts = (p for e in self.dataset.split("train") for p in as_paragraphs(e).paragraphs)
        longest = max(len(split_sentences(text)) for text in texts)
        return for_videos(settings, self.profile, self.dataset.drawn, longest)

    @property
    def motion_digest(self) -> str:
        return digest(self.motion and self.motion.settings)

    def digests(self) -> dict[str, str]:
        return super().digests() | {"motion_weights": self.motion_digest}

    @cached_property
    def regions(self) -> VideoSet:
        return self._fit_to_start(extract_videos(self.dataset, self.profile, self.motion))
