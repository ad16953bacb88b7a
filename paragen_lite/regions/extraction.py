"""Filling a region store: resumable, in flat memory, and past unreadable photos."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Protocol, TypeVar

import torch
from filelock import FileLock
from PIL import Image
from tqdm import tqdm

from paragen_lite.cache import digest
from paragen_lite.data.records import Example, Skipped
from paragen_lite.errors import UserError
from paragen_lite.regions.given import GivenRegions
from paragen_lite.regions.store import Regions, RegionStore

SHARD_PICTURES = 64  # the most that a kill can lose
BATCH_PICTURES = 4
MAX_THREADS = 8  # each holds a batch's activations
Item = TypeVar("Item")


class Extractor(Protocol):
    side: int

    @property
    def settings(self) -> Mapping[str, object]: ...

    def __call__(self, pictures: Sequence[Image.Image]) -> list[Regions]: ...

    def embed_phrases(self, phrases: Sequence[str]) -> torch.Tensor: ...


def fill_store(
    store: RegionStore, extractor: Extractor, examples: Sequence[Example]
) -> tuple[dict[str, str], list[Skipped]]:
    """Extract what the store lacks. Returns each readable picture's key by id, and the rest."""
    given = extractor if isinstance(extractor, GivenRegions) else None
    keys: dict[str, str] = {}
    skipped: list[Skipped] = []
    for example in examples:
        try:
            keys[example.id] = given.key(example) if given else example.content_key()
        except UserError as error:
            skipped.append(Skipped(example.id, str(error)))
    by_key = {keys[example.id]: example for example in examples if example.id in keys}
    faults: dict[str, str] = {}

    def extract_batch(batch: Sequence[str]) -> dict[str, Regions]:
        pictures, boxes = {}, []
        for key in batch:
            try:
                picture = by_key[key].picture()
                boxes += [given.boxes_of(by_key[key], picture.size)] if given else []
                pictures[key] = _shrunk(picture, extractor.side)
            except UserError as error:
                faults[key] = str(error)
        if not pictures:
            return {}
        shrunk = list(pictures.values())
        found = given.with_features(shrunk, boxes) if given else extractor(shrunk)
        return dict(zip(pictures, found, strict=True))

    with only_writer(store, sorted(by_key)):
        missing = [key for key in by_key if key not in store]
        progress = "regions", len(by_key) - len(missing), len(by_key)
        write_shards(store, missing, extract_batch, BATCH_PICTURES, *progress)
    skipped += [Skipped(name, faults[key]) for name, key in keys.items() if key in faults]
    return {name: key for name, key in keys.items() if key not in faults}, skipped


@contextmanager
def only_writer(store: RegionStore, job: object) -> Iterator[None]:
    """Atomic shards make two writers safe; the lock spares the second from repeating the work."""
    with FileLock(store.folder / f"{digest(job)}.lock"):
        store.refresh()
        yield


def write_shards(
    store: RegionStore,
    items: Iterable[Item],
    extract_batch: Callable[[Sequence[Item]], Mapping[str, Regions]],
    batch_size: int,
    label: str,
    done: int,
    total: int,
) -> None:
    """At most a shard's items are in memory. The last three arguments are the progress bar's."""
    threads = torch.get_num_threads()
    # A batch to each core is faster than all cores on one batch, and gives the same bits on any
    # number of cores.
    pool = ThreadPoolExecutor(min(threads, MAX_THREADS), "extract", torch.set_num_threads, (1,))
    bar = tqdm(desc=label, initial=done, total=total, delay=1, file=sys.stderr)
    waiting = iter(items)
    try:
        while jobs := [
            (len(batch), pool.submit(extract_batch, batch))
            for batch in _chunks(islice(waiting, SHARD_PICTURES), batch_size)
        ]:
            found: dict[str, Regions] = {}
            for size, job in jobs:
                found |= job.result()
                bar.update(size)
            if found:
                store.add(found)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
        bar.close()


def _shrunk(picture: Image.Image, side: int) -> Image.Image:
    """Resized at once, so that no batch holds several camera-sized photos."""
    return picture.resize((side, side), Image.Resampling.BICUBIC)


def _chunks(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    return iter(lambda: list(islice(items, size)), [])
