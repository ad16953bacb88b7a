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
# # 03 · TOMS: one sentence for each topic
#
# **How do we get a captioner to say something new in its second sentence?**
#
# You will write and train two captioners. The first is the classic one, NIC, whose runners-up all
# sound alike. The second is TOMS, *Topic-Oriented Multi-Sentence* captioning
# ([Mao et al., 2018](https://www.ijcai.org/proceedings/2018/0592.pdf)), which picks a topic for each
# sentence. Then we test the paper's claim that it covers more of a picture.
#
# This builds on the metrics of lesson 00, the whole-picture feature of lesson 01, and the topics of
# lesson 02. Allow 2½ hours with the exercises; running takes two minutes. New terms are in the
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
dataset = "scenes"  # or the path of a data set, such as Flickr8k's folder
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import trange

from paragen_lite import load_captioner
from paragen_lite.batches import pad_sentences
from paragen_lite.course import photos, scores
from paragen_lite.course.lesson import Lesson
from paragen_lite.course.loaders import CaptionData
from paragen_lite.plots import diagrams, pictures
from paragen_lite.plots.scores import score_rows
from paragen_lite.plots.theme import MODEL_COLOURS
from paragen_lite.text import Vocabulary
from paragen_lite.toms.model import TopicEmbedding

# %%
lesson = Lesson(dataset, profile, seeds, figures)
data = CaptionData(lesson.inputs)
val = data.regions.dataset.split("val")[:100]
lines = [pictures.heading("Its sentences, each written alone"), *val[0].sentences]
alt = "A picture with several captions, each of which tells another part of it."
lesson.show(pictures.gallery([(val[0].picture(), lines)]), alt=alt)

# %% [markdown]
# Unless you named a data set, this is one of the drawn *scenes*, for which a checker knows what is
# true. No one caption tells the whole picture. A model learns from them one at a time, and we want
# it to write several that differ as these do. Here is the map for the lesson:

# %%
alt = "An LSTM reads the picture and the words. Three gates fuse it with a topic, for the next word."
lesson.show(diagrams.toms_diagram(), "toms_diagram", alt=alt, scenes_only=True)

# %% [markdown]
# The orange boxes alone, with the LSTM leading straight to the next word, are NIC. TOMS adds the
# blue ones. Equation numbers are the TOMS paper's.
#
# ## NIC: a language model that has seen a picture
#
# A sentence is a row of **tokens**: `START`, a number for each word, `END`, and then `PAD` up to
# the length of the longest in its batch. Its probability is the product of its tokens'
# probabilities, each given those before it and the picture $I$:
#
# $$\log p(S \mid I) = \sum_t \log p(w_t \mid w_0, \dots, w_{t-1}, I)$$
#
# The *Neural Image Caption* model ([Vinyals et al., 2015](https://arxiv.org/abs/1411.4555))
# computes this with an **LSTM**, a network that reads one vector at a time, and carries a *state*
# along. NIC's trick is to feed in the picture as if it were the first word. Let $x_0$ be the
# picture's feature, projected to the width of a word embedding, and $x_1, x_2, \dots$ the
# embeddings of `START` and the words:
#
# $$h_0 = \text{LSTM}(\text{zeros}, x_0) \qquad h_t = \text{LSTM}(h_{t-1}, x_t) \tag{2}$$
#
# So $h_0$ knows only the picture, and each later $h_t$, the *context*, knows the sentence so far as
# well. The next cell is given. `Float[Tensor, "batch features"]` is a tensor whose two axes have
# those names; it is only a note. A `State` is a flat tuple of tensors, each with one row for each
# sentence. An LSTM's has two for each layer: its output $h$, and a memory cell $c$, which Eq. 2
# leaves unsaid. At each step, its *gates* decide how much the cell takes in (i), forgets (f) and
# puts out (o); g is what it is offered.

# %% tags=["core"]
PAD, START, END, UNKNOWN = range(4)
Features = Float[Tensor, "batch features"]
Sentences = Int[Tensor, "batch steps"]
State = tuple[Tensor, ...]
Step = Callable[[Int[Tensor, "rows"], State], tuple[Float[Tensor, "rows vocabulary"], State]]


@dataclass(frozen=True)
class LstmConfig:
    """The defaults are those of section 4.2, which gives no rate for its dropout."""

    embed: int = 256
    hidden: int = 512
    layers: int = 2
    input_dropout: float = 0.5
    output_dropout: float = 0.5
    picture_dropout: float = 0.0


# %% [markdown]
# ### Exercise 1 · The picture as the first word (10 minutes)
#
# `step` is Eq. 2, once, and is given. There are two blanks.
#
# - `read_picture` makes $x_0$ with `self.project`, and takes one step from a state of zeros. That
#   state has `2 * self.config.layers` tensors, each of shape (batch, `self.config.hidden`).
#   Make them with `features.new_zeros`, so that they are on the same device as the features.
# - `unroll` takes one step for each of the `inputs`, and returns all the $h_t$.
#
# The cell after each exercise checks it. If it is blank or wrong, the check says why, and the
# lesson goes on with the package's version. After a change, run the exercise's cell and then its
# check again.
#
# *Hint: `inputs.unbind(1)` gives the steps one by one, and `torch.stack(..., 1)` joins them.*

# %% tags=["exercise"]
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
        ### BEGIN SOLUTION
        zeros = features.new_zeros(len(features), self.config.hidden)
        return self.step(self.project(features), (zeros, zeros) * self.config.layers)
        ### END SOLUTION

    def read_words(
        self, words: Int[Tensor, "batch steps"], state: State
    ) -> Float[Tensor, "batch steps hidden"]:
        """The later steps. Returns h_t for each."""
        return self.unroll(self.dropout(self.embed(words)), state)

    def unroll(
        self, inputs: Float[Tensor, "batch steps embed"], state: State
    ) -> Float[Tensor, "batch steps hidden"]:
        ### BEGIN SOLUTION
        outputs = []
        for x in inputs.unbind(1):
            h_t, state = self.step(x, state)
            outputs.append(h_t)
        return torch.stack(outputs, 1)
        ### END SOLUTION


# %% tags=["check"]
lesson.check("PictureLstm", globals())

# %% [markdown]
# Let us try it on two sentences, with a tiny LSTM and made-up features.

# %%
torch.manual_seed(0)
two = ["A dog runs fast.", "A kite."]
tiny_words = Vocabulary.build(two, least_count=1)
tiny_sentences = pad_sentences([tiny_words.encode(sentence) for sentence in two])
tiny_features = torch.randn(2, 6)
tiny_lstm = PictureLstm(6, len(tiny_words), LstmConfig(embed=4, hidden=7, layers=1))

h_0, state = tiny_lstm.read_picture(tiny_features)
print(tiny_sentences)
print("h_0:", tuple(h_0.shape), " h_t:", tuple(tiny_lstm.read_words(tiny_sentences, state).shape))

# %% [markdown]
# ### Teacher forcing
#
# In training, the model never reads its own words. At each step it is given the *true* token, and
# asked for the next. So the inputs and the targets are one sentence, shifted by one. That is
# **teacher forcing**: every input is known from the start, and an early mistake cannot spoil the
# rest.

# %%
for row in tiny_sentences:
    print("inputs ", [tiny_words.words[token] for token in row[:-1]])
    print("targets", [tiny_words.words[token] for token in row[1:]], end="\n\n")


# %% [markdown]
# At each step, the model gives a **logit** for every token of the vocabulary, and a softmax turns
# those into probabilities. The loss is $-\log p(S \mid I)$, which is the sum of the targets'
# cross-entropies.
#
# ### Exercise 2 · The loss of a sentence (5 minutes)
#
# Return the cross-entropies of all targets but `PAD`, summed, and divided by the number of
# sentences.
#
# *Hint: flatten the batch and the steps into one axis, and see the arguments `ignore_index` and
# `reduction` of `F.cross_entropy`.*

# %% tags=["exercise"]
def sentence_loss(
    logits: Float[Tensor, "batch steps vocabulary"], targets: Int[Tensor, "batch steps"]
) -> Float[Tensor, ""]:
    """-log p(S): a cross-entropy for each word, summed, and averaged over the batch."""
    ### BEGIN SOLUTION
    logits, words = logits.flatten(0, 1), targets.flatten()
    return F.cross_entropy(logits, words, ignore_index=PAD, reduction="sum") / len(targets)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("sentence_loss", globals())


# %% [markdown]
# NIC is now one linear layer away: $\text{logits}_t = W\, \text{dropout}(h_t) + b$. It is used in
# two ways. To *learn*, it reads whole sentences. To *write*, it must be asked for one token at a
# time, so every model of this course has the two methods `start` and `step`.
#
# ### Exercise 3 · NIC (20 minutes)
#
# - `__init__` keeps the LSTM as `self.lstm`, and makes the layers `self.dropout` and `self.output`.
#   The rate is `lstm.config.output_dropout`, and the vocabulary has `lstm.embed.num_embeddings`
#   tokens.
# - `losses` reads the picture, then the inputs, and scores the targets. Return
#   `{"sentence": the loss}`.
# - `start` returns the LSTM's state after the picture.
# - `step` gets each row's last token, and returns the next one's logits, and the new state.
#   Dropout is off in writing, so you can leave it out here.
#
# *Hint: `self.lstm` has `read_picture`, `read_words`, `embed` and `step`.*

# %% tags=["exercise"]
class Nic(nn.Module):
    """The Neural Image Caption model (Vinyals et al., 2015): the LSTM, and no topics."""

    def __init__(self, lstm: PictureLstm) -> None:
        super().__init__()
        ### BEGIN SOLUTION
        self.lstm = lstm
        self.dropout = nn.Dropout(lstm.config.output_dropout)
        self.output = nn.Linear(lstm.config.hidden, lstm.embed.num_embeddings)
        ### END SOLUTION

    def losses(self, features: Features, sentences: Sentences) -> dict[str, Tensor]:
        """Teacher forcing: each word is predicted from the true words before it."""
        ### BEGIN SOLUTION
        inputs, targets = sentences[:, :-1], sentences[:, 1:]
        _, state = self.lstm.read_picture(features)
        h_t = self.lstm.read_words(inputs, state)
        return {"sentence": sentence_loss(self.output(self.dropout(h_t)), targets)}
        ### END SOLUTION

    def start(self, features: Features) -> State:
        ### BEGIN SOLUTION
        return self.lstm.read_picture(features)[1]
        ### END SOLUTION

    def step(self, words: Int[Tensor, "rows"], state: State) -> tuple[Tensor, State]:
        ### BEGIN SOLUTION
        h_t, state = self.lstm.step(self.lstm.embed(words), state)
        return self.output(h_t), state
        ### END SOLUTION


# %% tags=["check"]
lesson.check("Nic", globals())

# %%
print(f"untrained {Nic(tiny_lstm).losses(tiny_features, tiny_sentences)['sentence']:.1f}")
print(f"blind guessing {4 * math.log(len(tiny_words)):.1f}")

# %% [markdown]
# Always check an untrained model against blind guessing. These sentences have four targets on
# average, and each should cost about the logarithm of the vocabulary's size. They do.
#
# ## Training
#
# `data.train` gives shuffled batches, as a `DataLoader` does. Here is one. (Its topic shares are
# for TOMS.)

# %%
batch = next(iter(data.train))
print({name: tuple(tensor.shape) for name, tensor in batch._asdict().items()})
print(data.lstm_config)
print(f"{data.training.epochs} epochs of {len(data.train)} batches,", end=" ")
print(f"learning rate {data.training.learning_rate}, weight decay {data.training.weight_decay}")


# %% [markdown]
# One loop will train every model that you build. After each epoch, it also measures the loss on
# validation pictures, from which it does not learn.
#
# > **We depart from the paper,** so that this takes half a minute. It has two LSTM layers of 512
# > units, and names no optimiser. And we *whiten* the features: a fixed linear map centres them,
# > and turns down the few directions that would drown the rest.
#
# ### Exercise 4 · The training step (5 minutes)
#
# `parts` is a dict of losses, such as NIC's `losses` returns. Take one step of the optimiser on
# their sum, and then one of the schedule. An LSTM's gradient can explode, so before the step, clip
# the norm of the model's gradients at 10.
#
# *Hint: `nn.utils.clip_grad_norm_`. And gradients add up until you clear them.*

# %% tags=["exercise"]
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
                    ### BEGIN SOLUTION
                    optimizer.zero_grad()
                    torch.stack([*parts.values()]).sum().backward()
                    nn.utils.clip_grad_norm_(model.parameters(), 10)
                    optimizer.step()
                    schedule.step()
                    ### END SOLUTION
                values = {name: loss.item() for name, loss in parts.items()}
                history.append({"epoch": epoch, "split": split, **values})
    model.cpu()
    return pd.DataFrame(history).groupby(["epoch", "split"], as_index=False).mean()


# %% tags=["check"]
lesson.check("train", globals())


# %%
def trained_nic(seed):
    torch.manual_seed(seed)
    model = Nic(PictureLstm(data.features, len(data.vocabulary), data.lstm_config))
    model.output.bias.data = data.log_frequencies.clone()  # it knows how common each word is
    return model, train(model, lambda own, batch: own.losses(batch.features, batch.sentences), data)


lesson.whose_code()
nic, nic_history = trained_nic(seed=0)
nic_history.pivot(index="split", columns="epoch", values="sentence").round(1)


# %% [markdown]
# The loss, in *nats* (natural logarithms), falls on the validation pictures too. But it measures
# teacher forcing, and in use there is no teacher: the model must build on its own words, mistakes
# and all. That gap is called **exposure bias**, and lesson 09 returns to it. It means that we must
# let the model write, and read the result. (On a small data set of your own, the validation loss
# will turn upwards. The model is then **overfitting**, and you should train for fewer epochs.)
#
# ## Beam search
#
# We could take the likeliest token at each step. But that **greedy** choice can lead into a dead
# end. **Beam search** keeps several beginnings, the *beam*. In each round it extends every one of
# them by a token, in all promising ways, and keeps the `width` likeliest of these candidates.
#
# ### Exercise 5 · Beam search (20 minutes)
#
# Write one round. An entry is `(tokens, score, state)`: a list of ints, the sum of their
# log-probabilities as a float, and the state in which the model has yet to read the last of them.
#
# 1. An entry that ends with `END` is a candidate as it is.
# 2. For any other, call `step` with its last token, as a tensor of shape (1,), and its state. The
#    logits have the shape (1, vocabulary). Each of the `width` likeliest tokens makes a candidate,
#    which carries the new state.
# 3. The new `beam` is the `width` candidates with the highest scores, best first.
#
# *Hint: `log_softmax`, `topk`, `tolist`, and `sorted` with a `key`.*

# %% tags=["exercise"]
@torch.no_grad()
def beam_search(
    step: Step, state: State, width: int, max_steps: int = 20
) -> list[tuple[list[int], float]]:
    """Returns one picture's best sentences, each with its log-probability, the likeliest first."""
    beam = [([START], 0.0, state)]  # each entry: its tokens, their log-probability, and its state
    for _ in range(max_steps):
        ### BEGIN SOLUTION
        candidates = []
        for tokens, score, state in beam:
            if tokens[-1] == END:
                candidates.append((tokens, score, state))
                continue
            logits, state = step(torch.tensor(tokens[-1:]), state)
            best = logits[0].log_softmax(0).topk(width)
            for token, log_p in zip(best.indices.tolist(), best.values.tolist(), strict=True):
                candidates.append(([*tokens, token], score + log_p, state))
        beam = sorted(candidates, key=lambda entry: entry[1], reverse=True)[:width]
        ### END SOLUTION
    return [(tokens, score) for tokens, score, _ in beam]


# %% tags=["check"]
lesson.check("beam_search", globals())

# %% [markdown]
# Take a toy model in which the next word depends only on the last:

# %%
toy = Vocabulary.build(["a the dog cat kite"], least_count=1)
follows = {"<start>": {"a": 0.6, "the": 0.4}, "the": {"dog": 0.9, "cat": 0.1}}
follows["a"] = {"dog": 0.3, "cat": 0.3, "kite": 0.4}
odds = torch.tensor([[follows.get(w, {"<end>": 1}).get(n, 0) for n in toy.words] for w in toy.words])

for width in (1, 2):
    found = beam_search(lambda last, state: (odds[last].log(), state), (), width)
    print(f"width {width}:", {toy.decode(tokens): round(math.exp(p), 2) for tokens, p in found})

# %% [markdown]
# A width of 1 is greedy: it takes "a" for its 0.6, and then has only weak choices. A width of 2
# keeps "the" alive, and finds a likelier sentence.
#
# The search ends with several sentences, so it is also the obvious way to get three from NIC. These
# are the first validation pictures. On scenes, a sentence is red if any fact in it is false, or
# if it is outside the scenes' grammar, which is all that the checker can read.

# %%
features = data.inputs(val)


def nic_sentences(row):
    found = beam_search(nic.step, nic.start(features[[row]]), width=3)
    return [data.vocabulary.decode(tokens) for tokens, _ in found]


by_nic = [nic_sentences(row) for row in range(len(val))]
rows = [(val[n].picture(), [pictures.checked([s], val[n]) for s in by_nic[n]]) for n in range(2)]
alt = "Two pictures, each with NIC's three best sentences, which are mostly alike."
lesson.show(pictures.gallery(rows), alt=alt)


# %% [markdown]
# You have a working captioner. But its three sentences are all about one thing, for the second
# likeliest sentence is usually the likeliest with a word or two changed. And they say little: every
# token lowers a sentence's probability, and an uncertain one lowers it most.
#
# ## TOMS: first choose a topic, then write
#
# Variety has to be asked for. TOMS gives each sentence a topic $z$, one of the $K$ that LDA found
# in lesson 02, and splits the job in two:
#
# $$\log p(S, z \mid I) = \underbrace{\log p(S \mid z, I)}_{\text{write on a topic}} + \underbrace{\log p(z \mid I)}_{\text{which topics suit this picture?}} \tag{1}$$
#
# ### The Fusion Gate Unit
#
# Three things should shape the next word: the context $h_t$, the picture $h_0$, and the topic's
# embedding $\hat z$, which is a weighted sum of its top words' embeddings (Eq. 4, your
# `TopicEmbedding` of lesson 02). The **Fusion Gate Unit** (FGU) puts each through a linear layer
# and a sigmoid $\sigma$, so that every number lies between 0 and 1:
#
# $$\tilde c_t = \sigma(W_c h_t + b_c) \qquad \tilde v = \sigma(W_v h_0 + b_v) \qquad \tilde z = \sigma(W_z \hat z + b_z) \tag{5, 6, 7}$$
#
# $$f_t = [\, \tilde z \odot \tilde v, \; \tilde c_t \,] \tag{8}$$
#
# The paper calls these three *gates* too. They lie outside the LSTM, and $\tilde c_t$ is the gated
# context, not the memory cell. $\odot$ multiplies element by element, and the brackets join two
# vectors end to end. For numbers between 0 and 1, a product is a soft AND. A topic about colours
# offers every colour, the picture offers all that it shows, and the product keeps what they have
# *in common*.
#
# > **We depart from the paper** in a detail. A sigmoid is flat, with a slope of 0.25 at best, and
# > that slows learning. So our linear layers multiply their input by a constant. $W$ could absorb
# > it, so you can treat a `ScaledLinear` as any `nn.Linear`.

# %% tags=["core"]
@dataclass(frozen=True)
class TomsConfig:
    """The two widths default to section 4.2's. The paper gives no value for the rest."""

    gate: int = 512  # the width of the image's and the topic's gates
    context: int = 1024  # the width of the context's gate
    top_words: int = 20  # N of Eq. 4: how many to take from LDA
    top_topics: int = 2  # n of Eq. 11, for training


class ScaledLinear(nn.Linear):
    """W (gain * x) + b. Read it as the paper's W x + b: W can absorb the gain, which is ours.

    It speeds up learning, which the sigmoid on every path to the next word would slow down.
    """

    def __init__(self, inputs: int, outputs: int, gain: float, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias)
        self.gain = gain

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(self.gain * inputs)


# %% [markdown]
# ### Exercise 6 · The FGU (5 minutes)
#
# `context` returns $\tilde c_t$, and `image` returns $\tilde v$. `common` gets $\tilde v$, which
# has been through its gate, and $\hat z$, which has not. It returns $\tilde z \odot \tilde v$.
#
# *Hint: each method uses one of the three layers.*

# %% tags=["exercise"]
class FusionGate(nn.Module):
    """The Fusion Gate Unit, Eq. 5-8. The fused vector f_t is [common(...), context(...)]."""

    def __init__(self, hidden: int, embed: int, config: TomsConfig) -> None:
        super().__init__()
        self.context_gate = ScaledLinear(hidden, config.context, gain=2)
        self.image_gate = ScaledLinear(hidden, config.gate, gain=2)
        self.topic_gate = ScaledLinear(embed, config.gate, gain=4)

    def context(self, h_t: Float[Tensor, "*batch hidden"]) -> Float[Tensor, "*batch context"]:
        ### BEGIN SOLUTION
        return self.context_gate(h_t).sigmoid()  # Eq. 5
        ### END SOLUTION

    def image(self, h_0: Float[Tensor, "batch hidden"]) -> Float[Tensor, "batch gate"]:
        ### BEGIN SOLUTION
        return self.image_gate(h_0).sigmoid()  # Eq. 6
        ### END SOLUTION

    def common(
        self, image: Float[Tensor, "batch gate"], topic: Float[Tensor, "batch embed"]
    ) -> Float[Tensor, "batch gate"]:
        """Keeps what the picture and the topic have in common."""
        ### BEGIN SOLUTION
        gated_topic = self.topic_gate(topic).sigmoid()  # Eq. 7
        return gated_topic * image  # the first half of Eq. 8
        ### END SOLUTION


# %% tags=["check"]
lesson.check("FusionGate", globals())

# %%
gate = FusionGate(hidden=7, embed=4, config=TomsConfig(gate=3, context=5))
with torch.no_grad():
    for shown in ([1.0, 1.0, 1.0], [1.0, 0.0, 0.5]):
        print(f"picture {shown}:", gate.common(torch.tensor([shown]), torch.ones(1, 4)))


# %% [markdown]
# The topic is the same in both lines. Where the picture's unit is 0, nothing of it gets through.
#
# ### A topic is a bias on the logits
#
# The next word comes from one more linear layer:
#
# $$p(w_{t+1} \mid w_0, \dots, w_t, \hat z, I) = \text{softmax}(W_f f_t + b_f) \tag{10}$$
#
# Now notice something that the paper does not point out. A linear layer on two joined vectors is
# the sum of two layers, one on each. So cut $W_f$ in two:
#
# $$W_f f_t + b_f = \underbrace{W_\text{common} (\tilde z \odot \tilde v)}_{\text{topic bias: it has no } t} + W_\text{context} \, \tilde c_t + b_f$$
#
# All that a topic does is add **one fixed bias** to each word's logit, the same at every step. It
# is never an input to the LSTM. So we compute that bias once a sentence, and never build $f_t$.
#
# A new picture comes with no topic. So a **topic classifier** learns to predict it, with a separate
# yes-or-no question for each of the $K$:
#
# $$p(z_k \mid I) = \sigma(\theta_k^\top \tilde v + b_k) \tag{9}$$
#
# | in the equations | in the class below |
# |---|---|
# | $h_0$ and $h_t$ | `self.lstm`, as in NIC |
# | $\tilde v$, which the code calls `image` | `self.fusion.image(h_0)` |
# | the topic bias | `self.topic_bias(image, topics)`, given |
# | $W_\text{context} \, \tilde c_t + b_f$, plus the topic bias | `self.word_logits(h_t, topic_bias)`, given |
# | $\theta_k^\top \tilde v + b_k$ | `self.classifier(image)` |
#
# The two given methods also subtract what a gate gives at rest, $\sigma(0) = 1/2$, or 1/4 for a
# product of two. $b_f$ could absorb that; like the gains, it only speeds up learning.
# `topic_probabilities` is for writing: it scales Eq. 9's answers into shares that sum to 1.
#
# ### Exercise 7 · TOMS (20 minutes)
#
# `topics` has a topic's number for each row.
#
# - `forward` is teacher forcing, and `words` are the inputs, already shifted. Return the words'
#   logits, and the topics' logits, without their sigmoid.
# - `start` returns the LSTM's state after the picture, with the topic bias as one more tensor at
#   the end of the tuple.
# - `step` is NIC's, but uses that bias, and hands it on in the new state.
#
# *Hint: in `forward`, $h_t$ has an axis of steps and the bias has none. `bias[:, None]` adds one.*

# %% tags=["exercise"]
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
        ### BEGIN SOLUTION
        h_0, state = self.lstm.read_picture(features)
        h_t = self.lstm.read_words(words, state)
        image = self.fusion.image(h_0)
        word_logits = self.word_logits(h_t, self.topic_bias(image, topics)[:, None])
        topic_logits = self.classifier(image)  # Eq. 9, before its sigmoid
        return word_logits, topic_logits
        ### END SOLUTION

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
        ### BEGIN SOLUTION
        h_0, state = self.lstm.read_picture(features)
        return *state, self.topic_bias(self.fusion.image(h_0), topics)
        ### END SOLUTION

    def step(
        self, words: Int[Tensor, "rows"], state: State
    ) -> tuple[Float[Tensor, "rows vocabulary"], State]:
        """One word of writing: returns the next word's logits, and the new state."""
        ### BEGIN SOLUTION
        lstm_state, topic_bias = state[:-1], state[-1]
        h_t, lstm_state = self.lstm.step(self.lstm.embed(words), lstm_state)
        return self.word_logits(h_t, topic_bias), (*lstm_state, topic_bias)
        ### END SOLUTION


# %% tags=["check"]
lesson.check("Toms", globals())

# %%
tiny_topics = TopicEmbedding([{"dog": 0.6, "runs": 0.3}, {"kite": 0.8, "fast": 0.1}], tiny_words)
tiny_toms = Toms(tiny_lstm, tiny_topics, TomsConfig(gate=3, context=5)).eval()
with torch.no_grad():
    on_0, _ = tiny_toms(tiny_features, tiny_sentences[:, :-1], torch.tensor([0, 0]))
    on_1, _ = tiny_toms(tiny_features, tiny_sentences[:, :-1], torch.tensor([1, 1]))
(on_1 - on_0)[0, :3].numpy().round(2)


# %% [markdown]
# That is what a change of topic does to the first sentence's logits, at three steps. The rows are
# equal: one bias, as we said.
#
# ### Which topic, in training?
#
# LDA gave each training sentence $d$ a share $\eta_k$ of each topic. Every time we meet the
# sentence, we draw *one* topic by those shares. It is both the $\hat z$ that the model is told, and
# the right answer for the classifier. With $1_k$ being 1 for the drawn topic and 0 for the others:
#
# $$p(1_k = 1 \mid d) = \eta_k \qquad \hat z = \sum_k 1_k \, \vec z_k \tag{11, 12}$$
#
# Only the `top` likeliest topics may be drawn, since a mixture's tail is noise.

# %% tags=["core"]
def sample_topics(shares: Float[Tensor, "batch topics"], top: int) -> Int[Tensor, "batch"]:
    """Eq. 11: draws each sentence's topic from its `top` likeliest, in proportion to LDA's η."""
    likeliest = shares.topk(min(top, shares.size(1)))
    return likeliest.indices.gather(1, torch.multinomial(likeliest.values, 1)).squeeze(1)


class Batch(NamedTuple):
    features: Float[Tensor, "batch features"]  # one vector for each whole picture
    sentences: Int[Tensor, "batch steps"]  # START, the words, END, and padding
    topic_shares: Float[Tensor, "batch topics"]  # η: LDA's p(z | d) of each sentence


# %%
eta = torch.tensor([0.6, 0.2, 0.12, 0.08])
sample_topics(eta.expand(1000, 4), top=2).bincount(minlength=4) / 1000


# %% [markdown]
# The last two topics never come up, and the shares 0.6 and 0.2 have become about 0.75 and 0.25.
#
# ### Exercise 8 · The classifier's loss (5 minutes)
#
# For each sentence, the answer to Eq. 9 is "yes" for the drawn topic and "no" for every other.
# Return all these binary cross-entropies, summed, and divided by the number of sentences.
#
# *Hint: `F.one_hot(topics, K)` makes the $1_k$, but as integers, and
# `F.binary_cross_entropy_with_logits` wants floats.*

# %% tags=["exercise"]
def topic_loss(
    logits: Float[Tensor, "batch topics"], topics: Int[Tensor, "batch"]
) -> Float[Tensor, ""]:
    """-log p(z | I): a yes-or-no loss for each topic, summed, and averaged over the batch."""
    ### BEGIN SOLUTION
    drawn = F.one_hot(topics, logits.size(1)).to(logits.dtype)  # the 1_k of Eq. 11
    return F.binary_cross_entropy_with_logits(logits, drawn, reduction="sum") / len(topics)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("topic_loss", globals())


# %% [markdown]
# ### Exercise 9 · TOMS's loss (5 minutes)
#
# Put Eq. 1 together. Draw the topics with `sample_topics`, run the model by teacher forcing, and
# return its two losses under the keys `"sentence"` and `"topic"`. The loop adds them up.
#
# *Hint: `batch.sentences` is not shifted yet.*

# %% tags=["exercise"]
def toms_losses(model: nn.Module, batch: Batch, top_topics: int) -> dict[str, Tensor]:
    """Eq. 1, negated: -log p(S | z, I) and -log p(z | I), for a topic that is drawn anew."""
    ### BEGIN SOLUTION
    topics = sample_topics(batch.topic_shares, top_topics)  # Eq. 11
    inputs, targets = batch.sentences[:, :-1], batch.sentences[:, 1:]
    word_logits, topic_logits = model(batch.features, inputs, topics)
    return {
        "sentence": sentence_loss(word_logits, targets),
        "topic": topic_loss(topic_logits, topics),
    }
    ### END SOLUTION


# %% tags=["check"]
lesson.check("toms_losses", globals())


# %% [markdown]
# TOMS gets the same loop, the same LSTM sizes and the same number of steps as NIC.

# %%
def trained_toms(seed):
    torch.manual_seed(seed)
    lstm = PictureLstm(data.features, len(data.vocabulary), data.lstm_config)
    model = Toms(lstm, TopicEmbedding(data.top_words, data.vocabulary), data.toms_config)
    model.output.bias.data = data.log_frequencies.clone()
    return model, train(model, lambda own, batch: toms_losses(own, batch, own.config.top_topics), data)


lesson.whose_code()
toms, toms_history = trained_toms(seed=0)

# %%
history = pd.concat([nic_history.assign(model="NIC"), toms_history.assign(model="TOMS")])
figure, ax = plt.subplots()
sns.lineplot(history, x="epoch", y="sentence", hue="model", style="split", palette=MODEL_COLOURS)
ax.set(ylabel="loss on the words (nats a sentence)", title=f"Training ({lesson.label})")
lesson.show(figure, "toms_training", alt="Both models' losses fall, and TOMS's ends below NIC's.")


# %% [markdown]
# TOMS ends lower, but that does not make it the better model: it is told each sentence's topic,
# which gives away some of the words. The fair test is free writing.
#
# ## What they write
#
# To describe a picture, we rank its topics by the classifier, and search for the best sentence on
# each. We take three, as for NIC. (The paper takes topics until their probabilities, scaled to sum
# to 1, pass a threshold, so that a rich picture gets more sentences.) This is its Figure 3.

# %%
def write_on(model, feature, topic):
    """The best sentence on this topic: its tokens, and its log p(S | z, I)."""
    return beam_search(model.step, model.start(feature[None], torch.tensor([topic])), width=3)[0]


likeliest = toms.topic_probabilities(features).topk(6)  # we will use the other three below
ranked = likeliest.indices.tolist()
best = [[write_on(toms, features[row], z) for z in topics] for row, topics in enumerate(ranked)]
by_toms = [[data.vocabulary.decode(tokens) for tokens, _ in own[:3]] for own in best]

rows = []
for example, beams, topics, sentences in zip(val[:3], by_nic, ranked, by_toms, strict=False):
    lines = [pictures.heading("NIC"), *(pictures.checked([s], example) for s in beams)]
    lines += [pictures.heading("TOMS")]
    for topic, sentence in zip(topics[:3], sentences, strict=True):
        about = f"(topic {topic}: {', '.join(list(data.top_words[topic])[:4])})"
        lines.append([*pictures.checked([sentence], example), *pictures.heading(about)])
    rows.append((example.picture(), lines))
alt = "Three pictures. NIC mostly tells the setting, and TOMS the things, often wrongly."
lesson.show(pictures.gallery(rows), "toms_figure3", alt=alt, scenes_only=True)
scores.truth_and_coverage({"NIC": by_nic, "TOMS": by_toms}, val)

# %% [markdown]
# The table is of 100 validation pictures, in percent. NIC mostly tells the setting, in three ways.
# TOMS talks of the things, and so covers more of what the references tell. But on scenes, only
# about half of either model's sentences are wholly true; three pictures can look far better or
# worse than that. NIC's near copies often contradict each other: it cannot be both sunny and
# rainy. TOMS's trouble is another, and we will track it down.
#
# ### One topic, several pictures
#
# This is the paper's Figure 4. Change the topic, and run the cell again.

# %%
my_topic = ranked[0][0]  # or any number below len(data.top_words)

beliefs = toms.topic_probabilities(features)[:, my_topic]
rows = []
for row in [*beliefs.topk(2).indices.tolist(), int(beliefs.argmin())]:
    sentence = data.vocabulary.decode(write_on(toms, features[row], my_topic)[0])
    note = pictures.heading(f"The classifier gives topic {my_topic} a share of {beliefs[row]:.1%}.")
    rows.append((val[row].picture(), [note, pictures.checked([sentence], val[row])]))
alt = "Sentences on one topic, for the two pictures that it suits best and the one it suits least."
lesson.show(pictures.gallery(rows), "toms_figure4", alt=alt, scenes_only=True)

# %% [markdown]
# Where the picture shows some of the topic's words, the sentence uses them: that is the FGU's AND.
# The last picture is the one that this topic suits least. The model has no way to decline, and
# writes just as fluently, of whatever comes to hand. So the choice of topics matters.
#
# And here is that topic's bias for the first picture, less the mean of all topics' biases. We skip
# the four markers, and stop at word 200, for the vocabulary has the commonest words first.

# %%
every_topic = torch.arange(len(data.top_words))
with torch.no_grad():
    *_, biases = toms.start(features[0].expand(len(every_topic), -1), every_topic)
pushes = pd.Series(biases[my_topic] - biases.mean(0), data.vocabulary.words)[4:200].nlargest(10)
figure, ax = plt.subplots(figsize=(6, 2.9))
sns.barplot(pushes, orient="h", color=MODEL_COLOURS["TOMS"], saturation=1)
ax.set(xlabel="added to the logit", ylabel="", title=f"Topic {my_topic}'s bias ({lesson.label})")
lesson.show(figure, "toms_topic_bias", alt="Bars for the ten words that the topic pushes most.")
print("LDA's top words:", *list(data.top_words[my_topic])[:10])

# %% [markdown]
# The bias has learned to push several of the topic's own words, among others. A bar of 2 multiplies
# its word's odds by $e^2 \approx 7$, at *every* step. It is up to the LSTM's sense of grammar to put
# that word in a sensible place.
#
# ## Where it fails, and a way round
#
# On scenes, the checker can sort TOMS's facts by their kind:

# %%
if lesson.data.drawn:
    print(scores.facts_by_kind(by_toms, val).round(1))

# %% [markdown]
# TOMS knows the setting, the weather, and *which* things are there. But it gets their colours
# and places wrong half of the time, or more.
# One vector for the whole picture holds "a kite", "purple" and "on the right", but hardly which
# goes with which. This is the **binding problem**, and lesson 04 mends it by looking at one region
# at a time.
#
# Until then, the model can at least keep quiet where it is unsure. A guess among several colours has a
# low probability, and your beam search has measured it. So, as an addition of ours, let us write on
# six topics, and keep the three different sentences with the highest $p(S, z \mid I)$ of Eq. 1.

# %%
surest = []
for own, shares in zip(best, likeliest.values.tolist(), strict=True):
    joint = Counter()  # two topics can lead to one sentence
    for (tokens, log_p), share in zip(own, shares, strict=True):
        joint[data.vocabulary.decode(tokens)] += math.exp(log_p) * share
    surest.append([sentence for sentence, _ in joint.most_common(3)])

rows = [(val[n].picture(), [pictures.checked([s], val[n]) for s in surest[n]]) for n in range(3)]
lesson.show(pictures.gallery(rows), alt="The same three pictures, with plainer, truer sentences.")
scores.truth_and_coverage({"NIC": by_nic, "TOMS": by_toms, "TOMS, its surest": surest}, val)

# %% [markdown]
# On scenes, most sentences are now true, so the model did know when it was guessing. The price is
# in the other column: a safe sentence says less, and most of the lead over NIC's coverage is gone.
# TOMS can say more than NIC, or say about as much more truly. You will meet this trade in every
# captioner.
#
# ## Does it cover more? The paper's Table 1
#
# Last of all, the test split. We hand your two models to the package, which searches a whole batch
# at once. Its beam is wider, gives long sentences a fairer chance, and lets only words
# such as "the" come twice in a sentence. So its numbers differ from those above: NIC's three best,
# above all, are even more alike. Both models get the same search, and write three sentences. "Beam
# order" means that the likeliest are taken, as in yours.

# %%
networks = {("NIC", 0): nic, ("TOMS", 0): toms}
for seed in lesson.seeds[1:]:
    networks |= {("NIC", seed): trained_nic(seed)[0], ("TOMS", seed): trained_toms(seed)[0]}
results, summary = scores.table1(networks, data)
lesson.save(results, "toms_table1")
lesson.save(summary, "toms_table1_intervals")

pair = ["NIC (beam order)", "TOMS (beam order)"]  # the other rows have decodings of lesson 07
title = f"Three sentences a picture, test split ({lesson.label})"
figure = score_rows(summary[summary["model"].isin(pair)], ["IC", "repetition", "truth"], title)
lesson.show(figure, "toms_coverage_gain", alt="Bars: TOMS covers more than NIC, and repeats less.")

# %% [markdown]
# The paper's claim holds. TOMS has far more Instance Coverage (IC), and repeats far fewer of its
# own three-word runs; the 95% confidence intervals are nowhere near each other. On scenes it pays
# in `truth`, the share of its single facts that are true: NIC says one safe thing three times, and
# that is rarely wrong. Lesson 07 makes NIC vary its sentences too, and then it is no truer.
#
# ## On real photos
#
# The package ships a TOMS that learned from 7,900 photos of Flickr8k and COCO. Its layers are wider,
# but they are your layers, so its weights fit into *your* classes. The first use downloads 1 GB,
# for the networks that turn a photo into features.

# %%
if found := photos.sample_regions():
    shipped = load_captioner("toms")
    words, config = shipped.vocabulary, shipped.config
    lstm = PictureLstm(config.features, len(words), config.lstm)
    mine = Toms(lstm, TopicEmbedding(config.topics, words), config.toms).eval()
    mine.load_state_dict({k: w for k, w in shipped.network.state_dict().items() if "whiten" not in k})

    seen, rows = shipped.network.lstm.whiten(found.whole_pictures(photos.SAMPLES)), []
    for example, feature in zip(photos.SAMPLES, seen, strict=True):
        topics = mine.topic_probabilities(feature[None])[0].topk(3).indices.tolist()
        sentences = [words.decode(write_on(mine, feature, z)[0]) for z in topics]
        rows.append((example.picture(), sentences))
    alt = "An astronaut, a cup of coffee and a cat, each with three sentences that are mostly false."
    lesson.show(pictures.gallery(rows), alt=alt)
    print(photos.CREDITS)

# %% [markdown]
# The sentences are fluent, and mostly false. The model finds the woman and the cat, and then puts
# them where its captions usually do. The coffee gets what it has seen most on tables, a plate of
# food. And where no topic fits the photo, two of them can lead to one and the same sentence.
# `<unknown>` stands for all rare words together, so it can be likelier than any one word. The
# package's search forbids it, and yours does not.
#
# On Flickr8k's own 1,000 test photos, the paper's claim holds too, though by less than on scenes.
# This is a *committed run*, one that we saved earlier, with the means of three seeds:

# %%
real = lesson.committed("toms_table1_intervals")
title = f"Three sentences a photo ({lesson.committed_label})"
figure = score_rows(real[real["model"].isin(pair)], ["IC", "repetition", "CIDEr"], title)
lesson.show(figure, alt="Bars: on Flickr8k, TOMS covers more and repeats less, with a little more CIDEr.")

# %% [markdown]
# TOMS covers more and repeats less. CIDEr, which scores each sentence alone, rises only a little:
# above all, the topics make the sentences *different*.
#
# ## What to remember
#
# - A captioner is a language model that saw the picture first. Train it by teacher forcing, and
#   judge it by what it writes without a teacher.
# - The runners-up of a beam are near copies of the winner. Variety has to be asked for.
# - TOMS asks with topics: a classifier picks them, and the FGU turns each, with the picture, into
#   one bias on the logits.
# - Saying more is a risk. Read coverage beside truth.
#
# ## Questions
#
# <details><summary>1. You forget to shift, and the targets equal the inputs. What do the loss and the sentences look like?</summary>
#
# The loss falls to almost 0, since the model need only copy its input. In writing, it copies
# `START` for ever. A loss that looks too good usually means that the answer has leaked.
#
# </details>
#
# <details><summary>2. Why does a finished sentence stay in the beam?</summary>
#
# It may be the best. The others lose probability with every further token, and it does not, so it
# can overtake them. That is also why the search favours short sentences.
#
# </details>
#
# <details><summary>3. A topic's word has been written. What keeps TOMS from writing it again?</summary>
#
# Only the LSTM. The bias goes on pushing that word at every step, and so invites "a boy and a boy".
# That is why the package's search forbids such repeats.
#
# </details>
#
# <details><summary>4. Can TOMS's second sentence say "it", and mean the dog of the first?</summary>
#
# Only by luck. Each sentence starts from the same picture, and knows nothing of the others. So TOMS
# writes a list of captions, and not yet a paragraph. Lesson 04 adds that memory.
#
# </details>
#
# ## Further reading
#
# - [Mao et al. (2018)](https://www.ijcai.org/proceedings/2018/0592.pdf), section 3: TOMS.
# - [Vinyals et al. (2015)](https://arxiv.org/abs/1411.4555): NIC.
# - [Ranzato et al. (2016)](https://arxiv.org/abs/1511.06732): exposure bias.
# - [Vijayakumar et al. (2016)](https://arxiv.org/abs/1610.02424): diverse beam search, another cure
#   for a beam's near copies.
# - The course's [bibliography](../docs/bibliography.md).
