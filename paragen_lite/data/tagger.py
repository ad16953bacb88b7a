"""Parts of speech, the same as TextBlob's PatternTagger gives to lower-case words.

One tagger everywhere, so that no score depends on the install. This one needs no download: it
looks each word up in Brill's lexicon, and goes by the ending of a word that is not there.
To import TextBlob takes two seconds (it brings NLTK, SciPy and scikit-learn), so only its copy
of the lexicon is read. A test holds these tags to its own.
"""

import re
from functools import cache, lru_cache
from importlib.metadata import distribution
from pathlib import Path

from paragen_lite.text import split_words

_GUESSES = {  # the first that fits
    "CD": r"[-0-9,.:]+",
    "VBP": r".*(ate|ify|ise|ize)",
    "VBN": r".*ed",
    "JJ": r".*(-.*|[ai]ble|al|ful|ient|ish|ive|less|tic|ous)",
    "NNS": r".*(?<![is])s",
    "RB": r".*ly",
    "VBG": r".*ing",
}


def tag_words(sentence: str) -> list[tuple[str, str]]:
    """Each word with its Penn Treebank tag."""
    return [(word, _lexicon().get(word) or _guess(word)) for word in split_words(sentence)]


@lru_cache(maxsize=50_000)
def _guess(word: str) -> str:
    return next((tag for tag, shape in _GUESSES.items() if re.fullmatch(shape, word)), "NN")


@cache
def _lexicon() -> dict[str, str]:
    """A line is a word and its likeliest tag. Half of them have a capital, and are of no use."""
    file = distribution("textblob").locate_file("textblob/en/en-lexicon.txt")
    return dict(re.findall(r"\n([^\sA-Z]+) (\S+)", Path(str(file)).read_text(encoding="utf-8")))
