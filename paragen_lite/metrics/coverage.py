"""How much a text covers and repeats, and how much of a drawn scene its regions cover."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxtyping import Float

from paragen_lite.data.records import Example
from paragen_lite.data.scene_text import MEANINGS
from paragen_lite.data.scenes import Thing
from paragen_lite.data.tagger import tag_words
from paragen_lite.metrics.intervals import Score, mean_score, ratio_score
from paragen_lite.text import split_sentences, split_words

if TYPE_CHECKING:
    from torch import Tensor

    from paragen_lite.regions.extraction import RegionSet

# TOMS section 4.1: entities, actions and attributes.
INSTANCE_TAGS = {
    *("NN", "NNP", "NNPS", "NNS", "PRP"),
    *("VB", "VBD", "VBG", "VBN", "VBP", "VBZ"),
    *("JJ", "JJR", "JJS"),
}
FOUND_OVERLAP = 0.5


def instances(*texts: str) -> set[str]:
    sentences = (sentence for text in texts for sentence in split_sentences(text))
    return {word for s in sentences for word, tag in tag_words(s) if tag in INSTANCE_TAGS}


def instance_coverage(texts: Sequence[str], references: Sequence[Sequence[str]]) -> Score:
    """The share of the references' instances that the text has too, averaged over pictures."""
    wanted = (instances(*written) for written in references)
    pairs = zip(map(instances, texts), wanted, strict=True)
    return mean_score([len(said & want) / max(len(want), 1) for said, want in pairs])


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


def thing_overlaps(
    things: Sequence[Thing], boxes: "Float[Tensor, 'regions 4']"
) -> "Float[Tensor, 'things regions']":
    """The intersection over union of each thing's true box with each of these."""
    import torch  # here, so that `score` does not wait for it
    from torchvision.ops import box_iou

    return box_iou(torch.tensor([thing.box for thing in things]), boxes)


def phrase_fits(phrase: str, thing: Thing) -> bool:
    """The phrase names the thing's kind, and any colour or size in it is right too."""
    said = {
        (slot, MEANINGS[slot][word])
        for word in phrase.split()
        for slot in ("kind", "colour", "size")
        if word in MEANINGS[slot]
    }
    true = {("kind", thing.kind), ("colour", thing.colour), ("size", thing.size)}
    return ("kind", thing.kind) in said and said <= true


def named_things(regions: "RegionSet", example: Example) -> list[tuple[Thing, str]]:
    """Each thing that some box found, with the phrase of the box that overlaps it most."""
    things = example.scene.things
    overlap = thing_overlaps(things, regions[example].boxes)
    phrases = regions.phrases(example)
    best = zip(things, *overlap.max(1), strict=True)
    return [(thing, phrases[box]) for thing, share, box in best if share >= FOUND_OVERLAP]


def region_scores(regions: "RegionSet", examples: Sequence[Example]) -> dict[str, Score]:
    named = [named_things(regions, example) for example in examples]
    found = [len(pairs) for pairs in named]
    fitting = [[(t, phrase) for t, phrase in pairs if phrase_fits(phrase, t)] for pairs in named]
    coloured = [sum(thing.colour in phrase.split() for thing, phrase in f) for f in fitting]
    return {
        "box_recall": ratio_score(found, [len(example.scene.things) for example in examples]),
        "box_precision": ratio_score(found, [len(regions[e].boxes) - 1 for e in examples]),
        "phrase_accuracy": ratio_score([len(pairs) for pairs in fitting], found),
        "phrase_has_colour": ratio_score(coloured, found),
    }
