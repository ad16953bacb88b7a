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
# # 09 · Beyond the papers: a rule and a reward
#
# **A year after RTT-GAN, a plainer model scored half as much again. What did it do?**
#
# On the Stanford paragraphs, both of our papers reach a CIDEr of about 20.
# [Melas-Kyriazi, Rush and Han (2018)](https://aclanthology.org/D18-1084/) reached 30, with two
# ideas that are no part of a network at all: forbid repeats, and train on the score itself. You
# will write both, try them on the generator that you trained, and find out what each one costs.
#
# This builds on CIDEr from lesson 00, and on the generator of lesson 04. Allow 90 minutes with the
# exercises; running takes under two. New terms are in the [glossary](../docs/glossary.md).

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

# %% tags=["imports"]
import copy
import math
from collections.abc import Callable

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import trange

from paragen_lite import constraints, decoding, load_captioner
from paragen_lite.course import photos, scores
from paragen_lite.course.kept import kept_generator
from paragen_lite.course.lesson import Lesson
from paragen_lite.course.loaders import ParagraphData
from paragen_lite.experiments.tables import paper_numbers
from paragen_lite.metrics.cider import Cider
from paragen_lite.plots import pictures
from paragen_lite.plots import scores as score_plots

# %%
lesson = Lesson(dataset, profile, seeds, figures)
figure = score_plots.published_scores(paper_numbers("beyond"))
alt = "Bars: blocking with self-critical training passes people in CIDEr, but not in METEOR."
lesson.show(figure, "beyond_published", alt=alt, scenes_only=True)

# %% [markdown]
# These are published figures, and not ours. The newcomer passes *people* in CIDEr, while its METEOR
# is below both of our papers'. So a higher CIDEr need not be a better paragraph. Keep that in mind.
#
# ## Where we start
#
# `kept_generator` gives us lesson 04's `Generator`, with the weights that you trained there. (If
# you skipped that lesson, it trains them now.) We let it describe the validation pictures, and pick
# the two paragraphs that repeat the most **trigrams**, or runs of three words. On scenes, a
# sentence is red, and counts as false, if any fact in it is false or if it is outside the scenes'
# grammar, which is all that the checker can read.

# %%
data, val = ParagraphData(lesson.inputs), lesson.inputs.split("val")[:200]
label = lesson.label + ", joined captions" * lesson.inputs.joined
generator, seen = kept_generator(data).eval(), data.inputs(val)


def repeats(sentences):
    words = [sentence.lower().rstrip(".").split() for sentence in sentences]
    runs = [tuple(own[at : at + 3]) for own in words for at in range(len(own) - 2)]
    return len(runs) - len(set(runs))


def side_by_side(versions, numbers):
    """These validation pictures, each with every version of its paragraph."""
    rows = []
    for n in numbers:
        lines = []
        for name, texts in versions.items():
            lines += [pictures.heading(name), pictures.checked(texts[n], val[n])]
        rows.append((val[n].picture(), lines))
    return pictures.gallery(rows)


plain = data.spell(generator.write(seen, max_sentences=data.max_sentences))
worst = sorted(range(len(val)), key=lambda n: -repeats(plain[n]))[:2]
alt = "Two pictures, each with a paragraph that uses the same words again and again."
lesson.show(side_by_side({"Both attentions": plain}, worst), alt=alt)

# %% [markdown]
# The model falls back on the same few words. Beam search looks for the likeliest sentence, and
# what was likeliest a moment ago often still is.
#
# ## The rule: trigram blocking
#
# The bluntest cure is to forbid it. With **trigram blocking**, the model may not write a word that
# would finish a trigram which the paragraph already has. If the last two words are $a$ and $b$:
#
# $$\text{logit}(c) = -\infty \quad \text{for each } c \text{ such that } a\ b\ c \text{ was said before}$$
#
# The softmax then shares that word's probability among the others. No weight changes, so there is
# nothing to train.
#
# > **We depart from Melas-Kyriazi et al.,** who take a penalty off such a word's score. Our ban is
# > an infinite penalty, and so has no size to tune.
#
# These names are lesson 04's. A sentence is `START`, its words, `END`, and perhaps padding.

# %% tags=["core"]
PAD, START, END, UNKNOWN = range(4)
State = tuple[Tensor, ...]
Step = Callable[[Int[Tensor, "rows"], State], tuple[Float[Tensor, "rows vocabulary"], State]]
Paragraphs = Int[Tensor, "batch sentences steps"]


# %% [markdown]
# ### Exercise 1 · Which words are blocked? (10 minutes)
#
# `said` is a list of all the tokens of a paragraph so far, with their markers. It may have any
# length, even 0. Return the `set` of the words that may not come next.
#
# A trigram is three tokens that stand side by side in `said`, of which none is `PAD`, `START` or
# `END`. So no trigram reaches from one sentence into the next, and a sentence can always end. The
# cell after each exercise checks it. If it is blank or wrong, the lesson goes on with ours.
#
# *Hint: `zip(said, said[1:], said[2:])` gives every run of three tokens. The same two words may
# have come more than once, each time with another word after them.*

# %% tags=["exercise"]
def blocked_words(said: list[int]) -> set[int]:
    """The words that would finish a run of three words which `said` already has."""
    ### BEGIN SOLUTION
    runs = zip(said, said[1:], said[2:], strict=False)
    return {c for a, b, c in runs if [a, b] == said[-2:] and min(a, b, c) > END}
    ### END SOLUTION


# %% tags=["check"]
lesson.check("blocked_words", globals())

# %%
tiny_words = "<pad> <start> <end> <unknown> a dog car is on the left right".split()
before = "<start> a dog is on the left <end> <start>"
for so_far in ("a", "a dog", "a car is", "a car is on", "a car on the"):
    tokens = [tiny_words.index(word) for word in f"{before} {so_far}".split()]
    print(f"{so_far + ' ...':16} blocked:", [tiny_words[word] for word in blocked_words(tokens)])


# %% [markdown]
# After "A dog is on the left", a new sentence may begin with "A dog", but not go on with "is". And
# nothing else can be "on the left" now, *even if it is there*. The rule knows words, and not facts.
#
# ## A rule for any decoder
#
# Lesson 03's beam search knows a model only by its `step`, which takes each row's last word and a
# state, and returns logits and the new state. So we need change neither the model nor the search.
# We **wrap** `step` in a new function of the same kind, which calls it and then bans some words.
#
# The wrapper must remember what each row has said. But a search copies its good rows and drops its
# bad ones, so a list of our own would soon belong to the wrong rows. We put `said` *into the
# state*, as its last tensor. Then the search moves it along with the rest.
#
# ### Exercise 2 · Wrapping a step (15 minutes)
#
# Finish `blocked_step`. `inner` is the model's own state, and `said` has the shape (rows, tokens).
#
# 1. Add `words` to `said`, as a new last column.
# 2. Call the model's `step` on `words` and `inner`.
# 3. In each row of its logits, set that row's `blocked_words` to `-torch.inf`.
#
# Return the logits, and the new state: one flat tuple of the new `inner`'s tensors, and then
# `said`.
#
# *Hint: a loop over `said.tolist()` is fast enough. A tensor takes a list as an index, but no set.*

# %% tags=["exercise"]
def block_trigrams(
    step: Step, state: State, earlier: Int[Tensor, "rows tokens"]
) -> tuple[Step, State]:
    """The same decoder, but it cannot repeat a trigram. `earlier` holds the sentences before."""

    def blocked_step(words: Int[Tensor, "rows"], state: State) -> tuple[Tensor, State]:
        inner, said = state[:-1], state[-1]
        ### BEGIN SOLUTION
        said = torch.cat([said, words[:, None]], 1)
        logits, inner = step(words, inner)
        bans = torch.zeros_like(logits)
        for row, tokens in enumerate(said.tolist()):
            bans[row, list(blocked_words(tokens))] = -torch.inf
        return logits + bans, (*inner, said)
        ### END SOLUTION

    return blocked_step, (*state, earlier)


# %% tags=["check"]
lesson.check("block_trigrams", globals())


# %% [markdown]
# The generator's `write` takes a `search`, and calls it once for each sentence, with the word RNN's
# `step`, its first state, and the tokens of the earlier sentences. That is where the wrapper goes.
# The package has the same rule without a Python loop, so we can compare the two.

# %%
def describe(model, regions, rule=None):
    """Writes with lesson 04's beam of two, under a `rule` if one is given."""

    def search(step, state, earlier):
        if rule:
            step, state = rule(step, state, earlier)
        return decoding.best_sentence(step, state, decoding.BeamConfig(width=2))

    return data.spell(model.write(regions, search, max_sentences=data.max_sentences))


blocked = describe(generator, seen, block_trigrams)
by_package = describe(generator, seen, constraints.without_repeated_trigrams)
print("The same paragraphs as with the package's rule:", blocked == by_package)
print("Repeated trigrams:", sum(map(repeats, plain)), "before, and", sum(map(repeats, blocked)), "now")
figure = side_by_side({"Both attentions": plain, "Both attentions + blocking": blocked}, worst)
lesson.show(figure, alt="The same two pictures. With blocking, no run of three words comes twice.")

# %% [markdown]
# The repeats are gone, as they must be. In their place stands the model's *second* choice. That
# may be another way to say the same thing, but it may also be false, or bad English. We will count
# the damage at the end.
#
# ## The reward: training on the score
#
# Teacher forcing has two flaws. The model always goes on from *true* words, and so never meets its
# own mistakes until it is used: that is **exposure bias**. And it learns to predict the next token,
# while we judge it by the CIDEr of a whole paragraph. One change mends both: let it write, and
# learn from the score.
#
# This is reinforcement learning. The model is now a **policy** $p$, which draws a paragraph $y$ at
# random, token by token. The **reward** $r(y)$ is that paragraph's CIDEr. We want a high *expected*
# reward:
#
# $$J = \sum_y p(y)\, r(y)$$
#
# CIDEr has no gradient, and it needs none. Only $p$ depends on the weights, and
# $\nabla p = p \, \nabla \log p$. So
#
# $$\nabla J = \sum_y p(y)\, r(y)\, \nabla \log p(y)$$
#
# This is the **policy gradient**. It is a mean over drawn paragraphs, so a few draws estimate it.
# That method is lesson 05's **REINFORCE**: draw a text, and take an ordinary training step on it,
# weighted by its reward. For $-\log p(y)$ is just our usual loss, with the drawn text as its
# target.
#
# But CIDEr is never negative, so *every* drawn text is pushed up, and the good ones only a little
# more. The cure is to subtract a number $b$ from each reward, the **baseline** (not a rival model
# here). That leaves the mean as it is, since
# $\sum_y p(y)\, b\, \nabla \log p(y) = b\, \nabla \sum_y p(y) = b \, \nabla 1 = 0$. Here is a model
# that has only three texts to choose from:

# %%
p, r = torch.tensor([0.5, 0.3, 0.2]), torch.tensor([1.0, 1.2, 0.7])
slopes = torch.eye(3) - p  # row y: the gradient of log p(y) with respect to the three logits
for name, b in (("no baseline", 0.0), ("the likeliest text's reward", r[0])):
    estimates = (r - b)[:, None] * slopes  # one for each text that might be drawn
    mean = p @ estimates
    noise = (p @ (estimates - mean).square()).sum().sqrt()
    print(f"{name:28} mean {mean.numpy().round(2) + 0}, noise {noise:.2f}")


# %% [markdown]
# The mean is the true gradient: it raises the second text, which earns most, and lowers the third.
# The noise is how far one draw's estimate typically lies from it. The baseline keeps the mean, and
# removes most of the noise.
#
# ## How likely was this paragraph?
#
# So we need $\log p(y)$, with its gradient. Our generator makes two kinds of choice. It draws each
# token from the softmax of its logits. And after each sentence, it draws STOP with the probability
# $\sigma(\text{stop}_t)$, where $\sigma$ is the sigmoid. For a paragraph of $T$ sentences:
#
# $$\log p(y) = \sum_{t,\,i} \log P(w_{t,i}) \;+\; \sum_{t<T} \log \big(1 - \sigma(\text{stop}_t)\big) \;+\; \log \sigma(\text{stop}_T)$$
#
# With the STOP terms, the reward can also teach a paragraph's *length*. There is one exception.
# After sentence number `max_sentences`, the paragraph ends whatever the model wants. That was no
# choice, so such a paragraph has no last term.
#
# We draw without a gradient. Then we hand the drawn paragraphs back to the generator as if they
# were true ones, and teacher forcing gives us all their logits in one pass.
#
# ### Exercise 3 · The log-probability of a drawn paragraph (20 minutes)
#
# Return $\log p(y)$, with one number for each paragraph. The inputs are as in lesson 04's losses:
#
# - The targets are each sentence without its `START`. `logits` has one row for each target that is
#   not `PAD`, in reading order: paragraph by paragraph, and sentence by sentence. `END` counts.
# - `stop` has a logit for each place of a sentence. A sentence is there if its first token is not
#   `PAD`, and the other places add nothing. The batch may have fewer places than `max_sentences`.
#
# *Hint: `(targets != PAD).nonzero()[:, 0]` says which paragraph each row of `logits` belongs to,
# and `index_add` sums by such an index. $\log(1 - \sigma(x))$ is `F.logsigmoid(-x)`.*

# %% tags=["exercise"]
def drawn_log_probability(
    logits: Float[Tensor, "tokens vocabulary"],
    stop: Float[Tensor, "batch sentences"],
    paragraphs: Paragraphs,
    max_sentences: int,
) -> Float[Tensor, "batch"]:
    """For each paragraph, the log-probability of drawing its tokens and its STOPs."""
    ### BEGIN SOLUTION
    targets = paragraphs[..., 1:]
    owner = (targets != PAD).nonzero()[:, 0]
    log_tokens = -F.cross_entropy(logits, targets[targets != PAD], reduction="none")
    of_tokens = logits.new_zeros(len(paragraphs)).index_add(0, owner, log_tokens)

    number = torch.arange(1, paragraphs.size(1) + 1)
    count = (paragraphs[..., 0] != PAD).sum(1, keepdim=True)
    log_stops = F.logsigmoid(torch.where(number == count, stop, -stop))
    was_drawn = (number <= count) & (number < max_sentences)
    return of_tokens + (log_stops * was_drawn).sum(1)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("drawn_log_probability", globals())

# %%
tiny_paragraphs = torch.tensor([
    [[1, 4, 5, 6, 2], [1, 7, 2, 0, 0]],
    [[1, 8, 9, 2, 0], [0, 0, 0, 0, 0]],
])
print(drawn_log_probability(torch.zeros(9, 10), torch.zeros(2, 2), tiny_paragraphs, 6))
print(f"by hand: {math.log(0.1**6 * 0.5**2):.4f} and {math.log(0.1**3 * 0.5):.4f}")


# %% [markdown]
# With all logits at 0, each of 10 tokens has a chance of 0.1, and STOP is the toss of a coin. The
# first paragraph took six tokens and two tosses, and the second took three and one.
#
# ## The model as its own critic
#
# Which baseline? Some pictures are easier than others, so each should have its own.
# **Self-critical** training ([Rennie et al., 2017](https://arxiv.org/abs/1612.00563)) uses the
# reward of the model's *greedy* paragraph $\hat y$, which takes the likeliest token at every step:
#
# $$\mathcal{L} = -\big(r(y) - r(\hat y)\big)\, \log p(y)$$
#
# The bracket is the draw's **advantage**. A drawn paragraph grows likelier only if it beats what
# the model would have said anyway. Unlike lesson 05's critics, this needs no second network.
#
# ### Exercise 4 · The self-critical loss (5 minutes)
#
# Each picture has several drawn paragraphs, the `samples`, and one greedy one. Return the mean of
# $\mathcal{L}$ over all the drawn paragraphs of the batch, as a tensor with no axes.
#
# *Hint: `greedy_reward` has the shape (batch, 1), so it broadcasts over the samples.*

# %% tags=["exercise"]
def self_critical_loss(
    log_probability: Float[Tensor, "batch samples"],
    reward: Float[Tensor, "batch samples"],
    greedy_reward: Float[Tensor, "batch 1"],
) -> Float[Tensor, ""]:
    """Makes a sampled text likelier if it beats the model's own greedy one, and rarer if not."""
    ### BEGIN SOLUTION
    return -((reward - greedy_reward) * log_probability).mean()
    ### END SOLUTION


# %% tags=["check"]
lesson.check("self_critical_loss", globals())

# %%
log_p = torch.tensor([[-2.0, -6.0, -4.0]], requires_grad=True)
self_critical_loss(log_p, torch.tensor([[1.6, 0.7, 1.0]]), torch.tensor([[1.0]])).backward()
print("a step moves each log p along", -log_p.grad + 0)

# %% [markdown]
# The draw that beat the greedy reward of 1.0 goes up, the worse one goes down, and the tie is left
# alone.
#
# ## Drawing and scoring
#
# Now for the real generator. `draw` gives `write` a search and a STOP that choose at random.
# `rewards` uses lesson 00's CIDEr, against each picture's references. It counts the rarity of
# n-grams once, on the training split, so that a reward does not depend on its batch.

# %%
train = lesson.inputs.split("train")
cider = Cider([example.paragraphs for example in train])


def draw(model, regions):
    def search(step, state, earlier):
        uniform = torch.rand(len(earlier), 31)  # a random number for up to 30 words, and for END
        return decoding.sample(step, state, uniform)

    def is_last(plan, so_far):
        return torch.rand_like(plan.stop) < plan.stop.sigmoid()

    return model.write(regions, search, is_last, data.max_sentences)


def greedy(model, regions):
    def search(step, state, earlier):
        return decoding.greedy(step, state)

    return model.write(regions, search, max_sentences=data.max_sentences)


def rewards(numbers, paragraphs):
    """The CIDEr of each paragraph. `numbers` says which training picture it is about."""
    texts = map(data.vocabulary.spell, paragraphs.flatten(1).tolist())
    return torch.tensor([cider(n, text) for n, text in zip(numbers.tolist(), texts, strict=True)])


torch.manual_seed(0)
first = data.inputs(train[:1])
tried = {"Greedy": greedy(generator, first)} | {f"Draw {n}": draw(generator, first) for n in (1, 2, 3)}
lines = [pictures.heading("Reference"), train[0].paragraphs[0]]
for name, paragraph in tried.items():
    lines += [pictures.heading(f"{name}: reward {rewards(torch.tensor([0]), paragraph).item():.2f}")]
    lines += [pictures.checked(data.spell(paragraph)[0], train[0])]
alt = "A training picture with its reference, a greedy paragraph and three drawn ones, and their rewards."
lesson.show(pictures.gallery([(train[0].picture(), lines)]), alt=alt)

# %% [markdown]
# Different draws can earn different rewards, and that is all that the model learns from. It
# gets one number for a whole paragraph, and is never told *which* word earned it. Nor does the
# reward know what is red. It pays for runs of words that the reference has too.
#
# ## Fine-tuning
#
# An untrained model's draws would earn almost nothing, and so teach nothing. Self-critical training
# is therefore a last stage. We go on from a copy of lesson 04's model, at a far lower learning
# rate. The rate and the number of steps were chosen on the validation scenes.
#
# > **We depart from Melas-Kyriazi et al.** again. They train a flat captioner, and apply their
# > penalty during this stage too. We keep the two ideas apart, to see what each one does.

# %%
steps, every = (2, 1) if profile == "smoke" else (150, 25)  # we validate after `every` steps
batch, samples = min(16, len(train)), 4
rate = 3e-4 if lesson.data.drawn else 1e-4
never_drawn = torch.tensor([PAD, START, UNKNOWN])  # `sample` bans them, so log p must do so too


def validate(model):
    table = scores.compare({"model": describe(model, seen)}, val)
    return table.set_index("metric").at["CIDEr", "value"]


lesson.whose_code()
torch.manual_seed(0)  # try others
tuned = copy.deepcopy(generator).eval()  # no dropout: the model that draws is the one that learns
optimizer = torch.optim.Adam(tuned.parameters(), rate)
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda done: 1 - done / steps)
log = [{"step": 0, "validation": validate(tuned)}]

for number in trange(1, steps + 1, desc="steps"):
    chosen = torch.randperm(len(train))[:batch]
    regions = data.inputs([train[n] for n in chosen])
    copies = torch.arange(batch).repeat_interleave(samples)  # 0, 0, 0, 0, 1, 1, 1, 1, ...

    # Draw, and reward. The greedy paragraphs give the baseline.
    drawn = draw(tuned, regions.select(copies))
    reward = rewards(chosen[copies], drawn).view(batch, samples)
    baseline = rewards(chosen, greedy(tuned, regions)).view(batch, 1)

    # The loss. Only this pass has a gradient.
    logits, plans = tuned(regions.select(copies), drawn)
    logits = logits.index_fill(1, never_drawn, -1e4)
    log_p = drawn_log_probability(logits, plans.stop, drawn, data.max_sentences)
    loss = self_critical_loss(log_p.view(batch, samples), reward, baseline)

    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(tuned.parameters(), 10)
    optimizer.step()
    schedule.step()

    log.append({"step": every * math.ceil(number / every)})  # we plot means of `every` steps
    log[-1] |= {"greedy_reward": 100 * baseline.mean().item(), "drawn_reward": 100 * reward.mean().item()}
    if number % every == 0:
        log[-1]["validation"] = validate(tuned)

# %%
history = pd.DataFrame(log).groupby("step")[["greedy_reward", "drawn_reward", "validation"]].mean()
lesson.save(history.reset_index(), "self_critical_training")
figure, (left, right) = plt.subplots(1, 2, figsize=(8.5, 2.9), sharex=True)
earned = history[["greedy_reward", "drawn_reward"]].set_axis(["greedy", "drawn"], axis=1)
sns.lineplot(earned, palette=["0.55", "0.15"], marker="o", ax=left)
sns.lineplot(history["validation"], color="0.15", marker="o", ax=right)
left.set(title="Training pictures", ylabel="mean reward × 100")
right.set(title="Validation pictures, by beam search", ylabel="CIDEr × 100")
figure.suptitle(f"Self-critical training ({label})")
alt = "Greedy paragraphs earn more than drawn ones. Both drift up, and validation CIDEr rises."
lesson.show(figure, "self_critical_training", alt=alt)

# %% [markdown]
# We plot rewards, because this loss tells us nothing: it is 0 whenever the draws tie with the
# greedy paragraph, however bad they all are. The drawn paragraphs earn less than the greedy ones,
# since a draw takes risks. On scenes, both lines drift upwards, but they wobble, for each point has
# other pictures. The right panel is the evidence that counts. It always has the same pictures,
# which were never rewarded, and their CIDEr ends clearly higher than it began.
#
# ## What it writes now
#
# These are the first validation pictures, not a selection.

# %%
versions = {"Both attentions": plain, "Both attentions + self-critical": describe(tuned, seen)}
alt = "Three pictures, each with its paragraph before and after self-critical training."
figure = side_by_side(versions, range(len(val[:3])))
lesson.show(figure, "self_critical_examples", alt=alt, scenes_only=True)

# %% [markdown]
# Many sentences are worded anew, and the paragraphs are still fluent. They also still have false
# sentences. A few examples cannot tell us which model is better, so we count.
#
# ## What does each one cost?
#
# Here are both models, each without the rule and with it. This is our one look at the test split.
# The table has each row's *paired* difference from the plain model, with its 95% confidence
# interval. `repetition` is the share of a paragraph's trigrams that it has used before.

# %%
test = lesson.inputs.split("test")
unseen = data.inputs(test)
written = {
    "Both attentions": describe(generator, unseen),
    "Both attentions + blocking": describe(generator, unseen, block_trigrams),
    "Both attentions + self-critical": describe(tuned, unseen),
    "Both attentions + both": describe(tuned, unseen, block_trigrams),
}
summary = scores.compare(written, test)
lesson.save(summary, "self_critical_intervals")
shown = ["CIDEr", "true_sentences", "repetition"]
figure = score_plots.score_rows(summary, shown, f"A rule and a reward, test split ({label})")
alt = "Bars: the reward raises CIDEr. Blocking ends repetition, and lowers the share of true sentences."
lesson.show(figure, "self_critical", alt=alt)

changes = summary[summary["model"].str.contains(" minus ") & summary["metric"].isin(shown)]
changes = changes.assign(
    change=changes["model"].str.extract(r"(\+ \S+)")[0],
    text=[f"{row.value:+.1f} ({row.low:+.1f} to {row.high:+.1f})" for row in changes.itertuples()],
)
changes.pivot_table("text", "change", "metric", aggfunc="first", sort=False)

# %% [markdown]
# On scenes, we can conclude three things.
#
# - **Blocking costs truth.** It ends repetition, but more sentences are red, and CIDEr hardly
#   moves. This model had little repetition to lose. And some of it was right: two things can both
#   be "on the left", and the rule makes the model say something else of the second.
# - **The reward raises CIDEr, and repeats no less:** a little more, in fact. Truth does not suffer,
#   and in most runs it gains: every reference here is true, so a true sentence tends to earn more.
#   But only the checker can tell us that. CIDEr can no longer vouch for a model that was trained to
#   please it. That, and a second stage of training, is the reward's price.
# - **Both together** keep the higher CIDEr and have no repeats, but they pay blocking's price. Had
#   we looked at CIDEr and repetition only, we would have called this the best model. It says more
#   false things than the one that we started from.
#
# ## On real photos
#
# A model that learns from people's paragraphs repeats far more than ours does on scenes. Here is
# the RTT-GAN that the package ships, without the rule and with it. It usually also leaves out a
# sentence whose nouns the photo does not bear out. We turn that off, to see the rule alone.

# %%
if found := photos.sample_regions():
    shipped, cat, lines = load_captioner("rtt-gan"), photos.SAMPLES[-1], []
    for name, block in (("Without blocking", False), ("With blocking", True)):
        (sentences,) = shipped.with_writing(block_trigrams=block, evidence=None).write(found, [cat])
        lines += [pictures.heading(name), " ".join(sentences)]
    alt = "A cat's face. Without blocking the text repeats, and with it, it invents."
    lesson.show(pictures.gallery([(cat.picture(), lines)]), alt=alt)
    print(photos.CREDITS)

# %% [markdown]
# Without the rule, its second sentence says the first again. With the rule, it must say something
# new, and has nothing new to say. So it makes up a tail and a wall. A fluent statement that the
# picture does not support is called a **hallucination**.
#
# What do the scores say on photos? Here is a longer run, on the spoken descriptions of Localized
# Narratives. Its model is lesson 07's Fully, with three seeds, and its "both" has the rule in
# training too.

# %%
real = lesson.committed("beyond_intervals", "localized-narratives")
title = "200 test photos of Localized Narratives (committed run)"
figure = score_plots.score_rows(real[real["model"].str.startswith("Fully")], ["CIDEr", "repetition"], title)
lesson.show(figure, alt="Bars: on photos, blocking raises CIDEr clearly, and the reward alone hardly.")

# %% [markdown]
# Here the two ideas change places. Over a third of this model's trigrams are repeats, so blocking
# has much to mend, and it raises CIDEr clearly. The reward alone adds little, and leaves the
# repeats. In their paper the two together are far better than either; here they only match the
# rule. Photos have no checker, so we do not know what either did to the truth. Both ideas are
# options of `paragen-lite train`, as `--block-trigrams` and `--self-critical`, and lesson 07 compares
# them on more models.
#
# ## What today's models do differently
#
# A **vision-language model** (VLM) such as [LLaVA](https://arxiv.org/abs/2304.08485) has no topics,
# no hierarchy and no critic. A pretrained encoder, of the family of CLIP and SigLIP, turns the
# picture into a few hundred vectors. A large pretrained language model reads them as if they were
# tokens, and writes on. Most of what our two papers had to build, fluent sentences in a sensible
# order, comes with that language model. Yet the ideas live on:
#
# | in this course | today |
# |---|---|
# | NIC feeds the picture in as a first word | the same, with hundreds of such tokens |
# | attention over regions and phrases | attention over patches, in every layer |
# | a topic, or a first sentence, steers the text | the prompt |
# | trigram blocking | repetition penalties in the decoder |
# | CIDEr, or a critic, scores the text | a **reward model**, learned from people's votes between texts |
# | the greedy text's reward as a baseline | often, the mean reward of several drawn answers |
#
# Two problems have not gone. A model still learns whatever its reward pays for, meant or not, which
# is called *reward hacking*. And it still hallucinates. That is now measured much as our checker
# does it: take the text apart into facts, and test each.
#
# ## What to remember
#
# - A decoding rule wraps `step`, and needs no training. Check what the model says in place of the
#   words that you forbid.
# - The policy gradient trains on any score, with a gradient or without: draw a text, and weigh its
#   $\log p$ by its reward. As the model reads its own words, there is no exposure bias.
# - A baseline keeps the gradient's mean and cuts its noise. The model's own greedy text gives one.
# - A score that you train on no longer judges you. Keep another that you do not train on.
#
# ## Questions
#
# <details><summary>1. Why block runs of three words, and not of two, or of six?</summary>
#
# Good text repeats pairs such as "on the" all the time, so a ban on pairs would wreck it. A ban on
# runs of six would let "It is red" come as often as it likes. Three is a compromise.
#
# </details>
#
# <details><summary>2. Why not take the greedy paragraph as the text to learn from, and draw nothing?</summary>
#
# Its advantage is $r(\hat y) - r(\hat y) = 0$, so no weight would move. The model learns only by
# trying something else. For the same reason, learning stops once it is so sure that all its draws
# are the greedy text.
#
# </details>
#
# <details><summary>3. You want blocking in the fine-tuning too, and add it to <code>draw</code> and <code>greedy</code>. What else must change?</summary>
#
# The logits that go into $\log p$. The policy gradient needs the probability with which a token was
# *really* drawn. If three words have 0.6, 0.3 and 0.1, and the first is blocked, the second is
# drawn with 0.75. So the same bans must come before that softmax, as `never_drawn` does in our
# loop.
#
# </details>
#
# <details><summary>4. On scenes, we could reward the share of true sentences in place of CIDEr. What could go wrong?</summary>
#
# One safe sentence, such as the setting, followed by STOP, earns the full reward. So the model is
# paid to say as little as it can. A reward for truth needs a second term, for how much was told.
#
# </details>
#
# ## Further reading
#
# - [Melas-Kyriazi et al. (2018)](https://aclanthology.org/D18-1084/): both ideas, for paragraphs.
# - [Rennie et al. (2017)](https://arxiv.org/abs/1612.00563): self-critical training.
# - [Ranzato et al. (2016)](https://arxiv.org/abs/1511.06732): exposure bias, and REINFORCE for text.
# - [Rohrbach et al. (2018)](https://arxiv.org/abs/1809.02156): how to measure hallucination.
# - [Liu et al. (2023)](https://arxiv.org/abs/2304.08485): LLaVA.
# - The course's [bibliography](../docs/bibliography.md).
