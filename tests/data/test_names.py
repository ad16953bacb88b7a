from random import Random

import pytest

from paragen_lite.data.names import match, short_ids

PATHS = [
    "x/a/0.jpg",
    "x/b/0.jpg",
    "x/a/1.jpg",
    "x/b/2.png",
    "x/b/2.jpg",
    "caf\u00e9.jpg",
    "v1.2.jpg",
]
PATHS += ["COCO_val2014_000000000139.jpg"]


@pytest.mark.parametrize(
    ("name", "places"),
    [
        ("0", [0, 1]),
        ("A\\0.JPG", [0]),
        ("./b/0", [1]),
        ("/home/me/x/b/0.jpg", [1]),
        ("1.png", [2]),
        ("old/1.jpg", [2]),
        ("b/1.jpg", []),
        ("2", [3, 4]),
        ("2.png", [3]),
        ("cafe\u0301", [5]),
        ("v1.2", [6]),
        ("v1", []),
        ("139", [7]),
    ],
)
def test_a_name_finds_the_paths_that_it_fits_best(name, places):
    assert match([name], PATHS) == {name: places}


@pytest.mark.parametrize("missing", ["b/0.jpg", "a/0.png"])
def test_a_missing_picture_does_not_take_its_namesakes_file(missing):
    assert match(["a/0.jpg", missing], ["a/0.jpg"]) == {"a/0.jpg": [0], missing: []}


def test_a_file_that_could_have_come_from_two_folders_is_neithers():
    assert not any(match(["cats/0.jpg", "dogs/0.jpg"], ["images/0.jpg"]).values())


def test_an_id_is_the_stem_unless_two_share_it():
    assert short_ids(PATHS)[:5] == ["a/0", "b/0", "1", "2.png", "2.jpg"]


def test_every_id_finds_its_own_picture_and_no_other():
    random = Random(0)

    def path():
        folders = random.choices(["a", "b", "A"], k=random.randrange(3))
        return "/".join([*folders, random.choice("01xX") + random.choice([".jpg", ".JPG", ".png"])])

    for _ in range(300):
        paths = list(dict.fromkeys(path() for _ in range(8)))
        ids = short_ids(paths)
        assert list(match(ids, paths).values()) == [[at] for at in range(len(paths))]
