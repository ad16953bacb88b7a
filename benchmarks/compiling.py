"""Does `torch.compile` pay? Training steps with and without it, on the automatic device.

Compiled are TOMS's output layers, and the gates of RTT-GAN's word RNN, with shapes that may
change. A processor needs a C++ compiler. Usage: python benchmarks/compiling.py [PROFILE]
"""

import sys
import time
from unittest.mock import patch

import torch

from paragen_lite.benchmark.cases import CASES
from paragen_lite.benchmark.report import SECONDS, go_through, timed
from paragen_lite.rtt_gan import word_rnn
from paragen_lite.toms.model import Toms
from paragen_lite.training.hardware import choose_hardware
from paragen_lite.training.memory import keeping_freed_memory

_PARTS = [("toms_train", Toms, "word_logits"), ("rtt_train", word_rnn, "lstm_update")]


def main(profile: str) -> None:
    hardware = choose_hardware(wide=profile == "paper")
    for name, owner, part in _PARTS:
        case, device = CASES[name](profile), hardware.device
        batches, step = case.data(2, case.batch_size, False), case.tuned(case.model(), hardware)
        timing = step, batches[:1], batches, case.batch_size, device, SECONDS[profile]
        before = timed(*timing)
        with patch.object(owner, part, torch.compile(getattr(owner, part), dynamic=True)):
            started = time.perf_counter()
            go_through(step, batches, device)
            waited, compiled = time.perf_counter() - started, timed(*timing)
        print(
            f"{name}, {part}: {before:.1f} and {timed(*timing):.1f} a second before and after, "
            f"{compiled:.1f} compiled; the first two compiled batches took {waited:.0f} s"
        )


if __name__ == "__main__":
    with keeping_freed_memory():
        main(sys.argv[1] if sys.argv[1:] else "paper")
