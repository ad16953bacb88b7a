"""Parts for loops over time: a matrix that every step uses, and an LSTM's step."""

from collections.abc import Callable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

Cell = tuple[Tensor, Tensor]  # an LSTM's hidden state and its memory
Uses = list[tuple[Tensor, Tensor]]  # each step's input, and the gradient of its output


def times(matrix: Float[Tensor, "*stack inputs outputs"]) -> Callable[[Tensor], Tensor]:
    """The function x -> x @ matrix, for a matrix that every step of a loop uses.

    Autograd would build a gradient as large as the matrix at each step, and add them up. Here the
    steps only leave a note, and one product at the end gives the same sum.
    """
    kind = matrix.device.type
    if torch.is_autocast_enabled(kind):
        matrix = matrix.to(torch.get_autocast_dtype(kind))
    if not (matrix.requires_grad and torch.is_grad_enabled()):
        return lambda x: x @ matrix
    uses: Uses = []
    shared = AllSteps.apply(matrix, uses)
    return lambda x: OneStep.apply(x.to(shared.dtype), shared, uses)


class OneStep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Tensor, uses: Uses) -> Tensor:
        ctx.save_for_backward(x, matrix)
        ctx.uses = uses
        return x @ matrix

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        x, matrix = ctx.saved_tensors
        if not ctx.uses:  # a backward pass that stops short of the matrix must leave no notes
            torch.autograd.Variable._execution_engine.queue_callback(ctx.uses.clear)
        ctx.uses.append((x, gradient))
        return gradient @ matrix.mT, None, None


class AllSteps(torch.autograd.Function):
    """Autograd comes here once it has been through every step."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, uses: Uses) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.uses, ctx.transposed = uses, matrix.stride(-1) != 1
        return matrix.view_as(matrix)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor, None]:
        x, gradient = (torch.cat(parts, -2) for parts in zip(*ctx.uses, strict=True))
        ctx.uses.clear()
        # In the matrix's own layout, which saves autograd a copy.
        return ((gradient.mT @ x).mT if ctx.transposed else x.mT @ gradient), None


def lstm_update(
    gates: Float[Tensor, "rows 4*hidden"], memory: Float[Tensor, "rows hidden"]
) -> Cell:
    """What `nn.LSTMCell` does after its matrix products."""
    enter, keep, candidate, show = gates.to(memory.dtype).chunk(4, 1)
    memory = torch.addcmul(keep.sigmoid() * memory, enter.sigmoid(), candidate.tanh())
    return show.sigmoid() * memory.tanh(), memory


def stepwise(lstm: nn.LSTMCell) -> Callable[[Tensor, Cell | None], Cell]:
    """The same cell, with `times` for its matrices."""
    read, recall = times(lstm.weight_ih.T), times(lstm.weight_hh.T)
    bias = lstm.bias_ih + lstm.bias_hh

    def step(inputs: Tensor, cell: Cell | None) -> Cell:
        if cell is None:
            return lstm_update(read(inputs) + bias, bias.new_zeros(1, lstm.hidden_size))
        return lstm_update(read(inputs) + recall(cell[0]) + bias, cell[1])

    return step


def unrolled(
    lstm: nn.LSTM, steps: Float[Tensor, "rows steps inputs"]
) -> Float[Tensor, "rows steps hidden"]:
    """The outputs of an LSTM of one layer, from operations that have a second derivative."""
    read, recall, *biases = lstm.parameters()
    hidden = memory = steps.new_zeros(len(steps), lstm.hidden_size)
    found = []
    for gates in (steps @ read.T + sum(biases)).unbind(1):
        hidden, memory = lstm_update(gates + hidden @ recall.T, memory)
        found.append(hidden)
    return torch.stack(found, 1)
