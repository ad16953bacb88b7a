"""Does `torch.compile` pay? Training steps with and without it, on the automatic device.

Compiled are TOMS's output layers, and the gates of RTT-GAN's word RNN, with shapes that may
change. A processor needs a C++ compiler. Usage: python benchmarks/compiling.py [PROFILE]
"""

import sys
from functools import partial
from statistics import median
from unittest.mock import patch

import torch

from paragen_lite.benchmark.cases import CASES
from paragen_lite.benchmark.measuring import per_second
from paragen_lite.benchmark.report import go_through
from paragen_lite.rtt_gan import word_rnn
from paragen_lite.toms.model import Toms
from paragen_lite.training.hardware import choose_hardware
from paragen_lite.training.memory import keeping_freed_memory

_ROUNDS = 7
_PARTS = [("toms_train", Toms, "word_logits"), ("rtt_train", word_rnn, "lstm_update")]


def main(profile: str) -> None:
    hardware = choose_hardware(wide=profile == "paper")
    for name, owner, part in _PARTS:
        case, device = CASES[name](profile), hardware.device
        batches, step = case.data(2, case.batch_size, False), case.tuned(case.model(), hardware)
        work = partial(go_through, step, batches, device)
        compiled = patch.object(owner, part, torch.compile(getattr(owner, part), dynamic=True))
        with compiled:
            first = len(batches) / per_second(work, device, 0)
        gains = []
        for _ in range(_ROUNDS):  # in turns, as a machine's speed drifts
            plain = per_second(work, device, 1)
            with compiled:
                gains.append(per_second(work, device, 1) / plain)
        print(
            f"{name}, {part}: {median(gains):.2f} times as fast ({min(gains):.2f} to "
            f"{max(gains):.2f}); the first compiled pass took {first:.0f} s"
        )


if __name__ == "__main__":
    with keeping_freed_memory():
        main(sys.argv[1] if sys.argv[1:] else "paper")
