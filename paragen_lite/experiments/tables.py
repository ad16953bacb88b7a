"""Scores as tables in long form, on the papers' scale, and the papers' own numbers."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from paragen_lite.metrics.intervals import Score, average
from paragen_lite.metrics.scoring import COUNTS

Results = Mapping[tuple[str, int], Mapping[str, Score]]  # by model and seed, then by metric


def paper_numbers(table: str) -> pd.DataFrame:
    """The figures that a paper prints, by our name for its table. They are not ours."""
    rows = pd.read_csv(Path(__file__).with_name("paper_numbers.csv"))
    return rows[rows["table"] == table]


def _scale(metric: str) -> int:
    return 1 if metric in COUNTS else 100


def long_table(results: Results) -> pd.DataFrame:
    rows = [
        (model, seed, metric, _scale(metric) * score.value)
        for (model, seed), scores in results.items()
        for metric, score in scores.items()
    ]
    return pd.DataFrame(rows, columns=["model", "seed", "metric", "value"])


def summary_table(results: Results, differences: Sequence[tuple[str, str]] = ()) -> pd.DataFrame:
    """Means over the seeds, with 95% intervals over pictures, and rows for paired differences."""
    means: dict[str, dict[str, Score]] = {}
    for model in dict.fromkeys(model for model, _ in results):
        seeds = [scores for (name, _), scores in results.items() if name == model]
        means[model] = {
            metric: average([scores[metric] for scores in seeds]) for metric in seeds[0]
        }
    for first, second in (pair for pair in differences if set(pair) <= set(means)):
        means[f"{first} minus {second}"] = {
            m: s - means[second][m] for m, s in means[first].items() if m in means[second]
        }
    rows = [
        (model, metric, *(_scale(metric) * v for v in (score.value, *score.interval())))
        for model, scores in means.items()
        for metric, score in scores.items()
    ]
    return pd.DataFrame(rows, columns=["model", "metric", "value", "low", "high"])


def verdict_table(summary: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """A summary's paired differences in words, which follow from their intervals."""
    gaps = summary[summary["model"].str.contains(" minus ") & summary["metric"].isin(metrics)]
    words = [
        f"{'higher' if low > 0 else 'lower' if high < 0 else 'unclear'}: "
        f"{value:+.1f} ({low:+.1f} to {high:+.1f})"
        for value, low, high in gaps[["value", "low", "high"]].to_numpy()
    ]
    return gaps.assign(said=words).pivot_table("said", "model", "metric", "first", sort=False)
