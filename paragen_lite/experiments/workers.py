"""Training processes that end with their block, also in the middle of a job."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import BrokenProcessPool
from tqdm import tqdm

from paragen_lite.errors import UserError


@contextmanager
def worker_pool(
    count: int, idle_seconds: float, env: dict[str, str] | None = None
) -> Iterator[ProcessPoolExecutor]:
    """A worker also ends after `idle_seconds` without a job, as when its parent was killed."""
    pool = ProcessPoolExecutor(count, timeout=idle_seconds, initializer=_prepare, env=env)
    try:
        yield pool
    except BrokenProcessPool as error:
        raise UserError(
            "A training process was killed. If the memory ran out, set LOKY_MAX_CPU_COUNT=1 to "
            "train one model at a time. The same command goes on from where it stopped."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _prepare() -> None:
    tqdm.set_lock(RLock())  # its own is a semaphore, which a killed worker leaves behind
