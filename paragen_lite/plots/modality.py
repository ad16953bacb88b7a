"""Texts and pictures in one space, seen from where they differ most."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import torch
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from torch import Tensor
from torch.nn.functional import normalize

from paragen_lite.plots.theme import PALETTE


def two_clouds(spaces: Mapping[str, Sequence[Tensor]], title: str) -> Figure:
    """A panel for each space, from its texts' embeddings and its pictures'."""
    figure, axes = plt.subplots(1, len(spaces), figsize=(4 * len(spaces), 3.2))
    for ax, (name, (texts, pictures)) in zip(axes, spaces.items(), strict=True):
        flat = PCA(2, svd_solver="full").fit_transform(normalize(torch.cat([texts, pictures])))
        ax.scatter(*flat[: len(texts)].T, s=12, color=PALETTE[0], label="paragraphs")
        ax.scatter(*flat[len(texts) :].T, s=16, color=PALETTE[1], marker="x", label="pictures")
        ax.set(title=name, xlabel="first principal axis", ylabel="second principal axis")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    figure.suptitle(title)
    return figure
