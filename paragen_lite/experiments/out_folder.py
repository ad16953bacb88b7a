"""The folder that `train` fills: first with its progress, and in the end with a checkpoint."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from paragen_lite.cache import clear_scratch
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
            if stored and (changes := differences(stored, self.request)):
                raise UserError(f"{self.path} holds another run: {changes}. Name a new folder.")
            if stored:
                shutil.rmtree(self.unfinished, ignore_errors=True)
            return bool(stored)
        if self.unfinished.is_dir() and all(map(_is_progress, self.unfinished.iterdir())):
            for file in self.unfinished.glob("*.safetensors"):
                Progress(file, self.request).check()
        elif self.path.is_file() or self.path.exists() and any(self.path.iterdir()):
            raise UserError(f"{self.path} is in use. Name a new or empty folder.")
        return False

    def keep(self, model: nn.Module, about: Mapping[str, Any]) -> None:
        other = (self.path / ABOUT).exists() and read_about(self.path).get("run") != about["run"]
        if not other:
            self.unfinished.mkdir(
                parents=True, exist_ok=True
            )  # marks a half-written folder as ours
            for name in (WEIGHTS, ABOUT):
                clear_scratch(self.path / name)
            save_checkpoint(self.path, model, {**about, "request": self.request})
        shutil.rmtree(self.unfinished, ignore_errors=True)
        if other:
            raise UserError(
                f"{self.path} holds another run. Repeat the command with a new folder: "
                "this run is cached, and will not be trained again."
            )

    def keep_stopped(self, stop: Stopped) -> Stopped:
        """The same error, once the last good checkpoint is here, if there is room for it."""
        shutil.rmtree(self.unfinished, ignore_errors=True)
        if (self.path / ABOUT).exists():
            return stop
        return Stopped(stop.why, shutil.copytree(stop.folder, self.path, dirs_exist_ok=True))


def _is_progress(path: Path) -> bool:
    return path.suffix == ".safetensors" or path.name.startswith(".")
