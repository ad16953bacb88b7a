"""The clips' language. The writer fills these forms, and the checker reads them back."""

from paragen_lite.data.scenes.grammar import WORDS as SCENE_WORDS

# For each slot: a meaning, and the ways to say it.
WORDS: dict[str, dict[str, tuple[str, ...]]] = {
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
