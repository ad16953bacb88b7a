"""The processes that `torchrun` starts, through Accelerate. Most runs are a team of one."""

import atexit
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from jaxtyping import Int
from torch import Tensor, nn

from paragen_lite.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")


def launched_processes() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


@dataclass(frozen=True)
class Team:
    accelerator: Any = None

    @property
    def size(self) -> int:
        return self.accelerator.num_processes if self.accelerator else 1

    @property
    def rank(self) -> int:
        return self.accelerator.process_index if self.accelerator else 0

    @property
    def leads(self) -> bool:
        """Only the leader writes to the disk."""
        return self.rank == 0

    def share(self, rows: Int[Tensor, "batch"]) -> tuple[Int[Tensor, "own"], float]:
        """This process's rows, and the weight that makes the team's mean loss the batch's.

        A process that gets no row must still take the step. It takes one, with a weight of 0.
        """
        own = rows[self.rank :: self.size]
        return own if len(own) else rows[:1], self.size * len(own) / len(rows)

    def averaging(self, module: nn.Module) -> nn.Module:
        """The module under DDP, which averages its gradients over the team."""
        return self.accelerator.prepare_model(module) if self.accelerator else module

    def mean(self, values: Tensor) -> Tensor:
        return self.accelerator.reduce(values, "mean") if self.accelerator else values

    def gather(self, own: list[Item]) -> list[Item]:
        """Every process's list, joined in the order of their ranks. It waits for them all."""
        if not self.accelerator:
            return own
        from accelerate.utils import gather_object

        return gather_object(own)

    def divide(
        self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """`work(items)`, of which each process does a part."""
        start, end = (len(items) * rank // self.size for rank in (self.rank, self.rank + 1))
        return self.gather(work(items[start:end]) if end > start else [])

    def lead(self, act: Callable[[], Result]) -> Result:
        """The leader acts while the others wait. All get its result, or its error."""
        outcome: list[Any] = []
        if self.leads:
            try:
                outcome = [act(), None]
            except (UserError, OSError) as error:
                outcome = [None, error]
        return self._told(outcome)

    def follow(self) -> Any:
        """The other end of `lead`, where only the leader knows what to do."""
        return self._told([])

    def require_shared(self, seen: bool, what: str) -> None:
        """`seen` is whether this process finds a file, which all must find or none."""
        if len(set(self.gather([seen]))) > 1:
            raise UserError(f"The machines must share {what}. Put it on a file system of them all.")

    def part_at_exit(self) -> None:
        """Only after a success: after a failure, the others may be waiting for something else."""
        if self.accelerator:
            atexit.unregister(self.accelerator.end_training)
            atexit.register(self.accelerator.end_training)

    def _told(self, outcome: list[Any]) -> Any:
        result, failure = self.gather(outcome)
        if failure:
            raise failure
        return result


@cache
def join_team(cpu: bool) -> Team:
    from accelerate import Accelerator, DistributedDataParallelKwargs

    # Some batches leave a weight unused.
    options = DistributedDataParallelKwargs(find_unused_parameters=True)
    try:
        accelerator = Accelerator(cpu=cpu, mixed_precision="no", kwargs_handlers=[options])
    except NotImplementedError as error:  # it names the variables that some GPUs need
        raise UserError(str(error)) from error
    return Team(accelerator)
