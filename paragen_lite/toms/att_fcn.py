"""ATT-FCN (You et al., CVPR 2016): NIC, with attention over words that the picture suggests."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.decoding import State
from paragen_lite.text import PAD
from paragen_lite.toms.lstm import LstmSettings, PictureLstm, sentence_loss

ATTRIBUTES = 10  # for each picture, as in its paper
Attributes = Float[Tensor, "batch attributes embed"]


class AttributeAttention(nn.Module):
    """Adds to each step's vector the attributes that suit it, by a bilinear score."""

    def __init__(self, width: int, embed: int) -> None:
        super().__init__()
        self.ask = nn.Linear(width, embed, bias=False)
        self.tell = nn.Linear(embed, width, bias=False)

    def forward(
        self, steps: Float[Tensor, "batch steps width"], attributes: Attributes
    ) -> Float[Tensor, "batch steps width"]:
        weights = (self.ask(steps) @ attributes.mT).softmax(-1)
        return steps + self.tell(weights @ attributes)


class AttFcn(nn.Module):
    candidates: Int[Tensor, "candidates"]  # the words that can be attributes

    def __init__(
        self, features: int, words: int, candidates: list[int], settings: LstmSettings
    ) -> None:
        super().__init__()
        self.register_buffer("candidates", torch.tensor(candidates))
        self.lstm = PictureLstm(features, words, settings)
        self.detect = nn.Sequential(
            nn.Dropout(settings.picture_dropout), nn.Linear(features, len(candidates))
        )
        self.before = AttributeAttention(settings.embed, settings.embed)
        self.after = AttributeAttention(settings.hidden, settings.embed)
        self.dropout = nn.Dropout(settings.output_dropout)
        self.output = nn.Linear(settings.hidden, words)

    def odds(self, features: Float[Tensor, "batch features"]) -> Float[Tensor, "batch candidates"]:
        """That a caption has each word. They start near the words' frequencies."""
        whitened = self.lstm.whiten(features) * features.size(1) ** -0.25
        return self.detect(whitened) + self.output.bias.detach()[self.candidates] + 2

    def attributes(self, odds: Float[Tensor, "batch candidates"]) -> Attributes:
        return self.lstm.embed(self.candidates[odds.topk(min(ATTRIBUTES, odds.size(1))).indices])

    def read(self, words: Int[Tensor, "batch steps"], state: State) -> tuple[Tensor, State]:
        *memory, attributes = state
        inputs = self.lstm.dropout(self.before(self.lstm.embed(words), attributes))
        start = tuple(part.transpose(0, 1).contiguous() for part in memory)
        contexts, (hidden, cell) = self.lstm.lstm(inputs, start)
        moved = hidden.transpose(0, 1), cell.transpose(0, 1), attributes
        return self.after(contexts, attributes), moved

    def losses(
        self, features: Float[Tensor, "batch features"], sentences: Int[Tensor, "batch steps"]
    ) -> dict[str, Tensor]:
        inputs, targets, odds = sentences[:, :-1], sentences[:, 1:], self.odds(features)
        contexts, _ = self.read(inputs, (*self.lstm.look(features)[1], self.attributes(odds)))
        logits = self.output(self.dropout(contexts[targets != PAD]))
        said = (sentences[..., None] == self.candidates).any(1).to(odds.dtype)
        detection = F.binary_cross_entropy_with_logits(odds, said, reduction="sum") / len(odds)
        return {"sentence": sentence_loss(logits, targets), "attributes": detection}

    def start(self, features: Float[Tensor, "batch features"]) -> State:
        return *self.lstm.look(features)[1], self.attributes(self.odds(features))

    def step(self, words: Int[Tensor, "rows"], state: State) -> tuple[Tensor, State]:
        contexts, state = self.read(words[:, None], state)
        return self.output(contexts[:, 0]), state
