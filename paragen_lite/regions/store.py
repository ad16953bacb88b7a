"""Regions on disk: memory-mapped, half precision, written in atomic shards.

A store is one folder for one extractor's settings. A shard is a NumPy file with a row for each
picture, found by the digest of the picture's content. Shards are never changed once written.
"""

import json
import mmap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from paragen_lite.cache import atomic, cache_folder, digest
from paragen_lite.errors import UserError

FORMAT_VERSION = 1
MAX_REGIONS = 50
_PHRASE_BYTES = 120
_OPEN_SHARDS = 128  # each holds a file descriptor, of which macOS allows 256
_SMALL_SHARD_BYTES = 2**19


@dataclass(frozen=True)
class Regions:
    """One picture's regions, best first. The first is always the whole picture."""

    boxes: Float[Tensor, "regions 4"]  # left, top, right, bottom, as shares of width and height
    scores: Float[Tensor, "regions"]
    features: Float[Tensor, "regions features"]
    phrases: tuple[str, ...] = ()  # if they came with the boxes; "" for a region that has none


@dataclass(frozen=True, eq=False)
class _Shard:
    path: Path
    layout: np.dtype
    offset: int  # of its first row, in bytes
    rows: int

    def map(self) -> np.ndarray:
        with self.path.open("rb", buffering=0) as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(mapped, self.layout, self.rows, self.offset)


class Gathered(NamedTuple):
    """Several pictures as they are stored, in half precision, with zeros after each one's count."""

    boxes: Float[Tensor, "batch regions 4"]
    features: Float[Tensor, "batch regions features"]
    counts: list[int]


class RegionSource(Protocol):
    """What a generator reads: a store, or texts that stand in for pictures."""

    @property
    def digest(self) -> str:
        """With a picture's key, it names that picture's regions."""

    def gather(self, keys: Sequence[str], regions: int) -> Gathered: ...

    def phrases(self, key: str) -> tuple[str, ...]: ...


class RegionStore:
    def __init__(self, settings: Mapping[str, object]) -> None:
        self.folder = cache_folder() / "regions" / digest(settings)
        self._open = lru_cache(_OPEN_SHARDS)(_Shard.map)
        self._rows: dict[str, tuple[_Shard, int]] = {}
        about = self.folder / "store.json"
        if not about.exists():
            with atomic(about) as scratch:
                scratch.write_text(json.dumps({"format": FORMAT_VERSION, "extractor": settings}))
        if json.loads(about.read_bytes())["format"] > FORMAT_VERSION:
            raise UserError(f"{self.folder} was written by a newer paragen-lite. Upgrade it.")
        self.refresh()

    @property
    def digest(self) -> str:
        return self.folder.name

    def __getstate__(self) -> dict[str, object]:
        """A worker process maps the shards for itself."""
        return {"folder": self.folder, "_rows": self._rows}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _open=lru_cache(_OPEN_SHARDS)(_Shard.map))

    def refresh(self) -> None:
        """Take note of the shards on disk, also those that another process wrote."""
        for path in sorted(self.folder.glob("*.npy")):
            self._note(path)

    def _note(self, path: Path) -> None:
        try:
            records = np.load(path, mmap_mode="r")
        except (ValueError, EOFError) as error:
            raise UserError(f"{path} is damaged. Delete it, and extract again.") from error
        shard = _Shard(path, records.dtype, records.offset, len(records))
        self._rows.update({key.decode(): (shard, row) for row, key in enumerate(records["key"])})

    def __contains__(self, key: str) -> bool:
        return key in self._rows

    def _record(self, key: str) -> np.void:
        """What was read through a map stays in the process's memory, so large maps are let go."""
        shard, row = self._rows[key]
        small = shard.rows * shard.layout.itemsize <= _SMALL_SHARD_BYTES
        return (self._open(shard) if small else shard.map())[row]

    def __getitem__(self, key: str) -> Regions:
        record = self._record(key)
        arrays = (record[name][: record["count"]] for name in ("boxes", "scores", "features"))
        boxes, scores, features = (torch.from_numpy(array.astype(np.float32)) for array in arrays)
        return Regions(boxes, scores, features, self.phrases(key))

    def phrases(self, key: str) -> tuple[str, ...]:
        if "phrases" not in (self._rows[key][0].layout.names or ()):
            return ()
        record = self._record(key)
        return tuple(text.decode(errors="ignore") for text in record["phrases"][: record["count"]])

    def gather(self, keys: Sequence[str], regions: int) -> Gathered:
        """At most the best `regions` of each picture."""
        width = self._rows[keys[0]][0].layout["features"].shape[1]
        boxes, features = (np.zeros((len(keys), regions, n), np.float16) for n in (4, width))
        counts = []
        for row, record in enumerate(map(self._record, keys)):
            counts.append(count := min(int(record["count"]), regions))
            boxes[row, :count] = record["boxes"][:count]
            features[row, :count] = record["features"][:count]
        used = (torch.from_numpy(part)[:, : max(counts)].contiguous() for part in (boxes, features))
        return Gathered(next(used), next(used), counts)

    def add(self, found: Mapping[str, Regions]) -> None:
        """Write one shard. A kill leaves either all of it or none."""
        slots, width = max(regions.features.shape for regions in found.values())
        layout = [
            ("key", "S32"),
            ("count", "<i2"),
            ("boxes", "<f2", (slots, 4)),
            ("scores", "<f2", (slots,)),
            ("features", "<f2", (slots, width)),
        ]
        if any(regions.phrases for regions in found.values()):
            layout.append(("phrases", f"S{_PHRASE_BYTES}", (slots,)))
        records = np.zeros(len(found), dtype=layout)
        for record, (key, regions) in zip(records, found.items(), strict=True):
            record["key"], record["count"] = key, len(regions.boxes)
            for name in ("boxes", "scores", "features"):
                record[name][: len(regions.boxes)] = getattr(regions, name).numpy()
            if regions.phrases:
                record["phrases"][: len(regions.boxes)] = [p.encode() for p in regions.phrases]
        shard = self.folder / f"{digest(list(found))}.npy"
        with atomic(shard) as scratch, scratch.open("wb") as file:
            np.save(file, records)
        self._note(shard)
