"""A video file as the upright pictures that a player would show at given times."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from paragen_lite.data.pictures import MAX_PIXELS, on_white
from paragen_lite.errors import UserError

if TYPE_CHECKING:  # PyAV is imported when a video is read: nothing else needs it
    import av
    from av.container import InputContainer

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".gif"}
MAX_MINUTES = 60
_SLACK_SECONDS = 0.5  # between the length that a whole file declares and the one that it has


@dataclass(frozen=True)
class Video:
    path: Path

    @cached_property
    def seconds(self) -> float:
        """From the packets, undecoded: a file that is too long or cut short is refused at once."""
        import av

        with self._opened() as (container, stream):
            tick = float(stream.time_base or 0)
            declared = (container.duration or 0) / av.time_base
            if container.format.name == "avi":  # FFmpeg scales its duration to the file's size
                declared = stream.frames * tick
            self._check_length(declared)
            shown, reached, last = 0.0, 0.0, None
            for packet in container.demux():
                if packet.pts is None:
                    continue
                if packet.is_corrupt:
                    raise self._cut_short()
                end = (packet.pts + (packet.duration or 0)) * (packet.time_base or 0)
                reached = max(reached, float(end))  # the sound may outlast the picture
                if packet.stream is stream and not packet.is_discard:
                    shown, last = max(shown, (packet.pts - (stream.start_time or 0)) * tick), packet
                    self._check_length(shown)
            if last is None or reached < declared - _SLACK_SECONDS:
                raise self._cut_short()
            # A GIF declares no length, but ends in a semicolon.
            if container.format.name == "gif" and not bytes(last).rstrip(b"\0\r\n").endswith(b";"):
                raise self._cut_short()
            return shown + (last.duration or 0) * tick

    def frames(self, times: Iterable[float], side: int | None = None) -> Iterator[Image.Image]:
        """What shows at each of these rising times; after the end, the last frame.

        With a `side`, it is squashed to a square. The file is a stream: two frames are held.
        """
        with self._opened() as (container, stream):
            decoded = _timed_frames(container, stream)
            start, showing = next(decoded, (0.0, None))
            if showing is None:
                raise self._cut_short()
            matrix, coming, picture = _display_matrix(showing), next(decoded, None), None
            for time in times:
                while coming and coming[0] - start <= time:
                    showing, coming, picture = coming[1], next(decoded, None), None
                picture = picture or _upright(showing, matrix, side)
                yield picture

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        import av

        try:
            # Absolute, or FFmpeg would take the start of "take:2.mp4" for a protocol.
            with av.open(str(self.path.absolute()), metadata_errors="replace") as container:
                cover = av.stream.Disposition.attached_pic
                moving = [s for s in container.streams.video if not s.disposition & cover]
                if not moving and not container.streams.audio:
                    raise self._cut_short()
                if not moving:
                    raise UserError(f"{self.path} has no picture, only sound. Give a video.")
                if moving[0].codec_context is None:
                    raise UserError(f"{self.path} is in an unknown codec. Save it as MP4 (H.264).")
                if moving[0].width * moving[0].height > MAX_PIXELS:
                    raise UserError(f"{self.path} has over {MAX_PIXELS:,} pixels. Scale it down.")
                yield container, moving[0]
        except av.FFmpegError as error:
            raise UserError(
                f"{self.path} is not a readable video, or is cut short ({error.strerror}). "
                "Replace it."
            ) from error

    def _check_length(self, seconds: float) -> None:
        if seconds > 60 * MAX_MINUTES:
            raise UserError(f"{self.path} is over {MAX_MINUTES} minutes long. Cut it into parts.")

    def _cut_short(self) -> UserError:
        return UserError(f"{self.path} is cut short. Copy or download it again.")


def _timed_frames(
    container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[float, av.VideoFrame]]:
    ticks = 0
    for frame in container.decode(stream):
        # AVI stores only when to decode a frame. FFmpeg's guess of when to show it is out of order.
        stored = frame.dts if container.format.name == "avi" else frame.pts
        ticks = ticks + frame.duration if stored is None else stored
        yield ticks * float(stream.time_base or 0), frame


def _display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """A player moves the point (x, y) to (x, y) @ matrix. A phone's turn, or a mirror."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2] if stored else np.eye(2)


def _upright(frame: av.VideoFrame, matrix: np.ndarray, side: int | None) -> Image.Image:
    pixels = frame.to_ndarray(width=side, height=side, format="rgba", interpolation="BICUBIC")
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    across, down = np.where(matrix.diagonal() < 0, -1, 1)
    return on_white(Image.fromarray(pixels[::down, ::across]))
