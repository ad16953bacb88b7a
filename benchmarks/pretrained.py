"""Scores the pretrained models on the Stanford photos whose paragraphs RTT-GAN did not learn from.

It writes figures/pretrained/, with the README's picture.
Usage: python benchmarks/pretrained.py PATH/stanford
"""

import sys
from pathlib import Path

from paragen_lite import describe
from paragen_lite.course.lesson import sample_files
from paragen_lite.data.corpus import read_corpus
from paragen_lite.experiments.loading import PRETRAINED, open_captioner, open_writer
from paragen_lite.experiments.rtt_profiles import choose_rtt_profile
from paragen_lite.experiments.rtt_scores import Written, whole_scores
from paragen_lite.experiments.tables import long_table, summary_table
from paragen_lite.experiments.text_only import Library
from paragen_lite.experiments.text_only_table import NEAREST, TEXT_ONLY
from paragen_lite.regions.photos import PhotoExtractor
from paragen_lite.regions.region_set import RegionSet

_OUT, _TOMS_SENTENCES = Path(__file__).parents[1] / "figures" / "pretrained", 5

if __name__ == "__main__":
    corpus = read_corpus(sys.argv[1])
    assert corpus.pairs, "The data set has no validation or test photos."
    regions = RegionSet(corpus.pairs, PhotoExtractor())
    photos, texts = regions.dataset.examples, [e.paragraphs[0] for e in corpus.examples]
    settings = choose_rtt_profile("lite", False, len(texts), len(texts), False).text_only
    toms = open_captioner(PRETRAINED["toms"])
    written: Written = {
        ("TOMS", 0): toms.write(regions.whole_pictures(photos), _TOMS_SENTENCES),
        (NEAREST, 0): Library(texts, regions.extractor, settings).nearest(regions, photos),
        (TEXT_ONLY, 0): open_writer(PRETRAINED["rtt-gan"]).write(regions, photos),
    }
    results = whole_scores(written, photos)
    summary = summary_table(results, [(TEXT_ONLY, NEAREST), (TEXT_ONLY, "TOMS")])
    _OUT.mkdir(exist_ok=True)
    for name, table in {"beyond": long_table(results), "beyond_intervals": summary}.items():
        table.round(3).to_csv(_OUT / f"{name}.csv", index=False, lineterminator="\n")
    describe(sample_files()[2], figure=_OUT / "describe.png")
    print(summary.round(1).to_string(index=False))
