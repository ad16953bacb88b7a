"""Where the lessons are read from, the environment they run in, and where their results go."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from paragen_lite.data.drawn import SCENES
from paragen_lite.errors import UserError

_LESSON_FILES = "notebooks/[0-9][0-9]_*.py"
BESIDE_NOTEBOOK = "beside"  # what a lesson saves in this folder goes where its notebook goes


def _own_copy() -> Path | None:
    """The checkout, or copy of the course, that holds the working folder."""
    here = Path.cwd()
    first = Path("notebooks", "00_task_and_metrics.py")
    return next((folder for folder in (here, *here.parents) if (folder / first).exists()), None)


def installed_course() -> Path:
    in_wheel = Path(__file__).with_name("files")
    return in_wheel if in_wheel.exists() else Path(__file__).parents[2]


def course_folder() -> Path:
    """Holds notebooks/ and figures/: the user's own copy, else the one that was installed."""
    return _own_copy() or installed_course()


def find_lessons(numbers: list[str]) -> list[Path]:
    """In the course's order; all of them if none is named. 3, 03 and its full name are one."""
    lessons = sorted(course_folder().glob(_LESSON_FILES))
    chosen = set()
    for number in numbers:
        matches = {p for p in lessons if number.zfill(2) in (p.name[:2], p.stem)}
        if not matches:
            known = ", ".join(path.stem for path in lessons)
            raise UserError(f"There is no lesson '{number}'. Choose by number from: {known}.")
        chosen |= matches
    return sorted(chosen) or lessons


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set these until the block ends, for the kernels and workers that it starts to inherit."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


@dataclass(frozen=True)
class Destination:
    figures: Path
    notebooks: Path
    failures: Path  # a notebook that failed is kept here, apart from every finished one
    committed: bool  # the notebooks are those in the repository


def results_name(dataset: str, seeds: int) -> str:
    return f"{dataset}-study" if dataset == SCENES and seeds > 1 else dataset


def choose_destination(
    dataset: str, profile: str, seeds: int, out: Path | None, own_inputs: bool = False
) -> Destination:
    """Only the default run replaces the committed notebooks and figures/scenes."""
    root = _own_copy() or Path.cwd()
    if out is not None:
        out = out.resolve()
        if profile == "smoke" and out.is_relative_to(root.resolve() / "figures"):
            raise UserError("The smoke profile never writes to figures/. Choose another --out.")
        return Destination(out, out / "notebooks", out / "notebooks" / "failed", committed=False)
    name = results_name(dataset, seeds)
    name = f"{name}-own" if dataset == SCENES and own_inputs else name
    name = name if profile == "lite" else f"{name}-{profile}"
    ignored = root / "runs" / name
    committed = name == SCENES and _own_copy() is not None
    figures = ignored if profile == "smoke" else root / "figures" / name
    notebooks = root / "notebooks" if committed else ignored
    return Destination(figures, notebooks, ignored / "failed", committed)
