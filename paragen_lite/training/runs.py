"""The one way to describe a training run, and the tasks of the two papers."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from random import Random
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from paragen_lite.batches import pad_paragraphs
from paragen_lite.cache import code_digest, digest
from paragen_lite.captioners.base import Batch, Captioner, Pair, to_device
from paragen_lite.metrics.cider import References
from paragen_lite.regions.store import RegionSource
from paragen_lite.rtt_gan import train
from paragen_lite.rtt_gan.generator import Paragraphs
from paragen_lite.text import END, UNKNOWN, Vocabulary
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.loop import Backward, Losses, Task
from paragen_lite.training.optimizer import Optimizer, TrainConfig

_HEAD_START_GROUP = 10  # the generator writes for so many of the critics' steps at once
_MEASURE_EVERY = 10  # steps between two measurements of the gradients' norms


@dataclass(frozen=True)
class Validation:
    """What picks the best epoch: a score of what the model writes freely."""

    pictures: Sequence[str]
    references: References
    metric: Callable[[Sequence[Sequence[str]], References], float]

    def score(self, written: Sequence[Sequence[str]]) -> float:
        return self.metric(written, self.references)


@dataclass(frozen=True)
class TrainingData:
    """Pictures are their keys in the store, where their features stay until a batch needs them."""

    store: RegionSource
    extractor: Mapping[str, object]  # its settings
    networks: Mapping[str, Tensor]  # for the checkpoint to carry
    pairs: Sequence[Pair]
    validation: Validation
    corpus: Sequence[Sequence[str]] = ()  # the critics' real paragraphs
    topic_shares: Float[Tensor, "pairs topics"] | None = None
    buffers: Mapping[str, Tensor] = field(default_factory=dict)  # the model's, such as its bank

    @cached_property
    def pictures(self) -> list[str]:
        return list(dict.fromkeys(pair.picture for pair in self.pairs))

    @cached_property
    def digest(self) -> str:
        tensors = [t for t in (self.topic_shares, *self.buffers.values()) if t is not None]
        hashes = [hashlib.sha256(tensor.numpy().tobytes()).hexdigest() for tensor in tensors]
        val = self.validation
        metric = val.metric.__name__, code_digest(val.metric.__module__)
        texts = self.pairs, self.corpus, val.pictures, val.references
        return digest(self.store.digest, texts, metric, hashes)


class Supervised(Task):
    """A captioner learns from pairs by its own losses."""

    def __init__(self, run: "Run", start: Captioner | None, hardware: Hardware) -> None:
        self.run, self.data, self.processes = run, run.data, hardware.processes
        self.model = model = run.captioner(run.config, run.writing)
        self.about: dict[str, Any] = {}  # what else the checkpoint says of this stage
        encode, most = model.vocabulary.encode, model.max_sentences
        self.texts = [list(map(encode, pair.sentences[:most])) for pair in self.data.pairs]
        self.lengths = torch.tensor(list(map(model.length, self.texts)))
        model.load_state_dict(self.data.buffers, strict=False)
        words = torch.tensor([word for text in self.texts for s in text for word in (*s, END)])
        model.prepare(self.data.store, self.data.pictures, words)
        if start:
            model.load_start(start.state_dict())
        self.read = model.reader(self.data.store)

    def __getitem__(self, index: tuple[Int[Tensor, "batch"], int]) -> Any:
        rows, shares = index[0].tolist(), self.data.topic_shares
        pairs = [self.data.pairs[row] for row in rows]
        return Batch(
            self.read([pair.picture for pair in pairs]),
            pad_paragraphs([self.texts[row] for row in rows], self.model.max_sentences),
            torch.tensor([pair.complete for pair in pairs]),
            torch.empty(len(rows), 0) if shares is None else shares[rows],
        )

    def losses(self, batch: Any) -> Losses:
        return self.model.losses(batch)

    def validate(self) -> float:
        write, validation = partial(self.model.generate_all, self.read), self.data.validation
        return validation.score(self.processes.map(write, validation.pictures))


def as_real(
    paragraphs: Sequence[Sequence[str]], vocabulary: Vocabulary, writing: Any
) -> Paragraphs:
    """In the generator's own form: it writes no <unknown> and no more words, which would tell."""
    known = [[[w for w in vocabulary.encode(s) if w != UNKNOWN] for s in p] for p in paragraphs]
    cut = [[words[: writing.beam.max_words] for words in p if words] or [[]] for p in known]
    return pad_paragraphs(cut, writing.most_sentences)


class Adversarial(Supervised):
    """A generator learns from pairs and against its critics, by `rtt_gan.train`."""

    def __init__(self, run: "Run", start: Captioner | None, hardware: Hardware) -> None:
        super().__init__(run, start, hardware)
        self.recipe, self.max_words = run.recipe, run.writing.beam.max_words
        self.recipe.constrain(self.model.critics)

    def optimizers(self, make: Callable[..., Optimizer]) -> dict[str, Optimizer]:
        critics = make(self.model.critics, constant_rate=self.recipe.critic_rate)
        return {"model": make(self.model.generator), "critics": critics}

    def __getitem__(self, index: tuple[Int[Tensor, "batch"], int]) -> Any:
        rows, step = index
        unpaired = self._unpaired(self._randoms(rows, step), self.recipe.critic_steps)
        return train.Batch(*super().__getitem__(index)[:3]), unpaired, rows, torch.tensor(step)

    def _randoms(self, rows: Tensor, step: object) -> list[Random]:
        """The seed, the step and the row decide what is drawn, whatever the process."""
        return [Random(f"{self.run.seed} {step} {row}") for row in rows.tolist()]

    def _unpaired(self, randoms: list[Random], batches: int) -> train.Unpaired:
        regions = self.read([random.choice(self.data.pictures) for random in randoms * batches])
        real = [random.choice(self.data.corpus) for random in randoms * batches]
        return train.Unpaired(regions, as_real(real, self.model.vocabulary, self.model.writing))

    def step(self, batch: Any, optimizers: Mapping[str, Any], backward: Backward) -> Losses:
        paired, unpaired, rows, step = batch
        if step == 0:
            self._head_start(rows, optimizers["critics"], backward)
        losses = train.adversarial_step(
            self.model.generator, self.model.critics, optimizers["model"], optimizers["critics"],
            paired, unpaired, self.recipe, self.max_words, backward,
        )  # fmt: skip
        if step % _MEASURE_EVERY == 0:
            losses |= dict(self._gradient_norms(paired, unpaired.real[: len(rows)]))
        return losses

    def _head_start(self, rows: Tensor, optimizer: Optimizer, backward: Backward) -> None:
        """Steps of the critics alone, so that the generator's first is against trained ones."""
        steps, randoms = self.run.head_start, self._randoms(rows, "head start")
        for done in range(0, steps, _HEAD_START_GROUP):
            unpaired = self._unpaired(randoms, min(_HEAD_START_GROUP, steps - done))
            unpaired = to_device(unpaired, self.model.device)
            fake = train.write_fakes(self.model.generator.eval(), unpaired, self.max_words)
            for pair in zip(unpaired.real.split(len(rows)), fake.split(len(rows)), strict=True):
                optimizer.zero_grad()
                for critic in self.model.critics.values():
                    backward(self.recipe.critic_loss(critic, *pair)[0])
                optimizer.step()
                self.recipe.constrain(self.model.critics)

    def _gradient_norms(self, batch: train.Batch, real: Paragraphs) -> Iterator[tuple[str, Tensor]]:
        """How hard each term of Eq. 4 pulls. In float32, which does not round a faint pull to 0."""
        generator, regions = self.model.generator, batch.regions
        with torch.autocast(real.device.type, enabled=False):
            fake = train.write_fakes(
                generator.eval(), train.Unpaired(regions, real), self.max_words
            )
            fooling = self.recipe.adversarial_loss(generator, self.model.critics, regions, fake)
            terms = generator.train().losses(*batch) | {"adversarial": fooling}
            for name in ("reconstruction", "adversarial"):
                weights = list(generator.parameters())
                gradients = torch.autograd.grad(terms[name], weights, materialize_grads=True)
                yield f"{name}_gradient", torch.nn.utils.get_total_norm(gradients)


@dataclass(frozen=True, eq=False)
class Run:
    """One stage of training one model. A later stage names the one before as its `start`."""

    name: str
    captioner: type[Captioner]
    config: Any
    writing: Any  # how it writes while it is trained and validated
    data: TrainingData
    training: TrainConfig
    seed: int
    start: "Run | Captioner | None" = None
    task: type[Supervised] = Supervised
    recipe: Any = None  # of an Adversarial task
    head_start: int = 0  # further steps of its critics before the generator's first
    final_writing: Any = None  # how it writes afterwards, if that differs
    resumed_in: str = ""  # a folder in which other code began it; no other run has its weights

    @cached_property
    def key(self) -> str:
        """A digest of all that decides its weights: data, settings, and all code that it runs."""
        classes = Run, self.captioner, self.task, type(self.recipe), type(self.data.store)
        code = [(cls.__qualname__, code_digest(cls.__module__)) for cls in classes]
        start: object = self.start.key if isinstance(self.start, Run) else None
        if isinstance(self.start, Captioner):
            start = [
                hashlib.sha256(w.numpy()).hexdigest() for w in self.start.state_dict().values()
            ]
        settings = asdict(self.config), self.writing, self.training, self.recipe, self.head_start
        return digest(code, start, self.data.digest, settings, self.seed, self.resumed_in)

    @property
    def stages(self) -> list["Run"]:
        """Those before it, and itself."""
        return [*self.start.stages, self] if isinstance(self.start, Run) else [self]

    def fingerprint(self) -> dict[str, str]:
        """What must be the same for it to go on. Semi's texts may differ between devices."""
        learned = [pair.picture for pair in self.data.pairs], self.data.corpus, self.data.extractor
        return {"the data": digest(learned)[:8], "words": digest(self.config.vocabulary)[:8]}
