"""Charts of speed: what a batch is worth, what it wastes, and what each change gave."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import pandas as pd
from jaxtyping import Bool
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from torch import Tensor

from paragen_lite.plots.theme import FAINT, PALETTE


def rate_by_rows(rates: Mapping[int, float], title: str) -> Figure:
    """`rates` are operations a second, by the number of rows in the product."""
    figure, ax = plt.subplots(figsize=(6.5, 2.8))
    bars = ax.bar(list(map(str, rates)), [r / 1e9 for r in rates.values()], color=PALETTE[0])
    ax.bar_label(bars, fmt="%.0f", size=8)
    ax.set(xlabel="rows in the batch", ylabel="GFLOP a second", title=title)
    ax.grid(axis="x", visible=False)
    ax.margins(y=0.12)
    return figure


def padding_maps(batches: Mapping[str, list[Bool[Tensor, "rows steps"]]], title: str) -> Figure:
    """A row of panels for each way of batching. True marks a word."""
    count, longest = (
        min(map(len, batches.values())),
        max(words.size(1) for own in batches.values() for words in own),
    )
    figure, grid = plt.subplots(len(batches), count, figsize=(9.5, 3.8), sharex=True, squeeze=False)
    colours = ListedColormap([PALETTE[1], PALETTE[0]])
    for axes, (name, own) in zip(grid, batches.items(), strict=True):
        for ax, words in zip(axes, own, strict=False):
            ax.imshow(words, cmap=colours, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
            ax.set(xlim=(-0.5, longest - 0.5), yticks=[])
            ax.grid(visible=False)
        axes[0].set_ylabel(name)
    figure.supxlabel("step of the LSTM; words are blue, and padding is orange", size=9)
    figure.suptitle(title)
    return figure


def ladder_chart(ladder: pd.DataFrame, title: str) -> Figure:
    """From rows of rung and per_s. Each bar is labelled with its gain over the one above."""
    figure, ax = plt.subplots(figsize=(8, 1.1 + 0.3 * len(ladder)))
    rates = ladder["per_s"]
    bars = ax.barh(ladder["rung"], rates, color=[FAINT] + [PALETTE[0]] * (len(ladder) - 1))
    gains = ["", *(f"   × {gain:.2f}" for gain in (rates / rates.shift())[1:])]
    labels = [f"{rate:.1f}{gain}" for rate, gain in zip(rates, gains, strict=True)]
    ax.bar_label(bars, labels, padding=3, size=8)
    ax.set(xlabel="paragraphs a second", xlim=(0, 1.25 * rates.max()), title=title)
    ax.invert_yaxis()
    ax.grid(axis="y", visible=False)
    return figure


def benchmark_chart(table: pd.DataFrame, title: str) -> Figure:
    """From the table that `paragen-lite bench --csv` writes."""
    figure, axes = plt.subplots(1, 3, figsize=(9.5, 2.4), sharey=True)
    panels = {
        "times the reference's speed": table["gain"],
        "% of the matrix-product rate": 100 * table["matmul_fraction"],
        "peak memory (MB)": table["peak_mb"],
    }
    for ax, (label, values) in zip(axes, panels.items(), strict=True):
        ax.bar_label(
            ax.barh(table["name"], values, color=PALETTE[0]), fmt="%.0f", padding=3, size=8
        )
        ax.set(xlabel=label, xlim=(0, 1.2 * values.max()))
        ax.grid(axis="y", visible=False)
    axes[0].invert_yaxis()
    figure.suptitle(title)
    return figure
