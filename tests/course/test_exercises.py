import re

import jupytext
import nbformat
import pytest

import paragen_lite
from paragen_lite.course.copying import for_students
from paragen_lite.course.places import find_lessons

LESSONS = find_lessons([])
SOLUTION = re.compile(r"### BEGIN SOLUTION(.*?)### END SOLUTION", re.DOTALL)
# For each exercise: a part of the solution, the slip made in its place, and what the check says.
SLIPS = {
    "clipped_precision": ("|=", "+=", "not at the sum"),
    "coverage": ("len(wanted)", "len(instances(*written))", "that is precision"),
    "bootstrap": ("[0.025, 0.975]", "[0.05, 0.95]", "middle 90%"),
    "iou": ("max(0, ", "max(-9, ", "negative width"),
    "suppress": ("-scores[n]", "scores[n]", "highest score"),
    "nearest": ("normalize(phrases)", "phrases", "longest vector"),
    "word_shares": (" / joint.sum()", "", "Divide by the sum"),
    "npmi": ("/ -np.log", "/ np.log", "minus sign"),
    "embed_topics": (".sum(", ".mean(", "not the mean"),
    "fuse": (" * ", " + ", "is an OR"),
    "observed_topics": (" + 1]", "]", "over the threshold"),
    "score_several": ("zip(*written, strict=True)", "written", "one sentence of each picture"),
    "mean_embedding": ("real.sum(-2).clamp(min=1)", "ids.size(1)", "number of real words"),
    "attend": ("-torch.inf", "0.0", "padding got a weight"),
    "blocked": ("said[at : at + 2] == said[-2:]", "said[at + 1] == said[-1]", "last two words"),
    "two_losses": ("-weight", "weight", "wants a high score"),
    "one_hot_with_gradient": ("(1 if every_word else hard)", "1", "only the chosen"),
    "win_rate": ("((real - spoiled).sign() / 2 + 0.5)", "(real > spoiled).float()", "not a loss"),
    "padding_share": ("batch.max()", "lengths.max()", "its own longest"),
    "weight_gradient": ("(xs).T @ torch.cat(gs)", "(gs).T @ torch.cat(xs)", "transpose"),
    "loss_weights": ("len(sizes) * ", "", "undo that"),
    "group_sizes": ("sorted(set(own))", "dict.fromkeys(own)", "Sort a picture's groups"),
    "both_lucks": (" / len(differences)", "", "divide their variance by n"),
    "my_verdict": ("0 if seeds == 1 else ", "", "One seed cannot"),
    "frames_shown": (", right=True", "", "from its own timestamp"),
    "pooled_motion": ("there.sum(1, keepdim=True)", "there.size(1)", "own length"),
    "share_in_order": ("told[at + 1 :]", "told[at + 1 : at + 2]", "not only neighbours"),
    "my_loss": ("(rewards - greedy_reward)", "rewards", "Subtract the greedy"),
    "log_p_under_rule": (".index_fill(0, torch.tensor(blocked), -torch.inf)", "", "Block before"),
    "my_mean": ("sharpness * ", "", "by the sharpness"),
}


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def exercises(notebook):
    """Each exercise with its check, and the names that both may use."""
    space = {}
    exec("from paragen_lite.metrics.coverage import instances", space)
    exec(tagged(notebook, "imports")[0].source, space)
    for exercise, check in zip(
        tagged(notebook, "exercise"), tagged(notebook, "check"), strict=True
    ):
        yield exercise.source, check.source, space


def solved(exercise, old="", new=""):
    return SOLUTION.sub(lambda found: found[0].replace(old, new), exercise)


each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


@each_lesson
def test_a_check_fails_on_the_blank_names_a_slip_and_passes_on_the_solution(lesson):
    for exercise, check, space in exercises(jupytext.read(lesson)):
        old, new, advice = SLIPS[re.match(r"def (\w+)", exercise)[1]]
        with pytest.raises(AssertionError, match="returns nothing yet"):
            exec(f"{SOLUTION.sub('...', exercise)}\n{check}", space)
        with pytest.raises(AssertionError, match=advice):
            exec(f"{solved(exercise, old, new)}\n{check}", space)
        exec(f"{exercise}\n{check}", space)


@each_lesson
def test_a_lesson_has_two_to_four_exercises_with_minutes_and_a_hint(lesson):
    cells = jupytext.read(lesson).cells
    at = [n for n, cell in enumerate(cells) if cell.metadata.get("tags") == ["exercise"]]
    assert 2 <= len(at) <= 4
    for number, place in enumerate(at, 1):
        task = rf"### Exercise {number} · [^\n]+ \(\d+ minutes\)\n.*\*Hint:"
        assert re.search(task, cells[place - 1].source, re.DOTALL)


@each_lesson
def test_a_students_check_gives_a_mark_and_never_stops_the_lesson(lesson, capsys):
    pairs = zip(exercises(for_students(lesson)), exercises(jupytext.read(lesson)), strict=True)
    for number, ((blank, check, space), (solution, _, _)) in enumerate(pairs, 1):
        exec(f"{blank}\n{check}", space)
        assert capsys.readouterr().out.startswith(f"✗ Exercise {number} is not right yet. Your")
        exec(f"{solution}\n{check}", space)
        assert capsys.readouterr().out.endswith(f"✓ Exercise {number} passes.\n")


@each_lesson
def test_only_the_full_edition_shows_the_packages_answers(lesson):
    for notebook, shows in ((jupytext.read(lesson), True), (for_students(lesson), False)):
        for cell in tagged(notebook, "reveals-solution"):
            shown = []
            exec(cell.source, {"show_source": lambda *sources, to=shown: to.extend(sources)})
            assert bool(shown) == shows


def test_the_student_edition_is_paired_and_lacks_the_solutions_and_nothing_else(tmp_path):
    notebooks = paragen_lite.init(tmp_path, student=True) / "notebooks"
    for lesson in LESSONS:
        theirs = nbformat.read(notebooks / f"{lesson.stem}.ipynb", 4)
        nbformat.validate(theirs)
        assert theirs.metadata.jupytext.formats == "ipynb,py:percent"
        text = (notebooks / lesson.name).read_text(encoding="utf-8")
        sources = [cell.source for cell in theirs.cells]
        assert [cell.source for cell in jupytext.reads(text, "py:percent").cells] == sources
        assert not any(cell.get("outputs") for cell in theirs.cells)
        solutions = SOLUTION.findall(lesson.read_text(encoding="utf-8"))
        assert not any(solution.strip() in text for solution in [*solutions, "SOLUTION"])
        for cell, source in zip(jupytext.read(lesson).cells, sources, strict=True):
            assert cell.source == source or cell.metadata.tags != ["parameters"]
