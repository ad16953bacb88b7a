"""An epoch's time and memory, for a data set and for one ten times as large.

Each run is a process of its own. It trains the `lite` model for photos on one core, from a store of
random regions, through the same code as `train`. Usage: python benchmarks/scaling.py [PICTURES]
"""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from paragen_lite.cache import CACHE_VARIABLE
from paragen_lite.captioners.base import Pair
from paragen_lite.captioners.paragraphs import ParagraphCaptioner
from paragen_lite.captioners.sentences import SentenceCaptioner
from paragen_lite.experiments import benchmark
from paragen_lite.metrics.cider import cider_of_paragraphs
from paragen_lite.regions.extraction import SHARD_PICTURES
from paragen_lite.regions.store import MAX_REGIONS, Regions, RegionStore
from paragen_lite.text import Vocabulary
from paragen_lite.training.loop import CPU, Trainer
from paragen_lite.training.runs import Run, TrainingData, Validation

_CAPTIONS, _PHRASES = 5, 1000


def fill_store(keys: list[str]) -> None:
    store = RegionStore({})
    for start in range(0, len(keys), SHARD_PICTURES):
        made = benchmark.random_regions(SHARD_PICTURES, MAX_REGIONS)
        own = zip(keys[start : start + SHARD_PICTURES], made.boxes, made.features, strict=False)
        store.add({key: Regions(boxes, boxes[:, 0], features) for key, boxes, features in own})


def training_data(keys: list[str], texts: list[benchmark.Text], **more: Any) -> TrainingData:
    words = Vocabulary(benchmark.vocabulary(benchmark.PARAGRAPH_VOCABULARY))
    pairs = [Pair(k, list(map(words.decode, t)), True) for k, t in zip(keys, texts, strict=True)]
    validation = Validation(keys[:2], [["w4"]] * 2, cider_of_paragraphs)
    return TrainingData(RegionStore({}), {}, {}, pairs, validation, **more)


def toms(keys: list[str]) -> Run:
    case, owners = benchmark.TomsTrain("lite"), keys * _CAPTIONS
    shape = benchmark.CAPTION_WORDS, benchmark.CAPTION_VOCABULARY
    texts = benchmark.random_texts(len(owners), 1, *shape, alike=False)
    shares = torch.rand(len(owners), case.profile.topics.topics)
    data = training_data(owners, texts, topic_shares=shares)
    training = replace(case.profile.training, epochs=1)
    return Run("toms", SentenceCaptioner, case.config, case.profile.writing, data, training, 0)


def rtt_gan(keys: list[str]) -> Run:
    case, bank = benchmark.RttTrain("lite"), torch.randn(_PHRASES, benchmark.FEATURES)
    config = replace(case.config, phrases=case.config.vocabulary[-_PHRASES:], critics=None)
    data = training_data(keys, benchmark.random_paragraphs(len(keys)), buffers={"bank": bank})
    assert case.profile.paragraphs
    training = replace(case.profile.paragraphs, epochs=1, batches=None)
    return Run("rtt-gan", ParagraphCaptioner, config, case.profile.writing, data, training, 0)


class ClockedTrainer(Trainer):
    first_began = last_ended = 0.0

    def step(self, batch: Any, weight: float = 1.0) -> dict[str, float]:
        self.first_began = self.first_began or time.perf_counter()
        losses = super().step(batch, weight)
        self.last_ended = time.perf_counter()
        return losses


def one_epoch(model: str, keys: list[str]) -> tuple[float, float]:
    """Seconds from the first step to the last, with the reading between them; and the peak."""
    torch.manual_seed(0)
    with benchmark.peak_megabytes(CPU.device) as peak:
        run = {"toms": toms, "rtt-gan": rtt_gan}[model](keys)
        trainer = ClockedTrainer(run.name, run.training)
        trainer.fit(partial(run.task, run, None, CPU))
    return trainer.last_ended - trainer.first_began, peak[0]


def main(pictures: int) -> None:
    keys = [f"{number:032}" for number in range(10 * pictures)]
    with TemporaryDirectory() as cache:
        os.environ[CACHE_VARIABLE] = cache
        fill_store(keys)
        stored = sum(file.stat().st_size for file in Path(cache).rglob("*.npy"))
        print(f"The store of {len(keys)} pictures has {stored / 1e6:.0f} MB.")
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            for model in ("toms", "rtt-gan"):
                seconds, peak = fresh.submit(one_epoch, model, keys[:pictures]).result()
                longer, higher = fresh.submit(one_epoch, model, keys).result()
                print(
                    f"{model}: {seconds:.1f} s and {peak:.0f} MB for {pictures} pictures; "
                    f"{longer:.1f} s (x {longer / seconds:.1f}) and {higher:.0f} MB for 10 x"
                )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1024)
