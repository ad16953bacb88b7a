import csv
import json
import subprocess
import sys

import pytest
import torch

from paragen_lite.benchmark import ladder, synthetic
from paragen_lite.benchmark.cases import CASES
from paragen_lite.benchmark.report import useful_operations
from paragen_lite.training.feeding import feed

BARE_MACHINE = """
import sys
for name in "accelerate gensim pycocoevalcap textblob transformers sklearn seaborn papermill".split():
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
    texts = synthetic.paragraphs(50)
    lengths = [len(sentence) for text in texts for sentence in text]
    assert (len(lengths), sum(lengths)) == (50 * 5, 50 * 5 * 12)
    assert max(lengths) > 20 and {len(text) for text in texts} >= {4, 5, 6}


@pytest.mark.parametrize("rung", ladder.RUNGS[1:], ids=lambda rung: rung.name)
def test_every_rung_of_the_ladder_learns_what_the_reference_does(rung, same_learning):
    case = CASES["rtt_train"]("smoke")
    generator = case.model().generator.eval()
    (batch,) = feed([lambda: case.data(1, 3, alike=False)[0]], torch.device("cpu"))
    each = [
        ladder.RUNGS[0].losses(generator, batch.regions[n : n + 1], text[None, text[:, 0] > 0])
        for n, text in enumerate(batch.paragraphs)
    ]
    same_learning(generator, rung.losses(generator, batch.regions, batch.paragraphs), each)
