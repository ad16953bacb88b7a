"""The LSTM that NIC and TOMS share, and the loss on the words that it predicts."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.text import PAD

Memory = tuple[Float[Tensor, "batch layers hidden"], Float[Tensor, "batch layers hidden"]]
WHITENING_ROWS = 20_000  # enough to measure on; more would only take memory


@dataclass(frozen=True)
class LstmSettings:
    """The defaults are those of TOMS section 4.2, which gives no rate for its dropout."""

    embed: int = 256
    hidden: int = 512
    layers: int = 2
    input_dropout: float = 0.5
    output_dropout: float = 0.5
    picture_dropout: float = 0.0


class Whitening(nn.Module):
    """Takes out what all pictures share, and turns down the few directions that drown the rest."""

    mean: Float[Tensor, "features"]
    matrix: Float[Tensor, "features features"]

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("matrix", torch.eye(features))

    def measure(self, training: Float[Tensor, "pictures features"]) -> None:
        self.mean.copy_(training.mean(0))
        centred = training - self.mean
        variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
        # Adding the mean variance keeps faint directions, which are mostly noise, from blowing up.
        matrix = axes * (variances + variances.mean() + 1e-12).rsqrt() @ axes.T
        self.matrix.copy_(matrix / (centred @ matrix).std().clamp(min=1e-6))

    def forward(self, features: Float[Tensor, "batch features"]) -> Float[Tensor, "batch features"]:
        return (features - self.mean) @ self.matrix


class PictureLstm(nn.Module):
    """TOMS Eq. 2: the picture at step 0, then the sentence word by word."""

    def __init__(self, features: int, words: int, settings: LstmSettings) -> None:
        super().__init__()
        self.whiten = Whitening(features)
        self.project = nn.Sequential(
            nn.Dropout(settings.picture_dropout),
            nn.Linear(features, settings.embed),
            # Left free, x_0 grows until it jams the LSTM's gates open or shut.
            nn.LayerNorm(settings.embed, elementwise_affine=False),
        )
        self.embed = nn.Embedding(words, settings.embed)
        nn.init.normal_(self.embed.weight, std=0.3)
        self.dropout = nn.Dropout(settings.input_dropout)
        self.lstm = nn.LSTM(settings.embed, settings.hidden, settings.layers, batch_first=True)
        for name, bias in self.lstm.named_parameters():
            if name.startswith("bias_ih"):  # the picture comes only once: start by not forgetting
                bias.data.chunk(4)[1].add_(1)

    def look(
        self, features: Float[Tensor, "batch features"]
    ) -> tuple[Float[Tensor, "batch hidden"], Memory]:
        """Step 0. Returns h_0, and the memory from which the sentence starts."""
        picture = self.project(self.whiten(features))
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
