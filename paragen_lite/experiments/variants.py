"""Every model of the tables, as data: how it is trained, and what it has or lacks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from paragen_lite.captioners.base import Captioner, Pair
from paragen_lite.captioners.paragraphs import FlatCaptioner
from paragen_lite.captioners.sentences import SentenceCaptioner
from paragen_lite.experiments import pairs, profiles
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
from paragen_lite.extensions.self_critical import self_critical_run
from paragen_lite.training.hardware import Hardware, choose_hardware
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

    def run(self, inputs: Inputs, seed: int, **more: Any) -> Run:
        run = self.plan(inputs, seed, **self.options, **more)
        run = replace(run, name=self.start_name or self.name)
        if self.self_critical is None:
            return run
        profile: Any = pairs.sentence_profile(inputs.dataset, inputs.profile)
        if not issubclass(run.captioner, SentenceCaptioner):
            profile = pairs.paragraph_profile(inputs)
        training = profiles.with_batch_size(profile, inputs.batch_size).self_critical
        return self_critical_run(run, training, **self.self_critical)


Models = dict[tuple[Variant, int], Any]  # captioners, by variant and seed

NIC = Variant("NIC", sentence_model, {"network": "nic"})
ATT_FCN = Variant("ATT-FCN", sentence_model, {"network": "att-fcn"})
NIC_MS = Variant("NIC-MS", sentence_model, {"network": "nic-ms"})
GLSTM = Variant("gLSTM", sentence_model, {"network": "glstm"})
SCN_RNN = Variant("SCN-RNN", sentence_model, {"network": "scn-rnn"})
TOMS = Variant("TOMS", sentence_model, {"network": "toms"})
TOMS_SUM = Variant("TOMS, sum", sentence_model, {"network": "toms-sum"})
NIC_RESNET = Variant("NIC, ResNet", sentence_model, {"network": "nic", "resnet": True})
TOMS_RESNET = Variant("TOMS, ResNet", sentence_model, {"network": "toms", "resnet": True})
TOMS_PARAGRAPHS = Variant("TOMS, paragraphs", paragraph_toms)

# No critics, and none of our four additions to the generator.
_PLAIN = {
    "critics": (),
    "shortcuts": False,
    "tagged_phrases": False,
    "fatigue": False,
    "guidance": 0.0,
}
_NO_PHRASES = {"phrase_attention": False}
_NO_ATTENTION = {"visual_attention": False, "phrase_attention": False}
IMAGE_FLAT = Variant("Image-Flat", fully, _PLAIN | {"captioner": FlatCaptioner})
HIERARCHICAL = Variant("Regions-Hierarchical", fully, _PLAIN | _NO_ATTENTION)
VISUAL_ATTENTION = Variant("Visual attention", fully, _PLAIN | _NO_PHRASES)
BOTH_ATTENTIONS = Variant("Both attentions", fully, _PLAIN)
FULLY_NO_CRITICS = Variant("Fully, no critics", fully, {"critics": ()})
FULLY = Variant("Fully", fully)
FULLY_NO_PHRASES = Variant("Fully, no phrase attention", fully, _NO_PHRASES)
FULLY_NO_ATTENTION = Variant("Fully, no attention", fully, _NO_ATTENTION)
BY_REGIONS = [Variant(f"Fully, {n} regions", fully, {"regions": n}) for n in (10, 20, 50)]

SEMI_NO_CRITICS = Variant("Semi, no critics", semi, {"critics": ()})
SEMI_NO_SENTENCE = Variant("Semi, no sentence critic", semi, {"critics": ("topic",)})
SEMI_NO_TOPIC = Variant("Semi, no topic-transition critic", semi, {"critics": ("sentence",)})
SEMI_PAPER = Variant("Semi, paper's recipe", semi, {"paper_recipe": True})
SEMI_PAPER_NO_FATIGUE = Variant(
    "Semi, paper's recipe, no fatigue", semi, {"paper_recipe": True, "fatigue": False}
)
SEMI = Variant("Semi", semi)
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
    hardware = hardware or choose_hardware(wide=inputs.profile == "paper")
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
    """Its paragraphs for the captioned pictures. Semi always writes six sentences: no STOP."""
    pictures = pairs.captioned_pictures(inputs)[: pairs.paragraph_profile(inputs).semi_paragraphs]
    write = partial(cached_description, teacher.to(hardware.device), inputs.captioned)
    written = hardware.processes.map(write, pictures)
    teacher.cpu()
    return list(map(Pair, inputs.captioned.keys(pictures), written))
