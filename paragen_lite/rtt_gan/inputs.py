"""What the generator is told of a picture: its best regions, each with a box and a phrase."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from paragen_lite.regions.phrases import PhraseBank
from paragen_lite.regions.store import RegionSource
from paragen_lite.text import PAD, Vocabulary

_GIVEN_WORDS = 8


@dataclass(frozen=True)
class PhrasedRegions:
    features: Float[Tensor, "batch regions features"]
    boxes: Float[Tensor, "batch regions 4"]
    phrases: Int[Tensor, "batch regions words"]  # all PAD where a picture has no more regions

    @property
    def mask(self) -> Bool[Tensor, "batch regions"]:
        return self.phrases[..., 0] != PAD

    def __getitem__(self, rows: slice | Tensor) -> Self:
        return type(self)(*(part[rows] for part in vars(self).values()))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(part.to(device) for part in vars(self).values()))


class RegionReader:
    """Batches from a store. Only each region's phrase is held in memory, once it is known."""

    def __init__(
        self, store: RegionSource, bank: PhraseBank, vocabulary: Vocabulary, regions: int
    ) -> None:
        self._store, self._regions, self._vocabulary = store, regions, vocabulary
        self._directions = F.normalize(bank.embeddings).T
        spelled = [torch.tensor(vocabulary.encode(phrase)) for phrase in bank.phrases]
        self._spellings = pad_sequence([*spelled, spelled[0][:0]], True, PAD)  # row -1 is no phrase
        self._phrases: dict[str, np.ndarray] = {}

    def __call__(self, keys: Sequence[str]) -> PhrasedRegions:
        stored = self.stored(keys)
        parts = vars(stored).values()
        return type(stored)(*(p.float() if p.is_floating_point() else p for p in parts))

    def stored(self, keys: Sequence[str]) -> PhrasedRegions:
        """Still in half precision, for the way to a device."""
        boxes, features, counts = self._store.gather(keys, self._regions)
        phrases = np.full(features.shape[:2], -1)
        for row, (key, count) in enumerate(zip(keys, counts, strict=True)):
            if key not in self._phrases:
                nearest = (features[row, :count].float() @ self._directions).argmax(1)
                self._phrases[key] = nearest.numpy().astype(np.int16)
            phrases[row, :count] = self._phrases[key]
        spelled = self._spellings[torch.from_numpy(phrases)]
        return PhrasedRegions(features, boxes, self._with_given(spelled, keys))

    def _with_given(self, spelled: Tensor, keys: Sequence[str]) -> Tensor:
        """A phrase that came with its box takes the place of the bank's."""
        if not self._store.phrases(keys[0]):
            return spelled
        words = F.pad(spelled, (0, max(_GIVEN_WORDS - spelled.size(2), 0)), value=PAD).numpy()
        for row, key in zip(words, keys, strict=True):
            for slots, phrase in zip(row, self._store.phrases(key), strict=False):
                if own := self._vocabulary.encode(phrase)[: len(slots)]:
                    slots[:] = own + [PAD] * (len(slots) - len(own))
        return torch.from_numpy(words)
