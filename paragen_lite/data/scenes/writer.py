"""True captions and paragraphs for a scene."""

from random import Random

from paragen_lite.data.scenes.grammar import FORMS, WORDS
from paragen_lite.data.scenes.world import Scene, Thing, relations
from paragen_lite.data.text import join_words


class Writer:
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
