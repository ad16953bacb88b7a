"""Sizes, budgets and recipes of the paragraph models, for each profile."""

from dataclasses import dataclass, replace
from typing import Any

from paragen_lite.decoding import BeamSettings
from paragen_lite.experiments.profiles import check_profile
from paragen_lite.regions.stand_ins import StandInSettings
from paragen_lite.rtt_gan.adversarial import Recipe
from paragen_lite.rtt_gan.critics import CriticSettings
from paragen_lite.rtt_gan.inference import ParagraphSettings
from paragen_lite.rtt_gan.settings import BridgeSettings, GeneratorSettings
from paragen_lite.training.settings import TrainSettings

PAPER_RECIPE = Recipe()
PAPER_RATE = 1e-4
_MOST_VIDEO_SENTENCES = 24
OUR_RECIPE = Recipe(
    weight=20.0,
    sentence_weight=0.3,
    critic_steps=2,
    head_start=150,
    critic_rate=1e-2,
    clip=None,
    penalty=10.0,
    every_word=True,
    spoiled=True,
    # Given more, the critics ruin the grammar, or steer the plans away from the picture.
    moves=("word_rnn.fatigue.",),
)


@dataclass(frozen=True)
class TextOnlyProfile:
    generator: GeneratorSettings  # its bridge has so many anchors at most
    stand_ins: StandInSettings
    phrases: int
    least_word_count: int
    training: TrainSettings
    writing: ParagraphSettings
    length: float | None  # of a paragraph, beside the corpus's median; None: until STOP


@dataclass(frozen=True)
class RttProfile:
    """A model learns from its texts alone first, and then goes on against the critics."""

    generator: GeneratorSettings
    critics: CriticSettings
    recipe: Recipe
    least_word_count: int
    borrowed: TrainSettings | None  # on a corpus, where there are few pairs
    paragraphs: TrainSettings | None
    captions: TrainSettings | None
    contest: TrainSettings  # a variant without critics takes these steps too
    self_critical: TrainSettings  # a further stage, if it is asked for
    writing: ParagraphSettings
    semi_beam: BeamSettings
    semi_paragraphs: int | None  # how many Semi writes for Semi + Fully, at most
    text_only: TextOnlyProfile
    seconds: int = 32  # of a video, at most so many are seen
    regions_a_second: int = 10

    def with_batch_size(self, size: int | None) -> "RttProfile":
        stages: dict[str, Any] = {
            name: stage.with_batch_size(size)
            for name, stage in vars(self).items()
            if isinstance(stage, TrainSettings)
        }
        text_only = replace(self.text_only, training=self.text_only.training.with_batch_size(size))
        return replace(self, **stages, text_only=text_only)


_FOR_SCENES = GeneratorSettings(
    regions=10, region=64, embed=32, paragraph=64, sentence=96, word=96,
    region_dropout=0.2, word_dropout=0.05,
    shortcuts=True, tagged_phrases=True, fatigue=True, guidance=1.0,
)  # fmt: skip
_SCENE_TEXTS = TextOnlyProfile(
    replace(_FOR_SCENES, bridge=BridgeSettings(500, 1000, width=32, sharpness=4.0)),
    StandInSettings(noise=0.3, kept=1.0, neighbours=0),
    phrases=1000,
    least_word_count=5,
    training=TrainSettings(4, 32, 1e-2, weight_decay=0.1, threads=1),
    writing=ParagraphSettings(BeamSettings(width=2), repeat_words=False),
    length=None,
)
_PHOTO_TEXTS = TextOnlyProfile(
    replace(
        _FOR_SCENES, regions=14, region=192, embed=128, paragraph=128, sentence=256, word=256,
        region_dropout=0.1, word_dropout=0.15, guidance=0.5,
        bridge=BridgeSettings(5000, 8000, width=192, sharpness=2.5),
    ),
    StandInSettings(noise=3.0, kept=0.2, neighbours=30, leak=0.5),
    phrases=2000,
    least_word_count=5,
    training=TrainSettings(12, 32, 5e-3, weight_decay=0.1, threads=1, pool=32),
    writing=ParagraphSettings(
        BeamSettings(3, length_power=1.0), block_trigrams=True, repeat_words=False,
        most_sentences=9, repeat_cost=3.0,
    ),
    length=0.9,
)  # fmt: skip
_SCENES = RttProfile(
    _FOR_SCENES,
    CriticSettings(embed=32, hidden=32, echo=True),
    OUR_RECIPE,
    least_word_count=5,
    borrowed=TrainSettings(4, 32, 1e-2, weight_decay=0.1, threads=1, batches=100),
    paragraphs=TrainSettings(12, 32, 1e-2, weight_decay=0.1, threads=1),
    captions=TrainSettings(4, 64, 1e-2, weight_decay=0.1, threads=1),
    contest=TrainSettings(4, 16, 5e-4, threads=1, batches=30),
    self_critical=TrainSettings(3, 16, 1e-3, threads=1, batches=30),
    writing=ParagraphSettings(BeamSettings(width=2), repeat_words=False),
    semi_beam=BeamSettings(width=2),
    semi_paragraphs=1000,
    text_only=_SCENE_TEXTS,
)  # fmt: skip
_ON_PHOTOS = TrainSettings(4, 32, 5e-3, weight_decay=0.1, threads=1, batches=160)
_PHOTOS = replace(
    _SCENES,
    generator=replace(
        _SCENES.generator, regions=20, region=128, embed=96, paragraph=128, sentence=192, word=192,
        region_dropout=0.5, word_dropout=0.2, guidance=0.5,
    ),
    borrowed=_ON_PHOTOS,
    paragraphs=_ON_PHOTOS,
    captions=replace(_ON_PHOTOS, batch_size=64, batches=500),
    self_critical=replace(_SCENES.self_critical, learning_rate=1e-4),
    writing=replace(_SCENES.writing, beam=BeamSettings(2, length_power=1.5), block_trigrams=True),
    semi_beam=BeamSettings(width=2, length_power=0.7),
    text_only=_PHOTO_TEXTS,
)  # fmt: skip
_TWO_STEPS = TrainSettings(2, 8, 1e-2, threads=1, batches=1)
_TINY = replace(_FOR_SCENES, regions=4, region=8, embed=8, paragraph=8, sentence=8, word=8)
_FEW_WORDS = ParagraphSettings(BeamSettings(2, max_words=6), True, repeat_words=False)
_SMOKE = RttProfile(
    _TINY,
    replace(_SCENES.critics, embed=8, hidden=8),
    replace(OUR_RECIPE, head_start=1),
    least_word_count=1,
    borrowed=_TWO_STEPS,
    paragraphs=_TWO_STEPS,
    captions=_TWO_STEPS,
    contest=_TWO_STEPS,
    self_critical=_TWO_STEPS,
    writing=_FEW_WORDS,
    semi_beam=BeamSettings(width=2, max_words=6),
    semi_paragraphs=8,
    text_only=TextOnlyProfile(
        replace(_TINY, bridge=BridgeSettings(16, 16, width=8, sharpness=3.0)),
        _PHOTO_TEXTS.stand_ins,
        16,
        1,
        _TWO_STEPS,
        _FEW_WORDS,
        length=0.3,
    ),
)
# Section 3.4: the critics take part from the first step. Its batch of 1 would take days.
_PAPER = RttProfile(
    GeneratorSettings(), CriticSettings(), PAPER_RECIPE, least_word_count=5,
    borrowed=None, paragraphs=None, captions=None,
    contest=TrainSettings(40, batch_size=64, learning_rate=PAPER_RATE, rmsprop=True),
    self_critical=TrainSettings(10, batch_size=64, learning_rate=5e-5),  # not in the paper
    writing=ParagraphSettings(), semi_beam=BeamSettings(width=2), semi_paragraphs=None,
    text_only=_PHOTO_TEXTS,  # not in the paper
    seconds=120, regions_a_second=50,
)  # fmt: skip


def choose_rtt_profile(
    name: str, drawn: bool, paragraphs: int, captions: int, pretrained: bool
) -> RttProfile:
    """`paragraphs` and `captions` count the training texts. Few of them get more epochs."""
    check_profile(name)
    if name != "lite" or drawn:
        return {"smoke": _SMOKE, "lite": _SCENES, "paper": _PAPER}[name]
    assert _PHOTOS.captions
    fine_tuning = replace(_ON_PHOTOS, learning_rate=1e-3)
    return replace(
        _PHOTOS,
        least_word_count=5 if pretrained or paragraphs > 2000 else 2,
        paragraphs=fine_tuning if pretrained else _repeated(_ON_PHOTOS, paragraphs),
        captions=_repeated(_PHOTOS.captions, captions),
        semi_paragraphs=min(paragraphs, 1000),
    )


def for_videos(pictures: RttProfile, name: str, drawn: bool, sentences: int) -> RttProfile:
    """`sentences` counts those of the longest training paragraph."""
    most = min(max(sentences, pictures.writing.most_sentences), _MOST_VIDEO_SENTENCES)
    # One event is told much as the next, so a paragraph may repeat three words.
    writing = replace(pictures.writing, most_sentences=most, block_trigrams=False)
    videos = replace(pictures, writing=writing)
    if name != "lite" or not drawn:
        return videos
    return replace(
        videos,
        generator=replace(videos.generator, paragraph=32, sentence=64, word=64),
        regions_a_second=4,
        paragraphs=TrainSettings(7, 32, 2e-2, weight_decay=0.1, threads=1),
        recipe=replace(OUR_RECIPE, head_start=50),
        contest=replace(videos.contest, epochs=1, batches=16),
    )


def _repeated(full: TrainSettings, texts: int) -> TrainSettings:
    share = texts / (full.batch_size * (full.batches or 1))
    return replace(full, epochs=min(max(round(full.epochs / share), full.epochs), 30))
