"""Lesson 02's exercises: LDA's story forwards and backwards, NPMI, and the topic embedding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from paragen_lite.course.checks import Case, Exercise, build
from paragen_lite.text import MARKERS, Vocabulary
from paragen_lite.toms.model import TopicEmbedding


def sample_document(
    phi: np.ndarray, alpha: float, length: int, rng: np.random.Generator
) -> list[int]:
    """One sentence by LDA's story, as the numbers of its words. `phi` is (topics, words)."""
    topics, words = phi.shape
    eta = rng.dirichlet([alpha] * topics)
    sentence = []
    for _ in range(length):
        topic = rng.choice(topics, p=eta)
        sentence.append(rng.choice(words, p=phi[topic]))
    return sentence


def word_shares(eta: np.ndarray, phi: np.ndarray, sentence: list[int]) -> np.ndarray:
    """For each word of the sentence, a row: the probability that each topic wrote it."""
    joint = eta * phi[:, sentence].T
    return joint / joint.sum(axis=1, keepdims=True)


def npmi(has_a: np.ndarray, has_b: np.ndarray) -> float:
    """Normalised pointwise mutual information of two words, from which sentences have each."""
    both = (has_a & has_b).mean() + 1e-12
    return np.log(both / (has_a.mean() * has_b.mean())) / -np.log(both)


def _sample_document(answer: Any) -> Iterator[Case]:
    """Two right answers can draw in different ways, so only statistics are compared."""

    def draw(phi: np.ndarray, alpha: float, length: int, count: int) -> np.ndarray:
        rng = np.random.default_rng(0)
        return np.array([list(answer(phi, alpha, length, rng)) for _ in range(count)])

    def only_word() -> Any:
        return torch.tensor(draw(np.array([[0.0, 0, 1]]), 1.0, 4, 1)[0].tolist())

    def frequencies() -> np.ndarray:
        words = draw(np.array([[0.7, 0.3, 0, 0], [0, 0.1, 0.1, 0.8]]), 1.0, 3, 2000)
        return np.array([(words == word).mean() for word in range(4)])

    def changes() -> int:
        first, second = (draw(np.eye(3) / 2 + 1 / 6, 1.0, 5, 20) for _ in range(2))
        return (first != second).sum()

    def agreement(alpha: float) -> float:
        first, second = draw(np.eye(3), alpha, 2, 3000).T  # here a word tells its topic
        return (first == second).mean()

    hint = "Return `length` whole numbers: those of the words, and not of their topics."
    yield Case("one topic that always writes word 2", only_word, hint=hint)
    hint = "Draw each word at random from its topic's row of phi, and with the given rng."
    yield Case("the words' frequencies in 2,000 sentences", frequencies, hint=hint, tolerance=0.04)
    hint = "Draw everything with `rng`, and nothing with np.random."
    yield Case("the words that change when the same rng is given again", changes, hint=hint)
    hint = "Draw eta once a sentence, with alpha for every topic. Draw a new topic for each word."
    for alpha in (0.2, 2.0):
        about = f"how often a sentence's two words are of one topic, at alpha = {alpha}"
        yield Case(about, agreement, alpha, hint=hint, tolerance=0.05)


def _word_shares(answer: Any) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    phi, eta = rng.dirichlet(np.ones(5), 3), rng.dirichlet(np.ones(3))
    for about, mixture, sentence, hint in (
        ("one word", np.ones(3) / 3, [1], "Take the word's column of phi, and make it sum to 1."),
        ("an uneven mixture", eta, [1], "Multiply by eta before you divide by the sum."),
        ("three words", eta, [4, 0, 2], "A row is a word, in the sentence's order. It sums to 1."),
        ("a word that comes twice", eta, [3, 1, 3, 0], "It gets two rows."),
    ):
        yield Case(about, answer, mixture.copy(), phi.copy(), sentence, hint=hint)


def _npmi(answer: Any) -> Iterator[Case]:
    for about, a, b, hint in (
        ("words that always meet", "11000", "11000", "That is 1. Divide by -log p(a, b)."),
        ("independent words", "1100", "1010", "That is 0. Each p is a share of all sentences."),
        ("words that sometimes meet", "11100000", "01111000", "p(a, b) needs both words."),
        ("words that never meet", "1100", "0010", "Add 1e-12 to p(a, b), in both places."),
    ):
        flags = (np.array([flag == "1" for flag in own]) for own in (a, b))
        yield Case(about, answer, *flags, hint=hint)


def _topic_embedding(answer: Any) -> Iterator[Case]:
    vocabulary = Vocabulary([*MARKERS, "dog", "ball", "kite", "sky"])
    top_words = [{"dog": 0.5, "ball": 0.2}, {"sky": 0.4, "kite": 0.3}, {"ball": 0.6, "sky": 0.1}]
    module, embed = build(answer, top_words, vocabulary), build(nn.Embedding, len(vocabulary), 5)
    hint = "Sum φ times the embedding over the N words. Do not rescale φ, and do not detach."
    yield Case("one topic", module, torch.tensor([0]), embed, hint=hint)
    hint = "Give a row for each entry of `topics`, in that order."
    yield Case("a batch with a repeat", module, torch.tensor([2, 0, 2, 1]), embed, hint=hint)


EXERCISES = [
    Exercise(sample_document, _sample_document),
    Exercise(word_shares, _word_shares),
    Exercise(npmi, _npmi),
    Exercise(TopicEmbedding, _topic_embedding),
]
