"""Openly licensed photos that come with scikit-image, and so need no download."""

from pathlib import Path

from PIL import Image
from skimage import data

SAMPLE_CREDITS = "Photos: NASA (public domain), Rachel Michetti (CC0), Stefan van der Walt (CC0)."


def sample_files() -> list[Path]:
    return [Path(data.data_dir, f"{name}.png") for name in ("astronaut", "coffee", "chelsea")]


def sample_photos() -> list[Image.Image]:
    return [Image.open(file).convert("RGB") for file in sample_files()]
