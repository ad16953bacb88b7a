"""What `paragen-lite score` costs in this checkout and in another, in turns, on made-up text.

Two captions show its start, with Java and without; 25,000 paragraphs show its memory. Every call
is a new process, and the first has an empty cache. Processor time includes Java's. For Linux and
macOS. Usage: python benchmarks/scoring.py OTHER_CHECKOUT [--rounds 5] [--paragraphs 25000]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from itertools import accumulate
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

HERE = Path(__file__).resolve().parents[1]
CAPTIONS = [
    ("A dog runs on the sand.", "A brown dog is running along the beach."),
    ("Two kids are playing near a big car.", "Children play close to a large automobile."),
]
# The command line. A Java that is killed at exit adds to the time only if it is waited for.
_COMMAND = """
import atexit, os
from paragen_lite.cli import main

@atexit.register
def wait_for_children():
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass

main()
"""
_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024  # in ru_maxrss's unit


class Call(NamedTuple):
    processor: float
    wall: float
    megabytes: float  # of the largest process
    scores: dict[str, float]


def paragraphs(count: int) -> list[tuple[str, str]]:
    """Pairs of six sentences of about eleven words, whose frequencies follow Zipf's law."""
    random = Random(0)
    syllables = [consonant + vowel for consonant in "bdfghklmnprstvz" for vowel in "aiou"]
    words = ["".join(random.choices(syllables, k=2 + number % 2)) for number in range(10_000)]
    weights = list(accumulate(rank**-1.2 for rank in range(1, len(words) + 1)))

    def sentence() -> str:
        chosen = random.choices(words, cum_weights=weights, k=random.randint(7, 15))
        return " ".join(chosen).capitalize() + "."

    texts = [" ".join(sentence() for _ in range(6)) for _ in range(2 * count)]
    return list(zip(texts[:count], texts[count:], strict=True))


def write_files(pairs: list[tuple[str, str]], folder: Path) -> list[Path]:
    results, references = (
        [{"image_id": number, "caption": text} for number, text in enumerate(side)]
        for side in zip(*pairs, strict=True)
    )
    files = [folder / "results.json", folder / "references.json"]
    for file, content in zip(files, (results, {"annotations": references}), strict=True):
        file.write_text(json.dumps(content), encoding="utf-8")
    return files


def score(checkout: Path, files: list[Path], cache: Path, java: bool) -> Call:
    variables = {"PYTHONPATH": str(checkout), "PARAGEN_LITE_CACHE": str(cache)}
    variables |= {"OMP_NUM_THREADS": "1"} | ({} if java else {"PATH": str(cache)})
    command = [sys.executable, "-c", _COMMAND, "score", *map(str, files), "--json"]
    printed, complaints = (files[0].with_name(name) for name in ("stdout", "stderr"))
    started = time.perf_counter()
    with printed.open("wb") as out, complaints.open("wb") as err:
        process = subprocess.Popen(
            command, cwd=checkout, env=os.environ | variables, stdout=out, stderr=err
        )
        _, status, used = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    if status:
        sys.exit(complaints.read_text(encoding="utf-8"))
    scores = json.loads(printed.read_bytes())
    assert ("METEOR" in scores) == java, "Java does not run"
    return Call(used.ru_utime + used.ru_stime, wall, used.ru_maxrss / _MEGABYTE, scores)


def report(name: str, theirs: list[Call], ours: list[Call]) -> None:
    row = f"{name:38}"
    for measure in Call._fields[:3]:
        before, now = (median(getattr(call, measure) for call in calls) for calls in (theirs, ours))
        row += f"{before:9.2f}{now:8.2f}{before / now:5.1f}x"
    gap = max(abs(c.scores[key] - value) for c in ours for key, value in theirs[0].scores.items())
    print(f"{row}{gap:11.1g}", flush=True)


def compare(name: str, other: Path, pairs: list[tuple[str, str]], rounds: int, java: bool) -> None:
    with TemporaryDirectory() as scratch:
        files = write_files(pairs, Path(scratch))
        caches = {other: Path(scratch, "other"), HERE: Path(scratch, "here")}
        calls = [[score(c, files, caches[c], java) for c in (other, HERE)] for _ in range(rounds)]
    theirs, ours = map(list, zip(*calls, strict=True))
    report(f"{name}, first", theirs[:1], ours[:1])
    if rounds > 1:
        report(f"{name}, later", theirs[1:], ours[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=lambda path: Path(path).resolve())
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--paragraphs", type=int, default=25_000, help="0 leaves them out")
    given = parser.parse_args()
    print(f"{'the other, then this':38}{'processor s':>23}{'wall s':>23}{'peak MB':>23}  score gap")
    compare("two captions, no Java", given.other, CAPTIONS, given.rounds, java=False)
    compare("two captions, Java", given.other, CAPTIONS, given.rounds, java=True)
    if count := given.paragraphs:
        compare(f"{count:,} paragraphs, no Java", given.other, paragraphs(count), 1, java=False)
