"""TOMS Table 1: several sentences a picture, from topics or from a beam."""

from collections.abc import Mapping

import pandas as pd
from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

from paragen_lite.experiments.tables import Results
from paragen_lite.metrics.scoring import score_sentences
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.toms.captioner import Captioner
from paragen_lite.toms.inference import MAX_SENTENCES

Captioners = Mapping[tuple[str, int], Captioner]
# Each row's number of sentences (None: what TOMS's threshold asks for, for both models), and
# whether they are chosen by consensus.
VARIANTS = {
    "": (3, True),
    " (beam order)": (3, False),
    " (5 sentences)": (5, True),
    " (threshold)": (None, True),
}
DIFFERENCES = [(f"TOMS{suffix}", f"NIC{suffix}") for suffix in VARIANTS]


def toms_table1(captioners: Captioners, regions: RegionSet, split: str) -> Results:
    examples = regions.dataset.split(split)
    features = regions.whole_pictures(examples)
    jobs = (delayed(captioner.draft)(features, MAX_SENTENCES) for captioner in captioners.values())
    finished = Parallel(min(len(captioners), cpu_count()), return_as="generator")(jobs)
    drafts = dict(zip(captioners, tqdm(finished, "writing", len(captioners)), strict=True))
    results = {}
    rows = [(suffix, name, seed) for suffix in VARIANTS for name, seed in sorted(captioners)]
    for suffix, name, seed in tqdm(rows, "scoring", delay=1):
        count, by_consensus = VARIANTS[suffix]
        counts = (
            [count] * len(examples) if count else captioners["toms", seed].observed_counts(features)
        )
        consensus = captioners[name, seed].writing.consensus if by_consensus else None
        written = [draft.choose(max(counts), consensus) for draft in drafts[name, seed]]
        results[name.upper() + suffix, seed] = score_sentences(written, examples, counts)
    return results


def history_table(captioners: Captioners) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": name.upper(), "seed": seed, **epoch, "validation": 100 * epoch["validation"]}
        for (name, seed), captioner in captioners.items()
        for epoch in captioner.about["history"]
    )
