"""Compares an answer with its reference on seeded random inputs, in value and in gradient."""

import linecache
import traceback
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_NUMBERS_SHOWN, _CHARACTERS_SHOWN, _CALLS_SHOWN = 12, 160, 4
_CHANGED = "your code changed its input in place. Work on a copy"
_CUT_OFF = "Is a part cut off from it, by detach(), item(), data, float() or torch.tensor()?"


class Case:
    """One call. `about` names it, and `hint` says what to look at if it goes wrong."""

    def __init__(
        self, about: str, function: Callable[..., Any], *arguments: Any, hint: str = "",
        tolerance: float = 1e-4,
    ) -> None:  # fmt: skip
        self.about, self.function, self.arguments = about, function, arguments
        self.hint, self.tolerance = hint and f"One thing to check: {hint}", tolerance

    def outcome(self) -> dict[str, Any]:
        """What the call returns, leaves of its arguments, and sends back as gradients."""
        inputs = [tensor for tensor in _tensors(self.arguments) if tensor.requires_grad]
        leaves = {f"input {number}": tensor for number, tensor in enumerate(inputs, 1)}
        for part in (getattr(self.function, "__self__", self.function), *self.arguments):
            leaves |= dict(part.named_parameters()) if isinstance(part, nn.Module) else {}
        result = self.function(*self.arguments)
        outcome = {"the result": result, _CHANGED: self.arguments}
        finite = [tensor[tensor.isfinite()] for tensor in _tensors(result) if tensor.requires_grad]
        gradients: Any = [None] * len(leaves)
        if finite and leaves:
            # Uneven weights: the plain sum of a softmax has no gradient.
            total: Any = sum((own * (1.7 * torch.arange(len(own))).cos()).sum() for own in finite)
            gradients = torch.autograd.grad(
                total, [*leaves.values()], retain_graph=True, allow_unused=True
            )
        for (name, leaf), gradient in zip(leaves.items(), gradients, strict=True):
            gradient = torch.zeros_like(leaf) if gradient is None else gradient
            outcome[f"the values are right, but the gradient for {name}"] = gradient
        return outcome


@dataclass(frozen=True)
class Exercise:
    """`cases` is given the reference or an answer, and yields calls of it, the simplest first."""

    reference: Any
    cases: Callable[[Any], Iterator[Case]]

    @property
    def name(self) -> str:
        return self.reference.__name__

    def fault(self, names: Mapping[str, Any]) -> str | None:
        """What is wrong with the answer that `names` has under this name, or None."""
        if self.name not in names:
            return f"{self.name} is not defined. Did its cell run without an error?"
        if names[self.name] is self.reference:
            return f"This {self.name} is the package's. Run the cell with your own again."
        ours, theirs = self.cases(self.reference), self.cases(names[self.name])
        with torch.random.fork_rng([]), torch.enable_grad():
            torch.manual_seed(0)
            before = torch.get_rng_state()
            for case in ours:
                right, after = case.outcome(), torch.get_rng_state()
                torch.set_rng_state(before)  # so that the answer gets the same random inputs
                try:
                    given = next(theirs).outcome()
                except (Exception, SystemExit) as error:
                    return _explain(error, case, names)
                for part in right:
                    if found := _difference(given.get(part), right[part], case.tolerance):
                        return _describe(case, part, found)
                torch.set_rng_state(before := after)
        return None


def randn(*shape: int) -> Tensor:
    """A random input whose gradient is compared too."""
    return torch.randn(*shape).requires_grad_()


def build(kind: Callable[..., Any], *arguments: Any) -> Any:
    """A module in evaluation mode. Its weights follow from their names, not their order."""
    with torch.random.fork_rng([]):
        module = kind(*arguments)
    for name, weight in module.named_parameters():
        generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
        weight.data.normal_(std=0.5, generator=generator)
    return module.eval()


@torch.no_grad()
def drops_out(module: nn.Module, call: Callable[..., Tensor], *arguments: Any) -> str:
    """Whether `call(module, *arguments)` varies in training, as dropout makes it."""
    module.train()
    first, second = call(module, *arguments), call(module, *arguments)
    module.eval()
    return "the same each time" if torch.equal(first, second) else "random"


def _describe(case: Case, part: str, difference: str) -> str:
    if part == _CHANGED:
        return f"For {case.about}, {_CHANGED}."
    return f"For {case.about}, {part}{difference}. {_CUT_OFF if 'gradient' in part else case.hint}"


def _explain(error: BaseException, case: Case, names: Mapping[str, Any]) -> str:
    """With each line of the student's own that led to it: the last need not be the wrong one."""
    frames = traceback.walk_tb(error.__traceback__)
    own = [(frame.f_code, line) for frame, line in frames if frame.f_globals is names]
    if own and isinstance(error, NotImplementedError):
        return f"{own[-1][0].co_qualname} is not written yet."
    if "in-place operation" in str(error):  # PyTorch's words, where the input has a gradient
        return _describe(case, _CHANGED, "")
    lines = [f"For {case.about}, your code raised {type(error).__name__}: {error}"]
    for code, number in own[:_CALLS_SHOWN]:
        lines += [f"  in {code.co_qualname}: {linecache.getline(code.co_filename, number).strip()}"]
    return "\n".join([*lines, case.hint]).strip()


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping):
        yield from _tensors([value[key] for key in sorted(value, key=str)])
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _tensors(part)


def _kind(value: Any) -> str:
    """An answer must be of the reference's kind, or the lesson's later cells would fail on it."""
    if isinstance(value, Tensor):
        return f"a tensor of {value.dtype}"
    if isinstance(value, Real | np.bool_):
        return "a number"
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return "a list or tuple"
    if isinstance(value, Mapping):
        return "a dict"
    return "nothing" if value is None else f"a {type(value).__name__}"


def _difference(given: Any, right: Any, tolerance: float) -> str | None:
    """The first place where they differ, as the end of a sentence."""
    if callable(right):  # a module or a function among the arguments
        return None
    if _kind(given) != _kind(right):
        return f" is {_kind(given)}, and should be {_kind(right)}"
    if isinstance(right, Mapping | list | tuple):
        keys = [own if isinstance(own, Mapping) else range(len(own)) for own in (given, right)]
        if set(keys[0]) != set(keys[1]):
            if isinstance(right, Mapping):
                return f" has the keys {_short([*given])}, and should have {_short([*right])}"
            return f" has {len(given)} items, and should have {len(right)}"
        found = ((key, _difference(given[key], right[key], tolerance)) for key in keys[1])
        fields = {n: f".{name}" for n, name in enumerate(getattr(right, "_fields", ()))}
        return next((fields.get(key, f"[{key!r}]") + text for key, text in found if text), None)
    if isinstance(right, Tensor | np.ndarray | Real):
        arrays = (np.array(v.tolist() if isinstance(v, Tensor) else v) for v in (given, right))
        return _difference_of_numbers(next(arrays), next(arrays), tolerance)
    if isinstance(right, str | set | frozenset) and given != right:
        return f" is {_short(given)}, and should be {_short(right)}"
    return None


def _difference_of_numbers(given: np.ndarray, right: np.ndarray, tolerance: float) -> str | None:
    if given.shape != right.shape:
        return f" has the shape {given.shape}, and should have {right.shape}"
    wrong = ~np.isclose(given, right, rtol=1e-4, atol=tolerance)
    if not wrong.any():
        return None
    at = () if right.size <= _NUMBERS_SHOWN else tuple(np.argwhere(wrong)[0].tolist())
    given, right = (np.round(own[at] * 1, 4).tolist() for own in (given, right))
    return f"{f' at {at}' if at else ''} is {given}, and should be {right}"


def _short(value: Any) -> str:
    text = repr(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[:_CHARACTERS_SHOWN]}…"
