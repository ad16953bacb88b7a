"""The Fusion Gate Unit, the topic classifier, and TOMS's two losses."""

import math
from dataclasses import dataclass

from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.decoding import State
from paragen_lite.text import PAD
from paragen_lite.toms.lstm import LstmSettings, PictureLstm, sentence_loss
from paragen_lite.toms.topic_embedding import TopicEmbedding, sample_topics, topic_loss


@dataclass(frozen=True)
class TomsSettings:
    """The two widths default to section 4.2's. The paper gives no value for the rest."""

    gate: int = 512
    context: int = 1024
    top_words: int = 20  # N in Eq. 4
    top_topics: int = 2  # n in Eq. 11
    product: bool = True  # False: Eq. 8 adds the topic and the picture


class Amplified(nn.Linear):
    """Still a linear layer, but its weights count `gain` times, and so learn that much faster.

    A sigmoid's slope is at most 1/4, and the FGU puts one on every path to the next word.
    """

    def __init__(self, inputs: int, outputs: int, gain: float, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias)
        self.gain = gain

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(self.gain * inputs)


class FusionGate(nn.Module):
    """TOMS Eq. 5-8. The fused vector f_t is [common(...), context(...)]."""

    def __init__(self, hidden: int, embed: int, gate: int, context: int) -> None:
        super().__init__()
        self.context_gate = Amplified(hidden, context, gain=2)
        self.image_gate = Amplified(hidden, gate, gain=2)
        self.topic_gate = Amplified(embed, gate, gain=4)

    def context(self, h_t: Float[Tensor, "words hidden"]) -> Float[Tensor, "words context"]:
        return self.context_gate(h_t).sigmoid()  # Eq. 5

    def image(self, h_0: Float[Tensor, "batch hidden"]) -> Float[Tensor, "batch gate"]:
        return self.image_gate(h_0).sigmoid()  # Eq. 6

    def common(
        self, image: Float[Tensor, "batch gate"], topic: Float[Tensor, "batch embed"]
    ) -> Float[Tensor, "batch gate"]:
        return self.topic_gate(topic).sigmoid() * image  # Eq. 7, and the product in Eq. 8


class SummingGate(FusionGate):
    """The ablation of Eq. 8: OR in place of AND."""

    def common(self, image: Tensor, topic: Tensor) -> Tensor:
        # The product's own value and slopes where both gates are at rest, so it learns as fast.
        return (self.topic_gate(topic).sigmoid() + image) / 2 - 1 / 4


class Toms(nn.Module):
    def __init__(
        self,
        features: int,
        words: int,
        topics: TopicEmbedding,
        lstm: LstmSettings,
        own: TomsSettings,
    ) -> None:
        super().__init__()
        self.settings = own
        self.lstm = PictureLstm(features, words, lstm)
        self.topic_embedding = topics
        fusion = FusionGate if own.product else SummingGate
        self.fusion = fusion(lstm.hidden, lstm.embed, own.gate, own.context)
        self.dropout = nn.Dropout(lstm.output_dropout)
        # W_f of Eq. 10 in two halves, because the first half's input is the same at every step.
        # Each reads its input less the value that it has at rest; b_f makes up the difference.
        self.from_common = Amplified(own.gate, words, gain=4, bias=False)
        self.output = Amplified(own.context, words, gain=2)
        self.classifier = nn.Linear(own.gate, len(topics.phi))
        # One topic in K is the right one; starting at even odds would swamp the first updates.
        nn.init.constant_(self.classifier.bias, -math.log(max(len(topics.phi) - 1, 1)))

    def topic_bias(
        self, image: Float[Tensor, "batch gate"], topics: Int[Tensor, "batch"]
    ) -> Float[Tensor, "batch vocabulary"]:
        """All that a topic does to a sentence: one fixed number added to each word's logit."""
        topic = self.topic_embedding(topics, self.lstm.embed)  # Eq. 12
        return self.from_common(self.dropout(self.fusion.common(image, topic) - 1 / 4))

    def word_logits(
        self, h_t: Float[Tensor, "words hidden"], bias: Float[Tensor, "words vocabulary"]
    ) -> Float[Tensor, "words vocabulary"]:
        return self.output(self.fusion.context(self.dropout(h_t)) - 1 / 2) + bias  # Eq. 10

    def losses(
        self,
        features: Float[Tensor, "batch features"],
        sentences: Int[Tensor, "batch steps"],
        shares: Float[Tensor, "batch topics"],
    ) -> dict[str, Tensor]:
        """The two terms of Eq. 1: -log p(S | z, I) and -log p(z | I)."""
        inputs, targets = sentences[:, :-1], sentences[:, 1:]
        topics = sample_topics(shares, self.settings.top_topics)  # Eq. 11
        h_0, memory = self.lstm.look(features)
        h_t, _ = self.lstm.read(inputs, memory)
        image = self.fusion.image(h_0)
        rows, steps = (targets != PAD).nonzero(as_tuple=True)
        bias = self.topic_bias(image, topics).index_select(0, rows)
        odds = self.classifier(image)  # Eq. 9, before its sigmoid
        return {
            "sentence": sentence_loss(self.word_logits(h_t[rows, steps], bias), targets),
            "topic": topic_loss(odds, topics),
        }

    def topic_probabilities(
        self, features: Float[Tensor, "batch features"]
    ) -> Float[Tensor, "batch topics"]:
        """Eq. 9, normalised to sum to 1 (section 3.6, step 1)."""
        image = self.fusion.image(self.lstm.look(features)[0])
        return F.normalize(self.classifier(image).sigmoid(), p=1)

    def start(
        self, features: Float[Tensor, "batch features"], topics: Int[Tensor, "batch"]
    ) -> State:
        h_0, memory = self.lstm.look(features)
        return *memory, self.topic_bias(self.fusion.image(h_0), topics)

    def step(self, words: Int[Tensor, "rows"], state: State) -> tuple[Tensor, State]:
        hidden, cell, bias = state
        h_t, memory = self.lstm.read(words[:, None], (hidden, cell))
        return self.word_logits(h_t[:, 0], bias), (*memory, bias)
