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
# This course builds two models that describe a picture in several sentences: TOMS
# ([Mao et al., 2018](https://www.ijcai.org/proceedings/2018/0592.pdf)) and RTT-GAN
# ([Liang et al., 2017](https://arxiv.org/abs/1703.07022)). First we need a way of keeping score,
# and we need to know how far to trust it. You will write three metrics, match them against the code
# that the papers used, and then cheat each one.
#
# You need Python and a little NumPy. PyTorch comes in the next lesson, and nothing is downloaded in
# this one. Allow two hours with the exercises; running takes under a minute. New terms are in the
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
dataset = "scenes"  # or the path of a data set, such as Flickr8k's folder
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
import math
from collections import Counter
from itertools import product
from statistics import fmean

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider

from paragen_lite.course import photos
from paragen_lite.course.lesson import Lesson
from paragen_lite.data.scene_text import WORDS, read_facts
from paragen_lite.experiments.probes import score_probes
from paragen_lite.experiments.tables import long_table
from paragen_lite.metrics.coverage import instance_coverage, instances
from paragen_lite.metrics.facts import fact_scores
from paragen_lite.plots import pictures
from paragen_lite.text import Vocabulary, split_words

# %% [markdown]
# Every lesson starts with a `Lesson`. It reads the data set that the parameters above name, and
# picks sizes to suit it (the `profile`; `lite` is made for a laptop). Models learn from the `train`
# split, we make our choices on `val`, and `test` is scored once, at the end.

# %%
lesson = Lesson(dataset, profile, seeds, figures)
train, val = lesson.data.split("train"), lesson.data.split("val")[:300]

rows = []
for example in train[:2]:
    lines = []
    for title, texts in (("Captions", example.captions), ("A paragraph", example.paragraphs[:1])):
        lines += [pictures.heading(title), *texts] if texts else []
    rows.append((example.picture(), lines))
alt = "Two pictures, each with separate captions and with a paragraph."
lesson.show(pictures.gallery(rows), "examples", alt=alt, scenes_only=True)

# %% [markdown]
# A **caption** is one sentence, so it has to choose, and different writers choose differently. Put
# several captions together and you have more facts, but no text: they repeat each other, and none
# builds on another.
#
# A **paragraph** adds two things. It is more *complete*, because it has room for the small things.
# And it is *coherent*: it has an order, says "a dog" once and "the dog" or "it" afterwards, and
# does not say the same thing twice. TOMS goes after the first, and RTT-GAN after both.
#
# Unless you name a data set, the course runs on **scenes**: pictures drawn by code, with texts
# written by a small grammar. They are far simpler than photos, but they train in a minute, and we
# know every fact about them. So we can ask what no collection of photos can tell us: is this
# sentence *true*? (For data of your own, `paragen-lite inspect PATH` says what it reads and skips.)
#
# ## Tokens and the vocabulary
#
# Models and metrics see a text as a list of **tokens**. Ours are words in lower case, without
# punctuation; large language models use pieces of words. A model picks each token from a fixed
# list, the **vocabulary**, and knows it by its number. We make that list from the training texts
# alone, commonest first. Words too rare to learn all become `<unknown>`. Three more markers fill
# out short sentences, start a sentence, and end it.

# %%
sentences = [sentence for example in train for sentence in example.sentences]
vocabulary = Vocabulary.build(sentences, lesson.settings.least_word_count)
print(len(vocabulary), "tokens, beginning", vocabulary.words[:10])

ids = vocabulary.encode("A black dog chases a zeppelin!")
print(split_words("A black dog chases a zeppelin!"), "→", ids, "→", vocabulary.decode(ids))

# %% [markdown]
# ## Scoring by overlap
#
# Asking people to judge every output is too slow. So the field compares a model's text, the
# **candidate**, with texts that people wrote for the same picture, the **references**. The usual
# metrics count the runs of $n$ tokens that they share. Such a run is an **$n$-gram**: single words
# (unigrams) test *what* is said, and longer runs test the order.
#
# Here are the shapes that all our metrics take, and a tiny test set of two pictures.

# %% tags=["core"]
Tokens = list[str]  # one text
Candidates = list[Tokens]  # one text for each picture
References = list[list[Tokens]]  # several texts for each picture

# %%
tiny_candidates = [split_words("A brown dog runs on the beach."), split_words("A kite, a kite!")]
tiny_references = [
    [split_words("A brown dog runs along the beach."), split_words("A dog on the sand.")],
    [split_words("A large kite flies over a field."), split_words("The kite is very red.")],
]


# %% [markdown]
# ### Exercise 1 · Count the n-grams (5 minutes)
#
# Return a `Counter` whose keys are tuples of $n$ tokens. The runs overlap, so "a red dog" has the
# bigrams `("a", "red")` and `("red", "dog")`. A text of fewer than $n$ tokens has none.
#
# The cell after each exercise checks it. If it is blank or wrong, the check says why, and the
# lesson goes on with the package's version.
#
# *Hint: `Counter` counts whatever you feed it, and `tuple(tokens[at : at + n])` is one run.*

# %% tags=["exercise"]
def count_ngrams(tokens: Tokens, n: int) -> Counter:
    """How often each run of n tokens occurs. A run is a tuple, even if n is 1."""
    ### BEGIN SOLUTION
    return Counter(tuple(tokens[at : at + n]) for at in range(len(tokens) - n + 1))
    ### END SOLUTION


# %% tags=["check"]
lesson.check("count_ngrams", globals())

# %%
count_ngrams(tiny_candidates[1], 2)


# %% [markdown]
# ## BLEU: how much of the candidate is in the references?
#
# The **precision** $p_n$ is the share of the candidates' $n$-grams that their references have too.
# Counted naively, "dog dog dog" would be perfect. So BLEU *clips*: an $n$-gram $g$ earns credit at
# most as often as it occurs in any *one* reference. With $c_i$ the candidate for picture $i$, and
# $r_{ij}$ its references,
#
# $$p_n = \frac{\sum_i \sum_g \min\big(\text{count}(g, c_i),\ \max_j \text{count}(g, r_{ij})\big)}{\sum_i \sum_g \text{count}(g, c_i)}$$
#
# ### Exercise 2 · Clipped precision (15 minutes)
#
# Write $p_n$. Add up the counts of all pictures, and divide once, at the end. If the candidates
# have no $n$-gram at all, return 0.
#
# *Hint: for two `Counter`s, `a | b` keeps the larger count and `a & b` the smaller. `a.total()` is
# the sum of the counts.*

# %% tags=["exercise"]
def clipped_precision(candidates: Candidates, references: References, n: int) -> float:
    """BLEU's p_n: the share of all the candidates' n-grams that their references allow."""
    ### BEGIN SOLUTION
    matched = total = 0
    for candidate, texts in zip(candidates, references, strict=True):
        allowed: Counter = Counter()
        for reference in texts:
            allowed |= count_ngrams(reference, n)
        said = count_ngrams(candidate, n)
        matched += (said & allowed).total()
        total += said.total()
    return matched / max(total, 1)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("clipped_precision", globals())

# %%
{n: round(clipped_precision(tiny_candidates, tiny_references, n), 2) for n in (1, 2, 3, 4)}


# %% [markdown]
# Ten of the eleven words earn credit; the second "kite" is clipped. Longer runs match less often.
#
# Precision alone would reward saying one safe word. So BLEU has a **brevity penalty**, for when the
# candidates' total length $c$ is below the references' $r$. It multiplies the geometric mean of the
# precisions up to an order $N$:
#
# $$\text{BLEU-}N = \min\!\left(1,\ e^{1 - r/c}\right) \cdot (p_1 \, p_2 \cdots p_N)^{1/N}$$
#
# ### Exercise 3 · BLEU (15 minutes)
#
# Write BLEU for a whole test set, or *corpus*; `order` is $N$. Lengths are in tokens. For $r$, each
# picture adds the length of the reference that is closest in length to its candidate; of two as
# close, take the shorter. If $c$ or any $p_n$ is 0, so is BLEU.
#
# *Hint: tuples sort by their first item and then by their second, so take the `min` of the pairs
# (distance, length). `math.prod` multiplies a list.*

# %% tags=["exercise"]
def corpus_bleu(candidates: Candidates, references: References, order: int = 4) -> float:
    """The geometric mean of p_1 to p_order, times the brevity penalty."""
    ### BEGIN SOLUTION
    c = r = 0
    for candidate, texts in zip(candidates, references, strict=True):
        c += len(candidate)
        r += min((abs(len(text) - len(candidate)), len(text)) for text in texts)[1]
    penalty = min(1, math.exp(1 - r / c)) if c else 0
    precisions = [clipped_precision(candidates, references, n) for n in range(1, order + 1)]
    return penalty * math.prod(precisions) ** (1 / order)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("corpus_bleu", globals())

# %%
{f"BLEU-{n}": round(corpus_bleu(tiny_candidates, tiny_references, n), 2) for n in (1, 4)}


# %% [markdown]
# BLEU-1 is a little below $p_1$, since the candidates have 11 tokens where $r$ is 12.
#
# ## CIDEr: rare words count for more
#
# To BLEU, "a" is worth as much as "kite". But "a" fits every picture, and so says nothing about
# this one. CIDEr borrows the cure from search engines. An $n$-gram's **document frequency**,
# $\text{df}(g)$, is the number of pictures whose references have it.
#
# ### Exercise 4 · Document frequency (5 minutes)
#
# Return a `Counter` with the keys of `count_ngrams`. A picture counts once for an $n$-gram, however
# many of its references have it, and however often.
#
# *Hint: gather one picture's $n$-grams in a `set`, and pass that to the `Counter`'s `update`.*

# %% tags=["exercise"]
def document_frequency(references: References, n: int) -> Counter:
    """For each n-gram, the number of pictures whose references have it."""
    ### BEGIN SOLUTION
    frequency: Counter = Counter()
    for texts in references:
        frequency.update({gram for text in texts for gram in count_ngrams(text, n)})
    return frequency
    ### END SOLUTION


# %% tags=["check"]
lesson.check("document_frequency", globals())


# %% [markdown]
# With $M$ pictures, a text now becomes a vector with one weight for each $n$-gram. This is called
# **TF-IDF**, for term frequency times inverse document frequency. Its code is given.
#
# $$x_g = \text{count}(g) \cdot \log \frac{M}{\max(\text{df}(g),\ 1)}$$

# %% tags=["core"]
def tf_idf(tokens: Tokens, n: int, frequency: Counter, pictures: int) -> dict[tuple, float]:
    """A text as a vector: each n-gram's count, times the log of its rarity."""
    return {
        gram: count * math.log(pictures / max(frequency[gram], 1))
        for gram, count in count_ngrams(tokens, n).items()
    }


# %%
tiny_frequency = document_frequency(tiny_references, 1)
tiny_vector = tf_idf(tiny_candidates[0], 1, tiny_frequency, pictures=2)
{gram: round(weight, 2) for gram, weight in tiny_vector.items()}


# %% [markdown]
# "A" and "the" are in both pictures' references, and so weigh nothing. Note that the weights come
# from the test set itself. With one picture, every weight is $\log 1$, and CIDEr is always 0.
#
# We compare the candidate's vector $x$ with a reference's $y$ by their cosine. The variant that
# everyone reports, **CIDEr-D**, clips $x$ as BLEU does, so that repeating a rare word does not pay:
#
# $$\text{sim}(x, y) = \frac{\sum_g \min(x_g, y_g) \, y_g}{\lVert x \rVert \, \lVert y \rVert}$$
#
# ### Exercise 5 · The clipped cosine (10 minutes)
#
# `said` is $x$ and `wanted` is $y$. An $n$-gram that a dict lacks has the weight 0. The two lengths
# are those of the whole vectors, unclipped. If either is 0, return 0.
#
# *Hint: `math.hypot(*said.values())` is $\lVert x \rVert$.*

# %% tags=["exercise"]
def clipped_cosine(said: dict[tuple, float], wanted: dict[tuple, float]) -> float:
    """The cosine of a candidate's vector and a reference's, with no credit for repeats."""
    ### BEGIN SOLUTION
    shared = sum(min(said[gram], wanted[gram]) * wanted[gram] for gram in said if gram in wanted)
    lengths = math.hypot(*said.values()) * math.hypot(*wanted.values())
    return shared / lengths if lengths else 0.0
    ### END SOLUTION


# %% tags=["check"]
lesson.check("clipped_cosine", globals())


# %% [markdown]
# CIDEr-D takes the mean of that over $n = 1 \dots 4$, and over the picture's $m$ references. It
# also punishes the difference $d_j$ between the lengths of the candidate and of reference $j$, in
# tokens. The factor of 10 is only for looks.
#
# $$\text{CIDEr-D} = \frac{10}{m} \sum_{j=1}^{m} e^{-d_j^2 / 72} \cdot \frac{1}{4} \sum_{n=1}^{4} \text{sim}\big(x^{(n)},\ y_j^{(n)}\big)$$
#
# ### Exercise 6 · CIDEr-D (15 minutes)
#
# Return a list with one score for each picture. `vector(tokens, n)` gives $x^{(n)}$ for a
# candidate, and $y^{(n)}$ for a reference.
#
# *Hint: loop over the pictures, their references, and $n$. `fmean` is the mean of a list.*

# %% tags=["exercise"]
def cider_d(candidates: Candidates, references: References) -> list[float]:
    """Each picture's CIDEr-D. The score of a test set is their mean."""
    frequencies = {n: document_frequency(references, n) for n in (1, 2, 3, 4)}

    def vector(tokens: Tokens, n: int) -> dict[tuple, float]:
        return tf_idf(tokens, n, frequencies[n], len(references))

    ### BEGIN SOLUTION
    scores = []
    for candidate, texts in zip(candidates, references, strict=True):
        terms = []
        for text in texts:
            penalty = math.exp(-((len(candidate) - len(text)) ** 2) / 72)
            cosines = [clipped_cosine(vector(candidate, n), vector(text, n)) for n in frequencies]
            terms.append(penalty * fmean(cosines))
        scores.append(10 * fmean(terms))
    return scores
    ### END SOLUTION


# %% tags=["check"]
lesson.check("cider_d", globals())

# %%
np.round(cider_d(tiny_candidates, tiny_references), 2)

# %% [markdown]
# The dog's sentence scores several times what "a kite, a kite" does. From here on we say CIDEr for
# CIDEr-D, as the papers do.
#
# ## Instance Coverage: how much was said?
#
# Neither metric asks how much of *all* the references, taken together, was said. That is what more
# sentences are for, so TOMS proposes a metric that does. Call the nouns, pronouns, verbs and
# adjectives of a text its **instances**. With $C$ the set of instances in all of the candidate's
# sentences, and $R$ those in all of the references,
#
# $$\text{IC} = \frac{|C \cap R|}{|R|}$$
#
# > **We depart from the paper.** It finds parts of speech with the Stanford parser. We use
# > TextBlob's tagger, which needs no download and makes more mistakes, so our IC is close to the
# > paper's but not the same measure.

# %%
sorted(instances("A small dog runs on the beach.", "It is brown."))


# %% [markdown]
# ### Exercise 7 · Instance Coverage (5 minutes)
#
# Write IC for one picture. Both arguments are lists of plain strings, not of tokens. If $R$ is
# empty, return 0.
#
# *Hint: `instances(*texts)` takes any number of strings, and returns one set.*

# %% tags=["exercise"]
def picture_coverage(written: list[str], references: list[str]) -> float:
    """Instance Coverage of one picture: the share of its references' instances that were said."""
    ### BEGIN SOLUTION
    wanted = instances(*references)
    return len(instances(*written) & wanted) / max(len(wanted), 1)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("picture_coverage", globals())

# %% [markdown]
# ## Do yours match the real thing?
#
# We have no model yet, so a true sentence stands in for one. Each validation picture's first
# sentence is the candidate, and its others are the references. Like the papers, we print scores
# times 100; CIDEr can then reach 1000.
#
# Beside yours we run `pycocoevalcap`, the code behind nearly every published score and behind this
# course's tables. It has no IC, so that one is the package's.

# %%
honest = [split_words(example.sentences[0]) for example in val]
others = [example.sentences[1:] or example.sentences for example in val]
references = [[split_words(sentence) for sentence in own] for own in others]


def score(candidates):
    written = [[" ".join(tokens)] for tokens in candidates]
    return 100 * pd.Series({
        "BLEU-1": corpus_bleu(candidates, references, 1),
        "BLEU-4": corpus_bleu(candidates, references, 4),
        "CIDEr": fmean(cider_d(candidates, references)),
        "IC": fmean(map(picture_coverage, written, others)),
    })


# %%
joined = [" ".join(tokens) for tokens in honest]
results = {number: [text] for number, text in enumerate(joined)}
truths = {number: [" ".join(tokens) for tokens in own] for number, own in enumerate(references)}
bleus, _ = Bleu(4).compute_score(truths, results, verbose=0)
cider, _ = Cider().compute_score(truths, results)
theirs = 100 * np.array([bleus[0], bleus[3], cider, instance_coverage(joined, others).value])

lesson.whose_code()
pd.DataFrame({"yours": score(honest), "theirs": theirs}).round(3)


# %% [markdown]
# They agree. Note also how low these scores are, for sentences that are all true. Two writers
# rarely choose the same facts and the same words, so a model that beats this is more *typical* than
# a writer, which is not the same as better.
#
# ## Fool your own metrics
#
# The best way to learn what a metric measures is to cheat it. The first cheat keeps the true
# sentence's words, and shuffles them. The second never looks at the picture, and recites the eight
# commonest words.

# %%
def against_honest(cheats):
    """Prints each cheat's text for the first picture, and scores its texts for all."""
    writers = {"a true sentence": honest, **cheats}
    for name, candidates in writers.items():
        print(f"{name}: {' '.join(candidates[0][:20])}{' …' * (len(candidates[0]) > 20)}")
    return pd.DataFrame({name: score(own) for name, own in writers.items()}).T.round(1)


shuffler, common = np.random.default_rng(0), vocabulary.words[4:]  # after the four markers
shuffled = [shuffler.permutation(tokens).tolist() for tokens in honest]
against_honest({"shuffled": shuffled, "8 commonest words": [common[:8]] * len(val)})

# %% [markdown]
# **BLEU-1 is fooled.** It cannot see order, so shuffling costs nothing. On scenes, eight common
# words even beat the truth. BLEU-4 sees through both, so let us give it what it likes: the
# commonest 4-gram of the training texts, for every picture.

# %%
runs = Counter()
for sentence in sentences:
    runs.update(count_ngrams(split_words(sentence), 4))
stock_phrase = list(max(runs, key=runs.get))
against_honest({"a stock phrase": [stock_phrase] * len(val)})

# %% [markdown]
# **BLEU-4 is fooled.** On scenes, four words that say nothing beat the truth, brevity penalty and
# all. CIDEr is not taken in, as it gives common phrases little weight. Of our metrics it is the
# hardest to cheat blind. So this cheat peeks at a reference, and then says the opposite:

# %%
against_honest({"a denial": [["it", "is", "false", "that", *own[0]] for own in references]})

# %% [markdown]
# **CIDEr is fooled.** Every one of these sentences is false, and they score far above the true
# ones. No model can peek, but the point stands: CIDEr rewards the references' words, whatever is
# done with them.
#
# IC is the easiest of all, since a wrong word costs nothing:

# %%
against_honest({"100 commonest words": [common[:100]] * len(val)})

# %% [markdown]
# **IC is fooled.** The scenes have so few words that this list covers them all. An extra sentence
# can never lower IC, so compare it only at equal numbers of sentences.
#
# CIDEr gave that list nothing, because of its length penalty. The penalty was made for captions,
# where $d$ is a few tokens. What does it do to a paragraph? We cut the training text into
# references of 60 tokens, and offer their own beginnings as candidates, without one mistake.

# %%
running = split_words(" ".join(sentences[:400]))
long_texts = [[running[at : at + 60]] for at in range(0, min(1200, len(running)), 60)]
by_length = {
    length: 100 * fmean(cider_d([text[:length] for (text,) in long_texts], long_texts))
    for length in range(30, 61, 2)
}
figure, ax = plt.subplots()
sns.lineplot(pd.Series(by_length), marker="o", ax=ax)
ax.set(xlabel="tokens copied, of a reference's 60", ylabel="CIDEr × 100")
ax.set_title(f"A perfect but short paragraph ({lesson.label})")
alt = "CIDEr is near 0 up to 42 copied tokens, and climbs steeply to 1000 at 60."
lesson.show(figure, "cider_length", alt=alt)
print(f"With 48 of 60 tokens, {by_length[48] / by_length[60]:.0%} of the score is left.")

# %% [markdown]
# Leave out a fifth of a perfect paragraph, and nearly nine tenths of its score go. So a paragraph
# model can gain CIDEr just by learning the usual length. Read CIDEr beside the number of words.
#
# ## Is it true?
#
# A model that states what is not in the picture is said to **hallucinate**. Overlap cannot tell a
# hallucination from a true fact that the references left out. On scenes we can. Each has a list of
# its facts, which no model ever sees. A checker reads each sentence back into facts, and looks them
# up. A sentence that is outside the grammar counts as one false fact.

# %%
drawn = min(lesson.scenes.split("train")[:20], key=lambda example: len(example.scene.things))
thing, facts = drawn.scene.things[0], drawn.scene.facts()
wrong_colour = "black" if thing.colour != "black" else "white"
claims = f"The {thing.kind} looks {thing.size}. It is {wrong_colour}. Dog the on flies."

lines = [pictures.heading("All that is true"), ", ".join(f"({' '.join(f)})" for f in sorted(facts))]
lines += [pictures.heading("Three sentences, as the checker reads them")]
for reading in read_facts(claims):
    verdicts = [f"({' '.join(fact)}) {str(fact in facts).upper()}" for fact in sorted(reading.facts)]
    lines.append(f"{reading.sentence} → {', '.join(verdicts)}")
alt = "A drawn scene, its facts, and three sentences: one true, one false and one unreadable."
lesson.show(pictures.gallery([(drawn.picture(), lines)]), alt=alt)

# %% [markdown]
# The first sentence is true, the second hallucinates a colour, and the third is no sentence. That
# gives two scores. **Truth** is the share of the stated facts that are true, and **completeness**
# the share of the true facts that are stated. Each alone can be cheated too:

# %%
kinds, scenes = WORDS["kind"], lesson.scenes.split("val")[:30]
sides, relations = ([ways[0] for ways in WORDS[slot].values()] for slot in ("side", "relation"))
places = product(WORDS["size"], WORDS["colour"], kinds, sides)
everything = ["A {} {} {} is {}.".format(*words) for words in places]
everything += ["A {} is {} a {}.".format(*words) for words in product(kinds, relations, kinds)]
writers = {
    "a reference paragraph": [example.paragraphs[0] for example in scenes],
    "only its first sentence": [example.paragraphs[0].split(".")[0] for example in scenes],
    "everything, everywhere": [" ".join(everything)] * len(scenes),
}
checked = {(name, 0): fact_scores(own, [e.scene for e in scenes]) for name, own in writers.items()}
long_table(checked).pivot_table("value", "model", "metric", sort=False).round(1)

# %% [markdown]
# Saying almost nothing is perfectly true. Saying that everything is everywhere is more complete
# than the reference, and nearly always wrong. So the two must be read together.
#
# ## All the metrics at once
#
# The course's tables have three more columns, which you need not write.
#
# | metric | what it counts | what that adds |
# |---|---|---|
# | **METEOR** | matched words, also by stem, synonym or paraphrase; fewer points if they are scattered | it weighs *recall* most: how much of the reference was said |
# | **ROUGE-L** | the longest sequence of words that both have in the same order, gaps allowed | order, without fixing $n$ |
# | **repetition** | the share of a text's trigrams that it has already used; lower is better | it catches the typical failure of paragraph models |
#
# The package now scores a fixed list of cheats with all of them. It uses `pycocoevalcap`'s own
# tokenizer, so a number can differ a little from yours. That tokenizer and METEOR need Java, and
# ten seconds to start. Without Java, ordinary English gets the same scores, but no METEOR.

# %%
probes = long_table(score_probes(val, vocabulary))
lesson.save(probes, "metric_probes")
shown = ["Bleu_1", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "IC", "repetition", "truth"]
probes[probes["metric"].isin(shown)].pivot_table("value", "model", "metric", sort=False).round(1)


# %%
def plot_cheats(table, label):
    figure, axes = plt.subplots(1, 3, figsize=(9, 2.7), sharey=True)
    for ax, metric in zip(axes, ("Bleu_1", "CIDEr", "IC"), strict=True):
        own = table[table["metric"] == metric]
        sns.barplot(own, x="value", y="model", color="silver", ax=ax)
        ax.patches[0].set_color("C0")  # the true sentence
        ax.axvline(own["value"].iloc[0], color="C0", linestyle="--")
        ax.set(xlabel=f"{metric.replace('Bleu_', 'BLEU-')} × 100", ylabel="")
    figure.suptitle(f"Which cheats reach the true sentence's score? ({label})")
    return figure


alt = "Bars. Some cheats reach the true sentence's BLEU-1, others its IC, and none its CIDEr."
lesson.show(plot_cheats(probes, lesson.label), "metric_probes", alt=alt)


# %% [markdown]
# BLEU-1 and IC fall for different cheats, and none of these reaches the dashed line in all three
# panels. That is why we report several metrics. But even together they are no test of truth:
# shuffled into nonsense, a sentence keeps over half of each of these three scores.
#
# ## Is a difference real?
#
# A score depends on which pictures happened to be in the test set. We have only one test set, but
# can imitate having many: draw as many pictures from it as it has, *with replacement*, and score
# those. Do so a thousand times. This is the **bootstrap**, and the middle 95% of these scores is a
# 95% **confidence interval**: a range made by a method that, for about 95% of test sets, catches
# the score that endless pictures would give.
#
# ### Exercise 8 · The bootstrap (10 minutes)
#
# `values` has one score for each picture. Draw `samples` test sets with `rng`, and take the mean of
# each. Return the pair (low, high) that cuts off 2.5% of those means at each end.
#
# *Hint: `rng.choice(values, size=...)` draws with replacement, and `np.quantile` finds the ends.*

# %% tags=["exercise"]
def bootstrap_interval(
    values: np.ndarray, rng: np.random.Generator, samples: int = 1000
) -> tuple[float, float]:
    """A 95% confidence interval for the mean of `values`, of which each picture has one."""
    ### BEGIN SOLUTION
    means = rng.choice(values, size=(samples, len(values))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return low, high
    ### END SOLUTION


# %% tags=["check"]
lesson.check("bootstrap_interval", globals())

# %% [markdown]
# Let us compare two close writers: the true sentences, and the same without their last word. The
# third line is the **paired** difference, in which we subtract picture by picture first.

# %%
whole = 100 * np.array(cider_d(honest, references))
cut = 100 * np.array(cider_d([tokens[:-1] for tokens in honest], references))
for name, values in {"whole": whole, "last word cut": cut, "difference": whole - cut}.items():
    low, high = bootstrap_interval(values, np.random.default_rng(0))
    print(f"{name:14} CIDEr {values.mean():5.1f}, interval {low:5.1f} to {high:5.1f}")

# %% [markdown]
# On scenes the first two intervals overlap, yet the third leaves out 0. A hard picture is hard for
# both writers, so pairing cancels much of the noise. Always judge by the paired interval. It says
# nothing about a second source of luck, the seed of a training run; for that, one has to train
# several times.
#
# ## On real photos
#
# These are the same cheats on Flickr8k, which has 8,000 photos with five captions each. The true
# sentence is now a person's. The chart is of a *committed run*: results that we saved earlier.

# %%
alt = "Bars. On Flickr8k too, cheats come close to a person's BLEU-1, and pass their IC."
lesson.show(plot_cheats(lesson.committed("metric_probes"), lesson.committed_label), alt=alt)

# %% [markdown]
# The blind spots are the same. Eight common words come close to a person's BLEU-1, and a hundred
# nearly double their IC.
#
# For a photo, no program knows the truth, so look for yourself. These sentences are from no data
# set: they are ours, model-written to make a point. Each photo has two references, a true
# candidate in other words, and a false one in the references' words.

# %%
ours = [  # two references, a true candidate, and a false one
    ("A smiling woman in an orange suit poses next to a flag.",
     "An astronaut in an orange suit sits behind her helmet.",
     "A portrait of a pilot, with a model of the space shuttle.",
     "A smiling man in a green suit poses next to a flag."),
    ("A cup of coffee and a spoon on a wooden table.",
     "A red cup of coffee stands on a saucer.",
     "Someone has served an espresso in glossy china.",
     "A cup of coffee and a sandwich on a glass table."),
    ("A close view of a striped cat with green eyes.",
     "A brown cat with a pink nose looks at the camera.",
     "The face of a tabby fills the whole picture.",
     "A close view of a striped dog with blue eyes."),
]
wanted = [[split_words(text) for text in texts[:2]] for texts in ours]
true, false = (cider_d([split_words(texts[k]) for texts in ours], wanted) for k in (2, 3))

rows = []
for at, (photo, texts) in enumerate(zip(photos.SAMPLES, ours, strict=True)):
    lines = [pictures.heading("Our references"), *texts[:2]]
    lines += [pictures.heading(f"True: CIDEr {100 * true[at]:.0f}"), texts[2]]
    lines += [pictures.heading(f"False: CIDEr {100 * false[at]:.0f}"), [(texts[3], "firebrick")]]
    rows.append((photo.picture(), lines))
alt = "An astronaut, a coffee and a cat. For each, a false sentence far outscores a true one."
lesson.show(pictures.gallery(rows), alt=alt)
print(photos.CREDITS)

# %% [markdown]
# Each time the hallucination wins, and by far. To a metric, "dog" for "cat" is one word among ten.
# To a reader it is the whole sentence. Newer metrics such as CLIPScore compare the text with the
# *picture*, through a network that has learned from both, but they have blind spots of their own.
# So always read what your model wrote.
#
# To score a file of your own, run `paragen-lite score RESULTS REFERENCES`. To see where the course
# ends, try `paragen-lite describe photo.jpg`.
#
# ## What to remember
#
# - A paragraph should be more complete than a caption, and coherent.
# - BLEU is clipped precision with a brevity penalty. CIDEr is a cosine in which rare $n$-grams
#   count for more. Both measure overlap with references, and neither measures truth.
# - An extra sentence never lowers IC, and CIDEr depends on length: compare at equal numbers of
#   sentences and words.
# - Read metrics together, give a difference its paired confidence interval, and look at the text.
#
# ## Questions
#
# <details><summary>1. Why does BLEU punish a short candidate, but not a long one?</summary>
#
# Precision already does that. Each extra word that the references lack lowers it, and clipping
# stops a repeat from earning more. Only leaving words out is free.
#
# </details>
#
# <details><summary>2. Why not take each picture's BLEU-4, and then their mean?</summary>
#
# Many good sentences share no 4-gram with their references, and one $p_n$ of 0 makes the whole
# product 0. Adding up the counts first avoids that. It also means that a bootstrap for BLEU has to
# score each sample anew, which the package does.
#
# </details>
#
# <details><summary>3. You add pictures to a test set. Can the CIDEr of an old picture change?</summary>
#
# Yes. The document frequencies come from all the references being scored, so the weights change.
# CIDEr scores from different test sets cannot be compared.
#
# </details>
#
# <details><summary>4. One model has an IC of 40 with five sentences, another of 30 with two. Which is better?</summary>
#
# We cannot tell. More sentences raise IC even if they are mostly false. Let both write the same
# number, and read a precision or the truth beside it.
#
# </details>
#
# ## Further reading
#
# - [Papineni et al. (2002)](https://aclanthology.org/P02-1040/): BLEU, made for translation.
# - [Vedantam et al. (2015)](https://arxiv.org/abs/1411.5726): CIDEr and CIDEr-D.
# - [Mao et al. (2018)](https://www.ijcai.org/proceedings/2018/0592.pdf), section 4.1: Instance
#   Coverage.
# - [Rohrbach et al. (2018)](https://arxiv.org/abs/1809.02156): counting hallucinated objects.
# - [Hessel et al. (2021)](https://arxiv.org/abs/2104.08718): CLIPScore, which needs no references.
# - The course's [bibliography](../docs/bibliography.md).
