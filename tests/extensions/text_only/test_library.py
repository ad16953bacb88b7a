from dataclasses import replace

import pytest
import torch
from torch.nn.functional import normalize

from paragen_lite import UserError, load_captioner, train
from paragen_lite.data.readers import load_for_profile
from paragen_lite.experiments import pairs, rtt_tables, tables
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.extensions.text_only.library import StandInConfig
from paragen_lite.regions.phrases import noun_phrases
from paragen_lite.text import split_sentences


@pytest.fixture(scope="module")
def inputs():
    return read_inputs(load_for_profile("scenes", "smoke"), "smoke")


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    monkeypatch.setattr("paragen_lite.experiments.runner.cpu_count", lambda: 1)


def test_a_paragraphs_own_text_sentences_and_phrases_stand_in(inputs):
    library = pairs.library(inputs)
    number = library.sampled[0][0]
    whole = replace(library.stand_ins, alike=[[]] * 48, config=StandInConfig(0.0, 1.0, 0))
    own = split_sentences(library.texts[number])
    sentences = [sentence for of, sentence in library.sampled if of == number]
    phrases = {p for s in own for p in noun_phrases(s)} & set(library.bank.phrases)
    assert phrases and set(sentences) <= set(own)
    kinds = [library.texts[number]], sentences, list(phrases)
    others = library.wholes[library.learned], library.sentences, library.bank.embeddings
    expected = torch.cat(
        [
            normalize(normalize(library.extractor.embed_phrases(texts)) - theirs.mean(0))
            for texts, theirs in zip(kinds, others, strict=True)
        ]
    )
    found = whole.gather([whole.key(number, 0)], regions=50).features[0].float()
    likeness = found @ expected.T
    assert len(found) == len(expected) and likeness[0, 0] > 0.9 and likeness.amax(0).min() > 0.9


def test_a_view_is_the_same_in_any_batch_and_has_the_noise_that_was_asked_for(inputs):
    stand_ins = pairs.library(inputs).stand_ins
    alone, batch = stand_ins.gather(["3 1"], 8), stand_ins.gather(["3 0", "3 1"], 8)
    assert torch.equal(alone.features[0], batch.features[1])
    assert stand_ins.rows("3 0", 8) != stand_ins.rows("3 1", 8)
    quiet = replace(stand_ins, config=replace(stand_ins.config, noise=0.0))
    noise = alone.features[0].float() - quiet.gather(["3 1"], 8).features[0]
    assert float(noise.norm(dim=1).mean()) == pytest.approx(stand_ins.config.noise, rel=0.1)


def test_nothing_is_learned_from_a_held_out_paragraph(inputs):
    library = pairs.library(inputs)
    texts = [
        f"Zebra {n} naps. " * len(library.paragraphs[n]) if n in library.held_out else text
        for n, text in enumerate(library.texts)
    ]
    runs = library.run(0), replace(library, texts=texts).run(0)
    ours, theirs = (run.data for run in runs)
    assert ours.validation.references != theirs.validation.references
    assert runs[0].config == runs[1].config and ours.pairs == theirs.pairs
    keys = [pair.picture for pair in ours.pairs]
    given = ([data.buffers, data.store.gather(keys, 14).features] for data in (ours, theirs))
    torch.testing.assert_close(*given, atol=2e-3, rtol=0)


def test_the_baseline_gives_the_paragraph_that_a_picture_is_most_like(inputs, monkeypatch):
    library = pairs.library(inputs)
    monkeypatch.setattr(inputs.regions, "whole_pictures", lambda _: 3 * library.wholes[[7, 2]])
    assert library.nearest(inputs.regions, []) == [library.paragraphs[n] for n in (7, 2)]


def test_it_trains_without_a_picture_and_then_describes_pictures(inputs, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("paragen_lite.regions.extraction.fill_store", None)
        trained = train("rtt-gan", "scenes", tmp_path / "m", profile="smoke", setting="Text only")
    assert [stage["stage"] for stage in trained.about["stages"]][:2] == ["stand-ins", "Text only"]
    test = inputs.split("test")
    rows = rtt_tables.unpaired(inputs, "test")
    table = tables.build_table(rows, tables.train_rows(inputs, rows, [0]))
    assert load_captioner(tmp_path / "m").write(inputs.regions, test) == table.texts["Text only", 0]
    scored = {name for name, _ in table.scores}
    assert scored == {"Nearest paragraph", "Semi", "Semi + blocking", "Text only"}


def test_mistakes_are_named(tmp_path):
    (tmp_path / "few.txt").write_text("A cat sits. It is red.\n" * 7)
    for options, cause in [
        ({"corpus": tmp_path / "few.txt"}, "needs 8 paragraphs or more, and has 7"),
        ({"captions": "scenes"}, "Leave out --captions"),
        ({"self_critical": True}, "Leave out --self-critical"),
    ]:
        with pytest.raises(UserError, match=cause):
            train(
                "rtt-gan", "scenes", tmp_path / "m", profile="smoke", setting="text-only", **options
            )
