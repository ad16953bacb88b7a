import hashlib
from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest

from paragen_lite.data.clips import FORMS, MOVING, SPEEDS, Clip, Event, in_view, read_events
from paragen_lite.data.drawing import draw
from paragen_lite.data.drawn import drawn_clips
from paragen_lite.data.records import Example
from paragen_lite.data.scenes import UNSEEN, Scene, Thing
from paragen_lite.metrics.facts import event_scores

DOG = Thing("dog", "brown", "small", x=-0.11, y=0.8, width=0.2, mirrored=False)
CAR = Thing("car", "red", "small", x=0.7, y=0.8, width=0.2, mirrored=True)
CLIP = Clip(
    Scene("beach", "night", (DOG, CAR), seed=0),
    (
        Event("enters", "dog", 0.5, -0.11, 0.19, "fast"),
        Event("meets", "car", 1.5, 0.7, 0.39, "slow", other="dog"),
        Event("leaves", "dog", 3.0, 0.19, -0.11, "fast"),
    ),
    seconds=4,
)
ENTERS = "A brown hound enters quickly from the left."
MEETS = "Then a red car gently comes from the right and joins the dog."
LEAVES = "The dog leaves swiftly to the left."


@pytest.fixture(scope="module")
def clips():
    return drawn_clips()


def test_the_clips_are_pinned(clips):
    """They are never tuned to meet a target."""
    truth = repr([(e.id, e.texts, e.source, sorted(e.source.facts())) for e in clips.examples])
    frames = (frame for e in clips.examples[::104] for frame in e.frames([0, 1.3, e.seconds], 96))
    pixels = b"".join(frame.tobytes() for frame in frames)
    digests = [hashlib.sha256(part).hexdigest()[:16] for part in (truth.encode(), pixels)]
    assert digests == ["9ab771347d140566", "319b173171141288"]


def test_a_paragraph_tells_every_event_truly_and_in_order(clips):
    actions = set()
    for example in clips.examples:
        assert 3 <= len(example.source.events) <= 5
        assert len(example.paragraphs) == (2 if example.split == "test" else 1)
        for tellings in map(read_events, example.paragraphs):
            assert [t.event for t in tellings] == [None, *(e.fact for e in example.source.events)]
            assert all(t.facts and t.facts <= example.source.facts() for t in tellings)
            actions |= {t.event[0] for t in tellings[1:]}
    assert actions == set(FORMS) - {"setting"}


def test_each_event_does_what_it_is_named_for_and_nothing_overlaps(clips):
    for clip in (example.source for example in clips.examples[:400]):
        assert all(a.end < b.start for a, b in pairwise(clip.events))
        assert clip.events[-1].end <= clip.seconds <= 8
        for event in clip.events:
            before, after = (
                {t.kind: t for t in clip.things_at(s)} for s in (event.start, event.end)
            )
            thing = after[event.kind]
            assert in_view(before[event.kind]) == (event.action != "enters")
            assert in_view(thing) == (event.action != "leaves")
            beside = [
                other.kind
                for other in after.values()
                if other.flying == thing.flying and 0 < abs(other.x - thing.x) < 0.25
                if in_view(other)
            ]
            assert beside == ([event.other] if event.other else [])
            midway = filter(in_view, clip.things_at((event.start + event.end) / 2))
            for a, b in combinations(midway, 2):
                assert a.flying != b.flying or abs(a.x - b.x) > (a.width + b.width) / 2 - 0.002


@pytest.mark.parametrize("fact", ["direction", "speed"])
def test_one_frame_does_not_give_the_motion_away(clips, fact):
    """The best guess from a mover's kind, place and facing is little better than the commonest."""

    def cases(split):
        for clip in (example.source for example in clips.split(split)):
            for event in clip.events:
                things = clip.things_at((event.start + event.end) / 2)
                (mover,) = (thing for thing in things if thing.kind == event.kind)
                yield (mover.kind, round(5 * mover.x), mover.mirrored), getattr(event, fact)

    known, test = Counter(cases("train")), list(cases("test"))
    answers = Counter(answer for _, answer in test)
    right = sum(max(answers, key=lambda a: known[seen, a]) == answer for seen, answer in test)
    assert right / len(test) < max(answers.values()) / len(test) + 0.04 < 0.62


def test_held_out_combinations_occur_in_the_test_split_and_never_in_training(clips):
    def pairs(split):
        return {(t.kind, t.colour) for e in clips.split(split) for t in e.source.opening.things}

    assert pairs("test") - pairs("train") == {pair for pair in UNSEEN if pair[0] in MOVING}


def test_a_frame_is_the_scene_of_that_moment():
    (frame,) = Example("a", "test", CLIP).frames([2.0])
    things = CLIP.things_at(2.0)
    assert [thing.x for thing in things] == pytest.approx([0.19, 0.7 - SPEEDS["slow"] / 2])

    def difference(time):
        still = draw(Scene("beach", "night", tuple(CLIP.things_at(time)), seed=0))
        return np.abs(np.asarray(frame, float) - np.asarray(still, float)).mean()

    assert difference(2.0) < difference(2.3) / 3


@pytest.mark.parametrize(
    ("text", "motion", "told", "order"),
    [
        (f"{ENTERS} {MEETS} {LEAVES}", 1, 1, 1),
        (f"{LEAVES} {MEETS} {ENTERS}", 1, 1, 0),
        (f"{MEETS} {ENTERS} {LEAVES} {MEETS}", 1, 1, 2 / 3),
        (f"{ENTERS} It leaves slowly to the left.", 3 / 4, 2 / 3, 1),
        (f"{MEETS} It leaves quickly to the left.", 1 / 2, 1 / 3, 0),
        (f"A dog enters quickly from the right. {LEAVES}", 3 / 4, 2 / 3, 1),
        (f"{ENTERS} The dog leaves.", 2 / 3, 1 / 3, 0),
        ("We see a beach at night. It leaves quickly to the left.", 0, 0, 0),
        ("The dog goes slowly to the left and meets the car.", 0, 0, 0),
    ],
)
def test_the_scores_on_a_clip_worked_out_by_hand(text, motion, told, order):
    scores = event_scores([text], [CLIP])
    names = ("motion_truth", "events_told", "events_in_order")
    assert [scores[name].value for name in names] == pytest.approx([motion, told, order])


def test_speed_and_direction_are_asked_of_true_events_only():
    made_up = "A red car enters slowly from the left."
    scores = event_scores([f"{ENTERS.replace('quickly', 'slowly')} {made_up} {LEAVES}"], [CLIP])
    assert [scores[name].value for name in ("speed", "direction")] == [1 / 2, 1]


def test_a_wrong_colour_costs_truth_and_not_the_event():
    scores = event_scores([ENTERS.replace("brown", "white")], [CLIP])
    assert [scores[name].value for name in ("truth", "motion_truth")] == [4 / 5, 1]


def test_a_clip_keeps_the_key_under_which_users_have_stored_its_regions():
    """The key holds the repr of the dataclasses, so to rename one or a field would change it."""
    (example,) = drawn_clips(1, 0, 0).examples
    assert example.content_key() == "37a4cfeb268fb67a57f71f2e74bd3e6d"
