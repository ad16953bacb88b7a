"""Scores without Java are those with it, or are refused."""

import json

import pytest

from paragen_lite import UserError, score
from paragen_lite.metrics import java as programs
from paragen_lite.metrics import treebank
from paragen_lite.metrics.overlap import overlap_scores

TRICKY = """
It's the boys' dog, and it can't, won't and cannot sit; she’s gonna wanna go.
A kid's cake (chocolate, I think) [blurred] {sic} w/ 7 candles!! Why?! :)
Mr. O'Leary at St. James's Park, Aug. '98, at 5:30 p.m., etc. Then no. 5 left, no.
The sign says "NO PARKING 8AM-6PM," “Don’t Panic”, 'Stop' and ‘go’... ok… -- yes — no.
A 6'2" man, a 3.5-inch disk, 3,000 ft. up, -5 °C, 1 1/2 cups, ½ tsp. and 24/7.
Fish 'n' chips for £4.99, $5, US$6, €7 or 80¢: 50% off at AT&T, b&w, Bar & Grill #4.
A black/white/red/blue t-shirt/top, and/or an x-ray in the U.S. at 6 o'clock, ma'am.
A door.The wall,the red,white-blue flag.It is 2.jpg at statefarm.com., y'all
**Foreground**: a café, crêpes and a piñata from the '90s -LRB- 555 123 4567 <unk>
It ends with the letter T.
A stop before this text is no initial's, unlike that of B.
dogs
""".strip().splitlines()


@pytest.fixture
def no_java(monkeypatch):
    monkeypatch.setattr(programs, "java_works", lambda: False)
    monkeypatch.setattr(programs, "tokenize", programs.tokenize.__wrapped__)


def assert_as_the_jar(texts, monkeypatch):
    theirs = programs.tokenize(tuple(texts))
    monkeypatch.setattr(programs, "java_works", lambda: False)
    assert programs.tokenize.__wrapped__(tuple(texts)) == theirs


def test_tricky_lines_are_split_as_the_jar_splits_them(java, monkeypatch):
    assert_as_the_jar(TRICKY, monkeypatch)


def test_real_texts_are_split_as_the_jar_splits_them(real_data, java, monkeypatch):
    stanford = json.loads((real_data / "stanford/paragraphs_v1.json").read_bytes())
    texts = [entry["paragraph"] for entry in stanford]
    for name in ("tell-me-more/unpaired.txt", "flickr8k/Flickr8k.token.txt"):
        lines = (real_data / name).read_text(encoding="utf-8").splitlines()
        texts += [line.split("\t")[-1] for line in lines]
    punctuated = [text for text in texts if set(text) & set("'\"`/(&:;!?")]
    assert_as_the_jar(punctuated[::3] + texts[::100], monkeypatch)


def test_contractions_and_brackets_count_without_java(no_java):
    assert treebank.tokenize(["It can't (yet)."]) == ["it ca n't -lrb- yet -rrb- ."]
    assert overlap_scores(["It isn't red."], [["It is not red."]])["Bleu_1"].value == pytest.approx(
        3 / 4
    )


@pytest.mark.parametrize(
    "word", ["कुत्ता", "狗", "🐕", "<b>dog</b>", "&amp;", "https://a.org/b", "me@a.org", "a\u200bb"]
)
def test_without_java_an_unknown_kind_of_text_is_refused(no_java, tmp_path, word):
    entries = [{"image_id": 1, "caption": "A dog."}, {"image_id": 2, "caption": f"A big {word}"}]
    (tmp_path / "results.json").write_text(json.dumps(entries))
    (tmp_path / "references.json").write_text(json.dumps({"annotations": entries}))
    with pytest.raises(UserError, match="A big .*Install Java"):
        score(tmp_path / "results.json", tmp_path / "references.json")
