"""`run` loses no edit and no file, and mixes no results. The cells run without a kernel, for speed."""

import json
import os
import shutil
import subprocess
from copy import deepcopy
from pathlib import Path

import jupytext
import nbformat
import pytest

from paragen_lite import UserError, init, run
from paragen_lite.course import publishing, runner
from paragen_lite.course.lesson import Lesson
from paragen_lite.course.manifest import commit_of
from paragen_lite.course.pairing import RECORD, read_lesson
from paragen_lite.course.places import choose_destination, find_lessons
from paragen_lite.data.readers import load_for_profile

FIRST, LATER = "00_task_and_metrics", "07_ablations"
SCRIPT, NOTEBOOK = Path(f"notebooks/{FIRST}.py"), Path(f"notebooks/{FIRST}.ipynb")
TEXT = """# %% tags=["parameters"]
dataset = profile = seeds = figures = tables = None

# %% A title
answer = 'one'

# %%
import pathlib, shutil
def save(name, text=dataset):
    pathlib.Path(figures, name).parent.mkdir(exist_ok=True)
    pathlib.Path(figures, name).write_text(text)

# %%
save('metric_probes.csv', answer + dataset)
"""


@pytest.fixture(scope="module")
def few_scenes():
    return load_for_profile("scenes", "smoke")


@pytest.fixture(autouse=True)
def executed(tmp_path, monkeypatch, few_scenes):
    """A course of two small lessons. The value lists the lessons that have been executed."""
    monkeypatch.chdir(tmp_path)
    SCRIPT.parent.mkdir()
    SCRIPT.write_text(TEXT)
    later("save('claims.csv')")
    SCRIPT.with_name("jupytext.toml").write_text('formats = "ipynb,py:percent"')
    done = []

    def execute(source, lesson, parameters, scratch, aside, optional):
        done.append(source.stem)
        ran, names = deepcopy(lesson), {}
        parameters = {**parameters, **optional}
        given = "\n".join(f"{name} = {json.dumps(value)}" for name, value in parameters.items())
        tags = {"tags": ["injected-parameters"]}
        ran.cells.insert(1, nbformat.v4.new_code_cell(given, metadata=tags))
        for cell in ran.cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
                cell.outputs = [nbformat.v4.new_output("stream", text="ran")]
        return ran

    def load(source, *rest):
        return few_scenes if source == "scenes" else load_for_profile(source, *rest)

    monkeypatch.setattr(runner, "execute_lesson", execute)
    monkeypatch.setattr(runner, "load_for_profile", load)
    monkeypatch.setattr("paragen_lite.course.lesson.load_for_profile", load)
    monkeypatch.setattr(runner, "cpu_count", lambda: 1)
    monkeypatch.setattr("paragen_lite.course.manifest.get_cpu_info", dict)
    monkeypatch.setattr("paragen_lite.course.manifest.java_works", bool)
    monkeypatch.setattr("paragen_lite.course.manifest.version", str)
    return done


def later(code):
    text = TEXT.replace("save('metric_probes.csv', answer + dataset)", code)
    SCRIPT.with_stem(LATER).write_text(text)


def edit(path, old="'one'", new="'two'"):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def files(folder):
    return {path.name: path.read_text() for path in Path(folder).glob("*") if path.is_file()}


def kept(folder, name):
    return [path.read_text() for path in sorted(Path(folder).glob(f"replaced/*/{name}"))]


def as_an_earlier_version_left_it(folder):
    manifest = json.loads(Path(folder, "manifest.json").read_text())
    manifest.pop("data_sample", None)
    for entry in manifest["lessons"].values():
        del entry["digests"], entry["beside"]
    Path(folder, "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("out", [None, "elsewhere", "."])
@pytest.mark.parametrize(("edited", "other"), [(SCRIPT, NOTEBOOK), (NOTEBOOK, SCRIPT)])
def test_the_edited_file_runs_whatever_the_files_times(edited, other, out):
    run([0])
    edit(edited)
    os.utime(edited, (0, 0))
    run([0], out=out)
    assert files(out or "figures/scenes")["metric_probes.csv"] == "twoscenes"
    assert SCRIPT.read_text() == TEXT.replace("'one'", "'two'")
    assert "'two'" in NOTEBOOK.read_text() and "injected" not in NOTEBOOK.read_text()
    assert nbformat.read(NOTEBOOK, 4).cells[-1].outputs
    edit(other, "'two'", "'three'")
    run([0])
    assert "'three'" in edited.read_text()


def test_a_second_run_changes_no_byte():
    run()
    before = files("notebooks")
    run()
    assert files("notebooks") == before and not Path("runs").exists()


def test_two_different_edits_are_refused_before_any_lesson_runs(executed):
    run()
    edit(SCRIPT.with_stem(LATER))
    edit(NOTEBOOK.with_stem(LATER), new="'three'")
    before = files("notebooks")
    with pytest.raises(UserError, match=f"{LATER}.py and .* both been edited"):
        run()
    assert len(executed) == 2 and files("notebooks") == before


def test_an_edit_after_one_that_jupyterlab_wrote_to_both_files_runs():
    run([0])
    for path in (SCRIPT, NOTEBOOK):
        edit(path)
    edit(NOTEBOOK, "answer + dataset", "answer * 2")
    run([0])
    assert files("figures/scenes")["metric_probes.csv"] == "twotwo"


def test_running_a_notebook_is_no_edit_but_a_tag_is():
    run([0])
    notebook = nbformat.read(NOTEBOOK, 4)
    for cell in notebook.cells:
        cell.outputs, cell.execution_count = [], 9
        cell.metadata.update(id="colab", tags=cell.metadata.get("tags", []))
    notebook.cells.append(nbformat.v4.new_code_cell(""))
    notebook.metadata.kernelspec = {"name": "venv", "display_name": "venv"}
    nbformat.write(notebook, NOTEBOOK)
    edit(SCRIPT)
    assert read_lesson(SCRIPT).cells[1].source == "answer = 'two'"
    notebook.cells[2].metadata.tags.append("mine")
    nbformat.write(notebook, NOTEBOOK)
    with pytest.raises(UserError, match="both been edited"):
        read_lesson(SCRIPT)


def test_a_pasted_picture_and_a_cell_that_a_script_parts_survive():
    run([0])
    notebook, picture = nbformat.read(NOTEBOOK, 4), {"a.png": {"image/png": "AAAA"}}
    notebook.cells.append(
        nbformat.v4.new_markdown_cell("![](attachment:a.png)", attachments=picture)
    )
    notebook.cells.append(nbformat.v4.new_code_cell("a = 1\n# %%\nb = 2"))
    nbformat.write(notebook, NOTEBOOK)
    run([0], out="out")
    edit(SCRIPT, "![]", "Mine: ![]")
    run([0])
    cells = nbformat.read(NOTEBOOK, 4).cells
    assert cells[4].attachments == picture and cells[4].source.startswith("Mine")
    assert cells[-1].source == "b = 2"


@pytest.mark.parametrize(("newer", "older"), [(SCRIPT, NOTEBOOK), (NOTEBOOK, SCRIPT)])
def test_with_no_record_the_newer_file_runs_and_the_other_is_kept(newer, older):
    run([0])
    SCRIPT.with_name(RECORD).unlink()
    edit(newer)
    edit(older, new="'older'")
    os.utime(older, (0, 0))
    run([0])
    assert files("figures/scenes")["metric_probes.csv"] == "twoscenes"
    assert "'older'" in kept("runs/scenes", older.name)[0]


@pytest.mark.parametrize(("gone", "left"), [(SCRIPT, NOTEBOOK), (NOTEBOOK, SCRIPT)])
def test_a_missing_half_is_written_anew(gone, left):
    run([0])
    gone.unlink()
    edit(left)
    run([0], profile="smoke")
    assert jupytext.read(gone).cells[1].source == "answer = 'two'"


@pytest.mark.parametrize("path", [SCRIPT, NOTEBOOK])
def test_an_edit_that_is_saved_while_the_lesson_runs_stays(path, monkeypatch):
    run([0])
    execute = runner.execute_lesson
    with monkeypatch.context() as patch:
        patch.setattr(runner, "execute_lesson", lambda *given: edit(path) or execute(*given))
        (written,) = run([0])
    assert written.parent.parent.name == "runs" and "'one'" in written.read_text()
    run([0])
    assert files("figures/scenes")["metric_probes.csv"] == "twoscenes"


def test_an_executed_copy_is_kept_only_if_it_was_edited():
    (written,) = run([0], out="out")
    run([0], out="out")
    edit(written)
    run([0], out="out")
    assert ["'two'" in text for text in kept("out/notebooks", written.name)] == [True]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("manifest.json", '{"name": "my app"}'),
        ("manifest.json", "[1"),
        ("claims.csv", "mine"),
        (f"notebooks/{LATER}.ipynb", nbformat.writes(nbformat.v4.new_notebook())),
    ],
    ids=["manifest", "no json", "table", "notebook"],
)
def test_a_file_that_is_not_ours_is_refused_before_any_lesson_runs(name, text, executed):
    Path("out/notebooks").mkdir(parents=True)
    Path("out", name).write_text(text)
    with pytest.raises(UserError, match=Path(name).name):
        run(out="out")
    assert not executed and Path("out", name).read_text() == text


def test_our_table_is_the_users_once_it_is_changed_but_not_by_its_line_ends():
    later("save('claims.csv', 'a\\n')")
    run([7])
    Path("figures/scenes/claims.csv").write_bytes(b"a\r\n")
    run([7])
    Path("figures/scenes/claims.csv").write_text("a,my note\n")
    with pytest.raises(UserError, match="claims.csv"):
        run([7])


@pytest.mark.parametrize(
    ("name", "place"), [("odd.txt", "out"), ("beside/odd.txt", "out/notebooks")]
)
def test_a_refusal_that_comes_late_keeps_the_lessons_results(name, place):
    later(f"save('claims.csv'); save('{name}')")
    Path(place).mkdir(parents=True)
    Path(place, "odd.txt").write_text("mine")
    with pytest.raises(UserError, match="odd.txt.*its results are in") as refusal:
        run([7], out="out")
    folder = Path(str(refusal.value).split("are in ")[1])
    assert {"claims.csv", f"{LATER}.ipynb"} <= set(files(folder)) and (folder / name).exists()
    assert files(place) == {"odd.txt": "mine"}


@pytest.mark.parametrize("then", [[], [0]])
def test_a_kill_while_the_files_are_copied_leaves_a_folder_that_can_be_used(then, monkeypatch):
    copy = publishing._copy

    def killed(source, path):
        copy(source, path)
        if path.name == "c.html":
            raise KeyboardInterrupt

    for text in "123":  # first in an empty folder, then over a finished run
        later(f"for name in ('a.csv', 'b.csv', 'beside/c.html'): save(name, '{text}')")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(publishing, "_copy", killed)
            run([7], out="out")
        if then:
            run(then, out="out")
        edit(SCRIPT.with_stem(LATER), f"'{text}'", "'whole'")
        run([7], out="out")
        assert files("out")["a.csv"] == files("out/notebooks")["c.html"] == "whole"


@pytest.mark.parametrize("earlier", [False, True])
def test_what_a_lesson_no_longer_writes_goes_and_other_lessons_files_stay(earlier):
    later("save('claims.csv')\nif seeds > 1: save('claims_by_seed.csv'); save('beside/b.html')")
    run(out="out", seeds=3)
    if earlier:
        as_an_earlier_version_left_it("out")
        edit(Path("out/manifest.json"), ', "claims_by_seed.csv"', "")  # it lost track of such
    Path("out/mine.csv").write_text("mine")
    run([7], out="out", seeds=1)
    assert set(files("out")) == {"claims.csv", "metric_probes.csv", "manifest.json", "mine.csv"}
    assert earlier or "b.html" not in files("out/notebooks")


def test_a_chart_goes_when_another_lesson_replaces_its_table():
    later("for name in ('metric_probes.csv', 'metric_probes.png', 'claims.csv'): save(name)")
    run(out="out")
    run([0], out="out")
    assert set(files("out")) == {"claims.csv", "metric_probes.csv", "manifest.json"}


def test_another_profiles_results_are_moved_aside():
    run(out="out")
    run([0], out="out", profile="smoke")
    assert set(files("out")) == {"metric_probes.csv", "manifest.json"}
    assert set(files("out/notebooks")) == {f"{FIRST}.ipynb"}
    assert kept("out/notebooks", "claims.csv") == ["scenes"]


@pytest.mark.parametrize("name", ["ballot_key.json", "beside/ballot_key.json"])
def test_the_key_of_an_earlier_ballot_is_kept(name):
    for text in ("first", "first", "second"):
        later(f"save('{name}', '{text}')")
        run([7], out="out")
    assert kept("out/notebooks", "ballot_key.json") == ["first"]


def test_a_run_of_some_tables_keeps_the_others_aside_and_spares_the_committed_run():
    code = "for name in (tables or 'beyond,rtt_table1').split(','): save(name + '.csv', name)"
    later(code)
    run([7], out="out")
    run([7], out="out", tables=["Beyond"])
    assert "rtt_table1.csv" not in files("out")
    assert kept("out/notebooks", "rtt_table1.csv") == ["rtt_table1"]
    assert "--tables beyond" in Path("out/manifest.json").read_text()
    run([7], tables="beyond")
    assert "beyond.csv" in files("figures/scenes-own")
    with pytest.raises(UserError, match="no table 'table1'. Choose from: toms_table1"):
        run([7], tables="table1")
    with pytest.raises(UserError, match="--tables is for lesson 07"):
        run([0], tables="beyond")


def test_a_lesson_still_finds_a_committed_table_that_went_stale():
    later("save('claims.csv')\nif seeds > 2: save('claims_by_seed.csv', 'seed\\n2')")
    run([7], seeds=3)
    run([7], seeds=2)
    assert "claims_by_seed.csv" not in files("figures/scenes-study")
    table = Lesson("scenes", "smoke", 1, None).committed("claims_by_seed", "scenes-study")
    assert table["seed"].tolist() == [2]


@pytest.fixture
def table(photos):
    def write(path, word="cat", count=6):
        names = [f"{Path(path).parent}/{n}.png" for n in range(count)]
        photos(*(name for name in names if not Path(name).exists()))
        splits = ["val", "test"] + ["train"] * count
        rows = [f"{n}.png,{word} number {n},{splits[n]}" for n in range(count)]
        Path(path).write_text("\n".join(["image,caption,split", *rows]))
        return path

    return write


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("differs", ["photos", "texts"])
def test_two_data_sets_of_one_name_get_a_folder_each_and_keep_it(table, differs, earlier, tmp_path):
    cats = table("cats/t.csv")
    if differs == "texts":
        shutil.copytree("cats", "dogs")
    dogs = table("dogs/t.csv", "dog" if differs == "texts" else "cat")
    run(dataset=cats)
    if earlier:
        as_an_earlier_version_left_it("figures/t")
    before = files("figures/t"), files("runs/t")
    assert run([0], dataset=dogs)[0].parent.name == "t~2"
    run([0], dataset=dogs, out="out")
    with pytest.raises(UserError, match="another data set's results"):
        run([0], dataset=cats, out="out")
    assert (files("figures/t"), files("runs/t")) == before

    assert run([0], dataset=table(cats, count=7))[0].parent.name == "t"
    assert "claims.csv" not in files("figures/t") and kept("runs/t", "claims.csv") == [cats]
    shutil.rmtree("figures/t")
    Path("dogs").rename("moved")
    assert run([0], dataset=tmp_path / "moved/t.csv")[0].parent.name == "t~2"
    assert str(tmp_path) not in files("figures/t~2")["manifest.json"]


@pytest.mark.parametrize("earlier", [False, True])
def test_another_copy_of_a_public_data_set_regenerates_the_committed_folder(table, earlier):
    run([0], dataset=Path(table("ours/flickr8k/captions.csv")).parent)
    if earlier:
        as_an_earlier_version_left_it("figures/flickr8k")
    shutil.rmtree("runs")
    theirs = Path(table("theirs/flickr8k/captions.csv", "Cat")).parent
    assert run([0], dataset=theirs)[0].parent.name == "flickr8k"


def test_a_fresh_copy_knows_its_edits_and_may_replace_the_tables_that_came_with_it(monkeypatch):
    monkeypatch.chdir(init("copy", student=True))
    edit(NOTEBOOK, "The task and its metrics", "My notes")
    os.utime(NOTEBOOK, (0, 0))
    assert "My notes" in read_lesson(SCRIPT).cells[0].source
    names = {s.stem: publishing.expected_files(s.stem, read_lesson(s)) for s in find_lessons([])}
    assert "claims.csv" in names[LATER] and Path("figures/flickr8k/claims.csv").exists()
    for dataset, seeds in [("scenes", 1), ("scenes", 3), ("flickr8k", 3), ("tell-me-more", 1)]:
        goal = choose_destination(dataset, "lite", seeds, None)
        for _ in range(2):
            for stem, own in names.items():
                publishing.check_room(goal, stem, own)
            (goal.figures / "manifest.json").unlink(missing_ok=True)  # as in an earlier copy


def test_a_manifest_names_its_commit_and_says_if_the_package_was_edited(tmp_path):
    def git(*words):
        who = "-c", "user.name=test", "-c", "user.email=test@example.org"
        return subprocess.check_output(["git", "-C", tmp_path, *who, *words], text=True).strip()

    assert commit_of(tmp_path) is None
    git("init", "--quiet")
    git("commit", "--quiet", "--allow-empty", "--message", "Begin")
    (tmp_path / "figure.png").touch()
    assert git("rev-parse", "HEAD").startswith(commit := commit_of(tmp_path))
    (tmp_path / "paragen_lite").touch()
    assert commit_of(tmp_path) == f"{commit}+edits"
