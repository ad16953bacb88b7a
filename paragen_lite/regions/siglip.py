"""SigLIP's picture encoder, a vision transformer (Dosovitskiy et al., 2021).

transformers has it too, but takes longer to import than this takes to describe a photo. The
layers have the names that they have in the published file.
"""

from pathlib import Path

import torch
from jaxtyping import Float
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH, HIDDEN, HEADS, LAYERS = 768, 3072, 12, 12
PATCH, GRID = 16, 14  # a patch's side in pixels, and the picture's in patches
Patches = Float[Tensor, "batch patches width"]


def _norm() -> nn.LayerNorm:
    return nn.LayerNorm(WIDTH, eps=1e-6)


class Mlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, WIDTH)
        self.gelu = nn.GELU(approximate="tanh")

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.gelu(self.fc1(x)))


class SelfAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.out_proj = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Patches) -> Patches:
        projected = self.q_proj(x), self.k_proj(x), self.v_proj(x)
        query, key, value = (p.unflatten(2, (HEADS, -1)).transpose(1, 2) for p in projected)
        attended = F.scaled_dot_product_attention(query, key, value)
        return self.out_proj(attended.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer_norm1, self.self_attn = _norm(), SelfAttention()
        self.layer_norm2, self.mlp = _norm(), Mlp()

    def forward(self, x: Patches) -> Patches:
        x = x + self.self_attn(self.layer_norm1(x))
        return x + self.mlp(self.layer_norm2(x))


class PoolingHead(nn.Module):
    """A learned query that attends to the patches. `masked_pool` puts its parts together."""

    def __init__(self) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.attention = nn.MultiheadAttention(WIDTH, HEADS)
        self.layernorm, self.mlp = _norm(), Mlp()


class PictureEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patch_embedding = nn.Conv2d(3, WIDTH, PATCH, stride=PATCH)
        self.position_embedding = nn.Embedding.from_pretrained(torch.zeros(GRID**2, WIDTH))
        self.layers = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.post_layernorm, self.head = _norm(), PoolingHead()

    def forward(self, pixels: Float[Tensor, "batch 3 side side"]) -> Patches:
        """The pixels run from -1 to 1."""
        patches = self.patch_embedding(pixels).flatten(2).transpose(1, 2)
        patches = (patches + self.position_embedding.weight).contiguous()
        return self.post_layernorm(self.layers(patches))


def load_picture_encoder(file: Path) -> PictureEncoder:
    """The file also holds the text encoder, which is not read."""
    weights = {}
    with safe_open(file, "pt") as stored:
        for name in stored.keys():  # noqa: SIM118, as it is no dict
            if name.startswith("vision_model."):
                own = name.removeprefix("vision_model.")
                own = own.removeprefix("embeddings.").removeprefix("encoder.")
                weights[own] = stored.get_tensor(name)
    with torch.device("meta"):  # no time goes into random weights
        encoder = PictureEncoder()
    encoder.load_state_dict(weights, assign=True)
    return encoder.eval().requires_grad_(False)
