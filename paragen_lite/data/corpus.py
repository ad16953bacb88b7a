"""A corpus: paragraphs that are read without their pictures."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from paragen_lite.data.files import picture_id, read_text
from paragen_lite.data.layouts import MAX_TEXT_CHARACTERS, Row, json_line_rows, table_rows
from paragen_lite.data.readers import annotation_file, read_dataset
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
        ids = {example.id for example in held}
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
    file = annotation_file(path) if path.is_dir() else path
    if file.suffix.lower() in (".csv", ".tsv") or file.name.lower() == "captions.txt":
        rows = list(table_rows(file, needed=["text"]))
    elif file.suffix.lower() == ".jsonl":
        rows = list(json_line_rows(file, needed=["text"]))
    elif file.suffix.lower() == ".json" or ".token" in file.name.lower():
        examples = read_dataset(path, need_photos=False).examples
        rows = [Row(f"{file}, {e.id}", e.id, text, None) for e in examples for text in e.texts]
    else:
        rows = _lines(file)
    corpus = _paragraphs(file, path.resolve().stem, rows)
    if not any(row.picture for row in rows):
        return corpus
    pictured = read_dataset(path)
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
    examples = (Example(picture_id(row.picture), "train", None, (), (row.text,)) for row in kept)
    note = f"{name}: left out {len(rows) - len(kept)} texts of fewer than two sentences."
    return Corpus(name, tuple(examples), notes=(note,) if len(kept) < len(rows) else ())
