import numpy as np
import pytest

from paragen_lite.data.records import Example
from paragen_lite.data.scenes.world import Scene, Thing
from paragen_lite.metrics.content import (
    fact_scores,
    instance_coverage,
    instances,
    repetition_scores,
)
from paragen_lite.metrics.intervals import average, mean_score
from paragen_lite.metrics.overlap import overlap_scores
from paragen_lite.metrics.regions import phrase_fits
from paragen_lite.metrics.scoring import score_sentences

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


def test_truth_and_completeness_by_hand():
    scene = Scene("beach", "night", (DOG,), seed=0)  # 3 facts of the scene, and 4 of the dog
    text = "A big dog is on the right. The dog looks big. Gibberish here."
    scores = fact_scores([text], [scene])
    assert (scores["truth"].value, scores["completeness"].value) == (2 / 4, 2 / 7)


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


def test_the_interval_of_a_mean_is_the_textbook_one():
    low, high = mean_score([0, 1] * 200).interval()
    assert (low, high) == pytest.approx((0.5 - 1.96 / 40, 0.5 + 1.96 / 40), abs=0.006)


def test_pairing_cancels_the_pictures_own_noise():
    noise = np.random.default_rng(0).normal(size=50)
    assert (mean_score(noise + 0.1) - mean_score(noise)).interval() == pytest.approx((0.1, 0.1))


def test_a_picture_left_out_of_a_run_does_not_count():
    runs = [mean_score([1, 2]), mean_score([6, 99])]
    assert average(runs, [[True, True], [True, False]]).value == (1 + 2 + 6) / 3


def test_several_sentences_are_scored_as_runs_of_kth_sentences():
    references = [("A dog runs on grass.",), ("A red kite flies high.",)]
    examples = [Example(str(n), "val", None, texts) for n, texts in enumerate(references)]
    firsts, seconds = ["A dog runs.", "A red kite."], ["Grass.", "It flies high up there."]
    scores = score_sentences(list(zip(firsts, seconds, strict=True)), examples, [2, 2])
    for name in ("Bleu_1", "CIDEr"):
        runs = [overlap_scores(run, references)[name].value for run in (firsts, seconds)]
        assert scores[name].value == pytest.approx(sum(runs) / 2)
    assert scores["IC"].value == 1
    fewer = score_sentences(list(zip(firsts, seconds, strict=True)), examples, [1, 2])
    assert fewer["IC"].value == pytest.approx((2 / 3 + 1) / 2)
