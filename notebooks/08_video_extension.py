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
# # 08 · Paragraphs for video
#
# **What must a model be told, to say what happened, how, and in which order?**
#
# RTT-GAN's section 4.6 turns the model of lessons 04 and 05 to video in a single paragraph: take
# regions from every second, and add one vector for motion. We build that on the same generator,
# critics and training loop, and then find out what that one vector can carry. Reading takes half an
# hour, and running 2 to 5 minutes.

# %% tags=["parameters"]
dataset = "scenes"  # which here means drawn clips; or the path of a data set of videos
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in
motion_weights = None  # for real videos: a folder with R3D-18's weights, to spare the download

# %% tags=["imports"]
import pandas as pd
import torch

from paragen_lite.course.lesson import Lesson, expect, show_source
from paragen_lite.experiments import rtt_tables
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.experiments.tables import long_table, paper_numbers, summary_table, verdict_table
from paragen_lite.plots import diagrams
from paragen_lite.plots.attention import attention_by_second, attention_over_time
from paragen_lite.plots.charts import labelled_bars
from paragen_lite.plots.pictures import animation, checked, filmstrip, heading, told
from paragen_lite.plots.scores import score_rows

# %%
lesson = Lesson(dataset, profile, seeds, figures, videos=True)
video = lesson.data.split("val")[0]
lesson.play(animation(video), "video_clip")
print(*video.texts[:1])

# %% [markdown]
# Our scenes have come to life. In a **drawn clip**, one thing at a time *enters*, *moves*, *meets*
# another or *leaves*, slowly or quickly, to the left or to the right. Its paragraph tells the
# events in their order. As with the scenes, we know the truth, so we can check every sentence.

# %%
lesson.show(diagrams.video_diagram(), "video_diagram", scenes_only=True)

# %% [markdown]
# This is the map for the lesson. The orange boxes are lesson 04's generator, and the blue ones lead
# a video into it: by its frames along the top, and by its motion along the bottom.
#
# ## One frame a second
#
# A video has far more frames than a model can attend to, and neighbours are nearly alike. So we
# take the frame in the middle of each second:

# %%
lesson.show(filmstrip(video), "video_filmstrip", scenes_only=True)

# %% [markdown]
# Cover all frames but one, and ask where a thing is going. You cannot tell: we drew each thing
# facing either way, wherever it goes. Two frames show a direction. Speed stays hard, because a
# short, quick dash and a slow walk can lead from the same place to the same place in a second.
#
# Each of these frames gets its regions and phrases, as a picture did in lesson 01. All of a video's
# regions then go into **one list**, and Eq. 5 attends over that list as it did over a picture's.
# But attention is a weighted sum, and a sum has no order. So a region carries its time, as it
# carries its box:
#
# $$v_j = \operatorname{norm}\big(\operatorname{relu}(W_\text{what}\, \text{feature}_j + W_\text{where}\, \text{box}_j + W_\text{when}\, \tau_j)\big)$$
#
# Here $\tau_j$ says how far into the video the region is, from 0 to 1. That number alone would do
# for "early" and "late". We add a few sines and cosines of it, as a Transformer does for positions,
# so that one linear layer can ask for "a little later than the last event".

# %%
from paragen_lite.extensions.video.model import time_features

show_source(time_features)


# %% [markdown]
# ### Exercise 1 · Which frame is on the screen? (5 minutes)
#
# A phone films at a rate that changes with the light, so "every 30th frame" is not "every second".
# Each frame has a timestamp, and stays on the screen until the next one's. Given the rising
# `stamps`, of which the first is 0, return the index, from 0, of the frame that shows at each of
# `times`. *Hint: `torch.searchsorted` counts the stamps before a time. See its argument `right`.*

# %% tags=["exercise"]
def frames_shown(stamps: torch.Tensor, times: torch.Tensor) -> torch.Tensor:
    ### BEGIN SOLUTION
    return torch.searchsorted(stamps, times, right=True) - 1
    ### END SOLUTION


# %% tags=["check"]
stamps = torch.tensor([0.0, 0.125, 0.25, 0.625, 1.5, 1.75])
answer = frames_shown(stamps, times=torch.tensor([0.5, 1.5, 2.5]))
mistakes = {
    "That is the frame after: take 1 off.": [3, 5, 6],
    "A frame shows from its own timestamp on.": [2, 3, 5],
    "Use right=True, and take 1 off.": [3, 4, 6],
    "The nearest frame may not be there yet.": [3, 4, 5],
}
expect(answer, [2, 4, 5], "a video that slows down", mistakes)

# %% [markdown]
# The package reads real videos by this rule, one frame after another, so a long video needs no more
# memory than a short one.
#
# ## Motion
#
# What lies between those frames is the job of a **3D convolutional network**. Its kernels span a
# few frames as well as a few pixels, so one can respond to an edge that shifts to the right, and
# another to an edge that shifts twice as far. The paper runs C3D, such a network trained on sports
# videos, on every 16 frames. We read each video at 16 frames a second, so that is once a second.
#
# For real videos we take R3D-18, a successor of C3D that comes with torchvision. For drawn clips we
# train a small one now, on frames of 32 × 32 pixels. To learn quickly, it is given how much each
# pixel has *changed* since the frame before, and how light it is, in place of its colours.
#
# The 3D part is `in_time`, which turns 16 frames into four quarters of a second. `across` then
# looks to the left and the right, and `where` tells each cell how far across the picture it lies.

# %%
from paragen_lite.extensions.video.clip_motion import SmallC3d

show_source(SmallC3d)

# %% [markdown]
# Its output is a map, with a vector for each cell of the picture. We pool that map inside a box to
# get the motion *of a region*, or over all cells to get that of the whole frame.
#
# Like C3D, it learns by classifying, and then loses its classifier. On clips of its own, which no
# paragraph model sees, it names the action, speed and direction in each box, for each quarter of a
# second. So it is given labels that suit our questions exactly, which a network for real videos
# never is.

# %%
from paragen_lite.experiments.extractors import clip_motion

inputs = read_inputs(lesson.data, profile, motion_weights=motion_weights)
rows = rtt_tables.table4(inputs, "test")  # finds each second's regions, and their motion
if lesson.data.drawn:
    _, recalls = clip_motion(profile)
    axis = "held-out quarters of a second that it gets right (%)"
    figure = labelled_bars(100 * pd.Series(recalls), axis, "The motion network, on drawn clips")
    lesson.show(figure, "video_motion")
if not inputs.motion:
    print("R3D-18's weights could not be had, so the models that need motion are left out.")


# %% [markdown]
# Each bar is the share of a label's cases that the network names rightly. Look for the shortest:
# until its last moment, a thing that will *meet* another just *moves*.
#
# ## The paper's way: one vector for the whole video
#
# The paper takes the **mean** of the whole frame's motion over all $N$ seconds, and gives it to
# every step of visual attention. It does not say how. We join it to the query of Eq. 5, so that it
# can steer the attention, and to the attended feature, so that the sentence can tell of it:
#
# $$\bar m = \frac{1}{N} \sum_n m^\text{frame}_n \qquad q = \beta(h^P_t,\, h^S_{t-1},\, \bar m) \qquad
# \text{input of the sentence RNN} = [f^v_t;\, \bar m]$$
#
# As in lesson 04, $t$ counts sentences, $h^P$ and $h^S$ are the states of the paragraph RNN and the
# sentence RNN, and $f^v_t$ is the attended feature. Nothing else changes: not that lesson's
# shortcuts, the word RNN, the critics or the losses.
#
# ### Exercise 2 · The mean of a padded batch (5 minutes)
#
# `motion` has the shape (videos, seconds, width). Videos differ in length, and `there`, of shape
# (videos, seconds), is False for the padding, which may hold any finite number. Return each video's
# $\bar m$. *Hint: multiply by `there[..., None]` before you sum.*

# %% tags=["exercise"]
def pooled_motion(motion: torch.Tensor, there: torch.Tensor) -> torch.Tensor:
    ### BEGIN SOLUTION
    return (motion * there[..., None]).sum(1) / there.sum(1, keepdim=True)
    ### END SOLUTION


# %% tags=["check"]
fast, slow, padding = [-3.0, 3.0], [1.0, 1.0], [5.0, 5.0]  # velocity, and speed
motion = torch.tensor([[fast, slow, padding], [slow, fast, padding], [slow, padding, padding]])
there = torch.tensor([[True, True, False], [True, True, False], [True, False, False]])
mistakes = {
    "Leave the padding out.": motion.mean(1),
    "Divide by each video's own length.": torch.tensor([[-2, 4], [-2, 4], [1, 1]]) / 3,
}
case = "two events, the same two in the other order, and one"
expect(pooled_motion(motion, there), [[-1.0, 2.0], [-1.0, 2.0], [1.0, 1.0]], case, mistakes)

# %% [markdown]
# Look at that check again. The first two videos have the *same* mean. It can say that something was
# quick and something slow, but not which came first, nor which thing it was.
#
# ## Beyond the paper: motion for each second
#
# We keep the mean, and also give each region the motion in its own box, during its own second, as a
# fourth term beside what, where and when. Attention on "the dog in second 3" then brings along how
# that dog moves. In the code that term is `how`, and `whiten_motion` standardises its input.

# %%
from paragen_lite.extensions.video.model import VideoEncoder

show_source(VideoEncoder.forward)

# %% [markdown]
# > **A departure.** The last line of `forward` is ours too. An event can last three seconds, and
# > whether a thing *entered* shows only in the second before. So `context` adds two things to each
# > $v_j$: what a small two-way GRU over the seconds says at that time, and the regions that look
# > most like it a second earlier and a second later, if any do. Every model below that sees all
# > frames gets this, so it explains no gap between them.
#
# ## Five models
#
# | model | frames | motion | who attends to the regions | critics |
# |---|---|---|---|---|
# | Middle frame | one | none | each sentence | yes |
# | All frames, no motion | one a second | none | each sentence | yes |
# | Pooled motion (the paper's) | one a second | the mean | each sentence | yes |
# | h-RNN style | one a second | each region's own | each word | no |
# | Motion for each second | one a second | the mean, and each region's own | each sentence | yes |
#
# The first is lesson 05's Fully, which takes a video for a picture. The fourth follows h-RNN (Yu et
# al., 2016), the paper's strongest rival: an RNN reads the sentence before to start the next, and
# each *word* attends to the regions themselves, with no phrases. All five get the same steps: first
# on the paragraphs alone, and then a few more, with the critics if they have any.

# %%
from paragen_lite.experiments.tables import build_table, train_rows

models = train_rows(inputs, rows, lesson.seeds)
written, results = build_table(rows, models)
test = rows[0].pictures.examples

# %% [markdown]
# Read before you score. In a drawn clip, a sentence with a false fact is red.

# %%
lines = [heading("a reference"), test[0].paragraphs[0]]
for row in rows:
    lines += [heading(row.name), checked(written[row.name, 0][0], test[0])]
lesson.show(told(test[0], lines), "video_examples", scenes_only=True)

# %% [markdown]
# The frames run in rows, like text. Every model writes fluently, also the one that saw a single
# frame and makes the story up. Where a sentence is red, see whether the event is wrong, or only its
# speed or direction.
#
# ## Attention over time
#
# Nobody told the model *when* a sentence's event happens. Does it find out? We sum Eq. 5's weights
# over the regions of each second, for *Motion for each second*, if there is motion to be had.

# %%
(best_told,) = rows[-1].variants
weights = attention_by_second(models[best_told, 0], inputs.videos, test[0])
lesson.show(attention_over_time(weights, test[0]), "video_attention", scenes_only=True)


# %% [markdown]
# Each sentence's weights sum to 100. In a drawn clip, the orange line shows when the sentence's
# event really takes place, and a made-up event has none. A model that has learned to walk through
# the video shows a staircase, with each dark cell on its line. The first sentence is about the
# setting, which any second shows.
#
# ## Scores
#
# BLEU-4, METEOR and CIDEr count shared words, and "slowly" for "quickly" costs them one word. For
# drawn clips, the checker asks what we really want to know:
#
# - **Motion facts**: each sentence about an event states a speed and a direction. What share of
#   these is true? Both are false if the event never happened.
# - **Events told**: what share of the clip's events does the paragraph tell?
# - **Pairs in order**: of the pairs of true events that it tells, what share is in the right order?
#
# ### Exercise 3 · Pairs in order (5 minutes)
#
# `told` lists the events in the order of the paragraph, each by its place in the clip. Return the
# share of *all* pairs, not only of neighbours, that are in the right order. *Hint: two nested
# loops, or `itertools.combinations`.*

# %% tags=["exercise"]
def share_in_order(told: list[int]) -> float:
    ### BEGIN SOLUTION
    pairs = [(first, later) for at, first in enumerate(told) for later in told[at + 1 :]]
    return sum(first < later for first, later in pairs) / len(pairs)
    ### END SOLUTION


# %% tags=["check"]
mistakes = {"Count all pairs, not only neighbours.": 0.75, "Those are the pairs out of order.": 0.3}
expect(share_in_order([3, 0, 1, 2, 4]), 0.7, "one event that is told too early", mistakes)

# %%
summary = summary_table(results, rtt_tables.TABLE4_DIFFERENCES)
lesson.save(long_table(results), "rtt_table4")
lesson.save(summary, "rtt_table4_intervals")
shown = ["Bleu_4", "METEOR", "CIDEr", "motion_truth", "events_told", "events_in_order"]
title = f"Paragraphs for video, test split ({lesson.label})"
lesson.show(score_rows(summary, shown, title, over="videos"), "rtt_table4")
verdict_table(summary, shown).reindex(columns=shown).dropna(axis=1, how="all")

# %% [markdown]
# Each line of the table is a paired difference, with its 95% interval. Go down the first three:
# what do the other frames add, what does the paper's mean add to them, and what does motion for
# each second add to that?
#
# Even *Middle frame* gets most pairs in order: it tells few true events, and knows that a thing
# enters before it leaves. Always ask what a score gives to a model that cannot know.
#
# We said that a mean loses the order of events. Yet look at the order that *Pooled motion* gets:
# the regions' time and `context` say what came first, without any motion. What the mean loses is
# *which motion goes with which event*. To see that, keep only the events that really happened, and
# ask how often their direction and their speed are right. A guess gets half.

# %%
if lesson.data.drawn:
    title = f"Of the true events that are told ({lesson.label})"
    figure = score_rows(summary, ["direction", "speed"], title, over="videos")
    lesson.show(figure, "video_motion_facts")

# %% [markdown]
# Direction can be read off the frames, and sometimes off one: a thing near the left edge that
# leaves, leaves to the left. Speed is what the motion network is for. Compare how much of that gets
# through the mean with how much gets through when each second keeps its own.
#
# One seed can mislead (lesson 07), so here are the three of `make study`, on drawn clips:

# %%
study = lesson.committed("rtt_table4", "scenes-study")
study = study[study["metric"].isin(["CIDEr", "motion_truth", "events_told"])]
study.pivot_table("value", "model", ["metric", "seed"], sort=False).sort_index(axis=1).round(1)

# %% [markdown]
# Trust a gap between two models if it is large beside the spread within each. Try that on *h-RNN
# style* against the paper's *Pooled motion*. The paper ranks them one way; do our clips? h-RNN
# keeps each second's motion, which is just what these clips ask for. It differs from our models in
# several ways at once, so its gap to them says nothing of the critics alone.
#
# ## On real videos
#
# These are the paper's figures, on the cooking videos of TACoS Multi-Level. The first three rows
# are earlier systems:

# %%
paper_numbers("rtt_table4").pivot_table("value", "model", "metric", sort=False)

# %% [markdown]
# **We have not reproduced this table**, as we have no real videos with paragraphs. Our scores are
# of drawn clips and a small grammar, and cannot be set beside these. If you have TACoS, ActivityNet
# Captions or YouCook2, put its annotation files and videos in one folder, and this lesson runs on
# it:
#
# ```
# paragen-lite run 08 --dataset path/to/folder
# ```
#
# Expect more from the mean there than here. In a kitchen, *what kind* of motion a video holds,
# chopping or stirring, already says much about its paragraph. Our clips all hold the same kinds.
#
# ## What to remember
#
# - To attention, a video is a larger set of regions. Order must be put into the regions: here
#   by their time, and by what they know of the seconds around them.
# - A 3D convolution sees what no frame shows. Take frames by their timestamps, at one rate, or a
#   speed will depend on the camera.
# - A mean over the video keeps what kinds of motion there were, and loses whose they were and when.
# - A fluent paragraph can be a made-up story. Score the facts and their order, not only the words.
