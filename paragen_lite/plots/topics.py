"""Sentences coloured by their topics."""

from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure

from paragen_lite.data.records import Example
from paragen_lite.data.text import split_words
from paragen_lite.plots.pictures import Line, gallery
from paragen_lite.plots.theme import FAINT, INK, TEXT_COLOURS
from paragen_lite.topics import Topics

_WORDS_MARKED, _WORDS_LISTED = 10, 4


def topic_line(sentence: str, topic: int, top_words: Iterable[str], colour: int = 0) -> Line:
    """The topic's number, the sentence with the topic's words in colour, and the first of those."""
    marked, ink = list(top_words)[:_WORDS_MARKED], TEXT_COLOURS[colour % len(TEXT_COLOURS)]
    words = [(w, ink if set(split_words(w)) & set(marked) else INK) for w in sentence.split()]
    return [(f"#{topic}", ink), *words, (f"({', '.join(marked[:_WORDS_LISTED])})", FAINT)]


def sentences_by_topic(examples: Sequence[Example], topics: Topics) -> Figure:
    """TOMS Figure 1. Within a picture, sentences of one topic share a colour."""
    top_words = topics.top_words(_WORDS_MARKED)
    rows = []
    for example in examples:
        likeliest = topics.infer(example.sentences).argmax(1).tolist()
        order = list(dict.fromkeys(likeliest))
        pairs = zip(example.sentences, likeliest, strict=True)
        lines = [topic_line(s, topic, top_words[topic], order.index(topic)) for s, topic in pairs]
        rows.append((example.picture(), lines))
    return gallery(rows)
