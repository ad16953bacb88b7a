"""Times the work on photos against another checkout, in turns, and each time with an empty cache.

regions    `extract`, for each photo after start-up, and how alike the two checkouts' regions are
describe   the command on one photo, with each pretrained model
toms       the command `train toms`, from the photos on

Usage: python benchmarks/photos.py OTHER_CHECKOUT PATH/flickr8k [JOB...] [--photos N] [--turns N]
"""

import argparse
import csv
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
from torchvision.ops import box_iou

from paragen_lite import read_dataset
from paragen_lite.data.records import Dataset, Example

_HERE = Path(__file__).resolve().parents[1]
_WARM_UP = 4  # photos that load the networks, and are not timed
# It uses only the public interface, which both checkouts have.
_EXTRACT = f"""
import dataclasses, sys, time, torch, paragen_lite
data = paragen_lite.read_dataset(sys.argv[1])
paragen_lite.extract(dataclasses.replace(data, examples=data.examples[:{_WARM_UP}]))
wall, processor = time.perf_counter(), time.process_time()
regions = paragen_lite.extract(data)
seconds = time.perf_counter() - wall, time.process_time() - processor
found = {{e.id: (regions[e].boxes, regions[e].features) for e in data.examples}}
torch.save((seconds, found), sys.argv[2])
"""
Seconds = tuple[float, float]  # by the clock, and of the processor


def python(checkout: Path, *arguments: object) -> Seconds:
    """Runs that checkout's package in an empty folder, with an empty cache."""
    with TemporaryDirectory() as scratch:
        env = os.environ | {"PYTHONPATH": str(checkout), "PARAGEN_LITE_CACHE": f"{scratch}/cache"}
        command = [sys.executable, *map(str, arguments)]
        start, before = time.perf_counter(), os.times()
        ended = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True)
        wall, after = time.perf_counter() - start, os.times()
    if ended.returncode:
        sys.exit(f"{checkout} failed:\n{ended.stderr}")
    processor = after.children_user + after.children_system
    return wall, processor - before.children_user - before.children_system


def compare(name: str, job: Callable[[Path], Seconds], other: Path, turns: int) -> None:
    times = [(job(other), job(_HERE)) for _ in range(turns)]
    for at, clock in enumerate(("wall", "processor")):
        theirs, ours = (median(own[at] for own in side) for side in zip(*times, strict=True))
        print(f"{name:24} {clock:10} {theirs:9.3f} {ours:9.3f} {theirs / ours:6.2f}x", flush=True)


def write_part(dataset: Dataset, photos: int, folder: Path) -> Path:
    """A data set of about so many of its photos, with the splits in the same proportions."""
    part: list[Example] = []
    for split, size in dataset.sizes.items():
        part += dataset.split(split)[: max(round(size * photos / len(dataset.examples)), 1)]
    folder.mkdir()
    rows = [("image", "caption", "split")]
    for example in part:
        name = Path(shutil.copy(example.source, folder)).name
        rows += [(name, caption, example.split) for caption in example.captions]
    with (folder / "captions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return folder


def regions(dataset: Dataset, other: Path, photos: int, turns: int, scratch: Path) -> None:
    part, found = write_part(dataset, photos + _WARM_UP, scratch / "regions"), {}

    def extract(checkout: Path) -> Seconds:
        python(checkout, "-c", _EXTRACT, part, scratch / "found.pt")
        (wall, processor), found[checkout] = torch.load(scratch / "found.pt")
        timed = len(found[checkout]) - _WARM_UP
        return wall / timed, processor / timed

    compare("regions of a photo", extract, other, turns)
    print_likeness([(*found[other][name], *ours) for name, ours in found[_HERE].items()])


def print_likeness(photos: Sequence[tuple[torch.Tensor, ...]]) -> None:
    """Each of their regions is compared with the one of ours that it overlaps most."""
    overlaps, cosines = [], []
    for their_boxes, their_features, boxes, features in photos:
        overlap, nearest = box_iou(their_boxes, boxes).max(1)
        overlaps.append(overlap)
        cosines.append(torch.cosine_similarity(their_features, features[nearest]))
    same = (torch.cat(overlaps) > 0.95).float().mean()
    print(f"  boxes that are found again, at an IoU over 0.95: {same:.1%}")
    for name, values in {
        "whole pictures": torch.stack([own[0] for own in cosines]),
        "a photo's regions, averaged": torch.stack([own.mean() for own in cosines]),
        "single regions": torch.cat(cosines),
    }.items():
        mean, least, low = values.mean(), values.min(), (values < 0.99).float().mean()
        print(f"  cosine of {name}: mean {mean:.4f}, least {least:.4f}, {low:.1%} under 0.99")


def describe(dataset: Dataset, other: Path, photos: int, turns: int, scratch: Path) -> None:
    for model in ("toms", "rtt-gan"):
        command = "-m", "paragen_lite", "describe", dataset.examples[0].source, "--model", model
        compare(f"describe --model {model}", lambda at, own=command: python(at, *own), other, turns)


def toms(dataset: Dataset, other: Path, photos: int, turns: int, scratch: Path) -> None:
    part = write_part(dataset, photos, scratch / "toms")
    command = "-m", "paragen_lite", "train", "toms", "--dataset", part, "--out", "model"
    compare(f"{photos} photos to TOMS", lambda checkout: python(checkout, *command), other, turns)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (regions, describe, toms)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("other", type=Path, help="another checkout of this project")
    parser.add_argument("dataset", type=Path, help="photos with captions, such as Flickr8k")
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(jobs)}; by default all")
    parser.add_argument("--photos", type=int, default=64, help="8000 is all of Flickr8k")
    parser.add_argument("--turns", type=int, default=3, help="the median counts")
    given = parser.parse_args()
    if unknown := set(given.jobs) - set(jobs):
        parser.error(f"There is no job {', '.join(unknown)}. Choose from {', '.join(jobs)}.")
    if not (given.other / "paragen_lite").is_dir():
        parser.error(f"{given.other} is no checkout: it has no folder paragen_lite.")
    data = read_dataset(given.dataset.resolve())
    print(f"{'seconds':35} {'other':>9} {'this':>9} {'gain':>7}")
    with TemporaryDirectory() as folder:
        for name in dict.fromkeys(given.jobs or jobs):
            jobs[name](data, given.other.resolve(), given.photos, given.turns, Path(folder))
