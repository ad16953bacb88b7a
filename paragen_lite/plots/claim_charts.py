"""Charts of the papers' claims, and of coverage against the number of sentences."""

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from paragen_lite.experiments.claims import CLAIMS
from paragen_lite.plots.theme import FAINT, INK, PALETTE, model_colour

_VERDICTS: dict[str, dict[str, Any]] = {
    "reproduced": {"color": PALETTE[2], "marker": "o"},
    "inconclusive": {"color": FAINT, "marker": "s"},
    "contradicted": {"color": PALETTE[3], "marker": "X"},
}
_PAPER: dict[str, Any] = {
    "marker": "D",
    "markerfacecolor": "white",
    "color": INK,
    "markersize": 5,
    "ls": "",
}
_LINEAR_UP_TO = 10


def paper_effects(effects: pd.Series) -> Figure:
    figure, ax = plt.subplots(figsize=(8, 1.1 + 0.21 * len(effects)))
    ax.bar_label(ax.barh(effects.index, effects, color=FAINT), fmt="%.1f", padding=3, size=8)
    ax.set(xlabel="the paper's difference, score × 100", ylim=(len(effects) - 0.4, -0.6))
    ax.grid(axis="y", visible=False)
    ax.margins(x=0.08)
    figure.suptitle("What the papers claim (their figures, on Flickr8k and Stanford)")
    return figure


def claims_chart(claims: pd.DataFrame, title: str) -> Figure:
    """A line for each row of claims.csv, with the paper's effect as a diamond."""
    figure, ax, places = _effects(claims, title)
    for row in claims.itertuples():
        at, style = places[row.claim], _VERDICTS[row.verdict]
        ax.plot([row.low, row.high], [at, at], color=style["color"], linewidth=2.5)
        ax.plot(row.measured, at, markersize=7, **style)
        said = f"{row.measured:+.1f} ({row.low:+.1f} to {row.high:+.1f})"
        ax.text(1.02, at, said, transform=ax.get_yaxis_transform(), va="center", size=8)
    ax.plot(claims["paper"], claims["claim"].map(places), **_PAPER)
    marks = [Line2D([], [], label=name, **style) for name, style in _VERDICTS.items()]
    marks.append(Line2D([], [], label="the paper's effect, on its own data", **_PAPER))
    figure.legend(handles=marks, loc="outside lower center", ncols=4, frameon=False)
    return figure


def seeds_chart(by_seed: pd.DataFrame, title: str) -> Figure:
    """From rows of claim, seed, measured, low and high: a thin line for each seed."""
    figure, ax, places = _effects(by_seed, title)
    seeds = by_seed["seed"].nunique()
    for at, (seed, rows) in enumerate(by_seed.groupby("seed")):
        heights = rows["claim"].map(places) + 0.66 * (at - (seeds - 1) / 2) / seeds
        colour = (PALETTE[0], PALETTE[1], PALETTE[4])[at % 3]
        ax.hlines(heights, rows["low"], rows["high"], colour, label=f"seed {seed}")
        ax.plot(rows["measured"], heights, ".", color=colour)
    figure.legend(loc="outside lower center", ncols=seeds, frameon=False)
    return figure


def _effects(table: pd.DataFrame, title: str) -> tuple[Figure, plt.Axes, dict[str, int]]:
    """Empty axes, and the height of each claim, under the name of the table that it rests on."""
    headed = (line for name in table["claim"] for line in (_heading(name), name) if line)
    places = {name: at for at, name in enumerate(dict.fromkeys(headed))}
    names = list(places)
    figure, ax = plt.subplots(figsize=(10, 1.5 + 0.26 * len(names)))
    label = "the difference that the claim is about, score × 100"
    if table[["low", "high"]].abs().max(axis=None) > 4 * _LINEAR_UP_TO:
        ax.set_xscale("symlog", linthresh=_LINEAR_UP_TO)
        ax.set_xticks([-100, -30, -10, -5, 0, 5, 10, 30, 100])
        ax.xaxis.set_major_formatter("{x:g}")
        label += f" (logarithmic beyond ±{_LINEAR_UP_TO})"
    ax.axvline(0, color=INK, linewidth=1)
    ax.set_yticks(range(len(names)), names)
    for heading in set(places).difference(table["claim"]):
        ax.get_yticklabels()[places[heading]].set_weight("bold")
        ax.get_ygridlines()[places[heading]].set_visible(False)
    ax.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
    figure.suptitle(title)
    return figure, ax, places


def _heading(name: str) -> str:
    table = next((claim.table for claim in CLAIMS if name.startswith(claim.name)), "")
    return table.replace("toms", "TOMS").replace("rtt", "RTT-GAN").replace("_table", ", Table ")


def coverage_curves(table: pd.DataFrame, title: str) -> Figure:
    """From rows of model, decoding, sentences, value, low and high."""
    figure, axes = plt.subplots(1, 2, figsize=(8.5, 3), sharey=True)
    for ax, (decoding, rows) in zip(axes, table.groupby("decoding"), strict=True):
        for model, own in rows.groupby("model"):
            colour = model_colour(str(model))
            ax.plot(own["sentences"], own["value"], "o-", color=colour, label=model)
            ax.fill_between(own["sentences"], own["low"], own["high"], color=colour, alpha=0.25)
        ax.set(title=decoding, xlabel="sentences a picture", xticks=rows["sentences"].unique())
    axes[0].set(ylabel="Instance Coverage × 100", ylim=0)
    axes[0].legend()
    figure.suptitle(title)
    return figure
