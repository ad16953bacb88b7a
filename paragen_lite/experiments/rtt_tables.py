"""RTT-GAN's Tables 1 and 2, as lists of variants and of baselines that need no training."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from paragen_lite.data.records import Example
from paragen_lite.experiments.rtt_baselines import simple_baselines, template_baseline
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_scores import whole_scores, write_all
from paragen_lite.experiments.rtt_variants import VARIANTS, Writers, scaled_regions
from paragen_lite.experiments.tables import Results
from paragen_lite.metrics.scoring import score_paragraphs
from paragen_lite.training.settings import TrainSettings

SEMI = (
    "Semi, no critics",
    "Semi, no sentence critic",
    "Semi, no topic-transition critic",
    "Semi",
    "Semi, paper's recipe",
)
FULLY = ("Fully, no critics", "Fully", "Semi + Fully")
JOINED = (*SEMI, *FULLY)  # without paragraphs: lesson 05's rows, and the critics one by one
TABLE1 = ("Image-Flat", "Regions-Hierarchical", *JOINED)
TABLE2 = (
    "Fully, no phrase attention",
    "Fully, no attention",
    *(f"Fully, {count} regions" for count in (10, 20, 50)),
    "Fully",
)
SECOND_REFERENCE = "Second reference"


def rtt_table1(writers: Writers, material: Material, examples: Sequence[Example]) -> Results:
    """If the corpus has held-out photos, the metrics that end in _pairs are of those."""
    drawn = material.dataset.drawn
    results = {
        **whole_scores(simple_baselines(material, examples), examples, drawn),
        # The checker cannot read Template's frames, and would call every one of them false.
        **whole_scores(template_baseline(material, examples), examples, check_facts=False),
        **whole_scores(write_all(writers, material.regions, examples), examples, drawn),
    }
    if held := material.corpus_pairs:
        pairs = held.dataset.examples
        for row, scores in whole_scores(write_all(writers, held, pairs), pairs).items():
            results[row] = {**results[row], **{f"{m}_pairs": s for m, s in scores.items()}}
    twice = [example for example in examples if len(example.paragraphs) > 1]
    if len(twice) > 1:
        first = [replace(example, paragraphs=example.paragraphs[:1]) for example in twice]
        results[SECOND_REFERENCE, 0] = score_paragraphs([e.paragraphs[1] for e in twice], first)
    return results


def rtt_table2(writers: Writers, material: Material, examples: Sequence[Example]) -> Results:
    written = write_all(writers, material.regions, examples)
    return whole_scores(written, examples, material.dataset.drawn)


def with_true_counts(table: pd.DataFrame, drawn: bool) -> pd.DataFrame:
    """On scenes, a row that is named for a number of regions also says how many it had."""
    counted = {name: variant.regions for name, variant in VARIANTS.items() if variant.regions}
    names = {name: f"{name} ({scaled_regions(n, drawn)} on scenes)" for name, n in counted.items()}
    return table.replace({"model": names}) if drawn else table


def budget_table(writers: Writers) -> pd.DataFrame:
    """From the checkpoints: the generator's steps in each stage."""
    rows = {}
    for (name, _), writer in writers.items():
        stages = writer.about["stages"]
        budgets = [(TrainSettings(**stage["training"]), stage["pairs"]) for stage in stages]
        steps = [budget.epochs * budget.batches_an_epoch(pairs) for budget, pairs in budgets]
        rows[name] = {"steps before the last stage": sum(steps[:-1]), "in the last": steps[-1]}
    return pd.DataFrame.from_dict(rows, orient="index")
