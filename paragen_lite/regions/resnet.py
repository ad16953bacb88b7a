"""A ResNet's vector for the whole photo: the kind of feature that the TOMS paper used."""

from collections.abc import Sequence
from functools import cache
from threading import Lock

import torch
from PIL import Image
from torch import Tensor, nn
from torchvision.transforms.functional import normalize, to_tensor

from paragen_lite.errors import UserError
from paragen_lite.regions.photos import IMAGENET_MEAN, IMAGENET_STD
from paragen_lite.regions.store import Regions

RESNET = "timm/resnet50.a1_in1k"

_loading = Lock()  # extraction threads share one copy


@cache
def _network() -> nn.Module:
    import timm

    try:
        return timm.create_model(f"hf-hub:{RESNET}", pretrained=True, num_classes=0).eval()
    except OSError as error:
        raise UserError(
            f"{RESNET} could not be downloaded from huggingface.co. "
            "Table 1's ResNet rows need it once: connect to the internet and try again."
        ) from error


class ResNetExtractor:
    side = 224

    @property
    def settings(self) -> dict[str, object]:
        return {"encoder": RESNET, "side": self.side, "max_regions": 1, "precision": "float32"}

    @torch.no_grad()
    def __call__(self, pictures: Sequence[Image.Image]) -> list[Regions]:
        with _loading:
            network = _network()
        pixels = torch.stack([to_tensor(picture) for picture in pictures])
        features = network(normalize(pixels, IMAGENET_MEAN, IMAGENET_STD))
        whole = torch.tensor([[0.0, 0.0, 1.0, 1.0]])
        return [Regions(whole, torch.ones(1), feature[None]) for feature in features]

    def embed_phrases(self, phrases: Sequence[str]) -> Tensor:
        raise UserError(f"{RESNET} reads no text, so it cannot name regions.")
