"""A model must not learn from a copy of a picture that it is scored on."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image
from tqdm import tqdm

from paragen_lite.cache import cached, code_digest, digest
from paragen_lite.data.pictures import open_reduced
from paragen_lite.data.records import SPLITS, Dataset, Example, Skipped
from paragen_lite.errors import UserError

# Of 400 photos, those that were halved or saved at JPEG quality 40 stayed within both limits.
_SIDE = 16
_MOST_LEVELS = 12  # of 255, in any one pixel of a thumbnail
_MOST_SHARE = 0.07  # of the picture's own contrast, over all its pixels
_AT_ONCE = 256
Copy = tuple[Example, Example]  # the one that goes, and the one that stays


def content_of(example: Example) -> str:
    with suppress(UserError):  # the extraction names an unreadable file
        return example.content_key() if example.source else example.id
    return example.id


def leave_out(dataset: Dataset, copies: Iterable[Copy]) -> Dataset:
    gone = {
        copy.id: f"it is in {copy.split}, and the same picture as {kept.id} in {kept.split}"
        for copy, kept in copies
    }
    if not gone:
        return dataset
    told = "".join(f"\n  {key}: {why}" for key, why in list(gone.items())[:5])
    return replace(
        dataset,
        examples=tuple(example for example in dataset.examples if example.id not in gone),
        skipped=(*dataset.skipped, *(Skipped(*pair) for pair in gone.items())),
        notes=(*dataset.notes, f"Left out {len(gone)} copies of held-out pictures.{told}"),
    )


def equal_files(examples: Sequence[Example]) -> Iterator[Copy]:
    """Each picture whose file a later split has too. Only files of one size are read."""
    by_size, by_content = defaultdict(list), defaultdict(list)
    for example in examples:
        if example.file and (size := example.file.stat().st_size):
            by_size[size].append(example)
    for alike in by_size.values():
        for example in alike if len({e.split for e in alike}) > 1 else ():
            by_content[content_of(example)].append(example)
    for copies in by_content.values():
        kept = max(copies, key=lambda example: SPLITS.index(example.split))
        yield from ((copy, kept) for copy in copies if copy.split != kept.split)


def without_resaved(dataset: Dataset) -> Dataset:
    """Also without the copies that were saved anew: in another format, size or quality."""
    for at, split in enumerate(SPLITS[:-1]):
        ours = [e for e in dataset.examples if e.split == split]
        held = [e for e in dataset.examples if e.split in SPLITS[at + 1 :]]
        dataset = leave_out(dataset, resaved(ours, held))
    return dataset


def resaved(ours: Sequence[Example], held: Sequence[Example]) -> list[Copy]:
    """Those of our photos that look like a held-out one. A cropped or retouched copy is missed."""
    ours, held = ([e for e in own if isinstance(e.source, Path)] for own in (ours, held))
    if not ours or not held:
        return []

    def compare(folder: Path) -> None:
        pairs = _alike(_thumbnails(ours), _thumbnails(held))
        (folder / "pairs.json").write_text(json.dumps(list(pairs)))

    key = digest([list(map(content_of, own)) for own in (ours, held)], code_digest(__name__))
    pairs = json.loads((cached("copies", key, compare) / "pairs.json").read_bytes())
    return [(ours[copy], held[kept]) for copy, kept in pairs]


def _thumbnails(photos: Sequence[Example]) -> Float[np.ndarray, "photos values"]:
    def shrink(photo: Example) -> np.ndarray:
        with suppress(UserError):
            picture, _ = open_reduced(Path(str(photo.file)), large_pixels=4_000_000)
            return np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)).ravel()
        return np.zeros(3 * _SIDE**2, np.uint8)  # a blank picture is like no other

    with ThreadPoolExecutor(2) as pool:
        shrunk = tqdm(pool.map(shrink, photos), "copies", len(photos), delay=1)
        return np.array(list(shrunk), np.float32) - 128


def _alike(
    ours: Float[np.ndarray, "ours values"], held: Float[np.ndarray, "held values"]
) -> Iterator[tuple[int, int]]:
    lengths = (held**2).sum(1)
    for start in range(0, len(ours), _AT_ONCE):
        some = ours[start : start + _AT_ONCE]
        nearest = (lengths - 2 * some @ held.T).argmin(1)
        gap, contrast = some - held[nearest], some.reshape(len(some), -1, 3).var(1).mean(1)
        close = (gap**2).mean(1) < _MOST_SHARE**2 * contrast
        for at in np.flatnonzero(close & (abs(gap).max(1) <= _MOST_LEVELS)):
            yield start + int(at), int(nearest[at])
