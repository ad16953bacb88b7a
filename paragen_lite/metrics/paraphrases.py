"""The part of METEOR's table of paraphrases that some texts can match.

The jar takes ten seconds to load all five million entries, and a few texts need a few hundred.
An entry is three lines: a probability, a phrase and its paraphrase. They are sorted by phrase.
"""

import gzip
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path

from paragen_lite.errors import UserError

_LONGEST_PHRASE = 7  # in words
_BLOCK = 2**15  # bytes; most blocks are passed over without being split into lines


def entries_for(texts: Iterable[str], table: Path) -> Iterator[bytes]:
    """The entries whose two phrases both occur in these normalised texts, in the table's order."""
    phrases = {phrase for text in texts for phrase in _phrases(text)}
    in_order = sorted(phrases)
    for block in _blocks(table):
        first, last = block.split(b"\n", 2)[1], block.rsplit(b"\n", 3)[1]
        if bisect_left(in_order, first) < bisect_right(in_order, last):
            lines = block.splitlines()
            for entry in zip(lines[::3], lines[1::3], lines[2::3], strict=True):
                if entry[1] in phrases and entry[2] in phrases:
                    yield b"%s\n%s\n%s\n" % entry


def _phrases(text: str) -> Iterator[bytes]:
    words = text.lower().encode().split()
    for start in range(len(words)):
        for length in range(1, _LONGEST_PHRASE + 1):
            yield b" ".join(words[start : start + length])


def _blocks(table: Path) -> Iterator[bytes]:
    """The table in pieces that end where an entry does."""
    try:
        with gzip.open(table) as file:
            while block := file.read(_BLOCK) + file.readline():
                missing = -block.count(b"\n") % 3
                yield block + b"".join(file.readline() for _ in range(missing))
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"METEOR cannot read {table} ({error}). Reinstall pycocoevalcap.") from None
