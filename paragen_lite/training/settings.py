"""How long and how fast a model learns."""

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class TrainSettings:
    epochs: int
    batch_size: int  # over all processes together
    learning_rate: float
    weight_decay: float = 0.0
    threads: int | None = None  # None: all cores
    batches: int | None = None  # an epoch ends after so many; None: after all
    rmsprop: bool = False  # at a constant rate, in place of AdamW at one that rises and falls
    pool: int = 8  # batches that are sorted by length together

    def batches_an_epoch(self, examples: int) -> int:
        whole = math.ceil(examples / self.batch_size)
        return min(whole, self.batches or whole)

    def with_batch_size(self, size: int | None) -> "TrainSettings":
        """An epoch keeps its number of examples, and the learning rate stays."""
        if size is None:
            return self
        batches = self.batches and math.ceil(self.batches * self.batch_size / size)
        return replace(self, batch_size=size, batches=batches)
