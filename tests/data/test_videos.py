from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from paragen_lite import UserError
from paragen_lite.data import videos
from paragen_lite.data.records import Example
from paragen_lite.data.videos import Video
from paragen_lite.extensions.video.motion import each_second, middle_frames

KINDS = {
    "a.mp4": {},
    "streamed.mp4": {"options": {"movflags": "faststart"}},
    "in-fragments.mp4": {"options": {"movflags": "frag_keyframe+empty_moov"}},
    "A.MOV": {},
    "a.webm": {"codec": "libvpx"},
    "a.avi": {"codec": "mpeg4"},
    "reordered.avi": {},
    "a.gif": {},
}
each_kind = pytest.mark.parametrize("name", KINDS)


def grey(number):
    """A frame that tells its number, and has a little noise to give the file some length."""
    pixels = np.full((32, 48, 3), 20 + 7 * number, np.uint8)
    pixels[:6] = np.random.default_rng(number).integers(0, 256, (6, 48, 1))
    return pixels


def number_of(picture):
    return round((np.asarray(picture)[picture.height // 2 :].mean() - 20) / 7)


def add_sound(container, codec, seconds):
    stream = container.add_stream(codec, rate=8000, layout="mono")
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), np.float32), "flt", "mono")
    silence.rate, silence.pts = 8000, 0
    return [*stream.encode(silence), *stream.encode()]


@pytest.fixture
def film(tmp_path):
    def write(name, tenths=range(30), draw=grey, codec="libx264", options=None, turn=(), sound=0):
        """A frame at each of these tenths of a second."""
        path = tmp_path / name
        if path.suffix == ".gif":
            first, *rest = (Image.fromarray(draw(n)) for n in range(len(tenths)))
            waits = [*(100 * np.diff(tenths)).tolist(), 100]
            first.save(path, save_all=True, append_images=rest, duration=waits)
            return Example(name, "test", Video(path))
        with av.open(str(path), "w", options=options) as container:
            stream = container.add_stream(codec, rate=10, width=48, height=32)
            stream.options = {"qp": "8", "x264-params": "b-adapt=0"} if codec == "libx264" else {}
            if turn:
                stream.set_display_rotation(*turn)
            packets = add_sound(container, "libopus", sound) if sound else []
            for number, tenth in enumerate(tenths):
                frame = av.VideoFrame.from_ndarray(draw(number))
                frame.pts, frame.time_base = tenth, Fraction(1, 10)
                container.mux(stream.encode(frame))
            container.mux([*stream.encode(), *packets])
        return Example(name, "test", Video(path))

    return write


@each_kind
def test_each_kind_of_file_shows_the_same_frame_at_the_same_time(film, name):
    video = film(name, **KINDS[name])
    assert video.seconds == pytest.approx(3, abs=0.11)
    times = [0, 0.05, 0.15, 0.25, 0.35, 1.55, 2.65, 60]
    assert list(map(number_of, video.frames(times))) == [0, 0, 1, 2, 3, 15, 26, 29]
    assert video.picture().size == (48, 32) and number_of(video.picture()) in (14, 15)


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.gif"])
def test_a_varying_frame_rate_is_read_by_its_timestamps(film, name):
    video = film(name, [0, 1, 2, 3, 20, 21, 35, 36, 37, 38, 39], **KINDS[name])
    assert [number_of(frame) for frame in middle_frames(video, 24)] == [3, 3, 5, 6]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_phone_video_is_upright(film, degrees, mirrored):
    stored = np.zeros((32, 48, 3), np.uint8)
    stored[:16, :16] = 255
    video = film("a.mp4", range(3), lambda _: stored, turn=(degrees, mirrored))
    shown = Image.fromarray(stored).rotate(degrees, expand=True)
    shown = ImageOps.mirror(shown) if mirrored else shown
    for side in (None, 24):
        (frame,) = video.frames([0.25], side)
        wanted = np.asarray(shown.resize((side, side)) if side else shown, float)
        assert np.abs(np.asarray(frame) - wanted).mean() < 4


@pytest.mark.parametrize(("frames", "numbers"), [(1, [0] * 16), (3, [0, 0, 1] + [2] * 13)])
def test_a_clip_of_under_16_frames_is_held_to_a_whole_second(film, frames, numbers):
    (second,) = each_second(film("a.mp4", range(frames)), 24)
    assert list(map(number_of, second.frames)) == numbers


def test_frames_are_decoded_as_they_are_asked_for(film, monkeypatch):
    seen, timed = [], videos._timed_frames
    monkeypatch.setattr(
        videos, "_timed_frames", lambda *a: (seen.append(f) or f for f in timed(*a))
    )
    next(each_second(film("a.mp4"), 24))
    assert len(seen) == 11


def test_a_transparent_gif_is_on_white(film):
    def draw(number):
        pixels = np.zeros((32, 48, 4), np.uint8)
        pixels[0, : number + 1] = 255, 0, 0, 255
        return pixels

    picture = film("a.gif", range(3), draw).picture()
    assert [picture.getpixel(at) for at in [(0, 0), (9, 9)]] == [(255, 0, 0), (255, 255, 255)]


def test_sound_that_outlasts_the_picture_is_no_fault(film):
    assert film("a.webm", range(10), codec="libvpx", sound=3).seconds == pytest.approx(1, abs=0.02)


def test_a_browsers_recording_declares_no_length_and_is_read(film):
    assert film("a.webm", codec="libvpx", options={"live": "1"}).seconds == pytest.approx(3)


@each_kind
@pytest.mark.parametrize("share", [0, 0.01, 0.75])
def test_a_truncated_file_is_named(film, name, share):
    video = film(name, **KINDS[name])
    whole = video.source.path.read_bytes()
    video.source.path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(UserError, match=f"{name} .*cut short"):
        video.picture()


def test_a_file_of_sound_alone_is_named(tmp_path):
    with av.open(str(tmp_path / "song.mp4"), "w") as container:
        container.mux(add_sound(container, "aac", 1))
    with pytest.raises(UserError, match="song.mp4 has no picture"):
        Example("song", "test", Video(tmp_path / "song.mp4")).picture()


@pytest.mark.parametrize("options", [{}, {"live": "1"}])
def test_a_long_video_is_refused_before_a_frame_is_decoded(film, monkeypatch, options):
    video = film("a.webm", [0, 1, 36_001], codec="libvpx", options=options)
    monkeypatch.delattr(Video, "frames")
    with pytest.raises(UserError, match="over 60 minutes"):
        next(each_second(video, 24))


def test_a_name_that_looks_like_an_address_is_a_file(film, monkeypatch, tmp_path):
    path = film("take:2.mp4").source.path
    monkeypatch.chdir(tmp_path)
    assert Video(path.relative_to(tmp_path)).seconds == pytest.approx(3)


def test_the_real_clip(real_data):
    video = Example("tigers", "test", Video(real_data / "video/5d24e4ea.mp4"))
    assert video.picture().size == (768, 490)
    assert [len(second.frames) for second in each_second(video, 32)] == [16] * 4
