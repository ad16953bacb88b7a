"""Questions about paragraphs that only the drawn scenes can answer."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor
from torchvision.ops import box_iou

from paragen_lite.data.records import Example
from paragen_lite.data.scenes.checker import read_facts, stated_facts
from paragen_lite.data.text import split_words
from paragen_lite.metrics.intervals import Score, ratio_score
from paragen_lite.metrics.regions import FOUND_OVERLAP


def later_sentence_scores(texts: Sequence[str]) -> dict[str, Score]:
    """Of the sentences after the first: those in the scenes' grammar that are no repeat.

    `well_formed_new` asks for other words than any earlier sentence has. `well_formed_new_fact`
    is stricter, and asks for a fact, true or false, that none of them states.
    """
    counts = []
    for readings in map(read_facts, texts):
        words = [split_words(reading.sentence) for reading in readings]
        formed = [k for k in range(1, len(readings)) if readings[k].kind]
        new = sum(words[k] not in words[:k] for k in formed)
        facts = sum(
            bool(readings[k].facts.difference(*(r.facts for r in readings[:k]))) for k in formed
        )
        counts.append((max(len(readings) - 1, 0), new, facts))
    later, new_words, new_facts = zip(*counts, strict=True)
    return {
        "well_formed_new": ratio_score(new_words, later),
        "well_formed_new_fact": ratio_score(new_facts, later),
    }


def facts_beside_reference(texts: Sequence[str], examples: Sequence[Example]) -> Score:
    """The true facts stated, over the number that a reference paragraph states."""

    def true_facts(text: str, example: Example) -> int:
        return len(stated_facts(text) & example.scene.facts())

    theirs = [sum(true_facts(p, e) for p in e.paragraphs) / len(e.paragraphs) for e in examples]
    return ratio_score(list(map(true_facts, texts, examples)), theirs)


def attention_scores(
    texts: Sequence[str],
    examples: Sequence[Example],
    boxes: Sequence[Float[Tensor, "regions 4"]],
    attention: Sequence[Float[Tensor, "sentences regions"]],
) -> dict[str, Score]:
    """Of the sentences about a thing: how often the most attended box is on that thing.

    To name a thing that is not there is a miss. Chance is a box drawn at random.
    """
    counts = []
    for text, example, own, weights in zip(texts, examples, boxes, attention, strict=True):
        things = example.scene.things
        overlaps = box_iou(torch.tensor([thing.box for thing in things]), own) >= FOUND_OVERLAP
        on = {thing.kind: row for thing, row in zip(things, overlaps, strict=True)}
        named = [
            (r.subject, a) for r, a in zip(read_facts(text), weights, strict=False) if r.subject
        ]
        hits = sum(bool(on[kind][a.argmax()]) for kind, a in named if kind in on)
        chance = sum(float(on[kind].float().mean()) for kind, _ in named if kind in on)
        counts.append((len(named), hits, chance))
    sentences, all_hits, chances = zip(*counts, strict=True)
    return {
        "attention_on_thing": ratio_score(all_hits, sentences),
        "attention_by_chance": ratio_score(chances, sentences),
    }
