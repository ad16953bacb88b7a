"""The paragraph models' tables: whole paragraphs, sentence by sentence, and their training."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import torch

from paragen_lite.batches import pad_paragraphs
from paragen_lite.cache import digest
from paragen_lite.data.records import Example
from paragen_lite.data.scene_text import stated_facts
from paragen_lite.experiments import rtt_baselines
from paragen_lite.experiments.remembered import remembered
from paragen_lite.experiments.rtt_baselines import NEAREST, TYPICAL, concatenated
from paragen_lite.experiments.rtt_variants import Writers
from paragen_lite.experiments.tables import Results
from paragen_lite.metrics.coverage import instance_coverage, repetition_scores
from paragen_lite.metrics.facts import (
    attention_scores,
    facts_beside_reference,
    later_sentence_scores,
)
from paragen_lite.metrics.intervals import Score, average
from paragen_lite.metrics.overlap import overlap_scores
from paragen_lite.metrics.scoring import score_paragraphs
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.rtt_gan.writer import ParagraphWriter

CONCAT, NO_CRITICS = "Sentence-Concat, blocking", "Semi, no critics"
DIFFERENCES = [
    ("Semi", NO_CRITICS),
    ("Semi, paper's recipe, no fatigue", NO_CRITICS),
    ("Semi, paper's recipe", NO_CRITICS),
    ("Semi", "Semi, paper's recipe"),
    ("Semi", CONCAT),
    ("Semi, blocking", f"{NO_CRITICS}, blocking"),
    ("Fully", "Fully, no critics"),
    ("Semi + Fully", "Fully"),
    *((model, baseline) for model in ("Fully", "Semi + Fully") for baseline in (TYPICAL, NEAREST)),
]
Written = dict[tuple[str, int], list[list[str]]]  # by model and seed: each picture's sentences


def write_all(writers: Writers, regions: RegionSet, examples: Sequence[Example]) -> Written:
    """Semi's rows come with Sentence-Concat, and once more with trigram blocking."""
    asked, rows = regions.keys(examples), {}
    captioners: Writers = {}
    for (name, seed), writer in writers.items():
        blocking = replace(writer, writing=replace(writer.writing, block_trigrams=True))
        if name == NO_CRITICS:
            captioners |= {("Sentence-Concat", seed): writer, (CONCAT, seed): blocking}
        rows[name, seed] = writer
        if name in ("Semi", NO_CRITICS):
            rows[f"{name}, blocking", seed] = blocking
    joined = partial(concatenated, regions=regions, examples=examples)
    written = remembered(captioners, joined, (digest(rtt_baselines), asked))
    return written | remembered(rows, lambda writer: writer.write(regions, examples), asked)


def whole_scores(
    written: Written, examples: Sequence[Example], check_facts: bool = False
) -> Results:
    results = {}
    for name, paragraphs in written.items():
        texts = [" ".join(sentences) for sentences in paragraphs]
        results[name] = score_paragraphs(texts, examples, check_facts)
        if check_facts:
            results[name] |= later_sentence_scores(texts)
            results[name]["facts_of_reference"] = facts_beside_reference(texts, examples)
    return results


def sentence_scores(written: Written, examples: Sequence[Example]) -> Results:
    """Against single captions: the first sentences as one run, and the mean of the later runs."""
    references, results = [example.sentences for example in examples], {}
    for name, paragraphs in written.items():
        runs = zip(*paragraphs, strict=True)
        first, *later = (overlap_scores(run, references, keep=True) for run in runs)
        texts = [" ".join(sentences) for sentences in paragraphs]
        results[name] = {
            **{f"{metric}_first": score for metric, score in first.items()},
            **{f"{metric}_later": average([run[metric] for run in later]) for metric in first},
            "IC": instance_coverage(texts, references),
            **repetition_scores(texts),
        }
    return results


@torch.no_grad()
def attention_on_things(
    writer: ParagraphWriter, regions: RegionSet, scenes: Sequence[Example]
) -> Mapping[str, Score]:
    written, batch = writer.write(regions, scenes), writer.reader(regions)(regions.keys(scenes))
    paragraphs = pad_paragraphs([list(map(writer.vocabulary.encode, own)) for own in written])
    plans, _ = writer.model.hierarchy.plan(batch, paragraphs)
    boxes = [own[mask] for own, mask in zip(batch.boxes, batch.mask, strict=True)]
    return attention_scores(
        [" ".join(own) for own in written], scenes, boxes, list(plans.attention)
    )


def facts_by_kind(written: Sequence[Sequence[str]], scenes: Sequence[Example]) -> pd.DataFrame:
    """For each kind of fact: how many were stated, and the share that is true."""
    rows = [
        (fact[0], 100.0 * (fact in example.scene.facts()))
        for sentences, example in zip(written, scenes, strict=True)
        for fact in stated_facts(" ".join(sentences))
    ]
    table = pd.DataFrame(rows, columns=["fact", "true"]).groupby("fact")["true"]
    return table.agg(stated="size", true_percent="mean").sort_values("true_percent")


def history_table(writers: Writers) -> pd.DataFrame:
    """A row for each epoch of each stage, with the validation CIDEr on the papers' scale."""
    rows = [
        {"model": name, "seed": seed, "stage": stage["stage"], **epoch}
        # Variants that a profile makes alike share one checkpoint, under the first one's name.
        | ({"stage": name} if stage is writer.about["stages"][-1] else {})
        for (name, seed), writer in writers.items()
        for stage in writer.about["stages"]
        for epoch in stage["history"]
    ]
    return pd.DataFrame(rows).assign(validation=lambda table: 100 * table["validation"])
