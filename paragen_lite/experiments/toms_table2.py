"""TOMS Table 2: TOMS learns from the sentences of paragraphs, and its own are joined into one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from paragen_lite.batches import MAX_SENTENCES
from paragen_lite.data.records import Example
from paragen_lite.experiments.captioners import Captioners, Pretraining, plan_captioners
from paragen_lite.experiments.profiles import choose_profile
from paragen_lite.experiments.remembered import remembered
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_scores import CONCAT, Written
from paragen_lite.experiments.rtt_stages import paragraph_validation
from paragen_lite.experiments.rtt_training import Pair
from paragen_lite.experiments.runs import Place, Planned
from paragen_lite.toms.captioner import Captioner
from paragen_lite.toms.inference import Features
from paragen_lite.training.settings import TrainSettings


def rivals(material: Material) -> dict[str, str]:
    """The rows that it shares with RTT-GAN's Table 1, and their names there. All block, or none."""
    blocked = material.settings.writing.block_trigrams
    return {
        "Sentence-Concat": CONCAT if blocked else "Sentence-Concat",
        "Regions-Hierarchical": "Regions-Hierarchical",
        "RTT-GAN": "Semi + Fully",
    }


def plan_paragraph_toms(
    material: Material, seeds: Sequence[int], place: Place
) -> Planned[Captioner]:
    """It has the generator's budget, and is pre-trained where that is, on the same pairs."""
    data, theirs, pretraining = material.regions.dataset, material.settings, None
    examples = tuple(replace(example, captions=()) for example in data.examples)
    regions = material.regions.with_texts(replace(data, examples=examples))
    profile = choose_profile(material.profile, regions.dataset)
    stages = [stage for stage in (theirs.paragraphs, theirs.contest) if stage]
    if material.pretrains and theirs.borrowed:
        borrowed = material.borrowed_pairs
        pairs = [(pair.picture, sentence) for pair in borrowed for sentence in pair.sentences]
        pretraining = Pretraining(pairs, _as_long(theirs.borrowed, [theirs.borrowed], borrowed))
        corpus = sum(map(len, material.unpaired))
        profile = choose_profile(material.profile, regions.dataset, corpus)
        profile = replace(profile, training=stages[0])  # its rate is one for fine-tuning
    profile = replace(
        profile,
        training=_as_long(profile.training, stages, material.paragraph_pairs),
        writing=replace(profile.writing, block_trigrams=theirs.writing.block_trigrams),
    )
    return plan_captioners(regions, profile, [("TOMS", seed) for seed in seeds], place, pretraining)


def _as_long(
    own: TrainSettings, stages: Sequence[TrainSettings], pairs: Sequence[Pair]
) -> TrainSettings:
    """The steps that these stages take, to the nearest epoch, on as many sentences as the first."""
    steps = sum(stage.epochs * stage.batches_an_epoch(len(pairs)) for stage in stages)
    sentences = sum(len(pair.sentences) for pair in pairs)
    size = round(stages[0].batch_size * sentences / len(pairs))
    own = replace(own, batch_size=size, batches=stages[0].batches)
    return replace(own, epochs=max(round(steps / own.batches_an_epoch(sentences)), 1))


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
