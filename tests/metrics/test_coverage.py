import pytest

from paragen_lite.data.scenes import Thing
from paragen_lite.metrics.coverage import (
    instance_coverage,
    instances,
    phrase_fits,
    repetition_scores,
)

DOG = Thing("dog", "brown", "big", x=0.2, y=0.7, width=0.3, mirrored=False)


def test_instances_are_nouns_pronouns_verbs_and_adjectives():
    assert instances("The brown robot is running on a beach. It sleeps.") == {
        "brown",
        "robot",
        "is",
        "running",
        "beach",
        "it",
        "sleeps",
    }


def test_coverage_counts_an_instance_once_and_averages_over_pictures():
    references = [["A brown dog.", "A dog on a beach with a ball."], ["A cat."]]
    assert (
        instance_coverage(["A dog. A dog. A car.", "The cat."], references).value == (1 / 4 + 1) / 2
    )


def test_repetition_by_hand():
    scores = repetition_scores(["A b c d. A b c e. A b c d."])
    assert {name: s.value for name, s in scores.items()} == {
        "repetition": 3 / 6,
        "distinct_sentences": 2,
        "words": 12,
    }


@pytest.mark.parametrize(
    ("phrase", "fits"),
    [
        ("large brown hound", True),
        ("dog", True),
        ("small dog", False),
        ("brown cat", False),
        ("brown", False),
    ],
)
def test_a_phrase_fits_if_it_names_the_thing_and_nothing_in_it_is_wrong(phrase, fits):
    assert phrase_fits(phrase, DOG) is fits
