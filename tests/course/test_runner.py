import json
import os
import sys

import nbformat
import pytest

from paragen_lite import UserError, run
from paragen_lite.course.places import choose_destination, environment

PARAMETERS = 'dataset = "scenes"\nprofile = "lite"\nseeds = 1\nfigures = None'
WRITES = "import pathlib, sys\npathlib.Path(figures, 'table.csv').write_text({!r})\nprint(sys.executable)"


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A copy of the course whose only lesson the test writes; the working folder is inside it."""
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")

    def write(*code, parameters=PARAMETERS):
        text = "\n\n# %%\n".join([f'# %% tags=["parameters"]\n{parameters}', *code])
        (tmp_path / "notebooks/00_task_and_metrics.py").write_text(text)

    return write


def snapshot(folder):
    return {
        p: p.read_bytes()
        for p in folder.rglob("*.*")
        if p.suffix != ".py" and "runs" not in p.parts
    }


def test_a_run_uses_its_own_python_and_a_failure_leaves_the_last_results_whole(
    course, tmp_path, monkeypatch
):
    stranger = tmp_path / "jupyter/kernels/python3"
    stranger.mkdir(parents=True)
    (stranger / "kernel.json").write_text(
        json.dumps({"argv": ["false"], "display_name": "", "language": "python"})
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    course(WRITES.format("first"), "print('progress', file=sys.stderr)")
    (written,) = run(["0"])
    assert written == tmp_path / "notebooks/00_task_and_metrics.ipynb"
    outputs = [[output.text for output in cell.outputs] for cell in nbformat.read(written, 4).cells]
    assert outputs == [[], [f"{sys.executable}\n"], []]
    assert (tmp_path / "figures/scenes/table.csv").read_text() == "first"
    manifest = json.loads((tmp_path / "figures/scenes/manifest.json").read_text())
    assert {"command", "profile", "versions", "data_digest", "processor", "minutes"} <= set(
        manifest
    )

    before = snapshot(tmp_path)
    course(WRITES.format("second"), "1 / 0")
    with pytest.raises(
        UserError, match=r"(?s)00_task_and_metrics failed in code cell 3 of 3.*ZeroDivisionError"
    ):
        run(["00"])
    assert snapshot(tmp_path) == before


def test_a_lesson_that_lacks_a_parameter_is_refused(course):
    course("pass", parameters=PARAMETERS.replace("seeds", "seed"))
    with pytest.raises(UserError, match="has no parameter seeds"):
        run(profile="smoke")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profile": "huge"}, "no profile 'huge'"),
        ({"seeds": 0}, "1 or more"),
        ({"profile": "smoke", "out": "../figures/x"}, "never writes to figures"),
    ],
)
def test_bad_options_are_refused(course, options, message):
    course("pass")
    with pytest.raises(UserError, match=message):
        run(**options)


@pytest.mark.parametrize(
    ("dataset", "profile", "seeds", "figures", "notebooks"),
    [
        ("scenes", "lite", 1, "figures/scenes", "notebooks"),
        ("scenes", "lite", 3, "figures/scenes-study", "runs/scenes-study"),
        ("scenes", "paper", 1, "figures/scenes-paper", "runs/scenes-paper"),
        ("flickr8k", "lite", 3, "figures/flickr8k", "runs/flickr8k"),
        ("flickr8k", "smoke", 1, "runs/flickr8k-smoke", "runs/flickr8k-smoke"),
    ],
)
def test_only_the_default_run_replaces_the_committed_notebooks(
    course, tmp_path, dataset, profile, seeds, figures, notebooks
):
    course("pass")
    goal = choose_destination(dataset, profile, seeds, None)
    assert (goal.figures, goal.notebooks) == (tmp_path / figures, tmp_path / notebooks)


def test_a_typo_in_a_students_exercise_does_not_stop_the_lesson(course, tmp_path):
    typo = 'pass\n\n# %% tags=["exercise", "raises-exception"]\ndef answer(:'
    course(typo, "print('the rest')")
    cells = nbformat.read(run()[0], 4).cells
    assert len(cells) == 4 and cells[2].outputs[0].ename == "SyntaxError"
    assert cells[3].outputs[0].text == "the rest\n"
    course(typo, "1 / 0")
    with pytest.raises(UserError, match=r"(?s)code cell 4 of 4.*ZeroDivisionError"):
        run()


def test_a_corpus_reaches_the_lessons_that_take_one_and_spares_the_committed_results(
    course, tmp_path
):
    corpus = tmp_path / "rooms.txt"
    corpus.write_text("A hall. It is wide.\n")
    course("pass")
    run(corpus=corpus)
    course("print(corpus)", parameters=f"{PARAMETERS}\ncorpus = None")
    (written,) = run(corpus=corpus)
    assert written.parent == tmp_path / "runs/scenes-own"
    assert nbformat.read(written, 4).cells[-1].outputs[0].text == f"{corpus}\n"
    manifest = json.loads((tmp_path / "figures/scenes-own/manifest.json").read_text())
    assert manifest["command"].endswith("--corpus PATH/rooms.txt") and manifest["inputs"]["corpus"]
    with pytest.raises(UserError, match="gone.txt cannot be read"):
        run(corpus=tmp_path / "gone.txt")


def test_a_hand_out_with_photos_goes_beside_the_notebook_and_not_into_figures(
    course, tmp_path, photos
):
    paths = photos(*(f"own/{n}.jpg" for n in range(3)))
    rows = [f"{p.name},a dog,{s}" for p, s in zip(paths, ("train", "val", "test"), strict=True)]
    (tmp_path / "own/pets.csv").write_text("\n".join(["image,caption,split", *rows]))
    course(
        "from paragen_lite.course.lesson import Lesson\n"
        "Lesson(dataset, profile, seeds, figures).hand_out('a photo', 'ballot.html')"
    )
    (written,) = run(dataset=tmp_path / "own/pets.csv")
    assert list(tmp_path.rglob("ballot.html")) == [written.with_name("ballot.html")]
    assert written.is_relative_to(tmp_path / "runs")


def test_the_environment_is_put_back_also_after_a_failure(monkeypatch):
    monkeypatch.setenv("WAS_SET", "before")
    monkeypatch.delenv("WAS_UNSET", raising=False)
    with pytest.raises(UserError), environment({"WAS_SET": "a", "WAS_UNSET": "b"}):
        assert (os.environ["WAS_SET"], os.environ["WAS_UNSET"]) == ("a", "b")
        raise UserError("A lesson failed.")
    assert os.environ["WAS_SET"] == "before"
    assert "WAS_UNSET" not in os.environ
