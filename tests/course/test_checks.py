import pytest
import torch

from paragen_lite.course.checks import Case, Exercise, randn
from paragen_lite.course.exercises.index import find_exercise
from paragen_lite.course.lesson import Lesson


def double(x):
    return {"twice": 2 * x, "rows": [len(x)]}


def cases(answer):
    yield Case("a pair", answer, randn(2), hint="Look again.")
    yield Case("numbers", answer, torch.rand(20))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", "the result is nothing, and should be a dict. One thing to check: Look again."),
        ("return {'twice': 2 * x}", "should have ['twice', 'rows']"),
        (
            "return {'twice': 2 * x[None], 'rows': [2]}",
            "has the shape (1, 2), and should have (2,)",
        ),
        ("return {'twice': 2 * x.double(), 'rows': [2]}", "a tensor of torch.float64"),
        ("return {'twice': x * float('nan'), 'rows': [2]}", "['twice'] is [nan, nan]"),
        ("return {'twice': 2 * x.detach(), 'rows': [2]}", "the gradient for input 1 is [0.0, 0.0]"),
        ("return {'twice': 2 * x, 'rows': [2]}", "For numbers, the result['rows'][0] is 2, and"),
        (
            "return {'twice': 2 * x if len(x) == 2 else x.mul_(2), 'rows': [len(x)]}",
            "in place",
        ),
        ("return x.mul_(2)", "For a pair, your code changed its input in place"),
        ("return sum({'a': 1})", "For a pair, your code raised TypeError"),
        ("raise SystemExit", "raised SystemExit"),
        ("return double(x)", "raised RecursionError"),
    ],
)
def test_a_check_says_what_is_wrong(body, message):
    names = {}
    exec(f"def double(x): {body}", names)
    assert message in Exercise(double, cases).fault(names)


def test_an_answer_may_draw_random_numbers_and_the_lessons_own_are_left_alone():
    def answer(x):
        return double(x + 0 * torch.rand(1))

    before = torch.get_rng_state()
    with torch.no_grad():
        assert Exercise(double, cases).fault({"double": answer}) is None
    assert torch.equal(torch.get_rng_state(), before)


def test_a_wrong_answer_gives_way_to_the_reference_which_earns_no_mark(capsys):
    lesson, names = Lesson("scenes", "smoke", 1, None), {"topic_loss": lambda logits, topics: 0.5}
    reference = find_exercise("topic_loss")[1].reference
    for _ in range(2):
        lesson.check("topic_loss", names)
        assert names["topic_loss"] is reference
    lesson.whose_code()
    said = capsys.readouterr().out
    assert (
        said.count("✗ Exercise 8") == 2 and "The package's, in place of yours: topic_loss" in said
    )

    own = names["topic_loss"] = lambda logits, topics: reference(logits, topics)
    lesson.check("topic_loss", names)
    lesson.whose_code()
    assert capsys.readouterr().out == "✓ Exercise 8 passes.\nYours: topic_loss.\n"
    assert names["topic_loss"] is own
