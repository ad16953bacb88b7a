"""A phrase for each region: the nearest in a bank mined from the training texts."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from paragen_lite.data.records import Example
from paragen_lite.text import tag_words

LEAST_PICTURES = 5  # so that no picture can find its own caption
MOST_PHRASES = 1000
MOST_WORDS = 4
_LETTERS = {"JJ": "a", "NN": "n", "NNS": "n", "NNP": "n", "VBG": "v"}
_PHRASE = re.compile(r"(a*n+)v?")  # adjectives, nouns, and perhaps an -ing verb


def noun_phrases(sentence: str) -> set[str]:
    """From "a brown dog running" come both "brown dog running" and "brown dog"."""
    tagged = tag_words(sentence)
    letters = "".join(_LETTERS.get(tag, " ") for _, tag in tagged)
    spans = {match.span(group) for match in _PHRASE.finditer(letters) for group in (0, 1)}
    return {" ".join(word for word, _ in tagged[a:b]) for a, b in spans if b - a <= MOST_WORDS}


def mine_phrases(training: Iterable[Example], most: int = MOST_PHRASES) -> list[str]:
    """The phrases that are used of the most pictures, and of at least LEAST_PICTURES."""
    pictures: Counter[str] = Counter()
    for example in training:
        pictures.update({phrase for s in example.sentences for phrase in noun_phrases(s)})
    shared = [phrase for phrase, count in pictures.items() if count >= LEAST_PICTURES]
    return sorted(shared, key=lambda phrase: (-pictures[phrase], phrase))[:most]


@dataclass(frozen=True)
class PhraseBank:
    phrases: Sequence[str]
    embeddings: Float[Tensor, "phrases width"]

    def likeness(
        self, features: Float[Tensor, "regions width"]
    ) -> Float[Tensor, "regions phrases"]:
        return normalize(features) @ normalize(self.embeddings).T

    def nearest(self, features: Float[Tensor, "regions width"]) -> list[str]:
        return [self.phrases[number] for number in self.likeness(features).argmax(1)]
