"""A lesson is a .py and an .ipynb. Either may be edited, and only JupyterLab then writes both.

A clone, a copy or an unzip gives files new times. So a record beside the lessons has a digest of
each cell that the two last agreed on, and the one that differs from it was edited.
"""

import json
import logging
from contextlib import suppress
from copy import deepcopy
from difflib import SequenceMatcher
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from paragen_lite.cache import atomic, digest
from paragen_lite.course.places import keep_aside
from paragen_lite.data.files import read_json, read_text
from paragen_lite.errors import UserError

FORMATS = {".ipynb": "ipynb", ".py": "py:percent"}
RECORD, FORMAT_VERSION = ".in_step.json", 1
STAMP = "paragen_lite"  # in the metadata of an executed copy

log = logging.getLogger(__name__)


def read_lesson(script: Path) -> NotebookNode:
    """The lesson as it was last edited, in its .py or in the .ipynb beside it."""
    return _edited(script, _halves(script))


def bring_in_step(
    script: Path, lesson: NotebookNode, executed: NotebookNode | None, aside: Path
) -> bool:
    """Give both files the cells of `lesson`, and the .ipynb the outputs of `executed`.

    Returns False, and writes nothing, if the lesson has been edited again since it was read.
    """
    cells = cell_digests(lesson)
    try:
        halves = _halves(script)
        current = _edited(script, halves)
    except UserError:  # the next run says what is wrong
        return False
    if cell_digests(current) != cells:
        return False
    notebook = script.with_suffix(".ipynb")
    behind = [p for p in (notebook, script) if p not in halves or cell_digests(halves[p]) != cells]
    if _agreed(script) is None:  # then the files' times decided, and they can mislead
        keep_aside([path for path in behind if path in halves], aside)
    for path in behind:
        log.warning("%s is now in step with its pair.", path)
        write_notebook(current, path)
    if executed:
        write_notebook(executed, notebook)
    if _agreed(script) != cells:
        with suppress(OSError):  # a course that nobody can edit needs no record
            record_agreement(script, lesson)
    return True


def record_agreement(script: Path, lesson: NotebookNode) -> None:
    lessons = _record(script.parent) | {script.stem: " ".join(cell_digests(lesson))}
    record = {"format": FORMAT_VERSION, "lessons": dict(sorted(lessons.items()))}
    with atomic(script.with_name(RECORD)) as scratch:
        scratch.write_text(json.dumps(record, indent=1) + "\n", newline="\n")


def cell_digests(notebook: NotebookNode) -> list[str]:
    """Of each cell's kind, text and tags. Running a notebook changes none, but may add a blank."""
    return [
        digest(cell.cell_type, cell.source.strip(), sorted(cell.metadata.get("tags", [])))[:8]
        for cell in notebook.cells
        if cell.source.strip()
    ]


def is_injected(cell: NotebookNode) -> bool:
    """The cell in which papermill sets a run's parameters."""
    return "injected-parameters" in cell.metadata.get("tags", [])


def read_notebook(path: Path) -> NotebookNode:
    text = read_text(path)
    try:
        notebook = jupytext.reads(text, path.suffix[1:])
        cell_digests(notebook)
    except Exception as error:  # nbformat raises many kinds
        raise UserError(
            f"{path} is no readable notebook ({str(error)[:80]}). Mend it, or move it away."
        ) from error
    return notebook


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    script = path.suffix == ".py"
    text = jupytext.writes(notebook, FORMATS[".py"]) if script else nbformat.writes(notebook) + "\n"
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def _halves(script: Path) -> dict[Path, NotebookNode]:
    """Those of the two files that exist. One without a cell, as a crash leaves it, does not."""
    halves = {}
    for path in (script, script.with_suffix(".ipynb")):
        if path.exists() and (half := read_notebook(path)).cells:
            half.cells = [cell for cell in half.cells if not is_injected(cell)]
            half.metadata.pop(STAMP, None)
            halves[path] = half
    if not halves:
        raise UserError(f"{script} is empty or gone. Delete it, and run `paragen-lite init` again.")
    notebook = script.with_suffix(".ipynb")
    if notebook in halves and len({tuple(cell_digests(half)) for half in halves.values()}) > 1:
        # Not every cell survives in a .py: a line that begins with "# %%" parts it.
        as_text = jupytext.reads(jupytext.writes(halves[notebook], "py:percent"), "py:percent")
        halves[notebook].cells = _with_extras(as_text, halves[notebook]).cells
    return halves


def _edited(script: Path, halves: dict[Path, NotebookNode]) -> NotebookNode:
    if len(halves) == 1:
        return next(iter(halves.values()))
    text, notebook = halves.values()
    if cell_digests(text) == cell_digests(notebook):
        notebook_leads = False
    elif (agreed := _agreed(script)) is None:
        notebook_leads = script.with_suffix(".ipynb").stat().st_mtime > script.stat().st_mtime
    else:
        # What JupyterLab or `jupytext --sync` wrote to both is among the edits of both.
        in_text, in_notebook = _edits(agreed, text), _edits(agreed, notebook)
        if not (in_text < in_notebook or in_notebook < in_text):
            raise UserError(
                f"{script} and the .ipynb beside it have both been edited, and differ. "
                "`jupytext --diff` of the two shows where. Put all that you want into one, and "
                "delete the other: `run` writes it anew."
            )
        notebook_leads = in_text < in_notebook
    lesson = _with_extras(notebook, text) if notebook_leads else _with_extras(text, notebook)
    lesson.metadata = text.metadata  # an editor puts the name of its own kernel into the .ipynb
    return lesson


def _edits(agreed: list[str], half: NotebookNode) -> set[tuple[object, ...]]:
    """Each place in the agreed cells that has changed, with the cells that are there now."""
    cells = cell_digests(half)
    blocks = SequenceMatcher(None, agreed, cells, autojunk=False).get_opcodes()
    return {(a, b, *cells[c:d]) for kind, a, b, c, d in blocks if kind != "equal"}


def _with_extras(edited: NotebookNode, other: NotebookNode) -> NotebookNode:
    """`edited`, with what only `other` has of its cells: outputs, pasted pictures and settings."""
    lesson = deepcopy(edited)
    ours, theirs = ([cell.source for cell in own.cells] for own in (lesson, other))
    for kind, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        for cell, old in zip(lesson.cells[a:b], other.cells[c:d], strict=False):
            if cell.cell_type == old.cell_type:
                settings = {key: old.metadata[key] for key in old.metadata if key != "tags"}
                cell.metadata = NotebookNode(settings | cell.metadata)
                extras = ["attachments"] + ["outputs", "execution_count"] * (kind == "equal")
                cell.update({key: old[key] for key in extras if old.get(key)})
    return lesson


def _agreed(script: Path) -> list[str] | None:
    cells = _record(script.parent).get(script.stem)
    return cells.split() if isinstance(cells, str) else None


def _record(folder: Path) -> dict[str, str]:
    """One that is missing or damaged, or of another format, says nothing."""
    try:
        record = read_json(folder / RECORD)
        return dict(record["lessons"]) if record["format"] == FORMAT_VERSION else {}
    except (UserError, KeyError, TypeError, ValueError):
        return {}
