"""One training run of a sentence model, from a data set's regions to a checkpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from jaxtyping import Float
from torch import Tensor

from paragen_lite.batches import log_frequencies, pad_sentences
from paragen_lite.cache import digest
from paragen_lite.decoding import BeamSettings
from paragen_lite.metrics.cider import cider_of_runs
from paragen_lite.metrics.overlap import References
from paragen_lite.regions.store import RegionStore
from paragen_lite.text import PAD
from paragen_lite.toms.captioner import Blueprint, Captioner
from paragen_lite.toms.inference import SentenceModel, WritingSettings
from paragen_lite.toms.lstm import WHITENING_ROWS
from paragen_lite.training.checkpoints import read_checkpoint, save_checkpoint
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.learner import Objective
from paragen_lite.training.loop import History, Task, fit
from paragen_lite.training.progress import Progress
from paragen_lite.training.settings import TrainSettings

_VALIDATION_SENTENCES = 3


@dataclass(frozen=True)
class TrainingData:
    """Pictures are their keys in the store, where their features stay until a batch needs them."""

    store: RegionStore
    pictures: Sequence[str]
    sentences: list[list[int]]
    picture_of: Sequence[str]  # for each sentence
    validation_pictures: Sequence[str]
    validation_references: References

    def features(self, pictures: Sequence[str]) -> Float[Tensor, "pictures features"]:
        return self.store.gather(pictures, regions=1).features[:, 0]


@dataclass(frozen=True)
class CaptionerRun:
    name: str
    blueprint: Blueprint
    data: TrainingData
    topic_shares: Float[Tensor, "sentences topics"] | None
    training: TrainSettings
    seed: int
    about: Mapping[str, object]  # what else a checkpoint needs to be used
    start: Path | None = None  # a checkpoint whose weights it begins with

    def fingerprint(self) -> dict[str, str]:
        learned = digest(self.data.picture_of, self.data.sentences, self.about["extractor"])
        return {
            "pictures_and_texts": learned[:8],
            "words": digest(self.blueprint.vocabulary.words)[:8],
        }

    def train_into(self, folder: Path, hardware: Hardware, progress: Progress | None) -> None:
        data, padded = self.data, pad_sentences(self.data.sentences)
        lengths = (padded != PAD).sum(1)

        def build() -> SentenceModel:
            model, targets = self.blueprint.build(), padded[:, 1:]
            model.lstm.whiten.measure(data.features(data.pictures[:WHITENING_ROWS]).float())
            model.output.bias.data = log_frequencies(
                targets[targets != PAD], len(model.output.bias)
            )
            if self.start:
                model.load_state_dict(read_checkpoint(self.start)[1])
            return model

        def load(rows: Tensor, step: int) -> tuple[Tensor, ...]:
            features = data.features([data.picture_of[row] for row in rows.tolist()])
            topics = [] if self.topic_shares is None else [self.topic_shares[rows]]
            return features, padded[rows, : lengths[rows].max()], *topics

        def save(model: SentenceModel, history: History, minutes: float) -> None:
            about = {
                "model": "toms" if self.blueprint.toms else "nic",
                "blueprint": self.blueprint.to_json(),
                "training": asdict(self.training) | {"seed": self.seed},
                "hardware": hardware.describe(),
                "history": history,
                "minutes": minutes,
            }
            if history:
                save_checkpoint(folder, model, about | dict(self.about))

        objective = Objective[SentenceModel](
            f"{self.name}, seed {self.seed}", lambda model, batch: model.losses(*batch)
        )
        task = Task(
            objective, build, lengths, load, partial(validate, self.blueprint, data, hardware), save
        )
        fit(task, self.training, self.seed, hardware, progress)


def validate(
    blueprint: Blueprint,
    data: TrainingData,
    hardware: Hardware,
    model: SentenceModel,
    repeat_words: bool = True,
) -> float:
    """CIDEr of sentences that the model writes freely, never of teacher-forced ones."""
    captioner = Captioner(model, blueprint, WritingSettings(BeamSettings(width=1), repeat_words))

    def write(pictures: Sequence[str]) -> list[list[str]]:
        features = data.features(pictures).to(hardware.device).float()
        return captioner.write(features, _VALIDATION_SENTENCES)

    written = hardware.team.divide(write, data.validation_pictures)
    return cider_of_runs(written, data.validation_references)
