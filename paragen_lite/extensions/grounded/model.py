"""RTT-GAN's idea on pretrained parts: plan by region, write, check, and stop when all is told."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from PIL import Image

from paragen_lite.extensions.grounded import wording
from paragen_lite.extensions.grounded.plan import (
    CAPTIONS,
    CLEAR,
    Step,
    look,
    plan_regions,
)
from paragen_lite.extensions.grounded.things import (
    WHOLE,
    Sentence,
    Thing,
    detect,
    group,
    place,
    union,
)
from paragen_lite.extensions.grounded.vlm import Ask, View, Vlm
from paragen_lite.metrics.hallucination import ObjectWords

SENTENCE_TOKENS = 22
THERE = 1.5  # the log-odds below which a detail is doubted
WORD_WORTH = 0.2  # in log-odds, or the caption that says least would always win
CAPTION_WORDS = 14  # a longer one nearly always has a false detail
_LISTS = (
    "There {verb} {also}{what} {where}.",
    "{what} can be seen {where}.",
    "{where} {verb} {what}.",
)


class Draft(NamedTuple):
    step: Step
    text: str
    odds: float = -math.inf  # the log-odds that it is true

    @property
    def predicate(self) -> str:
        """What the VLM added to the start that it was given."""
        return self.text.removeprefix(self.step.ask.start).strip()


class Grounded:
    def __init__(self, vlm: Vlm, detector: Any) -> None:
        self.vlm, self.detector, self.words = vlm, detector, ObjectWords()

    def write(
        self, picture: Image.Image, first: str | None = None, whole: View | None = None
    ) -> list[Sentence]:
        """`first` takes the caption's place. `whole` is the picture, if the VLM has seen it."""
        whole = self.vlm.see(picture) if whole is None else whole
        found = group(detect(self.detector, picture))
        things, setting = look(self.vlm, whole, found)
        captions = [] if first else [Step(Ask(whole, *own)) for own in CAPTIONS]
        steps = [*captions, *plan_regions(self.vlm, picture, whole, things), *setting]
        drafts = self.check(self.prune(self.draft(steps)), {thing.name for thing in found})
        opening = first or best_caption(drafts[: len(captions)])
        passed = [draft for draft in drafts[len(captions) :] if draft.odds >= draft.step.least_odds]
        return self.compose(opening, passed, things)

    def draft(self, steps: Sequence[Step]) -> list[Draft]:
        """All at once. What the VLM also says of a thing with no picture is empty, and goes."""
        blind = [step.ask._replace(view=self.vlm.blank) for step in steps if step.thing]
        answers = self.vlm.answer([*(step.ask for step in steps), *blind], SENTENCE_TOKENS, ".")
        guesses, drafts = iter(answers[len(steps) :]), []
        for step, answer in zip(steps, answers, strict=False):
            draft = Draft(step, wording.tidy(answer))
            empty = step.thing and self._is_empty(draft, step.thing, next(guesses))
            gutted = not draft.text.startswith(f"{step.ask.start} ")  # "The floor."
            drafts.append(Draft(step, "") if empty or gutted and not step.is_caption else draft)
        return drafts

    def _is_empty(self, draft: Draft, thing: Thing, blind_guess: str) -> bool:
        said = draft.predicate
        defines = said.startswith(("a ", "an ", "used ")) and not draft.step.asks_for_clothes
        evades = draft.step.asks_for_colour and not wording.begins_with_colour(said)
        circles = thing.name in self.words.classes(said)  # "The oven is next to a stove."
        return defines or evades or circles or not wording.is_new(said, [blind_guess])

    def prune(self, drafts: Sequence[Draft]) -> list[Draft]:
        """Asks about each thing that a draft adds, and cuts it before the first that is doubted.

        A whole sentence with one false detail often passes; the detail alone does so less.
        """
        # Clothes are left out: asked "Is there a blue shirt?", it says no to true ones too.
        pairs = [(d, [] if d.step.asks_for_clothes else wording.claims(d.text)) for d in drafts]
        asks = [Ask(draft.step.ask.view, _is_there(c)) for draft, own in pairs for c, _ in own]
        odds, pruned = iter(self.vlm.log_odds(asks)), []
        for draft, own in pairs:
            doubted = [start for _, start in own if next(odds) < THERE]
            text = wording.cut_back(draft.text[: doubted[0]]) if doubted else draft.text
            needed = draft.step.is_caption and not text  # a paragraph must begin somehow
            pruned.append(draft if needed else draft._replace(text=text))
        return pruned

    def check(self, drafts: Sequence[Draft], seen: Collection[str] | None) -> list[Draft]:
        """Asks whether each is true of its region. An object not `seen` counts against it."""
        written = [draft for draft in drafts if draft.text]
        asks = [Ask(d.step.ask.view, f"{d.text} Is that true of this image?") for d in written]
        odds, checked = iter(self.vlm.log_odds(asks)), []
        for draft in drafts:
            named = self.words.classes(draft.text) - {"orange"}  # which is mostly a colour
            unseen = 0 if seen is None else len(named.difference(seen))
            checked.append(
                draft._replace(odds=next(odds) - CLEAR * unseen) if draft.text else draft
            )
        return checked

    def compose(
        self, opening: str, drafts: Sequence[Draft], things: Sequence[Thing]
    ) -> list[Sentence]:
        """The caption, the regions, the things still untold, and the setting; each only if new."""
        told, setting = [Sentence(opening, WHOLE)] * bool(opening), list[Sentence]()
        for draft in drafts:
            texts = [sentence.text for sentence in told + setting]
            thing, box = draft.step.thing, draft.step.box
            known = not thing or thing.name in self.words.classes(*texts)
            if known and not wording.is_new(draft.predicate, texts):
                continue
            if box == WHOLE:
                setting.append(Sentence(draft.text, box))
            elif thing and told and told[-1].box == box:
                told.append(Sentence(f"{thing.pronoun} {thing.verb} {draft.predicate}", box))
            else:
                text = self._with_place(draft, known, opening, things)
                if told and told[-1].text.split()[:3] == text.split()[:3] and text[:3] != "The":
                    text = f"Also {wording.lower(text)}"
                told.append(Sentence(text, box))
        named = self.words.classes(*(sentence.text for sentence in told + setting))
        untold = [thing for thing in things if thing.name not in named]
        return told + listed(untold, also="also " if told else "") + setting

    def _with_place(self, draft: Draft, known: bool, opening: str, things: Sequence[Thing]) -> str:
        thing, where = draft.step.thing, place(draft.step.box)
        assert thing
        phrase = wording.introduced(thing.how_many, thing.nouns, draft.predicate)
        if phrase and where and not known:
            return wording.capital(f"{where} {thing.verb} {phrase}.")
        subject, verb, rest = draft.text.partition(f" {thing.verb} ")
        called = [m.words for m in self.words.find(opening) if m.name == thing.name == "person"]
        if len(called) == 1 and self.words.is_singular(called[0]) and not things[0].several:
            subject = f"The {called[0]}"
        return f"{subject} {where}".strip() + verb + rest


def _is_there(phrase: str) -> str:
    return f"{'Is' if phrase.startswith(('a ', 'an ')) else 'Are'} there {phrase} in this image?"


def best_caption(drafts: Sequence[Draft]) -> str:
    short = [draft._replace(text=wording.shortened(draft.text, CAPTION_WORDS)) for draft in drafts]
    best = max(short, key=lambda draft: draft.odds + WORD_WORTH * len(wording.content(draft.text)))
    return best.text and wording.with_verb(best.text)


def listed(things: Sequence[Thing], also: str) -> list[Sentence]:
    """From the boxes alone, with the things of one place in one sentence."""
    by_place: dict[str, list[Thing]] = {}
    for thing in sorted(things, key=lambda own: bool(place(own.box))):  # the first frame needs none
        by_place.setdefault(place(thing.box), []).append(thing)
    sentences = []
    for frame, (where, own) in zip(_LISTS, by_place.items(), strict=False):
        *most, last = (f"{thing.how_many} {thing.nouns}" for thing in own)
        what = f"{', '.join(most)} and {last}" if most else last
        verb = "are" if most else own[0].verb
        text = frame.format(what=what, where=where or "in the photo", verb=verb, also=also)
        sentences.append(Sentence(wording.capital(text), union([thing.box for thing in own])))
    return sentences
