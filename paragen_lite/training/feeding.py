"""Batches on their way from the store to the device."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import is_dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

Load = Callable[[], Any]  # makes a batch: tensors, in tuples or dataclasses
_AHEAD = 2


def feed(loads: Iterable[Load], device: torch.device) -> Iterator[Any]:
    """Each batch on the device, in float32. For a GPU, the next ones are read while it works."""
    # On the CPU, reading ahead would only take a core from the model.
    batches = (load() for load in loads) if device.type == "cpu" else read_ahead(loads, device)
    for batch in batches:
        yield map_tensors(partial(_arrive, device), batch)


def read_ahead(loads: Iterable[Load], device: torch.device) -> Iterator[Any]:
    def read(load: Load) -> Any:
        if device.type != "cuda":
            return load()
        with torch.cuda.device(device):  # a copy from pinned memory does not hold up the program
            return map_tensors(Tensor.pin_memory, load())

    waiting: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(1, "read ahead") as reader:
        for load in loads:
            waiting.append(reader.submit(read, load))
            if len(waiting) > _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _arrive(device: torch.device, tensor: Tensor) -> Tensor:
    """The store's half precision is widened after the copy, which so has half the bytes."""
    tensor = tensor.to(device, non_blocking=device.type == "cuda")
    return tensor.float() if tensor.dtype == torch.half else tensor


def map_tensors(change: Callable[[Tensor], Tensor], batch: Any) -> Any:
    if isinstance(batch, Tensor):
        return change(batch)
    if isinstance(batch, tuple):
        return tuple(map_tensors(change, part) for part in batch)
    if is_dataclass(batch) and not isinstance(batch, type):
        return type(batch)(*map_tensors(change, tuple(vars(batch).values())))
    return batch
