"""A picture file as the upright RGB picture that a viewer would show."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from paragen_lite.errors import UserError

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}
MAX_PIXELS = 80_000_000


def open_picture(path: Path) -> Image.Image:
    """The upright RGB picture that a viewer would show."""
    try:
        with Image.open(path) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise UserError(f"{path} has more than {MAX_PIXELS:,} pixels. Scale it down.")
            picture = ImageOps.exif_transpose(stored)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} is not a readable picture ({error}). Replace it.") from error
    if picture.mode.startswith("I;16"):  # Pillow's own conversion clips at 255
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return on_white(picture)


def on_white(picture: Image.Image) -> Image.Image:
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    return picture.convert("RGB")
