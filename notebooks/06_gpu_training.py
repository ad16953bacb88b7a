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
# **The same model and the same gradients can take ten days, or under two. Where does the time go?**
#
# RTT-GAN was trained on one paragraph at a time. Our lessons train several such models while you
# make tea, and this one shows how. We start from the papers' recipe, measure it, and change one
# thing at a time, on *your* machine. Then come memory, precision, runs that survive a crash, and
# several GPUs. You need no GPU: what keeps a GPU busy keeps a processor busy too. This builds on
# the generator of lesson 04. Reading takes about an hour, and running took under a minute in our
# `make course`. New terms are in the [glossary](../docs/glossary.md).

# %% tags=["install"]
import importlib.util
import subprocess
import sys

address = ""  # on Colab, or wherever the package is missing: its git URL, or its wheel
if not importlib.util.find_spec("paragen_lite"):
    assert address, "paragen_lite is not installed. Say in `address` where pip can get it."
    subprocess.run([sys.executable, "-m", "pip", "install", "--", address], check=True)

# %% tags=["parameters"]
dataset = "scenes"  # or the path of a data set
profile = "lite"  # with a GPU, try "paper"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch
from torch import Tensor

from paragen_lite import UserError
from paragen_lite.batches import MAX_WORDS, pad_paragraphs, shuffled_batches
from paragen_lite.captioners.base import to_device
from paragen_lite.course.lesson import Lesson, show_source
from paragen_lite.experiments import benchmark
from paragen_lite.experiments.benchmark import SECONDS, machine_name, per_second
from paragen_lite.plots.charts import benchmark_chart, ladder_chart, padding_maps, rate_by_rows
from paragen_lite.rtt_gan.fast import FastWordRnn, WordSteps
from paragen_lite.rtt_gan.generator import Generator, Planner, RegionEncoder, WordRnn
from paragen_lite.text import split_words
from paragen_lite.training.hardware import Hardware, choose_hardware, keeping_freed_memory
from paragen_lite.training.loop import Task, Trainer
from paragen_lite.training.optimizer import TrainConfig
from paragen_lite.training.progress import Progress

# %%
lesson, hardware = (
    Lesson(dataset, profile, seeds, figures),
    choose_hardware(wide=profile == "paper"),
)
device, machine = hardware.device, machine_name(hardware.device)
weights = torch.randn(2048, 2048, device=device)  # as many as the paper's word RNN has

rates = {}
for rows in (2**power for power in range(10)):
    batch = torch.randn(rows, 2048, device=device)
    products = per_second(lambda x: x @ weights.T, [batch], device, SECONDS[profile] / 10)
    rates[rows] = products * 2 * rows * weights.numel()  # a multiplication and an addition each
alt = "Bars: the operations a second rise several times over, from one row to 512."
lesson.show(rate_by_rows(rates, f"One matrix product (this run, {machine})"), alt=alt)

# %% [markdown]
# This chart is most of the lesson. Nearly all of our models' arithmetic is matrix products, and
# each bar is the same layer on a batch of another size. A GFLOP is a billion operations. With one
# row, the machine fetches four million weights from memory, uses each once, and spends its time
# waiting. With hundreds of rows, each fetched weight is used hundreds of times. The climb ends at
# all that the machine can do, its **matrix-product rate**. In our run the last bar is still a
# little short of that. On a GPU the climb is longer still, as each call also has a fixed cost of
# some microseconds.
#
# So the aim is **few, large products, and none of them wasted**. We call the code that gets there
# the *tuned path*. Lessons 05 and 07 and `paragen-lite train` use it, where lessons 03 and 04 ran
# the plain code in their cells. The title says what was measured: a GPU, if you have one. To see
# your processor instead, set `PARAGEN_LITE_DEVICE=cpu` before you start JupyterLab.
#
# > **We depart from the paper.** RTT-GAN's batch is 1. Our `paper` profile takes 64. So it makes
# > fewer and calmer updates, and may learn differently. Some later changes also affect *what is in*
# > a batch. But for a given batch, none changes the gradient by more than rounding.
#
# ## The slow version, and where its time goes
#
# Before making anything fast, write the slow version that is plainly right. We call it the
# *reference*, which in this lesson means code and not a text. It is the yardstick for speed, and
# the test of all that follows. Ours is the generator that you wrote in lesson 04, on one paragraph
# at a time. Its word RNN gives each sentence a row, and takes one step for each word:

# %%
show_source(WordRnn.forward)

# %% [markdown]
# Time depends on the tensors' shapes, and not on what is in them. So we time made-up data with the
# shapes of the Stanford paragraphs: on average five sentences of twelve words, from a vocabulary of
# 4,500. The generator has this profile's sizes for photos.

# %%
torch.manual_seed(0)
case = benchmark.RttTrain(profile)
sizes, size = case.config.generator, case.batch_size
texts = benchmark.random_paragraphs(4 * size)


def make_generator(word_rnn_class):
    word_rnn = word_rnn_class(benchmark.PARAGRAPH_VOCABULARY, sizes)
    return Generator(RegionEncoder(benchmark.FEATURES, sizes), Planner(sizes), word_rnn)


def make_batch(rows):
    regions = benchmark.random_regions(len(rows), sizes.regions)
    paragraphs = pad_paragraphs([texts[row] for row in rows])
    complete = torch.ones(len(rows), dtype=torch.bool)
    return to_device((regions, paragraphs, complete), torch.device("cpu"))  # widens to float32


def loss_of(generator, batch):
    return sum(generator.losses(*batch).values())


# %% [markdown]
# Do not guess where the time goes. PyTorch's profiler times every operation, and we sort them into
# kinds. This is one paragraph, forward and backward, on the CPU:

# %%
os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the profiler's log would bury the table
PRODUCTS = {"aten::mm", "aten::addmm", "aten::bmm"}


def profiled(generator, batch):
    loss_of(generator, batch).backward()  # the first time is slower
    generator.zero_grad()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        loss_of(generator, batch).backward()
    products = [event for event in profiler.key_averages() if event.key in PRODUCTS]
    others = [event for event in profiler.key_averages() if event.key not in PRODUCTS]
    totals = {
        "matrix products (ms)": sum(event.self_cpu_time_total for event in products) / 1000,
        "all else (ms)": sum(event.self_cpu_time_total for event in others) / 1000,
        "calls of a product": sum(event.count for event in products),
    }
    return pd.Series(totals) / len(batch[1])  # for one paragraph


reference = make_generator(WordRnn)
before = profiled(reference, make_batch([0])).rename("the reference")
before.round(1).to_frame()


# %% [markdown]
# One paragraph takes over 400 products, nearly all of them from the left of the first chart. And in
# our run, more than half of the time is not in products at all, but in adding, copying and
# autograd's own bookkeeping.
#
# ## Batches, and their padding
#
# The first cure is a batch. But sentences differ in length, a tensor is a rectangle, and the LSTM
# works just as hard on padding as on words.
#
# ### Exercise 1 · How much is padding? (5 minutes)
#
# `lengths` are the sentences' lengths, in the order in which they are batched. Each batch of `size`
# sentences is padded to its own longest; the last batch may be smaller. Return the share of all
# places that is padding, as a Python float from 0 to 1.
#
# *Hint: `lengths.split(size)`.*

# %% tags=["exercise"]
def padding_share(lengths: Tensor, size: int) -> float:
    """The share of padding, when each batch is padded to its own longest sentence."""
    ### BEGIN SOLUTION
    places = sum(len(batch) * batch.max() for batch in lengths.split(size))
    return float(1 - lengths.sum() / places)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("padding_share", globals())

# %% [markdown]
# **Length buckets** put like with like. If we sorted the whole data set, every epoch would have the
# same batches. So we shuffle, take a *pool* of eight batches' worth, sort only that, and cut it up.

# %%
sentences = [s for example in lesson.data.split("train") for s in example.sentences]
lengths = torch.tensor([len(split_words(s)) for s in sentences]).clamp(1, MAX_WORDS)
pool = lengths[torch.randperm(len(lengths))[: 8 * 24]]
ways = {"as they come": torch.arange(len(pool)).split(24), "in buckets": shuffled_batches(pool, 24)}
words = {
    way: [torch.arange(pool[r].max()) < pool[r, None] for r in own] for way, own in ways.items()
}
alt = "Eight batches as they come have much padding. In buckets, they have little."
lesson.show(padding_maps(words, f"Eight batches of sentences ({lesson.label})"), alt=alt)
for way, own in words.items():
    padding = torch.cat([~batch.flatten() for batch in own])
    print(f"{way}: {padding.float().mean():.0%} is padding")

# %% [markdown]
# Each panel is a batch, and each line in it a sentence. Orange is work for nothing. Buckets suit
# TOMS, whose examples are single sentences. A *paragraph* has long and short sentences in it, so
# sorting paragraphs by their longest sentence leaves more padding, and we need further cures.
#
# **No steps on padding.** The tuned word RNN, `FastWordRnn`, sorts the sentences with the longest
# first, and at each step cuts those that have ended off the bottom.
#
# **No logits for padding.** The output layer has a row for every word of the vocabulary, which
# makes it one of the largest products, and nothing in the loop needs its result. So we collect the
# hidden states of the real words, and project them in one go.
#
# ## Less work in the loop
#
# The word RNN's gates are a linear layer over four things joined end to end: the last word $x_i$,
# the topic $h^S$, the attended phrase vector $f^l_i$, and its own last state. Such a layer is a sum
# of one product for each part:
#
# $$W\,[x_i;\ h^S;\ f^l_i;\ h^w_{i-1}] = \underbrace{W_x\, x_i}_{\text{all words at once}} + \underbrace{W_s\, h^S}_{\text{once a sentence}} + \underbrace{W_r\,[f^l_i;\ h^w_{i-1}]}_{\text{step by step}}$$
#
# Only the last part has to wait for the step before. Lesson 03 used the same idea, when it turned a
# topic into one fixed bias for the whole sentence. The attention's query `q` is a linear layer over
# $[h^S; h^w_{i-1}]$, and splits in the same way.
#
# Before the loop, $W_s h^S$ is computed for every sentence, as `topic_gates`. Then `known` adds
# $W_x x_i$ (`from_word` is $W_x$, and `plan` says which sentence a word is in). `__call__` is all
# that is left in the loop, where `recurrent` is $W_r$.
#
# It holds one more saving. The reference has a copy of the picture's phrases for each sentence.
# Here the queries are grouped by picture, in a `grid` that is padded with zeros, and each picture's
# few queries meet its phrases in one product. `_Attend` is Eq. 6's softmax and weighted mean, with
# a backward pass of its own.

# %%
show_source(WordSteps.known, WordSteps.__call__)


# %% [markdown]
# The backward pass has a loop too. Write a layer as $y = x W$, now with a row of $x$ for each
# sentence. The gradient of $W$ is $x^\top g$, where $g$ is the gradient of $y$. If a loop uses $W$
# at each word $i$, autograd computes
#
# $$\frac{\partial \mathcal{L}}{\partial W} = \sum_i x_i^\top g_i$$
#
# term by term. Each term is as large as $W$ itself, and must be written to memory, read again, and
# added. That is a good part of *all else* in the profiler's table.
#
# ### Exercise 2 · One product for all steps (5 minutes)
#
# `xs` and `gs` have a tensor for each step, with a row for each sentence that is still going.
# Return the sum above, in the shape of $W$, with a single `@` and no loop.
#
# *Hint: $x^\top g$ already sums over the rows of $x$ and $g$.*

# %% tags=["exercise"]
def weight_gradient(xs: list[Tensor], gs: list[Tensor]) -> Tensor:
    """The gradient of a weight that a loop uses at every step, as one product."""
    ### BEGIN SOLUTION
    return torch.cat(xs).T @ torch.cat(gs)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("weight_gradient", globals())

# %% [markdown]
# This is what autograd does by itself for a layer that we have taken out of the loop, such as $W_x$
# and the output layer: one product forward means one product backward. Only $W_r$ and its like
# still pay at every step.
#
# ## Is it still the same model?
#
# A fast wrong gradient is worth nothing, and a model will often train with one, only worse. So we
# compare. The tuned generator loads the reference's weights, and takes a padded batch of four
# paragraphs. The reference takes them one by one. `eval()` turns dropout off, as the two would draw
# different masks.

# %%
tuned = make_generator(FastWordRnn)
tuned.load_state_dict(reference.state_dict())
regions, _, complete = four = make_batch(range(4))
alone = [(regions.select([n]), pad_paragraphs([texts[n]]), complete[:1]) for n in range(4)]
fast = loss_of(tuned.eval(), four)
slow = sum(loss_of(reference.eval(), one) for one in alone) / 4


def gradients(loss, generator):
    return torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(generator.parameters()))])


ours, plain = gradients(fast, tuned), gradients(slow, reference)
print(f"losses: {fast.item():.3f} and {slow.item():.3f}")
print(f"{len(ours):,} gradients differ by {(ours - plain).norm() / plain.norm():.0e} of their size")


# %% [markdown]
# float32 keeps about seven digits, so a difference of a few times 1e-7 is rounding: the same
# numbers, added in another order. The package's tests hold all of the tuned path to the plain code
# in this way.
#
# ## The ladder
#
# Two changes remain, and they leave the model alone.
#
# - **Freed memory is kept.** On Linux, a large tensor goes back to the operating system when it is
#   freed, and must be wiped before the next step can have it. We ask the allocator to hold on to
#   it. PyTorch does so by itself on a GPU.
# - **Mixed precision**, which has a section below. It is timed only where it is used.
#
# Now we climb from the reference to the tuned path. Each *rung* adds one change, keeps all the
# changes above it, and is timed on whole training steps.

# %%
def paragraphs_a_second(word_rnn_class, batches_of_rows, precision="float32"):
    generator = make_generator(word_rnn_class).to(device)
    optimizer = torch.optim.RMSprop(generator.parameters(), lr=1e-4)

    def step(batch):
        with Hardware(device, precision).autocast():
            loss = loss_of(generator, to_device(batch, device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    batches = [make_batch(rows) for rows in batches_of_rows]
    return len(batches_of_rows[0]) * per_second(step, batches, device, SECONDS[profile])


rows = torch.arange(len(texts))
buckets = shuffled_batches(torch.tensor([max(map(len, text)) for text in texts]), size)
rungs = {
    "the reference": paragraphs_a_second(WordRnn, rows[:16].split(1)),
    "batches": paragraphs_a_second(WordRnn, rows.split(size)),
    "length buckets": paragraphs_a_second(WordRnn, buckets),
    "the tuned word RNN": paragraphs_a_second(FastWordRnn, buckets),
}
with keeping_freed_memory():
    rungs["freed memory kept"] = paragraphs_a_second(FastWordRnn, buckets)
    if hardware.precision != "float32":
        rungs["mixed precision"] = paragraphs_a_second(FastWordRnn, buckets, hardware.precision)

# %%
ladder = pd.DataFrame(rungs.items(), columns=["rung", "per_s"])
title = f"RTT-GAN's generator, {profile} sizes (this run, {machine})"
lesson.save(ladder, "speed_ladder", scenes_only=True)
alt = "Bars of paragraphs a second, from the reference up to the tuned path, many times as fast."
lesson.show(ladder_chart(ladder, title), "speed_ladder", alt=alt, scenes_only=True)
gains = (ladder["per_s"] / ladder["per_s"].shift()).set_axis(ladder["rung"])
print(f"In all, {gains.prod():.0f} times as fast. The largest step: {gains.idxmax()}.")

# %% [markdown]
# Each label has the speed, and the gain over the rung above. These are short timings, so a gain
# within a tenth of 1 may be noise; run the cell again to see. Keeping freed memory pays most
# where tensors are large, as at the paper's sizes. A GPU differs again, as it minds the number of
# calls more than their size.
#
# Then profile again, since the next bottleneck is never where the last one was. The tuned column is
# a batch's total, divided by its size:

# %%
full = make_batch(buckets[0])
after = profiled(tuned.train(), full).rename("tuned")
pd.concat([before, after], axis=1).round(1)


# %% [markdown]
# For each paragraph, the tuned path calls a product some thirty times less often, and both kinds of
# time have shrunk. The wider the layers, the larger the products' share, and once they take most of
# the time, only less arithmetic can help. At `lite` sizes much still goes to the small operations
# between them, which `torch.compile` can fuse. Our shapes change with every batch and every step,
# and on our processor it did not pay; `docs/speed.md` has the trial.
#
# ## Writing, and the critics
#
# Writing cannot use teacher forcing: each word waits for the last. What can be batched is pictures
# and beams, so our beam search steps all beams of 100 pictures as one tensor, and drops those that
# have ended.
#
# That matters most in lesson 05, where the paper's critics take five steps on freshly written
# paragraphs for each step of the generator. But the generator does not change during those five. So
# it writes for all of them in one go, and both critics read that text. It is just what five
# separate calls would give. The generator's own step then uses a part of it again. To keep
# it for the *next* batch would not be sound, since by then the generator has moved.
#
# ## Memory
#
# A training step holds two kinds of thing. One kind grows with the model: its weights, their
# gradients, and the optimiser's two running means for each. The other grows with the batch: the
# **activations**, which the forward pass keeps for the backward pass. We can weigh those as
# autograd stores them.

# %%
def kept_megabytes(batch):
    kept, own = {}, {w.untyped_storage().data_ptr() for w in tuned.parameters()}

    def weigh(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(weigh, lambda tensor: tensor):
        loss_of(tuned, batch)
    return sum(storage.nbytes() for place, storage in kept.items() if place not in own) / 1e6


count = sum(weight.numel() for weight in tuned.parameters())
print(f"{count:,} weights, with gradients and Adam's state: {4 * 4 * count / 1e6:.1f} MB")
for batch in (four, full):
    print(f"activations for {len(batch[1])} paragraphs: {kept_megabytes(batch):.1f} MB")

# %% [markdown]
# When memory runs out, the batch is what you can shrink, and `paragen-lite train` then suggests a
# smaller `--batch-size`. The data set is in none of these lines. The regions' features stay in a
# store on disk, and a batch reads only its own. For an NVIDIA GPU, PyTorch's `DataLoader` puts it
# into **pinned** memory, from which the GPU can fetch it while it computes. On Linux, two workers
# read the next batches meanwhile.
#
# ## Precision
#
# A 16-bit number takes half the memory, and recent hardware multiplies such numbers several times
# faster. There are two kinds, which spend their bits differently:

# %%
for kind in (torch.float32, torch.bfloat16, torch.float16):
    a, b, c = torch.tensor([1.001, 1e-8, 1e5]).to(kind).tolist()
    print(f"{str(kind):15} 1.001 is {a:.4f}    1e-8 is {b:<8.2g} 100000 is {c:.0f}")
print(f"Here, training uses {hardware.precision} on {device}.")

# %% [markdown]
# **bfloat16** has float32's range and few digits. A weight of 1 could never take a step of 0.001,
# so precision is *mixed*: `torch.autocast` runs the products in 16 bits, and the weights, the
# losses and the updates stay in float32. **float16** has more digits but a narrow range, in which a
# small gradient becomes 0. The cure is to multiply the loss by a large number, divide the gradients
# by it again, and skip any step that overflows.
#
# Let the hardware choose. We take bfloat16 on NVIDIA GPUs from the A100 and the RTX 30 series on,
# and float16 on older ones such as the T4. A processor without bfloat16 instructions would emulate
# them, about a hundred times slower than float32. `--device` and `--precision` override the choice.
#
# ## Resuming
#
# Long runs get killed. To go on *exactly*, the weights are not enough. We also need each
# optimiser's running means, the step that sets the learning rate, the order of this epoch's
# batches, the state of the random numbers, and the best epoch so far. `Trainer.fit` saves all that
# after each epoch, and once a minute. Here is a small task with dropout, whose power fails at a
# step of our choice:

# %%
points, config = torch.randn(40, 3), TrainConfig(epochs=3, batch_size=8, learning_rate=0.05)


class Line(Task):
    def __init__(self, fails_at):
        self.model = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(3, 1))
        self.lengths, self.fails_at = torch.ones(len(points)), fails_at

    def __getitem__(self, index):
        rows, step = index
        if step == self.fails_at:
            raise InterruptedError(f"The power failed at step {step}.")
        return points[rows]

    def losses(self, batch):
        return {"error": (self.model(batch) - batch[:, :1]).square().mean()}

    def validate(self):
        return 0.0


def fit(seed, progress=None, fails_at=None):
    return Trainer("a line", config, seed, progress=progress).fit(lambda: Line(fails_at)).model


# %%
with TemporaryDirectory() as folder:
    progress = Progress(Path(folder, "progress.safetensors"))
    for seed, fails_at in ((0, 12), (1, None)):
        try:
            fit(seed, progress, fails_at)
        except (InterruptedError, UserError) as stop:
            print(str(stop).replace(folder, "The folder"))
    resumed = fit(0, progress)
print("The same weights, bit for bit:", torch.equal(resumed[1].weight, fit(0)[1].weight))


# %% [markdown]
# The second attempt had another seed, and was refused: half of one run and half of another is a
# result that no one could repeat. The third went on from the end of the second epoch. A kill can
# also come in the middle of a save. So we write under a scratch name, and rename the file only when
# it is whole, which the operating system does in one move.
#
# ## Several GPUs
#
# `torchrun` starts one process for each GPU, and each holds a copy of the model. A batch is dealt
# out among them, each computes the gradient of the mean loss on its own share, and an
# **all-reduce** gives every process the plain mean of those gradients. All then take the same step,
# so the copies stay alike. This is **data parallelism**, as in PyTorch's DistributedDataParallel.
# Hugging Face's Accelerate connects the processes for us.
#
# ### Exercise 3 · A mean of means (10 minutes)
#
# With five examples and two processes, the shares are three and two, and the mean of two means is
# not the mean of five. Each process can mend that by multiplying its loss by a weight. Given the
# sizes of the shares, return a list of the weights. A share may be empty.
#
# *Hint: write out what one example counts for in the end.*

# %% tags=["exercise"]
def loss_weights(sizes: list[int]) -> list[float]:
    """What each process multiplies its loss by, so that every example counts the same."""
    ### BEGIN SOLUTION
    return [len(sizes) * size / sum(sizes) for size in sizes]
    ### END SOLUTION


# %% tags=["check"]
lesson.check("loss_weights", globals())

# %% tags=["reveals-solution"]
from paragen_lite.training.processes import Processes

show_source(Processes.shard)

# %% [markdown]
# A process with nothing to do must still take the step, or the others would wait for its gradient
# for ever. Most faults of distributed training are of that kind. A GAN has two optimisers that take
# turns, so each averages the gradients of its own weights just before it steps. In validation each
# process writes about some of the pictures, and the *texts* are gathered before scoring, because
# CIDEr weighs a word by all the references. Only the first process writes files.
#
# ## On real photos' shapes
#
# `paragen-lite bench` times four jobs at the papers' sizes: training TOMS, the generator, and the
# generator with its critics, and beam search. Each runs against its reference, in about three
# minutes in all. This is our committed run; try it on your own machine.

# %%
speed = lesson.committed("speed", dataset="")
title = "The {profile} sizes (committed run, {machine})".format(**speed.iloc[0])
alt = "Bars: four jobs each run many times as fast as their reference, at over half the machine's rate."
lesson.show(benchmark_chart(speed, title), alt=alt)
game = speed.set_index("name").loc["rtt_adversarial"]
for path in ("reference", "tuned"):
    days = 40 * 14_575 / game[f"{path}_per_s"] / 86_400
    print(
        f"At the {path} rate, RTT-GAN's 40 epochs of 14,575 paragraphs would take {days:.1f} days."
    )

# %% [markdown]
# The left panel flatters, as any speed looks good beside a slow enough reference. The middle one
# needs no reference: it divides the tuned path's operations, without padding, by the machine's own
# limit. At 50%, no tuning of the same arithmetic can more than double the speed. From there on, it
# takes a faster machine. The right panel is the memory that each job needs.
#
# ## The papers' full runs
#
# These need the data sets as `docs/full-data.md` describes them, and a GPU. **We have had no GPU to
# try them on**; the code has run on processors only, alone and under `torchrun`. So check your
# machine first. Any of these goes on where it stopped if you give it again.
#
# ```sh
# .venv/bin/pytest -m gpu
# source .venv/bin/activate
# paragen-lite bench
#
# # TOMS on Flickr8k; and lesson 07's tables, with its rivals, for three seeds
# paragen-lite train toms --dataset data/flickr8k --profile paper --out runs/toms
# paragen-lite run 07 --dataset data/flickr8k --profile paper
#
# # RTT-GAN on the Stanford paragraphs, in its three settings
# paragen-lite train rtt-gan --dataset data/stanford --profile paper --out runs/fully
# paragen-lite train rtt-gan --dataset data/stanford --profile paper --out runs/semi \
#     --setting semi --captions data/coco
# paragen-lite train rtt-gan --dataset data/stanford --profile paper --out runs/semi-fully \
#     --setting semi+fully --captions data/coco
#
# # The first of those with the paper's own batch of 1; and on four GPUs
# paragen-lite train rtt-gan --dataset data/stanford --profile paper --out runs/one --batch-size 1
# torchrun --standalone --nproc-per-node 4 -m paragen_lite train rtt-gan \
#     --dataset data/stanford --profile paper --out runs/four --batch-size 256
# ```
#
# ## What to remember
#
# - Profile, change one thing, and profile again. Keep a plain reference, and test against it.
# - Speed is few, large products. Take out of the loop all that does not wait for the step before;
#   the backward pass gains too.
# - Measure against the machine's matrix-product rate, and count no padding.
# - A run resumes exactly only with its optimisers, its data order and its random state.
