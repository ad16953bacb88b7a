"""The same search on validation data for each of the papers' models and baselines.

    python -m benchmarks.search [DATASET]

It rewrites its own rows of paragen_lite/experiments/search.csv, from which the tables' models take
their best settings. A data set of photos stands for all photos. Runs are cached, so it can go on.
"""

import sys
from dataclasses import replace

import pandas as pd

from paragen_lite.data.readers import load_for_profile
from paragen_lite.experiments import rtt_tables, toms_tables
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.experiments.runner import train_runs
from paragen_lite.experiments.tuning import TRIALS, Tuning
from paragen_lite.training.hardware import study_hardware

RATES = [Tuning(rate) for rate in (0.5, 1.0, 2.0)]
LENGTH_POWERS = (0.0, 0.7, 1.5)


def main(dataset: str = "scenes") -> None:
    inputs = read_inputs(load_for_profile(dataset, "lite"), "lite")
    pictures = "scenes" if inputs.dataset.drawn else "photos"
    sentences = [*toms_tables.TABLE1, *toms_tables.TABLE3] * inputs.has_captions
    paragraphs = [*rtt_tables.GENERATORS] * (not inputs.joined)
    runs = {
        (variant, tuning): variant.run(inputs, 0, tuning=tuning)
        for variants, tunings in ((sentences, RATES), (paragraphs, [*RATES, Tuning(width=4)]))
        for variant in variants
        for tuning in tunings
        if variant.searched == variant.name
    }
    rows, hardware = [], study_hardware("lite", inputs.dataset.drawn)
    for (variant, tuning), model in train_runs(runs, hardware).items():
        validation, read = runs[variant, tuning].data.validation, model.reader(inputs.regions.store)
        ways = {None: model.with_writing(consensus=None)} if variant in sentences else {}
        for power in LENGTH_POWERS * (variant in paragraphs):
            ways[power] = model.with_writing(beam=replace(model.writing.beam, length_power=power))
        for power, writer in ways.items():
            cider = 100 * validation.score(writer.generate_all(read, validation.pictures))
            rows.append((pictures, variant.name, tuning.rate, tuning.width, power, round(cider, 1)))
    before = pd.read_csv(TRIALS)
    found = pd.DataFrame(rows, columns=before.columns)
    redone = (before["pictures"] == pictures) & before["model"].isin(found["model"])
    pd.concat([before[~redone], found]).to_csv(TRIALS, index=False, lineterminator="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
