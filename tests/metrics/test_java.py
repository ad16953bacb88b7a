"""The jars run wherever they are installed, and say why if they do not."""

import gzip
import itertools
import shutil
import tempfile
from functools import cache

import pytest

from paragen_lite import UserError
from paragen_lite.metrics import java as programs

KITE = [("a kite", ("a zeppelin",))]
EITHER_TABLE = pytest.mark.parametrize("more_to_come", [False, True])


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
    monkeypatch.setattr(programs, "_ask_meteor", programs._ask_meteor.__wrapped__)
    monkeypatch.setattr(programs, "_meteor_jobs", itertools.count())
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@EITHER_TABLE
def test_the_jars_run_from_a_path_with_a_space_and_an_accent(install, more_to_come):
    (install / "data/paraphrase-en.gz").write_bytes(gzip.compress(b"0.5\nkite\nzeppelin\n"))
    assert programs.java_works.__wrapped__()
    counts = programs.meteor_counts(KITE, more_to_come)
    assert counts[0, -2:].tolist() == [2, 2]  # the words that match, one of them by this table
    # Only a first and last job does without the whole table, and the process that holds it.
    assert programs._meteor.cache_info().currsize == more_to_come
    assert (programs.meteor_counts(KITE) == counts).all()
    assert programs._meteor.cache_info().currsize == 1
    programs._meteor()[0].kill()


@EITHER_TABLE
def test_a_missing_table_is_named_and_memory_is_not_blamed(install, more_to_come):
    with pytest.raises(UserError, match="(file not found|cannot read).*paraphrase-en.gz"):
        programs.meteor_counts(KITE, more_to_come)


@EITHER_TABLE
def test_what_java_prints_in_place_of_an_answer_is_passed_on(install, monkeypatch, more_to_come):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:MaxHeapSize=1k -Xms3G")
    with pytest.raises(UserError, match="Java says: .*heap"):
        programs.meteor_counts(KITE, more_to_come)
