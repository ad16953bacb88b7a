"""The four jobs that are timed, each on the tuned path and by the papers' recipe."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from paragen_lite.batches import shuffled_batches
from paragen_lite.benchmark import plain_contest, plain_generator, plain_toms, synthetic
from paragen_lite.benchmark.synthetic import SENTENCE_WORDS, SENTENCES
from paragen_lite.decoding import BeamSettings
from paragen_lite.experiments.profiles import profile_from
from paragen_lite.experiments.rtt_contest import Contest, PairBatch, pair_losses
from paragen_lite.experiments.rtt_profiles import PAPER_RATE, PAPER_RECIPE, choose_rtt_profile
from paragen_lite.rtt_gan.inference import ParagraphSettings
from paragen_lite.rtt_gan.writer import PICTURES_A_BATCH, ParagraphBlueprint, ParagraphModel
from paragen_lite.text import END
from paragen_lite.toms.captioner import Blueprint
from paragen_lite.training.descent import GRADIENT_LIMIT
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.learner import Learner, Objective
from paragen_lite.training.settings import TrainSettings

Step = Callable[[Any], object]  # takes a batch
_STANFORD_PARAGRAPHS = 14_575


class Case(ABC):
    batch_size: int
    batches: int  # timed together. They are sorted by length as one pool

    @abstractmethod
    def model(self) -> Any: ...

    @abstractmethod
    def data(self, batches: int, size: int, alike: bool) -> list[Any]:
        """With `alike`, every example has the mean length, and so there is no padding."""

    @abstractmethod
    def tuned(self, model: Any, hardware: Hardware) -> Step: ...

    @abstractmethod
    def plain(self, model: Any) -> Step:
        """For batches of one."""


def descend(optimiser: torch.optim.Optimizer, terms: Mapping[str, Tensor]) -> None:
    weights = optimiser.param_groups[0]["params"]
    optimiser.zero_grad()
    torch.stack(list(terms.values())).sum().backward(inputs=weights)
    nn.utils.clip_grad_norm_(weights, GRADIENT_LIMIT)
    optimiser.step()


def bucketed(texts: list[synthetic.Text], size: int) -> Iterable[Tensor]:
    batches = shuffled_batches(synthetic.longest_sentences(texts), size, pool=len(texts))
    return (synthetic.padded(texts, rows) for rows in batches)


class TomsTrain(Case):
    def __init__(self, profile: str) -> None:
        self.profile = profile_from(profile)
        self.batch_size, self.batches = self.profile.training.batch_size, self.profile.training.pool
        words, sizes = synthetic.vocabulary(synthetic.CAPTION_VOCABULARY), self.profile
        top = [dict.fromkeys(words.words[-sizes.toms.top_words :], 0.05)] * sizes.topics.topics
        self.blueprint = Blueprint(synthetic.FEATURES, words, sizes.lstm, sizes.toms, top)

    def model(self) -> nn.Module:
        return self.blueprint.build()

    def data(self, batches: int, size: int, alike: bool) -> list[Any]:
        shape = synthetic.CAPTION_WORDS, synthetic.CAPTION_VOCABULARY
        texts, topics = (
            synthetic.texts(batches * size, 1, *shape, alike),
            self.profile.topics.topics,
        )
        return [
            (torch.randn(size, synthetic.FEATURES).half(), text[:, 0], torch.rand(size, topics))
            for text in bucketed(texts, size)
        ]

    def tuned(self, model: Any, hardware: Hardware) -> Step:
        objective = Objective[Any]("toms_train", lambda model, batch: model.losses(*batch))
        return Learner(model, objective, self.profile.training, None, hardware).step

    def plain(self, model: Any) -> Step:
        optimiser = torch.optim.AdamW(model.parameters(), self.profile.training.learning_rate)
        return lambda batch: descend(optimiser, plain_toms.losses(model, *batch))


class RttTrain(Case):
    batches = 4

    def __init__(self, profile: str) -> None:
        self.profile = choose_rtt_profile(profile, False, _STANFORD_PARAGRAPHS, 1, False)
        self.batch_size = (self.profile.paragraphs or self.profile.contest).batch_size
        self.training = TrainSettings(1, self.batch_size, PAPER_RATE, rmsprop=True)
        words, sizes = synthetic.vocabulary(synthetic.PARAGRAPH_VOCABULARY), self.profile.generator
        critics = replace(self.profile.critics, echo=False)
        self.blueprint = ParagraphBlueprint(synthetic.FEATURES, words, [], sizes, critics)

    def model(self) -> ParagraphModel:
        model = ParagraphModel(self.blueprint)
        model.hierarchy.word_rnn.bias.data[END] = -10  # so it writes until it is stopped
        return model

    def data(self, batches: int, size: int, alike: bool) -> list[Any]:
        texts = synthetic.paragraphs(batches * size, alike)
        return list(map(self.with_pictures, bucketed(texts, size)))

    def with_pictures(self, paragraphs: Tensor) -> PairBatch:
        regions = synthetic.regions(len(paragraphs), self.profile.generator.regions)
        return PairBatch(regions, paragraphs, torch.ones(len(paragraphs), dtype=torch.bool))

    def tuned(self, model: Any, hardware: Hardware) -> Step:
        return Learner(
            model, Objective("rtt_train", pair_losses), self.training, None, hardware
        ).step

    def plain(self, model: Any) -> Step:
        generator = model.generator
        optimiser = torch.optim.RMSprop(generator.parameters(), self.training.learning_rate)
        return lambda batch: descend(
            optimiser, plain_generator.losses(generator, batch.regions, batch.paragraphs)
        )


class RttAdversarial(RttTrain):
    """Five steps of the critics, each on new paragraphs, and one of the generator on Eq. 4."""

    batches = 1

    def data(self, batches: int, size: int, alike: bool) -> list[Any]:
        def for_critics(count: int = size * PAPER_RECIPE.critic_steps) -> tuple[Any, Tensor]:
            real = synthetic.padded(synthetic.paragraphs(count, alike), torch.arange(count))
            return synthetic.regions(count, self.profile.generator.regions), real

        return [replace(b, rounds=(for_critics(),)) for b in super().data(batches, size, alike)]

    def tuned(self, model: Any, hardware: Hardware) -> Step:
        objective = Contest(PAPER_RECIPE, SENTENCE_WORDS).objective("rtt_adversarial")
        return Learner(model, objective, self.training, None, hardware).step

    def plain(self, model: Any) -> Step:
        generator, critics, rate = model.generator, model.critics, self.training.learning_rate
        ours, theirs = (
            torch.optim.RMSprop(side.parameters(), rate) for side in (generator, critics)
        )

        def step(batch: PairBatch) -> None:
            ((regions, real),), greedy = batch.rounds, (SENTENCES, 1, SENTENCE_WORDS)
            for row in range(len(real)):
                fake = plain_generator.write(generator, regions[row : row + 1], *greedy)
                descend(theirs, plain_contest.critic_losses(critics, real[row : row + 1], fake))
                model.constrain_critics(PAPER_RECIPE.clip)
            shown = batch.regions, plain_generator.write(generator, batch.regions, *greedy)
            fooling = plain_contest.adversarial_loss(generator, critics, *shown, PAPER_RECIPE)
            terms = plain_generator.losses(generator, batch.regions, batch.paragraphs)
            descend(ours, terms | {"adversarial": fooling})

        return step


class BeamDecode(RttTrain):
    """RTT-GAN's paragraphs, with the paper's beam of 2. Like validation, always in float32."""

    batches = 1
    writing = ParagraphSettings(BeamSettings(2, max_words=SENTENCE_WORDS), sentences=SENTENCES)

    def __init__(self, profile: str) -> None:
        super().__init__(profile)
        self.batch_size = PICTURES_A_BATCH

    def tuned(self, model: Any, hardware: Hardware) -> Step:
        model.to(hardware.device).eval()
        return lambda batch: model.write(batch.regions, self.writing)

    def plain(self, model: Any) -> Step:
        generator, beam = model.generator.eval(), (SENTENCES, 2, SENTENCE_WORDS)
        return lambda batch: plain_generator.write(generator, batch.regions, *beam)


CASES: dict[str, Callable[[str], Case]] = {
    "toms_train": TomsTrain,
    "rtt_train": RttTrain,
    "rtt_adversarial": RttAdversarial,
    "beam_decode": BeamDecode,
}
