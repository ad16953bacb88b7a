"""TOMS as its equations are written: one sentence, and one word after the other."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from paragen_lite.toms.model import Toms
from paragen_lite.toms.topic_embedding import sample_topics


def losses(
    model: Toms,
    features: Float[Tensor, "1 features"],
    sentence: Int[Tensor, "1 steps"],
    shares: Float[Tensor, "1 topics"],
) -> dict[str, Tensor]:
    """`Toms.losses` for a sentence without padding."""
    lstm, fusion = model.lstm, model.fusion
    topic = sample_topics(shares, model.settings.top_topics)
    h_0, memory = lstm.lstm(lstm.project(lstm.whiten(features)))
    image = fusion.image(h_0)
    common = fusion.common(image, model.topic_embedding(topic, lstm.embed))
    surprises = []
    for last, word in zip(sentence.T[:-1], sentence.T[1:], strict=True):
        h_t, memory = lstm.lstm(lstm.dropout(lstm.embed(last)), memory)
        context = fusion.context(model.dropout(h_t))
        logits = model.from_common(model.dropout(common - 1 / 4)) + model.output(context - 1 / 2)
        surprises.append(F.cross_entropy(logits, word))
    odds = model.classifier(image)
    chosen = F.one_hot(topic, odds.size(1)).to(odds.dtype)
    return {
        "sentence": torch.stack(surprises).sum(),
        "topic": F.binary_cross_entropy_with_logits(odds, chosen, reduction="sum"),
    }
