"""Does a GPU do what the CPU does? The GPU tests, training, resuming and `bench`, in one report.

In a checkout: python -m benchmarks.gpu_check --out DIR

It needs no network and no install, and only the packages of a stock GPU image. Each job is a
process with a cache and a log of its own, so one that crashes or hangs costs only its own step.
"""

import json
import os
import re
import shutil
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from benchmarks import gpu_jobs as jobs

FORMAT_VERSION = 1
GAIN_AIM = 100  # of `bench`, over a batch of one; it is reported, and fails no step
BENCH_SHARE = 0.3  # of the time limit. It comes last, so that nothing else disturbs it
# Standard deviations of `lite` on a CPU, over five seeds of TOMS and four of RTT-GAN. A GPU's run
# is as far from a CPU's as another seed's is, since its dropout draws other numbers.
SPREAD = {
    "toms": {"validation": 0.024, "loss": 0.021},
    "rtt-gan": {"validation": 0.077, "loss": 0.13},
}
DEVIATIONS = 4 * 2**0.5  # four of those of the difference between two runs
_LOG_LINES = 40

Found = dict[str, Any]  # what a step found. It has failed if there is a "fault"


class Failed(Exception):
    """A job gave no result. The arguments are why, and the end of its log."""


def compare_scores(model: str, on_device: Found, on_cpu: Found) -> Found:
    """The validation CIDEr is what counts. The training loss varies less, so it is the sharper."""
    found: Found = {}
    for name, spread in SPREAD[model].items():
        ours, theirs, tolerance = on_device[name], on_cpu[name], round(DEVIATIONS * spread, 3)
        found[name] = {"device": ours, "cpu": theirs, "tolerance": tolerance}
        if not abs(ours - theirs) <= tolerance:
            found["fault"] = f"{name} is {ours:.3f}, not within {tolerance:.3f} of {theirs:.3f}"
    return found


def compare_resumed(resumed: Found, unbroken: Found, log: str) -> Found:
    went_on = re.search(r"goes on from step ([1-9]\d*)", log)
    if not went_on:  # which would give the same weights too
        return {"fault": "the run began again"}
    # The weights are the best epoch's, and the history shows the others.
    found: Found = {f"same_{key}": resumed[key] == unbroken[key] for key in ("weights", "history")}
    if not all(found.values()) and resumed["hardware"]["device"] != "mps":  # which promises neither
        found["fault"] = "the resumed run differs from the unbroken one"
    return {"from_step": int(went_on[1]), **found}


class Check:
    def __init__(self, out: Path, scratch: Path, settings: jobs.Settings, seconds: float) -> None:
        self.out, self.scratch, self.settings, self.seconds = out, scratch, settings, seconds
        self.started, self.lock = time.monotonic(), Lock()
        self.deadline = self.started + (1 - BENCH_SHARE) * seconds
        names = "machine", "tests", "regions", "toms", "rtt-gan", "resume", "bench"
        self.steps: dict[str, Found] = {name: {"fault": "it has not ended"} for name in names}
        # A fork spares each job its imports, but cannot use a GPU.
        forking = settings.device == "cpu" and sys.platform == "linux"
        self.context: Any = get_context("forkserver" if forking else "spawn")
        self.context.set_forkserver_preload(["paragen_lite.api.train", "sklearn.decomposition"])

    def run(self) -> bool:
        self.write_report()
        if self.step("machine", lambda: self.job("machine", jobs.machine)):
            with ThreadPoolExecutor(5) as self.pool:
                self.pool.submit(self.step, "tests", lambda: self.job("tests", jobs.tests))
                if self.step("regions", lambda: self.job("regions", jobs.regions)):
                    self.pool.submit(self.step, "rtt-gan", lambda: self.scores("rtt-gan"))
                    self.step("toms", lambda: self.scores("toms"))
                    self.step("resume", self.resume)
            self.deadline = self.started + self.seconds
            self.step("bench", self.bench)
        return self.write_report()

    def scores(self, model: str) -> Found:
        """The CPU has another seed, so the check is the same one when the device is a CPU too."""
        on_cpu = self.pool.submit(self.train, f"{model}-cpu", model, seed=1, on_cpu=True)
        on_device = self.train(model, model)
        found = compare_scores(model, on_device, on_cpu.result())
        if self.settings.profile == "smoke":  # it learns nothing, so nothing is judged
            found.pop("fault", None)
        return {"judged": self.settings.profile != "smoke", **found}

    def resume(self) -> Found:
        unbroken = self.result("toms")
        folder = self.scratch / "resumed"
        try:
            self.train("killed", "toms", folder, killed=True)
        except Failed:
            if not list(folder.glob("unfinished/*.safetensors")):
                raise
        else:
            return {"fault": "the run was not killed"}
        resumed = self.train("resumed", "toms", folder)
        return compare_resumed(resumed, unbroken, self.log("resumed").read_text("utf-8", "replace"))

    def bench(self) -> Found:
        found = self.job("bench", jobs.bench)
        gains = {case["name"]: round(case["gain"], 1) for case in found["cases"]}
        reached = [name for name, gain in gains.items() if gain >= GAIN_AIM]
        return {"gains": gains, "aim": GAIN_AIM, "reached_by": reached, "details": found}

    def train(self, name: str, model: str, folder: Path | None = None, **options: Any) -> Found:
        """Every run gets the same regions and topics, and finds no other run in its cache."""
        shutil.copytree(self.scratch / "regions-cache", self.scratch / f"{name}-cache")
        return self.job(name, jobs.train, model=model, out=folder or self.scratch / name, **options)

    def job(self, name: str, work: Callable[..., Found], **options: Any) -> Found:
        files = self.scratch / f"{name}-cache", self.log(name), self.scratch / f"{name}.json"
        if time.monotonic() >= self.deadline:
            raise Failed(f"no time was left for {name}", [])
        self.log(name).write_text("")
        process = self.context.Process(target=jobs.run, args=(work, self.settings, options, *files))
        process.start()
        process.join(max(self.deadline - time.monotonic(), 0))
        if late := process.is_alive():
            process.kill()
            process.join()
        if process.exitcode:
            lines = self.log(name).read_text("utf-8", "replace").strip().splitlines() or [""]
            why = "ran out of time" if late else f"ended with {process.exitcode}: {lines[-1]}"
            raise Failed(f"{name} {why}", lines[-_LOG_LINES:])
        return self.result(name)

    def result(self, name: str) -> Found:
        path = self.scratch / f"{name}.json"
        if not path.exists():
            raise Failed(f"{name} has no result", [])
        return json.loads(path.read_bytes())

    def log(self, name: str) -> Path:
        return self.out / "logs" / f"{name}.log"

    def step(self, name: str, work: Callable[[], Found]) -> bool:
        started = time.monotonic()
        try:
            found = work()
        except Failed as error:
            found = dict(zip(("fault", "log"), error.args, strict=True))
        except Exception as error:  # such as a full disk; the other steps may still tell something
            found = {"fault": repr(error)}
        self.steps[name] = found = {"seconds": round(time.monotonic() - started, 1), **found}
        self.write_report()
        shown = {key: value for key, value in found.items() if key not in ("log", "details")}
        verdict = "FAILED" if "fault" in found else "passed"
        print(f"{name:8} {verdict} {json.dumps(shown)}\n", end="", flush=True)
        return "fault" not in found

    def write_report(self) -> bool:
        """After every step, so that there is one even if this process is killed."""
        with self.lock:
            passed = not any("fault" in found for found in self.steps.values())
            report = {"format": FORMAT_VERSION, "passed": passed, **self.settings._asdict()}
            report["seconds"] = round(time.monotonic() - self.started)
            report["stand_ins"] = {
                "topics": "scikit-learn's LDA in place of gensim's, one fit for both devices",
                "tags": "a table of TextBlob's tags for the drawn words",
            }
            text = json.dumps(report | {"steps": self.steps}, indent=1)
            (self.out / "report.json").write_text(text + "\n")
        return passed


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.gpu_check", description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--out", type=Path, required=True, help="it gets report.json, and each job's log")
    add("--device", default="cuda", help="cuda (the default), cuda:N, mps or cpu")
    add("--precision", default="auto", help="of training and `bench`")
    add("--profile", default="lite", choices=("lite", "smoke"), help="smoke tries the check itself")
    add("--minutes", type=float, default=7.5, help="what has not ended by then has failed")
    given = parser.parse_args()
    if given.device.strip().lower() in ("auto", ""):
        parser.error("name the --device, as auto could take the CPU and pass.")
    out = given.out.expanduser().absolute()
    try:
        (out / "logs").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"{out} cannot be written ({error.strerror}). Name another --out.")
    os.environ["HF_HUB_OFFLINE"] = "1"
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        settings = jobs.Settings(given.device, given.precision, given.profile)
        passed = Check(out, Path(scratch), settings, 60 * given.minutes).run()
    print(f"{'Passed' if passed else 'FAILED'}. The report is {out / 'report.json'}.")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
