"""What each sentence is to be about: paragraph RNN, visual attention and sentence RNN."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from paragen_lite.rtt_gan.attention import Attention

Cell = tuple[Tensor, Tensor]  # an LSTM's hidden state and its memory


class Plan(NamedTuple):
    topic: Float[Tensor, "*batch sentence"]  # h^S
    stop: Float[Tensor, "*batch"]  # the log-odds that this sentence is the last
    attention: Float[Tensor, "*batch regions"]  # the a_j


class Memory(NamedTuple):
    paragraph: Cell | None = None
    sentence: Cell | None = None


class Planner(nn.Module):
    def __init__(
        self, embed: int, region: int, paragraph: int, sentence: int, shortcut: bool
    ) -> None:
        super().__init__()
        self.shortcut = shortcut
        self.norm = nn.LayerNorm(embed)
        self.paragraph_rnn = nn.LSTMCell(embed, paragraph)
        self.attention = Attention(region, paragraph + sentence)
        self.sentence_rnn = nn.LSTMCell(region + shortcut * paragraph, sentence)
        self.stop = nn.Linear(sentence, 1)

    def forward(
        self,
        regions: Float[Tensor, "batch regions region"],
        mask: Bool[Tensor, "batch regions"],
        said: Float[Tensor, "batch embed"],
        memory: Memory,
    ) -> tuple[Plan, Memory]:
        """One sentence's turn. `said` is the mean embedding of the one before, or zeros."""
        paragraph = self.paragraph_rnn(self.norm(said), memory.paragraph)
        before = memory.sentence or (said.new_zeros(len(said), self.stop.in_features),) * 2
        query = torch.cat([paragraph[0], before[0]], 1)
        seen, attention = self.attention(regions, query, mask.log())  # Eq. 5
        if self.shortcut:
            seen = torch.cat([seen, paragraph[0]], 1)
        sentence = self.sentence_rnn(seen, before)
        plan = Plan(sentence[0], self.stop(sentence[0])[:, 0], attention)
        return plan, Memory(paragraph, sentence)


class PooledPlanner(nn.Module):
    """Regions-Hierarchical (Krause et al., 2017): one pooled vector, the same for each sentence."""

    def __init__(self, region: int, sentence: int) -> None:
        super().__init__()
        self.pool_norm = nn.LayerNorm(region)
        self.topic_rnn = nn.LSTMCell(region, sentence)
        self.stop = nn.Linear(sentence, 1)

    def forward(
        self, regions: Tensor, mask: Tensor, said: Tensor, memory: Memory
    ) -> tuple[Plan, Memory]:
        pooled = regions.masked_fill(~mask[..., None], -torch.inf).amax(1)
        sentence = self.topic_rnn(self.pool_norm(pooled), memory.sentence)
        evenly = mask / mask.sum(1, keepdim=True)
        return Plan(sentence[0], self.stop(sentence[0])[:, 0], evenly), Memory(None, sentence)
