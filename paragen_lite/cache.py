"""Where finished work is kept, how it is named, and how it is written."""

import ast
import glob
import hashlib
import inspect
import json
import os
import pkgutil
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import platformdirs
from filelock import FileLock

CACHE_VARIABLE = "PARAGEN_LITE_CACHE"
FRESH_VARIABLE = "PARAGEN_LITE_FRESH_SINCE"  # work finished before this time is done again


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("paragen-lite"))


def digest(*parts: object) -> str:
    """A short name for these values. A module stands for its code, so an edit changes it."""
    values = [_code(p) if isinstance(p, ModuleType) else p for p in parts]
    text = json.dumps(values, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _code(module: ModuleType) -> str:
    """The source without comments and layout, which cannot change a result.

    A package stands for all its modules.
    """
    inside = pkgutil.iter_modules(getattr(module, "__path__", []), f"{module.__name__}.")
    tree = ast.parse(inspect.getsource(module))
    return "\n".join([ast.unparse(tree), *(_code(import_module(part.name)) for part in inside)])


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
