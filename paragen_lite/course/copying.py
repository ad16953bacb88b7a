"""A copy of the course to work in, for those who installed it without a checkout."""

import json
import logging
import re
import shutil
from pathlib import Path

import jupytext
from nbformat import NotebookNode

from paragen_lite.cache import atomic
from paragen_lite.course.places import installed_course

# With the pages that the lessons link to, and the tables that they plot. A notebook comes before
# its .py, which JupyterLab wants to be the newer.
_FILES = (
    "docs/glossary.md",
    "docs/bibliography.md",
    "figures/*.csv",
    "figures/*/*.csv",
    "notebooks/*.toml",
    "notebooks/*.ipynb",
    "notebooks/*.py",
)
FORMATS = {".ipynb": "ipynb", ".py": "py:percent"}
_SOLUTION = re.compile(r"### BEGIN SOLUTION.*?### END SOLUTION", re.DOTALL)
_BLANK = "raise NotImplementedError  # your code"
_NO_ADDRESS = 'address = ""'
_HIDDEN = "# This shows the package's answer. Take the # away once your own passes.\n# show_source("


log = logging.getLogger(__name__)


def init(folder: str | Path, *, student: bool = False, install_from: str = "") -> Path:
    """Copy the lessons into `folder`. A file that is there already is never replaced.

    The `student` edition has no solutions. Where the package is missing, as on Colab, a lesson
    installs it from the address `install_from`.
    """
    source, folder = installed_course(), Path(folder).expanduser()
    names = [path.relative_to(source) for kind in _FILES for path in sorted(source.glob(kind))]
    # Half of a pair counts as there: a fresh .py would replace the user's edits in the notebook.
    taken = {name.with_suffix("") for name in names if (folder / name).exists()}
    address = f"address = {json.dumps(install_from, ensure_ascii=False)}"
    for name in names:
        if name.with_suffix("") not in taken:
            with atomic(folder / name) as scratch:
                if (student or install_from) and name.suffix in FORMATS:
                    lesson = jupytext.read(source / name.with_suffix(".py"))
                    for number, cell in enumerate(lesson.cells):
                        cell.id = f"cell-{number}"
                        cell.source = cell.source.replace(_NO_ADDRESS, address)
                    lesson = for_students(lesson) if student else lesson
                    text = jupytext.writes(lesson, FORMATS[name.suffix])
                    scratch.write_text(text, encoding="utf-8", newline="\n")
                else:  # without the modes of a read-only install
                    shutil.copyfile(source / name, scratch)
    if taken:
        log.warning(
            "%s had %d of the lessons and tables, which stay as they are.", folder, len(taken)
        )
    return folder


def for_students(lesson: NotebookNode) -> NotebookNode:
    """Blanks the exercises, and the cells that would give an answer away."""
    for cell in lesson.cells:
        tags = cell.metadata.get("tags", [])
        if "exercise" in tags:
            cell.source = _SOLUTION.sub(_BLANK, cell.source)
            tags.append("raises-exception")  # Jupyter's tag: "Run All" goes on after a typo here
        elif "reveals-solution" in tags:
            cell.source = cell.source.replace("show_source(", _HIDDEN)
    return lesson
