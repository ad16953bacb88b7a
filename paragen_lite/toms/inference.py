"""Several sentences for a picture: one for each topic (TOMS), or the n best beams (NIC)."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from jaxtyping import Float, Int
from torch import Tensor

from paragen_lite.data.vocabulary import Vocabulary
from paragen_lite.decoding import BeamSettings, beam_search
from paragen_lite.toms.model import Toms
from paragen_lite.toms.nic import Nic

MAX_SENTENCES = 6
_ROWS_A_BATCH = 128


def count_observed(
    probabilities: Float[Tensor, "batch topics"], threshold: float
) -> Int[Tensor, "batch"]:
    """TOMS section 3.6: how many of the likeliest topics it takes to pass the threshold."""
    sums = probabilities.sort(descending=True).values.cumsum(1)
    return ((sums <= threshold).sum(1) + 1).clamp(max=probabilities.size(1))


@torch.no_grad()
def write_on_topics(
    model: Toms,
    features: Float[Tensor, "pictures features"],
    topics: Sequence[Sequence[int]],
    vocabulary: Vocabulary,
    beam: BeamSettings,
) -> list[list[str]]:
    """One sentence for each of each picture's topics."""
    pairs = torch.tensor([(row, topic) for row, chosen in enumerate(topics) for topic in chosen])
    written: list[list[str]] = [[] for _ in topics]
    for batch in pairs.split(_ROWS_A_BATCH):
        rows, chosen = batch.T
        words, _ = beam_search(model.step, model.start(features[rows], chosen), beam)
        for row, best in zip(rows.tolist(), words[:, 0].tolist(), strict=True):
            written[row].append(vocabulary.decode(best))
    return written


@torch.no_grad()
def write_n_best(
    model: Nic,
    features: Float[Tensor, "pictures features"],
    counts: Sequence[int],
    vocabulary: Vocabulary,
    beam: BeamSettings,
) -> list[list[str]]:
    """Each picture's `count` best sentences, from a beam that is at least so wide."""
    widths = torch.tensor(counts).clamp(min=beam.width)
    written: list[list[str]] = [[] for _ in counts]
    for width in widths.unique().tolist():
        for rows in (widths == width).nonzero()[:, 0].split(_ROWS_A_BATCH):
            words, _ = beam_search(
                model.step, model.start(features[rows]), replace(beam, width=width)
            )
            for row, beams in zip(rows.tolist(), words.tolist(), strict=True):
                written[row] = [vocabulary.decode(ids) for ids in beams[: counts[row]]]
    return written
