"""Puts a finished lesson's files in their place. Only what `run` wrote is replaced or removed.

The manifest has a digest of each table and figure, and an executed notebook one of its own cells.
What may hold a user's work, or is the result of another lesson, is kept in a `replaced/` folder.
"""

import hashlib
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from filelock import FileLock
from nbformat import NotebookNode

from paragen_lite.cache import atomic, clear_scratch, digest
from paragen_lite.course.manifest import MANIFEST, flag, likeness, read_manifest, write_manifest
from paragen_lite.course.pairing import (
    STAMP,
    cell_digests,
    is_injected,
    read_notebook,
    write_notebook,
)
from paragen_lite.course.places import (
    BALLOT_KEY,
    BESIDE_NOTEBOOK,
    Destination,
    find_lessons,
    installed_course,
    keep_aside,
)
from paragen_lite.errors import UserError

Manifest = dict[str, Any]


def expected_files(stem: str, lesson: NotebookNode) -> set[str]:
    """The tables that its cells name, and the files that it wrote in the committed runs."""
    code = "\n".join(cell.source for cell in lesson.cells)
    names = {f"{name}.csv" for name in re.findall(r'lesson\.save\(.*, "(\w+)"[,)]', code)}
    for path in installed_course().glob(f"figures/*/{MANIFEST}"):
        with suppress(UserError):
            names.update(read_manifest(path.parent)["lessons"].get(stem, {}).get("files", ()))
    return names


def check_room(goal: Destination, stem: str, names: set[str], beside: Iterable[str] = ()) -> None:
    """Refuse if a file that is not ours stands where a lesson's files or its notebook would go."""
    manifest = read_manifest(goal.figures)
    ours = _own_files(goal, manifest, stem, names)
    foreign = [goal.figures / name for name in sorted(names - ours.keys())]
    entry = manifest.get("lessons", {}).get(stem)
    if entry is None or "beside" in entry:  # an earlier manifest does not list these
        listed = {*(entry or {}).get("beside", ()), *manifest.get("pending", ())}
        foreign += [goal.notebooks / name for name in beside if name not in listed]
    notebook = goal.notebooks / f"{stem}.ipynb"
    foreign += [] if goal.committed or _executed_copy(notebook) else [notebook]
    if found := [str(path) for path in foreign if path.exists()]:
        raise UserError(
            f"Lesson {stem} would replace what `run` did not write, or what has been changed "
            f"since: {', '.join(found)}. Move that away, or give another --out."
        )


def check_data(goal: Destination, about: Manifest, source: str | Path) -> None:
    if likeness(goal, about, source) == 0:
        raise UserError(f"{goal.figures} holds another data set's results. Give another --out.")


def publish(
    goal: Destination, stem: str, staged: Path, expected: set[str], about: Manifest, minutes: float
) -> None:
    """Copy the files from `staged`, remove those that they make stale, and write the manifest."""
    files, beside = _digests(staged), _digests(staged / BESIDE_NOTEBOOK)
    check_room(goal, stem, set(files), beside)
    manifest = read_manifest(goal.figures)
    # Runs with other seeds or inputs may share a folder. Those with other data or sizes may not.
    alike = {k: own for k, own in manifest.get("lessons", {}).items() if _kind(own) == _kind(about)}
    ours = _own_files(goal, manifest, stem, expected | set(files))
    staying = _clear_figures(goal, manifest, alike, stem, ours, files)
    _clear_notebooks(goal, manifest, alike, stem, beside)

    # After a kill from here on, the next run knows both the old files and the new for ours.
    earlier = manifest or about | {"lessons": {}}
    write_manifest(earlier | {"pending": files | beside}, goal.figures)
    for name in files:
        _copy(staged / name, goal.figures / name)
    for name in beside:
        _copy(staged / BESIDE_NOTEBOOK / name, goal.notebooks / name)

    for entry in alike.values():  # a file is listed under the lesson that wrote it last
        entry["files"] = [name for name in entry["files"] if name in staying]
        if "digests" in entry:
            entry["digests"] = {name: entry["digests"].get(name) for name in entry["files"]}
    entry = {key: about.get(key) for key in ("commit", "command", "data_digest", "inputs")}
    entry |= {"minutes": round(minutes, 1), "files": list(files), "beside": list(beside)}
    lessons = dict(sorted((alike | {stem: entry | {"digests": files}}).items()))
    total = round(sum(own.get("minutes", 0) for own in lessons.values()), 1)
    write_manifest(about | {"minutes": total, "lessons": lessons}, goal.figures)


def _clear_figures(
    goal: Destination,
    manifest: Manifest,
    alike: dict[str, Any],
    stem: str,
    ours: dict[str, bool],
    files: dict[str, str],
) -> set[str]:
    """Remove our files that the new `files` make stale, and return the other lessons' that stay."""
    listed = _listed(manifest)
    unfinished = {
        name
        for name, new in manifest.get("pending", {}).items()
        if _digest(goal.figures / name) == new != listed.get(name)
    }
    charts = {f"{Path(name).stem}.png" for name in files}  # another lesson's, of the old table
    staying = {name for other in alike.keys() - {stem} for name in alike[other]["files"]}
    staying -= {*files, *charts, *unfinished}
    going = [name for name in ours if name not in staying]

    # No copy is kept of what a lesson gives again, unless votes need it.
    routine = {name for entry in alike.values() for name in entry["files"] if ours.get(name)}
    routine -= {BALLOT_KEY, *(n for n in going if n.endswith(".csv") and n not in files)}
    kept = [n for n in going if n not in routine and _digest(goal.figures / n) != files.get(n)]
    keep_aside([goal.figures / name for name in kept], goal.aside)
    for name in going:
        if name not in files or name in unfinished:
            (goal.figures / name).unlink()
    return staying


def _clear_notebooks(
    goal: Destination, manifest: Manifest, alike: dict[str, Any], stem: str, beside: dict[str, str]
) -> None:
    """Move aside this lesson's earlier hand-outs, and what other data or sizes left here."""
    names = set(beside)
    for lesson, entry in manifest.get("lessons", {}).items():
        if lesson == stem or lesson not in alike:
            names.update(entry.get("beside", ()))
    if goal.notebooks != goal.figures:
        pending = manifest.get("pending", {})
        names.update(name for name in pending if _digest(goal.notebooks / name) == pending[name])
    paths = [goal.notebooks / name for name in sorted(names)]
    paths = [path for path in paths if _digest(path) not in (None, beside.get(path.name))]
    if not goal.committed:
        others = [script.stem for script in find_lessons([]) if script.stem not in alike]
        paths += filter(_executed_copy, (goal.notebooks / f"{other}.ipynb" for other in others))
    keep_aside(paths, goal.aside)
    for path in paths:
        path.unlink()


def folder_lock(goal: Destination) -> FileLock:
    """Two runs may share a folder, and each must see what the other added to its manifest."""
    return FileLock(Path(gettempdir(), f"paragen-lite-{digest(Path.home(), goal.figures)}.lock"))


def write_copy(notebook: NotebookNode, path: Path, aside: Path) -> None:
    """Write an executed notebook. One that is there is kept aside, unless it is as we left it."""
    old = _executed_copy(path)
    if path.exists() and not (old and old.metadata.get(STAMP) == _stamp(old)):
        keep_aside([path], aside)
    notebook.metadata[STAMP] = _stamp(notebook)
    write_notebook(notebook, path)


def _stamp(notebook: NotebookNode) -> dict[str, str]:
    return {"cells": digest(cell_digests(notebook))}


def _executed_copy(path: Path) -> NotebookNode | None:
    with suppress(UserError):
        notebook = read_notebook(path)
        if STAMP in notebook.metadata or any(map(is_injected, notebook.cells)):
            return notebook
    return None


def _own_files(
    goal: Destination, manifest: Manifest, stem: str, names: set[str]
) -> dict[str, bool]:
    """Our files in the folder, each with whether a digest shows that nobody has changed it."""
    lessons, known = manifest.get("lessons", {}), _listed(manifest)
    # Earlier versions lost track of stale files, and `init` copied tables without a manifest.
    if stem in lessons and "digests" not in lessons[stem]:
        known = dict.fromkeys(names) | known
    elif stem not in lessons and goal.shipped:
        known = dict.fromkeys(name for name in names if name.endswith(".csv")) | known
    ours, pending = {}, manifest.get("pending", {})
    for name in sorted({*known, *pending}):
        found = _digest(goal.figures / name)
        if found and found in (known.get(name), pending.get(name)):
            ours[name] = True
        elif found and known.get(name, "") is None:
            ours[name] = False
    return ours


def _listed(manifest: Manifest) -> dict[str, str | None]:
    """Each file's digest. An earlier manifest has only names."""
    entries = manifest.get("lessons", {}).values()
    return {name: own.get("digests", {}).get(name) for own in entries for name in own["files"]}


def _kind(entry: Manifest) -> tuple[str | None, str]:
    return entry.get("data_digest"), flag(entry, "--profile")


def _digests(folder: Path) -> dict[str, str]:
    return {path.name: found for path in sorted(folder.glob("*")) if (found := _digest(path))}


def _digest(path: Path) -> str | None:
    """Whatever the line ends, which git changes on Windows."""
    if not path.is_file():
        return None
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _copy(source: Path, path: Path) -> None:
    clear_scratch(path)
    with atomic(path) as scratch:
        shutil.copyfile(source, scratch)
