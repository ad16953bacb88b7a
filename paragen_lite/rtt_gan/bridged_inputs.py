"""What a generator that learned from text alone reads of a picture, or of its stand-ins."""

import copy
from collections.abc import Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from paragen_lite.regions.phrases import PhraseBank
from paragen_lite.regions.store import RegionSource
from paragen_lite.rtt_gan.bridge import Bridge, standardised
from paragen_lite.rtt_gan.inputs import PhrasedRegions, RegionReader
from paragen_lite.text import Vocabulary

_PRIOR = 0.5  # how much a common phrase is preferred, in standard deviations of likeness
_TAKEN = 1e3  # more than any two phrases differ by


class BridgedReader(RegionReader):
    """Every region crosses the bridge, and gets a phrase that no better region has."""

    def __init__(
        self,
        store: RegionSource,
        bank: PhraseBank,
        vocabulary: Vocabulary,
        regions: int,
        bridge: Bridge,
    ) -> None:
        super().__init__(store, bank, vocabulary, regions)
        self._bridge = copy.deepcopy(bridge).cpu().float()
        self._bridged = F.normalize((bank.embeddings - bank.embeddings.mean(0)) @ self._bridge.axes)
        # The bank is sorted by use, and by Zipf's law a phrase's rank tells how often.
        self._prior = -_PRIOR * torch.arange(10, 10 + len(bank.phrases)).log()

    def stored(self, keys: Sequence[str]) -> PhrasedRegions:
        boxes, features, counts = self._store.gather(keys, self._regions)
        bridged = self._bridge(features.float())
        views = features.float() @ self._directions, bridged @ self._bridged.T
        phrases = distinct_best(sum(map(standardised, views)) / 2 + self._prior)
        phrases[torch.arange(features.size(1)) >= torch.tensor(counts)[:, None]] = -1
        return PhrasedRegions(bridged, boxes, self._spellings[phrases])


def distinct_best(scores: Float[Tensor, "batch regions phrases"]) -> Int[Tensor, "batch regions"]:
    """Each region in turn takes its best phrase of those that are left, while any is."""
    taken, chosen = torch.zeros_like(scores[:, 0]), []
    for own in scores.unbind(1):
        chosen.append((own + taken).argmax(1, keepdim=True))
        taken.scatter_add_(1, chosen[-1], torch.full_like(taken, -_TAKEN))
    return torch.cat(chosen, 1)
