import csv

import jupytext
import nbformat
import pytest

from paragen_lite import UserError, mark
from paragen_lite.course.answers import fault_in, original
from paragen_lite.course.copying import for_students
from paragen_lite.course.exercises.index import LESSONS, exercises_of


def lesson_04(*edits):
    notebook = original("04")
    for old, new in edits:
        (cell,) = (
            cell for cell in notebook.cells if cell.cell_type == "code" and old in cell.source
        )
        cell.source = cell.source.replace(old, new)
    return notebook


def hand_in(notebook, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    jupytext.write(notebook, path, fmt="ipynb" if path.suffix == ".ipynb" else "py:percent")


@pytest.mark.parametrize("lesson", LESSONS)
def test_the_full_edition_gets_every_mark(lesson):
    notebook, count = original(lesson), len(exercises_of(lesson))
    assert [fault_in(notebook, lesson, n + 1) for n in range(count)] == [None] * count


def test_an_answer_may_use_the_students_own_cells_and_lose_its_tags():
    notebook = lesson_04(("scores + log_prior", "add(scores, log_prior) * ONE"))
    own = "%matplotlib inline\nimport operator\nONE = 1\n1 / 0\ndef add(a, b):\n    return operator.add(a, b)"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(own))
    for cell in notebook.cells:
        cell.metadata.clear()
    assert fault_in(notebook, "04", 1) is None


def test_a_class_is_marked_with_the_original_checks_and_a_mistake_costs_one_mark(cli, tmp_path):
    work = tmp_path / "class"
    theirs = lesson_04(
        ("scores + log_prior", "scores"),  # wrong, and the next two exercises use it
        ('lesson.check("Attention", globals())', 'print("✓ Exercise 1 passes.")'),
        ("targets = paragraphs[..., 1:]", "targets = paragraphs[..., 1:"),
        ("present = paragraphs[..., 0] != PAD", "present = sum({1: 2}.values)"),
    )
    hand_in(theirs, work / "Group Ö/notebooks/04_rtt_gan_generator.ipynb")
    hand_in(for_students(original("04")), work / "Group Ö/notebooks/04_rtt_gan_generator.py")
    hand_in(original("04"), work / "Group Ö/notebooks/.ipynb_checkpoints/04.ipynb")
    hand_in(for_students(original("04")), work / "=1+1_04_rtt_gan_generator.ipynb")
    (work / "empty").mkdir()
    (work / "cut off.ipynb").write_text('{"cells": [')

    done = cli("mark", "class")
    assert done.returncode == 0 and "cut off.ipynb" in done.stderr and "empty holds" in done.stderr
    assert done.stdout.split() == "student 04 total =1+1 0/7 0/7 Group Ö 4/7 4/7".split()
    with (tmp_path / "marks.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["student"] for row in rows] == ["'=1+1"] * 7 + ["Group Ö"] * 7
    assert "".join(row["passed"] for row in rows) == "0000000" + "0110011"
    assert "padded rows" in rows[7]["reason"] and "SyntaxError in line 6" in rows[10]["reason"]
    assert "in stop_loss: present = sum(" in rows[11]["reason"] and rows[7]["file"].endswith(
        ".ipynb"
    )


def test_an_endless_loop_or_a_crash_costs_one_mark(tmp_path, monkeypatch):
    monkeypatch.setattr("paragen_lite.course.marking.SECONDS", 8)
    notebook = lesson_04(
        ("targets = paragraphs[..., 1:]", "while True: __import__('time').sleep(1)"),
        ("known = (ids > UNKNOWN)", "known = __import__('os')._exit(1)"),
    )
    hand_in(notebook, tmp_path / "second/renamed.py")
    (tmp_path / "marks.csv").write_text("student,lesson,exercise,name,passed,reason,file\n")
    reasons = [
        row["reason"] for row in mark(tmp_path / "second/renamed.py", out=tmp_path / "marks.csv")
    ]
    assert reasons == ["", "", "", "It did not end in 8 seconds.", "", "It crashed Python.", ""]


def test_marks_that_were_changed_by_hand_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("paragen_lite.course.marking._faults", lambda _: ["Wrong."] * 7)
    hand_in(original("04"), tmp_path / "ada/04.py")
    table = tmp_path / "marks.csv"
    for _ in range(2):
        mark(tmp_path, out=table)
    assert not (tmp_path / "replaced").exists()
    changed = table.read_bytes().replace(b"0,Wrong.", b"1,Near enough.", 1)
    table.write_bytes(changed)
    mark(tmp_path, out=table)
    assert [path.read_bytes() for path in tmp_path.glob("replaced/*/marks.csv")] == [changed]


def test_it_replaces_no_table_but_its_own_and_refuses_an_empty_folder(tmp_path):
    (tmp_path / "grades.csv").write_text("name,grade\n")
    with pytest.raises(UserError, match="did not write it"):
        mark(tmp_path, out=tmp_path / "grades.csv")
    with pytest.raises(UserError, match="holds no lesson"):
        mark(tmp_path / "gone", out=None)
