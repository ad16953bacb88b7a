import numpy as np
import pytest
from PIL import Image

from paragen_lite.data import pictures
from paragen_lite.data.pictures import open_picture
from paragen_lite.errors import UserError

GREY = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10


@pytest.mark.parametrize(
    "stored",
    [
        Image.fromarray(GREY),
        Image.fromarray(GREY.astype(np.uint16) * 257),
        Image.fromarray(GREY).convert("CMYK"),
    ],
    ids=["grey", "16-bit", "CMYK"],
)
def test_any_mode_gives_the_plain_picture(tmp_path, stored):
    stored.save(tmp_path / "a.tif")
    assert np.array_equal(open_picture(tmp_path / "a.tif"), np.dstack([GREY] * 3))


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(np.asarray(open_picture(tmp_path / "a.png"))[..., 0], GREY)


def test_transparency_shows_white(tmp_path):
    Image.new("RGBA", (2, 2), (9, 9, 9, 0)).save(tmp_path / "a.png")
    assert open_picture(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)


def test_truncated_and_oversized_photos_are_named(photos, monkeypatch):
    cut, large = photos("cut.jpg", "large.jpg")
    cut.write_bytes(cut.read_bytes()[:-80])
    with pytest.raises(UserError, match="cut.jpg is not a readable picture"):
        open_picture(cut)
    monkeypatch.setattr(pictures, "MAX_PIXELS", 100)
    with pytest.raises(UserError, match="large.jpg has more than 100 pixels"):
        open_picture(large)
