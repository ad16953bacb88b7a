"""A file of results, and the picture that each of them is about."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from paragen_lite.data.columns import Columns, check_columns, picture_names, texts_in
from paragen_lite.data.containers import Entry, plain, read_entries
from paragen_lite.data.names import MEDIA_SUFFIXES, coco_number, folded, match, parts, stem
from paragen_lite.data.records import Example
from paragen_lite.errors import UserError

Results = str | Path | Sequence[Mapping[str, Any]]
_BY_NAME = "file name"


class Result(NamedTuple):
    where: str
    id: str
    name: str  # the id, or the whole path if `describe` wrote that too
    is_number: bool  # in JSON, as COCO's ids are
    text: str


def read_results(given: Results) -> list[Result]:
    """A file, or the list that `describe` returned."""
    if isinstance(given, str | Path):
        name, entries = str(given), read_entries(Path(given).expanduser(), Columns().is_header)
    else:
        name, entries = "The list", []
        for number, own in enumerate([given] if isinstance(given, Mapping) else given):
            if not isinstance(own, Mapping):
                raise UserError(f'Result {number} is no dict with "image_id" and "caption".')
            entries.append(Entry(f"Result {number}", dict(own)))
    if not entries:
        raise UserError(f'{name} holds no results. Write [{{"image_id": 1, "caption": "..."}}].')
    return list(map(_result, entries))


def _result(entry: Entry) -> Result:
    where, cells, columns = entry.where, entry.cells, Columns()
    check_columns(where, list(cells), columns)
    own = {plain(column): column for column in cells}  # COCO's two names come first
    key = cells[own.get("imageid") or columns.find("image", cells)[0]]
    said = [own["caption"]] if "caption" in own else columns.find("text", cells)
    names = picture_names(key, where)
    texts = [text for column in said for text, _ in texts_in(cells[column], where)]
    if len(names) != 1 or len(texts) != 1:
        raise UserError(
            f"{where} has {len(names)} ids and {len(texts)} texts. Give each result one of each."
        )
    file = str(cells.get("file"))
    name = file if stem(file, MEDIA_SUFFIXES) == stem(names[0], MEDIA_SUFFIXES) else names[0]
    return Result(where, names[0], name, isinstance(key, int | float), texts[0])


def place_results(results: Sequence[Result], examples: Sequence[Example]) -> dict[int, Result]:
    """Each result under its picture's place in `examples`.

    An id may be a file's name, or stand in a column such as imgid. A reading counts if it finds
    a picture for every result. If none does, the results are of several kinds, and all count.
    """
    readings = _readings(results, examples)
    whole = {how: found for how, found in readings.items() if all(found)}
    if all(result.is_number for result in results):  # as in COCO's own scorer
        cocos = {how: found for how, found in whole.items() if plain(how) in ("cocoid", "imageid")}
        whole = cocos or whole
    if _BY_NAME in whole and all(result.name != result.id for result in results):
        whole = {_BY_NAME: whole[_BY_NAME]}  # they are those of `describe`
    placed: dict[int, Result] = {}
    unknown = []
    for number, result in enumerate(results):
        fitting = {at: how for how, found in (whole or readings).items() for at in found[number]}
        if len(fitting) > 1:
            raise _ambiguous(result, [(examples[at].name, how) for at, how in fitting.items()])
        for at in fitting:
            if (first := placed.setdefault(at, result)) is not result:
                raise UserError(
                    f"{result.where}: the id {examples[at].id} comes twice (see {first.where}). "
                    "Keep one result for each picture."
                )
        unknown += [] if fitting else [result]
    if unknown:
        raise UserError(
            f"{unknown[0].where}: {len(unknown)} of {len(results)} ids, the first being "
            f"{unknown[0].id[:80]}, have no reference. The references' ids are like "
            f"{examples[0].id}. Remove those results, or give the references that hold them."
        )
    return dict(sorted(placed.items()))


def _readings(results: Sequence[Result], examples: Sequence[Example]) -> dict[str, list[list[int]]]:
    """For each way to read the ids, the pictures that each result then fits."""
    by_column: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, example in enumerate(examples):
        for column, value in example.other_ids:
            by_column[column][value].append(at)
    readings = {
        column: [places.get(r.id) or places.get(coco_number(r.id), []) for r in results]
        for column, places in by_column.items()
    }
    paths = [example.name or example.id for example in examples]
    found = match({result.name for result in results}, paths)
    if len({parts(folded(path))[-1] for path in paths}) < len(set(paths)):
        # Only their folders tell these pictures apart, so dogs/7.jpg is not cats/7.jpg, moved.
        found = {n: [at for at in own if _in_one_folder(n, paths[at])] for n, own in found.items()}
    return readings | {_BY_NAME: [found[result.name] for result in results]}


def _in_one_folder(name: str, path: str) -> bool:
    own, other = (parts(folded(one))[:-1] for one in (name, path))
    return not own or not other or own[-1] in other or other[-1] in own


def _ambiguous(result: Result, fitting: Sequence[tuple[str, str]]) -> UserError:
    first, second = (f"{name} (by {how})" for name, how in fitting[:2])
    cure = "Write each id as its picture's path, with the ending"
    if columns := [how for _, how in fitting if how != _BY_NAME]:
        cure += f"; or, to go by that column, give --columns image={columns[0]}"
    return UserError(f"{result.where}: the id {result.id} could be {first} or {second}. {cure}.")
