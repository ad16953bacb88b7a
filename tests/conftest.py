import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from paragen_lite.cache import CACHE_VARIABLE
from paragen_lite.training.hardware import DEVICE_VARIABLE, has_kernels


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(CACHE_VARIABLE, str(tmp_path_factory.mktemp("cache")))
        patch.setenv(DEVICE_VARIABLE, "cpu")  # the tests marked `gpu` name their device
        yield


def pytest_addoption(parser):
    found = "cuda" if torch.cuda.is_available() and has_kernels(0) else None
    parser.addoption("--device", default=found, help="for the tests marked gpu: cuda, mps or cpu")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("gpu") and not config.getoption("--device"):
            item.add_marker(pytest.mark.skip("needs CUDA, or --device"))


@pytest.fixture
def gpu(request):
    """The device of a test marked `gpu`. "cpu" tries the test itself where there is no GPU."""
    return request.config.getoption("--device")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("PARAGEN_LITE_TEST_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PARAGEN_LITE_TEST_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture
def java():
    from paragen_lite.metrics.java import java_works

    if not java_works():
        pytest.skip("needs Java")


@pytest.fixture
def photos(tmp_path):
    """Writes a small photo of noise under each name, each one different."""
    random = np.random.default_rng(0)

    def write(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8)).save(tmp_path / name)
        return [tmp_path / name for name in names]

    return write


@pytest.fixture
def cli(tmp_path):
    """Runs the command line as a user would, in an empty folder."""

    def run(*arguments, **environment):
        command = [sys.executable, "-m", "paragen_lite", *map(str, arguments)]
        env = os.environ | environment
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


@pytest.fixture
def same_learning():
    """Checks that a batch's terms and gradients are the mean of those of its examples."""

    def check(model, tuned, each):
        mean = {name: sum(terms[name] for terms in each) / len(each) for name in each[0]}
        torch.testing.assert_close(tuned, mean)
        ours, plain = (
            torch.autograd.grad(
                sum(terms.values()), list(model.parameters()), materialize_grads=True
            )
            for terms in (tuned, mean)
        )
        assert max(gradient.abs().max() for gradient in plain) > 0.01
        torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-5)

    return check


@pytest.fixture(scope="session")
def smoke_scenes(_own_cache):
    """The inputs of the smoke profile. Their regions are in the session's cache."""
    from paragen_lite.data.readers import load_for_profile
    from paragen_lite.experiments.inputs import read_inputs

    inputs = read_inputs(load_for_profile("scenes", "smoke"), "smoke")
    assert inputs.regions and inputs.captioned
    return inputs


@pytest.fixture(scope="session")
def smoke_clips(_own_cache):
    from paragen_lite.data.readers import clips_for_profile
    from paragen_lite.experiments.inputs import read_inputs

    inputs = read_inputs(clips_for_profile("smoke"), "smoke")
    assert inputs.regions and inputs.videos
    return inputs
