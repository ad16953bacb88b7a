"""The scores of a file of results: in all, for each picture, and against another file."""

import csv
import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from paragen_lite.cache import atomic
from paragen_lite.data.files import as_cell
from paragen_lite.data.instances import read_instances
from paragen_lite.data.readers import read_dataset
from paragen_lite.data.records import Dataset, Example
from paragen_lite.errors import UserError
from paragen_lite.metrics.cider import CIDER_SIGMA
from paragen_lite.metrics.coverage import instance_coverage
from paragen_lite.metrics.hallucination import OUR_WORDS, ObjectWords, object_scores
from paragen_lite.metrics.intervals import Score
from paragen_lite.metrics.overlap import References, cider, overlap_scores
from paragen_lite.metrics.results import Result, Results, place_results, read_results
from paragen_lite.text import split_sentences, split_words

_SKIPS_SHOWN = 20
_ROW_BEGINS = "image_id", "caption", "file"

log = logging.getLogger(__name__)


class _Scored(NamedTuple):
    """Each list has the results first, and then those of --against, if there are any."""

    results: list[list[Result]]  # in the order of the pictures
    scores: list[dict[str, Score]]
    said: dict[str, list[str]]  # further columns of --per-image


def score(
    results: Results,
    references: str | Path | Dataset | None = None,
    *,
    objects: str | Path | None = None,
    synonyms: str | Path | None = None,
    intervals: bool = False,
    against: Results | None = None,
    per_image: str | Path | None = None,
    columns: str | None = None,
) -> dict[str, float]:
    """Score a file or a list of results. `references` give pycocoevalcap's scores and IC.

    `objects`, in the layout of COCO's instances, gives CHAIR and object recall; `synonyms` is a
    word list in place of ours. `columns` is as in `read_dataset`, and is for the references.
    `intervals` adds each score's 95% interval over the pictures, as "CIDEr_low" and "CIDEr_high".
    `against`, other results for the same pictures, adds "CIDEr_against", and the paired
    "CIDEr_difference" with its interval. `per_image` names a CSV file for each picture's scores.
    """
    if references is None and (objects is None or columns):
        raise UserError("Give the references to score against, or only --objects INSTANCES.json.")
    if synonyms and objects is None:
        raise UserError("--synonyms is the word list of --objects. Give that too.")
    table = _table_path(per_image, results, against) if per_image else None
    found = [read_results(own) for own in (results, against) if own is not None]
    dataset, parts = None, []
    if references is not None:
        dataset = read_dataset(references, need_photos=False, columns=columns)
    if objects is not None:  # first, as it is quick
        words = Path(synonyms).expanduser() if synonyms else OUR_WORDS
        parts.append(_against_objects(found, Path(objects).expanduser(), words, dataset))
    if dataset is not None:
        parts.insert(0, _against_references(found, dataset))
    if table:
        _write_table(table, parts)
    figures: dict[str, float] = {}
    for own, *others in (part.scores for part in parts):
        for name, result in own.items():
            figures |= _figures(name, result, intervals or bool(others))
            for other in others:
                figures[f"{name}_against"] = other[name].value
                figures |= _figures(f"{name}_difference", result - other[name], True)
    return figures


def _figures(name: str, result: Score, interval: bool) -> dict[str, float]:
    if not interval:
        return {name: result.value}
    low, high = result.interval()
    return {name: result.value, f"{name}_low": low, f"{name}_high": high}


def _placed(
    found: Sequence[Sequence[Result]], pictures: Sequence[Example]
) -> tuple[list[int], list[list[Result]]]:
    """The scored pictures' places, and each file's results. Their own order changes nothing."""
    placed = [place_results(own, pictures) for own in found]
    if alone := sorted(placed[0].keys() ^ placed[-1].keys()):
        raise UserError(
            f"Only one of the two sets of results has {pictures[alone[0]].id} ({len(alone)} such "
            "pictures in all). --against compares picture by picture: keep those that both have."
        )
    return list(placed[0]), [list(own.values()) for own in placed]


def _against_objects(
    found: Sequence[Sequence[Result]], objects: Path, synonyms: Path, references: Dataset | None
) -> _Scored:
    """As in the paper, an object that a reference names is there too, labelled or not."""
    instances = read_instances(objects)
    words = ObjectWords(synonyms, instances.classes)
    places, placed = _placed(found, instances.photos)
    if unscored := len(instances.photos) - len(places):
        known = len(instances.photos)
        log.warning("%d of %d pictures in %s have no result.", unscored, known, objects)
    told = {}
    if references is not None:
        log.warning("Objects that the references name count as present.")
        theirs = place_results(found[0], references.examples)
        told = {result: references.examples[at].texts for at, result in theirs.items()}
    pairs = zip(places, placed[0], strict=True)
    present = [words.classes(*instances.present[at], *told.get(r, ())) for at, r in pairs]
    invented, by_class = [], defaultdict(list)
    for result, true in zip(placed[0], present, strict=True):
        invented.append(sorted(words.classes(result.text) - true))
        for name in invented[-1]:
            by_class[name].append(result.id)
    labelled = words.classes(*instances.classes)
    for name, ids in sorted(by_class.items(), key=lambda item: -len(item[1])):
        more = f", and {len(ids) - _SKIPS_SHOWN} more" * (len(ids) > _SKIPS_SHOWN)
        unlabelled = f" ({objects.name} has no such category)" * (name not in labelled)
        shown = ", ".join(ids[:_SKIPS_SHOWN])
        log.warning("Invented: %s%s, in %s%s.", name, unlabelled, shown, more)
    scores = [object_scores([result.text for result in own], present, words) for own in placed]
    return _Scored(placed, scores, {"invented": list(map(", ".join, invented))})


def _against_references(found: Sequence[Sequence[Result]], dataset: Dataset) -> _Scored:
    places, placed = _placed(found, dataset.examples)
    examples, texts = [dataset.examples[at] for at in places], [r.text for r in placed[0]]
    for fault in dataset.skipped[:_SKIPS_SHOWN]:
        log.warning("Skipped %s: %s.", fault.where, fault.why)
    if len(dataset.skipped) > _SKIPS_SHOWN:
        log.warning("Skipped %d entries of the references in all.", len(dataset.skipped))
    if unscored := len(dataset.examples) - len(places):
        known = len(dataset.examples)
        log.warning("%d of %d pictures in the references have no result.", unscored, known)
    if len(places) == 1:
        log.warning("CIDEr weighs words by how few pictures have them, so one picture scores 0.")
    long_texts = 2 * sum(len(split_sentences(text)) > 1 for text in texts) > len(texts)
    if dataset.drawn:
        log.warning("Scored against the scenes' %s.", "paragraphs" if long_texts else "captions")
    wanted, scores = [(e.paragraphs if long_texts else e.captions) or e.texts for e in examples], []
    for own, name in zip(placed, ("The results", "The results of --against"), strict=False):
        texts = [result.text for result in own]
        scores.append(overlap_scores(texts, wanted) | {"IC": instance_coverage(texts, wanted)})
        _explain_lengths(name, texts, wanted)
    return _Scored(placed, scores, {"references": list(map(" | ".join, wanted))})


def _table_path(typed: str | Path, *inputs: object) -> Path:
    """It replaces only a table of its own kind, and not one that is being read."""
    path, header = Path(typed).expanduser(), ",".join(_ROW_BEGINS).encode("utf-8-sig")
    if path.is_dir() or path.exists() and path.stat().st_size:
        read = [Path(own).expanduser().resolve() for own in inputs if isinstance(own, str | Path)]
        ours = path.is_file() and path.read_bytes().startswith((header + b",Bleu", header + b",CH"))
        if path.resolve() in read or not ours:
            raise UserError(f"--per-image would replace {path}. Give a new name.")
    return path


def _write_table(path: Path, parts: Sequence[_Scored]) -> None:
    """A row for each picture, the worst first."""
    rows: dict[Result, dict[str, Any]] = {
        own: dict(zip(_ROW_BEGINS, (own.id, own.text, own.name), strict=True))
        for own in parts[0].results[0]
    }
    for part in parts:
        columns: dict[str, Any] = {
            name + ending: result.by_picture().round(6).tolist()
            for scores, ending in zip(part.scores, ("", "_against"), strict=False)
            for name, result in scores.items()
        }
        columns |= part.said
        for others in part.results[1:]:
            columns["caption_against"] = [result.text for result in others]
        for number, result in enumerate(part.results[0]):
            rows[result] |= {name: values[number] for name, values in columns.items()}
    ordered = sorted(rows.values(), key=lambda row: (row.get("CIDEr", 0), -row.get("CHAIR_i", 0)))
    with atomic(path) as scratch, scratch.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([ordered[0], *(map(as_cell, row.values()) for row in ordered)])


def _explain_lengths(name: str, texts: Sequence[str], references: References) -> None:
    """Between paragraphs and captions, the scores measure length. Says so, and what is fair."""
    ours = fmean(len(split_words(text)) for text in texts)
    theirs = fmean(fmean(len(split_words(text)) for text in own) for own in references)
    if abs(ours - theirs) < CIDER_SIGMA or max(ours, theirs) < 2 * min(ours, theirs):
        return
    penalty = math.exp(-((ours - theirs) ** 2) / (2 * CIDER_SIGMA**2))
    firsts = [_first_sentence(text) for text in texts]
    wanted = [list(map(_first_sentence, own)) for own in references]
    log.warning(
        "%s have %.0f words on average, and the references %.0f. CIDEr's length penalty "
        "multiplies the score by %.1g for such a gap, and BLEU and ROUGE-L fall too, whatever the "
        "texts say. Score paragraphs against paragraphs, and captions against captions. "
        "With only the first sentence of each text, CIDEr is %.4f.",
        name, ours, theirs, penalty, cider(firsts, wanted).value,
    )  # fmt: skip


def _first_sentence(text: str) -> str:
    return "".join(split_sentences(text)[:1])
