"""What each sentence is to be about: paragraph RNN, visual attention and sentence RNN."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from paragen_lite.rtt_gan.attention import Attention
from paragen_lite.rtt_gan.recurrence import Cell, stepwise, times


class Plan(NamedTuple):
    topic: Float[Tensor, "*batch sentence"]  # h^S
    stop: Float[Tensor, "*batch"]  # the log-odds that this sentence is the last
    attention: Float[Tensor, "*batch regions"]  # the a_j


class Memory(NamedTuple):
    paragraph: Cell | None = None
    sentence: Cell | None = None


Turn = Callable[[Tensor, Memory], tuple[Plan, Memory]]  # plans one sentence


class Planner(nn.Module):
    def __init__(
        self,
        embed: int,
        region: int,
        paragraph: int,
        sentence: int,
        shortcut: bool,
        motion: int = 0,
    ) -> None:
        super().__init__()
        self.shortcut = shortcut
        self.norm = nn.LayerNorm(embed)
        self.paragraph_rnn = nn.LSTMCell(embed, paragraph)
        self.attention = Attention(region, paragraph + sentence + motion)
        self.sentence_rnn = nn.LSTMCell(region + shortcut * paragraph + motion, sentence)
        self.stop = nn.Linear(sentence, 1)

    def forward(
        self,
        regions: Float[Tensor, "batch regions region"],
        mask: Bool[Tensor, "batch regions"],
        *motion: Float[Tensor, "batch motion"],  # a video's, in every step (section 4.6)
    ) -> Turn:
        paragraph_rnn, sentence_rnn = stepwise(self.paragraph_rnn), stepwise(self.sentence_rnn)
        attend, log_prior = self.attention.over(regions), mask.log()[:, None]
        beta, beta_bias = times(self.attention.beta.weight.T), self.attention.beta.bias
        nothing = regions.new_zeros(len(regions), self.sentence_rnn.hidden_size)

        def turn(said: Float[Tensor, "batch embed"], memory: Memory) -> tuple[Plan, Memory]:
            """`said` is the mean embedding of the sentence before, or zeros."""
            paragraph = paragraph_rnn(self.norm(said), memory.paragraph)
            before = memory.sentence[0] if memory.sentence else nothing
            q = beta(torch.cat([paragraph[0], before, *motion], 1)) + beta_bias
            seen, attention = (part[:, 0] for part in attend(q[:, None], log_prior))  # Eq. 5
            seen = torch.cat([seen, *[paragraph[0]] * self.shortcut, *motion], 1)
            sentence = sentence_rnn(seen, memory.sentence)
            plan = Plan(sentence[0], self.stop(sentence[0])[:, 0], attention)
            return plan, Memory(paragraph, sentence)

        return turn


class PooledPlanner(nn.Module):
    """Regions-Hierarchical (Krause et al., 2017): one pooled vector, the same for each sentence."""

    def __init__(self, region: int, sentence: int) -> None:
        super().__init__()
        self.pool_norm = nn.LayerNorm(region)
        self.topic_rnn = nn.LSTMCell(region, sentence)
        self.stop = nn.Linear(sentence, 1)

    def forward(self, regions: Tensor, mask: Tensor) -> Turn:
        pooled = self.pool_norm(regions.masked_fill(~mask[..., None], -torch.inf).amax(1))
        evenly = mask / mask.sum(1, keepdim=True)

        def turn(said: Tensor, memory: Memory) -> tuple[Plan, Memory]:
            sentence = self.topic_rnn(pooled, memory.sentence)
            return Plan(sentence[0], self.stop(sentence[0])[:, 0], evenly), Memory(None, sentence)

        return turn


class ReadingPlanner(nn.Module):
    """h-RNN (Yu et al., 2016): an RNN reads the sentence before, and attends to nothing."""

    def __init__(self, embed: int, region: int, sentence: int) -> None:
        super().__init__()
        self.norm, self.pool_norm = nn.LayerNorm(embed), nn.LayerNorm(region)
        self.topic_rnn = nn.LSTMCell(embed + region, sentence)
        self.stop = nn.Linear(sentence, 1)

    def forward(self, regions: Tensor, mask: Tensor) -> Turn:
        evenly = mask / mask.sum(1, keepdim=True)
        mean = self.pool_norm((evenly[..., None] * regions).sum(1))  # or STOP would be blind

        def turn(said: Tensor, memory: Memory) -> tuple[Plan, Memory]:
            sentence = self.topic_rnn(torch.cat([self.norm(said), mean], 1), memory.sentence)
            return Plan(sentence[0], self.stop(sentence[0])[:, 0], evenly), Memory(None, sentence)

        return turn
