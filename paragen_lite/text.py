"""Text into sentences, sentences into words, words into numbers, and back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

# gensim's own list also drops "two", "front" and "top", which say something about a picture.
STOP_WORDS = frozenset(
    "a an the is are was be being been has have of in on at to with and or as by for from into "
    "it its his her their that while 's".split()
)
_ABBREVIATIONS = ("mr", "mrs", "ms", "dr", "st", "mt", "vs", "approx", "e.g", "i.e", "u.s")
_NOT_ABBREVIATED = "".join(rf"(?<!\b{re.escape(short)}\.)" for short in _ABBREVIATIONS)
_SENTENCE_END = re.compile(
    rf"(?<=[.!?]){_NOT_ABBREVIATED}\s+"
    r"|(?<=[.!?][\"”'’)])\s+(?-i:(?=[A-Z]))"  # after a closing quote
    r"|(?-i:(?<=[a-z]{2}[.!?])(?=[A-Z]))",  # the writer forgot the space
    re.IGNORECASE,
)
_WORD = re.compile(r"\d+(?:[.,:]\d+)+|(?<=\w)'s\b|(?<= )'s\b|[^\W_]+(?:(?:-|'(?!s\b))[^\W_]+)*")
PAD, START, END, UNKNOWN = range(4)
MARKERS = ("<pad>", "<start>", "<end>", "<unknown>")


def split_sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if _WORD.search(part)]


def split_words(text: str) -> list[str]:
    """Lower-case words without punctuation. As in the scorers' tokenizer, 's is a word."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).lower().replace("’", "'"))


def join_words(words: Iterable[str]) -> str:
    sentence = " ".join(words).replace(" 's", "'s")
    return f"{sentence[:1].upper()}{sentence[1:]}."


@lru_cache(maxsize=50_000)
def tag_words(sentence: str) -> tuple[tuple[str, str], ...]:
    """Each word with its Penn Treebank tag.

    One tagger everywhere, so that no score depends on the install. TextBlob's needs no download.
    """
    from textblob.en import tag  # imports NLTK, which takes a second or two

    words = split_words(sentence)
    return tuple(tag(" ".join(words), tokenize=False)) if words else ()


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
