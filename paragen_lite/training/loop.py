"""The one training loop. A model brings its batches, its losses and its way of being validated."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Generic

import torch
from jaxtyping import Int
from torch import Tensor
from tqdm import tqdm

from paragen_lite.batches import shuffled_batches
from paragen_lite.errors import UserError
from paragen_lite.training.descent import Diverged
from paragen_lite.training.feeding import feed
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.learner import Learner, Model, Objective
from paragen_lite.training.memory import keeping_freed_memory, naming_the_cure
from paragen_lite.training.progress import Progress, differences
from paragen_lite.training.randomness import random_state, repeatable, set_random_state
from paragen_lite.training.settings import TrainSettings

History = list[dict[str, float]]  # for each epoch: its number, each term's mean, and "validation"
CPU = Hardware()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task(Generic[Model]):
    objective: Objective[Model]
    build: Callable[[], Model]
    lengths: Int[Tensor, "examples"]
    # The batch of these rows at this step. It may run early, so it must leave torch's dice alone.
    load: Callable[[Int[Tensor, "batch"], int], Any]
    validate: Callable[[Model], float]
    # Gets the best model and the minutes spent, also if the run diverges. Only the leader's does.
    keep: Callable[[Model, History, float], None] = lambda model, history, minutes: None


@dataclass
class _Position:
    """How far a run has come. With the learner and the random state, it is all that is saved."""

    best: dict[str, Tensor]
    history: History = field(default_factory=list)
    step: int = 0
    rows: Tensor | None = None  # this epoch's, batch after batch
    sizes: list[int] = field(default_factory=list)  # of its batches
    sums: dict[str, list[float]] = field(default_factory=dict)  # each term's total, and examples
    seconds: float = 0.0


def fit(
    task: Task[Model],
    settings: TrainSettings,
    seed: int,
    hardware: Hardware = CPU,
    progress: Progress | None = None,
) -> tuple[Model, History]:
    """Return the model, on the CPU, as it was at its best validation score.

    With `progress`, a run that was killed goes on to the weights that it would have reached.
    """
    if progress:
        progress = replace(
            progress, settings={**asdict(settings), "seed": seed, **progress.settings}
        )
    job = f"Training {task.objective.name} on {hardware.device}"
    cure = f"Use another --device, or `train` with a --batch-size below {settings.batch_size}"
    cure += " and a new --out."
    with (
        repeatable(seed, settings.threads, hardware.device),
        keeping_freed_memory(),
        naming_the_cure(job, cure),
    ):
        run = _Run(task, settings, seed, hardware, progress)
        try:
            while len(run.at.history) < settings.epochs:
                run.epoch()
        except Diverged:
            run.finish()
            raise
        finally:
            run.bar.close()
        return run.finish(), run.at.history


class _Run(Generic[Model]):
    def __init__(
        self,
        task: Task[Model],
        settings: TrainSettings,
        seed: int,
        hardware: Hardware,
        progress: Progress | None,
    ) -> None:
        self.task, self.settings, self.hardware, self.progress = task, settings, hardware, progress
        self.team, self.clock = hardware.team, time.monotonic()
        self.batches = settings.batches_an_epoch(len(task.lengths))
        steps = settings.epochs * self.batches
        self.learner = Learner(task.build(), task.objective, settings, steps, hardware)
        self.at = _Position(self._weights())
        if not self.team.leads:  # the same weights, but dropout of its own
            torch.manual_seed(hash((seed, self.team.rank)))
        if progress:
            self.team.require_shared(progress.path.exists(), str(progress.path.parent))
        if progress and (state := progress.load()):
            self._restore(state, progress)
            if self.team.leads:
                log.warning("%s goes on from step %d.", task.objective.name, self.at.step)
        shown = {} if self.team.leads else {"disable": True}
        self.bar = tqdm(
            desc=task.objective.name, total=steps, initial=self.at.step, unit="batch",
            delay=1, mininterval=1, **shown,
        )  # fmt: skip

    def epoch(self) -> None:
        at, task = self.at, self.task
        if at.rows is None:
            at.rows, at.sizes = self.team.lead(self._shuffle)
        batches = at.rows.split(at.sizes)[at.step % self.batches :]
        shares = [self.team.share(rows) for rows in batches]
        loads = [partial(task.load, own, at.step + n) for n, (own, _) in enumerate(shares)]
        fed = feed(loads, self.hardware.device)
        for rows, (_, share), batch in zip(batches, shares, fed, strict=True):
            for term, value in self.learner.step(batch, share).items():
                total, examples = at.sums.get(term, (0, 0))
                at.sums[term] = [total + value * len(rows), examples + len(rows)]
            at.step += 1
            self.bar.update()
            if at.step % self.batches and self._is_time_to_save():
                self._save()
        with torch.no_grad():
            score = task.validate(self.learner.model.eval())
        if all(score >= earlier["validation"] for earlier in at.history):
            at.best = self._weights()
        means = {term: total / examples for term, (total, examples) in at.sums.items()}
        at.history.append({"epoch": len(at.history) + 1, **means, "validation": score})
        at.rows, at.sizes, at.sums = None, [], {}
        self.bar.set_postfix(validation=score, refresh=False)
        self._save()

    def finish(self) -> Model:
        model = self.learner.model.cpu().eval()
        model.load_state_dict(self.at.best)
        if self.team.leads:
            seconds = self.at.seconds + time.monotonic() - self.clock
            self.task.keep(model, self.at.history, round(seconds / 60, 1))
        return model

    def _shuffle(self) -> tuple[Tensor, list[int]]:
        size, pool = self.settings.batch_size, self.settings.pool
        batches = shuffled_batches(self.task.lengths, size, pool)[: self.batches]
        return torch.cat(batches), [len(rows) for rows in batches]

    def _weights(self) -> dict[str, Tensor]:
        return {name: w.to("cpu", copy=True) for name, w in self.learner.model.state_dict().items()}

    def _is_time_to_save(self) -> bool:
        """By the leader's clock, since all must save at the same step."""
        due = self.progress is not None and time.monotonic() - self.clock >= self.progress.seconds
        return self.team.lead(lambda: due)

    def _save(self) -> None:
        if self.progress is None:
            return
        self.at.seconds += time.monotonic() - self.clock
        self.clock = time.monotonic()
        state = {
            "position": vars(self.at),
            "learner": self.learner.state(),
            "random": self.team.gather([random_state(self.hardware.device)]),
            "circumstances": self._circumstances(),
        }
        self.team.lead(partial(self.progress.save, state))

    def _restore(self, state: Mapping[str, Any], progress: Progress) -> None:
        try:
            self.learner.restore(state["learner"])
        except (KeyError, RuntimeError) as error:
            raise UserError(
                f"{progress.path} is of a model with other layers. Delete it to start again."
            ) from error
        self.at = _Position(**state["position"])
        if self.team.rank < len(state["random"]):
            set_random_state(state["random"][self.team.rank], self.hardware.device)
        changes = differences(state["circumstances"], self._circumstances())
        if changes and self.team.leads:
            log.warning("The weights will differ from an unbroken run's: %s.", changes)

    def _circumstances(self) -> dict[str, object]:
        """What may change when a run goes on, at the price of other rounding or other dice."""
        code = {"code": self.progress.code} if self.progress else {}
        return self.hardware.describe() | {"threads": torch.get_num_threads()} | code
