"""The jobs of `gpu_check`. They import late, so that even a broken PyTorch ends in its report."""

import hashlib
import json
import logging
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple
from xml.etree import ElementTree

import paragen_lite

TESTS = Path(__file__).parents[1] / "tests"


class Settings(NamedTuple):
    device: str
    precision: str
    profile: str


def run(
    work: Callable[..., Any], settings: Settings, options: Any, cache: Path, log: Path, result: Path
) -> None:
    """The whole life of a job's process."""
    with log.open("w") as file:  # by descriptor, which also catches what CUDA's libraries print
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    logging.basicConfig(format="%(message)s")
    from tqdm import tqdm

    from benchmarks import stand_ins
    from paragen_lite.cache import CACHE_VARIABLE

    os.environ[CACHE_VARIABLE] = str(cache)
    tqdm.set_lock(RLock())  # its own is a semaphore, which a killed job leaves behind
    stand_ins.install()
    try:
        result.write_text(json.dumps(work(settings, **options)))
    except paragen_lite.UserError as error:
        sys.exit(str(error))


def machine(settings: Settings) -> dict[str, Any]:
    import torch

    from paragen_lite.cache import code_digest
    from paragen_lite.experiments.benchmark import machine_name
    from paragen_lite.training.hardware import choose_hardware

    hardware = choose_hardware(settings.device, settings.precision, wide=False)
    found = {"name": machine_name(hardware.device), "precision": hardware.precision}
    found |= {"python": platform.python_version(), "torch": torch.__version__}
    if hardware.device.type == "cuda":
        found["cudnn"] = str(torch.backends.cudnn.version())
    return found | {"cores": os.cpu_count(), "code": code_digest(paragen_lite.train.__module__)[:8]}


def tests(settings: Settings) -> dict[str, Any]:
    """Only the files that have GPU tests: others import packages that may be missing."""
    import pytest
    import torch

    from paragen_lite.cache import cache_folder

    torch.set_num_threads(1)  # the models are tiny, and other jobs need the cores
    files = [str(f) for f in TESTS.rglob("test_*.py") if b"@pytest.mark.gpu" in f.read_bytes()]
    table = cache_folder() / "tests.xml"
    options = [f"--device={settings.device}", f"--junitxml={table}", "-pno:cacheprovider"]
    status = pytest.main([*sorted(files), "-m", "gpu", "-v", "--tb=short", *options])
    cases = list(ElementTree.parse(table).iter("testcase")) if table.exists() else []
    failed = [c.get("name") for c in cases if {part.tag for part in c} & {"failure", "error"}]
    skipped = sum(case.find("skipped") is not None for case in cases)
    found = {"passed": len(cases) - len(failed) - skipped, "skipped": skipped, "failed": failed}
    return found | ({"fault": "see logs/tests.log"} if status or not found["passed"] else {})


def regions(settings: Settings) -> dict[str, Any]:
    """Fills the cache that all training runs start from: the scene encoder, regions and topics."""
    import torch

    from paragen_lite.data.readers import load_for_profile
    from paragen_lite.experiments import pairs

    torch.set_num_threads(min(torch.get_num_threads(), 8))  # a container may see far more cores
    scenes = load_for_profile("scenes", settings.profile)
    found = paragen_lite.extract(scenes, profile=settings.profile)
    pairs.training_topics(scenes, pairs.sentence_profile(scenes, settings.profile))
    return {"pictures": len(scenes.examples), "phrases": len(found.bank.phrases)}


def train(
    settings: Settings,
    model: str,
    out: Path,
    seed: int = 0,
    on_cpu: bool = False,
    killed: bool = False,
) -> dict[str, Any]:
    import torch

    torch.set_num_threads(1)
    if killed:
        _die_before_the_second_save()
    if on_cpu:
        settings = settings._replace(device="cpu", precision="float32")
    about = paragen_lite.train(model, "scenes", out, seed=seed, **settings._asdict()).about
    # The loss is the first stage's last: against the critics, it varies too much to tell anything.
    history, first_stage = about["history"], about["stages"][0]["history"]
    return {
        "validation": max(epoch["validation"] for epoch in history),
        "loss": first_stage[-1]["sentence" if model == "toms" else "reconstruction"],
        "weights": hashlib.sha256((out / "weights.safetensors").read_bytes()).hexdigest(),
        "history": history,
        "hardware": about["hardware"],
    }


def _die_before_the_second_save() -> None:
    """By SIGKILL, with an epoch's work unsaved. A kill from outside could come too late."""
    import psutil

    from paragen_lite.training.progress import Progress

    save = Progress.save

    def save_or_die(progress: Progress, state: Any) -> None:
        if progress.path.exists():
            psutil.Process().kill()
        save(progress, state)

    Progress.save = save_or_die


def bench(settings: Settings) -> dict[str, Any]:
    sizes = "smoke" if settings.profile == "smoke" else "paper"
    return paragen_lite.bench(**settings._replace(profile=sizes)._asdict())
