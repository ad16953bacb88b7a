"""Parts of speech. One tagger everywhere, so that no score depends on the install."""

from functools import lru_cache

from paragen_lite.data.text import split_words


@lru_cache(maxsize=50_000)
def tag_words(sentence: str) -> tuple[tuple[str, str], ...]:
    """Each word with its Penn Treebank tag. TextBlob's tagger needs no download."""
    from textblob.en import tag  # imports NLTK, which takes a second or two

    words = split_words(sentence)
    return tuple(tag(" ".join(words), tokenize=False)) if words else ()
