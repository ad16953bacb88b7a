import json
import shutil

import numpy as np
import pytest
from PIL import Image

from paragen_lite import UserError, read_dataset
from paragen_lite.data.readers import load_for_profile


@pytest.fixture
def table(tmp_path):
    def write(rows, header="image,text"):
        (tmp_path / "t.csv").write_text("\n".join([header, *rows]))
        return tmp_path / "t.csv"

    return write


def splits(dataset):
    return {example.id: example.split for example in dataset.examples}


def test_a_made_split_depends_on_no_other_picture_and_on_no_name(table, photos):
    paths = photos(*(f"p{n}.png" for n in range(300)))
    rows = [f"{path.name},A dog." for path in paths]
    whole = read_dataset(table(rows))
    assert 210 < whole.sizes["train"] < 270 and min(whole.sizes.values()) > 15
    for part in (rows[:-1], rows[::-7], rows[:2]):
        assert splits(read_dataset(table(part))).items() <= splits(whole).items()
    for path in paths:
        shutil.copy(path, path.with_name(f"copy-{path.name}"))
    doubled = read_dataset(table(rows + [f"copy-{row}" for row in rows]))
    assert splits(doubled) == splits(whole) | {f"copy-{k}": s for k, s in splits(whole).items()}


def test_of_copies_in_two_splits_the_earlier_one_is_left_out(table, photos):
    a, b, _, _ = photos("a.bmp", "b.bmp", "c.bmp", "d.bmp")  # all of one size
    for original, name in [(a, "a-val"), (a, "a-test"), (b, "b-train")]:
        shutil.copy(original, a.with_stem(name))
    given = {"a": "train", "a-val": "val", "a-test": "test", "b": "train", "b-train": "train"}
    given |= {"c": "train", "d": "test"}
    dataset = read_dataset(table([f"{k},A dog.,{s}" for k, s in given.items()], "image,text,split"))
    assert list(splits(dataset)) == ["a-test", "b", "b-train", "c", "d"]
    assert [fault.where for fault in dataset.skipped] == ["a", "a-val"]
    assert "the same picture as a-test in test" in dataset.skipped[0].why


def test_a_copy_that_was_saved_anew_is_not_trained_on(table, tmp_path):
    random = np.random.default_rng(0)
    a, b = (
        Image.fromarray(random.integers(0, 256, (5, 6, 3), np.uint8)).resize((240, 200))
        for _ in range(2)
    )
    a.save(tmp_path / "a.png")
    b.save(tmp_path / "b.png")
    a.resize((160, 160)).save(tmp_path / "smaller.jpg", quality=80)
    b.save(tmp_path / "format.bmp")
    a.paste("black", (100, 100, 120, 120))
    a.save(tmp_path / "one-more-thing.png")
    for name, grey in {"blank.png": 200, "blank-too.png": 201}.items():
        Image.new("L", (9, 9), grey).save(tmp_path / name)
    given = {"a": "test", "b": "val", "blank": "test"}
    given |= dict.fromkeys(["smaller", "format", "one-more-thing", "blank-too"], "train")
    path = table([f"{key},A dog.,{split}" for key, split in given.items()], "image,text,split")
    dataset = load_for_profile(path, "lite")
    assert [example.id for example in dataset.split("train")] == ["one-more-thing", "blank-too"]
    assert "smaller: it is in train, and the same picture as a in test" in dataset.notes[-1]


def test_a_few_pictures_can_still_be_trained_on(table, photos):
    paths = photos(*(f"p{n}.png" for n in range(12)))
    whole = read_dataset(table(f"{path.name},A dog." for path in paths))
    few = [f"{example.id},A dog." for example in whole.split("train")[:4]]
    dataset = load_for_profile(table(few), "lite")
    assert dataset.sizes == {"train": 2, "val": 1, "test": 1} and "stands in" in dataset.notes[-1]
    given = load_for_profile(table([f"{row},train" for row in few], "image,text,split"), "lite")
    with pytest.raises(UserError, match="no usable picture in its val split"):
        given.split("val")


def test_what_inspect_prints_is_a_data_set_that_keeps_the_split(table, photos, cli, tmp_path):
    paths = photos(*(f"p{n}.png" for n in range(30)))
    made = read_dataset(table([*(f"{path.name},A dog." for path in paths), "gone,A dog."]))
    (tmp_path / "kept.json").write_text(cli("inspect", "t.csv", "--json").stdout)
    assert len(json.loads((tmp_path / "kept.json").read_text())["skipped"]) == 1
    photos(*(path.name for path in paths))  # saved anew
    assert read_dataset(tmp_path / "t.csv").text_digest != made.text_digest
    assert read_dataset(tmp_path / "kept.json").text_digest == made.text_digest
