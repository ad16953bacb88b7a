"""Motion in real video: torchvision's R3D-18, a successor of C3D, as trained on Kinetics-400."""

import hashlib
from pathlib import Path

import torch
from jaxtyping import Float
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models.video import R3D_18_Weights, r3d_18

from paragen_lite.errors import UserError
from paragen_lite.video.motion import Frames

WEIGHTS = R3D_18_Weights.KINETICS400_V1
_SUFFIXES = (".pth", ".pt", ".safetensors")


class NoMotionWeights(UserError):
    """They could not be downloaded. The work can go on without motion, if the user is told."""


class PretrainedMotion:
    side = 112

    def __init__(self, folder: str | Path | None = None) -> None:
        """With no `folder`, torchvision downloads its weights, once."""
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

    def __call__(self, frames: Frames) -> Float[Tensor, "seconds width grid grid"]:
        preset = WEIGHTS.transforms()
        pixels = (frames / 255 - torch.tensor(preset.mean)) / torch.tensor(preset.std)
        return self.layers(pixels.movedim(4, 1)).mean(2)


def _download() -> dict[str, Tensor]:
    try:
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
