import importlib
import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from paragen_lite import cache
from paragen_lite.cache import FRESH_VARIABLE, cached, code_digest
from paragen_lite.experiments import runner
from paragen_lite.experiments import variants as v
from paragen_lite.training.hardware import Hardware

PACKAGE = Path(cache.__file__).parent


def test_work_is_done_once_unless_it_is_older_than_a_fresh_run(empty_cache, monkeypatch):
    builds = []
    for _ in range(2):
        cached("runs", "key", builds.append)
    assert len(builds) == 1
    monkeypatch.setenv(FRESH_VARIABLE, str(time.time() + 1))
    cached("runs", "key", builds.append)
    assert len(builds) == 2


def test_interrupted_work_is_not_taken_for_finished(empty_cache):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("runs", "key", interrupted)
    folder = cached("runs", "key", lambda folder: (folder / "whole").touch())
    assert {path.name for path in folder.iterdir()} == {"whole", "checksum"}


def test_a_digest_follows_a_modules_code_and_not_its_comments(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    sources = {"plain": "x = 1\n", "commented": "x = 1  # why\n", "edited": "x = 2\n"}
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    plain, commented, edited = (code_digest(importlib.import_module(n).__name__) for n in sources)
    assert plain == commented != edited


def unkeyed(run):
    """A copy that has not yet worked out its key."""
    return replace(run, data=replace(run.data), start=run.start and unkeyed(run.start))


@pytest.mark.parametrize(
    "variant",
    [v.TOMS, v.GLSTM, v.FULLY, v.TEXT_ONLY, v.MOTION_BY_SECOND, v.TOMS_REWARDED, v.FULLY_BOTH],
    ids=lambda variant: variant.name,
)
def test_an_edit_to_any_module_that_a_run_executes_changes_its_key(variant, request, monkeypatch):
    on_clips = variant is v.MOTION_BY_SECOND
    run = variant.run(request.getfixturevalue("smoke_clips" if on_clips else "smoke_scenes"), 41)
    files, read = set(), cache._read_code
    key = runner._key(run, Hardware())
    sys.setprofile(lambda frame, event, argument: files.add(frame.f_code.co_filename))
    try:
        runner.train_runs({"traced": run}, Hardware())
    finally:
        sys.setprofile(None)
    executed = [file for file in map(Path, files) if file.is_relative_to(PACKAGE)]
    assert PACKAGE / "training/optimizer.py" in executed

    def key_after_editing(edited):
        def read_edited(file):
            code, imports = read(file)
            return code + "edit" * (file == edited), imports

        monkeypatch.setattr(cache, "_read_code", read_edited)
        code_digest.cache_clear()
        return runner._key(unkeyed(run), Hardware())

    assert [file for file in executed if key_after_editing(file) == key] == []
    assert key_after_editing(PACKAGE / "plots/charts.py") == key_after_editing(None) == key


EDITS = {
    "words about the code": ("text.py", "begins with the four markers.\"\"\"", 'is a list."""  # ok'),
    "vocabulary": ("text.py", "UNKNOWN) for word in self.split(sentence)]", "3) for word in self.split(sentence)[1:]]"),
    "model": ("toms/model.py", "std=0.3", "std=0.2"),
    "profile": ("experiments/profiles.py", "(2, batch_size=64,", "(3, batch_size=64,"),
}  # fmt: skip
EDIT_AND_TRAIN = """
import json, sys
from pathlib import Path

def train(out):
    for name in [name for name in sys.modules if name.startswith("paragen_lite")]:
        del sys.modules[name]
    import paragen_lite
    assert Path(paragen_lite.__file__).parent.samefile("paragen_lite")
    try:
        return paragen_lite.train("nic", "scenes", out, profile="smoke").about["run"]
    except paragen_lite.UserError as error:
        return str(error)

def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}

seen, finished = {"first": train("first")}, contents(Path("first"))
for name, (file, old, new) in json.loads(sys.argv[1]).items():
    file = Path("paragen_lite", file)
    source = file.read_text("utf-8")
    assert source.count(old) == 1, f"{file} has changed, and the test must follow"
    file.write_text(source.replace(old, new), "utf-8")
    seen[name] = {"again": train("first"), "untouched": contents(Path("first")) == finished}
    if file.name == "text.py":
        seen[name]["new"] = train(name)
    file.write_text(source, "utf-8")
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """A copy of the package trains, and is asked again after each edit. Returns what it said."""
    folder = tmp_path_factory.mktemp("edited")
    unneeded = shutil.ignore_patterns("pretrained", "__pycache__")
    shutil.copytree(PACKAGE, folder / "paragen_lite", ignore=unneeded)
    command = [sys.executable, "-B", "-c", EDIT_AND_TRAIN, json.dumps(EDITS)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    weights = {file.parent.name: file.read_bytes() for file in folder.glob("*/weights.safetensors")}
    return json.loads(done.stdout), weights, done.stderr


def test_an_edit_to_the_vocabulary_is_not_served_the_old_weights(edited):
    seen, weights, _ = edited
    assert seen["vocabulary"]["new"] != seen["first"]
    assert weights["vocabulary"] != weights["first"]


def test_an_edit_to_a_docstring_or_comment_is_the_same_run(edited):
    seen, weights, said = edited
    after = seen["words about the code"]
    assert after["new"] == after["again"] == seen["first"] and after["untouched"]
    assert weights["words about the code"] == weights["first"]
    assert said.count("holds this run already") == 1


@pytest.mark.parametrize("edit", ["vocabulary", "model", "profile"])
def test_after_an_edit_a_finished_folder_holds_another_run_and_stays_as_it_is(edited, edit):
    after = edited[0][edit]
    assert "holds another run: the package's code or settings have changed" in after["again"]
    assert after["untouched"]
