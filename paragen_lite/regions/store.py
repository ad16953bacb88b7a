"""Regions on disk: memory-mapped, half precision, written in atomic shards.

A store is one folder for one extractor's settings. A shard is a NumPy file with a row for each
picture, found by the digest of the picture's content. Shards are never changed once written.
A damaged one counts as missing, so its pictures are extracted again.
Pictures of which only the first region was wanted are in the subfolder `whole`.
"""

import io
import json
import logging
import mmap
import os
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple, Protocol

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from paragen_lite.cache import atomic, checksum, digest, is_read_only, places, writable_place
from paragen_lite.errors import UserError

FORMAT_VERSION = 1
MAX_REGIONS = 50
_PHRASE_BYTES = 120
_OPEN_SHARDS = 128  # each holds a file descriptor, of which macOS allows 256
_SMALL_SHARD_BYTES = 2**19

log = logging.getLogger(__name__)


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

    @cached_property
    def is_sound(self) -> bool:
        """Whether its bytes have the checksum that its name ends in, if that has one."""
        _, _, expected = self.path.stem.partition("-")
        with suppress(OSError):
            if not expected or checksum(self.path) == expected:
                return True
            _discard(self.path)
        return False


def _discard(shard: Path) -> None:
    if not is_read_only(shard.parent):
        log.warning("%s is damaged, so its pictures are extracted again.", shard)
        shard.unlink(missing_ok=True)


def _has_format(folder: Path) -> bool:
    """Whether its store.json is whole. A store of a later format is refused."""
    try:
        newer = json.loads((folder / "store.json").read_bytes())["format"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError):
        return False
    if newer:
        raise UserError(f"{folder} was written by a newer paragen-lite. Upgrade it.")
    return True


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
    def __init__(self, settings: Mapping[str, object], whole_only: bool = False) -> None:
        """With `whole_only`, it also has the pictures with no other region, and adds to those."""
        self._subfolders = ["", "whole"] if whole_only else [""]
        self._settings, self._places = dict(settings), places("regions", digest(settings))
        self.folder = self._places[-1]
        self._open = lru_cache(_OPEN_SHARDS)(_Shard.map)
        self._rows: dict[str, tuple[_Shard, int]] = {}
        if not [folder for folder in self._places if _has_format(folder)]:
            self._writable_folder()
        self.refresh()

    def _writable_folder(self) -> Path:
        folder = writable_place("regions", self.digest)
        if not _has_format(folder):
            about = {"format": FORMAT_VERSION, "extractor": self._settings}
            with atomic(folder / "store.json") as scratch:
                scratch.write_text(json.dumps(about))
        return folder

    @property
    def digest(self) -> str:
        return self.folder.name

    def __getstate__(self) -> dict[str, object]:
        """A worker process maps the shards for itself."""
        return {name: value for name, value in vars(self).items() if name != "_open"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _open=lru_cache(_OPEN_SHARDS)(_Shard.map))

    def refresh(self) -> None:
        """Take note of the shards on disk, also those that another process wrote."""
        self._rows = {}
        folders = (place / sub for sub in self._subfolders for place in reversed(self._places))
        for folder in filter(os.path.isdir, folders):
            for path in sorted(folder.glob("[!.]*.npy")):
                try:
                    self._note(path)
                except (FileNotFoundError, PermissionError):
                    continue
                except (ValueError, EOFError, SyntaxError, TokenError, IndexError):
                    _discard(path)

    def _note(self, path: Path) -> None:
        records = np.lib.format.open_memmap(path, mode="r")
        shard = _Shard(path, records.dtype, records.offset, len(records))
        self._rows.update({key.decode(): (shard, row) for row, key in enumerate(records["key"])})

    def __contains__(self, key: str) -> bool:
        """A shard is checked when it is first asked for, as a store may hold many data sets."""
        return key in self._rows and self._rows[key][0].is_sound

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
        content = io.BytesIO()  # written to a file, NumPy would not say that the disk is full
        np.save(content, records)
        name = f"{digest(list(found))}-{zlib.crc32(content.getbuffer()):08x}.npy"
        with atomic(shard := self._writable_folder() / self._subfolders[-1] / name) as scratch:
            scratch.write_bytes(content.getbuffer())
        self._note(shard)
