"""The tuned path: the core's weights and outputs, in less time. docs/speed.md has the gain."""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from paragen_lite.decoding import State
from paragen_lite.toms.model import LstmConfig, PictureLstm


class FusedLstm(nn.LSTM):
    """Runs all steps of these cells in one kernel. Its weights are tied to theirs."""

    def __init__(self, cells: Sequence[Any]) -> None:
        sizes = cells[0].input_size, cells[0].hidden_size, len(cells)
        super().__init__(*sizes, batch_first=True, device="meta")  # its own are never made
        for layer, cell in enumerate(cells):
            for name, weight in cell.named_parameters():
                setattr(self, f"{name}_l{layer}", weight)
        # A state dict has the weights once, under the cells' names, as the core's has.
        self.register_state_dict_post_hook(_leave_out)
        self.register_load_state_dict_pre_hook(_fill_in)


def _leave_out(lstm: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    for name, _weight in lstm.named_parameters():
        del state[prefix + name]


def _fill_in(lstm: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    state.update({prefix + name: weight for name, weight in lstm.named_parameters()})


class FastPictureLstm(PictureLstm):
    def __init__(self, features: int, words: int, config: LstmConfig) -> None:
        super().__init__(features, words, config)
        self.fused = FusedLstm(list(self.layers))

    def unroll(
        self, inputs: Float[Tensor, "batch steps embed"], state: State
    ) -> Float[Tensor, "batch steps hidden"]:
        outputs, _ = self.fused(inputs, (torch.stack(state[::2]), torch.stack(state[1::2])))
        return outputs
