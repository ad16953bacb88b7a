"""TOMS, Eq. 2-12: an LSTM reads the picture and the words, and a topic steers what it says.

    lstm = PictureLstm(features, len(vocabulary), LstmConfig())
    model = Toms(lstm, TopicEmbedding(top_words, vocabulary), TomsConfig())

To describe a picture (section 3.6), rank its `topic_probabilities`, keep the `count_observed`
likeliest, and write a sentence on each:

    greedy(model.step, model.start(features.expand(len(topics), -1), topics))
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.decoding import State
from paragen_lite.text import Vocabulary


@dataclass(frozen=True)
class LstmConfig:
    """The defaults are those of section 4.2, which gives no rate for its dropout."""

    embed: int = 256
    hidden: int = 512
    layers: int = 2
    input_dropout: float = 0.5
    output_dropout: float = 0.5
    picture_dropout: float = 0.0


@dataclass(frozen=True)
class TomsConfig:
    """The two widths default to section 4.2's. The paper gives no value for the rest."""

    gate: int = 512  # the width of the image's and the topic's gates
    context: int = 1024  # the width of the context's gate
    top_words: int = 20  # N of Eq. 4: how many to take from LDA
    top_topics: int = 2  # n of Eq. 11, for training


class PictureLstm(nn.Module):
    """Eq. 2: the picture at step 0, and then the sentence word by word.

    Its state is the first layer's hidden state and cell, then the second layer's, and so on.
    """

    def __init__(self, features: int, vocabulary_size: int, config: LstmConfig) -> None:
        super().__init__()
        self.config = config
        self.project = nn.Sequential(
            nn.Dropout(config.picture_dropout),
            nn.Linear(features, config.embed),
            # Left free, x_0 grows until it jams the LSTM's gates open or shut.
            nn.LayerNorm(config.embed, elementwise_affine=False),
        )
        self.embed = nn.Embedding(vocabulary_size, config.embed)
        nn.init.normal_(self.embed.weight, std=0.3)
        self.dropout = nn.Dropout(config.input_dropout)
        widths = [config.embed] + [config.hidden] * (config.layers - 1)
        layers = [nn.LSTMCell(width, config.hidden) for width in widths]
        for layer in layers:  # the picture comes only once, so the forget gates start open
            layer.bias_ih.data.chunk(4)[1].add_(1)  # the gates' order is i, f, g, o
        self.layers = nn.ModuleList(layers)

    def step(
        self, x: Float[Tensor, "batch embed"], state: State
    ) -> tuple[Float[Tensor, "batch hidden"], State]:
        """h_t = LSTM(h_{t-1}, x_t). Each layer reads the hidden state of the one below."""
        new_state: State = ()
        for layer, hidden, cell in zip(self.layers, state[::2], state[1::2], strict=True):
            x, cell = layer(x, (hidden, cell))
            new_state += (x, cell)
        return x, new_state

    def read_picture(
        self, features: Float[Tensor, "batch features"]
    ) -> tuple[Float[Tensor, "batch hidden"], State]:
        """Step 0. Returns h_0, and the state from which the sentence starts."""
        zeros = features.new_zeros(len(features), self.config.hidden)
        return self.step(self.project(features), (zeros, zeros) * self.config.layers)

    def read_words(
        self, words: Int[Tensor, "batch steps"], state: State
    ) -> Float[Tensor, "batch steps hidden"]:
        """The later steps. Returns h_t for each."""
        return self.unroll(self.dropout(self.embed(words)), state)

    def unroll(
        self, inputs: Float[Tensor, "batch steps embed"], state: State
    ) -> Float[Tensor, "batch steps hidden"]:
        outputs = []
        for x in inputs.unbind(1):
            h_t, state = self.step(x, state)
            outputs.append(h_t)
        return torch.stack(outputs, 1)


class TopicEmbedding(nn.Module):
    """Eq. 3-4: a topic is the φ-weighted sum of its top N words' embeddings.

    `top_words` has LDA's N words and their φ for each topic. Training leaves φ as it is.
    """

    word_ids: Int[Tensor, "topics top_words"]
    phi: Float[Tensor, "topics top_words"]  # Eq. 3

    def __init__(self, top_words: Sequence[Mapping[str, float]], vocabulary: Vocabulary) -> None:
        super().__init__()
        ids = [[vocabulary.ids[word] for word in topic] for topic in top_words]
        self.register_buffer("word_ids", torch.tensor(ids))
        self.register_buffer("phi", torch.tensor([list(topic.values()) for topic in top_words]))

    def forward(
        self, topics: Int[Tensor, "batch"], embed: nn.Embedding
    ) -> Float[Tensor, "batch embed"]:
        """Eq. 4 for these topics only. Picking them by number is Eq. 12's sum over 1_k."""
        return (self.phi[topics, :, None] * embed(self.word_ids[topics])).sum(1)


def sample_topics(shares: Float[Tensor, "batch topics"], top: int) -> Int[Tensor, "batch"]:
    """Eq. 11: draws each sentence's topic from its `top` likeliest, in proportion to LDA's η."""
    likeliest = shares.topk(min(top, shares.size(1)))
    return likeliest.indices.gather(1, torch.multinomial(likeliest.values, 1)).squeeze(1)


class ScaledLinear(nn.Linear):
    """W (gain * x) + b. Read it as the paper's W x + b: W can absorb the gain, which is ours.

    It speeds up learning, which the sigmoid on every path to the next word would slow down.
    """

    def __init__(self, inputs: int, outputs: int, gain: float, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias)
        self.gain = gain

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(self.gain * inputs)


class FusionGate(nn.Module):
    """The Fusion Gate Unit, Eq. 5-8. The fused vector f_t is [common(...), context(...)]."""

    def __init__(self, hidden: int, embed: int, config: TomsConfig) -> None:
        super().__init__()
        self.context_gate = ScaledLinear(hidden, config.context, gain=2)
        self.image_gate = ScaledLinear(hidden, config.gate, gain=2)
        self.topic_gate = ScaledLinear(embed, config.gate, gain=4)

    def context(self, h_t: Float[Tensor, "*batch hidden"]) -> Float[Tensor, "*batch context"]:
        return self.context_gate(h_t).sigmoid()  # Eq. 5

    def image(self, h_0: Float[Tensor, "batch hidden"]) -> Float[Tensor, "batch gate"]:
        return self.image_gate(h_0).sigmoid()  # Eq. 6

    def common(
        self, image: Float[Tensor, "batch gate"], topic: Float[Tensor, "batch embed"]
    ) -> Float[Tensor, "batch gate"]:
        """Keeps what the picture and the topic have in common."""
        gated_topic = self.topic_gate(topic).sigmoid()  # Eq. 7
        return gated_topic * image  # the first half of Eq. 8


class Toms(nn.Module):
    """A topic classifier, p(z | I), and a language model that is given a topic, p(S | z, I)."""

    def __init__(self, lstm: PictureLstm, topics: TopicEmbedding, config: TomsConfig) -> None:
        super().__init__()
        vocabulary_size, count = lstm.embed.num_embeddings, len(topics.phi)
        self.config = config
        self.lstm = lstm
        self.topic_embedding = topics
        self.fusion = FusionGate(lstm.config.hidden, lstm.config.embed, config)
        self.dropout = nn.Dropout(lstm.config.output_dropout)
        # Eq. 10: W_f [common, context] = from_common(common) + output(context). f_t is never built.
        # Each half is centred first, which b_f can absorb, and which also speeds up learning.
        self.from_common = ScaledLinear(config.gate, vocabulary_size, gain=4, bias=False)
        self.output = ScaledLinear(config.context, vocabulary_size, gain=2)
        self.classifier = nn.Linear(config.gate, count)
        # One topic in K is the right one; starting at even odds would swamp the first updates.
        nn.init.constant_(self.classifier.bias, -math.log(max(count - 1, 1)))

    def topic_bias(
        self, image: Float[Tensor, "batch gate"], topics: Int[Tensor, "batch"]
    ) -> Float[Tensor, "batch vocabulary"]:
        """Eq. 10 on the first half of f_t. It has no t, so a topic is one bias on the logits."""
        topic = self.topic_embedding(topics, self.lstm.embed)  # Eq. 12
        common = self.fusion.common(image, topic) - 1 / 4  # less σ(0) * σ(0)
        return self.from_common(self.dropout(common))

    def word_logits(
        self, h_t: Float[Tensor, "*batch hidden"], topic_bias: Tensor
    ) -> Float[Tensor, "*batch vocabulary"]:
        """Eq. 10, before its softmax. The bias is the same for all steps of a sentence."""
        context = self.fusion.context(self.dropout(h_t)) - 1 / 2  # less σ(0)
        return self.output(context) + topic_bias

    def forward(
        self,
        features: Float[Tensor, "batch features"],
        words: Int[Tensor, "batch steps"],
        topics: Int[Tensor, "batch"],
    ) -> tuple[Float[Tensor, "batch steps vocabulary"], Float[Tensor, "batch topics"]]:
        """Teacher forcing. Returns the logits of the word after each word, and of the topics."""
        h_0, state = self.lstm.read_picture(features)
        h_t = self.lstm.read_words(words, state)
        image = self.fusion.image(h_0)
        word_logits = self.word_logits(h_t, self.topic_bias(image, topics)[:, None])
        topic_logits = self.classifier(image)  # Eq. 9, before its sigmoid
        return word_logits, topic_logits

    def topic_probabilities(
        self, features: Float[Tensor, "batch features"]
    ) -> Float[Tensor, "batch topics"]:
        """Eq. 9, normalised to sum to 1 (section 3.6, step 1)."""
        h_0, _ = self.lstm.read_picture(features)
        return F.normalize(self.classifier(self.fusion.image(h_0)).sigmoid(), p=1)

    def start(
        self, features: Float[Tensor, "batch features"], topics: Int[Tensor, "batch"]
    ) -> State:
        """The state from which a decoder writes one sentence on each picture's topic."""
        h_0, state = self.lstm.read_picture(features)
        return *state, self.topic_bias(self.fusion.image(h_0), topics)

    def step(
        self, words: Int[Tensor, "rows"], state: State
    ) -> tuple[Float[Tensor, "rows vocabulary"], State]:
        """One word of writing: returns the next word's logits, and the new state."""
        lstm_state, topic_bias = state[:-1], state[-1]
        h_t, lstm_state = self.lstm.step(self.lstm.embed(words), lstm_state)
        return self.word_logits(h_t, topic_bias), (*lstm_state, topic_bias)


def count_observed(
    probabilities: Float[Tensor, "batch topics"], threshold: float
) -> Int[Tensor, "batch"]:
    """Section 3.6: how many of the likeliest topics it takes to pass the threshold."""
    sums = probabilities.sort(descending=True).values.cumsum(1)
    return ((sums <= threshold).sum(1) + 1).clamp(max=probabilities.size(1))
