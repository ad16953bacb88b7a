import re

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
