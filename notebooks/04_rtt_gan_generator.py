# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: kernelspec,jupytext,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 04 · RTT-GAN's generator: look, plan, write
#
# **How does a model know what it has already said, and where to look next?**
#
# TOMS wrote each sentence alone, from one vector for the whole picture. The *Recurrent
# Topic-Transition GAN* ([Liang et al., 2017](https://arxiv.org/abs/1703.07022)) writes a real
# paragraph: it reads its own last sentence, turns to a region, and writes the next. You will write
# its generator, train it, and draw where it looks. The "GAN" half, two networks that judge the
# text, is lesson 05.
#
# This builds on the regions of lesson 01, and on teacher forcing and beam search from lesson 03.
# Allow 2½ hours with the exercises; running takes two minutes. New terms are in the
# [glossary](../docs/glossary.md).

# %% tags=["install"]
import importlib.util
import subprocess
import sys

address = ""  # on Colab, or wherever the package is missing: its git URL, or its wheel
if not importlib.util.find_spec("paragen_lite"):
    assert address, "paragen_lite is not installed. Say in `address` where pip can get it."
    subprocess.run([sys.executable, "-m", "pip", "install", "--", address], check=True)

# %% tags=["parameters"]
dataset = "scenes"  # or the path of a data set of paragraphs or captions
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from tqdm import trange

from paragen_lite import load_captioner
from paragen_lite.course import photos, scores
from paragen_lite.course.kept import keep_generator
from paragen_lite.course.lesson import Lesson
from paragen_lite.course.loaders import ParagraphData
from paragen_lite.decoding import BeamConfig, best_sentence
from paragen_lite.plots import diagrams, pictures
from paragen_lite.plots.scores import score_rows

# %%
lesson = Lesson(dataset, profile, seeds, figures)
data, val = ParagraphData(lesson.inputs), lesson.inputs.split("val")[:200]
label = lesson.label + ", joined captions" * lesson.inputs.joined
lines = [pictures.heading("Given: regions, with these phrases")]
lines += [" · ".join(data.regions.phrases(val[0])[:8])]
lines += [pictures.heading("Wanted: a paragraph like this"), val[0].paragraphs[0]]
alt = "A picture, the phrases of its regions, and a paragraph about it."
lesson.show(pictures.gallery([(val[0].picture(), lines)]), alt=alt)

# %% [markdown]
# That is the task. Lesson 01 found the regions from the pixels alone. The first is always the whole
# picture, and each one's phrase is the nearest in a bank of phrases from the training texts. So the
# phrases are a network's guesses, and not the answers, though on scenes they are good guesses. (If
# a data set has no paragraphs, we join each picture's captions into one.)
#
# ## Why a hierarchy?
#
# We could hand the paragraph to lesson 03's NIC as one long sentence. But it would see the picture
# once, and have to remember it for forty words. So
# [Krause et al. (2017)](https://arxiv.org/abs/1611.06607) split the job in two. A **sentence RNN**
# takes one step for each sentence, and decides *what to say*. A **word RNN** takes one step for
# each word, and decides *how to say it*. RTT-GAN adds a third, the **paragraph RNN**, which
# remembers *what was said*, and two attentions. Each of these RNNs is an LSTM. Together they give
# the probability of word $i$ of sentence $t$, from the words before it, the earlier sentences
# $s_{1:t-1}$, and the regions $V$. A sentence's probability is the product of its words':
#
# $$P(s_t \mid s_{1:t-1}, V) = \prod_i P(w_{t,i} \mid w_{t,1:i-1},\, s_{1:t-1},\, V) \tag{1}$$

# %%
alt = "A loop: paragraph RNN, visual attention, sentence RNN, language attention, word RNN, and back."
lesson.show(diagrams.generator_diagram(), "rtt_generator_diagram", alt=alt, scenes_only=True)

# %% [markdown]
# One trip round the loop writes one sentence. The orange boxes are Krause's hierarchy, the blue
# ones are RTT-GAN's additions, and a dashed arrow carries a state from the step before. We call the
# paragraph RNN, visual attention and the sentence RNN together the **planner**. Equation numbers
# are now RTT-GAN's.
#
# ## What goes in
#
# The next two cells are given. The first repeats what lesson 03 used: the four marker tokens, and a
# decoder's `State`, a tuple of tensors that each have one row for each sentence being written.
# `Float[Tensor, "batch words"]` is a tensor whose two axes have those names; it is only a note.

# %% tags=["core"]
PAD, START, END, UNKNOWN = range(4)
MAX_SENTENCES = 6
State = tuple[Tensor, ...]
Step = Callable[[Int[Tensor, "rows"], State], tuple[Float[Tensor, "rows vocabulary"], State]]
Paragraphs = Int[Tensor, "batch sentences steps"]


def select_rows(state: State, rows: Int[Tensor, "rows"]) -> State:
    return tuple(part.index_select(0, rows) for part in state)


def stack_sentences(
    sentences: Sequence[Int[Tensor, "batch steps"]],
) -> Int[Tensor, "batch sentences steps"]:
    """Makes paragraphs of all first sentences, all second sentences, and so on."""
    return pad_sequence([sentence.T for sentence in sentences], True, PAD).permute(2, 0, 1)


# %% tags=["core"]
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


# %%
regions, paragraphs, _ = next(iter(data.train))
for name, tensor in {**regions._asdict(), "mask": regions.mask, "paragraphs": paragraphs}.items():
    print(f"{name:10} {tuple(tensor.shape)}")
print(data.config)

# %% [markdown]
# That is one training batch, and the widths that we train with. Pictures differ in their number of
# regions, and paragraphs in their number of sentences and words, so every such axis is padded with
# `PAD`, which is 0. **Each mean, softmax and loss in this lesson must leave the padding out.**
#
# We will try each part on a tiny batch. Its second picture has two regions and one of padding.
# Each sentence is `START` (1), its words, `END` (2) and padding; a missing sentence is all padding.

# %%
torch.manual_seed(0)
tiny = GeneratorConfig(region=6, embed=4, paragraph=3, sentence=7, word=5)
tiny_regions = RegionBatch(
    features=torch.randn(2, 3, 8),
    boxes=torch.tensor([0.1, 0.1, 0.6, 0.6]).expand(2, 3, 4),
    phrases=torch.tensor([[[4, 5], [6, 0], [7, 0]], [[8, 9], [4, 0], [0, 0]]]),
)
tiny_paragraphs = torch.tensor([
    [[1, 4, 5, 6, 2], [1, 7, 2, 0, 0]],
    [[1, 8, 9, 2, 0], [0, 0, 0, 0, 0]],
])
tiny_regions.mask


# %% [markdown]
# A region's feature says *what* it shows, and its box *where*. The encoder, which is given too,
# adds the two into one vector $v_j$ for each region $j$.
#
# > **We depart from the paper,** whose $v_j$ is a feature from the detector DenseCap, with no box.
# > Without one, "on the left" would be a guess. We also use LayerNorm where it has batch
# > normalisation, which it runs on batches of one.

# %% tags=["core"]
def box_features(boxes: Float[Tensor, "*regions 4"]) -> Float[Tensor, "*regions 20"]:
    """A box's centre, its size, and sinusoids of its centre, each scaled to vary by about 1."""
    top_left, bottom_right = boxes.chunk(2, -1)
    centre, size = (top_left + bottom_right) / 2, (bottom_right - top_left).clamp(min=0.01)
    angles = (centre[..., None] * (torch.arange(1, 5, device=boxes.device) * math.pi)).flatten(-2)
    parts = [4 * centre - 2, 2 * size.log() + 2, 1.4 * angles.sin(), 1.4 * angles.cos()]
    return torch.cat(parts, -1)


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


# %%
tiny_v = RegionEncoder(features=8, config=tiny)(tiny_regions)
tiny_v.shape

# %% [markdown]
# ## Attention: where do I look?
#
# One vector for the whole picture forgets *which* thing was red and which was a kite. **Attention**
# gives each sentence its own weighted mean of the regions instead. A **query** $q$ says what we are
# looking for. A linear layer $\beta$ brings it to the width of the $v_j$, a second one, $\alpha$,
# scores each $v_j$ against it, and a softmax turns the scores into weights that sum to 1.
#
# The paper says only that $\alpha$ is "a single linear layer". The obvious reading is a layer over
# $v_j$ and $\beta(q)$ joined end to end. Let us try that with two opposite queries, and then
# a layer over their element-wise product:

# %%
torch.manual_seed(0)
three, one_query = torch.randn(3, 4), 3 * torch.randn(4)  # three regions
on_joined, on_product = torch.randn(8), torch.randn(4)
for query in (one_query, -one_query):
    joined = (torch.cat([three, query.expand(3, 4)], dim=1) @ on_joined).softmax(0)
    product = ((three * query) @ on_product).softmax(0)
    print("joined:", joined.numpy().round(2), "  product:", product.numpy().round(2))


# %% [markdown]
# Joined, both queries give the *same* weights. The query adds one number to every region's score,
# and a softmax ignores that. Such a model would train without complaint, and look at the same place
# for every sentence. So we read the paper as a product, $\odot$:
#
# $$\text{score}_j = \alpha^\top \big(v_j \odot \beta(q)\big) \qquad a_j = \text{softmax}_j (\text{score}_j + \log \pi_j) \qquad f = \sum_j a_j v_j \tag{5}$$
#
# (The paper divides each score by the sum of all. Scores can be negative, so we use a softmax.)
#
# The **prior** $\pi_j$ is ours, and multiplies an item's odds. For now it is just the mask:
# $\log 1 = 0$ leaves a region alone, and $\log 0 = -\infty$ gives padding a weight of exactly 0.
# Language attention will use other values.
#
# ### Exercise 1 · Attention (10 minutes)
#
# Write `forward`. `values` holds the $v_j$, `self.alpha` is the vector $\alpha$, and `log_prior` is
# $\log \pi_j$. Return the pair $(f, a)$. The cell after each exercise checks it. If it is blank or
# wrong, the check says why, and the lesson goes on with the package's version.
#
# *Hint: `self.beta(query)[:, None]` has the shape (batch, 1, width), so it can multiply `values`.*

# %% tags=["exercise"]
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
        ### BEGIN SOLUTION
        scores = torch.einsum("bw,biw->bi", self.alpha * self.beta(query), values)
        weights = (scores + log_prior).softmax(1)
        return torch.einsum("bi,biw->bw", weights, values), weights
        ### END SOLUTION


# %% tags=["check"]
lesson.check("Attention", globals())

# %%
mean, weights = Attention(width=6, query=2)(tiny_v, torch.randn(2, 2), tiny_regions.mask.log())
weights.detach()


# %% [markdown]
# Each row sums to 1, and the second picture's padding has none of it.
#
# ## The planner: what have I said, and what comes next?
#
# Before sentence $t$, the planner is given $e_{t-1}$, the sentence before as one vector. It then
# takes four steps. Brackets join vectors end to end, in the order shown.
#
# | step | equation | layers |
# |---|---|---|
# | remember what was said | $h^P_t = \text{LSTM}(\text{norm}(e_{t-1}),\ h^P_{t-1})$ | `norm`, `paragraph_rnn` |
# | look, by Eq. 5 | $f^v_t,\ a_t = \text{attention}(v,\ q = [h^P_t,\ h^S_{t-1}],\ \log \pi = \log \text{mask})$ | `attention` |
# | choose a topic | $h^S_t = \text{LSTM}(f^v_t,\ h^S_{t-1})$ | `sentence_rnn` |
# | decide whether to stop | $\text{stop}_t = w^\top h^S_t + b$ | `stop` |
#
# $h^S_t$ is the sentence's **topic vector**. It is not one of LDA's topics, but any vector that
# training finds useful. **STOP** means "this sentence is the last", so that sentence is still
# written. The planner hands all this on as a `Plan`:

# %% tags=["core"]
class Plan(NamedTuple):
    """What one sentence is to be about."""

    topic: Float[Tensor, "*batch sentence"]  # h^S_t
    stop: Float[Tensor, "*batch"]  # the logit of STOP: this sentence is the last
    attention: Float[Tensor, "*batch regions"]  # the a_j of Eq. 5


# %% [markdown]
# ### Exercise 2 · One step of the planner (15 minutes)
#
# Write `step`, from the table. `previous` is $e_{t-1}$. Return the `Plan`, and the new state in the
# order that `start` gives it. The plan's `stop` is a logit, with no sigmoid, of shape (batch,).
#
# *Hint: an `nn.LSTMCell` carries a memory cell beside its hidden state, and is called as
# `h, c = rnn(x, (h, c))`.*

# %% tags=["exercise"]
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
        ### BEGIN SOLUTION
        h_p, c_p = self.paragraph_rnn(self.norm(previous), (h_p, c_p))
        log_prior = mask.log()  # 0 for a region, and -inf for padding
        f_v, a = self.attention(v, torch.cat([h_p, h_s], 1), log_prior)  # Eq. 5
        h_s, c_s = self.sentence_rnn(f_v, (h_s, c_s))
        return Plan(h_s, self.stop(h_s)[:, 0], a), (h_p, c_p, h_s, c_s, v, mask)
        ### END SOLUTION


# %% tags=["check"]
lesson.check("Planner", globals())

# %%
tiny_planner = Planner(tiny)
state = tiny_planner.start(tiny_v, tiny_regions)
for number in (1, 2):
    tiny_plan, state = tiny_planner.step(torch.randn(2, 4), state)
    print(f"sentence {number} looks at", tiny_plan.attention[0].detach().numpy().round(3))


# %% [markdown]
# Untrained, it looks about evenly at the first picture's three regions. The weights barely change
# from one sentence to the next. But they do change, and training can build on it.
#
# ## The word RNN: which word can I borrow?
#
# Each region comes with a phrase, such as "small red kite", and those are often just the words that
# a sentence needs. So before *every word*, the word RNN attends over the words of all the phrases.
# This is **language attention**. It is your `Attention` again, with weights of its own. Its values
# are the embeddings $u_k$ of the phrases' words, laid out in one row:

# %% tags=["core"]
class PhraseWords(NamedTuple):
    """The words of all of a picture's phrases in one row, which Eq. 6 attends over."""

    vectors: Float[Tensor, "batch words embed"]
    ids: Int[Tensor, "batch words"]
    region: Int[Tensor, "batch words"]  # the region j that each word came from


# %% [markdown]
# Its prior ties the two attentions together. A word of region $j$'s phrase gets $\pi_k = a_j$, so
# the words of the region that this sentence looks at start ahead. Let $\text{topic}$ be $h^S_t$,
# after the layer `self.topic`, which brings it to an embedding's width. Let $E$ be the table of
# word embeddings. To choose word $i$:
#
# | step | equation | layers |
# |---|---|---|
# | look at the phrases (Eq. 6) | $f^l_i = \text{attention}(u,\ q = [\text{topic},\ h^w_{i-1}],\ \log \pi_k = \log a_j)$ | `attention` |
# | read | $h^w_i = \text{LSTM}([\text{dropout}(E_{w_{i-1}}),\ \text{topic},\ f^l_i],\ h^w_{i-1})$ | `embed`, `dropout`, `lstm` |
# | guess the next word's embedding | $g_i = \text{output}(\text{dropout}(h^w_i))$ | `dropout`, `output` |
# | score every word against the guess | $\text{logits}_i = E\, g_i + b$ | `embed.weight`, `bias` |
#
# The last step uses $E$ again in place of a new matrix. This **weight tying** makes copying easy:
# to say a phrase's word, the model need only pass its embedding through.
#
# > **We depart from the paper** twice. It multiplies by $a_j$ *after* the softmax, which with its
# > 50 regions shrinks $f^l$ to about a fiftieth; our prior gives the same proportions at full size.
# > And its LSTM reads $f^l$ alone, so it would never know which word it has just written.
#
# ### Exercise 3 · Language attention, and the next word (30 minutes)
#
# There are three blanks.
#
# - In `start`, make `log_a`, of shape (batch, words). A phrase word of region $j$ gets
#   $\log(a_j + 10^{-9})$, and padding gets $-\infty$. The small number keeps the gradient finite.
# - `step` is the table's first two lines. The state's `topic` has been through `self.topic`
#   already. Return `self.logits(h_w, f_l)` for the new `h_w`, and the new state in the same order.
# - `logits` is its last two lines.
#
# `phrase_words` lays the phrases out in a row. `forward` is teacher forcing: it makes each sentence
# of the batch a row of its own, and calls your `step` for each word. You can pass over `decoder`,
# and the unused `f_l` of `logits`. They let the package swap in variants of this class.
#
# *Hint: `plan.attention.gather(1, phrases.region)` looks up each word's $a_j$. Your attention
# returns a pair, of which you need the first part. `self.embed.weight` is $E$, a row for each word.*

# %% tags=["exercise"]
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
        ### BEGIN SOLUTION
        # Eq. 6 multiplies by a_j after its softmax. We add log a_j before, so the weights sum to 1.
        log_a = (plan.attention.gather(1, phrases.region) + 1e-9).log()
        log_a = log_a.masked_fill(phrases.ids == PAD, -torch.inf)
        ### END SOLUTION
        zeros = self.bias.new_zeros(len(plan.topic), self.lstm.hidden_size)
        return zeros, zeros, self.topic(plan.topic), phrases.vectors, log_a  # h_w, c_w, ...

    def step(
        self, words: Int[Tensor, "rows"], state: State
    ) -> tuple[Float[Tensor, "rows vocabulary"], State]:
        """One factor of Eq. 1: returns the logits of the word after `words`, and the new state."""
        h_w, c_w, topic, phrase_vectors, log_a = state
        ### BEGIN SOLUTION
        f_l, _ = self.attention(phrase_vectors, torch.cat([topic, h_w], 1), log_a)  # Eq. 6
        # The paper's LSTM reads f_l alone. Ours is also told its last word, and the topic.
        inputs = torch.cat([self.dropout(self.embed(words)), topic, f_l], 1)
        h_w, c_w = self.lstm(inputs, (h_w, c_w))
        return self.logits(h_w, f_l), (h_w, c_w, topic, phrase_vectors, log_a)
        ### END SOLUTION

    def logits(self, h_w: Float[Tensor, "rows word"], f_l: Float[Tensor, "rows embed"]) -> Tensor:
        """The output layer. It shares the embeddings, so that a phrase's word is easy to copy.

        `f_l` is not used here: it is for `ShortcutWordRnn` in additions.py.
        """
        ### BEGIN SOLUTION
        return F.linear(self.output(self.dropout(h_w)), self.embed.weight, self.bias)
        ### END SOLUTION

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


# %% tags=["check"]
lesson.check("WordRnn", globals())

# %%
tiny_rnn = WordRnn(vocabulary_size=10, config=tiny)
tiny_phrases = tiny_rnn.phrase_words(tiny_regions.phrases)
state = tiny_rnn.start(tiny_plan, tiny_phrases)
logits, state = tiny_rnn.step(torch.tensor([START, START]), state)
print("phrase words:", tiny_phrases.ids.tolist(), "  logits:", tuple(logits.shape))


# %% [markdown]
# `start` and `step` are the two calls that lesson 03's beam search needs, so a decoder can now
# write a sentence from a plan.
#
# ## Two losses
#
# We train by teacher forcing, now on two levels. Word $i$ of sentence $t$ is predicted from the
# *true* words before it, the *true* sentences before that, and the regions $V$. The paper calls
# this the **reconstruction loss**:
#
# $$\mathcal{L}^c = -\sum_{t} \sum_{i} \log P(w_{t,i} \mid w_{t,1:i-1},\, s_{1:t-1},\, V) \tag{3}$$
#
# ### Exercise 4 · The reconstruction loss (5 minutes)
#
# The targets are each sentence without its `START`. `logits` has one row for each target that is
# not `PAD`, in reading order: paragraph by paragraph, and sentence by sentence. Return Eq. 3,
# summed over the batch and divided by the number of paragraphs.
#
# *Hint: indexing with a mask, as in `x[x != PAD]`, gives a flat tensor in just that order.*

# %% tags=["exercise"]
def reconstruction_loss(
    logits: Float[Tensor, "tokens vocabulary"], paragraphs: Paragraphs
) -> Float[Tensor, ""]:
    """Eq. 3: -log P of every word of a paragraph, summed, and averaged over the batch."""
    ### BEGIN SOLUTION
    targets = paragraphs[..., 1:]
    return F.cross_entropy(logits, targets[targets != PAD], reduction="sum") / len(paragraphs)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("reconstruction_loss", globals())


# %% [markdown]
# STOP is a yes-or-no question at each sentence. For a paragraph of three sentences, in a batch that
# is padded to five, the right answers are no, no, yes, and then nothing is asked.
#
# ### Exercise 5 · Learning when to stop (10 minutes)
#
# `stop` has a logit for each place of a sentence. Return the binary cross-entropies of the
# sentences that are there, summed, and divided by the number of paragraphs. A paragraph whose
# `complete` is False adds nothing to the sum, but still counts in that number. (In this lesson all
# are complete. Lesson 05 trains on single captions, which must not teach "stop after one".)
#
# *Hint: a sentence is there if its first token is not `PAD`. Build the targets, and give
# `F.binary_cross_entropy_with_logits` the argument `reduction="none"`.*

# %% tags=["exercise"]
def stop_loss(
    stop: Float[Tensor, "batch sentences"], paragraphs: Paragraphs, complete: Bool[Tensor, "batch"]
) -> Float[Tensor, ""]:
    """STOP is right at the last sentence only. A text that is not `complete` has no STOP loss."""
    ### BEGIN SOLUTION
    present = paragraphs[..., 0] != PAD
    is_last = F.one_hot(present.sum(1) - 1, present.size(1)).float()
    losses = F.binary_cross_entropy_with_logits(stop, is_last, reduction="none")
    return losses[present & complete[:, None]].sum() / len(paragraphs)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("stop_loss", globals())

# %% [markdown]
# ## The generator: closing the loop
#
# One link is missing: the planner's $e_{t-1}$. It is simply the mean of the embeddings of the words
# of sentence $t-1$, and zeros before the first sentence.
#
# In training, every sentence is known, so `plan` can make all the plans first. Then all sentences
# of the batch go through the word RNN *together*. Writing is another matter, and has the next
# section. For now, run the cell below without reading it, and pass over `write`.

# %% tags=["core"]
Search = Callable[[Step, State, Int[Tensor, "rows words"]], Int[Tensor, "rows steps"]]
IsLast = Callable[[Plan, Paragraphs], Bool[Tensor, "batch"]]


def beam_of_two(step: Step, state: State, earlier: Tensor) -> Int[Tensor, "rows steps"]:
    return best_sentence(step, state, BeamConfig(width=2))


def predicts_stop(plan: Plan, so_far: Paragraphs) -> Bool[Tensor, "batch"]:
    return plan.stop > 0


# %% [markdown]
# ### Exercise 6 · Reading the last sentence, and planning the next (20 minutes)
#
# There are two blanks.
#
# - `embed_sentences` returns the mean of `self.word_rnn.embed` over each sentence's words. The
#   markers, which are the tokens up to and including `UNKNOWN`, do not count. A sentence with no
#   other token gives zeros. `ids` may have any number of axes before its last.
# - In `plan`, call the planner once for each place of a sentence, also the padded ones, and append
#   each `Plan` to `plans`. The first call gets zeros, and each later one the sentence before it.
#
# *Hint: `clamp(min=1)` on a count avoids 0 / 0. And sentence $t$ must never be planned from itself:
# the loss would fall fast, and the model could not write.*

# %% tags=["exercise"]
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
        ### BEGIN SOLUTION
        known = (ids > UNKNOWN)[..., None]  # the markers have the lowest ids
        return (self.word_rnn.embed(ids) * known).sum(-2) / known.sum(-2).clamp(min=1)
        ### END SOLUTION

    def plan(self, regions: RegionBatch, paragraphs: Paragraphs) -> tuple[Plan, PhraseWords]:
        """Plans every sentence of known paragraphs, each from the sentences before it."""
        v, phrases = self.encode(regions)
        state, plans = self.planner.start(v, regions), []
        ### BEGIN SOLUTION
        previous = F.pad(self.embed_sentences(paragraphs[:, :-1]), (0, 0, 1, 0))  # zeros first
        for embedding in previous.unbind(1):
            plan, state = self.planner.step(embedding, state)
            plans.append(plan)
        ### END SOLUTION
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


# %% tags=["check"]
lesson.check("Generator", globals())

# %%
tiny_generator = Generator(RegionEncoder(8, tiny), tiny_planner, tiny_rnn)
losses = tiny_generator.losses(tiny_regions, tiny_paragraphs, torch.tensor([True, True]))
print({name: round(loss.item(), 1) for name, loss in losses.items()})
print(f"blind guessing: {4.5 * math.log(10):.1f} and {1.5 * math.log(2):.1f}")


# %% [markdown]
# Always check an untrained model against blind guessing. These paragraphs have 4.5 targets on
# average, each one of 10 tokens, and 1.5 yes-or-no questions. The losses are close to that.
#
# ## Writing a paragraph
#
# Without a teacher, the loop of the diagram is a real loop: plan, write, read, and plan again.
# `best_sentence(step, state, BeamConfig(width=2))` is lesson 03's beam search, with the paper's
# width. It returns the best sentence's words and `END`, as a tensor of shape (1, steps).
#
# ### Exercise 7 · Plan, write, read (15 minutes)
#
# `regions` is a batch of one picture. Write the loop. Each sentence is planned, searched for with
# the word RNN's `start` and `step`, and appended to `paragraph` as a list of ints. The paragraph
# ends after a sentence whose STOP logit is above 0, or after `max_sentences`.
#
# *Hint: two states are at work. The planner's lasts for the whole paragraph, and the word RNN's
# starts anew for each sentence. `generator.embed_sentences` gives the next `previous`.*

# %% tags=["exercise"]
@torch.no_grad()
def write_paragraph(
    generator: Generator, regions: RegionBatch, max_sentences: int = MAX_SENTENCES
) -> list[list[int]]:
    """One picture's paragraph: each sentence's tokens, as `best_sentence` found them."""
    planner, word_rnn, paragraph = generator.planner, generator.word_rnn, []
    v, phrases = generator.encode(regions)
    state, previous = planner.start(v, regions), torch.zeros(1, word_rnn.embed.embedding_dim)
    ### BEGIN SOLUTION
    for _ in range(max_sentences):
        plan, state = planner.step(previous, state)
        words = best_sentence(word_rnn.step, word_rnn.start(plan, phrases), BeamConfig(width=2))
        paragraph.append(words[0].tolist())
        if plan.stop > 0:
            break
        previous = generator.embed_sentences(words)
    ### END SOLUTION
    return paragraph


# %% tags=["check"]
lesson.check("write_paragraph", globals())


# %% [markdown]
# The generator's own `write` is this loop for a whole batch, in which some paragraphs have ended
# while others go on. It also lets its caller replace the two decisions: a `Search` finds a
# sentence, and an `IsLast` says when to stop. Both are told the paragraph so far. The defaults, in
# the cell that you passed over, ignore that. Lesson 09 will use it to forbid repeats.
#
# ## Training
#
# The loop is lesson 03's, unchanged: batch, loss, backward, step.
#
# > **We depart from the paper** in size and optimiser, so that this takes under a minute. Its
# > widths are the defaults of `GeneratorConfig`, and it uses RMSprop and no dropout. Our batches
# > also have whitened features, as in lesson 03.

# %% tags=["core"]
def train(model: nn.Module, losses: Callable, data: Any) -> pd.DataFrame:
    """Minimises the sum of `losses(model, batch)`. Returns their means, epoch by epoch."""
    config, history = data.training, []
    steps = config.epochs * len(data.train)
    optimizer = torch.optim.AdamW(
        model.to(data.device).parameters(), config.learning_rate, weight_decay=config.weight_decay
    )
    # The learning rate rises for a tenth of the steps, and then falls to 0.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(10 * (step + 1) / steps, 1 - step / steps)
    )
    for epoch in trange(1, config.epochs + 1, desc="epochs"):
        for split, batches in (("train", data.train), ("validation", data.val)):
            model.train(split == "train")  # dropout is for training only
            for batch in batches:
                with torch.set_grad_enabled(model.training):
                    parts = losses(model, batch)
                if model.training:
                    optimizer.zero_grad()
                    torch.stack([*parts.values()]).sum().backward()
                    nn.utils.clip_grad_norm_(model.parameters(), 10)
                    optimizer.step()
                    schedule.step()
                values = {name: loss.item() for name, loss in parts.items()}
                history.append({"epoch": epoch, "split": split, **values})
    model.cpu()
    return pd.DataFrame(history).groupby(["epoch", "split"], as_index=False).mean()


# %%
def new_generator():
    torch.manual_seed(0)
    encoder, planner = RegionEncoder(data.features, data.config), Planner(data.config)
    word_rnn = WordRnn(len(data.vocabulary), data.config)
    word_rnn.bias.data = data.log_frequencies.clone()  # it knows how common each word is
    return Generator(encoder, planner, word_rnn)


lesson.whose_code()
generator = new_generator()
history = train(generator, lambda model, batch: model.losses(*batch), data)
keep_generator(generator, data)  # lesson 09 goes on from these weights

# %%
figure, axes = plt.subplots(1, 2, figsize=(8.5, 2.9))
for ax, name in zip(axes, ("reconstruction", "stop"), strict=True):
    sns.lineplot(history, x="epoch", y=name, hue="split", marker="o", ax=ax)
    ax.set(title=f"{name} loss", ylabel="nats a paragraph")
figure.suptitle(f"Training the generator ({label})")
lesson.show(figure, "rtt_generator_loss", alt="Both losses fall steeply, and then level off.")

# %% [markdown]
# Both losses fall, on the validation pictures too. They level off well above 0, and must: a scene
# has many true paragraphs, and nothing in the picture says which one its writer chose.
#
# ## What it writes
#
# These are the first validation pictures, not a selection. On scenes, a sentence is red if any fact
# in it is false, or if it is outside the scenes' grammar, which is all that the checker can read.

# %%
seen = data.inputs(val)
written = generator.write(seen)
texts = data.spell(written)
mine = [write_paragraph(generator, data.inputs([example])) for example in val[:4]]
mine = [[data.vocabulary.decode(tokens) for tokens in paragraph] for paragraph in mine]
rows = [(e.picture(), [pictures.checked(own, e)]) for e, own in zip(val, mine, strict=False)]
alt = "Four pictures, each with the generator's paragraph. A false sentence is red."
lesson.show(pictures.gallery(rows), "rtt_generator_examples", alt=alt, scenes_only=True)
print("The batched `write` gives the same:", mine == texts[:4])
if lesson.data.drawn:
    print(f"{scores.share_true(texts, val):.0%} of the sentences about {len(val)} pictures are wholly true.")

# %% [markdown]
# These are paragraphs: they open with the setting, bring in a thing with "a", and come back to it
# with "the" or "it". About three sentences in four are wholly true. Not every thing is told, and
# now and then one is brought in twice. The training paragraphs leave things out too, since none has
# more than six sentences, which is also the paper's limit in writing.
#
# ## Where it looks
#
# This is the paper's Figure 4. We give the written paragraphs back to your `plan`, and so get the
# weights $a_j$ with which each sentence was written. Each panel has the two boxes with most
# weight, the first in blue. A frame round the whole picture is region 0.

# %%
my_picture = 0  # try others

with torch.no_grad():
    plans, phrases = generator.plan(seen, written)
titles = [textwrap.fill(sentence, 36) for sentence in texts[my_picture]]
axes = pictures.panels([val[my_picture].picture()] * len(titles), titles, in_a_row=3)
for ax, weights in zip(axes, plans.attention[my_picture], strict=False):
    most = weights.topk(min(2, len(weights)))
    pictures.draw_boxes(ax, seen.boxes[my_picture, most.indices], [f"{a:.0%}" for a in most.values])
alt = "One picture, once for each sentence. The most attended box moves from thing to thing."
lesson.show(plt.gcf(), "rtt_figure4", alt=alt, scenes_only=True)

# %% [markdown]
# The blue box moves on from sentence to sentence, mostly to the thing that is being described. Nobody
# told the model which box goes with which sentence: looking there just made the words easier to
# predict. But such figures always convince, since we see what we hope to. On scenes we can count
# how often the most attended box is on the sentence's subject:

# %%
if lesson.data.drawn:
    print(scores.attention_on_things(texts, val, seen, plans.attention))

# %% [markdown]
# That is several times what a box drawn at random gets, so the figure did not deceive us.
#
# Now language attention, for one sentence. `step` drops its weights, so we catch them with a
# *hook*, a function that PyTorch calls whenever a module has run.

# %%
number = min(1, len(texts[my_picture]) - 1)  # the second sentence
tokens = [token for token in written[my_picture, number].tolist() if token != PAD]
rnn, caught = generator.word_rnn, []
state = rnn.start(Plan(*(part[:, number] for part in plans)), phrases)
with torch.no_grad(), rnn.attention.register_forward_hook(lambda *call: caught.append(call[2][1])):
    for token in tokens[:-1]:
        _, state = rnn.step(torch.full((len(val),), token), state)

across = data.vocabulary.spell(phrases.ids[my_picture].tolist())[:24]
down = [data.vocabulary.words[token] for token in tokens[1:]]
weights = torch.stack(caught)[:, my_picture, : len(across)]
figure, ax = plt.subplots(figsize=(7.5, 3.4))
sns.heatmap(pd.DataFrame(weights, down, across), vmin=0, vmax=1, cmap="Blues", lw=0.5, ax=ax)
ax.set(xlabel="word of a phrase", ylabel="word being chosen", title=f"Eq. 6's weights ({label})")
ax.tick_params(axis="y", rotation=0)
alt = "A heat map. The weight stays within one region's phrase, and moves from word to word."
lesson.show(figure, "rtt_language_attention", alt=alt, scenes_only=True)

# %% [markdown]
# Nearly all the weight stays within the phrase of the region that this sentence looks at. That is
# the prior at work, and it leaves only two or three words to choose from. Do not expect a neat
# diagonal: the weights must go somewhere even for "a" or "is", and the LSTM can keep what it read
# for later. Nor need a word be copied as it stands; "airplane" may become "plane".
#
# ## You write the first sentence
#
# The paragraph RNN does not care who wrote the sentence that it reads. So we can give it one, and
# let the model go on. The paper calls this a *personalised* paragraph (its Figure 6).

# %%
opening = val[my_picture].paragraphs[0].split(". ")[-1]  # or any sentence of your own

first = torch.tensor([[START, *data.vocabulary.encode(opening), END]])
((_, *rest),) = data.spell(generator.write(seen.select([my_picture]), first=first))
lines = [pictures.heading("By itself"), pictures.checked(texts[my_picture], val[my_picture])]
lines += [pictures.heading("Given its first sentence")]
lines += [pictures.checked([opening, *rest], val[my_picture])]
alt = "One picture with two paragraphs, of which the second goes on from a given sentence."
figure = pictures.gallery([(val[my_picture].picture(), lines)])
lesson.show(figure, "rtt_figure6", alt=alt, scenes_only=True)

# %% [markdown]
# The rest of the paragraph changes, so the planner does read what it is given. But it may say your
# sentence again, since all that it gets is a mean of word embeddings. And on scenes, every training
# paragraph opens with the setting, so any other opening is new to it.
#
# ## Where it fails
#
# On scenes, the checker can sort the facts by their kind:

# %%
if lesson.data.drawn:
    print(scores.facts_by_kind(texts, val).round(1))


# %% [markdown]
# What a single region shows is nearly always right: that a thing is there, its size, and its side.
# The rest fails for reasons that you can find in your code. A *relation*, such as "left of", needs
# two regions at once, and a sentence has one $f^v_t$. A *count* is hidden by a weighted mean. And a
# *colour* is guessed when the phrase has none, as in "big airplane", or when attention has already
# left the thing that "it" means.
#
# ## What do the phrases buy?
#
# An **ablation** takes one part away, and trains again. We replace every word of every phrase with
# `UNKNOWN`, so that there is nothing to copy, and leave all else as it is. This comparison is on the
# test split, which nothing so far has touched.

# %%
def no_phrases(regions):
    return regions._replace(phrases=regions.phrases.clamp(max=UNKNOWN))


ablated = new_generator()
train(ablated, lambda model, batch: model.losses(no_phrases(batch[0]), *batch[1:]), data)

test = lesson.inputs.split("test")
unseen = data.inputs(test)
both = {"Both attentions": data.spell(generator.write(unseen))}
both["Both attentions (no phrases)"] = data.spell(ablated.write(no_phrases(unseen)))
summary = scores.compare(both, test)
lesson.save(summary, "rtt_phrases_intervals")
figure = score_rows(summary, ["true_sentences", "CIDEr"], f"Test split ({label})")
lesson.show(figure, "rtt_phrases", alt="Bars: without phrases, true sentences and CIDEr both fall.")

# %% [markdown]
# On scenes, the phrases matter a great deal: without them, about half of the sentences or more are
# false. The gap is far wider than in the paper, partly because our training is short. With words to
# copy, the model need not first learn to read the features. Lesson 07 takes other parts away.
#
# ## On real photos
#
# Your model knows drawn scenes only. The package ships this same generator, wider and with a few
# additions of ours. It learned from the text of 4,600 real paragraphs (lesson 07 tells how), and
# then from 1,900 photos. It leaves out a later sentence if no region is like its nouns. The first
# use downloads 1 GB, for the networks that find a photo's regions.

# %%
if found := photos.sample_regions():
    by_shipped = load_captioner("rtt-gan").write(found, photos.SAMPLES)
    rows = [(e.picture(), [" ".join(own)]) for e, own in zip(photos.SAMPLES, by_shipped, strict=True)]
    alt = "An astronaut, a cup of coffee and a cat, each with a fluent and partly false paragraph."
    lesson.show(pictures.gallery(rows), alt=alt)
    print(photos.CREDITS)

# %% [markdown]
# It writes a first sentence on the whole, and then what details pass the check, which may be none.
# Much is false. The astronaut is a woman, with nothing on her head; there is no fork, and no tail
# shows. The model knows what *kind* of scene it sees, and fills in what is usually said of that
# kind. That is called **hallucination**. On photos no checker paints it red, so always read the
# text beside the picture. Lesson 10 measures it, and builds a model that is far truer.
#
# ## What to remember
#
# - A hierarchy splits *what to say next* from *how to say it*. The paragraph RNN closes the loop,
#   and STOP ends it.
# - Attention needs the query and the item to *interact*. Test that its weights change with the
#   query.
# - Visual attention picks regions once a sentence. Language attention picks their phrases' words
#   once a word, and that copying makes a short training far truer.
# - An attention figure is an anecdote. Count, and compare with chance.
#
# ## Questions
#
# <details><summary>1. Why not hide padding by setting its score to 0?</summary>
#
# A softmax turns 0 into $e^0 = 1$, as much as an average region gets. The padding would take a
# share of the weight, and a picture's paragraph would depend on which pictures share its batch.
#
# </details>
#
# <details><summary>2. "The dog is left of the car", or "the car is left of the dog": can the planner tell which it wrote?</summary>
#
# Not from $e_{t-1}$: both have the same words, and so the same mean. It can only remember which
# region it looked at, through $h^S_{t-1}$.
#
# </details>
#
# <details><summary>3. In training, all sentences of a paragraph go through the word RNN at once. Why not in writing?</summary>
#
# The plan for sentence $t$ needs sentence $t-1$. In training that is the true one, which is known
# from the start. In writing, it must first be written.
#
# </details>
#
# <details><summary>4. Why is it hard for this model to count?</summary>
#
# Attention's weights sum to 1, so it returns a *mean*. The mean of two kites looks like that of
# three. A sum, with a sigmoid for each region in place of the softmax, would keep the number.
#
# </details>
#
# ## Further reading
#
# - [Liang et al. (2017)](https://arxiv.org/abs/1703.07022), section 3.2: the generator.
# - [Krause et al. (2017)](https://arxiv.org/abs/1611.06607): the hierarchy, and the data set.
# - [Xu et al. (2015)](https://arxiv.org/abs/1502.03044): attention comes to captioning.
# - [Vaswani et al. (2017)](https://arxiv.org/abs/1706.03762): a query, a product and a masked
#   softmax are also the heart of the Transformer.
# - The course's [bibliography](../docs/bibliography.md).
