"""Boxes and phrases that come in a file: DenseCap's results, or Visual Genome's descriptions."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from paragen_lite.data.files import entry_field, read_json
from paragen_lite.data.names import stem
from paragen_lite.errors import UserError

DENSECAP, VISUAL_GENOME = "DenseCap", "Visual Genome (oracle)"
REGIONS_VARIABLE = "PARAGEN_LITE_REGIONS"  # names such a file to the lessons
_DENSECAP_SIDE = 720


class GivenRegion(NamedTuple):
    box: tuple[float, float, float, float]  # left, top, right, bottom, in pixels
    score: float  # from 0 to 1, as our own
    phrase: str


@dataclass(frozen=True)
class RegionFile:
    path: Path
    kind: str
    digest: str
    longest_side: int | None  # of the photos that the boxes are of; None: their own size
    regions: dict[str, list[GivenRegion]]  # by picture, in lower case; the best first

    @property
    def suffix(self) -> str:
        """For the data set's name, and so for its results' folder and every figure's title."""
        return "densecap" if self.kind == DENSECAP else "oracle"

    def check_names(self, photos: Iterable[Path]) -> None:
        """Both layouts know a photo by its name alone."""
        first: dict[str, Path] = {}
        for photo in photos:
            if (other := first.setdefault(photo.stem.lower(), photo)) != photo:
                raise UserError(f"{self.path} cannot tell {other} from {photo}. Rename one.")


def read_regions(source: str | Path) -> RegionFile:
    path = Path(source).expanduser()
    content = read_json(path)
    if isinstance(content, dict) and "results" in content:
        options = content["opt"] if isinstance(content.get("opt"), dict) else {}
        side = _number({"image_size": _DENSECAP_SIDE} | options, "image_size", f'{path}, "opt",')
        kind, read, entries = DENSECAP, _densecap, entry_field(content, "results", list, str(path))
    elif isinstance(content, list) and content:
        kind, read, entries, side = VISUAL_GENOME, _visual_genome, content, None
    else:
        raise UserError(
            f'{path} holds no regions. Give DenseCap\'s results.json (an object with "results"), '
            "or Visual Genome's region_descriptions.json (a list)."
        )
    regions: dict[str, list[GivenRegion]] = {}
    for number, entry in enumerate(entries, 1):
        name, found = read(entry, f"{path}, entry {number}")
        if name.lower() in regions:
            raise UserError(f"{path}, entry {number}: {name} comes twice. Keep one entry.")
        regions[name.lower()] = sorted(found, key=lambda region: -region.score)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return RegionFile(path, kind, digest, side, regions)


def _densecap(entry: object, where: str) -> tuple[str, list[GivenRegion]]:
    lists = [entry_field(entry, key, list, where) for key in ("boxes", "scores", "captions")]
    if len({len(values) for values in lists}) > 1:
        raise UserError(f"{where} has unequal numbers of boxes, scores and captions. Mend it.")
    found = []
    for box, score, phrase in zip(*lists, strict=True):
        if not isinstance(box, list) or len(box) != 4:
            raise UserError(f"{where} has a box that is not [x, y, width, height]. Mend it.")
        region = dict(zip(("x", "y", "width", "height"), box, strict=True), phrase=phrase)
        logit = _number({"score": score}, "score", where)
        sigmoid = (1 + math.tanh(logit / 2)) / 2  # in a form that cannot overflow
        found.append(_region(region, sigmoid, where, first=1))
    return stem(entry_field(entry, "img_name", str, where)), found


def _visual_genome(entry: object, where: str) -> tuple[str, list[GivenRegion]]:
    found = [_region(r, 1.0, where, first=0) for r in entry_field(entry, "regions", list, where)]
    return str(entry_field(entry, "id", (int, str), where)), found


def _region(entry: object, score: float, where: str, first: int) -> GivenRegion:
    """`first` is the number of a photo's first pixel."""
    x, y, width, height = (_number(entry, key, where) for key in ("x", "y", "width", "height"))
    box = x - first, y - first, x - first + width, y - first + height
    return GivenRegion(box, score, entry_field(entry, "phrase", str, where).strip())


def _number(entry: object, key: str, where: str) -> Any:
    value = entry_field(entry, key, (int, float), where)
    if not abs(value) < 1e30:  # NaN fails too
        raise UserError(f'{where} has {str(value)[:20]} as its "{key}". Give a number.')
    return value
