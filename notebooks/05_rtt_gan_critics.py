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
# # 05 · RTT-GAN's critics: paragraphs without pairs
#
# **Can a model learn to write paragraphs if no picture ever comes with one?**
#
# Captions are cheap, and so is text without pictures. Pairs of a picture and a paragraph are not.
# RTT-GAN's answer is to learn *what to say* from captions, and *how a paragraph goes* from two
# **critics** that have read unpaired text. You will write both critics and the paper's training
# step, and see it fail. Then you will use the same critics as rewards, and watch a model stop
# repeating itself. That second way is also how language models are tuned today.
#
# This builds on lesson 04's generator; you need not know GANs or reinforcement learning. Allow 3
# hours with the exercises; running takes two minutes. New terms are in the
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
corpus = None  # a file of paragraphs without pictures; else the training paragraphs
captions = None  # a data set of captioned pictures; else this one's
init_from = None  # a folder from `paragen-lite train rtt-gan`, to start from

# %% tags=["imports"]
import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from IPython.display import display
from jaxtyping import Bool, Float, Int
from scipy.spatial.distance import jensenshannon
from scipy.stats import wasserstein_distance
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Optimizer
from tqdm import tqdm

from paragen_lite.course import photos, scores
from paragen_lite.course.lesson import Lesson
from paragen_lite.course.semi_data import SemiData
from paragen_lite.decoding import greedy
from paragen_lite.plots import diagrams, pictures
from paragen_lite.plots.scores import score_rows, score_table
from paragen_lite.rtt_gan import rewards
from paragen_lite.rtt_gan.generator import Generator, RegionBatch

# %%
lesson = Lesson(dataset, profile, seeds, figures)
data = SemiData(lesson.data, profile, corpus, captions, init_from)
val, label = data.inputs.split("val")[:200], lesson.label + ", joined captions" * data.inputs.joined


def show(models, count, alt, name=None):
    """What each model writes about the first validation pictures."""
    rows = [(example.picture(), []) for example in val[:count]]
    for heading, model in models.items():
        for (_, lines), own, example in zip(rows, model.describe(data.regions, val[:count]), val, strict=False):
            lines += [pictures.heading(heading), pictures.checked(own, example)]
    lesson.show(pictures.gallery(rows), name, alt=alt, scenes_only=True)


alt = "Two pictures, each with a paragraph that says one sentence over and over."
show({"A captioner, asked for a paragraph": data.captioner}, 2, alt)

# %% [markdown]
# This **captioner** is lesson 04's generator, trained by Eq. 3 on one caption at a time. It has
# never seen a second sentence, so when we ask for a paragraph, it says its favourite caption again
# and again. (On scenes, a sentence with a false fact is red.) The paper's **semi-supervised**
# setting, *Semi*, mends that with a **corpus**: paragraphs about other pictures, which we never see.
#
# > **We depart from the paper** in the captioner, which has four additions of ours, as it has few
# > steps to learn in. Lesson 07 also tests the paper's own.
# >
# > | addition | what it does |
# > |---|---|
# > | tagged phrases | each word of region $j$'s phrase also carries a projection of $v_j$, so "kite" knows that kite's place |
# > | shortcuts | $h^P$ also enters the sentence RNN, and $f^l$ the output layer, so to copy a word is easy |
# > | guidance | a loss when $a_j$ misses the regions whose phrases share most words with the sentence |
# > | hidden regions | in training, regions that the caption is not about are often hidden, so the word RNN learns what a firm choice of region means |
# >
# > Captions cannot teach STOP. So Semi writes as many sentences as give the length of the corpus's
# > paragraphs: five on scenes, and on the paper's data its six.

# %%
alt = "Two critics read generated and real paragraphs. Dashed arrows lead back to the generator."
lesson.show(diagrams.critics_diagram(), "rtt_critics_diagram", alt=alt, scenes_only=True)

# %% [markdown]
# A *generative adversarial network* (GAN) is a game. A critic learns to score real text high and
# generated text low, while the generator learns, along the dashed arrows, to raise its score.
# Notice what has no arrow to the critics: the picture. That is why they need no pairs, and also why
# they cannot tell true from false.
#
# ## The Wasserstein distance
#
# The generator should make its paragraphs, as a whole, *distributed* like real ones. For that we
# need a distance between two distributions. Think of each as a pile of sand. The **Wasserstein
# distance** is the least work that turns one pile into the other: sand moved, times how far.
#
# The first GANs had a **discriminator**, a real-or-fake classifier, which in effect measures
# another thing, the Jensen-Shannon divergence. (The paper calls its two judges discriminators too.
# We say *critic*, as is usual for one that gives a score.) Let us slide one pile, of width 1, away
# from another, and compute both measures.

# %%
x, shifts = np.arange(0, 4, 0.01), np.linspace(0, 3, 31)
real_pile, piles = 1.0 * (x < 1), [1.0 * ((x >= shift) & (x < shift + 1)) for shift in shifts]
distances = {
    "Wasserstein": [wasserstein_distance(x, x, real_pile, pile) for pile in piles],
    "Jensen-Shannon (bits)": [jensenshannon(real_pile, pile, base=2) ** 2 for pile in piles],
}
figure, ax = plt.subplots(figsize=(5.5, 2.7))
sns.lineplot(pd.DataFrame(distances, shifts), ax=ax).set(xlabel="shift of the pile", ylabel="distance")
alt = "As two piles part, the Wasserstein distance keeps rising, and the divergence levels off."
lesson.show(figure, "rtt_wasserstein", alt=alt, scenes_only=True)

# %% [markdown]
# Once the piles no longer overlap, the divergence is flat: a perfect discriminator says "fake",
# and gives no hint of which way to move. The Wasserstein distance keeps its slope.
#
# We cannot try all ways to move sand between paragraphs, and a theorem spares us that. Take all
# functions $D$ whose slope is nowhere above 1, which are called 1-**Lipschitz**. The distance is
# the largest **gap** that any of them opens between its mean on real samples and its mean on
# generated ones. So we train a network $D$ to widen the gap, and limit its slope. That is the
# Wasserstein GAN, or WGAN. RTT-GAN has two such critics: $D^s$ for sentences $s$, and $D^r$ for
# paragraphs $P$. With $\mathbb{E}$ for a mean:
#
# $$\mathcal{L} = \underbrace{\mathbb{E}_\text{real}\, D^s(s) - \mathbb{E}_\text{generated}\, D^s(s)}_{\text{the sentence critic's gap}} + \underbrace{\mathbb{E}_\text{real}\, D^r(P) - \mathbb{E}_\text{generated}\, D^r(P)}_{\text{the topic-transition critic's gap}} \tag{2}$$
#
# The critics raise $\mathcal{L}$. The generator $G$ lowers it, together with lesson 04's
# reconstruction loss $\mathcal{L}^c$, and $\lambda$ sets the balance:
#
# $$\min_G \max_{D^s, D^r} \; \lambda \mathcal{L} + \mathcal{L}^c \tag{4}$$
#
# The next cell is given. As in lesson 04, each sentence of `Paragraphs` is `START`, its words,
# `END` and padding, and a sentence that is not there is all padding.

# %% tags=["core"]
PAD, START, END, UNKNOWN = range(4)
MAX_WORDS = 30
Paragraphs = Int[Tensor, "batch sentences steps"]
Sequences = Float[Tensor, "rows steps embed"]
Mask = Bool[Tensor, "rows steps"]  # False for padding
OneHot = Float[Tensor, "tokens vocabulary"]  # a row for each word and END of some paragraphs


@dataclass(frozen=True)
class CriticConfig:
    """The defaults are the paper's (section 3.4)."""

    embed: int = 512
    hidden: int = 512


def wasserstein_gap(critic: nn.Module, real: Paragraphs, fake: Paragraphs) -> Float[Tensor, ""]:
    """One line of Eq. 2: E[D(real)] - E[D(fake)]. The critic widens it, and G narrows it."""
    return critic(real).mean() - critic(fake).mean()


# %% [markdown]
# ## The two critics
#
# Each critic is an LSTM with its own word embeddings, and a linear layer that gives a score at
# *every* step. With $x_i$ for the input at step $i$, and LN for layer normalisation, which gives a
# vector a mean of 0 and a variance of 1:
#
# $$h_i = \text{LSTM}\big(\text{LN}(x_i),\, h_{i-1}\big) \qquad D_i = w^\top \text{LN}(h_i)$$
#
# A text's score is the mean of its $D_i$. The normalisation matters. The paper keeps a critic
# Lipschitz by **clipping** all its weights to $\pm 0.01$, and three layers of such weights would
# multiply to almost nothing.
#
# > **We depart from the paper,** which uses batch normalisation on batches of one. Layer
# > normalisation also treats each example alone, at any batch size. Ours has no weights.
#
# ### Exercise 1 · What the critics share (15 minutes)
#
# - `unroll` runs `self.lstm` over axis 1 of `inputs`, and returns each step's hidden state.
#   An `LSTMCell` takes an input and the state $(h, c)$, or `None` for zeros, and returns the next.
# - `step_scores` is the equation above. It calls `unroll`, and returns no axis of length 1.
# - `mean_score` ends with each row's mean over the steps at which `mask` is true.
#
# `embed_words` is given. It drops `START`; exercise 5 explains its `one_hot`.
#
# *Hint: `F.layer_norm(x, x.shape[-1:])` normalises over the last axis.*

# %% tags=["exercise"]
class Critic(nn.Module):
    """What the two share: an LSTM that gives a score at every step, higher for what seems real."""

    def __init__(self, vocabulary_size: int, config: CriticConfig) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocabulary_size, config.embed)
        self.lstm = nn.LSTMCell(config.embed, config.hidden)
        self.score = nn.Linear(config.hidden, 1, bias=False)  # a bias would cancel in Eq. 2

    def embed_words(
        self, paragraphs: Paragraphs, one_hot: OneHot | None
    ) -> tuple[Float[Tensor, "batch sentences steps embed"], Bool[Tensor, "batch sentences steps"]]:
        """`one_hot` spells the same words and gives the same vectors, but lets a gradient pass."""
        words = paragraphs[..., 1:]
        mask = words != PAD
        found = self.embed(words[mask]) if one_hot is None else one_hot @ self.embed.weight
        vectors = found.new_zeros(*words.shape, found.size(1))
        vectors[mask] = found
        return vectors, mask

    def unroll(self, inputs: Sequences) -> Float[Tensor, "rows steps hidden"]:
        """The LSTM's hidden state after each step, from a state of zeros."""
        ### BEGIN SOLUTION
        state, outputs = None, []
        for x in inputs.unbind(1):
            state = self.lstm(x, state)
            outputs.append(state[0])
        return torch.stack(outputs, 1)
        ### END SOLUTION

    def step_scores(self, sequences: Sequences) -> Float[Tensor, "rows steps"]:
        """Normalised before and after the LSTM, or clipped weights would multiply to nothing."""
        ### BEGIN SOLUTION
        outputs = self.unroll(F.layer_norm(sequences, sequences.shape[-1:]))
        return self.score(F.layer_norm(outputs, outputs.shape[-1:]))[..., 0]
        ### END SOLUTION

    def mean_score(self, sequences: Sequences, mask: Mask) -> Float[Tensor, "rows"]:
        """The paper does not say how an LSTM's steps give one score. We take their mean."""
        # The LSTM stays in float32: half precision would round a clipped critic's gradient to 0.
        with torch.autocast(sequences.device.type, enabled=False):
            scores = self.step_scores(sequences.to(self.score.weight.dtype))
        ### BEGIN SOLUTION
        return (scores * mask).sum(1) / mask.sum(1)
        ### END SOLUTION


# %% tags=["check"]
lesson.check("Critic", globals())


# %% [markdown]
# The two critics differ only in what a step is. The **sentence critic** steps through one
# sentence's words: is this plausible so far?
#
# ### Exercise 2 · The sentence critic (10 minutes)
#
# - `sequences` returns the word vectors and the mask of every sentence that is there, paragraph by
#   paragraph. A sentence is there if the first entry of its mask is true.
# - `forward` gives each of them its `mean_score`, and returns for each paragraph the mean over its
#   own sentences.
#
# Pass `one_hot` on, each time.
#
# *Hint: indexing with a (batch, sentences) mask makes one axis of the two. To go back, fill a
# tensor of zeros at that mask.*

# %% tags=["exercise"]
class SentenceCritic(Critic):
    """D^s steps through a sentence's words: is this a plausible sentence?"""

    def sequences(
        self, paragraphs: Paragraphs, one_hot: OneHot | None = None
    ) -> tuple[Sequences, Mask]:
        """A row for each sentence, and a step for each word."""
        ### BEGIN SOLUTION
        vectors, mask = self.embed_words(paragraphs, one_hot)
        present = mask[..., 0]
        return vectors[present], mask[present]
        ### END SOLUTION

    def forward(
        self, paragraphs: Paragraphs, one_hot: OneHot | None = None
    ) -> Float[Tensor, "batch"]:
        """Returns the mean score of each paragraph's sentences."""
        ### BEGIN SOLUTION
        sentence_scores = self.mean_score(*self.sequences(paragraphs, one_hot))
        present = paragraphs[..., 0] != PAD
        scores = sentence_scores.new_zeros(present.shape)
        scores[present] = sentence_scores
        return scores.sum(1) / present.sum(1)
        ### END SOLUTION


# %% tags=["check"]
lesson.check("SentenceCritic", globals())


# %% [markdown]
# The **topic-transition critic** steps through a paragraph's sentences, each as the mean of its
# word vectors: does this one follow from those before?
#
# ### Exercise 3 · The topic-transition critic (10 minutes)
#
# - `sequences` returns each sentence's mean vector, over its words and `END`, and a mask of the
#   sentences that are there. A sentence that is not there gets zeros.
# - `forward` returns each paragraph's `mean_score`.
#
# *Hint: `embed_words` has left zeros at the padding, so a sum is safe. A count of 0 is not.*

# %% tags=["exercise"]
class TopicCritic(Critic):
    """D^r steps through a paragraph's sentences: does each follow well from those before?"""

    def sequences(
        self, paragraphs: Paragraphs, one_hot: OneHot | None = None
    ) -> tuple[Sequences, Mask]:
        """A row for each paragraph, and a step for each sentence, the mean of its words and END."""
        ### BEGIN SOLUTION
        vectors, mask = self.embed_words(paragraphs, one_hot)
        return vectors.sum(2) / mask.sum(2, keepdim=True).clamp(min=1), mask[..., 0]
        ### END SOLUTION

    def forward(
        self, paragraphs: Paragraphs, one_hot: OneHot | None = None
    ) -> Float[Tensor, "batch"]:
        """Returns each paragraph's score."""
        ### BEGIN SOLUTION
        return self.mean_score(*self.sequences(paragraphs, one_hot))
        ### END SOLUTION


# %% tags=["check"]
lesson.check("TopicCritic", globals())

# %%
torch.manual_seed(0)
tiny = {"sentence": SentenceCritic(10, CriticConfig(4, 3)), "topic": TopicCritic(10, CriticConfig(4, 3))}
texts = {
    "a paragraph": [[1, 4, 5, 2], [1, 6, 7, 2]],
    "its words swapped": [[1, 5, 4, 2], [1, 7, 6, 2]],
    "its sentences swapped": [[1, 6, 7, 2], [1, 4, 5, 2]],
}
judged = {name: critic(torch.tensor([*texts.values()])).tolist() for name, critic in tiny.items()}
pd.DataFrame(judged, list(texts)).round(3)


# %% [markdown]
# Each critic is blind to one change, however long we train it: the sentence critic to the order of
# sentences, and the other to the order of words. That is why there are two.
#
# A critic will use *any* difference that it can find. If real text had another end marker, other
# padding, `<unknown>` words or fewer sentences, it would learn that and nothing else. So real text
# is put into the generator's own form, and both kinds go through the one `embed_words`.
#
# ## A better limit on the slope
#
# Clipping is crude: it limits the slope, but to no known value, and most weights end up at one of
# the two limits. The later way is a **gradient penalty**, known as **WGAN-GP**. Take a random point
# $\hat x$ on the line between a real input and a generated one, and ask for a slope of 1 there:
#
# $$\hat x = \epsilon\, x_\text{real} + (1 - \epsilon)\, x_\text{generated}, \quad \epsilon \sim U(0, 1) \qquad\qquad \text{penalty} = \mathbb{E}\,\big(\lVert \nabla_{\hat x} D(\hat x) \rVert - 1\big)^2$$
#
# There is no point between two words, so $x$ is a sequence of embeddings.
#
# ### Exercise 4 · The gradient penalty (15 minutes)
#
# `real` and `fake` have the shape (rows, steps, embed), and `score` gives one number for each row.
# Draw one $\epsilon$ for each row, take the norm over all of that row's steps and entries, and
# return the mean over the rows. The penalty must have a gradient for the weights inside `score`.
#
# *Hint: make $\hat x$ a leaf, with `.detach().requires_grad_()`. Then
# `torch.autograd.grad(total, x, create_graph=True)` gives a gradient that itself has a gradient.
# The rows do not meet, so the sum of their scores serves as `total`.*

# %% tags=["exercise"]
def gradient_penalty(
    score: Callable[[Sequences], Float[Tensor, "rows"]], real: Sequences, fake: Sequences
) -> Float[Tensor, ""]:
    """WGAN-GP: how far the slope of `score` is from 1, at a random point between each two rows."""
    ### BEGIN SOLUTION
    share = torch.rand(len(real), 1, 1, device=real.device)
    between = (share * real + (1 - share) * fake).detach().requires_grad_()
    (slope,) = torch.autograd.grad(score(between).sum(), between, create_graph=True)
    return (slope.flatten(1).norm(dim=1) - 1).square().mean()
    ### END SOLUTION


# %% tags=["check"]
lesson.check("gradient_penalty", globals())

# %%
slope = nn.Parameter(torch.tensor(0.1))  # a critic with one weight, between piles at 2 and at 0
optimizer = torch.optim.SGD([slope], 0.02)
for _ in range(50):
    real, fake = 2 + torch.rand(64, 1, 1), torch.rand(64, 1, 1)
    gap = slope * (real.mean() - fake.mean())
    optimizer.zero_grad()
    (10 * gradient_penalty(lambda x: slope * x[:, 0, 0], real, fake) - gap).backward()
    optimizer.step()
print(f"slope {slope.item():.1f}, gap {gap.item():.1f}")


# %% [markdown]
# Left alone, the slope would grow for ever. The penalty holds it near 1, so the gap is near the
# true distance of 2. The paper clips, and so will we; a longer trial below has both.
#
# ## A gradient through a choice of word
#
# To improve, the generator needs the gradient of the critic's score. But it hands over *words*,
# each the `argmax` of a softmax, and an `argmax` has no slope.
#
# The **straight-through** trick is a white lie. Write the chosen word as a one-hot vector; times
# the embedding table, that is the usual lookup. On the way forward use this vector, and on the way
# back pretend that its 1 was the word's probability $p$. The tool is `p - p.detach()`, whose value
# is zero and whose gradient is that of $p$.
#
# ### Exercise 5 · Straight through (10 minutes)
#
# Each row of `logits` has a softmax $p$, and `chosen` has the word that was written there. Return
# a float tensor whose *value* is the one-hot of the chosen words. As in the paper, only a chosen
# word's entry has a gradient, that of its own probability.
#
# *Hint: a product with the one-hot keeps just that entry of `p - p.detach()`.*

# %% tags=["exercise"]
def straight_through(
    logits: Float[Tensor, "tokens vocabulary"], chosen: Int[Tensor, "tokens"]
) -> OneHot:
    """Section 3.3: one-hot on the way forward; on the way back, the chosen word's probability."""
    ### BEGIN SOLUTION
    p = logits.softmax(1)
    hard = torch.zeros_like(p).scatter_(1, chosen[:, None], 1.0)
    return hard + hard * (p - p.detach())  # p - p.detach() is 0, but has p's gradient
    ### END SOLUTION


# %% tags=["check"]
lesson.check("straight_through", globals())

# %%
liking = torch.tensor([3.0, 0.0, 1.0])  # the critic's score for each of three words
logits = torch.tensor([[0.2, 0.3, 0.5]]).log().requires_grad_()
(straight_through(logits, torch.tensor([2])) @ liking).backward()
print("the score's gradient on the logits is", logits.grad[0].numpy().round(2))


# %% [markdown]
# The critic likes the first word best, yet the gradient *lowers* its logit, because the third was
# chosen and scores above 0: to raise it is to lower the others. All that this form can say is "more
# of the word that you chose", or less. Remember that.
#
# ## The paper's training step
#
# The next two cells are given. A step gets a `Batch` of captions for Eq. 3, and an `Unpaired`:
# pictures to write about, and real paragraphs of other pictures. A `Recipe` holds the paper's
# settings, and the two sides' losses.

# %% tags=["core"]
class Batch(NamedTuple):
    """Pictures with their own texts, for Eq. 3. In the semi-supervised setting, with captions."""

    regions: RegionBatch
    paragraphs: Paragraphs
    complete: Bool[Tensor, "batch"]  # False for a caption, which does not say when to STOP


class Unpaired(NamedTuple):
    """Pictures to write about, and real paragraphs of other pictures, for Eq. 2.

    It holds a batch for each of the critics' steps: `critic_steps` times as many rows as a Batch.
    """

    regions: RegionBatch
    real: Paragraphs


def write_fakes(generator: Generator, unpaired: Unpaired, max_words: int) -> Paragraphs:
    """Writes greedily. A fake gets as many sentences as a real one, or a critic could count."""
    counts = (unpaired.real[..., 0] != PAD).sum(1)
    return generator.write(
        unpaired.regions,
        search=lambda step, state, earlier: greedy(step, state, max_words),
        is_last=lambda plan, so_far: counts <= so_far.size(1),
        max_sentences=unpaired.real.size(1),
    )


# %% tags=["core"]
@dataclass(frozen=True)
class Recipe:
    """What each side minimises, and how the critics are kept Lipschitz, as the paper has it.

    In our runs it teaches the generator little. Lesson 05 shows why, and rewards.py has our own.
    """

    weight: float = 0.001  # λ of Eq. 4
    critic_steps: int = 5  # for each step of the generator
    critic_rate: float = 1e-4  # for whoever makes the critics' optimiser
    clip: float = 0.01

    def critic_loss(
        self, critic: nn.Module, real: Paragraphs, fake: Paragraphs
    ) -> tuple[Float[Tensor, ""], Float[Tensor, ""]]:
        """A critic maximises its gap in Eq. 2. Returns the loss, and the gap to watch."""
        gap = wasserstein_gap(critic, real, fake)
        return -gap, gap

    @torch.no_grad()
    def constrain(self, critics: nn.ModuleDict) -> None:
        for weight in critics.parameters():
            weight.clamp_(-self.clip, self.clip)

    def adversarial_loss(
        self, generator: Generator, critics: nn.ModuleDict, regions: RegionBatch, fake: Paragraphs
    ) -> Float[Tensor, ""]:
        """The first term of Eq. 4: λ times the part of Eq. 2 that G can change, -E[D(fake)].

        Writing kept no gradient, so the generator reads its own words again, this time with one.
        """
        logits, _ = generator(regions, fake)
        words = fake[..., 1:]
        one_hot = straight_through(logits, words[words != PAD])
        scores = [critic(fake, one_hot).mean() for critic in critics.values()]
        return -self.weight * torch.stack(scores).sum()


# %% [markdown]
# ### Exercise 6 · One adversarial step (20 minutes)
#
# Write the two updates.
#
# - **The critics,** once for each pair of batches. Clear their optimiser's gradients. For each
#   critic, get `recipe.critic_loss`, and call `backward` on the loss. Keep it in `log` under
#   `f"{name}_critic"`, and the gap under `f"{name}_gap"`. Then step, and `recipe.constrain`.
# - **The generator,** once. Clear its gradients, call `backward` on the sum of all the `losses`,
#   and step. That sum is Eq. 4.
#
# *Hint: `critics.items()` gives each name with its critic. Call the argument `backward`: it is
# `loss.backward()`, unless mixed precision must scale the loss.*

# %% tags=["exercise"]
def adversarial_step(
    generator: Generator,
    critics: nn.ModuleDict,
    generator_optimizer: Optimizer,
    critic_optimizer: Optimizer,
    batch: Batch,
    unpaired: Unpaired,
    recipe: Recipe,
    max_words: int = MAX_WORDS,
    backward: Callable[[Tensor], object] = Tensor.backward,
) -> dict[str, Tensor]:
    """Updates the critics `recipe.critic_steps` times and the generator once.

    Returns the generator's losses, and the losses and gaps of the critics' last step.
    For mixed precision, pass a `backward` that scales the loss first.
    """
    if len(unpaired.real) < recipe.critic_steps:
        raise ValueError("`unpaired` needs a paragraph or more for each of the critics' steps.")

    # 1. Write the fakes, for all the critics' steps at once: the generator does not change in them.
    generator.eval()  # no dropout
    fake = write_fakes(generator, unpaired, max_words)
    real_batches = unpaired.real.tensor_split(recipe.critic_steps)
    fake_batches = fake.tensor_split(recipe.critic_steps)

    # 2. The critics learn to score real text above generated text (Eq. 2).
    log: dict[str, Tensor] = {}
    for real_batch, fake_batch in zip(real_batches, fake_batches, strict=True):
        ### BEGIN SOLUTION
        critic_optimizer.zero_grad()
        for name, critic in critics.items():
            loss, gap = recipe.critic_loss(critic, real_batch, fake_batch)
            backward(loss)
            log |= {f"{name}_critic": loss, f"{name}_gap": gap}
        critic_optimizer.step()
        recipe.constrain(critics)
        ### END SOLUTION

    # 3. The generator learns to raise its scores, and to write the paired texts (Eq. 4).
    critics.requires_grad_(False)
    fake_batch = fake_batches[0]  # one batch is enough
    regions = unpaired.regions.select(slice(len(fake_batch)))
    adversarial = recipe.adversarial_loss(generator, critics, regions, fake_batch)
    generator.train()  # only now, so that the fakes were read as they were written
    losses = generator.losses(*batch) | {"adversarial": adversarial}  # Eq. 3, and STOP
    ### BEGIN SOLUTION
    generator_optimizer.zero_grad()
    backward(torch.stack(list(losses.values())).sum())  # Eq. 4
    generator_optimizer.step()
    ### END SOLUTION
    critics.requires_grad_(True)
    return log | losses


# %% tags=["check"]
lesson.check("adversarial_step", globals())


# %% [markdown]
# Now the loop, with the paper's settings: RMSprop at a rate of 0.0001, and $\lambda = 0.001$.

# %%
def new_critics(topic_critic=TopicCritic):
    sizes = len(data.vocabulary), CriticConfig(*data.critic_sizes)
    return nn.ModuleDict({"sentence": SentenceCritic(*sizes), "topic": topic_critic(*sizes)}).to(data.device)


lesson.whose_code()
torch.manual_seed(0)
printed, critics, recipe = copy.deepcopy(data.captioner), new_critics(), Recipe()
optimizers = [torch.optim.RMSprop(side.parameters(), 1e-4) for side in (printed.generator, critics)]
recipe.constrain(critics)
history, steps = [], data.steps // 5 + 1
for batch, unpaired in tqdm(data.batches(steps, recipe.critic_steps), "steps", steps):
    log = adversarial_step(printed.generator, critics, *optimizers, batch, unpaired, recipe, data.max_words)
    history.append({f"{name} critic": log[f"{name}_gap"].item() for name in critics})

figure, ax = plt.subplots(figsize=(5.5, 2.7))
sns.lineplot(pd.DataFrame(history), dashes=False, ax=ax)
ax.set(xlabel="step", ylabel="gap: real minus generated", title=f"The paper's recipe ({label})")
lesson.show(figure, "rtt_contest", alt="Both critics' gaps rise, and stay up.")
show({"After the paper's recipe": printed.eval()}, 2, "The same two pictures. The paragraphs still repeat.")

# %% [markdown]
# The critics learn: both gaps open. But the generator does nothing to close them, and still repeats
# itself. Whenever a model has two losses, check how hard each one pulls on its weights:

# %%
fake = write_fakes(printed.generator, unpaired, data.max_words)
terms = {"λ times Eq. 2": recipe.adversarial_loss(printed.generator, critics, unpaired.regions, fake)}
terms["Eq. 3"] = printed.generator.losses(*batch)["reconstruction"]
for name, loss in terms.items():
    gradients = torch.autograd.grad(loss, list(printed.generator.parameters()), materialize_grads=True)
    print(f"{name}: the gradient's norm is {torch.cat([g.flatten() for g in gradients]).norm():.1e}")

# %% [markdown]
# Eq. 3 pulls many powers of ten harder. So is $\lambda$ just too small, or our run too short? A
# paper deserves a fair trial. Here is a committed one, on the paper's own generator: 900 steps
# for each row, with $\lambda$ up to a million times the paper's, and once with your penalty.

# %%
trial = lesson.committed("printed", "critics-study")
print("Validation scenes, one seed (committed run). The pull is the critics' gradient over Eq. 3's:")
trial = trial.pivot_table("value", "model", "metric", sort=False)
ratio = trial["last_adversarial_gradient"] / trial["last_reconstruction_gradient"]
trial[["CIDEr", "repetition", "truth"]].round(1).assign(pull=ratio.map("{:.0e}".format, "ignore")).fillna("")

# %% [markdown]
# No row learns to write a paragraph. With a small $\lambda$, the repeats stay as they were. With a
# large one, the critics pull harder than Eq. 3, and still most trigrams are repeats, while the
# sentences grow less true. The paper trained far longer, on far more data, so this does not refute
# its result. But at our size, its recipe does not work.
#
# A likely cause is what you saw in exercise 5. The gradient speaks only of the words that were
# written, one at a time, with all the others held fixed. But no change of one word turns a repeat
# into a new sentence. The generator has to *try* another sentence, and hear that it is better.
#
# ## Critics as rewards
#
# So let it try. All that follows is our own recipe. The generator writes a **draft** paragraph,
# greedily. For each of its sentence positions, or *places*, we keep the sentences before, and
# *sample* a few others that could have stood there. Each sample $s$ gets a **reward** $r(s)$, and
# we want a high mean reward, $\sum_s p(s)\, r(s)$, where $p$ is the generator's probability. Since
# $\nabla p = p\, \nabla \log p$,
#
# $$\nabla \sum_s p(s)\, r(s) = \sum_s p(s)\, r(s)\, \nabla \log p(s)$$
#
# As $p(s)$ weights each term, that is a mean over samples, and it needs no gradient of $r$. It is
# the **policy gradient**, or REINFORCE: take an ordinary training step on your own sample, weighted
# by its reward. We may subtract a **baseline** from the rewards: that changes nothing on average,
# and takes away much of the noise. Ours is the mean $\bar r$ of the $K$ samples for the same place,
# so a sample need only beat its rivals:
#
# $$\mathcal{L}^\text{policy} = -\sum_\text{places} \frac{1}{K} \sum_{k=1}^{K} \big(r(s_k) - \bar r\big)\, \log p(s_k)$$

# %% tags=["core"]
Scores = Float[Tensor, "batch sentences samples"]


@dataclass(frozen=True)
class RewardRecipe:
    """The defaults are for Semi, which has all about paragraphs still to learn."""

    samples: int = 4  # for each sentence of a draft
    temperature: float = 0.6  # below 1, they are more like what the generator writes in use
    topic: float = 12.0  # this and the next three weigh the terms of the reward
    sentence: float = 1.0
    picture: float = 1.5
    kl: float = 0.4
    guidance: float = 2.0  # draws visual attention to the region of the best sample
    captions_only: bool = True  # the reference knows no paragraph, so each sentence is its first
    planner_speed: float = 12.0  # this and the next are for whoever makes the optimisers
    critic_rate: float = 1e-2


# %% [markdown]
# ### Exercise 7 · The policy gradient (10 minutes)
#
# Return $\mathcal{L}^\text{policy}$, as a mean over the batch. The reward is a given number here, so
# no gradient may flow into it. A place beyond a draft's end has a constant `log_p` of 0, and needs
# no care.
#
# *Hint: the samples are axis 2. The bracket is called the advantage; `detach` it.*

# %% tags=["exercise"]
def policy_loss(log_p: Scores, reward: Scores) -> Float[Tensor, ""]:
    """REINFORCE. A sample's baseline is the mean reward of those drawn for the same place."""
    ### BEGIN SOLUTION
    advantage = reward - reward.mean(2, keepdim=True)
    return -(advantage.detach() * log_p).mean(2).sum() / len(log_p)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("policy_loss", globals())

# %%
logits = torch.tensor([0.2, 0.3, 0.5]).log().requires_grad_()
policy_loss(logits.log_softmax(0)[None, None], liking[None, None]).backward()
print("a step moves the logits along", -logits.grad.numpy().round(2))


# %% [markdown]
# These are the three words of exercise 5, each tried once. Now the critic's favourite goes *up*.
#
# What should the reward be? The critics' scores, but a generator that is paid by them alone will
# say anything that pleases them, and they cannot see the picture. So we keep a frozen copy of the
# captioner, the **reference** $q$, which can. With $V$ for the picture, and $V'$ for another one,
# the *decoy*:
#
# $$r(s) = w_s D^s(s) + w_r D^r(s) \;+\; w_p \log \frac{q(s \mid V)}{q(s \mid V) + q(s \mid V')} \;-\; \beta \log \frac{p(s)}{q(s \mid V)}$$
#
# $D^r(s)$ is the score at that sentence's own step, after the draft's earlier sentences. The third
# term asks whether the reference could pick the right picture from the sentence: it is a critic
# that sees. The last term charges for drifting from the reference. The mean of $\log(p/q)$ over the
# samples estimates the **KL divergence** of $p$ from $q$.
#
# ### Exercise 8 · The reward (10 minutes)
#
# `logits` has the critics' scores, under "sentence" and "topic". Either may be missing, and its
# term is then left out. `log_p`, `own` and `decoy` are $\log p(s)$, $\log q(s \mid V)$ and $\log
# q(s \mid V')$. The weights $w_s$, $w_r$, $w_p$ and $\beta$ are the recipe's `sentence`, `topic`,
# `picture` and `kl`. Clamp the third term's logarithm to −3 or more, before its weight, so that one
# wild sample cannot drown the others.
#
# *Hint: $\log \frac{a}{a + b}$ is `F.logsigmoid` of $\log a - \log b$.*

# %% tags=["exercise"]
def total_reward(
    logits: dict[str, Scores], log_p: Scores, own: Scores, decoy: Scores, recipe: RewardRecipe
) -> Scores:
    """`own` and `decoy` are the reference's log-probabilities, for the picture and for another."""
    ### BEGIN SOLUTION
    weights = {"sentence": recipe.sentence, "topic": recipe.topic}
    judged = sum(weights[name] * logits[name] for name in logits)
    fit = F.logsigmoid(own - decoy).clamp(min=-3)  # false is false, however sure it is
    return judged + recipe.picture * fit - recipe.kl * (log_p - own)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("total_reward", globals())

# %% [markdown]
# We now need only scores from the critics, and no distance, so their slope needs no limit. They
# become plain discriminators, trained by the logistic loss, so a score is a logit. Two things help
# the topic-transition critic to notice repeats, since an LSTM is slow to learn to compare. It is
# also shown real paragraphs in which we have repeated sentences. And it gets one more input, the
# *echo*:

# %% tags=["core"]
_ECHO_GAIN = 8.0  # so that this one input counts beside the many of an embedding


class EchoCritic(TopicCritic):
    """It is also told how much each sentence repeats, from its cosines with those before."""

    def __init__(self, words: int, config: CriticConfig) -> None:
        super().__init__(words, config)
        self.lstm = nn.LSTMCell(config.embed + 1, config.hidden)

    def unroll(self, inputs: Sequences) -> Float[Tensor, "rows steps hidden"]:
        cosines = inputs @ inputs.mT / inputs.size(2)  # the inputs are normalised
        echo = cosines.tril(-1).relu().square().sum(2, keepdim=True)
        return super().unroll(torch.cat([inputs, _ECHO_GAIN * echo], 2))


# %% [markdown]
# Here is the whole loop. The functions from `rewards` do the bookkeeping of samples and places; the
# critics, the reward and the loss are yours. One last term, `looking_loss`, is the captioner's
# guidance again: it draws visual attention to the region of each place's best sample.

# %%
def train_by_rewards(recipe, steps, rate):
    torch.manual_seed(0)
    model, reference, critics = copy.deepcopy(data.captioner), data.captioner.generator, new_critics(EchoCritic)
    generator, history, drafts = model.generator, [], {}
    speeds = [recipe.planner_speed if "planner" in name else 1 for name, _ in generator.named_parameters()]
    groups = [{"params": w, "lr": rate * s} for w, s in zip(generator.parameters(), speeds, strict=True)]
    optimizer, critic_optimizer = torch.optim.Adam(groups), torch.optim.Adam(critics.parameters(), recipe.critic_rate)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min(30 * (n + 1) / steps, 1 - n / steps))
    for step, (batch, unpaired) in enumerate(tqdm(data.batches(steps, 2), "steps", steps), 1):
        half = len(unpaired.real) // 2
        regions, decoys = unpaired.regions.select(slice(half)), unpaired.regions.select(slice(half, None))
        draft = write_fakes(generator, Unpaired(regions, unpaired.real[:half]), data.max_words)
        samples = rewards.sample_sentences(generator, regions, draft, recipe, data.max_words + 1)

        sentence_loss, by_sentence = rewards.judge_sentences(critics["sentence"], unpaired.real, draft, samples)
        topic_loss, by_topic = rewards.judge_transitions(critics["topic"], unpaired.real, draft, samples)
        update(critics, critic_optimizer, sentence_loss + topic_loss)

        plans, phrases = generator.plan(regions, draft)
        log_p = rewards.log_probabilities(generator, plans, phrases, samples, recipe.temperature)
        own, decoy = (rewards.by_reference(reference, v, draft, samples, recipe) for v in (regions, decoys))
        reward = total_reward({"sentence": by_sentence, "topic": by_topic}, log_p, own, decoy, recipe)
        loss = policy_loss(log_p, reward) + recipe.guidance * rewards.looking_loss(plans, regions, samples, reward)
        update(generator, optimizer, loss + generator.losses(*batch)["reconstruction"])  # Eq. 3 stays
        schedule.step()

        if step % 25 == 0 or step in (1, steps):
            written = model.describe(data.regions, val[:100])
            history.append({"step": step, **scores.percentages(written, val[:100])})
            drafts[step] = written[0]
    return model, critics, pd.DataFrame(history).set_index("step"), drafts


def update(network, optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), 10)
    optimizer.step()


# %%
lesson.whose_code()
recipe = RewardRecipe(**data.reward_settings)
semi, critics, history, drafts = train_by_rewards(recipe, data.steps, data.rate)

lines = []
for step in list(drafts)[:: max(len(drafts) // 4, 1)]:
    lines += [pictures.heading(f"After step {step}"), pictures.checked(drafts[step], val[0])]
alt = "One picture, with its paragraph at several moments of training. The repeats give way to different sentences."
lesson.show(pictures.gallery([(val[0].picture(), lines)]), "rtt_drafts", alt=alt, scenes_only=True)

figure, ax = plt.subplots(figsize=(6, 3))
sns.lineplot(history, dashes=False, marker="o", ax=ax)
title = f"Training by rewards: {len(val[:100])} validation pictures ({label})"
ax.set(ylim=0, ylabel="score × 100", title=title)
lesson.show(figure, "rtt_rewards", alt="Repetition falls steeply, CIDEr rises, and truth hardly moves.")

# %% [markdown]
# The paragraph stops repeating one sentence. Nothing forbids a repeat: the generator's own weights have learned
# to turn to another region. It has also learned to open with the setting, as the corpus does. CIDEr
# rises severalfold, without one pair of a picture and a paragraph. And truth stays high, though
# every new sentence is a new risk.

# %%
alt = "Four pictures, each with a paragraph whose sentences mostly differ. A few are false."
show({"Semi": semi}, 4, alt, "rtt_figure5")

# %% [markdown]
# This is the paper's Figure 5. Its faults are those of what it was taught from. It never says "it",
# since no caption does. It cannot stop, so in a picture with few things it says one twice. And the
# critics are often content if it tells of the same thing in other words.
#
# Because the topic-transition critic has a score at every step, we can see *where* it objects. Here
# is a real paragraph, and the same with its third sentence replaced by its second:

# %%
told = max(data.corpus[:5], key=len)[:4]
again = [told[1] if number == 2 else sentence for number, sentence in enumerate(told)]
by_step = critics["topic"].step_scores(critics["topic"].sequences(data.encode([told, again]))[0])
for sentences, own in zip((told, again), by_step.tolist(), strict=True):
    print(*(f"{logit:+6.1f}  {s}" for s, logit in zip(sentences, own, strict=False)), "", sep="\n")

# %% [markdown]
# The logits agree until the texts part, and the repeat's is far lower.
#
# ## Collapse, and what holds it off
#
# Is the KL term needed? To see it in a short run, we hurry the generator with five times the
# learning rate. Then we train once with $\beta = 0$ and once with $\beta = 2$, and change nothing
# else.

# %%
hurried = {}
for beta in (0.0, 2.0):
    own = replace(recipe, kl=beta, planner_speed=2.0)
    hurried[f"β = {beta:g}"], _, curve, _ = train_by_rewards(own, data.steps // 4 + 1, 5 * data.rate)
    print(f"β = {beta:g}:", curve.iloc[-1].round().to_dict())
alt = "Four pictures, each with a paragraph by both hurried models. Many sentences are false."
show(hurried, 4, alt, "rtt_collapse")

# %% [markdown]
# Haste harms both. But without the KL term the text collapses: half or more of its facts are false,
# and some sentences are no longer grammar. (The checker counts each sentence outside the scenes' own
# grammar as false, so some of the red ones are good English, and true.) A critic has only learned
# about texts like those that it has seen. Far from them its score means nothing, and a generator
# that is free to roam finds the places where it is high by mistake. This is called **reward
# hacking**. The KL term keeps the generator nearer the reference, and far truer.
#
# You have now built, in small, the way in which today's language models are tuned. There too a
# pretrained model samples several answers to one prompt, a learned **reward model** scores them,
# and a KL term ties the model to its frozen start. With a reward model that has learned from
# people's votes, it is called **RLHF**. With the group's mean as the baseline, it is close to GRPO,
# *group relative policy optimisation*. And the KL term is there for the reason that you just saw.
#
# ## Was it worth it?
#
# Before you credit a clever loss, compare it with a simple rule. **Trigram blocking**, which you
# will write in lesson 09, forbids any run of three words that the paragraph already has.
# **Sentence-Concat** asks the captioner for its best caption, and then for random ones. Neither
# needs a corpus, or any training. This is on the test split, which nothing so far has touched.

# %%
test = data.inputs.split("test")
written = {
    "Semi": semi.describe(data.regions, test),
    "Semi, no critics": data.captioner.describe(data.regions, test),
    "Semi, no critics, blocking": data.captioner.with_writing(block_trigrams=True).describe(data.regions, test),
    "Sentence-Concat, blocking": data.sentence_concat(test),
}
summary = scores.compare(written, test)
lesson.save(summary, "rtt_semi_intervals")
alt = "Bars: Semi has the highest CIDEr, and is far truer than the two rules, which never repeat."
figure = score_rows(summary, ["CIDEr", "truth", "repetition"], f"Test split ({label})")
lesson.show(figure, "rtt_semi", alt=alt)

# %% [markdown]
# Both rules end all repeats, and pay with truth: one forces the captioner off the words that it
# believes, and the other rolls dice. Semi still repeats a little, but it is far truer than either,
# and ahead in CIDEr too.
#
# That is one seed, and a short run. The package's `Semi` takes over twice the steps. Here is a
# committed run of it with three seeds, and then the same recipe with one part taken out at a time:

# %%
print("Test scenes, the mean of three seeds (committed run):")
study = score_table(lesson.committed("rtt_table1", "scenes-study"), ["CIDEr", "truth", "repetition"])
display(study.loc[["Sentence-Concat, blocking", "Semi, no critics", "Semi, no critics, blocking", "Semi"]])
print("Validation scenes, one seed (committed run):")
score_table(lesson.committed("rewards", "critics-study"), ["CIDEr", "truth", "repetition"])

# %% [markdown]
# Over three seeds too, Semi leads both rules. No single part of the recipe decides whether it
# works, and with one seed, ten points of CIDEr can be luck. But each part buys some truth, the KL
# term and the hidden regions most. At this gentler rate, the picture's term alone is enough to
# prevent a collapse.
#
# To train Semi from a terminal: `paragen-lite train rtt-gan --setting semi --dataset PATH
# --captions PATH --corpus FILE --out FOLDER`.
#
# ## On real photos
#
# A committed run has the same recipe on photos, with a stronger KL term. Its captioner learned from
# 1,624 COCO photos. Its corpus is 1,600 photos' spoken descriptions, without the photos, from
# Localized Narratives ([Pont-Tuset et al., 2020](https://arxiv.org/abs/1912.03098)). Here is what it
# wrote about two other photos, and its scores against the descriptions of 200 test photos.

# %%
said = lesson.committed("photo_texts", "critics-study").set_index(["photo", "model"])["paragraph"]
rows = [
    (example.picture(), [line for name, text in said[example.id].items() for line in (pictures.heading(name), text)])
    for example in photos.SAMPLES[1:]
]
lesson.show(pictures.gallery(rows), alt="A cup of coffee and a cat, each described before and after the rewards.")
print(photos.CREDITS)
score_table(lesson.committed("photos", "critics-study"), ["CIDEr", "METEOR", "IC", "repetition"])

# %% [markdown]
# Semi beats its own captioner in every score, but this is far from the success on scenes. It still
# repeats nearly half of its trigrams, blocking alone gives as much CIDEr, and much of what it says is
# false. A reward can only bring out sentences that the generator will sample. This captioner has few
# things to say about any photo, and none in the style of the corpus.
#
# ## What to remember
#
# - A critic with a limited slope measures the Wasserstein distance by its gap. Clipping and the
#   gradient penalty are two ways to limit it.
# - With two losses, measure both gradients. A term can run, and do nothing.
# - A straight-through gradient can only nudge the words that were written. A policy gradient tries
#   whole sentences, and needs no gradient of the reward.
# - A learned reward is trusted only near the text that it has seen. A KL term keeps the model there.
# - A critic teaches what it can see. These never see the picture, so truth must come from elsewhere.
#
# ## Questions
#
# <details><summary>1. Why has the critics' last layer no bias?</summary>
#
# In Eq. 2 it would be added to the real mean and to the generated one, and cancel. In the policy
# gradient, it would cancel against the baseline.
#
# </details>
#
# <details><summary>2. Why do all the samples for one place share the draft's earlier sentences?</summary>
#
# Then their rewards differ only by the sentence itself. If each came from its own paragraph, one
# with a bad opening would get a low reward whatever it said next, and the gradient would be mostly
# noise.
#
# </details>
#
# <details><summary>3. The reference is asked about every sample as if it were a first sentence. Why?</summary>
#
# It has only ever seen first sentences. And we want it to judge grammar and truth, but to leave to
# the critics what should follow what.
#
# </details>
#
# <details><summary>4. Could the critics alone, with no reference, ever make a paragraph true?</summary>
#
# No. A perfect paragraph about another picture gets the same scores from them. They can only ask
# that the sentences fit each other.
#
# </details>
#
# ## Further reading
#
# - [Liang et al. (2017)](https://arxiv.org/abs/1703.07022), sections 3.1, 3.3 and 3.4: the critics.
# - [Arjovsky et al. (2017)](https://arxiv.org/abs/1701.07875) and
#   [Gulrajani et al. (2017)](https://arxiv.org/abs/1704.00028): WGAN, and its gradient penalty.
# - [Yu et al. (2017)](https://arxiv.org/abs/1609.05473): SeqGAN, a discriminator as the reward.
# - [Shao et al. (2024)](https://arxiv.org/abs/2402.03300): GRPO, with a group's mean as baseline.
# - [Gao et al. (2023)](https://arxiv.org/abs/2210.10760): what comes of optimising a learned reward.
# - The course's [bibliography](../docs/bibliography.md).
