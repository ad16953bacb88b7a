"""Charts of how the models work: their topics, their training, their critics and their speed."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from jaxtyping import Bool
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from torch import Tensor
from torch.nn.functional import normalize

from paragen_lite.plots.theme import FAINT, INK, MODEL_COLOURS, PALETTE, legend_below

_CRITICS = {"sentence": "sentence critic", "topic": "topic-transition critic"}


def labelled_bars(values: pd.Series, label: str, title: str, colour: str = PALETTE[0]) -> Figure:
    """A bar for each value, from the top down, named by its index."""
    figure, ax = plt.subplots(figsize=(7.5, 1.1 + 0.21 * len(values)))
    ax.bar_label(ax.barh(values.index, values, color=colour), fmt="%.1f", padding=3, size=8)
    ax.set(xlabel=label, ylim=(len(values) - 0.4, -0.6))
    ax.grid(axis="y", visible=False)
    ax.margins(x=0.08)
    figure.suptitle(title)
    return figure


def adversarial_curves(history: pd.DataFrame, title: str) -> Figure:
    """The critics' gaps and the two gradient norms, in the last stage."""
    table = history[history["stage"] == history["model"]]
    figure, axes = plt.subplots(1, 3, figsize=(10, 3.3))
    for ax, (critic, label) in zip(axes, _CRITICS.items(), strict=False):
        _lines(table.dropna(subset=f"{critic}_gap"), f"{critic}_gap", ax, legend=ax is axes[0])
        ax.set_yscale("symlog", linthresh=1e-5)
        ax.set_ylim(min(0, 2 * table[f"{critic}_gap"].min()), 30)
        ax.set(title=label, ylabel="gap: real minus generated")
    for term, style in (("reconstruction", ":"), ("adversarial", "-")):
        _lines(table.dropna(subset="adversarial"), f"{term}_gradient", axes[2], linestyle=style)
    axes[2].set(yscale="log", ylabel="gradient norm", title="adversarial (—), Eq. 3 (···)")
    for ax in axes:
        ax.yaxis.set_major_formatter("{x:g}")  # the default is mathtext, which the theme turns off
    legend_below(axes[0], columns=3)
    figure.suptitle(title)
    return figure


def _lines(
    table: pd.DataFrame, column: str, ax: plt.Axes, legend: bool = False, linestyle: str = "-"
) -> None:
    sns.lineplot(
        table, x="epoch", y=column, hue="model", units="seed", estimator=None, marker="o",
        palette=MODEL_COLOURS, legend=legend, linestyle=linestyle, ax=ax,
    )  # fmt: skip
    ax.locator_params(axis="x", integer=True)


def critic_bars(probes: pd.DataFrame, title: str) -> Figure:
    """From rows of model, critic, text and real_wins."""
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.3), sharey=True)
    for ax, (critic, label) in zip(axes, _CRITICS.items(), strict=True):
        rows = probes[(probes["critic"] == critic) & (probes["text"] != "real")]
        sns.barplot(
            rows, x="real_wins", y="text", hue="model", palette=MODEL_COLOURS, saturation=1,
            errorbar=None, ax=ax,
        )  # fmt: skip
        ax.axvline(50, color=INK, linestyle=":", label="chance")
        ax.set(title=label, xlim=(0, 100), xlabel="the real paragraph scores higher (%)", ylabel="")
        ax.get_legend().remove()
    legend_below(axes[0], columns=4)
    figure.suptitle(title)
    return figure


def distance_primer(
    shifts: np.ndarray, wasserstein: list[float], jensen_shannon: list[float]
) -> Figure:
    """Two piles of width 1, and two measures of how far apart they are as one is moved."""
    figure, (piles, curves) = plt.subplots(1, 2, figsize=(9, 2.7))
    piles.bar([0.5, 2.5], 1, width=1, color=[PALETTE[0], PALETTE[1]], alpha=0.8)
    for x, name in ((0.5, "real"), (2.5, "generated")):
        piles.text(x, 0.15, name, ha="center", color="white", weight="bold")
    piles.plot([0, 3], [4.2, 1.2], color=INK, linestyle="--", label="the best critic: slope −1")
    piles.annotate("", (1, 0.5), (2, 0.5), arrowprops={"arrowstyle": "-|>", "color": FAINT})
    piles.set(xlabel="x, with a shift of 2", ylabel="density, or score")
    piles.legend()
    curves.plot(shifts, wasserstein, color=PALETTE[2], label="Wasserstein")
    curves.plot(shifts, jensen_shannon, color=PALETTE[3], label="Jensen-Shannon (bits)")
    curves.set(xlabel="shift of the generated pile", ylabel="distance")
    curves.legend()
    return figure


def two_clouds(spaces: Mapping[str, Sequence[Tensor]], title: str) -> Figure:
    """A panel for each space, from its texts' embeddings and its pictures'."""
    figure, axes = plt.subplots(1, len(spaces), figsize=(4 * len(spaces), 3.2))
    for ax, (name, (texts, pictures)) in zip(axes, spaces.items(), strict=True):
        flat = PCA(2, svd_solver="full").fit_transform(normalize(torch.cat([texts, pictures])))
        ax.scatter(*flat[: len(texts)].T, s=12, color=PALETTE[0], label="paragraphs")
        ax.scatter(*flat[len(texts) :].T, s=16, color=PALETTE[1], marker="x", label="pictures")
        ax.set(title=name, xlabel="first principal axis", ylabel="second principal axis")
    legend_below(axes[0], columns=2)
    figure.suptitle(title)
    return figure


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
    count = min(map(len, batches.values()))
    longest = max(words.size(1) for own in batches.values() for words in own)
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
