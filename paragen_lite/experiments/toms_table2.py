"""TOMS Table 2: TOMS learns from the sentences of paragraphs, and its own are joined into one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from paragen_lite.data.batches import MAX_SENTENCES
from paragen_lite.data.records import Example
from paragen_lite.experiments.captioners import Captioners, Pretraining, plan_captioners
from paragen_lite.experiments.profiles import choose_profile
from paragen_lite.experiments.remembered import remembered
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_scores import Written
from paragen_lite.experiments.rtt_variants import paragraph_validation
from paragen_lite.experiments.runs import Place, Planned
from paragen_lite.toms.captioner import Captioner
from paragen_lite.toms.inference import Features

# The rows that it shares with RTT-GAN's Table 1, under the names that they have there.
RIVALS = {
    "Sentence-Concat": "Sentence-Concat",
    "Regions-Hierarchical": "Regions-Hierarchical",
    "RTT-GAN": "Semi + Fully",
}


def plan_paragraph_toms(
    material: Material, seeds: Sequence[int], place: Place
) -> Planned[Captioner]:
    """It is pre-trained where the generator is, on the same pairs and for as many steps."""
    data, theirs, pretraining = material.regions.dataset, material.settings, None
    examples = tuple(replace(example, captions=()) for example in data.examples)
    regions = material.regions.with_texts(replace(data, examples=examples))
    profile = choose_profile(material.profile, regions.dataset)
    if material.pretrains and theirs.borrowed and theirs.paragraphs:
        borrowed = material.borrowed_pairs
        pairs = [(pair.picture, sentence) for pair in borrowed for sentence in pair.sentences]
        size = round(theirs.borrowed.batch_size * len(pairs) / len(borrowed))
        pretraining = Pretraining(pairs, replace(theirs.borrowed, batch_size=size))
        epochs = theirs.paragraphs.epochs + theirs.contest.epochs
        profile = replace(
            choose_profile(material.profile, regions.dataset, len(pairs)),
            training=replace(theirs.paragraphs, epochs=epochs, batch_size=size),
        )
    writing = replace(profile.writing, block_trigrams=theirs.writing.block_trigrams)
    rows = [("TOMS", seed) for seed in seeds]
    return plan_captioners(regions, replace(profile, writing=writing), rows, place, pretraining)


def toms_paragraphs(
    captioners: Captioners, material: Material, examples: Sequence[Example]
) -> Written:
    """The likeliest topic comes first. Validation CIDEr sets the number of sentences."""
    regions, validation = material.regions, paragraph_validation(material)
    keys = [*validation.pictures, *regions.keys(examples)]
    write = partial(_write, regions.store.gather(keys, regions=1).features[:, 0].float())
    written = {}
    for row, texts in remembered(captioners, write, (MAX_SENTENCES, keys), at_once=True).items():
        trial, wanted = texts[: len(validation.pictures)], texts[len(validation.pictures) :]
        count = validation.best_count(trial)
        written[row] = [sentences[:count] for sentences in wanted]
    return written


def _write(features: Features, captioner: Captioner) -> list[list[str]]:
    return captioner.write(features, MAX_SENTENCES)
