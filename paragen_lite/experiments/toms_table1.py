"""TOMS Table 1: several sentences a picture, from topics or from a beam."""

from collections.abc import Mapping

import pandas as pd
from tqdm import tqdm

from paragen_lite.experiments.tables import Results
from paragen_lite.metrics.scoring import score_sentences
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.toms.captioner import Captioner

Captioners = Mapping[tuple[str, int], Captioner]
# Sentences a picture. With None, both models write as many as TOMS's threshold asks for.
VARIANTS = {"": 3, " (5 sentences)": 5, " (threshold)": None}
DIFFERENCES = [(f"TOMS{suffix}", f"NIC{suffix}") for suffix in VARIANTS]


def toms_table1(captioners: Captioners, regions: RegionSet, split: str) -> Results:
    examples = regions.dataset.split(split)
    features = regions.whole_pictures(examples)
    results = {}
    rows = [(suffix, name, seed) for suffix in VARIANTS for name, seed in sorted(captioners)]
    for suffix, name, seed in tqdm(rows, "scoring", delay=1):
        counts = VARIANTS[suffix] or captioners["toms", seed].observed_counts(features)
        written = captioners[name, seed].write(features, counts)
        results[name.upper() + suffix, seed] = score_sentences(written, examples)
    return results


def history_table(captioners: Captioners) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": name.upper(), "seed": seed, **epoch, "validation": 100 * epoch["validation"]}
        for (name, seed), captioner in captioners.items()
        for epoch in captioner.about["history"]
    )
