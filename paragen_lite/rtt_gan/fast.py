"""The tuned path: the core's weights and outputs, in less time. docs/speed.md has each gain."""

from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from paragen_lite.decoding import State, Step
from paragen_lite.rtt_gan.critics import CriticConfig, Mask, SentenceCritic, Sequences
from paragen_lite.rtt_gan.generator import (
    Paragraphs,
    PhraseWords,
    Plan,
    WordRnn,
)
from paragen_lite.text import PAD
from paragen_lite.toms.fast import FusedLstm

_SENTENCES_A_GROUP = 64  # fewer would pad less, and make the products too small


class FastWordRnn(WordRnn):
    def forward(
        self, plans: Plan, phrases: PhraseWords, paragraphs: Paragraphs
    ) -> Float[Tensor, "words vocabulary"]:
        """A sentence that has ended takes no more steps, and padding gets no logits."""
        steps, sentences = WordSteps(self, plans, phrases), paragraphs.flatten(0, 1)
        real = sentences[:, 1:] != PAD
        # With the longest first, the sentences that still have a word are always the top rows.
        order = real.sum(1).argsort(descending=True, stable=True)
        position, rank = real[order].T.nonzero().T
        sentence, rows_by_step = order[rank], position.bincount().tolist()
        embedded = self.dropout(self.embed(sentences[sentence, position]))
        gates, queries = (part.split(rows_by_step) for part in steps.known(embedded, sentence))
        h_w = c_w = self.bias.new_zeros(rows_by_step[0], self.lstm.hidden_size)
        outputs = []
        for step, rows in enumerate(rows_by_step):
            state, places = (h_w[:rows], c_w[:rows]), order[:rows]
            h_w, c_w, f_l = steps(gates[step], queries[step], state, places, paragraphs.size(1))
            outputs.append((h_w, f_l))
        reading_order = sentence.argsort(stable=True)
        h_w, f_l = (torch.cat(parts) for parts in zip(*outputs, strict=True))
        return self.logits(h_w.index_select(0, reading_order), f_l.index_select(0, reading_order))

    def decoder(self, plan: Plan, phrases: PhraseWords) -> tuple[Step, State]:
        """A row's state has its picture's number, in place of a copy of the phrases."""
        steps = WordSteps(self, Plan(*(part[:, None] for part in plan)), phrases)

        def step(words: Tensor, state: State) -> tuple[Tensor, State]:
            h_w, c_w, picture = state
            # Decoders keep the rows in the pictures' order, so a picture's beams are neighbours.
            first_beam = torch.searchsorted(picture, picture)
            beam = torch.arange(len(words), device=words.device) - first_beam
            width = int(beam.max()) + 1
            gates, query = steps.known(self.embed(words), picture)
            h_w, c_w, f_l = steps(gates, query, (h_w, c_w), picture * width + beam, width)
            return self.logits(h_w, f_l), (h_w, c_w, picture)

        zeros = self.bias.new_zeros(len(plan.topic), self.lstm.hidden_size)
        return step, (zeros, zeros, torch.arange(len(zeros), device=zeros.device))


class WordSteps:
    """`WordRnn.step`, set up for the plans of one batch. What no word changes is done here, once.

    The LSTM reads [last word, topic, f_l] and β reads [topic, h_w]. A linear layer over joined
    inputs is a sum over its parts, so each part is computed as soon as it is known.
    """

    def __init__(self, rnn: WordRnn, plans: Plan, phrases: PhraseWords) -> None:
        lstm, beta, topic = rnn.lstm, rnn.attention.beta, rnn.topic(plans.topic.flatten(0, 1))
        self.from_word, from_topic, from_f_l = lstm.weight_ih.chunk(3, 1)
        self.topic_gates = F.linear(topic, from_topic, lstm.bias_ih + lstm.bias_hh)
        query_topic, query_state = beta.weight.split([topic.size(1), lstm.hidden_size], 1)
        self.topic_query = F.linear(topic, query_topic, beta.bias)
        # Autocast would cast these three anew at every step.
        dtype = self.topic_gates.dtype
        self.recurrent = torch.cat([from_f_l, lstm.weight_hh], 1).to(dtype)
        self.query_state, self.vectors = query_state.to(dtype), phrases.vectors.to(dtype)
        self.alpha = rnn.attention.alpha
        log_a = (plans.attention.take_along_dim(phrases.region[:, None], 2) + 1e-9).log()
        self.log_a = log_a.masked_fill(phrases.ids[:, None] == PAD, -torch.inf)

    def known(
        self, embedded: Float[Tensor, "rows embed"], plan: Int[Tensor, "rows"]
    ) -> tuple[Float[Tensor, "rows 4*word"], Float[Tensor, "rows embed"]]:
        """The part of the LSTM's gates, and of β, that does not wait for the step before."""
        gates = torch.addmm(self.topic_gates.index_select(0, plan), embedded, self.from_word.T)
        return gates, self.topic_query.index_select(0, plan)

    def __call__(
        self, gates: Tensor, query: Tensor, state: State, places: Int[Tensor, "rows"], width: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Takes one step, and returns h_w, c_w and f_l.

        The rows' queries take their `places` in a grid of pictures x `width`, so that all rows of
        a picture attend over one copy of its phrases.
        """
        h_w, c_w = state
        query = self.alpha * (query + F.linear(h_w, self.query_state))
        grid = query.new_zeros(len(self.vectors) * width, query.size(1))
        grid = grid.index_copy_(0, places, query).unflatten(0, (-1, width))
        f_l = _Attend.apply(grid.to(self.vectors.dtype), self.vectors, self.log_a)
        f_l = f_l.flatten(0, 1).index_select(0, places)
        gates = torch.addmm(gates, torch.cat([f_l, h_w], 1), self.recurrent.T)
        enter, forget, candidate, output = gates.to(c_w.dtype).chunk(4, 1)
        c_w = torch.addcmul(forget.sigmoid() * c_w, enter.sigmoid(), candidate.tanh())
        return output.sigmoid() * c_w.tanh(), c_w, f_l


class _Attend(torch.autograd.Function):
    """Eq. 6 uses the values twice. Their gradient is one product here, and not a sum of two."""

    @staticmethod
    def forward(
        ctx: Any,
        queries: Float[Tensor, "batch queries width"],
        values: Float[Tensor, "batch items width"],
        log_prior: Float[Tensor, "batch #queries items"],
    ) -> Float[Tensor, "batch queries width"]:
        weights = (queries @ values.mT + log_prior).softmax(2)
        ctx.save_for_backward(queries, values, weights)
        return weights.to(values.dtype) @ values

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_mean: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        queries, values, weights = ctx.saved_tensors
        d_weights = d_mean @ values.mT
        d_scores = weights * (d_weights - (weights * d_weights).sum(2, keepdim=True))
        both = torch.cat([d_scores, weights], 1).to(values.dtype)
        d_values = both.mT @ torch.cat([queries, d_mean], 1)
        return d_scores.to(values.dtype) @ values, d_values, d_scores


class FastSentenceCritic(SentenceCritic):
    def __init__(self, words: int, config: CriticConfig) -> None:
        super().__init__(words, config)
        self.fused = FusedLstm([self.lstm])

    def step_scores(self, sequences: Sequences) -> Float[Tensor, "rows steps"]:
        if sequences.is_mps:  # Apple's fused LSTM lacks the gradient penalty's second derivative
            return super().step_scores(sequences)
        outputs, _ = self.fused(sequences)
        return self.score(outputs)[..., 0]

    def mean_score(self, sequences: Sequences, mask: Mask) -> Float[Tensor, "rows"]:
        """Sentences go in groups of similar length, and each group ends with its own longest."""
        if not sequences.is_cpu:  # a GPU pays by the step, and not by the row
            return super().mean_score(sequences, mask)
        lengths, order = mask.sum(1).sort(stable=True)
        parts = sequences.index_select(0, order), mask[order], lengths
        scores = []
        for group, real, own in zip(*(p.split(_SENTENCES_A_GROUP) for p in parts), strict=True):
            longest = int(own[-1])
            scores.append(super().mean_score(group[:, :longest], real[:, :longest]))
        return torch.cat(scores)[order.argsort()]
