"""Later lessons' models, trained on a core that the running lesson leaves idle.

A lesson scores and draws on one core for about a third of its time. The cache's locks keep the two
processes from doing a run twice, and a run gives the same weights whichever of them does it.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager

from paragen_lite.course.places import environment
from paragen_lite.experiments.workers import worker_pool

TRAINED_AHEAD = ("07", "08", "09")
# A thread that spins while its partner waits for a busy core makes decoding 30 times as slow.
_SHARING_CORES = {"OMP_WAIT_POLICY": "PASSIVE"}


@contextmanager
def training_ahead(
    lessons: Sequence[str], profile: str, seeds: int, inputs: Mapping[str, str]
) -> Iterator[Future[None]]:
    """On scenes, until the block ends. A failure is left for the lesson to meet and report."""
    one_quiet_process = {"LOKY_MAX_CPU_COUNT": "1", "TQDM_DISABLE": "1"}
    with worker_pool(1, 10, one_quiet_process) as pool, environment(_SHARING_CORES):
        yield pool.submit(_train, lessons, profile, seeds, inputs)


def _train(lessons: Sequence[str], profile: str, seeds: int, inputs: Mapping[str, str]) -> None:
    if sys.platform != "win32":
        os.nice(19)
    from paragen_lite.course.ahead_jobs import train_for  # 250 MB that the runner need not hold

    train_for(lessons, profile, seeds, inputs)
