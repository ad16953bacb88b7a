"""Each model on a GPU, and as much of that as can be tried without one."""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from torch.nn.utils.rnn import PackedSequence

from paragen_lite.captioners.base import to_device
from paragen_lite.experiments import variants as v
from paragen_lite.extensions.self_critical import SelfCritical
from paragen_lite.rtt_gan.train import Recipe
from paragen_lite.training.adversarial import Adversarial
from paragen_lite.training.checkpoints import read_weights, save_checkpoint
from paragen_lite.training.hardware import Hardware, choose_hardware
from paragen_lite.training.loop import CPU, Trainer
from paragen_lite.training.progress import Progress


def with_papers_recipe(variant):
    def plan(inputs, seed):
        return replace(variant.run(inputs, seed), task=Adversarial, recipe=Recipe())

    return v.Variant(f"{variant.name}, paper's recipe", plan)


VIDEO_PAPER, NO_PHRASES_PAPER = with_papers_recipe(v.MOTION_BY_SECOND), v.FULLY_NO_PHRASES
VIDEO_REWARDED = replace(v.MOTION_BY_SECOND, name="Video + self-critical", self_critical={})
ON_CLIPS = [v.MOTION_BY_SECOND, v.H_RNN, VIDEO_PAPER, VIDEO_REWARDED]
REWARDED = [v.TOMS_REWARDED, v.FULLY_BOTH]
SUPERVISED = [v.NIC, v.ATT_FCN, v.NIC_MS, v.GLSTM, v.SCN_RNN, v.TOMS, v.TOMS_SUM]
SUPERVISED += [v.IMAGE_FLAT, v.HIERARCHICAL, v.FULLY, v.SEMI, v.SEMI_PAPER, v.TEXT_ONLY]
SUPERVISED += [v.MOTION_BY_SECOND, v.H_RNN]
ROWS = torch.arange(4)


def each(variants):
    return pytest.mark.parametrize("run", variants, ids=lambda own: own.name, indirect=True)


@pytest.fixture
def run(request):
    """The variant's last stage, with few pictures to validate on."""
    inputs = request.getfixturevalue("smoke_clips" if request.param in ON_CLIPS else "smoke_scenes")
    run = request.param.run(inputs, seed=0)
    val = run.data.validation
    val = replace(val, pictures=val.pictures[:2], references=val.references[:2])
    return replace(run, data=replace(run.data, validation=val))


def untrained(run, hardware=CPU):
    torch.manual_seed(0)
    start = untrained(run.start).model if issubclass(run.task, SelfCritical) else None
    return run.task(run, start, hardware)


def first_losses(task, hardware):
    trainer = Trainer("first", task.run.training, hardware=hardware)
    trainer.set_up(task)
    torch.manual_seed(0)
    return trainer.step(task[ROWS, 0])


def main_loss(losses):
    return losses["sentence" if "sentence" in losses else "reconstruction"]


def write(task, inputs):
    model = task.model.eval()
    model.writing = replace(task.run.final_writing or model.writing, block_trigrams=True)
    with torch.no_grad():
        return model.generate(to_device(inputs, model.device))


@each(SUPERVISED + REWARDED)
def test_no_tensor_is_made_on_the_default_device(run):
    """Here the default is one that holds no data. On a GPU it would be the CPU, and as wrong."""
    idle = defaultdict(lambda: SimpleNamespace(zero_grad=lambda: None, step=lambda: None))

    def work(default):
        task = untrained(run)
        batch, inputs = to_device(task[ROWS, 0], CPU.device), task.read(run.data.pictures[:4])
        with torch.device(default):
            losses = task.step(batch, idle, torch.Tensor.backward)
            return {name: loss.item() for name, loss in losses.items()}, write(task, inputs)

    assert work("meta") == work("cpu")


@each(SUPERVISED + REWARDED)
def test_half_precision_gives_nearly_the_same_loss_and_trains_the_same_weights(run):
    def step(precision):
        losses = first_losses(task := untrained(run), Hardware(precision=precision))
        return losses, {name for name, w in task.model.named_parameters() if w.grad is not None}

    with torch.backends.mkldnn.flags(False, allow_tf32=None, fp32_precision=None):  # no emulation
        (full, trained), *halves = map(step, ("float32", "bfloat16", "float16"))
    for half, its_trained in halves:
        assert its_trained == trained and half.keys() == full.keys()
        if "self_critical" not in full:  # whose samples need not be the same
            assert main_loss(full) != main_loss(half) == pytest.approx(main_loss(full), rel=0.02)


@each([v.SEMI_PAPER])
def test_float16_records_the_faint_adversarial_gradient_that_float32_does(run):
    with torch.backends.mkldnn.flags(False, allow_tf32=None, fp32_precision=None):
        full, half = (
            first_losses(untrained(run), Hardware(precision=own)) for own in ("float32", "float16")
        )
    assert 0 < full["adversarial_gradient"] < torch.finfo(torch.half).tiny
    for name in ("adversarial_gradient", "reconstruction_gradient"):
        assert half[name] == pytest.approx(full[name], rel=0.2, abs=0)


@pytest.fixture
def cudnn():
    """The CPU's fused RNNs refuse what cuDNN's do. Yields those that a gradient has passed."""
    passed = []

    def after(module, inputs, outputs):
        if not isinstance(module, torch.nn.RNNBase) or not torch.backends.cudnn.enabled:
            return
        training = module.training

        def backward(gradient):
            assert training, "cudnn RNN backward can only be called in training mode"
            assert not torch.is_grad_enabled(), "cuDNN's RNNs have no second derivative"
            passed.append(module)

        steps = outputs[0].data if isinstance(outputs[0], PackedSequence) else outputs[0]
        if steps.requires_grad:
            steps.register_hook(backward)

    with torch.nn.modules.module.register_module_forward_hook(after):
        yield passed


@each([v.TOMS, v.IMAGE_FLAT, v.FULLY, NO_PHRASES_PAPER, *ON_CLIPS, *REWARDED])
def test_no_step_asks_for_a_gradient_that_cudnn_refuses(run, cudnn):
    """Step 0 also has the gradients' norms."""
    first_losses(untrained(run), CPU)
    assert cudnn or issubclass(run.task, SelfCritical)  # which steps through cells


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reads ahead")
@pytest.mark.filterwarnings("ignore:.*(pin_memory|fork|worker processes)")
@each([v.TOMS, v.FULLY, v.TEXT_ONLY, v.MOTION_BY_SECOND, v.FULLY_BOTH])
def test_a_gpus_forked_loader_reads_the_same_batches_and_leaves_the_model_alone(run):
    """A worker must not touch CUDA. A model that holds no data stands in for one that is there."""
    indices = [(rows, step) for step, rows in enumerate(torch.randperm(14).split(3))]
    expected = list(map(untrained(run).__getitem__, indices))
    trainer = Trainer("forked", run.training, hardware=Hardware(torch.device("cuda")))
    trainer.task, state = untrained(run), torch.get_rng_state()
    trainer.task.model.to("meta")
    loader = trainer._loader(indices)
    found = list(loader)
    assert loader.num_workers > 1 and loader.pin_memory
    assert torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert type(found[0][0]) is type(expected[0][0])  # named tuples keep their names


@pytest.mark.gpu
@each([*SUPERVISED, VIDEO_PAPER, NO_PHRASES_PAPER])
def test_a_gpu_computes_and_writes_what_the_cpu_does(run, gpu):
    if (shares := run.data.topic_shares) is not None:  # no topic is left to chance
        likeliest = torch.nn.functional.one_hot(shares.argmax(1), shares.size(1)).float()
        run = replace(run, data=replace(run.data, topic_shares=likeliest))
    losses = []
    for hardware in (CPU, choose_hardware(gpu, "float32")):
        task = untrained(run, hardware)
        for module in task.model.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0.0
            module.hides = False
        losses.append(main_loss(first_losses(task, hardware)))
        assert len(write(task, task.read(run.data.pictures[:4]))) == 4
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


@pytest.mark.gpu
@each([v.SEMI_NO_CRITICS])
def test_sentence_concat_draws_the_same_sentences_on_a_gpu(run, gpu, smoke_scenes):
    pytest.importorskip("pycocoevalcap")  # which a stock GPU image lacks
    from paragen_lite.experiments.baselines import concatenate

    model, val = untrained(run).model.eval(), smoke_scenes.split("val")[:2]
    model.about = {"training": {"seed": 0}}
    model.writing = replace(model.writing, sentences=3)
    expected = concatenate(model, smoke_scenes.regions, val)
    assert len(set(expected[0])) == 3
    assert concatenate(model.to(gpu), smoke_scenes.regions, val) == expected


def check_resuming(run, hardware, folder, rounding=0):
    def train(progress, killed_at=None):
        trainer = Trainer(
            "run", replace(run.training, batch_size=4, batches=2), 0, hardware, progress
        )
        step = trainer.step
        trainer.step = lambda *given: step(*given) if trainer.at.step != killed_at else 1 / 0
        return trainer.fit(partial(untrained, run, hardware)).model, trainer.at.history

    progress = Progress(folder / "progress", seconds=0)
    for killed_at in (1, 3):
        with pytest.raises(ZeroDivisionError):
            train(progress, killed_at)
    (resumed, history), (unbroken, its_history) = train(progress), train(None)
    save_checkpoint(resumed, folder)
    torch.testing.assert_close(read_weights(folder), unbroken.state_dict(), rtol=0, atol=rounding)
    assert rounding or history == its_history


@pytest.mark.gpu
@each(SUPERVISED + REWARDED)
def test_a_run_resumes_exactly_and_opens_on_the_cpu(run, gpu, tmp_path):
    """tests/test_gpu_check.py runs this on the CPU."""
    rounding = 1e-4 if gpu == "mps" else 0  # MPS fixes no order for its sums
    check_resuming(run, choose_hardware(gpu, wide=False), tmp_path, rounding)
