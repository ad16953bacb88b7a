"""The stages in which each paragraph model is trained."""

from collections.abc import Sequence
from dataclasses import replace

from paragen_lite.batches import MAX_SENTENCES
from paragen_lite.experiments.rtt_material import VALIDATION_PICTURES, Material, as_captions
from paragen_lite.experiments.rtt_profiles import PAPER_RATE, PAPER_RECIPE
from paragen_lite.experiments.rtt_training import Pair, Stage, Validation
from paragen_lite.experiments.rtt_variants import VARIANTS, Variant, scaled_regions
from paragen_lite.regions.phrases import PhraseBank
from paragen_lite.rtt_gan.settings import GeneratorSettings, VideoSettings
from paragen_lite.rtt_gan.writer import ParagraphBlueprint
from paragen_lite.text import MARKERS, Vocabulary
from paragen_lite.video.video_set import VideoSet


def stages_of(material: Material, name: str, seed: int, by_semi: list[Pair]) -> list[Stage]:
    variant = VARIANTS[name]
    first = {"semi": _semi, "text-only": _text_only}.get(variant.setting, _fully)
    stages = first(material, variant, seed)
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
