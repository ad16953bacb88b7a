"""Training runs: taken from the cache where they are finished, else resumed, side by side."""

import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from joblib import cpu_count

from paragen_lite.cache import CACHE_VARIABLE, cache_folder, cached, is_cached, is_current
from paragen_lite.errors import UserError
from paragen_lite.experiments.workers import worker_pool
from paragen_lite.training.checkpoints import ABOUT
from paragen_lite.training.descent import Diverged
from paragen_lite.training.hardware import Hardware, choose_hardware
from paragen_lite.training.progress import Progress

_THE_CACHE = f"the cache, which {CACHE_VARIABLE} can name"


class Run(Protocol):
    @property
    def name(self) -> str: ...

    def fingerprint(self) -> dict[str, str]:
        """Digests of what it learns from and of its model, for a run that goes on."""

    def train_into(self, folder: Path, hardware: Hardware, progress: Progress | None) -> None:
        """Fill an empty folder with a checkpoint."""


Chain = Mapping[str, Run]  # by their cache keys; each starts from the one before
Trained = TypeVar("Trained")


@dataclass(frozen=True)
class Planned(Generic[Trained]):
    """Models by name and seed, before their runs. Several plans can so share the cores."""

    chains: Mapping[tuple[str, int], Chain]
    open: Callable[..., Trained]  # a checkpoint's folder, with additions to its `about`

    def trained(self, threads: int | None, place: "Place") -> dict[tuple[str, int], Trained]:
        finish(list(self.chains.values()), threads, place)
        last = {name: list(chain)[-1] for name, chain in self.chains.items()}
        return {name: self.open(run_folder(key), run=key) for name, key in last.items()}


@dataclass(frozen=True)
class Place:
    """Where runs train, and where they keep their progress: by default, in the cache."""

    hardware: Hardware
    folder: Path | None = None
    request: Mapping[str, object] = field(default_factory=dict)  # what the user asked for

    @classmethod
    def automatic(cls, threads: int | None) -> "Place":
        return cls(choose_hardware(wide=threads is None))

    def key(self, content: str) -> str:
        """A run's cache key: a digest of its content, and the hardware, which affects its bits."""
        return "-".join(map(str, [content, *self.hardware.describe().values()]))

    def progress(self, key: str, run: Run) -> Progress:
        """A user's folder goes by the run's name, so that a later release finds it too."""
        path = unfinished_file(key)
        if self.folder:
            path = self.folder / f"{re.sub(r'[^a-z]+', '-', run.name.lower())}.safetensors"
        return Progress(path, {**self.request, **run.fingerprint()}, code=key[:8])


class Stopped(UserError):
    """A run that diverged, and the folder with its last good checkpoint."""

    def __init__(self, why: str, folder: Path) -> None:
        super().__init__(why, folder)
        self.why, self.folder = why, folder

    def __str__(self) -> str:
        return f"{self.why} The last good checkpoint is in {self.folder}."


def run_folder(key: str) -> Path:
    return cache_folder() / "runs" / key


def unfinished_file(key: str) -> Path:
    """The progress of a cached piece of work. `--fresh` does not go on from an older one."""
    path = cache_folder() / "unfinished" / f"{key}.safetensors"
    if not is_current(path):
        path.unlink(missing_ok=True)
    return path


def finish(chains: Sequence[Chain], threads: int | None, place: Place) -> None:
    """Afterwards, every run is in its `run_folder`."""
    waiting = {key for chain in chains for key in chain if not is_cached("runs", key)}
    workers = min(len(waiting), len(chains), cpu_count() // (threads or cpu_count()))
    if workers > 1 and place.hardware.device.type == "cpu" and place.hardware.team.size == 1:
        _side_by_side(chains, waiting, workers, place)
    for chain in chains:
        for key, run in chain.items():
            _finish(key, run, place)


def _side_by_side(chains: Sequence[Chain], waiting: set[str], workers: int, place: Place) -> None:
    """A run starts as soon as a core is free and the run before it has ended."""
    running: dict[Future[None], str] = {}
    with worker_pool(workers, idle_seconds=300) as pool:
        while waiting:
            # The larger models come last. Begun first, they leave no core idle at the end.
            for chain in reversed(chains):
                key = next((key for key in chain if key in waiting), None)
                if key and key not in running.values() and len(running) < workers:
                    running[pool.submit(_finish, key, chain[key], place)] = key
            for ended in wait(running, return_when=FIRST_COMPLETED).done:
                ended.result()
                waiting.remove(running.pop(ended))


def _finish(key: str, run: Run, place: Place) -> None:
    """The leader holds the cache's lock. It tells the others the folder to fill, or None."""
    team = place.hardware.team

    def attempt(folder: Path) -> None:
        team.require_shared(folder.exists(), _THE_CACHE)
        try:
            run.train_into(folder, place.hardware, place.progress(key, run))
        except Diverged as error:
            raise team.lead(partial(_stopped, error, folder, key)) from None

    if team.leads:
        cached("runs", key, lambda folder: attempt(team.lead(lambda: folder)))
        unfinished_file(key).unlink(missing_ok=True)
        team.lead(lambda: None)
    else:
        while folder := team.follow():
            attempt(folder)
    team.require_shared(run_folder(key).exists(), _THE_CACHE)


def _stopped(error: Diverged, folder: Path, key: str) -> UserError:
    unfinished_file(key).unlink(missing_ok=True)
    if not (folder / ABOUT).exists():
        return UserError(f"{error} No epoch had ended, so there is no checkpoint.")
    kept = cache_folder() / "stopped" / key  # apart, so that it never counts as finished
    return Stopped(str(error), shutil.copytree(folder, kept, dirs_exist_ok=True))
