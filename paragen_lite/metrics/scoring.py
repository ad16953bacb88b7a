"""All the scores together: for texts, for several sentences a picture, and for a results file."""

import logging
import re
from collections.abc import Container, Sequence
from pathlib import Path

from paragen_lite.data.files import entry_field, picture_id, read_json
from paragen_lite.data.layouts import MAX_TEXT_CHARACTERS
from paragen_lite.data.readers import read_dataset
from paragen_lite.data.records import Example
from paragen_lite.data.scenes import Scene
from paragen_lite.errors import UserError
from paragen_lite.metrics.coverage import instance_coverage, repetition_scores
from paragen_lite.metrics.facts import fact_scores
from paragen_lite.metrics.intervals import Score, average
from paragen_lite.metrics.overlap import References, overlap_scores
from paragen_lite.text import split_sentences

COUNTS = ("distinct_sentences", "words")  # not shares, so tables do not multiply them by 100
_COCO_STEM = re.compile(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})", re.IGNORECASE)

log = logging.getLogger(__name__)


def score_paragraphs(
    texts: Sequence[str], examples: Sequence[Example], check_facts: bool = True
) -> dict[str, Score]:
    """One text a picture, against the paragraphs, or the captions where there are none."""
    references = [example.paragraphs or example.captions for example in examples]
    overlap = overlap_scores(texts, references, keep=True)
    return overlap | content_scores(texts, references, examples, check_facts)


def score_sentences(
    written: Sequence[Sequence[str]], examples: Sequence[Example], counts: Sequence[int]
) -> dict[str, Score]:
    """The first `counts` sentences of each picture, against single sentences (TOMS Table 1).

    The k-th sentences of all pictures are one ordinary run, and the runs are averaged. A picture
    whose count is lower is left out of that run. The other scores take its sentences together.
    """
    references = [example.sentences for example in examples]
    places = range(max(counts))
    runs = [overlap_scores([own[k] for own in written], references, keep=True) for k in places]
    taking_part = [[k < count for count in counts] for k in places]
    overlap = {name: average([run[name] for run in runs], taking_part) for name in runs[0]}
    texts = [" ".join(sentences[:count]) for sentences, count in zip(written, counts, strict=True)]
    return overlap | content_scores(texts, references, examples)


def content_scores(
    texts: Sequence[str],
    references: References,
    examples: Sequence[Example],
    check_facts: bool = True,
) -> dict[str, Score]:
    scores = {"IC": instance_coverage(texts, references)} | repetition_scores(texts)
    if check_facts and all(isinstance(example.source, Scene) for example in examples):
        scores |= fact_scores(texts, [example.scene for example in examples])
    return scores


def score(results: str | Path, references: str | Path) -> dict[str, float]:
    """Score a COCO results file against any data set. Gives pycocoevalcap's scores, and IC."""
    dataset = read_dataset(references, need_photos=False)
    known = {example.id for example in dataset.examples}
    written = _read_results(Path(results).expanduser(), known)
    if unknown := [key for key in written if key not in known]:
        raise UserError(
            f"{results}: {len(unknown)} of {len(written)} ids, the first being {unknown[0]}, have "
            f"no reference in {references}. Remove them, or give the references that hold them."
        )
    for fault in dataset.skipped:
        log.warning("Skipped %s: %s.", fault.where, fault.why)
    if len(known) > len(written):
        unscored = len(known) - len(written)
        log.warning("%d of %d pictures in the references have no result.", unscored, len(known))
    if len(written) == 1:
        log.warning("CIDEr weighs words by how few pictures have them, so one picture scores 0.")
    # The references' order, so that the order of the results changes nothing.
    examples = [example for example in dataset.examples if example.id in written]
    texts = [written[example.id] for example in examples]
    long_texts = 2 * sum(len(split_sentences(text)) > 1 for text in texts) > len(texts)
    if dataset.drawn:
        log.warning("Scored against the scenes' %s.", "paragraphs" if long_texts else "captions")
    wanted = [(e.paragraphs if long_texts else e.captions) or e.texts for e in examples]
    scores = overlap_scores(texts, wanted) | {"IC": instance_coverage(texts, wanted)}
    return {name: result.value for name, result in scores.items()}


def _read_results(path: Path, known: Container[str]) -> dict[str, str]:
    entries = read_json(path)
    if not isinstance(entries, list) or not entries:
        raise UserError(f'{path} holds no results. Write [{{"image_id": 1, "caption": "..."}}].')
    written: dict[str, str] = {}
    for number, entry in enumerate(entries, 1):
        where = f"{path}, entry {number}"
        key = picture_id(str(entry_field(entry, "image_id", (int, str), where)).strip())
        stem = _COCO_STEM.fullmatch(key)  # `describe` names a photo by its file
        if key not in known and stem and (number_in_name := str(int(stem[1]))) in known:
            key = number_in_name
        if key in written:
            raise UserError(f"{where}: the id {key} comes twice. Keep one result for each picture.")
        written[key] = entry_field(entry, "caption", str, where)
        if len(written[key]) > MAX_TEXT_CHARACTERS:
            raise UserError(f"{where} is over {MAX_TEXT_CHARACTERS:,} characters. Shorten it.")
    return written
