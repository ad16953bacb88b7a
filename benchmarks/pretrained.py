"""The second stage of the models that ship, on COCO's photos, and their scores.

    python -m benchmarks.pretrained PATH/coco-val2017 PATH/stanford [runs/pretrained]

The last folder holds the first stages, `text-only` and `flickr8k`, which `make pretrained` trains.
With it, this writes paragen_lite/pretrained/. The scores go to figures/pretrained/.
"""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from random import Random

from benchmarks.borrowed import Borrower, read_labels
from benchmarks.results import save_table
from paragen_lite import describe, load_captioner, read_dataset, train
from paragen_lite.data.corpus import read_corpus
from paragen_lite.data.records import Dataset
from paragen_lite.experiments.rtt_tables import paragraph_scores
from paragen_lite.experiments.tables import long_table, summary_table
from paragen_lite.metrics.hallucination import ObjectWords, object_scores
from paragen_lite.training.checkpoints import PRETRAINED, read_about, read_weights, save_files

OUT = Path(__file__).parents[1] / "figures" / "pretrained"
VALIDATION = {False: 45, True: 55}  # photos without people and with, as in all of COCO
RARE = 5  # nine in ten of these photos show people, so each other one counts so many times
# TOMS's seed wrote the most true sentences on the validation photos: see the model card.
SEEDS = {"rtt-gan": 0, "toms": 1}
RTT_GAN = {
    "paragraphs.epochs": 1, "paragraphs.batches": 350, "paragraphs.batch_size": 32,
    "paragraphs.learning_rate": 1.5e-3, "adversarial.epochs": 1, "adversarial.learning_rate": 1e-4,
    "generator.regions": 10, "generator.guidance": 1.0, "generator.boxes_later": True,
    "writing.beam.length_power": 1.0, "writing.evidence": 2.3,
}  # fmt: skip


def ship(name: str, data: Dataset, start: Path, settings: Mapping[str, object]) -> None:
    out = start.with_name(name)
    train(name, data, out, init_from=start, overrides=settings, seed=SEEDS[name])
    weights = {key: values.half() for key, values in read_weights(out).items()}
    save_files(PRETRAINED[name], read_about(out), weights)  # half the size, in git


def main(coco: Path, stanford: Path, runs: Path | None = None) -> None:
    corpus, words = read_corpus(stanford), ObjectWords()
    assert corpus.pairs, "The Stanford data has no validation or test photos."
    labels = read_labels(coco / "annotations" / "instances_val2017.json")
    names = {e.file.name: e for e in read_dataset(coco).examples if e.file}
    areas = {photo: labels[name] for name, photo in sorted(names.items())}
    present = {photo: {*own, *words.classes(*photo.captions)} for photo, own in areas.items()}
    val, random = [], Random(0)
    for people, count in VALIDATION.items():
        val += random.sample([e for e in areas if ("person" in present[e]) == people], count)

    if runs:
        # As the test split, the Stanford photos keep any copies of them out of training.
        held_out = [replace(e, split="val") for e in val]
        held_out += [replace(e, split="test") for e in corpus.pairs.examples]
        borrower = Borrower([e.paragraphs[0] for e in corpus.examples])
        captions, paragraphs = [], []
        for photo in (e for e in areas if e not in val):
            times = 1 if "person" in present[photo] else RARE
            captions.append(replace(photo, split="train", captions=photo.captions * times))
            told = borrower.paragraphs(photo, areas[photo], 5 * times)
            paragraphs.append(replace(photo, split="train", captions=(), paragraphs=told))
        ship("rtt-gan", Dataset(coco.name, (*paragraphs, *held_out)), runs / "text-only", RTT_GAN)
        ship("toms", Dataset(coco.name, (*captions, *held_out)), runs / "flickr8k", {"epochs": 4})

    on_stanford, on_val = {}, {}
    for name in PRETRAINED:
        model, photos = load_captioner(name), corpus.pairs.examples
        written = model.describe(model.extract(corpus.pairs), photos)
        on_stanford[name, 0] = paragraph_scores(written, photos, False)
        texts = [own["caption"] for own in describe(val, model=model)]
        on_val[name, 0] = object_scores(texts, [present[photo] for photo in val], words)
    tables = {"beyond": long_table(on_stanford), "beyond_intervals": summary_table(on_stanford, [])}
    for name, table in (tables | {"validation": long_table(on_val)}).items():
        save_table(table, OUT / f"{name}.csv")
        print(table.round(1).to_string(index=False))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
