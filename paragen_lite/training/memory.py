"""Memory during training: keeping what was freed, and running out."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from paragen_lite.errors import UserError

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # mallopt(3)
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
# Where glibc's self-adjusting thresholds end up in a program with large tensors.
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 * 2**20, _TRIM_THRESHOLD: 64 * 2**20}
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed")


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """glibc returns each large tensor to the system, which must wipe it for the next step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for option in _KEEPING.items():
        libc.mallopt(*option)
    try:
        yield
    finally:
        for option in _USUAL.items():
            libc.mallopt(*option)
        libc.malloc_trim(0)


@contextmanager
def naming_the_cure(job: str, cure: str) -> Iterator[None]:
    """Only CUDA has an error class for this; the other devices say it in words."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or any(s in str(error).lower() for s in _OUT_OF_MEMORY):
            raise UserError(f"{job} ran out of memory. {cure}") from None
        raise
