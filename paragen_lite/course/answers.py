"""Takes the answers out of a student's notebook, and checks each of them alone."""

import ast
import io
import linecache
import re
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cache
from typing import Any

import jupytext
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode

from paragen_lite.course.exercises.index import exercises_of
from paragen_lite.course.places import installed_course

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
_RUN_WHOLE = {"imports", "core", "exercise"}


def original(lesson: str) -> NotebookNode:
    return jupytext.read(next(installed_course().glob(f"notebooks/{lesson}_*.py")))


def statements(notebook: NotebookNode) -> Iterator[ast.stmt]:
    """All that defines something. What trains or draws is left out, as is a cell with a typo."""
    for cell in notebook.cells:
        whole = _RUN_WHOLE & set(cell.metadata.get("tags", []))
        with suppress(SyntaxError, ValueError):
            code = TransformerManager().transform_cell(cell.source * (cell.cell_type == "code"))
            for node in ast.parse(code).body:
                calls = any(isinstance(part, ast.Call) for part in ast.walk(node))
                constant = isinstance(node, ast.Assign | ast.AnnAssign) and not calls
                if whole or constant or isinstance(node, _DEFINITIONS):
                    yield node


@cache
def _given(lesson: str) -> list[ast.stmt]:
    given = original(lesson)
    given.cells = [c for c in given.cells if {"imports", "core"} & set(c.metadata.get("tags", []))]
    return list(statements(given))


def definitions(notebook: NotebookNode, lesson: str) -> dict[str, Any]:
    """The notebook's names, on top of the code that the lesson gives."""
    names = {"__name__": "__main__"}
    for node in (*_given(lesson), *statements(notebook)):
        with suppress(Exception, SystemExit):  # the check then says what is missing
            code, file = ast.unparse(node), f"<answer {id(node)}>"
            linecache.cache[file] = len(code), None, code.splitlines(), file  # for the messages
            exec(compile(code, file, "exec"), names)
    return names


def fault_in(notebook: NotebookNode, lesson: str, number: int) -> str | None:
    """The lesson's other exercises are the package's, so that one mistake costs one mark."""
    exercises = exercises_of(lesson)
    own = exercises[number - 1]
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        names = definitions(notebook, lesson)
        names |= {other.name: other.reference for other in exercises if other is not own}
        return (own.name not in names and _typo(notebook, own.name)) or own.fault(names)


def _typo(notebook: NotebookNode, name: str) -> str | None:
    for cell in notebook.cells:
        if cell.cell_type == "code" and re.search(rf"^(def|class) {name}\b", cell.source, re.M):
            try:
                ast.parse(cell.source)
            except SyntaxError as error:
                return f"Its cell has a SyntaxError in line {error.lineno}: {error.msg}"
    return None
