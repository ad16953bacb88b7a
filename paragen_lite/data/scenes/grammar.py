"""The scenes' language. The writer fills these forms, and the checker reads them back."""

from paragen_lite.data.scenes.world import COLOURS, KINDS

# For each slot: a meaning, and the ways to say it.
WORDS: dict[str, dict[str, tuple[str, ...]]] = {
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
