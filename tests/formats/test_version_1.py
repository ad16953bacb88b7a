"""Files that format 1 wrote, from drawn scenes. They are never written anew."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from paragen_lite import load_captioner
from paragen_lite.cache import CACHE_VARIABLE
from paragen_lite.data.batches import pad_paragraphs
from paragen_lite.regions.store import RegionStore
from paragen_lite.rtt_gan.inference import ParagraphSettings, paragraph_log_probability
from paragen_lite.rtt_gan.writer import write_in_batches

V1 = Path(__file__).with_name("v1")
EXPECTED = json.loads((V1 / "expected.json").read_text())
PARAGRAPHS = pad_paragraphs([[[4, 5, 6], [7, 4]], [[9, 10]]])


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(shutil.copytree(V1 / "cache", tmp_path / "cache")))
    return RegionStore(json.loads((V1 / "toms/checkpoint.json").read_text())["extractor"])


def test_a_region_store_is_found_and_opens_whole(store):
    for key, expected in EXPECTED["regions"].items():
        found = store[key]
        assert found.boxes.tolist() == expected["boxes"]
        assert found.scores.tolist() == expected["scores"]
        assert found.features.sum(1).tolist() == pytest.approx(expected["sums"], abs=1e-3)


def test_toms_finds_the_same_topics_and_writes_the_same(store):
    toms = load_captioner(V1 / "toms")
    features = store.gather(list(EXPECTED["regions"]), 1).features[:, 0].float()
    expected = torch.tensor(EXPECTED["topics"])
    torch.testing.assert_close(toms.topic_probabilities(features), expected, atol=1e-4, rtol=0)
    assert toms.write(features) == EXPECTED["toms"]


@pytest.mark.parametrize("name", ["rtt-gan", "text-only"])
def test_rtt_gan_writes_the_same(store, name):
    writer = load_captioner(V1 / name)
    model, keys = writer.model, list(EXPECTED["regions"])
    read = model.reader(store)
    written = write_in_batches(
        lambda b: model.write(b, writer.writing), read, keys, writer.vocabulary
    )
    assert written == EXPECTED[name]
    # A barely trained model writes much the same with other weights, but has other odds.
    odds = paragraph_log_probability(model.hierarchy, read(keys), PARAGRAPHS, ParagraphSettings())
    assert odds.tolist() == pytest.approx(EXPECTED[f"{name} odds"], abs=1e-3)
    assert set(model.critics) == {"sentence", "topic"}
