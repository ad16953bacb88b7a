"""Reading a text about a scene back into the facts that it states."""

import re
from dataclasses import dataclass
from functools import lru_cache

from paragen_lite.data.scenes.grammar import FORMS, WORDS
from paragen_lite.data.scenes.world import FLYING, Fact, relation_fact
from paragen_lite.data.text import split_sentences, split_words

MEANINGS = {
    slot: {said: meaning for meaning, ways in choices.items() for said in ways}
    for slot, choices in WORDS.items()
}
_ANY = {slot: "|".join(ways) for slot, ways in MEANINGS.items()}
NOUN_PHRASE = "it|(?:an?|the)(?: (?:{size}))?(?: (?:{colour}))? (?:{kind})".format(**_ANY)
_SLOTS = {
    slot: f"(?P<{slot}>{pattern})"
    for slot, pattern in (_ANY | {"subject": NOUN_PHRASE, "other": NOUN_PHRASE}).items()
}
_PATTERNS = [(kind, re.compile(form.format(**_SLOTS))) for kind in FORMS for form in FORMS[kind]]


@dataclass(frozen=True)
class Reading:
    """A sentence outside the grammar has no kind, and states one fact that no scene holds."""

    sentence: str
    kind: str | None
    facts: frozenset[Fact]
    subject: str | None = None  # the kind of thing that it is about


def read_facts(text: str) -> list[Reading]:
    """One reading for each sentence. "It" is the subject of the sentence before."""
    readings: list[Reading] = []
    for sentence in split_sentences(text):
        readings.append(_read_sentence(sentence, readings[-1].subject if readings else None))
    return readings


def stated_facts(text: str) -> set[Fact]:
    return {fact for reading in read_facts(text) for fact in reading.facts}


@lru_cache(maxsize=50_000)
def _read_sentence(sentence: str, antecedent: str | None) -> Reading:
    words = " ".join(split_words(sentence))
    unreadable = Reading(sentence, None, frozenset({("unreadable", words)}))
    matches = ((kind, pattern.fullmatch(words)) for kind, pattern in _PATTERNS)
    kind, said = next(((kind, m.groupdict()) for kind, m in matches if m), (None, {}))
    if kind is None or ("it" in said.values() and antecedent is None):
        return unreadable
    meant = {slot: MEANINGS[slot][said[slot]] for slot in said if slot in MEANINGS}
    if "subject" not in said:
        return Reading(sentence, kind, frozenset(meant.items()))
    subject, facts = read_noun_phrase(said["subject"], antecedent or "")
    if "verb" in meant and (meant["verb"] == "sky") != (subject in FLYING):
        return unreadable  # "a house flies"
    facts |= {(slot, subject, meant[slot]) for slot in ("colour", "size", "side") if slot in meant}
    if "other" in said:
        other, more = read_noun_phrase(said["other"], antecedent or "")
        facts |= more | {relation_fact(meant["relation"], subject, other)}
    return Reading(sentence, kind, frozenset(facts), subject)


def read_noun_phrase(phrase: str, antecedent: str) -> tuple[str, set[Fact]]:
    if phrase == "it":
        return antecedent, set()
    *adjectives, noun = phrase.split()[1:]
    thing = MEANINGS["kind"][noun]
    facts: set[Fact] = {("present", thing)}
    for slot in ("size", "colour"):
        facts |= {(slot, thing, MEANINGS[slot][w]) for w in adjectives if w in MEANINGS[slot]}
    return thing, facts
