"""The critics' game as the paper plays it: one paragraph, and one step of an LSTM at a time."""

from collections.abc import Mapping, Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from paragen_lite.benchmark.plain_generator import teacher_forced
from paragen_lite.rtt_gan.adversarial import Recipe, straight_through
from paragen_lite.rtt_gan.critics import Critic
from paragen_lite.rtt_gan.generator import Generator, Paragraphs
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.text import PAD


def judge(critic: Critic, sentences: Sequence[Float[Tensor, "words embed"]]) -> Float[Tensor, ""]:
    """One paragraph's score, from the embeddings of its words."""

    def mean_score(steps: Sequence[Tensor] | Tensor) -> Tensor:
        memory, scores = None, []
        for step in steps:
            hidden, memory = critic.lstm(step[None], memory)
            scores.append(critic.score(hidden))
        return torch.stack(scores).mean()

    if critic.by_sentence:
        return mean_score([words.mean(0) for words in sentences])
    return torch.stack([mean_score(words) for words in sentences]).mean()


def _sentences(paragraph: Paragraphs) -> list[Tensor]:
    return [words[words != PAD] for words in paragraph[0, :, 1:]]


def critic_losses(
    critics: Mapping[str, Critic], real: Paragraphs, fake: Paragraphs
) -> dict[str, Tensor]:
    """Eq. 2, for the paper's recipe."""
    terms = {}
    for name, critic in critics.items():
        good, bad = (judge(critic, list(map(critic.embed, _sentences(p)))) for p in (real, fake))
        terms[f"{name}_critic"] = bad - good
    return terms


def adversarial_loss(
    generator: Generator,
    critics: Mapping[str, Critic],
    regions: PhrasedRegions,
    fake: Paragraphs,
    recipe: Recipe,
) -> Float[Tensor, ""]:
    read = zip(teacher_forced(generator, regions, fake), _sentences(fake), strict=True)
    one_hots = [straight_through(torch.cat(s), words, recipe.every_word) for (_, s), words in read]
    scores = [judge(c, [words @ c.embed.weight for words in one_hots]) for c in critics.values()]
    return -recipe.weight * torch.stack(scores).sum()
