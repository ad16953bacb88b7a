import csv
import json
from pathlib import Path

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider

import paragen_lite
from paragen_lite import UserError

TRUE = [
    "a dog runs on the grass",
    "a red kite flies high",
    "two cats sleep on a mat",
    "a bus stops",
]
GOOD = ["a dog runs on the sand", "a red kite flies high", "two cats sleep", "a dog stops"]


def results(texts):
    return [{"image_id": f"{n}.jpg", "caption": text} for n, text in enumerate(texts)]


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.setattr("paragen_lite.metrics.java.java_works", lambda: False)
    monkeypatch.chdir(tmp_path)
    rows = [f"{n}.jpg,{text}" for n, text in enumerate(TRUE)]
    (tmp_path / "true.csv").write_text("\n".join(["image,caption", *rows]))
    return lambda ours, **options: paragen_lite.score(ours, "true.csv", **options)


def table():
    with Path("each.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_pictures_scores_are_pycocoevalcaps_and_the_worst_come_first(score):
    score(results(GOOD)[::-1], per_image="each.csv")
    given = [{n: [text] for n, text in enumerate(texts)} for texts in (TRUE, GOOD)]
    cider, bleu = Cider().compute_score(*given)[1], Bleu().compute_score(*given, verbose=0)[1]
    order = [int(row["image_id"][0]) for row in table()]
    assert order == list(cider.argsort())
    for row, n in zip(table(), order, strict=True):
        own = float(row["CIDEr"]), float(row["Bleu_2"]), row["caption"]
        assert row["references"] == TRUE[n]
        assert own == (
            pytest.approx(cider[n], abs=1e-5),
            pytest.approx(bleu[1][n], abs=1e-5),
            GOOD[n],
        )


def test_a_folder_is_part_of_the_name_where_the_references_share_file_names(score, tmp_path):
    names = ["cats/0.jpg", "birds/0.jpg", "cats/1.jpg", "birds/2.jpg"]
    rows = [f"{name},{text}" for name, text in zip(names, TRUE, strict=True)]
    (tmp_path / "true.csv").write_text("\n".join(["image,caption", *rows]))
    right = [{"image_id": "copy/cats/1.jpg", "caption": TRUE[2]}]
    assert score([*right, {"image_id": "2.jpg", "caption": TRUE[3]}])["ROUGE_L"] == 1
    with pytest.raises(UserError, match="dogs/1.jpg, have no reference"):
        score([{"image_id": "dogs/1.jpg", "caption": TRUE[2]}])


def test_a_difference_is_paired(score):
    same = score(results(GOOD), against=results(GOOD)[::-1])
    assert same["CIDEr_low"] < same["CIDEr"] < same["CIDEr_high"]
    assert same["CIDEr_difference_low"] == same["CIDEr_difference_high"] == 0
    both, worse = score(results(TRUE), against=results(GOOD)), score(results(GOOD))
    assert both["CIDEr_against"] == worse["CIDEr"] and "CIDEr_low" not in worse
    assert both["CIDEr_difference"] == pytest.approx(both["CIDEr"] - worse["CIDEr"])
    assert both["CIDEr_difference_low"] > 0


def test_results_of_other_pictures_cannot_be_compared(score):
    with pytest.raises(UserError, match="Only one of the two sets of results has 3"):
        score(results(GOOD), against=results(GOOD[:3]))


def test_the_table_holds_no_formula_and_replaces_only_its_own_kind(score, tmp_path):
    for _ in range(2):
        score(results(["=1+1", *GOOD[1:]]), per_image="each.csv")
    assert table()[0]["caption"] == "'=1+1"
    for ours, name in ((results(GOOD), "true.csv"), ("each.csv", "each.csv"), (results(GOOD), ".")):
        with pytest.raises(UserError, match="would replace"):
            score(ours, per_image=name)


def test_the_command_prints_intervals_and_names_each_pictures_inventions(score, cli, tmp_path):
    classes = ["dog", "kite", "cat", "bus"]
    instances = {
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(4)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(classes)],
        "annotations": [{"image_id": n, "category_id": n} for n in range(4)],
    }
    for name, content in {"a": results(GOOD), "b": results(TRUE), "objects": instances}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    done = cli(*"score a.json --objects objects.json --against b.json --per-image each.csv".split())
    line = "CHAIR_i       0.2500  (0.0000 to 0.7500)  against 0.0000: +0.2500  (+0.0000 to +0.7500)"
    assert line in done.stdout.splitlines() and len(done.stdout.splitlines()) == 3
    assert [table()[0][name] for name in ("image_id", "invented", "caption_against")] == [
        "3.jpg",
        "dog",
        TRUE[3],
    ]
