"""The two critics (RTT-GAN section 3.3). They read text alone, and never see the picture."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from paragen_lite.rtt_gan.generator import Paragraphs
from paragen_lite.rtt_gan.recurrence import unrolled
from paragen_lite.text import PAD

Steps = Float[Tensor, "rows steps embed"]
Present = Bool[Tensor, "rows steps"]
_PENALTY_POINTS = 32
_ECHO_GAIN = 8.0  # the mean of eight unrelated unit vectors has a squared length of 1/8


@dataclass(frozen=True)
class CriticSettings:
    embed: int = 512
    hidden: int = 512
    sentence: bool = True
    topic: bool = True
    echo: bool = False  # the topic-transition critic is told how much a sentence repeats


class Critic(nn.Module):
    """An LSTM that gives a score at every step, higher for what seems real.

    The sentence critic steps through a sentence's words. The topic-transition critic steps
    through a paragraph's sentences, each the mean of its words.
    """

    def __init__(self, words: int, settings: CriticSettings, by_sentence: bool) -> None:
        super().__init__()
        self.by_sentence, self.echo = by_sentence, by_sentence and settings.echo
        self.embed = nn.Embedding(words, settings.embed)
        self.lstm = nn.LSTM(settings.embed + self.echo, settings.hidden, batch_first=True)
        self.score = nn.Linear(settings.hidden, 1, bias=False)  # a bias would cancel in Eq. 2

    def read(
        self, paragraphs: Paragraphs, one_hot: Float[Tensor, "words vocabulary"] | None = None
    ) -> tuple[Steps, Present]:
        """`one_hot` spells the same words, and lets a gradient through. Both give one result."""
        words = paragraphs[..., 1:]
        present, sentences = words != PAD, words[..., 0] != PAD
        vectors = self.embed(words[present]) if one_hot is None else one_hot @ self.embed.weight
        steps = vectors.new_zeros(*words.shape, vectors.size(1)).index_put((present,), vectors)
        if self.by_sentence:
            return steps.sum(2) / present.sum(2, keepdim=True).clamp(min=1), sentences
        return steps[sentences], present[sentences]

    def step_scores(self, steps: Steps) -> Float[Tensor, "rows steps"]:
        # Never in half precision, to which a clipped critic's gradient would be 0.
        with torch.autocast(steps.device.type, enabled=False):
            steps = steps.to(self.score.weight.dtype)
            if self.echo:  # the largest dot product with an earlier sentence
                echo = (steps @ steps.mT).tril(-1).amax(2, keepdim=True)
                steps = torch.cat([steps, _ECHO_GAIN * echo], 2)
            if steps.is_mps:  # Apple's own layers lack the penalty's second derivative
                return unrolled(self.lstm, steps) @ self.score.weight[0]
            return self.score(self.lstm(steps)[0])[..., 0]

    def forward(self, steps: Steps, present: Present) -> Float[Tensor, "rows"]:
        """D of Eq. 2: the mean score over a row's steps."""
        return (self.step_scores(steps) * present).sum(1) / present.sum(1)

    def by_paragraph(
        self, scores: Float[Tensor, "*texts rows"], paragraphs: Paragraphs
    ) -> Float[Tensor, "*texts batch"]:
        """The mean over each paragraph's rows, so that each counts as in a batch of its own."""
        if self.by_sentence:
            return scores
        present = paragraphs[..., 0] != PAD
        spread = scores.new_zeros(*scores.shape[:-1], *present.shape)
        return spread.masked_scatter(present, scores).sum(-1) / present.sum(1)


def build_critics(words: int, settings: CriticSettings) -> nn.ModuleDict:
    names = [name for name in ("sentence", "topic") if getattr(settings, name)]
    return nn.ModuleDict({name: Critic(words, settings, name == "topic") for name in names})


def gradient_penalty(
    critic: Critic, real: tuple[Steps, Present], fake: tuple[Steps, Present]
) -> Float[Tensor, ""]:
    """How far the critic's slope exceeds 1, at random points between real and generated text."""
    device, points = real[0].device, (_PENALTY_POINTS,)
    ours, theirs = (torch.randint(len(text[0]), points, device=device) for text in (real, fake))
    share = torch.rand(*points, 1, 1, device=device)
    between = torch.lerp(fake[0][theirs], real[0][ours], share).detach().requires_grad_()
    # cuDNN's LSTM has no second derivative, and half precision would lose a small one.
    with torch.backends.cudnn.flags(enabled=False), torch.autocast(device.type, enabled=False):
        scores = critic(between, real[1][ours] | fake[1][theirs])
        (slope,) = torch.autograd.grad(scores.sum(), between, create_graph=True)
    return (slope.flatten(1).norm(dim=1) - 1).relu().square().mean()


@torch.no_grad()
def constrain(critic: Critic, clip: float | None) -> None:
    """The paper's box for every weight. Without it, only the embeddings are held, at length 1."""
    if clip is None:
        # The penalty limits the slope per unit of embedding, so longer ones would get round it.
        critic.embed.weight.copy_(nn.functional.normalize(critic.embed.weight))
        return
    for weight in critic.parameters():
        weight.clamp_(-clip, clip)
