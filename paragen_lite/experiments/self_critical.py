"""Self-critical training (Rennie et al., CVPR 2017): a last stage, with CIDEr as its reward."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from jaxtyping import Float
from torch import Tensor, nn

from paragen_lite.cache import digest
from paragen_lite.metrics.cider import Cider
from paragen_lite.metrics.overlap import References
from paragen_lite.text import Vocabulary
from paragen_lite.training.checkpoints import read_about, save_checkpoint
from paragen_lite.training.descent import Terms
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.learner import Objective
from paragen_lite.training.loop import History, Task, fit
from paragen_lite.training.progress import Progress
from paragen_lite.training.settings import TrainSettings

SAMPLES = 4  # for each picture; they share one greedy text


class Policy(Protocol):
    """A trained model, as something that draws texts and can say how likely each was."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    def open(self) -> nn.Module: ...

    def load(self, pictures: Sequence[str]) -> Any: ...

    def play(self, model: Any, batch: Any, samples: int) -> tuple[Tensor, Tensor, Tensor]:
        """The greedy texts; the drawn ones, picture after picture; and their log-probabilities."""

    def validate(self, model: Any, hardware: Hardware) -> float: ...


def self_critical_loss(
    log_probability: Float[Tensor, "batch samples"],
    reward: Float[Tensor, "batch samples"],
    greedy_reward: Float[Tensor, "batch 1"],
) -> Float[Tensor, ""]:
    """Make a drawn text likelier if it beats the model's own greedy one, and rarer if not."""
    return -((reward - greedy_reward) * log_probability).mean()


@dataclass(frozen=True)
class SelfCriticalRun:
    name: str
    policy: Policy
    start: Path  # the checkpoint that the policy opens
    pictures: Sequence[str]
    references: References
    training: TrainSettings
    seed: int
    about: Mapping[str, object]  # what its checkpoint says otherwise than the start's

    def fingerprint(self) -> dict[str, str]:
        return {"pictures_and_texts": digest(self.pictures, self.references)[:8]}

    def train_into(self, folder: Path, hardware: Hardware, progress: Progress | None) -> None:
        policy, cider = self.policy, Cider(self.references)
        with torch.no_grad():
            before = policy.validate(policy.open().to(hardware.device).eval(), hardware)

        def losses(model: nn.Module, batch: tuple[Any, list[int]]) -> Terms:
            inputs, rows = batch
            for part in model.modules():  # not `eval`, in which cuDNN's LSTM gives no gradient
                if isinstance(part, nn.Dropout):
                    part.eval()
            greedy, drawn, log_probability = policy.play(model, inputs, SAMPLES)
            best, others = greedy.flatten(1).tolist(), drawn.view(len(rows), SAMPLES, -1).tolist()
            rewards = log_probability.new_tensor([
                [cider(row, policy.vocabulary.spell(words)) for words in (first, *rest)]
                for row, first, rest in zip(rows, best, others, strict=True)
            ])  # fmt: skip
            loss = self_critical_loss(
                log_probability.view(-1, SAMPLES), rewards[:, 1:], rewards[:, :1]
            )
            means = {"greedy_reward": rewards[:, 0].mean(), "drawn_reward": rewards[:, 1:].mean()}
            return {"self_critical": loss, **means}

        def load(rows: Tensor, step: int) -> tuple[Any, list[int]]:
            return policy.load([self.pictures[row] for row in rows.tolist()]), rows.tolist()

        def save(model: nn.Module, history: History, minutes: float) -> None:
            about: dict[str, Any] = {**read_about(self.start), **self.about}
            own = {"stage": self.name, "pairs": len(self.pictures), "seed": self.seed}
            own |= {"training": asdict(self.training), "hardware": hardware.describe()}
            own |= {"start": {"epoch": 0, "validation": before}}
            stages = [*about.get("stages", []), own | {"minutes": minutes, "history": history}]
            save_checkpoint(folder, model, about | {"stages": stages, "history": history})

        task = Task(
            Objective(f"{self.name}, seed {self.seed}", losses), policy.open,
            torch.ones(len(self.pictures), dtype=torch.long), load,
            lambda model: policy.validate(model, hardware), save,
        )  # fmt: skip
        fit(task, self.training, self.seed, hardware, progress)
