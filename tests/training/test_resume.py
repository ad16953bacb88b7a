import json
import signal
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import pytest
import torch

import paragen_lite
from paragen_lite import UserError
from paragen_lite.cache import FRESH_VARIABLE
from paragen_lite.data.records import Example
from paragen_lite.experiments.runs import Place, unfinished_file
from paragen_lite.training import progress as progress_module
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.learner import Learner, Objective, Opponent
from paragen_lite.training.loop import Task, fit
from paragen_lite.training.progress import Progress
from paragen_lite.training.settings import TrainSettings

SETTINGS = TrainSettings(epochs=3, batch_size=3, learning_rate=0.1, weight_decay=0.1, threads=1)


class Killed(BaseException):
    pass


def game(killed_at=None, steps=None):
    """With dropout, an opponent, and a best epoch that is not the last."""
    inputs = torch.linspace(-1, 1, 16).view(8, 2)

    def build():
        return torch.nn.ModuleDict({side: torch.nn.Linear(2, 2) for side in ("ours", "theirs")})

    def gap(model, batch):
        return model["theirs"](model["ours"](torch.nn.functional.dropout(batch))).tanh().mean()

    def load(rows, step):
        if step == killed_at:
            raise Killed
        (steps if steps is not None else []).append(step)
        return inputs[rows] + step / 10

    def moves(model, batch):
        return [lambda: {"theirs": -gap(model, batch)}]

    opponent = Opponent(lambda model: model["theirs"], moves, lambda model: None, 0.05)
    objective = Objective("game", lambda model, batch: {"ours": gap(model, batch)}, opponent)
    return Task(objective, build, torch.arange(8), load, lambda model: torch.rand(()).item())


def assert_same(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("rmsprop", [False, True])
@pytest.mark.parametrize("killed_at", range(9))
def test_killed_at_any_step_a_run_goes_on_to_the_same_weights(tmp_path, killed_at, rmsprop):
    settings, steps = replace(SETTINGS, rmsprop=rmsprop), []
    progress = Progress(tmp_path / "progress", seconds=0)
    with pytest.raises(Killed):
        fit(game(killed_at), settings, 1, progress=progress)
    resumed, history = fit(game(steps=steps), settings, 1, progress=progress)
    unbroken, its_history = fit(game(), settings, 1)
    assert steps == list(range(killed_at, 9)) and history == its_history
    assert_same(resumed, unbroken)


@pytest.fixture
def begun(tmp_path):
    progress = Progress(tmp_path / "progress", {"words": "abc"}, code="old")
    with pytest.raises(Killed):
        fit(game(killed_at=7), SETTINGS, 1, progress=progress)
    return progress


def test_other_settings_are_refused_and_named(begun):
    before = begun.path.read_bytes()
    with pytest.raises(UserError, match="epochs was 3 and is now 4; seed was 1 and is now 2\\."):
        fit(game(), replace(SETTINGS, epochs=4), 2, progress=begun)
    with pytest.raises(UserError, match="words was abc and is now xyz"):
        fit(game(), SETTINGS, 1, progress=replace(begun, settings={"words": "xyz"}))
    assert begun.path.read_bytes() == before


def test_a_gpus_progress_goes_on_on_a_cpu_with_a_warning(begun, caplog):
    state, steps = begun.load(), []
    state["random"][0]["cuda"] = torch.zeros(16, dtype=torch.uint8)
    state["circumstances"] |= {"device": "cuda", "precision": "float16"}
    state["learner"]["main"]["scaler"] = torch.amp.GradScaler("cpu").state_dict()
    begun.save(state)
    resumed, _ = fit(game(steps=steps), SETTINGS, 1, progress=replace(begun, code="new"))
    assert steps == [6, 7, 8]  # from the end of the last epoch
    assert_same(resumed, fit(game(), SETTINGS, 1)[0])
    assert "device was cuda and is now cpu" in caplog.text and "code was old" in caplog.text


def test_damaged_newer_or_unfitting_progress_is_refused(begun, monkeypatch):
    wider = replace(
        game(), build=lambda: game().build().apply(lambda m: m.register_buffer("x", torch.ones(1)))
    )
    with pytest.raises(UserError, match="a model with other layers"):
        fit(wider, SETTINGS, 1, progress=begun)
    monkeypatch.setattr(progress_module, "FORMAT_VERSION", 0)
    with pytest.raises(UserError, match="newer paragen-lite"):
        begun.load()
    begun.path.write_bytes(begun.path.read_bytes()[:-9])
    with pytest.raises(UserError, match="is damaged. Delete it"):
        begun.load()


def test_a_fresh_run_does_not_go_on_from_older_progress(empty_cache, monkeypatch):
    Progress(unfinished_file("key")).save({})
    assert unfinished_file("key").exists()
    monkeypatch.setenv(FRESH_VARIABLE, "1e12")
    assert not unfinished_file("key").exists()


KILLED_IN_MID_SAVE = """
import os, signal, paragen_lite
from paragen_lite.training import progress

whole, saves = progress.save_file, []

def save_file(tensors, path, header):
    whole(tensors, path, header)
    if path.name.startswith(".fully") and saves.append(path) is None and len(saves) == 2:
        os.truncate(path, 1000)
        os.kill(os.getpid(), signal.SIGKILL)

progress.save_file = save_file
paragen_lite.train("rtt-gan", "scenes", "broken", profile="smoke", seed=31)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_the_gan_killed_in_mid_save_goes_on_even_without_its_cache(tmp_path, monkeypatch, caplog):
    def train(out, seed=31, **options):
        return paragen_lite.train("rtt-gan", "scenes", out, profile="smoke", seed=seed, **options)

    broken = tmp_path / "broken"
    done = subprocess.run([sys.executable, "-c", KILLED_IN_MID_SAVE], cwd=tmp_path)
    assert done.returncode == -signal.SIGKILL and list(broken.glob("unfinished/.fully*.part"))
    with pytest.raises(UserError, match="holds an unfinished run"):
        paragen_lite.load_captioner(broken)
    with pytest.raises(UserError, match="--seed was 31 and is now 2; --batch-size was not given"):
        train(broken, seed=2, batch_size=4)
    with pytest.raises(UserError, match="--setting was Fully and is now Semi"):
        train(broken, setting="semi")
    unbroken = train(tmp_path / "unbroken")
    monkeypatch.setenv("PARAGEN_LITE_CACHE", str(tmp_path / "another cache"))
    resumed = train(broken)
    assert "Fully, seed 31 goes on from step 1." in caplog.text
    assert_same(resumed.model, unbroken.model)
    assert resumed.about["history"] == unbroken.about["history"]
    assert sorted(path.name for path in broken.iterdir()) == [
        "checkpoint.json",
        "weights.safetensors",
    ]


def test_a_finished_folder_is_not_trained_again_unless_it_is_another_runs(tmp_path, monkeypatch):
    train = partial(paragen_lite.train, "toms", "scenes", tmp_path / "m", profile="smoke")
    first = train()
    monkeypatch.setenv("PARAGEN_LITE_CACHE", str(tmp_path / "another cache"))
    monkeypatch.setattr(Learner, "step", None)
    assert_same(train().model, first.model)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="digest of --dataset was"):
        patch.setattr(Example, "content_key", lambda example: "another photo")
        train()
    about = json.loads((tmp_path / "m/checkpoint.json").read_text())
    del about["request"], about["hardware"]
    (tmp_path / "m/checkpoint.json").write_text(json.dumps(about))
    assert_same(paragen_lite.load_captioner(tmp_path / "m").model, first.model)
    with pytest.raises(UserError, match="holds another run: a stopped or an older one"):
        train()


@pytest.mark.parametrize(
    ("files", "ours"),
    [
        (
            [
                "unfinished/.toms.safetensors.1.part",
                "weights.safetensors",
                ".checkpoint.json.2.part",
            ],
            True,
        ),
        (["weights.safetensors"], False),
        (["unfinished/.keep", "thesis.tex"], False),
        (["unfinished/chapter.tex"], False),
    ],
)
def test_what_a_kill_left_is_cleared_and_a_users_files_are_not(tmp_path, files, ours):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with nullcontext() if ours else pytest.raises(UserError, match="is in use"):
        paragen_lite.train("nic", "scenes", tmp_path, profile="smoke")
    left = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    assert left == ({"checkpoint.json", "weights.safetensors"} if ours else set(files))


def test_other_hardware_is_another_cached_run():
    assert Place(Hardware()).key("run") != Place(Hardware(precision="bfloat16")).key("run")


def test_the_scale_of_float16_is_saved_too(tmp_path):
    half, progress = Hardware(precision="float16"), Progress(tmp_path / "progress", seconds=0)
    with pytest.raises(Killed):
        fit(game(killed_at=4), SETTINGS, 1, half, progress)
    assert progress.load()["learner"]["main"]["scaler"]["scale"] < 2**16
    assert_same(fit(game(), SETTINGS, 1, half, progress)[0], fit(game(), SETTINGS, 1, half)[0])
