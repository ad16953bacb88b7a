"""TOMS Table 1: several sentences a picture, from topics or from a beam."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from tqdm import tqdm

from paragen_lite.data.records import Example
from paragen_lite.experiments.captioners import Captioners
from paragen_lite.experiments.remembered import remembered
from paragen_lite.experiments.tables import Results, summary_table
from paragen_lite.metrics.coverage import instance_coverage
from paragen_lite.metrics.scoring import score_sentences
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.toms.captioner import Captioner
from paragen_lite.toms.inference import MAX_SENTENCES, Features

MODELS = ("NIC", "ATT-FCN", "TOMS")
ON_RESNET = {"NIC": "NIC, ResNet", "TOMS": "TOMS, ResNet"}
# Each row's number of sentences (None: what TOMS's threshold asks for, for all models), and how
# they are chosen.
VARIANTS = {
    "": (3, "consensus"),
    " (beam order)": (3, "beam order"),
    " (1 sentence)": (1, "consensus"),
    " (5 sentences)": (5, "consensus"),
    " (threshold)": (None, "consensus"),
}
_RIVALS = [("TOMS", "NIC"), ("TOMS", "ATT-FCN"), ("TOMS, ResNet", "NIC, ResNet")]
DIFFERENCES = [(ours + suffix, rival + suffix) for suffix in VARIANTS for ours, rival in _RIVALS]
Chosen = dict[str, list[list[str]]]  # by the way of choosing: each picture's sentences


def five_sentences(
    captioners: Captioners, regions: RegionSet, examples: Sequence[Example]
) -> dict[tuple[str, int], Chosen]:
    """The first so many are also what a model writes when it is asked for so many."""
    write = partial(_choose, regions.whole_pictures(examples))
    return remembered(captioners, write, (MAX_SENTENCES, regions.keys(examples)), at_once=True)


def _choose(features: Features, captioner: Captioner) -> Chosen:
    drafts = captioner.draft(features, MAX_SENTENCES)
    ways = {"consensus": captioner.writing.consensus, "beam order": None}
    return {way: [draft.choose(MAX_SENTENCES, ways[way]) for draft in drafts] for way in ways}


def toms_table1(captioners: Captioners, regions: RegionSet, split: str) -> Results:
    """Each seed needs one model with topics, whose threshold sets the varying count."""
    examples, results = regions.dataset.split(split), {}
    written, features = (
        five_sentences(captioners, regions, examples),
        regions.whole_pictures(examples),
    )
    observed = {
        seed: captioner.observed_counts(features)
        for (_, seed), captioner in captioners.items()
        if captioner.blueprint.toms
    }
    rows = [(suffix, name, seed) for suffix in VARIANTS for name, seed in sorted(captioners)]
    for suffix, name, seed in tqdm(rows, "scoring", delay=1):
        count, way = VARIANTS[suffix]
        counts = [count] * len(examples) if count else observed[seed]
        results[name + suffix, seed] = score_sentences(written[name, seed][way], examples, counts)
    return results


def coverage_by_count(captioners: Captioners, regions: RegionSet, split: str) -> pd.DataFrame:
    """IC against the number of sentences: the mean over the seeds, and its interval."""
    examples, results = regions.dataset.split(split), {}
    references = [example.sentences for example in examples]
    for row, chosen in five_sentences(captioners, regions, examples).items():
        results[row] = {
            f"{way}/{count}": instance_coverage([" ".join(s[:count]) for s in own], references)
            for way, own in chosen.items()
            for count in range(1, MAX_SENTENCES + 1)
        }
    table = summary_table(results)
    table[["decoding", "sentences"]] = table["metric"].str.split("/", expand=True)
    return table.astype({"sentences": int})[
        ["model", "decoding", "sentences", "value", "low", "high"]
    ]


def history_table(captioners: Captioners) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": name, "seed": seed, **epoch, "validation": 100 * epoch["validation"]}
        for (name, seed), captioner in captioners.items()
        for epoch in captioner.about["history"]
    )
