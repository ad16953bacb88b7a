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
# # 10 · Transformers and VLMs
#
# **What is left of our two papers in today's models, and do those tell the truth?**
#
# Today a picture is described by a **vision-language model**, or VLM. You will build one in
# miniature, train it on the scenes, and set it beside the LSTMs. Then you will open a real one, and
# find the same parts. It still makes things up, so you will measure that, and mend much of it with
# RTT-GAN's idea: one sentence for each region.
#
# This builds on lessons 01 and 04, and looks back at 03 and 05. Allow two and a half hours with the
# exercises; running takes about two minutes. The second half downloads 1.2 GB once, and needs 4 GB
# of memory. Without the download, the rest still runs. New terms are in the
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
dataset = "scenes"  # or the path of a data set of paragraphs or captions
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
import math
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch
from jaxtyping import Bool, Float, Int
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

import paragen_lite
from paragen_lite.course import photos, scores, today
from paragen_lite.course.lesson import Lesson
from paragen_lite.course.loaders import ParagraphData
from paragen_lite.extensions.grounded.things import crop
from paragen_lite.extensions.grounded.vlm import Ask
from paragen_lite.extensions.grounded.wording import is_new
from paragen_lite.metrics.hallucination import ObjectWords
from paragen_lite.plots import pictures
from paragen_lite.rtt_gan.generator import RegionBatch

# %%
lesson = Lesson(dataset, profile, seeds, figures)
data, val = ParagraphData(lesson.inputs), lesson.inputs.split("val")[:200]
label = lesson.label + ", joined captions" * lesson.inputs.joined
phrases = [f"[{phrase}]" for phrase in data.regions.phrases(val[0])[:10]]
lines = [pictures.heading("A token for each region"), " ".join(phrases)]
lines += [pictures.heading("and then one for each word"), val[0].paragraphs[0]]
alt = "A picture, with its regions' phrases in brackets, and then its paragraph."
lesson.show(pictures.gallery([(val[0].picture(), lines)]), alt=alt)

# %% [markdown]
# That is the whole idea. Lesson 04 had three RNNs and two kinds of attention, each with a job that
# we gave it. A **transformer** gets the regions and the words as *one row of tokens*, and predicts
# the next word. A token is now any item in that row, a region or a word, and the network knows it
# as a vector. Which token needs which is left for it to learn. Here is the map. You will write the
# blue parts, from the inside out.

# %%
alt = "A picture's regions and the words so far become one row of tokens, and pass through blocks."
lesson.show(today.transformer_diagram(), "transformer_diagram", alt=alt, scenes_only=True)


# %% [markdown]
# ## Attention, for every token
#
# In lesson 04, one query scored each region, and took their weighted mean. **Self-attention**
# changes three things: every token asks, it reads words as well as regions, and the score is a
# plain dot product. Three linear layers give each token a **query** (what it looks for), a **key**
# (what it can be found by) and a **value** (what it hands over). With these as the rows of $Q$, $K$
# and $V$, and $d$ the width of a query or a key:
#
# $$\text{attention}(Q, K, V) = \text{softmax}\!\left(\frac{Q K^\top}{\sqrt d}\right) V$$
#
# The typical size of a sum of $d$ random terms grows like $\sqrt d$. Without the division, a wide
# layer's softmax would start out all on one key, where it has almost no gradient.
#
# ### Exercise 1 · Scaled dot-product attention (10 minutes)
#
# Write that equation. The softmax is over the keys. Where `allowed` is `False`, a query must give
# that key no weight at all. There may be any number of axes before the last two.
#
# *Hint: `key.mT` swaps the last two axes. Put `-torch.inf` into the scores, as in lesson 04.*

# %% tags=["exercise"]
def scaled_attention(
    query: Float[Tensor, "... queries width"],
    key: Float[Tensor, "... keys width"],
    value: Float[Tensor, "... keys width"],
    allowed: Bool[Tensor, "... queries keys"],
) -> Float[Tensor, "... queries width"]:
    """For each query, the mean of the allowed values, weighted by how well their keys fit it."""
    ### BEGIN SOLUTION
    scores = query @ key.mT / math.sqrt(query.size(-1))
    return scores.masked_fill(~allowed, -torch.inf).softmax(-1) @ value
    ### END SOLUTION


# %% tags=["check"]
lesson.check("scaled_attention", globals())

# %%
keys, values = 4 * torch.eye(3), torch.tensor([[10.0], [20.0], [60.0]])
queries = torch.tensor([[0.0, 4, 0], [0, 0, 0], [0, 0, 4]])
allowed = torch.tensor([[True, True, True], [True, True, True], [True, True, False]])
scaled_attention(queries, keys, values, allowed).round(decimals=1)

# %% [markdown]
# The first query finds the second key, and gets its value. The second asks for nothing, and gets
# the mean. The third wants a key that it may not read, so it gets the mean of the other two. To see
# the weights themselves, give it the identity matrix as values:

# %%
scaled_attention(queries, keys, torch.eye(3), allowed).round(decimals=2)


# %% [markdown]
# ## Who may read whom
#
# An LSTM cannot see the future. A transformer can, unless we forbid it, and would then "predict"
# each word by reading it. So a word may read only itself and what stands before it. This is the
# **causal mask**. It lets one pass train on all the words of a paragraph at once, with no loop over
# time, and that is the main reason why transformers replaced RNNs.
#
# The regions are all known from the start, so they may all read each other. That is how one can
# learn that it lies left of another. But they must not read a word, or an earlier word could read
# a later one through them. Such a model is called a *prefix* language model.
#
# ### Exercise 2 · The mask (15 minutes)
#
# The tokens are the regions and then `words` words. Return `allowed[picture, reader, read]`. Every
# token may read every region, and a word may also read itself and the earlier words. The exception
# is padding: where `is_region` is `False`, no token may read that place. It still reads the real
# regions, since a row with nothing allowed would give NaN.
#
# *Hint: with `place = torch.arange(tokens, device=is_region.device)`, compare `place` with
# `place[:, None]`. `F.pad(is_region, (0, words), value=True)` says which columns are real.*

# %% tags=["exercise"]
def prefix_mask(
    is_region: Bool[Tensor, "batch regions"], words: int
) -> Bool[Tensor, "batch tokens tokens"]:
    """Which token (row) may read which (column). The regions come first, and then the words."""
    ### BEGIN SOLUTION
    regions = is_region.size(1)
    place = torch.arange(regions + words, device=is_region.device)
    visible = (place < regions) | (place <= place[:, None])
    return visible & F.pad(is_region, (0, words), value=True)[:, None]
    ### END SOLUTION


# %% tags=["check"]
lesson.check("prefix_mask", globals())

# %%
names = ["region 1", "region 2", "(padding)", "<start>", "a", "kite"]
mask = pd.DataFrame(prefix_mask(torch.tensor([[True, True, False]]), 3)[0].numpy(), names, names)
figure, ax = plt.subplots(figsize=(3.9, 3.2))
sns.heatmap(mask, cmap=["#eeeeee", "#0173b2"], cbar=False, square=True, linewidths=1, ax=ax)
ax.set(xlabel="may read this one", ylabel="this token")
lesson.show(figure, alt="A grid: the regions' columns are full, and the words form a triangle.")

# %% [markdown]
# ## A block
#
# One attention can fetch one thing. So a layer has several **heads**, each with its own slice of
# the width: one may fetch the colour while another fetches the place. This is *multi-head
# attention*, and the layer `mix` joins what they bring. After that, a small MLP works on each token
# alone. Neither replaces the token. Each *adds* to it, by a **residual connection**, so the
# gradient has a straight path through any number of layers, as it has through an LSTM's cell:
#
# $$x \leftarrow x + \text{attend}(\text{norm}_1(x)) \qquad x \leftarrow x + \text{mlp}(\text{norm}_2(x))$$
#
# A **layer norm** scales each token's vector to mean 0 and variance 1, so that no layer sees the
# growing sum itself. GELU is a smooth ReLU.
#
# The heads need no loop. One wide layer makes $Q$, $K$ and $V$ together. We cut its output into
# those three, and each of them into heads, which then act as one more batch axis. Follow the shapes
# for 2 pictures, 6 tokens, a width of 64 and 4 heads:

# %%
x = torch.randn(2, 6, 64)
wide = nn.Linear(64, 3 * 64)(x)
sliced = wide.unflatten(2, (3, 4, 16))
query, key, value = sliced.permute(2, 0, 3, 1, 4)
attended = scaled_attention(query, key, value, torch.tensor(mask.to_numpy()))
joined = attended.transpose(1, 2).flatten(2)
steps = {"x": x, "wide": wide, "sliced": sliced, "query": query, "attended": attended, "joined": joined}
for name, tensor in steps.items():
    print(f"{name:9}{tuple(tensor.shape)}")


# %% [markdown]
# ### Exercise 3 · The block (10 minutes)
#
# `attend` is those lines. Write `forward`, with `attention_norm` as the first norm.
#
# *Hint: two lines. What is added to is `x` itself, and not its normalised copy.*

# %% tags=["exercise"]
class TransformerBlock(nn.Module):
    """Attention moves information between tokens. The MLP then works on each token alone."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def attend(self, x: Float[Tensor, "batch tokens width"], allowed: Tensor) -> Tensor:
        """Each head gets a slice of the width, and attends by itself."""
        sliced = self.query_key_value(x).unflatten(2, (3, self.heads, -1))
        query, key, value = sliced.permute(2, 0, 3, 1, 4)  # each is (batch, heads, tokens, slice)
        attended = scaled_attention(query, key, value, allowed[:, None])
        return self.mix(attended.transpose(1, 2).flatten(2))

    def forward(
        self, x: Float[Tensor, "batch tokens width"], allowed: Bool[Tensor, "batch tokens tokens"]
    ) -> Float[Tensor, "batch tokens width"]:
        ### BEGIN SOLUTION
        x = x + self.attend(self.attention_norm(x), allowed)
        return x + self.mlp(self.mlp_norm(x))
        ### END SOLUTION


# %% tags=["check"]
lesson.check("TransformerBlock", globals())

# %% [markdown]
# ## A VLM in miniature
#
# A VLM has three parts. The **encoder** turns pixels into features: ours is lesson 01's, and stays
# as it is. The **projector** makes each feature a token, as wide as a word's embedding. The
# **language model** is a stack of blocks, which reads those tokens as if they were the start of the
# text.
#
# There is no sentence RNN and no STOP. A paragraph is one long row of words, and ends where the
# model predicts `PAD` in place of another `START`. So the first `PAD` is a target that it learns,
# and the loss skips only the places whose *input* is padding.

# %% tags=["core"]
PAD, START, END, UNKNOWN = range(4)
Paragraphs = Int[Tensor, "batch sentences steps"]


def as_one_sequence(paragraphs: Paragraphs) -> Int[Tensor, "batch tokens"]:
    """Each sentence from START to END, and after the last a PAD, which ends the paragraph."""
    rows = [F.pad(paragraph[paragraph != PAD], (0, 1), value=PAD) for paragraph in paragraphs]
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD)


# %%
toy = ["PAD", "START", "END", "UNKNOWN", "a", "kite", "flies"]
two_sentences = torch.tensor([[[START, 4, 5, END], [START, 6, END, PAD]]])
print(*(toy[token] for token in as_one_sequence(two_sentences)[0]))


# %% [markdown]
# Attention is blind to order: shuffle the tokens that it reads, and the mean is the same. That
# suits the regions, whose boxes say where they are. But each word needs a learned **position
# embedding** added to it.
#
# ### Exercise 4 · The model (20 minutes)
#
# Write `forward`:
#
# 1. Embed the words, and add to each the row of `self.position` for its place among the words,
#    counted from 0.
# 2. Put `self.project(regions)` before them.
# 3. Pass this through all the blocks, with your mask. `regions.mask` says which regions are real.
# 4. Return the logits of `self.output`, for the words only.
#
# The two methods below it are given. `losses` asks each token to predict the next. `write` adds the
# likeliest word to every paragraph that is still `going`, and at last cuts each row at its `END`s.
#
# *Hint: `self.position.weight[:count]` broadcasts over the batch.*

# %% tags=["exercise"]
class RegionTransformer(nn.Module):
    """A projector that makes regions into tokens, and a language model that reads them first."""

    def __init__(
        self,
        features: int,
        words: int,
        width: int = 64,
        heads: int = 4,
        layers: int = 2,
        positions: int = 80,  # the most tokens that a paragraph may have
    ) -> None:
        super().__init__()
        self.projector = nn.Linear(features + 4, width)
        self.embed = nn.Embedding(words, width, padding_idx=PAD)
        self.position = nn.Embedding(positions, width)
        self.blocks = nn.ModuleList(TransformerBlock(width, heads) for _ in range(layers))
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, words))
        for table in (self.embed, self.position):
            table.weight.data *= 0.3  # small at first, like what the blocks add

    def project(self, regions: RegionBatch) -> Float[Tensor, "batch regions width"]:
        """A region's token is made of its feature, its box, and its phrase."""
        boxes = 8 * regions.boxes - 4  # spread out, or four numbers would drown among the features
        seen = self.projector(torch.cat([regions.features, boxes], 2))
        return seen + self.embed(regions.phrases).sum(2)

    def forward(
        self, regions: RegionBatch, words: Int[Tensor, "batch words"]
    ) -> Float[Tensor, "batch words vocabulary"]:
        """For each of the words, the logits of the next one."""
        ### BEGIN SOLUTION
        count = words.size(1)
        x = torch.cat([self.project(regions), self.embed(words) + self.position.weight[:count]], 1)
        allowed = prefix_mask(regions.mask, count)
        for block in self.blocks:
            x = block(x, allowed)
        return self.output(x[:, -count:])
        ### END SOLUTION

    def losses(self, regions: RegionBatch, paragraphs: Paragraphs) -> dict[str, Tensor]:
        tokens = as_one_sequence(paragraphs)[:, : len(self.position.weight) + 1]
        given, wanted = tokens[:, :-1], tokens[:, 1:]
        return {"words": F.cross_entropy(self(regions, given)[given != PAD], wanted[given != PAD])}

    @torch.no_grad()
    def write(self, regions: RegionBatch) -> list[list[list[int]]]:
        """Greedy decoding. Returns the words of each picture's sentences."""
        tokens = torch.full((len(regions.mask), 1), START, device=regions.mask.device)
        while tokens.size(1) <= len(self.position.weight) and (going := tokens[:, -1] != PAD).any():
            logits = self(regions.select(going), tokens[going])[:, -1]
            logits[:, UNKNOWN] = -torch.inf
            tokens = F.pad(tokens, (0, 1), value=PAD)
            tokens[going, -1] = logits.argmax(1)
        ends = [(row == END).nonzero()[:, 0] + 1 for row in tokens.cpu()]
        return [
            [s.tolist() for s in row.tensor_split(at)[:-1]]
            for row, at in zip(tokens, ends, strict=True)
        ]


# %% tags=["check"]
lesson.check("RegionTransformer", globals())

# %% [markdown]
# > **We depart from real VLMs,** whose language model is pretrained, and whose tokens are a grid of
# > patches. Ours are regions, with their boxes and phrases, since lesson 04's generator had those.
#
# You have written the training loop twice, in lessons 03 and 04. This time, hand your class to the
# package: `paragen_lite.train` takes any module with `losses` and `write`. It gives it the
# generator's pairs, epochs and learning rate, and keeps the best epoch. A
# [project of your own](../docs/your-own-project.md) begins with this same call.

# %%
lesson.whose_code()
with TemporaryDirectory() as folder:
    trained = paragen_lite.train(RegionTransformer, lesson.data, folder, profile=profile)
    history = pd.read_csv(f"{folder}/history.csv", index_col="epoch")
model = trained.network
print(f"{sum(weight.numel() for weight in model.parameters()):,} weights")
figure, ax = plt.subplots(figsize=(5, 2.8))
sns.lineplot(history[["loss", "validation_loss"]], marker="o", dashes=False, ax=ax)
ax.set(title=f"Training the transformer ({label})", ylabel="nats a token")
alt = "The training loss falls on. The validation loss levels off."
lesson.show(figure, "transformer_loss", alt=alt)

# %% [markdown]
# In the later epochs the training loss pulls below the validation loss: part of what the model now
# learns holds only for its 2,000 paragraphs. A transformer assumes little, and so it wants data
# more than our RNNs did.
#
# ## Beside the LSTMs
#
# Its rivals are lesson 04's generator, "Both attentions", and Image-Flat from lesson 07: one LSTM
# that also writes a paragraph as one row, but is shown only the whole picture. A red sentence has a
# false fact.

# %%
test = lesson.inputs.split("test")
written = today.lstms(lesson.inputs, data, test)
written["Transformer"] = trained.describe(data.regions, test)
rows = []
for number, example in enumerate(test[:2]):
    lines = []
    for name in ("Image-Flat", "Both attentions", "Transformer"):
        lines += [pictures.heading(name), pictures.checked(written[name][number], example)]
    rows.append((example.picture(), lines))
alt = "Two pictures. Image-Flat's sentences are mostly red, and fewer of the other two models'."
lesson.show(pictures.gallery(rows), alt=alt)

# %%
table = scores.compare(written, test)
lesson.save(table, "transformer_intervals")
print(f"Test split ({label}), with 95% intervals over the pictures:")
today.with_intervals(table, ["CIDEr", "true_sentences"])

# %% [markdown]
# The transformer is far ahead of the flat LSTM, which has neither regions nor phrases. In CIDEr it
# is near the generator, ahead in some runs and behind in others, with no RNN for sentences and no
# topics. So the hierarchy need not be built in. But clearly fewer of its sentences are true, and it
# may tell of one thing twice: once more, CIDEr is not truth. Transformers won elsewhere: they train
# in parallel, and have gone on improving as models and data grew.
#
# Where does it look? We let it read its own paragraph again. A *hook* catches what each block's
# wide layer puts out, and the identity matrix then gives us the weights, as above.

# %%
seen = trained.inputs(data.regions, test[:1])
tokens = torch.tensor([[token for own in model.write(seen)[0] for token in own] or [START, END]])
caught = []
hooks = [block.query_key_value.register_forward_hook(lambda _, __, out: caught.append(out)) for block in model.blocks]
with torch.no_grad():
    model(seen, tokens)
for hook in hooks:
    hook.remove()

# The layers take the batch's place, so each of these is (layers, heads, tokens, slice).
query, key, _ = torch.cat(caught).unflatten(2, (3, model.blocks[0].heads, -1)).permute(2, 0, 3, 1, 4)
weights = scaled_attention(query, key, torch.eye(key.size(2)), prefix_mask(seen.mask, tokens.size(1)))

# %%
count = seen.mask.size(1)
phrases = ["(whole picture)", *data.regions.phrases(test[0])[1:count]]
chosen = [trained.vocabulary.words[token] for token in tokens[0, 1:]]  # a token's row chose the next word
on_regions = pd.DataFrame(weights.mean((0, 1))[count:-1, : len(phrases)].T.numpy(), phrases, chosen)
figure, ax = plt.subplots(figsize=(10, 2.8))
sns.heatmap(on_regions, cmap="Blues", xticklabels=True, cbar_kws={"label": "mean weight of the heads"}, ax=ax)
lesson.show(figure, alt="Words against regions. A thing's words put most weight on that thing's region.")

# %% [markdown]
# This is the first picture above. For the setting and the weather the model reads the whole
# picture. For a thing's size, colour, name and place it reads that thing's region, firmly for the
# first thing and more faintly for later ones. This is lesson 04's visual attention, and nobody
# built it in: the heads found it because it predicts the next word.
#
# ## Opening a real one
#
# [SmolVLM](https://arxiv.org/abs/2504.05299) (2025) is small enough for a laptop. Here are its
# three parts, and a photo's way through them.

# %%
vlm = today.open_smolvlm(profile)
astronaut, coffee, cat = photos.SAMPLES
if vlm:
    parts = {"encoder": vlm.encoder, "projector": vlm.projector, "language model": vlm.language_model}
    for name, part in parts.items():
        print(f"{name:15} {sum(weight.numel() for weight in part.parameters()) / 1e6:4.0f} million weights")
    with (
        vlm.encoder.register_forward_hook(lambda _, __, out: print("patches", tuple(out[0].shape))),
        vlm.projector.register_forward_hook(lambda _, __, out: print("tokens ", tuple(out.shape))),
    ):
        view = vlm.see(coffee.picture())
    print(f"One of its {len(vlm.language_model.layers)} blocks:", vlm.language_model.layers[0])

# %% [markdown]
# The encoder is a SigLIP, as in lesson 01, here with 32 × 32 patches. Attention costs the square of
# the number of tokens, so the projector joins each 4 × 4 of them, and one linear layer makes that a
# token: 64 in all. And the block is yours. `q_proj`, `k_proj` and `v_proj` are your wide layer,
# `o_proj` is your `mix`, and RMSNorm is a simpler layer norm. Its mask is simpler than ours, as it
# is causal for the picture's tokens too.
#
# The great difference is what it has read. Its language model learned from trillions of tokens
# before it saw a picture. Then all three parts were trained on pictures with questions and answers,
# which is called **instruction tuning**. Our `write` also reads the whole row again for every word,
# where a real decoder keeps each layer's keys and values, the **KV cache**. `vlm.see` returns that
# cache for a picture. We call it a *view*, and can ask about it many times.
#
# A question goes in as more tokens. We ask for detail about three photos, and then about *no
# picture at all*, with zeros in place of its tokens, which it never met in training.

# %%
if vlm:
    views = [vlm.see(astronaut.picture()), view, vlm.see(cat.picture()), vlm.blank]
    answers = vlm.answer([Ask(own, "Describe this image in detail.") for own in views], most_tokens=70)
    shown = [own.picture() for own in photos.SAMPLES] + [Image.new("RGB", (4, 3), "lightgrey")]
    rows = [(picture, [f"{text} …"]) for picture, text in zip(shown, answers, strict=True)]
    rows[-1][1].insert(0, pictures.heading("With no picture"))
    alt = "Three photos with fluent descriptions, and an empty square with an equally fluent one."
    lesson.show(pictures.gallery(rows), alt=alt)
    print(photos.CREDITS)


# %% [markdown]
# This is far better English than any of our models wrote. But in our run it puts the helmet on the
# astronaut's head, and calls the red cup white. And look at the last row: with nothing to see, it
# is just as fluent and just as sure. The language model has a strong idea of how descriptions go,
# and the picture only nudges it. Where the picture says little, that idea fills in. This is
# **hallucination**.
#
# ## Measuring it
#
# A photo has no fact checker. But COCO's photos have labels for 80 classes of object, and
# [CHAIR](https://arxiv.org/abs/1809.02156) holds a text to those. A word list turns "puppy" into a
# *mention* of the class dog. Over all the photos together:
#
# $$\text{CHAIR}_i = \frac{\text{mentions of a class that the photo lacks}}{\text{all mentions}}$$
#
# $$\text{recall} = \frac{\text{classes of a photo that its text mentions}}{\text{all the photos' classes}}$$
#
# The $i$ stands for *instance*; CHAIR$_s$ is the share of the texts that invent anything. We need
# recall beside them, as a model that says nothing invents nothing.
#
# ### Exercise 5 · CHAIR (10 minutes)
#
# For each photo, `mentions` has the class of every mention, repeats included, and `present` the
# classes that it shows. Return CHAIR$_i$ and recall, from 0 to 1. A share of nothing is 0.
#
# *Hint: add up the counts of all photos first, and divide last.*

# %% tags=["exercise"]
def chair(mentions: list[list[str]], present: list[set[str]]) -> tuple[float, float]:
    """CHAIR_i and object recall, over all the photos together."""
    ### BEGIN SOLUTION
    pairs = list(zip(mentions, present, strict=True))
    invented = sum(name not in true for names, true in pairs for name in names)
    named = sum(len(set(names) & true) for names, true in pairs)
    return invented / max(sum(map(len, mentions)), 1), named / max(sum(map(len, present)), 1)
    ### END SOLUTION


# %% tags=["check"]
lesson.check("chair", globals())

# %%
present = [{"person"}, {"cup", "spoon", "dining table"}, {"cat"}, set()]  # model-labelled
if not vlm:
    answers = ["A woman with her dog.", "A mug on a desk.", "A kitten.", ""]  # made up, to stand in
mentions = [[mention.name for mention in ObjectWords().find(text)] for text in answers]
for name, said, true in zip(["astronaut", "coffee", "cat", "nothing"], mentions, present, strict=True):
    print(f"{name:10} mentions {len(said)}, invented: {[own for own in said if own not in true]}")
print("The three photos: CHAIR_i {:.0%}, recall {:.0%}".format(*chair(mentions[:3], present[:3])))

# %% [markdown]
# Three easy photos measure little, and the last section has 500. But they show what CHAIR cannot
# see. A wrong colour, a wrong place or an invented cloud is none of its 80 nouns. And if "orange" is
# listed for the astronaut, the word list has taken her suit's colour for the fruit.
#
# A model that invents in free text may still know better when it is *asked*. `log_odds` gives $\log
# P(\text{Yes}) - \log P(\text{No})$ for a question, in one pass. Above 0 means yes:

# %%
if vlm:
    things = ["a cup", "a spoon", "a saucer", "a fork", "a cake", "a dog"]
    odds = vlm.log_odds([Ask(view, f"Is there {thing} in this image?") for thing in things])
    print("The coffee:", ", ".join(f"{thing} {own:+.1f}" for thing, own in zip(things, odds, strict=True)))


# %% [markdown]
# Here it says yes to what is there, and no to what is not. Harder questions go less well, and VLMs
# lean towards yes. But it is a second chance to catch a mistake, and it is cheap.
#
# ## The grounded loop
#
# Now we put RTT-GAN's plan around it. To tie words to a part of the picture is called
# **grounding**.
#
# | in RTT-GAN | here |
# |---|---|
# | the sentence RNN attends to a region | a detector gives boxes, and we show the VLM one crop |
# | the word RNN copies from the region's phrase | the answer must start with the detector's word |
# | the sentence critic | "Is that true of this image?" |
# | the topic-transition critic | `is_new`: at least half of the sentence's words are unused so far, not counting ones like "the" |
# | STOP | no region is left |
#
# ### Exercise 6 · Tell by region (20 minutes)
#
# The plan lists a box, a question and the start of an answer for each region. An `Ask` holds a
# view, a question and, if you like, such a start. For each step of the plan:
#
# 1. `vlm.see` the `crop(picture, box)`.
# 2. Get its sentence from `vlm.answer([Ask(view, question, start)], 24, stop=".")`. That is at most
#    24 tokens, and includes the start.
# 3. Give `vlm.log_odds` an `Ask` with the same view. Its question is the sentence, a space, and `Is
#    that true of this image?`
# 4. Keep `(sentence, box)` if the log-odds are above 0, and `is_new(sentence, texts)`, where
#    `texts` lists the sentences that you have kept.
#
# *Hint: both methods take a list of asks, and return a list.*

# %% tags=["exercise"]
def tell_by_region(vlm: Any, picture: Image.Image, plan: list[tuple]) -> list[tuple]:
    """For each (box, question, start) of the plan, a (sentence, box), if it is true and new."""
    ### BEGIN SOLUTION
    told: list[tuple] = []
    for box, question, start in plan:
        view = vlm.see(crop(picture, box))
        (sentence,) = vlm.answer([Ask(view, question, start)], 24, stop=".")
        (odds,) = vlm.log_odds([Ask(view, f"{sentence} Is that true of this image?")])
        if odds > 0 and is_new(sentence, [text for text, _ in told]):
            told.append((sentence, box))
    return told
    ### END SOLUTION


# %% tags=["check"]
lesson.check("tell_by_region", globals())

# %%
if vlm:
    plan = [((0, 0, 1, 1), "Write a short caption for this photo.", "A")]
    for thing in today.things_in(coffee.picture())[:3]:
        question = f"Describe the color and the look of the {thing.noun} in one sentence."
        plan.append((thing.box, question, f"The {thing.noun} is"))
    told = tell_by_region(today.Aloud(vlm.network, vlm.tokenizer), coffee.picture(), plan)  # prints each check
    alt = "The coffee, with a numbered box for each sentence that passed."
    lesson.show(today.boxed_paragraph(coffee, told), alt=alt)

# %% [markdown]
# Each printed line is a draft, with the log-odds that it is true. In our run it calls the cup white
# again, but then doubts that, so the sentence goes. (The table's box is nearly the whole photo.)
# What is left is shorter and plainer than the VLM's own text, and each part of it can be checked.
# The check is no proof: the checker is the writer, so a confident mistake passes.
#
# `paragen-lite describe photo.jpg` is this loop with more care. It takes places and counts
# from the boxes, asks about the setting, checks each noun by itself, and drops what the model would
# also say with no picture. Try it on a photo of your own. In the table below, it is the last row.
#
# ## On real photos: from 2017 to today
#
# These are 500 photos of COCO on which nothing was tuned. For 40 of them, a judge looked at the
# photo and labelled every sentence, without knowing who wrote it: true, false, or *empty*, such as
# "The zebra is black and white", which is true of any zebra. The judge was another, far larger
# model, so these are model-labelled. DETR is lesson 01's detector, and LLaVA a large VLM. LLaVA's
# row is of its published texts, on other photos, and nobody judged those two rows. `words` counts a
# whole text, and the rest are percentages. [Truth](../docs/truth.md) has the intervals: about ±2
# for CHAIR, and up to ±11 for the judged columns. Another judge may be stricter.

# %%
tables = [lesson.committed(f"{name}_intervals", "truth") for name in ("objects", "published", "sentences")]
values = pd.concat(tables).pivot_table("value", "model", "metric")
models = {
    "rtt-gan": "2017  RTT-GAN, as we trained it",
    "toms": "2018  TOMS, as we trained it",
    "detector's list": "2020  DETR's labels, as a list",
    "LLaVA-1.5": "2023  LLaVA-1.5, 7,000 million weights",
    "vlm": "2025  SmolVLM, 500 million",
    "grounded": "ours  SmolVLM, grounded",
}
columns = ["CHAIR_i", "object_recall", "words", "true", "false", "empty"]
print("A committed run:")
values.loc[list(models), columns].rename(index=models).round(1).astype(object).fillna("")

# %% [markdown]
# Plain SmolVLM invents fewer objects than our small models, but also names the fewest. And
# nearly half of its sentences are false, as with our RTT-GAN: they are long, and one wrong detail
# is enough. A bare list of the detector's labels, two words long, scores about as well as LLaVA's
# paragraphs, since CHAIR does not reward description. No single number is truth.
#
# The last row has the same VLM, with the old papers' plan. It names more objects than any other,
# helped by a detector that knows exactly CHAIR's 80 classes. And far more of its sentences are
# true. Still, one in four is false. The problem that this course began with is smaller, and not
# solved.
#
# ## What to remember
#
# - A transformer reads regions and words as one row of tokens. The mask says who may read whom.
# - A VLM is an encoder, a projector and a language model. It is fluent with a picture or without,
#   so fluency says nothing of truth.
# - Measure truth beside coverage, and put a baseline such as the detector's list in the table to
#   see what the score misses.
# - The papers' networks are gone, but their plan still pays: look at one region, say one thing,
#   check it, and stop.
#
# ## Questions
#
# <details><summary>1. You leave out the causal mask. What happens to the training loss, and to the paragraphs?</summary>
#
# The loss falls to almost 0, as each token can read the next one, which is its target. When the
# model writes, that token does not exist yet, so the paragraphs are nonsense.
#
# </details>
#
# <details><summary>2. Why can the keys and values of the picture be computed once, for any number of questions?</summary>
#
# The picture comes first, and none of its tokens reads a word. So nothing that follows can change
# them. With the question before the picture, this would not work.
#
# </details>
#
# <details><summary>3. A model ends every paragraph by naming its main subject, rightly, three more times. What happens to CHAIR?</summary>
#
# CHAIR$_i$ falls, since it is a share of the mentions, and the new ones are true. Nothing was
# mended. Recall and CHAIR$_s$ stay as they were.
#
# </details>
#
# <details><summary>4. What does the grounded loop lose by showing the VLM one crop at a time?</summary>
#
# Relations between regions, and the setting that tells what a blurred thing is. That is why it
# begins with the whole photo. It is also only as wide as its detector, which knows 80 classes.
#
# </details>
#
# ## Further reading
#
# - [Vaswani et al. (2017)](https://arxiv.org/abs/1706.03762): the transformer.
# - [Liu et al. (2023)](https://arxiv.org/abs/2304.08485): LLaVA, with the same three parts.
# - [Marafioti et al. (2025)](https://arxiv.org/abs/2504.05299): how SmolVLM was made small. Its
#   blocks have three newer details to look up: SwiGLU, grouped-query attention, and RoPE.
# - [Li et al. (2023)](https://arxiv.org/abs/2305.10355): measuring hallucination with yes and no.
# - The course's [bibliography](../docs/bibliography.md).
