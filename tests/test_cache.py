import importlib
import time

import pytest

from paragen_lite.cache import FRESH_VARIABLE, cached, digest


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
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_a_digest_follows_a_modules_code_and_not_its_comments(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    sources = {"plain": "x = 1\n", "commented": "x = 1  # why\n", "edited": "x = 2\n"}
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    plain, commented, edited = (digest(importlib.import_module(name)) for name in sources)
    assert plain == commented != edited
