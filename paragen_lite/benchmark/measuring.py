"""The clock, the peak of memory, and the count of operations."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from threading import Event, Thread

import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode

from paragen_lite.training.hardware import PRECISIONS, Hardware

Work = Callable[[], int]  # returns how many examples it went through


def per_second(work: Work, device: torch.device, seconds: float) -> float:
    """`work` is repeated until so many seconds have passed. Warm it up first."""
    done, started = 0, _now(device)
    while not done or _now(device) - started < seconds:
        done += work()
    return done / (_now(device) - started)


def _now(device: torch.device) -> float:
    """A GPU works behind the program's back, so the clock waits for it."""
    torch.get_device_module(device).synchronize()
    return time.perf_counter()


def matmul_rate(hardware: Hardware, seconds: float) -> float:
    """Operations a second: the best that square matrices of three sizes reach in three tries."""
    smallest, rates = 512 if hardware.device.type == "cpu" else 2048, []
    for side in (smallest, 2 * smallest, 4 * smallest) * 3:
        a, b, out = torch.randn(3, side, side, device=hardware.device).to(
            PRECISIONS[hardware.precision]
        )

        def multiply(a: torch.Tensor = a, b: torch.Tensor = b, out: torch.Tensor = out) -> int:
            repeats = 1 if a.is_cpu else 10  # so that waiting for a GPU weighs little
            for _ in range(repeats):
                torch.mm(a, b.T, out=out)
            return repeats * 2 * len(a) ** 3

        rates.append(per_second(multiply, hardware.device, seconds / 9))
    return max(rates)


def without_onednn() -> AbstractContextManager[None]:
    return torch.backends.mkldnn.flags(False, allow_tf32=None, fp32_precision=None)


def count_operations(work: Callable[[], object]) -> int:
    """Two for each multiply-and-add of a matrix product. `work` must run on the CPU."""
    with without_onednn(), FlopCounterMode(display=False) as counter:  # it cannot see into its LSTM
        work()
    return counter.get_total_flops()


@contextmanager
def peak_megabytes(device: torch.device) -> Iterator[list[float]]:
    """Afterwards, the list's one item is the peak: of a GPU's tensors, or of the process."""
    peak, ended = [0.0], Event()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        yield peak
        peak[0] = torch.cuda.max_memory_allocated(device) / 1e6
        return

    def look() -> None:
        on_gpu = torch.mps.driver_allocated_memory() if device.type == "mps" else 0
        peak[0] = max(peak[0], (on_gpu or psutil.Process().memory_info().rss) / 1e6)

    def watch() -> None:
        while not ended.wait(0.05):
            look()

    watcher = Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        ended.set()
        watcher.join()
    look()
