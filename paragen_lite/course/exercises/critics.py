"""Lesson 05's exercises: the critics."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from paragen_lite.course.checks import Case, Exercise, randn


def two_losses(real: Tensor, generated: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """Eq. 2 and 4 for one critic: its own loss, and the generator's."""
    return generated.mean() - real.mean(), -weight * generated.mean()


def one_hot_with_gradient(logits: Tensor, every_word: bool) -> Tensor:
    """The likeliest word as a one-hot vector, with the gradient of the probabilities."""
    p = logits.softmax(0)
    hard = torch.eye(len(p))[p.argmax()]
    return hard + (1 if every_word else hard) * (p - p.detach())


def win_rate(real: Tensor, spoiled: Tensor) -> float:
    """The share of pairs in which the real text scores higher. A tie counts as half."""
    return float(((real - spoiled).sign() / 2 + 0.5).mean())


def _two_losses(answer: Any) -> Iterator[Case]:
    hint = (
        "The critic's loss is minus the gap. The generator's is minus λ times its own mean score. "
        "Both must keep their gradient: use no float(), .item() or .detach()."
    )
    real, generated = (torch.tensor(own, requires_grad=True) for own in ([4.0, 6.0], [1.0, 3.0]))
    yield Case("mean scores of 5 and 2, and λ = 0.1", answer, real, generated, 0.1, hint=hint)
    hint = "Take each batch's own mean. Only the generator's loss has λ."
    yield Case("batches of two sizes", answer, randn(5), randn(3), 20.0, hint=hint)


def _one_hot_with_gradient(answer: Any) -> Iterator[Case]:
    for every_word, hint in (
        (True, "The value is one-hot. Add `p - p.detach()` to it, where p is the logits' softmax."),
        (False, "The value is the same, but only the chosen word's entry has p's gradient."),
    ):
        logits = torch.tensor([0.2, 0.3, 0.5]).log().requires_grad_()
        yield Case(f"three words and {every_word=}", answer, logits, every_word, hint=hint)
        yield Case(f"seven words and {every_word=}", answer, randn(7), every_word, hint=hint)


def _win_rate(answer: Any) -> Iterator[Case]:
    real, spoiled = torch.tensor([3.0, 2.0, 1.0, 5.0]), torch.tensor([1.0, 0.0, 4.0, 0.0])
    hint = "The real text wins if its score is higher. Return a float from 0 to 1."
    yield Case("three wins and a loss", answer, real, spoiled, hint=hint)
    hint = "A tie is half a win."
    yield Case("a critic that is blind", answer, real, real.clone(), hint=hint)
    hint = "Compare each paragraph with its own spoiled form. A narrow win is a whole win."
    scores = torch.randint(-4, 5, (2, 41)) / 8
    yield Case("many paragraphs, some tied", answer, *scores, hint=hint)


EXERCISES = [
    Exercise(two_losses, _two_losses),
    Exercise(one_hot_with_gradient, _one_hot_with_gradient),
    Exercise(win_rate, _win_rate),
]
