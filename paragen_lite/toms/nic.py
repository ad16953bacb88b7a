"""NIC, the single-sentence baseline: the same LSTM, with no topics."""

from jaxtyping import Float, Int
from torch import Tensor, nn

from paragen_lite.decoding import State
from paragen_lite.text import PAD
from paragen_lite.toms.lstm import LstmSettings, PictureLstm, sentence_loss


class Nic(nn.Module):
    def __init__(self, features: int, words: int, settings: LstmSettings) -> None:
        super().__init__()
        self.lstm = PictureLstm(features, words, settings)
        self.dropout = nn.Dropout(settings.output_dropout)
        self.output = nn.Linear(settings.hidden, words)

    def losses(
        self, features: Float[Tensor, "batch features"], sentences: Int[Tensor, "batch steps"]
    ) -> dict[str, Tensor]:
        """Teacher forcing: each word is predicted from the true words before it."""
        inputs, targets = sentences[:, :-1], sentences[:, 1:]
        _, memory = self.lstm.look(features)
        contexts, _ = self.lstm.read(inputs, memory)
        logits = self.output(self.dropout(contexts[targets != PAD]))
        return {"sentence": sentence_loss(logits, targets)}

    def start(self, features: Float[Tensor, "batch features"]) -> State:
        return self.lstm.look(features)[1]

    def step(self, words: Int[Tensor, "rows"], state: State) -> tuple[Tensor, State]:
        hidden, cell = state
        contexts, memory = self.lstm.read(words[:, None], (hidden, cell))
        return self.output(contexts[:, 0]), memory
