"""The README's two pictures, in figures/front-page/: python -m benchmarks.front_page"""

import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from PIL import Image

from paragen_lite import describe
from paragen_lite.course.kept import kept_generator
from paragen_lite.course.lesson import Lesson
from paragen_lite.course.loaders import ParagraphData
from paragen_lite.plots import pictures
from paragen_lite.plots.theme import INK

OUT = Path(__file__).parents[1] / "figures" / "front-page"
_MILLISECONDS = 1600


@torch.no_grad()
def attention_gif(path: Path) -> None:
    """Lesson 04's generator, on the first test scene of four sentences with a false one."""
    inputs = Lesson("scenes", "lite", 1, None).inputs
    data, test = ParagraphData(inputs), inputs.split("test")[:50]
    generator, regions = kept_generator(data), data.inputs(test)
    written = generator.write(regions, max_sentences=data.max_sentences)
    checked: list = list(map(pictures.checked, data.spell(written), test))
    false = [sum(colour != INK for _, colour in own) for own in checked]
    at = next(n for n, own in enumerate(checked) if len(own) == 4 and false[n] == 1)
    attention, frames = generator.plan(regions, written)[0].attention[at], []
    for number in range(4):
        figure, (left, right) = plt.subplots(1, 2, figsize=(6.4, 3.3), dpi=90, layout="none")
        figure.subplots_adjust(0.01, 0.02, 0.99, 0.98, wspace=0.05)
        pictures.show_picture(left, test[at].picture())
        weights = attention[number] / attention[number].max()
        pictures.draw_boxes(left, regions.boxes[at], strengths=weights)
        for row, (sentence, colour) in enumerate(checked[at][: number + 1]):
            weight = "bold" if row == number else "normal"
            text = textwrap.fill(sentence, 28)
            right.text(0, 0.97 - row / 4, text, c=colour, size=12, va="top", weight=weight)
        right.set_axis_off()
        figure.canvas.draw()
        frames.append(Image.fromarray(np.array(figure.canvas.buffer_rgba())).convert("RGB"))
    # The whole paragraph comes first, for a viewer that shows only one frame.
    frames[-1].save(path, save_all=True, append_images=frames, duration=_MILLISECONDS, loop=0)


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    (result,) = describe(OUT / "dogs.jpg")  # the README has its credit
    result.figure().savefig(OUT / "photo.jpg", dpi=100, bbox_inches="tight")
    attention_gif(OUT / "scene.gif")
