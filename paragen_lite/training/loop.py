"""The one training loop. A model brings its losses and its way of being validated."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from jaxtyping import Int
from torch import Tensor, nn
from tqdm import tqdm

from paragen_lite.data.batches import shuffled_batches
from paragen_lite.errors import UserError

Model = TypeVar("Model", bound=nn.Module)
History = list[dict[str, float]]  # for each epoch: its number, each mean loss, and "validation"

_WARM_UP = 0.03  # the share of the steps over which the learning rate rises
_GRADIENT_LIMIT = 10.0


@dataclass(frozen=True)
class TrainSettings:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    threads: int | None = None  # None: all cores


def fit(
    build: Callable[[], Model],
    lengths: Int[Tensor, "examples"],
    losses: Callable[[Model, Int[Tensor, "batch"]], dict[str, Tensor]],
    validate: Callable[[Model], float],
    settings: TrainSettings,
    seed: int,
    name: str,
) -> tuple[Model, History]:
    """Minimise the sum of `losses`, and return the model as it was at its best validation score."""
    with _seeded(seed, settings.threads):
        model = build()
        steps = settings.epochs * math.ceil(len(lengths) / settings.batch_size)
        optimiser = torch.optim.AdamW(
            model.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        )
        history: History = []
        with tqdm(desc=name, total=steps, unit="batch", delay=1, mininterval=1) as bar:
            for epoch in range(1, settings.epochs + 1):
                model.train()
                means: dict[str, float] = defaultdict(float)
                for rows in shuffled_batches(lengths, settings.batch_size):
                    terms = losses(model, rows)
                    _descend(model, optimiser, torch.stack(list(terms.values())).sum(), name)
                    schedule.step()
                    for term, value in terms.items():
                        means[term] += value.item() * len(rows) / len(lengths)
                    bar.update()
                with torch.no_grad():
                    score = validate(model.eval())
                if all(score >= earlier["validation"] for earlier in history):
                    best = copy.deepcopy(model.state_dict())
                history.append({"epoch": epoch, **means, "validation": score})
                bar.set_postfix(loss=sum(means.values()), validation=score, refresh=False)
    model.load_state_dict(best)
    return model, history


def _descend(model: nn.Module, optimiser: torch.optim.Optimizer, loss: Tensor, name: str) -> None:
    if not loss.isfinite():
        raise UserError(f"The loss of {name} became {loss.item()}. Lower the learning rate.")
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), _GRADIENT_LIMIT)
    optimiser.step()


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
