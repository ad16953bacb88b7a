"""RTT-GAN's paragraph generator (section 3.2, Fig. 3): Eq. 1, 3, 5 and 6.

For each sentence, the planner reads the sentence before, attends to the regions, and gives a topic
vector. The word RNN turns that into words, and attends to the regions' phrases as it goes.

    encoder, planner = RegionEncoder(features, config), Planner(config)
    generator = Generator(encoder, planner, WordRnn(vocabulary_size, config))

The paper uses batch normalisation on batches of one; we use LayerNorm. An axis named `tokens` has
a row for each word and END of a batch, in the order of `targets[targets != PAD]`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.batches import MAX_SENTENCES, stack_sentences
from paragen_lite.decoding import BeamConfig, State, Step, best_sentence, select_rows
from paragen_lite.text import PAD, START, UNKNOWN

# Each sentence is START, its words, END and padding. A sentence that is not there is all padding.
Paragraphs = Int[Tensor, "batch sentences steps"]


@dataclass(frozen=True)
class GeneratorConfig:
    """The layers' widths. The defaults are the paper's (section 3.4), which has no dropout."""

    region: int = 4096  # of v_j
    embed: int = 512
    paragraph: int = 512  # this and the next two are the three RNNs' hidden sizes
    sentence: int = 1024
    word: int = 512
    region_dropout: float = 0.0
    word_dropout: float = 0.0


class RegionBatch(NamedTuple):
    """What the generator is told of each picture."""

    features: Float[Tensor, "batch regions features"]
    boxes: Float[Tensor, "batch regions 4"]  # left, top, right, bottom, from 0 to 1
    phrases: Int[Tensor, "batch regions words"]  # with no START or END; all PAD for no region

    @property
    def mask(self) -> Bool[Tensor, "batch regions"]:
        return self.phrases[..., 0] != PAD

    def select(self, pictures: slice | Tensor) -> "RegionBatch":
        return RegionBatch(*(part[pictures] for part in self))


class Plan(NamedTuple):
    """What one sentence is to be about."""

    topic: Float[Tensor, "*batch sentence"]  # h^S_t
    stop: Float[Tensor, "*batch"]  # the logit of STOP: this sentence is the last
    attention: Float[Tensor, "*batch regions"]  # the a_j of Eq. 5


class PhraseWords(NamedTuple):
    """The words of all of a picture's phrases in one row, which Eq. 6 attends over."""

    vectors: Float[Tensor, "batch words embed"]
    ids: Int[Tensor, "batch words"]
    region: Int[Tensor, "batch words"]  # the region j that each word came from


class RegionEncoder(nn.Module):
    """Gives the v_j. The paper has DenseCap's features; we project ours, and add the box."""

    def __init__(self, features: int, config: GeneratorConfig) -> None:
        super().__init__()
        dropout = nn.Dropout(config.region_dropout)
        self.what = nn.Sequential(dropout, nn.Linear(features, config.region))
        self.where = nn.Linear(20, config.region)
        self.norm = nn.LayerNorm(config.region)

    def forward(self, regions: RegionBatch) -> Float[Tensor, "batch regions region"]:
        v = self.what(regions.features) + self.where(box_features(regions.boxes))
        return self.norm(v.relu())


class Attention(nn.Module):
    """The attention of Eq. 5 and 6: a mean of the values v, by the softmax of α(v ⊙ β(query)).

    We read the paper's α / Σα as a softmax. It does not say how α combines its inputs. Joined end
    to end, the query would add the same to every score, and cancel. So we multiply them.
    """

    def __init__(self, width: int, query: int) -> None:
        super().__init__()
        self.beta = nn.Linear(query, width)
        self.alpha = nn.Parameter(torch.full((width,), width**-0.5))  # a bias would cancel

    def forward(
        self,
        values: Float[Tensor, "batch items width"],
        query: Float[Tensor, "batch query"],
        log_prior: Float[Tensor, "batch items"],  # is added to the scores: -inf hides an item
    ) -> tuple[Float[Tensor, "batch width"], Float[Tensor, "batch items"]]:
        scores = torch.einsum("bw,biw->bi", self.alpha * self.beta(query), values)
        weights = (scores + log_prior).softmax(1)
        return torch.einsum("bi,biw->bw", weights, values), weights


class Planner(nn.Module):
    """The paragraph RNN, visual attention and the sentence RNN: one step for each sentence."""

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.embed)
        self.paragraph_rnn = nn.LSTMCell(config.embed, config.paragraph)
        self.attention = Attention(config.region, query=config.paragraph + config.sentence)
        self.sentence_rnn = nn.LSTMCell(config.region, config.sentence)
        self.stop = nn.Linear(config.sentence, 1)

    def start(self, v: Float[Tensor, "batch regions region"], regions: RegionBatch) -> State:
        paragraph = v.new_zeros(len(v), self.paragraph_rnn.hidden_size)
        sentence = v.new_zeros(len(v), self.sentence_rnn.hidden_size)
        return paragraph, paragraph, sentence, sentence, v, regions.mask  # h_p, c_p, h_s, c_s, ...

    def step(self, previous: Float[Tensor, "batch embed"], state: State) -> tuple[Plan, State]:
        """Plans one sentence. `previous` is the embedding of the sentence before it."""
        h_p, c_p, h_s, c_s, v, mask = state
        h_p, c_p = self.paragraph_rnn(self.norm(previous), (h_p, c_p))
        log_prior = mask.log()  # 0 for a region, and -inf for padding
        f_v, a = self.attention(v, torch.cat([h_p, h_s], 1), log_prior)  # Eq. 5
        h_s, c_s = self.sentence_rnn(f_v, (h_s, c_s))
        return Plan(h_s, self.stop(h_s)[:, 0], a), (h_p, c_p, h_s, c_s, v, mask)


class WordRnn(nn.Module):
    """Writes one sentence from one plan, with language attention: one step for each word."""

    def __init__(self, vocabulary_size: int, config: GeneratorConfig) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocabulary_size, config.embed)
        nn.init.normal_(self.embed.weight, std=0.3)
        project = nn.Linear(config.sentence, config.embed)
        self.topic = nn.Sequential(project, nn.LayerNorm(config.embed))
        self.attention = Attention(config.embed, query=config.embed + config.word)
        self.lstm = nn.LSTMCell(3 * config.embed, config.word)
        self.dropout = nn.Dropout(config.word_dropout)
        self.output = nn.Linear(config.word, config.embed)
        self.bias = nn.Parameter(torch.zeros(vocabulary_size))

    def phrase_words(self, phrases: Int[Tensor, "batch regions words"]) -> PhraseWords:
        """From [[kite, PAD], [red, dog]] come the ids [kite, red, dog], of regions [0, 1, 1]."""
        ids = phrases.flatten(1)
        longest = int((ids != PAD).sum(1).max())
        places = (ids == PAD).argsort(dim=1, stable=True)[:, :longest]  # words first, in order
        ids = ids.gather(1, places)
        return PhraseWords(self.embed(ids), ids, region=places // phrases.size(2))

    def start(self, plan: Plan, phrases: PhraseWords) -> State:
        # Eq. 6 multiplies by a_j after its softmax. We add log a_j before, so the weights sum to 1.
        log_a = (plan.attention.gather(1, phrases.region) + 1e-9).log()
        log_a = log_a.masked_fill(phrases.ids == PAD, -torch.inf)
        zeros = self.bias.new_zeros(len(plan.topic), self.lstm.hidden_size)
        return zeros, zeros, self.topic(plan.topic), phrases.vectors, log_a  # h_w, c_w, ...

    def step(
        self, words: Int[Tensor, "rows"], state: State
    ) -> tuple[Float[Tensor, "rows vocabulary"], State]:
        """One factor of Eq. 1: returns the logits of the word after `words`, and the new state."""
        h_w, c_w, topic, phrase_vectors, log_a = state
        f_l, _ = self.attention(phrase_vectors, torch.cat([topic, h_w], 1), log_a)  # Eq. 6
        # The paper's LSTM reads f_l alone. Ours is also told its last word, and the topic.
        inputs = torch.cat([self.dropout(self.embed(words)), topic, f_l], 1)
        h_w, c_w = self.lstm(inputs, (h_w, c_w))
        return self.logits(h_w, f_l), (h_w, c_w, topic, phrase_vectors, log_a)

    def logits(self, h_w: Float[Tensor, "rows word"], f_l: Float[Tensor, "rows embed"]) -> Tensor:
        """The output layer. It shares the embeddings, so that a phrase's word is easy to copy.

        `f_l` is not used here: it is for `ShortcutWordRnn` in additions.py.
        """
        return F.linear(self.output(self.dropout(h_w)), self.embed.weight, self.bias)

    def decoder(self, plan: Plan, phrases: PhraseWords) -> tuple[Step, State]:
        """What `decoding`'s functions take. fast.py overrides this and `forward`, for speed."""
        return self.step, self.start(plan, phrases)

    def forward(
        self, plans: Plan, phrases: PhraseWords, paragraphs: Paragraphs
    ) -> Float[Tensor, "tokens vocabulary"]:
        """Teacher forcing. Returns logits for the whole batch's words and ENDs, without padding."""
        picture, number = (paragraphs[..., 0] != PAD).nonzero().T  # a row for each sentence
        plan = Plan(*(part[picture, number] for part in plans))
        state = self.start(plan, PhraseWords(*select_rows(phrases, picture)))
        sentences, all_logits = paragraphs[picture, number], []
        for words in sentences[:, :-1].unbind(1):
            logits, state = self.step(words, state)
            all_logits.append(logits)
        return torch.stack(all_logits, 1)[sentences[:, 1:] != PAD]


# Finds a sentence's words from a decoder. It also gets the words said so far, to avoid repeats.
Search = Callable[[Step, State, Int[Tensor, "rows words"]], Int[Tensor, "rows steps"]]
# Says which paragraphs end here, from the latest plan and the sentences so far.
IsLast = Callable[[Plan, Paragraphs], Bool[Tensor, "batch"]]


def beam_of_two(step: Step, state: State, earlier: Tensor) -> Int[Tensor, "rows steps"]:
    return best_sentence(step, state, BeamConfig(width=2))


def predicts_stop(plan: Plan, so_far: Paragraphs) -> Bool[Tensor, "batch"]:
    return plan.stop > 0


class Generator(nn.Module):
    """G of Eq. 1. It is made of a RegionEncoder, a Planner and a WordRnn, or their like."""

    def __init__(self, encoder: nn.Module, planner: Any, word_rnn: WordRnn) -> None:
        super().__init__()
        self.encoder, self.planner, self.word_rnn = encoder, planner, word_rnn

    def encode(self, regions: RegionBatch) -> tuple[Tensor, PhraseWords]:
        """Returns what the two attentions look at: the v_j, and the phrases' words."""
        return self.encoder(regions), self.word_rnn.phrase_words(regions.phrases)

    def embed_sentences(self, ids: Int[Tensor, "*batch steps"]) -> Float[Tensor, "*batch embed"]:
        """The mean embedding of a sentence's known words, or zeros if it has none."""
        known = (ids > UNKNOWN)[..., None]  # the markers have the lowest ids
        return (self.word_rnn.embed(ids) * known).sum(-2) / known.sum(-2).clamp(min=1)

    def plan(self, regions: RegionBatch, paragraphs: Paragraphs) -> tuple[Plan, PhraseWords]:
        """Plans every sentence of known paragraphs, each from the sentences before it."""
        v, phrases = self.encode(regions)
        state, plans = self.planner.start(v, regions), []
        previous = F.pad(self.embed_sentences(paragraphs[:, :-1]), (0, 0, 1, 0))  # zeros first
        for embedding in previous.unbind(1):
            plan, state = self.planner.step(embedding, state)
            plans.append(plan)
        return Plan(*(torch.stack(parts, 1) for parts in zip(*plans, strict=True))), phrases

    def forward(
        self, regions: RegionBatch, paragraphs: Paragraphs
    ) -> tuple[Float[Tensor, "tokens vocabulary"], Plan]:
        """Eq. 1 by teacher forcing: the logits of each word and END in turn, and the plans."""
        plans, phrases = self.plan(regions, paragraphs)
        return self.word_rnn(plans, phrases, paragraphs), plans

    def losses(
        self, regions: RegionBatch, paragraphs: Paragraphs, complete: Bool[Tensor, "batch"]
    ) -> dict[str, Tensor]:
        logits, plans = self(regions, paragraphs)
        return {
            "reconstruction": reconstruction_loss(logits, paragraphs),
            "stop": stop_loss(plans.stop, paragraphs, complete),
        }

    @torch.no_grad()
    def write(
        self,
        regions: RegionBatch,
        search: Search = beam_of_two,
        is_last: IsLast = predicts_stop,
        max_sentences: int = MAX_SENTENCES,
        first: Int[Tensor, "batch steps"] | None = None,
    ) -> Paragraphs:
        """Section 4.1: plans a sentence, writes it, reads it, and goes on until STOP.

        `first` takes the place of the first sentence, to personalise the paragraph.
        """
        v, phrases = self.encode(regions)
        state = self.planner.start(v, regions)
        sentences = [torch.full((len(v), 1), PAD, device=v.device)]  # an empty one comes first
        going = torch.ones(len(v), dtype=torch.bool, device=v.device)  # not yet ended
        for number in range(max_sentences):
            plan, state = self.planner.step(self.embed_sentences(sentences[-1]), state)
            if number == 0 and first is not None:
                sentences.append(first)
                continue
            step, word_state = self.word_rnn.decoder(plan, phrases)
            word_state = tuple(part[going] for part in word_state)
            words = search(step, word_state, torch.cat(sentences, 1)[going])
            sentence = words.new_full((len(v), 1 + words.size(1)), PAD)  # an ended one gets padding
            sentence[going] = F.pad(words, (1, 0), value=START)
            sentences.append(sentence)
            going = going & ~is_last(plan, stack_sentences(sentences[1:]))
            if not going.any():
                break
        return stack_sentences(sentences[1:])


def reconstruction_loss(
    logits: Float[Tensor, "tokens vocabulary"], paragraphs: Paragraphs
) -> Float[Tensor, ""]:
    """Eq. 3: -log P of every word of a paragraph, summed, and averaged over the batch."""
    targets = paragraphs[..., 1:]
    return F.cross_entropy(logits, targets[targets != PAD], reduction="sum") / len(paragraphs)


def stop_loss(
    stop: Float[Tensor, "batch sentences"], paragraphs: Paragraphs, complete: Bool[Tensor, "batch"]
) -> Float[Tensor, ""]:
    """STOP is right at the last sentence only. A text that is not `complete` has no STOP loss."""
    present = paragraphs[..., 0] != PAD
    is_last = F.one_hot(present.sum(1) - 1, present.size(1)).float()
    losses = F.binary_cross_entropy_with_logits(stop, is_last, reduction="none")
    return losses[present & complete[:, None]].sum() / len(paragraphs)


def box_features(boxes: Float[Tensor, "*regions 4"]) -> Float[Tensor, "*regions 20"]:
    """A box's centre, its size, and sinusoids of its centre, each scaled to vary by about 1."""
    top_left, bottom_right = boxes.chunk(2, -1)
    centre, size = (top_left + bottom_right) / 2, (bottom_right - top_left).clamp(min=0.01)
    angles = (centre[..., None] * (torch.arange(1, 5, device=boxes.device) * math.pi)).flatten(-2)
    parts = [4 * centre - 2, 2 * size.log() + 2, 1.4 * angles.sin(), 1.4 * angles.cos()]
    return torch.cat(parts, -1)
