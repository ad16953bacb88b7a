"""Trained paragraph models: from the cache where they are finished, else trained side by side."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product

from paragen_lite import batches, decoding, rtt_gan, text, training
from paragen_lite.cache import digest
from paragen_lite.data.records import Example
from paragen_lite.experiments import rtt_contest, rtt_training
from paragen_lite.experiments.loading import open_writer
from paragen_lite.experiments.remembered import remembered
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_stages import stages_of
from paragen_lite.experiments.rtt_training import Pair, Stage
from paragen_lite.experiments.rtt_variants import VARIANTS, Writers
from paragen_lite.experiments.runs import Chain, Place, Planned, finish, run_folder
from paragen_lite.metrics import cider
from paragen_lite.regions.stand_ins import StandIns
from paragen_lite.rtt_gan.writer import ParagraphWriter
from paragen_lite.toms import lstm, nic
from paragen_lite.training.checkpoints import WEIGHTS


def trained_writers(
    material: Material, names: Sequence[str], seeds: Sequence[int], place: Place | None = None
) -> Writers:
    """Variants share the stages that they have in common, and the others run side by side."""
    place = place or Place.automatic(material.settings.contest.threads)
    return train_rows(material, list(product(names, seeds)), place)


def train_rows(
    material: Material, rows: Sequence[tuple[str, int]], place: Place, beside: Sequence[Chain] = ()
) -> Writers:
    """These names and seeds. The runs `beside` them are finished too, on the same cores."""
    threads = material.settings.contest.threads
    teachers = [("Semi", seed) for name, seed in rows if VARIANTS[name].setting == "semi+fully"]
    # Semi + Fully waits for what Semi writes. Fully's rows keep a core busy meanwhile.
    early = [row for row in rows if teachers and VARIANTS[row[0]].setting == "fully"]
    writers = _plan(material, early + teachers, {}, place).trained(threads, place)
    by_semi = {seed: _written(material, writers[name, seed], place) for name, seed in teachers}
    late = _plan(material, [row for row in rows if row not in writers], by_semi, place)
    finish([*beside, *late.chains.values()], threads, place)
    writers |= late.trained(threads, place)
    return {row: writers[row] for row in rows}


def _plan(
    material: Material,
    rows: Sequence[tuple[str, int]],
    by_semi: Mapping[int, list[Pair]],
    place: Place,
) -> Planned[ParagraphWriter]:
    chains = {
        (name, seed): _link(material, stages_of(material, name, seed, by_semi.get(seed, [])), place)
        for name, seed in rows
    }
    return Planned(chains, open_writer)


def _link(material: Material, stages: Iterable[Stage], place: Place) -> dict[str, Stage]:
    """Each stage by its cache key, starting from the one before."""
    start, chain = material.init_from, {}
    key = start and hashlib.sha256((start / WEIGHTS).read_bytes()).hexdigest()
    for stage in stages:
        key = digest(
            *(key, _code(), stage.blueprint.to_json(), stage.extractor, stage.pairs, stage.corpus),
            *(stage.validation, stage.writing, stage.training, stage.recipe, stage.seed),
            *[stage.store.digest] if isinstance(stage.store, StandIns) else [],
        )
        chain[place.key(key)], start = replace(stage, start=start), run_folder(place.key(key))
    return chain


@cache
def _code() -> str:
    shared = (rtt_training, rtt_contest, training, decoding, batches, text, lstm, nic)
    return digest(rtt_gan, cider, *shared)


def _written(material: Material, semi: ParagraphWriter, place: Place) -> list[Pair]:
    """Semi's paragraphs for the captioned pictures."""
    pictures = material.captioned_pictures[: material.settings.semi_paragraphs]

    def write(share: Sequence[Example]) -> list[list[str]]:
        asked = material.captioned.keys(share)
        return remembered({0: semi}, lambda _: semi.write(material.captioned, share), asked)[0]

    semi.model.to(place.hardware.device)
    written = place.hardware.team.divide(write, pictures)
    semi.model.cpu()
    # Semi always writes six sentences, which says nothing about when to stop.
    keys = material.captioned.keys(pictures)
    return [Pair(key, sentences, False) for key, sentences in zip(keys, written, strict=True)]
