"""The student edition of a lesson: blank exercises, and no cell that gives an answer away."""

import re
import textwrap
from pathlib import Path

import jupytext
from nbformat import NotebookNode

_SOLUTION = re.compile(r"### BEGIN SOLUTION.*?### END SOLUTION", re.DOTALL)
_HIDDEN = "# This shows the package's answer. Take the # away once your own passes.\n# show_source("


def for_students(lesson: Path) -> NotebookNode:
    """It has no outputs, as those show the package's answers too."""
    notebook, exercise = jupytext.read(lesson), 0
    for number, cell in enumerate(notebook.cells):
        cell.id, tags = f"cell-{number}", cell.metadata.get("tags", [])
        if "imports" in tags:
            cell.source = cell.source.replace("import expect", "import checking, expect")
        elif "exercise" in tags:
            cell.source, exercise = _SOLUTION.sub("...  # your code", cell.source), exercise + 1
        elif "check" in tags:
            cell.source = f"with checking({exercise}):\n{textwrap.indent(cell.source, '    ')}"
        elif "reveals-solution" in tags:
            cell.source = cell.source.replace("show_source(", _HIDDEN)
    return notebook
