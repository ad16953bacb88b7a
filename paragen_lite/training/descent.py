"""One step of one optimiser: the loss, its gradient over the team, the checks and the update."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from paragen_lite.errors import UserError
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.settings import TrainSettings

Terms = dict[str, Tensor]  # their sum is minimised; one without a gradient is only recorded

GRADIENT_LIMIT = 10.0
_WARM_UP = 0.03  # the share of the steps over which the learning rate rises
_RMSPROP_DECAY, _EPSILON = 0.99, 1e-8  # those of torch.optim.RMSprop


class Diverged(UserError):
    """A loss or a gradient is no longer a finite number."""


class _Side(nn.Module):
    """The weights of one optimiser. DDP averages the gradients of what `forward` returns."""

    def __init__(self, weights: Mapping[str, nn.Parameter]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(weights.values())

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


class Descent:
    """With no `steps` to plan for, the rate is constant."""

    def __init__(
        self,
        weights: Mapping[str, nn.Parameter],
        settings: TrainSettings,
        steps: int | None,
        name: str,
        hardware: Hardware,
    ) -> None:
        self.weights = {key: weight for key, weight in weights.items() if weight.requires_grad}
        self.settings, self.steps, self.name, self.hardware = settings, steps, name, hardware
        self.taken = 0
        self.side = hardware.team.averaging(_Side(self.weights))
        # PyTorch has no fused RMSprop, but Adam without momentum is one: see `_schedule`.
        betas = (0.0, _RMSPROP_DECAY) if settings.rmsprop else (0.9, 0.999)
        self.optimiser = torch.optim.AdamW(
            self.weights.values(), betas=betas, weight_decay=settings.weight_decay, fused=True
        )
        # float16 rounds small gradients to 0, unless the loss is scaled up first. Autocast
        # runs cuDNN's LSTM in float16 even where bfloat16 was asked for.
        on_cuda = hardware.device.type == "cuda" and hardware.precision != "float32"
        scaled = on_cuda or hardware.precision == "float16"
        self.scaler = torch.amp.GradScaler(hardware.device.type, enabled=scaled)

    def step(self, losses: Callable[[], Terms], share: float = 1.0) -> dict[str, float]:
        """`share` is this process's weight in the team's mean. Returns each term's value."""
        terms: Terms = {}

        def loss() -> Tensor:
            with self.hardware.autocast():
                terms.update(losses())
            return share * torch.stack([t.float() for t in terms.values() if t.requires_grad]).sum()

        weights = list(self.weights.values())
        self.optimiser.zero_grad()
        self.scaler.scale(total := self.side(loss)).backward(inputs=weights)
        self.scaler.unscale_(self.optimiser)
        norm = nn.utils.clip_grad_norm_(weights, GRADIENT_LIMIT)
        # All numbers leave the device together, and every process checks the same ones.
        numbers = torch.stack([total, norm, *(share * t.float() for t in terms.values())]).detach()
        loss_value, norm_value, *values = self.hardware.team.mean(numbers).tolist()
        self._check("loss", loss_value)
        if self.scaler.get_scale() <= 1:  # else the scaler passes over this step, and scales less
            self._check("gradient", norm_value)
        self._schedule()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.taken += math.isfinite(norm_value)
        return dict(zip(terms, values, strict=True))

    def _schedule(self) -> None:
        group, factor = self.optimiser.param_groups[0], 1.0
        if self.settings.rmsprop:  # undo Adam's correction of the first steps, which RMSprop lacks
            factor = (1 - _RMSPROP_DECAY ** (self.taken + 1)) ** -0.5
            group["eps"] = _EPSILON * factor
        elif self.steps:
            factor = min((self.taken + 1) / (_WARM_UP * self.steps), 1 - self.taken / self.steps)
        group["lr"] = self.settings.learning_rate * factor

    def _check(self, what: str, value: float) -> None:
        if not math.isfinite(value):
            raise Diverged(f"The {what} of {self.name} became {value}. Lower the learning rate.")

    def state(self) -> dict[str, Any]:
        moments = {key: self.optimiser.state.get(w, {}) for key, w in self.weights.items()}
        return {"taken": self.taken, "scaler": self.scaler.state_dict(), "moments": moments}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.taken = state["taken"]
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        moments = {n: own for n, key in enumerate(self.weights) if (own := state["moments"][key])}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
