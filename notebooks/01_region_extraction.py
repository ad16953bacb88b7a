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
# # 01 · Region extraction
#
# **How do pixels become something that a language model can read?**
#
# Neither paper's model looks at pixels. Both read vectors that another network made beforehand.
# TOMS needs one vector for the whole picture. RTT-GAN needs up to 50 **regions**, each a *box*, a
# *feature* vector for what is in it, and a short *phrase*. We make them in those three steps, once,
# and keep them on disk. This builds on the data sets of lesson 00. Reading takes about 35 minutes.
# Running takes about two on scenes, and the first time on Flickr8k over an hour.

# %% tags=["parameters"]
dataset = "scenes"  # or the path of a data set, such as Flickr8k's folder
profile = "lite"
seeds = 1
figures = None  # `paragen-lite run` names a folder to save figures and tables in

# %% tags=["imports"]
import pandas as pd
import torch

from paragen_lite import extract
from paragen_lite.course.lesson import Lesson, expect, show_source
from paragen_lite.plots.diagrams import regions_diagram
from paragen_lite.plots.pictures import draw_boxes, panels

# %% [markdown]
# First the finished product; then we take it apart. On scenes, this cell also trains the small
# network that does the work, which takes about a minute the first time.

# %%
lesson = Lesson(dataset, profile, seeds, figures)
regions = extract(lesson.data, profile=profile)
val = regions.dataset.split("val")

axes = panels([example.picture() for example in val[:4]])
for ax, example in zip(axes, val, strict=False):
    draw_boxes(ax, regions[example].boxes[:7], regions.phrases(example))
lesson.show(axes[0].figure, "regions", scenes_only=True)

# %% [markdown]
# Each picture shows its best regions. The first region is always the whole picture, and its phrase
# is in the bottom left corner.
#
# > **We depart from the papers.** RTT-GAN gets all three parts from one network, DenseCap, whose
# > weights are in a format that PyTorch cannot load. TOMS uses a ResNet-152. We use two public
# > models for photos, and for scenes one small convolutional network, the *scene encoder*.
#
# SigLIP is a pair of transformers, one for pictures and one for texts, trained so that a photo and
# a text that describes it get similar vectors. To *pool* is to merge many vectors into one.
#
# | step | for photos | for scenes |
# |---|---|---|
# | boxes | DETR, a transformer that finds objects | each cell of a 12 × 12 grid guesses one |
# | features | SigLIP, pooled inside each box | the same grid, pooled inside each box |
# | phrases | from a list, the one whose SigLIP vector is nearest | the same, with a sum of word vectors |

# %%
lesson.show(regions_diagram(), "regions_diagram", scenes_only=True)


# %% [markdown]
# The orange boxes are the three results, and each needs the one before it.
#
# ## Step 1: boxes
#
# A detector makes a fixed number of guesses, each with a score for "something is here". Most are
# empty, and the good ones come in clusters around the same thing. To thin them out, we need to say
# how much two boxes coincide. That is their **intersection over union**: 1 for equal boxes, 0 for
# separate ones.
#
# $$\text{IoU}(A, B) = \frac{\text{area}(A \cap B)}{\text{area}(A) + \text{area}(B) - \text{area}(A \cap B)}$$
#
# ### Exercise 1 · Intersection over union (5 minutes)
#
# A box is `(left, top, right, bottom)`. *Hint: the intersection reaches from the larger of the two
# lefts to the smaller of the two rights. What if that width is negative?*

# %% tags=["exercise"]
def iou(a: tuple, b: tuple) -> float:
    ### BEGIN SOLUTION
    width = max(0, min(a[2], b[2]) - max(a[0], b[0]))
    height = max(0, min(a[3], b[3]) - max(a[1], b[1]))
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return width * height / (areas - width * height)
    ### END SOLUTION


# %% tags=["check"]
mistakes = {"The two areas both hold the intersection: subtract it once.": 1 / 8}
expect(iou((0, 0, 2, 2), (1, 1, 3, 3)), 1 / 7, "boxes that overlap at a corner", mistakes)
mistakes = {"A negative width times a negative height is not an area.": 1}
expect(iou((0, 0, 1, 1), (2, 2, 3, 3)), 0, "separate boxes", mistakes)


# %% [markdown]
# **Non-maximum suppression** (NMS) goes through the boxes from the highest score down. It keeps a
# box unless its IoU with one that is *already kept* is above a limit.
#
# ### Exercise 2 · Non-maximum suppression (10 minutes)
#
# Return the positions of the boxes that are kept, best first. *Hint: one loop over the sorted
# positions, with your `iou` inside `all(...)`.*

# %% tags=["exercise"]
def suppress(boxes: list[tuple], scores: list[float], limit: float = 0.5) -> list[int]:
    ### BEGIN SOLUTION
    kept = []
    for number in sorted(range(len(boxes)), key=lambda n: -scores[n]):
        if all(iou(boxes[number], boxes[other]) <= limit for other in kept):
            kept.append(number)
    return kept
    ### END SOLUTION


# %% tags=["check"]
in_a_row = [(0, 0, 4, 4), (1, 0, 5, 4), (2, 0, 6, 4), (9, 9, 10, 10)]
mistakes = {
    "A box that was dropped cannot suppress another.": [2, 3],
    "Go by score, not by position.": [0, 2, 3],
    "Start from the highest score, not the lowest.": [3, 0, 2],
}
expect(
    suppress(in_a_row, [0.7, 0.8, 0.9, 0.1]),
    [2, 0, 3],
    "three boxes in a row and one apart",
    mistakes,
)

# %% [markdown]
# The package calls torchvision's `nms`, which does the same, and puts the whole picture first.
# Coordinates are shares of the picture's width and height, so they hold at any size.

# %%
from paragen_lite.regions.boxes import choose_boxes

show_source(choose_boxes)

# %%
example = val[0]
picture = example.picture()
(guesses,), (scores,) = regions.extractor.guess_boxes([picture])
kept = regions[example]

titles = [
    f"all {len(guesses)} guesses",
    "those scored above 0.3",
    f"the {len(kept.boxes) - 1} kept",
]
axes = panels([picture] * 3, titles)
draw_boxes(axes[0], guesses, strengths=scores)
draw_boxes(axes[1], guesses[scores > 0.3])
draw_boxes(axes[2], kept.boxes[1:], strengths=kept.scores[1:])
lesson.show(axes[0].figure, "boxes", scenes_only=True)

# %% [markdown]
# The fainter a box, the lower its score. On scenes, neighbouring cells find the same thing, and NMS
# leaves one box of each cluster; we also drop low scores, as the middle panel does, since a scene
# holds nothing but its things. On photos we keep weak boxes too, up to the paper's 50 regions. DETR
# knows only 80 kinds of object, and its doubtful boxes often cover what it has no name for.
#
# ## Step 2: a feature for each box
#
# We could crop each box and run the network on it, but that is 50 passes a picture. Instead we run
# it *once*. That gives a grid of vectors, one for each small patch of the picture, and a box's
# feature is a summary of the patches under it. This is **region-of-interest (RoI) pooling**.
#
# torchvision's `roi_align` cuts any box into a fixed number of bins, and averages the grid in each
# bin, interpolating where an edge falls between cells. Try it on a 4 × 4 grid with one channel:

# %%
from torchvision.ops import roi_align

grid = torch.arange(16.0).view(1, 1, 4, 4)
top_right = torch.tensor([[0.5, 0.0, 1.0, 0.5]])
whole = torch.tensor([[0.0, 0.0, 1.0, 1.0]])
print(grid[0, 0])
for name, box in {"top right quarter": top_right, "whole grid": whole}.items():
    bins = roi_align(grid, [box], output_size=2, spatial_scale=4, aligned=True)
    print(f"{name}: {bins[0, 0].tolist()}")

# %% [markdown]
# Small or large, the box comes out as 2 × 2 numbers: the quarter as its own four cells, and the
# whole grid as the means of its four quarters. The scene encoder does this with many channels, and
# keeps each channel's largest bin. A channel that means "red kite" then fires if there is a red
# kite anywhere in the box.

# %%
from paragen_lite.regions.scenes import SceneEncoder

show_source(SceneEncoder.pool)

# %% [markdown]
# For photos there is a better way. SigLIP makes a photo's vector with a *pooling head*: a weighted
# mean of its 14 × 14 patches, followed by a small MLP. The weights are a softmax over how well each
# patch matches one learned vector, the `probe`; this is called attention. Only the head's output
# was trained to be comparable with text, and a plain average of patches is not. So we keep the
# head, and hide the patches outside the box. Adding log(share inside the box) before the softmax
# multiplies a patch's weight by that share, and log 0 = −∞ removes it.

# %%
from paragen_lite.regions.boxes import grid_coverage
from paragen_lite.regions.photos import masked_pool

show_source(masked_pool)

# %%
some_boxes = kept.boxes[:3]
axes = panels([picture] * len(some_boxes), ["region 0, the whole picture", "region 1", "region 2"])
for ax, box, inside in zip(axes, some_boxes, grid_coverage(some_boxes, side=14), strict=True):
    veil = torch.cat([torch.ones(14, 14, 3), 0.85 * (1 - inside.view(14, 14, 1))], dim=-1)
    ax.imshow(
        veil.clamp(0, 1), extent=(0, 1, 1, 0), aspect=ax.get_aspect(), interpolation="nearest"
    )
    draw_boxes(ax, box[None])
lesson.show(axes[0].figure, "pooling", scenes_only=True)

# %% [markdown]
# The veil shows what SigLIP's head would be kept from seeing, for three boxes of our picture;
# patches on the edge are half hidden. With nothing hidden, region 0 is exactly SigLIP's ordinary
# vector for the photo. The hiding is not perfect, though. Each patch has already heard from all the
# others inside the transformer, so a box of plain background still carries some of the scene.
#
# ## Step 3: a phrase for each box
#
# Features and texts lie in one space: the scene encoder is trained for that too, with a phrase as
# the sum of its word vectors. So naming a region needs no writing: we look up the nearest phrase in
# a **bank**. The bank holds short noun phrases from the *training* texts. A phrase must have been
# used of at least five pictures. Otherwise a training picture could find its own caption there, and
# a model would learn to lean on a help that no new picture gets.

# %%
from paragen_lite.regions.phrases import noun_phrases

print(sorted(noun_phrases("A small brown dog running past a red tent.")))
bank = regions.bank
print(f"{len(bank.phrases)} phrases, such as", bank.phrases[:: max(len(bank.phrases) // 8, 1)])


# %% [markdown]
# ### Exercise 3 · The nearest phrase (5 minutes)
#
# `features` has the shape (regions, width), and `phrases` (phrases, width). For each region, return
# the position of the phrase with the highest *cosine*: the dot product of the two vectors after
# each is scaled to length 1. *Hint: `torch.nn.functional.normalize`, then one matrix product.*

# %% tags=["exercise"]
def nearest(features: torch.Tensor, phrases: torch.Tensor) -> torch.Tensor:
    ### BEGIN SOLUTION
    normalize = torch.nn.functional.normalize
    return (normalize(features) @ normalize(phrases).T).argmax(dim=1)
    ### END SOLUTION


# %% tags=["check"]
two_features = torch.tensor([[1.0, 0.1], [0.1, 1.0]])
three_phrases = torch.tensor([[9.0, 9.0], [0.0, 1.0], [1.0, 0.0]])
mistakes = {
    "The longest vector won: scale the phrases to length 1.": [0, 0],
    "You chose a feature for each phrase: take the argmax over the other axis.": [0, 1, 0],
}
expect(nearest(two_features, three_phrases), [2, 1], "two features and three phrases", mistakes)

# %% [markdown]
# Here are the three nearest phrases for the first regions of our picture, with their cosines.
# Compare along a row only: how high a good cosine is depends on the encoder.

# %%
best = bank.likeness(kept.features[:5]).topk(min(3, len(bank.phrases)))
pd.DataFrame(
    [f"{bank.phrases[number]} ({cosine:.2f})" for cosine, number in zip(*row, strict=True)]
    for row in zip(best.values, best.indices, strict=True)
).rename_axis(index="region", columns="rank")

# %% [markdown]
# ## How good are the regions?
#
# On scenes we can check. The scene encoder learned from scenes of its own, drawn apart from our
# three splits, just as DETR and SigLIP learned from other photos. Those scenes come with their true
# boxes and facts, and hold every combination of kind and colour. It minimised four losses together:
# *find* the cells that lie on a thing, fit their *box*, *name* each box by picking its phrase out
# of those in the batch, and *tag* the whole picture with what it holds. That last one makes region
# 0 a useful summary for lesson 03.
#
# A thing counts as found if some box has an IoU of at least 0.5 with it. **Recall** is the share of
# things that are found, and **precision** the share of boxes that find one. A phrase is
# **accurate** if it names the right kind of thing, and any colour or size in it is right too. A
# bare "dog" is accurate but vague, so we also count the phrases that are accurate and **have the
# colour**.

# %%
from paragen_lite.experiments.tables import summary_table
from paragen_lite.metrics.coverage import named_things, phrase_fits, region_scores

drawn = regions if lesson.data.drawn else extract(lesson.scenes, profile=profile)
drawn_val = drawn.dataset.split("val")
quality = summary_table({("scene encoder", 0): region_scores(drawn, drawn_val)})
lesson.save(quality, "region_quality", scenes_only=True)
quality.round(1)


# %% [markdown]
# The values are percentages on the drawn validation scenes, with their bootstrap intervals.
# Averages hide what goes wrong, so here are the pictures with the most things missed or misnamed.
# Each title lists up to two of those things, as they really are.

# %%
def mistakes_in(example):
    right = [thing for thing, phrase in named_things(drawn, example) if phrase_fits(phrase, thing)]
    return [f"{t.size} {t.colour} {t.kind}" for t in example.scene.things if t not in right]


worst = sorted(drawn_val, key=lambda example: -len(mistakes_in(example)))[:4]
titles = ["\n".join(mistakes_in(example)[:2]) or "no mistake" for example in worst]
axes = panels([example.picture() for example in worst], titles)
for ax, example in zip(axes, worst, strict=True):
    draw_boxes(ax, drawn[example].boxes[1:7], drawn.phrases(example)[1:])
lesson.show(axes[0].figure, "region_mistakes", scenes_only=True)

# %% [markdown]
# A bank has one limit that no training can lift: it cannot say what is not in it. The training
# texts never mention a red tree, a blue tent or the other held-out combinations, so such a thing
# gets a vaguer phrase at best, and a wrong one at worst. Other mistakes tend to mix up small things
# of a similar shape.
#
# ## Batches, and the store
#
# Pictures have different numbers of regions, and a batch must be a rectangle. So we pad with zeros,
# and pass along a **mask** that says which regions are real. Any model that reads regions must give
# the same answer however much padding there is.

# %%
from paragen_lite.regions.phrases import RegionReader
from paragen_lite.text import Vocabulary

read = RegionReader(regions.store, bank, Vocabulary.build(bank.phrases, least_count=1), regions=50)
batch = read(regions.keys(val[:4]))
print("features:", tuple(batch.features.shape), "= pictures, regions, width")
print("real regions in each:", batch.mask.sum(dim=1).tolist())
print(batch.mask[:, :8].int())

# %% [markdown]
# Those features came from the **store** in your cache folder, in half precision, read from disk as
# they are needed. It finds a picture by its content and by the extractor's settings, never by its
# name, so an edited photo or a changed setting cannot be served an old answer. `paragen-lite
# extract` fills it ahead of time, and goes on where it stopped if you interrupt it.
#
# ## On real photos
#
# Here are DETR and SigLIP on three openly licensed photos that come with scikit-image. The two
# models are a download of about 1 GB, once. Our bank is a short list; add to it, and see what
# changes.

# %%
from paragen_lite import UserError
from paragen_lite.course.lesson import SAMPLE_CREDITS, sample_photos
from paragen_lite.regions.photos import PhotoExtractor
from paragen_lite.regions.phrases import PhraseBank

phrases = "astronaut, flag, helmet, space shuttle, smiling woman, cat, dog, cup of coffee, spoon"
phrases = f"{phrases}, saucer, wooden table, bicycle, grass, beach, pizza, green eyes".split(", ")
photos, extractor = sample_photos(), PhotoExtractor()
try:
    photo_bank = PhraseBank(phrases, extractor.embed_phrases(phrases))
    for ax, found in zip(axes := panels(photos), extractor(photos), strict=True):
        draw_boxes(ax, found.boxes[:5], photo_bank.nearest(found.features))
    lesson.show(axes[0].figure)
    print(SAMPLE_CREDITS)
except UserError as error:
    print("We go on without this figure.", error)

# %% [markdown]
# Boxes around distinct objects tend to get an apt phrase. Small boxes, and those on the background,
# are often named after the main subject: that is the leak through the transformer. To see what a
# whole data set's regions are called, we count the phrases of the boxes that scored above 0.5. The
# first chart is of this run, and the second of Flickr8k.

# %%
from paragen_lite.plots.charts import labelled_bars

confident = pd.Series(
    phrase
    for example in val
    for phrase, score in zip(regions.phrases(example)[1:], regions[example].scores[1:], strict=True)
    if score > 0.5
)
shares = 100 * confident.value_counts(normalize=True).head(12)
counted = pd.DataFrame({"phrase": shares.index, "share": shares.to_numpy()})
lesson.save(counted, "region_phrases")
axis = "share of confident boxes (%)"
lesson.show(labelled_bars(shares, axis, f"Commonest phrases ({lesson.label})"), "region_phrases")
real = lesson.committed("region_phrases").set_index("phrase")["share"]
lesson.show(labelled_bars(real, axis, f"Commonest phrases ({lesson.committed_label})"))

# %% [markdown]
# A long bar is a common subject, one that draws many boxes at once (as a crowd does), or a vague
# phrase that lies near many features. Such phrases are hints for a writer, and not facts.
#
# ## What to remember
#
# - A region is a box, a feature and a phrase. Region 0 is the whole picture.
# - NMS keeps the best box of each cluster, and RoI pooling gets every box's feature from one pass.
# - When pictures and texts share a space, naming is a look-up. The bank must come from the training
#   texts alone.
# - Regions are extracted once and never trained further, so their mistakes are every later model's
#   too.
