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
# # 02 · LDA topics
#
# **People describe the same picture from different angles. Can we find those angles without any
# labels?**
#
# Ask a captioner for three sentences and you tend to get one sentence three times. TOMS's cure is
# to give each sentence a **topic** to be about. This lesson finds the topics, from text alone, with
# latent Dirichlet allocation (LDA), and turns each into a vector for lesson 03. It follows section
# 3.3 of the TOMS paper, and builds on the vocabulary of lesson 00. Reading takes about 35 minutes,
# and running one or two.

# %% tags=["parameters"]
dataset = "scenes"  # or the path of a data set, such as Flickr8k's folder
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch

from paragen_lite.course.lesson import Lesson, expect, show_source
from paragen_lite.experiments.pairs import cached_topics
from paragen_lite.plots.charts import coherence_curve, topic_words
from paragen_lite.plots.pictures import sentences_by_topic
from paragen_lite.text import Vocabulary
from paragen_lite.topics import TopicConfig, fit_topics

# %% [markdown]
# First, what we are after. This cell fits LDA to the training sentences, and colours some sentences
# that it has not seen, as in the paper's Figure 1.

# %%
lesson = Lesson(dataset, profile, seeds, figures)
sentences = [s for example in lesson.data.split("train") for s in example.sentences]
vocabulary = Vocabulary.build(sentences, lesson.settings.least_word_count)
topics = cached_topics(sentences, vocabulary, lesson.settings.topics)
lesson.show(
    sentences_by_topic(lesson.data.split("val")[:3], topics), "toms_figure1", scenes_only=True
)

# %% [markdown]
# Each sentence begins with the number of its likeliest topic, and words that are among that topic's
# ten likeliest share its colour. In grey are the first four of those. The colours start anew for
# each picture, so go by the number. One picture's sentences usually fall under several topics:
# those are the angles.
#
# ## The story that LDA tells
#
# LDA pretends that every *document* was written by rolling dice. For us, as in the paper, **one
# sentence is one document**. There are $K$ topics, and a topic $z$ is nothing but a probability for
# each word, $\phi_{w,z} = p(w \mid z)$. To write a sentence $d$:
#
# 1. Draw its mixture of topics, $\eta_z = p(z \mid d)$, from a Dirichlet distribution with the
#    parameter $\alpha$.
# 2. For each word, draw a topic from that mixture, and then the word from that topic.
#
# A Dirichlet distribution is a way of drawing $K$ shares that sum to 1, and $\alpha$ says how even
# they tend to be:

# %%
rng = np.random.default_rng(0)
figure, axes = plt.subplots(1, 3, figsize=(9, 2.4), sharey=True)
for ax, alpha in zip(axes, [0.05, 0.5, 5.0], strict=True):
    mixtures = pd.DataFrame(rng.dirichlet([alpha] * 5, size=12))
    mixtures.plot.bar(stacked=True, width=0.9, legend=False, ax=ax)
    ax.set(title=f"α = {alpha}", xticks=[], xlabel="12 sentences", ylabel="share of each topic")
lesson.show(figure)

# %% [markdown]
# Each bar is one sentence's mixture of five topics. With a small $\alpha$, most sentences are about
# one thing, which is what we believe of captions.
#
# Nobody writes like this; the story even ignores the order of words. But *fitting* runs it
# backwards: it looks for the topics under which our sentences are most likely. Words that keep
# turning up together end in one topic, because that explains them most cheaply. Here it is on four
# sentences, repeated so that there is something to count:

# %%
tiny = [
    "dog runs on grass",
    "dog chases ball on grass",
    "kite flies in sky",
    "bird flies in blue sky",
] * 25
tiny_topics = fit_topics(tiny, Vocabulary.build(tiny), TopicConfig(topics=2, passes=30))
pd.DataFrame(tiny_topics.word_probabilities, columns=tiny_topics.words).rename_axis("topic").round(
    2
)

# %% [markdown]
# Each row is a topic's $\phi$, and sums to 1. "On" and "in" are gone: we drop a short list of
# **stop words**, which occur everywhere and so say nothing about a topic. With $\phi$ known, we can
# **infer** the mixture $\eta$ of any new sentence:

# %%
new = ["A dog with a ball.", "A bird in the sky.", "A dog chases a blue kite."]
pd.DataFrame(tiny_topics.infer(new), index=new).rename_axis(columns="topic").round(2)


# %% [markdown]
# ### Exercise 1 · Which topic wrote this word? (5 minutes)
#
# Fitting repeats one step over and over: it shares out each word among the topics, and then counts
# the shares. By Bayes' rule, topic $z$'s share of the word $w$ in a sentence is proportional to
# $\eta_z \, \phi_{w,z}$. Return the shares of all topics. *Hint: `phi` has a row for each topic,
# and shares sum to 1.*

# %% tags=["exercise"]
def word_shares(eta: np.ndarray, phi: np.ndarray, word: int) -> np.ndarray:
    ### BEGIN SOLUTION
    joint = eta * phi[:, word]
    return joint / joint.sum()
    ### END SOLUTION


# %% tags=["check"]
answer = word_shares(np.array([0.8, 0.2]), np.array([[0.9, 0.1], [0.4, 0.6]]), word=1)
mistakes = {
    "Divide by the sum.": [0.08, 0.12],
    "The sentence's own mixture counts too.": [1 / 7, 6 / 7],
    "You took a topic's row: take the word's column.": [0.32 / 0.44, 0.12 / 0.44],
}
expect(answer, [0.4, 0.6], "a word that the sentence's lesser topic likes", mistakes)

# %% [markdown]
# We leave the fitting to gensim. It starts from random numbers, and so does its inference, so
# `fit_topics` fixes the seeds, and infers each training sentence's $\eta$ once. You get the same
# topics every time, so `cached_topics` keeps them on disk.
#
# ## What the topics are
#
# The usual way to read a topic is by its likeliest words, as in the paper's Table 4. These are the
# topics that most training sentences belong to.

# %%
sizes = np.bincount(topics.training_shares.argmax(axis=1), minlength=topics.config.topics)
top_words = topics.top_words(7)
table4 = pd.DataFrame(
    {"topic": topic, "sentences": sizes[topic], "word": word, "probability": probability}
    for topic in np.argsort(-sizes, kind="stable")
    for word, probability in top_words[topic].items()
)
lesson.save(table4, "toms_table4")
title = f"The largest of {len(sizes)} topics ({lesson.label})"
lesson.show(topic_words(table4, title), "toms_table4")


# %% [markdown]
# Try to give each panel a name. Some are a subject, some a way of speaking, and some are two
# unrelated things that had to share a topic. A sentence has only a handful of words, which is
# little evidence of what belongs together, so LDA's topics are rougher here than on long documents.
#
# ## How many topics?
#
# LDA does not choose $K$. One guide is **topic coherence** (not lesson 00's, of a paragraph): do a
# topic's top words really occur together? For two words, with $p$ the share of sentences that hold
# them, the *normalised pointwise mutual information* is
#
# $$\text{NPMI}(a, b) = \log \frac{p(a, b)}{p(a)\,p(b)} \Big/ -\log p(a, b)$$
#
# It is 1 if they only ever occur together, 0 if they are independent, and nears −1 if they never
# meet. A model's coherence is the mean over all pairs of top words in all its topics.
#
# ### Exercise 2 · NPMI (10 minutes)
#
# Each sentence is given as a set of words. You may assume that the two words meet at least once.
# *Hint: `np.mean([a in s for s in sentences])` is $p(a)$.*

# %% tags=["exercise"]
def npmi(a: str, b: str, sentences: list[set[str]]) -> float:
    ### BEGIN SOLUTION
    p_a, p_b, p_both = (np.mean([words <= s for s in sentences]) for words in ({a}, {b}, {a, b}))
    return np.log(p_both / (p_a * p_b)) / -np.log(p_both)
    ### END SOLUTION


# %% tags=["check"]
twelve = [{"dog", "ball"}, {"dog"}, {"dog", "grass"}, {"ball"}, {"kite"}, {"sky"}] + [{"bird"}] * 6
mistakes = {"Divide by -log p(a, b).": np.log(2), "The divisor has a minus sign.": -0.279}
expect(npmi("dog", "ball", twelve), 0.279, "'dog' and 'ball'", mistakes)

# %% [markdown]
# We fit LDA for several $K$, twice each from different random starts. To keep it quick, these fits
# see only a part of the sentences; coherence is counted on the rest.

# %%
half = min(len(sentences) // 2, 2000 if lesson.data.drawn else 6000)
fits = []
for count in [5, 10, 20, 40, 80]:
    for seed in range(2):
        config = replace(lesson.settings.topics, topics=count, seed=seed)
        fitted = cached_topics(sentences[:half], vocabulary, config)
        fits.append(
            {"topics": count, "seed": seed, "coherence": fitted.coherence(sentences[half:])}
        )
sweep = pd.DataFrame(fits)
lesson.save(sweep, "topic_coherence")
lesson.show(coherence_curve(sweep, f"Coherence ({lesson.label})"), "topic_coherence")
print("Most coherent: K =", sweep.groupby("topics")["coherence"].mean().idxmax())
print("The course uses K =", lesson.settings.topics.topics)

# %% [markdown]
# Higher is better, and the gap between two dots at one $K$ shows how much is luck. Values near or
# below 0 are usual for single sentences: "red" and "blue" may well share a topic, yet rarely share
# a sentence.
#
# > **The paper is silent** on $K$, except that it used 100 for COCO, a far larger data set.
# > Coherence measures how well topics read, and we need topics that help a captioner. So the
# > course's $K$ for photos was chosen by the captions' validation scores, and not by this curve.
# > For scenes we simply take as many topics as there are kinds of thing.
#
# ## Did LDA find the real topics?
#
# On photos, nobody can say. But the scenes' grammar writes five known kinds of sentence: about the
# *setting*, a *count*, a thing's *look*, its *place*, or a *relation* between two. LDA was never
# told. We give each drawn validation sentence its likeliest topic, and count.

# %%
from paragen_lite.data.scene_text import read_facts
from paragen_lite.experiments.pairs import sentence_profile, training_topics

drawn_topics = training_topics(lesson.scenes, sentence_profile(lesson.scenes, profile))
readings = [read_facts(c)[0] for example in lesson.scenes.split("val") for c in example.captions]
found = drawn_topics.infer([reading.sentence for reading in readings]).argmax(axis=1)
kinds = np.array([reading.kind for reading in readings])

figure, ax = plt.subplots(figsize=(8, 2.8))
sns.heatmap(pd.crosstab(kinds, found), annot=True, fmt="d", cmap="Blues", cbar=False, ax=ax)
ax.set(
    xlabel="LDA's topic", ylabel="true kind", title="Validation sentences (this run, drawn scenes)"
)
ax.tick_params(rotation=0)
lesson.show(figure, "topic_recovery", scenes_only=True)

# %% [markdown]
# A column with one dark cell is a *pure* topic. A row with several is a kind that LDA split up,
# which it must when there are more topics than kinds. Two numbers sum this up. **Purity** is the
# share of sentences that are of their topic's commonest kind. **Adjusted mutual information** is 1
# when two groupings are the same, and 0 when they agree only by chance. We also try a rival
# explanation: that the topics follow the *thing* that a sentence is about.

# %%
from sklearn.metrics import adjusted_mutual_info_score

things = np.array([reading.subject or "none" for reading in readings])
groupings = {
    "kind of sentence": kinds,
    "thing described": things,
    "kind, shuffled": rng.permutation(kinds),
}
recovery = pd.DataFrame(
    {
        "grouping": name,
        "purity": pd.crosstab(truth, found).max().sum() / len(found),
        "adjusted_mutual_information": adjusted_mutual_info_score(truth, found),
    }
    for name, truth in groupings.items()
)
lesson.save(recovery, "topic_recovery", scenes_only=True)
recovery.round(2)


# %% [markdown]
# The shuffled row is what chance gives, and the answer is: partly. Sentences about the setting or
# the count have words of their own, and get topics of their own. Look, place and relation all use
# the same nouns and colours, so LDA mixes them, and sorts them by thing instead. LDA sees only
# which words meet, so it has no reason to prefer our idea of a topic to any other regularity. For
# TOMS that is enough: it needs topics that *differ* and that a picture can *predict*.
#
# ## From a topic to a vector
#
# A neural network needs a topic as a vector. We could learn a free one for each, but the paper
# builds it from the word embeddings $\vec{w}$ that the captioner has anyway. Take topic $k$'s $N$
# likeliest words, numbered $n = 1 \dots N$, and add up their embeddings, each weighted by its
# probability:
#
# $$p(w \mid z_k) = (\phi_{1,k}, \dots, \phi_{N,k}) \qquad \vec{z}_k = \sum_{n=1}^{N} \phi_{n,k} \, \vec{w}_n \tag{3, 4}$$
#
# ### Exercise 3 · The topic embedding (10 minutes)
#
# `word_ids` and `phi` both have the shape (topics, N), and `embeddings` has a row for each word.
# Return a row for each topic. *Hint: `embeddings[word_ids]` has the shape (topics, N, width).*

# %% tags=["exercise"]
def embed_topics(
    word_ids: torch.Tensor, phi: torch.Tensor, embeddings: torch.Tensor
) -> torch.Tensor:
    ### BEGIN SOLUTION
    return (phi[:, :, None] * embeddings[word_ids]).sum(dim=1)
    ### END SOLUTION


# %% tags=["check"]
three_words = torch.tensor([[1.0, 0.0], [0.0, 1.0], [2.0, 2.0]])
answer = embed_topics(torch.tensor([[0, 2]]), torch.tensor([[0.5, 0.3]]), three_words)
mistakes = {
    "Eq. 4 does not rescale φ to sum to 1.": [[1.375, 0.75]],
    "Weigh each word by its φ.": [[3.0, 2.0]],
    "Take the sum, not the mean.": [[0.55, 0.3]],
    "You summed over the width: sum over the N words.": [[0.5, 1.2]],
}
expect(answer, [[1.1, 0.6]], "one topic of two words", mistakes)

# %% tags=["reveals-solution"]
from paragen_lite.toms.model import TopicEmbedding

show_source(TopicEmbedding)

# %% [markdown]
# The topic is *tied* to its words: it is computed afresh from them at every step, while $\phi$
# stays as LDA left it. So whatever the captioner learns about a topic, it learns about that topic's
# words. We can watch the gradient go there:

# %%
tiny_vocabulary = Vocabulary.build(tiny)
embed = torch.nn.Embedding(len(tiny_vocabulary), 4)
topic_embedding = TopicEmbedding(tiny_topics.top_words(3), tiny_vocabulary)
topic_embedding(torch.tensor([0]), embed).sum().backward()

print("parameters of its own:", len(list(topic_embedding.parameters())))
gradients = zip(tiny_vocabulary.words, embed.weight.grad[:, 0].tolist(), strict=True)
print("words with a gradient:", {word: round(size, 2) for word, size in gradients if size})

# %% [markdown]
# Only topic 0's three top words are reached, each in proportion to its $\phi$: compare the first
# row of the small table above.
#
# ## On real photos
#
# The same code on Flickr8k's 30,000 training captions gives these topics, and this curve. Read them
# as before: the bars are $\phi$, and each dot is one fit.

# %%
real = lesson.committed("toms_table4")
title = f"The largest of {real['topic'].nunique()} topics ({lesson.committed_label})"
lesson.show(topic_words(real, title))
real_sweep = lesson.committed("topic_coherence")
lesson.show(coherence_curve(real_sweep, f"Coherence ({lesson.committed_label})"))

# %% [markdown]
# The topics also tell you what this data set is about, and so what a model trained on it will know
# how to say.
#
# ## What to remember
#
# - A topic is a probability for each word, $\phi$. A sentence is a mixture of topics, $\eta$. LDA
#   finds both without labels.
# - It groups words that occur together, which may or may not be the grouping that you had in mind.
# - Coherence says how well topics read. Choose $K$ by the task that they serve.
# - A topic's embedding is the $\phi$-weighted sum of its top words' embeddings, and has no
#   parameter of its own.
