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
# # 04 · RTT-GAN's generator: look, plan, write
#
# **How does a model know what it has already said, and where to look next?**
#
# TOMS wrote each sentence alone, from one vector for the whole picture. The *Recurrent
# Topic-Transition GAN* (Liang, Hu, Zhang, Gan and Xing, 2017) writes a real paragraph: it reads its
# own last sentence, turns to a region, and writes the next. Here we build its generator part by
# part, and measure what each part buys. The "GAN" half, two networks that judge the text, is lesson
# 05. This builds on the regions of lesson 01, and on teacher forcing and beam search from lesson
# 03. Reading takes about an hour. Running takes 3 to 5 minutes on scenes.

# %% tags=["parameters"]
dataset = "scenes"  # or the path of a data set of paragraphs or captions
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in
corpus = None  # a file of paragraphs without pictures, to pre-train on where pairs are few
init_from = None  # a folder from `paragen-lite train rtt-gan`, to start from

# %% tags=["imports"]
from itertools import product

import torch

from paragen_lite.course.lesson import Lesson, expect, show_source
from paragen_lite.experiments import pairs, variants
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.experiments.tables import Pictures, build_table, labelled, long_table, summary_table
from paragen_lite.plots.charts import training_curves
from paragen_lite.plots.diagrams import generator_diagram
from paragen_lite.plots.pictures import gallery, heading
from paragen_lite.plots.scores import score_rows

# %%
lesson = Lesson(dataset, profile, seeds, figures)
inputs = read_inputs(lesson.data, profile, corpus=corpus, init_from=init_from)
regions, val = inputs.regions, inputs.split("val")
label = lesson.label + ", joined captions" * inputs.joined
phrases = pairs.phrase_bank(inputs).nearest(regions[val[0]].features)[:8]
lines = [heading("Given: regions, with these phrases"), " · ".join(phrases)]
lines += [heading("Wanted: a paragraph like this"), val[0].paragraphs[0]]
lesson.show(gallery([(val[0].picture(), lines)]))
lesson.show(generator_diagram(), "rtt_generator_diagram", scenes_only=True)

# %% [markdown]
# Above is the task, and below it the map. One trip round the loop writes one sentence. The orange
# boxes alone are an older model, which we meet first; RTT-GAN adds the blue ones. The paper says
# RNN, and each of them is an LSTM. From here on, equation numbers are RTT-GAN's, and not TOMS's. If
# a data set has captions but no paragraphs, we join each picture's captions into one, and say so in
# every title.
#
# ## Two simpler models
#
# **Image-Flat** is lesson 03's NIC, with the whole paragraph as one long sentence and the full stop
# as one more word. It sees the picture once, and must remember it for fifty words.
#
# **Regions-Hierarchical** (Krause et al., 2017) splits the job between two LSTMs. The **sentence
# RNN** takes one step for each sentence. Its hidden state $h^S_t$ is that sentence's **topic
# vector**: not one of LDA's topics, but any vector that training finds useful. A linear layer on it
# chooses between CONTINUE and STOP, where STOP means "this sentence is the last". The **word RNN**
# then turns the topic vector into words. We call all that comes before the word RNN the *planner*,
# and its output a `Plan`.

# %%
from paragen_lite.rtt_gan.baselines import PooledPlanner

show_source(PooledPlanner.start, PooledPlanner.step)


# %% [markdown]
# `v` holds a vector $v_j$ for each region $j$, a learned projection of its feature and its box.
# `regions.mask` says which of them are real and not padding. A planner's `start` does what all
# sentences share, and its `step` is called once for each sentence. This planner keeps the largest
# value of each unit over all regions, and gets that same pooled vector for every sentence. Two
# things are missing. Pooling forgets *which* region was red and which was a kite. And `previous`,
# the sentence just written, is never used: the planner does not know what the word RNN made of its
# plan.
#
# ## The paragraph RNN: what have I said?
#
# RTT-GAN mends the second fault with a third LSTM. Before sentence $t$, the **paragraph RNN** reads
# the mean of the word embeddings of sentence $t-1$ (zeros before the first), and its state $h^P_t$
# sums up the paragraph so far.
#
# A batch of paragraphs is a tensor of word numbers with three axes: paragraph, sentence, word. Both
# of the last two are padded with 0, so every mean and every softmax in this lesson needs a mask.
#
# ### Exercise 1 · A sentence as one vector (5 minutes)
#
# `ids` has a row for each sentence, and `table` a row for each word of the vocabulary. Return each
# sentence's mean embedding. Numbers 0 to 3 are padding, `<start>`, `<end>` and `<unknown>`: leave
# them out. A sentence with no other word gives zeros. *Hint: `table[ids]` looks up all the words,
# and `clamp(min=1)` avoids 0 / 0.*

# %% tags=["exercise"]
def mean_embedding(ids: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    ### BEGIN SOLUTION
    real = (ids > 3)[..., None]
    return (table[ids] * real).sum(-2) / real.sum(-2).clamp(min=1)
    ### END SOLUTION


# %% tags=["check"]
ids = torch.tensor([[1, 4, 5, 2], [1, 5, 2, 0], [0, 0, 0, 0]])
answer = mean_embedding(ids, table=torch.tensor([[9.0], [9.0], [9.0], [9.0], [2.0], [4.0]]))
mistakes = {
    "Leave out the markers and the padding.": [[6], [7.75], [9]],
    "Divide by the number of real words, not by the padded length.": [[1.5], [1], [0]],
}
expect(answer, [[3], [4], [0]], "sentences of two words, one word and none", mistakes)

# %% [markdown]
# ## Visual attention: where do I look?
#
# In place of pooling, each sentence gets its own weighted mean of the regions. A linear layer
# $\beta$ turns the paragraph RNN's and the sentence RNN's states into a **query**, as wide as a
# region's vector. A second one, $\alpha$, scores each region against it, and a softmax turns the
# scores into weights $a_j$:
#
# $$q = \beta(h^P_t, h^S_{t-1}) \qquad a_j = \text{softmax}_j\, \alpha(v_j, q) \qquad f^v_t = \sum_j a_j v_j \tag{5}$$
#
# The paper says only that $\alpha$ is "a single linear layer". The obvious reading is a layer over
# $v_j$ and $q$ joined end to end. Try that with two quite different queries, and then try a layer
# over their element-wise product $v_j \odot q$:

# %%
torch.manual_seed(0)
v, queries = torch.randn(3, 4), torch.randn(2, 4)  # three regions, two queries
on_joined, on_product = torch.randn(8), torch.randn(4)
for name, score in {
    "joined": lambda q: torch.cat([v, q.expand(3, 4)], dim=1) @ on_joined,
    "product": lambda q: (v * q) @ on_product,
}.items():
    print(f"{name:8}", *(score(q).softmax(0).numpy().round(2) for q in queries))


# %% [markdown]
# Joined, both queries give the *same* weights. The query adds one number to every region's score,
# and a softmax ignores that. Such a model would train without complaint, and look at the same place
# for every sentence.
#
# > **We read the paper** as $\alpha(v_j \odot q)$, which also explains why it makes $q$ as wide as
# > $v_j$. It divides the scores by their sum; we use a softmax, as scores can be negative.
#
# ### Exercise 2 · Eq. 5, with a mask (10 minutes)
#
# For one picture, return the weights $a_j$. `v` has a row for each region, and `alpha` is the
# linear layer's weight vector. A region whose `mask` is False must get exactly 0. *Hint: what score
# does a softmax turn into 0?*

# %% tags=["exercise"]
def attend(v: torch.Tensor, q: torch.Tensor, alpha: torch.Tensor, mask: torch.Tensor):
    ### BEGIN SOLUTION
    return ((v * q) @ alpha).masked_fill(~mask, -torch.inf).softmax(0)
    ### END SOLUTION


# %% tags=["check"]
v = torch.tensor([[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]])
q, alpha = torch.tensor([2.0, 6.0]).log() / torch.tensor([1, 2]), torch.tensor([1.0, 2.0])
answer = attend(v, q, alpha, mask=torch.tensor([True, True, False]))
mistakes = {
    "The padding got a weight: a score of 0 is not enough.": [2 / 9, 6 / 9, 1 / 9],
    "Mask before the softmax, so that the weights sum to 1.": [2 / 9, 6 / 9, 0],
    "Use alpha too.": [0.4495, 0.5505, 0],
}
expect(answer, [0.25, 0.75, 0], "scores of log 2 and log 6, and one padded region", mistakes)

# %% [markdown]
# The package scores with $v_j \cdot (\alpha \odot q)$, which is the same sum, and adds a
# `log_prior`. For a mask that is $\log 1 = 0$ or $\log 0 = -\infty$, and in a moment it will be
# more. The planner below it is the diagram's middle row as far as the sentence RNN, which now reads
# $f^v_t$.

# %% tags=["reveals-solution"]
from paragen_lite.rtt_gan.generator import Attention, Planner

show_source(Attention.forward, Planner.step)

# %% [markdown]
# ## Language attention: which word can I borrow?
#
# Each region comes with a phrase, such as "small red kite". Those are often just the words that the
# sentence needs. So before *every word*, the word RNN attends over the words of all the phrases.
# Let $e_{j,k}$ be the embedding of word $k$ in region $j$'s phrase, and $h^w_{i-1}$ the word RNN's
# last state:
#
# $$q = \beta(h^S_t, h^w_{i-1}) \qquad b_{j,k} = \text{softmax}_{j,k}\big(\alpha(e_{j,k} \odot q) + \log a_j\big) \qquad f^l_i = \sum_{j,k} b_{j,k}\, e_{j,k} \tag{6}$$
#
# This is the same `Attention`, with weights of its own. The prior $\log a_j$ ties the two together:
# words of the regions that this sentence looks at start ahead. The paper multiplies by $a_j$
# *after* the softmax. With its 50 regions, see what that leaves:

# %%
a, scores = torch.randn(50).softmax(0), torch.randn(50)  # one word to a phrase
print(f"as printed: the weights sum to {(scores.softmax(0) * a).sum():.3f}")
print(f"with log a: the weights sum to {(scores + a.log()).softmax(0).sum():.3f}")

# %% [markdown]
# > **We depart from the paper** twice here. Adding $\log a_j$ gives the same proportions, but does
# > not shrink $f^l$ to a fiftieth. And the paper's word RNN reads $f^l$ alone, so it would never
# > know which word it has just written. Ours also reads that word, and the topic vector, at every
# > step.
#
# Here is the word RNN. `start` runs once a sentence, and `step` once a word. `phrase_vectors` holds
# the $e_{j,k}$, and `topic` is $h^S_t$ brought to an embedding's width. Training runs a rearranged
# form, which gives the same numbers much faster; lesson 06 leads from one to the other. In
# `logits`, the layer `output` makes a *guess* at the next word's embedding, and each word's logit
# is the dot product of its own embedding with that guess, plus a bias.

# %%
from paragen_lite.rtt_gan.generator import WordRnn

show_source(WordRnn.start, WordRnn.step, WordRnn.logits)

# %% [markdown]
# ## The reconstruction loss
#
# The loss is lesson 03's, summed over the $T$ sentences. Word $i$ of sentence $t$ is predicted from
# the true words before it, the true sentences $s_{1:t-1}$, and the regions $V$:
#
# $$\mathcal{L}^c = -\sum_{t=1}^{T} \sum_{i} \log P(w_{t,i} \mid w_{t,1:i-1},\, s_{1:t-1},\, V) \tag{3}$$
#
# A yes-or-no loss on each sentence teaches STOP. With teacher forcing the planner needs nothing
# from the word RNN, so it makes all its plans first. Then every sentence of the batch goes through
# the word RNN *together*, as one row each. Here is a tiny generator on two paragraphs, of two
# sentences and one:

# %%
from paragen_lite.batches import pad_paragraphs
from paragen_lite.rtt_gan.generator import Generator, GeneratorConfig, RegionBatch, RegionEncoder

sizes = GeneratorConfig(region=6, embed=4, paragraph=5, sentence=7, word=5)
encoder, word_rnn = RegionEncoder(features=8, config=sizes), WordRnn(vocabulary_size=10, config=sizes)
tiny = Generator(encoder, Planner(sizes), word_rnn)
phrase_ids = torch.tensor([[[4, 5], [6, 0], [7, 0]], [[8, 9], [4, 0], [0, 0]]])  # 3 regions, and 2
boxes = torch.tensor([0.1, 0.1, 0.6, 0.6]).expand(2, 3, 4)
paragraphs = pad_paragraphs([[[4, 5, 6], [7]], [[8, 9]]])
logits, plans = tiny(RegionBatch(torch.randn(2, 3, 8), boxes, phrase_ids), paragraphs)
print(paragraphs, f"logits: {tuple(logits.shape)}", sep="\n")
print("a_j of each first sentence:", plans.attention[:, 0].detach().numpy().round(2), sep="\n")


# %% [markdown]
# There are nine rows of logits, for six words and three `<end>`s, and none for padding. The second
# picture's missing region has a weight of 0.
#
# ## Four additions of ours
#
# That is the paper's generator. It had 14,575 paragraphs to learn from, and we have far fewer, so
# we give it some help. We train it both with and without, so you will see what that is worth.
#
# | option | what it does | why |
# |---|---|---|
# | `tagged_phrases` | adds a projection of $v_j$ to each $e_{j,k}$ | so the word "kite" also carries that kite's place and look |
# | `shortcuts` | feeds $h^P$ to the sentence RNN too, and adds $f^l$ to the guess | to copy a word is then easy from the start |
# | `guidance` | a small loss when $a_j$ misses the regions whose phrases share most words with the true sentence | with tags, the word RNN can find a region without $a_j$, which then learns little |
# | `fatigue` | lowers a word's logit by a *learned* amount that grows with its uses in earlier sentences | a mean embedding is a poor record of what was said |
#
# > **We depart from the paper** in every model here, too. A region's vector includes its box.
# > LayerNorm stands in for batch normalisation, which the paper runs on batches of one. And `lite`
# > has narrow layers, fewer regions, dropout and AdamW; the `paper` profile has the paper's
# > settings.
#
# ## Writing
#
# Now the loop is a real loop: plan, write a sentence by beam search of width 2, read it, and plan
# again. It ends at STOP, or after 6 sentences of at most 30 words. As in lesson 03, only small
# words such as "the" may come twice in a sentence.
#
# Paragraph models are known to say the same thing again and again. A blunt cure, which came a year
# after this paper, is **trigram blocking**: never finish a run of three words that the paragraph
# already has.
#
# ### Exercise 3 · Trigram blocking (5 minutes)
#
# `said` is the words so far, as numbers. Return the words that may not come next, sorted and each
# once. *Hint: slide over `said`, and compare each two neighbours with its last two words.*

# %% tags=["exercise"]
def blocked(said: list[int]) -> list[int]:
    ### BEGIN SOLUTION
    return sorted({said[at + 2] for at in range(len(said) - 2) if said[at : at + 2] == said[-2:]})
    ### END SOLUTION


# %% tags=["check"]
mistakes = {
    "Match the last two words, not only the last.": [5, 7, 8],
    "There can be several such words.": [7],
}
expect(blocked([4, 6, 7, 4, 6, 5, 9, 6, 8, 4, 6]), [5, 7], "a text that ends in 4, 6", mistakes)

# %% [markdown]
# ## Training
#
# We train five models. After the two simpler ones, the third adds the paragraph RNN with visual
# attention, and the fourth language attention. All get the same pairs, widths, learning rate and
# number of steps, and each keeps the epoch whose freely written validation paragraphs have the best
# CIDEr. The paper also uses METEOR, but its scorer is too slow to run after every epoch.
#
# The fifth has our additions. Its name, "Fully, no critics", is the paper's: *fully supervised*,
# since it learns from picture-paragraph pairs. Training ends with a last *stage*: four short epochs
# at a low learning rate, which go on from the best epoch so far. In lesson 05 the critics join in
# for those, and to compare fairly, these models take them too.

# %%
from paragen_lite.experiments.tables import history_table

attending = [variants.VISUAL_ATTENTION, variants.BOTH_ATTENTIONS, variants.FULLY_NO_CRITICS]
five = [variants.IMAGE_FLAT, variants.HIERARCHICAL, *attending]
settings = pairs.paragraph_profile(inputs)
print(settings.generator, settings.writing, sep="\n")
models = variants.train_variants(inputs, product(five, lesson.seeds))
ours = models[variants.FULLY_NO_CRITICS, 0]
print("stages:", {stage["stage"]: f"{stage['pairs']} pairs" for stage in ours.about["stages"]})
history = history_table(models)
lesson.save(history, "rtt_generator_training")
figure = training_curves(history, "reconstruction", "Eq. 3 (nats a paragraph)", f"Training ({label})")
lesson.show(figure, "rtt_generator_training")

# %% [markdown]
# On the left is Eq. 3 on the training pairs, and on the right the score that picks the epoch. The
# right side is jumpy, as one changed word early in a paragraph changes all that follows.
#
# Here is what they write about the first validation pictures. On scenes, the checker colours a
# sentence red if any fact in it is false.

# %%
from paragen_lite.plots.pictures import checked

rows = []
for example in val[:2]:
    lines = []
    for variant in five:
        (sentences,) = models[variant, 0].write(regions, [example])
        lines += [heading(variant.name), checked(sentences, example)]
    rows.append((example.picture(), lines))
lesson.show(gallery(rows), "rtt_generator_examples", scenes_only=True)

# %% [markdown]
# Read for *binding*: does each thing get its own colour and place, or a neighbour's?
#
# ## Where it looks: the paper's Figure 4

# %%
from paragen_lite.plots.attention import Trace, attention_figure, word_attention

traces = [Trace(ours, regions, example) for example in val[:2]]
lesson.show(attention_figure(traces[0]), "rtt_figure4", scenes_only=True)
lesson.show(attention_figure(traces[-1]))

# %% [markdown]
# Each panel is one sentence. It shows the box with the largest $a_j$, and the runner-up if that has
# 5% or more. Their phrases are below, and a word is bold if language attention gave it a quarter of
# its weight at some step. Watch the box move on from sentence to sentence. It learned that order
# from the training paragraphs.
#
# Now one sentence from close by, the last of the first picture. Each row is Eq. 6 at the moment
# when that row's word was chosen.

# %%
last = len(traces[0].sentences) - 1
lesson.show(word_attention(traces[0], last), "rtt_language_attention", scenes_only=True)

# %% [markdown]
# Look at the rows for a size, a colour or a noun: a dark cell under the same word, or a synonym, is
# a copy. For "is" or "the" there is nothing to copy, but the weights must still go somewhere.
#
# Such figures always look convincing, since we see what we hope to. On scenes we can count. For
# each test sentence about a thing, is the most attended box on that thing? Chance is a box drawn at
# random. To name a thing that is not there is a miss, for chance too.

# %%
from paragen_lite.experiments.probes import attention_on_things

test = Pictures.of(regions, "test")
if lesson.data.drawn:
    looks = {
        (variant.name, seed): attention_on_things(models[variant, seed], regions, test.examples)
        for variant, seed in product(attending, lesson.seeds)
    }
    looks = summary_table(looks)
    lesson.save(looks, "rtt_attention")
    print(looks.round(1).to_string(index=False))
else:
    print("Only the drawn scenes know where each thing is.")

# %% [markdown]
# The last model was nudged towards this by `guidance`, from the phrases and never from the true
# boxes. The other two had no such help, so compare each with its own chance row. An attention layer
# is free to look nowhere in particular.
#
# ## Personalised paragraphs: Figures 1 and 6
#
# The paragraph RNN does not care who wrote the sentence that it reads. So we can write the first
# one ourselves, and let the model go on. We give it two different sentences of the reference, and
# then one with words that it has never met. Put your own in their place.

# %%
from paragen_lite.text import split_sentences, split_words

example = val[:2][-1]
reference = split_sentences(example.paragraphs[0])
lines = [heading("By itself"), " ".join(ours.write(regions, [example])[0])]
for opening in (reference[len(reference) // 2], reference[-1], "A quokka photobombs this picture."):
    ((first, *rest),) = ours.write(regions, [example], first_sentence=opening)
    unknown = [word for word in split_words(first) if word not in ours.vocabulary.ids]
    lines.append(heading(f"Given the first sentence (unknown words: {', '.join(unknown) or 'none'})"))
    lines.append([(first, "#0173b2"), (" ".join(rest), "black")])
lesson.show(gallery([(example.picture(), lines)]), "rtt_figure6", scenes_only=True)

# %% [markdown]
# Check whether the model goes on from your sentence, or says it again. All that it gets is a mean
# of word embeddings, so word order is lost, and unknown words are left out of that mean. On scenes
# there is a further limit: every training paragraph opens with the setting, so any other opening is
# new to it.
#
# ## What each part buys
#
# Last of all, the test split. Two baselines that learn nothing keep us honest: one typical training
# paragraph for every picture, and the paragraph of the training picture whose feature is nearest.

# %%
from paragen_lite.experiments.rtt_tables import model_rows, paragraph_scores, simple_rows

results = build_table(simple_rows(inputs, test) + model_rows(test, five), models).scores
names = [variant.name for variant in five]
summary = summary_table(results, differences=list(zip(names[1:], names, strict=False)))
lesson.save(labelled(long_table(results), inputs.joined), "rtt_generator")
lesson.save(labelled(summary, inputs.joined), "rtt_generator_intervals")
shown = ["METEOR", "CIDEr", "truth", "facts_of_reference", "repetition", "words"]
lesson.show(score_rows(summary, shown, f"Test split ({label})"), "rtt_generator")

# %% [markdown]
# *Truth* is the share of stated facts that are true. A model could get that by saying little, so
# the next panel gives its number of true facts, as a percentage of the reference's number. Read
# CIDEr beside `words`, because of its length penalty. Each model adds to the one above it, and may
# still score lower; see how many lose to the look-up. The chart shows what each learns *in this
# short training*, with settings chosen for the last: without phrases to copy, a model must learn to
# read the features first, which takes longer. Below, each addition is a paired difference with its
# interval, which covers the luck of the pictures and not that of the seed.

# %%
from paragen_lite.experiments.tables import verdict_table

verdict_table(summary, ["METEOR", "CIDEr", "truth"])

# %% [markdown]
# ## Where it fails, and what blocking costs
#
# We go back to the validation pictures, and write with and without trigram blocking.

# %%
both = {}
for name, block in (("free", False), ("trigrams blocked", True)):
    both[name] = ours.with_writing(block_trigrams=block).write(regions, val)
scores = long_table({(name, 0): paragraph_scores(texts, val) for name, texts in both.items()})
scores[scores["metric"].isin(shown)].pivot_table("value", "model", "metric", sort=False).round(1)

# %% [markdown]
# Blocking ends repetition by force. But when two things are both "on the left", it forbids the
# truth too. Our settings leave it off for scenes, and turn it on for photos; the two rows show what
# it does on your data. On scenes we can also ask which kinds of fact go wrong:

# %%
from paragen_lite.experiments.probes import facts_by_kind

if lesson.data.drawn:
    print(facts_by_kind(both["free"], val).round(1).to_string())

# %% [markdown]
# Expect trouble with counts, which a weighted *mean* of regions hides, and with relations, which
# need two regions at once. Colours have a trap of their own: some pairs of kind and colour are in
# no training scene, and so in no phrase.
#
# ## On real photos
#
# Tell-me-more (Ilinykh, Zarrieß and Schlangen, 2019) has five sentences for each photo of a home.
# We have only 338 pairs to train on, too few to learn English from. But there are 5,184 more
# paragraphs without photos. So every model first trains on **borrowed pairs**: each of those
# paragraphs, with the two training photos whose regions best match its noun phrases. The photo is
# never quite right, but it is usually the right kind of room.

# %%
real = lesson.committed("rtt_generator_intervals", "tell-me-more")
lesson.show(score_rows(real, shown, "100 test photos (committed run, Tell-me-more, one seed)"))
verdict_table(real, ["METEOR", "CIDEr"])

# %% [markdown]
# With 100 photos and one reference each, the intervals are wide: see how many of the additions can
# be told from none.
#
# ## What to remember
#
# - A hierarchy splits *what to say next* from *how to say it*. The paragraph RNN closes the loop,
#   and lets you write the first sentence.
# - Attention needs the query and the item to *interact*. Test that its weights change with the
#   query.
# - Visual attention picks regions once a sentence; language attention picks their phrases' words
#   once a word.
# - An attention figure is an anecdote. Count, and compare with chance.
