"""Photos and videos that a user names, with no text beside them."""

from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from paragen_lite.data.pictures import PICTURE_SUFFIXES
from paragen_lite.data.records import Example
from paragen_lite.data.videos import VIDEO_SUFFIXES, Video
from paragen_lite.errors import UserError


def find_media(paths: Iterable[str | Path]) -> list[Example]:
    """Each file once, under its path. A folder gives its own files, but not its folders'."""
    files: list[Path] = []
    for path in (Path(path).expanduser() for path in paths):
        if not path.exists():
            raise UserError(f"{path} does not exist. Give a photo, a video, or a folder of them.")
        known = PICTURE_SUFFIXES | VIDEO_SUFFIXES
        held = [p for p in sorted(path.glob("[!.]*")) if p.suffix.lower() in known and p.is_file()]
        if path.is_dir() and not held:
            raise UserError(f"{path} holds no photo or video ({', '.join(sorted(known))}).")
        files += held or [path]
    if not files:
        raise UserError("Give a photo, a video, or a folder of them.")
    return [Example(str(f), "test", Video(f) if _moves(f) else f) for f in dict.fromkeys(files)]


def _moves(path: Path) -> bool:
    if path.suffix.lower() != ".gif":
        return path.suffix.lower() in VIDEO_SUFFIXES
    try:
        with Image.open(path) as gif:
            return getattr(gif, "is_animated", False)
    except (OSError, Image.DecompressionBombError):  # named when it is read as a photo
        return False
