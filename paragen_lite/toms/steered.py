"""The baselines of TOMS Table 3: NIC, with three other ways in for a topic than the FGU."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.decoding import State
from paragen_lite.text import PAD
from paragen_lite.toms.lstm import LstmSettings, PictureLstm, sentence_loss
from paragen_lite.toms.topic_embedding import TopicEmbedding, sample_topics, topic_loss

Topics = Int[Tensor, "batch"]
Vectors = Float[Tensor, "batch embed"]
_OWN_RANK = 16


class Steering(NamedTuple):
    """What a topic does to the first LSTM layer, the same at every step. The defaults: nothing."""

    gates: Tensor | float = 0.0  # is added
    inputs: Tensor | float = 1.0  # these two multiply
    hidden: Tensor | float = 1.0


class GuidedGates(nn.Module):
    """gLSTM (Jia et al., 2015) adds the topic to the gates."""

    def __init__(self, topics: int, sizes: LstmSettings) -> None:
        super().__init__()
        self.to_gates = nn.Linear(sizes.embed, 4 * sizes.hidden, bias=False)

    def forward(self, topics: Topics, vectors: Vectors) -> Steering:
        return Steering(gates=self.to_gates(vectors))


class ScaledInputs(nn.Module):
    """SCN-RNN (Gan et al., 2017) multiplies the topic into the input and the hidden state."""

    def __init__(self, topics: int, sizes: LstmSettings) -> None:
        super().__init__()
        self.to_inputs = nn.Linear(sizes.embed, sizes.embed, bias=False)
        self.to_hidden = nn.Linear(sizes.embed, sizes.hidden, bias=False)

    def forward(self, topics: Topics, vectors: Vectors) -> Steering:
        return Steering(inputs=1 + self.to_inputs(vectors), hidden=1 + self.to_hidden(vectors))


class OwnGates(nn.Module):
    """NIC-MS: each topic has gate biases of its own, and knows nothing of the topic's words."""

    def __init__(self, topics: int, sizes: LstmSettings) -> None:
        super().__init__()
        self.biases = nn.Parameter(torch.zeros(topics, 4 * sizes.hidden))

    def forward(self, topics: Topics, vectors: Vectors) -> Steering:
        return Steering(gates=self.biases[topics])


class OwnOutputs(nn.Module):
    """NIC-MS: each topic's own correction of the output layer, of low rank and at first 0."""

    def __init__(self, topics: int, hidden: int, words: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(topics, hidden, _OWN_RANK) * hidden**-0.5)
        self.up = nn.Parameter(torch.zeros(topics, _OWN_RANK, hidden))
        self.biases = nn.Parameter(torch.zeros(topics, words))

    def forward(self, contexts: Float[Tensor, "batch steps hidden"], topics: Topics) -> Tensor:
        down, up = self.down.index_select(0, topics), self.up.index_select(0, topics)
        return contexts + contexts @ down @ up


STEERING: dict[str, Callable[[int, LstmSettings], nn.Module]] = {
    "NIC-MS": OwnGates,
    "gLSTM": GuidedGates,
    "SCN-RNN": ScaledInputs,
}


class Steered(nn.Module):
    """It has TOMS's topics, their embedding and a classifier, so that only the way in differs."""

    def __init__(
        self,
        features: int,
        words: int,
        topics: TopicEmbedding,
        sizes: LstmSettings,
        top_topics: int,
        kind: str,
    ) -> None:
        super().__init__()
        count, self.top_topics = len(topics.phi), top_topics
        self.lstm = PictureLstm(features, words, sizes)
        self.topic_embedding = topics
        self.steer = STEERING[kind](count, sizes)
        self.own = OwnOutputs(count, sizes.hidden, words) if kind == "NIC-MS" else None
        self.dropout = nn.Dropout(sizes.output_dropout)
        self.output = nn.Linear(sizes.hidden, words)
        self.classifier = nn.Linear(sizes.hidden, count)
        nn.init.constant_(self.classifier.bias, -math.log(max(count - 1, 1)))

    def read(self, words: Int[Tensor, "batch steps"], state: State) -> tuple[Tensor, State]:
        """The LSTM's own equations, step by step, as `nn.LSTM` has no way in for a topic."""
        hiddens, cells, topics = state
        vectors = self.topic_embedding(topics, self.lstm.embed)
        # Eq. 4 gives a short vector, which would be slow to gain a say.
        steering = self.steer(topics, F.layer_norm(vectors, vectors.shape[1:]) / 4)
        inputs, memory = self.lstm.dropout(self.lstm.embed(words.T)), []
        for layer, (w_ih, w_hh, b_ih, b_hh) in enumerate(self.lstm.lstm.all_weights):
            given = F.linear(inputs * steering.inputs, w_ih, b_ih + b_hh) + steering.gates
            hidden, cell, outputs = hiddens[:, layer], cells[:, layer], []
            for gates in given:
                i, f, g, o = torch.addmm(gates, hidden * steering.hidden, w_hh.T).chunk(4, 1)
                cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
                outputs.append(hidden := o.sigmoid() * cell.tanh())
            inputs, steering = torch.stack(outputs), Steering()
            memory.append((hidden, cell))
        contexts = inputs.transpose(0, 1)
        moved = (torch.stack(parts, 1) for parts in zip(*memory, strict=True))
        return self.own(contexts, topics) if self.own else contexts, (*moved, topics)

    def word_logits(self, contexts: Float[Tensor, "rows hidden"], topics: Topics) -> Tensor:
        logits = self.output(self.dropout(contexts))
        return logits + self.own.biases.index_select(0, topics) if self.own else logits

    def losses(
        self,
        features: Float[Tensor, "batch features"],
        sentences: Int[Tensor, "batch steps"],
        shares: Float[Tensor, "batch topics"],
    ) -> dict[str, Tensor]:
        inputs, targets = sentences[:, :-1], sentences[:, 1:]
        topics = sample_topics(shares, self.top_topics)
        h_0, memory = self.lstm.look(features)
        contexts, _ = self.read(inputs, (*memory, topics))
        rows, steps = (targets != PAD).nonzero(as_tuple=True)
        odds = self.classifier(h_0)
        logits = self.word_logits(contexts[rows, steps], topics[rows])
        return {
            "sentence": sentence_loss(logits, targets),
            "topic": topic_loss(odds, topics),
        }

    def topic_probabilities(self, features: Float[Tensor, "batch features"]) -> Tensor:
        return F.normalize(self.classifier(self.lstm.look(features)[0]).sigmoid(), p=1)

    def start(self, features: Float[Tensor, "batch features"], topics: Topics) -> State:
        return *self.lstm.look(features)[1], topics

    def step(self, words: Int[Tensor, "rows"], state: State) -> tuple[Tensor, State]:
        contexts, state = self.read(words[:, None], state)
        return self.word_logits(contexts[:, 0], state[-1]), state
