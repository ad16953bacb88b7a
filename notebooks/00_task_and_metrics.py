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
# # 00 · The task and its metrics
#
# **What does a paragraph add to a caption, and how can a program tell a good one from a bad one?**
#
# This course builds two models that describe a picture in several sentences: TOMS (Mao et al.,
# 2018) and RTT-GAN (Liang et al., 2017). Before we build anything we need data, and a way of
# keeping score that we know how far to trust. You need Python for this lesson, and PyTorch from the
# next one on. Reading takes about 40 minutes, and running about one.

# %% tags=["parameters"]
dataset = "scenes"  # or the path of a data set, such as Flickr8k's folder
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

from paragen_lite.course.lesson import Lesson, expect, show_source
from paragen_lite.plots.pictures import gallery, heading
from paragen_lite.plots.scores import score_heatmap

# %% [markdown]
# Every lesson starts with the same line. It reads the data set that the parameters above name, and
# picks model sizes to suit it (the `profile`; `lite` is made for a laptop).

# %%
lesson = Lesson(dataset, profile, seeds, figures)
train, val = lesson.data.split("train"), lesson.data.split("val")

# %% [markdown]
# ## Captions and paragraphs

# %%
rows = []
for example in train[:3]:
    lines = [heading("Captions, each written alone"), *example.captions] if example.captions else []
    lines += [heading("A paragraph"), example.paragraphs[0]] if example.paragraphs else []
    rows.append((example.picture(), lines))
lesson.show(gallery(rows), "examples", scenes_only=True)

# %% [markdown]
# A **caption** is one sentence, so it has to choose, and different writers choose differently. Put
# several captions together and you have more facts, but no text: they repeat each other, and each
# introduces its subject anew.
#
# A **paragraph** adds two things. It is more *complete*, because it has room for the small things.
# And it is *coherent*: it has an order, says "a dog" once and "the dog" or "it" afterwards, and
# does not say the same thing twice. TOMS goes after the first and RTT-GAN after both.
#
# ## Drawn scenes, where we know the truth
#
# Unless you name a data set, the course runs on *scenes*: pictures drawn by code, with texts
# written by a small grammar. They need no download and train in a minute. Above all, we know every
# fact about them, so we can ask what no photo collection can tell us: is this sentence *true*? Here
# is all that is true of one scene. A fact is a short tuple.

# %%
drawn = min(lesson.scenes.split("train")[:20], key=lambda example: len(example.scene.things))
facts = [" · ".join(fact) for fact in sorted(drawn.scene.facts())]
lesson.show(gallery([(drawn.picture(), facts)]))

# %% [markdown]
# The models that write never see those facts: all that they know of a picture comes from its
# pixels. Some combinations, such as a white dog or a green car, are kept out of the training
# pictures, so memorising is not enough. The scenes are still far simpler than photos, so most
# lessons end with a *committed run*: our saved results on real photos, such as the 8,000 of
# Flickr8k, which have five captions each.
#
# Real data comes in many layouts. `read_dataset` turns Flickr8k, the Stanford paragraphs (RTT-GAN's
# data, with one paragraph a photo), or a table with the columns `image,text,split` into the same
# records, and says what it had to leave out. (`paragen-lite inspect` prints the same in a
# terminal.) Models learn from the `train` split, we make our choices on `val`, and `test` is scored
# once, at the end.

# %%
print(f"{len(lesson.data.examples)} pictures read, {len(lesson.data.skipped)} entries skipped")
pd.DataFrame(
    {"id": e.id, "split": e.split, "captions": len(e.captions), "paragraphs": len(e.paragraphs)}
    for e in train[:2] + val[:1]
)

# %% [markdown]
# ## Words as numbers
#
# A model picks each word from a fixed list, the **vocabulary**. We make it from the training texts
# alone, and leave out words too rare to learn; they all become `<unknown>`. Three more markers fill
# out short sentences in a batch, start a sentence, and end it.

# %%
from paragen_lite.text import UNKNOWN, Vocabulary

sentences = [sentence for example in train for sentence in example.sentences]
vocabulary = Vocabulary.build(sentences, lesson.settings.least_word_count)
ids = vocabulary.encode("A black dog chases a zeppelin!")
print(len(vocabulary), "words, beginning", vocabulary.words[:10])
print(ids, "→", vocabulary.decode(ids))
val_ids = [i for example in val for s in example.sentences for i in vocabulary.encode(s)]
print(f"{val_ids.count(UNKNOWN) / len(val_ids):.1%} of the validation words are unknown")


# %% [markdown]
# ## Scoring by overlap
#
# Asking people to judge every output is too slow. So the field compares the model's text, the
# **candidate**, with texts that people wrote for the same picture, the **references**. The four
# usual metrics all count shared words, or shared runs of $n$ words (**$n$-grams**), each in its own
# way.
#
# **BLEU** asks: how much of the candidate is found in the references? The precision $p_n$ is the
# share of its $n$-grams that some reference has too. BLEU-4 is the geometric mean for
# $n = 1 \dots 4$:
#
# $$\text{BLEU-4} = \min\!\left(1, e^{1 - r/c}\right) \cdot (p_1 \, p_2 \, p_3 \, p_4)^{1/4}$$
#
# The first factor punishes candidates whose total length $c$ is below the references' $r$; without
# it, one safe word would be perfect. BLEU-1 uses $p_1$ alone.
#
# ### Exercise 1 · Clipped precision (10 minutes)
#
# Counted naively, "dog dog dog" has a precision of 1. So BLEU *clips*: a word earns credit at most
# as often as it occurs in any *one* reference. Write $p_1$. *Hint: for two `Counter`s, `a | b`
# keeps the larger count and `a & b` the smaller.*

# %% tags=["exercise"]
def clipped_precision(candidate: list[str], references: list[list[str]]) -> float:
    ### BEGIN SOLUTION
    allowed = Counter()
    for reference in references:
        allowed |= Counter(reference)
    return (Counter(candidate) & allowed).total() / len(candidate)
    ### END SOLUTION


# %% tags=["check"]
two_references = ["a dog and a cat".split(), "a dog runs".split()]
answer = clipped_precision("a a a a dog dog runs far".split(), two_references)
mistakes = {
    "You did not clip.": 7 / 8,
    "Clip each word at its largest count in one reference, not at the sum.": 6 / 8,
    "'a' may count twice, as the first reference has it twice.": 3 / 8,
}
expect(answer, 4 / 8, "'a a a a dog dog runs far'", mistakes)

# %% [markdown]
# The other three each mend a weakness of BLEU:
#
# | metric | what it counts | what that adds |
# |---|---|---|
# | **METEOR** | matched words, also by stem, synonym or paraphrase; fewer points if they are scattered | it weighs *recall* most: how much of the reference was said |
# | **ROUGE-L** | the longest sequence of words that both have in the same order, gaps allowed | order, without fixing $n$ |
# | **CIDEr** | how alike the $n$-gram counts are, each weighted by how *few* pictures' references have it | "a" is worth nothing, and "kite" a lot |
#
# We compute all four with `pycocoevalcap`, the code behind nearly every published score. It first
# lowers the case and drops the punctuation. That step and METEOR need Java; without it you get a
# warning and no METEOR. Here are three candidates, each for a picture of its own:

# %%
from paragen_lite.metrics.overlap import overlap_scores

candidates = ["A brown dog runs on the beach.", "A big kite is flying.", "A cat sits in a tent."]
references = [
    ["A brown dog runs along the beach.", "A dog on the sand."],
    ["A large kite flies over a field.", "The kite is red."],
    ["A red car is parked in the street.", "A car in the rain."],
]
scores = overlap_scores(candidates, references)
{name: round(100 * score.value, 1) for name, score in scores.items()}

# %% [markdown]
# Each number is for the three candidates together. BLEU falls as $n$ grows, since longer runs match
# less often. Like the papers, we print scores times 100. CIDEr has a factor of 10 built in, so it
# can pass 100.
#
# Two things about CIDEr surprise everyone once. Its word weights come from the references being
# scored, so a single picture always scores 0. And what the tools call CIDEr is really *CIDEr-D*,
# which multiplies by $e^{-d^2/72}$, where $d$ is the difference in length, in words. That hardly
# touches a caption. Let us see what it does to a paragraph: we take 60-word references, and offer
# as candidates their own first words, without one mistake.

# %%
from paragen_lite.metrics.cider import quick_cider
from paragen_lite.text import split_words

running_text = split_words(" ".join(sentences[:400]))
long_texts = [running_text[at : at + 60] for at in range(0, min(1200, len(running_text)), 60)]
lengths = range(30, 61, 2)
whole = [[" ".join(words)] for words in long_texts]
cider = [100 * quick_cider([" ".join(words[:n]) for words in long_texts], whole) for n in lengths]

figure, ax = plt.subplots()
sns.lineplot(x=list(lengths), y=cider, marker="o", ax=ax)
ax.set(xlabel="words of a 60-word reference that were copied", ylabel="CIDEr × 100")
lesson.show(figure, "cider_length")
print(f"With 48 of 60 words right and none wrong, {cider[9] / cider[-1]:.0%} of the score is left.")

# %% [markdown]
# Read the curve from the right: the first few missing words cost little, and then the score
# collapses. A perfect copy scores 1000. A paragraph model can thus gain CIDEr just by learning the
# usual length. Whenever we report CIDEr, we report the number of words too.
#
# ## Instance Coverage: how much was said?
#
# None of the four asks how much of *all* the references, taken together, was said. TOMS proposes a
# metric that does. Call the nouns, pronouns, verbs and adjectives of a text its **instances**. With
# $C$ the set of instances in all of the candidate's sentences, and $R$ those in all of the
# references,
#
# $$\text{IC} = \frac{|C \cap R|}{|R|}$$

# %%
from paragen_lite.metrics.coverage import instances

sorted(instances("A small dog runs on the beach. It is brown."))


# %% [markdown]
# > **We depart from the paper.** It finds parts of speech with the Stanford parser. We use
# > TextBlob's tagger, which needs no download and makes more mistakes, so our IC is close to the
# > paper's but not the same measure.
#
# ### Exercise 2 · Instance Coverage (5 minutes)
#
# Write IC for one picture. *Hint: `instances(*texts)` takes any number of texts, and returns a
# set.*

# %% tags=["exercise"]
def coverage(written: list[str], references: list[str]) -> float:
    ### BEGIN SOLUTION
    wanted = instances(*references)
    return len(instances(*written) & wanted) / len(wanted)
    ### END SOLUTION


# %% tags=["check"]
said = ["A dog on a beach.", "A dog and a red car.", "A ball."]
answer = coverage(said, ["A brown dog on a beach.", "A dog and a car in a street."])
mistakes = {"Take all the sentences together, not just one.": 2 / 5, "Use every sentence.": 0}
mistakes["Take all the references together, not one by one."] = 2 / 3
expect(answer, 3 / 5, "three sentences against two references", mistakes)
mistakes = {"You divided by the candidate's instances: that is precision.": 1}
expect(coverage(["A dog."], ["A brown dog."]), 1 / 2, "a short sentence", mistakes)

# %% [markdown]
# ## Truth, completeness and repetition
#
# On scenes we can do without references. A checker reads each sentence back into facts, and
# compares them with the picture's. A sentence that is outside the grammar counts as one false fact.

# %%
from paragen_lite.data.scene_text import read_facts

thing = drawn.scene.things[0]
wrong_colour = "black" if thing.colour != "black" else "white"
text = f"The {thing.kind} looks {thing.size}. It is {wrong_colour}. Dog the on flies."
for reading in read_facts(text):
    print(reading.sentence)
    for fact in sorted(reading.facts):
        print("   ", "true " if fact in drawn.scene.facts() else "FALSE", fact)

# %% [markdown]
# That gives two scores. **Truth** is the share of the stated facts that are true, and
# **completeness** the share of the true facts that are stated. A third works on any data:
# **repetition** is the share of a text's three-word runs that it has already used. Repeating
# themselves is how paragraph models typically fail.
#
# ## Every metric can be fooled
#
# The best way to learn what a metric measures is to cheat it. We hold out one true sentence for
# each validation picture, spoil it in several ways, and score each version against the picture's
# other sentences. Two of our cheats never look at the picture: they recite the commonest words.

# %%
from paragen_lite.experiments.probes import score_probes
from paragen_lite.experiments.tables import long_table

probe_scores = score_probes(val[:300], vocabulary)
probes = long_table(probe_scores)
shown = ["Bleu_1", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "IC", "repetition", "truth"]
lesson.save(probes, "metric_probes")
title = f"Cheats, and what they score ({lesson.label})"
lesson.show(score_heatmap(probes[probes["metric"].isin(shown)], title), "metric_probes")

# %% [markdown]
# The top row is the honest one, and each column is shaded on its own scale. Go down a column:
# wherever a cell is about as dark as the top one, or darker, that metric was fooled. For repetition
# alone, lower is better. (Truth rightly accepts a true sentence said three times; it is for
# repetition to catch that.) The next cell finds each metric's best cheat.

# %%
wide = probes.pivot_table("value", "model", "metric", sort=False)
honest, cheats = wide.iloc[0], wide.iloc[1:]
for metric in [name for name in shown if name in wide and name != "repetition"]:
    share = cheats[metric].max() / max(honest[metric], 1e-9)
    print(f"{metric:8} gives {share:4.0%} of the honest score to: {cheats[metric].idxmax()}")

# %% [markdown]
# The reasons are in the definitions. BLEU-1 cannot see order. Another picture's sentence earns
# points because all captions share stock phrases. To any overlap metric, a wrong colour is one word
# among many, though it makes the sentence false. IC never punishes a wrong word, so saying
# everything pays. Repetition is happy with any nonsense that keeps changing.
#
# Truth and completeness are no safer when taken alone. One can be had by saying almost nothing, and
# the other by saying that everything is everywhere:

# %%
from paragen_lite.data.scene_text import WORDS
from paragen_lite.metrics.facts import fact_scores

drawn_val = lesson.scenes.split("val")[:30]
names = [
    f"{size} {c} {kind}"
    for size in ("small", "big")
    for c in WORDS["colour"]
    for kind in WORDS["kind"]
]
everything = " ".join(
    f"A {name} is {side[0]}." for name in names for side in WORDS["side"].values()
)
pairs = [
    (a, r[0], b) for a in WORDS["kind"] for r in WORDS["relation"].values() for b in WORDS["kind"]
]
everything += "".join(f" A {a} is {relation} a {b}." for a, relation, b in pairs)
writers = {
    "the reference paragraph": [example.paragraphs[0] for example in drawn_val],
    "only its first sentence": [example.paragraphs[0].split(".")[0] for example in drawn_val],
    "everything, everywhere": [everything] * len(drawn_val),
}
truths = [example.scene for example in drawn_val]
results = {(name, 0): fact_scores(texts, truths) for name, texts in writers.items()}
long_table(results).pivot_table("value", "model", "metric", sort=False).round(1)


# %% [markdown]
# The last writer misses only the setting, the weather and the count, and is nearly always wrong.
# Even the reference is far from complete, since nobody states every relation between every two
# things. So we always read several metrics together, and we read what the model wrote.
#
# ## Is a difference real?
#
# A score depends on which pictures happened to be in the test set. We have only one test set, but
# can imitate having many: draw as many pictures from it as it has, *with replacement*, and score
# those. Do so a thousand times. The middle 95% of these scores is the **bootstrap interval**.
#
# ### Exercise 3 · The bootstrap (10 minutes)
#
# Return the 95% interval for the mean of `values`, one for each picture. *Hint: `rng.choice` draws
# with replacement, and `np.quantile` finds the two ends.*

# %% tags=["exercise"]
def bootstrap(values: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    ### BEGIN SOLUTION
    means = rng.choice(values, size=(1000, len(values))).mean(axis=1)
    return tuple(np.quantile(means, [0.025, 0.975]))
    ### END SOLUTION


# %% tags=["check"]
answer = bootstrap(np.array([0.0, 1.0] * 50), np.random.default_rng(0))
mistakes = {
    "Every sample was the same: draw with replacement.": (0.5, 0.5),
    "Take the quantiles of the samples' means, not of the values.": (0.0, 1.0),
    "That is the middle 90%: cut 2.5% from each end.": (0.42, 0.58),
}
expect(answer, (0.4, 0.6), "50 zeros and 50 ones", mistakes, tolerance=0.011)

# %% [markdown]
# BLEU and METEOR are not means over pictures, so the package scores each sample in full. Every
# metric returns a `Score`, which knows how. Subtracting two of them gives the **paired**
# difference, in which both systems face the same sample each time. A hard picture is hard for both,
# so much of the noise cancels.

# %% tags=["reveals-solution"]
from paragen_lite.metrics.intervals import Score

show_source(Score.interval, Score.__sub__)

# %%
true = probe_scores["a true sentence", 0]["CIDEr"]
recoloured = probe_scores["its colours changed", 0]["CIDEr"]
compared = {"true": true, "colours changed": recoloured, "paired difference": true - recoloured}
for name, score in compared.items():
    low, high = score.interval()
    print(
        f"{name:18} CIDEr {100 * score.value:5.1f}, interval {100 * low:5.1f} to {100 * high:5.1f}"
    )

# %% [markdown]
# Judge by the last line: if that interval leaves out 0, the difference is unlikely to be an
# accident of the test set, even when the first two intervals overlap. It says nothing about a
# second source of luck, the seed of a training run. For that, one has to train several times.
#
# To score a file of your own, run `paragen-lite score RESULTS REFERENCES`. To see where
# the course ends, try a photo of your own now: `paragen-lite describe photo.jpg`.
#
# ## On real photos
#
# These are the same cheats on Flickr8k's validation photos, where the honest sentence is a
# person's. There is no column for truth: for a photo, no program knows it.

# %%
real = lesson.committed("metric_probes")
title = f"Cheats, and what they score ({lesson.committed_label})"
lesson.show(score_heatmap(real[real["metric"].isin(shown)], title))

# %% [markdown]
# Note how far the top row is from 100. People do not agree with each other word for word, so a
# model that beats this row is more *typical* than a person, which is not the same as better.
#
# ## What to remember
#
# - A paragraph should be more complete than a caption, and coherent.
# - BLEU, METEOR, ROUGE-L and CIDEr measure overlap with references. None of them measures truth.
# - An extra sentence never lowers IC, and CIDEr depends on length: compare at equal numbers of
#   sentences and words.
# - Read metrics together, give differences a paired interval, and look at the outputs.
