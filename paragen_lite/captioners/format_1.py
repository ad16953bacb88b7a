"""The words of a checkpoint of format 1, which are not today's outside English.

A mark ended a word then, so that Hindi fell into pieces, and a run of Chinese was one word. Such
a model knows only those words, so it goes on reading and writing by that rule.
"""

import re
import unicodedata
from collections.abc import Iterable

from paragen_lite.text import Vocabulary

_WORD = re.compile(r"\d+(?:[.,:]\d+)+|(?<=\w)'s\b|(?<= )'s\b|[^\W_]+(?:(?:-|'(?!s\b))[^\W_]+)*")


class Format1Vocabulary(Vocabulary):
    @staticmethod
    def split(sentence: str) -> list[str]:
        return _WORD.findall(unicodedata.normalize("NFKC", sentence).lower().replace("’", "'"))

    @staticmethod
    def join(words: Iterable[str]) -> str:
        sentence = " ".join(words).replace(" 's", "'s")
        return f"{sentence[:1].upper()}{sentence[1:]}."
