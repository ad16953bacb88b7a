import json
import multiprocessing
import os
import signal
import threading

import numpy as np
import pytest
import torch

from paragen_lite.data.records import Dataset, Example
from paragen_lite.errors import UserError
from paragen_lite.regions import extraction
from paragen_lite.regions.extraction import RegionSet
from paragen_lite.regions.phrases import PhraseBank, RegionReader
from paragen_lite.regions.store import Regions, RegionStore
from paragen_lite.text import Vocabulary

pytestmark = pytest.mark.usefixtures("empty_cache")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


class PixelExtractor:
    """A picture's regions are its first pixels, so any mix-up between pictures shows."""

    side = 4

    def __init__(self, scale=1, killed_after=None):
        self.settings, self.seen, self.killed_after = {"scale": scale}, [], killed_after

    def __call__(self, pictures):
        self.seen += pictures
        if self.killed_after and len(self.seen) > self.killed_after:
            os.kill(os.getpid(), signal.SIGKILL)
        return [self.regions(picture) for picture in pictures]

    def regions(self, picture):
        pixels = np.asarray(picture.resize((4, 4)), np.float32).reshape(16, 3)
        count = 1 + int(pixels[0, 0]) % 5
        features = torch.from_numpy(pixels[:count] * self.settings["scale"])
        return Regions(torch.ones(count, 4), torch.ones(count), features)


@pytest.fixture
def dataset(photos, monkeypatch):
    monkeypatch.setattr(extraction, "SHARD_PICTURES", 8)
    paths = photos(*(f"{number}.png" for number in range(30)))
    return Dataset("noise", tuple(Example(path.stem, "train", path, ("Text.",)) for path in paths))


def assert_right(regions):
    for example in regions.dataset.examples:
        expected = regions.extractor.regions(example.picture())
        assert torch.equal(regions[example].features, expected.features)


def test_nothing_is_extracted_twice_and_nothing_is_served_stale(dataset, photos):
    RegionSet(dataset, PixelExtractor())
    (other,) = photos("other.png")
    other.replace(dataset.examples[3].source)
    again = RegionSet(dataset, PixelExtractor())
    assert len(again.extractor.seen) == 1
    assert_right(again)
    assert_right(RegionSet(dataset, PixelExtractor(scale=2)))


def test_unreadable_photos_are_listed_and_the_rest_extracted(dataset):
    dataset.examples[1].source.write_text("not a picture")
    dataset.examples[2].source.unlink()
    regions = RegionSet(dataset, PixelExtractor())
    assert sorted(fault.where for fault in regions.dataset.skipped) == ["1", "2"]
    assert len(regions.dataset.examples) == 28
    assert_right(regions)


def test_a_batch_masks_exactly_its_padding(dataset):
    regions = RegionSet(dataset, PixelExtractor())
    bank, words = PhraseBank(["cat"], torch.ones(1, 3)), Vocabulary.build(["cat"], 1)
    batch = RegionReader(regions.store, bank, words, 50)(regions.keys(dataset.examples))
    assert not batch.mask.all() and not batch.features[~batch.mask].any()
    for example, features, mask in zip(dataset.examples, batch.features, batch.mask, strict=True):
        assert torch.equal(features[mask].float(), regions[example].features)


def start(dataset, extractor):
    process = multiprocessing.get_context("fork").Process(
        target=RegionSet, args=(dataset, extractor)
    )
    process.start()
    return process


@needs_fork
def test_a_killed_extraction_goes_on_from_its_last_shard(dataset):
    process = start(dataset, PixelExtractor(killed_after=18))
    process.join()
    assert process.exitcode == -signal.SIGKILL
    regions = RegionSet(dataset, PixelExtractor())
    assert len(regions.extractor.seen) == 30 - 16
    assert_right(regions)


@needs_fork
def test_writers_at_once_leave_a_whole_store(dataset):
    part = Dataset("part", dataset.examples[5:])
    processes = [start(data, PixelExtractor()) for data in (dataset, dataset, part)]
    for process in processes:
        process.join()
        assert process.exitcode == 0
    regions = RegionSet(dataset, PixelExtractor())
    assert not regions.extractor.seen
    assert_right(regions)


def test_only_a_damaged_shards_pictures_are_extracted_again(dataset):
    folder = RegionSet(dataset, PixelExtractor()).store.folder
    shard = min(folder.glob("*.npy"), key=lambda shard: len(np.load(shard)))
    whole = shard.read_bytes()
    for at in [*range(0, 200, 9), len(whole) - 1]:  # NumPy's header, and the last feature
        shard.write_bytes(whole[:at] + b"(" + whole[at + 1 :])
        if shard.read_bytes() != whole:
            assert len(RegionSet(dataset, PixelExtractor()).extractor.seen) == 30 % 8
            assert shard.read_bytes() == whole


def test_a_newer_store_is_refused_and_left_as_it_is(dataset):
    folder = RegionSet(dataset, PixelExtractor()).store.folder
    (folder / "store.json").write_text(json.dumps({"format": 2}))
    next(folder.glob("*.npy")).write_text("a shard of format 2")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(UserError, match="newer"):
        RegionStore({"scale": 1})
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_gpu_gets_large_batches_from_one_thread(dataset, monkeypatch):
    calls = []

    class OnGpu(PixelExtractor):
        device = torch.device("cuda")

        def __call__(self, pictures):
            calls.append((len(pictures), threading.get_ident()))
            return super().__call__(pictures)

    monkeypatch.setattr(extraction, "SHARD_PICTURES", 64)
    monkeypatch.setattr(extraction, "GPU_BATCH", 12)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    monkeypatch.setattr(torch, "set_num_threads", lambda threads: None)
    assert_right(RegionSet(dataset, OnGpu()))
    sizes, threads = zip(*calls, strict=True)
    assert sizes == (12, 12, 6) and len(set(threads)) == 1


def test_the_next_shards_photos_are_decoded_while_the_network_works(dataset, monkeypatch):
    reduced, reached = Example.reduced, threading.Event()

    def noting(example):
        if example is dataset.examples[15]:
            reached.set()
        return reduced(example)

    class Waiting(PixelExtractor):
        def __call__(self, pictures):
            assert reached.wait(30)
            return super().__call__(pictures)

    monkeypatch.setattr(Example, "reduced", noting)
    assert_right(RegionSet(dataset, Waiting()))


def test_a_full_gpu_is_explained(dataset):
    class TooLarge(PixelExtractor):
        def __call__(self, pictures):
            raise torch.OutOfMemoryError

    with pytest.raises(UserError, match="out of memory.*--device cpu"):
        RegionSet(dataset, TooLarge())
