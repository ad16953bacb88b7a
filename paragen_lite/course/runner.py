"""The main job: the lessons in order, each replacing its results only once it has finished."""

import json
import os
import platform
import shlex
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cpuinfo import get_cpu_info
from joblib import cpu_count

from paragen_lite.cache import FRESH_VARIABLE, atomic
from paragen_lite.course.ahead import jobs_beside, training_ahead
from paragen_lite.course.execution import execute_lesson, tidy, write_notebook
from paragen_lite.course.places import (
    BESIDE_NOTEBOOK,
    choose_destination,
    environment,
    find_lessons,
)
from paragen_lite.data.drawn import SCENES
from paragen_lite.data.files import read_json
from paragen_lite.data.readers import load_for_profile
from paragen_lite.data.records import SPLITS, Dataset
from paragen_lite.data.region_files import REGIONS_VARIABLE
from paragen_lite.errors import UserError
from paragen_lite.metrics.java import java_works
from paragen_lite.training.hardware import DEVICE_VARIABLE, PRECISION_VARIABLE, choose_hardware
from paragen_lite.training.processes import launched_processes

_TIMES_THE_MACHINE, _LEARNS_FROM_TEXT = "06", "07"
FORMAT_VERSION = 1  # of manifest.json
_PACKAGES = (
    "paragen-lite",
    "torch",
    "torchvision",
    "transformers",
    "gensim",
    "pycocoevalcap",
    "textblob",
    "numpy",
    "pillow",
)


def run(
    lessons: Sequence[str | int] = (),
    *,
    dataset: str | Path = SCENES,
    profile: str = "lite",
    seeds: int | None = None,
    out: str | Path | None = None,
    fresh: bool = False,
    corpus: str | Path | None = None,
    captions: str | Path | None = None,
    init_from: str | Path | None = None,
    device: str | None = None,
    precision: str | None = None,
    motion_weights: str | Path | None = None,
    regions: str | Path | None = None,
) -> list[Path]:
    """Execute the lessons (all, if none is named), and return the executed notebooks' paths.

    `seeds` defaults to one on the drawn scenes and three on real data. The arguments from
    `corpus` on mean what they do to `train`.
    """
    sources = find_lessons([str(lesson) for lesson in lessons])
    numbers = [source.name[:2] for source in sources]
    if seeds is not None and seeds < 1:
        raise UserError(f"--seeds is {seeds}. It counts the runs of each model: give 1 or more.")
    if launched_processes() > 1:
        raise UserError("The lessons run in one process. Use torchrun with `train` only.")
    hardware = choose_hardware(device, precision, wide=profile == "paper")
    data = load_for_profile(dataset, profile, regions)
    for split in SPLITS:  # refused now, not an hour into the run
        data.split(split)
    named_inputs = {"corpus": corpus, "captions": captions, "init_from": init_from}
    named_inputs["motion_weights"] = motion_weights
    inputs = {name: str(path) for name, path in named_inputs.items() if path}
    digests = _checked(data, profile, inputs, numbers) if inputs else {}
    seeds = seeds or (1 if data.drawn or profile == "smoke" else 3)
    folder = Path(out).expanduser() if out else None
    goal = choose_destination(data.name, profile, seeds, folder, bool(inputs))
    goal.figures.mkdir(parents=True, exist_ok=True)

    flags = ["--dataset", _public(dataset), "--profile", profile, "--seeds", str(seeds)]
    for name, path in inputs.items():
        flags += [f"--{name.replace('_', '-')}", _public(path)]
    flags += ["--regions", _public(regions)] if regions else []
    flags += ["--fresh"] * fresh + (["--device", device] if device else [])
    flags += ["--precision", precision] if precision else []
    command = shlex.join(["paragen-lite", "run", *numbers, *flags])
    about = describe_run(command, profile, seeds, data) | {"inputs": digests}
    about["hardware"] = hardware.describe()

    written = []
    variables = {DEVICE_VARIABLE: device, PRECISION_VARIABLE: precision}
    variables[REGIONS_VARIABLE] = str(regions) if regions else None
    variables[FRESH_VARIABLE] = str(time.time()) if fresh else None
    idle_core = data.drawn and profile == "lite" and hardware.device.type == "cpu"
    idle_core &= cpu_count() > 1
    with (
        environment({name: value for name, value in variables.items() if value}),
        ExitStack() as ahead,
    ):
        for at, source in enumerate(sources):
            jobs = jobs_beside(numbers[at], numbers[at + 1 :])
            if numbers[at] == _TIMES_THE_MACHINE:
                ahead.close()
            elif jobs and idle_core and (at == 0 or numbers[at - 1] == _TIMES_THE_MACHINE):
                ahead.enter_context(training_ahead(jobs, profile, seeds, inputs))
            started = time.monotonic()
            with TemporaryDirectory() as scratch:
                staged = Path(scratch, "figures")
                staged.mkdir()
                given = {"dataset": str(dataset), "profile": profile, "seeds": seeds}
                notebook = execute_lesson(
                    source, given | {"figures": str(staged)}, Path(scratch), goal.failures, inputs
                )
                files = _publish(staged, goal.figures)
                _publish(staged / BESIDE_NOTEBOOK, goal.notebooks)
            written.append(goal.notebooks / f"{source.stem}.ipynb")
            write_notebook(tidy(notebook, source, goal.committed), written[-1])
            record_lesson(
                goal.figures, about, source.stem, (time.monotonic() - started) / 60, files
            )
    return written


def _checked(
    data: Dataset, profile: str, inputs: Mapping[str, Any], lessons: Sequence[str]
) -> dict[str, str]:
    """A digest of each further input. A fault in one is refused now, before the first lesson."""
    # Most runs have no such input, and need not hold these modules' memory to the end.
    from paragen_lite.experiments import pairs
    from paragen_lite.experiments.inputs import read_inputs
    from paragen_lite.extensions.text_only.library import check_enough

    read = read_inputs(data, profile, **inputs)
    pairs.check_start(read, pairs.paragraph_profile(read))
    if read.corpus and _LEARNS_FROM_TEXT in lessons and not data.moving:
        check_enough(read.corpus.examples)
    return {name: read.digests()[name] for name in inputs}


def _public(source: str | Path) -> str:
    """The manifest is committed, so it names a data set but not the folder that holds it."""
    return SCENES if source == SCENES else f"PATH/{Path(source).resolve().name}"


def _publish(staged: Path, figures: Path) -> list[str]:
    names = sorted(path.name for path in staged.glob("*") if path.is_file())
    for name in names:
        with atomic(figures / name) as scratch:
            shutil.copyfile(staged / name, scratch)
    return names


def describe_run(command: str, profile: str, seeds: int, dataset: Dataset) -> dict[str, object]:
    """For manifest.json, which says how the files beside it were made."""
    processor = get_cpu_info().get("brand_raw", platform.machine())
    return {
        "format": FORMAT_VERSION,
        "command": command,
        "profile": profile,
        "seeds": seeds,
        "splits": dataset.sizes,
        "data_digest": dataset.content_digest(),
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        "java": java_works(),
        "processor": f"{processor}, {os.cpu_count()} cores",
    }


def record_lesson(
    folder: Path, run: dict[str, object], lesson: str, minutes: float, files: list[str]
) -> None:
    """Each lesson has its own entry, since a later run may repeat only some of them."""
    path = folder / "manifest.json"
    lessons = read_json(path).get("lessons", {}) if path.exists() else {}
    for entry in lessons.values():  # a file is listed under the lesson that wrote it last
        entry["files"] = [name for name in entry["files"] if name not in files]
    own = {key: run[key] for key in ("command", "data_digest", "inputs")}
    lessons[lesson] = own | {"minutes": round(minutes, 1), "files": files}
    total = round(sum(entry["minutes"] for entry in lessons.values()), 1)
    with atomic(path) as scratch:
        content = run | {"minutes": total, "lessons": dict(sorted(lessons.items()))}
        scratch.write_text(json.dumps(content, indent=1) + "\n")
