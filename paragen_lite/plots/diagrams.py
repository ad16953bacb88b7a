"""Architecture diagrams."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from paragen_lite.plots.theme import INK

_DATA, _SHARED, _OWN = "#ececec", "#fbe3b8", "#cfe4f3"


def _diagram(
    nodes: Mapping[str, tuple[float, float, str, str]], arrows: Sequence[tuple[str, str]]
) -> Figure:
    """A node is x, y, label and fill."""
    figure, ax = plt.subplots(figsize=(10, 3))
    ax.set(xlim=(-0.6, 9.9), ylim=(-0.4, 2.6))
    ax.set_axis_off()
    drawn = {}
    for name, (x, y, label, fill) in nodes.items():
        box = {"boxstyle": "round,pad=0.45", "facecolor": fill, "edgecolor": INK, "linewidth": 0.7}
        drawn[name] = ax.text(
            x, y, label, ha="center", va="center", bbox=box, size=9.5, parse_math=True
        )
    for start, end in arrows:
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        style = {"arrowstyle": "-|>", "color": INK, **ends}
        ax.annotate("", nodes[end][:2], nodes[start][:2], arrowprops=style, zorder=4)
    return figure


def toms_diagram() -> Figure:
    nodes = {
        "topic": (0.1, 2.2, "a topic", _DATA),
        "picture": (0.1, 1.1, "the picture's\nfeature", _DATA),
        "words": (0.1, 0, "the words\nso far", _DATA),
        "embedding": (2.1, 2.2, "topic embedding $\\hat z$\nEq. 3-4", _OWN),
        "h_0": (2.1, 1.1, "LSTM, step 0\n$h_0$, Eq. 2", _SHARED),
        "h_t": (2.1, 0, "LSTM, step $t$\n$h_t$, Eq. 2", _SHARED),
        "z": (4.1, 2.2, "gate $\\tilde z$\nEq. 7", _OWN),
        "v": (4.1, 1.1, "gate $\\tilde v$\nEq. 6", _OWN),
        "c": (4.1, 0, "gate $\\tilde c_t$\nEq. 5", _OWN),
        "common": (7.6, 2.2, "$\\tilde z \\odot \\tilde v$", _OWN),
        "fused": (7.6, 0, "joined: $f_t$\nEq. 8", _OWN),
        "word": (9.2, 0, "the next word\nEq. 10", _SHARED),
        "classifier": (6.1, 1.1, "which topics suit\nthe picture? Eq. 9", _OWN),
    }
    paths = [
        "topic embedding z common fused word",
        "picture h_0 v common",
        "words h_t c fused",
        "h_0 h_t",
        "v classifier",
    ]
    return _diagram(nodes, [pair for path in paths for pair in pairwise(path.split())])
