"""The one training loop. A model brings its losses and its way of being validated."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor, nn
from tqdm import tqdm

from paragen_lite.data.batches import shuffled_batches
from paragen_lite.errors import UserError

Model = TypeVar("Model", bound=nn.Module)
Terms = dict[str, Tensor]  # their sum is minimised; one without a gradient is only recorded
History = list[dict[str, float]]  # for each epoch: its number, each term's mean, and "validation"

_WARM_UP = 0.03  # the share of the steps over which the learning rate rises
_GRADIENT_LIMIT = 10.0


@dataclass(frozen=True)
class TrainSettings:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    threads: int | None = None  # None: all cores
    batches: int | None = None  # an epoch ends after so many; None: after all
    rmsprop: bool = False  # at a constant rate, in place of AdamW at one that rises and falls


@dataclass(frozen=True)
class Opponent(Generic[Model]):
    """A part of the model with an optimiser of its own. It moves first on every batch."""

    part: Callable[[Model], nn.Module]
    losses: Callable[[Model, Int[Tensor, "batch"]], Iterable[Terms]]  # one for each of its steps
    after_step: Callable[[Model], None]
    learning_rate: float


class Diverged(UserError):
    """A loss or a gradient is no longer a finite number."""


def fit(
    build: Callable[[], Model],
    lengths: Int[Tensor, "examples"],
    losses: Callable[[Model, Int[Tensor, "batch"]], Terms],
    validate: Callable[[Model], float],
    settings: TrainSettings,
    seed: int,
    name: str,
    opponent: Opponent[Model] | None = None,
    keep: Callable[[Model, History], None] = lambda model, history: None,
) -> tuple[Model, History]:
    """Minimise the sum of `losses`, and return the model as it was at its best validation score.

    `keep` gets the same, and gets it also if the run diverges: before any epoch, the first weights.
    """
    batches = math.ceil(len(lengths) / settings.batch_size)
    steps = settings.epochs * min(batches, settings.batches or batches)
    bar = tqdm(desc=name, total=steps, unit="batch", delay=1, mininterval=1)
    with _seeded(seed, settings.threads), bar:
        model = build()
        theirs = list(opponent.part(model).parameters()) if opponent else []
        ours = [p for p in model.parameters() if not any(p is other for other in theirs)]
        main = _Descent(ours, settings, steps, name)
        if opponent:
            rival = replace(settings, learning_rate=opponent.learning_rate, weight_decay=0.0)
            other = _Descent(theirs, rival, None, name)
        history: History = []
        best = copy.deepcopy(model.state_dict())
        try:
            for epoch in range(1, settings.epochs + 1):
                model.train()
                seen: dict[str, list[tuple[float, int]]] = defaultdict(list)
                for rows in shuffled_batches(lengths, settings.batch_size)[: settings.batches]:
                    found: dict[str, float] = {}
                    if opponent:
                        for terms in opponent.losses(model, rows):
                            found = other.step(terms)
                            opponent.after_step(model)
                    for term, value in (found | main.step(losses(model, rows))).items():
                        seen[term].append((value, len(rows)))
                    bar.update()
                with torch.no_grad():
                    score = validate(model.eval())
                if all(score >= earlier["validation"] for earlier in history):
                    best = copy.deepcopy(model.state_dict())
                means = {term: _weighted_mean(values) for term, values in seen.items()}
                history.append({"epoch": epoch, **means, "validation": score})
                bar.set_postfix(validation=score, refresh=False)
        except Diverged:
            model.load_state_dict(best)
            keep(model, history)
            raise
    model.load_state_dict(best)
    keep(model, history)
    return model, history


class _Descent:
    """An optimiser and its schedule. With no `steps` to plan for, the rate is constant."""

    def __init__(
        self, weights: Sequence[nn.Parameter], settings: TrainSettings, steps: int | None, name: str
    ) -> None:
        self.weights, self.name = [w for w in weights if w.requires_grad], name
        rate, decay = settings.learning_rate, settings.weight_decay
        self.optimiser: torch.optim.Optimizer = (
            torch.optim.RMSprop(weights, rate)
            if settings.rmsprop
            else torch.optim.AdamW(weights, rate, weight_decay=decay, fused=True)
        )

        def share(step: int) -> float:
            if steps is None or settings.rmsprop:
                return 1.0
            return min((step + 1) / (_WARM_UP * steps), 1 - step / steps)

        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimiser, share)

    def step(self, terms: Terms) -> dict[str, float]:
        loss = torch.stack([term for term in terms.values() if term.requires_grad]).sum()
        self._check("loss", loss)
        self.optimiser.zero_grad()
        loss.backward(inputs=self.weights)
        self._check("gradient", nn.utils.clip_grad_norm_(self.weights, _GRADIENT_LIMIT))
        self.optimiser.step()
        self.schedule.step()
        return {name: term.item() for name, term in terms.items()}

    def _check(self, what: str, value: Tensor) -> None:
        if not value.isfinite():
            raise Diverged(
                f"The {what} of {self.name} became {value.item()}. Lower the learning rate."
            )


def _weighted_mean(pairs: Sequence[tuple[float, int]]) -> float:
    values, weights = zip(*pairs, strict=True)
    return float(np.average(values, weights=weights))


@contextmanager
def _seeded(seed: int, threads: int | None) -> Iterator[None]:
    """The caller's random numbers and thread count are as they were afterwards."""
    before = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        torch.set_num_threads(threads or before)
        try:
            yield
        finally:
            torch.set_num_threads(before)
