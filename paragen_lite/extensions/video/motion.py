"""A video second by second, at one frame rate whatever its own, and the motion in each second."""

import hashlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from jaxtyping import Float, UInt8
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models.video import R3D_18_Weights, r3d_18

from paragen_lite.data.records import Example
from paragen_lite.errors import UserError
from paragen_lite.regions.boxes import grid_coverage
from paragen_lite.regions.networks import CPU

# RTT-GAN section 4.6 takes regions every second, and motion every 16 frames. At this rate they
# are the same step, and a speed looks the same at 24 frames a second as at 60.
FRAMES_A_SECOND = 16
MIDDLE = 0.5  # how far into a second its regions are taken
# Stored models and motion name it. Change it when `pool_boxes` would give other numbers.
POOLING_VERSION = "fd2723c78ee5cd95ff6509c83df31d35"
WEIGHTS = R3D_18_Weights.KINETICS400_V1
_SUFFIXES = (".pth", ".pt", ".safetensors")
Frames = UInt8[Tensor, "seconds 16 side side 3"]


@dataclass(frozen=True)
class Second:
    start: int
    frames: list[Image.Image]


def count_seconds(example: Example) -> int:
    """A rest of under half a second is dropped, unless it is all. A longer one is held still."""
    return max(int(example.seconds + 0.5), 1)


def spread_evenly(seconds: int, most: int) -> list[int]:
    """The middle second of each of `most` equal parts, or all if there are no more."""
    parts = min(seconds, most)
    return [(2 * part + 1) * seconds // (2 * parts) for part in range(parts)]


def middle_frames(example: Example, side: int | None = None) -> Iterator[Image.Image]:
    return example.frames((start + MIDDLE for start in range(count_seconds(example))), side)


def each_second(example: Example, side: int) -> Iterator[Second]:
    count = count_seconds(example)
    times = ((tick + 0.5) / FRAMES_A_SECOND for tick in range(count * FRAMES_A_SECOND))
    frames = example.frames(times, side)
    for start in range(count):
        yield Second(start, list(islice(frames, FRAMES_A_SECOND)))


class MotionNetwork(Protocol):
    side: int

    @property
    def settings(self) -> Mapping[str, object]:
        """Its "network", its "width", and all else that decides its features."""

    def __call__(self, frames: Frames) -> Float[Tensor, "seconds width grid grid"]: ...


def as_frames(frames: Sequence[Image.Image]) -> UInt8[Tensor, "16 side side 3"]:
    return torch.from_numpy(np.stack([np.asarray(frame) for frame in frames]))


def pool_boxes(
    cells: Float[Tensor, "seconds width grid grid"], boxes: Float[Tensor, "seconds regions 4"]
) -> Float[Tensor, "seconds regions width"]:
    """Each channel's strongest cell in the box. One that the box only touches counts for less."""
    inside = grid_coverage(boxes.flatten(0, 1), cells.size(3)).unflatten(0, boxes.shape[:2])
    inside = inside / inside.amax(2, keepdim=True).clamp(min=1e-6)
    return (cells.flatten(2)[:, None] * inside[:, :, None]).max(3).values


class NoMotionWeights(UserError):
    """They could not be downloaded."""


def motion_declined(weights: str | Path | None) -> bool:
    """Whether the user asked, by the word "none", to go on without motion."""
    return weights is not None and str(weights).lower() == "none"


class PretrainedMotion:
    """For real video: torchvision's R3D-18, a successor of C3D, as trained on Kinetics-400."""

    side = 112

    def __init__(self, folder: str | Path | None = None, device: torch.device = CPU) -> None:
        """With no `folder`, torchvision downloads its weights, once."""
        if motion_declined(folder):
            raise UserError(
                "The model learned from motion, and cannot write without it. "
                "Leave out --motion-weights none, or give the weights that it was trained with."
            )
        network, file = r3d_18(), _weights_file(Path(folder).expanduser()) if folder else None
        try:
            network.load_state_dict(_read(file) if file else _download())
        except NoMotionWeights:
            raise
        except Exception as e:  # torch.load raises all kinds, on a file that is not its own
            raise UserError(
                f"{file or WEIGHTS.url} does not hold the weights of torchvision's r3d_18. "
                f"Put a whole copy of {WEIGHTS.url} in a folder, and give it as --motion-weights."
            ) from e
        self.layers = nn.Sequential(*list(network.children())[:-2]).eval().requires_grad_(False)
        content = hashlib.sha256()
        for values in self.layers.state_dict().values():
            content.update(values.numpy().tobytes())
        self.settings = {"network": f"R3D-18 {content.hexdigest()[:32]}", "width": 512}
        self.device, self.layers = device, self.layers.to(device)

    def __call__(self, frames: Frames) -> Float[Tensor, "seconds width grid grid"]:
        preset = WEIGHTS.transforms()
        pixels = (frames / 255 - torch.tensor(preset.mean)) / torch.tensor(preset.std)
        return self.layers(pixels.to(self.device).movedim(4, 1)).mean(2).cpu()


def _download() -> dict[str, Tensor]:
    try:
        with redirect_stdout(sys.stderr):  # or PyTorch's message would spoil `describe --json`
            return dict(WEIGHTS.get_state_dict(check_hash=True, weights_only=True))
    except OSError as error:
        raise NoMotionWeights(
            f"The motion network's weights could not be downloaded from {WEIGHTS.url}. "
            "Connect to the internet, or put that file in a folder and give it as --motion-weights."
        ) from error


def _weights_file(path: Path) -> Path:
    files = [path] if path.is_file() else sorted(path.glob("[!.]*"))
    files = [file for file in files if file.suffix.lower() in _SUFFIXES]
    if len(files) != 1:
        raise UserError(
            f"--motion-weights {path} holds {len(files)} files of weights "
            f"({', '.join(_SUFFIXES)}). Give a folder with one, or the file itself."
        )
    return files[0]


def _read(file: Path) -> dict[str, Tensor]:
    if file.suffix.lower() == ".safetensors":
        return load_file(file)
    return torch.load(file, "cpu", weights_only=True)  # tensors only: no code in it can run
