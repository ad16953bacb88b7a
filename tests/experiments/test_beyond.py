import json
from dataclasses import replace

import pytest
import torch

from paragen_lite import UserError, load_captioner, train
from paragen_lite.experiments import beyond
from paragen_lite.experiments.captioners import trained_captioners, training_data
from paragen_lite.experiments.policies import SentencePolicy
from paragen_lite.experiments.profiles import choose_profile, load_for_profile
from paragen_lite.experiments.rewarded import plan_rewarded_captioners, plan_rewarded_writers
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_runs import trained_writers
from paragen_lite.experiments.runs import Place, run_folder
from paragen_lite.experiments.self_critical import self_critical_loss
from paragen_lite.metrics.coverage import repetition_scores
from paragen_lite.text import split_words
from paragen_lite.toms.captioner import Captioner
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.settings import TrainSettings


@pytest.fixture(scope="module")
def material():
    return Material(load_for_profile("scenes", "smoke"), "smoke")


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    monkeypatch.setattr("paragen_lite.experiments.runs.cpu_count", lambda: 1)
    monkeypatch.setattr("paragen_lite.experiments.remembered.cpu_count", lambda: 1)


def test_a_text_grows_likelier_only_if_it_beats_the_greedy_one():
    log_p = torch.tensor([[-1.0, -2.0, -3.0]], requires_grad=True)
    self_critical_loss(log_p, torch.tensor([[4.0, 1.0, 0.4]]), torch.tensor([[1.0]])).backward()
    assert (-log_p.grad).tolist() == [pytest.approx([1.0, 0.0, -0.2])]


@pytest.mark.parametrize("model", ["NIC", "Fully, no critics"])
def test_the_reward_rises(material, model):
    longer, place = TrainSettings(10, 16, 3e-2, threads=1), Place.automatic(1)
    if model == "NIC":
        start = trained_captioners(
            material.regions, choose_profile("smoke", material.dataset), [model], [0]
        )
        planned = plan_rewarded_captioners(start, material.regions, longer, place)
    else:
        own = Material(material.dataset, "smoke")
        own.settings = replace(own.settings, self_critical=longer)
        planned = plan_rewarded_writers(trained_writers(own, [model], [0]), own, place)
    first, *_, last = planned.trained(1, place)[model, 0].about["history"]
    assert last["drawn_reward"] > 1.5 * first["drawn_reward"] > 0


def test_each_row_has_the_options_that_it_is_named_for(material):
    writers, captioners = beyond.train_beyond(material, [0])
    written = beyond.write_beyond(writers, captioners, material, material.split("val"))
    assert len(written) == 8
    for (name, _), model in (writers | captioners).items():
        assert model.writing.block_trigrams == name.endswith(("blocking", "both"))
        assert ("self_critical" in model.about["history"][0]) == name.endswith(("critical", "both"))
        if model.writing.block_trigrams:
            assert repetition_scores(list(map(" ".join, written[name, 0])))["repetition"].value == 0


def test_with_captions_alone_semi_and_att_fcn_write_five_sentences_too(material):
    examples = tuple(replace(example, paragraphs=()) for example in material.dataset.examples)
    own = Material(replace(material.dataset, examples=examples), "smoke")
    written = beyond.write_beyond(*beyond.train_beyond(own, [0]), own, own.split("val"))
    ruled = {name + option for name in ("Semi", "ATT-FCN") for option in beyond.OPTIONS[:2]}
    assert {name for name, _ in written} == ruled | {"TOMS" + option for option in beyond.OPTIONS}
    assert {len(sentences) for texts in written.values() for sentences in texts} == {5}
    assert all("CIDEr_first" in row for row in beyond.beyond_table(written, own, "val").values())


def test_a_curve_starts_from_the_model_before_its_first_step(material, monkeypatch):
    def size(model):
        return float(model.output.weight.detach().norm())

    monkeypatch.setattr(SentencePolicy, "validate", lambda _, model, hardware: size(model))
    profile, place = choose_profile("smoke", material.dataset), Place.automatic(1)
    start = trained_captioners(material.regions, profile, ["NIC"], [0])
    shrinking = replace(profile.self_critical, weight_decay=10.0)
    rewarded = plan_rewarded_captioners(start, material.regions, shrinking, place).trained(1, place)
    history = beyond.reward_history({}, rewarded)
    assert history["epoch"].tolist() == [0, 1, 2]
    before, after, _ = history["validation"] / 100
    assert after < before == pytest.approx(size(start["NIC", 0].model))


def test_a_sentence_model_is_validated_under_the_rule_that_it_trains_with(material, monkeypatch):
    profile, written, write = choose_profile("smoke", material.dataset), [], Captioner.write
    (toms,) = trained_captioners(material.regions, profile, ["TOMS"], [0]).values()
    words = toms.blueprint.vocabulary
    policy = SentencePolicy(run_folder(toms.about["run"]), training_data(material.regions, words))
    toms.model.output.bias.data[words.ids["red"]] = 100
    monkeypatch.setattr(Captioner, "write", lambda *a: written.extend(own := write(*a)) or own)
    policy.validate(toms.model, Hardware())
    assert {split_words(s).count("red") for own in written for s in own} == {1}


@pytest.mark.parametrize("model", ["nic", "toms", "rtt-gan"])
def test_both_options_are_kept_in_the_checkpoint(tmp_path, model):
    trained = train(
        model, "scenes", tmp_path, profile="smoke", block_trigrams=True, self_critical=True
    )
    opened = load_captioner(tmp_path)
    assert opened.writing == trained.writing and opened.writing.block_trigrams
    assert opened.about["stages"][-1]["stage"] == "self-critical"
    torch.testing.assert_close(opened.model.state_dict(), trained.model.state_dict())


def test_an_option_is_not_taken_for_given_to_a_run_that_is_older_than_it(tmp_path):
    train("nic", "scenes", tmp_path, profile="smoke")
    about = json.loads((tmp_path / "checkpoint.json").read_text())
    del about["request"]["--self-critical"], about["writing"]["block_trigrams"]
    (tmp_path / "checkpoint.json").write_text(json.dumps(about))
    assert not train("nic", "scenes", tmp_path, profile="smoke").writing.block_trigrams
    with pytest.raises(UserError, match="--self-critical was not given and is now True"):
        train("nic", "scenes", tmp_path, profile="smoke", self_critical=True)


def test_semi_is_refused_a_reward(tmp_path):
    with pytest.raises(UserError, match="Leave out --self-critical"):
        train("rtt-gan", "scenes", tmp_path, setting="semi", self_critical=True)
