"""Every model of the tables, as data: how it is trained, and what it has or lacks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from paragen_lite.captioners.base import Captioner, Pair
from paragen_lite.captioners.paragraphs import FlatCaptioner
from paragen_lite.captioners.sentences import SentenceCaptioner
from paragen_lite.experiments import pairs
from paragen_lite.experiments.cuts import report_cuts
from paragen_lite.experiments.inputs import Inputs
from paragen_lite.experiments.runner import cached_description, train_runs
from paragen_lite.experiments.stages import (
    fully,
    middle_frame,
    paragraph_toms,
    semi,
    sentence_model,
    text_only,
    video,
)
from paragen_lite.experiments.tuning import best_tuning
from paragen_lite.extensions.self_critical import self_critical_run
from paragen_lite.training.hardware import Hardware, study_hardware
from paragen_lite.training.out_folder import OutFolder
from paragen_lite.training.runs import Run


@dataclass(frozen=True, eq=False)
class Variant:
    name: str
    plan: Callable[..., Run]  # a function of `stages`
    options: Mapping[str, Any] = field(default_factory=dict)  # its keywords
    teacher: "Variant | None" = None  # whose paragraphs it also learns from
    # If given, a self-critical stage follows, with these changes to the way of writing.
    self_critical: Mapping[str, Any] | None = None
    start_name: str = ""  # of the stage before that one, if it is not the variant's own
    searched: str = ""  # the model whose best settings it takes, from the search of `tuning`

    def run(self, inputs: Inputs, seed: int, **more: Any) -> Run:
        if self.searched and inputs.profile == "lite":
            pictures = "scenes" if inputs.dataset.drawn else "photos"
            more = {"tuning": best_tuning(pictures, self.searched), **more}
        run = self.plan(inputs, seed, **self.options, **more)
        run = replace(run, name=self.start_name or self.name)
        if self.self_critical is None:
            return run
        sentences = issubclass(run.captioner, SentenceCaptioner)
        profile = (pairs.sentence_profile_of if sentences else pairs.paragraph_profile)(inputs)
        return self_critical_run(run, profile.self_critical, **self.self_critical)


Models = dict[tuple[Variant, int], Any]  # captioners, by variant and seed

NIC, ATT_FCN, NIC_MS, GLSTM, SCN_RNN, TOMS = (
    Variant(name, sentence_model, {"network": name.lower()}, searched=name)
    for name in ("NIC", "ATT-FCN", "NIC-MS", "gLSTM", "SCN-RNN", "TOMS")
)
TOMS_SUM = Variant("TOMS, sum", sentence_model, {"network": "toms-sum"}, searched=TOMS.name)
NIC_RESNET = Variant("NIC, ResNet", sentence_model, {"network": "nic", "resnet": True})
TOMS_RESNET = Variant("TOMS, ResNet", sentence_model, {"network": "toms", "resnet": True})
TOMS_PARAGRAPHS = Variant("TOMS, paragraphs", paragraph_toms)


def _printed(plan: Callable[..., Run], name: str, searched: str = "", **options: Any) -> Variant:
    """A model with nothing of ours in its generator, its critics or their recipe."""
    return Variant(name, plan, {"printed": True, **options}, searched=searched)


def _without_critics(whole: Variant, *kept: str) -> Variant:
    lacks = {(): "critics", ("topic",): "sentence critic", ("sentence",): "topic-transition critic"}
    options = {**whole.options, "critics": kept}
    return replace(whole, name=f"{whole.name}, no {lacks[kept]}", options=options)


def _table2(change: str, searched: str = "Both attentions", **options: Any) -> Variant:
    return _printed(fully, f"{FULLY_PAPER.name}, {change}", searched, **options)


_NO_PHRASES: dict[str, Any] = {"phrase_attention": False}
_NO_ATTENTION: dict[str, Any] = {"visual_attention": False, "phrase_attention": False}
IMAGE_FLAT, HIERARCHICAL, VISUAL_ATTENTION, BOTH_ATTENTIONS = (
    _printed(fully, name, name, critics=(), **options)
    for name, options in {
        "Image-Flat": {"captioner": FlatCaptioner},
        "Regions-Hierarchical": _NO_ATTENTION,
        "Visual attention": _NO_PHRASES,
        "Both attentions": dict[str, Any](),
    }.items()
)
FULLY_PAPER = _printed(fully, "Fully, paper's recipe", BOTH_ATTENTIONS.name)
FULLY_PAPER_NO_CRITICS = _without_critics(FULLY_PAPER)
FULLY_NO_PHRASES = _table2("no phrase attention", VISUAL_ATTENTION.name, **_NO_PHRASES)
FULLY_NO_ATTENTION = _table2("no attention", HIERARCHICAL.name, **_NO_ATTENTION)
BY_REGIONS = [_table2(f"{count} regions", regions=count) for count in (10, 20, 50)]
SEMI_PAPER = _printed(semi, "Semi, paper's recipe")
SEMI_PAPER_NO_CRITICS = _without_critics(SEMI_PAPER)
SEMI_PAPER_NO_SENTENCE = _without_critics(SEMI_PAPER, "topic")
SEMI_PAPER_NO_TOPIC = _without_critics(SEMI_PAPER, "sentence")
SEMI_AND_FULLY_PAPER = replace(FULLY_PAPER, name="Semi + Fully, paper's recipe", teacher=SEMI_PAPER)

FULLY = Variant("Fully", fully)
FULLY_NO_CRITICS = _without_critics(FULLY)
SEMI = Variant("Semi", semi)
SEMI_NO_CRITICS = _without_critics(SEMI)
SEMI_NO_SENTENCE = _without_critics(SEMI, "topic")
SEMI_NO_TOPIC = _without_critics(SEMI, "sentence")
SEMI_AND_FULLY = Variant("Semi + Fully", fully, teacher=SEMI)
TEXT_ONLY = Variant("Text only", text_only)

_BY_SECOND = {"motion": True, "motion_by_second": True}
MIDDLE_FRAME = Variant("Middle frame", middle_frame)
ALL_FRAMES = Variant("All frames, no motion", video)
POOLED_MOTION = Variant("Pooled motion", video, {"motion": True})
H_RNN = Variant("h-RNN style", video, _BY_SECOND | {"h_rnn": True, "critics": ()})
MOTION_BY_SECOND = Variant("Motion for each second", video, _BY_SECOND)


def _rewarded(start: Variant, name: str, **writing: Any) -> Variant:
    return replace(start, name=name, self_critical=writing, start_name=start.name)


TOMS_REWARDED = _rewarded(TOMS, "TOMS + self-critical")
FULLY_REWARDED = _rewarded(FULLY, "Fully + self-critical", block_trigrams=False)
FULLY_BOTH = _rewarded(FULLY, "Fully + both", block_trigrams=True)


def train_variants(
    inputs: Inputs,
    wanted: Iterable[tuple[Variant, int]],
    hardware: Hardware | None = None,
    out: OutFolder | None = None,
) -> Models:
    """A model for each variant and seed. Those that have a teacher wait for what it writes."""
    hardware = hardware or study_hardware(inputs.profile, inputs.dataset.drawn)
    wanted = dict.fromkeys(wanted)
    first = dict.fromkeys((variant.teacher or variant, seed) for variant, seed in wanted)
    runs = {(v, seed): v.run(inputs, seed) for v, seed in first}
    report_cuts(inputs, [*runs.values(), *(v.run(inputs, seed) for v, seed in wanted if v.teacher)])
    models = train_runs(runs, hardware, out)
    taught = {
        (v, seed): v.run(
            inputs, seed, by_semi=_written_by(models[v.teacher, seed], inputs, hardware)
        )
        for v, seed in wanted
        if v.teacher
    }
    models |= train_runs(taught, hardware, out)
    return {key: models[key] for key in wanted}


def _written_by(teacher: Captioner, inputs: Inputs, hardware: Hardware) -> list[Pair]:
    """Its paragraphs for the captioned pictures. All are equally long, so they teach no STOP."""
    pictures = pairs.captioned_pictures(inputs)[: pairs.paragraph_profile(inputs).semi_paragraphs]
    write = partial(cached_description, teacher.to(hardware.device), inputs.captioned)
    written = hardware.processes.map(write, pictures)
    teacher.cpu()
    return list(map(Pair, inputs.captioned.keys(pictures), written))
