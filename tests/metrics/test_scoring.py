import pytest

from paragen_lite.data.records import Example
from paragen_lite.metrics.overlap import overlap_scores
from paragen_lite.metrics.scoring import score_sentences


def test_several_sentences_are_scored_as_runs_of_kth_sentences():
    references = [("A dog runs on grass.",), ("A red kite flies high.",)]
    examples = [Example(str(n), "val", None, texts) for n, texts in enumerate(references)]
    firsts, seconds = ["A dog runs.", "A red kite."], ["Grass.", "It flies high up there."]
    scores = score_sentences(list(zip(firsts, seconds, strict=True)), examples, [2, 2])
    for name in ("Bleu_1", "CIDEr"):
        runs = [overlap_scores(run, references)[name].value for run in (firsts, seconds)]
        assert scores[name].value == pytest.approx(sum(runs) / 2)
    assert scores["IC"].value == 1
    fewer = score_sentences(list(zip(firsts, seconds, strict=True)), examples, [1, 2])
    assert fewer["IC"].value == pytest.approx((2 / 3 + 1) / 2)
