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
# # 09 · Beyond the papers: a rule, a reward, and no pictures
#
# **A year after RTT-GAN, a plainer model scored half as much again. What did it do?**
#
# On the Stanford paragraphs, both of our papers reach a CIDEr of about 20. Melas-Kyriazi, Rush and
# Han (EMNLP 2018) reached 30 with two ideas that are no part of a model at all: forbid repeats, and
# train on the score itself. We add both to our models, alone and together, and ask what the score
# does not show. Then we train RTT-GAN without a single picture, which is how the model behind
# `paragen-lite describe` was made. This appendix builds on lessons 03 to 05. Reading takes 45
# minutes, and running 2 to 6 on scenes, after those lessons.

# %% tags=["parameters"]
dataset = "scenes"  # or the path of a data set of captions, paragraphs or both
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in
corpus = None  # these three are lesson 05's
captions = None
init_from = None

# %% tags=["imports"]
import pandas as pd
import torch
from PIL import Image

from paragen_lite.course.lesson import Lesson, expect, show_source
from paragen_lite.experiments import pairs, rtt_tables
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.experiments.tables import long_table, paper_numbers, summary_table, verdict_table
from paragen_lite.plots.charts import reward_curves
from paragen_lite.plots.pictures import checked, gallery, heading
from paragen_lite.plots.scores import published_scores, score_rows

# %%
lesson = Lesson(dataset, profile, seeds, figures)
inputs = read_inputs(lesson.data, profile, corpus, captions, init_from)
lesson.show(published_scores(paper_numbers("beyond")), "beyond_published", scenes_only=True)

# %% [markdown]
# These are published figures, and not ours. Notice that the newcomer passes *people* in CIDEr,
# while its METEOR is below both of our papers'. Keep that in mind as we go.
#
# ## The rule: trigram blocking
#
# You met it in lesson 04. While the model writes, any word that would finish a run of three words
# that the paragraph already has gets a logit of $-\infty$. It wraps a decoder's `step`, so it
# serves every model, and needs no training. For TOMS, whose sentences know nothing of each other,
# we write them in turn, each blocked by those before it.

# %%
from paragen_lite.constraints import without_repeated_trigrams

show_source(without_repeated_trigrams)

# %% [markdown]
# ## The reward: self-critical training
#
# So far we trained on the next word, given the true words before it. But a model is judged on whole
# texts, written from its own words. Why not train on that? Let $r(y)$ be the CIDEr of a text $y$.
# We want a high *expected* reward when the model draws its words at random:
#
# $$J = \sum_y p(y)\, r(y)$$
#
# CIDEr has no gradient, and it needs none. Only $p$ depends on the weights, and
# $\nabla p = p \, \nabla \log p$. So
#
# $$\nabla J = \sum_y p(y)\, r(y)\, \nabla \log p(y)$$
#
# which is a mean over drawn texts, and a few draws estimate it. This is **REINFORCE**: draw a text,
# and take an ordinary training step on it, weighted by its reward. For $-\log p(y)$ is just our
# usual loss, the words' summed cross-entropy, with the drawn text as its target.
#
# But CIDEr is never negative, so *every* drawn text is pushed up, and the good ones only a little
# more. The cure is to subtract a number $b$ from each reward, the **baseline** (not a rival model
# here). That leaves the mean as it is, since
# $\sum_y p(y)\, b\, \nabla \log p(y) = b\, \nabla \sum_y p(y) = b \, \nabla 1 = 0$. Here is a model
# that has three texts to choose from:

# %%
p, reward = torch.tensor([0.5, 0.3, 0.2]), torch.tensor([1.0, 1.2, 0.7])
slopes = torch.eye(3) - p  # row y: the gradient of log p(y) with respect to the three logits
for name, b in (("no baseline", 0.0), ("the likeliest text's reward", reward[0])):
    estimates = (reward - b)[:, None] * slopes  # one for each text that might be drawn
    mean = p @ estimates
    noise = (p @ (estimates - mean).square()).sum().sqrt()
    print(f"{name:28} mean {mean.numpy().round(2) + 0}, noise {noise:.2f}")


# %% [markdown]
# The mean is the true gradient on the three logits, and the noise is how far one draw's estimate
# typically lies from it. The baseline keeps the first and removes most of the second.
# **Self-critical** training (Rennie et al., 2017) takes as its baseline the reward of the model's
# own *greedy* text. A drawn text grows likelier only if it beats what the model would have said
# anyway.
#
# ### Exercise 1 · The self-critical loss (5 minutes)
#
# For one picture, you have each drawn text's log-probability and reward, and the greedy text's
# reward. Return the loss to minimise, as a mean over the drawn texts. *Hint: the usual loss is
# $-\log p$. Weigh it by the reward less the baseline.*

# %% tags=["exercise"]
def my_loss(log_p: torch.Tensor, rewards: torch.Tensor, greedy_reward: float) -> torch.Tensor:
    ### BEGIN SOLUTION
    return -((rewards - greedy_reward) * log_p).mean()
    ### END SOLUTION


# %% tags=["check"]
answer = my_loss(torch.tensor([-2.0, -6.0]), torch.tensor([1.5, 0.5]), greedy_reward=0.8)
mistakes = {
    "We minimise, so the sign is minus.": 0.2,
    "Subtract the greedy reward.": 3.0,
    "Take the mean.": -0.4,
}
expect(answer, -0.2, "two drawn texts", mistakes)

# %% [markdown]
# Here is the package's. A model that draws its choices is called a **policy**. A `rollout` returns
# its greedy paragraphs, the drawn ones, and their log-probabilities; CIDEr then turns the texts
# into rewards. `sample_paragraphs` draws each word, and also when to stop, so the model can learn
# the *length* that CIDEr likes.

# %% tags=["reveals-solution"]
from paragen_lite.extensions.self_critical import ParagraphSelfCritical, sample_paragraphs, self_critical_loss

show_source(self_critical_loss, ParagraphSelfCritical.rollout, sample_paragraphs)


# %% [markdown]
# `decode` blocks trigrams if the model's `writing` says so. For Fully with **both** ideas, they are
# blocked in training too, so the model learns to write well *within* the rule. TOMS is rewarded for
# single sentences, so its one trained model serves with the rule and without.
#
# ### Exercise 2 · The probability under a rule (5 minutes)
#
# REINFORCE needs the probability with which a word was really drawn. Return the log-probability of
# `word` when the `blocked` words cannot be chosen. *Hint: a blocked word has a logit of
# `-torch.inf`.*

# %% tags=["exercise"]
def log_p_under_rule(logits: torch.Tensor, blocked: list[int], word: int) -> torch.Tensor:
    ### BEGIN SOLUTION
    return logits.index_fill(0, torch.tensor(blocked), -torch.inf).log_softmax(0)[word]
    ### END SOLUTION


# %% tags=["check"]
answer = log_p_under_rule(torch.tensor([0.6, 0.3, 0.1]).log(), blocked=[0], word=1)
mistakes = {"Block before the softmax, so that the other words share what is left.": -1.204}
expect(answer, -0.288, "a favourite that is blocked", mistakes)

# %% [markdown]
# ## Training
#
# Random draws from an untrained model earn nothing, so self-critical training is always a last
# stage. Fully goes on from lesson 05, rewarded by its paragraphs. TOMS goes on from lesson 03,
# rewarded by the captions, one sentence at a time on one of its likeliest topics. These rows so
# take more steps than their starting points: they show what the stage *adds*. Validation CIDEr
# picks among the stage's own epochs, so a stage that does harm will show it.

# %%
from paragen_lite.experiments.tables import build_table, train_rows

beyond = rtt_tables.beyond(inputs, "test")
models = train_rows(inputs, beyond, lesson.seeds)
history = rtt_tables.reward_history(models)
lesson.save(history, "beyond_training")
lesson.show(reward_curves(history, f"Self-critical training ({lesson.label})"), "beyond_training")

# %% [markdown]
# The loss of REINFORCE tells you nothing, so watch the rewards. Drawn texts earn less than the
# greedy one, and the gap shows how unsure the model is. Each epoch has other training pictures, so
# the rewards wobble, and they run high because the model knows those pictures. Only the validation
# line shows whether anything general was learned: compare it with its own epoch 0, the model that
# we started from. That one was itself picked for its score on these pictures, so it runs high too.
#
# ## Alone and together
#
# The first row of each model has neither option, whatever its usual setting. Fully is scored on
# whole paragraphs. TOMS writes five sentences: we score its first, the best guess at a single
# caption, and what all five cover. Blocking has nothing yet to block in a first sentence, unless
# that repeats itself, so expect a difference of 0 there. A data set without paragraphs has no
# Fully. Semi and ATT-FCN then take its place, with the rule only, and are scored as TOMS is.

# %%
written, results = build_table(beyond, models)
summary = summary_table(results, rtt_tables.BEYOND_DIFFERENCES)
shown = ["CIDEr", "METEOR", "CIDEr_first", "IC", "truth", "repetition", "words"]
lesson.show(score_rows(summary, shown, f"A rule and a reward, test split ({lesson.label})"), "beyond")
verdict_table(summary, shown).reindex(columns=shown).dropna(axis=1, how="all").fillna("")

# %% [markdown]
# Each line of the table is a paired difference from the plain model, with an interval over
# pictures. Each option has a price, and here is where to look for it:
#
# - **Blocking, in truth.** It ends repetition by force. When a second thing may no longer be "on
#   the left", the model says the next likeliest words, whether they are true and grammatical or
#   not. A model that hardly repeats has little to gain in return.
# - **The reward, in all that it leaves out.** It asks for CIDEr alone, so METEOR and truth need not
#   come along. TOMS is paid for each sentence by itself, so nothing keeps its five apart: look at
#   its repetition.
#
# A number cannot show you everything. Read the first test pictures; on scenes, a sentence with a
# false fact is red.

# %%
model = "TOMS" if inputs.joined else "Fully"
rows = []
for number, example in enumerate(inputs.split("test")[:2]):
    lines = []
    for option in rtt_tables.OPTIONS:
        lines += [heading(model + option), checked(written[model + option, 0][number], example)]
    rows.append((example.picture(), lines))
lesson.show(gallery(rows), "beyond_examples", scenes_only=True)

# %% [markdown]
# Once you train on a score, it stops being an independent judge. A model that passes people in
# CIDEr has learned what CIDEr likes, and you need another measure, or lesson 07's ballot, to know
# what else it has learned.
#
# Both are options of `paragen-lite train`: `--block-trigrams` and `--self-critical`. Lesson 07
# warned against one seed, so here are the three of `make study`:

# %%
study = lesson.committed("beyond", "scenes-study")
study = study[study["metric"].isin(["CIDEr", "CIDEr_first", "truth"])]
by_seed = study.pivot_table("value", "model", ["metric", "seed"], sort=False)
by_seed.sort_index(axis=1).round(1).astype(object).fillna("")

# %% [markdown]
# Trust a change if it has the same sign in every seed's column, and is large beside their spread.
# Try that on two questions: does the reward raise Fully's CIDEr, and does blocking?
#
# ## Learning from text alone
#
# Paragraphs without pictures are cheap. Semi shows them to its critics only, so they shape *how* it
# writes, while all that it can *say* comes from the captions. Today's encoders allow more. Lesson
# 01's puts pictures and texts into one space: that is how a region found its phrase. So why not
# train the generator to write each paragraph from the paragraph's *own embedding*, and hand it a
# picture's embedding only when it is used?
#
# A paragraph then needs regions, and its parts stand in for them: the whole text for the whole
# picture, and its sentences and noun phrases for the boxes. The `library` holds the corpus or, if
# there is none, the training paragraphs without their pictures. We call this setting **Text
# only**.

# %%
from paragen_lite.plots.diagrams import text_only_diagram

lesson.show(text_only_diagram(), "text_only_diagram", scenes_only=True)

# %% [markdown]
# Training takes the upper road, and use the lower. Why the blue box, if it is all one space? We
# train the model now, and look. The left panel shows the encoder's own vectors, and the right one
# the same after the bridge.

# %%
from paragen_lite.plots.charts import two_clouds

unpaired = rtt_tables.unpaired(inputs, "test")
unpaired_models = train_rows(inputs, unpaired, lesson.seeds)
library = pairs.library(inputs)
texts = library.wholes[library.held_out]
pictures = inputs.regions.whole_pictures(inputs.split("val")[:200])
bridged = [library.bridge(vectors[:, None])[:, 0] for vectors in (texts, pictures)]
spaces = {"from the encoder": (texts, pictures), "as means of the anchors": bridged}
lesson.show(two_clouds(spaces, f"Paragraphs and pictures ({lesson.label})"), "beyond_gap")


# %% [markdown]
# Each dot is a paragraph or a picture, scaled to length 1 and seen along the two directions in
# which the dots differ most. On the left, the kinds keep apart. This is the **modality gap**. The
# encoder was only asked to rank a picture's own text above the others, and never to put the two in
# one spot. A generator that knows only the texts' cloud would be lost in the pictures'.
#
# But ranking is all we need. Keep some training texts $u_j$ as **anchors**: paragraphs for the
# whole picture, and sentences for the other regions. The **bridge** replaces any embedding $x$, of
# a text in training or of a picture in use, by their weighted mean (DeCap; Li et al., 2023):
#
# $$\hat x = \sum_j a_j\, u_j \qquad a_j = \text{softmax}_j(\gamma\, x^\top u_j)$$
#
# Whatever $x$ was, $\hat x$ is made of texts, and the generator reads nothing else. See how far the
# clouds overlap in the right-hand panel. A large *sharpness* $\gamma$ gives a single anchor, errors
# and all. A small one gives the mean of all, which says nothing. In between, what the near anchors
# agree on stays, and the rest cancels.
#
# ### Exercise 3 · Crossing the gap (5 minutes)
#
# Return $\hat x$ for one embedding. `anchors` has a row for each text. Normalise nothing. *Hint:
# two matrix products, with a softmax between them.*

# %% tags=["exercise"]
def my_mean(x: torch.Tensor, anchors: torch.Tensor, sharpness: float) -> torch.Tensor:
    ### BEGIN SOLUTION
    return (sharpness * anchors @ x).softmax(0) @ anchors
    ### END SOLUTION


# %% tags=["check"]
two_texts = torch.tensor([[1.0, 0, 0], [0, 1.0, 0]])
answer = my_mean(torch.tensor([0.2, 0.1, 5.0]), two_texts, sharpness=10)
mistakes = {
    "Multiply by the sharpness before the softmax.": [0.525, 0.475, 0],
    "The weights must sum to 1.": [2.0, 1.0, 0],
}
expect(answer, [0.731, 0.269, 0], "a picture that lies far from both texts", mistakes)

# %% [markdown]
# The picture's large third number, which no text has, is gone. The package's version has two more
# lines, so that a training text fares no better than a picture. `standardised` gives each query's
# likenesses a mean of 0 and a spread of 1, and then the nearest anchor is left out:

# %% tags=["reveals-solution"]
from paragen_lite.extensions.text_only.library import StandIns
from paragen_lite.extensions.text_only.model import mean_of_anchors

show_source(mean_of_anchors, StandIns.rows)

# %% [markdown]
# `rows` picks a paragraph's stand-ins, in several random `view`s, and it too makes the task harder
# on purpose. A photo's regions miss much of what a person tells, and show much that is not told. So
# a model that is meant for photos gets only some of the paragraph's `own` parts, and then `others`,
# of similar paragraphs. Each embedding also gets noise (CapDec; Nukrai et al., 2022). Without all
# that, the generator would learn to trust every region. A text has no boxes, so its regions have
# none. The rest is lesson 05's Fully, with the same critics.
#
# We compare three uses of the same paragraphs. **Nearest paragraph** looks up the one whose own
# embedding is most like the picture's (lesson 04's look-up compared pictures with pictures).
# **Semi**, with and without blocking, needs captioned pictures as well. **Text only** needs none.
# We score on the test split or, if the corpus has a few photos of its own, on those; the metrics'
# names then end in `_pairs`.

# %%
by_text, unpaired_results = build_table(unpaired, unpaired_models)
compared = summary_table(unpaired_results, rtt_tables.UNPAIRED_DIFFERENCES)
lesson.save(pd.concat([long_table(results), long_table(unpaired_results)]), "beyond")
lesson.save(pd.concat([summary, compared]), "beyond_intervals")
whole = "CIDEr METEOR truth words CIDEr_pairs METEOR_pairs IC_pairs words_pairs".split()
title = f"Paragraphs without pictures ({lesson.label})"
lesson.show(score_rows(compared, whole, title), "beyond_text_only")
verdict_table(compared, whole)

# %% [markdown]
# Does Text only beat the look-up, which has the same texts and the same encoder? And what does Semi
# get for its captioned pictures, in CIDEr and in truth? Then read what they write:

# %%
look_up, *_, text_only = unpaired
rows = []
for number, example in enumerate(text_only.pictures.examples[:2]):
    lines = []
    for name in (look_up.name, text_only.name):
        lines += [heading(name), checked(by_text[name, 0][number], example)]
    rows.append((example.picture(), lines))
lesson.show(gallery(rows), "beyond_text_only_examples", scenes_only=True)

# %% [markdown]
# Text only can say no more than the shared space holds. A text has no boxes, so the model never
# learns where a region is, and the scenes' small encoder has a vector only for the words that
# describe single things. Look at which of the sentences are false: "left of", and the like, can
# only be guessed, and a colour easily goes to the wrong thing. On photos, SigLIP knows far more
# words, and people's paragraphs seldom turn on position.
#
# ## On real photos
#
# Here is Fully on Tell-me-more's paragraphs, as the mean of three seeds. Photos have no checker, so
# truth is unknown here.

# %%
real = lesson.committed("beyond_intervals", "tell-me-more")
real = real[real["model"].str.startswith("Fully")]
lesson.show(score_rows(real, shown, "100 test photos of Tell-me-more (committed run)"))

# %% [markdown]
# Look at how much this model repeats without the rule: here blocking has something to mend. The
# reward adds little. It can teach only what its references hold, and Tell-me-more has 338 training
# paragraphs, one for each photo. Flickr8k has 30,000 captions:

# %%
real = lesson.committed("beyond_intervals", "flickr8k")
title = "Five sentences for 1,000 test photos of Flickr8k (committed run)"
lesson.show(score_rows(real[~real["metric"].str.endswith("_pairs")], shown, title))

# %% [markdown]
# Even here, the reward adds about a point of CIDEr. Compare what the rule adds to each model's IC
# with that model's repetition. ATT-FCN, lesson 07's rival without topics, repeats the most and
# gains the most. With the rule, the three cover about the same.
#
# Now the paragraphs without pictures: here, some 4,800 of the Stanford data set. We have photos for
# 56 others, which are everyday ones, and not Flickr8k's dogs and children. Beside the three
# uses of the paragraphs stands TOMS, which learned from Flickr8k's captions alone.

# %%
semi = lesson.committed("rtt_semi_pairs_intervals", "flickr8k")
semi = semi[semi["model"].isin(["Semi", "Semi, blocking"])]
real = pd.concat([semi, lesson.committed("beyond_intervals", "pretrained")])
title = "56 photos of the Stanford data set (committed runs, one seed)"
lesson.show(score_rows(real, ["CIDEr", "METEOR", "IC", "words"], title))

# %% [markdown]
# So few photos give wide intervals, and no comparison with the published figures at the top.
# Trust a gap only where the lines hardly overlap. Semi and TOMS can name only what Flickr8k's
# captions name. Text only is the package's pretrained RTT-GAN, so you can read it yourself. Put a
# photo of your own into the list.

# %%
from paragen_lite import UserError, describe
from paragen_lite.course.lesson import SAMPLE_CREDITS, sample_files

try:
    described = describe(sample_files())
    lesson.show(gallery([(Image.open(one["file"]), [one["caption"]]) for one in described]))
    print(SAMPLE_CREDITS)
except UserError as error:
    print("We go on without this figure.", error)

# %% [markdown]
# Check each sentence against its photo. The model knows what *kind* of scene it sees, and fills in
# what is usually said of that kind, true or not. That includes its texts' bias: see what it calls the woman.
#
# ## What today's models do differently
#
# A vision-language model of today, such as LLaVA (Liu et al., 2023), has no topics, no hierarchy
# and no critic. A pretrained encoder, often of SigLIP's family, turns the picture into a few
# hundred vectors. A large pretrained language model reads them as if they were words, and writes
# on. Most of what our two papers had to build, fluent sentences in a sensible order without
# repeats, comes with that language model. Yet the ideas live on:
#
# | in this course | today |
# |---|---|
# | NIC feeds the picture in as a first word | the same, with hundreds of such words |
# | attention over regions and phrases | attention over patches, in every layer |
# | a topic, or a first sentence, steers the text | the prompt |
# | Semi learns language from text without pictures | the language model's pre-training |
# | Semi + Fully learns from a model's own paragraphs | training on captions that a model wrote, after filtering them |
# | a learned critic scores the text | a reward model, learned from people's votes between texts |
# | a reward, less a baseline from the model's own texts | reinforcement learning on several drawn answers, each against their mean |
# | blocking and fatigue | repetition penalties in the decoder |
#
# One problem has not gone. A fluent model still names things that are not in the picture, and a
# score that counts shared words hardly notices. It is now called *hallucination*, and is measured
# much as our checker does it: take the text apart into facts, and test each.
#
# ## What to remember
#
# - REINFORCE trains on any score, with or without a gradient. A baseline keeps its mean and cuts
#   its noise, and the model's own greedy text is a good one.
# - A decoding rule is free to try, and ends repeats. Check what the model says in their place.
# - A score that you train on no longer judges you. Keep another that you do not train on.
# - An encoder's pictures and texts lie apart. Write both as means of the same texts, and a model
#   that learned from text alone can describe a picture.
