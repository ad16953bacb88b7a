"""From a detector's many guesses to a few boxes."""

import torch
from jaxtyping import Float
from torch import Tensor
from torchvision.ops import nms, remove_small_boxes

from paragen_lite.regions.store import MAX_REGIONS

NMS_OVERLAP = 0.5


def choose_boxes(
    boxes: Float[Tensor, "guesses 4"], scores: Float[Tensor, "guesses"], least_score: float = 0.0
) -> tuple[Float[Tensor, "regions 4"], Float[Tensor, "regions"]]:
    """The whole picture, then the best boxes that survive non-maximum suppression."""
    boxes = boxes.clamp(0, 1)
    usable = remove_small_boxes(boxes, min_size=0.01)
    usable = usable[scores[usable] >= least_score]
    kept = usable[nms(boxes[usable], scores[usable], NMS_OVERLAP)][: MAX_REGIONS - 1]
    whole = boxes.new_tensor([[0, 0, 1, 1]])
    return torch.cat([whole, boxes[kept]]), torch.cat([scores.new_ones(1), scores[kept]])


def grid_coverage(boxes: Float[Tensor, "regions 4"], side: int) -> Float[Tensor, "regions cells"]:
    """The share of each cell of a side x side grid that lies inside each box, row by row."""
    edges = torch.arange(side, device=boxes.device)
    left, top, right, bottom = (boxes * side)[:, :, None].unbind(1)
    across = (torch.minimum(right, edges + 1) - torch.maximum(left, edges)).clamp(min=0)
    down = (torch.minimum(bottom, edges + 1) - torch.maximum(top, edges)).clamp(min=0)
    return (down[:, :, None] * across[:, None, :]).flatten(1)
