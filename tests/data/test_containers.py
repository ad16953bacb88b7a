"""One data set in every shape that users bring gives the same pictures, texts and splits."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from paragen_lite import UserError, read_dataset

TEXTS = {
    "a": ("A dog's ball, wet.", 'A sign says "stop".'),
    "b": ("A café.", "A cat."),
    "c": ("A kite.", "A red kite."),
}
SPLITS = {"a": "train", "b": "val", "c": "test"}
READ = [(key, SPLITS[key], TEXTS[key]) for key in TEXTS]


def table(entries):
    file = io.StringIO()
    writer = csv.DictWriter(file, list(entries[0]))
    writer.writeheader()
    writer.writerows(entries)
    return file.getvalue()


def lines(entries):
    return "\n".join(map(json.dumps, entries))


def each(cells, keys=TEXTS):
    return [{"file_name": f"{key}.jpg", **cells(key, TEXTS[key], SPLITS[key])} for key in keys]


def listed(_, texts, split):
    return {"captions": list(texts), "split": split}


def unsplit(_, texts, __):
    return {"captions": list(texts)}


def chat(text):
    return [{"from": "Human", "value": "<image>\nWhat is it?"}, {"from": "gpt", "value": text}]


def messages(text):
    asked = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What?"}]}
    return [asked, {"role": "assistant", "content": [{"type": "text", "text": text}]}]


def coco(key):
    annotations = [{"id": 9, "image_id": 1.0, "caption": text} for text in TEXTS[key]]
    return json.dumps(
        {"images": [{"id": 1, "file_name": f"{key}.jpg"}], "annotations": annotations}
    )


def marked(true, false):
    return lambda _, t, s: (
        {"captions": list(t)}
        | {name: true if name == s else false for name in ("train", "test", "val")}
    )


SHAPES = {
    "pandas' list": {"t.csv": table(each(listed))},
    "NumPy's list": {"t.csv": table(each(lambda _, t, s: {"text": np.array(t), "split": s}))},
    "JSON's list": {"t.csv": table(each(lambda _, t, s: {"raw": json.dumps(t), "split": s}))},
    "objects in a cell": {"t.csv": table(each(lambda _, t, s: {"sentences": [{"raw": x} for x in t], "split": s}))},
    "numbered columns": {"t.csv": table(each(lambda _, t, s: {"Caption 1": t[0], "caption_2": t[1], "caption_3": "", "split": s}))},
    "True and False": {"t.csv": table(each(marked(True, False)))},
    "1 and nothing": {"t.json": json.dumps(each(marked(1, None)))},
    "a split of another name": {"t.csv": table(each(lambda _, t, s: {"text": list(t), "fold": s}))},
    "a JSON list": {"any.json": json.dumps(each(listed), indent=1)},
    "a list under a key": {"any.json": json.dumps({"by": [{"name": "me"}], "data": each(listed)})},
    "lines in a .json": {"any.json": lines(each(listed))},
    "a list in a .jsonl": {"t.jsonl": json.dumps(each(listed))},
    ".jsonlines": {"t.jsonlines": lines(each(listed))},
    "texts by name": {"any.json": json.dumps({e.pop("file_name"): e for e in each(listed)})},
    "a list for each key": {"any.json": json.dumps({s: each(unsplit, k) for k, s in reversed(SPLITS.items())})},
    "names for each key": {"any.json": json.dumps({s: {k: own} for k, s, own in READ})},
    "two lists": {"any.json": json.dumps({"one": each(listed, "a"), "two": each(listed, "bc")})},
    **{f"pandas' {way}": {"any.json": pd.DataFrame(each(listed)).to_json(orient=way)} for way in ("columns", "split", "index", "table")},
    "a numbered row": {"t.csv": table([{"id": "bca"[n], "Bild": f"{k}.jpg", "caption_en": own, "comment": "ok", "split": s} for n, (k, s, own) in enumerate(READ)])},
    "two joined lists": {"any.json": json.dumps({"images": [{"id": k, "file_name": k, "split": s} for k, s, _ in READ], "captions": [{"image_id": k, "caption": own} for k, _, own in READ]})},
    "shards": {f"{s}-00000-of-0000{len(s)}.jsonl": lines(each(unsplit, k)) for k, s in SPLITS.items()},
    "camel case": {f"{s}Data.csv": table(each(unsplit, k)) for k, s in SPLITS.items()},
    "a table of splits": {"t.csv": table(each(unsplit)), "split.csv": table(each(lambda _, __, s: {"split": s}))},
    "lists of splits": {"t.csv": table(each(unsplit)), "splits.json": json.dumps({s: [k] for k, s in SPLITS.items()})},
    "LLaVA": {"chat.json": json.dumps([{"id": 0, "image": f"{k}.jpg", "split": s, "conversations": chat(t)} for k, s, own in READ for t in own])},
    "messages": {"chat.jsonl": lines({"images": [f"{k}.jpg"], "split": s, "messages": messages(t)} for k, s, own in READ for t in own)},
    "a table for each split": {f"My_{s}.csv": table(each(unsplit, k)) for k, s in SPLITS.items()},
    "a folder for each split": {f"{s}/metadata.jsonl": lines(each(unsplit, k)) for k, s in SPLITS.items()},
    "those, further down": {f"x/y/{s}/metadata.csv": table(each(unsplit, k)) for k, s in SPLITS.items()},
    "COCO's, each from 1": {f"annotations/{s}.json": coco(k) for k, s in SPLITS.items()},
    "a list for each split": {"t.csv": table(each(unsplit))} | {f"{s}.txt": f"{k}\r\n" for k, s in SPLITS.items()},
    "folders of photos": {"t.csv": table(each(unsplit))},
    "a text beside each": {f"deep/down/{s}_set/{k}.txt": "\n\n".join(own) for k, s, own in READ},
    "a folder of texts": {f"texts/{k}.jpg.txt": "\n".join(own) for k, _, own in READ},
}  # fmt: skip
BY_FOLDER = ("folders of photos", "a text beside each", "a folder of texts")


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return tmp_path

    return write


def contents(dataset):
    return sorted((example.id, example.split, example.texts) for example in dataset.examples)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_data_set(shape, folder, photos):
    photos(
        *(
            f"deep/down/{f'{s}_set' if shape in BY_FOLDER else 'here'}/{k}.jpg"
            for k, s in SPLITS.items()
        )
    )
    dataset = read_dataset(folder(SHAPES[shape]))
    assert contents(dataset) == READ
    assert not dataset.skipped and not any("Not read" in note for note in dataset.notes)


@pytest.mark.parametrize(
    "text", ["A dog runs.\nIt is wet. It barks.\n", "A dog runs.\nIt is\nwet.\n\nIt barks."]
)
def test_a_paragraph_beside_its_photo_stays_whole(folder, photos, text):
    photos("a.jpg")
    (example,) = read_dataset(folder({"a.txt": text})).examples
    assert example.paragraphs == ("A dog runs. It is wet. It barks.",)


def test_one_caption_of_two_sentences_joins_no_lines(folder, photos):
    photos("a.jpg", "b.jpg")
    dataset = read_dataset(folder({"a.txt": "A dog.\nA pet.", "b.txt": "A cat.\nLook. A cat."}))
    assert [len(example.captions) for example in dataset.examples] == [2, 2]


def test_a_text_in_brackets_is_no_list(folder, photos):
    photos("a.jpg")
    texts = ("[blurred] A dog.", '["Stop" on a sign]', "['tis a dog]")
    dataset = read_dataset(folder({"t.csv": table([{"image": "a", "text": t} for t in texts])}))
    assert dataset.examples[0].texts == texts


def test_what_a_file_rules_out_is_listed(folder, photos):
    photos("a.jpg", "b.jpg")
    entries = [
        {"image": "a", "split": "train", "text": [*chat("A dog."), *chat("Yes.")]},
        {"image": "a", "split": "train", "text": "good nice", "is_rejected": True},
        {"image": "a", "split": "train", "text": "Too dark.", "is_precanned": "TRUE"},
        {"image": ["a", "b"], "split": "train", "text": "Two dogs."},
        {"image": "b", "split": "qual_dev", "text": "A cat."},
    ]
    dataset = read_dataset(folder({"t.jsonl": lines(entries)}))
    assert contents(dataset) == [("a", "train", ("A dog.",))]
    reasons = ("later answer", "rejected", "canned", "several pictures", "split 'qual_dev'")
    assert all(why in fault.why for why, fault in zip(reasons, dataset.skipped, strict=True))


def test_fastais_column_and_a_test_file_without_texts(folder, photos):
    photos("a.jpg", "b.jpg", "c.jpg")
    files = {
        "train.csv": "image,text,is_valid\na,A.,False\nb,B.,True\nb,nan,True",
        "test.csv": "image\nc",
    }
    dataset = read_dataset(folder(files))
    assert contents(dataset) == [("a", "train", ("A.",)), ("b", "val", ("B.",))]
    assert [f.why for f in dataset.skipped] == [
        "the text for b is empty",
        "the text for c is empty",
    ]


def test_no_file_of_a_folder_is_passed_over_in_silence(folder, photos):
    photos("a.jpg", "more/b.jpg")
    files = {"t.csv": "image,text,split\na,A dog.,val", "more/t.json": "", "c.cr2": "", ".hid": ""}
    dataset = read_dataset(folder(files))
    assert [(fault.where, fault.why) for fault in dataset.skipped] == [
        ("more/b.jpg", "it has no text")
    ]
    assert dataset.notes == ("Not read: c.cr2, more/t.json.",)


OWN = "Shots\npic;Alt (en);Alt (de);set\na.jpg;A dog.;Ein Hund.;B\n"


def test_unknown_columns_are_listed_and_a_flag_names_them(folder, photos, cli):
    photos("a.jpg")
    path = folder({"t.csv": OWN})
    with pytest.raises(UserError, match=r"line 2.*'pic', 'Alt \(en\)', .* --columns image=NAME"):
        read_dataset(path)
    with pytest.raises(UserError, match="'B' is not a split.* --columns split=$"):
        read_dataset(path, columns="image=pic,text=alt_en")
    done = cli("inspect", ".", "--json", "--columns", "Image=PIC, text=alt (en),text=alt_de,split=")
    assert json.loads(done.stdout)["examples"][0]["texts"] == ["A dog.", "Ein Hund."]


@pytest.mark.parametrize(
    ("files", "columns", "message"),
    [
        ({"t.csv": OWN}, "image=pic,text=alt", "has no column 'alt' for the text. It has 'pic'"),
        ({"t.csv": OWN}, "pic", "Write image=NAME"),
        ({"t.csv": "image,text,train,test\na,A.,True,True"}, None, "line 2 .* True in one of them"),
        ({"t.csv": "image,text\nb.jpg,A dog."}, None, "no usable picture(?s:.*)no photo b.jpg"),
        ({"t.csv": "image,text\n"}, None, "no usable picture"),
        ({"t.csv": "image,text\na,['A dog's toy.']"}, None, "line 2: a quote is out of place"),
        ({"t.tsv": 'image\ttext\na.jpg\t"Stop\nb.jpg\t12"\n'}, None, "line 2: a quote is left open"),
        ({"t.csv": "image,text,part\na,A.,train\nb,B.,test\nc,C.,spare"}, None, "'spare' is not a split"),
        ({"a.csv": "", "b.csv": ""}, None, "both a.csv and b.csv"),
        ({"t.json": "[" * 2000 + "]" * 2000}, None, "too many levels"),
        ({"t.jsonl": '{}\n{"image": ' + "9" * 5000 + "}"}, None, "line 2, has a number of thousands"),
        ({"t.csv": f"image,text\n{'9' * 5000},A dog."}, None, "line 2: the picture's name is over"),
        ({"t.json": '[{"image": "a", "text": ' + "[" * 200 + "]" * 200 + "}]"}, None, "for its text"),
        ({"t.json": '{"a.jpg": "A dog.", "a.jpg": "A pet."}'}, None, "the key 'a.jpg' twice"),
    ],
)  # fmt: skip
def test_a_fault_is_named(folder, photos, files, columns, message):
    photos("a.jpg")
    with pytest.raises(UserError, match=message):
        read_dataset(folder(files), columns=columns)


def test_a_console_without_the_letters_of_a_name_shows_their_codes(folder, photos, cli):
    photos("a.jpg")
    folder({"写真.csv": "image,text\na.jpg,A dog.\n犬.jpg,A dog."})
    done = cli("inspect", "写真.csv", PYTHONIOENCODING="cp1252")
    assert done.returncode == 0 and r"no photo \u72ac.jpg" in done.stdout
