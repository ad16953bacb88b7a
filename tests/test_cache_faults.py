"""A cache that is damaged, read-only or on a full disk."""

import json
import os
import random
import shutil
import stat
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import platformdirs
import pytest
import torch
from safetensors.torch import load_file, save_file

from paragen_lite import UserError, train
from paragen_lite.cache import CACHE_VARIABLE, atomic, cached, find, unfinished_file
from paragen_lite.course.kept import keep_generator
from paragen_lite.data.drawn import drawn_scenes
from paragen_lite.regions.store import Regions, RegionStore
from paragen_lite.training.checkpoints import read_weights, save_files
from paragen_lite.training.progress import Progress

NOISE = random.Random(0).randbytes(500)
DAMAGE = {
    "deleted": lambda content: None,
    "truncated": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
    "rubbish": lambda content: NOISE,
    "another end": lambda content: content[:-4] + NOISE[:4],
}


def damage(file, how):
    content = DAMAGE[how](file.read_bytes())
    file.unlink() if content is None else file.write_bytes(content)


def files(folder):
    found = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path: path.read_bytes() for path in found if path.suffix != ".lock"}


def times(folder):
    """A folder's time also tells of a file that was made in it and removed again."""
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


def regions(number, width=3):
    return Regions(torch.ones(1, 4), torch.ones(1), torch.full((1, width), float(number)))


def small_work(names="ab"):
    """Uses the cache in both of its ways. Returns what it had to compute."""
    computed, store = [], RegionStore({})
    for name in names:
        if name not in store:
            computed.append(name)
            store.add({name: regions(ord(name))})
        assert store[name].features.tolist() == [[ord(name)] * 3]

    def build(folder):
        computed.append("run")
        save_files(folder, {}, {"weight": torch.arange(9)})

    assert read_weights(cached("runs", names, build))["weight"].tolist() == list(range(9))
    return computed


@pytest.mark.parametrize("how", DAMAGE)
def test_each_file_is_made_again_once_and_no_other(empty_cache, how):
    small_work()
    whole = files(empty_cache)
    assert len(whole) == 3 + 3
    for file in whole:
        damage(file, how)
        assert len(small_work()) == (file.name != "store.json"), file
        assert files(empty_cache) == whole and small_work() == []


def test_every_user_who_may_read_the_cache_may_read_its_tensors(empty_cache):
    folder = cached("topics", "key", lambda folder: save_file({}, folder / "tensors"))
    (plain := empty_cache / "plain").touch()
    assert stat.filemode((folder / "tensors").stat().st_mode) == stat.filemode(plain.stat().st_mode)


@pytest.fixture
def own(tmp_path, monkeypatch):
    """Where the user's second cache is."""
    monkeypatch.setattr(platformdirs, "user_cache_dir", lambda name: str(tmp_path / "own"))
    return tmp_path / "own"


@contextmanager
def read_only(*folders):
    """Root may write anywhere, so the system's answer is replaced, and every write looked for."""

    def access(path, mode):
        return not any(map(Path(path).is_relative_to, folders))

    before = [times(folder) for folder in folders]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "access", access)
        yield
    assert [times(folder) for folder in folders] == before


def test_what_a_read_only_cache_lacks_or_has_damaged_is_kept_elsewhere(empty_cache, own):
    small_work()
    for file in (next(empty_cache.rglob("*.npy")), empty_cache / "runs/ab/weights.safetensors"):
        damage(file, "another end")
    with read_only(empty_cache):
        assert len(small_work()) == 2 and small_work() == []
        assert small_work("abc") == ["c", "run"] and small_work("abc") == []
        assert unfinished_file("key").is_relative_to(own)


def test_lesson_04s_generator_replaces_the_one_in_a_read_only_cache(empty_cache, own):
    def keep():
        keep_generator(
            model := torch.nn.Linear(2, 2), SimpleNamespace(run=SimpleNamespace(key="k"))
        )
        return torch.equal(
            load_file(find("lessons", "k") / "generator.safetensors")["bias"], model.bias
        )

    assert keep() and keep()
    with read_only(empty_cache):
        assert keep() and keep()


def test_with_nowhere_to_write_only_missing_work_is_refused(empty_cache, own):
    small_work()
    own.mkdir()
    with read_only(empty_cache, own):
        assert small_work() == []
        with pytest.raises(UserError, match=f"Set {CACHE_VARIABLE} to a folder of your own"):
            small_work("abc")


def test_train_needs_no_write_to_a_whole_cache_and_mends_a_ruined_one(empty_cache, own, tmp_path):
    def weights(out):
        train("toms", drawn_scenes(train=24, val=4, test=4), tmp_path / out, profile="smoke")
        return (tmp_path / out / "weights.safetensors").read_bytes()

    first = weights("first")
    with read_only(empty_cache):
        assert weights("read-only") == first and not own.exists()
    kinds = {file.relative_to(empty_cache).parts[0] for file in files(empty_cache)}
    assert kinds == {"regions", "encoders", "topics", "runs"}
    for file in files(empty_cache):
        if file.name != "checksum":
            damage(file, "another end")
    assert weights("ruined") == first


def test_a_store_of_format_1_is_read_without_a_write(tmp_path, monkeypatch, own):
    stored = shutil.copytree(Path(__file__).with_name("formats") / "v1/cache", tmp_path / "cache")
    monkeypatch.setenv(CACHE_VARIABLE, str(stored))
    before = times(stored)
    for about in stored.glob("regions/*/store.json"):
        store = RegionStore(json.loads(about.read_bytes())["extractor"])
        keys = [key for shard in about.parent.glob("*.npy") for key in np.load(shard)["key"]]
        assert keys and all(key.decode() in store for key in keys)
    assert times(stored) == before


def write_text(folder, size):
    with atomic(folder / "notebook.ipynb") as scratch:
        scratch.write_text("x" * size)


WRITES = {
    "text": write_text,
    "shard": lambda folder, size: RegionStore({}).add({str(size): regions(1, size)}),
    "checkpoint": lambda folder, size: save_files(folder, {"n": size}, {"w": torch.ones(size)}),
    "progress": lambda folder, size: Progress(folder / "progress").save({"w": torch.ones(size)}),
    "safetensors in the cache": lambda folder, size: cached(
        "topics", "key", lambda to: save_file({"w": torch.ones(size)}, to / "w"), anew=True
    ),
    "checkpoint in the cache": lambda folder, size: cached(
        "runs", str(size), lambda to: save_files(to, {}, {"w": torch.ones(size)})
    ),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_full_disk_is_named_and_what_was_finished_stays(empty_cache, write):
    resource = pytest.importorskip("resource")
    write(empty_cache, 1)
    before, limits = files(empty_cache), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(UserError, match="The disk that holds .* is full") as caught:
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        try:
            write(empty_cache, 20_000)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert str(empty_cache) in str(caught.value) and ".part" not in str(caught.value)
    assert files(empty_cache) == before
