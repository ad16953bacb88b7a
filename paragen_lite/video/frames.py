"""A video second by second, at one frame rate whatever its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from PIL import Image

from paragen_lite.data.records import Example

# RTT-GAN section 4.6 takes regions every second, and motion every 16 frames. At this rate they
# are the same step, and a speed looks the same at 24 frames a second as at 60.
FRAMES_A_SECOND = 16
MIDDLE = 0.5  # how far into a second its regions are taken


@dataclass(frozen=True)
class Second:
    start: int
    frames: list[Image.Image]


def count_seconds(example: Example) -> int:
    """A rest of under half a second is dropped, unless it is all. A longer one is held still."""
    return max(int(example.seconds + 0.5), 1)


def middle_frames(example: Example, side: int | None = None) -> Iterator[Image.Image]:
    return example.frames((start + MIDDLE for start in range(count_seconds(example))), side)


def each_second(example: Example, side: int) -> Iterator[Second]:
    count = count_seconds(example)
    times = ((tick + 0.5) / FRAMES_A_SECOND for tick in range(count * FRAMES_A_SECOND))
    frames = example.frames(times, side)
    for start in range(count):
        yield Second(start, list(islice(frames, FRAMES_A_SECOND)))
