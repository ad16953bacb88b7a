import json

import pytest

import paragen_lite
from paragen_lite import UserError, score

RESULTS = [
    {"image_id": "139", "caption": "A dog runs on the grass."},
    {"image_id": 2, "caption": "A red kite."},
]


@pytest.fixture
def files(tmp_path):
    def write(results=RESULTS):
        texts = {139: "A dog runs on the grass.", "2": "A blue kite.", 3: "A cat."}
        annotations = [{"image_id": key, "caption": text} for key, text in texts.items()]
        (tmp_path / "references.json").write_text(json.dumps({"annotations": annotations}))
        (tmp_path / "results.json").write_text(json.dumps(results))
        return tmp_path / "results.json", tmp_path / "references.json"

    return write


def test_score_prints_one_object_even_under_a_decimal_comma(cli, files, java):
    done = cli(
        "score", *files(), "--json", JAVA_TOOL_OPTIONS="-Duser.language=de -Duser.country=DE"
    )
    scores = json.loads(done.stdout)
    assert list(scores) == [
        "Bleu_1",
        "Bleu_2",
        "Bleu_3",
        "Bleu_4",
        "METEOR",
        "ROUGE_L",
        "CIDEr",
        "IC",
    ]
    assert (scores["Bleu_1"], scores["IC"]) == pytest.approx((8 / 9, 3 / 4))
    assert scores == score(*files())
    assert "1 of 3 pictures in the references have no result" in done.stderr


@pytest.mark.parametrize("script", [None, "exit 1", "exit 0"], ids=["absent", "failing", "silent"])
def test_without_a_working_java_the_other_scores_come_with_a_warning(cli, files, tmp_path, script):
    if script:
        (tmp_path / "java").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "java").chmod(0o755)
    done = cli("score", *files(), "--json", PATH=str(tmp_path))
    scores = json.loads(done.stdout)
    assert "METEOR" not in scores and scores["Bleu_1"] == pytest.approx(8 / 9)
    assert "METEOR is left out" in done.stderr


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([*RESULTS, {"image_id": 139, "caption": "Again."}], "entry 3: the id 139 comes twice"),
        ([*RESULTS, {"image_id": "000000000139", "caption": "Again."}], "the id 139 comes twice"),
        ([{"image_id": "000000000077", "caption": "A dog."}], "the first being 000000000077,"),
        ([{"image_id": 77, "caption": "A dog."}], "the first being 77, have no reference"),
        ([{"image_id": 2, "caption": None}], "entry 1 has 1 ids and 0 texts"),
        ([{"caption": "A dog."}], "entry 1: no column is known to hold the image"),
        ([], "holds no results"),
    ],
)
def test_bad_results_are_named(files, results, message):
    with pytest.raises(UserError, match=message):
        score(*files(results))


@pytest.mark.parametrize("name", ["{:012}", "COCO_val2014_{:012}", "{:012}.jpg"])
def test_results_named_by_cocos_files_score_as_those_named_by_its_ids(files, name):
    by_file = [entry | {"image_id": name.format(int(entry["image_id"]))} for entry in RESULTS]
    assert score(*files(by_file)) == score(*files())


def test_paragraphs_against_captions_are_explained(tmp_path, caplog):
    captions = {"a": "A dog runs on grass.", "b": "One red kite flies high."}
    (tmp_path / "captions.json").write_text(json.dumps(captions))
    longer = {key: text + " It is a very nice day." * 5 for key, text in captions.items()}
    (tmp_path / "paragraphs.json").write_text(json.dumps(longer))
    fair = score(tmp_path / "captions.json", tmp_path / "captions.json")["CIDEr"]
    assert "length" not in caplog.text
    assert score(tmp_path / "paragraphs.json", tmp_path / "captions.json")["CIDEr"] < 1e-4
    assert "35 words on average, and the references 5" in caplog.text
    assert f"first sentence of each text, CIDEr is {fair:.4f}" in caplog.text


def test_inspect_prints_the_contract(cli, tmp_path, photos):
    photos("a.jpg")
    (tmp_path / "t.csv").write_text("image,text,split\na.jpg,A Dog !,val\nb.jpg,Gone.,test\n")
    assert json.loads(cli("inspect", "t.csv", "--json").stdout) == {
        "splits": {"train": 0, "val": 1, "test": 0},
        "examples": [{"id": "a", "split": "val", "texts": ["A Dog !"]}],
        "skipped": [{"where": "t.csv, line 3", "why": "no photo b.jpg was found"}],
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "nowhere"], "nowhere does not exist"),
        (["run", "42"], "There is no lesson '42'"),
        (["run", "--epochs", "3"], "No such option"),
        (["train", "gpt", "--out", "model"], "There is no model 'gpt'"),
    ],
)
def test_a_mistake_gives_a_message_and_no_traceback(cli, arguments, message):
    done = cli(*arguments)
    assert done.returncode != 0 and not done.stdout
    assert message in done.stderr and "Traceback" not in done.stderr


def test_every_public_name_is_there():
    assert all(callable(getattr(paragen_lite, name)) for name in paragen_lite.__all__)
