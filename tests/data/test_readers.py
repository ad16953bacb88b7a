import json

import pytest

from paragen_lite import UserError, read_dataset

CLEAN = (
    'image,text,split\na.jpg,"A dog, wet; brown.",train\na.jpg,A café.,train\nb.jpg,A cat.,val\n'
)
READ = [("a", "train", ("A dog, wet; brown.", "A café.")), ("b", "val", ("A cat.",))]


def contents(dataset):
    return [(example.id, example.split, example.texts) for example in dataset.examples]


@pytest.fixture
def table(tmp_path, photos):
    photos("images/a.jpg", "images/b.jpg")

    def read(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return read_dataset(tmp_path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "My photos, 2024\n,,\n" + CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN + "image,text,split\n",
        CLEAN.replace("a.jpg,", "images\\A.JPG, ").replace("A.JPG", "a.JPG", 1),
        'sep=;\nImage;Caption;SPLIT\na.jpg;"A dog, wet; brown.";Train\na.jpg;A café.;TRAIN\nb.jpg;A cat.;dev',
        "split\tFile name\ttext\ntrain\ta.jpg\tA dog, wet; brown.\ntrain\ta.jpg\tA café.\nvalidation\tb.jpg\tA cat.",
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(table, text):
    dataset = table(text)
    assert contents(dataset) == READ
    assert not dataset.skipped


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg,A dog.,train\n", "no header"),
        (CLEAN + "b.jpg,A cat, asleep.,val\n", "line 5 has 4 cells.*quotes"),
        (
            CLEAN + "b.jpg,A cat.,test\n",
            "line 5: b.jpg has the split 'test' here, but 'val'.*line 4",
        ),
        (CLEAN + "b.jpg,A cat.,tset\n", "line 5: 'tset' is not a split"),
        (CLEAN + 'b.jpg,"A cat.,val\nb.jpg,A pet.,val\n', "line 5: a quote is left open"),
        ("image,caption,paragraph\na,B.,C.\n", "'caption' and 'paragraph' could each be the text"),
        (CLEAN + f"b.jpg,{'a ' * 6000},val\n", "line 5: the text is over 10,000"),
    ],
)
def test_an_ambiguous_table_names_the_line_and_the_cause(table, text, message):
    with pytest.raises(UserError, match=message):
        table(text)


def test_another_encoding_is_named(table):
    with pytest.raises(UserError, match="line 3, is not UTF-8"):
        table(CLEAN, "cp1252")


def test_unusable_rows_are_listed_and_the_rest_kept(table):
    dataset = table(CLEAN + "b.jpg, ,val\nc.jpg,Gone.,test\n,No name.,val\n")
    assert contents(dataset) == READ
    assert {fault.where[-6:]: fault.why for fault in dataset.skipped} == {
        "line 5": "the text for b.jpg is empty",
        "line 6": "no photo c.jpg was found",
        "line 7": "no picture is named",
    }
    with pytest.raises(UserError, match="no usable picture in its test split"):
        dataset.split("test")


def test_paragraphs_keep_their_line_breaks_and_give_sentences(table):
    (example,) = table('image,text,split\na.jpg,"A dog.\nIt is wet",train\n').examples
    assert example.paragraphs == ("A dog.\nIt is wet",)
    assert example.sentences == ("A dog.", "It is wet")


def test_two_photos_never_become_one_picture(table, photos):
    photos("other/a.jpg")
    with pytest.raises(UserError, match="a.jpg could be"):
        table(CLEAN)
    both = table("image,text\nimages/a.jpg,One.\nother/a.jpg,Two.\n").examples
    assert [(e.id, e.texts) for e in both] == [("images/a", ("One.",)), ("other/a", ("Two.",))]


def test_flickr8k_layout(tmp_path, photos):
    photos("Flicker8k_Dataset/a.jpg", "Flicker8k_Dataset/b.jpg", "Flicker8k_Dataset/c.jpg")
    texts = tmp_path / "Flickr8k_text"
    texts.mkdir()
    lines = [
        "Captions of my photos",
        "a.jpg#0\tA dog, wet; brown.",
        "A.JPG#1\tA café.",
        "",
        "b.jpg#0\tA cat.",
        "c.jpg#0\tIn no list.",
    ]
    (texts / "Flickr8k.token.txt").write_text("\n".join(lines), encoding="utf-8")
    (texts / "Flickr_8k.trainImages.txt").write_text("a.jpg\n")
    (texts / "Flickr_8k.devImages.txt").write_text("b.jpg\n")
    for source in (tmp_path, texts / "Flickr8k.token.txt"):
        dataset = read_dataset(source)
        assert (dataset.name, contents(dataset)) == (tmp_path.name, READ)
        assert [fault.why for fault in dataset.skipped] == ["c.jpg is in no split"]
    (texts / "Flickr_8k.testImages.txt").write_text("b.jpg\n")
    with pytest.raises(UserError, match="b.jpg is in .*devImages.txt too"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    "entries",
    [
        [{"image": "a.jpg", "text": t, "split": "train"} for t in READ[0][2]] + [{"image": "b.jpg", "text": "A cat.", "split": "val"}],
        [{"File_Name": "a.jpg", "Captions": READ[0][2], "Split": "Train", "width": 3}, {"set": "dev", "photo": "B.JPG", "caption": " A cat. "}],
    ],
)  # fmt: skip
@pytest.mark.parametrize("ending", ["\n", "\r\n\r\n"])
def test_json_lines_read_as_the_table(tmp_path, photos, entries, ending):
    photos("images/a.jpg", "images/b.jpg")
    lines = "".join(json.dumps(entry, ensure_ascii=False) + ending for entry in entries)
    (tmp_path / "Own.JSONL").write_bytes(lines.encode("utf-8-sig"))
    assert [(name.lower(), *rest) for name, *rest in contents(read_dataset(tmp_path))] == READ


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"image": "a.jpg", "text": "Cut', "line 2, column 32, is not valid JSON"),
        ('["a.jpg", "A dog."]\n[]', "line 2 is no object"),
        (
            '{"image": "a.jpg", "words": "A dog."}',
            "line 2: no column .* the text. It has 'image', 'words'",
        ),
        ('{"image": "a.jpg", "text": [3]}', "line 2 has 3 for its text"),
        ('{"image": "a.jpg", "text": "A dog.", "split": 1}', "line 2: '1' is not a split"),
    ],
)
def test_a_bad_json_line_is_named(tmp_path, line, message):
    (tmp_path / "t.jsonl").write_text(f"\n{line}\n")
    with pytest.raises(UserError, match=message):
        read_dataset(tmp_path)


def test_json_lines_with_no_text_or_no_split_are_listed(tmp_path, photos):
    photos("a.jpg", "b.jpg", "c.jpg")
    entries = [
        {"image": "a", "text": "A.", "split": "val"},
        {"image": "b", "text": "B."},
        {"image": "c", "text": None},
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, entries)))
    assert [f.why for f in read_dataset(tmp_path).skipped] == [
        "the text for c is empty",
        "b is in no split",
    ]


def test_karpathys_splits_beat_the_table_beside_them(tmp_path, photos):
    photos("train2014/COCO_01.jpg", "val2014/COCO_02.jpg")
    images = [
        {
            "filepath": folder,
            "filename": f"COCO_0{n}.jpg",
            "cocoid": n,
            "split": split,
            "sentences": [{"raw": "A dog. "}],
        }
        for folder, n, split in [("train2014", 1, "restval"), ("val2014", 2, "test")]
    ]
    (tmp_path / "dataset_coco.json").write_text(json.dumps({"images": images, "dataset": "coco"}))
    (tmp_path / "captions.txt").write_text("image,caption\nCOCO_01.jpg,Another.\n")
    assert contents(read_dataset(tmp_path)) == [
        ("1", "train", ("A dog.",)),
        ("2", "test", ("A dog.",)),
    ]


def test_cocos_two_files_keep_its_training_split(tmp_path, photos):
    (tmp_path / "annotations").mkdir()
    for split, ids in {"train": range(3), "val": range(3, 12)}.items():
        photos(*(f"{split}2014/{n:03}.jpg" for n in ids))
        content = {"images": [{"id": n, "file_name": f"{n:03}.jpg"} for n in ids]}
        content["annotations"] = [{"image_id": n, "caption": "A dog."} for n in ids]
        (tmp_path / f"annotations/captions_{split}2014.json").write_text(json.dumps(content))
    dataset = read_dataset(tmp_path)
    assert [e.id for e in dataset.split("train")] == ["0", "1", "2"] and "Half of" in dataset.notes[
        0
    ]
    assert len(dataset.split("val")) + len(dataset.split("test")) == 9


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("results_20130124.token", '1.jpg#0\t" Stop " , it says .\n1.jpg#1\tA 6 " nail .\n'),
        (
            "results.csv",
            'image_name| comment_number| comment\n1.jpg| 0| " Stop " , it says .\n1.jpg| 1| A 6 " nail .\n',
        ),
    ],
)
def test_flickr30k_with_its_quotes_and_a_second_copy_of_its_photos(tmp_path, photos, name, text):
    photo, copy = photos("photos/1.jpg", "photos/photos/1.jpg")
    copy.write_bytes(photo.read_bytes())
    (tmp_path / name).write_text(text)
    dataset = read_dataset(tmp_path)
    assert [(e.id, e.texts) for e in dataset.examples] == [
        ("1", ('" Stop " , it says .', 'A 6 " nail .'))
    ]
    assert not dataset.skipped


def test_stanford_layout(tmp_path, photos):
    photos("VG_100K/1.jpg", "VG_100K_2/2.jpg")
    entries = [{"image_id": n, "paragraph": f"Photo {n}. It is nice."} for n in (1, 2, 2, 3)]
    (tmp_path / "paragraphs_v1.json").write_text(json.dumps(entries))
    (tmp_path / "train_split.json").write_text("[1, 3]")
    (tmp_path / "test_split.json").write_text("[2]")
    dataset = read_dataset(tmp_path)
    assert [(e.id, e.split, len(e.paragraphs)) for e in dataset.examples] == [
        ("1", "train", 1),
        ("2", "test", 2),
    ]
    assert len(read_dataset(tmp_path, need_photos=False).examples) == 3


@pytest.mark.parametrize(
    ("name", "sizes", "skipped"),
    [
        ("flickr8k", [6000, 1000, 1000], 92),
        ("stanford", [0, 56, 0], 4852),
        ("coco", [43, 4, 3], 0),
        ("video/msvd", [38, 6, 5], 0),
        ("tell-me-more", [338, 40, 100], 0),
    ],
)
def test_real_data_sets(real_data, name, sizes, skipped):
    dataset = read_dataset(real_data / name)
    assert (list(dataset.sizes.values()), len(dataset.skipped)) == (sizes, skipped)
