"""The word RNN: one sentence from one topic vector, with language attention (Eq. 6)."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.decoding import State, Step
from paragen_lite.rtt_gan.attention import Attention
from paragen_lite.rtt_gan.planner import Plan
from paragen_lite.rtt_gan.recurrence import Cell, lstm_update, times
from paragen_lite.rtt_gan.settings import GeneratorSettings
from paragen_lite.text import PAD, UNKNOWN

_FATIGUE_GAIN = 30.0  # so that these few weights can reach a nat or two in a short training


class Offer(NamedTuple):
    """The words of all of a picture's phrases, in one row: what Eq. 6 attends over."""

    vectors: Float[Tensor, "rows slots embed"]
    words: Int[Tensor, "rows slots"]
    region: Int[Tensor, "rows slots"]  # the j of each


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
        self.shortcut, self.h_rnn = s.shortcuts, bool(s.video and s.video.h_rnn)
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
        if self.tag and self.h_rnn:  # the regions themselves, a slot for each
            places = torch.arange(regions.size(1), device=regions.device)
            return Offer(self.tag(regions), phrases[..., 0], places.expand(len(regions), -1))
        flat = phrases.flatten(1)
        slots = int((flat != PAD).sum(1).max()) if self.attention else 0
        order = (flat == PAD).argsort(dim=1, stable=True)[:, :slots]  # the padding goes last
        words, region = flat.gather(1, order), order // phrases.size(2)
        vectors = self.embed(words)
        if self.tag:
            vectors = vectors + self.tag(regions).take_along_dim(region[..., None], 1)
        return Offer(vectors, words, region)

    def logits(
        self, hidden: Float[Tensor, "rows word"], hint: Float[Tensor, "rows embed"]
    ) -> Float[Tensor, "rows vocabulary"]:
        guess = self.output(self.dropout(hidden))
        if self.attention and self.shortcut:
            guess = guess + hint
        return F.linear(guess, self.embed.weight, self.bias)

    def forward(
        self, plans: Plan, offer: Offer, paragraphs: Int[Tensor, "batch sentences steps"]
    ) -> Float[Tensor, "words vocabulary"]:
        """Teacher forcing: logits for each word after START but padding, in reading order."""
        steps, sentences = WordSteps(self, plans, offer), paragraphs.flatten(0, 1)
        present = sentences[:, 1:] != PAD
        # With the longest first, the sentences that still have a word are always the top ones.
        order = present.sum(1).argsort(descending=True, stable=True)
        position, rank = present[order].T.nonzero().T
        plan, counts = order[rank], position.bincount().tolist()
        gates, asked = steps.given(self.dropout(self.embed(sentences[plan, position])), plan)
        cell, found = steps.blank(counts[0]), []
        for given in zip(gates.split(counts), asked.split(counts), strict=True):
            if (rows := len(given[0])) < len(cell[0]):
                cell = cell[0][:rows], cell[1][:rows]
            cell, hint, _ = steps.advance(*given, cell, order[:rows], paragraphs.size(1))
            found.append((cell[0], hint))
        reading = plan.argsort(stable=True)
        columns = zip(*found, strict=True)
        logits = self.logits(*(torch.cat(parts).index_select(0, reading) for parts in columns))
        if self.fatigue:
            numbers = torch.arange(paragraphs.size(1), device=plan.device)
            earlier = paragraphs[:, None, :-1] * (numbers[:-1] < numbers[:, None])[..., None]
            cost = self.fatigue(earlier.flatten(2).flatten(0, 1))
            return logits - cost.index_select(0, plan[reading])
        return logits

    def decoder(
        self, plan: Plan, offer: Offer, earlier: Int[Tensor, "batch words"]
    ) -> tuple[Step, State]:
        """For one sentence of each picture. A row's state names its picture, and holds no copy."""
        steps = WordSteps(self, Plan(*(part[:, None] for part in plan)), offer)
        cost = self.fatigue(earlier) if self.fatigue else None

        def step(last: Tensor, state: State) -> tuple[Tensor, State]:
            hidden, memory, picture = state
            # Decoders keep the rows in the pictures' order, so a picture's beams are neighbours.
            beam = torch.arange(len(last), device=last.device) - torch.searchsorted(
                picture, picture
            )
            beams, given = int(beam.max()) + 1, steps.given(self.embed(last), picture)
            cell, hint, _ = steps.advance(*given, (hidden, memory), picture * beams + beam, beams)
            logits = self.logits(cell[0], hint)
            return logits if cost is None else logits - cost[picture], (*cell, picture)

        return step, (*steps.blank(len(earlier)), torch.arange(len(earlier), device=earlier.device))


class WordSteps:
    """The word RNN, set up for the plans of one batch. What no word changes is done here, once.

    The LSTM reads [last word, topic, f^l] and β reads [topic, hidden state]. A linear layer over
    joined inputs is a sum over its parts, so each part is computed when it becomes known.
    """

    def __init__(self, rnn: WordRnn, plans: Plan, offer: Offer) -> None:
        lstm, topic = rnn.lstm, rnn.topic(plans.topic.flatten(0, 1))
        self.from_word, from_topic, *from_hint = lstm.weight_ih.split(topic.size(1), 1)
        self.topic_gates = F.linear(topic, from_topic, lstm.bias_ih + lstm.bias_hh)
        self.recall = times(torch.cat([*from_hint, lstm.weight_hh], 1).T)
        self.topic_query, self.attend = topic[:, :0], None
        if rnn.attention:
            beta = rnn.attention.beta
            of_topic, of_hidden = beta.weight.split([topic.size(1), lstm.hidden_size], 1)
            self.topic_query, self.ask = F.linear(topic, of_topic, beta.bias), times(of_hidden.T)
            self.attend = rnn.attention.over(offer.vectors)
            log_a = (plans.attention.take_along_dim(offer.region[:, None], 2) + 1e-9).log()
            self.log_prior = log_a.masked_fill(offer.words[:, None] == PAD, -torch.inf)

    def blank(self, rows: int) -> Cell:
        zeros = self.from_word.new_zeros(rows, len(self.from_word) // 4)
        return zeros, zeros

    def given(
        self, last: Float[Tensor, "rows embed"], plan: Int[Tensor, "rows"]
    ) -> tuple[Float[Tensor, "rows 4*word"], Float[Tensor, "rows embed"]]:
        """The share of the LSTM's gates, and of q, that does not wait for the step before."""
        gates = torch.addmm(self.topic_gates.index_select(0, plan), last, self.from_word.T)
        return gates, self.topic_query.index_select(0, plan)

    def advance(
        self, gates: Tensor, q: Tensor, cell: Cell, seat: Int[Tensor, "rows"], seats: int
    ) -> tuple[Cell, Float[Tensor, "rows embed"], Float[Tensor, "batch seats slots"]]:
        """One word. Returns the LSTM's new state, f^l, and Eq. 6's weights.

        Each picture has `seats` places for rows, so that they attend over one copy of its phrases.
        """
        hint = weights = q  # empty, where there is no language attention
        if self.attend:
            q = q + self.ask(cell[0])
            seated = q.new_zeros(len(self.log_prior) * seats, q.size(1)).index_copy_(0, seat, q)
            hints, weights = self.attend(seated.unflatten(0, (-1, seats)), self.log_prior)
            hint = hints.flatten(0, 1).index_select(0, seat)
        gates = gates + self.recall(torch.cat([hint, cell[0]], 1))
        return lstm_update(gates, cell[1]), hint, weights
