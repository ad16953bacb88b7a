import json

import pytest

from paragen_lite import UserError, read_dataset
from paragen_lite.data.videos import Video
from paragen_lite.text import split_sentences


def entry(*timed, **more):
    sentences = [sentence for _, _, sentence in timed]
    return {"timestamps": [list(row[:2]) for row in timed], "sentences": sentences, **more}


SOUP = entry((0, 9, "boil the water"), (0, 4, " Add salt! "), (5, 6, ""), duration=9)


@pytest.fixture
def write(tmp_path):
    def files(**contents):
        for name, content in contents.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(content))
        return tmp_path / f"{name}.json"

    return files


def test_each_person_in_tacos_has_a_paragraph(write):
    kitchen = entry(
        *[(10, 20, "A1"), (50, 60, "A2"), (30, 100, "A3")],  # one person may step back
        *[(10, 15, "B1"), (10, 15, "B2"), (10, 30, "B3")],  # or say more of the first action
        *[(10, 20, "C1"), (90, 100, "C2")],
        *[(25, 30, "D1"), (40, 50, "D2")],  # or pass over it
        (10, 100, "E1"),
        fps=29.4,
        num_frames=100,
    )
    (example,) = read_dataset(write(tacos={"s1.avi": kitchen}), need_photos=False).examples
    assert example.id == "s1.avi"
    assert example.paragraphs == ("A1. A2. A3.", "B1. B2. B3.", "C1. C2.", "D1. D2.", "E1.")


def test_a_folder_gives_the_splits_the_references_and_the_videos(write, tmp_path):
    stew = entry((0, 1, "Cut it."), (1, 2, "Stew it."))
    write(train={"v_a": SOUP, "v_gone": SOUP}, val_1={"v_b": SOUP}, Val_2={"v_b": stew})
    paths = [tmp_path / "raw/training/101/v_a.MKV", tmp_path / "raw/v_b.gif"]
    for path in [*paths, tmp_path / "raw/v_b.jpg"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    dataset, soup = read_dataset(tmp_path), "boil the water. Add salt!"
    assert [(e.split, e.source, e.paragraphs) for e in dataset.examples] == [
        ("train", Video(paths[0]), (soup,)),
        ("val", Video(paths[1]), (soup, "Cut it. Stew it.")),
    ]
    assert [fault.why for fault in dataset.skipped] == [
        "no video v_gone was found",
        "it has no text",
    ]
    assert "middle frame" in dataset.notes[0]


def test_a_video_may_have_been_converted(write, tmp_path):
    (tmp_path / "s1.mp4").touch()
    (example,) = read_dataset(write(tacos={"S1.avi": SOUP})).examples
    assert example.source == Video(tmp_path / "s1.mp4")


def test_a_photo_that_is_named_for_a_video_stays_a_photo(tmp_path, photos):
    (tmp_path / "table.csv").write_text("file,text\na.mp4,A dog.\nb.gif,A cat.\n")
    paths = photos("a.mp4.jpg", "b.gif")
    read = [(e.id, e.source) for e in read_dataset(tmp_path).examples]
    assert read == [("a.mp4", paths[0]), ("b", paths[1])]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"timestamps": []}, 'video b has no "sentences"'),
        ({"sentences": "Cut it."}, 'video b has "Cut it." as its "sentences"'),
        ({"sentences": [3]}, "is no text"),
        ({"sentences": ["Cut it."], "num_frames": 9}, 'video b has no "timestamps"'),
        (entry((0, "1:30", "Cut it."), num_frames=9), "1 sentences, but 0 of its 1"),
        (entry((0, 1, "Cut it."), num_frames=9) | {"sentences": []}, "0 sentences, but 1 of its 1"),
    ],
)
def test_a_fault_names_its_video(write, bad, message):
    with pytest.raises(UserError, match=message):
        read_dataset(write(val={"a": SOUP, "b": bad}), need_photos=False)


def test_a_video_in_two_splits_is_an_error(write, tmp_path):
    write(own_train={"a": SOUP}, own_test={"a": SOUP})
    with pytest.raises(UserError, match="own_test.json, video a.*'train'"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "videos", "paragraphs"), [("tacos", 27, 454), ("youcook2", 457, 457)]
)
def test_the_real_annotations_lose_no_sentence(real_data, name, videos, paragraphs):
    path = real_data / f"video/{name}_val.json"
    examples = read_dataset(path, need_photos=False).examples
    assert (len(examples), sum(len(e.paragraphs) for e in examples)) == (videos, paragraphs)
    for example, stored in zip(examples, json.loads(path.read_text()).values(), strict=True):
        written = [s.rstrip(".") for text in stored["sentences"] for s in split_sentences(text)]
        assert [s.rstrip(".") for s in example.sentences] == written
