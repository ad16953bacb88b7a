"""Choosing among a beam's sentences by the words that the model expects references to have.

The likeliest sentence is one guess among very many, and its details are often arbitrary. Samples
from the model show which words it is sure of. This is minimum Bayes risk decoding (Kumar and
Byrne, 2004), with word overlap as the gain.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

Words = Sequence[str]


@dataclass(frozen=True)
class ConsensusSettings:
    samples: int = 64
    references: int = 4  # a word earns its chance of being in one of so many sentences
    length_offset: float = 1.5  # added to a sentence's length, so that the shortest does not win
    repeat_worth: float = 0.7  # what is left of a word's worth each time that it has been said


def _occurrences(sentence: Words) -> Iterator[tuple[str, int]]:
    """A second "a" is not the first: it matches only in a reference that has two."""
    return ((word, n) for word, count in Counter(sentence).items() for n in range(count))


def choose_by_consensus(
    beams: Sequence[Sequence[Words]],
    samples: Sequence[Words],
    stop_words: Collection[str],
    settings: ConsensusSettings,
) -> list[Words]:
    """From each beam in turn, the new sentence whose words are worth the most on average."""
    seen = Counter(item for sample in samples for item in _occurrences(sample))
    chance = {item: 1 - (1 - n / len(samples)) ** settings.references for item, n in seen.items()}
    said: Counter[str] = Counter()

    def gain(sentence: Words) -> float:
        items = _occurrences(sentence)
        worth = sum(chance.get(item, 0) * settings.repeat_worth ** said[item[0]] for item in items)
        return worth / (len(sentence) + settings.length_offset)

    chosen: list[Words] = []
    for beam in beams:
        chosen.append(
            max([sentence for sentence in beam if sentence not in chosen] or beam, key=gain)
        )
        said.update({word for word in chosen[-1] if word not in stop_words})
    return chosen
