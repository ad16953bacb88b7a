import pytest
import torch

import paragen_lite
from paragen_lite import UserError
from paragen_lite.captioners.base import to_device
from paragen_lite.training.hardware import DEVICE_VARIABLE, choose_hardware


@pytest.fixture
def machine(monkeypatch):
    monkeypatch.delenv(DEVICE_VARIABLE)

    def pretend(gpus=0, generation=8, mps=False, cuda_build=True, **processor):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (generation, 0))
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
        ({"mps": True}, {}, "mps float32"),
        ({"gpus": 1}, {"wide": False}, "cuda:0 bfloat16"),
        ({"gpus": 1, "generation": 7}, {}, "cuda:0 float16"),
        ({"gpus": 1, "generation": 6}, {}, "cuda:0 float32"),
        ({"gpus": 1}, {"device": " CPU"}, "cpu float32"),
        ({"gpus": 2}, {"device": "cuda:1", "precision": "Float32"}, "cuda:1 float32"),
    ],
)
def test_the_choice_follows_the_machine_and_the_users_wish(machine, parts, wishes, chosen):
    machine(**parts)
    hardware = choose_hardware(**wishes)
    assert f"{hardware.device} {hardware.precision}" == chosen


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
