"""Words as numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence

from paragen_lite.data.text import STOP_WORDS, join_words, split_words

PAD, START, END, UNKNOWN = range(4)
MARKERS = ("<pad>", "<start>", "<end>", "<unknown>")


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        """`words` begins with the four markers."""
        self.words = list(words)
        self.ids = {word: number for number, word in enumerate(self.words)}

    @classmethod
    def build(cls, sentences: Iterable[str], least_count: int = 5) -> "Vocabulary":
        """The words that occur at least `least_count` times, commonest first."""
        return cls(MARKERS).extended(sentences, least_count)

    def extended(self, sentences: Iterable[str], least_count: int) -> "Vocabulary":
        """With the new words of these sentences at its end, so that no word's number changes."""
        counts = Counter(word for sentence in sentences for word in split_words(sentence))
        new = [w for w, count in counts.items() if count >= least_count and w not in self.ids]
        return Vocabulary([*self.words, *sorted(new, key=lambda word: (-counts[word], word))])

    def __len__(self) -> int:
        return len(self.words)

    def small_words(self) -> list[bool]:
        """Which are markers or stop words: they tell nothing, and any sentence may repeat them."""
        return [word in STOP_WORDS or word in MARKERS for word in self.words]

    def encode(self, sentence: str) -> list[int]:
        return [self.ids.get(word, UNKNOWN) for word in split_words(sentence)]

    def spell(self, ids: Iterable[int]) -> list[str]:
        return [self.words[number] for number in ids if number not in (PAD, START, END)]

    def decode(self, ids: Iterable[int]) -> str:
        return join_words(self.spell(ids))
