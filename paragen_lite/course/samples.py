"""Openly licensed photos that come with scikit-image, and so need no download."""

from PIL import Image
from skimage import data

SAMPLE_CREDITS = "Photos: NASA (public domain), Rachel Michetti (CC0), Stefan van der Walt (CC0)."


def sample_photos() -> list[Image.Image]:
    return [Image.fromarray(load()) for load in (data.astronaut, data.coffee, data.chelsea)]
