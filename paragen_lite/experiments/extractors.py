"""The extractor and the motion network that a data set needs."""

import logging
from pathlib import Path

from paragen_lite.data.records import Dataset
from paragen_lite.errors import UserError
from paragen_lite.experiments.drawn_networks import clip_motion, scene_extractor
from paragen_lite.experiments.profiles import choose_profile
from paragen_lite.regions.extraction import Extractor
from paragen_lite.regions.given import GivenRegions
from paragen_lite.regions.photos import PhotoExtractor
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.video.motion import MotionNetwork
from paragen_lite.video.pretrained import NoMotionWeights, PretrainedMotion
from paragen_lite.video.video_set import VideoSet

log = logging.getLogger(__name__)


def extract(
    dataset: Dataset, *, profile: str = "lite", motion_weights: str | Path | None = None
) -> RegionSet:
    """The regions of every readable picture. Only what the store lacks is computed.

    A video has regions and motion for each second. `motion_weights` is a folder with R3D-18's, in
    place of a download. If neither can be had, a warning says that there is no motion.
    """
    if dataset.moving:
        return extract_videos(dataset, profile, motion_network(dataset, profile, motion_weights))
    if motion_weights:
        raise UserError(f"{dataset.name} has no videos. Leave out --motion-weights.")
    return extract_pictures(dataset, profile)


def motion_network(
    dataset: Dataset, profile: str, weights: str | Path | None
) -> MotionNetwork | None:
    if dataset.drawn:
        return clip_motion(choose_profile(profile, dataset).motion)[0]
    try:
        return PretrainedMotion(weights)
    except NoMotionWeights as error:
        log.warning("%s We go on with the frames alone, and no motion.", error)
        return None


def extract_videos(dataset: Dataset, profile: str, network: MotionNetwork | None) -> VideoSet:
    return VideoSet(dataset, choose_extractor(dataset, profile), network)


def extract_pictures(dataset: Dataset, profile: str) -> RegionSet:
    """Of a video, only the middle frame."""
    return RegionSet(dataset, choose_extractor(dataset, profile))


def choose_extractor(dataset: Dataset, profile: str) -> Extractor:
    if not dataset.examples:
        raise UserError(f"{dataset.name} has no usable picture. `paragen-lite inspect` says why.")
    if dataset.regions:
        return GivenRegions(dataset.regions)
    recipe = choose_profile(profile, dataset).encoder
    return scene_extractor(recipe) if dataset.drawn else PhotoExtractor()
