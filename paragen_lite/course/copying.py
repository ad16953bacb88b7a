"""A copy of the course to work in, for those who installed it without a checkout."""

import logging
import re
import shutil
import textwrap
from pathlib import Path

import jupytext
from nbformat import NotebookNode

from paragen_lite.cache import atomic
from paragen_lite.course.places import installed_course

# The tables of longer runs, which the lessons plot. A notebook comes before its .py, which
# JupyterLab wants to be the newer.
_FILES = (
    "figures/*.csv",
    "figures/*/*.csv",
    "notebooks/*.toml",
    "notebooks/*.ipynb",
    "notebooks/*.py",
)
_FORMATS = {".ipynb": "ipynb", ".py": "py:percent"}
_SOLUTION = re.compile(r"### BEGIN SOLUTION.*?### END SOLUTION", re.DOTALL)
_HIDDEN = "# This shows the package's answer. Take the # away once your own passes.\n# show_source("


log = logging.getLogger(__name__)


def init(folder: str | Path, *, student: bool = False) -> Path:
    """Copy the lessons into `folder`. A file that is there already is never replaced.

    The `student` edition has no solutions.
    """
    source, folder = installed_course(), Path(folder).expanduser()
    names = [path.relative_to(source) for kind in _FILES for path in sorted(source.glob(kind))]
    # Half of a pair counts as there: a fresh .py would replace the user's edits in the notebook.
    taken = {name.with_suffix("") for name in names if (folder / name).exists()}
    for name in names:
        if name.with_suffix("") not in taken:
            with atomic(folder / name) as scratch:
                if student and name.suffix in _FORMATS:
                    lesson = for_students(source / name.with_suffix(".py"))
                    text = jupytext.writes(lesson, _FORMATS[name.suffix])
                    scratch.write_text(text, encoding="utf-8", newline="\n")
                else:  # without the modes of a read-only install
                    shutil.copyfile(source / name, scratch)
    if taken:
        log.warning(
            "%s had %d of the lessons and tables, which stay as they are.", folder, len(taken)
        )
    return folder


def for_students(lesson: Path) -> NotebookNode:
    """The lesson with blank exercises, and with no cell or output that gives an answer away."""
    notebook, exercise = jupytext.read(lesson), 0
    for number, cell in enumerate(notebook.cells):
        cell.id, tags = f"cell-{number}", cell.metadata.get("tags", [])
        if "imports" in tags:
            cell.source = cell.source.replace("Lesson, expect", "Lesson, checking, expect")
        elif "exercise" in tags:
            cell.source, exercise = _SOLUTION.sub("...  # your code", cell.source), exercise + 1
        elif "check" in tags:
            cell.source = f"with checking({exercise}):\n{textwrap.indent(cell.source, '    ')}"
        elif "reveals-solution" in tags:
            cell.source = cell.source.replace("show_source(", _HIDDEN)
    return notebook
