"""Architecture diagrams."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from paragen_lite.plots.theme import INK

_DATA, _SHARED, _OWN = "#ececec", "#fbe3b8", "#cfe4f3"


def _diagram(nodes: Mapping[str, tuple[float, float, str, str]], paths: Sequence[str]) -> Figure:
    """A node is x, y, label and fill. A path names the nodes that its arrows pass through."""
    figure, ax = plt.subplots(figsize=(10, 3))
    ax.set(xlim=(-0.6, 9.9), ylim=(-0.4, 2.6))
    ax.set_axis_off()
    drawn = {}
    for name, (x, y, label, fill) in nodes.items():
        box = {"boxstyle": "round,pad=0.45", "facecolor": fill, "edgecolor": INK, "linewidth": 0.7}
        drawn[name] = ax.text(
            x, y, label, ha="center", va="center", bbox=box, size=9.5, parse_math=True
        )
    for start, end in (pair for path in paths for pair in pairwise(path.split())):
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
    return _diagram(nodes, paths)


def generator_diagram() -> Figure:
    nodes = {
        "regions": (2.4, 2.25, "region features $v_j$", _DATA),
        "phrases": (7.1, 2.25, "region phrases", _DATA),
        "paragraph": (0.2, 1.1, "paragraph RNN\n$h^P_t$", _OWN),
        "visual": (2.4, 1.1, "visual attention\n$a_j$, $f^v_t$: Eq. 5", _OWN),
        "sentence": (4.7, 1.1, "sentence RNN\ntopic $h^S_t$", _SHARED),
        "stop": (4.7, 2.25, "CONTINUE or STOP", _SHARED),
        "language": (7.1, 1.1, "language attention\n$f^l_{t,i}$: Eq. 6", _OWN),
        "word": (9.2, 1.1, "word RNN\n$h^w_{t,i}$", _SHARED),
        "written": (9.2, -0.1, "sentence $t$", _DATA),
        "mean": (0.2, -0.1, "mean of its\nword embeddings", _OWN),
    }
    loop = "paragraph visual sentence language word written mean paragraph"
    return _diagram(nodes, [loop, "regions visual", "sentence stop", "phrases language"])


def critics_diagram() -> Figure:
    nodes = {
        "picture": (0, 1.1, "a picture", _DATA),
        "generator": (1.7, 1.1, "generator", _SHARED),
        "text": (1.7, -0.1, "its caption or paragraph:\nreconstruction, Eq. 3", _DATA),
        "fake": (3.6, 1.1, "generated\nparagraph", _DATA),
        "sentence": (6.2, 2.1, "sentence critic $D^s$\nreads word by word", _OWN),
        "topic": (6.2, 0.1, "topic-transition critic $D^r$\nreads sentence by sentence", _OWN),
        "real": (9, 1.1, "a real paragraph,\nof any picture", _DATA),
    }
    paths = ["picture generator fake sentence", "fake topic", "real sentence", "real topic"]
    return _diagram(nodes, [*paths, "text generator"])
