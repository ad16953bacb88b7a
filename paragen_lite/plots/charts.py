"""Charts of tables in long form."""

import math

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from paragen_lite.plots.theme import FAINT, INK, MODEL_COLOURS, PALETTE, metric_label

_VALUE_LABEL = {
    "textcoords": "offset points",
    "ha": "center",
    "color": "white",
    "weight": "bold",
    "size": 8,
}


def score_heatmap(table: pd.DataFrame, title: str) -> Figure:
    """Models down, metrics across. Each column is shaded from 0 to its own highest value."""
    wide = table.pivot_table("value", "model", "metric", sort=False).rename(columns=metric_label)
    figure, ax = plt.subplots(figsize=(3 + 0.85 * wide.shape[1], 1 + 0.36 * len(wide)))
    shade = wide / wide.max().clip(lower=1e-9)
    sns.heatmap(
        shade, annot=wide, fmt=".0f", cmap="Blues", vmin=0, vmax=1.3, cbar=False, lw=1, ax=ax
    )
    ax.tick_params(rotation=0)
    ax.set(xlabel="score × 100", ylabel="", title=title)
    return figure


def score_bars(summary: pd.DataFrame, title: str, paper: pd.DataFrame | None = None) -> Figure:
    """A panel for each metric, from rows of model, metric, value, low and high."""
    metrics = summary["metric"].unique()
    figure, (axes,) = plt.subplots(
        1, len(metrics), figsize=(1.35 * len(metrics) + 0.6, 3), squeeze=False
    )
    for ax, metric in zip(axes, metrics, strict=True):
        rows = summary[summary["metric"] == metric]
        ax.bar(rows["model"], rows["value"], color=[MODEL_COLOURS[m] for m in rows["model"]])
        for at, value in enumerate(rows["value"]):  # at the foot, clear of the paper's markers
            ax.annotate(f"{value:.1f}", (at, 0), (0, 5), **_VALUE_LABEL)
        ax.vlines(rows["model"], rows["low"], rows["high"], INK, label="95% interval over pictures")
        if paper is not None:
            theirs = paper[(paper["metric"] == metric) & paper["model"].isin(rows["model"])]
            style = {"marker": "D", "color": "white", "edgecolor": INK, "zorder": 3}
            ax.scatter(theirs["model"], theirs["value"], label="the paper's figure", **style)
        ax.set_title(metric_label(metric))
        ax.grid(axis="x", visible=False)
    axes[0].set_ylabel("score × 100")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    figure.suptitle(title)
    return figure


def training_curves(table: pd.DataFrame, title: str) -> Figure:
    """From rows of model, seed, epoch, sentence (the loss) and validation. A line for each run."""
    figure, axes = plt.subplots(1, 2, figsize=(9, 3))
    labels = {"sentence": "training loss (nats a sentence)", "validation": "validation CIDEr × 100"}
    for ax, (column, label) in zip(axes, labels.items(), strict=True):
        sns.lineplot(
            table, x="epoch", y=column, hue="model", units="seed", estimator=None,
            palette=MODEL_COLOURS, marker="o", legend=ax is axes[0], ax=ax,
        )  # fmt: skip
        ax.set_ylabel(label)
        ax.locator_params(axis="x", integer=True)
    figure.suptitle(title)
    return figure


def topic_words(table: pd.DataFrame, title: str) -> Figure:
    """A small bar chart for each of the first topics, from rows of topic, word and probability."""
    groups = list(table.groupby("topic", sort=False))[:12]
    rows = math.ceil(len(groups) / 4)
    figure, axes = plt.subplots(rows, 4, figsize=(10, 1.65 * rows + 0.6), sharex=True)
    for ax, (topic, words) in zip(axes.flat, groups, strict=False):
        ax.barh(words["word"], words["probability"], color=PALETTE[0])
        ax.invert_yaxis()
        ax.grid(axis="y", visible=False)
        ax.set_title(f"topic {topic}")
    for ax in axes.flat[len(groups) :]:
        ax.set_axis_off()
    figure.supxlabel("probability of the word in its topic", size=10)
    figure.suptitle(title)
    return figure


def coherence_curve(table: pd.DataFrame, title: str) -> Figure:
    """From rows of topics, seed and coherence: a dot for each fit, and a line through the means."""
    figure, ax = plt.subplots()
    sns.lineplot(table, x="topics", y="coherence", errorbar=None, ax=ax)
    sns.scatterplot(table, x="topics", y="coherence", color=FAINT, ax=ax)
    ax.set_xscale("log")
    ax.set_xticks(table["topics"].unique(), table["topics"].unique())
    ax.minorticks_off()
    ax.set(xlabel="number of topics K", ylabel="coherence (mean NPMI)", title=title)
    return figure


def phrase_counts(table: pd.DataFrame, title: str) -> Figure:
    """From rows of phrase and share."""
    figure, ax = plt.subplots(figsize=(6.5, 1 + 0.2 * len(table)))
    sns.barplot(table, x="share", y="phrase", color=PALETTE[0], errorbar=None, ax=ax)
    ax.set(xlabel="share of confident boxes (%)", ylabel="", title=title)
    return figure


def word_pushes(pushes: pd.DataFrame, title: str) -> Figure:
    """From a row for each topic and a column for each word: the words pushed up and down most."""
    figure, (axes,) = plt.subplots(1, len(pushes), figsize=(9, 2.9), sharex=True, squeeze=False)
    for ax, (topic, row) in zip(axes, pushes.iterrows(), strict=True):
        ends = pd.concat([row.nsmallest(3), row.nlargest(7)[::-1]])
        ax.barh(ends.index, ends, color=[MODEL_COLOURS["TOMS"] if v > 0 else FAINT for v in ends])
        ax.grid(axis="y", visible=False)
        ax.set(title=f"topic {topic}", xlabel="added to the logit")
    figure.suptitle(title)
    return figure
