"""A true paragraph for a clip: the setting, and then each event in its order."""

from random import Random

from paragen_lite.data.clips.grammar import FORMS, LINKS, WORDS
from paragen_lite.data.clips.world import Clip
from paragen_lite.data.scenes.grammar import WORDS as SCENE_WORDS
from paragen_lite.data.text import join_words


def paragraph(clip: Clip, random: Random) -> str:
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
