"""A model with its optimisers: all that a batch changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from torch import nn

from paragen_lite.training.descent import Descent, Terms
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.settings import TrainSettings

Model = TypeVar("Model", bound=nn.Module)


@dataclass(frozen=True)
class Opponent(Generic[Model]):
    """A part of the model with an optimiser of its own. It moves first on every batch."""

    part: Callable[[Model], nn.Module]
    moves: Callable[[Model, Any], Sequence[Callable[[], Terms]]]  # the losses of each of its steps
    after_step: Callable[[Model], None]
    learning_rate: float


@dataclass(frozen=True)
class Objective(Generic[Model]):
    """Every term is a mean over the batch, so that processes can divide it."""

    name: str
    losses: Callable[[Model, Any], Terms]
    opponent: Opponent[Model] | None = None


class Learner(Generic[Model]):
    def __init__(
        self,
        model: Model,
        objective: Objective[Model],
        settings: TrainSettings,
        steps: int | None,
        hardware: Hardware,
    ) -> None:
        self.model, self.objective, self.hardware = model.to(hardware.device), objective, hardware
        ours, name, opponent = dict(model.named_parameters()), objective.name, objective.opponent
        self.descents: dict[str, Descent] = {}
        if opponent:
            part = {id(weight) for weight in opponent.part(model).parameters()}
            theirs = {key: ours.pop(key) for key in list(ours) if id(ours[key]) in part}
            own = replace(settings, learning_rate=opponent.learning_rate, weight_decay=0.0)
            self.descents["opponent"] = Descent(theirs, own, None, name, hardware)
        self.descents["main"] = Descent(ours, settings, steps, name, hardware)

    def step(self, batch: Any, share: float = 1.0) -> dict[str, float]:
        """Returns the terms of the main step, and of the opponent's last."""
        model, found = self.model.train(), {}
        if opponent := self.objective.opponent:
            with self.hardware.autocast():
                moves = opponent.moves(model, batch)
            for move in moves:
                found = self.descents["opponent"].step(move, share)
                opponent.after_step(model)
        return found | self.descents["main"].step(
            lambda: self.objective.losses(model, batch), share
        )

    def state(self) -> dict[str, Any]:
        descents = {side: descent.state() for side, descent in self.descents.items()}
        return {"weights": self.model.state_dict(), **descents}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.model.load_state_dict(state["weights"])
        for side, descent in self.descents.items():
            descent.restore(state[side])
