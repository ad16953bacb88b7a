"""What the generator is told of a picture: its best regions, each with a box and a phrase."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from paragen_lite.data.vocabulary import PAD, Vocabulary
from paragen_lite.regions.phrases import PhraseBank
from paragen_lite.regions.store import RegionStore


@dataclass(frozen=True)
class PhrasedRegions:
    features: Float[Tensor, "batch regions features"]
    boxes: Float[Tensor, "batch regions 4"]
    phrases: Int[Tensor, "batch regions words"]  # all PAD where a picture has no more regions

    @property
    def mask(self) -> Bool[Tensor, "batch regions"]:
        return self.phrases[..., 0] != PAD

    def __getitem__(self, rows: slice | Tensor) -> "PhrasedRegions":
        return PhrasedRegions(self.features[rows], self.boxes[rows], self.phrases[rows])


class RegionReader:
    """Batches from a store. Only each region's phrase is held in memory, once it is known."""

    def __init__(
        self, store: RegionStore, bank: PhraseBank, vocabulary: Vocabulary, regions: int
    ) -> None:
        self._store, self._regions = store, regions
        self._directions = torch.nn.functional.normalize(bank.embeddings).T
        spelled = [torch.tensor(vocabulary.encode(phrase)) for phrase in bank.phrases]
        self._spellings = pad_sequence(spelled, True, PAD)
        self._phrases: dict[str, Tensor] = {}

    def __call__(self, keys: Sequence[str]) -> PhrasedRegions:
        found = [self._store[key] for key in keys]
        features = [regions.features[: self._regions] for regions in found]
        for key, own in zip(keys, features, strict=True):
            if key not in self._phrases:
                self._phrases[key] = self._spellings[(own @ self._directions).argmax(1)]
        return PhrasedRegions(
            pad_sequence(features, True),
            pad_sequence([regions.boxes[: self._regions] for regions in found], True),
            pad_sequence([self._phrases[key] for key in keys], True, PAD),
        )
