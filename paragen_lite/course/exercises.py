"""The check that follows an exercise."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


def expect(
    answer: Any,
    right: Any,
    case: str,
    mistakes: Mapping[str, Any] | None = None,
    tolerance: float = 1e-3,
) -> None:
    """Fail with the reason if `answer` is not `right`. `mistakes` maps advice to wrong answers."""
    if answer is None:
        raise AssertionError("Your function returns nothing yet.")
    answer = _plain(answer)
    if _same(answer, right, tolerance):
        print(f"Right, for {case}.")
        return
    advice = [text for text, wrong in (mistakes or {}).items() if _same(answer, wrong, tolerance)]
    if not advice and (shape := np.array(answer, dtype=object).shape) != np.shape(right):
        advice = [f"Its shape is {shape}, not {np.shape(right)}."]
    found = f"For {case}, the answer is {np.round(right, 3).tolist()}, and yours is {answer}."
    raise AssertionError(" ".join([found, *advice]))


@contextmanager
def checking(exercise: int) -> Iterator[None]:
    """In the student edition, a failed check says why, and the rest of the lesson runs on."""
    try:
        yield
    except AssertionError as error:
        print(f"✗ Exercise {exercise} is not right yet. {error}")
    else:
        print(f"✓ Exercise {exercise} passes.")


def _plain(answer: Any) -> Any:
    """Python's own numbers, also where a list holds tensors with a gradient."""
    if isinstance(answer, torch.Tensor | np.ndarray | np.generic):
        return answer.tolist()
    return list(map(_plain, answer)) if isinstance(answer, list | tuple) else answer


def _same(first: Any, second: Any, tolerance: float) -> bool:
    try:
        return np.shape(first) == np.shape(second) and np.allclose(first, second, atol=tolerance)
    except (TypeError, ValueError):  # not numbers
        return False
