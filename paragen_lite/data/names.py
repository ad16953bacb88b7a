"""The one rule by which a name finds its picture, and by which a picture gets its id.

A name may leave out a path's first folders and its ending, and has any letter case. The longest
end that the two share decides.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache

from paragen_lite.data.pictures import PICTURE_SUFFIXES
from paragen_lite.data.videos import VIDEO_SUFFIXES

MEDIA_SUFFIXES = PICTURE_SUFFIXES | VIDEO_SUFFIXES
_COCO_FILE = re.compile(r"(?:coco_[a-z]+\d{4}_)?(\d{12})")
_MOST_RIVALS = 20  # a video's frames may give 100,000 pictures one name


def parts(name: str) -> list[str]:
    """Its folders and its file, on any system."""
    return [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")] or [""]


def stem(name: str, suffixes: Collection[str] = PICTURE_SUFFIXES) -> str:
    """Only a known ending goes, as an id such as "v1.2" has none."""
    start, _, ending = (file := parts(name)[-1]).rpartition(".")
    return start if start and f".{ending.lower()}" in suffixes else file


def is_picture(name: str) -> bool:
    return stem(name) != parts(name)[-1]


@lru_cache(maxsize=64)  # a picture's rows come together
def folded(name: str) -> str:
    """A Mac stores "é" as two characters."""
    return unicodedata.normalize("NFC", "/".join(parts(name))).casefold()


def _ends(name: str, suffixes: Collection[str] = MEDIA_SUFFIXES) -> Iterator[tuple[str, str]]:
    """Each way to shorten a path, the longest first, and the folder that was cut off last."""
    *folders, file = parts(name)
    for cut in range(len(folders) + 1):
        for end in dict.fromkeys([file, stem(file, suffixes)]):
            yield "/".join([*folders[cut:], end]), folders[cut - 1] if cut else ""


def coco_number(name: str) -> str:
    """COCO names a picture's file for its id. Of any other name, ""."""
    coco = _COCO_FILE.fullmatch(stem(name).lower())
    return str(int(coco[1])) if coco else ""


def _keys(name: str) -> list[tuple[str, str]]:
    ends, number = list(_ends(folded(name))), coco_number(name)
    return ends + [(number, ends[-1][1])] * bool(number)


def _folders(names: Iterable[str]) -> set[str]:
    return {folder for name in names for folder in parts(folded(name))[:-1]}


def match(names: Collection[str], paths: Sequence[str]) -> dict[str, list[int]]:
    """The places in `paths` that each name fits best: none, one, or several that fit alike."""
    exact = defaultdict(list)
    index: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for at, path in enumerate(paths):
        exact[path].append(at)
        for key, folder in _keys(path):
            if len(index[key]) < _MOST_RIVALS:
                index[key].append((at, folder))
    known, asked = _folders(paths), _folders(names)

    def find(name: str) -> list[int]:
        key, own = next((pair for pair in _keys(name) if pair[0] in index), ("", ""))
        rivals = index.get(key, [])
        below = [at for at, _ in rivals if own in parts(folded(paths[at]))[:-1]]
        # Pictures may have moved to a new folder. But b/0.jpg is not a/0.jpg if both are in use.
        moved = own not in known
        return below or [
            at for at, other in rivals if not own or not other or (moved and other not in asked)
        ]

    found = {name: exact.get(name) or find(name) for name in names}
    # Likewise, a.jpg may have become a.png, unless that is asked for itself. And if cats/0.jpg and
    # dogs/0.jpg both lead to images/0.jpg, nothing says whose it is.
    taken = {at for name in names for at in found[name] if _ending(name) == _ending(paths[at])}
    moved_from: dict[int, set[frozenset[str]]] = defaultdict(set)
    for name in names:
        for at in found[name] if len(parts(name)) > 1 else ():
            moved_from[at] |= {frozenset(_folders([name]) - _folders([paths[at]]))} - {frozenset()}

    def is_its_own(name: str, at: int) -> bool:
        contested = len(moved_from[at]) > 1 and _folders([name]) - _folders([paths[at]])
        return not contested and (at not in taken or _ending(name) in ("", _ending(paths[at])))

    return {name: [at for at in places if is_its_own(name, at)] for name, places in found.items()}


def _ending(name: str) -> str:
    return parts(name)[-1][len(stem(name)) :].lower()


def short_ids(paths: Sequence[str], suffixes: Collection[str] = PICTURE_SUFFIXES) -> list[str]:
    """Each path's stem. Where two share it, as much of the path as tells them apart."""
    shared = Counter(end for path in paths for end, _ in _ends(folded(path), suffixes))
    ends = ([end for end, _ in _ends(path, suffixes)][::-1] for path in paths)
    return [
        next((end for end in own if shared[folded(end)] == 1), path)
        for own, path in zip(ends, paths, strict=True)
    ]
