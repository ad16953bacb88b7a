"""Trained models side by side, on the same pictures."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from paragen_lite.api.captioners import VLMS, load_captioner
from paragen_lite.api.describe import describe
from paragen_lite.captioners.sentences import SentenceCaptioner
from paragen_lite.data.readers import load_for_profile
from paragen_lite.data.records import SPLITS, Dataset
from paragen_lite.errors import UserError
from paragen_lite.experiments.inputs import with_paragraph
from paragen_lite.experiments.tables import scale
from paragen_lite.metrics.intervals import interval_over_seeds
from paragen_lite.metrics.scoring import COUNTS, score_paragraphs, score_sentences

log = logging.getLogger(__name__)


def compare(
    models: Mapping[str, Any], dataset: str | Path | Dataset, *, split: str = "test"
) -> pd.DataFrame:
    """A table of "model", "metric", "value", "low" and "high", on the papers' scale of 100.

    Under each name stands what `describe` takes as its model, or a list with one for each seed.
    The 95% intervals are for the luck of both pictures and seeds. The last rows are the paired
    differences of the first model and each other.
    """
    if not isinstance(models, Mapping) or not models or [] in models.values():
        raise UserError(
            'Give the models by name, as in {"mine": [seed_0, seed_1], "TOMS": "toms"}.'
        )
    if split not in SPLITS:
        raise UserError(f"There is no split '{split}'. Choose from {', '.join(SPLITS)}.")
    runs = {
        name: list(map(_opened, own if isinstance(own, list | tuple) else [own]))
        for name, own in models.items()
    }
    examples = load_for_profile(dataset, "lite").split(split)  # as `train` splits it
    written = {name: [_sentences(examples, model) for model in own] for name, own in runs.items()}
    every = [texts for own in written.values() for texts in own]
    examples = [e for e in examples if all(e.id in texts for texts in every)]  # the readable ones
    by_sentence = all(isinstance(m, SentenceCaptioner) for own in runs.values() for m in own)
    by_sentence = by_sentence and all(example.captions for example in examples)
    if by_sentence:
        log.warning("Each sentence is scored against the captions, as in TOMS's Table 1.")
    elif not any(example.paragraphs for example in examples):
        log.warning("The references are joined captions.")

    def scored(texts: Mapping[str, list[str]]) -> dict[str, Any]:
        own = [texts[example.id] for example in examples]
        if by_sentence:
            return score_sentences(own, examples, [min(map(len, own))] * len(own))
        return score_paragraphs(list(map(" ".join, own)), list(map(with_paragraph, examples)))

    scores = {name: list(map(scored, own)) for name, own in written.items()}
    first, *others = scores
    rows = [
        (name, metric, _possible(interval_over_seeds([seed[metric] for seed in own]), metric))
        for name, own in scores.items()
        for metric in own[0]
    ] + [
        (
            f"{first} minus {other}",
            metric,
            interval_over_seeds(*([seed[metric] for seed in scores[n]] for n in (first, other))),
        )
        for other in others
        for metric in scores[first][0]
    ]
    scaled = [(name, metric, *(scale(metric) * v for v in own)) for name, metric, own in rows]
    return pd.DataFrame(scaled, columns=["model", "metric", "value", "low", "high"])


def _possible(figures: tuple[float, float, float], metric: str) -> tuple[float, float, float]:
    """With two seeds, t is 12.7, and an interval can reach past what the score can be."""
    value, low, high = figures
    return value, max(low, 0.0), high if metric in (*COUNTS, "CIDEr") else min(high, 1.0)


def _opened(model: Any) -> Any:
    return model if isinstance(model, str) and model.lower() in VLMS else load_captioner(model)


def _sentences(examples: Sequence[Any], model: Any) -> dict[str, list[str]]:
    results = describe(examples, model=model)
    return {own["image_id"]: [s["text"] for s in own["sentences"]] for own in results}
