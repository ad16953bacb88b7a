"""What we add to RTT-GAN: help for a generator that has few pairs, and a recipe for its critics."""

from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from paragen_lite.constraints import with_penalties
from paragen_lite.decoding import State, Step
from paragen_lite.rtt_gan.critics import CriticConfig, Sequences, TopicCritic
from paragen_lite.rtt_gan.fast import FastEncoder, FastPlanner, FastWordRnn
from paragen_lite.rtt_gan.generator import (
    Generator,
    GeneratorConfig,
    Paragraphs,
    PhraseWords,
    Plan,
    RegionBatch,
    Search,
    WordRnn,
    beam_of_two,
    reconstruction_loss,
    stop_loss,
)
from paragen_lite.rtt_gan.train import Recipe
from paragen_lite.text import END, PAD, UNKNOWN
from paragen_lite.toms.additions import Whitening

_FATIGUE_GAIN = 30.0  # so that these few weights can reach a nat or two in a short training
_NATS_A_WORD = 3.0  # how much likelier each shared word makes it that a sentence is about a region
_ECHO_GAIN = 8.0  # the mean of eight unrelated unit vectors has a squared length of 1/8
_PENALTY_POINTS = 32


@dataclass(frozen=True)
class GeneratorOptions(GeneratorConfig):
    """The widths, the ablations of Table 2, and our four additions. The defaults: the paper's."""

    regions: int = 50
    visual_attention: bool = True
    phrase_attention: bool = True
    shortcuts: bool = False  # h_p also enters the sentence RNN, and f_l the output layer
    tagged_phrases: bool = False  # a phrase's words carry their region's v_j
    fatigue: bool = False  # a word grows less likely for having been said, by a learned amount
    guidance: float = 0.0  # the weight of `guidance_loss`


class WhitenedEncoder(FastEncoder):
    def __init__(self, features: int, config: GeneratorConfig) -> None:
        super().__init__(features, config)
        self.whiten = Whitening(features)

    def forward(self, regions: RegionBatch) -> Float[Tensor, "batch regions region"]:
        return super().forward(regions._replace(features=self.whiten(regions.features)))


class ShortcutPlanner(FastPlanner):
    """The sentence RNN also reads the paragraph RNN's state."""

    def __init__(self, config: GeneratorConfig) -> None:
        super().__init__(config)
        self.sentence_rnn = nn.LSTMCell(config.region + config.paragraph, config.sentence)

    def sentence_input(self, f_v: Tensor, h_p: Tensor) -> Tensor:
        return torch.cat([f_v, h_p], 1)


class ShortcutWordRnn(FastWordRnn):
    """The attended phrase words reach the output layer, so to copy one is easy from the start."""

    def logits(self, h_w: Float[Tensor, "rows word"], f_l: Float[Tensor, "rows embed"]) -> Tensor:
        return F.linear(self.output(self.dropout(h_w)) + f_l, self.embed.weight, self.bias)


class Fatigue(nn.Module):
    """A learned repetition penalty on the words of the earlier sentences. It starts at 0."""

    def __init__(self, words: int) -> None:
        super().__init__()
        self.shared, self.own = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(words))

    def forward(self, earlier: Int[Tensor, "rows words"]) -> Float[Tensor, "rows vocabulary"]:
        counts = self.own.new_zeros(len(earlier), len(self.own))
        counts.scatter_add_(1, earlier, (earlier > UNKNOWN).to(counts))
        return _FATIGUE_GAIN * (self.shared + self.own) * counts.log1p()


def earlier_words(paragraphs: Paragraphs) -> Int[Tensor, "batch sentences words"]:
    """For each sentence, the words of those before it, and padding."""
    numbers = torch.arange(paragraphs.size(1), device=paragraphs.device)
    return (paragraphs[:, None] * (numbers < numbers[:, None])[..., None]).flatten(2)


def guidance_loss(
    attention: Float[Tensor, "batch sentences regions"],
    phrases: Int[Tensor, "batch regions words"],
    paragraphs: Paragraphs,
) -> Float[Tensor, ""]:
    """Is 0 if attention is all on the regions whose phrases share most words with the sentence."""
    used = (phrases[:, None, :, :, None] == paragraphs[:, :, None, None]).any(4)
    shared = (used & (phrases[:, None] > UNKNOWN)).sum(3)
    fit = (_NATS_A_WORD * (shared - shared.amax(2, keepdim=True))).exp()
    losses = -(attention * fit).sum(2).log()
    return losses[paragraphs[..., 0] != PAD].sum() / len(paragraphs)


class OurGenerator(Generator):
    """The generator with tagged phrases, fatigue and guidance. With all off, it is the paper's."""

    def __init__(
        self, encoder: nn.Module, planner: Any, word_rnn: WordRnn, options: GeneratorOptions
    ) -> None:
        super().__init__(encoder, planner, word_rnn)
        tagged = options.tagged_phrases and options.phrase_attention
        self.tag = nn.Linear(options.region, options.embed) if tagged else None
        self.fatigue = Fatigue(len(word_rnn.bias)) if options.fatigue else None
        self.guidance = options.guidance if options.visual_attention else 0.0

    def encode(self, regions: RegionBatch) -> tuple[Tensor, PhraseWords]:
        v, phrases = super().encode(regions)
        if self.tag:
            tags = self.tag(v).take_along_dim(phrases.region[..., None], 1)
            phrases = phrases._replace(vectors=phrases.vectors + tags)
        return v, phrases

    def forward(self, regions: RegionBatch, paragraphs: Paragraphs) -> tuple[Tensor, Plan]:
        logits, plans = super().forward(regions, paragraphs)
        if self.fatigue:
            penalties = self.fatigue(earlier_words(paragraphs).flatten(0, 1))
            sentence = (paragraphs.flatten(0, 1)[:, 1:] != PAD).nonzero()[:, 0]  # of each word
            logits = logits - penalties.index_select(0, sentence)
        return logits, plans

    def losses(
        self, regions: RegionBatch, paragraphs: Paragraphs, complete: Bool[Tensor, "batch"]
    ) -> dict[str, Tensor]:
        logits, plans = self(regions, paragraphs)
        losses = {
            "reconstruction": reconstruction_loss(logits, paragraphs),
            "stop": stop_loss(plans.stop, paragraphs, complete),
        }
        if self.guidance:
            astray = guidance_loss(plans.attention, regions.phrases, paragraphs)
            losses["guidance"] = self.guidance * astray
        return losses

    def with_fatigue(
        self, step: Step, state: State, earlier: Int[Tensor, "rows words"]
    ) -> tuple[Step, State]:
        return with_penalties(step, state, self.fatigue(earlier)) if self.fatigue else (step, state)

    def write(
        self, regions: RegionBatch, search: Search = beam_of_two, *args: Any, **kwargs: Any
    ) -> Paragraphs:
        def search_with_fatigue(step: Step, state: State, earlier: Tensor) -> Tensor:
            return search(*self.with_fatigue(step, state, earlier), earlier)

        return super().write(regions, search_with_fatigue, *args, **kwargs)


@dataclass(frozen=True)
class CriticOptions(CriticConfig):
    """The widths, which critics take part, and our addition. The defaults: the paper's."""

    sentence: bool = True
    topic: bool = True
    echo: bool = False


class EchoCritic(TopicCritic):
    """It is also told how much each sentence repeats: its largest dot product with one before."""

    def __init__(self, words: int, config: CriticConfig) -> None:
        super().__init__(words, config)
        self.lstm = nn.LSTMCell(config.embed + 1, config.hidden)

    def step_scores(self, sequences: Sequences) -> Float[Tensor, "rows steps"]:
        echo = (sequences @ sequences.mT).tril(-1).amax(2, keepdim=True)
        return super().step_scores(torch.cat([sequences, _ECHO_GAIN * echo], 2))


def shuffle_words(paragraphs: Paragraphs) -> Paragraphs:
    """Shuffles the words within each sentence. The markers stay where they are."""
    places = torch.arange(paragraphs.size(2), device=paragraphs.device).expand_as(paragraphs)
    noise = torch.rand(paragraphs.shape, device=paragraphs.device)
    return paragraphs.gather(2, torch.where(paragraphs > END, 1 + noise, 2.0 * places).argsort(2))


def shuffle_sentences(paragraphs: Paragraphs) -> Paragraphs:
    """Puts the sentences into any order but their own."""
    absent = paragraphs[..., 0] == PAD
    order = (torch.rand(absent.shape, device=absent.device) + absent).argsort(1)
    places, counts = torch.arange(absent.size(1), device=absent.device), (~absent).sum(1, True)
    unmoved = ((order == places) | absent).all(1, keepdim=True)
    order = torch.where(unmoved & ~absent, (places + 1) % counts, order)
    return paragraphs.take_along_dim(order[..., None], 1)


def repeat_sentences(paragraphs: Paragraphs) -> Paragraphs:
    """About half of the later sentences, and at least one, give way to an earlier sentence."""
    present = paragraphs[..., 0] != PAD
    places = torch.arange(present.size(1), device=present.device)
    draws = torch.rand(present.shape, device=present.device) + (~present | (places == 0))
    again = present & ((draws < 0.5) | (draws == draws.amin(1, keepdim=True)))
    spoiled, rows = paragraphs.clone(), torch.arange(len(paragraphs), device=present.device)
    for place in range(1, len(places)):
        earlier = spoiled[rows, torch.randint_like(rows, place)]
        spoiled[:, place] = torch.where(again[:, place, None], earlier, spoiled[:, place])
    return spoiled


def same_shape(*texts: Paragraphs) -> list[Paragraphs]:
    """Pads each to the most sentences and steps that any has."""
    sentences, steps = (max(text.size(axis) for text in texts) for axis in (1, 2))
    return [F.pad(t, (0, steps - t.size(2), 0, sentences - t.size(1)), value=PAD) for t in texts]


def gradient_penalty(critic: Any, real: Paragraphs, fake: Paragraphs) -> Float[Tensor, ""]:
    """WGAN-GP: how far the critic's slope exceeds 1, at random points between real and fake."""
    (reals, real_mask), (fakes, fake_mask) = critic.sequences(real), critic.sequences(fake)
    i = torch.randint(len(reals), (_PENALTY_POINTS,), device=real.device)
    j = torch.randint(len(fakes), (_PENALTY_POINTS,), device=real.device)
    share = torch.rand(_PENALTY_POINTS, 1, 1, device=real.device)
    between = torch.lerp(fakes[j], reals[i], share).detach().requires_grad_()
    # cuDNN's LSTM has no second derivative, and half precision would lose a small one.
    with torch.backends.cudnn.flags(enabled=False), torch.autocast(real.device.type, enabled=False):
        scores = critic.mean_score(between, real_mask[i] | fake_mask[j])
        (slope,) = torch.autograd.grad(scores.sum(), between, create_graph=True)
    return (slope.flatten(1).norm(dim=1) - 1).relu().square().mean()


@dataclass(frozen=True)
class OurRecipe(Recipe):
    """A gradient penalty in place of clipping, harder negatives, and a far larger λ."""

    weight: float = 20.0
    critic_steps: int = 2
    critic_rate: float = 1e-2
    clip: Any = None  # the penalty takes its place
    sentence_weight: float = 0.3  # of the sentence critic, beside the other's 1
    penalty: float = 10.0
    # The parts of the generator that the critics may change; "" is all. Given more than this,
    # they ruin the grammar, or steer the plans away from the picture.
    moves: tuple[str, ...] = ("fatigue.",)

    def critic_loss(
        self, critic: nn.Module, real: Paragraphs, fake: Paragraphs
    ) -> tuple[Float[Tensor, ""], Float[Tensor, ""]]:
        """The critic also learns to reject real text that we have spoiled."""
        real, fake = same_shape(real, fake)
        if isinstance(critic, TopicCritic):
            negatives = torch.cat([fake, shuffle_sentences(real), repeat_sentences(real)])
        else:
            negatives = torch.cat([fake, shuffle_words(real)])
        scores = critic(torch.cat([real, negatives])).view(-1, len(real)).mean(1)
        gaps = scores[0] - scores[1:]
        return self.penalty * gradient_penalty(critic, real, negatives) - gaps.mean(), gaps[0]

    @torch.no_grad()
    def constrain(self, critics: nn.ModuleDict) -> None:
        """The penalty limits the slope per unit of embedding, so longer ones would get round it."""
        critic: Any
        for critic in critics.values():
            critic.embed.weight.copy_(F.normalize(critic.embed.weight))

    def adversarial_loss(
        self, generator: Generator, critics: nn.ModuleDict, regions: RegionBatch, fake: Paragraphs
    ) -> Float[Tensor, ""]:
        """The gradient passes through every word's probability, and reaches only `moves`."""
        named = generator.named_parameters()
        frozen = {name: w.detach() for name, w in named if not name.startswith(self.moves)}
        logits, _ = torch.func.functional_call(generator, frozen, (regions, fake))
        words, p = fake[..., 1:], logits.softmax(1)
        hard = torch.zeros_like(p).scatter_(1, words[words != PAD][:, None], 1.0)
        one_hot = hard + (p - p.detach())
        weights = {"sentence": self.sentence_weight, "topic": 1.0}
        scores = [weights[name] * critic(fake, one_hot).mean() for name, critic in critics.items()]
        return -self.weight * torch.stack(scores).sum()
