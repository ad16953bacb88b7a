"""From the reference to the tuned path, one change at a time, for RTT-GAN's generator."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.nn import functional as F
from tqdm import tqdm

from paragen_lite.benchmark import plain_generator, synthetic
from paragen_lite.benchmark.cases import RttTrain, bucketed, descend
from paragen_lite.benchmark.plain_generator import Picture, plan_losses, word_step
from paragen_lite.benchmark.report import SECONDS, timed
from paragen_lite.experiments.rtt_contest import PairBatch
from paragen_lite.rtt_gan.generator import Generator, Paragraphs
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.rtt_gan.planner import Plan
from paragen_lite.rtt_gan.recurrence import AllSteps, OneStep
from paragen_lite.text import PAD
from paragen_lite.training.descent import Terms
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.memory import keeping_freed_memory
from paragen_lite.training.randomness import repeatable


def together(
    generator: Generator,
    regions: PhrasedRegions,
    paragraphs: Paragraphs,
    skip_padding: bool = False,
) -> Terms:
    """All plans first. Then every sentence is a row of one batch."""
    picture, rnn = Picture(generator, regions), generator.word_rnn
    before = [paragraphs[:, :number] for number in range(paragraphs.size(1))]
    plans, present = list(map(picture.plan, before)), paragraphs[..., 0] != PAD
    rows = Plan(*(torch.stack(parts, 1)[present] for parts in zip(*plans, strict=True)))
    own, sentences = present.nonzero()[:, 0], paragraphs[present]
    step, cell = word_step(rnn, rows, picture.offered[own], regions.phrases[own])
    found = []
    for last in sentences.T[:-1]:
        cell, hint = step(last, cell)
        found.append((cell[0], hint))
    hidden, hints = (torch.stack(parts, 1) for parts in zip(*found, strict=True))
    words, cost = sentences[:, 1:], torch.stack(list(map(picture.cost, before)), 1)[present]
    scored = (words != PAD) | (not skip_padding)
    logits = rnn.logits(hidden[scored], hints[scored]) - cost.index_select(
        0, scored.nonzero()[:, 0]
    )
    total = F.cross_entropy(logits, words[scored], ignore_index=PAD, reduction="sum")
    terms = plan_losses(generator, plans, regions, paragraphs)
    return {"reconstruction": total / len(paragraphs), **terms}


def tuned(generator: Generator, regions: PhrasedRegions, paragraphs: Paragraphs) -> Terms:
    return generator.losses(regions, paragraphs, paragraphs[:, 0, 0] != PAD)


def with_a_gradient_at_every_step(*arguments: Any) -> Terms:
    """The tuned path, with `times` as a plain product."""
    with (
        patch.object(AllSteps, "apply", lambda matrix, uses: matrix),
        patch.object(OneStep, "apply", lambda x, matrix, uses: x @ matrix),
    ):
        return tuned(*arguments)


@dataclass(frozen=True)
class Rung:
    name: str
    losses: Callable[[Generator, PhrasedRegions, Paragraphs], Terms] = plain_generator.losses
    batches: bool = False
    buckets: bool = False
    fused: bool = False
    keeps_memory: bool = False
    mixed: bool = False


_CHANGES: dict[str, dict[str, Any]] = {
    "batches": {"batches": True},
    "length buckets": {"buckets": True},
    "all sentences together": {"losses": together},
    "no logits for padding": {"losses": partial(together, skip_padding=True)},
    "less work in the loop": {"losses": with_a_gradient_at_every_step},
    "gradients at the end": {"losses": tuned},
    "fused optimiser": {"fused": True},
    "freed memory kept": {"keeps_memory": True},
    "mixed precision": {"mixed": True},
}
RUNGS = [Rung("the reference")]
for _name, _change in _CHANGES.items():
    RUNGS.append(replace(RUNGS[-1], name=_name, **_change))


def climb(profile: str, hardware: Hardware) -> dict[str, float]:
    """Paragraphs a second on each rung. The last is left out where float32 is the precision."""
    rungs, rates = RUNGS[: -1 if hardware.precision == "float32" else None], {}
    for rung in tqdm(rungs, "ladder", unit="rung", delay=1):
        keeping = keeping_freed_memory() if rung.keeps_memory else nullcontext()
        with repeatable(0, None, hardware.device), keeping:
            own = hardware if rung.mixed else Hardware(hardware.device)
            rates[rung.name] = _rate(rung, RttTrain(profile), own, SECONDS[profile])
    return rates


def _rate(rung: Rung, case: RttTrain, hardware: Hardware, seconds: float) -> float:
    size, model = case.batch_size if rung.batches else 1, case.model().to(hardware.device)
    texts = synthetic.paragraphs(case.batches * size, alike=not rung.batches)
    as_they_come = (synthetic.padded(texts, rows) for rows in torch.arange(len(texts)).split(size))
    batches = list(map(case.with_pictures, bucketed(texts, size) if rung.buckets else as_they_come))
    plain = torch.optim.RMSprop(model.generator.parameters(), case.training.learning_rate)

    def plain_step(batch: PairBatch) -> None:
        descend(plain, rung.losses(model.hierarchy, batch.regions, batch.paragraphs))

    step = case.tuned(model, hardware) if rung.fused else plain_step
    warm_up = batches[:1] if hardware.device.type == "cpu" else batches
    return timed(step, warm_up, batches, size, hardware.device, seconds)
