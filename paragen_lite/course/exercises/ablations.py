"""Lesson 07's exercises: ablations and their verdicts."""

from collections.abc import Iterator
from statistics import mean, stdev
from typing import Any

import torch

from paragen_lite.course.checks import Case, Exercise


def group_sizes(labels: list[list[int]]) -> list[int]:
    """The number of references in each topic group, picture by picture."""
    return [own.count(topic) for own in labels for topic in sorted(set(own))]


def both_lucks(differences: list[float], b: float, t: float) -> tuple[float, float]:
    """An interval for the mean difference, over both the seeds and the pictures."""
    reach = t * (stdev(differences) ** 2 / len(differences) + b**2) ** 0.5
    return mean(differences) - reach, mean(differences) + reach


def my_verdict(low: float, high: float, seeds: int) -> int:
    """1 if the claim is reproduced, -1 if it is contradicted, and 0 if we cannot say."""
    return 0 if seeds == 1 else (low > 0) - (high < 0)


def _group_sizes(answer: Any) -> Iterator[Case]:
    for about, labels, hint in (
        ("one picture", [[2, 2, 7]], "Count each of its topics once."),
        ("topics out of order", [[16, 3, 16, 16, 9, 9]], "Sort the groups by their topic."),
        ("two pictures", [[7, 2, 7], [2, 5, 2]], "Do not pool a topic over the pictures."),
        ("many pictures", torch.randint(12, (6, 5)).tolist(), "A missing topic is no group."),
    ):
        yield Case(about, answer, labels, hint=hint)


def _both_lucks(answer: Any) -> Iterator[Case]:
    for about, differences, b, t, hint in (
        ("seeds that agree", [5.0, 5.0], 2.0, 1.96, "Then it reaches t × b to each side."),
        ("the seeds' luck alone", [2.0, 5.0, 11.0], 0.0, 4.3, "Divide s² by n, around the mean."),
        ("both kinds of luck", [2.0, 5.0, 8.0], 2.0, 3.0, "Add the variances, then take the root."),
        ("five seeds", torch.randn(5).tolist(), 0.4, 2.3, "n is the number of differences."),
    ):
        yield Case(about, answer, differences, b, t, hint=hint)


def _my_verdict(answer: Any) -> Iterator[Case]:
    across, alone = "It must lie wholly on one side.", "One seed cannot show how another differs."
    for low, high, seeds, hint in (
        (0.5, 9.0, 3, "It lies wholly above 0."),
        (-9.0, -0.5, 3, "It lies wholly below 0."),
        (-9.0, 0.5, 3, across),
        (-0.5, 9.0, 3, across),
        (0.0, 9.0, 3, across),
        (-9.0, 0.0, 3, across),
        (8.0, 9.0, 1, alone),
        (-9.0, -8.0, 1, alone),
        (0.01, 0.02, 2, "Two seeds are enough, and a small difference counts."),
    ):
        yield Case(f"{low} to {high} with {seeds=}", answer, low, high, seeds, hint=hint)


EXERCISES = [
    Exercise(group_sizes, _group_sizes),
    Exercise(both_lucks, _both_lucks),
    Exercise(my_verdict, _my_verdict),
]
