"""Where finished work is kept, how it is named, and how it is written."""

import ast
import glob
import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs
from filelock import FileLock

CACHE_VARIABLE = "PARAGEN_LITE_CACHE"
FRESH_VARIABLE = "PARAGEN_LITE_FRESH_SINCE"  # work finished before this time is done again
_HAS_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef)


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("paragen-lite"))


def digest(*parts: object) -> str:
    """A short name for these values."""
    text = json.dumps(parts, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@cache
def code_digest(module: str) -> str:
    """A short name for a module's code, and that of all it imports from this package, in turn."""
    own = getattr(sys.modules[module], "__file__", None)  # a notebook's cells have none
    waiting, code = [Path(own)] if own else [], {}
    while waiting:
        file = waiting.pop()
        if file not in code:
            code[file], imported = _read_code(file)
            waiting += imported
    return digest(sorted(code.values()))


@cache
def _read_code(file: Path) -> tuple[str, list[Path]]:
    """The source without comments, docstrings and layout, and the files that it imports."""
    tree, names = ast.parse(file.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, _HAS_DOCSTRING) and ast.get_docstring(node):
            del node.body[0]
    ours = [name.split(".")[1:] for name in names if name.startswith(f"{__package__}.")]
    files = [Path(__file__).parent.joinpath(*parts).with_suffix(".py") for parts in ours]
    return ast.unparse(tree), [file for file in files if file.exists()]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder; it becomes `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        _remove(scratch)


def flush(path: Path) -> None:
    """To the disk itself, for a file whose older copy is about to go."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def clear_scratch(path: Path) -> None:
    """Remove what a killed `atomic(path)` left behind. Only the sole writer of `path` may."""
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
        _remove(scratch)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)


def is_current(path: Path) -> bool:
    return path.exists() and path.stat().st_mtime >= float(os.environ.get(FRESH_VARIABLE, 0))


def is_cached(kind: str, key: str) -> bool:
    return is_current(cache_folder() / kind / key)


def cached(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The folder of a finished piece of work; `build` fills an empty one if there is none yet."""
    folder = cache_folder() / kind / key
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not is_cached(kind, key):
            clear_scratch(folder)
            with atomic(folder) as scratch:
                scratch.mkdir()
                build(scratch)
                shutil.rmtree(folder, ignore_errors=True)
    return folder


def unfinished_file(key: str) -> Path:
    """The progress of a cached piece of work. `--fresh` does not go on from an older one."""
    path = cache_folder() / "unfinished" / f"{key}.safetensors"
    if not is_current(path):
        path.unlink(missing_ok=True)
    return path
