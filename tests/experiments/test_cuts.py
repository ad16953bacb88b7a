"""What the user is told that training cuts is what the batches lack."""

from dataclasses import replace

import pytest
import torch

from paragen_lite.course.loaders import CaptionData, ParagraphData
from paragen_lite.data.corpus import Corpus
from paragen_lite.data.records import Example
from paragen_lite.experiments import variants as v
from paragen_lite.experiments.cuts import report_cuts
from paragen_lite.experiments.inputs import Inputs
from paragen_lite.text import UNKNOWN, split_words
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.runs import Supervised

LONG = "A red kite" + " flies" * 37 + "."  # 40 words
PARAGRAPH = " ".join([LONG, *["A red kite flies."] * 7])  # 68 words in 8 sentences


def with_texts(inputs, caption=LONG, paragraph=PARAGRAPH):
    """Two training pictures have these texts, and the other 46 have four words."""
    short, examples = "A red kite flies.", []
    for number, example in enumerate(inputs.dataset.examples):
        own = (caption, paragraph) if number < 2 else (short, short)
        # Each text is a string of its own, as when it is read from a file.
        own = [(" ".join(text.split(" ")),) for text in own]
        examples.append(replace(example, captions=own[0], paragraphs=own[1]))
    dataset = replace(inputs.dataset, examples=tuple(examples))
    return Inputs(dataset, "smoke", given_captions=dataset)


def said(caplog):
    return [record.message for record in caplog.records if record.name.endswith(".cuts")]


@pytest.fixture
def told(caplog, monkeypatch):
    """Plans these models, trains none, and returns what the user was told."""
    monkeypatch.setattr(v, "train_runs", lambda runs, *_: runs)
    monkeypatch.setattr(v, "_written_by", lambda *_: [])

    def plan(inputs, *variants):
        v.train_variants(inputs, [(variant, seed) for variant in variants for seed in (0, 1)])
        return said(caplog)

    return plan


def test_cuts_are_told_once_for_all_stages_seeds_and_tables(smoke_scenes, told):
    inputs = with_texts(smoke_scenes)
    told(inputs, v.FULLY, v.IMAGE_FLAT, v.FULLY_BOTH)
    assert told(inputs, v.FULLY_NO_CRITICS) == [
        "Training cuts 36 of the 320 words of the training paragraphs (11.2%). Of 62 sentences: "
        "2 cut after 30 words; 4 left out, as a paragraph keeps its first 6."
    ]


def test_nothing_is_said_where_nothing_is_cut(smoke_scenes, told):
    assert told(replace(smoke_scenes), v.TOMS, v.FULLY) == []


@pytest.mark.parametrize("most", [None, 2, 9])
@pytest.mark.parametrize("variant", [v.FULLY_NO_CRITICS, v.SEMI_NO_CRITICS, v.NIC])
def test_the_words_that_are_told_of_are_missing_from_the_batches(
    smoke_scenes, caplog, variant, most
):
    inputs = with_texts(smoke_scenes)
    run = variant.run(inputs, 0).stages[0]
    if most and variant is not v.NIC:
        run = replace(run, writing=replace(run.writing, most_sentences=most))
    report_cuts(inputs, [run])
    batch = Supervised(run, None, Hardware())[torch.arange(len(run.data.pairs)), 0]
    words = sum(len(split_words(s)) for pair in run.data.pairs for s in pair.sentences)
    (message,) = said(caplog)
    assert f"cuts {words - (batch.paragraphs >= UNKNOWN).sum()} of the {words} words" in message


@pytest.mark.parametrize("variant", [v.SEMI_AND_FULLY, v.TEXT_ONLY])
def test_the_corpus_is_counted_once_however_often_it_is_used(smoke_scenes, told, variant):
    examples = tuple(Example(str(n), "train", None, (), (f"{PARAGRAPH} {n}.",)) for n in range(50))
    inputs = replace(smoke_scenes, corpus=Corpus("corpus", examples))
    learned = 45 if variant is v.TEXT_ONLY else 50  # Text only validates on the others
    assert f"cuts {19 * learned} of the {69 * learned:,} words of the corpus" in "".join(
        told(inputs, variant)
    )


def test_the_lessons_loaders_tell_too(smoke_scenes, caplog):
    inputs = with_texts(smoke_scenes)
    CaptionData(inputs), ParagraphData(inputs)
    assert [message.split(" (")[0] for message in said(caplog)] == [
        "Training cuts 20 of the 264 words of the training sentences",
        "Training cuts 36 of the 320 words of the training paragraphs",
    ]


def test_thai_without_spaces_is_pointed_out(smoke_scenes, told):
    (message,) = told(with_texts(smoke_scenes, caption="สุนัขวิ่งอยู่บนสนามหญ้า"), v.NIC)
    assert "Put spaces between the words" in message
