"""A paragraph model's training step: the critics' moves, then the generator's answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

import torch
from jaxtyping import Bool
from torch import Tensor, nn

from paragen_lite.batches import MAX_SENTENCES, pad_paragraphs
from paragen_lite.rtt_gan.adversarial import Recipe, adversarial_loss, critic_losses, imitate
from paragen_lite.rtt_gan.generator import Paragraphs
from paragen_lite.rtt_gan.inputs import PhrasedRegions, RegionReader
from paragen_lite.rtt_gan.writer import ParagraphModel
from paragen_lite.text import UNKNOWN, Vocabulary
from paragen_lite.training.descent import Terms
from paragen_lite.training.learner import Objective, Opponent

_STEPS_A_GO = 10
_MEASURE_EVERY = 10  # batches between two measurements of the gradients' norms


@dataclass(frozen=True)
class PairBatch:
    regions: PhrasedRegions
    paragraphs: Paragraphs
    whole: Bool[Tensor, "batch"]
    # For the critics, a few steps' worth in each: pictures to write about, and real text.
    rounds: tuple[tuple[PhrasedRegions, Paragraphs], ...] = ()
    measured: bool = False  # the two gradients' norms are recorded


def as_real(
    paragraphs: Sequence[Sequence[str]],
    vocabulary: Vocabulary,
    max_words: int,
    most: int = MAX_SENTENCES,
) -> Paragraphs:
    """In the generator's own form: it writes no <unknown> and no more words, which would tell."""
    known = [[[w for w in vocabulary.encode(s) if w != UNKNOWN] for s in p] for p in paragraphs]
    return pad_paragraphs(
        [[words[:max_words] for words in p if words] or [[]] for p in known], most
    )


@dataclass(frozen=True)
class Draw:
    """The critics' material. The seed, the step and the row decide it, whatever the process."""

    recipe: Recipe
    corpus: Sequence[Sequence[str]]
    pictures: Sequence[str]
    read: RegionReader
    vocabulary: Vocabulary
    max_words: int
    seed: int
    most_sentences: int = MAX_SENTENCES

    def added_to(self, batch: PairBatch, rows: Sequence[int], step: int) -> PairBatch:
        steps = self.recipe.critic_steps + (0 if step else self.recipe.head_start)
        dice, rounds = [Random(f"{self.seed} {step} {row}") for row in rows], []
        for done in range(0, steps, _STEPS_A_GO):
            throws = dice * min(_STEPS_A_GO, steps - done)
            regions = self.read.stored([die.choice(self.pictures) for die in throws])
            real = [die.choice(self.corpus) for die in throws]
            rounds.append(
                (regions, as_real(real, self.vocabulary, self.max_words, self.most_sentences))
            )
        return replace(batch, rounds=tuple(rounds), measured=step % _MEASURE_EVERY == 0)


def pair_losses(model: ParagraphModel, batch: PairBatch) -> Terms:
    return model.generator.losses(batch.regions, batch.paragraphs, batch.whole)


class Contest:
    def __init__(self, recipe: Recipe, max_words: int) -> None:
        self.recipe, self.max_words = recipe, max_words
        self.shown: tuple[PhrasedRegions, Paragraphs]  # from the critics' moves to the answer

    def objective(self, name: str) -> Objective[ParagraphModel]:
        critics = Opponent[ParagraphModel](
            part=lambda model: model.critics,
            moves=self.critic_moves,
            after_step=lambda model: model.constrain_critics(self.recipe.clip),
            learning_rate=self.recipe.critic_rate,
        )
        return Objective(name, self.generator_losses, critics)

    def critic_moves(self, model: ParagraphModel, batch: PairBatch) -> list[Callable[[], Terms]]:
        """The generator stands still meanwhile, so it writes for all these steps beforehand."""
        size = len(batch.paragraphs)
        moves: list[Callable[[], Terms]] = []
        for regions, real in batch.rounds:
            real, fake = imitate(model.hierarchy.eval(), regions, real, self.max_words)
            self.shown = regions[:size], fake[:size]
            for pair in zip(real.split(size), fake.split(size), strict=True):
                moves.append(partial(critic_losses, model.critics, *pair, self.recipe))
        model.train()
        return moves

    def generator_losses(self, model: ParagraphModel, batch: PairBatch) -> Terms:
        """Eq. 4: the adversarial term joins the others. Like the writing, it has no dropout."""
        fooling = adversarial_loss(model.hierarchy.eval(), model.critics, *self.shown, self.recipe)
        terms = pair_losses(model.train(), batch) | {"adversarial": fooling}
        if batch.measured:
            for name in ("reconstruction", "adversarial"):
                terms[f"{name}_gradient"] = gradient_norm(terms[name], model.generator)
        return terms


def gradient_norm(loss: Tensor, network: nn.Module) -> Tensor:
    weights = list(network.parameters())
    with torch.autocast(loss.device.type, enabled=False):
        parts = torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
    return torch.stack([part.norm() for part in parts]).norm()
