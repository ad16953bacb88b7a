import pytest
import torch

from paragen_lite.data.records import Example
from paragen_lite.data.scenes import Scene, Thing
from paragen_lite.metrics.facts import (
    attention_scores,
    fact_scores,
    facts_beside_reference,
    later_sentence_scores,
)

DOG = Thing("dog", "brown", "big", 0.2, 0.8, 0.3, False)
KITE = Thing("kite", "red", "small", 0.8, 0.2, 0.2, False)
REFERENCE = "There is a brown dog on the left. The kite is red."  # five facts
EXAMPLE = Example("x", "test", Scene("beach", "sunny", (DOG, KITE), 0), (), (REFERENCE,))


def test_a_later_sentence_must_be_readable_and_new():
    later = "The dog is brown. The hound is brown. Dog dog left. The kite is red."
    scores = later_sentence_scores([f"The dog is brown. {later}", "The kite is red."])
    assert scores["well_formed_new"].value == 2 / 4
    assert scores["well_formed_new_fact"].value == 1 / 4


def test_only_true_facts_count_against_the_references():
    assert facts_beside_reference(["The dog is brown. The kite is blue."], [EXAMPLE]).value == 3 / 5


def test_attention_is_judged_on_sentences_about_a_thing():
    text = "This is a view of a beach. The dog is brown. It looks big. The cat is white."
    boxes = torch.tensor([[0, 0, 1, 1], DOG.box, KITE.box, [0.4, 0.4, 0.5, 0.5]])
    scores = attention_scores([text], [EXAMPLE], [boxes], [torch.eye(4)[[1, 1, 2, 1]]])
    assert scores["attention_on_thing"].value == pytest.approx(1 / 3)
    assert scores["attention_by_chance"].value == pytest.approx((1 / 4 + 1 / 4 + 0) / 3)


def test_truth_and_completeness_by_hand():
    scene = Scene("beach", "night", (DOG,), seed=0)  # 3 facts of the scene, and 4 of the dog
    text = "A big dog is on the right. The dog looks big. Gibberish here."
    scores = fact_scores([text], [scene])
    assert (scores["truth"].value, scores["completeness"].value) == (2 / 4, 2 / 7)
