import numpy as np
import pytest

from paragen_lite.metrics.intervals import average, interval_over_seeds, mean_score


def test_with_no_luck_of_the_pictures_it_is_students_interval():
    runs = [mean_score([value] * 20) for value in (2, 5, 8)]
    assert interval_over_seeds(runs) == pytest.approx((5, 5 - 7.452, 5 + 7.452), abs=1e-3)


def test_with_no_luck_of_the_seeds_it_is_the_pictures_interval():
    run = mean_score(np.random.default_rng(0).normal(size=400))
    assert interval_over_seeds([run] * 3)[1:] == pytest.approx(run.interval(), abs=0.01)


@pytest.mark.parametrize("seed_luck", [0.0, 0.2, 0.6, 3.0])
def test_where_there_is_no_effect_it_seldom_finds_one(seed_luck):
    random, wrong = np.random.default_rng(0), 0
    for _ in range(400):
        pictures = random.normal(size=50)
        runs = [
            mean_score(pictures + random.normal(0, seed_luck) + random.normal(size=50))
            for _ in range(3)
        ]
        _, low, high = interval_over_seeds(runs)
        wrong += not low < 0 < high
    assert 0 < wrong / 400 < 0.1


def test_a_pictures_groups_are_drawn_together():
    score = mean_score([1, 2, 3, 10]).grouped(np.array([0, 0, 0, 1]))
    assert (score.pictures, score.value) == (2, 4)
    assert set(score.resampled()) == {2, 4, 10}


def test_the_interval_of_a_mean_is_the_textbook_one():
    low, high = mean_score([0, 1] * 200).interval()
    assert (low, high) == pytest.approx((0.5 - 1.96 / 40, 0.5 + 1.96 / 40), abs=0.006)


def test_pairing_cancels_the_pictures_own_noise():
    noise = np.random.default_rng(0).normal(size=50)
    assert (mean_score(noise + 0.1) - mean_score(noise)).interval() == pytest.approx((0.1, 0.1))


def test_a_picture_left_out_of_a_run_does_not_count():
    runs = [mean_score([1, 2]), mean_score([6, 99])]
    assert average(runs, [[True, True], [True, False]]).value == (1 + 2 + 6) / 3
