"""Later lessons' models, trained on a core that the running lesson leaves idle.

A lesson scores and draws on one core for about a third of its time. The cache's locks keep the two
processes from doing a run twice, and a run gives the same weights whichever of them does it.
"""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from unittest.mock import patch

import torch

from paragen_lite.data.drawn import SCENES
from paragen_lite.experiments.beyond import train_beyond, write_beyond
from paragen_lite.experiments.profiles import clips_for_profile, load_for_profile
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_table4 import train_table4
from paragen_lite.experiments.study import Study
from paragen_lite.experiments.text_only_table import train_unpaired, write_unpaired
from paragen_lite.experiments.video_material import VideoMaterial
from paragen_lite.experiments.workers import worker_pool

# A thread that spins while its partner waits for a busy core makes decoding 30 times as slow.
_SHARING_CORES = {"OMP_WAIT_POLICY": "PASSIVE"}


def _beyond(material: Material, seeds: Sequence[int]) -> None:
    models = train_beyond(material, seeds)
    torch.set_num_threads(1)
    write_beyond(*models, material, material.split("test"))
    write_unpaired(train_unpaired(material, seeds), material)


def _videos(material: Material, seeds: Sequence[int]) -> None:
    train_table4(VideoMaterial(clips_for_profile(material.profile), material.profile), seeds)


TRAINING: dict[str, Callable[[Material, Sequence[int]], object]] = {
    "07": Study,
    "08": _videos,
    "09": _beyond,
}


@contextmanager
def training_ahead(
    lessons: Sequence[str], profile: str, seeds: int, inputs: Mapping[str, str]
) -> Iterator[Future[None]]:
    """On scenes, until the block ends. A failure is left for the lesson to meet and report."""
    one_quiet_process = {"LOKY_MAX_CPU_COUNT": "1", "TQDM_DISABLE": "1"}
    with worker_pool(1, 10, one_quiet_process) as pool, patch.dict(os.environ, _SHARING_CORES):
        yield pool.submit(_train, lessons, profile, seeds, inputs)


def _train(lessons: Sequence[str], profile: str, seeds: int, inputs: Mapping[str, str]) -> None:
    if sys.platform != "win32":
        os.nice(19)
    material = Material(load_for_profile(SCENES, profile), profile, **inputs)
    for lesson in lessons:
        TRAINING[lesson](material, range(seeds))
