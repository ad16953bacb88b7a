"""Questions about a text that only the drawn scenes and clips, whose truth is known, can answer."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING

from jaxtyping import Float

from paragen_lite.data.clips import Clip, read_events
from paragen_lite.data.records import Example
from paragen_lite.data.scene_text import read_facts, stated_facts
from paragen_lite.data.scenes import Scene
from paragen_lite.metrics.coverage import FOUND_OVERLAP, thing_overlaps
from paragen_lite.metrics.intervals import Score, ratio_score
from paragen_lite.text import split_words

if TYPE_CHECKING:  # `score` must not wait for PyTorch
    from torch import Tensor


def fact_scores(texts: Sequence[str], scenes: Sequence[Scene]) -> dict[str, Score]:
    """`truth`: stated facts that are true. `completeness`: true facts that are stated."""
    stated = [stated_facts(text) for text in texts]
    true = [scene.facts() for scene in scenes]
    right = [len(said & facts) for said, facts in zip(stated, true, strict=True)]
    return {
        "truth": ratio_score(right, [len(said) for said in stated]),
        "completeness": ratio_score(right, [len(facts) for facts in true]),
    }


def true_sentences(texts: Sequence[str], scenes: Sequence[Scene]) -> Score:
    """The share of the sentences that have no false fact."""
    pairs = zip(texts, (scene.facts() for scene in scenes), strict=True)
    marks = [[reading.facts <= true for reading in read_facts(text)] for text, true in pairs]
    return ratio_score(list(map(sum, marks)), list(map(len, marks)))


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
    boxes: Sequence["Float[Tensor, 'regions 4']"],
    attention: Sequence["Float[Tensor, 'sentences regions']"],
) -> dict[str, Score]:
    """Of the sentences about a thing: how often the most attended box is on that thing.

    To name a thing that is not there is a miss. Chance is a box drawn at random.
    """
    counts = []
    for text, example, own, weights in zip(texts, examples, boxes, attention, strict=True):
        things = example.scene.things
        overlaps = thing_overlaps(things, own) >= FOUND_OVERLAP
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


def event_scores(texts: Sequence[str], clips: Sequence[Clip]) -> dict[str, Score]:
    """Shares of the stated facts, of the clips' events, and of the pairs among those told.

    The speed and direction of an event that did not happen are false. An event that is told
    twice stands where it is told first. "speed" and "direction" ask of the true events only, so
    a guess gets half of them.
    """
    counts: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for text, clip in zip(texts, clips, strict=True):
        tellings, true = read_events(text), clip.facts()
        stated = {fact for telling in tellings for fact in telling.facts}
        motion = {fact for telling in tellings for fact in telling.motion}
        places = {event.fact: place for place, event in enumerate(clip.events)}
        told = dict.fromkeys(places[t.event] for t in tellings if t.event and t.event in places)
        pairs = [first < second for first, second in combinations(told, 2)]
        counts["truth"].append((len(stated & true), len(stated)))
        counts["motion_truth"].append((len(motion & true), len(motion)))
        counts["events_told"].append((len(told), len(places)))
        counts["events_in_order"].append((sum(pairs), len(pairs)))
        for kind in ("speed", "direction"):
            said = {fact for fact in motion if fact[0] == kind and fact[1:-1] in places}
            counts[kind].append((len(said & true), len(said)))
    return {name: ratio_score(*zip(*rows, strict=True)) for name, rows in counts.items()}
