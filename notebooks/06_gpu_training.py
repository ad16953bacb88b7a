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
# # 06 · Training fast, on a laptop or a GPU
#
# **The same model and the same gradients can take an hour, or a few minutes. Where does the time
# go?**
#
# You will take the model and the loop of lesson 03, profile them, and make them fast, one change at
# a time. After each change you measure the speed, and check that the gradient is still right. Then
# your loop learns to survive a crash, and to share its work between two processes.
#
# You need no GPU: most of what speeds up a GPU speeds up a processor (a CPU) too, and the same
# cells use a GPU if you have one. The outputs that you see here are a processor's. We have also run
# the cells on one GPU, an NVIDIA H100, and say where it differed.
#
# This builds on lesson 03. Allow two hours with the exercises; running takes a minute after that
# lesson. New terms are in the [glossary](../docs/glossary.md).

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
profile = "lite"  # with a GPU, try "paper"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from paragen_lite import decoding, load_captioner
from paragen_lite.course import photos, scores
from paragen_lite.course.lesson import Lesson
from paragen_lite.course.loaders import CaptionData
from paragen_lite.experiments import benchmark
from paragen_lite.plots import pictures
from paragen_lite.toms import model as toms
from paragen_lite.toms.fast import FastPictureLstm
from paragen_lite.toms.train import toms_losses
from paragen_lite.training.hardware import choose_hardware

# %%
lesson = Lesson(dataset, profile, seeds, figures)
data = CaptionData(lesson.inputs)
val = data.regions.dataset.split("val")[:100]
lines = [pictures.heading("Its sentences, and their lengths in words")]
lines += [f"{sentence} ({len(data.vocabulary.encode(sentence))})" for sentence in val[0].sentences]
alt = "A picture with several captions, some short and some long."
lesson.show(pictures.gallery([(val[0].picture(), lines)]), alt=alt)

# %% [markdown]
# The task is lesson 03's: TOMS learns from thousands of such sentences. They are short, their
# lengths differ, and each must be read word by word. All three are bad for speed.
#
# ## What the machine likes
#
# Nearly all of a network's arithmetic is matrix products. So let us time one layer on batches of
# several sizes. `benchmark.per_second` calls a function on each item of a list, once to warm up and
# then for some seconds, and returns the calls a second. `choose_hardware` finds a GPU if there is
# one. On a processor, the `lite` profile uses one thread, as it did in lesson 03.

# %%
hardware, CPU = choose_hardware(wide=profile == "paper"), torch.device("cpu")
device, SECONDS = hardware.device, 0.001 if profile == "smoke" else 0.2
layer, rates = torch.randn(2048, 2048, device=device), {}
for count in (1, 4, 16, 64, 256, 1024):
    inputs = torch.randn(count, 2048, device=device)
    products = benchmark.per_second(lambda x: x @ layer.T, [inputs], device, SECONDS / 2)
    rates[count] = products * 2 * count * layer.numel() / 1e9  # a multiplication and an addition each

figure, ax = plt.subplots(figsize=(6.5, 2.8))
sns.barplot(pd.Series(rates), saturation=1).bar_label(ax.containers[0], fmt="%.0f")
title = f"One matrix product (this run, {benchmark.machine_name(device)})"
ax.set(xlabel="rows in the batch", ylabel="GFLOP a second", title=title, ymargin=0.12)
lesson.show(figure, alt="Bars: the operations a second rise several times over with the rows.")

# %% [markdown]
# A GFLOP is a billion operations. With one row, the machine fetches four million weights from
# memory, uses each once, and spends its time waiting. With hundreds of rows, each fetched weight is
# used hundreds of times. A few rows can even be slower than one, but the climb ends at all that the
# machine can do, its **matrix-product rate**. So the aim is **few, large products, and none of them
# wasted**.
#
# ## The slow version
#
# In lesson 03, `data.train` made the batches for you. Now you make them. We put the training set
# into one `Batch`, called `everything`, in which each sentence is padded to the longest of all.
# A sentence's length counts its `START` and `END`.

# %% tags=["core"]
PAD, START, END, UNKNOWN = range(4)


class Batch(NamedTuple):
    features: Float[Tensor, "batch features"]  # one vector for each whole picture
    sentences: Int[Tensor, "batch steps"]  # START, the words, END, and padding
    topic_shares: Float[Tensor, "batch topics"]  # η: LDA's p(z | d) of each sentence


# %%
first_rows = list(range(min(len(data.train.lengths), 30_000)))  # so many fit in any memory
everything = Batch(*(tensor.cpu() for tensor in data.train.make_batch(first_rows)))
lengths, size = (everything.sentences != PAD).sum(1), data.training.batch_size
print({name: tuple(tensor.shape) for name, tensor in everything._asdict().items()})


# %% [markdown]
# ### Exercise 1 · Take a batch (5 minutes)
#
# `rows` is a tensor of row numbers. Return a `Batch` with those rows of all three tensors, in that
# order. Cut off the columns of `sentences` that hold nothing but `PAD` in these rows, or the LSTM
# would take a step for each.
#
# The cell after each exercise checks it. If it is blank or wrong, the check says why, and the
# lesson goes on with the package's version.
#
# *Hint: `tensor[rows]` picks rows, and `sentences != PAD` marks the tokens that count.*

# %% tags=["exercise"]
def take_batch(everything: Batch, rows: Int[Tensor, "batch"]) -> Batch:
    """These rows, in this order, padded only as far as the longest of them needs."""
    ### BEGIN SOLUTION
    features, sentences, topic_shares = (tensor[rows] for tensor in everything)
    longest = (sentences != PAD).sum(1).max()
    return Batch(features, sentences[:, :longest], topic_shares)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("take_batch", globals())


# %% [markdown]
# Here are the model and the step of lesson 03. The module `toms` has the classes that you wrote
# there. To compare two gradients, we need a model that draws no random numbers. So a `steady` one
# has no dropout, and always takes a sentence's likeliest topic.

# %%
def new_toms(lstm_class=toms.PictureLstm, steady=False, seed=0):
    lstm_config, config = data.lstm_config, data.toms_config
    if steady:
        lstm_config = replace(lstm_config, input_dropout=0, output_dropout=0, picture_dropout=0)
        config = replace(config, top_topics=1)
    torch.manual_seed(seed)
    lstm = lstm_class(data.features, len(data.vocabulary), lstm_config)
    model = toms.Toms(lstm, toms.TopicEmbedding(data.top_words, data.vocabulary), config)
    model.output.bias.data = data.log_frequencies.clone()
    return model


def loss_of(model, batch):
    return sum(toms_losses(model, batch, model.config.top_topics).values())


def plain_steps(model, **options):
    """A function that trains the model for one step, on the rows that it is given."""
    optimizer = torch.optim.AdamW(model.parameters(), **options)

    def step(rows):
        optimizer.zero_grad()
        loss_of(model, take_batch(everything, rows)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimizer.step()

    return step


# %% [markdown]
# We start at the bottom of a *ladder*, on the processor, with one sentence a step. That is no straw
# man: the RTT-GAN paper trains on one paragraph at a time. Every rung is timed on sentences from
# the same sample, and keeps the best of three tries, since other programs can only slow it down.

# %%
torch.manual_seed(0)
sample, rungs = torch.randperm(len(lengths))[: 8 * size], {}


def climb(rung, step, batches, device=CPU):
    steps = max(benchmark.per_second(step, batches, device, SECONDS) for _ in range(3))
    rungs[rung] = steps * sum(map(len, batches)) / len(batches)
    print(f"{rung}: {rungs[rung]:,.0f} sentences a second")


climb("one sentence at a time", plain_steps(new_toms()), sample[:16].split(1))

# %% [markdown]
# Do not guess where the time goes. PyTorch's **profiler** times every operation. Here are the five
# slowest of a step, each without the operations that it calls. `aten` is PyTorch's library of them:
# `mm` and `addmm` are matrix products, and `bernoulli_`, which you may meet later, draws dropout's
# masks.

# %%
os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the profiler's log would bury the table


def profiled(step, rows):
    step(rows)  # the first time is slower
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, acc_events=True) as profiler:
        for _ in range(5):
            step(rows)
    events = {e.key: (e.count / 5, e.self_cpu_time_total) for e in profiler.key_averages()}
    table = pd.DataFrame(events, index=["calls", "% of the time"]).T
    table["% of the time"] *= 100 / table["% of the time"].sum()
    in_products = table["% of the time"].filter(["aten::mm", "aten::addmm"]).sum()
    print(f"{table['calls'].sum():,.0f} calls. Matrix products take {in_products:.0f}% of the time.")
    return table.nlargest(5, "% of the time").round().astype(int)


profiled(plain_steps(new_toms()), sample[:1])

# %% [markdown]
# One short sentence takes thousands of calls, and most of the time is not in products at all. It
# goes to small operations, to autograd's bookkeeping, and to the optimiser, which updates every
# weight for the sake of one sentence. That is **overhead**: a cost for each call or step, however
# few rows it has.
#
# ## Batches
#
# So let many sentences share each call.

# %%
as_they_come = list(sample.split(size))
climb(f"batches of {size}", plain_steps(new_toms()), as_they_come)


# %% [markdown]
# That one change is worth many times the speed. But a fast wrong gradient is worth nothing, and a
# model will often train with one, only worse. So we hold every change to the slow version. The loss
# is a mean over the sentences, so a batch's gradient must be the mean of theirs.

# %%
def gradient(model, batches):
    """Of the mean loss over all these batches' sentences, as one long vector."""
    model.zero_grad()
    place, count = next(model.parameters()).device, sum(map(len, batches))
    for rows in batches:
        batch = Batch(*(tensor.to(place) for tensor in take_batch(everything, rows)))
        (loss_of(model, batch) * len(rows) / count).backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters()]).cpu()


def gap(found, right):
    """How far apart two vectors are, as a share of the right one's length."""
    return f"{(found - right).norm() / right.norm():.0e}"


steady, few = new_toms(steady=True), as_they_come[0]
print("a batch, against one by one:", gap(gradient(steady, [few]), gradient(steady, few.split(1))))


# %% [markdown]
# float32 keeps about seven digits, so a gap of 1e-6 or less is rounding: the same numbers, added in
# another order. Padding that leaked into the loss would show in the first digit or two.
#
# The *training* does change, though. An epoch now has fewer and calmer updates, and a much larger
# batch needs another learning rate. So the batch size is a choice about learning, too.
#
# ## Buckets
#
# A tensor is a rectangle, and the LSTM works just as hard on padding as on words.
#
# ### Exercise 2 · How much is padding? (5 minutes)
#
# `lengths` has every sentence's length, and each of the `batches` is a tensor of row numbers. They
# need not cover all rows, or be of one size. A batch is a rectangle of *places*, as wide as its own
# longest sentence. Return the share of all these places that is padding, as a Python float from 0
# to 1.
#
# *Hint: count the tokens and the places of all batches, and divide once.*

# %% tags=["exercise"]
def padding_share(lengths: Int[Tensor, "sentences"], batches: list[Int[Tensor, "batch"]]) -> float:
    """The share of all places that is padding, when each batch is padded to its own longest."""
    ### BEGIN SOLUTION
    tokens = sum(lengths[rows].sum() for rows in batches)
    places = sum(len(rows) * lengths[rows].max() for rows in batches)
    return float(1 - tokens / places)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("padding_share", globals())


# %% [markdown]
# **Length buckets** put like with like. If we sorted the whole data set, every epoch would have
# much the same batches, from short to long. So we sort only a little at a time.
#
# ### Exercise 3 · Batches of similar length (15 minutes)
#
# 1. Shuffle the row numbers, and cut them into *pools* of `size * pool` rows.
# 2. Sort each pool's rows by their lengths, and cut it into batches of `size` rows.
# 3. Return a list of all the batches, in random order. Each is a tensor of row numbers.
#
# The last pool and its last batch may be smaller. Draw only with PyTorch, so that
# `torch.manual_seed` fixes the result.
#
# *Hint: `torch.randperm`, `split` and `argsort`, which gives places within the pool and not row
# numbers.*

# %% tags=["exercise"]
def shuffled_batches(
    lengths: Int[Tensor, "sentences"], size: int, pool: int = 8
) -> list[Int[Tensor, "batch"]]:
    """Every row once, in random batches of similar length, so that little of a batch is padding.

    Rows are sorted within pools of so many batches. Larger pools pad less, and mix less.
    """
    ### BEGIN SOLUTION
    pools = torch.randperm(len(lengths)).split(size * pool)
    batches = [b for rows in pools for b in rows[lengths[rows].argsort(stable=True)].split(size)]
    return [batches[number] for number in torch.randperm(len(batches))]
    ### END SOLUTION


# %% tags=["check"]
lesson.check("shuffled_batches", globals())

# %%
in_buckets = [sample[places] for places in shuffled_batches(lengths[sample], size)]
figure, axes = plt.subplots(1, 2, figsize=(8.5, 3.8), sharex=True)
ways = {"as they come": as_they_come, "in buckets": in_buckets}
for ax, (way, batches) in zip(axes, ways.items(), strict=True):
    tokens = lengths[torch.cat(batches)]
    padded = torch.cat([lengths[rows].max().expand(len(rows)) for rows in batches])
    for widths, label, colour in ((padded, "padding", "C1"), (tokens, "tokens", "C0")):
        ax.stairs(widths, orientation="horizontal", fill=True, color=colour, label=label)
    ax.set(title=f"{way}: {padding_share(lengths, batches):.0%} is padding", xlabel="position")
    ax.locator_params(axis="x", integer=True)
    ends = torch.tensor([0, *map(len, batches)]).cumsum(0).tolist()
    ax.set(yticks=ends, ylim=(len(sample), 0), axisbelow=False)
    ax.grid(axis="x", visible=False)
axes[0].set_ylabel("sentence")
figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
figure.suptitle(f"The sample's batches, one below the other ({lesson.label})")
lesson.show(figure, alt="Batches as they come have much padding. In buckets, they have little.")

# %%
climb("length buckets", plain_steps(new_toms()), in_buckets)
right = gradient(steady, as_they_come)
print("buckets, against batches as they come:", gap(gradient(steady, in_buckets), right))

# %% [markdown]
# Each row is a sentence, each band between grey lines is a batch, and orange is work for nothing.
# As they come, one long sentence makes its whole batch wait. Buckets remove most of that. The
# gradient over the whole sample is the same, but each single step now sees only short sentences, or
# only long ones. Below, we will see what that does to the learning.
#
# You are now where lesson 03 was, for its `data.train` uses this very function.
#
# ## Fewer calls
#
# Profile again, since the next bottleneck is never where the last one was.

# %%
profiled(plain_steps(new_toms()), in_buckets[0])

# %% [markdown]
# The number of calls depends on the longest sentence, and not on the number of rows, so the
# products' share has grown. The other calls come from our Python loop over the words, with a dozen
# small operations in each turn, and from the optimiser's loop over the weights.
#
# A **kernel** is one piece of compiled code that an operation runs, and to **fuse** operations is
# to run them in one kernel. PyTorch has both loops ready fused. `nn.LSTM` takes all steps of a
# sentence in one call, and `FastPictureLstm` is your `PictureLstm` with that call in place of the
# loop in `unroll`. AdamW needs only `fused=True`.

# %%
fused_steps = plain_steps(new_toms(FastPictureLstm), fused=True)
climb("fused LSTM and optimiser", fused_steps, in_buckets)
fused = new_toms(FastPictureLstm, steady=True)
print("fused, against the loop:", gap(gradient(fused, in_buckets), right))

# %% [markdown]
# It is the same gradient again. On a processor the gain is modest. On a GPU, which is quick at
# arithmetic and pays some microseconds for every call, expect more.
#
# ## Mixed precision
#
# What is left is mostly arithmetic, and that is cheaper with fewer digits. A 16-bit number takes
# half the memory, and recent hardware multiplies such numbers several times faster. There are two
# kinds, which spend their bits differently. We also time each on your processor.

# %%
for dtype in (torch.float32, torch.bfloat16, torch.float16):
    a, b, c = torch.tensor([1.001, 1e-8, 1e5]).to(dtype).tolist()
    square = torch.randn(256, 256).to(dtype)
    rate = benchmark.per_second(lambda x: x @ x, [square], CPU, SECONDS / 2) * 2 * 256**3 / 1e9
    print(f"{dtype!s:15} 1.001 is {a:.4f}   1e-8 is {b:<6.2g} 100000 is {c:<7.0f}{rate:7.1f} GFLOP/s")


# %% [markdown]
# Read the last column first. If your processor has instructions for a 16-bit type, that type beats
# float32. If not, PyTorch emulates it, and it can be a hundred times *slower*. So let the hardware
# choose, and never switch it on blindly.
#
# **bfloat16** has float32's range, and few digits: a weight of 1 could never take a step of 0.001.
# So precision is **mixed**. Inside `with torch.autocast(device_type, dtype):`, the products run in
# 16 bits, while the weights, the losses and the updates stay in float32.
#
# **float16** has more digits but a narrow range. A large number *overflows* to infinity, and a
# small gradient *underflows* to 0. The cure is **loss scaling**. Multiply the loss by a large $s$,
# so that the backward pass works on larger numbers, and divide again in float32:
#
# $$\nabla \mathcal{L} = \frac{1}{s} \, \nabla (s \, \mathcal{L})$$
#
# A `torch.amp.GradScaler` keeps $s$, and has four methods:
#
# | method | what it does |
# |---|---|
# | `scaler.scale(loss)` | returns $s \, \mathcal{L}$ |
# | `scaler.unscale_(optimizer)` | divides the gradients by $s$ |
# | `scaler.step(optimizer)` | steps the optimiser, unless a gradient has overflowed |
# | `scaler.update()` | halves $s$ after an overflow, and doubles it after 2,000 steps without one |
#
# float32 and bfloat16 need no scaling. They get a scaler with `enabled=False`, which steps the
# optimiser and does nothing else, so one step serves all three.
#
# ### Exercise 4 · A step in mixed precision (15 minutes)
#
# Compute `loss_of(model, batch)` under autocast, which is off if `dtype` is `torch.float32`. Then,
# outside it, clear the gradients, run the backward pass, clip and step, all through the scaler
# where it has a method. It is the *true* gradients whose norm is clipped at 10. Return the unscaled
# loss as a detached tensor.
#
# *Hint: `torch.autocast` has an argument `enabled`. You need each of the four methods once.*

# %% tags=["exercise"]
def mixed_step(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    scaler: torch.amp.GradScaler,
    loss_of: Callable[[nn.Module, Any], Tensor],
    batch: Any,
    dtype: torch.dtype,
) -> Float[Tensor, ""]:
    """One training step, with its matrix products in `dtype`. Returns the loss."""
    device_type = next(model.parameters()).device.type
    ### BEGIN SOLUTION
    with torch.autocast(device_type, dtype, enabled=dtype != torch.float32):
        loss = loss_of(model, batch)
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 10)
    scaler.step(optimizer)
    scaler.update()
    return loss.detach()
    ### END SOLUTION


# %% tags=["check"]
lesson.check("mixed_step", globals())


# %% [markdown]
# Let us see what scaling is for, on four sentences, so that even an emulation is quick. Our small
# model has large gradients. To stand in for one whose gradients are tiny, we divide the loss by a
# million, and multiply the learning rate by a million. That should be the same step.

# %%
def weights_of(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()]).cpu()


def one_update(dtype, scaling=False):
    model, batch = new_toms(steady=True), take_batch(everything, sample[:4])
    optimizer = torch.optim.SGD(model.parameters(), lr=1e6)
    scaler = torch.amp.GradScaler("cpu", enabled=scaling)
    mixed_step(model, optimizer, scaler, lambda *given: loss_of(*given) / 1e6, batch, dtype)
    return weights_of(model) - weights_of(steady)


updates = {"float32": one_update(torch.float32), "bfloat16": one_update(torch.bfloat16)}
updates["float16"] = one_update(torch.float16)
updates["float16, scaled"] = one_update(torch.float16, scaling=True)
for name, update in updates.items():
    stuck = (update == 0).float().mean()
    print(f"{name:16} gap {gap(update, updates['float32'])}, and {stuck:.0%} of the weights stay put")


# %% [markdown]
# (Some weights stay put even in float32, such as the embeddings of words that are not in the
# batch.) bfloat16 is right to about two digits, which is far less noise than the choice of a batch
# adds. Plain float16 has lost nearly all of the gradient, and raised no error. With your scaling,
# it is closer to float32 than bfloat16 is.
#
# ## A device
#
# A GPU has its own memory. The model moves there once, before its optimiser is made, and each batch
# moves there in its turn. The code is otherwise the same, but two habits matter.
#
# - **A GPU works behind the program's back.** A call only puts work in a queue. So a clock must
#   first wait for the queue to empty, as `per_second` does, or it times the queueing.
# - **Reading a value makes the program wait.** `loss.item()` cannot return before the queue is
#   empty, and the GPU then idles until more work arrives. Lesson 03's loop did that at every step.
#   Your step returns a tensor, which we will read once an epoch. And we cut batches on the
#   processor, where their longest length is at hand.
#
# `choose_hardware` also picks the precision: bfloat16 on NVIDIA GPUs from the A100 and the RTX 30
# series on, and float16 on older ones such as the T4. A processor gets bfloat16 only if it has the
# instructions, and the layers are as wide as the `paper` profile's; narrow ones do not repay the
# conversions between the types.

# %%
class FastSteps:
    """All that we have so far. Call it with a batch's rows, and it trains for one step."""

    def __init__(self, model, precision=hardware.precision, **options):
        self.model, self.dtype = model.to(device), getattr(torch, precision)
        self.optimizer = torch.optim.AdamW(model.parameters(), fused=True, **options)
        self.scaler = torch.amp.GradScaler(device.type, enabled=precision == "float16")

    def __call__(self, rows):
        batch = Batch(*(tensor.to(device) for tensor in take_batch(everything, rows)))
        return mixed_step(self.model, self.optimizer, self.scaler, loss_of, batch, self.dtype)


print(f"Here we train on {benchmark.machine_name(device)}, in {hardware.precision}.")
if device != CPU:
    print("the GPU's gradient, against the CPU's:", gap(gradient(fused.to(device), in_buckets), right))
    climb("the GPU", FastSteps(new_toms(FastPictureLstm), "float32"), in_buckets, device)
if hardware.precision != "float32":
    climb("mixed precision", FastSteps(new_toms(FastPictureLstm)), in_buckets, device)

# %% [markdown]
# On a recent NVIDIA GPU the gradient's gap is larger, 1e-4 on ours, since its LSTM kernel drops some
# digits even in float32. Here is the whole ladder. It has a rung for a GPU, or for mixed precision,
# only if your machine uses one.

# %%
ladder = pd.DataFrame(rungs.items(), columns=["rung", "per_s"])
lesson.save(ladder, "speed_ladder", scenes_only=True)
gains = [f" ({gain:.3g} times the rung above)" for gain in (ladder["per_s"] / ladder["per_s"].shift())[1:]]
labels = [f"{rate:,.0f}{gain}" for rate, gain in zip(ladder["per_s"], ["", *gains], strict=True)]
figure, ax = plt.subplots(figsize=(8, 1.1 + 0.35 * len(ladder)))
sns.barplot(ladder, x="per_s", y="rung", saturation=1).bar_label(ax.containers[0], labels, padding=3)
ax.set(xlabel="sentences a second", ylabel="", xlim=(0, 1.7 * ladder["per_s"].max()))
ax.grid(visible=False)
ax.set_title(f"TOMS, {profile} sizes (this run, {benchmark.machine_name(device)})")
alt = "Bars of sentences a second. Batches gain most, and buckets and fused kernels add to that."
lesson.show(figure, "speed_ladder", alt=alt, scenes_only=True)
print(f"In all, {ladder['per_s'].iloc[-1] / ladder['per_s'].iloc[0]:.0f} times as fast.")


# %% [markdown]
# Each rung keeps the changes above it, and its label has its gain over the one before. Batching is
# by far the largest step on a processor, and the smaller gains multiply. These are short timings,
# so on a busy machine a gain under 1.25 may be noise. A model as small as `lite`'s cannot keep a
# GPU busy. The H100 was only 2.3 times as fast as one core, and mixed precision *lost* a quarter of
# that: the time goes to calls, and every conversion between the types is one more.
#
# ## Resuming
#
# Long runs get killed: a laptop sleeps, or a cluster wants its GPU back. To go on *exactly*, the
# weights are not enough. The optimiser has two running means for each weight, the schedule has its
# step, and the scaler has its $s$. Each of these *parts* has a `state_dict()`, which returns its
# state, and a `load_state_dict(state)`, which puts it back.
#
# ### Exercise 5 · Save and load (15 minutes)
#
# `parts` is a dict of such objects, under any names.
#
# - `save` writes all their states and `epochs_done` into the one file `self.path`, with
#   `torch.save`. The kill may come in the middle of that, and must not cost the earlier save. So
#   write to another file in the same folder, and then move it over `self.path`, which the system
#   does in one go.
# - `load` is called by a new run, with new parts. It restores each, and returns `epochs_done`. If
#   there is no file yet, it returns 0.
#
# *Hint: `path.with_suffix`, and `scratch.replace(path)`; on Windows, `rename` refuses to overwrite.
# `torch.load(path, map_location="cpu")` reads dicts of tensors and numbers, also a GPU's.*

# %% tags=["exercise"]
class ProgressFile:
    """Keeps a run's `parts` on disk, so that a run which is killed can go on."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def save(self, parts: dict[str, Any], epochs_done: int) -> None:
        ### BEGIN SOLUTION
        states = {name: part.state_dict() for name, part in parts.items()}
        scratch = self.path.with_suffix(".scratch")
        torch.save((states, epochs_done), scratch)
        scratch.replace(self.path)
        ### END SOLUTION

    def load(self, parts: dict[str, Any]) -> int:
        """Restores the parts in place, and returns the epochs done: 0 if nothing is saved."""
        ### BEGIN SOLUTION
        if not self.path.exists():
            return 0
        states, epochs_done = torch.load(self.path, map_location="cpu")
        for name, part in parts.items():
            part.load_state_dict(states[name])
        return epochs_done
        ### END SOLUTION


# %% tags=["check"]
lesson.check("ProgressFile", globals())

# %% [markdown]
# One more thing has a state: the random numbers, which decide the batches, the dropout and the
# topics. We could save each device's generator. It is simpler to seed them anew at the start of
# each epoch. So here is lesson 03's loop, with all your parts in it. It trains on the first `count`
# sentences, and its power fails at a step of our choice.

# %%
held_out = [Batch(*(tensor.to(device) for tensor in batch)) for batch in data.val]


@torch.no_grad()
def validation_loss(model):
    total = sum(loss_of(model.eval(), batch) * len(batch.sentences) for batch in held_out)
    return total.item() / sum(len(batch.sentences) for batch in held_out)


def fit(epochs, count, seed=0, pool=8, progress=None, fails_at=None):
    model, config, history = new_toms(FastPictureLstm, seed=seed), data.training, []
    step = FastSteps(model, lr=config.learning_rate, weight_decay=config.weight_decay)
    steps = epochs * math.ceil(len(lengths[:count]) / size)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        step.optimizer, lambda done: min(10 * (done + 1) / steps, 1 - done / steps)
    )
    parts = {"model": model, "optimizer": step.optimizer, "schedule": schedule, "scaler": step.scaler}
    for epoch in range(progress.load(parts) if progress else 0, epochs):
        torch.manual_seed(1000 * seed + epoch)
        model.train()
        losses = []
        for rows in shuffled_batches(lengths[:count], size, pool):
            if schedule.last_epoch == fails_at:  # PyTorch's name for the steps done
                raise InterruptedError(f"The power failed at step {fails_at}, in epoch {epoch + 1}.")
            losses.append(step(rows))
            schedule.step()
        train_loss = torch.stack(losses).mean().item()
        history.append({"epoch": epoch + 1, "train": train_loss, "validation": validation_loss(model)})
        if progress:
            progress.save(parts, epoch + 1)
    return model.cpu(), pd.DataFrame(history)


# %%
class Forgetful(ProgressFile):
    def load(self, parts):
        saved = super().load(parts)
        parts["optimizer"].state.clear()  # as if its running means had not been saved
        return saved


start, (unbroken, _) = weights_of(new_toms()), fit(3, 2 * size)
for name, kind in (("all parts", ProgressFile), ("no running means", Forgetful)):
    with TemporaryDirectory() as folder:
        try:
            fit(3, 2 * size, progress=kind(Path(folder, "progress.pt")), fails_at=3)
        except InterruptedError as error:
            print(error, end=" ")
        resumed, _ = fit(3, 2 * size, progress=kind(Path(folder, "progress.pt")))
    print(f"Resumed with {name}: gap", gap(weights_of(resumed) - start, weights_of(unbroken) - start))

# %% [markdown]
# The gap is between what the resumed run and an unbroken one have learned. With all parts it is 0
# on a processor: the same weights, bit for bit. (Some GPU kernels add in no fixed order, so there
# even two unbroken runs can differ a little.) Without the optimiser's means, the run goes on
# without a complaint, and ends somewhere else.
#
# ## Does it still learn?
#
# We owe the buckets a check. With `pool=1`, your function sorts only within a batch, which is no
# bucketing at all. Here is a short run each way, of 64 steps on the same sentences.

# %%
for way, pool in (("as they come", 1), ("in buckets", 8)):
    _, short = fit(1, 64 * size, pool=pool)
    print(f"{way}: a validation loss of {short['validation'].item():.1f}")

# %% [markdown]
# On scenes, buckets are not free: after the same steps, they are well behind. Our guess is that a
# batch of short sentences teaches the model to end early, a batch of long ones the opposite, and 64
# steps are too few to even that out. When we ran the whole training both ways, with two seeds, the
# validation losses ended within 0.1 of each other. Add `pool=1` to the next cell's call of `fit` to
# see for yourself. A change to *what is in a batch* needs this kind of check, which no gradient can
# replace.
#
# Now the whole training, with as many epochs as in lesson 03.

# %%
lesson.whose_code()
started = time.perf_counter()
model, history = fit(data.training.epochs, len(lengths))
taken, slow = time.perf_counter() - started, len(history) * len(lengths) / ladder["per_s"].iloc[0]
print(f"That took {taken:.0f} s. At the lowest rung's speed, it would take {slow:.0f} s.")

figure, ax = plt.subplots(figsize=(6, 2.8))
sns.lineplot(history.set_index("epoch"), marker="o")
ax.set(ylabel="loss (nats a sentence)", title=f"TOMS, in your fast loop ({lesson.label})")
lesson.show(figure, alt="The training loss and the validation loss both fall.")

# %% [markdown]
# Both losses fall, as in lesson 03. The training loss is a mean over its epoch, so it starts high.
# (Both include the topic's loss, which that plot left out.) But a model is judged by what it
# writes. Writing cannot use teacher forcing, for each word waits for the last. What can be batched
# is the sentences: the package's beam search steps all beams of all sentences, three for each
# picture, as one tensor. As before, a false sentence about a scene is red.

# %%
with torch.no_grad():
    features = data.inputs(val)
    topics = model.eval().topic_probabilities(features).topk(3).indices
    state = model.start(features.repeat_interleave(3, 0), topics.flatten())
    found = decoding.best_sentence(model.step, state, decoding.BeamConfig(width=3))
written = data.spell(found.unflatten(0, (len(val), 3)))

rows = [(val[n].picture(), [pictures.checked([s], val[n]) for s in written[n]]) for n in range(3)]
lesson.show(pictures.gallery(rows), alt="Three pictures, each with three sentences, some of them false.")
scores.truth_and_coverage({"TOMS, trained fast": written}, val)


# %% [markdown]
# This is the TOMS of lesson 03, faults and all. On scenes it talks of the things, only about half
# of its sentences are wholly true, and it mixes up colours and places. Speed has made it no better
# and no worse. It has bought you more experiments in an afternoon.
#
# ## Two processes
#
# When one GPU is not enough, we start a process for each of several, and each holds a copy of the
# model. Their number is the **world size** $W$, and each has a **rank**, from 0 to $W - 1$. A batch
# is dealt out among them, and process $r$ computes the gradient $g_r$ of the mean loss on its own
# share. Then an **all-reduce** gives every process the plain mean of those:
#
# $$g = \frac{1}{W} \sum_r g_r$$
#
# All take the same step, so the copies stay alike. This is **data parallelism**. It has two traps.
# With five sentences and two processes, the shares are three and two, and the mean of two means is
# not the mean of five. And a process whose share is empty must still take the step, or the others
# would wait for its gradient for ever.
#
# ### Exercise 6 · A process's share (10 minutes)
#
# Deal the `rows` out like cards: the first to rank 0, the second to rank 1, and round again. Return
# this rank's rows, and a float by which it must multiply its mean loss, so that $g$ is the gradient
# of the whole batch's mean loss. A process that is dealt no row takes the batch's first row, as a
# tensor of length 1, with a weight of 0.
#
# *Hint: write out what one sentence counts for in $g$. It should be `1 / len(rows)`.*

# %% tags=["exercise"]
def share_of(
    rows: Int[Tensor, "batch"], rank: int, world_size: int
) -> tuple[Int[Tensor, "own"], float]:
    """One process's rows of a batch, and the weight by which it multiplies its mean loss."""
    ### BEGIN SOLUTION
    own = rows[rank::world_size]
    weight = world_size * len(own) / len(rows)
    return (own if len(own) else rows[:1]), weight
    ### END SOLUTION


# %% tags=["check"]
lesson.check("share_of", globals())

# %%
five, shares = sample[:5], [share_of(sample[:5], rank, 2) for rank in range(2)]
plain_mean = sum(gradient(steady, [rows]) for rows, _ in shares) / 2
weighted = sum(weight * gradient(steady, [rows]) for rows, weight in shares) / 2
print("a mean of means, against the batch:", gap(plain_mean, gradient(steady, [five])))
print("with your weights:", gap(weighted, gradient(steady, [five])))

# %% [markdown]
# Without the weights, the gradient is wrong in its first digit or two. With them, it is right.
#
# Now for real. Each process runs the script below. Hugging Face's **Accelerate** needs three lines
# of it: make an `Accelerator`, let it `prepare` the model and the optimiser, and call its
# `backward`. `prepare` wraps the model in PyTorch's `DistributedDataParallel`, which does the
# all-reduce during the backward pass. We stay on the processor, where a library called gloo carries
# the gradients, so that this runs on a machine with one GPU or none.

# %%
SCRIPT = """
import os, time
from pathlib import Path

import torch
import torch.distributed as dist
from accelerate import Accelerator

from paragen_lite.toms.train import Batch, toms_losses

folder, rank = Path(__file__).parent, int(os.environ["RANK"])
# The two find each other through a file. A full launcher would see to that.
meeting = dist.FileStore(str(folder / "meeting"), 2)
dist.init_process_group("gloo", store=meeting, rank=rank, world_size=2)
model, shares = torch.load(folder / f"job{rank}.pt", weights_only=False)  # our own file

accelerator = Accelerator(cpu=True)
wrapped, optimizer = accelerator.prepare(model, torch.optim.AdamW(model.parameters()))
started = time.perf_counter()
for tensors, weight in shares:
    optimizer.zero_grad()
    losses = toms_losses(wrapped, Batch(*tensors), top_topics=1)
    accelerator.backward(weight * sum(losses.values()))
    accelerator.clip_grad_norm_(model.parameters(), 10)
    optimizer.step()
torch.save((model.state_dict(), time.perf_counter() - started), folder / f"result{rank}.pt")
accelerator.end_training()
"""

# %% [markdown]
# A *launcher* starts the script once for each rank, and tells each who it is through environment
# variables. Ours also hands each process its shares, which your function deals. The batches are
# awkward on purpose: most have an odd size, and the last has a single sentence.

# %%
awkward = [*(rows[1:] for rows in in_buckets * 3 if len(rows) > 1), sample[:1]]


def launch(folder, rank):
    shares = [share_of(rows, rank, 2) for rows in awkward]
    shares = [(tuple(take_batch(everything, rows)), weight) for rows, weight in shares]
    torch.save((steady, shares), folder / f"job{rank}.pt")
    told = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2, "OMP_NUM_THREADS": 1}
    if loopback := {"linux": "lo", "darwin": "lo0"}.get(sys.platform):
        told["GLOO_SOCKET_IFNAME"] = loopback  # they need no network but the machine's own
    env = os.environ | {name: str(value) for name, value in told.items()}
    command = [sys.executable, folder / "train.py"]
    done = subprocess.run(command, env=env, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return torch.load(folder / f"result{rank}.pt")


with TemporaryDirectory() as folder, ThreadPoolExecutor(2) as threads:
    Path(folder, "train.py").write_text(SCRIPT)
    (first, together), (second, _) = threads.map(launch, [Path(folder)] * 2, range(2))

single, double = new_toms(steady=True), new_toms(steady=True)
double.load_state_dict(first)
step, started = plain_steps(single), time.perf_counter()
for rows in awkward:
    step(rows)
print(f"{len(awkward)} steps: {time.perf_counter() - started:.2f} s alone, {together:.2f} s in two.")
print("The two copies are equal:", all(torch.equal(first[name], second[name]) for name in first))
print("two processes, against one:", gap(weights_of(double) - start, weights_of(single) - start))

# %% [markdown]
# The two copies never exchanged more than gradients, and are still equal. And they learned what one
# process learns, but for rounding.
#
# Do not expect twice the speed; here two may even be slower than one. Each has only half of the
# rows but all of the overhead, and the all-reduce comes on top. More processes pay when each one's
# share is a large batch by itself. On several GPUs, you would drop `cpu=True` and the `FileStore`,
# move each batch to `accelerator.device`, and let PyTorch's `torchrun` be the launcher.
# `paragen-lite train` runs that way:
#
# ```sh
# torchrun --standalone --nproc-per-node 4 -m paragen_lite train toms \
#     --dataset data/flickr8k --profile paper --out runs/toms --batch-size 512
# ```
#
# ## On real photos
#
# How many digits does a *trained* model need? We let the shipped TOMS, which learned from photos,
# write about three photos. Then we round every weight to bfloat16, and let it write again. The
# first use downloads 1 GB, for the networks that turn a photo into features.

# %%
if regions := photos.sample_regions():
    shipped, seen = load_captioner("toms"), regions.whole_pictures(photos.SAMPLES)
    before = shipped.write(seen, sentences=1)
    after = shipped.bfloat16().float().write(seen, sentences=1)
    rows = [
        (example.picture(), [pictures.heading("As shipped"), *old, pictures.heading("Rounded"), *new])
        for example, old, new in zip(photos.SAMPLES, before, after, strict=True)
    ]
    alt = "An astronaut, a cup of coffee and a cat. Rounding hardly changes the sentence about each."
    lesson.show(pictures.gallery(rows), alt=alt)
    print(photos.CREDITS)

# %% [markdown]
# The sentences hardly change. They are as wrong as in lesson 03, though no checker can mark a
# photo's red. Two or three digits are enough to *use* a weight. It is the small updates of training
# that need the rest.
#
# ## The package's own ladder
#
# The package's *tuned path*, which `paragen-lite train` runs, climbs the same ladder for every
# model. RTT-GAN, the paragraph model of lessons 04 and 05, has attention inside its loop over the
# words, so no ready kernel fits. There, `rtt_gan/fast.py` takes out of the loop all that does not
# wait for the step before, and takes no steps on padding. The manual's page on speed has what each
# trick gains. `paragen-lite bench` times four jobs at the papers' sizes, on data shaped like real
# photos', each against the plain code at a batch of one. This is a *committed run*, one that we
# saved earlier:

# %%
speed = lesson.committed("speed", dataset="").set_index("name")
speed.index = ["training TOMS", "training RTT-GAN's generator", "that, with its critics", "beam search"]
panels = {"times as fast as a batch of one": speed["gain"]}
panels["% of the matrix-product rate"] = 100 * speed["matmul_fraction"]
figure, axes = plt.subplots(1, 2, figsize=(8.5, 2.4), sharey=True)
for ax, (label, values) in zip(axes, panels.items(), strict=True):
    sns.barplot(values, orient="h", saturation=1, ax=ax).bar_label(ax.containers[0], fmt=" %.0f")
    ax.set(xlabel=label, ylabel="", xlim=(0, 1.15 * values.max()))
figure.suptitle("At the papers' sizes (committed run, {machine})".format(**speed.iloc[0]))
alt = "Bars: four jobs each run many times as fast as a batch of one, yet well below the machine's rate."
lesson.show(figure, alt=alt)

# %% [markdown]
# The left panel flatters, as any speed looks good beside a slow enough start. The right one needs
# no such rival: it divides the useful operations a second, without padding, by the machine's own
# limit. At 50%, no tuning of the same arithmetic can more than double the speed. From there on, it
# takes a faster machine.
#
# On the H100, these jobs reach less than 1%. A product of 64 rows is done before Python has asked
# for the next, so a recurrent network leaves a large GPU idle. That is one reason why lesson 10's
# Transformer, which trains on all the words at once, took over.
#
# ## What to remember
#
# - Profile, change one thing, and profile again. Keep the plain version, and hold each change's
#   gradient to it.
# - Speed is few, large products, and none of them on padding: batches, buckets, fused kernels.
# - 16 bits pay only on hardware that has them, and float16 needs loss scaling.
# - A run resumes exactly only with its optimiser, its schedule and its random numbers.
# - Several processes average their gradients, so weight each loss by the world size times its share
#   of the batch.
#
# ## Questions
#
# <details><summary>1. You time one step on a GPU with <code>time.perf_counter()</code>, and get 2 ms. A thousand steps take 30 s. Why?</summary>
#
# The step returned when its work was in the queue, and not when it was done. Call
# `torch.cuda.synchronize()` before you read the clock, both times, and warm up first.
#
# </details>
#
# <details><summary>2. You clip the gradients before you unscale them. What happens in float16?</summary>
#
# With $s = 65536$, nearly every gradient is cut down to a norm of 10, and then divided by $s$. SGD
# would all but stop. Adam divides by the gradients' own size, and so hides most of the mistake,
# which is why we compare gradients and do not just watch the loss.
#
# </details>
#
# <details><summary>3. A batch does not fit in the GPU's memory. How do you get its gradient all the same?</summary>
#
# What grows with the batch is the *activations*, which the forward pass keeps for the backward
# pass. So cut the batch into parts, call `backward` on each part's loss times its share of the
# rows, and step once. That is **gradient accumulation**, and our `gradient` has been doing it all
# along.
#
# </details>
#
# <details><summary>4. With dropout on, would two processes still end at one process's weights?</summary>
#
# No. They would draw other masks, so the run would be as good, but as different as another seed's.
# The two copies would still equal each other, since both take the same averaged gradient.
#
# </details>
#
# ## Further reading
#
# - [Horace He](https://horace.io/brrr_intro.html): arithmetic, memory and overhead, and how to tell
#   which one holds you back.
# - [Micikevicius et al. (2018)](https://arxiv.org/abs/1710.03740): mixed precision and loss
#   scaling.
# - [Goyal et al. (2017)](https://arxiv.org/abs/1706.02677): the learning rate for a large batch.
# - [Li et al. (2020)](https://arxiv.org/abs/2006.15704): how `DistributedDataParallel` works.
# - The course's [bibliography](../docs/bibliography.md).
