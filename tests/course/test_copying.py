import re
import sys

import jupytext
import pytest

import paragen_lite
from paragen_lite.course.places import course_folder, find_lessons


def test_a_copy_has_every_lesson_and_every_table_that_they_read(tmp_path, monkeypatch):
    originals = find_lessons([])
    monkeypatch.chdir(paragen_lite.init(tmp_path / "my course") / "notebooks")
    assert course_folder() == tmp_path / "my course"
    assert [p.read_bytes() for p in find_lessons([])] == [p.read_bytes() for p in originals]
    code = "".join(path.read_text(encoding="utf-8") for path in originals)
    tables = re.findall(r'committed\("(\w+)"(?:, "([\w-]+)")?\)', code)
    assert len(tables) > 5
    for name, dataset in tables:
        assert (course_folder() / "figures" / (dataset or "flickr8k") / f"{name}.csv").exists()


def test_a_second_copy_brings_back_what_is_gone_and_replaces_no_work(tmp_path):
    notebooks = paragen_lite.init(tmp_path) / "notebooks"
    (notebooks / "03_toms_captioner.ipynb").write_text("my answers")
    for path in [notebooks / "03_toms_captioner.py", *notebooks.glob("02_*")]:
        path.unlink()
    paragen_lite.init(tmp_path)
    assert [path.read_text() for path in notebooks.glob("03_*")] == ["my answers"]
    assert len(list(notebooks.glob("02_*"))) == 2


def test_a_lesson_installs_a_missing_package_from_the_given_address_only(tmp_path, monkeypatch):
    address, calls = 'git+file:///my "course"\\x', []
    copies = paragen_lite.init(tmp_path, install_from=address).glob("notebooks/*.ipynb")
    (ours,) = {first_code(path) for path in find_lessons([])}
    (theirs,) = {first_code(path) for path in copies}
    monkeypatch.setattr("subprocess.run", lambda command, check: calls.append(command))
    exec(theirs, {})
    assert not calls
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(AssertionError, match="Say in `address`"):
        exec(ours, {})
    exec(theirs, {})
    assert calls == [[sys.executable, "-m", "pip", "install", "--", address]]


def first_code(path):
    return next(cell.source for cell in jupytext.read(path).cells if cell.cell_type == "code")


def test_a_copy_has_the_pages_that_its_lessons_link_to(tmp_path):
    for path in paragen_lite.init(tmp_path, student=True).glob("notebooks/*.py"):
        for link in re.findall(r"\]\((\.\./[^)#]+)", path.read_text(encoding="utf-8")):
            assert (path.parent / link).exists(), link
