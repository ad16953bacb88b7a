"""Text into sentences, sentences into words, and back."""

import re
import unicodedata
from collections.abc import Iterable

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


def split_sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if _WORD.search(part)]


def split_words(text: str) -> list[str]:
    """Lower-case words without punctuation. As in the scorers' tokenizer, 's is a word."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).lower().replace("’", "'"))


def join_words(words: Iterable[str]) -> str:
    sentence = " ".join(words).replace(" 's", "'s")
    return f"{sentence[:1].upper()}{sentence[1:]}."
