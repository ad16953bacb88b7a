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
# # 07 · Ablations: which of the papers' claims hold?
#
# **When one row of a table is higher than another, when may we believe it?**
#
# An **ablation** takes one part out of a model, trains it again, and asks what was lost. The two
# papers rest on seven tables of such comparisons. We rebuild them as far as our data allows, turn
# what the authors conclude into claims that can fail, and let a confidence interval give each its
# verdict. Then we compare three ideas that came after the papers.
#
# This builds on the models of lessons 03 to 05, and the bootstrap of lesson 00. Two late sections
# look ahead to lessons 08 and 09. Reading takes an hour and a half. With nothing in the cache,
# allow a quarter of an hour to train its models; `make course` begins that on the side. If you have
# less time, name the `tables` that you want below. New terms are in the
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
dataset = "scenes"  # or the path of a data set of captions, paragraphs or both, or of videos
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in
tables = None  # all; or only some, such as "toms_table1, toms_table3"
corpus = None  # these three are lesson 05's
captions = None
init_from = None
motion_weights = None  # for real videos: a folder with R3D-18's weights, or "none" for no motion

# %% tags=["imports"]
from statistics import mean, stdev

import pandas as pd

from paragen_lite import load_captioner
from paragen_lite.course import photos
from paragen_lite.course.lesson import Lesson
from paragen_lite.course.study import Study
from paragen_lite.experiments import claims, rtt_tables, toms_tables
from paragen_lite.plots import charts, diagrams, pictures
from paragen_lite.plots import scores as score_plots

# %%
lesson = Lesson(dataset, profile, seeds, figures)
study = Study(lesson, tables, corpus, captions, init_from, motion_weights)
inputs, still = study.inputs, not lesson.data.moving  # videos fill RTT-GAN's Table 4, and no other
effects = pd.Series({claim.name: claim.paper for claim in claims.CLAIMS if not claim.ours})
title = "What the papers claim (their figures, on Flickr8k and Stanford)"
figure = charts.labelled_bars(effects, "the paper's difference, score × 100", title, "grey")
alt = "Bars of the differences that the papers claim, from a fraction of a point to about 15."
lesson.show(figure, "paper_effects", alt=alt, scenes_only=True)

# %% [markdown]
# Each bar is something that one of the papers concludes, as the difference between two of its rows.
# The names that you do not know are their rivals, which we meet below. Some differences are large,
# and some are a fraction of a point. None comes with an interval or a second run, so the papers
# cannot tell us which would survive another seed.
#
# ## Five rules for an ablation that can be believed
#
# 1. **Write the claim down first:** two rows, one metric, and a direction. With ten metrics to
#    choose from afterwards, something always wins.
# 2. **Change one thing.** A paper's claim is tested on that paper's models. What we added is a
#    change too, so it gets claims of its own.
# 3. **Give every variant the same budget.** If the model with critics takes more steps than the one
#    without, you have measured the steps.
# 4. **Give every baseline the same search,** on validation data, and score the test split last.
# 5. **Measure the luck,** of the test pictures and of the seed.
#
# Here are the first two at work. A row whose name has "paper's recipe" is RTT-GAN as printed: the
# paper's generator, critics and training, at our sizes. Plain "Semi" and "Fully" are ours, with
# lesson 05's additions and rewards.

# %%
for claim in claims.CLAIMS:
    if "help Semi" in claim.words or "help Fully" in claim.words:
        print(f"{claim.name:52} [{claim.better}] minus [{claim.worse}]")

# %% [markdown]
# Now we train every row that is not in the cache. These are the package's models and not those of
# your cells, so that all are trained in one way, and each keeps its best epoch on validation data.
# Variants share the stages that they have in common. If you interrupt the cell, it goes on from
# there the next time. Then we check rule 3, from the checkpoints themselves.

# %%
study.train()
rtt_tables.budget_table(study.models)

# %% [markdown]
# The last stage is the one in which the critics, if any, take part. The Semi rows learn from
# captions, and so have a budget of their own. Within each family the steps are equal. The sentence
# models of the TOMS paper all share one budget too.
#
# Equal steps are not equal *care*. Authors tune their own model for weeks, and run a baseline once.
# So each of the papers' models here, but for Semi's captioner, had one and the same search: half
# and twice the learning rate, and for paragraphs also wider region vectors, and three **length
# powers** for the beam, which rank sentences by log-probability / length$^\text{power}$. These are
# the winners, which the tables use. `rate` and `width` are factors, and the models are introduced
# below:

# %%
print("Validation CIDEr on scenes, one seed (committed run):")
study.search()

# %% [markdown]
# No sentence model gains three points, and so little is luck as much as anything. Visual attention
# gains nearly twenty from a lower rate, and Regions-Hierarchical nine from a length power. Without
# the search, we would have credited those points to their rivals.
#
# In the charts below, solid bars are ours. Hollow bars are the paper's, from other data and another
# encoder: compare their order with ours, and never their length. What we say of a table is about
# the scenes, and about *our run*, the one seed of our `make course`.

# %% [markdown]
# ## TOMS Table 1: topics against a beam
#
# Lesson 03 compared TOMS with NIC. The paper's second rival is **ATT-FCN** (You et al., 2016). A
# classifier names ten *attributes*, words that a caption of this picture is likely to have. The
# LSTM attends over their embeddings twice at every step, on its way in and on its way out. In this
# diagram and the next, the orange boxes alone are NIC.

# %%
alt = "NIC, with attention over a picture's attribute words before and after its LSTM."
lesson.show(diagrams.att_fcn_diagram(), "att_fcn_diagram", alt=alt, scenes_only=True)

# %% [markdown]
# Each model writes three sentences a picture. We score all first sentences as one run, then the
# second ones and the third, and average the runs. IC, truth and repetition take a picture's
# sentences together.
#
# There are two ways to choose those sentences. In **beam order** a model gives its likeliest ones,
# as in lesson 03. But the details of a likeliest sentence are often arbitrary: if the model cannot
# tell a shirt's colour, some colour still wins the beam. So **consensus** lets the model also write
# 64 sentences at random, each word drawn with its probability, and takes from the beam the sentence
# whose words those samples share most. A word that has been said is worth less in the next
# sentence. The usual name for this is *minimum Bayes risk* decoding. It is ours and not the
# paper's, and the rows with a plain name use it.

# %%
study.report(
    "toms_table1", "Three sentences a picture", "Bars: TOMS covers most, here and in the paper.",
    ["IC"], ["IC", "CIDEr", "Bleu_4", "truth", "repetition"], toms_tables.TABLE1_DIFFERENCES,
    only="beam order", hide="sentence|threshold",
)

# %% [markdown]
# In beam order, TOMS's three sentences cover far more than either rival's, and repeat far less: the
# paper's main claim. Consensus raises every model's CIDEr, and the rivals' IC by a third or more, but
# it costs truth. Since it adds variety by itself, the claims about topics will rest on the rows in beam
# order.
#
# > **We depart from ATT-FCN's paper:** our classifier is one linear layer on the whole-picture
# > feature, trained with the captioner, and the attention has no regulariser.
#
# On photos the table also has NIC and TOMS on a ResNet's features, the kind that the paper used.
# Those rows tell how much of a score is owed to the encoder. The scenes have none, as they need no
# download.
#
# The paper does not say how many sentences it scored, and IC grows with every one. So one number is
# a poor summary. Here is the whole curve:

# %%
if study.rows["toms_table1"]:
    coverage = toms_tables.coverage_by_count(study.test, study.models)
    lesson.save(coverage, "toms_coverage")
    alt = "Curves: coverage grows with the number of sentences, and fastest for TOMS."
    lesson.show(score_plots.coverage_curves(coverage, f"Coverage ({lesson.label})"), "toms_coverage", alt=alt)


# %% [markdown]
# A curve's start and its slope say different things. The start is one sentence: a beam's best tends
# to be short and general, and a topic can ask for something more particular. The slope is what each
# further sentence adds. TOMS's is the steepest, since a beam's sentences are near copies. So the
# gap that you report depends on where you stop. With consensus, the three start close together, and
# the gap stays smaller.
#
# ## TOMS Table 3: does a sentence keep to its topic?
#
# LDA labels each reference sentence with its likeliest topic. A picture's references with one label
# are a **topic group**. The model is *told* that topic, and its sentence is scored against that
# group alone. So the answer helps to set the question: this table measures obedience to a topic,
# and not captioning.
#
# ### Exercise 1 · Topic groups (5 minutes)
#
# `labels` has, for each picture, the topic of each of its references. Return one flat list of how
# many references each group has: picture by picture, and within a picture in the order of the
# topics' numbers. A topic that a picture lacks is no group.
#
# *Hint: `sorted(set(...))` and `list.count`.*

# %% tags=["exercise"]
def group_sizes(labels: list[list[int]]) -> list[int]:
    """The number of references in each topic group, picture by picture."""
    ### BEGIN SOLUTION
    return [own.count(topic) for own in labels for topic in sorted(set(own))]
    ### END SOLUTION


# %% tags=["check"]
lesson.check("group_sizes", globals())

# %% [markdown]
# A group has far fewer references than its picture, so these scores cannot be compared with Table
# 1's. NIC ignores the topic, and gives each group the same sentence. Its three cousins, NIC-MS,
# gLSTM and SCN-RNN, let the topic into the LSTM, each in another way, where TOMS's FGU comes after
# it:

# %%
alt = "Where a topic can enter: into NIC's LSTM in three ways, or after it, through the FGU."
lesson.show(diagrams.steering_diagram(), "steering_diagram", alt=alt, scenes_only=True)

# %% [markdown]
# NIC-MS gives each topic weights of its own. gLSTM adds a linear map of the topic's embedding to
# the LSTM's gates, and SCN-RNN multiplies the LSTM's input and hidden state by such maps. "TOMS,
# sum" is our own ablation: it adds the picture's gate $a$ and the topic's gate $b$, where the FGU
# multiplies them. The paper argues that the FGU works because a product is an AND of topic and
# picture, but never tries the OR. Where both gates are near ½, $ab \approx (a + b)/2 - 1/4$, so our
# sum starts out as the product does.
#
# > **We depart from the paper,** whose NIC-MS is a separate NIC for each topic. Most topics have
# > too few sentences for that. Ours share the embeddings, the LSTM and the output layer. Each topic
# > owns biases for the gates and the words, and a small correction of the output layer, all
# > starting at 0.

# %%
alt = "Bars: the five models that are told the topic lie close together, far above NIC."
listed = ["CIDEr", "Bleu_4", "METEOR"]
study.report("toms_table3", "By topic groups", alt, ["CIDEr"], listed, toms_tables.TABLE3_DIFFERENCES)

# %% [markdown]
# To be told the topic matters far more than *how*. It more than triples NIC's CIDEr, while the five
# ways of telling lie within about a tenth of each other. Over three seeds, the sum is as good as the
# FGU's product.
#
# ## RTT-GAN's generator: what each part buys
#
# Before the critics, we build up the generator, one part to a row:
#
# | row | what it adds |
# |---|---|
# | Image-Flat | nothing: it is NIC, with the whole paragraph as one long sentence |
# | Regions-Hierarchical | Krause's sentence RNN and word RNN. Every sentence is planned from the same pooled vector, each unit's largest value over the regions |
# | Visual attention | the paragraph RNN, and Eq. 5 in place of pooling |
# | Both attentions | language attention: this is the generator of lesson 04 |
# | Fully, no critics | our four additions, from lesson 05 |

# %%
study.save_history(rtt_tables.GENERATORS, "rtt_generator_training")
study.report(
    "rtt_generator", "The generator", "Bars: CIDEr and truth rise with each attention.",
    ["CIDEr", "truth"], ["METEOR", "CIDEr", "truth", "repetition", "words"],
    rtt_tables.GENERATOR_DIFFERENCES,
)

# %% [markdown]
# Each attention is a large step, and our additions a smaller one, mostly in truth. In CIDEr, the two
# models without attention lose even to a look-up of the nearest picture, and Regions-Hierarchical
# trails the flat model that it was meant to beat. A weak baseline flatters everything above it, so
# we should find out why. Read what it writes, with the false sentences in red:

# %%
if study.rows["rtt_generator"]:
    example, lines = inputs.split("val")[0], []
    for variant in rtt_tables.GENERATORS[1::2]:
        (sentences,) = study.models[variant, 0].describe(inputs.regions, [example])
        lines += [pictures.heading(variant.name), pictures.checked(sentences, example)]
    alt = "One picture. The pooled model's paragraph is mostly false, and that with attention mostly true."
    lesson.show(pictures.gallery([(example.picture(), lines)]), alt=alt)

# %% [markdown]
# It has two troubles. First, it never reads what it wrote. A paragraph may or may not have a count,
# or a sentence that begins with "it", so by the third sentence the model cannot know where it is.
# It then plays safe, and the likeliest sentence is a short one about "it". The search's length
# power mends a little of that. Second, it is slow to learn to see, as every thing must pass through
# one pooled vector. In a trial with four times the steps, its validation CIDEr rose from 49 to 86,
# and its truth from 43 to 59.
#
# A part can matter because the task needs it, or because it speeds up learning: with phrases to
# copy, a model need not first learn to read the features. A short training cannot tell these two
# apart.
#
# ## RTT-GAN Table 1: baselines and critics
#
# The paper has three settings. **Semi** is lesson 05's. **Fully** learns from pairs of a picture
# and a paragraph, as in lesson 04, and then against the critics. **Semi + Fully** also learns from
# paragraphs that Semi wrote for the captioned pictures. We have each as printed, and in our way.
#
# Two more rows need no training. **Template** puts the regions' phrases into fixed frames, such as
# "You can see a red kite near the beach". **Second reference** scores one reference against the
# other. The chart has the paper's models, and the table's last column says what of a row is ours.

# %%
study.save_history([*rtt_tables.PRINTED_SEMI, *rtt_tables.SEMI, *rtt_tables.FULLY], "rtt_training")
study.report(
    "rtt_table1", "Paragraphs", "Bars: Fully is best. As printed, the critics change little.",
    ["CIDEr", "truth"], ["METEOR", "CIDEr", "truth", "repetition", "words", "CIDEr_pairs"],
    rtt_tables.TABLE1_DIFFERENCES, only="Concat$|Flat|Hier|recipe$|recipe, no critics", hide="Typical|Nearest",
)

# %% [markdown]
# **As printed,** Fully is far ahead of every baseline, and the critics add nothing to it. Semi
# repeats over three quarters of its trigrams, with critics or without, and loses to
# Sentence-Concat. Its CIDEr can still differ by a few points between those rows. If so, look at
# `words`: a model that says one sentence five times is scored by that sentence's length, and any
# change of the random numbers can give it another favourite. Its paragraphs then harm Semi + Fully.
#
# **In our way,** Semi beats Sentence-Concat in CIDEr and in truth. The truth is its captioner's,
# and the gain in CIDEr is the topic-transition critic's work. Without the sentence critic it scores
# about the same. The KL term also guards the grammar, and where two parts can do one job, taking out
# one hides what it does. Rewards add little to Fully, which has learned from real paragraphs all
# that a critic knows. And even our Semi's paragraphs harm it, though less. They are less true than
# the real ones, whose place they take in a third of the steps.
#
# The checker cannot read Template's frames, so that row has no truth. Second reference is the
# paper's "Human", but on scenes a grammar wrote both. It has one reference where the models have
# two, which lowers its METEOR. Do not take it for a ceiling either: a writer is free to choose any
# true thing, while a model can learn to choose the likeliest.
#
# Against single captions, a paragraph's CIDEr is near 0, whatever it says. So where a data set has
# captions, we also score Semi sentence by sentence, the first apart from the later ones.

# %%
study.add("rtt_semi_sentences", rtt_tables.semi_by_sentence(inputs, "test") if still and inputs.has_captions else [])
study.report(
    "rtt_semi_sentences", "Sentence by sentence", "Bars: the models that repeat most cover least.",
    ["CIDEr_later", "IC", "repetition"], ["CIDEr_first", "CIDEr_later", "IC", "repetition"], rtt_tables.TABLE1_DIFFERENCES,
)

# %% [markdown]
# That score alone rewards five copies of the best caption, so read it beside IC and repetition. Our
# Semi's first sentence loses CIDEr, as the critics teach it to open as a paragraph does, and no
# longer as a caption.
#
# ## RTT-GAN Table 2: attention and regions
#
# Each row is Fully as printed, with one change. *Phrase attention* is lesson 04's language
# attention. *No attention* pools the regions, as Regions-Hierarchical does. The paper tries 10, 20
# and 50 regions. A scene has at most six things, so there we give each row a fifth of its number:
# 2, 4 and 10, counting the whole picture as one. Only the last has room for every thing.

# %%
alt = "Bars: CIDEr and truth fall without either attention, and with fewer regions."
listed = ["METEOR", "CIDEr", "truth", "words"]
study.report("rtt_table2", "Attention and regions", alt, ["CIDEr", "truth"], listed)

# %% [markdown]
# Each attention helps, and so do more regions, as in the paper but by far more. With no attention,
# most of the stated facts are false. One of the three counts is Fully's own, so those two rows are
# the same run.
#
# ## TOMS Table 2: TOMS writes a paragraph
#
# TOMS learns from the paragraphs' sentences, one by one, for as many steps as Fully takes. We join
# its sentences, the likeliest topic first, and validation CIDEr decides how many. "RTT-GAN" is the
# row that the TOMS paper quotes, Semi + Fully, as printed.

# %%
alt = "Bars of CIDEr and truth for TOMS, two baselines and RTT-GAN, beside the paper's CIDEr."
study.report("toms_table2", "TOMS as a paragraph writer", alt, ["CIDEr", "truth"], listed)

# %% [markdown]
# TOMS beats both baselines, as in its paper, but here it stays behind RTT-GAN. It has no idea of
# order, and CIDEr hardly asks for one: shuffle a paragraph's sentences, and nearly all its n-grams
# remain. So we ask a second judge, and truth puts those two in the same order.
#
# ## Why one seed is not enough
#
# So far each interval has covered one kind of luck, the choice of test pictures. The **seed** is
# another. It sets the first weights, the order of the batches and the dropout, and two runs that
# differ in nothing else end in different places. `make study` trains every row with three seeds.
# Here is each claim's difference, as each seed alone would report it:

# %%
by_seed = claims.claims_by_seed(study.results, inputs.joined)
source, name = lesson.label, "claims_by_seed"
if seeds == 1 or by_seed.empty:
    by_seed = lesson.committed("claims_by_seed", "scenes-study")
    source, name = "committed run, drawn scenes", None
alt = "An interval for each claim and seed. For many claims, the seeds' intervals lie apart."
lesson.show(score_plots.seeds_chart(by_seed, f"One seed at a time ({source})"), name, alt=alt)

# %%
ends = by_seed.groupby("claim").agg(low=("low", "max"), high=("high", "min"))
apart = (ends["low"] > ends["high"]).sum()
print(f"Of {len(ends)} claims, {apart} have two seeds whose intervals do not overlap.")
says = ((by_seed["low"] > 0) * 1 - (by_seed["high"] < 0)).groupby(by_seed["claim"])
print(f"On {(says.nunique() > 1).sum()}, the seeds disagree on whether the interval excludes 0.")


# %% [markdown]
# A thin line is one seed's 95% interval over the pictures. Where the lines of one claim lie apart,
# each run is sure of itself, and they cannot all be right about the *method*. More test pictures
# would only make the lines shorter. (Beyond ±10 the axis is logarithmic, so lines look shorter
# there.)
#
# So an interval needs both kinds of luck. Let $d_1, \dots, d_n$ be the difference with each of $n$
# seeds, $s$ their standard deviation, and $b$ the standard deviation of their mean when the
# pictures are resampled. Independent variances add:
#
# $$\bar d \;\pm\; t \sqrt{s^2 / n + b^2}$$
#
# If we knew both exactly, $t$ would be 1.96. But $s$ comes from three numbers, and may be small by
# chance. Student's $t$ pays for that: 4.30 when the seeds' term is all there is, falling to 1.96 as
# the pictures' term takes over.
#
# ### Exercise 2 · Two kinds of luck (5 minutes)
#
# `differences` holds the $d_i$. Return the interval's two ends, the lower first. `mean` and `stdev`
# are imported.
#
# *Hint: $s$ is `stdev(differences)`, and $n$ their number.*

# %% tags=["exercise"]
def both_lucks(differences: list[float], b: float, t: float) -> tuple[float, float]:
    """An interval for the mean difference, over both the seeds and the pictures."""
    ### BEGIN SOLUTION
    reach = t * (stdev(differences) ** 2 / len(differences) + b**2) ** 0.5
    return mean(differences) - reach, mean(differences) + reach
    ### END SOLUTION


# %% tags=["check"]
lesson.check("both_lucks", globals())

# %%
both_lucks([2.0, 5.0, 8.0], b=1.0, t=3.0)


# %% [markdown]
# All three of those seeds favour the claim, and still the interval holds 0. Three coins also all
# fall the same way one time in four.
#
# ### Exercise 3 · The verdict (3 minutes)
#
# Each claim says that a difference is above 0. Return 1 for *reproduced*, if the whole interval is
# above 0, and −1 for *contradicted*, if it is all below. Otherwise, also if it only touches 0,
# return 0 for *inconclusive*. One seed says nothing of how much another would differ, so it is
# always inconclusive.
#
# *Hint: deal with one seed first.*

# %% tags=["exercise"]
def my_verdict(low: float, high: float, seeds: int) -> int:
    """1 if the claim is reproduced, -1 if it is contradicted, and 0 if we cannot say."""
    ### BEGIN SOLUTION
    return 0 if seeds == 1 else (low > 0) - (high < 0)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("my_verdict", globals())

# %% [markdown]
# ## The verdicts
#
# The package's interval is your second exercise, with $b$ and $t$ worked out. `claims.csv` names
# each claim's two rows and gives their scores, so that you can do the subtraction yourself.
#
# First this run's own verdicts. If it has one seed, its lines cover the pictures alone, and every
# verdict is *inconclusive*, however far from 0 it lies.

# %%
ours = claims.claims_table(study.results, inputs.joined)
if not ours.empty:
    lesson.save(ours, "claims")
    if seeds > 1:
        lesson.save(by_seed, "claims_by_seed")
    title = f"The papers' claims, and ours ({lesson.label}, seeds: {seeds})"
    alt = "This run's interval for each claim, beside the paper's effect."
    lesson.show(score_plots.claims_chart(ours, title), "claims", alt=alt)

# %% [markdown]
# To see verdicts, we need the three seeds of `make study`.

# %%
three = lesson.committed("claims", "scenes-study")
title = "Claims (committed run, drawn scenes, three seeds)"
lesson.show(score_plots.claims_chart(three, title), alt="On scenes, many claims' intervals lie above 0.")
print(three["verdict"].value_counts().to_dict())
alone = lesson.committed("claims_by_seed", "scenes-study")
alone = alone.pivot(index="claim", columns="seed", values="measured").add_prefix("seed ")
doubtful = three.set_index("claim").query("verdict != 'reproduced'")
doubtful.drop(columns="paper").join(alone).round(1)

# %% [markdown]
# What the papers say of their *models* mostly holds: topics cover more, and attention and regions
# help. None of the claims about the critics is reproduced as printed, while our rewards' gain for
# Semi is. A line's colour says whether the *direction* holds. Its distance from the diamond says
# little here, since the scenes' scores are on another scale than the papers'.
#
# The table has the claims that were not reproduced, seed by seed. Look at "Phrase attention helps".
# All three seeds agree on its sign, and it is huge. Yet it stays inconclusive, since they disagree
# on its *size*, and $t$ is large. A small difference can be reproduced, if the three lie close
# together.
#
# Even three seeds are not the last word. They share one scene encoder, and so one set of regions,
# and the interval leaves out the luck of those. Our run has its own, and so, on another processor,
# will yours.
#
# When a claim fails, ask which of these it is before you blame the paper:
#
# - **The data.** A scene's paragraph is about which thing has which colour and place. One pooled
#   vector loses that, so scenes favour attention far more than photos do.
# - **The budget.** Minutes of training reward what learns fast.
# - **Our changes.** Even the paper's models have our sizes and our regions here, and meet their
#   critics only in a short last stage.
# - **The metric.** CIDEr pays for variety, true or not. Sentence-Concat draws its sentences at
#   random and so has plenty. Over half of its facts are false.
# - **The teacher.** Semi + Fully can gain only if Semi's paragraphs are worth learning from. As
#   printed, they are one sentence five times over.
# - **Chance.** Of twenty intervals of 95%, expect one to miss.
#
# So a small reproduction cannot refute a result on 14,575 real paragraphs. It can show which
# effects are sturdy enough to turn up elsewhere, and how large a difference must be to mean
# anything. And *inconclusive* does not mean "no effect": look at how much the interval still
# allows.
#
# ## RTT-GAN Table 3: ask people
#
# No score here asks whether a paragraph *convinces*. For that the paper has a vote. Three models go
# on from the same first sentence, and a judge picks one. We have no judges and ship no votes, but
# your class can be the judges. The next cell writes a ballot, one HTML file that needs no server,
# and its key.

# %%
if study.rows["rtt_table1"]:
    study.hand_out_ballot()
study.paper_numbers("rtt_table3").set_index("model")["value"].to_frame("the paper's share of votes (%)")

# %% [markdown]
# The paper's judges seldom chose the model without critics. Our page is **blind**: it names no
# model, and each question has its own order. Hand out the page, and keep the key. Each voter saves
# a small file; put those into a folder, and run
#
# ```sh
# paragen-lite tally figures/scenes/ballot_key.json votes/
# ```
#
# Each of the 12 pictures comes with two first sentences, so thirty people cast 720 votes. They are
# not independent: a person has tastes, and a picture is easy or hard. The tally resamples both
# voters and pictures, for the reason that we counted both seeds and pictures.
#
# ## RTT-GAN Table 4: video
#
# The paper's last table turns Fully to video. It takes regions from one frame of each second, and
# adds one vector for motion: the mean, over the video, of what a network sees between the frames.
# Lesson 08 builds that. Here we compare five models, on its **drawn clips** if the data set is the
# scenes. In those, things enter, move, meet and leave, slowly or quickly.
#
# | model | frames | motion | who attends to the regions | critics |
# |---|---|---|---|---|
# | Middle frame | one | none | each sentence | yes |
# | All frames, no motion | one a second | none | each sentence | yes |
# | Pooled motion (the paper's) | one a second | the mean | each sentence | yes |
# | h-RNN style (after Yu et al., 2016, its strongest rival) | one a second | each region's own | each word | no |
# | Motion for each second (ours) | one a second | the mean, and each region's own | each sentence | yes |
#
# Of the true events that a paragraph tells, the checker asks how often their `direction` and their
# `speed` are right. A guess gets half.

# %%
videos = rtt_tables.video_inputs(inputs) if "rtt_table4" in study.wanted else None
study.add("rtt_table4", rtt_tables.table4(videos, "test") if videos else [], videos)
if videos and not videos.motion:
    print("You asked for no motion, so the models that need motion are left out.")
study.report(
    "rtt_table4", "Video", "Bars: all frames give the direction; each second's motion, the speed.",
    ["CIDEr", "direction", "speed"], ["Bleu_4", "METEOR", "CIDEr", "truth", "events_told"],
    rtt_tables.TABLE4_DIFFERENCES,
)

# %% [markdown]
# All the frames give the direction. The paper's mean raises CIDEr, but adds little to the speed: it
# cannot say which motion goes with which event. The two models that keep each second's motion get
# nearly every speed right. So h-RNN style beats Pooled motion here, the reverse of the paper's
# order. But the paper's table is of cooking videos, TACoS, and **we have not reproduced it**. If
# you have such videos, `paragen-lite run 07 --dataset FOLDER` builds this table on them, and no
# other.
#
# ## Beyond the papers: a rule and a reward
#
# A year after RTT-GAN, Melas-Kyriazi, Rush and Han (2018) got far more CIDEr from two ideas that
# are no part of a model. One is trigram **blocking**, which you met in lesson 05. The other is
# **self-critical** training: a further stage, in which the model draws texts at random, and makes
# those likelier that earn more CIDEr than its own greedy one. You will write both in lesson 09.
# Here we add them to two models, alone and together. The rewarded rows take more steps than the
# plain ones, so they show what the stage *adds*.
#
# TOMS writes five sentences: we score its first, and what all five say. A data set without
# paragraphs has no Fully, and Semi and ATT-FCN take its place, with the rule only.

# %%
study.add("beyond", rtt_tables.beyond(inputs, "test") if still else [])
if study.rows["beyond"]:
    lesson.save(rtt_tables.reward_history(study.models), "beyond_training")
study.report(
    "beyond", "A rule and a reward", "Bars: the reward raises CIDEr, and blocking lowers truth.",
    ["CIDEr", "CIDEr_first", "truth"], ["CIDEr", "CIDEr_first", "IC", "truth", "repetition", "words"],
    rtt_tables.BEYOND_DIFFERENCES,
)

# %% [markdown]
# The reward moves Fully's CIDEr by a few points, up in some runs and down in others, and leaves it
# as true. TOMS gains CIDEr, but is less true and repeats more: it is paid for each sentence alone.
# Blocking ends all repetition, and costs both some truth: when two things are "on the left", it
# forbids saying so. Fully hardly repeats on scenes, so blocking alone gains it nothing in return.
#
# ## Learning from text alone
#
# Semi shows its corpus to the critics only, so all that it can *say* comes from the captions. But
# lesson 01's encoder puts pictures and texts into one space. So why not train the generator to
# write each paragraph from the paragraph's *own embedding*, and hand it a picture's only when it is
# used? The whole text stands in for the whole picture, and its sentences and noun phrases for the
# regions. We call this **Text only**. It is how the shipped model of lesson 04 began.

# %%
alt = "A text in training, or a picture in use, goes through the encoder and a bridge to the generator."
lesson.show(diagrams.text_only_diagram(), "text_only_diagram", alt=alt, scenes_only=True)
if still and "beyond_text_only" in study.wanted:
    alt = "Paragraphs and pictures form two clouds. After the bridge, the clouds overlap."
    figure = charts.two_clouds(study.modality_gap(), f"The modality gap ({lesson.label})")
    lesson.show(figure, "beyond_gap", alt=alt)

# %% [markdown]
# Each dot is a paragraph or a picture. On the left, the two kinds keep apart. This is the
# **modality gap**, which CLIP and its like have too: the encoder was only asked to rank a picture's
# own text above the others, and never to put the two in one spot. A generator that knows only the
# texts' cloud would be lost in the pictures'.
#
# But ranking is all we need. Keep some training texts $u_j$ as **anchors**. The **bridge** replaces
# any embedding $x$, of a text or of a picture, by their weighted mean (DeCap; Li et al., 2023):
#
# $$\hat x = \sum_j a_j\, u_j \qquad a_j = \text{softmax}_j(\gamma\, x^\top u_j)$$
#
# The larger the *sharpness* $\gamma$, the fewer anchors count. Whatever $x$ was, $\hat x$ is made
# of texts, so on the right the clouds overlap. We also leave out the nearest anchor, or a training
# text would find itself, and train on noisy and incomplete regions, as a photo's are.
#
# We compare three uses of the same paragraphs. **Nearest paragraph** looks up the one whose
# embedding is most like the picture's. Semi needs captioned pictures as well, and Text only none.
# If the corpus has a few photos of its own, we score on those.

# %%
study.add("beyond_text_only", rtt_tables.unpaired(inputs, "test") if still else [])
study.report(
    "beyond_text_only", "Paragraphs without pictures", "Bars: Semi and Text only both beat the look-up. Semi is the truest.",
    ["CIDEr", "CIDEr_pairs", "truth"], ["CIDEr", "CIDEr_pairs", "truth", "repetition"], rtt_tables.UNPAIRED_DIFFERENCES,
)

# %% [markdown]
# With no picture to learn from, Text only beats Nearest paragraph on both counts. But it is behind
# Semi in CIDEr, and much less true. A text has no boxes, so "left of" can only be guessed, and a
# colour easily goes to the wrong thing.
#
# ## On real photos
#
# Localized Narratives has 1,960 photos with spoken descriptions, and so fills the three paragraph
# tables. Its Semi rows learned from COCO's captions.

# %%
real = lesson.committed("claims", "localized-narratives")
title = "Claims (committed run, Localized Narratives, three seeds)"
lesson.show(score_plots.claims_chart(real, title), alt="On photos, most claims' intervals hold 0.")
reach = ((real["high"] - real["low"]) / 2).median()
print(f"The median interval is ±{reach:.1f}.")
print(f"Of the papers' {real['paper'].count()} effects, {(real['paper'] < reach).sum()} are smaller.")

# %% [markdown]
# Only the two claims against Sentence-Concat get a verdict. An experiment usually misses an effect
# that is smaller than its interval's ±. With 200 test photos and three seeds, that goes for most of
# the papers' own effects, even if they are real. Work this out *before* you train.
#
# Not every *inconclusive* is alike, though. The interval of "Phrase attention helps" allows almost
# anything. That of "The critics help Semi" is so short that it rules out an effect of the paper's
# size.
#
# Flickr8k has captions, and 1,000 test photos. It tests the claims about single sentences.

# %%
real = lesson.committed("claims", "flickr8k")
real = real[~real["claim"].str.contains("joined captions")]
title = "The papers' claims (committed run, Flickr8k, three seeds)"
alt = "On Flickr8k, topics cover more, but TOMS's sentences lose to ATT-FCN's."
lesson.show(score_plots.claims_chart(real, title), alt=alt)
rows = lesson.committed("toms_table1_intervals", "flickr8k")
rows = rows[rows["model"].str.endswith("(beam order)")]
title = "Three sentences a photo (committed run, Flickr8k)"
alt = "Bars: TOMS is a little ahead of NIC in CIDEr, and both lose much of it on a ResNet's features."
lesson.show(score_plots.score_rows(rows, ["CIDEr", "IC"], title), alt=alt)

# %% [markdown]
# Topics cover more on photos too, and here the FGU beats the other ways to tell a model its topic.
# But all rows have the settings that we chose for TOMS, which may cost its rivals. The second chart
# puts the claims in proportion. In CIDEr, TOMS is 3 ahead of NIC, ATT-FCN is 11 ahead of TOMS, and
# the encoder alone is worth about 20. So a better encoder buys more than either paper's idea.
#
# Last, the later ideas: the rule and the reward on Localized Narratives, and the two shipped models on the
# 56 Stanford paragraphs whose photos we have.

# %%
rules = lesson.committed("beyond_intervals", "localized-narratives")
parts = {"Localized Narratives": rules[rules["model"].str.startswith("Fully")]}
parts["Stanford"] = lesson.committed("beyond_intervals", "pretrained")
listed = ["CIDEr", "METEOR", "IC", "repetition"]
pd.concat({name: score_plots.score_table(own, listed) for name, own in parts.items()}, names=["committed run"])

# %% [markdown]
# On photos Fully repeats a great deal, so here blocking pays, and the reward adds next to
# nothing. The shipped models score low, as they write a third or a half as many words as the
# references. Padding a paragraph would raise these scores, and make it less true.
#
# No table replaces reading. TOMS's sentences score well on Flickr8k. Here is the shipped TOMS on
# two photos unlike most of those that it learned from:

# %%
if found := photos.sample_regions():
    two = photos.SAMPLES[1:]
    texts = load_captioner("toms").describe(found, two)
    rows = [(example.picture(), [" ".join(own)]) for example, own in zip(two, texts, strict=True)]
    lesson.show(pictures.gallery(rows), alt="A cup of coffee and a cat, with mostly false sentences.")
    print(photos.CREDITS)

# %% [markdown]
# Little of it is true. A verdict holds for the data and the metric that it was measured with,
# and on photos none of this lesson's metrics asks whether a sentence is true. Lesson 10 does.
#
# ## What to remember
#
# - State the claim, change one thing, equalise the budget, and choose on validation data.
# - Test a paper's claim on the paper's models. Your own improvement is a claim of your own.
# - A weak baseline is a finding to explain, and no victory.
# - An interval over pictures is about one trained model. A claim about a method needs seeds too.
# - There are three verdicts, and *inconclusive* is an honest one.
# - A reproduction on other data tests whether an effect is sturdy, and not whether it was real.
#
# ## Questions
#
# <details><summary>1. Our Semi gains a great deal from its critics. Why does that not reproduce the paper's claim?</summary>
#
# The paper claims it of its own generator and its own way of training. Ours has other ones. The idea
# is borne out, and the method is not.
#
# </details>
#
# <details><summary>2. Two rows' confidence intervals overlap. Can their difference still be sure?</summary>
#
# Yes. Both are scored on the same pictures, and a hard picture is hard for both. That luck cancels
# in the *paired* difference, whose interval is often much shorter than either row's.
#
# </details>
#
# <details><summary>3. Why is the best validation score of a search too high, as a guess of the test score?</summary>
#
# It won partly by luck, and its luck does not come along to other pictures. A model that had more
# tries has more such luck. That is why all get the same number, and why the test split is apart.
#
# </details>
#
# ## Further reading
#
# - [Mao et al. (2018)](https://www.ijcai.org/proceedings/2018/0592.pdf) and
#   [Liang et al. (2017)](https://arxiv.org/abs/1703.07022), section 4 of each: the tables.
# - [Henderson et al. (2018)](https://arxiv.org/abs/1709.06560): how much a seed can decide.
# - [Li et al. (2023)](https://arxiv.org/abs/2303.03032): DeCap, from which our bridge comes.
# - The course's [bibliography](../docs/bibliography.md).
