"""Reading a text about a clip back into the events that it tells."""

import re
from dataclasses import dataclass

from paragen_lite.data.clips.grammar import FORMS, LINKS, WORDS
from paragen_lite.data.scenes.checker import NOUN_PHRASE, read_noun_phrase
from paragen_lite.data.scenes.world import Fact
from paragen_lite.data.text import split_sentences, split_words

_MEANINGS = {
    slot: {said: meaning for meaning, ways in choices.items() for said in ways}
    for slot, choices in WORDS.items()
}
_ANY = {slot: "|".join(ways) for slot, ways in _MEANINGS.items()}
_SLOTS = {
    slot: f"(?P<{slot}>{pattern})"
    for slot, pattern in (_ANY | {"subject": NOUN_PHRASE, "other": NOUN_PHRASE}).items()
}
_LINK = f"(?:(?:{'|'.join(LINKS)}) )?"
_PATTERNS = [
    (kind, re.compile(_LINK * (kind != "setting") + form.format(**_SLOTS)))
    for kind in FORMS
    for form in FORMS[kind]
]


@dataclass(frozen=True)
class Telling:
    """A sentence outside the grammar states one fact, of motion, that no clip holds."""

    sentence: str
    facts: frozenset[Fact]
    motion: frozenset[Fact] = frozenset()  # those of its facts that no single frame shows
    event: Fact | None = None


def read_events(text: str) -> list[Telling]:
    """One telling for each sentence. "It" is the subject of the sentence before."""
    tellings: list[Telling] = []
    for sentence in split_sentences(text):
        before = tellings[-1].event if tellings else None
        tellings.append(_read_sentence(sentence, before[1] if before else ""))
    return tellings


def _read_sentence(sentence: str, antecedent: str) -> Telling:
    words = " ".join(split_words(sentence))
    matches = ((kind, pattern.fullmatch(words)) for kind, pattern in _PATTERNS)
    kind, said = next(((kind, m.groupdict()) for kind, m in matches if m), (None, {}))
    if kind is None or ("it" in said.values() and not antecedent):
        unreadable: frozenset[Fact] = frozenset({("unreadable", words)})
        return Telling(sentence, unreadable, unreadable)
    meant = {slot: _MEANINGS[slot][said[slot]] for slot in said if slot in _MEANINGS}
    if kind == "setting":
        return Telling(sentence, frozenset(meant.items()))
    named = [read_noun_phrase(said[s], antecedent) for s in ("subject", "other") if s in said]
    event = (kind, *(thing for thing, _ in named))
    direction = meant.get("direction") or meant["origin"]
    motion = frozenset({("speed", *event, meant["speed"]), ("direction", *event, direction)})
    return Telling(sentence, motion.union([event], *(facts for _, facts in named)), motion, event)
