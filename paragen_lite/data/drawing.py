"""A scene as pixels, and a clip as frames."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random

from PIL import Image, ImageDraw

from paragen_lite.data.clips import Clip
from paragen_lite.data.scenes import Scene, Thing

# Users' region stores name drawn pictures by these. Change the first when a scene would give
# other pixels, and the second when only a clip would. Any new text will do.
SCENE_VERSION = "79443508eff7f5d838f3720f4def2616"
CLIP_VERSION = "821eea5215638dc3a4ecfa76652caaa9"

SIDE = 192
_CANVAS = 2 * SIDE  # drawn large and shrunk, which smooths the edges
_HORIZON = 0.6
_MARGIN = 0.01  # around a thing that moves, for its outline
_INK = "#2b2b33"
PAINTS = {
    "red": "#dc3232", "orange": "#f58a1f", "yellow": "#f9df3c", "green": "#2f9e44",
    "blue": "#2464dc", "purple": "#9646c8", "white": "#ffffff", "black": "#34343c",
    "brown": "#8a5a32",
}  # fmt: skip
_SKIES = {"sunny": "#a8dcfa", "cloudy": "#c6ced6", "rainy": "#9aaabb", "night": "#46538c"}
_GROUNDS = {  # the ground, the band at the horizon, and the specks
    "meadow": ("#a5d880", "#8cc870", "#7ab85c"),
    "beach": ("#f5e3b3", "#55b4dc", "#e2cb92"),
    "snow": ("#eef4fa", "#d2e0ee", "#c8d8ea"),
    "street": ("#9c9ca4", "#cfc9c0", "#909098"),
    "desert": ("#e9bf85", "#d9a265", "#cf9d60"),
}

# A shape is its form, its fill (None for the thing's own colour), and x, y pairs on a 100 x 100
# square: two corners for an oval or a box, the vertices for a polygon or a line.
Shape = tuple[str, str | None, tuple[float, ...]]
_GLASS, _WOOD = "#d8f0ff", "#7a5230"
_SHAPES: dict[str, list[Shape]] = {
    "dog": [
        ("polygon", None, (14, 52, 1, 24, 9, 21, 24, 46)),
        ("box", None, (16, 60, 28, 99)), ("box", None, (54, 60, 66, 99)),
        ("oval", None, (10, 38, 72, 76)), ("oval", None, (52, 8, 88, 46)),
        ("oval", None, (74, 24, 99, 44)), ("oval", "#5a3a22", (50, 10, 64, 44)),
        ("oval", _INK, (92, 26, 100, 34)), ("oval", _GLASS, (71, 17, 79, 25)),
    ],
    "cat": [
        ("polygon", None, (30, 98, 8, 88, 4, 50, 14, 50, 17, 80, 34, 86)),
        ("oval", None, (26, 42, 80, 99)),
        ("polygon", None, (33, 26, 34, 1, 53, 14)), ("polygon", None, (81, 26, 80, 1, 61, 14)),
        ("oval", None, (31, 10, 83, 54)), ("oval", "#b8e986", (42, 24, 52, 34)),
        ("oval", "#b8e986", (62, 24, 72, 34)), ("polygon", "#f5a0b0", (52, 37, 62, 37, 57, 44)),
    ],
    "tree": [
        ("box", _WOOD, (42, 55, 58, 99)), ("oval", None, (4, 26, 52, 70)),
        ("oval", None, (48, 26, 96, 70)), ("oval", None, (22, 1, 78, 60)),
    ],
    "flower": [
        ("box", "#3c8c46", (47, 50, 53, 99)), ("oval", "#3c8c46", (52, 72, 82, 86)),
        ("oval", None, (35, 1, 65, 29)), ("oval", None, (14, 16, 44, 44)),
        ("oval", None, (56, 16, 86, 44)), ("oval", None, (22, 39, 52, 67)),
        ("oval", None, (48, 39, 78, 67)), ("oval", "#f2b632", (40, 25, 60, 45)),
    ],
    "house": [
        ("box", "#a08070", (68, 8, 80, 36)), ("box", None, (10, 40, 90, 99)),
        ("polygon", "#74504a", (1, 42, 50, 3, 99, 42)),
        ("box", _WOOD, (22, 64, 42, 99)), ("box", _GLASS, (56, 56, 78, 76)),
    ],
    "car": [
        ("polygon", None, (16, 58, 28, 26, 66, 26, 82, 58)), ("box", None, (1, 54, 99, 84)),
        ("polygon", _GLASS, (27, 53, 34, 33, 62, 33, 71, 53)),
        ("oval", "#55555f", (11, 72, 37, 98)), ("oval", "#55555f", (63, 72, 89, 98)),
    ],
    "tent": [
        ("line", None, (50, 22, 50, 2)), ("polygon", "#e8e8e8", (50, 2, 68, 8, 50, 14)),
        ("polygon", None, (1, 99, 50, 18, 99, 99)),
        ("polygon", "#6b6258", (37, 99, 50, 58, 63, 99)),
    ],
    "ball": [
        ("oval", None, (8, 15, 92, 99)), ("line", None, (9, 52, 30, 64, 70, 64, 91, 52)),
        ("line", None, (44, 16, 56, 42, 56, 72, 44, 98)), ("oval", "#f4f4f4", (24, 30, 38, 42)),
    ],
    "bird": [
        ("polygon", None, (26, 60, 1, 46, 3, 78)), ("oval", None, (18, 44, 76, 84)),
        ("polygon", "#f2a032", (84, 38, 100, 46, 84, 53)), ("oval", None, (60, 30, 88, 60)),
        ("polygon", None, (32, 60, 20, 6, 48, 24, 60, 60)), ("oval", _GLASS, (73, 38, 81, 46)),
    ],
    "kite": [
        ("line", None, (42, 72, 36, 86, 22, 86, 10, 99)),
        ("polygon", None, (66, 1, 92, 42, 42, 74, 24, 20)),
        ("line", None, (66, 1, 42, 74)), ("line", None, (24, 20, 92, 42)),
    ],
    "balloon": [
        ("line", None, (28, 60, 42, 86)), ("line", None, (72, 60, 58, 86)),
        ("oval", None, (14, 1, 86, 72)), ("oval", None, (36, 1, 64, 72)),
        ("box", "#b98a50", (40, 84, 60, 99)),
    ],
    "plane": [
        ("polygon", None, (4, 52, 1, 22, 12, 22, 28, 46)),
        ("polygon", None, (42, 44, 34, 12, 44, 12, 64, 44)), ("oval", None, (2, 38, 99, 66)),
        ("polygon", None, (40, 54, 26, 90, 38, 90, 66, 54)), ("oval", _GLASS, (76, 43, 90, 52)),
    ],
}  # fmt: skip


def draw(scene: Scene) -> Image.Image:
    picture = Image.new("RGB", (_CANVAS, _CANVAS), _SKIES[scene.weather])
    pen = ImageDraw.Draw(picture, "RGBA")
    random = Random(scene.seed)
    _draw_sky(pen, scene.weather, random)
    _draw_ground(pen, scene, random)
    for thing in sorted(scene.things, key=lambda thing: thing.box[3]):  # far ones first
        _draw_thing(pen, thing)
    return picture.reduce(_CANVAS // SIDE)


def _pixels(*shares: float) -> list[int]:
    return [round(share * _CANVAS) for share in shares]


def _draw_sky(pen: ImageDraw.ImageDraw, weather: str, random: Random) -> None:
    for _ in range({"sunny": 1, "cloudy": 4, "rainy": 45, "night": 30}[weather]):
        x, y = random.random(), random.uniform(0, _HORIZON - 0.05)
        if weather == "sunny":
            pen.ellipse(_pixels(x - 0.09, -0.07, x + 0.09, 0.11), "#fff6c0")
        elif weather == "cloudy":
            pen.ellipse(_pixels(x - 0.14, y, x + 0.14, y + 0.08), "#e4e8ec")
            pen.ellipse(_pixels(x - 0.07, y - 0.04, x + 0.06, y + 0.06), "#e4e8ec")
        elif weather == "rainy":
            pen.line(_pixels(x, y, x - 0.012, y + 0.045), "#d4e2f2", width=2)
        else:
            pen.ellipse(_pixels(x, y, x + 0.01, y + 0.01), "#fff8d0")


def _draw_ground(pen: ImageDraw.ImageDraw, scene: Scene, random: Random) -> None:
    ground, band, speck = _GROUNDS[scene.setting]
    if scene.setting in ("beach", "street"):
        pen.rectangle(_pixels(0, _HORIZON - 0.03, 1, 1), band)
    else:
        for x in (random.uniform(0, 0.4), random.uniform(0.6, 1)):
            pen.ellipse(_pixels(x - 0.45, random.uniform(0.52, 0.6), x + 0.45, 0.9), band)
    pen.rectangle(_pixels(0, _HORIZON + 0.08, 1, 1), ground)
    for _ in range(25):
        x, y = random.random(), random.uniform(_HORIZON + 0.1, 1)
        pen.ellipse(_pixels(x, y, x + 0.025, y + 0.008), speck)
    if scene.setting == "street":
        for x in (0.03, 0.28, 0.53, 0.78):
            pen.rectangle(_pixels(x, 0.84, x + 0.14, 0.855), "#f0f0f0")
    if scene.weather == "night":
        pen.rectangle(_pixels(0, 0, 1, 1), (20, 25, 70, 55))


def _draw_thing(pen: ImageDraw.ImageDraw, thing: Thing) -> None:
    left, top, _, _ = thing.box
    for form, fill, numbers in _SHAPES[thing.kind]:
        across = [100 - x if thing.mirrored else x for x in numbers[::2]]
        xs = _pixels(*(left + x / 100 * thing.width for x in across))
        ys = _pixels(*(top + y / 100 * thing.width for y in numbers[1::2]))
        paint = fill or PAINTS[thing.colour]
        if form == "line":
            pen.line(list(zip(xs, ys, strict=True)), _INK, width=2)
        elif form == "polygon":
            points = list(zip(xs, ys, strict=True))
            pen.polygon(points, paint)
            pen.line([*points, points[0]], _INK, width=2)
        else:
            outline = pen.ellipse if form == "oval" else pen.rectangle
            outline([min(xs), min(ys), max(xs), max(ys)], paint, _INK, width=2)


def frames(clip: Clip, times: Iterable[float], side: int | None = None) -> Iterator[Image.Image]:
    """The scene's own background, with its things moved over it as cut-outs.

    Each is drawn at the size that is asked for, which is far quicker than to shrink it.
    """
    side = side or SIDE
    background = draw(replace(clip.opening, things=()))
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
    large = Image.new("RGBA", (round(span * _CANVAS),) * 2)
    _draw_thing(ImageDraw.Draw(large), replace(thing, x=centre, y=centre))
    return large.resize((round(span * side),) * 2, Image.Resampling.BOX)
