"""Paragraphs about videos, in the layout of TACoS, ActivityNet Captions and YouCook2."""

from collections.abc import Iterator, Sequence
from typing import Any

from paragen_lite.data.files import entry_field
from paragen_lite.errors import UserError


def has_timed_sentences(content: dict[str, Any]) -> bool:
    return any(isinstance(entry, dict) and "sentences" in entry for entry in content.values())


def video_paragraphs(file: str, content: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Each description of each video: its place in the file, the video's name, and its text."""
    for name, entry in content.items():
        where = f"{file}, video {name}"
        sentences = entry_field(entry, "sentences", list, where)
        if not all(isinstance(sentence, str) for sentence in sentences):
            raise UserError(f'{where}: one of its "sentences" is no text. Mend it.')
        starts = [0]
        if "num_frames" in entry:  # TACoS
            starts += _restarts(_spans(entry, len(sentences), where))
        for start, end in zip(starts, [*starts[1:], len(sentences)], strict=True):
            yield where, name, _paragraph(sentences[start:end])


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
