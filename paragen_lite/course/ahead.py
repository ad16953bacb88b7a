"""Later lessons' models, trained on a core that the running lesson leaves idle.

A lesson scores and draws on one core for about a third of its time. The cache's locks keep the two
processes from doing a run twice, and a run gives the same weights whichever of them does it.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import torch

from paragen_lite.course.places import environment
from paragen_lite.data.drawn import SCENES
from paragen_lite.data.readers import clips_for_profile, load_for_profile
from paragen_lite.training.processes import worker_pool

TRAINED_AHEAD = ("07", "08", "09")
# A thread that spins while its partner waits for a busy core makes decoding 30 times as slow.
_SHARING_CORES = {"OMP_WAIT_POLICY": "PASSIVE"}


@contextmanager
def training_ahead(
    lessons: Sequence[str], profile: str, seeds: int, inputs: Mapping[str, Any]
) -> Iterator[Future[None]]:
    """On scenes, until the block ends. A failure is left for the lesson to meet and report."""
    one_quiet_process = {"LOKY_MAX_CPU_COUNT": "1", "TQDM_DISABLE": "1"}
    with worker_pool(1, 10, one_quiet_process) as pool, environment(_SHARING_CORES):
        yield pool.submit(_train, lessons, profile, seeds, inputs)


def _train(lessons: Sequence[str], profile: str, seeds: int, inputs: Mapping[str, Any]) -> None:
    if sys.platform != "win32":
        os.nice(19)
    # 250 MB of modules, which the process that runs the lessons need not hold.
    from paragen_lite.experiments import claims, rtt_tables, tables
    from paragen_lite.experiments.inputs import read_inputs

    scenes = read_inputs(load_for_profile(SCENES, profile), profile, **inputs)
    if "07" in lessons:
        claims.train_study(scenes, claims.study_rows(scenes), range(seeds))
    if "08" in lessons:
        clips = read_inputs(clips_for_profile(profile), profile)
        tables.train_rows(clips, rtt_tables.table4(clips, "test"), range(seeds))
    if "09" in lessons:
        rows = rtt_tables.beyond(scenes, "test") + rtt_tables.unpaired(scenes, "test")
        models = tables.train_rows(scenes, rows, range(seeds))
        torch.set_num_threads(1)
        tables.write_rows(rows, models)
