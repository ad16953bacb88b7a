"""The machine: its device and precision, its random numbers, and its memory."""

import ctypes
import logging
import os
import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from paragen_lite.errors import UserError
from paragen_lite.training.processes import Processes, launched_processes

DEVICE_VARIABLE, PRECISION_VARIABLE = "PARAGEN_LITE_DEVICE", "PARAGEN_LITE_PRECISION"
PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # mallopt(3)
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
# Where glibc's self-adjusting thresholds end up in a program with large tensors.
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 * 2**20, _TRIM_THRESHOLD: 64 * 2**20}
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    device: torch.device = torch.device("cpu")
    precision: str = "float32"  # of the matrix products; weights and losses are always float32
    processes: Processes = Processes()

    def autocast(self) -> torch.autocast:
        if self.precision == "float32":
            return torch.autocast(self.device.type, enabled=False)
        return torch.autocast(self.device.type, PRECISIONS[self.precision])

    def describe(self) -> dict[str, object]:
        processes = self.processes.world_size
        return {"device": self.device.type, "precision": self.precision, "processes": processes}


def choose_hardware(
    device: str | None = None,
    precision: str | None = None,
    *,
    wide: bool = True,
    distributed: bool = False,
) -> Hardware:
    """None stands for the environment's choice, or else "auto".

    On a processor only `wide` layers are worth casting. `distributed` joins torchrun's processes.
    """
    distributed &= launched_processes() > 1
    chosen = _device(_choice(device, DEVICE_VARIABLE), distributed)
    named = _precision(_choice(precision, PRECISION_VARIABLE), chosen, wide)
    if not distributed:
        return Hardware(chosen, named)
    processes = Processes.join(cpu=chosen.type == "cpu")
    return Hardware(processes.state.device if chosen.type == "cuda" else chosen, named, processes)


def study_hardware(
    profile: str, drawn: bool, device: str | None = None, precision: str | None = None
) -> Hardware:
    """For many runs. On drawn data one core is as quick as a GPU, and cores train side by side."""
    unasked = _choice(device, DEVICE_VARIABLE) == _choice(precision, PRECISION_VARIABLE) == "auto"
    wide = profile == "paper"
    return choose_hardware(
        "cpu" if unasked and drawn and not wide else device, precision, wide=wide
    )


def _choice(given: str | None, variable: str) -> str:
    return (given or os.environ.get(variable) or "auto").strip().lower()


def _device(name: str, distributed: bool) -> torch.device:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise UserError(f"There is no device '{name}'. Choose from auto, cpu, cuda, cuda:N, mps.")
    if distributed and name not in ("auto", "cpu", "cuda"):
        raise UserError(f"torchrun's processes cannot share {name}. Use --device cuda or cpu.")
    # Never MPS unasked: it keeps a compiled graph for every shape, and we make thousands.
    if name == "cpu" or name == "auto" and not torch.cuda.is_available():
        return torch.device("cpu")
    if name != "mps":
        return _cuda_device(name, distributed)
    if not torch.backends.mps.is_available():
        raise UserError("MPS needs a Mac with Apple silicon, and this is none. Use --device cpu.")
    return torch.device("mps")


def _cuda_device(name: str, distributed: bool) -> torch.device:
    """For "auto", it is the CPU if PyTorch has no kernels for the GPU."""
    if not torch.cuda.is_available():
        why, cure = "this PyTorch was built without it", "install a CUDA build from pytorch.org"
        if torch.backends.cuda.is_built():
            why, cure = "PyTorch finds no GPU", "check the driver with nvidia-smi"
        raise UserError(f"CUDA was asked for, but {why}. Use --device cpu, or {cure}.")
    count, first = torch.cuda.device_count(), int(name.partition(":")[2] or 0)
    local = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if distributed else 1
    if first >= count:
        raise UserError(f"There is no {name}. This machine has cuda:0 to cuda:{count - 1}.")
    if local > count:
        raise UserError(
            f"torchrun started {local} processes for {count} GPU(s). Use --nproc-per-node {count}."
        )
    # Each of torchrun's processes looks at the GPUs of them all, so that all choose alike.
    for index in range(first, first + local):
        if has_kernels(index):
            continue
        major, minor = torch.cuda.get_device_capability(index)
        why = (
            f"This PyTorch has no kernels for cuda:{index}, of compute capability {major}.{minor}, "
            f"only for {' '.join(torch.cuda.get_arch_list())}."
        )
        cure = "Install a build for that GPU from pytorch.org"
        # Another machine's processes might take their GPUs, and wait for ours for ever.
        if name != "auto" or distributed and local < launched_processes():
            raise UserError(f"{why} {cure}, or use --device cpu.")
        _warn_once(f"{why} So the CPU is used. {cure}.")
        return torch.device("cpu")
    return torch.device("cuda", first)


def has_kernels(gpu: int) -> bool:
    """Whether this build of PyTorch can run on that GPU. If not, PyTorch itself only warns."""
    builds = torch.cuda.get_arch_list()
    if torch.version.hip or not builds:  # ROCm can run one GPU's code on another, if told to
        return True
    major, minor = torch.cuda.get_device_capability(gpu)
    capability = 10 * major + minor
    for kind, number, suffix in re.findall(r"(sm|compute)_(\d+)([af]?)", " ".join(builds)):
        # Machine code (sm_86) runs up to the end of its major version. The driver compiles PTX
        # (compute_86) for any later GPU. An "a" binds either to one GPU, and an "f" to its major.
        least, most = int(number), int(number) // 10 * 10 + 9
        if suffix == "a":
            most = least
        elif kind == "compute" and not suffix:
            most = capability
        if least <= capability <= most:
            return True
    return False


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _precision(name: str, device: torch.device, wide: bool) -> str:
    if name not in ("auto", *PRECISIONS):
        raise UserError(
            f"There is no precision '{name}'. Choose from auto, {', '.join(PRECISIONS)}."
        )
    if name == "auto":
        if device.type == "cuda":
            return next(
                (half for half in ("bfloat16", "float16") if supports(device, half)), "float32"
            )
        return (
            "bfloat16"
            if wide and device.type == "cpu" and supports(device, "bfloat16")
            else "float32"
        )
    if not supports(device, name):
        raise UserError(
            f"This {device.type} has no hardware for {name}, and would be far slower with it. "
            "Use --precision auto or float32."
        )
    return name


def supports(device: torch.device, precision: str) -> bool:
    """In hardware. PyTorch would also emulate it, on a processor some hundred times slower."""
    if precision == "float32" or device.type == "mps":
        return True
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= (8 if precision == "bfloat16" else 7)
    able = torch.cpu.get_capabilities()
    return precision == "bfloat16" and bool(able.get("avx512_bf16") or able.get("amx_bf16"))


@contextmanager
def seeded(seed: int, threads: int | None, device: torch.device) -> Iterator[None]:
    """Makes a run repeatable. Afterwards, the caller's random state and threads are restored."""
    with ExitStack() as afterwards:
        afterwards.callback(set_random_state, random_state(device), device)
        afterwards.callback(torch.set_num_threads, torch.get_num_threads())
        torch.manual_seed(seed)
        torch.set_num_threads(threads or torch.get_num_threads())
        if device.type == "cuda":
            afterwards.enter_context(torch.cuda.device(device))
            if not torch.are_deterministic_algorithms_enabled():
                os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
                afterwards.callback(torch.use_deterministic_algorithms, False)
                torch.use_deterministic_algorithms(True, warn_only=True)
        yield


def random_state(device: torch.device) -> dict[str, Tensor]:
    state = {"cpu": torch.get_rng_state()}
    if device.type != "cpu":
        state[device.type] = torch.get_device_module(device).get_rng_state(device)
    return state


def set_random_state(state: Mapping[str, Tensor], device: torch.device) -> None:
    torch.set_rng_state(state["cpu"])
    if device.type != "cpu" and device.type in state:
        torch.get_device_module(device).set_rng_state(state[device.type], device)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """glibc returns each large tensor to the system, which must wipe it for the next step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for option in _KEEPING.items():
        libc.mallopt(*option)
    try:
        yield
    finally:
        for option in _USUAL.items():
            libc.mallopt(*option)
        libc.malloc_trim(0)


@contextmanager
def explaining_out_of_memory(job: str, cure: str) -> Iterator[None]:
    """Only CUDA has an error class for this; the other devices say it in words."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or any(s in str(error).lower() for s in _OUT_OF_MEMORY):
            raise UserError(f"{job} ran out of memory. {cure}") from None
        raise
