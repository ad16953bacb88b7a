import csv
import json
import subprocess
import sys

import pytest
import torch

from paragen_lite import UserError
from paragen_lite.batches import pad_paragraphs
from paragen_lite.captioners.base import to_device
from paragen_lite.experiments import benchmark
from paragen_lite.experiments.benchmark import CASES, useful_operations
from paragen_lite.rtt_gan.critics import SentenceCritic
from paragen_lite.training.hardware import Hardware

BARE_MACHINE = """
import sys
for name in "av platformdirs pillow_heif accelerate gensim pycocoevalcap textblob transformers sklearn seaborn papermill".split():
    sys.modules[name] = None
from paragen_lite.cli import main
main()
"""


def test_bench_prints_the_four_cases_on_a_bare_machine(tmp_path):
    command = [
        sys.executable,
        "-c",
        BARE_MACHINE,
        "bench",
        "--json",
        "--profile=smoke",
        "--csv=a/b.csv",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report, names = (
        json.loads(done.stdout),
        ["toms_train", "rtt_train", "rtt_adversarial", "beam_decode"],
    )
    assert report["device"] == "cpu" and [case["name"] for case in report["cases"]] == names
    rows = csv.DictReader((tmp_path / "a/b.csv").read_text().splitlines())
    for case, row in zip(report["cases"], rows, strict=True):
        for key in ("tuned_per_s", "reference_per_s", "matmul_fraction", "peak_mb"):
            assert 0 < float(row[key]) == pytest.approx(case[key], rel=1e-3)
        achieved = case["tuned_per_s"] * case["operations"] / 1e9
        assert case["matmul_fraction"] == pytest.approx(achieved / report["matmul_gflops"])


def test_tomss_useful_operations_by_hand():
    case = CASES["toms_train"]("smoke")  # every width is 8; 6 topics; 11 words and END
    lstm, vocabulary = (8 + 8) * 32, 8 * 2500
    a_word = lstm + 8 * 8 + vocabulary
    a_sentence = 8 * 32 + 2 * 8 * 8 + vocabulary + 8 * 6
    # Three products each: forward, for the inputs, for the weights. Some inputs need no gradient.
    with_fewer = 768 * 768 + 2 * 768 * 8 + 2 * 8 * 32
    assert useful_operations(case) == 2 * (3 * (12 * a_word + a_sentence) + with_fewer)


def test_made_up_text_has_uneven_lengths_and_the_exact_means():
    texts = benchmark.random_paragraphs(50)
    lengths = [len(sentence) for text in texts for sentence in text]
    assert (len(lengths), sum(lengths)) == (50 * 5, 50 * 5 * 12)
    assert max(lengths) > 20 and {len(text) for text in texts} >= {4, 5, 6}


def test_the_adversarial_case_moves_both_sides_and_measures_no_gradients():
    case = CASES["rtt_adversarial"]("smoke")
    model, (batch,) = case.model(), case.data(1, 3, alike=False)
    before = {name: weight.clone() for name, weight in model.named_parameters()}
    losses = case.tuned(model, Hardware())(batch)
    assert "adversarial" in losses and "adversarial_gradient" not in losses
    for name in ("generator.word_rnn.bias", "critics.topic.score.weight"):
        assert not torch.equal(model.get_parameter(name), before[name])


def test_on_a_full_batch_the_tuned_sentence_critic_is_the_cores():
    case = CASES["rtt_adversarial"]("smoke")
    tuned = case.model().critics["sentence"]
    core = SentenceCritic(benchmark.PARAGRAPH_VOCABULARY, case.config.critics)
    core.load_state_dict(tuned.state_dict())
    paragraphs = pad_paragraphs(benchmark.random_paragraphs(40))  # several groups of sentences
    ours, theirs = tuned(paragraphs), core(paragraphs)
    torch.testing.assert_close(ours, theirs)
    (ours.square().sum() + theirs.square().sum()).backward()
    for name, weight in core.named_parameters():
        torch.testing.assert_close(tuned.get_parameter(name).grad, weight.grad)


@pytest.mark.parametrize("name", CASES)
def test_every_case_takes_a_step_in_bfloat16(name, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its LSTM cannot emulate it
    case = CASES[name]("smoke")
    model, (batch,) = case.model(), case.data(1, 2, alike=False)
    case.tuned(model, Hardware(precision="bfloat16"))(batch)
    assert all(weight.isfinite().all() for weight in model.parameters())


def test_the_learning_rate_never_runs_out():
    case = CASES["toms_train"]("smoke")
    model, (batch,) = case.model(), case.data(1, 2, alike=False)
    step = case.tuned(model, Hardware())
    for _ in range(5):
        before = model.network.output.bias.clone()
        step(batch)
        moved = (model.network.output.bias - before).abs().median().item()
        assert moved == pytest.approx(case.profile.training.learning_rate, rel=0.2)


def test_both_sides_write_five_sentences_of_twelve_words():
    case, cpu = CASES["beam_decode"]("smoke"), torch.device("cpu")
    (batch,) = case.data(1, 2, alike=False)
    texts = case.tuned(case.model(), Hardware())(batch)
    assert [[len(sentence.split()) for sentence in text] for text in texts] == [[12] * 5] * 2
    written = case.reference(cpu)(to_device(batch, cpu))
    assert written.shape == (2, 5, 14) and written.all()  # with START and END, and no padding


def test_a_folder_is_refused_as_the_table(tmp_path):
    with pytest.raises(UserError, match="is a folder"):
        benchmark.bench(profile="smoke", csv=tmp_path)
