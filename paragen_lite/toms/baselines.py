"""The baselines of TOMS's Tables 1 and 3. Each has TOMS's LSTM."""

import math
from typing import Any, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.decoding import State
from paragen_lite.toms.additions import WhitenedLstm
from paragen_lite.toms.model import LstmConfig, PictureLstm, TopicEmbedding
from paragen_lite.toms.train import sentence_loss

Features = Float[Tensor, "batch features"]
Sentences = Int[Tensor, "batch steps"]
Topics = Int[Tensor, "batch"]
Attributes = Float[Tensor, "batch attributes embed"]
ATTRIBUTES = 10  # for each picture, as in ATT-FCN's paper
_RANK = 16  # of NIC-MS's corrections


class Nic(nn.Module):
    """The Neural Image Caption model (Vinyals et al., 2015): the LSTM, and no topics."""

    def __init__(self, lstm: PictureLstm) -> None:
        super().__init__()
        self.lstm = lstm
        self.dropout = nn.Dropout(lstm.config.output_dropout)
        self.output = nn.Linear(lstm.config.hidden, lstm.embed.num_embeddings)

    def losses(self, features: Features, sentences: Sentences) -> dict[str, Tensor]:
        """Teacher forcing: each word is predicted from the true words before it."""
        inputs, targets = sentences[:, :-1], sentences[:, 1:]
        _, state = self.lstm.read_picture(features)
        h_t = self.lstm.read_words(inputs, state)
        return {"sentence": sentence_loss(self.output(self.dropout(h_t)), targets)}

    def start(self, features: Features) -> State:
        return self.lstm.read_picture(features)[1]

    def step(self, words: Int[Tensor, "rows"], state: State) -> tuple[Tensor, State]:
        h_t, state = self.lstm.step(self.lstm.embed(words), state)
        return self.output(h_t), state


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


class AttFcn(Nic):
    """ATT-FCN (You et al., 2016): NIC, with attention over words that the picture suggests."""

    lstm: WhitenedLstm
    candidates: Int[Tensor, "candidates"]  # the words that can be attributes

    def __init__(self, lstm: WhitenedLstm, candidates: list[int]) -> None:
        super().__init__(lstm)
        config, features = lstm.config, len(lstm.whiten.mean)
        self.register_buffer("candidates", torch.tensor(candidates))
        dropout = nn.Dropout(config.picture_dropout)
        self.detect = nn.Sequential(dropout, nn.Linear(features, len(candidates)))
        self.before = AttributeAttention(config.embed, config.embed)
        self.after = AttributeAttention(config.hidden, config.embed)

    def attribute_logits(self, features: Features) -> Float[Tensor, "batch candidates"]:
        """The logits that a caption has each word. They start near the words' frequencies."""
        whitened = self.lstm.whiten(features) * features.size(1) ** -0.25
        return self.detect(whitened) + self.output.bias.detach()[self.candidates] + 2

    def attributes(self, logits: Float[Tensor, "batch candidates"]) -> Attributes:
        best = logits.topk(min(ATTRIBUTES, logits.size(1))).indices
        return self.lstm.embed(self.candidates[best])

    def losses(self, features: Features, sentences: Sentences) -> dict[str, Tensor]:
        detected = self.attribute_logits(features)
        attributes, (_, state) = self.attributes(detected), self.lstm.read_picture(features)
        inputs = self.lstm.dropout(self.before(self.lstm.embed(sentences[:, :-1]), attributes))
        outputs = self.after(self.lstm.unroll(inputs, state), attributes)
        said = (sentences[..., None] == self.candidates).any(1).to(detected.dtype)
        detection = F.binary_cross_entropy_with_logits(detected, said, reduction="sum")
        return {
            "sentence": sentence_loss(self.output(self.dropout(outputs)), sentences[:, 1:]),
            "attributes": detection / len(features),
        }

    def start(self, features: Features) -> State:
        return *super().start(features), self.attributes(self.attribute_logits(features))

    def step(self, words: Int[Tensor, "rows"], state: State) -> tuple[Tensor, State]:
        attributes = state[-1]
        x = self.before(self.lstm.embed(words)[:, None], attributes)[:, 0]
        h_t, lstm_state = self.lstm.step(x, state[:-1])
        return self.output(self.after(h_t[:, None], attributes)[:, 0]), (*lstm_state, attributes)


class Steering(NamedTuple):
    """What a topic does to the first LSTM layer, the same at every step. The defaults: nothing."""

    gates: Tensor | float = 0.0  # is added
    inputs: Tensor | float = 1.0  # these two multiply
    hidden: Tensor | float = 1.0


class GuidedGates(nn.Module):
    """gLSTM (Jia et al., 2015) adds the topic to the gates."""

    def __init__(self, config: LstmConfig) -> None:
        super().__init__()
        self.to_gates = nn.Linear(config.embed, 4 * config.hidden, bias=False)

    def forward(self, topics: Topics, vectors: Float[Tensor, "batch embed"]) -> Steering:
        return Steering(gates=self.to_gates(vectors))


class ScaledInputs(nn.Module):
    """SCN-RNN (Gan et al., 2017) multiplies the topic into the input and the hidden state."""

    def __init__(self, config: LstmConfig) -> None:
        super().__init__()
        self.to_inputs = nn.Linear(config.embed, config.embed, bias=False)
        self.to_hidden = nn.Linear(config.embed, config.hidden, bias=False)

    def forward(self, topics: Topics, vectors: Float[Tensor, "batch embed"]) -> Steering:
        return Steering(inputs=1 + self.to_inputs(vectors), hidden=1 + self.to_hidden(vectors))


class OwnGates(nn.Module):
    """NIC-MS: each topic has gate biases of its own, and knows nothing of the topic's words."""

    def __init__(self, topics: int, config: LstmConfig) -> None:
        super().__init__()
        self.biases = nn.Parameter(torch.zeros(topics, 4 * config.hidden))

    def forward(self, topics: Topics, vectors: Float[Tensor, "batch embed"]) -> Steering:
        return Steering(gates=self.biases[topics])


class SteeredNic(nn.Module):
    """NIC with TOMS's topics and a classifier, so that only the topic's way in differs."""

    def __init__(self, lstm: PictureLstm, topics: TopicEmbedding, steer: nn.Module) -> None:
        super().__init__()
        count = len(topics.phi)
        self.lstm, self.topic_embedding, self.steer = lstm, topics, steer
        self.dropout = nn.Dropout(lstm.config.output_dropout)
        self.output = nn.Linear(lstm.config.hidden, lstm.embed.num_embeddings)
        self.classifier = nn.Linear(lstm.config.hidden, count)
        nn.init.constant_(self.classifier.bias, -math.log(max(count - 1, 1)))

    def read_words(self, words: Sentences, state: State, topics: Topics) -> tuple[Tensor, State]:
        """The LSTM's own equations, as `nn.LSTMCell` has no way in for a topic."""
        vectors = self.topic_embedding(topics, self.lstm.embed)
        # Eq. 4 gives a short vector, which would be slow to gain a say.
        steering = self.steer(topics, F.layer_norm(vectors, vectors.shape[1:]) / 4)
        inputs = self.lstm.dropout(self.lstm.embed(words.T))
        layer: Any
        new_state: State = ()
        for layer, hidden, cell in zip(self.lstm.layers, state[::2], state[1::2], strict=True):
            bias, outputs = layer.bias_ih + layer.bias_hh, []
            for gates in F.linear(inputs * steering.inputs, layer.weight_ih, bias) + steering.gates:
                gates = torch.addmm(gates, hidden * steering.hidden, layer.weight_hh.T)
                i, f, g, o = gates.chunk(4, 1)
                cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
                hidden = o.sigmoid() * cell.tanh()
                outputs.append(hidden)
            inputs, steering = torch.stack(outputs), Steering()
            new_state += (hidden, cell)
        return inputs.transpose(0, 1), new_state

    def word_logits(self, h_t: Float[Tensor, "batch steps hidden"], topics: Topics) -> Tensor:
        return self.output(self.dropout(h_t))

    def forward(self, features: Features, words: Sentences, topics: Topics) -> tuple[Tensor, ...]:
        h_0, state = self.lstm.read_picture(features)
        h_t, _ = self.read_words(words, state, topics)
        return self.word_logits(h_t, topics), self.classifier(h_0)

    def topic_probabilities(self, features: Features) -> Float[Tensor, "batch topics"]:
        return F.normalize(self.classifier(self.lstm.read_picture(features)[0]).sigmoid(), p=1)

    def start(self, features: Features, topics: Topics) -> State:
        return *self.lstm.read_picture(features)[1], topics

    def step(self, words: Int[Tensor, "rows"], state: State) -> tuple[Tensor, State]:
        topics = state[-1]
        h_t, lstm_state = self.read_words(words[:, None], state[:-1], topics)
        return self.word_logits(h_t, topics)[:, 0], (*lstm_state, topics)


class NicMs(SteeredNic):
    """A NIC for each topic. They share one, and each corrects its gates and its output layer."""

    def __init__(self, lstm: PictureLstm, topics: TopicEmbedding) -> None:
        count, hidden = len(topics.phi), lstm.config.hidden
        super().__init__(lstm, topics, OwnGates(count, lstm.config))
        own = {
            "down": torch.randn(count, hidden, _RANK) * hidden**-0.5,
            "up": torch.zeros(count, _RANK, hidden),  # so the correction starts at 0
            "biases": torch.zeros(count, lstm.embed.num_embeddings),
        }
        self.own = nn.ParameterDict(own)

    def word_logits(self, h_t: Float[Tensor, "batch steps hidden"], topics: Topics) -> Tensor:
        own = {name: weight.index_select(0, topics) for name, weight in self.own.items()}
        corrected = h_t + h_t @ own["down"] @ own["up"]
        return super().word_logits(corrected, topics) + own["biases"][:, None]
