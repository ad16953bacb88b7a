"""The paragraph models by name, and the stages in which each is trained."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Literal

from paragen_lite import decoding, rtt_gan, training
from paragen_lite.cache import digest
from paragen_lite.data import batches, text, vocabulary
from paragen_lite.data.batches import MAX_SENTENCES
from paragen_lite.data.records import Example
from paragen_lite.data.vocabulary import MARKERS, Vocabulary
from paragen_lite.experiments import rtt_contest, rtt_training
from paragen_lite.experiments.remembered import remembered
from paragen_lite.experiments.rtt_material import VALIDATION_PICTURES, Material, as_captions
from paragen_lite.experiments.rtt_profiles import PAPER_RATE, PAPER_RECIPE
from paragen_lite.experiments.rtt_training import Pair, Stage, Validation
from paragen_lite.experiments.runs import Chain, Place, Planned, finish, run_folder
from paragen_lite.experiments.writers import open_writer
from paragen_lite.metrics import cider
from paragen_lite.regions.phrases import PhraseBank
from paragen_lite.regions.stand_ins import StandIns
from paragen_lite.rtt_gan.settings import GeneratorSettings, VideoSettings
from paragen_lite.rtt_gan.writer import ParagraphBlueprint, ParagraphWriter
from paragen_lite.toms import lstm, nic
from paragen_lite.training.checkpoints import WEIGHTS
from paragen_lite.video.video_set import VideoSet


@dataclass(frozen=True)
class Variant:
    setting: str = "fully"
    critics: tuple[str, ...] = ("sentence", "topic")
    paper_recipe: bool = False
    visual_attention: bool = True
    phrase_attention: bool = True
    additions: bool = True  # ours, to the generator of the paper
    fatigue: bool = True  # False takes this one addition out of the last stage
    flat: bool = False
    regions: int | None = None  # of the paper's 50; None: as many as the profile has
    every_second: bool = False  # of a video, and not only its middle frame
    motion: Literal["pooled", "by second"] | None = None
    h_rnn: bool = False


_PLAIN = Variant(critics=(), additions=False)
VARIANTS = {
    "Image-Flat": replace(_PLAIN, flat=True),
    "Regions-Hierarchical": replace(_PLAIN, visual_attention=False, phrase_attention=False),
    "Visual attention": replace(_PLAIN, phrase_attention=False),
    "Both attentions": _PLAIN,
    "Fully, no critics": Variant(critics=()),
    "Fully": Variant(),
    "Fully, no phrase attention": Variant(phrase_attention=False),
    "Fully, no attention": Variant(visual_attention=False, phrase_attention=False),
    **{f"Fully, {count} regions": Variant(regions=count) for count in (10, 20, 50)},
    "Semi, no critics": Variant("semi", critics=()),
    "Semi, no sentence critic": Variant("semi", critics=("topic",)),
    "Semi, no topic-transition critic": Variant("semi", critics=("sentence",)),
    "Semi, paper's recipe, no fatigue": Variant("semi", paper_recipe=True, fatigue=False),
    "Semi, paper's recipe": Variant("semi", paper_recipe=True),
    "Semi": Variant("semi"),
    "Semi + Fully": Variant("semi+fully"),
    "Text only": Variant("text-only"),
    "Middle frame": Variant(),
    "All frames, no motion": Variant(every_second=True),
    "Pooled motion": Variant(every_second=True, motion="pooled"),
    "h-RNN style": Variant(critics=(), every_second=True, motion="by second", h_rnn=True),
    "Motion for each second": Variant(every_second=True, motion="by second"),
}
SETTINGS = {
    "fully": "Fully",
    "semi": "Semi",
    "semi+fully": "Semi + Fully",
    "text-only": "Text only",
}
Writers = dict[tuple[str, int], ParagraphWriter]  # by name and seed


def scaled_regions(count: int, drawn: bool) -> int:
    """A drawn scene has few things, so it gets a fifth of the paper's number of regions."""
    return count // 5 if drawn else count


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
        (name, seed): _link(material, _stages(material, name, seed, by_semi.get(seed, [])), place)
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
    shared = (rtt_training, rtt_contest, training, decoding, batches, text, vocabulary, lstm, nic)
    return digest(rtt_gan, cider, *shared)


def _stages(material: Material, name: str, seed: int, by_semi: list[Pair]) -> list[Stage]:
    variant = VARIANTS[name]
    stages_of = {"semi": _semi, "text-only": _text_only}.get(variant.setting, _fully)
    stages = stages_of(material, variant, seed)
    if variant.setting == "semi+fully":
        stages = [_enlarged(material, stage, by_semi) for stage in stages]
    *earlier, last = stages
    last = replace(last, name=name)
    if not variant.fatigue:
        sizes = replace(last.blueprint.generator, fatigue=False)
        last = replace(last, blueprint=replace(last.blueprint, generator=sizes))
    if not variant.critics:
        return [*earlier, replace(last, corpus=())]
    taking_part = {critic: critic in variant.critics for critic in ("sentence", "topic")}
    critics, recipe = replace(material.settings.critics, **taking_part), material.settings.recipe
    if variant.paper_recipe:
        critics, recipe = replace(critics, echo=False), PAPER_RECIPE
        papers = replace(last.training, learning_rate=PAPER_RATE, rmsprop=True)
        last = replace(last, training=papers)
    return [
        *earlier,
        replace(last, blueprint=replace(last.blueprint, critics=critics), recipe=recipe),
    ]


def paragraph_validation(material: Material) -> Validation:
    val = material.split("val")[:VALIDATION_PICTURES]
    return Validation(material.regions.keys(val), [e.paragraphs for e in val], by_sentence=False)


def _fully(material: Material, variant: Variant, seed: int) -> list[Stage]:
    settings, pairs = material.settings, material.paragraph_pairs
    corpus = [pair.sentences for pair in pairs] + (material.unpaired if material.corpus else [])
    validation = paragraph_validation(material)
    base = _base(material, variant, seed, material.bank, corpus, pairs, validation)
    stages = []
    if material.pretrains and settings.borrowed:
        borrowed = material.borrowed_pairs
        stages.append(
            replace(base, name="borrowed pairs", pairs=borrowed, training=settings.borrowed)
        )
    if settings.paragraphs:
        stages.append(replace(base, name="paragraphs", training=settings.paragraphs))
    return [*stages, replace(base, corpus=corpus)]


def _semi(material: Material, variant: Variant, seed: int) -> list[Stage]:
    settings, pairs, captioned = material.settings, material.caption_pairs, material.captioned
    val = captioned.dataset.split("val")[:VALIDATION_PICTURES]
    first = Validation(captioned.keys(val), [as_captions(e) for e in val], by_sentence=True)
    texts = [pair.sentences for pair in pairs]
    base = _base(material, variant, seed, captioned.bank, texts, pairs, first)
    # No blocking of trigrams, which would do the critics' work for them.
    writing = replace(
        settings.writing, beam=settings.semi_beam, block_trigrams=False, sentences=MAX_SENTENCES
    )
    val = material.regions.dataset.split("val")[:VALIDATION_PICTURES]
    references = [example.paragraphs or example.captions for example in val]
    contest = replace(
        _knowing(material, base, material.unpaired),
        validation=Validation(material.regions.keys(val), references, by_sentence=material.joined),
        writing=writing,
        corpus=material.unpaired,
    )
    if not settings.captions:
        return [contest]
    one = replace(writing, sentences=1)
    return [replace(base, name="captions", writing=one, training=settings.captions), contest]


def _text_only(material: Material, variant: Variant, seed: int) -> list[Stage]:
    library = material.library
    first, corpus = library.stage(seed), [library.paragraphs[n] for n in library.learned]
    return [first, replace(first, training=material.settings.contest, corpus=corpus)]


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


def _enlarged(material: Material, stage: Stage, extra: list[Pair]) -> Stage:
    """One of Fully's stages, with these pairs beside the real ones, and not a step longer."""
    if stage.pairs is not material.paragraph_pairs:
        return stage
    training = replace(stage.training, batches=stage.training.batches_an_epoch(len(stage.pairs)))
    stage = _knowing(material, stage, [pair.sentences for pair in extra])
    return replace(stage, pairs=[*stage.pairs, *extra], training=training)


def _base(
    material: Material,
    variant: Variant,
    seed: int,
    bank: PhraseBank,
    texts: Sequence[Sequence[str]],
    pairs: Sequence[Pair],
    validation: Validation,
) -> Stage:
    """The last stage, as yet without critics. The others are made from it."""
    settings, regions, start = material.settings, material.regions, material.start
    sizes = replace(
        settings.generator,
        visual_attention=variant.visual_attention,
        phrase_attention=variant.phrase_attention,
    )
    if variant.regions:
        sizes = replace(sizes, regions=scaled_regions(variant.regions, material.dataset.drawn))
    if not variant.additions:
        sizes = replace(sizes, shortcuts=False, tagged_phrases=False, fatigue=False, guidance=0.0)
    if variant.every_second:
        sizes = _over_time(sizes, material, variant)
    words = (start.vocabulary if start else Vocabulary(MARKERS)).extended(bank.phrases, 1)
    pictures = dict.fromkeys(pair.picture for pair in pairs)
    given = (phrase for key in pictures for phrase in regions.store.phrases(key)[: sizes.regions])
    words = words.extended(given, settings.least_word_count)
    width = bank.embeddings.size(1)
    blueprint = ParagraphBlueprint(width, words, bank.phrases, sizes, flat=variant.flat)
    stage = Stage(
        "", blueprint, bank.embeddings, regions.store, dict(regions.extractor.settings), pairs,
        validation, settings.writing, settings.contest, seed,
    )  # fmt: skip
    return _knowing(material, stage, texts)


def _over_time(sizes: GeneratorSettings, material: Material, variant: Variant) -> GeneratorSettings:
    videos, settings = material.regions, material.settings
    assert isinstance(videos, VideoSet)
    motion = videos.motion_settings if variant.motion else None
    by_second, ours = variant.motion == "by second", sizes.shortcuts
    video = VideoSettings(settings.seconds, motion, by_second, variant.h_rnn, context=ours)
    guidance = 0.0 if variant.h_rnn else sizes.guidance  # its plans attend to nothing
    return replace(sizes, video=video, regions=settings.regions_a_second, guidance=guidance)


def _knowing(material: Material, stage: Stage, texts: Sequence[Sequence[str]]) -> Stage:
    """With the words of these texts added to its vocabulary."""
    sentences = (sentence for text in texts for sentence in text)
    words = stage.blueprint.vocabulary.extended(sentences, material.settings.least_word_count)
    return replace(stage, blueprint=replace(stage.blueprint, vocabulary=words))
