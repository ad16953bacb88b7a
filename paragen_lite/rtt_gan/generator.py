"""The paragraph generator (RTT-GAN section 3.2), and its reconstruction loss (Eq. 3)."""

from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.rtt_gan.encoder import BridgedEncoder, RegionEncoder
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.rtt_gan.planner import Memory, Plan, Planner, PooledPlanner, ReadingPlanner, Turn
from paragen_lite.rtt_gan.settings import GeneratorSettings
from paragen_lite.rtt_gan.timed_encoder import TimedEncoder
from paragen_lite.rtt_gan.word_rnn import Offer, WordRnn
from paragen_lite.text import PAD, UNKNOWN

Paragraphs = Int[Tensor, "batch sentences steps"]
_NATS_A_WORD = 3.0  # how much likelier each shared word makes it that a sentence is about a region


class Generator(nn.Module):
    encoder: Any  # a RegionEncoder; for videos a TimedEncoder, and for texts a BridgedEncoder
    free: Bool[Tensor, "vocabulary"]  # the words that any sentence may have twice

    def __init__(self, features: int, words: int, settings: GeneratorSettings) -> None:
        super().__init__()
        s = self.settings = settings
        self.encoder = _encoder(features, s)
        self.planner = _planner(s)
        self.word_rnn = WordRnn(words, s)
        self.register_buffer("free", torch.ones(words, dtype=torch.bool), persistent=False)

    def summarise(self, sentences: Int[Tensor, "*batch steps"]) -> Float[Tensor, "*batch embed"]:
        """The mean embedding of a sentence's known words, or zeros if it has none."""
        words = (sentences > UNKNOWN)[..., None]
        return (self.word_rnn.embed(sentences) * words).sum(-2) / words.sum(-2).clamp(min=1)

    def look(self, regions: PhrasedRegions) -> tuple[Float[Tensor, "batch regions region"], Turn]:
        """The v_j, and the planner that has them before it."""
        encoded = self.encoder(regions)
        motion = [self.encoder.pooled_motion(regions)] if _pools_motion(self.settings) else []
        return encoded, self.planner(encoded, regions.mask, *motion)

    def plan(self, regions: PhrasedRegions, paragraphs: Paragraphs) -> tuple[Plan, Offer]:
        """The plan for each sentence, given the sentences before it, and the phrases' words."""
        (encoded, turn), memory, plans = self.look(regions), Memory(), []
        before = F.pad(self.summarise(paragraphs[:, :-1]), (0, 0, 1, 0))
        for said in before.unbind(1):
            plan, memory = turn(said, memory)
            plans.append(plan)
        stacked = Plan(*(torch.stack(parts, 1) for parts in zip(*plans, strict=True)))
        return stacked, self.word_rnn.offer(regions.phrases, encoded)

    def forward(
        self, regions: PhrasedRegions, paragraphs: Paragraphs
    ) -> tuple[Float[Tensor, "words vocabulary"], Plan]:
        """All sentences of the batch go through the word RNN together."""
        plans, offer = self.plan(regions, paragraphs)
        return self.word_rnn(plans, offer, paragraphs), plans

    def losses(
        self, regions: PhrasedRegions, paragraphs: Paragraphs, whole: Bool[Tensor, "batch"]
    ) -> dict[str, Tensor]:
        """Eq. 3, and the STOP loss. A text that is not a `whole` paragraph teaches no STOP."""
        logits, plans = self(regions, paragraphs)
        targets, present = paragraphs[..., 1:], paragraphs[..., 0] != PAD
        last = F.one_hot(present.sum(1) - 1, present.size(1)).float()
        stops = F.binary_cross_entropy_with_logits(plans.stop, last, reduction="none")
        sums = {
            "reconstruction": F.cross_entropy(logits, targets[targets != PAD], reduction="sum"),
            "stop": stops[present & whole[:, None]].sum(),
        }
        if self.settings.guidance and self.settings.visual_attention:
            astray = guidance_loss(plans.attention, regions.phrases, paragraphs)
            sums["guidance"] = self.settings.guidance * astray[present].sum()
        return {name: total / len(paragraphs) for name, total in sums.items()}


def _pools_motion(s: GeneratorSettings) -> bool:
    return bool(s.video and s.video.pools_motion)


def _encoder(features: int, s: GeneratorSettings) -> nn.Module:
    if s.video:
        return TimedEncoder(features, s.region, s.region_dropout, s.video)
    if s.bridge:
        return BridgedEncoder(s.bridge.width, s.region, s.region_dropout)
    return RegionEncoder(features, s.region, s.region_dropout)


def _planner(s: GeneratorSettings) -> nn.Module:
    if s.video and s.video.h_rnn:
        return ReadingPlanner(s.embed, s.region, s.sentence)
    if not s.visual_attention:
        return PooledPlanner(s.region, s.sentence)
    motion = s.region * _pools_motion(s)
    return Planner(s.embed, s.region, s.paragraph, s.sentence, s.shortcuts, motion)


def guidance_loss(
    attention: Float[Tensor, "batch sentences regions"],
    phrases: Int[Tensor, "batch regions words"],
    paragraphs: Paragraphs,
) -> Float[Tensor, "batch sentences"]:
    """0 if attention is all on the regions whose phrases share most words with the sentence."""
    used = (phrases[:, None, :, :, None] == paragraphs[:, :, None, None]).any(4)
    shared = (used & (phrases[:, None] > UNKNOWN)).sum(3)
    fit = (_NATS_A_WORD * (shared - shared.amax(2, keepdim=True))).exp()
    return -(attention * fit).sum(2).log()
