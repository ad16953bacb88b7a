"""Charts of the paragraph models: their scores, their training, and their critics."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from paragen_lite.plots.theme import FAINT, INK, MODEL_COLOURS, PALETTE, metric_label, model_colour

_CRITICS = {"sentence": "sentence critic", "topic": "topic-transition critic"}


def score_rows(
    summary: pd.DataFrame,
    metrics: list[str],
    title: str,
    paper: pd.DataFrame | None = None,
    over: str = "pictures",
) -> Figure:
    """Models down, and a panel for each of these metrics that the table has.

    The `paper`'s figures get panels of their own, as they are of other data.
    """
    summary = summary[~summary["model"].str.contains(" minus ")]
    places = {model: at for at, model in enumerate(summary["model"].unique())}
    panels = [(metric_label(m), summary[summary["metric"] == m]) for m in metrics]
    if paper is not None:
        named = pd.DataFrame({"row": list(places)})
        theirs = named.assign(model=named["row"].str.split(" (", regex=False).str[0]).merge(paper)
        theirs = theirs.drop_duplicates(["model", "metric"])  # once, beside the model's first row
        theirs = theirs.assign(model=theirs["row"], high=theirs["value"])
        source = f"the paper's, {paper['dataset'].iloc[0]}"
        panels += [
            (f"{metric_label(m)}:\n{source}", theirs[theirs["metric"] == m]) for m in metrics
        ]
    panels = [(label, rows) for label, rows in panels if len(rows)]
    size = 2.2 + 1.55 * len(panels), 1.3 + 0.27 * len(places)
    figure, (axes,) = plt.subplots(1, len(panels), figsize=size, sharey=True, squeeze=False)
    for ax, (label, rows) in zip(axes, panels, strict=True):
        heights, colours = rows["model"].map(places), rows["model"].map(model_colour)
        if "low" in rows:
            ax.barh(heights, rows["value"], color=colours)
            ax.hlines(heights, rows["low"], rows["high"], INK)
        else:
            ax.barh(heights, rows["value"], 0.7, color="white", edgecolor=colours, linewidth=1.5)
        for value, end in zip(rows["value"], zip(rows["high"], heights, strict=True), strict=True):
            ax.annotate(
                f"{value:.1f}", end, (3, 0), textcoords="offset points", va="center", size=8
            )
        ax.set(xlim=(0, 1.4 * max(rows["high"].max(), 1)), xticks=[])
        ax.set_title(label, size=None if "low" in rows else 8.5)
        ax.grid(visible=False)
    axes[0].set_yticks(range(len(places)), list(places))
    axes[0].invert_yaxis()
    scale = "score × 100" + ", but words as counted" * ("words" in metrics)
    figure.supxlabel(f"{scale}; lines are 95% intervals over {over}", size=9)
    figure.suptitle(title)
    return figure


def published_scores(table: pd.DataFrame) -> Figure:
    """From rows of dataset, model, metric and value."""
    figure, axes = plt.subplots(1, 2, figsize=(8, 2.3), sharey=True)
    for ax, (metric, rows) in zip(axes, table.groupby("metric"), strict=True):
        colours = [
            FAINT if m == "People" else MODEL_COLOURS.get(m, PALETTE[3]) for m in rows["model"]
        ]
        ax.bar_label(ax.barh(rows["model"], rows["value"], color=colours), fmt="%.1f", padding=3)
        ax.set(xlabel=f"{metric} × 100", xlim=(0, 1.15 * rows["value"].max()))
        ax.grid(axis="y", visible=False)
    axes[0].invert_yaxis()
    figure.suptitle(f"Published figures, {table['dataset'].iloc[0]} paragraphs")
    return figure


def reward_curves(history: pd.DataFrame, title: str) -> Figure:
    """A panel for each model: its two rewards in training, and its validation score."""
    names = {"greedy_reward": "greedy, in training", "drawn_reward": "drawn, in training"}
    table = history.rename(columns=names).melt(["model", "seed", "epoch"], var_name="texts")
    models = table.groupby("model", sort=False)
    figure, (axes,) = plt.subplots(1, len(models), figsize=(1 + 3 * len(models), 3), squeeze=False)
    for ax, (model, rows) in zip(axes, models, strict=True):
        sns.lineplot(
            rows, x="epoch", y="value", style="texts", units="seed", estimator=None, markers=True,
            color=model_colour(str(model)), legend=ax is axes[0], ax=ax,
        )  # fmt: skip
        ax.set(title=model, ylabel="CIDEr × 100", xticks=rows["epoch"].unique())
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    axes[0].get_legend().remove()
    figure.suptitle(title)
    return figure


def stage_curves(history: pd.DataFrame, title: str) -> Figure:
    """From rows of model, seed, reconstruction and validation, in the order of training."""
    table = history.assign(epoch=history.groupby(["model", "seed"]).cumcount() + 1)
    figure, axes = plt.subplots(1, 2, figsize=(9.5, 3.2))
    labels = {"reconstruction": "Eq. 3 (nats a paragraph)", "validation": "validation CIDEr × 100"}
    for ax, (column, label) in zip(axes, labels.items(), strict=True):
        _lines(table, column, ax, legend=ax is axes[0])
        ax.set(xlabel="epoch, through all stages", ylabel=label)
    figure.suptitle(title)
    return figure


def contest_curves(history: pd.DataFrame, title: str) -> Figure:
    """The critics' gaps, the two gradient norms and the validation score, in the last stage."""
    table = history[history["stage"] == history["model"]]
    figure, axes = plt.subplots(1, 4, figsize=(12, 3.3))
    for ax, (critic, label) in zip(axes, _CRITICS.items(), strict=False):
        _lines(table.dropna(subset=f"{critic}_gap"), f"{critic}_gap", ax)
        ax.set_yscale("symlog", linthresh=1e-5)
        ax.set_ylim(min(0, 2 * table[f"{critic}_gap"].min()), 30)
        ax.set(title=label, ylabel="gap: real minus generated")
    for term, style in (("reconstruction", ":"), ("adversarial", "-")):
        _lines(table.dropna(subset="adversarial"), f"{term}_gradient", axes[2], linestyle=style)
    axes[2].set(yscale="log", ylabel="gradient norm", title="adversarial (—), Eq. 3 (···)")
    for ax in axes[:3]:
        ax.yaxis.set_major_formatter("{x:g}")  # the default is mathtext, which the theme turns off
    _lines(table, "validation", axes[3], legend=True)
    axes[3].set(title="validation", ylabel="CIDEr × 100")
    figure.legend(
        *axes[3].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    axes[3].get_legend().remove()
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
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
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
