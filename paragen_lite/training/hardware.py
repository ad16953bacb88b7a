"""The device and the precision: chosen by what the machine has, unless the user names them."""

import os
import re
from dataclasses import dataclass

import torch

from paragen_lite.errors import UserError
from paragen_lite.training.team import Team, join_team, launched_processes

DEVICE_VARIABLE, PRECISION_VARIABLE = "PARAGEN_LITE_DEVICE", "PARAGEN_LITE_PRECISION"
PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


@dataclass(frozen=True)
class Hardware:
    device: torch.device = torch.device("cpu")
    precision: str = "float32"  # of the matrix products; weights and losses are always float32
    team: Team = Team()

    def autocast(self) -> torch.autocast:
        if self.precision == "float32":
            return torch.autocast(self.device.type, enabled=False)
        return torch.autocast(self.device.type, PRECISIONS[self.precision])

    def describe(self) -> dict[str, object]:
        processes = self.team.size
        return {"device": self.device.type, "precision": self.precision, "processes": processes}


def choose_hardware(
    device: str | None = None,
    precision: str | None = None,
    *,
    wide: bool = True,
    together: bool = False,
) -> Hardware:
    """None stands for the environment's wish, or else "auto".

    On a processor only `wide` layers are worth casting. `together` joins torchrun's processes.
    """
    together &= launched_processes() > 1
    chosen = _device(_wish(device, DEVICE_VARIABLE), together)
    named = _precision(_wish(precision, PRECISION_VARIABLE), chosen, wide)
    if not together:
        return Hardware(chosen, named)
    team = join_team(cpu=chosen.type == "cpu")
    return Hardware(team.accelerator.device if chosen.type == "cuda" else chosen, named, team)


def _wish(given: str | None, variable: str) -> str:
    return (given or os.environ.get(variable) or "auto").strip().lower()


def _device(name: str, together: bool) -> torch.device:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise UserError(f"There is no device '{name}'. Choose from auto, cpu, cuda, cuda:N, mps.")
    if name == "auto":
        apple = torch.backends.mps.is_available() and not together
        name = "cuda" if torch.cuda.is_available() else "mps" if apple else "cpu"
    device = torch.device(name)
    if together and name not in ("cpu", "cuda"):
        raise UserError(f"torchrun's processes cannot share {name}. Use --device cuda or cpu.")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise UserError("MPS needs a Mac with Apple silicon, and this is none. Use --device cpu.")
    if device.type != "cuda":
        return device
    if not torch.cuda.is_available():
        why, cure = "this PyTorch was built without it", "install a CUDA build from pytorch.org"
        if torch.backends.cuda.is_built():
            why, cure = "PyTorch finds no GPU", "check the driver with nvidia-smi"
        raise UserError(f"CUDA was asked for, but {why}. Use --device cpu, or {cure}.")
    count = torch.cuda.device_count()
    if (device.index or 0) >= count:
        raise UserError(f"There is no {name}. This machine has cuda:0 to cuda:{count - 1}.")
    if together and (local := int(os.environ.get("LOCAL_WORLD_SIZE", 1))) > count:
        raise UserError(
            f"torchrun started {local} processes for {count} GPU(s). Use --nproc-per-node {count}."
        )
    return torch.device("cuda", device.index or 0)


def _precision(name: str, device: torch.device, wide: bool) -> str:
    if name not in ("auto", *PRECISIONS):
        raise UserError(
            f"There is no precision '{name}'. Choose from auto, {', '.join(PRECISIONS)}."
        )
    if name == "auto":
        if device.type == "cuda":
            return next((half for half in ("bfloat16", "float16") if has(device, half)), "float32")
        return (
            "bfloat16" if wide and device.type == "cpu" and has(device, "bfloat16") else "float32"
        )
    if not has(device, name):
        raise UserError(
            f"This {device.type} has no hardware for {name}, and would be far slower with it. "
            "Use --precision auto or float32."
        )
    return name


def has(device: torch.device, precision: str) -> bool:
    """In hardware. PyTorch would also emulate it, on a processor some hundred times slower."""
    if precision == "float32" or device.type == "mps":
        return True
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= (8 if precision == "bfloat16" else 7)
    able = torch.cpu.get_capabilities()
    return precision == "bfloat16" and bool(able.get("avx512_bf16") or able.get("amx_bf16"))
