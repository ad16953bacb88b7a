"""`python -m benchmarks.gpu_check`, with the CPU in the GPU's place."""

import json
import os
import subprocess
import sys
import sysconfig
from importlib import import_module
from pathlib import Path

import pytest

from paragen_lite.data.readers import clips_for_profile, load_for_profile
from paragen_lite.regions import phrases

ROOT = Path(__file__).parents[1]
# What a stock GPU image has of our environment, by the name of its import. All else is hidden:
# av, gensim, IPython, jupytext, nbformat, nltk, papermill, pillow_heif, platformdirs,
# pycocoevalcap, textblob, and whatever we come to depend on.
STOCK = """
    accelerate annotated_doc anyio attr attrs certifi charset_normalizer click cloudpickle colorama
    contourpy cuda cycler dateutil execnet filelock fontTools fsspec functorch google h11 hf_xet
    httpcore httpx huggingface_hub idna imageio iniconfig jaxtyping jinja2 joblib kiwisolver
    lazy_loader markdown_it markupsafe matplotlib mdurl mpl_toolkits mpmath narwhals networkx numpy
    nvidia packaging pandas PIL pluggy psutil py pygments pyparsing pytest _pytest regex requests
    rich safetensors scipy seaborn sentencepiece setuptools _distutils_hack shellingham six skimage
    sklearn sympy threadpoolctl tifffile timm tokenizers torch torchgen torchvision tqdm
    transformers triton typer typing_extensions urllib3 wadler_lindig yaml paragen_lite
""".split()
# Our releases of typer, transformers and huggingface-hub need these, and the image's do not.
STOCK += "annotated_types httpcore2 httpx2 kernels pydantic pydantic_core tomlkit".split()
STOCK += ["truststore", "typing_inspection"]
HIDING = """
import sys
from importlib.machinery import PathFinder

class Hiding(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in {} else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = Hiding
"""


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: import_module(f"benchmarks.{name}")


def gpu_check(out, *options, **environment):
    command = [sys.executable, "-m", "benchmarks.gpu_check", "--out", out, "--device=cpu", *options]
    env = os.environ | environment
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert (out / "report.json").exists(), done.stderr
    return done, json.loads((out / "report.json").read_bytes())


def test_every_step_passes_with_the_packages_of_a_stock_gpu_image(tmp_path):
    installed = {path.name.split(".")[0] for path in Path(sysconfig.get_path("purelib")).iterdir()}
    hidden = sorted(filter(str.isidentifier, installed - set(STOCK) - set(sys.stdlib_module_names)))
    assert {"av", "gensim", "platformdirs", "pycocoevalcap", "textblob"} <= set(hidden)
    (tmp_path / "sitecustomize.py").write_text(HIDING.format(hidden))  # every process runs it
    bare = {"PYTHONPATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    bare["PATH"] = str(tmp_path)  # no Java
    # Of the GPU tests: every kind of task, which so resumes on the CPU, and every kind of input.
    some = "resumes and (TOMS or Fully or Semi) or computes and (Text or h-RNN)"
    bare["PYTEST_ADDOPTS"] = f"-k '{some} or extract_stores'"
    done, report = gpu_check(tmp_path / "out", "--profile=smoke", **bare)
    steps = report["steps"]
    assert done.returncode == 0 and report["passed"], (done.stderr, steps)
    assert steps["tests"]["passed"] >= 9 and steps["resume"]["same_weights"]
    assert steps["toms"]["loss"]["device"] != steps["toms"]["loss"]["cpu"]  # two real runs
    assert len(steps["bench"]["gains"]) == 4


def test_a_check_that_runs_out_of_time_says_so_in_its_report(tmp_path):
    done, report = gpu_check(tmp_path, "--minutes=0")
    assert done.returncode == 1 and not report["passed"]
    assert "no time" in report["steps"]["machine"]["fault"] and "fault" in report["steps"]["bench"]


@pytest.mark.parametrize(
    ("device", "fault"),
    [
        ({"validation": 1.38, "loss": 23.9}, ""),
        ({"validation": 0.9, "loss": 23.9}, "validation"),
        ({"validation": 1.45, "loss": 25.0}, "loss"),
        ({"validation": float("nan"), "loss": 24.0}, "validation"),
    ],
)
def test_a_score_may_differ_as_another_seeds_does(benchmarks, device, fault):
    on_cpu = {"validation": 1.45, "loss": 24.0}
    found = benchmarks("gpu_check").compare_scores("rtt-gan", device, on_cpu)
    assert found.get("fault", "").partition(" ")[0] == fault


def test_a_resumed_run_must_go_on_and_end_the_same(benchmarks):
    compare, log = benchmarks("gpu_check").compare_resumed, "TOMS, seed 0 goes on from step 9."
    run = {"weights": "a", "history": [1], "hardware": {"device": "cuda"}}
    assert "fault" not in compare(run, run, log)
    assert "fault" in compare(run, run, "")
    for other in ({"weights": "b"}, {"history": [2]}):
        assert "fault" in compare(run | other, run, log)


def test_the_table_of_tags_finds_textblobs_phrases(benchmarks, monkeypatch):
    examples = (*load_for_profile("scenes", "smoke").examples, *clips_for_profile("smoke").examples)
    sentences = [sentence for example in examples for sentence in example.sentences]
    theirs = list(map(phrases.noun_phrases, sentences))
    monkeypatch.setattr(phrases, "tag_words", benchmarks("stand_ins").tag_words)
    assert list(map(phrases.noun_phrases, sentences)) == theirs
