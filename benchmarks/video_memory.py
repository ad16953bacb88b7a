"""The time and memory that it takes to decode a video of one minute, and one of ten.

Each is 640 x 360 at 30 frames a second, and is read as `extract` reads it, in a process of its own:
16 frames a second for motion, and one for regions. Usage: python benchmarks/video_memory.py
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import torch

from paragen_lite.data.records import Example
from paragen_lite.data.videos import Video
from paragen_lite.experiments.benchmark import peak_megabytes
from paragen_lite.extensions.video.motion import PretrainedMotion, each_second, middle_frames
from paragen_lite.regions.photos import PhotoExtractor

_RATE = 30


def film(path: Path, minutes: int) -> None:
    blocks = np.random.default_rng(0).integers(0, 256, (18, 32, 3), np.uint8)
    pixels = blocks.repeat(20, 0).repeat(20, 1)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", _RATE, {"preset": "ultrafast"})
        stream.width, stream.height = 640, 360
        for number in range(60 * minutes * _RATE):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(pixels, number, 1))))
        container.mux(stream.encode())


def decode(path: Path) -> tuple[int, float, float]:
    video, started = Example(path.name, "test", Video(path)), time.perf_counter()
    with peak_megabytes(torch.device("cpu")) as peak:
        frames = sum(len(second.frames) for second in each_second(video, PretrainedMotion.side))
        frames += sum(1 for _ in middle_frames(video, PhotoExtractor.side))
    return frames, time.perf_counter() - started, peak[0]


if __name__ == "__main__":
    print("minutes  frames  seconds  peak MB")
    with TemporaryDirectory() as scratch:
        for minutes in (1, 10):
            path = Path(scratch, f"{minutes}.mp4")
            film(path, minutes)
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                frames, seconds, peak = process.submit(decode, path).result()
            print(f"{minutes:7} {frames:7} {seconds:8.1f} {peak:8.0f}")
