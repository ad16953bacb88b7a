import json

import pytest

from paragen_lite.data.corpus import read_corpus
from paragen_lite.data.records import Dataset, Example
from paragen_lite.errors import UserError

PARAGRAPHS = ["A hall, with a café. It is wide.", "Mr. Li's desk is 3.5 feet long. It is bare"]
LINES = "\n".join(PARAGRAPHS)


def texts(corpus):
    return [example.paragraphs[0] for example in corpus.examples]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.txt", LINES),
        ("c.TXT", "\ufeffMy corpus\r\n\r\n" + LINES.replace("\n", "  \r\n\r\n") + "\r\n"),
        ("c.csv", "Paragraph\n" + LINES),
        ("c.csv", "Rooms\n\ntext\n" + "\n".join(f'"{p}"' for p in PARAGRAPHS)),
        ("c.csv", "id;TEXT\n" + "\n;\n".join(f"{n};{p}" for n, p in enumerate(PARAGRAPHS))),
        ("c.tsv", "image\ttext\n" + "\n".join(f"{n}.jpg\t{p}" for n, p in enumerate(PARAGRAPHS))),
        ("c.json", json.dumps([{"image_id": n, "paragraph": p} for n, p in enumerate(PARAGRAPHS)])),
    ],
)
def test_a_corpus_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    corpus = read_corpus(tmp_path / name)
    assert texts(corpus) == PARAGRAPHS and corpus.pairs is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "only 0 of 0 texts"),
        ("One sentence.\nAnother one.\n", "whole paragraphs, one to a line"),
        ("A hall. It is very\nwide. It has a\nlamp. It is on.\n", "line 1 ends in mid-sentence"),
        ("A hall. " * 2000, "line 1 is over 10,000 characters"),
    ],
)
def test_a_file_that_holds_no_paragraphs_is_refused(tmp_path, content, message):
    (tmp_path / "c.txt").write_text(content)
    with pytest.raises(UserError, match=message):
        read_corpus(tmp_path / "c.txt")


def test_a_missing_corpus_is_named(tmp_path):
    with pytest.raises(UserError, match="gone.txt cannot be read"):
        read_corpus(tmp_path / "gone.txt")


@pytest.mark.parametrize("name", ["all.csv", "Captions.txt"])
def test_pairs_with_photos_are_held_out_to_score_on(tmp_path, photos, name):
    photos("a.jpg", "b.jpg")
    rows = ["a.jpg,train,Aa. Bb.", "b.jpg,val,Cc. Dd.", "c.jpg,val,Ee. Ff.", "d.jpg,test,cc! dd"]
    (tmp_path / name).write_text("\n".join(["image,split,text", *rows, ",train,Gg. Hh."]))
    corpus = read_corpus(tmp_path)
    assert texts(corpus) == ["Aa. Bb.", "Ee. Ff.", "Gg. Hh."]
    assert [example.id for example in corpus.pairs.examples] == ["b"]


def test_no_paragraph_of_a_scored_picture_stays(tmp_path):
    (tmp_path / "c.csv").write_text("image,text\nx.jpg,Aa. Bb.\ny.jpg,Cc. Dd.\nz.jpg,Ee. Ff.")
    scored = (
        Example("x", "test", None, captions=("Another text.",)),
        Example("w", "val", None, paragraphs=("CC. dd",)),
        Example("z", "train", None, paragraphs=("Ee. Ff.",)),
    )
    corpus = read_corpus(tmp_path / "c.csv").without(Dataset("own", scored))
    assert texts(corpus) == ["Ee. Ff."] and "left out 2 paragraphs" in corpus.notes[0]


def test_the_stanford_pairs_stay_out_of_the_stanford_corpus(real_data):
    corpus = read_corpus(real_data / "stanford")
    held = {text for example in corpus.pairs.examples for text in example.paragraphs}
    assert len(corpus.pairs.examples) == 56 and len(corpus.examples) > 4700
    assert not held & set(texts(corpus))
