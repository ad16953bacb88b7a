"""The scenes' language: its grammar, a writer of true texts, and a checker that reads them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from paragen_lite.data.scenes import (
    COLOURS,
    FLYING,
    KINDS,
    Fact,
    Scene,
    Thing,
    relation_fact,
    relations,
)
from paragen_lite.text import join_words, split_sentences, split_words

Words = dict[str, dict[str, tuple[str, ...]]]  # for each slot: a meaning, and the ways to say it
WORDS: Words = {
    "setting": {
        "meadow": ("a meadow", "a grassy field"),
        "beach": ("a beach", "the seaside"),
        "snow": ("a snowy field", "a winter landscape"),
        "street": ("a street", "a road"),
        "desert": ("a desert", "some dunes"),
    },
    "weather": {
        "sunny": ("on a sunny day", "in the sunshine"),
        "cloudy": ("on a cloudy day", "under the clouds"),
        "rainy": ("on a rainy day", "in the rain"),
        "night": ("at night", "under the stars"),
    },
    "count": {"2": ("two",), "3": ("three",), "4": ("four",), "5": ("five",), "6": ("six",)},
    "kind": {kind: (kind,) for kind in KINDS}
    | {"house": ("house", "cottage"), "plane": ("plane", "airplane"), "dog": ("dog", "hound")},
    "colour": {colour: (colour,) for palette in COLOURS.values() for colour in palette},
    "size": {"small": ("small", "little"), "big": ("big", "large")},
    "side": {
        "left": ("on the left", "on the left side"),
        "middle": ("in the middle", "in the center"),
        "right": ("on the right", "on the right side"),
    },
    "relation": {
        "left of": ("to the left of",),
        "right of": ("to the right of",),
        "above": ("above", "over"),
        "below": ("below", "beneath"),
        "next to": ("next to", "beside", "close to"),
    },
    "verb": {"sky": ("flies", "floats"), "ground": ("stands", "sits")},
}

# The five kinds of sentence. {subject} and {other} are noun phrases: "a small red kite", "it".
FORMS: dict[str, tuple[str, ...]] = {
    "setting": (
        "this is {setting} {weather}",
        "the picture shows {setting} {weather}",
        "we see {setting} {weather}",
        "this is a view of {setting}",
    ),
    "count": (
        "there are {count} things in the scene",
        "{count} things can be seen here",
        "the scene holds {count} objects",
    ),
    "look": (
        "{subject} is {colour}",
        "{subject} is {size} and {colour}",
        "{subject} looks {size}",
        "{subject} is {colour} in color",
    ),
    "place": (
        "there is {subject} {side}",
        "{side} there is {subject}",
        "{subject} {verb} {side}",
        "{subject} is {side}",
    ),
    "relation": (
        "{subject} is {relation} {other}",
        "{subject} {verb} {relation} {other}",
        "{relation} {other} there is {subject}",
    ),
}


class Writer:
    """Writes true captions and paragraphs for a scene."""

    def __init__(self, scene: Scene, random: Random) -> None:
        self.scene, self.random = scene, random

    def caption(self) -> str:
        """One sentence that stands alone. Like people, the writer favours the big things."""
        things = self.scene.things
        (kind,) = self.random.choices(list(FORMS), weights=[3, 1, 3, 4, 4])
        (thing,) = self.random.choices(things, weights=[thing.width**2 for thing in things])
        others = [other for other in things if relations(thing, other)]
        if kind in ("setting", "count"):
            return self._sentence(kind)
        if kind == "look":
            return self._sentence(kind, thing, f"the {self._say('kind', thing.kind)}")
        if kind == "relation" and others:
            other = self.random.choice(others)
            return self._relate(thing, self._introduce(thing), other, self._introduce(other))
        return self._sentence("place", thing, self._introduce(thing))

    def paragraph(self) -> str:
        """The setting, perhaps a count, then the things: big before small, left before right."""
        sentences = [self._sentence("setting")]
        if self.random.random() < 0.3:
            sentences.append(self._sentence("count"))
        told: list[Thing] = []
        for thing in sorted(self.scene.things, key=lambda thing: (thing.size != "big", thing.x)):
            look_follows = len(sentences) < 5 and self.random.random() < 0.3
            subject = self._introduce(thing, bare=look_follows)
            anchors = [other for other in told if relations(thing, other)]
            if anchors and self.random.random() < 0.65:
                other = min(anchors, key=lambda other: abs(other.x - thing.x))
                just_named = other is told[-1] and self.random.random() < 0.4
                name = "it" if just_named else f"the {self._say('kind', other.kind)}"
                sentences.append(self._relate(thing, subject, other, name))
            else:
                sentences.append(self._sentence("place", thing, subject))
            if look_follows:
                sentences.append(self._sentence("look", thing, "it"))
            told.append(thing)
        return " ".join(sentences[:6])

    def region_phrase(self, thing: Thing | None) -> str:
        """A few words for one thing, or for the whole picture."""
        if thing:
            return self._introduce(thing)
        return (
            f"{self._say('setting', self.scene.setting)} {self._say('weather', self.scene.weather)}"
        )

    def _say(self, slot: str, meaning: str) -> str:
        return self.random.choice(WORDS[slot][meaning])

    def _introduce(self, thing: Thing, bare: bool = False) -> str:
        size = [self._say("size", thing.size)] if self.random.random() < 0.5 else []
        colour = [thing.colour] if self.random.random() < 0.85 else []
        name = " ".join([*([] if bare else size + colour), self._say("kind", thing.kind)])
        return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"

    def _relate(self, thing: Thing, subject: str, other: Thing, name: str) -> str:
        relation = self._say("relation", self.random.choice(relations(thing, other)))
        return self._sentence("relation", thing, subject, relation=relation, other=name)

    def _sentence(
        self, kind: str, thing: Thing | None = None, subject: str = "", **slots: str
    ) -> str:
        scene = self.scene
        meanings = {"setting": scene.setting, "weather": scene.weather}
        meanings["count"] = str(len(scene.things))
        if thing:
            meanings |= {"colour": thing.colour, "size": thing.size, "side": thing.side}
            meanings["verb"] = "sky" if thing.flying else "ground"
        slots |= {slot: self._say(slot, meaning) for slot, meaning in meanings.items()}
        return join_words(self.random.choice(FORMS[kind]).format(subject=subject, **slots).split())


def _meanings(words: Words) -> dict[str, dict[str, str]]:
    """For each slot: a way to say something, and what it means."""
    return {
        slot: {said: meaning for meaning, ways in choices.items() for said in ways}
        for slot, choices in words.items()
    }


MEANINGS = _meanings(WORDS)
_NOUN_PHRASE = "it|(?:an?|the)(?: (?:{size}))?(?: (?:{colour}))? (?:{kind})".format(
    **{slot: "|".join(ways) for slot, ways in MEANINGS.items()}
)


class Parser:
    """Finds which of a language's forms a sentence has. The clips' language uses it too."""

    def __init__(self, words: Words, forms: Mapping[str, Sequence[str]]) -> None:
        self._meanings = _meanings(words)
        allowed = {slot: "|".join(ways) for slot, ways in self._meanings.items()}
        allowed |= {"subject": _NOUN_PHRASE, "other": _NOUN_PHRASE}
        slots = {slot: f"(?P<{slot}>{pattern})" for slot, pattern in allowed.items()}
        self._patterns = [
            (kind, re.compile(form.format(**slots))) for kind in forms for form in forms[kind]
        ]

    def parse(self, words: str) -> tuple[str | None, dict[str, str], dict[str, str]]:
        """The kind of sentence (None if no form fits), each slot's words, and their meanings."""
        for kind, pattern in self._patterns:
            if match := pattern.fullmatch(words):
                said, meanings = match.groupdict(), self._meanings
                meant = {slot: meanings[slot][said[slot]] for slot in said if slot in meanings}
                return kind, said, meant
        return None, {}, {}


_PARSER = Parser(WORDS, FORMS)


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
    kind, said, meant = _PARSER.parse(words)
    if kind is None or ("it" in said.values() and antecedent is None):
        return unreadable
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
