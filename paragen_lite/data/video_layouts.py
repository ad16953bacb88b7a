"""Sentences with their times: TACoS, and the layout of ActivityNet Captions and YouCook2."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from paragen_lite.data.files import entry_field, read_json
from paragen_lite.data.rows import Row
from paragen_lite.errors import UserError

_SPLIT_WORDS = {"train": "train", "val": "val", "val_1": "val", "val_2": "val", "test": "test"}


def has_timed_sentences(content: object) -> bool:
    entries = content.values() if isinstance(content, dict) else ()
    return any(isinstance(entry, dict) and "sentences" in entry for entry in entries)


def video_folder_rows(train: Path) -> Iterator[Row]:
    """`train.json` and its like beside it, each in the split that it is named for."""
    files = {path.name.lower(): path for path in train.parent.iterdir()}
    prefix = train.name.lower().removesuffix("train.json")
    for word, split in _SPLIT_WORDS.items():
        if path := files.get(f"{prefix}{word}.json"):
            yield from video_rows(path, read_json(path), split)


def video_rows(path: Path, content: Any, split: str | None = None) -> Iterator[Row]:
    """A row for each description of each video."""
    if not has_timed_sentences(content):
        raise UserError(
            f'{path} is in no known layout. Give an object with "timestamps" and "sentences" '
            "under each video's name, or name the annotation file itself."
        )
    for name, entry in content.items():
        where = f"{path}, video {name}"
        sentences = entry_field(entry, "sentences", list, where)
        if not all(isinstance(sentence, str) for sentence in sentences):
            raise UserError(f'{where}: one of its "sentences" is no text. Mend it.')
        starts = [0]
        if "num_frames" in entry:  # TACoS
            starts += _restarts(_spans(entry, len(sentences), where))
        for start, end in zip(starts, [*starts[1:], len(sentences)], strict=True):
            yield Row(where, name.strip(), _paragraph(sentences[start:end]), split, video=True)


def _spans(entry: dict[str, Any], count: int, where: str) -> list[list[float]]:
    spans = entry_field(entry, "timestamps", list, where)
    pairs = [span for span in spans if isinstance(span, list) and len(span) == 2]
    timed = [pair for pair in pairs if all(isinstance(time, int | float) for time in pair)]
    if not len(spans) == len(timed) == count:
        raise UserError(
            f'{where} has {count} sentences, but {len(timed)} of its {len(spans)} "timestamps" '
            "are a start and an end. Give each sentence one pair of numbers."
        )
    return timed


def _restarts(spans: Sequence[list[float]]) -> list[int]:
    """Where the next person begins: back at the first action, or over half of the video back.

    One person's sentences step back too, by up to a third of the video.
    """
    if not spans:
        return []
    first, last = min(start for start, _ in spans), max(end for _, end in spans)
    return [
        at
        for at, (before, now) in enumerate(zip(spans, spans[1:], strict=False), 1)
        if (now[0] == first and now < before) or before[0] - now[0] > (last - first) / 2
    ]


def _paragraph(sentences: Sequence[str]) -> str:
    """YouCook2, and some people in TACoS, write no full stops."""
    kept = [sentence.strip() for sentence in sentences if sentence.strip()]
    return " ".join(s if s.rstrip("\"”'’)").endswith((".", "!", "?")) else f"{s}." for s in kept)
