"""What makes a run repeatable: its random numbers, its threads, and the order of a GPU's sums."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor


@contextmanager
def repeatable(seed: int, threads: int | None, device: torch.device) -> Iterator[None]:
    """The caller's random numbers and settings are as they were afterwards."""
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
