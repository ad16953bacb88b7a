"""From LDA's numbers to the vector that guides a sentence."""

from collections.abc import Mapping, Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.text import Vocabulary


class TopicEmbedding(nn.Module):
    """TOMS Eq. 3-4: a topic is the φ-weighted sum of its top N words' embeddings.

    It has no parameter of its own. φ is a buffer, so training moves only the word embeddings.
    """

    word_ids: Int[Tensor, "topics top"]
    phi: Float[Tensor, "topics top"]

    def __init__(self, top_words: Sequence[Mapping[str, float]], vocabulary: Vocabulary) -> None:
        super().__init__()
        ids = [[vocabulary.ids[word] for word in topic] for topic in top_words]
        self.register_buffer("word_ids", torch.tensor(ids))
        self.register_buffer("phi", torch.tensor([list(topic.values()) for topic in top_words]))

    def forward(self, topics: Int[Tensor, "batch"], embed: nn.Embedding) -> Tensor:
        return (self.phi[topics, :, None] * embed(self.word_ids[topics])).sum(1)


def sample_topics(shares: Float[Tensor, "batch topics"], top: int) -> Int[Tensor, "batch"]:
    """TOMS Eq. 11: draw each sentence's topic from its `top` likeliest, in proportion to η."""
    likeliest = shares.topk(min(top, shares.size(1)))
    return likeliest.indices.gather(1, torch.multinomial(likeliest.values, 1)).squeeze(1)


def topic_loss(odds: Float[Tensor, "batch topics"], drawn: Int[Tensor, "batch"]) -> Tensor:
    """-log p(z | I): a yes-or-no loss for each topic, summed, and averaged over the batch."""
    chosen = F.one_hot(drawn, odds.size(1)).to(odds.dtype)
    return F.binary_cross_entropy_with_logits(odds, chosen, reduction="sum") / len(odds)
