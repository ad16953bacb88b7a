"""The main job: the lessons in order, each replacing its results only once it has finished."""

import glob
import logging
import re
import shlex
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import cpu_count

from paragen_lite.cache import FRESH_VARIABLE
from paragen_lite.course.ahead import jobs_beside, training_ahead
from paragen_lite.course.execution import execute_lesson, tidy
from paragen_lite.course.manifest import data_sample, describe_run, likeness
from paragen_lite.course.pairing import bring_in_step, read_lesson, write_notebook
from paragen_lite.course.places import (
    Destination,
    choose_destination,
    dated_folder,
    environment,
    find_lessons,
    own_copy,
)
from paragen_lite.course.publishing import (
    check_data,
    check_room,
    expected_files,
    folder_lock,
    publish,
    write_copy,
)
from paragen_lite.data.columns import COLUMNS_VARIABLE
from paragen_lite.data.drawn import SCENES
from paragen_lite.data.readers import load_for_profile, read_dataset
from paragen_lite.data.records import SPLITS, Dataset
from paragen_lite.data.region_files import REGIONS_VARIABLE
from paragen_lite.errors import UserError
from paragen_lite.training.hardware import DEVICE_VARIABLE, PRECISION_VARIABLE, study_hardware
from paragen_lite.training.processes import launched_processes

_TIMES_THE_MACHINE, _HAS_THE_TABLES = "06", "07"
_SEE_MOTION = {"07", "08"}

log = logging.getLogger(__name__)


def run(
    lessons: str | int | Sequence[str | int] = (),
    *,
    dataset: str | Path = SCENES,
    profile: str = "lite",
    seeds: int | None = None,
    out: str | Path | None = None,
    fresh: bool = False,
    tables: str | Sequence[str] | None = None,
    corpus: str | Path | None = None,
    captions: str | Path | None = None,
    init_from: str | Path | None = None,
    device: str | None = None,
    precision: str | None = None,
    motion_weights: str | Path | None = None,
    regions: str | Path | None = None,
    columns: str | None = None,
) -> list[Path]:
    """Execute the lessons (all, if none is named), and return the executed notebooks' paths.

    `seeds` defaults to one on the drawn scenes and three on real data. `tables` names those that
    lesson 07 builds. The arguments from `corpus` on mean what they do to `train`.
    """
    if isinstance(dataset, Dataset):
        raise UserError(f"Each lesson reads the data set for itself. Give {dataset.name}'s path.")
    named = [lessons] if isinstance(lessons, str | int) else lessons
    sources = find_lessons([str(lesson) for lesson in named])
    numbers = [source.name[:2] for source in sources]
    if seeds is not None and seeds < 1:
        raise UserError(f"--seeds is {seeds}. It counts the runs of each model: give 1 or more.")
    if launched_processes() > 1:
        raise UserError("The lessons run in one process. Use torchrun with `train` only.")
    chosen = _chosen_tables(tables, numbers) if tables else None
    expected = {source.stem: expected_files(source.stem, read_lesson(source)) for source in sources}
    hardware = study_hardware(profile, dataset == SCENES, device, precision)
    data = load_for_profile(dataset, profile, regions, columns)
    for split in SPLITS:  # refused now, not an hour into the run
        data.split(split)
    named_inputs = {"corpus": corpus, "captions": captions, "init_from": init_from}
    named_inputs["motion_weights"] = motion_weights
    inputs = {name: str(path) for name, path in named_inputs.items() if path}
    digests = _checked(data, profile, inputs, numbers) if inputs or data.moving else {}
    seeds = seeds or (1 if data.drawn or profile == "smoke" else 3)

    flags = ["--dataset", public_name(dataset), "--profile", profile, "--seeds", str(seeds)]
    for name, path in inputs.items():
        flags += [f"--{name.replace('_', '-')}", public_name(path)]
    flags += ["--tables", chosen] if chosen else []
    flags += ["--regions", public_name(regions)] if regions else []
    flags += ["--columns", columns] if columns else []
    flags += ["--fresh"] * fresh + (["--device", device] if device else [])
    flags += ["--precision", precision] if precision else []
    command = shlex.join(["paragen-lite", "run", *numbers, *flags])
    about = describe_run(command, profile, seeds, data) | {"inputs": digests}
    about["hardware"] = hardware.describe()
    if not data.drawn:
        whole = read_dataset(dataset, columns=columns) if profile == "smoke" else data
        about["data_sample"] = data_sample(whole)
    if out or data.drawn:
        folder = Path(out).expanduser() if out else None
        goal = choose_destination(data.name, profile, seeds, folder, bool(inputs or chosen))
    else:
        goal = _own_destination(data.name, dataset, about)
    check_data(goal, about, dataset)
    for stem, names in expected.items():
        check_room(goal, stem, names)
    goal.figures.mkdir(parents=True, exist_ok=True)

    written = []
    variables = {DEVICE_VARIABLE: device, PRECISION_VARIABLE: precision, COLUMNS_VARIABLE: columns}
    variables[REGIONS_VARIABLE] = str(regions) if regions else None
    variables[FRESH_VARIABLE] = str(time.time()) if fresh else None
    idle_core = data.drawn and profile == "lite" and hardware.device.type == "cpu"
    idle_core &= cpu_count() > 1 and not chosen
    optional = inputs | ({"tables": chosen} if chosen else {})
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
            written.append(_run_lesson(source, dataset, optional, goal, about))
    return written


def _run_lesson(
    source: Path,
    dataset: str | Path,
    optional: Mapping[str, str],
    goal: Destination,
    about: dict[str, Any],
) -> Path:
    """Execute one lesson, publish what it saved, and return the executed notebook's path."""
    started, lesson, name = time.monotonic(), read_lesson(source), f"{source.stem}.ipynb"
    with TemporaryDirectory() as scratch, ExitStack() as held:
        staged = Path(scratch, "figures")
        staged.mkdir()
        given = {"dataset": str(dataset), "profile": about["profile"], "seeds": about["seeds"]}
        given["figures"] = str(staged)
        ran = execute_lesson(source, lesson, given, Path(scratch), goal.aside, optional)
        copy, minutes = tidy(ran, lesson, committed=False), (time.monotonic() - started) / 60
        held.enter_context(folder_lock(goal))
        try:
            check_data(goal, about, dataset)  # another run may have taken the folder meanwhile
            publish(goal, source.stem, staged, expected_files(source.stem, lesson), about, minutes)
        except UserError as error:
            kept = shutil.copytree(staged, dated_folder(goal.aside / "refused"))
            write_notebook(copy, kept / name)
            raise UserError(
                f"{error} The lesson finished, and its results are in {kept}"
            ) from error
        if not goal.committed:
            write_copy(copy, goal.notebooks / name, goal.aside)
        executed = tidy(ran, lesson, committed=True) if goal.committed else None
        if own_copy() and not bring_in_step(source, lesson, executed, goal.aside):
            log.warning("%s was edited while it ran. Run it again for the edit.", source.stem)
            if goal.committed:
                write_copy(copy, goal.aside / name, goal.aside)
                return goal.aside / name
    return goal.notebooks / name


def _own_destination(name: str, source: str | Path, about: dict[str, Any]) -> Destination:
    """The folder with this data set's results, or else the first free one of t, t~2, t~3, ..."""

    def numbered(number: int) -> Destination:
        own = name if number == 1 else f"{name}~{number}"
        return choose_destination(own, about["profile"], about["seeds"], None)

    # The scripts of benchmarks/ fill these folders.
    first = 2 if name.lower() in ("pretrained", "truth", "critics-study", "front-page") else 1
    others = numbered(1).figures.parent.glob(f"{glob.escape(name)}~*")
    taken = {int(n) for path in others for n in re.findall(r"~(\d+)[^~]*$", path.name)}
    found = {n: likeness(numbered(n), about, source) or 0 for n in sorted({first, *taken})}
    number = max(found, key=found.__getitem__)
    if not found[number]:
        number = next(n for n in count(first) if likeness(numbered(n), about, source) is None)
    if number > 1:
        log.warning(
            "The name %s is taken, so the results go to %s.", name, numbered(number).figures
        )
    return numbered(number)


def _chosen_tables(typed: str | Sequence[str], lessons: Sequence[str]) -> str:
    from paragen_lite.experiments.claims import named_tables  # as in `_checked`

    if _HAS_THE_TABLES not in lessons:
        raise UserError(f"--tables is for lesson {_HAS_THE_TABLES}. Name it, or leave that out.")
    return ",".join(named_tables(typed))


def _checked(
    data: Dataset, profile: str, inputs: Mapping[str, Any], lessons: Sequence[str]
) -> dict[str, str]:
    """A digest of each further input. A fault in one is refused now, before the first lesson."""
    # Most runs have no such input, and need not hold these modules' memory to the end.
    from paragen_lite.experiments.inputs import read_inputs
    from paragen_lite.extensions.text_only.library import check_enough

    read = read_inputs(data, profile, **inputs, device="cpu", precision="float32")
    if read.start and read.start.kind not in ("paragraphs", "video"):
        raise UserError("The lessons' --init-from is an rtt-gan model that learned from pictures.")
    if data.moving and _SEE_MOTION.intersection(lessons):
        _ = read.motion
    if read.corpus and _HAS_THE_TABLES in lessons and not data.moving:
        check_enough(read.corpus.examples)
    return {name: read.digests()[name] for name in inputs}


def public_name(source: str | Path) -> str:
    """The manifest is committed, so it names a data set but not the folder that holds it."""
    return str(source) if str(source) in (SCENES, "none") else f"PATH/{Path(source).resolve().name}"
