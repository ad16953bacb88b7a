"""A data set together with its regions: what every captioner reads in place of pixels."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import torch
from jaxtyping import Bool, Float
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from paragen_lite.cache import cached, digest
from paragen_lite.data.records import Dataset, Example, Skipped
from paragen_lite.errors import UserError
from paragen_lite.regions.extraction import Extractor, fill_store
from paragen_lite.regions.phrases import LEAST_PICTURES, PhraseBank, mine_phrases
from paragen_lite.regions.store import Regions, RegionStore

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RegionBatch:
    boxes: Float[Tensor, "batch regions 4"]
    features: Float[Tensor, "batch regions width"]
    mask: Bool[Tensor, "batch regions"]  # False where a picture has no more regions


class RegionSet:
    def __init__(self, dataset: Dataset, extractor: Extractor) -> None:
        """Extracts whatever is not in the store yet. `self.dataset` lacks the unreadable photos."""
        self.extractor = extractor
        self.store = RegionStore(extractor.settings)
        self._keys, unreadable = fill_store(self.store, extractor, dataset.examples)
        self.dataset = dataset
        self.skip(unreadable)
        first_with: dict[str, Example] = {}
        for example in self.dataset.examples:
            twin = first_with.setdefault(self._keys[example.id], example)
            if twin.split != example.split:
                names = (twin.id, twin.split, example.id, example.split)
                log.warning("%s (%s) and %s (%s) are the same photo.", *names)

    def skip(self, faults: Sequence[Skipped]) -> None:
        for fault in faults:
            log.warning("Skipped %s: %s", fault.where, fault.why)
            self._keys.pop(fault.where, None)
        kept = tuple(example for example in self.dataset.examples if example.id in self._keys)
        self.dataset = replace(
            self.dataset, examples=kept, skipped=(*self.dataset.skipped, *faults)
        )

    def with_texts(self, dataset: Dataset) -> "RegionSet":
        """The same pictures under other texts, without reading the photos again."""
        other = copy.copy(self)
        other.dataset = dataset
        for known in ("data_digest", "bank"):
            vars(other).pop(known, None)
        return other

    @cached_property
    def data_digest(self) -> str:
        """Of the texts, the splits and the pictures' content."""
        return digest(self.dataset.text_digest, self._keys)

    def keys(self, examples: Sequence[Example]) -> list[str]:
        """Under which the store has these pictures."""
        return [self._keys[example.id] for example in examples]

    def __getitem__(self, example: Example) -> Regions:
        return self.store[self._keys[example.id]]

    def whole_pictures(self, examples: Sequence[Example]) -> Float[Tensor, "pictures width"]:
        return self.store.gather(self.keys(examples), regions=1).features[:, 0].float()

    def batch(self, examples: Sequence[Example]) -> RegionBatch:
        found = [self[example] for example in examples]
        return RegionBatch(
            pad_sequence([regions.boxes for regions in found], batch_first=True),
            pad_sequence([regions.features for regions in found], batch_first=True),
            pad_sequence([torch.ones_like(r.scores, dtype=torch.bool) for r in found], True),
        )

    def phrases(self, example: Example) -> list[str]:
        regions = self[example]
        nearest = self.bank.nearest(regions.features)
        return [given or ours for ours, given in zip_longest(nearest, regions.phrases)]

    @cached_property
    def bank(self) -> PhraseBank:
        return self.bank_with(())

    def bank_with(self, corpus: Sequence[Example]) -> PhraseBank:
        """Mined from the training texts, and from these paragraphs of other pictures."""
        phrases = mine_phrases([*self.dataset.split("train"), *corpus])
        if not phrases:
            raise UserError(
                f"No noun phrase is used of {LEAST_PICTURES} training pictures of "
                f"{self.dataset.name}, so regions cannot be named. Add pictures."
            )

        def embed(folder: Path) -> None:
            starts = tqdm(range(0, len(phrases), 16), "phrases", delay=1)
            parts = [self.extractor.embed_phrases(phrases[at : at + 16]) for at in starts]
            save_file({"embeddings": torch.cat(parts)}, folder / "bank.safetensors")

        folder = cached("phrases", digest(phrases, self.extractor.settings), embed)
        return PhraseBank(phrases, load_file(folder / "bank.safetensors")["embeddings"])
