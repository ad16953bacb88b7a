"""A clip as pixels: the scenes' own backgrounds, with their things moved over them as cut-outs."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace

from PIL import Image, ImageDraw

from paragen_lite.cache import digest
from paragen_lite.data.clips import world
from paragen_lite.data.scenes import drawing
from paragen_lite.data.scenes.world import Thing

_MARGIN = 0.01  # for the outline


def frames(
    clip: world.Clip, times: Iterable[float], side: int | None = None
) -> Iterator[Image.Image]:
    """Each is drawn at the size that is asked for, which is far quicker than to shrink it."""
    side = side or drawing.SIDE
    background = drawing.draw(replace(clip.opening, things=()))
    background = background.resize((side, side), Image.Resampling.BICUBIC)
    cut_outs = [_cut_out(thing, side) for thing in clip.opening.things]
    for time in times:
        frame = background.copy()
        for thing, cut_out in zip(clip.things_at(time), cut_outs, strict=True):
            left, top = (round((edge - _MARGIN) * side) for edge in thing.box[:2])
            frame.paste(cut_out, (left, top), cut_out)
        yield frame


def _cut_out(thing: Thing, side: int) -> Image.Image:
    centre, span = thing.width / 2 + _MARGIN, thing.width + 2 * _MARGIN
    # The scenes' private parts: an edit to their module would make every stored region stale.
    large = Image.new("RGBA", (round(span * drawing._CANVAS),) * 2)
    drawing._draw_thing(ImageDraw.Draw(large), replace(thing, x=centre, y=centre))
    return large.resize((round(span * side),) * 2, Image.Resampling.BOX)


SOURCE_DIGEST = digest(sys.modules[__name__], world)
