"""Which file a row is about, and so which rows are about one picture."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Sequence

from paragen_lite.data.columns import Row
from paragen_lite.data.folders import Source, suffix
from paragen_lite.data.names import MEDIA_SUFFIXES, folded, match, parts, stem
from paragen_lite.data.pictures import PICTURE_SUFFIXES
from paragen_lite.data.splits import split_in
from paragen_lite.data.videos import VIDEO_SUFFIXES
from paragen_lite.errors import UserError

Found = dict[tuple[str, str | None], list[str]]  # for a row's picture and split: a file and copies
Pictures = dict[tuple[str | None, str], list[Row]]  # by COCO's id, if any, and file or else name


def find_files(source: Source, rows: Sequence[Row]) -> tuple[Found, bool]:
    """The rows' files, and whether they are videos: if the layout says so, or none is a photo."""
    timed = any(row.video for row in rows)
    if photos := not timed and _find(source, rows, PICTURE_SUFFIXES):
        return photos, False
    videos = _find(source, rows, VIDEO_SUFFIXES)
    return videos, timed or bool(videos)


def _find(source: Source, rows: Sequence[Row], suffixes: set[str]) -> Found:
    """By the path as it is written, or else by the rule of `names.py` among all files."""
    asked = {(row.picture, row.split): row for row in reversed(rows)}
    found: Found = {}
    for key in asked:
        path = os.path.normpath(key[0].replace("\\", "/")).replace(os.sep, "/")
        of_kind = suffix(path) in suffixes or suffix(path) not in MEDIA_SUFFIXES
        if of_kind and os.path.isfile(source.root / path):  # noqa: PTH113, as no name upsets it
            found[key] = [path]
    if len(found) == len(asked):
        return found
    files = [file for file in source.files if suffix(file) in suffixes]
    places = match({name for name, _ in asked}, files)
    for key, row in asked.items():
        fitting = [] if key in found else [files[at] for at in places[row.picture]]
        fitting = [file for file in fitting if _folder_split(file) == row.split] or fitting
        fitting = [file for file in fitting if file.count("/") <= 2] or fitting  # the near ones
        # An archive that was unpacked twice leaves copies, and any of them will do.
        for other in fitting[1:]:
            if not filecmp.cmp(source.root / fitting[0], source.root / other, shallow=False):
                raise UserError(
                    f"{row.where}: {row.picture} could be {source.root / fitting[0]} or "
                    f"{source.root / other}. Write its folder too, or remove one of them."
                )
        found |= {key: fitting} if fitting else {}
    return found


def with_folder_splits(rows: list[Row], found: Found) -> tuple[list[Row], Found]:
    """Rows with no split take that of their picture's folder, if most lie in train/ and its kin."""
    splits = {key: _folder_split(files[0]) for key, files in found.items()}
    named = [split for split in splits.values() if split]
    if "train" not in named or len(set(named)) < 2 or 2 * len(named) <= len(splits):
        return rows, found
    rows = [row._replace(split=splits.get((row.picture, row.split), "")) for row in rows]
    return rows, {(key[0], splits[key]): files for key, files in found.items()}


def _folder_split(file: str) -> str:
    return split_in(file.rpartition("/")[0])


def rows_by_picture(rows: Sequence[Row], found: Found, need_photos: bool) -> Pictures:
    files = [found.get((row.picture, row.split), [folded(row.picture)])[0] for row in rows]
    numbered = {(row.id, file) for row, file in zip(rows, files, strict=True)}
    # Each split's file may count from 1 again.
    by_id = all(row.id for row in rows) and len(numbered) == len(dict(numbered))
    pictures = defaultdict(list)
    for row, file in zip(rows, files, strict=True):
        pictures[row.id if by_id else None, file].append(row)
        first = pictures[row.id if by_id else None, file][0]
        if (row.split or "") != (first.split or ""):
            raise UserError(
                f"{row.where}: {row.picture} has the split '{row.split or ''}' here, but "
                f"'{first.split or ''}' at {first.where}. Give all rows of a picture one split."
            )
    if not need_photos and not by_id:
        _check_not_one_picture(pictures, found)
    return pictures


def _check_not_one_picture(pictures: Pictures, found: Found) -> None:
    firsts = {name: rows[0] for (_, name), rows in pictures.items()}
    for name, row in firsts.items():
        shorter = [parts(name)[cut:] for cut in range(len(parts(name)))]
        shorter += [[*own[:-1], stem(name)] for own in shorter]
        for other in (firsts.get("/".join(own), row) for own in shorter):
            if other is not row and (other.picture, other.split) not in found:
                raise UserError(
                    f"{other.where}: {other.picture} and {row.picture} ({row.where}) could be one "
                    "picture or two. Write both in full, or put the photos beside the file."
                )
