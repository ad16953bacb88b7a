"""A checkpoint is a folder: safetensors weights, and JSON for all the rest. No pickle."""

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from paragen_lite.cache import atomic, clear_scratch, flush
from paragen_lite.captioners.base import Captioner
from paragen_lite.data.files import entry_field, read_json
from paragen_lite.errors import UserError
from paragen_lite.training.migration import upgrade_checkpoint
from paragen_lite.training.progress import Progress, differences

FORMAT_VERSION = 2
ABOUT, WEIGHTS, UNFINISHED = "checkpoint.json", "weights.safetensors", "unfinished"
_CARRIED = ("extractor.", "motion.")  # the weights of `Captioner.networks`


def save_files(folder: Path, about: Mapping[str, object], weights: Mapping[str, Tensor]) -> None:
    with atomic(folder / WEIGHTS) as scratch:
        scratch.write_bytes(save({name: values.contiguous() for name, values in weights.items()}))
    with atomic(folder / ABOUT) as scratch:
        scratch.write_text(json.dumps({**about, "format": FORMAT_VERSION}, indent=1) + "\n")


def save_checkpoint(model: Captioner, folder: Path) -> None:
    own: dict[str, Any] = {"model": model.family, "captioner": model.kind}
    own |= {"blueprint": asdict(model.config), "writing": asdict(model.writing)}
    save_files(folder, model.about | own, {**model.state_dict(), **model.networks})


def read_about(folder: Path) -> dict[str, Any]:
    about = read_json(folder / ABOUT)
    version = entry_field(about, "format", int, str(folder / ABOUT))
    if version > FORMAT_VERSION:
        raise UserError(
            f"{folder} has format {version}, and this paragen-lite reads up to {FORMAT_VERSION}. "
            "Upgrade paragen-lite."
        )
    return about


def read_weights(folder: Path) -> dict[str, Tensor]:
    """They come to the CPU, wherever they were saved."""
    try:
        return load_file(folder / WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise UserError(
            f"{folder / WEIGHTS} is damaged ({error}). Copy or train it again."
        ) from error


def open_checkpoint(folder: Path, classes: Iterable[type[Captioner]]) -> Captioner:
    """The checkpoint says which of the caller's `classes` it is of. It never names code to run."""
    about, weights = read_about(folder), read_weights(folder)
    entry_field(about, "extractor", dict, str(folder / ABOUT))
    try:
        if about["format"] == 1:
            about, weights = upgrade_checkpoint(about, weights)
        cls = {cls.kind: cls for cls in classes}[about["captioner"]]
        config = _from_json(cls.config_type, about["blueprint"])
        model = cls(config, _from_json(cls.writing_type, about["writing"]))
        model.networks = {k: weights.pop(k) for k in list(weights) if k.startswith(_CARRIED)}
        model.load_state_dict(weights)
    except (KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise UserError(
            f"{folder} is damaged, or is no captioner ({error!r}). Copy or train it again."
        ) from error
    model.about = about
    return model.eval()


def _from_json(kind: Any, stored: Any) -> Any:
    """The way back from `asdict`, also for a field that is a dataclass or None."""
    cls: Any = next(filter(is_dataclass, (kind, *get_args(kind))), None)
    if cls is None or stored is None:
        return stored
    fields = get_type_hints(cls)
    return cls(**{name: _from_json(fields[name], value) for name, value in stored.items()})


@dataclass(frozen=True)
class OutFolder:
    """The folder that `train` fills: first with its progress, and in the end with a checkpoint."""

    path: Path
    request: Mapping[str, object]  # the user's arguments, with a digest in place of each input
    code: str  # a digest of the code and its settings

    @property
    def unfinished(self) -> Path:
        return self.path / UNFINISHED

    def is_finished(self) -> bool:
        """Whether it holds the requested run. One that holds anything else is refused."""
        if (self.path / ABOUT).exists():
            about, changes = read_about(self.path), "a stopped or an older one"
            if stored := about.get("request"):  # an option that it does not name was not given
                changes = differences(dict.fromkeys(self.request) | stored, self.request)
            if not changes and about.get("code", self.code) != self.code:
                changes = "the package's code or settings have changed since it was trained"
            if changes:
                raise UserError(f"{self.path} holds another run: {changes}. Name a new folder.")
            self._tidy()
            return True
        if self.path.is_file() or not all(map(self._is_ours, self.path.glob("*"))):
            raise UserError(f"{self.path} is in use. Name a new or empty folder.")
        for file in self.unfinished.glob("*.safetensors"):
            Progress(file, self.request).check()
        return False

    def keep(self, model: Captioner, finished: bool = True) -> None:
        self.unfinished.mkdir(parents=True, exist_ok=True)
        if finished:
            model.about |= {"request": self.request, "code": self.code}
        save_checkpoint(model, self.path)
        self._tidy()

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
