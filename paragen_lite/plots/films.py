"""Videos on a page: as an animation, as a filmstrip, and with attention over their seconds."""

import io
import textwrap
from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from matplotlib.figure import Figure
from PIL import Image

from paragen_lite.data.batches import pad_paragraphs
from paragen_lite.data.clips.checker import read_events
from paragen_lite.data.clips.world import Clip
from paragen_lite.data.records import Example
from paragen_lite.plots.pictures import Line, gallery, panels
from paragen_lite.plots.theme import PALETTE, TEXT_COLOURS
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.rtt_gan.timed_inputs import TimedRegions, spread_evenly
from paragen_lite.rtt_gan.writer import ParagraphWriter
from paragen_lite.video.frames import MIDDLE, count_seconds

_SIDE, _STRIP = 160, 8
_GIF_RATE, _GIF_FRAMES = 10, 80


def animation(example: Example) -> bytes:
    """A GIF of at most eight seconds: a longer video is sped up."""
    count = min(max(round(example.seconds * _GIF_RATE), 2), _GIF_FRAMES)
    times = ((tick + 0.5) * example.seconds / count for tick in range(count))
    first, *rest = example.frames(times, _SIDE)
    gif = io.BytesIO()
    first.save(gif, "gif", save_all=True, append_images=rest, duration=1000 // _GIF_RATE, loop=0)
    return gif.getvalue()


def _strip(example: Example, most: int = _STRIP) -> tuple[list[float], list[Image.Image]]:
    times = [second + MIDDLE for second in spread_evenly(count_seconds(example), most)]
    return times, list(example.frames(times, _SIDE))


def filmstrip(example: Example) -> Figure:
    times, frames = _strip(example)
    panels(frames, [f"{time:g} s" for time in times])
    return plt.gcf()


def told(example: Example, lines: Sequence[Line]) -> Figure:
    """The video's frames in rows of three, with lines of text beside them."""
    sheet = Image.new("RGB", (3 * _SIDE + 8,) * 2, "white")
    for number, frame in enumerate(_strip(example, 9)[1]):
        sheet.paste(frame, (number % 3 * (_SIDE + 4), number // 3 * (_SIDE + 4)))
    return gallery([(sheet, lines)])


def recall_bars(recalls: dict[str, float], title: str) -> Figure:
    figure, ax = plt.subplots(figsize=(6.5, 0.9 + 0.24 * len(recalls)))
    ax.bar_label(
        ax.barh(list(recalls), [100 * r for r in recalls.values()], color=PALETTE[0]), fmt=" %.0f"
    )
    ax.invert_yaxis()
    ax.grid(axis="y", visible=False)
    ax.set(
        xlim=(0, 108), xlabel="held-out quarters of a second that it gets right (%)", title=title
    )
    return figure


@torch.no_grad()
def attention_by_second(
    writer: ParagraphWriter, videos: RegionSet, example: Example, first: str | None = None
) -> pd.DataFrame:
    """Eq. 5's weights, summed over each second's regions: a row for each sentence."""
    (sentences,) = writer.write(videos, [example], first)
    regions = writer.reader(videos)(videos.keys([example]))
    assert isinstance(regions, TimedRegions)
    ids = pad_paragraphs([list(map(writer.vocabulary.encode, sentences))], len(sentences))
    plans, _ = writer.model.hierarchy.plan(regions, ids)
    weights = regions.by_second(plans.attention.mT).sum(2)[0].T
    seconds = spread_evenly(count_seconds(example), weights.size(1))
    return pd.DataFrame(weights.numpy(), sentences, seconds)


def attention_over_time(weights: pd.DataFrame, example: Example) -> Figure:
    """Under the frames. In a drawn clip, a line marks when a sentence's event really happens."""
    rows, columns = weights.shape
    width = min(1.0, 7.5 / columns)
    figure, (above, ax) = plt.subplots(
        2, figsize=(3.6 + width * columns, 0.8 + width + 0.42 * rows),
        height_ratios=(width, 0.42 * rows),
    )  # fmt: skip
    frames = example.frames([second + MIDDLE for second in weights.columns], _SIDE)
    edged = [
        np.pad(np.asarray(frame), ((0, 0), (2, 2), (0, 0)), constant_values=255) for frame in frames
    ]
    above.imshow(np.hstack(edged), aspect="auto")
    above.set_axis_off()
    sns.heatmap(
        100 * weights, vmin=0, vmax=100, cmap="Blues", lw=1, annot=columns <= 16, fmt=".0f",
        cbar=False, yticklabels=[textwrap.fill(text, 44) for text in weights.index], ax=ax,
    )  # fmt: skip
    ax.tick_params(axis="y", rotation=0)
    ax.set_xlabel("second of the video, and its share of the sentence's attention (%)")
    if isinstance(example.source, Clip):
        events = {event.fact: event for event in example.source.events}
        for row, telling in enumerate(read_events(" ".join(weights.index))):
            if event := events.get(telling.event or ()):
                ax.hlines(row + 0.86, event.start, event.end, TEXT_COLOURS[1], lw=3.5)
    return figure
