"""What came after the papers: trigram blocking and self-critical training, alone and together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import pandas as pd

from paragen_lite.data.records import Example
from paragen_lite.experiments.captioners import Captioners, trained_captioners
from paragen_lite.experiments.profiles import choose_profile
from paragen_lite.experiments.rewarded import plan_rewarded_captioners, plan_rewarded_writers
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_runs import trained_writers
from paragen_lite.experiments.rtt_scores import Written, whole_scores, write_all
from paragen_lite.experiments.rtt_variants import Writers
from paragen_lite.experiments.runs import Place, finish
from paragen_lite.experiments.tables import Results
from paragen_lite.experiments.toms_table1 import five_sentences
from paragen_lite.metrics.overlap import overlap_scores
from paragen_lite.metrics.scoring import content_scores
from paragen_lite.rtt_gan.writer import ParagraphWriter
from paragen_lite.toms.captioner import Captioner
from paragen_lite.toms.inference import MAX_SENTENCES

Model = TypeVar("Model", Captioner, ParagraphWriter)
OPTIONS = ("", " + blocking", " + self-critical", " + both")
_CURVES = ("greedy_reward", "drawn_reward", "validation")
_MODELS = ("Fully", "TOMS", "ATT-FCN", "Semi")
DIFFERENCES = [(model + option, model) for model in _MODELS for option in OPTIONS[1:]]


def blocking(model: Model, on: bool = True) -> Model:
    """The same weights, with trigram blocking or without."""
    return replace(model, writing=replace(model.writing, block_trigrams=on))


def train_beyond(material: Material, seeds: Sequence[int]) -> tuple[Writers, Captioners]:
    """Fully's four rows if there are paragraphs, and TOMS's if there are captions.

    With captions alone, Semi and ATT-FCN take Fully's place, with the rule and without.
    """
    regions, profile = material.regions, choose_profile(material.profile, material.dataset)
    threads = profile.training.threads
    has_captions = any(example.captions for example in regions.dataset.examples)
    place = Place.automatic(threads)
    plain = trained_writers(material, ["Semi" if material.joined else "Fully"], seeds, place)
    names = ["TOMS"] * has_captions + ["ATT-FCN"] * material.joined
    sentences = trained_captioners(regions, profile, names, seeds, place)
    toms = {row: captioner for row, captioner in sentences.items() if row[0] == "TOMS"}
    others = {row: captioner for row, captioner in sentences.items() if row not in toms}
    starts = {
        (name + option, seed): blocking(writer, option == " + both")
        for option in OPTIONS[2:]
        for (name, seed), writer in plain.items()
        if name == "Fully"
    }
    writers = plan_rewarded_writers(starts, material, place)
    # A caption is one sentence, so TOMS's reward knows nothing of blocking: one run serves twice.
    captioners = plan_rewarded_captioners(toms, regions, profile.self_critical, place)
    finish([*writers.chains.values(), *captioners.chains.values()], threads, place)
    rewarded = _off_and_on(captioners.trained(threads, place), OPTIONS[2:])
    return (
        _off_and_on(plain, OPTIONS[:2]) | writers.trained(threads, place),
        _off_and_on(toms, OPTIONS[:2]) | rewarded | _off_and_on(others, OPTIONS[:2]),
    )


def _off_and_on(
    models: dict[tuple[str, int], Model], options: Sequence[str]
) -> dict[tuple[str, int], Model]:
    return {
        (name + option, seed): blocking(model, on)
        for option, on in zip(options, (False, True), strict=True)
        for (name, seed), model in models.items()
    }


def reward_history(writers: Writers, captioners: Captioners) -> pd.DataFrame:
    """A row for each epoch of each self-critical run, on the papers' scale. 0 is its start."""
    runs = {row: writer.about for row, writer in writers.items()}
    runs |= {row: c.about for row, c in captioners.items() if not c.writing.block_trigrams}
    rows = [
        {"model": name, "seed": seed, "epoch": epoch["epoch"]}
        | {key: 100 * epoch[key] for key in _CURVES if key in epoch}
        for (name, seed), about in runs.items()
        if "self_critical" in about["history"][0]
        for epoch in (about["stages"][-1]["start"], *about["history"])
    ]
    return pd.DataFrame(rows)


def write_beyond(
    writers: Writers, captioners: Captioners, material: Material, examples: Sequence[Example]
) -> Written:
    """Fully's paragraphs whole, and five sentences of every other model."""
    by_writers = write_all(writers, material.regions, examples)
    written = {
        row: [own if row[0].startswith("Fully") else own[:MAX_SENTENCES] for own in by_writers[row]]
        for row in writers
    }
    by_captioners = five_sentences(captioners, material.regions, examples)
    return written | {row: chosen["consensus"] for row, chosen in by_captioners.items()}


def beyond_table(written: Written, material: Material, split: str) -> Results:
    """Fully's paragraphs whole. Of the others, the first sentence, and what all five say."""
    by_fully = {row: texts for row, texts in written.items() if row[0].startswith("Fully")}
    results = {**whole_scores(by_fully, material.split(split), material.dataset.drawn)}
    examples = material.regions.dataset.split(split)
    references = [example.sentences for example in examples]
    for row in (row for row in written if row not in by_fully):
        first = overlap_scores([own[0] for own in written[row]], references, keep=True)
        said = content_scores([" ".join(own) for own in written[row]], references, examples)
        results[row] = {f"{metric}_first": score for metric, score in first.items()} | said
    return results
