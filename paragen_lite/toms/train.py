"""Training TOMS: the two losses of Eq. 1, and one step of the optimiser (section 3.5)."""

from typing import NamedTuple

from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer

from paragen_lite.text import PAD
from paragen_lite.toms.model import Toms, sample_topics


class Batch(NamedTuple):
    features: Float[Tensor, "batch features"]  # one vector for each whole picture
    sentences: Int[Tensor, "batch steps"]  # START, the words, END, and padding
    topic_shares: Float[Tensor, "batch topics"]  # η: LDA's p(z | d) of each sentence


def sentence_loss(
    logits: Float[Tensor, "batch steps vocabulary"], targets: Int[Tensor, "batch steps"]
) -> Float[Tensor, ""]:
    """-log p(S): a cross-entropy for each word, summed, and averaged over the batch."""
    logits, words = logits.flatten(0, 1), targets.flatten()
    return F.cross_entropy(logits, words, ignore_index=PAD, reduction="sum") / len(targets)


def topic_loss(
    logits: Float[Tensor, "batch topics"], topics: Int[Tensor, "batch"]
) -> Float[Tensor, ""]:
    """-log p(z | I): a yes-or-no loss for each topic, summed, and averaged over the batch."""
    drawn = F.one_hot(topics, logits.size(1)).to(logits.dtype)  # the 1_k of Eq. 11
    return F.binary_cross_entropy_with_logits(logits, drawn, reduction="sum") / len(topics)


def toms_losses(model: nn.Module, batch: Batch, top_topics: int) -> dict[str, Tensor]:
    """Eq. 1, negated: -log p(S | z, I) and -log p(z | I), for a topic that is drawn anew."""
    topics = sample_topics(batch.topic_shares, top_topics)  # Eq. 11
    inputs, targets = batch.sentences[:, :-1], batch.sentences[:, 1:]
    word_logits, topic_logits = model(batch.features, inputs, topics)
    return {
        "sentence": sentence_loss(word_logits, targets),
        "topic": topic_loss(topic_logits, topics),
    }


def train_step(model: Toms, optimizer: Optimizer, batch: Batch) -> dict[str, Tensor]:
    """Updates the model once on the sum of the two losses, and returns them."""
    model.train()
    losses = toms_losses(model, batch, model.config.top_topics)
    optimizer.zero_grad()
    (losses["sentence"] + losses["topic"]).backward()
    optimizer.step()
    return losses
