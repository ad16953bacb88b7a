"""The lessons' training loop. `training/loop.py` adds resuming, precision and more processes."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import torch
from torch import nn
from tqdm import trange


def train(model: nn.Module, losses: Callable, data: Any) -> pd.DataFrame:
    """Minimises the sum of `losses(model, batch)`. Returns their means, epoch by epoch."""
    config, history = data.training, []
    steps = config.epochs * len(data.train)
    optimizer = torch.optim.AdamW(
        model.to(data.device).parameters(), config.learning_rate, weight_decay=config.weight_decay
    )
    # The learning rate rises for a tenth of the steps, and then falls to 0.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(10 * (step + 1) / steps, 1 - step / steps)
    )
    for epoch in trange(1, config.epochs + 1, desc="epochs"):
        for split, batches in (("train", data.train), ("validation", data.val)):
            model.train(split == "train")  # dropout is for training only
            for batch in batches:
                with torch.set_grad_enabled(model.training):
                    parts = losses(model, batch)
                if model.training:
                    optimizer.zero_grad()
                    torch.stack([*parts.values()]).sum().backward()
                    nn.utils.clip_grad_norm_(model.parameters(), 10)
                    optimizer.step()
                    schedule.step()
                values = {name: loss.item() for name, loss in parts.items()}
                history.append({"epoch": epoch, "split": split, **values})
    model.cpu()
    return pd.DataFrame(history).groupby(["epoch", "split"], as_index=False).mean()
