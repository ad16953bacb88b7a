"""What the scene encoder learns from: scenes of its own, which no captioner ever sees."""

from random import Random

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.data.drawing import draw
from paragen_lite.data.scene_text import WORDS, Writer
from paragen_lite.data.scenes import Scene, invent_scene
from paragen_lite.regions.scene_encoder import WIDTH, SceneEncoder, as_pixels, cell_centres

_TEMPERATURE = 0.05


class EncoderScenes:
    """The last tenth is held out, to choose the best epoch."""

    def __init__(self, count: int) -> None:
        self.scenes = [invent_scene(Random(f"encoder-{number}")) for number in range(count)]
        self.learned = count - count // 10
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
        self.encoder = SceneEncoder()
        self.tag_head = nn.Sequential(nn.BatchNorm1d(WIDTH), nn.Linear(WIDTH, data.tags.shape[1]))
        self.tag_prior = data.tags.mean(0).logit(eps=1e-3)

    def losses(self, rows: Int[Tensor, "batch"]) -> dict[str, Tensor]:
        grid = self.encoder(self.data.pixels[rows])
        guesses, odds = self.encoder.guess_boxes(grid)
        true_boxes, on_thing = self.data.cells[rows].split([4, 1], -1)

        scenes = [self.data.scenes[row] for row in rows]
        boxes = [torch.tensor([(0, 0, 1, 1), *(t.box for t in scene.things)]) for scene in scenes]
        features = self.encoder.pool(grid, [b + 0.01 * torch.randn_like(b) for b in boxes])
        random = Random(int(torch.randint(2**31, ())))
        phrases = [Writer(s, random).region_phrase(t) for s in scenes for t in (None, *s.things)]
        embedded = self.encoder.embed_phrases(phrases)
        likeness = F.normalize(features) @ F.normalize(embedded).T / _TEMPERATURE

        whole = torch.tensor([0, *map(len, boxes[:-1])]).cumsum(0)
        tags = self.tag_head(features[whole]) + self.tag_prior
        return {
            "find": F.binary_cross_entropy_with_logits(odds, on_thing.squeeze(-1)),
            "box": 5 * ((guesses - true_boxes).abs() * on_thing).sum() / on_thing.sum(),
            "name": F.cross_entropy(likeness, torch.arange(len(phrases))),
            "tag": 20 * F.binary_cross_entropy_with_logits(tags, self.data.tags[rows]),
        }
