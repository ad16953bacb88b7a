"""Regions of a drawn scene: one small network finds boxes, pools features and embeds phrases."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from PIL import Image
from torch import Tensor, nn
from torchvision.ops import box_convert, roi_align
from torchvision.transforms.functional import pil_to_tensor

from paragen_lite.cache import digest
from paragen_lite.data.scene_text import WORDS
from paragen_lite.regions.boxes import NMS_OVERLAP, choose_boxes
from paragen_lite.regions.store import Regions
from paragen_lite.text import UNKNOWN, Vocabulary

SIDE = 96
GRID = SIDE // 8
WIDTH = 192
LEAST_SCORE = 0.3
_PHRASE_WORDS = Vocabulary.build(
    (said for slot in WORDS.values() for ways in slot.values() for said in ways), least_count=1
)


def cell_centres() -> Float[Tensor, "cells 2"]:
    middles = (torch.arange(GRID) + 0.5) / GRID
    return torch.cartesian_prod(middles, middles).flip(1)  # x, y, row by row


def as_pixels(pictures: Sequence[Image.Image]) -> Tensor:
    resized = (picture.resize((SIDE, SIDE), Image.Resampling.BICUBIC) for picture in pictures)
    return torch.stack([pil_to_tensor(picture) for picture in resized])


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class SceneEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.shrink = nn.Sequential(_block(3, 16, 2), _block(16, 32, 2), _block(32, 62, 2))
        self.mix = nn.Sequential(_block(64, 64), _block(64, 64))
        self.box_head = nn.Conv2d(64, 5, 1)
        self.widen = nn.Sequential(nn.Conv2d(64, WIDTH, 1), nn.BatchNorm2d(WIDTH), nn.ReLU())
        self.words = nn.EmbeddingBag(len(_PHRASE_WORDS), WIDTH, mode="sum", padding_idx=UNKNOWN)
        nn.init.normal_(self.words.weight, std=0.05)

    def forward(self, pixels: Tensor) -> Float[Tensor, "batch channels grid grid"]:
        cells = self.shrink((pixels / 127.5 - 1).contiguous(memory_format=torch.channels_last))
        # A convolution cannot tell left from right, so each cell is told where it is.
        where = (cell_centres() * 4 - 2).T.reshape(1, 2, GRID, GRID).expand(len(cells), -1, -1, -1)
        return self.mix(torch.cat([cells, where], 1).contiguous(memory_format=torch.channels_last))

    def guess_boxes(
        self, grid: Float[Tensor, "batch channels grid grid"]
    ) -> tuple[Float[Tensor, "batch cells 4"], Float[Tensor, "batch cells"]]:
        """Every cell guesses a box, and gives the log-odds that it lies on a thing."""
        offset, size, odds = self.box_head(grid).flatten(2).transpose(1, 2).split([2, 2, 1], -1)
        boxes = torch.cat([cell_centres() + offset / GRID, 0.25 + size / GRID], -1)
        return box_convert(boxes, "cxcywh", "xyxy"), odds.squeeze(-1)

    def pool(
        self, grid: Float[Tensor, "batch channels grid grid"], boxes: list[Tensor]
    ) -> Float[Tensor, "regions width"]:
        """RoI pooling: any box becomes 4 x 4 bins, and each channel keeps its strongest bin."""
        bins = roi_align(self.widen(grid), boxes, output_size=4, spatial_scale=GRID, aligned=True)
        return bins.flatten(2).max(-1).values

    def embed_phrases(self, phrases: Sequence[str]) -> Float[Tensor, "phrases width"]:
        """The sum of the words' vectors. A word that the encoder never met adds nothing."""
        ids = [torch.tensor(_PHRASE_WORDS.encode(phrase)) for phrase in phrases]
        return self.words(nn.utils.rnn.pad_sequence(ids, batch_first=True, padding_value=UNKNOWN))


class SceneExtractor:
    side = SIDE

    def __init__(self, encoder: SceneEncoder, source_digest: str) -> None:
        self.encoder = encoder.eval().requires_grad_(False)
        weights = [values.tolist() for values in encoder.state_dict().values()]
        self.settings = {
            "encoder": f"scene encoder {digest(weights, source_digest)}",
            "nms_overlap": NMS_OVERLAP,
            "least_score": LEAST_SCORE,
        }

    def guess_boxes(self, pictures: Sequence[Image.Image]) -> tuple[Tensor, Tensor]:
        boxes, odds = self.encoder.guess_boxes(self.encoder(as_pixels(pictures)))
        return boxes, odds.sigmoid()

    def __call__(self, pictures: Sequence[Image.Image]) -> list[Regions]:
        grids = self.encoder(as_pixels(pictures))
        found = []
        for grid, guesses, odds in zip(grids, *self.encoder.guess_boxes(grids), strict=True):
            boxes, scores = choose_boxes(guesses, odds.sigmoid(), LEAST_SCORE)
            found.append(Regions(boxes, scores, self.encoder.pool(grid[None], [boxes])))
        return found

    def embed_phrases(self, phrases: Sequence[str]) -> Float[Tensor, "phrases width"]:
        return self.encoder.embed_phrases(phrases)
