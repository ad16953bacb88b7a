"""The folder that `train` fills: first with its progress, and in the end with a checkpoint."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from paragen_lite.cache import atomic, clear_scratch, flush
from paragen_lite.errors import UserError
from paragen_lite.experiments.runs import Stopped
from paragen_lite.training.checkpoints import ABOUT, WEIGHTS, read_about, save_checkpoint
from paragen_lite.training.progress import Progress, differences

UNFINISHED = "unfinished"


@dataclass(frozen=True)
class OutFolder:
    path: Path
    request: Mapping[str, object]  # the user's arguments, with a digest in place of each input

    @property
    def unfinished(self) -> Path:
        return self.path / UNFINISHED

    def is_finished(self) -> bool:
        """Whether it holds the requested run. One that holds anything else is refused."""
        if (self.path / ABOUT).exists():
            stored = read_about(self.path).get("request")
            changes = "a stopped or an older one"
            if stored:  # an option that is newer than the run was not given to it
                changes = differences(dict.fromkeys(self.request) | stored, self.request)
            if changes:
                raise UserError(f"{self.path} holds another run: {changes}. Name a new folder.")
            self._tidy()
            return True
        if self.path.is_file() or not all(map(self._is_ours, self.path.glob("*"))):
            raise UserError(f"{self.path} is in use. Name a new or empty folder.")
        for file in self.unfinished.glob("*.safetensors"):
            Progress(file, self.request).check()
        return False

    def keep(self, model: nn.Module, about: Mapping[str, Any]) -> None:
        self.unfinished.mkdir(parents=True, exist_ok=True)
        save_checkpoint(self.path, model, {**about, "request": self.request})
        self._tidy()

    def keep_stopped(self, stop: Stopped) -> Stopped:
        """The same error, once the last good checkpoint is here."""
        self.unfinished.mkdir(parents=True, exist_ok=True)
        for name in (WEIGHTS, ABOUT):
            with atomic(self.path / name) as scratch:
                shutil.copyfile(stop.folder / name, scratch)
        self._tidy()
        return Stopped(stop.why, self.path)

    def _is_ours(self, path: Path) -> bool:
        """Weights without their JSON are ours only beside `unfinished`: a kill came between."""
        if path == self.unfinished:
            return path.is_dir() and all(map(_is_progress, path.iterdir()))
        return self.unfinished.exists() and (path.name == WEIGHTS or _is_hidden(path))

    def _tidy(self) -> None:
        if self._is_ours(self.unfinished):
            for name in (WEIGHTS, ABOUT):
                clear_scratch(self.path / name)
                flush(self.path / name)
            shutil.rmtree(self.unfinished)


def _is_progress(path: Path) -> bool:
    return path.is_file() and (path.suffix == ".safetensors" or _is_hidden(path))


def _is_hidden(path: Path) -> bool:
    """Our scratch files, and what a file manager leaves."""
    return path.name.startswith(".")
