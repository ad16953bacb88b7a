import io
import random
import struct
from contextlib import suppress

import av
import numpy as np
import pytest
from PIL import Image
from pillow_heif import register_heif_opener

from paragen_lite.data import pictures
from paragen_lite.data.pictures import PICTURE_SUFFIXES, has_own_scale, open_picture, open_reduced
from paragen_lite.errors import UserError

register_heif_opener()  # to write such files

GREY = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
NOISE = np.random.default_rng(0).integers(0, 256, (600, 20, 4), np.uint8)  # of several strips
FORMATS = {**Image.registered_extensions(), ".jif": "JPEG", ".pjp": "JPEG", ".pjpeg": "JPEG"}


def halves(width=48, height=32):
    """Red on the left, and blue on the right."""
    picture = Image.new("RGB", (width, height), "blue")
    picture.paste("red", (0, 0, width // 2, height))
    return picture


def is_halves(picture):
    return np.abs(np.asarray(picture, int) - np.asarray(halves(*picture.size))).mean() < 12


def turned_by(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif.tobytes()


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


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_exif_rotation_is_applied(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / name, exif=exif)
    assert np.array_equal(np.asarray(open_picture(tmp_path / name))[..., 0], GREY)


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


def test_every_listed_suffix_is_read(tmp_path):
    assert {".heic", ".heif", ".avif", ".jfif"} <= PICTURE_SUFFIXES
    for suffix in PICTURE_SUFFIXES:
        halves().save(tmp_path / f"a{suffix}", FORMATS[suffix])
        assert is_halves(open_picture(tmp_path / f"a{suffix}")), suffix


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic"])
def test_a_large_photo_is_reduced_upright_and_keeps_its_true_size(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"a{suffix}"
    halves(301, 160).rotate(90, expand=True).save(path, exif=turned_by(6))
    whole = open_picture(path)
    assert whole.size == (301, 160) and is_halves(whole)
    assert open_reduced(path) == (whole, (301, 160))
    monkeypatch.setattr(pictures, "LARGE_PIXELS", 1000)
    reduced, size = open_reduced(path)
    assert (reduced.size, size) == ((76, 40), (301, 160)) and is_halves(reduced)
    assert open_picture(path) == whole


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_strips_give_the_pixels_of_the_whole(tmp_path, mode):
    Image.fromarray(NOISE).convert(mode).save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as stored:
        assert np.array_equal(open_picture(tmp_path / "a.png"), pictures.on_white(stored))


@pytest.mark.parametrize(
    ("numbers", "own_scale"),
    [
        ((GREY / 255).astype(np.float32), True),
        (GREY.astype(np.float32), True),
        (GREY.astype(np.int32) * 257, False),
        (GREY.astype(np.uint16) * 257, False),
        *((GREY.astype(np.uint16) << shift, True) for shift in (0, 2, 4, 6)),
        (GREY, False),
    ],
)
def test_a_deep_picture_is_its_8_bit_twin(tmp_path, numbers, own_scale):
    Image.fromarray(numbers).save(tmp_path / "a.tif")
    assert np.array_equal(open_picture(tmp_path / "a.tif"), np.dstack([GREY] * 3))
    assert has_own_scale(tmp_path / "a.tif") == own_scale


@pytest.mark.parametrize("numbers", [GREY / 128 - 1, GREY / 100, GREY * 1e6, GREY * np.nan])
def test_numbers_of_no_known_scale_are_refused(tmp_path, numbers):
    Image.fromarray(numbers.astype(np.float32)).save(tmp_path / "a.tif")
    with pytest.raises(UserError, match="a.tif holds numbers from .* 8-bit"):
        open_picture(tmp_path / "a.tif")


@pytest.mark.parametrize("codec", ["png", "tiff"])
def test_12_bit_colour_in_a_16_bit_file_is_refused_and_not_black(tmp_path, codec):
    for bits in (12, 16):  # Pillow cannot write these
        numbers = np.dstack([GREY.astype(np.uint16) << (bits - 8)] * 3)
        encoder = av.CodecContext.create(codec, "w")
        encoder.width, encoder.height = 6, 4
        encoder.pix_fmt = "rgb48be" if codec == "png" else "rgb48le"
        packets = encoder.encode(av.VideoFrame.from_ndarray(numbers, "rgb48le")) + encoder.encode()
        (tmp_path / f"{bits}.{codec}").write_bytes(bytes(packets[0]))
    assert np.array_equal(open_picture(tmp_path / f"16.{codec}"), np.dstack([GREY] * 3))
    with pytest.raises(UserError, match=f"12.{codec} holds 16-bit colours"):
        open_picture(tmp_path / f"12.{codec}")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize("tag", [0x011A, 0x0128, 0x0213], ids=["rational", "unit", "short"])
def test_a_rotated_photo_with_a_mistyped_tag_is_upright(tmp_path, suffix, tag):
    entries = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", tag, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    halves().rotate(90, expand=True).save(tmp_path / f"a{suffix}", exif=exif)
    picture = open_picture(tmp_path / f"a{suffix}")
    assert picture.size == (48, 32) and is_halves(picture)


def test_unreadable_exif_is_ignored(tmp_path):
    halves().save(tmp_path / "a.png", exif=b"Exif\0\0not what it should be")
    assert is_halves(open_picture(tmp_path / "a.png"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", sorted({FORMATS[suffix] for suffix in PICTURE_SUFFIXES}))
def test_a_damaged_file_is_read_or_named(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(pictures, "MAX_PIXELS", 100_000)
    whole, rng, path = io.BytesIO(), random.Random(0), tmp_path / "damaged"
    halves(16, 16).save(whole, kind, exif=turned_by(6))
    for _ in range(40):
        damaged = bytearray(whole.getvalue())
        for _ in range(3):
            damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        path.write_bytes(damaged)
        with suppress(UserError):
            assert open_picture(path).mode == "RGB"
    path.write_bytes(whole.getvalue()[:30])
    with pytest.raises(UserError, match="damaged is not a readable picture"):
        open_picture(path)
