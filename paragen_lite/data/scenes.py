"""What a drawn scene holds, how one is made up, and what is true of it."""

from dataclasses import dataclass
from itertools import permutations
from random import Random

SETTINGS = ("meadow", "beach", "snow", "street", "desert")
WEATHERS = ("sunny", "cloudy", "rainy", "night")
SIZES = ("small", "big")
SIDES = ("left", "middle", "right")

_PAINT = ("red", "orange", "yellow", "green", "blue", "purple", "white", "black")
_FUR = ("brown", "black", "white", "orange")
COLOURS = {
    "dog": _FUR,
    "cat": _FUR,
    "tree": ("green", "yellow", "orange", "red"),
    "flower": ("red", "yellow", "blue", "purple", "white"),
    "house": _PAINT,
    "car": _PAINT,
    "tent": _PAINT,
    "ball": _PAINT,
    "bird": ("red", "yellow", "blue", "white", "black", "brown"),
    "kite": _PAINT,
    "balloon": _PAINT,
    "plane": _PAINT,
}
KINDS = tuple(COLOURS)
FLYING = ("bird", "kite", "balloon", "plane")
# These things are twice as likely in their setting, so that a captioner has a prior to misuse.
AT_HOME = {
    "meadow": ("tree", "flower", "dog", "bird"),
    "beach": ("ball", "kite", "dog"),
    "snow": ("house", "tree"),
    "street": ("car", "house", "cat"),
    "desert": ("tent", "balloon", "plane"),
}
# No training picture holds these. Validation and test pictures may.
UNSEEN = frozenset(
    [("dog", "white"), ("tree", "red"), ("house", "purple"), ("car", "green"),
     ("tent", "blue"), ("ball", "orange"), ("kite", "yellow"), ("plane", "red")]
)  # fmt: skip

Fact = tuple[str, ...]


@dataclass(frozen=True)
class Thing:
    kind: str
    colour: str
    size: str
    x: float  # the centre and the width, as shares of the picture; y grows downwards
    y: float
    width: float
    mirrored: bool

    @property
    def box(self) -> tuple[float, float, float, float]:
        half = self.width / 2
        return self.x - half, self.y - half, self.x + half, self.y + half

    @property
    def side(self) -> str:
        return SIDES[int(self.x * 3)]

    @property
    def flying(self) -> bool:
        return self.kind in FLYING


@dataclass(frozen=True)
class Scene:
    setting: str
    weather: str
    things: tuple[Thing, ...]  # each kind at most once, so "the dog" is never ambiguous
    seed: int  # places the clouds, stars and grass, about which nothing is said

    def facts(self) -> set[Fact]:
        """Everything that the scenes' language can truly say about this picture."""
        facts: set[Fact] = {("setting", self.setting), ("weather", self.weather)}
        facts.add(("count", str(len(self.things))))
        for thing in self.things:
            facts |= {
                ("present", thing.kind),
                ("colour", thing.kind, thing.colour),
                ("size", thing.kind, thing.size),
                ("side", thing.kind, thing.side),
            }
        for first, second in permutations(self.things, 2):
            facts |= {relation_fact(r, first.kind, second.kind) for r in relations(first, second)}
        return facts


def relations(first: Thing, second: Thing) -> list[str]:
    """Each relation r for which "first is r second" holds."""
    across = second.x - first.x
    gap = abs(across) - (first.width + second.width) / 2
    holds = {
        "left of": across > 0.15,
        "right of": across < -0.15,
        "above": gap < 0 and first.flying and not second.flying,
        "below": gap < 0 and second.flying and not first.flying,
        "next to": gap < 0.1 and first.flying == second.flying,
    }
    return [relation for relation, true in holds.items() if true and first != second]


def relation_fact(relation: str, first: str, second: str) -> Fact:
    """One spelling for a fact that can be said in two directions."""
    if relation == "next to":
        return (relation, *sorted([first, second]))
    converse = {"right of": "left of", "below": "above"}
    if relation in converse:
        return (converse[relation], second, first)
    return (relation, first, second)


def invent_scene(random: Random, avoid: frozenset[tuple[str, str]] = frozenset()) -> Scene:
    """A scene of two to six things, none with a (kind, colour) from `avoid`."""
    setting, weather = random.choice(SETTINGS), random.choice(WEATHERS)
    weights = [2 if kind in AT_HOME[setting] else 1 for kind in KINDS]
    count = random.choice([2, 3, 3, 4, 4, 5, 6])
    while True:  # an unlucky layout can leave no room for the last thing
        things: list[Thing] = []
        for kind in random.choices(KINDS, weights, k=60):
            thing = _invent_thing(random, kind)
            if (kind, thing.colour) not in avoid and _fits(thing, things):
                things.append(thing)
            if len(things) == count:
                return Scene(setting, weather, tuple(things), random.randrange(10**6))


def _invent_thing(random: Random, kind: str) -> Thing:
    size = random.choice(SIZES)
    width = random.uniform(0.17, 0.21) if size == "small" else random.uniform(0.29, 0.35)
    x = random.uniform(width / 2, 1 - width / 2)
    y = random.uniform(width / 2, 0.46 - width / 2)
    if kind not in FLYING:
        y = random.uniform(0.80, 0.97) - width / 2
    colour, mirrored = random.choice(COLOURS[kind]), random.random() < 0.5
    return Thing(kind, colour, size, round(x, 3), round(y, 3), round(width, 3), mirrored)


def _fits(thing: Thing, others: list[Thing]) -> bool:
    clearly_on_one_side = min(abs(thing.x - 1 / 3), abs(thing.x - 2 / 3)) > 0.03
    return clearly_on_one_side and all(
        thing.kind != other.kind
        and (
            thing.flying != other.flying
            or abs(thing.x - other.x) > 0.45 * (thing.width + other.width)
        )
        for other in others
    )
