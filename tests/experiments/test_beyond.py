import json
from dataclasses import replace

import pytest
import torch

from paragen_lite import UserError, load_captioner, train
from paragen_lite.experiments import runner
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.experiments.rtt_tables import OPTIONS, beyond
from paragen_lite.experiments.tables import train_rows, write_rows
from paragen_lite.metrics.coverage import repetition_scores


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    monkeypatch.setattr(runner, "cpu_count", lambda: 1)


def test_each_row_has_the_options_that_it_is_named_for(smoke_scenes):
    rows = beyond(smoke_scenes, "val")
    models = train_rows(smoke_scenes, rows, [0])
    written = write_rows(rows, models)
    assert len(written) == 8
    for row in rows:
        model, blocks = models[row.variants[0], 0], row.name.endswith(("blocking", "both"))
        rewarded = row.name.endswith(("critical", "both"))
        assert ("self_critical" in model.about["history"][0]) == rewarded
        assert row.write.keywords["block_trigrams"] == blocks
        if rewarded and model.family == "rtt-gan":  # it was trained as it writes
            assert model.writing.block_trigrams == blocks
        if blocks:
            assert repetition_scores(list(map(" ".join, written[row, 0])))["repetition"].value == 0


def test_with_captions_alone_semi_and_att_fcn_write_five_sentences_too(smoke_scenes):
    examples = tuple(replace(example, paragraphs=()) for example in smoke_scenes.dataset.examples)
    inputs = read_inputs(replace(smoke_scenes.dataset, examples=examples), "smoke")
    rows = beyond(inputs, "val")
    written = write_rows(rows, train_rows(inputs, rows, [0]))
    ruled = {name + option for name in ("Semi", "ATT-FCN") for option in OPTIONS[:2]}
    assert {row.name for row, _ in written} == ruled | {"TOMS" + option for option in OPTIONS}
    assert {len(sentences) for texts in written.values() for sentences in texts} == {5}
    assert all("CIDEr_first" in row.score(written[row, 0], row.pictures.examples) for row in rows)


@pytest.mark.parametrize("model", ["nic", "toms", "rtt-gan"])
def test_both_options_are_kept_in_the_checkpoint(tmp_path, model):
    trained = train(
        model, "scenes", tmp_path, profile="smoke", block_trigrams=True, self_critical=True
    )
    opened = load_captioner(tmp_path)
    assert opened.writing == trained.writing and opened.writing.block_trigrams
    assert opened.about["stages"][-1]["stage"] == "self-critical"
    torch.testing.assert_close(opened.state_dict(), trained.state_dict())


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
