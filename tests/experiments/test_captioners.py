import json
from dataclasses import replace

import pytest
import torch

from paragen_lite import UserError, extract, load_captioner, train
from paragen_lite.batches import pad_sentences
from paragen_lite.cache import CACHE_VARIABLE
from paragen_lite.data.records import Dataset
from paragen_lite.experiments.captioner_training import CaptionerRun
from paragen_lite.experiments.captioners import trained_captioners, training_vocabulary
from paragen_lite.experiments.profiles import choose_profile, load_for_profile
from paragen_lite.toms.captioner import Blueprint


@pytest.fixture(scope="module")
def regions():
    return extract(load_for_profile("scenes", "smoke"), profile="smoke")


@pytest.mark.parametrize("name", ["toms", "nic"])
def test_train_writes_a_checkpoint_that_writes_the_same(cli, tmp_path, regions, name):
    done = cli("train", name, "--profile", "smoke", "--out", "model")
    assert done.returncode == 0, done.stderr
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == [
        "checkpoint.json",
        "weights.safetensors",
    ]
    features = regions.whole_pictures(regions.dataset.split("val"))
    loaded, trained = (
        load_captioner(tmp_path / "model"),
        train(name, "scenes", tmp_path / "again", profile="smoke"),
    )
    assert loaded.write(features) == trained.write(features)
    assert loaded.about["extractor"] == regions.extractor.settings


def test_train_replaces_nothing(tmp_path):
    train("nic", "scenes", tmp_path / "model", profile="smoke")
    before = (tmp_path / "model/weights.safetensors").read_bytes()
    with pytest.raises(UserError, match="holds another run: --seed was 0 and is now 1"):
        train("nic", "scenes", tmp_path / "model", profile="smoke", seed=1)
    with pytest.raises(UserError, match="is in use"):
        train("nic", "scenes", tmp_path, profile="smoke")
    assert (tmp_path / "model/weights.safetensors").read_bytes() == before


def test_a_damaged_or_newer_checkpoint_is_refused_by_name(tmp_path):
    train("nic", "scenes", tmp_path, profile="smoke")
    about = json.loads((tmp_path / "checkpoint.json").read_text())
    about["blueprint"]["vocabulary"].pop()
    for change, message in [({}, "is damaged"), ({"format": 2}, "has format 2")]:
        (tmp_path / "checkpoint.json").write_text(json.dumps(about | change))
        with pytest.raises(UserError, match=message):
            load_captioner(tmp_path)


def test_runs_side_by_side_give_the_bits_of_a_run_alone(regions, tmp_path, monkeypatch):
    profile = choose_profile("smoke", regions.dataset)
    together = trained_captioners(regions, profile, ["TOMS"], [5, 6])
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))
    alone = trained_captioners(regions, profile, ["TOMS"], [6])["TOMS", 6].model.state_dict()
    torch.testing.assert_close(together["TOMS", 6].model.state_dict(), alone, rtol=0, atol=0)
    assert not torch.equal(together["TOMS", 5].model.classifier.weight, alone["classifier.weight"])


def test_only_a_setting_that_matters_trains_again(regions, empty_cache, monkeypatch):
    trainings, train_into = [], CaptionerRun.train_into
    monkeypatch.setattr(CaptionerRun, "train_into", lambda *a: trainings.append(train_into(*a)))
    profile = choose_profile("smoke", regions.dataset)
    variants = [
        (profile, 1),
        (replace(profile, writing=replace(profile.writing, threshold=0.9)), 1),
        (replace(profile, topics=replace(profile.topics, seed=3)), 2),
        (replace(profile, training=replace(profile.training, epochs=1)), 3),
    ]
    for variant, count in variants:
        captioner = trained_captioners(regions, variant, ["TOMS"], [0])["TOMS", 0]
        assert (len(trainings), captioner.writing) == (count, variant.writing)


def test_the_vocabulary_and_the_phrase_bank_know_only_the_training_texts(regions):
    examples = [
        e if e.split == "train" else replace(e, captions=("A zebra.",))
        for e in regions.dataset.examples
    ]
    dataset = Dataset("scenes", tuple(examples))
    assert "zebra" not in training_vocabulary(dataset, choose_profile("smoke", dataset)).words
    assert "zebra" not in extract(dataset, profile="smoke").bank.phrases


def test_one_step_at_the_papers_sizes(regions):
    paper = choose_profile("paper", regions.dataset)
    vocabulary = training_vocabulary(regions.dataset, paper)
    model = Blueprint(2048, vocabulary, paper.lstm, paper.toms, [{"a": 1.0}] * 100).build()
    assert model.lstm.lstm.weight_ih_l1.shape == (4 * 512, 512)
    assert (
        model.lstm.embed.embedding_dim,
        model.from_common.in_features,
        model.output.in_features,
    ) == (256, 512, 1024)
    sum(
        model.losses(
            torch.randn(2, 2048), pad_sentences([[4, 5], [6]]), torch.rand(2, 100)
        ).values()
    ).backward()
    assert all(weights.grad.any() for weights in model.parameters())
