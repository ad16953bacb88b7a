"""The LSTM that NIC and TOMS share, and the loss on the words that it predicts."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.data.vocabulary import PAD

Memory = tuple[Float[Tensor, "batch layers hidden"], Float[Tensor, "batch layers hidden"]]


@dataclass(frozen=True)
class LstmSettings:
    """The defaults are those of TOMS section 4.2, which gives no rate for its dropout."""

    embed: int = 256
    hidden: int = 512
    layers: int = 2
    input_dropout: float = 0.5
    output_dropout: float = 0.5
    picture_dropout: float = 0.0


class PictureLstm(nn.Module):
    """TOMS Eq. 2: the picture at step 0, then the sentence word by word."""

    feature_mean: Tensor
    feature_spread: Tensor

    def __init__(self, features: int, words: int, settings: LstmSettings) -> None:
        super().__init__()
        self.register_buffer("feature_mean", torch.zeros(features))
        self.register_buffer("feature_spread", torch.ones(()))
        self.project = nn.Sequential(
            nn.Dropout(settings.picture_dropout), nn.Linear(features, settings.embed)
        )
        self.embed = nn.Embedding(words, settings.embed)
        nn.init.normal_(self.embed.weight, std=0.3)
        self.dropout = nn.Dropout(settings.input_dropout)
        self.lstm = nn.LSTM(settings.embed, settings.hidden, settings.layers, batch_first=True)

    def centre_on(self, features: Float[Tensor, "pictures features"]) -> None:
        """Encoders' features share a large common part; what tells pictures apart is the rest."""
        self.feature_mean.copy_(features.mean(0))
        self.feature_spread.copy_((features - self.feature_mean).std().clamp(min=1e-6))

    def look(
        self, features: Float[Tensor, "batch features"]
    ) -> tuple[Float[Tensor, "batch hidden"], Memory]:
        """Step 0. Returns h_0, and the memory from which the sentence starts."""
        picture = self.project((features - self.feature_mean) / self.feature_spread)
        seen, (hidden, cell) = self.lstm(picture[:, None])
        return seen[:, 0], (hidden.transpose(0, 1), cell.transpose(0, 1))

    def read(
        self, words: Int[Tensor, "batch steps"], memory: Memory
    ) -> tuple[Float[Tensor, "batch steps hidden"], Memory]:
        """The later steps. Returns h_t for each, and the memory after the last."""
        start = tuple(part.transpose(0, 1).contiguous() for part in memory)
        contexts, (hidden, cell) = self.lstm(self.dropout(self.embed(words)), start)
        return contexts, (hidden.transpose(0, 1), cell.transpose(0, 1))


def sentence_loss(
    logits: Float[Tensor, "words vocabulary"], targets: Int[Tensor, "batch steps"]
) -> Float[Tensor, ""]:
    """-log p(S), averaged over the batch. `logits` has a row for each target but padding."""
    return F.cross_entropy(logits, targets[targets != PAD], reduction="sum") / len(targets)
