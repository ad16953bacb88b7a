"""One stage of training a paragraph model: from pairs, and perhaps against critics."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from paragen_lite.data.batches import MAX_SENTENCES, pad_paragraphs
from paragen_lite.data.vocabulary import END
from paragen_lite.experiments.rtt_contest import Contest
from paragen_lite.metrics.overlap import References, quick_cider
from paragen_lite.regions.store import RegionStore
from paragen_lite.rtt_gan.adversarial import Recipe
from paragen_lite.rtt_gan.baselines import ImageFlat
from paragen_lite.rtt_gan.critics import constrain
from paragen_lite.rtt_gan.inference import ParagraphSettings
from paragen_lite.rtt_gan.writer import ParagraphBlueprint, ParagraphModel, write_in_batches
from paragen_lite.training.checkpoints import read_checkpoint, save_checkpoint
from paragen_lite.training.loop import History, Terms, TrainSettings, fit

_WHITENING_REGIONS = 20_000


class Pair(NamedTuple):
    picture: str  # its key in the region store
    sentences: Sequence[str]
    whole: bool  # a paragraph that ends where its writer chose to, so that it teaches STOP


@dataclass(frozen=True)
class Validation:
    pictures: Sequence[str]
    references: References
    by_sentence: bool  # the references are single sentences

    def score(self, written: Sequence[Sequence[str]]) -> float:
        if not self.by_sentence:
            return quick_cider([" ".join(sentences) for sentences in written], self.references)
        # A repeat scores nothing, or the best model would say its best sentence six times.
        fresh = [["" if s in own[:k] else s for k, s in enumerate(own)] for own in written]
        runs = list(zip(*fresh, strict=True))
        return sum(quick_cider(run, self.references) for run in runs) / len(runs)


@dataclass(frozen=True)
class Stage:
    name: str
    blueprint: ParagraphBlueprint
    bank: Tensor
    store: RegionStore
    extractor: Mapping[str, object]
    pairs: Sequence[Pair]
    validation: Validation
    writing: ParagraphSettings
    training: TrainSettings
    seed: int
    start: Path | None = None  # a checkpoint whose weights it begins with
    recipe: Recipe | None = None
    corpus: Sequence[Sequence[str]] = ()  # the critics' real paragraphs

    def train_into(self, folder: Path) -> None:
        started, words = time.monotonic(), self.blueprint.vocabulary
        texts = [[words.encode(sentence) for sentence in pair.sentences] for pair in self.pairs]
        lengths = torch.tensor([sum(map(len, text[:MAX_SENTENCES])) for text in texts])
        read = self.blueprint.reader(self.store, self.bank)
        contest = None
        if self.recipe:
            sizes = self.training.batch_size, self.writing.beam.max_words
            contest = Contest(self.recipe, self.corpus, self._pictures(), read, *sizes)

        def losses(model: ParagraphModel, rows: Tensor) -> Terms:
            pairs = [self.pairs[row] for row in rows.tolist()]
            terms = model.generator.losses(
                read([pair.picture for pair in pairs]),
                pad_paragraphs([texts[row] for row in rows.tolist()]),
                torch.tensor([pair.whole for pair in pairs]),
            )
            return contest.generator_losses(model, terms) if contest else terms

        def validate(model: ParagraphModel) -> float:
            written = write_in_batches(
                lambda batch: model.write(batch, self.writing),
                read,
                self.validation.pictures,
                words,
            )
            return self.validation.score(written)

        def save(model: ParagraphModel, history: History) -> None:
            if history or self.start:
                minutes = round((time.monotonic() - started) / 60, 1)
                save_checkpoint(folder, model, self._about(history, minutes))

        label, opponent = f"{self.name}, seed {self.seed}", contest.opponent if contest else None
        build = partial(self._build, texts)
        fit(build, lengths, losses, validate, self.training, self.seed, label, opponent, save)

    def _about(self, history: History, minutes: float) -> dict[str, Any]:
        recipe = asdict(self.recipe) if self.recipe else None
        own = {"stage": self.name, "pairs": len(self.pairs), "recipe": recipe}
        own |= {"training": asdict(self.training), "seed": self.seed, "minutes": minutes}
        earlier = read_checkpoint(self.start)[0].get("stages", []) if self.start else []
        return {
            "model": "rtt-gan",
            "blueprint": self.blueprint.to_json(),
            "writing": asdict(self.writing),
            "extractor": dict(self.extractor),
            "stages": [*earlier, own | {"history": history}],
            "history": history,
        }

    def _pictures(self) -> list[str]:
        return list(dict.fromkeys(pair.picture for pair in self.pairs))

    def _build(self, texts: list[list[list[int]]]) -> ParagraphModel:
        model = ParagraphModel(self.blueprint)
        model.bank.copy_(self.bank)
        generator = model.generator
        said = torch.tensor([word for text in texts for s in text for word in (*s, END)])
        if isinstance(generator, ImageFlat):
            whiten, bias, regions = generator.nic.lstm.whiten, generator.nic.output.bias, 1
            said = said.masked_fill(said == END, generator.full_stop)
            said = torch.cat([said, torch.full((len(texts),), END)])
        else:
            whiten, bias = generator.encoder.whiten, generator.word_rnn.bias
            regions = self.blueprint.generator.regions
        pictures = self._pictures()[: _WHITENING_REGIONS // regions]
        whiten.measure(torch.cat([self.store[key].features[:regions].clone() for key in pictures]))
        # Start out knowing how common each word is, which otherwise takes the first epoch.
        counts = said.bincount(minlength=len(bias)) + 1
        bias.data = (counts / counts.sum()).log()
        if self.start:
            _adopt(model, read_checkpoint(self.start)[1])
        for critic in model.critics.values():
            constrain(critic, self.recipe.clip if self.recipe else None)
        return model


def _adopt(model: ParagraphModel, weights: Mapping[str, Tensor]) -> None:
    """Take each of the generator's weights that fits. Words that are new keep their own rows."""
    for name, own in model.generator.state_dict(prefix="generator.").items():
        if name in weights and weights[name].shape[1:] == own.shape[1:]:
            own[: len(weights[name])] = weights[name]
