"""Charts of how the models work: their topics, their training and their critics."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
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
