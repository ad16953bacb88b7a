"""Photos and videos that a user names, with no text beside them."""

import logging
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from paragen_lite.data.pictures import PICTURE_SUFFIXES
from paragen_lite.data.records import Example
from paragen_lite.data.videos import VIDEO_SUFFIXES, Video
from paragen_lite.errors import UserError

log = logging.getLogger(__name__)


def find_media(paths: Iterable[str | Path]) -> tuple[list[Example], int]:
    """Each file once, under its path, and how many paths led to none.

    A folder gives its own files, but not its folders'.
    """
    files: list[Path] = []
    faults, known = [], PICTURE_SUFFIXES | VIDEO_SUFFIXES
    for path in (Path(path).expanduser() for path in paths):
        held = [p for p in sorted(path.glob("[!.]*")) if p.suffix.lower() in known and p.is_file()]
        if not path.exists():
            faults.append(f"{path} does not exist.")
        elif path.is_dir() and not held:
            faults.append(f"{path} holds no photo or video ({', '.join(sorted(known))}).")
        else:
            files += held or [path]
    if not files:
        raise UserError(" ".join([*faults, "Give a photo, a video, or a folder of them."]))
    for fault in faults:
        log.warning("%s", fault)
    found = [Example(str(f), "test", Video(f) if _moves(f) else f) for f in dict.fromkeys(files)]
    return found, len(faults)


def _moves(path: Path) -> bool:
    if path.suffix.lower() != ".gif":
        return path.suffix.lower() in VIDEO_SUFFIXES
    try:
        with Image.open(path) as gif:
            return getattr(gif, "is_animated", False)
    except (OSError, Image.DecompressionBombError):  # named when it is read as a photo
        return False
