"""Short films in which the things of a scene enter, move, meet and leave, and their language."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from paragen_lite.data.scene_text import WORDS as SCENE_WORDS
from paragen_lite.data.scene_text import Parser, Words, read_noun_phrase
from paragen_lite.data.scenes import COLOURS, FLYING, SETTINGS, WEATHERS, Fact, Scene, Thing
from paragen_lite.text import join_words, split_sentences, split_words

MOVING = ("dog", "cat", "car", "ball", *FLYING)
SPEEDS = {"slow": 0.22, "fast": 0.6}  # widths of the picture a second
MAX_SECONDS = 8
_WAY = (0.25, 0.55)  # the shortest and the longest, in widths of the picture
# A partner is seldom within reach, and a thing that has left does nothing more.
_ODDS = {"enters": 3, "moves": 1, "meets": 12, "leaves": 1}
_APART = 0.12  # two things that do not meet keep this gap, so that a meeting is plain to see


@dataclass(frozen=True)
class Event:
    """One thing slides across, at an even speed, while the others keep still."""

    action: str
    kind: str
    start: float  # in seconds
    from_x: float
    to_x: float
    speed: str
    other: str | None = None  # the kind that it meets

    @property
    def end(self) -> float:
        return self.start + abs(self.to_x - self.from_x) / SPEEDS[self.speed]

    @property
    def direction(self) -> str:
        return "right" if self.to_x > self.from_x else "left"

    @property
    def fact(self) -> Fact:
        return (self.action, self.kind, *([self.other] if self.other else []))


@dataclass(frozen=True)
class Clip:
    opening: Scene  # a thing that enters later waits outside the picture
    events: tuple[Event, ...]  # no thing has an action twice, so a sentence names one event
    seconds: int

    def things_at(self, time: float) -> list[Thing]:
        things = {thing.kind: thing for thing in self.opening.things}
        for event in self.events:
            if time > event.start:
                done = min((time - event.start) / (event.end - event.start), 1)
                x = event.from_x + done * (event.to_x - event.from_x)
                things[event.kind] = replace(things[event.kind], x=x)
        return list(things.values())

    def facts(self) -> set[Fact]:
        """Everything that the clips' language can truly say, apart from the order."""
        facts: set[Fact] = {("setting", self.opening.setting), ("weather", self.opening.weather)}
        for thing in self.opening.things:
            facts |= {("present", thing.kind), ("colour", thing.kind, thing.colour)}
            facts.add(("size", thing.kind, thing.size))
        for event in self.events:
            facts |= {event.fact, ("speed", *event.fact, event.speed)}
            facts.add(("direction", *event.fact, event.direction))
        return facts


def in_view(thing: Thing) -> bool:
    return 0 < thing.x < 1


def invent_clip(random: Random, avoid: frozenset[tuple[str, str]] = frozenset()) -> Clip:
    """Two or three things and three to five events, with no (kind, colour) from `avoid`."""
    setting, weather = random.choice(SETTINGS), random.choice(WEATHERS)
    cast, count = random.choice([2, 3, 3]), random.choice([3, 4, 5])
    while True:
        things = [_invent_thing(random, kind) for kind in random.sample(MOVING, cast)]
        if any((t.kind, t.colour) in avoid or not _has_room(t, t.x, things) for t in things):
            continue
        events = _invent_events(random, things, count)
        named = {kind for event in events for kind in (event.kind, event.other)}
        if events and all(in_view(thing) or thing.kind in named for thing in things):
            opening = Scene(setting, weather, tuple(things), random.randrange(10**6))
            return Clip(opening, tuple(events), math.ceil(events[-1].end))


def _invent_thing(random: Random, kind: str) -> Thing:
    """It faces either way, wherever it will go: else one frame would give its direction away."""
    width = round(random.uniform(0.17, 0.21), 3)
    x = random.uniform(width / 2, 1 - width / 2)
    if random.random() < 0.4:
        x = _out_of_sight(width, random.random() < 0.5)
    y = random.uniform(0.15, 0.3) if kind in FLYING else random.uniform(0.74, 0.86)
    colour, mirrored = random.choice(COLOURS[kind]), random.random() < 0.5
    return Thing(kind, colour, "small", round(x, 3), round(y, 3), width, mirrored)


def _out_of_sight(width: float, left: bool) -> float:
    """The x at which a thing has just left the picture."""
    return -width / 2 - 0.01 if left else 1 + width / 2 + 0.01


def _invent_events(random: Random, opening: list[Thing], count: int) -> list[Event]:
    """None at all, if so many find no room or no time."""
    things, events = {thing.kind: thing for thing in opening}, list[Event]()
    while len(events) < count:
        done = {(event.kind, event.action) for event in events}
        options = [
            (action, thing, round(x, 3), other)
            for thing in things.values()
            for action, x, other in _ways(random, thing, list(things.values()))
            if not done & {(thing.kind, action), (thing.kind, "leaves")}
        ]
        if not options:
            return []
        ((action, thing, x, other),) = random.choices(options, [_ODDS[o[0]] for o in options])
        start = round((events[-1].end if events else 0) + random.uniform(0.1, 0.4), 2)
        speed = random.choice(list(SPEEDS))
        events.append(Event(action, thing.kind, start, thing.x, x, speed, other))
        things[thing.kind] = replace(thing, x=x)
    return events if events[-1].end <= MAX_SECONDS else []


def _ways(
    random: Random, thing: Thing, things: list[Thing]
) -> Iterator[tuple[str, float, str | None]]:
    """What it could do now: an action, where that ends, and whom it meets there."""
    half = thing.width / 2
    for sign in (-1, 1):
        x = thing.x + sign * random.uniform(*_WAY)
        if half < x < 1 - half and _has_room(thing, x, things):
            yield "moves" if in_view(thing) else "enters", x, None
    if not in_view(thing):
        return
    ends: dict[Thing | None, float] = {None: _out_of_sight(thing.width, left=thing.x < 0.5)}
    for other in _neighbours(thing, things):
        ends[other] = other.x + math.copysign(half + other.width / 2, thing.x - other.x)
    for met, x in ends.items():
        bystanders = [other for other in things if other is not met]
        if _WAY[0] <= abs(x - thing.x) <= _WAY[1] and _has_room(thing, x, bystanders):
            yield ("meets", x, met.kind) if met else ("leaves", x, None)


def _neighbours(thing: Thing, things: list[Thing]) -> list[Thing]:
    """The others in view at its own height."""
    return [t for t in things if t is not thing and t.flying == thing.flying and in_view(t)]


def _has_room(thing: Thing, x: float, things: list[Thing]) -> bool:
    """To go to x, without passing a neighbour, or stopping close to one."""
    return all(
        (other.x > x) == (other.x > thing.x)
        and abs(other.x - x) > (thing.width + other.width) / 2 + _APART
        for other in _neighbours(thing, things)
    )


# The clips' language. `paragraph` fills these forms, and `read_events` reads them back.
WORDS: Words = {
    "setting": SCENE_WORDS["setting"],
    "weather": SCENE_WORDS["weather"],
    "speed": {"slow": ("slowly", "gently"), "fast": ("quickly", "swiftly")},
    "direction": {"left": ("to the left",), "right": ("to the right",)},
    "origin": {"left": ("from the right",), "right": ("from the left",)},  # by its direction
}
LINKS = ("then", "next", "after that")  # may begin any event's sentence

# Every event has its speed, so no model can raise its truth by leaving that out.
FORMS: dict[str, tuple[str, ...]] = {
    "setting": (
        "the video shows {setting} {weather}",
        "the clip shows {setting} {weather}",
        "we see {setting} {weather}",
    ),
    "enters": ("{subject} enters {speed} {origin}", "{subject} {speed} comes in {origin}"),
    "moves": ("{subject} moves {speed} {direction}", "{subject} {speed} slides {direction}"),
    "meets": (
        "{subject} goes {speed} {direction} and meets {other}",
        "{subject} {speed} comes {origin} and joins {other}",
    ),
    "leaves": ("{subject} leaves {speed} {direction}", "{subject} {speed} goes out {direction}"),
}


def paragraph(clip: Clip, random: Random) -> str:
    """A true paragraph: the setting, and then each event in its order."""
    colours = {thing.kind: thing.colour for thing in clip.opening.things}
    told: set[str] = set()

    def name(kind: str) -> str:
        noun = random.choice(SCENE_WORDS["kind"][kind])
        if kind in told:
            return f"the {noun}"
        told.add(kind)
        return f"{'an' if colours[kind][0] in 'aeiou' else 'a'} {colours[kind]} {noun}"

    def fill(form: str, meanings: dict[str, str], **names: str) -> str:
        said = {slot: random.choice(WORDS[slot][meaning]) for slot, meaning in meanings.items()}
        return random.choice(FORMS[form]).format(**said, **names)

    place = {"setting": clip.opening.setting, "weather": clip.opening.weather}
    sentences, last = [fill("setting", place)], None
    for event in clip.events:
        just_named = event.kind == last and random.random() < 0.5
        names = {"subject": "it" if just_named else name(event.kind)}
        if event.other:
            names["other"] = name(event.other)
        motion = {"speed": event.speed, "direction": event.direction, "origin": event.direction}
        link = random.choice(LINKS) if last and random.random() < 0.6 else ""
        sentences.append(f"{link} {fill(event.action, motion, **names)}")
        last = event.kind
    return " ".join(join_words(sentence.split()) for sentence in sentences)


_LINK = f"(?:(?:{'|'.join(LINKS)}) )?"
_LINKED_FORMS = {kind: [_LINK + form for form in FORMS[kind]] for kind in FORMS}
_PARSER = Parser(WORDS, _LINKED_FORMS | {"setting": FORMS["setting"]})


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
    kind, said, meant = _PARSER.parse(words)
    if kind is None or ("it" in said.values() and not antecedent):
        unreadable: frozenset[Fact] = frozenset({("unreadable", words)})
        return Telling(sentence, unreadable, unreadable)
    if kind == "setting":
        return Telling(sentence, frozenset(meant.items()))
    named = [read_noun_phrase(said[s], antecedent) for s in ("subject", "other") if s in said]
    event = (kind, *(thing for thing, _ in named))
    direction = meant.get("direction") or meant["origin"]
    motion = frozenset({("speed", *event, meant["speed"]), ("direction", *event, direction)})
    return Telling(sentence, motion.union([event], *(facts for _, facts in named)), motion, event)
