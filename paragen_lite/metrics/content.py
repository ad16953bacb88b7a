"""What a text says, beyond n-gram overlap: how much, how truly, and how often twice."""

from collections.abc import Sequence

from paragen_lite.data.scenes.checker import stated_facts
from paragen_lite.data.scenes.world import Scene
from paragen_lite.data.tagging import tag_words
from paragen_lite.data.text import split_sentences, split_words
from paragen_lite.metrics.intervals import Score, mean_score, ratio_score

# TOMS section 4.1: entities, actions and attributes.
INSTANCE_TAGS = {
    *("NN", "NNP", "NNPS", "NNS", "PRP"),
    *("VB", "VBD", "VBG", "VBN", "VBP", "VBZ"),
    *("JJ", "JJR", "JJS"),
}


def instances(*texts: str) -> set[str]:
    sentences = (sentence for text in texts for sentence in split_sentences(text))
    return {word for s in sentences for word, tag in tag_words(s) if tag in INSTANCE_TAGS}


def instance_coverage(texts: Sequence[str], references: Sequence[Sequence[str]]) -> Score:
    """The share of the references' instances that the text has too, averaged over pictures."""
    wanted = [instances(*written) for written in references]
    pairs = zip(map(instances, texts), wanted, strict=True)
    return mean_score([len(said & want) / max(len(want), 1) for said, want in pairs])


def fact_scores(texts: Sequence[str], scenes: Sequence[Scene]) -> dict[str, Score]:
    """`truth`: stated facts that are true. `completeness`: true facts that are stated."""
    stated = [stated_facts(text) for text in texts]
    true = [scene.facts() for scene in scenes]
    right = [len(said & facts) for said, facts in zip(stated, true, strict=True)]
    return {
        "truth": ratio_score(right, [len(said) for said in stated]),
        "completeness": ratio_score(right, [len(facts) for facts in true]),
    }


def repetition_scores(texts: Sequence[str]) -> dict[str, Score]:
    """`repetition` is the share of a text's three-word runs that it has used before."""
    sentences = [[tuple(split_words(s)) for s in split_sentences(text)] for text in texts]
    trigrams = [[s[at : at + 3] for s in text for at in range(len(s) - 2)] for text in sentences]
    repeated = [len(runs) - len(set(runs)) for runs in trigrams]
    return {
        "repetition": ratio_score(repeated, [len(runs) for runs in trigrams]),
        "distinct_sentences": mean_score([len(set(text)) for text in sentences]),
        "words": mean_score([sum(map(len, text)) for text in sentences]),
    }
