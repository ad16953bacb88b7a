"""Scores of text in other scripts than Latin. pycocoevalcap's programs are made for English.

Its tokenizer counts । and 。 as words, drops the vowels of Kannada or Punjabi, and takes a clause
of Chinese or Thai for one word. Its METEOR matches Hindi letter by letter.
"""

import logging
from collections.abc import Sequence
from functools import cache

import regex

from paragen_lite.text import mostly_foreign, split_words

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Line_Break=Complex_Context}]"  # the last is Thai and its kin
_FOREIGN = regex.compile(r"(?!\p{Latin})[\p{L}\p{M}\u200c\u200d]")
_LONGEST_WORDS = 8  # in letters, on average


def lacks_spaces(texts: Sequence[str]) -> bool:
    """Whether these are Chinese, Thai or the like, with no spaces put between their words."""
    foreign = "\n".join(filter(mostly_foreign, texts))
    letters = regex.findall(rf"(?=\p{{L}}){_UNSPACED}", foreign)
    return len(letters) > _LONGEST_WORDS * len(regex.findall(rf"(?<={_UNSPACED}) \w", foreign))


def tokenize(*sides: tuple[str, ...]) -> list[list[str]]:
    """The tokenizer's words for the candidates and for the references, mended where it misreads."""
    from paragen_lite.metrics import java  # training reads `lacks_spaces` without pycocoevalcap

    theirs = [java.tokenize(texts) for texts in sides]
    by_letter = any(map(lacks_spaces, sides))  # then on both sides, or nothing would match
    ours = [
        [_mended(*both, by_letter) for both in zip(texts, lines, strict=True)]
        for texts, lines in zip(sides, theirs, strict=True)
    ]
    if any(mostly_foreign(text) for texts in sides for text in texts):
        _tell(ours != theirs, by_letter)
    return ours


def _mended(text: str, line: str, by_letter: bool) -> str:
    if not mostly_foreign(text):
        return line
    if len(_FOREIGN.findall(line)) < len(_FOREIGN.findall(text)):
        line = " ".join(split_words(text))
    if by_letter:
        line = regex.sub(rf"{_UNSPACED}\p{{M}}*", r" \g<0> ", line)
    return " ".join(word for word in line.split() if regex.search(r"[\p{L}\p{N}]", word))


@cache
def _tell(mended: bool, by_letter: bool) -> None:
    said = "Some texts are not in Latin script, where METEOR matches only identical words."
    if mended:
        said += " Their punctuation is dropped and their marks are kept, unlike in pycocoevalcap."
    if by_letter:
        said += " They have no spaces, so each character is scored as a word."
    logging.getLogger(__name__).warning(said)


def for_meteor(line: str) -> str:
    """Foreign letters as numbers, which METEOR leaves together."""
    return _FOREIGN.sub(lambda m: f"{ord(m[0]):06}", line) if mostly_foreign(line) else line
