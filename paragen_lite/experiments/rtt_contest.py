"""The adversarial part of a training step: the critics' moves, then the generator's answer."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from paragen_lite.data.batches import pad_paragraphs
from paragen_lite.data.vocabulary import UNKNOWN, Vocabulary
from paragen_lite.rtt_gan.adversarial import Recipe, adversarial_loss, critic_losses, imitate
from paragen_lite.rtt_gan.critics import constrain
from paragen_lite.rtt_gan.generator import Paragraphs
from paragen_lite.rtt_gan.inputs import PhrasedRegions, RegionReader
from paragen_lite.rtt_gan.writer import ParagraphModel
from paragen_lite.training.loop import Opponent, Terms

_STEPS_A_GO = 10
_MEASURE_EVERY = 10  # batches between two measurements of the gradients' norms


def as_real(
    paragraphs: Sequence[Sequence[str]], vocabulary: Vocabulary, max_words: int
) -> Paragraphs:
    """In the generator's own form: it writes no <unknown> and no more words, which would tell."""
    known = [[[w for w in vocabulary.encode(s) if w != UNKNOWN] for s in p] for p in paragraphs]
    return pad_paragraphs([[words[:max_words] for words in p if words] or [[]] for p in known])


class Contest:
    def __init__(
        self,
        recipe: Recipe,
        corpus: Sequence[Sequence[str]],
        pictures: Sequence[str],
        read: RegionReader,
        size: int,
        max_words: int,
    ) -> None:
        """`size` is the number of generated paragraphs in each of the critics' steps."""
        self.recipe, self.corpus, self.pictures, self.read = recipe, corpus, pictures, read
        self.size, self.max_words, self.batches = size, max_words, 0
        self.opponent = Opponent[ParagraphModel](
            lambda model: model.critics, self.critic_steps, self.constrain, recipe.critic_rate
        )
        self.shown: tuple[PhrasedRegions, Paragraphs]

    def constrain(self, model: ParagraphModel) -> None:
        for critic in model.critics.values():
            constrain(critic, self.recipe.clip)

    def critic_steps(self, model: ParagraphModel, _: Tensor) -> Iterator[Terms]:
        steps = self.recipe.critic_steps + (0 if self.batches else self.recipe.head_start)
        for done in range(0, steps, _STEPS_A_GO):
            yield from self._steps(model, min(_STEPS_A_GO, steps - done))

    def _steps(self, model: ParagraphModel, steps: int) -> Iterator[Terms]:
        """The generator stands still meanwhile, so it writes for all these steps in one go."""
        count = (self.size * steps,)
        regions = self.read([self.pictures[n] for n in torch.randint(len(self.pictures), count)])
        drawn = [self.corpus[n] for n in torch.randint(len(self.corpus), count)]
        real = as_real(drawn, model.blueprint.vocabulary, self.max_words)
        real, fake = imitate(model.hierarchy.eval(), regions, real, self.max_words)
        model.train()
        self.shown = regions[: self.size], fake[: self.size]
        for pair in zip(real.split(self.size), fake.split(self.size), strict=True):
            yield critic_losses(model.critics, *pair, self.recipe)

    def generator_losses(self, model: ParagraphModel, terms: Terms) -> Terms:
        """Eq. 4: the adversarial term joins the others. Like the writing, it has no dropout."""
        fooling = adversarial_loss(model.hierarchy.eval(), model.critics, *self.shown, self.recipe)
        model.train()
        terms = terms | {"adversarial": fooling}
        if self.batches % _MEASURE_EVERY == 0:
            for name in ("reconstruction", "adversarial"):
                terms[f"{name}_gradient"] = gradient_norm(terms[name], model.generator)
        self.batches += 1
        return terms


def gradient_norm(loss: Tensor, network: nn.Module) -> Tensor:
    weights = list(network.parameters())
    parts = torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
    return torch.stack([part.norm() for part in parts]).norm()
