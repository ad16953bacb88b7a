"""A model that reads only the whole picture does without the detector."""

import pytest
import torch

import paragen_lite
from paragen_lite.regions.photos import PhotoExtractor

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def work(tmp_path, photos, monkeypatch):
    """Eight photos in `own`. It lists each photo that goes through a network."""
    done = []

    def guess_boxes(self, pictures):
        done.extend(["detector"] * len(pictures))
        boxes = torch.tensor([0, 0, 0.5, 0.5]).expand(len(pictures), 1, 4)
        return boxes, torch.ones(len(pictures), 1)

    def pool(self, pictures, boxes):
        done.extend([self.dtype] * len(pictures))
        shades = [torch.tensor(picture.getpixel((0, 0))) / 255 for picture in pictures]
        return [shade.repeat(len(own), 256) for shade, own in zip(shades, boxes, strict=True)]

    monkeypatch.setattr(PhotoExtractor, "guess_boxes", guess_boxes)
    monkeypatch.setattr(PhotoExtractor, "pool", pool)
    monkeypatch.setattr("paragen_lite.experiments.runner.cpu_count", lambda: 1)
    monkeypatch.setattr("paragen_lite.experiments.extractors.supports_int8", lambda device: True)
    monkeypatch.chdir(tmp_path)
    photos(*(f"own/{n}.png" for n in range(8)))
    splits = ["train"] * 5 + ["val"] * 2 + ["test"]
    rows = [f"{n}.png,A cat sits.,{split}" for n, split in enumerate(splits)]
    (tmp_path / "own/t.csv").write_text("\n".join(["image,text,split", *rows]))
    return done


def test_training_skips_boxes_and_test_photos_and_full_regions_come_later(work):
    paragen_lite.train("nic", "own", "model", profile="smoke", precision="float32")
    assert work == [torch.float32] * 7
    regions = paragen_lite.extract("own", precision="int8")
    assert work.count("detector") == work.count(torch.int8) == 8
    assert [len(regions[example].boxes) for example in regions.dataset.examples] == [2] * 8


def test_full_regions_of_any_precision_serve_a_model_of_whole_pictures(work):
    paragen_lite.extract("own", precision="int8")
    work.clear()
    paragen_lite.train("nic", "own", "model", profile="smoke", precision="float32")
    assert len(paragen_lite.describe("own", model="model")) == 8 and not work


def test_describe_finds_boxes_only_for_the_model_that_reads_them(work):
    for _ in range(2):
        paragen_lite.describe("own/0.png", model="toms", precision="int8")
    assert work == [torch.int8]
    paragen_lite.describe("own/0.png", model="rtt-gan", precision="float32")
    assert work == [torch.int8, "detector", torch.float32]
