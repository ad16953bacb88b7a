"""From pictures to texts, for a generator that learned from text alone (DeCap, Li et al. 2023).

An encoder's pictures and texts lie apart, but a picture still ranks texts well. So every region,
of either kind, becomes a weighted mean of the same texts: the anchors.
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.rtt_gan.settings import BridgeSettings


def standardised(likeness: Tensor) -> Tensor:
    return F.layer_norm(likeness, likeness.shape[-1:], eps=1e-12)


def mean_of_anchors(
    queries: Float[Tensor, "*batch width"],
    anchors: Float[Tensor, "anchors width"],
    sharpness: float,
) -> Float[Tensor, "*batch width"]:
    # Texts are far more alike than a picture and a text. In units of their spread, both compare.
    likeness = standardised(queries @ anchors.T)
    # A training text would find itself, which no picture can. So nobody gets their nearest.
    likeness = likeness.scatter(-1, likeness.argmax(-1, keepdim=True), -torch.inf)
    return F.normalize((sharpness * likeness).softmax(-1) @ anchors, dim=-1)


class Bridge(nn.Module):
    """The whole picture is weighed against paragraphs, and each other region against sentences."""

    axes: Float[Tensor, "features width"]
    paragraphs: Float[Tensor, "paragraphs width"]
    sentences: Float[Tensor, "sentences width"]

    def __init__(self, features: int, settings: BridgeSettings) -> None:
        super().__init__()
        s = self.settings = settings
        rows = {"axes": features, "paragraphs": s.paragraphs, "sentences": s.sentences}
        for name, count in rows.items():
            self.register_buffer(name, torch.zeros(count, s.width, dtype=torch.half))

    def anchor(self, paragraphs: Tensor, sentences: Tensor) -> None:
        """Less their mean, and along the directions in which they differ most, to save space."""
        centred = [texts - texts.mean(0) for texts in (paragraphs, sentences)]
        both = torch.cat(centred)
        axes = torch.linalg.eigh(both.T @ both).eigenvectors[:, -self.settings.width :]
        self.axes.copy_(axes)
        self.paragraphs.copy_(centred[0] @ axes)
        self.sentences.copy_(centred[1] @ axes)

    def forward(
        self, features: Float[Tensor, "batch regions features"]
    ) -> Float[Tensor, "batch regions width"]:
        queries, sharpness = features @ self.axes.float(), self.settings.sharpness
        whole = mean_of_anchors(queries[:, :1], self.paragraphs.float(), sharpness)
        parts = mean_of_anchors(queries[:, 1:], self.sentences.float(), sharpness)
        return torch.cat([whole, parts], 1) * self.settings.width**0.5
