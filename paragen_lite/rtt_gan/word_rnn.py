"""The word RNN: one sentence from one topic vector, with language attention (Eq. 6)."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.data.vocabulary import PAD, UNKNOWN
from paragen_lite.decoding import State, Step
from paragen_lite.rtt_gan.attention import Attention
from paragen_lite.rtt_gan.planner import Plan
from paragen_lite.rtt_gan.settings import GeneratorSettings

_FATIGUE_GAIN = 30.0  # so that these few weights can reach a nat or two in a short training


class Offer(NamedTuple):
    """The words of all of a picture's phrases, in one row: what Eq. 6 attends over."""

    vectors: Float[Tensor, "rows slots embed"]
    words: Int[Tensor, "rows slots"]
    region: Int[Tensor, "rows slots"]  # the j of each

    def take(self, rows: Tensor) -> "Offer":
        return Offer(*(part.index_select(0, rows) for part in self))


class Fatigue(nn.Module):
    """What it costs to use a word of the earlier sentences again. At first, nothing."""

    def __init__(self, words: int) -> None:
        super().__init__()
        self.shared, self.own = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(words))

    def forward(self, earlier: Int[Tensor, "rows words"]) -> Float[Tensor, "rows vocabulary"]:
        counts = self.own.new_zeros(len(earlier), len(self.own))
        counts.scatter_add_(1, earlier, (earlier > UNKNOWN).to(counts))
        return _FATIGUE_GAIN * (self.shared + self.own) * counts.log1p()


class WordRnn(nn.Module):
    def __init__(self, words: int, settings: GeneratorSettings) -> None:
        super().__init__()
        s, attends = settings, settings.phrase_attention
        self.shortcut = s.shortcuts
        self.embed = nn.Embedding(words, s.embed)
        nn.init.normal_(self.embed.weight, std=0.3)
        self.topic = nn.Sequential(nn.Linear(s.sentence, s.embed), nn.LayerNorm(s.embed))
        self.tag = nn.Linear(s.region, s.embed) if attends and s.tagged_phrases else None
        self.attention = Attention(s.embed, s.embed + s.word) if attends else None
        self.lstm = nn.LSTMCell(s.embed * (2 + attends), s.word)
        self.dropout = nn.Dropout(s.word_dropout)
        self.output = nn.Linear(s.word, s.embed)
        self.bias = nn.Parameter(torch.zeros(words))
        self.fatigue = Fatigue(words) if s.fatigue else None

    def offer(
        self,
        phrases: Int[Tensor, "batch regions words"],
        regions: Float[Tensor, "batch regions region"],
    ) -> Offer:
        flat = phrases.flatten(1)
        slots = int((flat != PAD).sum(1).max()) if self.attention else 0
        order = (flat == PAD).argsort(dim=1, stable=True)[:, :slots]  # the padding goes last
        words, region = flat.gather(1, order), order // phrases.size(2)
        vectors = self.embed(words)
        if self.tag:
            vectors = vectors + self.tag(regions).take_along_dim(region[..., None], 1)
        return Offer(vectors, words, region)

    def begin(self, plan: Plan, offer: Offer) -> State:
        """The state before a sentence's first word. Each phrase word starts with its log a_j."""
        log_prior = (plan.attention.gather(1, offer.region) + 1e-9).log()
        log_prior = log_prior.masked_fill(offer.words == PAD, -torch.inf)
        zeros = plan.topic.new_zeros(len(plan.topic), self.lstm.hidden_size)
        return zeros, zeros, self.topic(plan.topic), offer.vectors, log_prior

    def advance(
        self, last: Float[Tensor, "rows embed"], state: State
    ) -> tuple[Float[Tensor, "rows embed"], State, Float[Tensor, "rows slots"]]:
        """Read the last word. Returns a guess at the next one's embedding, and Eq. 6's weights."""
        hidden, cell, topic, offered, log_prior = state
        inputs, weights = [last, topic], log_prior
        if self.attention:
            hint, weights = self.attention(offered, torch.cat([topic, hidden], 1), log_prior)
            inputs.append(hint)
        hidden, cell = self.lstm(torch.cat(inputs, 1), (hidden, cell))
        guess = self.output(self.dropout(hidden))
        if self.attention and self.shortcut:
            guess = guess + hint
        return guess, (hidden, cell, topic, offered, log_prior), weights

    def logits(self, guess: Float[Tensor, "rows embed"]) -> Float[Tensor, "rows vocabulary"]:
        return F.linear(guess, self.embed.weight, self.bias)

    def forward(
        self,
        plan: Plan,
        offer: Offer,
        earlier: Int[Tensor, "rows words"],
        sentences: Int[Tensor, "rows steps"],
    ) -> Float[Tensor, "words vocabulary"]:
        """Teacher forcing: logits for each word after START but padding, in reading order."""
        present = sentences[:, 1:] != PAD
        # With the longest first, the rows that still have a word are always the top ones.
        order = present.sum(1).argsort(descending=True, stable=True)
        going = present[order].T
        state = tuple(part.index_select(0, order) for part in self.begin(plan, offer))
        inputs, guesses = self.dropout(self.embed(sentences[order, :-1].T[going])), []
        for last in inputs.split([count for count in going.sum(1).tolist() if count]):
            if len(last) < len(state[0]):
                state = tuple(part[: len(last)] for part in state)
            guess, state, _ = self.advance(last, state)
            guesses.append(guess)
        places = present.flatten().cumsum(0).view_as(present)[order].T[going]
        logits = self.logits(torch.cat(guesses).index_select(0, places.argsort()))
        if self.fatigue and earlier.size(1):
            return logits - self.fatigue(earlier).index_select(0, present.nonzero()[:, 0])
        return logits

    def decoder(
        self, plan: Plan, offer: Offer, earlier: Int[Tensor, "rows words"]
    ) -> tuple[Step, State]:
        def step(last: Tensor, state: State) -> tuple[Tensor, State]:
            guess, moved, _ = self.advance(self.embed(last), state[:-1])
            return self.logits(guess) - state[-1], (*moved, state[-1])

        cost = self.fatigue(earlier) if self.fatigue else plan.stop.new_zeros(len(earlier), 1)
        return step, (*self.begin(plan, offer), cost)
