"""Regions whose boxes and phrases come from a file. Only their features are ours."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from PIL import Image
from torchvision.ops import remove_small_boxes

from paragen_lite.cache import digest
from paragen_lite.data.records import Example
from paragen_lite.data.region_files import RegionFile
from paragen_lite.errors import UserError
from paragen_lite.regions.photos import ENCODER, PhotoExtractor
from paragen_lite.regions.store import MAX_REGIONS, Regions

_OVERHANG = 1.25  # people drew some boxes a little over the edge


class GivenRegions(PhotoExtractor):
    def __init__(self, file: RegionFile) -> None:
        self.file = file

    @property
    def settings(self) -> dict[str, object]:
        """Not the file's digest, so that a model can go on to other photos, with their own file."""
        return {"encoder": f"{ENCODER}, in the boxes of {self.file.kind}", "side": self.side}

    def key(self, example: Example) -> str:
        if self._name(example) not in self.file.regions:
            raise UserError(f"{self.file.path} has no regions for it.")
        given = self.file.regions[self._name(example)]
        return digest(example.content_key(), repr((given, self.file.longest_side)))

    def boxes_of(self, example: Example, size: tuple[int, int]) -> Regions:
        """The whole picture, and then the file's regions, as yet without features."""
        given = self.file.regions[self._name(example)][: MAX_REGIONS - 1]
        scale = (self.file.longest_side or max(size)) / max(size)
        boxes = torch.tensor([region.box for region in given]).view(-1, 4)
        boxes = boxes / (scale * torch.tensor(size * 2))
        if (boxes.amax(1) > _OVERHANG).sum() > len(boxes) / 4:
            raise UserError(
                f"Its boxes in {self.file.path} are of a larger photo. Use the original photos."
            )
        kept = remove_small_boxes(boxes.clamp(0, 1), min_size=0.01).tolist()
        boxes = torch.cat([torch.tensor([[0.0, 0, 1, 1]]), boxes[kept].clamp(0, 1)])
        scores = torch.tensor([1.0, *(given[at].score for at in kept)])
        return Regions(boxes, scores, torch.empty(0), ("", *(given[at].phrase for at in kept)))

    def with_features(
        self, pictures: Sequence[Image.Image], given: Sequence[Regions]
    ) -> list[Regions]:
        features = self.pool(pictures, [regions.boxes for regions in given])
        return [replace(r, features=own) for r, own in zip(given, features, strict=True)]

    def _name(self, example: Example) -> str:
        """By its file. Ids would not do: COCO's 139 is another photo than Visual Genome's."""
        return getattr(example.source, "stem", example.id).lower()
