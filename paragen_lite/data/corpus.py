"""A corpus: paragraphs that are read without their pictures."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from paragen_lite.data.columns import MAX_TEXT_CHARACTERS, Columns, Row
from paragen_lite.data.files import read_text
from paragen_lite.data.folders import read_source
from paragen_lite.data.names import stem
from paragen_lite.data.readers import assemble
from paragen_lite.data.records import Dataset, Example
from paragen_lite.errors import UserError
from paragen_lite.text import split_sentences, split_words


@dataclass(frozen=True)
class Corpus:
    name: str
    examples: tuple[Example, ...]  # one paragraph each, and no picture
    pairs: Dataset | None = None  # its own photos to score on, whose paragraphs were kept out
    notes: tuple[str, ...] = ()

    def without(self, scored: Dataset) -> "Corpus":
        """No paragraph of a validation or test picture, found by its id or by its words."""
        held = [example for example in scored.examples if example.split != "train"]
        ids = {name for e in held for name in (e.id, stem(e.name)) if name}
        texts = {tuple(split_words(text)) for example in held for text in example.paragraphs}
        kept = tuple(
            e
            for e in self.examples
            if e.id not in ids and tuple(split_words(e.paragraphs[0])) not in texts
        )
        if not kept:
            raise UserError(
                f"Every paragraph of {self.name} is of a picture being scored. Add some."
            )
        lost = len(self.examples) - len(kept)
        note = f"{self.name}: left out {lost} paragraphs of pictures that are scored."
        return replace(self, examples=kept, notes=(*self.notes, *[note] * bool(lost)))


def read_corpus(source: str | Path) -> Corpus:
    """A text file with a paragraph a line, a table with a text column, or a data set."""
    path = Path(source).expanduser()
    plain_text = path.suffix.lower() in ("", ".txt", ".text", ".md") and not path.is_dir()
    if not path.exists() or (plain_text and path.name.lower() != "captions.txt"):
        return _paragraphs(path, path.resolve().stem, _lines(path))
    read = read_source(path, Columns(needed=("text",)))
    rows = [row for row in read.rows if not row.fault]
    if read.read[0].suffix.lower() == ".json":  # a picture's paragraphs may lie apart in these
        first = {row.picture: at for at, row in reversed(list(enumerate(rows)))}
        rows.sort(key=lambda row: first[row.picture])
    corpus = _paragraphs(path, path.resolve().stem, rows)
    if not any(row.picture for row in rows):
        return corpus
    pictured = assemble(read, need_photos=True)
    scored = [e for e in pictured.examples if e.split == "test"]
    scored = scored or [e for e in pictured.examples if e.split == "val"]
    pairs = Dataset(pictured.name, tuple(scored)) if scored else None
    return replace(corpus, name=pictured.name, pairs=pairs).without(pictured)


def _lines(file: Path) -> list[Row]:
    lines = enumerate(read_text(file).split("\n"), 1)
    rows = [Row(f"{file}, line {n}", "", line.strip(), None) for n, line in lines if line.strip()]
    broken = [a for a, b in pairwise(rows) if a.text[-1] not in ".!?" and b.text[0].islower()]
    if 3 * len(broken) > len(rows):
        raise UserError(
            f"{broken[0].where} ends in mid-sentence, as many do. "
            "Put each paragraph on one line, and end it with a full stop."
        )
    return rows


def _paragraphs(file: Path, name: str, rows: list[Row]) -> Corpus:
    for row in rows:
        if len(row.text) > MAX_TEXT_CHARACTERS:
            raise UserError(f"{row.where} is over {MAX_TEXT_CHARACTERS:,} characters. Split it up.")
    kept = [row for row in rows if len(split_sentences(row.text)) > 1]
    if 2 * len(kept) <= len(rows):
        raise UserError(
            f"{file}: only {len(kept)} of {len(rows)} texts have two sentences or more. "
            "A corpus holds whole paragraphs, one to a line or row."
        )
    examples = (Example(r.id or stem(r.picture), "train", None, (), (r.text,)) for r in kept)
    note = f"{name}: left out {len(rows) - len(kept)} texts of fewer than two sentences."
    return Corpus(name, tuple(examples), notes=(note,) if len(kept) < len(rows) else ())
