"""Training runs: taken from the cache where they are finished, else trained side by side."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from joblib import Parallel, cpu_count, delayed

from paragen_lite.cache import cache_folder, cached, is_cached
from paragen_lite.errors import UserError
from paragen_lite.training.checkpoints import ABOUT
from paragen_lite.training.loop import Diverged

Run = Callable[[Path], None]  # fills an empty folder with a checkpoint


class Stopped(UserError):
    """A run that diverged, and the folder with its last good checkpoint."""

    def __init__(self, why: str, folder: Path) -> None:
        super().__init__(why, folder)
        self.why, self.folder = why, folder

    def __str__(self) -> str:
        return f"{self.why} The last good checkpoint is in {self.folder}."


def run_folder(key: str) -> Path:
    return cache_folder() / "runs" / key


def finish(runs: Mapping[str, Run], threads: int | None) -> dict[str, Path]:
    """The folder of each run, by its key."""
    waiting = [key for key in runs if not is_cached("runs", key)]
    workers = min(len(waiting), cpu_count() // (threads or cpu_count()))
    if workers > 1:
        Parallel(workers, max_nbytes=None)(delayed(_finish)(key, runs[key]) for key in waiting)
    return {key: _finish(key, run) for key, run in runs.items()}


def _finish(key: str, run: Run) -> Path:
    def attempt(folder: Path) -> None:
        try:
            run(folder)
        except Diverged as error:
            if not (folder / ABOUT).exists():
                raise UserError(f"{error} No epoch had ended, so there is no checkpoint.") from None
            kept = cache_folder() / "stopped" / key  # apart, so that it never counts as finished
            shutil.copytree(folder, kept, dirs_exist_ok=True)
            raise Stopped(str(error), kept) from None

    return cached("runs", key, attempt)
