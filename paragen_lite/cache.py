"""Where finished work is kept, how it is named, and how it is written."""

import ast
import errno
import glob
import hashlib
import json
import logging
import os
import shutil
import sys
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

from paragen_lite.errors import UserError

CACHE_VARIABLE = "PARAGEN_LITE_CACHE"
FRESH_VARIABLE = "PARAGEN_LITE_FRESH_SINCE"  # work finished before this time is done again
_HAS_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef)
_CHECKSUM = "checksum"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or _user_cache("paragen-lite"))


def _user_cache(name: str) -> Path:
    import platformdirs  # not needed where the cache is named

    return Path(platformdirs.user_cache_dir(name))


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
def explaining_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:  # the second has the system's words, but no errno
        reasons = [words for words in map(os.strerror, _NO_ROOM) if words in str(error)]
        if not reasons:
            raise
        folder = folder.parent if folder.suffix == ".part" else folder  # a scratch folder
        raise UserError(
            f"The disk that holds {folder} is full ({reasons[0]}). Make room, and give the same "
            "command again: all finished work is kept."
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder; it becomes `path` if the block ends well."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    with explaining_full_disk(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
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


def checksum(file: Path) -> str:
    total = 0
    with file.open("rb") as opened:
        while block := opened.read(2**20):
            total = zlib.crc32(block, total)
    return f"{total:08x}"


def is_read_only(folder: Path) -> bool:
    """For a folder that is not there yet, the nearest one above it decides."""
    nearest = next(filter(os.path.exists, (folder, *folder.absolute().parents)))
    return not os.access(nearest, os.W_OK)


def places(*names: str) -> list[Path]:
    """Where a folder of the cache is looked for. Only the first is written to.

    What a read-only cache lacks, as in a classroom, goes to a second one of the user's own.
    """
    folder = cache_folder().joinpath(*names)
    if is_read_only(folder):
        return [_user_cache("paragen-lite-own").joinpath(*names), folder]
    return [folder]


def writable_place(*names: str) -> Path:
    """The first of the `places`, made if need be."""
    folder, *read_only = places(*names)
    if read_only:
        own = folder.parents[len(names) - 1]
        if is_read_only(folder):
            raise UserError(
                f"The cache lacks this work, and neither {read_only[0]} nor {own} can be written. "
                f"Set {CACHE_VARIABLE} to a folder of your own, such as a copy of {cache_folder()}."
            )
        _warn_once(f"{cache_folder()} is read-only, so new work is kept in {own}.")
    with explaining_full_disk(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _fresh_since() -> float:
    return float(os.environ.get(FRESH_VARIABLE, 0))


def _contents(folder: Path) -> bytes:
    """A digest of its files' names and bytes. A file manager's hidden files are no part of it."""
    files = [file for file in folder.glob("[!.]*") if file.name != _CHECKSUM]
    return digest({file.name: checksum(file) for file in files}).encode()


def find(kind: str, key: str) -> Path | None:
    """The folder of a finished piece of work, if all its files are still as they were written."""
    for folder in (place / key for place in places(kind)):
        with suppress(OSError):
            current = folder.stat().st_mtime >= _fresh_since()
            if current and (folder / _CHECKSUM).read_bytes() == _contents(folder):
                return folder
    return None


def is_cached(kind: str, key: str) -> bool:
    return find(kind, key) is not None


def cached(kind: str, key: str, build: Callable[[Path], object], anew: bool = False) -> Path:
    """The folder of a finished piece of work. If it is missing or damaged, `build` fills one."""
    if not anew and (found := find(kind, key)):
        return found
    folder = writable_place(kind) / key
    with explaining_full_disk(folder.parent), FileLock(folder.with_suffix(".lock")):
        if not anew and (found := find(kind, key)):  # another process built it while we waited
            return found
        clear_scratch(folder)
        with atomic(folder) as scratch:
            scratch.mkdir()
            build(scratch)
            (scratch / _CHECKSUM).write_bytes(_contents(scratch))
            for file in scratch.iterdir():  # safetensors makes files that only their owner can read
                shutil.copymode(scratch / _CHECKSUM, file)
            _remove(folder)
        _remove(unfinished_file(key))
    return folder


def unfinished_file(key: str) -> Path:
    """The progress of a cached piece of work. `--fresh` does not go on from an older one."""
    path = places("unfinished")[0] / f"{key}.safetensors"
    with suppress(OSError):
        if path.stat().st_mtime < _fresh_since():
            path.unlink()
    return path
