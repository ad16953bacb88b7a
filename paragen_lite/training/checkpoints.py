"""A checkpoint is a folder: safetensors weights, and JSON for all the rest. No pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from paragen_lite.cache import atomic
from paragen_lite.data.files import entry_field, read_json
from paragen_lite.errors import UserError

FORMAT_VERSION = 1
ABOUT, WEIGHTS = "checkpoint.json", "weights.safetensors"


def save_checkpoint(folder: Path, model: nn.Module, about: Mapping[str, object]) -> None:
    weights = {name: values.contiguous() for name, values in model.state_dict().items()}
    with atomic(folder / WEIGHTS) as scratch:
        scratch.write_bytes(save(weights))
    with atomic(folder / ABOUT) as scratch:
        scratch.write_text(json.dumps({"format": FORMAT_VERSION, **about}, indent=1) + "\n")


def read_about(folder: Path) -> dict[str, Any]:
    about = read_json(folder / ABOUT)
    version = entry_field(about, "format", int, str(folder / ABOUT))
    if version > FORMAT_VERSION:
        raise UserError(
            f"{folder} has format {version}, and this paragen-lite reads up to {FORMAT_VERSION}. "
            "Upgrade paragen-lite."
        )
    return about


def read_checkpoint(folder: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The weights come to the CPU, wherever they were saved."""
    about = read_about(folder)
    try:
        return about, load_file(folder / WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise UserError(
            f"{folder / WEIGHTS} is damaged ({error}). Copy or train it again."
        ) from error
