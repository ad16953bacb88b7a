"""From rows to a data set: each picture with its file, its id, its texts and its split."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from paragen_lite.data.columns import Columns, Row
from paragen_lite.data.copies import equal_files, leave_out, without_resaved
from paragen_lite.data.drawn import SCENES, drawn_clips, drawn_scenes
from paragen_lite.data.folders import Source, read_source, suffix
from paragen_lite.data.grouping import (
    Found,
    Pictures,
    find_files,
    rows_by_picture,
    with_folder_splits,
)
from paragen_lite.data.names import MEDIA_SUFFIXES, folded, match, parts, short_ids, stem
from paragen_lite.data.records import SPLITS, Dataset, Example, Skipped
from paragen_lite.data.region_files import VISUAL_GENOME, read_regions
from paragen_lite.data.splits import (
    MADE,
    made_split,
    with_every_split,
)
from paragen_lite.data.videos import Video
from paragen_lite.errors import UserError
from paragen_lite.text import split_sentences

PROFILES = ("smoke", "lite", "paper")
_SMOKE_PICTURES = {"train": 48, "val": 8, "test": 8}
_SMOKE_CLIPS = {"train": 16, "val": 4, "test": 4}
_SHOWN = 5
_NOTHING = ("nan", "null", "none", "n/a", "#n/a")  # what programs write for an empty cell


def read_dataset(
    source: str | Path | Dataset = SCENES,
    *,
    need_photos: bool = True,
    regions: str | Path | None = None,
    columns: str | None = None,
) -> Dataset:
    """Read "scenes", or a folder or an annotation file as docs/data.md describes them.

    With `need_photos=False` the texts are read as references, whether or not the photos are there.
    `regions` is a file of DenseCap's or Visual Genome's, whose boxes and phrases replace ours.
    `columns`, such as "image=url,text=alt", names those that are not found by their own names.
    """
    if columns and (source == SCENES or isinstance(source, Dataset)):
        raise UserError("--columns is for a data set's file. Leave it out.")
    if isinstance(source, Dataset):
        dataset = source
    else:
        dataset = drawn_scenes() if source == SCENES else _read(source, need_photos, columns)
    if not regions:
        return dataset
    if dataset.drawn or dataset.moving:
        raise UserError(f"{dataset.name} has no photos. Leave out --regions.")
    file = read_regions(regions)
    file.check_names([example.file for example in dataset.examples if example.file])
    notes = [f"Boxes and phrases are those of {file.kind}."]
    if file.kind == VISUAL_GENOME:
        notes.append("People wrote them, so these scores show what perfect regions would give.")
    name = f"{dataset.name}-{file.suffix}"
    return replace(dataset, name=name, notes=(*dataset.notes, *notes), regions=file)


def _read(source: str | Path, need_photos: bool, columns: str | None) -> Dataset:
    path = Path(source).expanduser()
    if not path.exists():
        raise UserError(f"{path} does not exist. Give '{SCENES}', a folder or an annotation file.")
    read = read_source(path, Columns.parse(columns))
    if not read.rows:
        raise UserError(f"{path} has no usable picture: it holds no text. Add a row for each.")
    dataset = assemble(read, need_photos)
    if not dataset.examples:
        reasons = [f"  {fault.where}: {fault.why}" for fault in dataset.skipped[:_SHOWN]]
        cure = "Each needs a text, and a file in the folder of the texts or below it. "
        cure += "If the wrong column was read, name the right one with --columns."
        raise UserError("\n".join([f"{path} has no usable picture. {cure}", *reasons]))
    return dataset


def assemble(source: Source, need_photos: bool) -> Dataset:
    """Without `need_photos`, only the texts are wanted: a missing photo or split loses nothing."""
    rows, skipped = [], []
    for row in source.rows:
        if why := _fault(row):
            skipped.append(Skipped(row.where, why))
        else:
            rows.append(row)
    # Only the files can tell whether a.jpg and images/a.jpg are one picture.
    written = {(folded(row.picture), row.split) for row in rows}
    namesakes = len(written) > len({stem(name) for name, _ in written})
    found, moving = find_files(source, rows) if need_photos or namesakes else ({}, False)
    notes = list(source.notes)
    if not (given := any(row.split for row in rows)):
        rows, found = with_folder_splits(rows, found)
        given = any(row.split for row in rows)
        notes.append("The pictures' folders give the splits." if given else MADE)
    pictures = rows_by_picture(rows, found, need_photos)

    for key, (first, *_) in list(pictures.items()):
        if need_photos and (first.picture, first.split) not in found:
            why = f"no {'video' if moving else 'photo'} {first.picture} was found"
        elif need_photos and given and first.split not in SPLITS:
            why = f"is in the split '{first.split}', which is not train, val or test"
            why = f"{first.picture} {why if first.split else 'is in no split'}"
        else:
            continue
        skipped.append(Skipped(first.where, why))
        del pictures[key]

    examples = list(_examples(source, pictures, found if need_photos else {}, moving))
    if not given:
        examples = [replace(example, split=made_split(example)) for example in examples]
    if moving and need_photos:
        notes.append("RTT-GAN sees every second of a video. The other models see its middle frame.")
    if source.whole_folder and need_photos:
        skipped, notes = _with_unused(source, found, skipped, notes)
    # Its results must not replace those of the drawn scenes.
    name = f"own-{source.name}" if source.name.lower().startswith(SCENES) else source.name
    dataset = Dataset(name, tuple(examples), tuple(skipped), tuple(notes))
    return leave_out(dataset, equal_files(examples)) if given else dataset


def _fault(row: Row) -> str:
    if not row.picture:
        return "no picture is named"
    if not any(map(str.isalnum, row.text)) or row.text.lower() in _NOTHING:
        return f"the text for {row.picture} is empty"
    return row.fault and f"the text for {row.picture} is {row.fault}"


def _examples(source: Source, pictures: Pictures, found: Found, moving: bool) -> Iterator[Example]:
    lengths = [len(split_sentences(row.text)) for rows in pictures.values() for row in rows]
    long_texts = median(lengths or [1]) > 1
    # The folders where it lies, and the name as the user writes it.
    names = [
        "/".join([*parts(file)[:-1], parts(rows[0].picture)[-1]])
        for (_, file), rows in pictures.items()
    ]
    for ((own_id, file), rows), name, short in zip(
        pictures.items(), names, short_ids(names), strict=True
    ):
        path = source.root / file if found else None
        texts = tuple(row.text for row in rows)
        yield Example(
            own_id or short,
            rows[0].split or "",
            Video(path) if path and moving else path,
            captions=() if long_texts else texts,
            paragraphs=texts if long_texts else (),
            name=name,
            other_ids=rows[0].other_ids,
        )


def _with_unused(
    source: Source, found: Found, skipped: list[Skipped], notes: list[str]
) -> tuple[list[Skipped], list[str]]:
    """No file of a folder is passed over in silence."""
    used = {file for files in found.values() for file in files}
    used |= {Path(os.path.relpath(file, source.root)).as_posix() for file in source.read}
    unused = [file for file in source.files if file not in used]
    media = [file for file in unused if suffix(file) in MEDIA_SUFFIXES]
    listed = match({row.picture for row in source.rows if _fault(row)} - {""}, media)
    known = {at for places in listed.values() for at in places}
    skipped = skipped + [
        Skipped(f, "it has no text") for at, f in enumerate(media) if at not in known
    ]
    if others := [file for file in unused if suffix(file) not in MEDIA_SUFFIXES]:
        more = f", and {len(others) - _SHOWN} more" * (len(others) > _SHOWN)
        notes = [*notes, f"Not read: {', '.join(others[:_SHOWN])}{more}."]
    return skipped, notes


def check_profile(name: str) -> None:
    if name not in PROFILES:
        raise UserError(f"There is no profile '{name}'. Choose from {', '.join(PROFILES)}.")


def clips_for_profile(profile: str) -> Dataset:
    return drawn_clips(**_SMOKE_CLIPS) if profile == "smoke" else drawn_clips()


def load_for_profile(
    source: str | Path | Dataset,
    profile: str,
    regions: str | Path | None = None,
    columns: str | None = None,
) -> Dataset:
    """A data set to train on. The smoke profile takes only the first few pictures of each split."""
    check_profile(profile)
    dataset = with_every_split(read_dataset(source, regions=regions, columns=columns))
    if profile != "smoke":
        return without_resaved(dataset)
    splits = {name: [e for e in dataset.examples if e.split == name] for name in _SMOKE_PICTURES}
    few = (e for name, count in _SMOKE_PICTURES.items() for e in splits[name][:count])
    return without_resaved(replace(dataset, examples=tuple(few)))
