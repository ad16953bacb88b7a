"""Lesson 00's exercises: BLEU, CIDEr-D, Instance Coverage and the bootstrap, in plain Python."""

import math
from collections import Counter
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from paragen_lite.course.checks import Case, Exercise
from paragen_lite.metrics.coverage import instances

Tokens = list[str]  # one text
Candidates = list[Tokens]  # one text for each picture
References = list[list[Tokens]]  # several texts for each picture


def count_ngrams(tokens: Tokens, n: int) -> Counter:
    """How often each run of n tokens occurs. A run is a tuple, even if n is 1."""
    return Counter(tuple(tokens[at : at + n]) for at in range(len(tokens) - n + 1))


def clipped_precision(candidates: Candidates, references: References, n: int) -> float:
    """BLEU's p_n: the share of all the candidates' n-grams that their references allow."""
    matched = total = 0
    for candidate, texts in zip(candidates, references, strict=True):
        allowed: Counter = Counter()
        for reference in texts:
            allowed |= count_ngrams(reference, n)
        said = count_ngrams(candidate, n)
        matched += (said & allowed).total()
        total += said.total()
    return matched / max(total, 1)


def corpus_bleu(candidates: Candidates, references: References, order: int = 4) -> float:
    """The geometric mean of p_1 to p_order, times the brevity penalty."""
    c = r = 0
    for candidate, texts in zip(candidates, references, strict=True):
        c += len(candidate)
        r += min((abs(len(text) - len(candidate)), len(text)) for text in texts)[1]
    penalty = min(1, math.exp(1 - r / c)) if c else 0
    precisions = [clipped_precision(candidates, references, n) for n in range(1, order + 1)]
    return penalty * math.prod(precisions) ** (1 / order)


def document_frequency(references: References, n: int) -> Counter:
    """For each n-gram, the number of pictures whose references have it."""
    frequency: Counter = Counter()
    for texts in references:
        frequency.update({gram for text in texts for gram in count_ngrams(text, n)})
    return frequency


def tf_idf(tokens: Tokens, n: int, frequency: Counter, pictures: int) -> dict[tuple, float]:
    """A text as a vector: each n-gram's count, times the log of its rarity."""
    return {
        gram: count * math.log(pictures / max(frequency[gram], 1))
        for gram, count in count_ngrams(tokens, n).items()
    }


def clipped_cosine(said: dict[tuple, float], wanted: dict[tuple, float]) -> float:
    """The cosine of a candidate's vector and a reference's, with no credit for repeats."""
    shared = sum(min(said[gram], wanted[gram]) * wanted[gram] for gram in said if gram in wanted)
    lengths = math.hypot(*said.values()) * math.hypot(*wanted.values())
    return shared / lengths if lengths else 0.0


def cider_d(candidates: Candidates, references: References) -> list[float]:
    """Each picture's CIDEr-D. The score of a test set is their mean."""
    frequencies = {n: document_frequency(references, n) for n in (1, 2, 3, 4)}

    def vector(tokens: Tokens, n: int) -> dict[tuple, float]:
        return tf_idf(tokens, n, frequencies[n], len(references))

    scores = []
    for candidate, texts in zip(candidates, references, strict=True):
        terms = []
        for text in texts:
            penalty = math.exp(-((len(candidate) - len(text)) ** 2) / 72)
            cosines = [clipped_cosine(vector(candidate, n), vector(text, n)) for n in frequencies]
            terms.append(penalty * fmean(cosines))
        scores.append(10 * fmean(terms))
    return scores


def picture_coverage(written: list[str], references: list[str]) -> float:
    """Instance Coverage of one picture: the share of its references' instances that were said."""
    wanted = instances(*references)
    return len(instances(*written) & wanted) / max(len(wanted), 1)


def bootstrap_interval(
    values: np.ndarray, rng: np.random.Generator, samples: int = 1000
) -> tuple[float, float]:
    """A 95% confidence interval for the mean of `values`, of which each picture has one."""
    means = rng.choice(values, size=(samples, len(values))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return low, high


def _texts(*pictures: str) -> tuple[Candidates, References]:
    """A picture is written "candidate | reference | reference"."""
    split = [[text.split() for text in picture.split("|")] for picture in pictures]
    return [texts[0] for texts in split], [texts[1:] for texts in split]


def _random_texts() -> tuple[Candidates, References]:
    """So few words that long runs match too. The candidates are the shorter."""
    rng = np.random.default_rng(0)

    def text(longest: int) -> Tokens:
        return rng.choice(["a", "red", "dog"], rng.integers(2, longest)).tolist()

    return [text(9) for _ in range(12)], [[text(16) for _ in range(1 + n % 3)] for n in range(12)]


def _counter(answer: Any, *arguments: Any) -> Case:
    """A plain dict would compare as equal, and then fail in the later cells."""
    hint = "Later code needs a Counter's methods."
    return Case("its type", lambda: type(answer(*arguments)).__name__, hint=hint)


def _count_ngrams(answer: Any) -> Iterator[Case]:
    for text, n, hint in (
        ("a dog runs", 1, 'A key is a tuple, such as ("dog",). Do not miss the last one.'),
        ("a dog runs", 2, "Runs overlap, and each has exactly n tokens."),
        ("a dog and a dog and a cat", 3, "A run that comes twice counts twice."),
        ("a dog", 4, "A text of fewer than n tokens has no run."),
        ("", 1, "It has no run."),
    ):
        yield Case(f"{text!r} and n = {n}", answer, text.split(), n, hint=hint)
    yield _counter(answer, ["a", "dog"], 1)


def _clipped_precision(answer: Any) -> Iterator[Case]:
    for pictures, n, hint in (
        (["a dog runs | a dog sits down here"], 1, "Divide by the candidate's count."),
        (["dog dog dog | a dog"], 1, "Clip: the reference has 'dog' only once."),
        (["a a a a dog | a cat | a dog a"], 1, "Clip at the largest count in any one reference."),
        (["red dog runs | red cat | dog runs"], 1, "Any reference can allow an n-gram."),
        (["a dog a dog runs | a dog runs"], 2, "Five tokens have four bigrams."),
        (["dog | a dog", "a red dog sits | a cat"], 1, "Add up all the counts, and divide once."),
        (["a dog | a dog"], 3, "With no n-gram at all, return 0."),
    ):
        about = f"{pictures} (candidate | references) and n = {n}"
        yield Case(about, answer, *_texts(*pictures), n, hint=hint)
    for n in (1, 2, 4):
        hint = "A candidate is compared with its own picture's references only."
        yield Case(f"random texts and n = {n}", answer, *_random_texts(), n, hint=hint)


def _corpus_bleu(answer: Any) -> Iterator[Case]:
    for pictures, order, hint in (
        (["a dog runs | a dog sits"], 1, "At equal lengths, BLEU-1 is p_1."),
        (["a dog runs | a dog sits"], 2, "Take the geometric mean of p_1 to p_order."),
        (["a dog | a dog sits down"], 1, "A short candidate pays exp(1 - r / c)."),
        (["a dog runs far | a dog"], 1, "The penalty is never above 1."),
        (["a red dog sits | dog | a red dog sits down"], 1, "r is the closest length."),
        (["a red dog | a red dog sits | a dog"], 1, "Of two as close, take the shorter."),
        (["dog | a red dog", "a red cat | a cat"], 1, "Sum c and r over the pictures first."),
        (["dog red a | a red dog"], 2, "If any p_n is 0, so is BLEU."),
        ([" | a dog"], 1, "If c is 0, so is BLEU."),
    ):
        about = f"{pictures} (candidate | references) and order {order}"
        yield Case(about, answer, *_texts(*pictures), order, hint=hint)
    yield Case("random texts", answer, *_random_texts(), hint="BLEU-4 takes the fourth root.")


def _document_frequency(answer: Any) -> Iterator[Case]:
    for about, pictures, n, hint in (
        ("two pictures", ["| a dog", "| a cat"], 1, "The keys are those of count_ngrams."),
        ("a word twice in a reference", ["| a dog a"], 1, "A picture counts once."),
        ("a word in two references", ["| a dog | a cat"], 1, "Use all, but count a picture once."),
        ("bigrams", ["| a dog | red cat", "| a dog"], 2, "No run crosses from text to text."),
    ):
        yield Case(about, answer, _texts(*pictures)[1], n, hint=hint)
    yield Case("random texts", answer, _random_texts()[1], 3)
    yield _counter(answer, [[["a", "dog"]]], 1)


def _clipped_cosine(answer: Any) -> Iterator[Case]:
    for about, said, wanted, hint in (
        ("equal vectors", {"a": 3, "b": 4}, {"a": 3, "b": 4}, "Divide by both lengths."),
        ("one shared n-gram", {"a": 3, "b": 4}, {"a": 5, "c": 12}, "A length is of all weights."),
        ("a repeat", {"a": 6, "b": 1}, {"a": 2, "b": 3}, "Clip in the sum, but not in the length."),
        ("an empty vector", {}, {"a": 1}, "Return 0 if a length is 0."),
        ("weights of 0", {"a": 1}, {"a": 0}, "Return 0 if a length is 0."),
    ):
        vectors = ({(gram,): float(w) for gram, w in own.items()} for own in (said, wanted))
        yield Case(about, answer, *vectors, hint=hint)


def _cider_d(answer: Any) -> Iterator[Case]:
    for about, picture, hint in (
        ("a perfect copy", "a red dog runs | a red dog runs", "That scores 10."),
        ("a copy of two words", "a dog | a dog", "Divide by 4, even if it has no 4-gram."),
        ("a short candidate", "a dog | a dog runs far away", "The penalty is exp(-d² / 72)."),
        ("a repeat", "dog dog runs | a dog runs", "The candidate's vector comes first."),
        ("two references", "a dog | a dog | the dog runs far away", "Each has its own d. Average."),
        ("an empty candidate", " | a dog", "That scores 0."),
    ):
        yield Case(about, answer, *_texts(picture, "a cat | a white cat"), hint=hint)
    yield Case("random texts", answer, *_random_texts())


def _picture_coverage(answer: Any) -> Iterator[Case]:
    two = ["A brown dog on a beach.", "A dog and a car in a street."]
    for about, written, references, hint in (
        (
            "a short sentence",
            ["A dog."],
            ["A brown dog."],
            "Call instances(*texts). Divide by |R|.",
        ),
        ("a wrong word", ["A dog and a ball."], ["A brown dog."], "It neither earns nor costs."),
        ("two references", ["A brown dog."], two, "Take all the references together."),
        ("three sentences", ["A dog.", "A dog and a car.", "A beach."], two, "Take them together."),
        ("references with no instance", ["A dog."], ["On the."], "Return 0."),
    ):
        yield Case(about, answer, written, references, hint=hint)


def _bootstrap_interval(answer: Any) -> Iterator[Case]:
    def interval(values: np.ndarray) -> list[float]:
        return list(answer(values, np.random.default_rng(0), 20_000))

    hint = "Draw `samples` times len(values) values, with replacement. Cut 2.5% of the means off "
    hint += "each end."
    values = np.random.default_rng(0).normal(5, 10, 100)
    yield Case("100 values and 20,000 samples", interval, values, hint=hint, tolerance=0.13)
    hint = "Take the quantiles of the means: the interval need not be symmetric."
    yield Case("nine 0s and a 1", interval, np.eye(10)[0], hint=hint, tolerance=0.01)

    def one_sample_twice() -> list[float]:
        first, second = (answer(values, np.random.default_rng(1), 1) for _ in range(2))
        return [first[1] - first[0], first[0] - second[0]]

    hint = "Draw `samples` test sets, and draw them with `rng`."
    yield Case("one sample's width, and its change with the same rng", one_sample_twice, hint=hint)


EXERCISES = [
    Exercise(count_ngrams, _count_ngrams),
    Exercise(clipped_precision, _clipped_precision),
    Exercise(corpus_bleu, _corpus_bleu),
    Exercise(document_frequency, _document_frequency),
    Exercise(clipped_cosine, _clipped_cosine),
    Exercise(cider_d, _cider_d),
    Exercise(picture_coverage, _picture_coverage),
    Exercise(bootstrap_interval, _bootstrap_interval),
]
