"""Three trials of RTT-GAN's Semi, which write figures/critics-study/.

    python -m benchmarks.critics printed
    python -m benchmarks.critics rewards
    python -m benchmarks.critics photos PARAGRAPHS CAPTIONS

`printed` gives the paper's recipe every chance on scenes, and `rewards` takes ours apart. Both use
the validation split. `photos` scores our whole recipe and its rivals on the test split.
"""

import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks.results import save_table
from paragen_lite.course.photos import SAMPLES, sample_regions
from paragen_lite.data.readers import load_for_profile
from paragen_lite.experiments import variants as v
from paragen_lite.experiments.inputs import Inputs, read_inputs
from paragen_lite.experiments.rtt_tables import TABLE1_DIFFERENCES, model_rows, paragraph_scores
from paragen_lite.experiments.runner import train_runs
from paragen_lite.experiments.tables import (
    Pictures,
    build_table,
    long_table,
    summary_table,
    train_rows,
)
from paragen_lite.rtt_gan.additions import PenaltyRecipe
from paragen_lite.rtt_gan.train import Recipe
from paragen_lite.training.hardware import study_hardware
from paragen_lite.training.runs import Run

OUT = Path("figures/critics-study")
EPOCHS = 6  # of 150 steps; each step also has five of the critics


def scored(inputs: Inputs, runs: dict[str, Run]) -> pd.DataFrame:
    """Each run's best epoch, and what its last epoch logged."""
    val, rows = inputs.split("val"), []
    for name, model in train_runs(runs, study_hardware("lite", drawn=True)).items():
        scores = paragraph_scores(model.describe(inputs.regions, val), val)
        rows.append(long_table({(name, 0): scores}))
        last = pd.Series(model.about["history"][-1]).drop("epoch").add_prefix("last_")
        last["last_validation"] *= 100
        rows.append(pd.DataFrame({"model": name, "seed": 0, "metric": last.index, "value": last}))
    return pd.concat(rows)


def printed() -> dict[str, pd.DataFrame]:
    inputs = read_inputs(load_for_profile("scenes", "lite"), "lite")
    whole = v.SEMI_PAPER.run(inputs, 0)
    runs = {"no critics": v.SEMI_PAPER_NO_CRITICS.run(inputs, 0)}
    for weight in (1e-3, 1, 1e3):
        runs[f"clipping, λ = {weight:g}"] = replace(whole, recipe=Recipe(weight))
    runs["gradient penalty, λ = 1000"] = replace(whole, recipe=PenaltyRecipe(1e3))
    longer = {n: replace(r, training=replace(r.training, epochs=EPOCHS)) for n, r in runs.items()}
    return {"printed": scored(inputs, longer)}


def rewards() -> dict[str, pd.DataFrame]:
    inputs = read_inputs(load_for_profile("scenes", "lite"), "lite")
    whole = v.SEMI.run(inputs, 0)
    runs = {"the whole recipe": whole}
    for name in ("kl", "picture", "guidance"):
        runs[f"no {name}"] = replace(whole, recipe=replace(whole.recipe, **{name: 0.0}))
    unhidden = None
    for stage in whole.stages:
        options = replace(stage.config.generator, hide_regions=False)
        unhidden = replace(stage, config=replace(stage.config, generator=options), start=unhidden)
    runs["no hidden regions"] = unhidden
    return {"rewards": scored(inputs, runs)}


def photos(paragraphs: str, captions: str) -> dict[str, pd.DataFrame]:
    """The corpus is the training paragraphs. One seed; the texts are of the course's own photos."""
    inputs = read_inputs(load_for_profile(paragraphs, "lite"), "lite", captions=captions)
    rows = model_rows(Pictures.of(inputs.regions, "test"), [v.SEMI_NO_CRITICS, v.SEMI])
    models = train_rows(inputs, rows, [0])
    summary = summary_table(build_table(rows, models).scores, TABLE1_DIFFERENCES)
    found = sample_regions()
    texts = [
        (example.id, variant.name, " ".join(sentences))
        for (variant, _), model in models.items()
        for example, sentences in zip(SAMPLES, model.describe(found, SAMPLES), strict=True)
    ]
    columns = ["photo", "model", "paragraph"]
    return {"photos": summary, "photo_texts": pd.DataFrame(texts, columns=columns)}


def main(trial: str, *paths: str) -> None:
    tables = {"printed": printed, "rewards": rewards, "photos": photos}[trial](*paths)
    for name, table in tables.items():
        save_table(table, OUT / f"{name}.csv", "%.4g")


if __name__ == "__main__":
    main(*sys.argv[1:])
