"""One stage of training a paragraph model: from pairs, and perhaps against critics."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from paragen_lite.batches import MAX_SENTENCES, log_frequencies, pad_paragraphs
from paragen_lite.cache import digest
from paragen_lite.experiments.rtt_contest import Contest, Draw, PairBatch, pair_losses
from paragen_lite.metrics.cider import cider_of_runs, quick_cider
from paragen_lite.metrics.overlap import References
from paragen_lite.regions.store import RegionSource
from paragen_lite.rtt_gan.adversarial import Recipe
from paragen_lite.rtt_gan.baselines import ImageFlat
from paragen_lite.rtt_gan.bridge import Bridge
from paragen_lite.rtt_gan.inference import ParagraphSettings
from paragen_lite.rtt_gan.writer import ParagraphBlueprint, ParagraphModel, write_in_batches
from paragen_lite.text import END
from paragen_lite.toms.lstm import WHITENING_ROWS, Whitening
from paragen_lite.training.checkpoints import read_about, read_checkpoint, save_checkpoint
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.learner import Objective
from paragen_lite.training.loop import History, Task, fit
from paragen_lite.training.progress import Progress
from paragen_lite.training.settings import TrainSettings

_WHITENING_VIDEOS = 200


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
        return cider_of_runs(fresh, self.references)

    def best_count(self, written: Sequence[Sequence[str]]) -> int:
        """For a writer that has no STOP: how many of its sentences to keep."""
        counts = range(1, MAX_SENTENCES + 1)
        return max(counts, key=lambda count: self.score([own[:count] for own in written]))


@dataclass(frozen=True)
class Stage:
    name: str
    blueprint: ParagraphBlueprint
    bank: Tensor
    store: RegionSource
    extractor: Mapping[str, object]
    pairs: Sequence[Pair]
    validation: Validation
    writing: ParagraphSettings
    training: TrainSettings
    seed: int
    start: Path | None = None  # a checkpoint whose weights it begins with
    recipe: Recipe | None = None
    corpus: Sequence[Sequence[str]] = ()  # the critics' real paragraphs
    bridge: Bridge | None = None  # if texts stand in for the pictures

    def fingerprint(self) -> dict[str, str]:
        """Without the pairs' texts, as those that Semi wrote may differ between devices."""
        learned = digest([pair.picture for pair in self.pairs], self.corpus, self.extractor)
        words = self.blueprint.vocabulary
        return {"pictures_and_texts": learned[:8], "words": digest(words.words)[:8]}

    def train_into(self, folder: Path, hardware: Hardware, progress: Progress | None) -> None:
        words, max_words = self.blueprint.vocabulary, self.writing.beam.max_words
        most = self.writing.most_sentences
        texts = [[words.encode(sentence) for sentence in pair.sentences] for pair in self.pairs]
        steps = sum if self.blueprint.flat else max  # that the word RNN takes for a paragraph
        lengths = torch.tensor([steps(map(len, text[:most])) for text in texts])
        read = self.blueprint.reader(self.store, self.bank, self.bridge)
        label = f"{self.name}, seed {self.seed}"
        objective, draw = Objective(label, pair_losses), None
        if recipe := self.recipe:
            objective = Contest(recipe, max_words).objective(label)
            draw = Draw(
                recipe, self.corpus, self._pictures(), read, words, max_words, self.seed, most
            )

        def load(rows: Tensor, step: int) -> PairBatch:
            pairs = [self.pairs[row] for row in rows.tolist()]
            batch = PairBatch(
                read.stored([pair.picture for pair in pairs]),
                pad_paragraphs([texts[row] for row in rows.tolist()], most),
                torch.tensor([pair.whole for pair in pairs]),
            )
            return draw.added_to(batch, rows.tolist(), step) if draw else batch

        def validate(model: ParagraphModel) -> float:
            write = partial(model.write, settings=self.writing)
            work = partial(write_in_batches, write, read, vocabulary=words)
            return self.validation.score(hardware.team.divide(work, self.validation.pictures))

        def save(model: ParagraphModel, history: History, minutes: float) -> None:
            if history or self.start:
                save_checkpoint(folder, model, self._about(history, minutes, hardware))

        task = Task(objective, partial(self._build, texts), lengths, load, validate, save)
        fit(task, self.training, self.seed, hardware, progress)

    def _about(self, history: History, minutes: float, hardware: Hardware) -> dict[str, Any]:
        recipe = asdict(self.recipe) if self.recipe else None
        own = {"stage": self.name, "pairs": len(self.pairs), "recipe": recipe}
        own |= {"training": asdict(self.training), "seed": self.seed, "minutes": minutes}
        earlier = read_about(self.start).get("stages", []) if self.start else []
        return {
            "model": "rtt-gan",
            "blueprint": self.blueprint.to_json(),
            "writing": asdict(self.writing),
            "extractor": dict(self.extractor),
            "stages": [*earlier, own | {"hardware": hardware.describe(), "history": history}],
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
            self._whiten(generator.nic.lstm.whiten, regions=1)
            bias = generator.nic.output.bias
            said = said.masked_fill(said == END, generator.full_stop)
            said = torch.cat([said, torch.full((len(texts),), END)])
        else:
            self._prepare(model)
            bias = generator.word_rnn.bias
        bias.data = log_frequencies(said, len(bias))
        if self.start:
            _adopt(model, read_checkpoint(self.start)[1])
        model.constrain_critics(self.recipe.clip if self.recipe else None)
        return model

    def _prepare(self, model: ParagraphModel) -> None:
        sizes, encoder = self.blueprint.generator, model.hierarchy.encoder
        if model.bridge and self.bridge:
            model.bridge.load_state_dict(self.bridge.state_dict())
            return
        self._whiten(encoder.whiten, sizes.regions)
        if sizes.video and sizes.video.motion:
            read = self.blueprint.reader(self.store, self.bank)
            encoder.measure_motion(read(self._pictures()[:_WHITENING_VIDEOS]))

    def _whiten(self, whiten: Whitening, regions: int) -> None:
        found = (self.store.gather([key], regions) for key in self._pictures())
        rows = (own.features[0].float() for own in islice(found, WHITENING_ROWS // regions))
        whiten.measure(torch.cat(list(rows)))


def _adopt(model: ParagraphModel, weights: Mapping[str, Tensor]) -> None:
    """Take each of the generator's weights that fits. Words that are new keep their own rows."""
    for name, own in model.generator.state_dict(prefix="generator.").items():
        if name in weights and weights[name].shape[1:] == own.shape[1:]:
            own[: len(weights[name])] = weights[name]
