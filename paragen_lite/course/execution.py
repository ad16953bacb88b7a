"""One lesson through papermill, and the notebook that is kept of it."""

import logging
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill.exceptions import PapermillExecutionError

from paragen_lite.cache import atomic
from paragen_lite.errors import UserError

_ERROR_NOTE = "papermill-error-cell-tag"


class _OwnInterpreter(AsyncKernelManager):
    """The machine's "python3" kernel may be another Python, without this package."""

    @property
    def kernel_spec(self) -> KernelSpec:
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[*argv, "--log-level=ERROR"], language="python")


def execute_lesson(
    source: Path,
    parameters: Mapping[str, object],
    scratch: Path,
    failures: Path,
    optional: Mapping[str, object],
) -> NotebookNode:
    """Run a lesson's .py. If a cell fails, the notebook so far is kept in `failures`.

    The `optional` parameters go only to a lesson that has them.
    """
    prepared, executed = scratch / "prepared.ipynb", scratch / f"{source.stem}.ipynb"
    notebook = jupytext.read(source)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    nbformat.write(notebook, prepared)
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
        own_cells = [c for c in ran.cells if c.cell_type == "code" and not _is_added(c)]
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
        write_notebook(ran, failures / executed.name)
        number, cell, output = failed[0]
        raise UserError(
            f"Lesson {source.stem} failed in code cell {number} of {len(own_cells)}, which begins "
            f"`{cell.source.splitlines()[0]}`:\n  {output.ename}: {_plain(output.evalue)}\n"
            f"Its earlier notebook and figures are unchanged. See {failures / executed.name}"
        ) from error


def _is_added(cell: NotebookNode) -> bool:
    return "injected-parameters" in cell.metadata.get("tags", [])


def _plain(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def tidy(notebook: NotebookNode, source: Path, committed: bool) -> NotebookNode:
    """Without timings, progress bars and random ids, so that an unchanged run changes no byte."""
    kept = jupytext.read(source)
    cells = notebook.cells
    if committed:  # it ran on its own defaults, and must stay in step with its .py
        cells = [c for c in cells if not _is_added(c)]
    else:
        kept.metadata.pop("jupytext", None)  # a copy is paired with nothing
    count = 0
    for number, cell in enumerate(cells):
        tags = cell.metadata.get("tags")
        cell.id = f"cell-{number}"
        cell.metadata = NotebookNode(tags=tags) if tags else NotebookNode()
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


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    with atomic(path) as scratch:
        nbformat.write(notebook, scratch)
