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
# # 03 · TOMS: one sentence for each topic
#
# **How do we get a captioner to say something new in its second sentence?**
#
# We build the classic captioner, NIC, and see why its runners-up all sound alike. Then we build
# TOMS, *Topic-Oriented Multi-Sentence* captioning (Mao, Zhou, Wang and Li, 2018), equation by
# equation, and test the paper's claim that it covers more of a picture. This builds on the metrics
# of lesson 00, the whole-picture feature of lesson 01, and the topics of lesson 02. Reading takes
# about an hour. Running takes 1 to 3 minutes on scenes, and about 45 on Flickr8k.

# %% tags=["parameters"]
dataset = "scenes"  # or the path of a data set, such as Flickr8k's folder
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
import pandas as pd
import torch

from paragen_lite.course.lesson import Lesson, expect, show_source
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.plots.charts import training_curves, word_pushes
from paragen_lite.plots.diagrams import toms_diagram
from paragen_lite.plots.pictures import gallery, heading
from paragen_lite.plots.scores import score_bars

# %%
lesson = Lesson(dataset, profile, seeds, figures)
inputs = read_inputs(lesson.data, profile)
regions = inputs.regions
val = regions.dataset.split("val")
features = regions.whole_pictures(val)  # region 0 of each picture: all that these models see
lesson.show(toms_diagram(), "toms_diagram", scenes_only=True)

# %% [markdown]
# This is the map for the lesson; read it from left to right. The orange boxes alone, with the LSTM
# leading straight to the next word, are NIC. TOMS adds the blue ones.
#
# ## NIC: a language model that has seen a picture
#
# A sentence's probability is the product of its words' probabilities, each given the words before
# it and the picture $I$:
#
# $$\log p(S \mid I) = \sum_t \log p(w_t \mid w_0, \dots, w_{t-1}, I)$$
#
# The *Neural Image Caption* model (Vinyals et al., 2015) computes this with an LSTM, a network that
# reads one vector at a time and carries a memory along. Its trick is to feed in the picture as if
# it were the first word. With $x_0$ the picture's feature, brought to the width of a word
# embedding, and $x_t$ the embeddings of `<start>` and the words after it:
#
# $$h_0 = \text{LSTM}(x_0) \qquad h_t = \text{LSTM}(h_{t-1}, x_t) \tag{2}$$
#
# So $h_0$ knows only the picture, and each later $h_t$, the *context*, knows the sentence so far as
# well. The equation numbers are the TOMS paper's.

# %%
from paragen_lite.toms.baselines import Nic
from paragen_lite.toms.model import LstmConfig, PictureLstm

show_source(PictureLstm.read_picture, PictureLstm.read_words, PictureLstm.unroll, Nic.losses)

# %% [markdown]
# `read_picture` is step 0, `read_words` all later steps, and `step` is Eq. 2 once. The models that
# we train first *whiten* the features. That is our addition, a fixed linear map measured on the
# training pictures: it centres the features, and turns down the few directions that would drown the
# rest.
#
# ### Teacher forcing
#
# In training, the model never reads its own words. At each step it is given the *true* word, and
# asked for the next: the inputs and the targets are one sentence, shifted by one. That is **teacher
# forcing**. Every input is known from the start, and an early mistake cannot spoil the rest.
# Here it is on a tiny model:

# %%
from paragen_lite.batches import pad_sentences
from paragen_lite.text import Vocabulary

torch.manual_seed(0)
two = ["A dog runs fast.", "A kite."]
words = Vocabulary.build(two, least_count=1)
batch = pad_sentences([words.encode(sentence) for sentence in two])
for row in batch:
    print("inputs ", [words.words[i] for i in row[:-1]])
    print("targets", [words.words[i] for i in row[1:]], end="\n\n")

sizes = LstmConfig(embed=4, hidden=5, layers=1)
tiny_nic = Nic(PictureLstm(features=6, vocabulary_size=len(words), config=sizes))
print(f"loss {tiny_nic.losses(torch.randn(2, 6), batch)['sentence']:.1f}")
print(f"blind guessing {4 * torch.tensor(len(words)).log():.1f}")

# %% [markdown]
# Padding is left out of the loss. These two sentences have four targets on average, so an untrained
# model should pay about what blind guessing does, four times the logarithm of the vocabulary's
# size.
#
# The catch is that, in use, there is no teacher: the model must build on its own words. A model can
# look good under teacher forcing and write badly. So we always *validate* by letting it write
# freely.
#
# ### Beam search
#
# To write, we could take the likeliest word at each step. But that **greedy** choice can lead into
# a dead end. **Beam search** keeps the few likeliest beginnings, extends each by every word, and
# again keeps the best few. Take a toy model in which the next word depends only on the last:

# %%
from paragen_lite.decoding import BeamConfig, beam_search

toy = Vocabulary.build(["a the dog cat kite"], least_count=1)
follows = {"<start>": {"a": 0.6, "the": 0.4}, "the": {"dog": 0.9, "cat": 0.1}}
follows["a"] = {"dog": 0.3, "cat": 0.3, "kite": 0.4}
table = torch.tensor(
    [[follows.get(w, {"<end>": 1}).get(n, 0) for n in toy.words] for w in toy.words]
)


def toy_step(last_words, state):
    return table[last_words].log(), state


for width in (1, 2):
    (beams,), (scores,) = beam_search(toy_step, (torch.zeros(1),), BeamConfig(width))
    found = zip(beams.tolist(), scores.exp().tolist(), strict=True)
    print(f"width {width}:", {toy.decode(ids): round(p, 2) for ids, p in found})


# %% [markdown]
# A width of 1 is greedy: it takes "a" for its 0.6, and then has only weak choices. A width of 2
# keeps "the" alive, and finds a likelier sentence. Every word lowers a sentence's probability, so
# beam search favours short ones; `BeamConfig.length_power` can offset that.
#
# The beam ends with several sentences, so it is also the obvious way to get three from NIC: take
# the three best. That is our baseline. Bear in mind that the second likeliest sentence is usually
# the likeliest with one word changed.
#
# ## TOMS: first choose a topic, then write
#
# TOMS gives each sentence a topic $z$, and splits the job in two:
#
# $$\log p(S, z \mid I) = \underbrace{\log p(S \mid z, I)}_{\text{write on a topic}} + \underbrace{\log p(z \mid I)}_{\text{which topics suit this picture?}} \tag{1}$$
#
# ### The Fusion Gate Unit
#
# Three things should shape the next word: the context $h_t$, the picture $h_0$, and the chosen
# topic's embedding $\hat z$, which is one of the $\vec z_k$ of lesson 02. The **Fusion Gate Unit**
# (FGU) puts each through a linear layer and a sigmoid $\sigma$, so that every number lies between 0
# and 1:
#
# $$\tilde c_t = \sigma(W_c h_t + b_c) \qquad \tilde v = \sigma(W_v h_0 + b_v) \qquad \tilde z = \sigma(W_z \hat z + b_z) \tag{5, 6, 7}$$
#
# $$f_t = [\, \tilde z \odot \tilde v, \; \tilde c_t \,] \tag{8}$$
#
# Here $\odot$ multiplies element by element, and the brackets join two vectors end to end. For
# numbers between 0 and 1, a product is a soft AND. A topic about colours offers every colour, the
# picture offers all that it shows, and the product keeps what is in *both*.
#
# ### Exercise 1 · The FGU (5 minutes)
#
# The three arguments have been through their linear layers, but not their sigmoids. Return $f_t$.
# *Hint: `torch.cat` along the last axis.*

# %% tags=["exercise"]
def fuse(topic: torch.Tensor, image: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
    ### BEGIN SOLUTION
    return torch.cat([topic.sigmoid() * image.sigmoid(), context.sigmoid()], dim=-1)
    ### END SOLUTION


# %% tags=["check"]
topic_units = torch.tensor([[20.0, 20.0, -20.0, -20.0]])
image_units = torch.tensor([[20.0, -20.0, 20.0, -20.0]])
answer = fuse(topic_units, image_units, torch.zeros(1, 1))
mistakes = {
    "A sum is an OR: the FGU multiplies.": [[2, 1, 1, 0, 0.5]],
    "Take each sigmoid before the product.": [[1, 0, 0, 1, 0.5]],
    "The context goes through a sigmoid too.": [[1, 0, 0, 0, 0]],
    "The context comes last.": [[0.5, 1, 0, 0, 0]],
}
expect(answer, [[1, 0, 0, 0, 0.5]], "units that are on in both, in one, and in neither", mistakes)

# %% [markdown]
# The next word comes from one more linear layer:
#
# $$p(w_{t+1} \mid w_0, \dots, w_t, \hat z, I) = \text{softmax}(W_f f_t + b_f) \tag{10}$$
#
# Now notice something that the paper does not point out. The first half of $f_t$ has no $t$ in it,
# and $W_f$ is linear. Cut $W_f$ in two, and the logits are
#
# $$W_f f_t + b_f = \underbrace{W_\text{common} (\tilde z \odot \tilde v)}_{\text{the same at every step}} + W_\text{context} \, \tilde c_t + b_f$$
#
# So all that a topic does is add **one fixed bias** to each word's logit. The topic is never an
# input to the LSTM. Our code uses this: it computes the bias once a sentence, and never builds
# $f_t$.

# %% tags=["reveals-solution"]
from paragen_lite.toms.model import FusionGate, Toms

show_source(FusionGate, Toms.topic_bias, Toms.word_logits)

# %% [markdown]
# Two things in that code are not in the equations, and neither changes what the model can express.
# They only make it learn faster. First, a sigmoid is flat, with a slope of 0.25 at best, so we make
# up for it: `ScaledLinear` is a linear layer whose input is multiplied by a constant `gain`, which
# $W$ could absorb. Second, with no input a gate gives $\sigma(0) = 1/2$, and a product of two gates
# 1/4. Such an offset drowns a small signal, so we subtract it, which $b_f$ could absorb.

# %% [markdown]
# ### Which topic, in training?
#
# Each training sentence $d$ has a mixture $\eta$ from LDA. Every time we meet the sentence, we draw
# *one* topic from it, and take that topic's embedding. With $1_k$ being 1 for the drawn topic and 0
# for the others:
#
# $$p(1_k = 1 \mid d) = \eta_k \qquad \hat z = \sum_k 1_k \, \vec z_k \tag{11, 12}$$
#
# Only the $n$ likeliest topics may be drawn, since a mixture's tail is noise. With $n = 2$, the
# last two topics here never come up, and the shares 0.6 and 0.2 become 0.75 and 0.25:

# %%
from paragen_lite.toms.model import sample_topics

eta = torch.tensor([0.6, 0.2, 0.12, 0.08])
sample_topics(eta.expand(1000, 4), top=2).bincount(minlength=4) / 1000

# %% [markdown]
# ### Which topics, for a new picture?
#
# A new picture has no sentence to infer a topic from. So a **topic classifier** learns to predict
# it from the picture, with the drawn topic as its label. It asks a separate yes-or-no question for
# each of the $K$ topics:
#
# $$p(z_k \mid I) = \sigma(\theta_k^\top \tilde v + b_k) \tag{9}$$
#
# The loss is the sum of the words' cross-entropies and these $K$ binary ones, which are the two
# terms of the first equation. Only one answer in $K$ is "yes", so each $b_k$ starts where
# $\sigma(b_k) = 1/K$. From even odds, the first updates would do nothing but push all $K$ down.

# %%
from paragen_lite.toms.train import sentence_loss, toms_losses, topic_loss

show_source(Toms.forward, sentence_loss, topic_loss, toms_losses)


# %% [markdown]
# To describe a picture (the paper's section 3.6), scale the $K$ probabilities to sum to 1. Take
# topics from the likeliest down, until their sum is *above* a threshold. These are the picture's
# **observed** topics, and each gets one sentence. A plain picture, with one dominant topic, gets
# few sentences, and a rich one more.
#
# ### Exercise 2 · The observed topics (10 minutes)
#
# From the classifier's sigmoids for one picture, return the observed topics, likeliest first.
# *Hint: `sort` and `cumsum`. The topic that crosses the threshold is the last one in.*

# %% tags=["exercise"]
def observed_topics(sigmoids: torch.Tensor, threshold: float) -> list[int]:
    ### BEGIN SOLUTION
    shares, topics = (sigmoids / sigmoids.sum()).sort(descending=True)
    return topics[: int((shares.cumsum(0) <= threshold).sum()) + 1].tolist()
    ### END SOLUTION


# %% tags=["check"]
answer = observed_topics(torch.tensor([0.2, 0.8, 0.4, 0.6]), threshold=0.75)
mistakes = {
    "Include the topic that takes the sum over the threshold.": [1, 3],
    "Scale the probabilities to sum to 1 first.": [1],
    "Start from the likeliest topic.": [0, 2, 3, 1],
}
expect(answer, [1, 3, 2], "shares of 0.1, 0.4, 0.2 and 0.3", mistakes)

# %% [markdown]
# ## Training
#
# One loop, `Trainer.fit`, trains every model in this course. It takes a task: a model, its losses
# and a way to validate it. It runs AdamW over batches of sentences of similar length, with a
# learning rate that rises briefly and then falls to 0. After each epoch the model writes three
# sentences for some validation pictures, and we keep the weights with the best CIDEr. Both models
# get the same LSTM sizes and the same number of steps.
#
# > **We depart from the paper.** It has two LSTM layers of 512 units; the `lite` profile has one
# > narrower layer, and `paper` has its sizes. It does not state its optimiser, its decoding, $N$,
# > $n$ or the threshold. Ours are printed below, where $N$ is `top_words` and $n$ is `top_topics`;
# > for photos they were chosen on Flickr8k's validation split.
#
# Finished runs are cached. If you edit a model's source and restart the kernel, it is trained
# again.

# %%
from itertools import product

from paragen_lite.experiments.tables import history_table
from paragen_lite.experiments.variants import NIC, TOMS, train_variants

settings = lesson.settings
print(settings.lstm, settings.toms, settings.training, settings.writing, sep="\n")
models = train_variants(inputs, product([TOMS, NIC], lesson.seeds))
toms, nic = models[TOMS, 0], models[NIC, 0]

history = history_table(models).drop(columns="stage")
lesson.save(history, "toms_training")
axis, title = "training loss (nats a sentence)", f"Training ({lesson.label})"
lesson.show(training_curves(history, "sentence", axis, title), "toms_training")

# %% [markdown]
# On the left is the teacher-forced loss on the words. Do not compare the two models by it: TOMS is
# told each sentence's topic, which gives away some of its words. On the right, both write freely,
# with no such help.
#
# ## What they write
#
# This is the paper's Figure 3: NIC's three best beams, and TOMS's sentences on its three likeliest
# topics. The pictures are the first of the validation split, not a selection.

# %%
from paragen_lite.plots.pictures import topic_line

ranked = toms.topic_probabilities(features).argsort(descending=True)[:, :3].tolist()
# In the beam's own order. The other way, consensus, comes further down.
plain_nic, plain_toms = nic.with_writing(consensus=None), toms.with_writing(consensus=None)
by_nic, by_toms = plain_nic.write(features[:4], 3), plain_toms.write_on(features[:4], ranked[:4])
rows = []
for example, beams, topics, sentences in zip(val, by_nic, ranked, by_toms, strict=False):
    lines = [heading("NIC: the three best beams"), *beams, heading("TOMS: one sentence a topic")]
    for colour, (topic, sentence) in enumerate(zip(topics, sentences, strict=True)):
        lines.append(topic_line(sentence, topic, toms.config.topics[topic], colour))
    rows.append((example.picture(), lines))
lesson.show(gallery(rows), "toms_figure3", scenes_only=True)

# %% [markdown]
# Coloured words are among their topic's top words, the first of which are in grey. For each model,
# count how many *different* things you learn about the picture, and then check them against it.
#
# The paper's Figure 4 turns this round: one topic, several pictures. We take the topic that is most
# often a picture's *third*, a side issue and not its main subject, and three pictures for which it
# is.

# %%
third = torch.tensor(ranked)[:, 2]
topic = int(third.mode().values)
chosen = (third == topic).nonzero()[:3, 0].tolist()
by_nic, by_toms = (
    plain_nic.write(features[chosen], 1),
    plain_toms.write_on(features[chosen], [[topic]] * len(chosen)),
)
rows = []
for row, (plain,), (guided,) in zip(chosen, by_nic, by_toms, strict=True):
    guided_line = topic_line(guided, topic, toms.config.topics[topic])
    rows.append((val[row].picture(), [heading("NIC"), plain, heading("TOMS"), guided_line]))
lesson.show(gallery(rows), "toms_figure4", scenes_only=True)

# %% [markdown]
# The topic sets the angle, and the picture fills in the details, though not always rightly.
#
# ### Your turn: pick a topic
#
# Change the two numbers and run the cell again. Lesson 02 shows what the topics are. Try one that
# does not suit the picture: does the model ignore it, or make something up?

# %%
my_picture, my_topic = 0, 1

((sentence,),) = plain_toms.write_on(features[[my_picture]], [[my_topic]])
belief = toms.topic_probabilities(features)[my_picture, my_topic]
lines = [topic_line(sentence, my_topic, toms.config.topics[my_topic])]
lines.append(heading(f"The classifier gives this topic {belief:.1%} for this picture."))
lesson.show(gallery([(val[my_picture].picture(), lines)]))

# %% [markdown]
# We said that a topic is one fixed bias on the logits. Here is that bias for your picture and its
# three likeliest topics. We subtract the mean over all topics, so that only what is particular to
# each remains, and look only at common words: a rare word is too unlikely for its bias to matter.

# %%
every_topic = torch.arange(len(toms.config.topics))
with torch.no_grad():
    *_, biases = toms.network.start(features[my_picture].expand(len(every_topic), -1), every_topic)
pushes = pd.DataFrame(biases - biases.mean(dim=0), columns=toms.vocabulary.words)
pushes = pushes.iloc[:, 4:200]  # past the four markers; the commonest words come first
figure = word_pushes(
    pushes.loc[ranked[my_picture]], f"What a topic adds to the logits ({lesson.label})"
)
lesson.show(figure, "toms_topic_bias")

# %% [markdown]
# A bar of 2 multiplies its word's odds by $e^2 \approx 7$, at *every* step of the sentence. It is
# up to the LSTM's sense of grammar to put that word in a sensible place. The push goes on after the
# word was used, and invites "a boy and a boy", so our decoder lets no word but a stop word come
# twice in a sentence.
#
# ## Choosing within the beam
#
# The likeliest sentence is not always the best bet. If a model is sure of "a boy" but unsure of his
# shirt, some colour still wins the beam, and is usually wrong. We can find out what the model is
# *sure* of by letting it write many sentences at random, each word drawn with its probability. Then
# we take the sentence from the beam that agrees best with those samples. We call this
# **consensus**; its usual name is minimum Bayes risk decoding.

# %%
from paragen_lite.toms.additions import ConsensusConfig, choose_by_consensus

samples = [
    f"a boy {rest}".split() for rest in ("in red jumps", "jumps", "in green jumps high", "runs")
]
beam = [sentence.split() for sentence in ("a boy in blue jumps", "a boy jumps", "a boy runs")]
choose_by_consensus([beam, beam], samples, stop_words={"a", "in"}, config=ConsensusConfig())


# %% [markdown]
# The more samples have a word, the more it is worth, and a sentence is worth roughly the mean of
# its words. "Blue" is in no sample, so the beam's favourite loses. We asked for two sentences from
# the same beam. The second must differ from the first, and words that have been said are worth
# less.
#
# > **We depart from the paper,** which names no decoding method. Consensus and the rule against
# > repeated words were chosen on Flickr8k's validation split. Both models get both. Since consensus
# > rewards new words by itself, we also score both models in plain *beam order*, where any gain in
# > variety is the topics' own.
#
# ## Does it work? The paper's Table 1
#
# Now, last of all, the test split. The paper does not say how several sentences become one score,
# so here is our rule. Both models write the same number of sentences for every picture. The first
# sentences of all pictures are scored as one ordinary run, then the second ones, and so on, and we
# average the runs. IC, truth and repetition take a picture's sentences together.
#
# ### Exercise 3 · Several sentences, one score (5 minutes)
#
# `written` has a list of sentences for each picture, and `metric` scores one sentence for each
# picture. Apply the rule. *Hint: `zip(*written)`.*

# %% tags=["exercise"]
def score_several(written: list[list[str]], metric) -> float:
    ### BEGIN SOLUTION
    runs = [metric(list(run)) for run in zip(*written, strict=True)]
    return sum(runs) / len(runs)
    ### END SOLUTION


# %% tags=["check"]
answer = score_several([["a", "bbbbb"], ["cc", "ddd"]], metric=lambda run: max(map(len, run)))
mistakes = {
    "You scored each picture's sentences as a run: a run has one sentence of each picture.": 4,
    "That is the first run alone.": 2,
    "That is the best run, or all sentences in one: average the runs.": 5,
}
expect(answer, 3.5, "a metric that returns the longest length in a run", mistakes)

# %%
from paragen_lite.experiments.tables import Pictures, build_table, long_table, paper_numbers, summary_table
from paragen_lite.experiments.toms_tables import TABLE1_DIFFERENCES, sentence_rows

results = build_table(sentence_rows(Pictures.of(regions, "test"), [NIC, TOMS], TOMS), models).scores
summary = summary_table(results, TABLE1_DIFFERENCES)
lesson.save(long_table(results), "toms_table1")
lesson.save(summary, "toms_table1_intervals")

headline = ["Bleu_1", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "IC", "truth", "completeness"]
three = summary[summary["model"].isin(["NIC", "TOMS"]) & summary["metric"].isin(headline)]
lesson.show(
    score_bars(three, f"Three sentences a picture, test split ({lesson.label})"), "toms_table1"
)

# %% [markdown]
# Each panel has its own scale, and the black lines are bootstrap intervals. The paper's main claim
# is about IC. The table adds beam order, five sentences a picture, and the threshold's own varying
# number, which NIC then gets too. Read IC beside `distinct_sentences` and `words`, since it rises
# with both. Below the table, the paired differences decide who is ahead.

# %%
columns = [*headline, "repetition", "distinct_sentences", "words"]
means = long_table(results).pivot_table("value", "model", "metric", sort=False)
means[[name for name in columns if name in means]].round(1)


# %%
def verdicts(summary):
    """Who is ahead at three sentences, by the paired interval of TOMS minus NIC."""
    rows = {"TOMS minus NIC": "consensus", "TOMS (beam order) minus NIC (beam order)": "beam order"}
    gaps = summary[summary["model"].isin(rows) & summary["metric"].isin(headline)].copy()
    gaps["verdict"] = [
        f"{'TOMS' if gap.low > 0 else 'NIC' if gap.high < 0 else 'too close'}: "
        f"{gap.value:+.1f} ({gap.low:+.1f} to {gap.high:+.1f})"
        for gap in gaps.itertuples()
    ]
    return gaps.replace(rows).pivot_table("verdict", "metric", "model", aggfunc="first", sort=False)


verdicts(summary)

# %% [markdown]
# Each cell names who is ahead, with TOMS minus NIC and its interval. The *beam order* column is the
# test of the paper's claim, and IC its row. On scenes, look at truth as well. Saying one safe thing
# three times is rarely wrong, and every new detail is a risk, so covering more can cost truth. For
# the same reason, compare each model's two decodings in the table above: consensus aims at overlap
# with references, and can raise BLEU and CIDEr while it makes the sentences *less* true. These
# intervals cover the luck of the test pictures, and not that of the seed.
#
# ## Where it fails
#
# These are the validation pictures on which TOMS covered least of the references' instances. On
# scenes, the checker marks each sentence: ✓ if it is true, and ✗ followed by its false facts.

# %%
from paragen_lite.data.scene_text import read_facts
from paragen_lite.metrics.coverage import instance_coverage


def marked(sentence, example):
    if not lesson.data.drawn:
        return sentence
    false = sorted(read_facts(sentence)[0].facts - example.scene.facts())
    return [(sentence, "black"), ("✗ " + "; ".join(map(" ".join, false)) if false else "✓", "grey")]


pairs = list(zip(val, toms.write(features[:200], 3), strict=False))
pairs.sort(key=lambda pair: instance_coverage([" ".join(pair[1])], [pair[0].sentences]).value)
rows = [
    (e.picture(), [*(marked(s, e) for s in written), heading(f"A reference: {e.sentences[0]}")])
    for e, written in pairs[:3]
]
lesson.show(gallery(rows), "toms_failures", scenes_only=True)

# %% [markdown]
# A true sentence can be here by bad luck, if no reference happens to share it. For the false ones,
# the design suggests three causes. A topic pushes its words whether or not they are true of the
# picture. One vector for the whole picture easily loses *which* thing has which colour or place.
# And each sentence is written alone, so two can say the same, and none can refer to another.
# RTT-GAN takes on the last two, with attention over regions and a memory of the paragraph so far.
#
# To train a model of your own from a terminal: `paragen-lite train toms --dataset PATH --out
# FOLDER`.
#
# ## On real photos
#
# Here is the same experiment on Flickr8k's 1,000 test photos, as the mean of three seeds. The
# diamonds are the paper's own figures.

# %%
real = lesson.committed("toms_table1_intervals")
three = real[real["model"].isin(["NIC", "TOMS"]) & real["metric"].isin(headline)]
title = f"Three sentences a photo, test split ({lesson.committed_label})"
lesson.show(score_bars(three, title, paper=paper_numbers("toms_table1")))
verdicts(real)

# %% [markdown]
# Compare with the diamonds carefully. Our photos were squashed to 224 × 224, but SigLIP is a much
# stronger encoder than the paper's ResNet-152, so a gain over the paper is no credit to our TOMS.
# The paper's rule for several sentences and their number are unknown, and its tagger differs. Its
# CIDEr is also oddly low beside its BLEU-4. The comparison that is fair is the one between our two
# bars. They use consensus, so see in the table how much of the lead remains in beam order.
#
# ## What to remember
#
# - A captioner is a language model that saw the picture first. Train it with teacher forcing, and
#   validate it without.
# - The runners-up of a beam are near copies of the winner. Variety has to be asked for.
# - TOMS asks with topics: a classifier picks them, and the FGU turns each, with the picture, into
#   one bias on the logits.
# - Decoding can move a score as much as the model does. Compare at equal numbers of sentences, with
#   the same decoding.
