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
# **critics** that have read unpaired text. We build them, find out whether the paper's recipe
# trains anything, and then train its three settings: Semi (captions and unpaired text), Fully
# (pairs), and both together.
#
# This builds on lesson 04's generator; you need not know GANs. Reading takes about an hour. In our
# `make course`, which trains these models on the side, running took under two minutes. Run alone,
# the lesson must first train them, and takes longer. New terms are in the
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
captions = None  # a data set of captions for the Semi setting; else this one's
init_from = None  # a folder from `paragen-lite train rtt-gan`, to start from

# %% tags=["imports"]
from itertools import product

import numpy as np
import pandas as pd
import torch
from scipy.spatial.distance import jensenshannon
from scipy.stats import wasserstein_distance
from torch import Tensor

from paragen_lite.course.lesson import Lesson, show_source
from paragen_lite.experiments import pairs, rtt_tables, variants
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.experiments.probes import probe_critics
from paragen_lite.experiments.rtt_tables import (
    TABLE1_DIFFERENCES,
    held_out_pairs,
    model_rows,
    sentence_scores,
    simple_rows,
)
from paragen_lite.experiments.tables import (
    Pictures,
    build_table,
    history_table,
    labelled,
    long_table,
    paper_numbers,
    summary_table,
    verdict_table,
)
from paragen_lite.plots import charts
from paragen_lite.plots.diagrams import critics_diagram
from paragen_lite.plots.pictures import checked, gallery, heading
from paragen_lite.plots.scores import score_rows, score_table
from paragen_lite.rtt_gan.additions import gradient_penalty
from paragen_lite.rtt_gan.critics import Critic, SentenceCritic, TopicCritic
from paragen_lite.rtt_gan.train import Recipe, adversarial_step
from paragen_lite.text import split_sentences
from paragen_lite.training.runs import as_real

# %%
lesson = Lesson(dataset, profile, seeds, figures)
inputs = read_inputs(lesson.data, profile, corpus, captions, init_from)
regions, val, test = inputs.regions, inputs.split("val"), Pictures.of(inputs.regions, "test")
label = lesson.label + ", joined captions" * inputs.joined
print(*pairs.describe_inputs(inputs), sep="\n")
alt = "Two critics read generated and real paragraphs. Dashed arrows lead back to the generator."
lesson.show(critics_diagram(), "rtt_critics_diagram", alt=alt, scenes_only=True)

# %% [markdown]
# A *generative adversarial network* (GAN) is a game. A critic learns to score real text high and
# generated text low, while the generator learns to raise its score. The dashed arrows are the
# gradient of the scores, which flows back to the generator. Notice what has no arrow to the
# critics: the picture. That is why they need no pairs, and also why they cannot tell true from
# false.
#
# ## A primer: the Wasserstein distance
#
# The generator should make its paragraphs, as a whole, *distributed* like real ones. For that we
# need a distance between two distributions. Think of each as a pile of sand. The **Wasserstein
# distance** is the least work that turns one pile into the other: sand moved, times how far.
#
# The first GANs had a **discriminator**, a real-or-fake classifier, which in effect measures
# another thing, the Jensen-Shannon divergence. (The paper calls its two judges discriminators too.
# We say *critic*, as is usual for one that gives a score and not a probability.) Let us slide one
# pile away from another, and compute both measures.

# %%
x, shifts = np.arange(0, 4, 0.01), np.linspace(0, 3, 31)
real_pile, piles = x < 1, [(x >= shift) & (x < shift + 1) for shift in shifts]
work = [wasserstein_distance(x, x, real_pile, pile) for pile in piles]
divergence = [jensenshannon(real_pile * 1.0, pile * 1.0, base=2) ** 2 for pile in piles]
alt = "As two piles part, the Wasserstein distance keeps rising, and the divergence levels off."
figure = charts.distance_primer(shifts, work, divergence)
lesson.show(figure, "rtt_wasserstein", alt=alt, scenes_only=True)


# %% [markdown]
# Once the piles no longer overlap, the divergence is flat: a perfect discriminator says "fake",
# and gives no hint of which way to move. The Wasserstein distance keeps its slope.
#
# We cannot try all ways to move sand between paragraphs, and a theorem spares us that. Take all
# functions $D$ whose slope is nowhere above 1, which are called 1-**Lipschitz**. The distance is
# the largest **gap** that any of them opens between its mean on real samples and its mean on
# generated ones. The dashed line is such a function, and its gap is 2, the shift. So we train a
# network $D$ to widen the gap, and limit its slope. That is the Wasserstein GAN, or WGAN (Arjovsky
# et al., 2017). RTT-GAN has two such critics, $D^s$ for sentences $s$, and $D^r$ for paragraphs
# $P$, that is, for the transitions from one sentence's topic to the next. With $\mathbb{E}$ for a
# mean:
#
# $$\mathcal{L} = \underbrace{\mathbb{E}_\text{real}\, D^s(s) - \mathbb{E}_\text{generated}\, D^s(s)}_{\text{the sentence critic's gap}} + \underbrace{\mathbb{E}_\text{real}\, D^r(P) - \mathbb{E}_\text{generated}\, D^r(P)}_{\text{the topic-transition critic's gap}} \tag{2}$$
#
# The critics raise $\mathcal{L}$. The generator $G$ lowers it, together with lesson 04's
# reconstruction loss $\mathcal{L}^c$, and $\lambda$ sets the balance:
#
# $$\min_G \max_{D^s, D^r} \; \lambda \mathcal{L} + \mathcal{L}^c \tag{4}$$
#
# ### Exercise 1 · Who minimises what? (5 minutes)
#
# `real` and `generated` are one critic's scores for two batches of texts, which may differ in size.
# Return the two losses to *minimise*: the critic's, and then the generator's. Each is a tensor of
# one number, with no axes, that keeps its gradient for every score in it. `weight` is $\lambda$.
# Use it for the generator only, as the critic has no second loss to balance. Leave out of the
# generator's whatever it cannot change, and $\mathcal{L}^c$.
#
# *Hint: to maximise something is to minimise its negative.*

# %% tags=["exercise"]
def two_losses(real: Tensor, generated: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """Eq. 2 and 4 for one critic: its own loss, and the generator's."""
    ### BEGIN SOLUTION
    return generated.mean() - real.mean(), -weight * generated.mean()
    ### END SOLUTION


# %% tags=["check"]
lesson.check("two_losses", globals())

# %% [markdown]
# ## The two critics
#
# Each is an LSTM with its own word embeddings, and a linear layer that gives a score at *every*
# step. The **sentence critic** steps through a sentence's words: is this plausible so far? The
# **topic-transition critic** steps through a paragraph's sentences, each as the mean of its words:
# does this one follow from those before? A text's score is the mean over its steps. `Critic` is
# what the two share, and each has its own way to turn paragraphs into `sequences`.

# %%
show_source(Critic, SentenceCritic, TopicCritic)


# %% [markdown]
# `one_hot` is for the next section, and the lines on precision can wait for lesson 06. Our own
# topic-transition critic adds an `echo`, one more input at each step: the sentence's largest dot
# product with an earlier one, which is high for a repeat. A critic will use *any* difference that
# it can find. If real text had another end marker, other padding, `<unknown>` words or fewer
# sentences, it would learn that and nothing else. So real text is put into the generator's own
# form, both kinds go through this one `embed_words`, and each generated paragraph gets as many
# sentences as a real one.
#
# ## A gradient through a choice of word
#
# To improve, the generator needs the gradient of the critic's score. But it hands over *words*,
# each the `argmax` of a softmax, and an `argmax` has no slope.
#
# The **straight-through** trick is a white lie. Write the chosen word as a one-hot vector; times
# the embedding table, that is the usual lookup. On the way forward use this vector, and on the way
# back pretend that it was the probabilities $p$. The tool is `p - p.detach()`, whose value is zero
# and whose gradient is that of $p$.
#
# ### Exercise 2 · Straight through (10 minutes)
#
# `logits` has one axis, with an entry for each word, and $p$ is its softmax. Return a float vector
# whose *value* is the one-hot of the likeliest word. With `every_word`, its gradient is that of all
# the probabilities, as is usual. Without, it is the paper's form: only the chosen word's entry has
# a gradient, that of its own probability.
#
# *Hint: add `p - p.detach()` to the one-hot. A product with a mask keeps just one entry of it.*

# %% tags=["exercise"]
def one_hot_with_gradient(logits: Tensor, every_word: bool) -> Tensor:
    """The likeliest word as a one-hot vector, with the gradient of the probabilities."""
    ### BEGIN SOLUTION
    p = logits.softmax(0)
    hard = torch.eye(len(p))[p.argmax()]
    return hard + (1 if every_word else hard) * (p - p.detach())
    ### END SOLUTION


# %% tags=["check"]
lesson.check("one_hot_with_gradient", globals())

# %%
liking = torch.tensor([3.0, 0.0, 1.0])  # the critic's score for each of three words
for every_word in (True, False):
    logits = torch.tensor([0.2, 0.3, 0.5]).log().requires_grad_()
    (one_hot_with_gradient(logits, every_word) @ liking).backward()
    print(f"{every_word=}: the score's gradient on the logits is", logits.grad.numpy().round(2))

# %% [markdown]
# The critic likes the first word best, but the third was chosen. The usual form raises the first
# word's logit. The paper's form *lowers* it: all it can learn is "more of the word I chose", or
# less.
#
# ## One adversarial step
#
# Here is a whole step of training, from writing the fakes to both optimisers. A `recipe` brings the
# two losses of exercise 1, and the generator's passes its gradient as in exercise 2.

# %%
show_source(adversarial_step)

# %% [markdown]
# ## The generator that we train
#
# In lesson 04 you trained the paper's generator. The paper had 14,575 paragraphs to learn from, and
# we have far fewer, so from here on we give it four additions of ours:
#
# | addition | what it does | why |
# |---|---|---|
# | tagged phrases | adds a projection of $v_j$ to the embedding of each word of region $j$'s phrase | so the word "kite" also carries that kite's place and look |
# | shortcuts | feeds $h^P$ to the sentence RNN too, and adds $f^l$ to the guess $g$ | to copy a word is then easy from the start |
# | guidance | a small loss when $a_j$ misses the regions whose phrases share most words with the true sentence | with tags, the word RNN can find a region without $a_j$, which then learns little |
# | **fatigue** | lowers a word's logit by a *learned* amount that grows with its uses in earlier sentences | a mean embedding is a poor record of what was said |
#
# Trained on pairs by Eq. 3 and the STOP loss, as in lesson 04, this generator is the model that the
# tables call **Fully, no critics**: "fully" supervised, in the paper's word. Lesson 07 measures
# what the additions buy. Here only the fatigue matters.
#
# ## Two recipes
#
# A critic must be kept Lipschitz. The paper **clips** every weight to $\pm 0.01$ after each step,
# as the first WGAN did. The later way is a **gradient penalty**, known as **WGAN-GP** (Gulrajani et
# al., 2017): measure the slope at random points between real and generated text, and add a loss
# where it is above 1.

# %%
show_source(Recipe.constrain, gradient_penalty)

# %% [markdown]
# That `constrain` is the paper's `Recipe`'s. `OurRecipe` has the penalty, and its `constrain` only
# keeps the embeddings at length 1. We will run the paper's recipe on our generator, and beside it
# ours, which we found on validation data:
#
# | | the paper's | ours | why |
# |---|---|---|---|
# | limit on the slope | clipping | penalty | several layers of tiny weights multiply to almost nothing |
# | $\lambda$ | 0.001 | 20 for $D^r$, 6 for $D^s$ | so that the critics pull at least as hard as Eq. 3, which in Fully moves the fatigue too |
# | optimiser | RMSprop, 0.0001 | AdamW, faster for the critics | we have few steps |
# | critic steps for each of the generator's | 5 | 2, after a head start of 150 | an ignorant critic gives bad advice |
# | gradient through | the chosen word | every word | exercise 2 |
# | the critics reject | generated text | also real text that we shuffled or repeated | else they know only the faults that the generator has now |
# | `echo` | no | yes | an LSTM is slow to learn to compare |
# | the critics may change | all of the generator | only its `fatigue` | given more, they ruin the grammar, or steer away from the picture |
#
# The fatigue is a learned cost for using a word again. It starts at zero, and a single caption has
# no earlier sentence, so in the next section only the critics can move it. So be clear about what
# our critics do: they set only what a repeat costs, as a part for each word and a part that all
# words share. That is far less than the paper asks of them. It is what we could make a
# straight-through gradient teach reliably, in a few minutes.
#
# > **We depart from the paper** in both recipes: the generator first learns without critics, and
# > they join for a short last stage, of at most 120 steps. The `paper` profile has them from the
# > first step, for 40 epochs.
#
# ## Semi: captions and a corpus
#
# In the **semi-supervised** setting, Eq. 3 sees one caption at a time, as a paragraph with $T = 1$.
# It never sees sentences 2 to 6: only the critics shape them, and ours only through the fatigue.
# Their real text is a **corpus**, paragraphs without pictures, which must hold no paragraph of a
# picture that we score. The model always writes six sentences, and the STOP loss is masked, since
# $T = 1$ would teach it to stop at once. On scenes, the captions and the corpus describe different
# pictures.
#
# The models below start from the same *captioner*, our generator trained on captions alone.
# They take the same number of further steps: without critics, with the paper's recipe, and with
# ours, which the charts call plain *Semi*. On scenes we also run the paper's recipe with the
# fatigue taken out, as the paper has none. Each keeps its best epoch by validation CIDEr, against
# paragraphs where the data set has them. No gradient comes from those.

# %%
semi, fully = list(rtt_tables.RECIPES), list(rtt_tables.FULLY)
if not lesson.data.drawn:
    semi.remove(variants.SEMI_PAPER_NO_FATIGUE)
models = variants.train_variants(inputs, product(semi + fully, lesson.seeds))
history = history_table(models)
of_semi = history[history["model"].isin([variant.name for variant in semi])]
alt = "With clipping, both gaps and the critics' gradient are tiny. With our recipe, none is."
lesson.show(charts.adversarial_curves(of_semi, f"Semi ({lesson.label})"), "rtt_contest", alt=alt)

# %% [markdown]
# The first two panels show each critic's gap, on a logarithmic scale; ours begins after the
# critics' head start. A clipped critic opens only a tiny gap. The third panel is the one to check
# in any model with two losses: how hard does each pull on the generator's weights? Here are its
# numbers, and what became of the fatigue:

# %%
last_stage = history[history["stage"] == history["model"]].groupby("model")
for variant in semi[1:]:
    name, fatigue = variant.name, models[variant, 0].generator.fatigue
    pulls = last_stage[["adversarial_gradient", "reconstruction_gradient"]].mean().loc[name]
    once_each = torch.arange(4, 24)[None]  # the first twenty words after the markers
    cost = fatigue(once_each).sum().item() / 20 if fatigue else 0
    print(f"{name}: the critics pull {pulls.iloc[0] / pulls.iloc[1]:.1e} times as hard as Eq. 3.")
    print(f"    Having been said once lowers a word's logit by about {cost:.2f}.")

# %% [markdown]
# With the paper's recipe the ratio is many powers of ten below 1: Eq. 3 drowns the adversarial
# term. On every weight that the two losses share, the critics then have no say, though the code
# runs and the losses fall. With our recipe, they pull a few times as hard as Eq. 3.
#
# But look at the fatigue. In Semi, Eq. 3 never touches it, and RMSprop, like Adam, divides each
# weight's gradient by its own usual size. So there even a tiny gradient makes steps, and only its
# *sign* matters. That is why the paper's recipe can do something with the fatigue, and next to
# nothing without. Now read what they write. On scenes, a sentence with a false fact is red.

# %%
rows = []
for example in val[:3]:
    lines = []
    for variant in semi:
        (sentences,) = models[variant, 0].write(regions, [example])
        lines += [heading(variant.name), checked(sentences, example)]
    rows.append((example.picture(), lines))
alt = "Three pictures, each with a paragraph by every Semi model. Without critics, they repeat."
lesson.show(gallery(rows), "rtt_figure5", alt=alt, scenes_only=True)


# %% [markdown]
# This is the paper's Figure 5. A captioner that is asked six times tends to repeat its best
# caption, and the paper's recipe without the fatigue leaves that as it is. With the fatigue, most
# sentences differ. They do not always tell you different *things*: a synonym may be enough to
# please a critic.
#
# ## What did the critics learn?
#
# We take real paragraphs of the test split, and shuffle their words, shuffle their sentences,
# repeat some sentences, or put the model's own text in their place. Then we ask how often each
# critic prefers the original.
#
# ### Exercise 3 · A fair win rate (5 minutes)
#
# `real[i]` and `spoiled[i]` are scores for the same paragraph. Return the share of paragraphs whose
# real form wins, as a Python float from 0 to 1. A critic that is blind to the change must get 0.5,
# so a tie counts as half.
#
# *Hint: `sign` turns a difference into 1, 0 or −1.*

# %% tags=["exercise"]
def win_rate(real: Tensor, spoiled: Tensor) -> float:
    """The share of pairs in which the real text scores higher. A tie counts as half."""
    ### BEGIN SOLUTION
    return float(((real - spoiled).sign() / 2 + 0.5).mean())
    ### END SOLUTION


# %% tags=["check"]
lesson.check("win_rate", globals())

# %%
held = held_out_pairs(inputs, suffix="")
unseen, source = test, label
if inputs.joined and held:  # joined captions have no order to spoil
    unseen, source = held, f"{lesson.label}, on paragraphs of {inputs.corpus.name}"
judges = [variants.SEMI_PAPER, variants.SEMI, variants.FULLY]
probes = pd.concat(
    probe_critics(models[judge, 0], unseen.regions, unseen.examples).assign(model=judge.name)
    for judge in judges
)
lesson.save(probes.drop(columns="score"), "rtt_critics")
alt = "Bars: with our recipe, one critic spots shuffled words, and the other shuffled sentences."
lesson.show(charts.critic_bars(probes, f"What the critics prefer ({source})"), "rtt_critics", alt=alt)
probes[probes["model"] == "Semi"].pivot_table("score", "critic", "text", sort=False).round(2)

# %% [markdown]
# The table has the mean scores of Semi's critics; only differences within a row mean anything. In
# the chart, two groups of bars sit at 50 by construction. The sentence critic sees one sentence at
# a time, so it is blind to their order. The other sees a mean of words, so it is blind to *their*
# order. That is why there are two. In our run on scenes, each of ours nearly always catches the
# shuffle that it can see, and the topic-transition critic catches repeats too. The paper's critics
# know generated text, but do no better than chance on a shuffle. Bear in mind that our recipe
# trains on such spoiled text, though not on these paragraphs, and the paper's does not.
#
# Because there is a score at every step, we can see *where* a critic objects, if it does. Here is a
# real paragraph, and the same with its third sentence replaced by its second:

# %%
told = max((split_sentences(example.paragraphs[0]) for example in val[:5]), key=len)[:4]
again = [told[1] if number == 2 else sentence for number, sentence in enumerate(told)]
model = models[variants.SEMI, 0]
critic = model.critics["topic"]
steps, _ = critic.sequences(as_real([told, again], model.vocabulary, model.writing))
for sentences, scores in zip((told, again), critic.step_scores(steps).tolist(), strict=True):
    print(*(f"{score:+6.2f}  {s}" for s, score in zip(sentences, scores, strict=False)), "", sep="\n")

# %% [markdown]
# The scores agree until the texts part, in the third line. A critic that caught the repeat would
# score it lower there. In our run it scores a little *higher*, so this one slips through. That is
# no fault in the code: the chart's win rate is for whole paragraphs, and a critic that is right on
# most of them can still miss a single repeat.
#
# ## Fully, and Semi + Fully
#
# **Fully** is "Fully, no critics" with the critics in its last stage; both take the same number of
# steps. Its Eq. 3 sees whole paragraphs, so the critics have much less to add. **Semi + Fully**
# lets Semi write paragraphs for the captioned pictures, and trains on those beside the real pairs,
# for as many steps as Fully. It can gain only if they are good enough to learn from.
#
# We score all on the test split. Two baselines that learn nothing keep us honest: one typical
# training paragraph for every picture, and the paragraph of the training picture whose feature is
# nearest. Semi gets a sterner rival, which needs no corpus at all. **Sentence-Concat** asks the
# captioner without critics for five captions, one by beam search and four by sampling. Rows that
# end in "blocking" are written with **trigram blocking**, a rule that you will write in lesson 09:
# never finish a run of three words that the paragraph already has.

# %%
lesson.save(history, "rtt_training", tiny=True)
results = build_table(simple_rows(inputs, test) + model_rows(test, semi + fully), models).scores
summary = summary_table(results, TABLE1_DIFFERENCES)
lesson.save(labelled(long_table(results), inputs.joined), "rtt_table1")
lesson.save(labelled(summary, inputs.joined), "rtt_table1_intervals")
main = summary[summary["model"].str.fullmatch(r"(Semi|Fully)(, no critics| \+ Fully)?")]
title = f"Whole paragraphs, test split ({label})"
alt = "Bars: the critics raise Semi's CIDEr and cut its repetition, and hardly change Fully."
lesson.show(score_rows(main, ["CIDEr", "repetition", "truth"], title), "rtt_table1", alt=alt)
shown = ["METEOR", "CIDEr", "truth", "well_formed_new", "well_formed_new_fact", "repetition", "words"]
score_table(summary, shown)

# %% [markdown]
# On scenes, the critics rescue Semi from its repeats, and leave Fully about as it was. Pairs are
# worth far more than critics. Semi + Fully is *worse* than Fully, since it also learns Semi's
# mistakes.
#
# In the table, `well_formed_new` is the share of sentences after the first that the scenes' checker
# can read, and that are not word for word an earlier one. The next column is stricter, and asks for
# a *fact* not yet stated. Here are the paired differences, with their 95% confidence intervals:

# %%
verdict_table(summary, ["CIDEr", "repetition", "truth"])

# %% [markdown]
# On scenes, they answer three more questions.
#
# - **Does the paper's recipe work?** Not without our fatigue: that row repeats as much as the one
#   with no critics. Its scores may still shift, as the recipe brings another optimiser, which can
#   change the captioner's favourite sentence. With the fatigue it ends most repeats, and can even
#   beat ours in CIDEr.
# - **Do the critics beat a rule that costs no training?** They beat blocking alone, but not
#   sampling with it. In CIDEr, Sentence-Concat with blocking is ahead of Semi, in our run and in
#   the three-seed study of lesson 07. Semi is the truer of the two, since sampled captions are
#   often false.
# - **What happens to truth, which no critic can see?** Semi's falls, by ten points or more. To say
#   one safe sentence six times is rarely wrong, and every new one is a risk.
#
# ## Scoring Semi where there are only captions
#
# Against one short caption, a six-sentence paragraph has a CIDEr near 0, whatever it says. So we
# score sentence by sentence, the first apart from the later ones. That alone would reward six
# copies of the best caption, so read it beside IC and repetition. (When it picks the epoch, a
# repeated sentence scores 0.) If the corpus has held-out photos of its own, we also score whole
# paragraphs on those.

# %%
apart_scores = build_table(model_rows(test, semi, sentence_scores), models).scores
lesson.save(long_table(apart_scores), "rtt_semi_sentences")
by_sentence = summary_table(apart_scores, TABLE1_DIFFERENCES)
lesson.save(by_sentence, "rtt_semi_sentences_intervals")
apart = ["CIDEr_later", "IC", "repetition"]
title = f"Sentence by sentence, test split ({lesson.label})"
alt = "Bars: the models that repeat most have the best later sentences, and cover least."
lesson.show(score_rows(by_sentence, apart, title), "rtt_semi_sentences", alt=alt)

# %% [markdown]
# So it is: the models that repeat most have the best CIDEr for their later sentences, and cover
# least. The critics give up some of that CIDEr for more than twice the coverage.

# %%
if held:
    on_pairs = build_table(model_rows(held, semi), models).scores
    lesson.save(long_table(on_pairs), "rtt_semi_pairs")
    lesson.save(summary_table(on_pairs, TABLE1_DIFFERENCES), "rtt_semi_pairs_intervals")
    count, name = len(held.examples), held.regions.dataset.name
    title = f"Whole paragraphs, {count} held-out pairs of {name} ({lesson.label})"
    alt = "Bars of each Semi model's CIDEr and repetition, on the corpus's own photos."
    figure = score_rows(summary_table(on_pairs), ["CIDEr", "repetition"], title)
    lesson.show(figure, "rtt_semi_pairs", alt=alt)

# %% [markdown]
# To train one of these from a terminal: `paragen-lite train rtt-gan --setting semi --dataset PATH
# --corpus FILE --out FOLDER`.
#
# ## On real photos
#
# First Semi, with Flickr8k's captions, and the Stanford paragraphs as its corpus. We have photos
# for 56 of those paragraphs, which stay out of the corpus and serve as a small test.

# %%
title = "Semi, 1,000 test photos (committed run, Flickr8k, one seed)"
alt = "Bars: on photos too, critics and blocking each raise the coverage and cut the repetition."
lesson.show(score_rows(lesson.committed("rtt_semi_sentences_intervals"), apart, title), alt=alt)
print("Whole paragraphs, on the 56 Stanford pairs (committed run):")
score_table(lesson.committed("rtt_semi_pairs_intervals"), shown)

# %% [markdown]
# As on scenes, the critics end most repeats and raise the coverage, and blocking alone covers about
# as much. The two together cover most. All scores on the 56 pairs are low: Flickr8k is mostly
# people and dogs, while Stanford's photos are of anything, so these models lack the words for many
# of them.
#
# Then Tell-me-more (Ilinykh, Zarrieß and Schlangen, 2019), which has five sentences for each photo
# of a home. We have only 338 pairs to train on, too few to learn English from, but 5,184 more
# paragraphs without photos. So the Fully rows first train on **borrowed pairs**: each of those
# paragraphs, with the two training photos whose regions best match its noun phrases. They also all
# use blocking; lesson 07 shows Fully without. Beside our scores are the paper's, from the full
# Stanford data: compare their order with ours, and not their size.

# %%
real = lesson.committed("rtt_table1_intervals", "tell-me-more")
main = real[real["model"].str.fullmatch(r"(Semi|Fully)(, no critics| \+ Fully)?")]
title = "100 test photos (committed run, Tell-me-more)"
alt = "Bars: as in the paper, the critics add a little. Unlike there, Semi + Fully is behind Fully."
lesson.show(score_rows(main, ["CIDEr"], title, paper_numbers("rtt_table1")), alt=alt)
verdict_table(real, ["METEOR", "CIDEr"])

# %% [markdown]
# The critics add a little to both settings, as in the paper, though 100 photos cannot make Fully's
# gain in CIDEr sure. Our Semi is far behind, as it learned from Flickr8k's captions and has hardly
# seen a room. So its paragraphs harm Semi + Fully, which is the paper's best model.
#
# ## What to remember
#
# - A critic with a limited slope measures the Wasserstein distance by its gap. Straight-through
#   carries its gradient past the choice of a word.
# - With two losses, measure both gradients. A term can run, and do nothing.
# - A critic teaches what it can see. These see repetition and order, and never the picture.
# - Before you credit a clever loss, compare it with a simple rule at decoding time.
#
# The papers that this lesson names are in the [bibliography](../docs/bibliography.md).
