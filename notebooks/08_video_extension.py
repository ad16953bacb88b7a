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
# RTT-GAN ([Liang et al., 2017](https://arxiv.org/abs/1703.07022)) turns to video in one paragraph,
# its section 4.6: take regions from every second, and add one vector for motion. You will build
# that, train it with motion and without, and find out what one vector can carry.
#
# This builds on the generator of lesson 04. Allow an hour with the exercises; running takes a
# minute or two, and more if lesson 07 has not prepared the clips. New terms are in the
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
dataset = "scenes"  # which here means drawn clips; or the path of a data set of videos
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in
motion_weights = None  # for real videos: a folder with R3D-18's weights, or "none" for no motion

# %% tags=["imports"]
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import trange

from paragen_lite import load_captioner
from paragen_lite.course import photos, scores, video_data
from paragen_lite.course.lesson import Lesson
from paragen_lite.plots import diagrams, pictures
from paragen_lite.plots.attention import attention_over_time
from paragen_lite.plots.scores import score_rows
from paragen_lite.plots.theme import model_colour
from paragen_lite.rtt_gan import generator as rtt  # lesson 04's classes
from paragen_lite.rtt_gan.fast import FastWordRnn

# %%
lesson = Lesson(dataset, profile, seeds, figures, videos=True)
data = video_data.VideoData(replace(lesson.inputs, motion_weights=motion_weights))
val = data.regions.dataset.split("val")[:200]
lesson.play(pictures.animation(val[0]), "video_clip", alt="A short video, told in the text below.")
print(*val[0].texts[:1])

# %% [markdown]
# Our scenes have come to life. In a **drawn clip**, one thing at a time *enters*, *moves*, *meets*
# another or *leaves*, slowly or quickly, to the left or to the right. Its paragraph gives the
# setting, and then the events in their order. We know the truth, so we can check every sentence.

# %%
alt = "Frames give regions, and a 3D network gives motion. Both lead into lesson 04's planner."
lesson.show(diagrams.video_diagram(), "video_diagram", alt=alt, scenes_only=True)

# %% [markdown]
# This is the map for the lesson. The orange boxes are lesson 04's generator. The blue ones lead a
# video into it: by its frames along the top, and by its motion along the bottom.
#
# ## One frame a second
#
# A video has far more frames than a model can attend to, and neighbours are nearly alike. So we
# take the frame in the middle of each second. We go by the frames' timestamps: a phone changes its
# rate with the light, so "every 30th frame" is not "every second".

# %%
alt = "The middle frame of each second of that video, from left to right."
lesson.show(pictures.filmstrip(val[0]), "video_filmstrip", alt=alt, scenes_only=True)

# %% [markdown]
# One frame says little of where a thing is going: we drew each thing facing either way, wherever it
# goes. Two frames show a direction. Speed stays hard, because a short, quick dash and a slow walk
# can lead from the same place to the same place in a second.
#
# Each frame gets its regions and phrases, as a picture did in lesson 01, and the first region is
# the whole frame. All of a video's regions then go into **one row**, and Eq. 5 attends over it as
# it did over a picture's. So a batch is lesson 04's, with four more fields:

# %% tags=["core"]
PAD, START, END, UNKNOWN = range(4)
State = tuple[Tensor, ...]
Paragraphs = Int[Tensor, "batch sentences steps"]


class VideoRegions(NamedTuple):
    """What the generator is told of each video: the regions of all its seconds, in one row."""

    features: Float[Tensor, "batch regions features"]  # these three are as in lesson 04
    boxes: Float[Tensor, "batch regions 4"]
    phrases: Int[Tensor, "batch regions words"]
    time: Float[Tensor, "batch regions"]  # 0 is the video's start, and 1 its end
    box_motion: Float[Tensor, "batch regions motion"]  # in the region's box, during its second
    frame_motion: Float[Tensor, "batch seconds motion"]  # in the whole frame
    present: Bool[Tensor, "batch seconds"]  # False for the seconds that pad a short video

    @property
    def mask(self) -> Bool[Tensor, "batch regions"]:
        return self.phrases[..., 0] != PAD


# %%
batch = next(iter(data.train))[0]
for name, tensor in batch._asdict().items():
    print(f"{name:13} {tuple(tensor.shape)}")
print(data.config)

# %% [markdown]
# ## When is a region?
#
# Attention is a weighted sum, and a sum has no order: played backwards, a video would give the same
# regions, and so the same paragraph. A region must carry its time, as it carries its box.
#
# Let $\tau$ say how far into the video a region is, from 0 to 1. That number alone would do for
# "early" and "late". But attention scores by a dot product, and a multiple of $\tau$ has
# its peak at one end. To ask for "a third of the way in", we add sines and cosines, like the
# **positional encoding** of a Transformer:
#
# $$\phi(\tau) = \big[\,4\tau - 2,\ \ 1.4 \sin \pi\tau,\ \dots,\ 1.4 \sin 4\pi\tau,\ \ 1.4 \cos \pi\tau,\ \dots,\ 1.4 \cos 4\pi\tau\,\big]$$
#
# The constants make each of these nine numbers vary by about 1.

# %% tags=["core"]
_WAVES = 4


# %% [markdown]
# ### Exercise 1 · Features of time (5 minutes)
#
# Return $\phi$ of each number in `time`, along a new last axis and in the order shown. The angles
# are $k \pi \tau$, for $k$ from 1 to `_WAVES`. `time` may have any number of axes.
#
# *Hint: `time[..., None] * torch.arange(1, 5)` has a new last axis of length 4.*

# %% tags=["exercise"]
def time_features(time: Float[Tensor, "*regions"]) -> Float[Tensor, "*regions 9"]:
    """The time, and sinusoids of it, with which "a little later" is a linear map."""
    ### BEGIN SOLUTION
    angles = time[..., None] * torch.arange(1, _WAVES + 1, device=time.device) * math.pi
    return torch.cat([4 * time[..., None] - 2, 1.4 * angles.sin(), 1.4 * angles.cos()], -1)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("time_features", globals())

# %%
times = torch.linspace(0, 1, 101)
figure, ax = plt.subplots(figsize=(6.5, 2.6))
for wanted in (0.3, 0.7):
    likeness = time_features(times) @ time_features(torch.tensor(wanted))
    sns.lineplot(x=times.numpy(), y=likeness.numpy(), label=f"query φ({wanted})", ax=ax)
ax.set(xlabel="a region's time τ", ylabel="φ(τ) · query", title="A dot product can pick a time")
sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1), frameon=False)
lesson.show(figure, alt="Two curves over time, with their peaks near 0.3 and near 0.7.")


# %% [markdown]
# Each score peaks near the time that its query asks for. So attention can now pick a moment, as it
# picks a place. The encoder adds this as a third term:
#
# $$v_j = \text{norm}\Big(\text{relu}\big(\text{what}(\text{feature}_j) + \text{where}(\text{box}_j) + \text{when}(\phi(\tau_j))\big)\Big)$$
#
# > **We depart from the paper,** which does not say how its model knows the order of the frames.
#
# ### Exercise 2 · A region's time in its encoder (5 minutes)
#
# Write `summed`, the sum of the three terms inside the ReLU. `what`, `where` and `when` are layers.
# `self.what` takes `regions.features` as they are, and `self.where` takes
# `rtt.box_features(regions.boxes)`.
#
# *Hint: `regions.time` holds each $\tau_j$. No mask is needed: attention leaves the padding out.*

# %% tags=["exercise"]
class TimedEncoder(rtt.RegionEncoder):
    """Gives a video's v_j: what a region shows, where it is, and when."""

    def __init__(self, features: int, config: rtt.GeneratorConfig) -> None:
        super().__init__(features, config)  # which makes `what`, `where` and `norm`
        self.when = nn.Linear(9, config.region)

    def summed(self, regions: VideoRegions) -> Float[Tensor, "batch regions region"]:
        ### BEGIN SOLUTION
        v = self.what(regions.features) + self.where(rtt.box_features(regions.boxes))
        return v + self.when(time_features(regions.time))
        ### END SOLUTION

    def forward(self, regions: Any) -> Float[Tensor, "batch regions region"]:
        return self.norm(self.summed(regions).relu())


# %% tags=["check"]
lesson.check("TimedEncoder", globals())

# %%
torch.manual_seed(0)
tiny = rtt.GeneratorConfig(region=6, embed=4, paragraph=3, sentence=7, word=5)
tiny_regions = VideoRegions(  # two videos of three seconds, with one region in each
    features=torch.randn(8).expand(2, 3, 8),  # always the same thing, in the same box
    boxes=torch.tensor([0.1, 0.1, 0.6, 0.6]).expand(2, 3, 4),
    phrases=torch.full((2, 3, 1), 4),
    time=torch.tensor([1 / 6, 3 / 6, 5 / 6]).expand(2, 3),
    box_motion=torch.zeros(2, 3, 4),
    frame_motion=torch.zeros(2, 3, 4),
    present=torch.ones(2, 3, dtype=torch.bool),
)
tiny_v = TimedEncoder(8, tiny)(tiny_regions)
tiny_v[0].detach()

# %% [markdown]
# The same thing in the same box now has another vector in each second. That is all it takes for
# lesson 04's generator to read a video, and it will be our model with no motion.
#
# ## Motion
#
# What lies *between* those frames is the job of a **3D convolution**. Its kernel spans a few frames
# as well as a few pixels. Here are four kernels that we set ourselves. Each looks for a bright
# pixel in one frame, and for another, one or two places to the side, in the next:

# %%
shifts = {"quickly left": -2, "slowly left": -1, "slowly right": 1, "quickly right": 2}
kernels = torch.zeros(4, 1, 2, 1, 5)  # (kernel, channel, frames, down, across)
for kernel, shift in zip(kernels, shifts.values(), strict=True):
    kernel[0, 0, 0, 2] = kernel[0, 1, 0, 2 + shift] = 1


def motion_of(*places):
    """Each kernel's largest response to a dot that is at these places, frame after frame."""
    frames = F.one_hot(torch.tensor(places), 12).float()[None, :, None]
    return (F.conv3d(frames, kernels) - 1).relu().amax((1, 2, 3))


dots = [(4, 5, 6), (8, 6, 4), (5, 5, 5)]
pd.DataFrame([motion_of(*dot).tolist() for dot in dots], [f"a dot at {d}" for d in dots], [*shifts])


# %% [markdown]
# Each kernel answers to one speed and direction, and none to the dot that keeps still. A **3D
# convolutional network** learns such kernels, layer upon layer. The paper runs C3D, one that was
# trained to classify sports videos, on every 16 frames. We read each video at 16 frames a second,
# so that is once a second. The network gives a map of vectors. Pooled over the whole frame, that is
# `frame_motion`, and pooled inside a region's box, `box_motion`.
#
# > **We depart from the paper.** For real videos we take R3D-18, a successor of C3D that comes with
# > torchvision. For drawn clips the package trains a small network, on 900 other clips, to name the
# > action, speed and direction in a box. Those labels suit our questions exactly, which a real
# > network's never do.
#
# ## The paper's way: one vector for the whole video
#
# The paper takes the **mean** of the whole frame's motion $m_n$ over a video's $N$ seconds:
#
# $$\bar m = \frac{1}{N} \sum_{n=1}^{N} m_n$$
#
# ### Exercise 3 · Pooled motion (5 minutes)
#
# Return each video's $\bar m$. Videos differ in length. `present` is False for the seconds of
# padding, where `motion` may hold any finite number. Every video has at least one second.
#
# *Hint: multiply by `present[..., None]` before you sum, and divide by each video's own $N$.*

# %% tags=["exercise"]
def pooled_motion(
    motion: Float[Tensor, "batch seconds motion"], present: Bool[Tensor, "batch seconds"]
) -> Float[Tensor, "batch motion"]:
    """Section 4.6: each video's mean motion, over the seconds that it has."""
    ### BEGIN SOLUTION
    return (motion * present[..., None]).sum(1) / present.sum(1, keepdim=True)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("pooled_motion", globals())

# %%
slow, quick, padding = motion_of(4, 5, 6), motion_of(8, 6, 4), torch.full((4,), 9.0)
videos = {"slow, then quick": (slow, quick), "quick, then slow": (quick, slow)}
videos["slow only"] = (slow, padding)
motion = torch.stack([torch.stack(seconds) for seconds in videos.values()])
present = torch.tensor([[True, True], [True, True], [True, False]])
pd.DataFrame(pooled_motion(motion, present).numpy(), [*videos], [*shifts])


# %% [markdown]
# The first two videos have the *same* mean. It says that something was quick and something slow,
# but not which came first, nor which thing it was. Remember that when we come to the scores.
#
# ## Motion in the planner
#
# The paper gives $\bar m$ to "every visual attention step", and does not say how. We bring it to
# the width of the $v_j$, and call the result $m$. It then joins the query, so that it can steer the
# attention, and the attended feature, so that the sentence can tell of it. All else is lesson 04's:
#
# | step | equation | layers |
# |---|---|---|
# | remember what was said | $h^P_t = \text{LSTM}(\text{norm}(e_{t-1}),\ h^P_{t-1})$ | `norm`, `paragraph_rnn` |
# | look, by Eq. 5 | $f^v_t,\ a_t = \text{attention}(v,\ q = [h^P_t,\ h^S_{t-1},\ m],\ \pi = \text{mask})$ | `attention` |
# | choose a topic | $h^S_t = \text{LSTM}([f^v_t,\ m],\ h^S_{t-1})$ | `sentence_rnn` |
# | decide whether to stop | $\text{stop}_t = w^\top h^S_t + b$ | `stop` |
#
# ### Exercise 4 · A planner that sees motion (10 minutes)
#
# Write `step`, from the table. Brackets join vectors in the order shown, and `previous` is
# $e_{t-1}$. Return `rtt.Plan(topic, stop, attention)`, which holds $h^S_t$, the logit
# $\text{stop}_t$ of shape (batch,), and $a_t$. With it, return the new state, in the order of the
# old one. `start` is given: it has called your `pooled_motion`, and put $m$ last in the state.
#
# *Hint: start from your planner of lesson 04. The calls are `h, c = rnn(x, (h, c))` and
# `f, a = self.attention(values, query, log_prior)`, and the log of a mask is a fine `log_prior`.*

# %% tags=["exercise"]
class PooledPlanner(rtt.Planner):
    """Section 4.6: the video's mean motion enters visual attention and the sentence RNN."""

    def __init__(self, config: rtt.GeneratorConfig, motion: int) -> None:
        super().__init__(config)  # which makes `norm`, `paragraph_rnn` and `stop`
        width = config.region
        self.project = nn.Sequential(nn.Dropout(config.region_dropout), nn.Linear(motion, width))
        self.attention = rtt.Attention(width, query=config.paragraph + config.sentence + width)
        self.sentence_rnn = nn.LSTMCell(2 * width, config.sentence)

    def start(self, v: Float[Tensor, "batch regions region"], regions: Any) -> State:
        m = self.project(pooled_motion(regions.frame_motion, regions.present))
        return *super().start(v, regions), m

    def step(self, previous: Float[Tensor, "batch embed"], state: State) -> tuple[rtt.Plan, State]:
        """Plans one sentence. `previous` is the embedding of the sentence before it."""
        h_p, c_p, h_s, c_s, v, mask, m = state
        ### BEGIN SOLUTION
        h_p, c_p = self.paragraph_rnn(self.norm(previous), (h_p, c_p))
        f_v, a = self.attention(v, torch.cat([h_p, h_s, m], 1), mask.log())
        h_s, c_s = self.sentence_rnn(torch.cat([f_v, m], 1), (h_s, c_s))
        return rtt.Plan(h_s, self.stop(h_s)[:, 0], a), (h_p, c_p, h_s, c_s, v, mask, m)
        ### END SOLUTION


# %% tags=["check"]
lesson.check("PooledPlanner", globals())

# %%
slow_and_quick = torch.stack([slow.expand(3, 4), quick.expand(3, 4)])
tiny_regions = tiny_regions._replace(frame_motion=slow_and_quick)
tiny_planner = PooledPlanner(tiny, motion=4)
tiny_plan, _ = tiny_planner.step(torch.zeros(2, 4), tiny_planner.start(tiny_v, tiny_regions))
tiny_plan.attention.detach()


# %% [markdown]
# These two videos have the same regions, and differ only in their motion. Their weights differ, so
# motion does reach the attention.
#
# ## Beyond the paper: each region's own motion
#
# If the mean loses whose motion it was, we can leave the motion where it was found. This third
# model is **ours**. It keeps the mean, and gives each region a fourth term, *how*: the motion in
# its own box, during its own second. Attention on "the dog in second 3" then brings along how that
# dog moves.

# %%
class MovingEncoder(TimedEncoder):
    def __init__(self, features, config, motion):
        super().__init__(features, config)
        self.how = nn.Linear(motion, config.region)

    def summed(self, regions):
        return super().summed(regions) + self.how(regions.box_motion)


# %% [markdown]
# ## Training
#
# The loop is lesson 03's, unchanged.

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


# %% [markdown]
# > **We depart from the paper** in size and optimiser, as in lesson 04, and we use no critics. We
# > also add a loss. A clip has some 25 regions, and in a training this short, attention may never
# > find the right ones. So `guidance_loss` rewards it for looking at regions whose phrases share
# > words with the sentence. That says which *thing* to look at, but not in which of the seconds
# > that show it. All three models get this loss.

# %% tags=["core"]
_NATS_A_WORD = 3.0  # how much likelier each shared word makes it that a sentence is about a region


def guidance_loss(
    attention: Float[Tensor, "batch sentences regions"],
    phrases: Int[Tensor, "batch regions words"],
    paragraphs: Paragraphs,
) -> Float[Tensor, ""]:
    """Is 0 if attention is all on the regions whose phrases share most words with the sentence."""
    used = (phrases[:, None, :, :, None] == paragraphs[:, :, None, None]).any(4)
    shared = (used & (phrases[:, None] > UNKNOWN)).sum(3)
    fit = (_NATS_A_WORD * (shared - shared.amax(2, keepdim=True))).exp()
    losses = -(attention * fit).sum(2).log()
    return losses[paragraphs[..., 0] != PAD].sum() / len(paragraphs)


# %%
def video_losses(generator, batch):
    regions, paragraphs, complete = batch
    logits, plans = generator(regions, paragraphs)
    return {
        "reconstruction": rtt.reconstruction_loss(logits, paragraphs),
        "stop": rtt.stop_loss(plans.stop, paragraphs, complete),
        "guidance": guidance_loss(plans.attention, regions.phrases, paragraphs),
    }


def new_generator(pooled, by_region):
    torch.manual_seed(0)
    sizes = data.features, data.config
    encoder = MovingEncoder(*sizes, data.motion) if by_region else TimedEncoder(*sizes)
    planner = PooledPlanner(data.config, data.motion) if pooled else rtt.Planner(data.config)
    # The tuned word RNN computes what lesson 04's does, in less time.
    return rtt.Generator(encoder, planner, FastWordRnn(len(data.vocabulary), data.config))


models = {"All frames, no motion": new_generator(pooled=False, by_region=False)}
if data.motion:
    models["Pooled motion"] = new_generator(pooled=True, by_region=False)
    models["Motion for each second"] = new_generator(pooled=True, by_region=True)
else:
    print("You asked for no motion, so the two models that need motion are left out.")

lesson.whose_code()
histories = {name: train(model, video_losses, data) for name, model in models.items()}

# %%
history = pd.concat([own.assign(model=name) for name, own in histories.items()], ignore_index=True)
later = history[history["epoch"] > 1]
colours = {name: model_colour(name) for name in models}
figure, ax = plt.subplots(figsize=(7.5, 3.2))
sns.lineplot(later, x="epoch", y="reconstruction", hue="model", style="split", palette=colours)
sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1), frameon=False)
ax.set(ylabel="reconstruction loss\n(nats a paragraph)", title=f"Training ({lesson.label})")
alt = "All losses fall. No motion ends highest, and motion for each second lowest."
lesson.show(figure, "video_training", alt=alt)

# %% [markdown]
# The first epoch is left out, since its loss would dwarf the rest. On drawn clips the three curves
# come apart, for the validation clips too. The mean makes the true paragraphs a little easier to
# predict, and each region's own motion makes them much easier.
#
# ## What they write
#
# These are the first validation videos, not a selection. The frames run in rows, like text. In a
# drawn clip, a sentence is red if any fact in it is false.

# %%
seen = data.inputs(val)
most = data.max_sentences
written = {name: model.write(seen, max_sentences=most) for name, model in models.items()}
texts = {name: data.spell(ids) for name, ids in written.items()}

for number, video in enumerate(val[:2]):
    lines = [pictures.heading("A reference"), *video.texts[:1]]
    for name in models:
        lines += [pictures.heading(name), pictures.checked(texts[name][number], video)]
    alt = "A video's frames, with a reference and each model's paragraph. A false sentence is red."
    saved_as = None if number else "video_examples"
    lesson.show(pictures.told(video, lines), saved_as, alt=alt, scenes_only=True)

# %% [markdown]
# All three write fluently, and mostly name the right setting and the right things. What goes wrong
# is the story: a speed, a direction, or a whole event that never happened. Such a **hallucination**
# reads as well as a true sentence, so only the video can expose it. All three have some red, ours
# too.
#
# ## Attention over time
#
# Nobody told the model *when* a sentence's event happens. Does it find out? We give the last
# model's paragraphs back to its planner, and sum Eq. 5's weights over the regions of each second.

# %%
my_video = 0  # try others

last = [*models][-1]
with torch.no_grad():
    plans, _ = models[last].plan(seen, written[last])
tables = video_data.attention_tables(texts[last], val, seen, plans.attention)
figure = attention_over_time(tables[my_video], val[my_video])
figure.suptitle(f"{last} ({lesson.label})")
alt = "A heat map of sentences by seconds. Later sentences attend to later seconds."
lesson.show(figure, "video_attention", alt=alt, scenes_only=True)

# %% [markdown]
# Each sentence's weights sum to 100. In a drawn clip, the orange line shows when the sentence's
# event really takes place. An event counts as *true* if that thing does that action, even at
# another speed or in another direction than we are told. A made-up one has no line.
#
# The dark cells make a staircase: the model
# walks through the video as it writes. The first sentence is about the setting, which any second
# shows.
#
# As in lesson 04, one figure is an anecdote. So we take every true event that is told of the
# validation clips, and count how often a second overlaps it:

# %%
if lesson.data.drawn:
    print(video_data.attention_on_events(tables, val))

# %% [markdown]
# The most attended second does so more than twice as often as chance.
#
# ## What does motion buy?
#
# CIDEr counts shared words, and "slowly" for "quickly" costs it one word. For drawn clips, the
# checker asks what we really want to know:
#
# - **Events told**: what share of the clip's events does the paragraph tell?
# - **Direction** and **speed**: of the true events that it tells, what share has these right? A
#   guess gets half.
#
# This comparison is on the test split, which nothing so far has touched.

# %%
test = data.regions.dataset.split("test")
unseen = data.inputs(test)
on_test = {name: data.spell(own.write(unseen, max_sentences=most)) for name, own in models.items()}
summary = scores.compare(on_test, test)
lesson.save(summary, "video_motion_intervals")
shown = ["events_told", "direction", "speed"] if lesson.data.drawn else ["CIDEr"]
figure = score_rows(summary, shown, f"Test split ({lesson.label})", over="videos")
alt = "Bars. Pooled motion adds a little, and motion for each second adds much more."
lesson.show(figure, "video_motion_facts", alt=alt)
gains = summary[summary["model"].str.contains(" minus ")]
gains[gains["metric"].isin([*shown, "CIDEr"])].set_index(["model", "metric"]).round(1)

# %% [markdown]
# The table has the paired differences, with their 95% confidence intervals. On drawn clips:
#
# - **With no motion, speed is a guess.** Direction is better than that, since places give it away:
#   a thing that leaves near the left edge leaves to the left.
# - **The paper's mean helps, a little.** More events are told, and CIDEr rises. But speed stays
#   close to a guess. Most clips have a slow event and a quick one, and the mean does not say which
#   is which.
# - **Each region's own motion helps far more.** It comes from the same 3D network. So the speed was
#   there all along, and it was the pooling that lost it.
#
# These intervals are over videos, for one short training. Does the order hold for better models,
# and for other seeds? The package's video models add lesson 05's critics and our other additions.
# One of these is for video: each region also gets a two-way GRU's summary of the seconds around it,
# and the regions that look most like it a second before and after. Lesson 07 compares five such
# models. Here are the three that match yours, each trained three times:

# %%
study = lesson.committed("rtt_table4", "scenes-study")
three = ["All frames, no motion", "Pooled motion", "Motion for each second"]
study = study[study["model"].isin(three) & (study["metric"] == "speed")]
colours = {name: model_colour(name) for name in three}
figure, ax = plt.subplots(figsize=(6.5, 2))
sns.swarmplot(study, x="value", y="model", hue="model", palette=colours, size=6, ax=ax)
ax.set(xlim=(50, 100), xlabel="true events with the right speed (%), for each seed", ylabel="")
ax.set_title("The package's models (committed run, drawn clips)")
alt = "For all three seeds, pooled motion is a little above none, and motion for each second far."
lesson.show(figure, alt=alt)

# %% [markdown]
# Each does better than the plain one that you trained, and even the one with no motion now gets
# some speed from the frames. But the order is the same for every seed: a small step for the mean,
# and a large one for motion that stays with its region.
#
# ## On real videos
#
# The paper reports a CIDEr of 165.3 on the cooking videos of TACoS Multi-Level, against 160.2 for
# h-RNN, the best earlier system in its Table 4. **We have not reproduced that table**, as we have
# no real videos with paragraphs. Our scores are of drawn clips and a small grammar, and cannot be
# set beside the paper's.
#
# For the same reason, the package ships no RTT-GAN of videos. Here is its model of photos, from
# lesson 04, on what could be one frame of a video:

# %%
if found := photos.sample_regions():
    cat = photos.SAMPLES[-1]
    (sentences,) = load_captioner("rtt-gan").write(found, [cat])
    alt = "A cat's face, with a partly false paragraph about its parts."
    lesson.show(pictures.gallery([(cat.picture(), [" ".join(sentences)])]), alt=alt)
    print(photos.CREDITS)

# %% [markdown]
# It tells of a thing and its parts, some of them made up. Is the cat turning to us, or away?
# No better model could say, because the frame does not show it.
#
# `paragen-lite describe clip.mp4` does take a real video. It runs lesson 10's model on four frames,
# and on 49 clips that [names more of what people say](../docs/truth.md#videos) than the middle
# frame alone. But it too sees no motion.
#
# If you have TACoS, ActivityNet Captions or YouCook2, put its annotation files and videos in one
# folder, and this lesson runs on it. Of a long video it sees 32 seconds, evenly spread.
#
# ```
# paragen-lite run 08 --dataset path/to/folder
# ```
#
# The mean may well do more there than here. In a kitchen, *what kind* of motion a video holds,
# chopping or stirring, already says much about its paragraph. Our clips all hold the same kinds.
#
# ## What to remember
#
# - To attention, a video is a larger set of regions. A set has no order, so each region must carry
#   its time.
# - A 3D convolution sees what no frame shows. Take the frames by their timestamps, at one rate, or
#   a speed will depend on the camera.
# - A mean over the video keeps what kinds of motion there were, and loses whose they were and when.
#   Pool late, and let attention do it.
# - A fluent paragraph can be a made-up story. Score its facts, and not only its words.
#
# ## Questions
#
# <details><summary>1. We shuffle the row of a video's regions, each with its phrase and its time. What changes?</summary>
#
# Nothing. The encoder treats each region alone, and both attentions are sums over them. The order
# of events is in $\tau_j$, and not in a region's place in the row.
#
# </details>
#
# <details><summary>2. The mean motion is the same for every sentence. How can it steer attention at all?</summary>
#
# It differs between videos, and the query is *multiplied* with each $v_j$, so it changes each
# region's score by another amount. But it asks for the same in every sentence. To move on from one
# event to the next is left to $h^P$ and $h^S$.
#
# </details>
#
# <details><summary>3. In which clips is the mean enough to tell each event's speed?</summary>
#
# In those whose events are all slow, or all quick. With three to five events in a clip, those are
# few. In the others, the mean can only shift the odds.
#
# </details>
#
# <details><summary>4. Would these features of time do for a video of an hour?</summary>
#
# Hardly. $\tau$ is a share of the length, and the peaks that we plotted are about a quarter of it
# wide: two seconds of a clip, but fifteen minutes of an hour. A Transformer's positional encoding
# has many more frequencies, so it tells near positions apart as well as far ones.
#
# </details>
#
# ## Further reading
#
# - [Liang et al. (2017)](https://arxiv.org/abs/1703.07022), section 4.6: the extension to video.
# - [Tran et al. (2015)](https://arxiv.org/abs/1412.0767): C3D. R3D-18 is from
#   [Tran et al. (2018)](https://arxiv.org/abs/1711.11248).
# - [Yao et al. (2015)](https://arxiv.org/abs/1502.08029): attention over time, in place of a mean.
# - [Yu et al. (2016)](https://arxiv.org/abs/1510.07712): h-RNN, a hierarchy for video paragraphs.
# - [Krishna et al. (2017)](https://arxiv.org/abs/1705.00754): ActivityNet Captions, where a model
#   must also say when each event happens.
# - The course's [bibliography](../docs/bibliography.md).
