"""Each model on a GPU, and as much of that as can be tried without one."""

import copy
from dataclasses import replace
from functools import partial

import pytest
import torch

from paragen_lite.benchmark.cases import CASES
from paragen_lite.benchmark.report import bench
from paragen_lite.consensus import ConsensusSettings
from paragen_lite.decoding import BeamSettings
from paragen_lite.experiments.rtt_contest import Contest, pair_losses
from paragen_lite.experiments.rtt_profiles import OUR_RECIPE
from paragen_lite.rtt_gan.inference import ParagraphSettings
from paragen_lite.rtt_gan.writer import ParagraphModel
from paragen_lite.toms.captioner import Captioner
from paragen_lite.toms.inference import WritingSettings
from paragen_lite.toms.steered import STEERING
from paragen_lite.training.checkpoints import read_checkpoint, save_checkpoint
from paragen_lite.training.feeding import feed
from paragen_lite.training.hardware import Hardware, choose_hardware
from paragen_lite.training.learner import Learner, Objective
from paragen_lite.training.loop import Task, fit
from paragen_lite.training.progress import Progress
from paragen_lite.training.settings import TrainSettings

SETTINGS = TrainSettings(2, 4, 1e-3)
SENTENCE_MODELS = ["toms", "ATT-FCN", *STEERING]
each_model = pytest.mark.parametrize("name", [*SENTENCE_MODELS, "flat", "gan"])


def job(name):
    """An untrained model, its objective, a batch, and a way to write."""
    case = CASES["toms_train" if name in SENTENCE_MODELS else "rtt_adversarial"]("smoke")
    (batch,), beam = case.data(1, 4, alike=False), BeamSettings(2, max_words=4)
    if name in SENTENCE_MODELS:
        blueprint = replace(case.blueprint, baseline=None if name == "toms" else name)
        if name == "ATT-FCN":
            blueprint, batch = replace(blueprint, toms=None), batch[:2]
        writing = WritingSettings(beam, False, ConsensusSettings(samples=3), block_trigrams=True)
        objective = Objective(name, lambda model, batch: model.losses(*batch))
        return (
            blueprint.build(),
            objective,
            batch,
            lambda m, b: Captioner(m, blueprint, writing).write(b[0]),
        )
    model = ParagraphModel(
        replace(case.blueprint, flat=name == "flat", critics=case.profile.critics)
    )
    objective = (
        Objective(name, pair_losses) if name == "flat" else Contest(OUR_RECIPE, 4).objective(name)
    )
    writing = ParagraphSettings(beam, block_trigrams=True, repeat_words=False)
    return (
        model,
        objective,
        replace(batch, measured=True),
        lambda m, b: m.write(b.regions, writing).tolist(),
    )


def fed(batch, hardware):
    return next(feed([lambda: batch], hardware.device))


def first_terms(model, objective, batch, hardware):
    torch.manual_seed(0)
    return Learner(copy.deepcopy(model), objective, SETTINGS, None, hardware).step(
        fed(batch, hardware)
    )


@each_model
def test_no_tensor_is_made_on_the_default_device(name):
    """Here the default is one that holds no data. On a GPU it would be the CPU, and as wrong."""
    model, objective, batch, write = job(name)
    batch = fed(batch, Hardware())

    def work():
        torch.manual_seed(0)
        moves = objective.opponent.moves(model.train(), batch) if objective.opponent else []
        terms = [move() for move in moves] + [objective.losses(model.train(), batch)]
        return [{n: t.item() for n, t in own.items()} for own in terms], write(model.eval(), batch)

    usual = work()
    with torch.device("meta"):
        assert work() == usual


@each_model
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_gives_nearly_the_same_loss(name, precision):
    model, objective, batch, _ = job(name)
    with torch.backends.mkldnn.flags(
        False, allow_tf32=None, fp32_precision=None
    ):  # it cannot emulate
        full, half = (
            first_terms(model, objective, batch, Hardware(precision=p))
            for p in ("float32", precision)
        )
    main = "sentence" if name in SENTENCE_MODELS else "reconstruction"
    assert full[main] != half[main] == pytest.approx(full[main], rel=0.02)


@pytest.mark.gpu
@each_model
def test_a_gpu_computes_and_writes_what_the_cpu_does(name):
    (model, objective, batch, write), gpu = job(name), choose_hardware("auto", "float32")
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    if name in ("toms", *STEERING):
        batch = (*batch[:2], (batch[2] == batch[2].amax(1, keepdim=True)).float())
    main = "sentence" if name in SENTENCE_MODELS else "reconstruction"
    here, there = (first_terms(model, objective, batch, where)[main] for where in (Hardware(), gpu))
    assert there == pytest.approx(here, rel=1e-3)
    assert len(write(model.to(gpu.device).eval(), fed(batch, gpu))) == 4


@pytest.mark.gpu
@each_model
def test_on_a_gpu_a_run_resumes_exactly_and_opens_on_the_cpu(name, tmp_path):
    (model, objective, batch, _), gpu = job(name), choose_hardware("auto")

    def train(progress, killed_at=None):
        def load(rows, step):
            return batch if step != killed_at else 1 / 0

        task = Task(objective, partial(copy.deepcopy, model), torch.ones(24), load, lambda m: 0.0)
        return fit(task, SETTINGS, 0, gpu, progress)[0]

    progress = Progress(tmp_path / "progress", seconds=0)
    with pytest.raises(ZeroDivisionError):
        train(progress, killed_at=8)
    save_checkpoint(tmp_path, train(progress), {})
    rounding = 0 if gpu.device.type == "cuda" else 1e-4  # MPS fixes no order for its sums
    torch.testing.assert_close(
        read_checkpoint(tmp_path)[1], train(None).state_dict(), rtol=0, atol=rounding
    )


@pytest.mark.gpu
def test_the_benchmark_runs_on_a_gpu():
    report = bench(profile="smoke", device="auto")
    assert report["device"] != "cpu" and all(case["peak_mb"] > 0 for case in report["cases"])
