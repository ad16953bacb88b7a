"""Regions of a drawn scene: one small network finds boxes, pools features and embeds phrases."""

from collections.abc import Mapping, Sequence
from random import Random

import torch
from jaxtyping import Float, Int
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert, roi_align
from torchvision.transforms.functional import pil_to_tensor

from paragen_lite.cache import digest
from paragen_lite.data.drawing import draw
from paragen_lite.data.scene_text import WORDS, Writer
from paragen_lite.data.scenes import Scene, invent_scene
from paragen_lite.regions.boxes import NMS_OVERLAP, choose_boxes
from paragen_lite.regions.store import Regions
from paragen_lite.text import UNKNOWN, Vocabulary

SIDE = 96
GRID = SIDE // 8
WIDTH = 192
LEAST_SCORE = 0.3
# Stored models and regions name it. Change it when the same weights would give other regions.
VERSION = "86a5ff26cf97db82945f678c2cbf7c2c"
_TEMPERATURE = 0.05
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
        """Every cell guesses a box, and gives the logit that it lies on a thing."""
        offset, size, logits = self.box_head(grid).flatten(2).transpose(1, 2).split([2, 2, 1], -1)
        boxes = torch.cat([cell_centres() + offset / GRID, 0.25 + size / GRID], -1)
        return box_convert(boxes, "cxcywh", "xyxy"), logits.squeeze(-1)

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

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self.encoder = SceneEncoder().eval().requires_grad_(False)
        self.encoder.load_state_dict(weights)
        self.weights = self.encoder.state_dict()  # a checkpoint carries them
        numbers = [values.tolist() for values in self.weights.values()]
        self.settings = {
            "encoder": f"scene encoder {digest(numbers, VERSION)}",
            "nms_overlap": NMS_OVERLAP,
            "least_score": LEAST_SCORE,
        }

    def guess_boxes(self, pictures: Sequence[Image.Image]) -> tuple[Tensor, Tensor]:
        boxes, logits = self.encoder.guess_boxes(self.encoder(as_pixels(pictures)))
        return boxes, logits.sigmoid()

    def __call__(self, pictures: Sequence[Image.Image]) -> list[Regions]:
        grids = self.encoder(as_pixels(pictures))
        found = []
        for grid, guesses, logits in zip(grids, *self.encoder.guess_boxes(grids), strict=True):
            boxes, scores = choose_boxes(guesses, logits.sigmoid(), LEAST_SCORE)
            found.append(Regions(boxes, scores, self.encoder.pool(grid[None], [boxes])))
        return found

    def embed_phrases(self, phrases: Sequence[str]) -> Float[Tensor, "phrases width"]:
        return self.encoder.embed_phrases(phrases)


class EncoderScenes:
    """Scenes that no captioner sees. The last tenth is held out, to choose the best epoch."""

    def __init__(self, count: int) -> None:
        self.scenes = [invent_scene(Random(f"encoder-{number}")) for number in range(count)]
        self.learned = count - count // 10
        self.held_out = torch.arange(self.learned, count)
        self.pixels = torch.cat([as_pixels([draw(scene)]) for scene in self.scenes])
        self.cells = torch.stack([_cell_targets(scene) for scene in self.scenes])
        facts = [scene.facts() for scene in self.scenes]
        tags = sorted({fact for true in facts for fact in true if fact[0] not in WORDS["relation"]})
        self.tags = torch.tensor([[tag in true for tag in tags] for true in facts]).float()


def _cell_targets(scene: Scene) -> Float[Tensor, "cells 5"]:
    """For each cell, the nearest thing's box, and whether the cell is near that thing's middle."""
    things = torch.tensor([(thing.x, thing.y, thing.width, *thing.box) for thing in scene.things])
    away = (cell_centres()[:, None] - things[:, :2]).abs().amax(-1) / things[:, 2]
    distance, nearest = away.min(1)
    return torch.cat([things[nearest, 3:], (distance < 0.35)[:, None]], 1)


class EncoderInTraining(nn.Module):
    """The encoder with a tagging head, which is dropped once it has shaped the features."""

    def __init__(self, data: EncoderScenes) -> None:
        super().__init__()
        self.data = data
        self.network = SceneEncoder()
        self.tag_head = nn.Sequential(nn.BatchNorm1d(WIDTH), nn.Linear(WIDTH, data.tags.shape[1]))
        self.tag_prior = data.tags.mean(0).logit(eps=1e-3)

    def losses(self, rows: Int[Tensor, "batch"]) -> dict[str, Tensor]:
        grid = self.network(self.data.pixels[rows])
        guesses, logits = self.network.guess_boxes(grid)
        true_boxes, on_thing = self.data.cells[rows].split([4, 1], -1)

        scenes = [self.data.scenes[row] for row in rows]
        boxes = [torch.tensor([(0, 0, 1, 1), *(t.box for t in scene.things)]) for scene in scenes]
        features = self.network.pool(grid, [b + 0.01 * torch.randn_like(b) for b in boxes])
        random = Random(int(torch.randint(2**31, ())))
        phrases = [Writer(s, random).region_phrase(t) for s in scenes for t in (None, *s.things)]
        embedded = self.network.embed_phrases(phrases)
        likeness = F.normalize(features) @ F.normalize(embedded).T / _TEMPERATURE

        whole = torch.tensor([0, *map(len, boxes[:-1])]).cumsum(0)
        tags = self.tag_head(features[whole]) + self.tag_prior
        return {
            "find": F.binary_cross_entropy_with_logits(logits, on_thing.squeeze(-1)),
            "box": 5 * ((guesses - true_boxes).abs() * on_thing).sum() / on_thing.sum(),
            "name": F.cross_entropy(likeness, torch.arange(len(phrases))),
            "tag": 20 * F.binary_cross_entropy_with_logits(tags, self.data.tags[rows]),
        }
