"""Regions on disk: memory-mapped, half precision, written in atomic shards.

A store is one folder for one extractor's settings. A shard is a NumPy file with a row for each
picture, found by the digest of the picture's content. Shards are never changed once written.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from paragen_lite.cache import atomic, cache_folder, digest
from paragen_lite.errors import UserError

FORMAT_VERSION = 1
MAX_REGIONS = 50
_OPEN_SHARDS = 128  # each holds a file descriptor, of which macOS allows 256


@dataclass(frozen=True)
class Regions:
    """One picture's regions, best first. The first is always the whole picture."""

    boxes: Float[Tensor, "regions 4"]  # left, top, right, bottom, as shares of width and height
    scores: Float[Tensor, "regions"]
    features: Float[Tensor, "regions features"]


class RegionStore:
    def __init__(self, settings: Mapping[str, object]) -> None:
        self.folder = cache_folder() / "regions" / digest(settings)
        self._open = lru_cache(_OPEN_SHARDS)(_map_shard)
        self._rows: dict[str, tuple[Path, int]] = {}
        about = self.folder / "store.json"
        if not about.exists():
            with atomic(about) as scratch:
                scratch.write_text(json.dumps({"format": FORMAT_VERSION, "extractor": settings}))
        if json.loads(about.read_bytes())["format"] > FORMAT_VERSION:
            raise UserError(f"{self.folder} was written by a newer paragen-lite. Upgrade it.")
        self.refresh()

    def __getstate__(self) -> dict[str, object]:
        """A worker process maps the shards for itself."""
        return {"folder": self.folder, "_rows": self._rows}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _open=lru_cache(_OPEN_SHARDS)(_map_shard))

    def refresh(self) -> None:
        """Take note of the shards on disk, also those that another process wrote."""
        for shard in sorted(self.folder.glob("*.npy")):
            for row, key in enumerate(_map_shard(shard)["key"]):
                self._rows[key.decode()] = shard, row

    def __contains__(self, key: str) -> bool:
        return key in self._rows

    def __getitem__(self, key: str) -> Regions:
        shard, row = self._rows[key]
        record = self._open(shard)[row]
        arrays = (record[name][: record["count"]] for name in ("boxes", "scores", "features"))
        return Regions(*(torch.from_numpy(array.astype(np.float32)) for array in arrays))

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
        records = np.zeros(len(found), dtype=layout)
        for record, (key, regions) in zip(records, found.items(), strict=True):
            record["key"], record["count"] = key, len(regions.boxes)
            for name, values in vars(regions).items():
                record[name][: len(values)] = values.numpy()
        shard = self.folder / f"{digest(list(found))}.npy"
        with atomic(shard) as scratch, scratch.open("wb") as file:
            np.save(file, records)
        self._rows.update({key: (shard, row) for row, key in enumerate(found)})


def _map_shard(shard: Path) -> np.ndarray:
    try:
        return np.asarray(np.load(shard, mmap_mode="r"))  # a plain view is quicker to index
    except (ValueError, EOFError) as error:
        raise UserError(f"{shard} is damaged. Delete it, and extract again.") from error
