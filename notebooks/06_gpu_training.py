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
# **The same model and the same gradients can take days, or hours. Where does the time go?**
#
# RTT-GAN was trained on one paragraph at a time. Our lessons train several such models while you
# make tea, and this one shows how. We start from the papers' recipe, measure it, and change one
# thing at a time, on *your* machine. Then come memory, precision, runs that survive a crash, and
# several GPUs. You need no GPU: what keeps a GPU busy keeps a processor busy too. This builds on
# the generator of lesson 04. Reading takes about an hour, and running about a minute.

# %% tags=["parameters"]
dataset = "scenes"  # or the path of a data set
profile = "lite"  # with a GPU, try "paper"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
from functools import partial

import pandas as pd
import torch

from paragen_lite.course.lesson import Lesson, expect, show_source
from paragen_lite.plots.charts import benchmark_chart, ladder_chart, padding_maps, rate_by_rows

# %%
from paragen_lite.benchmark.measuring import per_second
from paragen_lite.benchmark.report import SECONDS, machine_name
from paragen_lite.training.hardware import choose_hardware

lesson, hardware = Lesson(dataset, profile, seeds, figures), choose_hardware(wide=profile == "paper")
device, machine = hardware.device, machine_name(hardware.device)
weights = torch.randn(2048, 2048, device=device)  # as many as the paper's word RNN has


def multiply(batch):
    batch @ weights.T
    return 2 * len(batch) * weights.numel()  # a multiplication and an addition for each


batches = [torch.randn(2**power, 2048, device=device) for power in range(10)]
rates = {len(b): per_second(partial(multiply, b), device, SECONDS[profile] / 10) for b in batches}
lesson.show(rate_by_rows(rates, f"One matrix product (this run, {machine})"))

# %% [markdown]
# This chart is most of the lesson. Nearly all of our models' arithmetic is matrix products, and
# each bar is the same layer on a batch of another size. A GFLOP is a billion operations. With one
# row, the machine fetches four million weights from memory, uses each once, and spends its time
# waiting. With hundreds of rows, each fetched weight is used hundreds of times. The tallest bar is
# about all that this machine can do, its **matrix-product rate**. On a GPU the climb is longer
# still, as each call also has a fixed cost of some microseconds.
#
# So the aim is **few, large products, and none of them wasted**. We call the code that gets there
# the *tuned path*; it is what every lesson trains with. The title says what was measured: a GPU, if
# you have one. To see your processor instead, set `PARAGEN_LITE_DEVICE=cpu` before you start
# JupyterLab.
#
# > **We depart from the paper.** RTT-GAN's batch is 1. Our `paper` profile takes 64. So it makes
# > fewer and calmer updates, and may learn differently. Some later changes also affect *what is in*
# > a batch. But for a given batch, none changes the gradient by more than rounding.
#
# ## The slow version, and where its time goes
#
# Before making anything fast, write the slow version that is plainly right. We call it the
# *reference*, which in this lesson means code and not a text. It is the yardstick for speed, and
# the test of all that follows. Here is ours. `Picture` holds the planner's state, and makes a plan
# for each sentence. Lesson 04's `word_step` then returns a `step`, which is called once a word.
# `cost` is that lesson's fatigue.

# %%
from paragen_lite.benchmark import plain_generator

show_source(plain_generator.teacher_forced)

# %% [markdown]
# Time depends on the tensors' shapes, and not on what is in them. So we time made-up data with the
# shapes of the Stanford paragraphs: on average five sentences of twelve words, from a vocabulary of
# 4,500. Below, `case` makes such batches, and a model of this profile's sizes for photos. With
# `alike`, all sentences have the mean length. `feed` brings a batch to a device.
#
# Do not guess where the time goes. PyTorch's profiler times every operation, and we sort them into
# kinds. This is one paragraph, forward and backward, on the CPU:

# %%
from paragen_lite.benchmark.cases import RttTrain
from paragen_lite.benchmark.profiling import time_by_kind
from paragen_lite.training.feeding import feed

torch.manual_seed(0)
case, cpu = RttTrain(profile), torch.device("cpu")
generator = case.model().generator
(one,) = feed([lambda: case.data(1, 1, alike=True)[0]], cpu)


def learn(losses, batch):
    generator.zero_grad()
    sum(losses(generator, batch.regions, batch.paragraphs).values()).backward()


before = pd.Series(time_by_kind(partial(learn, plain_generator.losses, one)), name="the reference")
before.round(1).to_frame()


# %% [markdown]
# Look at the last row: that many products for one paragraph, nearly all of them from the far left
# of the first chart. And see how much time is not in products at all. *Around the operations* is
# autograd's own bookkeeping. We will meet the *adding* again.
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
# places that is padding. *Hint: `lengths.split(size)`.*

# %% tags=["exercise"]
def padding_share(lengths: torch.Tensor, size: int) -> float:
    ### BEGIN SOLUTION
    places = sum(len(batch) * batch.max() for batch in lengths.split(size))
    return float(1 - lengths.sum() / places)
    ### END SOLUTION


# %% tags=["check"]
mistakes = {
    "Pad each batch to its own longest, not to the longest of all.": 0.4,
    "The last batch has only one row.": 9 / 24,
    "That is the share of words.": 15 / 19,
}
expect(padding_share(torch.tensor([1, 3, 4, 2, 5]), 2), 4 / 19, "five sentences in twos", mistakes)

# %% [markdown]
# **Length buckets** put like with like. If we sorted the whole data set, every epoch would have the
# same batches. So we shuffle, take a *pool* of eight batches' worth, sort only that, and cut it up.

# %%
from paragen_lite.batches import MAX_WORDS, shuffled_batches
from paragen_lite.text import split_words

sentences = [s for example in lesson.data.split("train") for s in example.sentences]
lengths = torch.tensor([len(split_words(s)) for s in sentences]).clamp(1, MAX_WORDS)
pool = lengths[torch.randperm(len(lengths))[: 8 * 24]]
ways = {"as they come": torch.arange(len(pool)).split(24), "in buckets": shuffled_batches(pool, 24)}
words = {way: [torch.arange(pool[r].max()) < pool[r, None] for r in own] for way, own in ways.items()}
lesson.show(padding_maps(words, f"Eight batches of sentences ({lesson.label})"))
for way, own in words.items():
    padding = torch.cat([~batch.flatten() for batch in own])
    print(f"{way}: {padding.float().mean():.0%} is padding")

# %% [markdown]
# Each panel is a batch, and each line in it a sentence. Orange is work for nothing. Buckets suit
# TOMS, whose examples are single sentences. A *paragraph* has long and short sentences in it, so
# sorting paragraphs by their longest sentence leaves more padding, and we need further cures.
#
# **All sentences together.** With teacher forcing, no sentence waits for the words that the model
# would write in the one before. So we make all plans first, and give each sentence a row of its
# own. That is one loop over words in place of up to six, with five times the rows.
#
# **No logits for padding.** The output layer has a row for every word of the vocabulary, which
# makes it one of the largest products, and nothing in the loop needs its result. So we collect the
# hidden states, drop those of padding, and project the rest in one go.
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
# Before the loop, $W_s h^S$ is computed for every sentence, as `topic_gates`. Then `given` adds
# $W_x x_i$ (`from_word` is $W_x$, and `plan` says which sentence a word is in). `advance` is all
# that is left in the loop: `recall` multiplies by $W_r$, and `ask` gives the rest of `q`.
#
# It holds one more saving. With a row for each sentence, we would need a copy of the picture's
# phrases for each. So we group the queries by picture, in *seats* that are padded with zeros, and
# each picture's few queries meet its phrases in one product.

# %%
from paragen_lite.rtt_gan.word_rnn import WordSteps

show_source(WordSteps.given, WordSteps.advance)


# %% [markdown]
# The loop that calls `advance` sorts the sentences with the longest first, and cuts those that have
# ended off the bottom. So the LSTM never steps on padding.
#
# ## Gradients at the end
#
# The backward pass has a loop too. Write a layer as $y = x W$, now with a row of $x$ for each
# sentence. The gradient of $W$ is $x^\top g$, where $g$ is the gradient of $y$. If a loop uses $W$
# at each word $i$, autograd computes
#
# $$\frac{\partial \mathcal{L}}{\partial W} = \sum_i x_i^\top g_i$$
#
# term by term. Each term is as large as $W$ itself, and must be written to memory, read again, and
# added. That was much of the *adding* in the profiler's table.
#
# ### Exercise 2 · One product for all steps (5 minutes)
#
# `xs` and `gs` have a tensor for each step, with a row for each sentence that is still going.
# Return the sum above with a single `@`, and no loop. *Hint: $x^\top g$ already sums over the rows
# of $x$ and $g$.*

# %% tags=["exercise"]
def weight_gradient(xs: list[torch.Tensor], gs: list[torch.Tensor]) -> torch.Tensor:
    ### BEGIN SOLUTION
    return torch.cat(xs).T @ torch.cat(gs)
    ### END SOLUTION


# %% tags=["check"]
xs = [torch.tensor([[1.0, 0.0], [0.0, 1.0]]), torch.tensor([[1.0, 2.0]])]
gs = [torch.tensor([[1.0, 2.0], [3.0, 4.0]]), torch.tensor([[10.0, 0.0]])]
mistakes = {
    "That is its transpose: W has a row for each input.": [[11, 23], [2, 4]],
    "Use every step.": [[1, 2], [3, 4]],
}
expect(weight_gradient(xs, gs), [[11, 2], [23, 4]], "a step of two rows, then one of one", mistakes)

# %% [markdown]
# PyTorch's own `nn.LSTM` can do this inside, which is one reason to use it where we can, as TOMS
# does. With attention in the loop we cannot, so the package has `times`, and `stepwise`, an LSTM
# cell built on it. Going forward, `times` is a plain product. Going backward, each step passes the
# gradient on to its input as usual, but for the matrix it only leaves a note. When all steps are
# through, one product settles the notes. In the code, find `uses.append`, which is the note, and
# `torch.cat`, which is your exercise. The rest is housekeeping.

# %% tags=["reveals-solution"]
from paragen_lite.rtt_gan.recurrence import AllSteps, OneStep

show_source(OneStep.backward, AllSteps.backward)

# %% [markdown]
# ## Is it still the same model?
#
# A fast wrong gradient is worth nothing, and a model will often train with one, only worse. So we
# compare. The tuned path takes a padded batch of four paragraphs, and the reference takes them one
# by one. `eval()` turns dropout off, as the two would draw different masks.

# %%
from paragen_lite.benchmark.ladder import tuned

(four,) = feed([lambda: case.data(1, 4, alike=False)[0]], cpu)
generator.eval()
fast = sum(tuned(generator, four.regions, four.paragraphs).values())
alone = [(four.regions[n : n + 1], p[None, p[:, 0] > 0]) for n, p in enumerate(four.paragraphs)]
slow = sum(sum(plain_generator.losses(generator, *own).values()) for own in alone) / 4
ours, plain = (torch.autograd.grad(loss, list(generator.parameters())) for loss in (fast, slow))
ours, plain = (torch.cat([part.flatten() for part in parts]) for parts in (ours, plain))
print(f"losses: {fast.item():.3f} and {slow.item():.3f}")
print(f"{len(ours):,} gradients differ by {(ours - plain).norm() / plain.norm():.0e} of their size")

# %% [markdown]
# float32 keeps about seven digits, so a difference near 1e-7 is rounding: the same numbers, added
# in another order. The package's tests make this comparison for TOMS, the critics and beam search
# too.
#
# ## The ladder
#
# Three changes remain, and they leave the model alone.
#
# - A **fused optimiser** updates each weight in one pass over memory, where a plain one makes a
#   pass for each term of its formula.
# - **Freed memory is kept.** On Linux, a large tensor goes back to the operating system when it is
#   freed, and must be wiped before the next step can have it. We ask the allocator to hold on to
#   it. PyTorch does so by itself on a GPU.
# - **Mixed precision**, which has a section below. It is timed only where it is used.
#
# Now we climb from the reference to the tuned path. Each *rung* adds one change, keeps all the
# changes above it, and is timed on whole training steps.

# %%
from paragen_lite.benchmark.ladder import climb

ladder = pd.DataFrame(climb(profile, hardware).items(), columns=["rung", "per_s"])
title = f"RTT-GAN's generator, {profile} sizes (this run, {machine})"
lesson.save(ladder, "speed_ladder", scenes_only=True)
lesson.show(ladder_chart(ladder, title), "speed_ladder", scenes_only=True)
gains = (ladder["per_s"] / ladder["per_s"].shift()).set_axis(ladder["rung"])
print(f"In all, {gains.prod():.0f} times as fast. The largest step: {gains.idxmax()}.")

# %% [markdown]
# Each label has the speed, and the gain over the rung above. These are short timings, so a gain
# within a tenth of 1 may be noise; run the cell again to see. A rung can also go *down*. *Gradients
# at the end*, and the rungs below it, save passes over the weights. That pays at the paper's sizes,
# and at ours may not be worth its own bookkeeping. A GPU differs again, as it minds the number of
# calls more than their size.
#
# Then profile again, since the next bottleneck is never where the last one was. The tuned column is
# a batch's total, divided by its size:

# %%
(full,) = feed([lambda: case.data(1, case.batch_size, alike=False)[0]], cpu)
generator.train()
after = pd.Series(time_by_kind(partial(learn, tuned, full)), name="tuned") / case.batch_size
pd.concat([before, after], axis=1).round(1)


# %% [markdown]
# Compare the products with the rest. The wider the layers, the larger their share, and once they
# take most of the time, only less arithmetic can help. At `lite` sizes much still goes to the small
# operations between them, which `torch.compile` can fuse. Our shapes change with every batch and
# every step, and on our processor it did not pay; `docs/speed.md` has the trial.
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
# separate calls would give. The generator's own step then uses a part of it again, where the
# reference writes a sixth time. To keep it for the *next* batch would not be sound, since by then
# the generator has moved.
#
# ## Memory
#
# A training step holds two kinds of thing. One kind grows with the model: its weights, their
# gradients, and the optimiser's two running means for each. The other grows with the batch: the
# **activations**, which the forward pass keeps for the backward pass. We can weigh those as
# autograd stores them.

# %%
def kept_megabytes(batch):
    kept, own = {}, {w.untyped_storage().data_ptr() for w in generator.parameters()}

    def weigh(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(weigh, lambda tensor: tensor):
        tuned(generator, batch.regions, batch.paragraphs)
    return sum(storage.nbytes() for place, storage in kept.items() if place not in own) / 1e6


count = sum(weight.numel() for weight in generator.parameters())
print(f"{count:,} weights, with gradients and Adam's state: {4 * 4 * count / 1e6:.1f} MB")
for batch in (four, full):
    print(f"activations for {len(batch.paragraphs)} paragraphs: {kept_megabytes(batch):.1f} MB")

# %% [markdown]
# When memory runs out, the batch is what you can shrink, and `paragen-lite train` then suggests a
# smaller `--batch-size`. The data set is in neither line. Features stay in lesson 01's store on
# disk, and a batch reads only its own. For a GPU, a second thread reads the next batches meanwhile,
# into **pinned** memory, from which the GPU can fetch them while it computes.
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
# batches, the state of the random numbers, and the best epoch so far. `fit` saves all that after
# each epoch, and once a minute. Here is a small task with dropout, whose power fails at a step of
# our choice:

# %%
from paragen_lite.training.learner import Objective
from paragen_lite.training.loop import Task, fit
from paragen_lite.training.settings import TrainSettings

points, settings = torch.randn(40, 3), TrainSettings(epochs=3, batch_size=8, learning_rate=0.05)
error = Objective("a line", lambda model, x: {"error": (model(x) - x[:, :1]).square().mean()})


def task(fails_at=None):
    def load(rows, step):
        if step == fails_at:
            raise InterruptedError(f"The power failed at step {step}.")
        return points[rows]

    build = lambda: torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(3, 1))  # noqa: E731
    return Task(error, build, torch.ones(len(points)), load, validate=lambda model: 0.0)


# %%
from pathlib import Path
from tempfile import TemporaryDirectory

from paragen_lite import UserError
from paragen_lite.training.progress import Progress

with TemporaryDirectory() as folder:
    progress = Progress(Path(folder, "progress.safetensors"))
    for attempt, seed in ((task(fails_at=12), 0), (task(), 1)):
        try:
            fit(attempt, settings, seed, progress=progress)
        except (InterruptedError, UserError) as stop:
            print(str(stop).replace(folder, "The folder"))
    resumed, _ = fit(task(), settings, 0, progress=progress)
unbroken, _ = fit(task(), settings, 0)
print("The same weights, bit for bit:", torch.equal(resumed[1].weight, unbroken[1].weight))


# %% [markdown]
# The second attempt had another seed, and was refused: half of one run and half of another is a
# result that no one could repeat. The third went on from the end of the second epoch. A kill can
# also come in the middle of a save. So we write under a scratch name, and rename the file only when
# it is whole, which the operating system does in one move.
#
# ## Several GPUs
#
# `torchrun` starts one process for each GPU, and each holds a copy of the model. A batch is dealt
# out among them, each computes the gradient of the mean loss on its own share, and PyTorch's
# **DistributedDataParallel** (DDP) gives every process the plain mean of those gradients. All then
# take the same step, so the copies stay alike. Hugging Face's Accelerate sets this up for us.
#
# ### Exercise 3 · A mean of means (10 minutes)
#
# With five examples and two processes, the shares are three and two, and the mean of two means is
# not the mean of five. Each process can mend that by multiplying its loss by a weight. Given the
# sizes of the shares, return the weights. A share may be empty. *Hint: write out what one example
# counts for in the end.*

# %% tags=["exercise"]
def loss_weights(sizes: list[int]) -> list[float]:
    ### BEGIN SOLUTION
    return [len(sizes) * size / sum(sizes) for size in sizes]
    ### END SOLUTION


# %% tags=["check"]
mistakes = {"DDP divides by the number of processes; undo that.": [0.6, 0.4]}
expect(loss_weights([3, 2]), [1.2, 0.8], "shares of three and two", mistakes)
expect(loss_weights([1, 1, 0]), [1.5, 1.5, 0], "two examples for three processes")

# %% tags=["reveals-solution"]
from paragen_lite.training.team import Team

show_source(Team.share)

# %% [markdown]
# A process with nothing to do must still take the step, or the others would wait for its gradient
# for ever. Most faults of distributed training are of that kind. A GAN has two optimisers that take
# turns, so the generator and the critics each get a DDP wrapper of their own. In validation each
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
lesson.show(
    benchmark_chart(speed, "The {profile} sizes (committed run, {machine})".format(**speed.iloc[0]))
)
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
# # TOMS on Flickr8k: its Table 1, with NIC, for three seeds
# paragen-lite run 03 --dataset data/flickr8k --profile paper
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
# - Speed is few, large products. Take out of the loop all that does not wait for the step before,
#   in the backward pass too.
# - Measure against the machine's matrix-product rate, and count no padding.
# - A run resumes exactly only with its optimisers, its data order and its random state.
