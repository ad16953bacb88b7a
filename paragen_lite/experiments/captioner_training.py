"""One training run of NIC or TOMS, from a data set's regions to a checkpoint."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from jaxtyping import Float, Int
from torch import Tensor

from paragen_lite.data.batches import pad_sentences
from paragen_lite.data.vocabulary import PAD
from paragen_lite.decoding import BeamSettings
from paragen_lite.metrics.overlap import References, quick_cider
from paragen_lite.toms.captioner import Blueprint, Captioner
from paragen_lite.toms.inference import WritingSettings
from paragen_lite.toms.model import Toms
from paragen_lite.toms.nic import Nic
from paragen_lite.training.checkpoints import save_checkpoint
from paragen_lite.training.loop import History, TrainSettings, fit

_VALIDATION_SENTENCES = 3


@dataclass(frozen=True)
class TrainingData:
    features: Float[Tensor, "pictures features"]
    sentences: list[list[int]]
    picture_of: Int[Tensor, "sentences"]
    validation_features: Float[Tensor, "validation features"]
    validation_references: References


@dataclass(frozen=True)
class CaptionerRun:
    name: str
    blueprint: Blueprint
    data: TrainingData
    topic_shares: Float[Tensor, "sentences topics"] | None
    training: TrainSettings
    seed: int
    about: Mapping[str, object]  # what else a checkpoint needs to be used

    def train_into(self, folder: Path) -> None:
        data, started = self.data, time.monotonic()
        padded = pad_sentences(data.sentences)
        lengths = (padded != PAD).sum(1)

        def build() -> Nic | Toms:
            model = self.blueprint.build()
            model.lstm.whiten.measure(data.features)
            # Start out knowing how common each word is, which otherwise takes the first epoch.
            targets = padded[:, 1:]
            counts = targets[targets != PAD].bincount(minlength=model.output.out_features) + 1
            model.output.bias.data = (counts / counts.sum()).log()
            return model

        def losses(model: Nic | Toms, rows: Tensor) -> dict[str, Tensor]:
            batch = [data.features[data.picture_of[rows]], padded[rows, : lengths[rows].max()]]
            topics = [] if self.topic_shares is None else [self.topic_shares[rows]]
            return model.losses(*batch, *topics)

        def save(model: Nic | Toms, history: History) -> None:
            about = {
                "model": self.name,
                "blueprint": self.blueprint.to_json(),
                "training": asdict(self.training) | {"seed": self.seed},
                "history": history,
                "minutes": round((time.monotonic() - started) / 60, 1),
            }
            if history:
                save_checkpoint(folder, model, about | dict(self.about))

        label = f"{self.name}, seed {self.seed}"
        fit(build, lengths, losses, self._validate, self.training, self.seed, label, keep=save)

    def _validate(self, model: Nic | Toms) -> float:
        """CIDEr of sentences that the model writes freely, never of teacher-forced ones."""
        captioner = Captioner(model, self.blueprint, WritingSettings(BeamSettings(width=1)))
        written = captioner.write(self.data.validation_features, _VALIDATION_SENTENCES)
        runs = list(zip(*written, strict=True))
        return sum(quick_cider(run, self.data.validation_references) for run in runs) / len(runs)
