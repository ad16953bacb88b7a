"""An unfinished run in one file, which a kill leaves either old or new."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from paragen_lite.cache import atomic, clear_scratch, flush
from paragen_lite.errors import UserError
from paragen_lite.training.migration import upgrade_progress

FORMAT_VERSION = 2
_TENSOR = "$tensor"


@dataclass(frozen=True)
class Progress:
    path: Path
    settings: Mapping[str, object] = field(default_factory=dict)  # no run with others may go on
    code: str = ""  # a digest; a run with other code goes on, with a warning
    seconds: float = 60.0  # between two saves within an epoch

    def save(self, state: Mapping[str, Any]) -> None:
        """The state is JSON with tensors in it. Each tensor leaves its number in its place."""
        tensors: dict[str, Tensor] = {}

        def set_aside(tensor: Tensor) -> dict[str, str]:
            tensors[name := str(len(tensors))] = tensor.detach().cpu().contiguous()
            return {_TENSOR: name}

        about = json.dumps({"format": FORMAT_VERSION, "settings": dict(self.settings)})
        header = {"about": about, "state": json.dumps(state, default=set_aside)}
        clear_scratch(self.path)
        with atomic(self.path) as scratch:
            try:
                save_file(tensors, scratch, header)
            except SafetensorError as error:
                raise UserError(f"{self.path} cannot be written ({error}). Make room.") from error
            flush(scratch)

    def load(self) -> dict[str, Any] | None:
        """The tensors come to the CPU, wherever they were saved."""
        if not self.path.exists():
            return None
        self.check()
        tensors = load_file(self.path)

        def put_back(entry: dict[str, Any]) -> Any:
            return tensors[entry[_TENSOR]].clone() if _TENSOR in entry else entry

        about, state = (json.loads(text, object_hook=put_back) for text in self._header().values())
        return upgrade_progress(about["settings"], state) if about["format"] == 1 else state

    def check(self) -> None:
        about = json.loads(self._header()["about"])
        if about["format"] > FORMAT_VERSION:
            raise UserError(f"{self.path} was written by a newer paragen-lite. Upgrade it.")
        if changes := differences(about["settings"], self.settings):
            raise UserError(
                f"{self.path.parent} holds a run that was begun with other settings: {changes}. "
                "Repeat those to go on, or name a new folder."
            )

    def is_of_other_code(self) -> bool:
        if not self.path.exists():
            return False
        return json.loads(self._header()["state"])["circumstances"]["code"] != self.code

    def _header(self) -> dict[str, str]:
        try:
            with safe_open(self.path, "pt") as file:
                return {key: file.metadata()[key] for key in ("about", "state")}
        except (SafetensorError, KeyError, TypeError) as error:
            raise UserError(f"{self.path} is damaged. Delete it to start again.") from error


def differences(then: Mapping[str, object], now: Mapping[str, object]) -> str:
    """In words; empty if there are none. A setting that only one side knows is no difference."""
    now = json.loads(json.dumps(dict(now)))  # as it would be stored
    changed = [name for name in now if name in then and then[name] != now[name]]
    told = (f"{name} was {_said(then[name])} and is now {_said(now[name])}" for name in changed)
    return "; ".join(told)


def _said(value: object) -> str:
    return "not given" if value is None else str(value)
