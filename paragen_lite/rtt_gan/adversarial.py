"""The game between the generator and the critics (RTT-GAN Eq. 2 and 4)."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from paragen_lite.decoding import BeamSettings
from paragen_lite.rtt_gan.critics import Critic, gradient_penalty
from paragen_lite.rtt_gan.generator import Generator, Paragraphs
from paragen_lite.rtt_gan.inference import ParagraphSettings, write_paragraphs
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.rtt_gan.spoiling import repeat_sentences, shuffle_sentences, shuffle_words
from paragen_lite.text import PAD


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's."""

    weight: float = 0.001  # λ of Eq. 4
    sentence_weight: float = 1.0  # of the sentence critic, beside the other's 1
    critic_steps: int = 5
    head_start: int = 0  # further steps of the critics before the generator's first
    critic_rate: float = 1e-4
    clip: float | None = 0.01
    penalty: float = 0.0  # the weight of the gradient penalty
    every_word: bool = False  # the gradient passes through all words, not only the chosen one
    spoiled: bool = False  # the critics also learn to reject real text that we have spoiled
    moves: tuple[str, ...] | None = None  # the generator's parts that they may change; None: all


def straight_through(
    logits: Float[Tensor, "words vocabulary"], chosen: Int[Tensor, "words"], every_word: bool
) -> Float[Tensor, "words vocabulary"]:
    """One-hot on the way forward, and the softmax's gradient on the way back."""
    soft = logits.softmax(-1)
    hard = torch.zeros_like(soft).scatter(1, chosen[:, None], 1.0)
    nudge = soft - soft.detach()  # zeros, which carry a gradient
    return hard + (nudge if every_word else hard * nudge)


def imitate(
    generator: Generator, regions: PhrasedRegions, real: Paragraphs, max_words: int
) -> tuple[Paragraphs, Paragraphs]:
    """The real paragraphs, and greedy ones with as many sentences, padded to one shape."""
    settings = ParagraphSettings(BeamSettings(1, max_words=max_words), sentences=real.size(1))
    fake = write_paragraphs(generator, regions, settings, counts=(real[..., 0] != PAD).sum(1))
    real, steps = real[:, : fake.size(1)], max(real.size(2), fake.size(2))
    real, fake = (F.pad(text, (0, steps - text.size(2)), value=PAD) for text in (real, fake))
    return real, fake


def critic_losses(
    critics: Mapping[str, Critic], real: Paragraphs, fake: Paragraphs, recipe: Recipe
) -> dict[str, Tensor]:
    """Eq. 2. Each critic widens the gap between its mean scores for real and generated text."""
    terms = {}
    for name, critic in critics.items():
        rivals = [fake, *_spoiled(critic, real)] if recipe.spoiled else [fake]
        good, bad = critic.read(real), critic.read(torch.cat(rivals))
        scores = critic.by_paragraph(critic(*bad).view(len(rivals), -1), real)
        gaps = (critic.by_paragraph(critic(*good), real) - scores).mean(1)
        terms[f"{name}_gap"] = gaps[0].detach()
        terms[f"{name}_critic"] = -gaps.mean()
        if recipe.penalty:
            terms[f"{name}_penalty"] = recipe.penalty * gradient_penalty(critic, good, bad)
    return terms


def _spoiled(critic: Critic, real: Paragraphs) -> list[Paragraphs]:
    if critic.by_sentence:
        return [shuffle_sentences(real), repeat_sentences(real)]
    return [shuffle_words(real)]


def adversarial_loss(
    generator: Generator,
    critics: Mapping[str, Critic],
    regions: PhrasedRegions,
    fake: Paragraphs,
    recipe: Recipe,
) -> Float[Tensor, ""]:
    """The generator's part of Eq. 2, times λ. It reads its own words again, now with a gradient."""
    held = {
        name: weight.detach()
        for name, weight in generator.named_parameters()
        if recipe.moves and not name.startswith(recipe.moves)
    }
    logits, _ = torch.func.functional_call(generator, held, (regions, fake))
    words = fake[..., 1:]
    one_hot = straight_through(logits, words[words != PAD], recipe.every_word)
    weights = {"sentence": recipe.sentence_weight, "topic": 1.0}
    scores = [
        weights[name] * critic.by_paragraph(critic(*critic.read(fake, one_hot)), fake).mean()
        for name, critic in critics.items()
    ]
    return -recipe.weight * torch.stack(scores).sum()
