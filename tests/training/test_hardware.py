import pytest
import torch

import paragen_lite
from paragen_lite import UserError
from paragen_lite.captioners.base import to_device
from paragen_lite.training.hardware import (
    DEVICE_VARIABLE,
    Hardware,
    choose_hardware,
    has_kernels,
    study_hardware,
)
from paragen_lite.training.processes import Processes

CUDA_12 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"
V100 = {"gpus": 1, "capability": 70, "builds": CUDA_13}


@pytest.fixture
def machine(monkeypatch):
    monkeypatch.delenv(DEVICE_VARIABLE)

    def pretend(
        gpus=0, capability=80, builds=CUDA_12, hip=None, mps=False, cuda_build=True, **processor
    ):
        each = capability if isinstance(capability, list) else [capability] * gpus

        def capability_of(device):
            return divmod(each[getattr(device, "index", device)], 10)

        monkeypatch.setattr(torch.cuda, "get_arch_list", builds.split)
        monkeypatch.setattr(torch.version, "hip", hip)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "get_device_capability", capability_of)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: cuda_build)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: processor)

    return pretend


@pytest.mark.parametrize(
    ("parts", "wishes", "chosen"),
    [
        ({}, {}, "cpu float32"),
        ({"avx512_bf16": True}, {}, "cpu bfloat16"),
        ({"amx_bf16": True}, {"wide": False}, "cpu float32"),
        ({"mps": True}, {}, "cpu float32"),
        ({"mps": True}, {"device": "mps"}, "mps float32"),
        ({"gpus": 1}, {"wide": False}, "cuda:0 bfloat16"),
        ({"gpus": 1, "capability": 70}, {}, "cuda:0 float16"),
        ({"gpus": 1, "capability": 61}, {}, "cuda:0 float32"),
        ({"gpus": 1}, {"device": " CPU"}, "cpu float32"),
        ({"gpus": 2}, {"device": "cuda:1", "precision": "Float32"}, "cuda:1 float32"),
    ],
)
def test_the_choice_follows_the_machine_and_the_users_wish(machine, parts, wishes, chosen):
    machine(**parts)
    hardware = choose_hardware(**wishes)
    assert f"{hardware.device} {hardware.precision}" == chosen


@pytest.mark.parametrize(
    ("profile", "drawn", "wishes", "chosen"),
    [
        ("lite", True, {}, "cpu float32"),
        ("lite", True, {"device": "Auto"}, "cpu float32"),
        ("lite", True, {"device": "cuda"}, "cuda:0 bfloat16"),
        ("lite", True, {"precision": "float16"}, "cuda:0 float16"),
        ("lite", False, {}, "cuda:0 bfloat16"),
        ("paper", True, {}, "cuda:0 bfloat16"),
    ],
)
def test_a_study_takes_a_gpu_only_where_it_is_quicker_or_asked_for(
    machine, profile, drawn, wishes, chosen
):
    machine(gpus=1, avx512_bf16=True)
    hardware = study_hardware(profile, drawn, **wishes)
    assert f"{hardware.device} {hardware.precision}" == chosen


@pytest.mark.parametrize(
    ("builds", "runs", "fails"),
    [
        (CUDA_13, [75, 89, 90, 103, 121], [60, 61, 70, 130]),
        ("sm_86", [86, 89], [80, 90]),
        ("sm_80 compute_86", [80, 86, 120], [75]),
        ("sm_90a compute_100a", [90, 100], [103, 120]),
        ("compute_100f", [100, 103], [90, 120]),
        ("", [35], []),
    ],
)
def test_which_gpus_a_build_has_kernels_for(machine, builds, runs, fails):
    gpus = runs + fails
    machine(len(gpus), gpus, builds)
    assert [own for index, own in enumerate(gpus) if has_kernels(index)] == runs


def test_rocm_is_taken_at_its_word(machine):
    machine(gpus=1, capability=90, builds="gfx90a gfx942", hip="7.0")
    assert choose_hardware().device.type == "cuda"


def test_auto_passes_over_a_gpu_without_kernels_and_says_so_once(machine, caplog):
    machine(**V100)
    assert choose_hardware().describe() == choose_hardware().describe() == Hardware().describe()
    (message,) = caplog.messages
    assert "capability 7.0, only for sm_75" in message and "the CPU is used" in message


def test_torchruns_processes_pass_over_their_gpus_together(machine, monkeypatch):
    machine(gpus=2, capability=[80, 61], builds=CUDA_13)
    joined = []
    monkeypatch.setattr(Processes, "join", lambda cpu: joined.append(cpu) or Processes())
    for variable in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"):
        monkeypatch.setenv(variable, "2")
    assert choose_hardware(distributed=True).device.type == "cpu" and joined == [True]
    with pytest.raises(UserError, match="no kernels for cuda:1"):
        choose_hardware("cuda", distributed=True)
    monkeypatch.setenv("WORLD_SIZE", "4")  # a second machine, whose GPUs we cannot see
    with pytest.raises(UserError, match="no kernels for cuda:1"):
        choose_hardware(distributed=True)


def test_an_argument_overrides_the_environment(machine, monkeypatch):
    machine(gpus=1)
    monkeypatch.setenv(DEVICE_VARIABLE, "cpu")
    assert (choose_hardware().device.type, choose_hardware("auto").device.type) == ("cpu", "cuda")


@pytest.mark.parametrize(
    ("parts", "wishes", "message"),
    [
        ({}, {"device": "cuda"}, "finds no GPU. Use --device cpu, or check the driver"),
        ({"cuda_build": False}, {"device": "cuda"}, "built without it.*install a CUDA build"),
        ({}, {"device": "mps"}, "needs a Mac"),
        (
            V100,
            {"device": "cuda"},
            "no kernels for cuda:0, of compute capability 7.0.*--device cpu",
        ),
        (V100 | {"gpus": 2, "capability": [80, 61]}, {"device": "cuda:1"}, "no kernels for cuda:1"),
        ({}, {"device": "gpu"}, "no device 'gpu'. Choose from auto, cpu, cuda"),
        ({"gpus": 2}, {"device": "cuda:2"}, "has cuda:0 to cuda:1"),
        ({}, {"precision": "bfloat16"}, "no hardware for bfloat16"),
        ({}, {"precision": "int8"}, "no precision 'int8'"),
    ],
)
def test_a_wish_that_cannot_be_met_is_refused_before_any_work(
    machine, tmp_path, empty_cache, parts, wishes, message
):
    machine(**parts)
    for command in (
        lambda: paragen_lite.train("toms", "scenes", tmp_path / "m", **wishes),
        lambda: paragen_lite.run(out=tmp_path / "m", **wishes),
        lambda: paragen_lite.bench(**wishes),
    ):
        with pytest.raises(UserError, match=message):
            command()
    assert not list(tmp_path.iterdir())


def test_torchrun_needs_a_gpu_for_each_process_and_runs_no_lesson(machine, monkeypatch):
    machine(gpus=1)
    for variable in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"):
        monkeypatch.setenv(variable, "2")
    with pytest.raises(UserError, match="Use --nproc-per-node 1"):
        choose_hardware(distributed=True)
    with pytest.raises(UserError, match="Use torchrun with `train` only"):
        paragen_lite.run()


def test_half_precision_is_widened_wherever_it_lies_in_a_batch():
    batch = (torch.ones(1).half(), (torch.ones(1).long(), (torch.ones(1).half(),)))
    first, (second, (third,)) = to_device(batch, torch.device("cpu"))
    assert (first.dtype, second.dtype, third.dtype) == (torch.float32, torch.long, torch.float32)
