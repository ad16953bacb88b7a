"""Several processes: those that `torchrun` starts for one run, and a pool for several runs."""

import atexit
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock
from typing import Any, TypeVar

import torch
from jaxtyping import Int
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import BrokenProcessPool
from torch import Tensor, nn
from tqdm import tqdm

from paragen_lite.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")


def launched_processes() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


@dataclass(frozen=True)
class Processes:
    """Those that train one model together, through Accelerate. Most runs have just one."""

    state: Any = None  # Accelerate's PartialState; one process need not wait for its import

    @classmethod
    def join(cls, cpu: bool) -> "Processes":
        from accelerate import PartialState

        try:
            return cls(PartialState(cpu=cpu))
        except NotImplementedError as error:  # it names the variables that some GPUs need
            raise UserError(str(error)) from error

    @property
    def world_size(self) -> int:
        return self.state.num_processes if self.state else 1

    @property
    def rank(self) -> int:
        return self.state.process_index if self.state else 0

    @property
    def is_main(self) -> bool:
        """Only the main process writes to the disk."""
        return self.rank == 0

    def shard(self, rows: Int[Tensor, "batch"]) -> tuple[Int[Tensor, "own"], float]:
        """This process's rows, and the weight that makes the processes' mean loss the batch's.

        A process that gets no row must still take the step. It takes one, with a weight of 0.
        """
        own = rows[self.rank :: self.world_size]
        return own if len(own) else rows[:1], self.world_size * len(own) / len(rows)

    def mean(self, values: Tensor) -> Tensor:
        if not self.state:
            return values
        from accelerate.utils import reduce

        return reduce(values, "mean")

    def average_gradients(self, weights: Sequence[nn.Parameter]) -> None:
        """One all-reduce for all. A weight that no process has used keeps no gradient."""
        if not self.state:
            return
        used = weights[0].new_tensor([weight.grad is not None for weight in weights])
        own = [(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights]
        *means, used = self.mean(torch.cat([*own, used])).split([*map(len, own), len(used)])
        for weight, mean, by_any in zip(weights, means, used.tolist(), strict=True):
            weight.grad = mean.view_as(weight) if by_any else None

    def gather(self, own: list[Item]) -> list[Item]:
        """Every process's list, joined in the order of their ranks. It waits for them all."""
        if not self.state:
            return own
        from accelerate.utils import gather_object

        return gather_object(own)

    def map(
        self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """Returns `work(items)`, of which each process does a part."""
        start, end = (len(items) * n // self.world_size for n in (self.rank, self.rank + 1))
        return self.gather(work(items[start:end]) if end > start else [])

    def on_main(self, act: Callable[[], Result]) -> Result:
        """The main process acts while the others wait. All get its result, or its error."""
        outcome: list[Any] = []
        if self.is_main:
            try:
                outcome = [act(), None]
            except (UserError, OSError) as error:
                outcome = [None, error]
        result, failure = self.gather(outcome)
        if failure:
            raise failure
        return result

    def require_shared(self, seen: bool, what: str) -> None:
        """`seen` is whether this process finds a file, which all must find or none."""
        if len(set(self.gather([seen]))) > 1:
            raise UserError(f"The machines must share {what}. Put it on a file system of them all.")

    def leave_at_exit(self) -> None:
        """Only after a success: after a failure, the others may be waiting for something else."""
        if self.state:
            atexit.unregister(self.state.destroy_process_group)
            atexit.register(self.state.destroy_process_group)


@contextmanager
def worker_pool(
    count: int, idle_seconds: float, env: dict[str, str] | None = None
) -> Iterator[ProcessPoolExecutor]:
    """Its processes end with the block, or after `idle_seconds` without a job."""
    pool = ProcessPoolExecutor(count, timeout=idle_seconds, initializer=_prepare_worker, env=env)
    try:
        yield pool
    except BrokenProcessPool as error:
        raise UserError(
            "A training process was killed. If the memory ran out, set LOKY_MAX_CPU_COUNT=1 to "
            "train one model at a time. The same command goes on from where it stopped."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _prepare_worker() -> None:
    tqdm.set_lock(RLock())  # its own is a semaphore, which a killed worker leaves behind
