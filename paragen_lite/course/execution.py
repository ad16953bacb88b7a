"""One lesson through papermill, and the notebook that is kept of it."""

import logging
import re
import sys
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill.exceptions import PapermillExecutionError

from paragen_lite.course.pairing import is_injected, write_notebook
from paragen_lite.course.publishing import write_copy
from paragen_lite.errors import UserError

_ERROR_NOTE = "papermill-error-cell-tag"
_TIMINGS = ("papermill", "execution")


class _OwnInterpreter(AsyncKernelManager):
    """The machine's "python3" kernel may be another Python, without this package."""

    @property
    def kernel_spec(self) -> KernelSpec:
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[*argv, "--log-level=CRITICAL"], language="python")


def execute_lesson(
    source: Path,
    lesson: NotebookNode,
    parameters: Mapping[str, object],
    scratch: Path,
    aside: Path,
    optional: Mapping[str, object],
) -> NotebookNode:
    """Run a lesson. If a cell fails, the notebook so far is kept in `aside`/failed.

    The `optional` parameters go only to a lesson that has them.
    """
    prepared, executed = scratch / "prepared.ipynb", scratch / f"{source.stem}.ipynb"
    notebook = deepcopy(lesson)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    write_notebook(notebook, prepared)
    # papermill itself only warns, and would run the lesson on its defaults.
    declared = set(papermill.inspect_notebook(prepared))
    if unknown := set(parameters) - declared:
        raise UserError(
            f"{source} has no parameter {', '.join(sorted(unknown))}. "
            'Give it a default in the cell that is tagged "parameters".'
        )
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # stderr_file shows the same
    try:
        return papermill.execute_notebook(
            prepared,
            executed,
            {**parameters, **{name: optional[name] for name in optional if name in declared}},
            kernel_manager_class=_OwnInterpreter,
            progress_bar={"desc": source.stem, "unit": "cell", "mininterval": 1},
            stderr_file=sys.stderr,
            request_save_on_cell_execute=False,
        )
    except DeadKernelError as error:
        raise UserError(f"Lesson {source.stem} was killed. Did the memory run out?") from error
    except PapermillExecutionError as error:
        ran = nbformat.read(executed, 4)
        own_cells = [c for c in ran.cells if c.cell_type == "code" and not is_injected(c)]
        # papermill reports an error even where the cell's tag allows it, as an exercise's does.
        failed = [
            (number, cell, output)
            for number, cell in enumerate(own_cells, 1)
            for output in cell.outputs
            if output.output_type == "error" and "raises-exception" not in cell.metadata.tags
        ]
        if not failed:
            ran.cells = [c for c in ran.cells if _ERROR_NOTE not in c.metadata.get("tags", [])]
            return ran
        kept = aside / "failed" / executed.name
        write_copy(ran, kept, aside)
        number, cell, output = failed[0]
        raise UserError(
            f"Lesson {source.stem} failed in code cell {number} of {len(own_cells)}, which begins "
            f"`{cell.source.splitlines()[0]}`:\n  {output.ename}: {_plain(output.evalue)}\n"
            f"Its earlier notebook and figures are unchanged. See {kept}"
        ) from error


def _plain(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def tidy(notebook: NotebookNode, lesson: NotebookNode, committed: bool) -> NotebookNode:
    """Without timings, progress bars and random ids, so that an unchanged run changes no byte."""
    kept, cells = deepcopy(lesson), deepcopy(notebook.cells)
    if committed:  # it ran on its own defaults, and must stay in step with its .py
        cells = [c for c in cells if not is_injected(c)]
    else:
        kept.metadata.pop("jupytext", None)  # a copy is paired with nothing
    count = 0
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
        lasting = {k: v for k, v in cell.metadata.items() if k not in _TIMINGS and v != []}
        cell.metadata = NotebookNode(lasting)
        if cell.cell_type == "code":
            cell.execution_count = count = count + 1
            cell.outputs = _lasting_outputs(cell.outputs, count)
    kept.cells = cells
    return kept


def _lasting_outputs(outputs: list[Any], count: int) -> list[Any]:
    kept: list[Any] = []
    for output in outputs:
        if "execution_count" in output:
            output.execution_count = count
        if output.get("name") == "stdout" and kept and kept[-1].get("name") == "stdout":
            kept[-1].text += output.text  # where a stream was cut depends on timing
        elif output.get("name") != "stderr":
            kept.append(output)
    return kept
