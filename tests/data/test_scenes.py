import hashlib

import pytest

from paragen_lite.data.drawn import drawn_scenes
from paragen_lite.data.scene_text import FORMS, read_facts
from paragen_lite.data.scenes import UNSEEN, Scene, Thing
from paragen_lite.text import split_sentences


@pytest.fixture(scope="module")
def scenes():
    return drawn_scenes()


def test_the_scenes_are_pinned(scenes):
    """Every committed score rests on these. They are never tuned to meet a target."""
    truth = repr([(e.id, e.texts, sorted(e.scene.facts())) for e in scenes.examples])
    assert hashlib.sha256(truth.encode()).hexdigest()[:16] == "25e8862a912b8a68"
    pixels = b"".join(e.picture().tobytes() for e in scenes.examples[::26])
    assert hashlib.sha256(pixels).hexdigest()[:16] == "38d80dc466661dd6"


def test_every_written_sentence_is_read_back_as_true(scenes):
    kinds = set()
    for example in scenes.examples:
        true = example.scene.facts()
        for reading in (reading for text in example.texts for reading in read_facts(text)):
            assert reading.facts and reading.facts <= true, reading
            kinds.add(reading.kind)
    assert kinds == set(FORMS)


def test_each_scene_has_the_promised_shape(scenes):
    for example in scenes.examples:
        assert 2 <= len(example.scene.things) <= 6
        assert len(set(example.captions)) == 5
        assert len(example.paragraphs) == (2 if example.split == "test" else 1)
        assert all(3 <= len(split_sentences(p)) <= 6 for p in example.paragraphs)


def test_held_out_combinations_occur_in_the_test_split_and_never_in_training(scenes):
    def pairs(split):
        return {(t.kind, t.colour) for e in scenes.split(split) for t in e.scene.things}

    assert pairs("test") - pairs("train") == UNSEEN


DOG = Thing("dog", "brown", "big", x=0.2, y=0.7, width=0.3, mirrored=False)
KITE = Thing("kite", "red", "small", x=0.25, y=0.2, width=0.2, mirrored=False)
CAR = Thing("car", "blue", "small", x=0.8, y=0.8, width=0.2, mirrored=False)


@pytest.mark.parametrize(
    ("text", "true"),
    [
        ("A large brown hound stands on the left.", True),
        ("A large black hound stands on the left.", False),
        ("The dog is in the middle.", False),
        ("A kite flies over the dog.", True),
        ("Beneath a kite there is a dog.", True),
        ("A kite is below the dog.", False),
        ("A kite is above the car.", False),
        ("The car is to the right of the dog.", True),
        ("The car is to the left of the dog.", False),
        ("The car is next to the dog.", False),
        ("The dog is next to the dog.", False),
        ("A kite is above the dog. It is red.", True),
        ("A kite is above the dog. It is brown.", False),
        ("It is red.", False),
        ("A dog flies on the left.", False),
        ("There is a cat on the left.", False),
        ("The scene holds three objects.", True),
        ("The scene holds two objects.", False),
        ("We see the seaside under the stars.", True),
        ("We see the seaside in the rain.", False),
        ("Dog brown a.", False),
    ],
)
def test_the_checker_on_a_scene_worked_out_by_hand(text, true):
    facts = Scene("beach", "night", (DOG, KITE, CAR), seed=0).facts()
    assert all(reading.facts <= facts for reading in read_facts(text)) is true


def test_a_scene_keeps_the_key_under_which_users_have_stored_its_regions():
    """The key holds the repr of the dataclasses, so to rename one or a field would change it."""
    (example,) = drawn_scenes(1, 0, 0).examples
    assert example.content_key() == "bcb9a78e897e2f22e3222ddeccb8046d"
