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
# papers rest on six tables of such comparisons. We rebuild them all, turn what the authors conclude
# into claims that can fail, and let an interval give each its verdict. This builds on the models of
# lessons 03 to 05, and the bootstrap of lesson 00. Reading takes about an hour. Running takes 2 to 7
# minutes on scenes after `make course`, which trains its models on the side, and longer if you ran
# only those lessons.

# %% tags=["parameters"]
dataset = "scenes"  # or the path of a data set of captions, paragraphs or both
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in
corpus = None  # these three are lesson 05's
captions = None
init_from = None

# %% tags=["imports"]
from statistics import mean, stdev

import pandas as pd

from paragen_lite.course.lesson import Lesson, expect, show_source
from paragen_lite.experiments import claims, rtt_tables, toms_tables
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.experiments.tables import long_table, paper_numbers, summary_table, verdict_table
from paragen_lite.plots import diagrams
from paragen_lite.plots.charts import labelled_bars
from paragen_lite.plots.scores import claims_chart, coverage_curves, score_rows, seeds_chart
from paragen_lite.plots.theme import FAINT

# %%
lesson = Lesson(dataset, profile, seeds, figures)
inputs = read_inputs(lesson.data, profile, corpus, captions, init_from)
effects = pd.Series({claim.name: claim.paper for claim in claims.CLAIMS})
title = "What the papers claim (their figures, on Flickr8k and Stanford)"
figure = labelled_bars(effects, "the paper's difference, score × 100", title, FAINT)
lesson.show(figure, "paper_effects", scenes_only=True)

# %% [markdown]
# Each bar is something that one of the papers concludes, as the difference between two of its rows.
# The names that you do not know are TOMS's rivals, which we meet below. Some differences are large,
# and some are a fraction of a point. None comes with an interval or a second run, so the papers
# cannot tell us which would survive another seed.
#
# ## Five rules for an ablation that can be believed
#
# 1. **Write the claim down first:** two rows, one metric, and a direction. With ten metrics to
#    choose from afterwards, something always wins.
# 2. **Change one thing.** A variant here is a setting or a swapped module, never a second copy of
#    the model, in which other things could differ.
# 3. **Give every variant the same budget.** If the model with critics takes more steps than the one
#    without, you have measured the steps.
# 4. **Choose on validation data,** in the same way for all, and score the test split last.
# 5. **Measure the luck,** of the test pictures and of the seed.
#
# Here are the first two as code: three of the claims, and the variants that they name. A variant
# is a function that plans its training, and the options that it gives to that function.

# %%
by_name = {own.name: own for own in (*rtt_tables.SEMI, *rtt_tables.FULLY, *rtt_tables.TABLE2)}
by_words = {claim.words: claim for claim in claims.CLAIMS}
for words in ("The critics help Fully", "The sentence critic helps Semi", "Phrase attention helps"):
    claim = by_words[words]
    print(claim.name)
    for row in (claim.better, claim.worse):
        print(f"    {row}:", by_name[row].plan.__name__, by_name[row].options)

# %% [markdown]
# Now we train every row that is not in the cache. Variants share the stages that they have in
# common, so all the Semi rows grow from one captioner. If you interrupt the cell, it goes on from
# there the next time. Then we check rule 3, from the checkpoints themselves.

# %%
study = claims.study_rows(inputs)
models = claims.train_study(inputs, study, lesson.seeds)
rtt_tables.budget_table(models)

# %% [markdown]
# The Semi rows learn from captions, and so have a budget of their own. Within each family the steps
# are equal. The sentence models of the TOMS paper all share one budget too. Equal steps are not
# equal *care*, though: our settings were chosen for each paper's own model, and the others inherit
# them. Keep that in mind whenever a baseline loses.
#
# One function will save and draw each table. Solid bars are ours. Hollow bars are the paper's, from
# other data and another encoder: compare their order with ours, and never their length.

# %%
from paragen_lite.experiments.tables import Pictures, build_table, labelled

tables = {}


def report(name, title, metrics, differences=(), hide="^$", joined=False):
    if not study[name]:
        return print(f"{lesson.data.name} lacks the kind of text that this table needs.")
    tables[name] = results = build_table(study[name], models).scores
    long = rtt_tables.with_true_counts(long_table(results), lesson.data.drawn)
    summary = rtt_tables.with_true_counts(summary_table(results, differences), lesson.data.drawn)
    lesson.save(labelled(long, joined), name)
    lesson.save(labelled(summary, joined), f"{name}_intervals")
    title = f"{title}, test split ({lesson.label}{', joined captions' * joined})"
    shown = summary[~summary["model"].str.contains(hide)]
    lesson.show(score_rows(shown, metrics, title, paper_numbers(name)), name)
    return verdict_table(shown, metrics).fillna("") if differences else None


# %% [markdown]
# ## TOMS Table 1: topics against a beam
#
# Lesson 03 compared TOMS with NIC. The paper's second rival is **ATT-FCN** (You et al., 2016). A
# classifier names ten *attributes*, words that a caption of this picture is likely to have. The
# LSTM attends over their embeddings twice at every step, on its way in and on its way out. In
# this lesson's diagrams, the orange boxes alone are NIC.

# %%
from paragen_lite.toms.baselines import AttributeAttention

lesson.show(diagrams.att_fcn_diagram(), "att_fcn_diagram", scenes_only=True)
show_source(AttributeAttention.forward)

# %%
report(
    "toms_table1", "Three sentences a picture", ["CIDEr", "Bleu_4", "IC", "truth"],
    toms_tables.TABLE1_DIFFERENCES, hide="sentence|threshold",
)

# %% [markdown]
# The plain rows choose their sentences by lesson 03's consensus. That adds variety by itself, to
# any model, so the claims about topics will rest on the rows in *beam order*, which are without it.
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
if inputs.has_captions:
    coverage = toms_tables.coverage_by_count(Pictures.of(inputs.regions, "test"), models)
    lesson.save(coverage, "toms_coverage")
    lesson.show(coverage_curves(coverage, f"Coverage ({lesson.label})"), "toms_coverage")


# %% [markdown]
# A curve's start and its slope say different things. The start is one sentence: a beam's best tends
# to be short and general, and a topic can ask for something more particular. The slope is what each
# further sentence adds, and a model whose sentences are near copies has a flat one. So the gap that
# you report depends on where you stop.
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
# `labels` has, for each picture, the topic of each of its references. Return how many references
# each group has: picture by picture, and within a picture in the order of the topics' numbers.
# *Hint: `sorted(set(...))` and `list.count`.*

# %% tags=["exercise"]
def group_sizes(labels: list[list[int]]) -> list[int]:
    ### BEGIN SOLUTION
    return [own.count(topic) for own in labels for topic in sorted(set(own))]
    ### END SOLUTION


# %% tags=["check"]
mistakes = {
    "A group belongs to one picture: do not pool a topic over the pictures.": [5, 2, 3],
    "Sort a picture's groups by their topic's number.": [3, 2, 3, 2],
}
expect(group_sizes([[7, 2, 7, 7, 2], [2, 5, 2, 5, 2]]), [2, 3, 3, 2], "two pictures", mistakes)

# %% [markdown]
# A group has far fewer references than its picture, so these scores cannot be compared with Table
# 1's. NIC ignores the topic, and gives each group the same sentence. Its three cousins, NIC-MS,
# gLSTM and SCN-RNN, let the topic into the LSTM, each in another way, where TOMS's FGU comes after
# it:

# %%
from paragen_lite.toms.additions import SummingGate
from paragen_lite.toms.baselines import GuidedGates, OwnGates, ScaledInputs

lesson.show(diagrams.steering_diagram(), "steering_diagram", scenes_only=True)
show_source(OwnGates, GuidedGates, ScaledInputs, SummingGate)

# %% [markdown]
# `vectors` is the topic's embedding, and `Steering` says what is added to the LSTM's gates, and
# what multiplies its input and its hidden state. The last class is our own ablation, "TOMS, sum".
# The paper argues that the FGU works because a product is an AND of topic and picture, but never
# tries the OR. Where both gates are near ½, $ab \approx (a + b)/2 - 1/4$, so our sum starts out as
# the product does.
#
# > **We depart from the paper,** whose NIC-MS is a separate NIC for each topic. Most topics have
# > too few sentences for that. Ours share the embeddings, the LSTM and the output layer. Each topic
# > owns biases for the gates and the words, and a small correction of the output layer, all
# > starting at 0.

# %%
metrics = ["CIDEr", "Bleu_4", "METEOR"]
report("toms_table3", "By topic groups", metrics, toms_tables.TABLE3_DIFFERENCES)

# %% [markdown]
# Two questions are in this table. Does it help to be told the topic? That is the gap to NIC. And
# does it matter *how*? That is the spread among the other five. See which is the larger.
#
# ## RTT-GAN Table 1: baselines and critics
#
# Lessons 04 and 05 introduced most of these rows. Semi now also loses one critic at a time, and two
# rows need no training. **Template** puts the regions' phrases into fixed frames:

# %%
from paragen_lite.experiments.baselines import fill_template

print(*fill_template(["sunny beach", "red kite", "kite", "small boats"]))
report(
    "rtt_table1", "Paragraphs", ["METEOR", "CIDEr", "truth", "repetition", "words", "CIDEr_pairs"],
    rtt_tables.TABLE1_DIFFERENCES, hide="blocking|Typical|Nearest|fatigue", joined=inputs.joined,
)

# %% [markdown]
# The checker cannot read Template's frames, so that row has no truth. **Second reference** scores
# one reference against the other, where there are two. It is the paper's "Human", but on scenes a
# grammar wrote both. It has one reference where the models have two, which lowers its METEOR. Do
# not take it for a ceiling either: a writer is free to choose any true thing, while a model can
# learn to choose the likeliest.
#
# Read the Semi rows beside `repetition`, and see how much of the drop either critic brings alone.
# Where two parts can do one job, taking out one of them hides how useful it is. Then read their
# CIDEr beside `words`. Semi must write six sentences, which makes it longer than most references,
# so a variant can score higher just by keeping them short.
#
# Regions-Hierarchical can lose even to Image-Flat on scenes. It plans each sentence without reading
# what it wrote, so it fills up with "It is large", short and with nothing for "it" to mean.
#
# ## RTT-GAN Table 2: attention and regions
#
# Each row is Fully, critics and all, with one change. *Phrase attention* is lesson 04's language
# attention. *No attention* pools the regions, as Regions-Hierarchical does. The paper tries 10, 20
# and 50 regions. A scene has at most six things, so there we give each row a fifth of its number:
# 2, 4 and 10, counting the whole picture as one. Only the last has room for every thing.

# %%
report("rtt_table2", "Attention and regions", ["METEOR", "CIDEr", "truth", "words"])

# %% [markdown]
# One of the three counts is Fully's own, so those two rows are the same run. A part can matter
# because the task needs it, or because it speeds up learning: with phrases to copy, a model need
# not first learn to read the features. A short training cannot tell these two apart.
#
# ## TOMS Table 2: TOMS writes a paragraph
#
# TOMS learns from the paragraphs' sentences, one by one, for as many steps as Fully takes. We join
# its sentences, the likeliest topic first, and validation CIDEr decides how many. "RTT-GAN" is the
# row that the TOMS paper quotes, Semi + Fully.

# %%
report("toms_table2", "TOMS as a paragraph writer", ["METEOR", "CIDEr", "truth", "words"])

# %% [markdown]
# TOMS has no idea of order, and CIDEr hardly asks for one: shuffle a paragraph's sentences, and
# nearly all its n-grams remain. So ask a second judge: does truth rank the models as CIDEr does?
#
# ## Why one seed is not enough
#
# So far each interval has covered one kind of luck, the choice of test pictures. The **seed** is
# another. It sets the first weights, the order of the batches and the dropout, and two runs that
# differ in nothing else end in different places. `make study` trains every row with three seeds.
# (Its seed 0 need not match yours. Another processor rounds differently, and training magnifies
# that.) Here is each claim's difference, as each seed alone would report it:

# %%
if seeds == 1:
    by_seed = lesson.committed("claims_by_seed", "scenes-study")
    source, name = "committed run, drawn scenes", None
else:
    by_seed = claims.claims_by_seed(tables, inputs.joined)
    source, name = lesson.label, "claims_by_seed"
lesson.show(seeds_chart(by_seed, f"One seed at a time ({source})"), name)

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
# Return `[low, high]`. `mean` and `stdev` are imported. *Hint: $s$ is `stdev(differences)`, and $n$
# their number.*

# %% tags=["exercise"]
def both_lucks(differences: list[float], b: float, t: float) -> list[float]:
    ### BEGIN SOLUTION
    reach = t * (stdev(differences) ** 2 / len(differences) + b**2) ** 0.5
    return [mean(differences) - reach, mean(differences) + reach]
    ### END SOLUTION


# %% tags=["check"]
mistakes = {
    "We want the luck of the seeds' mean: divide their variance by n.": [-4.487, 14.487],
    "Add the variances, not the standard deviations.": [-3.196, 13.196],
}
expect(both_lucks([2, 5, 8], b=1, t=3), [-1, 11], "three seeds", mistakes)


# %% [markdown]
# All three seeds of that check favour the claim, and still the interval holds 0. Three coins also
# all fall the same way one time in four.
#
# ### Exercise 3 · The verdict (3 minutes)
#
# Each claim says that a difference is above 0. Return 1 for *reproduced*, −1 for *contradicted* and
# 0 for *inconclusive*. What can one seed show? *Hint: deal with one seed first, and then ask on
# which side of 0 the whole interval lies.*

# %% tags=["exercise"]
def my_verdict(low: float, high: float, seeds: int) -> int:
    ### BEGIN SOLUTION
    return 0 if seeds == 1 else (low > 0) - (high < 0)
    ### END SOLUTION


# %% tags=["check"]
expect(my_verdict(0.5, 9, 3), 1, "an interval above 0")
expect(my_verdict(-9, -0.5, 3), -1, "an interval below 0")
mistakes = {"No proof of a gain is no proof of a loss.": -1}
expect(my_verdict(-9, 0.5, 3), 0, "an interval across 0", mistakes)
mistakes = {"One seed cannot show how much another would differ.": 1}
expect(my_verdict(8, 9, 1), 0, "one seed", mistakes)

# %% [markdown]
# ## The verdicts
#
# The package's interval is your second exercise, with $b$ and $t$ worked out:

# %% tags=["reveals-solution"]
from paragen_lite.metrics.intervals import interval_over_seeds

show_source(interval_over_seeds)

# %% [markdown]
# First this run's own verdicts. If it has one seed, its lines cover the pictures alone, and every
# verdict is *inconclusive*, however far from 0 it lies.

# %%
ours = claims.claims_table(tables, inputs.joined)
lesson.save(ours, "claims")
if seeds > 1:
    lesson.save(by_seed, "claims_by_seed")
title = f"The papers' claims ({lesson.label}, seeds: {seeds})"
lesson.show(claims_chart(ours, title), "claims")

# %% [markdown]
# And these are the same claims with the three seeds of `make study`:

# %%
three = lesson.committed("claims", "scenes-study")
title = "The papers' claims (committed run, drawn scenes, three seeds)"
lesson.show(claims_chart(three, title))
alone = lesson.committed("claims_by_seed", "scenes-study")
alone = alone.pivot(index="claim", columns="seed", values="measured").add_prefix("seed ")
doubtful = three.set_index("claim").query("verdict != 'reproduced'")
doubtful.drop(columns="paper").join(alone).round(1)

# %% [markdown]
# Read a line in two steps. Its colour says whether the *direction* holds. Its distance from the
# diamond says little here, since the scenes' scores are on another scale than the papers'.
#
# The table has the claims that were not reproduced, seed by seed. A large difference can stay
# inconclusive though all three seeds agree on its sign: they disagree on its *size*, and $t$ is
# large. A small one can be reproduced though most of its seeds were unsure, if the three lie close
# together.
#
# When a claim fails, ask which of these it is before you blame the paper:
#
# - **The data.** A scene's paragraph is about which thing has which colour and place. One pooled
#   vector loses that, so scenes favour attention far more than photos do.
# - **The budget.** Minutes of training reward what learns fast.
# - **Our changes.** Our critics move only the fatigue, which is a cost for repeats, so neither can
#   teach grammar or order. The claims about the critics are tested on *our* recipe.
# - **The metric.** CIDEr pays for variety, true or not. Sentence-Concat draws its sentences at
#   random and so has plenty. Compare its truth with Semi's in RTT-GAN's Table 1.
# - **The teacher.** Semi + Fully can gain only if Semi's paragraphs are worth learning from. See
#   their truth in the same table.
# - **Chance.** Among 25 intervals of 95%, expect about one to miss.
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
from paragen_lite.metrics.votes import make_ballot

page, key = make_ballot(rtt_tables.ballot_questions(models, inputs.regions, inputs.split("test")[:12]))
lesson.hand_out(page, "ballot.html")
lesson.hand_out(key, "ballot_key.json")
paper_numbers("rtt_table3").set_index("model")["value"].rename("the paper's share of votes (%)")

# %% [markdown]
# The page is **blind**: it names no model, and each question has its own order. Hand out the page,
# and keep the key. Each voter saves a small file; put those into a folder, and run
#
# ```sh
# paragen-lite tally figures/scenes/ballot_key.json votes/
# ```
#
# Each of the 12 pictures comes with two first sentences, so thirty people cast 720 votes. They are
# not independent: a person has tastes, and a picture is easy or hard. The tally resamples both
# voters and pictures, for the reason that we counted both seeds and pictures.
#
# ## On real photos
#
# Tell-me-more has paragraphs, and so fills the three paragraph tables. Every row that a claim rests
# on has three seeds. Its Semi rows learned from Flickr8k's captions.

# %%
real = lesson.committed("claims", "tell-me-more")
title = "The papers' claims (committed run, Tell-me-more, three seeds)"
lesson.show(claims_chart(real, title))
reach = ((real["high"] - real["low"]) / 2).median()
print(f"The median interval is ±{reach:.1f}.")
print(f"Of the papers' {len(real)} effects, {(real['paper'] < reach).sum()} are smaller.")

# %% [markdown]
# An experiment usually misses an effect that is smaller than its interval's ±. With 100 test
# photos, that goes for many of the papers' own effects, even if they are real. Work this out
# *before* you train.
#
# Flickr8k has captions, and 1,000 test photos. It tests the claims about single sentences, and
# those about Semi with a photo's captions joined into its reference.

# %%
real = lesson.committed("claims", "flickr8k")
title = "The papers' claims (committed run, Flickr8k, three seeds)"
lesson.show(claims_chart(real, title))
rows = lesson.committed("toms_table1_intervals", "flickr8k")
rows = rows[rows["model"].str.endswith("(beam order)")]
title = "Three sentences a photo (committed run, Flickr8k)"
lesson.show(score_rows(rows, ["CIDEr", "Bleu_4", "IC"], title))

# %% [markdown]
# The second chart puts the claims in proportion. Compare the gap between TOMS and NIC with the gap
# that the encoder alone makes, in the ResNet rows, and with the gap to ATT-FCN. A paper's ranking
# of its models holds for its own features, and need not outlive them.
#
# ## What to remember
#
# - State the claim, change one thing, equalise the budget, and choose on validation data.
# - An interval over pictures is about one trained model. A claim about a method needs seeds too.
# - There are three verdicts, and *inconclusive* is an honest one.
# - A reproduction on other data tests whether an effect is sturdy, and not whether it was real.
