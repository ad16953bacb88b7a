"""The jars run wherever they are installed, and say why if they do not."""

import gzip
import shutil
from functools import cache

import pytest

from paragen_lite import UserError
from paragen_lite.metrics import java as programs


@pytest.fixture
def install(java, tmp_path, monkeypatch):
    """Both jars in an awkward folder. It has no table of paraphrases yet."""
    folder = tmp_path / "José's 学 100% a:b"
    (folder / "data").mkdir(parents=True)
    for name in ("_METEOR_JAR", "_TOKENIZER_JAR"):
        jar = getattr(programs, name)
        monkeypatch.setattr(programs, name, shutil.copy(jar, folder / jar.name))
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setattr(programs, "_meteor", cache(programs._meteor.__wrapped__))
    return folder


def test_the_jars_run_from_a_path_with_a_space_and_an_accent(install):
    (install / "data/paraphrase-en.gz").write_bytes(gzip.compress(b"0.5\nkite\nzeppelin\n"))
    assert programs.java_works.__wrapped__()
    counts = programs.meteor_counts.__wrapped__("a kite", ("a zeppelin",))
    programs._meteor()[0].kill()
    assert counts[-2:].tolist() == [2, 2]  # the words that match, one of them by this table


def test_a_missing_table_is_named_and_memory_is_not_blamed(install):
    with pytest.raises(UserError, match="Java says: .*file not found.*paraphrase-en.gz"):
        programs.meteor_counts.__wrapped__("a kite", ("a zeppelin",))


def test_what_java_prints_in_place_of_an_answer_is_passed_on(install, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Xms3G")
    with pytest.raises(UserError, match="Java says: .*heap size"):
        programs.meteor_counts.__wrapped__("a kite", ("a zeppelin",))
