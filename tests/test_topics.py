import numpy as np
import pytest

from paragen_lite import UserError
from paragen_lite.text import Vocabulary
from paragen_lite.topics import TopicConfig, Topics, fit_topics

SENTENCES = ["the dog runs on grass", "a dog runs", "two kites in the sky", "two kites fly"] * 20
CONFIG = TopicConfig(topics=2, passes=30)


def fit():
    return fit_topics(SENTENCES, Vocabulary.build(SENTENCES), CONFIG)


def test_two_plain_themes_become_two_topics():
    themes = {frozenset(words) for words in fit().top_words(2)}
    assert themes == {frozenset({"dog", "runs"}), frozenset({"two", "kites"})}


def test_a_second_fit_gives_the_same_bits():
    first, second = fit(), fit()
    assert np.array_equal(first.word_counts, second.word_counts)
    assert np.array_equal(first.training_shares, second.training_shares)


def test_inference_depends_on_the_sentence_alone():
    topics = fit()
    shares = topics.infer(["A dog and kites.", "Nothing known.", "A dog and kites.", SENTENCES[0]])
    assert np.array_equal(shares[0], shares[2])
    assert shares[1] == pytest.approx([0.5, 0.5])
    assert shares[3] == pytest.approx(topics.training_shares[0])
    assert "dog" in topics.top_words(2)[shares[3].argmax()]


def test_coherence_by_hand():
    topics = Topics(["dog", "ball", "sky"], np.array([[3.0, 2.0, 1.0]]), np.empty(0), CONFIG)
    sentences = ["dog with a ball", "dog grass", "kite sky", "bird sky"]
    assert topics.coherence(sentences, top=2) == pytest.approx(np.log(2) / np.log(4))


def test_equation_3_by_hand():
    counts = np.array([[1.0, 5.0, 2.0], [3.0, 0.0, 1.0]])
    first, second = Topics(["dog", "ball", "sky"], counts, np.empty(0), CONFIG).top_words(2)
    assert list(first.items()) == [("ball", 5 / 8), ("sky", 2 / 8)]
    assert list(second.items()) == [("dog", 3 / 4), ("sky", 1 / 4)]


def test_texts_that_repeat_only_stop_words_are_refused():
    sentences = [f"The thing{number} is." for number in range(5)]
    with pytest.raises(UserError, match="too few words to find topics"):
        fit_topics(sentences, Vocabulary.build(sentences), CONFIG)
