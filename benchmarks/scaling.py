"""An epoch's time and memory, for a data set and for one ten times as large.

Each run is a process of its own. It trains the `lite` model for photos on one core, from a store of
random regions, through the same code as `train`. Usage: python benchmarks/scaling.py [PICTURES]
"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from paragen_lite.benchmark import synthetic
from paragen_lite.benchmark.cases import RttTrain, TomsTrain
from paragen_lite.benchmark.measuring import peak_megabytes
from paragen_lite.cache import CACHE_VARIABLE
from paragen_lite.experiments.captioner_training import CaptionerRun, TrainingData
from paragen_lite.experiments.rtt_training import Pair, Stage, Validation
from paragen_lite.experiments.runs import Run
from paragen_lite.regions.extraction import SHARD_PICTURES
from paragen_lite.regions.store import MAX_REGIONS, Regions, RegionStore
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.learner import Learner

_CAPTIONS, _PHRASES = 5, 1000


def fill_store(keys: list[str]) -> None:
    store = RegionStore({})
    for start in range(0, len(keys), SHARD_PICTURES):
        made = synthetic.regions(SHARD_PICTURES, MAX_REGIONS)
        own = zip(keys[start : start + SHARD_PICTURES], made.boxes, made.features, strict=False)
        store.add({key: Regions(boxes, boxes[:, 0], features) for key, boxes, features in own})


def toms(keys: list[str]) -> Run:
    case, owners = TomsTrain("lite"), keys * _CAPTIONS
    texts = synthetic.texts(len(owners), 1, synthetic.CAPTION_WORDS, synthetic.CAPTION_VOCABULARY)
    data = TrainingData(
        RegionStore({}), keys, [t[0] for t in texts], owners, keys[:2], [["w4"]] * 2
    )
    shares = torch.rand(len(owners), case.profile.topics.topics)
    training = replace(case.profile.training, epochs=1)
    return CaptionerRun("toms", case.blueprint, data, shares, training, 0, {})


def rtt_gan(keys: list[str]) -> Run:
    case = RttTrain("lite")
    words, texts = case.blueprint.vocabulary, synthetic.paragraphs(len(keys))
    pairs = [Pair(k, list(map(words.decode, t)), True) for k, t in zip(keys, texts, strict=True)]
    blueprint = replace(case.blueprint, phrases=words.words[-_PHRASES:], critics=None)
    assert case.profile.paragraphs
    return Stage(
        "rtt-gan", blueprint, torch.randn(_PHRASES, synthetic.FEATURES), RegionStore({}), {}, pairs,
        Validation(keys[:2], [["w4"]] * 2, False), case.profile.writing,
        replace(case.profile.paragraphs, epochs=1, batches=None), seed=0,
    )  # fmt: skip


def one_epoch(model: str, keys: list[str], folder: Path) -> tuple[float, float]:
    """Seconds from the first step to the last, with the reading between them; and the peak."""
    torch.manual_seed(0)
    times, step = [], Learner.step

    def clocked(*arguments: object) -> dict[str, float]:
        times.append(time.perf_counter())
        terms = step(*arguments)
        times.append(time.perf_counter())
        return terms

    Learner.step = clocked
    with peak_megabytes(torch.device("cpu")) as peak:
        {"toms": toms, "rtt-gan": rtt_gan}[model](keys).train_into(folder, Hardware(), None)
    return times[-1] - times[0], peak[0]


def main(pictures: int) -> None:
    keys = [f"{number:032}" for number in range(10 * pictures)]
    with TemporaryDirectory() as cache:
        os.environ[CACHE_VARIABLE] = cache
        fill_store(keys)
        stored = sum(file.stat().st_size for file in Path(cache).rglob("*.npy"))
        print(f"The store of {len(keys)} pictures has {stored / 1e6:.0f} MB.")
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            for model in ("toms", "rtt-gan"):
                sizes = keys[:pictures], keys
                runs = [fresh.submit(one_epoch, model, own, Path(cache)).result() for own in sizes]
                for (seconds, peak), (longer, higher) in pairwise(runs):
                    print(
                        f"{model}: {seconds:.1f} s and {peak:.0f} MB for {pictures} pictures; "
                        f"{longer:.1f} s (x {longer / seconds:.1f}) and {higher:.0f} MB for 10 x"
                    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1024)
