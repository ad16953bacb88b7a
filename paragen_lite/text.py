"""Text into sentences, sentences into words, words into numbers, and back."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import regex

# gensim's own list also drops "two", "front" and "top", which say something about a picture.
STOP_WORDS = frozenset(
    "a an the is are was be being been has have of in on at to with and or as by for from into "
    "it its his her their that while 's".split()
)
_ABBREVIATIONS = ("mr", "mrs", "ms", "dr", "st", "mt", "vs", "approx", "e.g", "i.e", "u.s")
_NOT_ABBREVIATED = "".join(rf"(?<!\b{regex.escape(short)}\.)" for short in _ABBREVIATIONS)
# Chinese and Japanese have no spaces, so a character is a word, as in Unicode's own rule (UAX 29).
_ALONE = r"[\p{Han}\p{Hiragana}]"
_STOP, _CLOSER = "[。！？｡؟۔।॥።፧։។။།]", "[\"”'’)」』）»]"  # these stops need no space after them
_SENTENCE_END = regex.compile(
    rf"(?<=[.!?．]){_NOT_ABBREVIATED}\s+"
    r"|(?<=[.!?][\"”'’)])\s+(?-i:(?=[\p{Lu}\p{Lo}]))"  # after a closing quote
    r"|(?-i:(?<=[a-z]{2}[.!?])(?=[A-Z]))"  # the writer forgot the space
    rf"|(?<={_STOP}|{_ALONE}[.!?．])(?!{_STOP}|{_CLOSER}|[.!?])"
    rf"|(?<={_STOP}{_CLOSER}+)(?!{_CLOSER}|\p{{Hiragana}})",  # 「止まれ。」と goes on
    regex.IGNORECASE,
)
# Many scripts write vowels as marks on a letter, and have two invisible joiners within words.
_LETTERS = rf"(?:(?!{_ALONE})[\p{{L}}\p{{N}}][\p{{M}}\u200c\u200d]*)+"
_WORD = regex.compile(
    rf"\d+(?:[.,:]\d+)+|(?<=[\w ])'s\b|{_ALONE}|{_LETTERS}(?:(?:-|'(?!s\b)){_LETTERS})*"
)
_NO_SPACE = regex.compile(rf" (?='s|{_ALONE})|(?<={_ALONE}) ")
PAD, START, END, UNKNOWN = range(4)
MARKERS = ("<pad>", "<start>", "<end>", "<unknown>")


def split_sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if _WORD.search(part)]


def split_words(text: str) -> list[str]:
    """Lower-case words without punctuation. As in the scorers' tokenizer, 's is a word."""
    text = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    # NFKC takes the vowel "am" of Thai and Lao apart, and nobody types it so.
    return _WORD.findall(text.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3"))


def join_words(words: Iterable[str]) -> str:
    sentence = _NO_SPACE.sub("", " ".join(words))
    stop = "。" if regex.search(_ALONE, sentence) else "."
    return f"{sentence[:1].upper()}{sentence[1:]}{stop}"


def mostly_foreign(text: str) -> bool:
    """Whether it is in another script than Latin, of which tools for English make nothing."""
    words = [] if text.isascii() else [word for word in split_words(text) if word[0].isalpha()]
    return 2 * sum(not regex.match(r"\p{Latin}", word) for word in words) > len(words)


class Vocabulary:
    split, join = staticmethod(split_words), staticmethod(join_words)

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
        return [self.ids.get(word, UNKNOWN) for word in self.split(sentence)]

    def spell(self, ids: Iterable[int]) -> list[str]:
        return [self.words[number] for number in ids if number not in (PAD, START, END)]

    def decode(self, ids: Iterable[int]) -> str:
        return self.join(self.spell(ids))
