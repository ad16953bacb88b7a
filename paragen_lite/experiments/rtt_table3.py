"""RTT-GAN's Table 3: the questions of the ballot, as section 4.5 has them."""

from collections.abc import Sequence

from paragen_lite.batches import MAX_WORDS
from paragen_lite.data.records import Example
from paragen_lite.experiments.rtt_variants import Writers
from paragen_lite.metrics.votes import Question
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.text import STOP_WORDS, split_words

MODELS = ("Semi, no critics", "Semi", "Semi + Fully")


def first_sentences(example: Example) -> list[str]:
    """Two of the picture's own: the first, and the one that shares the fewest words with it."""
    fitting = [s for s in example.sentences if 0 < len(split_words(s)) <= MAX_WORDS]
    said = {word for sentence in fitting[:1] for word in split_words(sentence)} - STOP_WORDS
    others = sorted(fitting[1:], key=lambda s: len(said.intersection(split_words(s))))
    return fitting[:1] + others[:1]


def ballot_questions(
    writers: Writers, regions: RegionSet, examples: Sequence[Example]
) -> list[Question]:
    """By the first seed of each of the three models that was trained."""
    rivals = {name: writers[name, 0] for name in MODELS if (name, 0) in writers}
    questions = []
    for example in examples:
        for first in first_sentences(example):
            written = {name: w.write(regions, [example], first)[0] for name, w in rivals.items()}
            endings = {name: " ".join(sentences[1:]) for name, sentences in written.items()}
            questions.append(Question(example.id, example.picture(), first, endings))
    return questions
