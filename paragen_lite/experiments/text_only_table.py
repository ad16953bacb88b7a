"""Three ways to use paragraphs that have no pictures: look one up, Semi, and Text only."""

from collections.abc import Sequence

from paragen_lite.data.records import Example
from paragen_lite.experiments.beyond import blocking
from paragen_lite.experiments.remembered import remembered
from paragen_lite.experiments.rtt_material import JOINED, Material
from paragen_lite.experiments.rtt_runs import trained_writers
from paragen_lite.experiments.rtt_scores import Written, whole_scores
from paragen_lite.experiments.rtt_variants import Writers
from paragen_lite.experiments.tables import Results
from paragen_lite.regions.region_set import RegionSet

TEXT_ONLY, NEAREST = "Text only", "Nearest paragraph"
_BASELINES = (NEAREST, "Semi", "Semi + blocking")
DIFFERENCES = [(TEXT_ONLY + end, other + end) for other in _BASELINES for end in ("", JOINED)]


def train_unpaired(material: Material, seeds: Sequence[int]) -> Writers:
    writers = trained_writers(material, ["Semi", TEXT_ONLY], seeds)
    return {("Semi + blocking", seed): blocking(writers["Semi", seed]) for seed in seeds} | writers


def scored_pictures(material: Material) -> tuple[RegionSet, Sequence[Example]]:
    """The corpus's own held-out photos, whose paragraphs are of its style; else the test split."""
    if pairs := material.corpus_pairs:
        return pairs, pairs.dataset.examples
    return material.regions, material.split("test")


def write_unpaired(writers: Writers, material: Material) -> Written:
    regions, examples = scored_pictures(material)
    asked = regions.keys(examples)
    written = remembered(writers, lambda writer: writer.write(regions, examples), asked)
    return {(NEAREST, 0): material.library.nearest(regions, examples)} | written


def unpaired_table(written: Written, material: Material) -> Results:
    """On the corpus's photos, each metric's name ends in `_pairs`."""
    results = whole_scores(written, scored_pictures(material)[1], material.dataset.drawn)
    if material.corpus_pairs:
        return {row: {f"{m}_pairs": s for m, s in own.items()} for row, own in results.items()}
    return {(name + JOINED * material.joined, seed): own for (name, seed), own in results.items()}
