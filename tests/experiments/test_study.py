from dataclasses import replace
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from paragen_lite.captioners.base import Captioner
from paragen_lite.captioners.paragraphs import ParagraphCaptioner
from paragen_lite.captioners.sentences import SentenceCaptioner
from paragen_lite.data.readers import clips_for_profile, load_for_profile
from paragen_lite.experiments import profiles, rtt_tables, tuning
from paragen_lite.experiments import variants as v
from paragen_lite.experiments.baselines import best_count, fill_template
from paragen_lite.experiments.claims import (
    CLAIMS,
    TABLES,
    claims_table,
    named_tables,
    study_rows,
    train_study,
)
from paragen_lite.experiments.inputs import Inputs
from paragen_lite.experiments.tables import build_table, long_table
from paragen_lite.experiments.toms_tables import topic_groups
from paragen_lite.metrics.cider import cider_of_paragraphs
from paragen_lite.training.loop import Trainer
from paragen_lite.training.runs import Validation


class Study(NamedTuple):
    inputs: Inputs
    models: dict
    tables: dict


def run_study(inputs):
    rows = study_rows(inputs)
    models = train_study(inputs, rows, [0])
    return Study(
        inputs, models, {name: build_table(own, models).scores for name, own in rows.items()}
    )


@pytest.fixture(scope="module", autouse=True)
def _in_this_process_and_without_java():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("paragen_lite.experiments.runner.cpu_count", lambda: 1)
        patch.setattr("paragen_lite.metrics.java.java_works", lambda: False)
        patch.setattr(
            "paragen_lite.metrics.java.tokenize", lambda texts: [t.lower() for t in texts]
        )
        yield


@pytest.fixture(scope="module")
def scenes():
    return load_for_profile("scenes", "smoke")


@pytest.fixture(scope="module")
def study(scenes):
    return run_study(Inputs(scenes, "smoke"))


@pytest.fixture
def change_profile(monkeypatch):
    def change(**stages):
        monkeypatch.setattr(profiles, "_RTT_SMOKE", replace(profiles._RTT_SMOKE, **stages))

    return change


def test_scenes_fill_every_table_and_test_every_claim(study):
    assert len(claims_table(study.tables)) == len(CLAIMS)
    table1 = study.tables["rtt_table1"]
    assert {"Template", "Sentence-Concat", "Second reference"} <= {name for name, _ in table1}
    assert "truth" in set(table1["Semi", 0]) - set(table1["Template", 0])
    quoted, own = study.tables["toms_table2"]["RTT-GAN", 0], table1[v.SEMI_AND_FULLY_PAPER.name, 0]
    assert long_table({("", 0): quoted}).equals(long_table({("", 0): own}))


def test_each_variant_lacks_what_its_name_says(study):
    by_name = {variant.name: model for (variant, _), model in study.models.items()}
    assert set(by_name["Semi, no sentence critic"].critics) == {"topic"}
    assert set(by_name["Semi, no topic-transition critic"].critics) == {"sentence"}
    whole = by_name["Fully, paper's recipe"].config.generator
    no_phrases = by_name["Fully, paper's recipe, no phrase attention"]
    assert no_phrases.config.generator == replace(whole, phrase_attention=False)
    assert not hasattr(no_phrases.generator.word_rnn, "attention")
    assert not hasattr(
        by_name["Fully, paper's recipe, no attention"].generator.planner, "attention"
    )
    assert by_name["Fully, paper's recipe, 10 regions"].config.generator == replace(
        whole, regions=2
    )
    named = rtt_tables.with_true_counts(long_table(study.tables["rtt_table2"]), drawn=True)
    assert "Fully, paper's recipe, 10 regions (2 on scenes)" in set(named["model"])


def test_a_papers_claim_rests_on_models_with_nothing_of_ours(study):
    rows = study_rows(study.inputs)
    for claim in CLAIMS:
        ours = rtt_tables.what_is_ours(rows[claim.table], study.models)
        parts = {*ours[claim.better].split(", "), *ours[claim.worse].split(", ")}
        assert (not parts <= {"nothing", "blocking"}) == claim.ours, claim.name  # smoke blocks
    ours = rtt_tables.what_is_ours(rows["rtt_table1"], study.models)
    assert (ours["Semi"], ours["Semi, paper's recipe"]) == ("generator, recipe", "nothing")


def test_a_model_takes_the_best_settings_of_its_search(scenes, monkeypatch, tmp_path):
    trials = "pictures,model,rate,width,length_power,CIDEr\nscenes,Both attentions,1,1,0,9.0\n"
    trials += "scenes,Both attentions,2,4,1.5,10.0\nphotos,Both attentions,3,1,0,99.0\n"
    (tmp_path / "search.csv").write_text(trials)
    monkeypatch.setattr(tuning, "TRIALS", tmp_path / "search.csv")
    monkeypatch.setattr(v, "best_tuning", tuning.best_tuning.__wrapped__)
    inputs, given = SimpleNamespace(profile="lite", dataset=scenes), []
    for variant in (v.FULLY_PAPER, v.SEMI_AND_FULLY_PAPER, v.IMAGE_FLAT):
        replace(variant, plan=lambda *_, tuning, **__: given.append(tuning) or v.NIC).run(inputs, 0)
    assert given == [tuning.Tuning(2, 4, 1.5)] * 2 + [tuning.UNTUNED]
    plain = v.FULLY_PAPER.run(Inputs(scenes, "smoke"), 0).stages[0]
    tuned = v.FULLY_PAPER.run(Inputs(scenes, "smoke"), 0, tuning=given[0]).stages[0]
    assert tuned.training.learning_rate == 2 * plain.training.learning_rate
    assert tuned.config.generator.region == 4 * plain.config.generator.region
    assert tuned.writing.beam.length_power == 1.5


def test_semi_and_fully_takes_no_more_steps_than_fully(scenes, change_profile):
    whole_epochs = replace(profiles._RTT_SMOKE.adversarial, epochs=1, batch_size=24, batches=None)
    change_profile(paragraphs=whole_epochs, adversarial=whole_epochs)
    variants = [v.IMAGE_FLAT, v.FULLY_NO_CRITICS, v.FULLY, v.SEMI_AND_FULLY]
    models = v.train_variants(Inputs(scenes, "smoke"), [(variant, 0) for variant in variants])
    assert rtt_tables.budget_table(models).to_numpy().tolist() == [[2, 2]] * 4
    assert models[v.SEMI_AND_FULLY, 0].about["stages"][0]["pairs"] == 56  # three batches' worth


def test_toms_writes_paragraphs_on_the_generators_budget(scenes, change_profile):
    first = replace(profiles._RTT_SMOKE.paragraphs, epochs=3, batch_size=12, batches=None)
    change_profile(paragraphs=first, adversarial=replace(first, epochs=4, batch_size=4, batches=2))
    (run,) = v.TOMS_PARAGRAPHS.run(Inputs(scenes, "smoke"), seed=0).stages
    steps = run.training.epochs * run.training.batches_an_epoch(len(run.data.pairs))
    assert steps == pytest.approx(3 * 4 + 4 * 2, abs=2)
    assert run.training.batch_size == round(len(run.data.pairs) / 4)


def test_a_second_study_trains_and_writes_nothing(study, monkeypatch):
    monkeypatch.delattr(Trainer, "fit")
    monkeypatch.delattr(Captioner, "generate_all")
    monkeypatch.delattr(SentenceCaptioner, "generate")
    monkeypatch.delattr(ParagraphCaptioner, "decode")
    again = run_study(study.inputs).tables
    assert all(
        long_table(again[name]).equals(long_table(own)) for name, own in study.tables.items()
    )


def test_on_photos_only_the_rows_of_a_claim_get_every_seed(study, monkeypatch):
    rows = study_rows(study.inputs)
    monkeypatch.setattr("paragen_lite.experiments.claims.train_variants", lambda _, wanted: wanted)
    photos = SimpleNamespace(joined=False, dataset=SimpleNamespace(drawn=False))
    wanted = set(train_study(photos, rows, [0, 1]))
    once = {variant for variant, _ in wanted if (variant, 1) not in wanted}
    assert once == {v.TOMS_SUM, v.BY_REGIONS[1], v.VISUAL_ATTENTION, v.BOTH_ATTENTIONS}


def test_named_tables_need_their_own_models_only_and_test_their_own_claims(study):
    rows = study_rows(study.inputs, "test", named_tables("TOMS_table1.csv; beyond"))
    models = train_study(study.inputs, rows, [0])
    assert {variant for variant, _ in models} == {v.NIC, v.ATT_FCN, v.TOMS}
    found = claims_table({name: build_table(own, models).scores for name, own in rows.items()})
    assert found.equals(claims_table(study.tables).query("table == 'toms_table1'"))
    assert named_tables(None) == named_tables(TABLES[::-1]) == list(TABLES)


def test_videos_fill_table_4_alone_and_photos_never_do(scenes):
    videos = Inputs(clips_for_profile("smoke"), "smoke")
    assert not any(study_rows(videos).values())
    assert rtt_tables.video_inputs(videos) is videos
    assert rtt_tables.video_inputs(Inputs(scenes, "smoke")).dataset.moving
    photos = SimpleNamespace(dataset=SimpleNamespace(drawn=False, moving=False))
    assert rtt_tables.video_inputs(photos) is None


@pytest.mark.parametrize(
    ("without", "tables"),
    [
        ("paragraphs", {"toms_table1", "toms_table3", "rtt_table1"}),
        ("captions", {"toms_table2", "rtt_generator", "rtt_table1", "rtt_table2"}),
    ],
)
def test_one_kind_of_text_fills_its_own_tables_and_twelve_claims(scenes, without, tables):
    examples = tuple(replace(example, **{without: ()}) for example in scenes.examples)
    inputs = Inputs(replace(scenes, examples=examples), "smoke")
    found = run_study(inputs).tables
    assert {name for name, results in found.items() if results} == tables
    claims = claims_table(found, inputs.joined)["claim"]
    assert len(claims) >= 12
    assert claims.str.contains("Fully").any() == (without == "captions")
    assert claims.str.contains("joined captions").any() == (without == "paragraphs")


def test_topic_groups_stay_within_their_picture(scenes):
    class ByLength:
        def infer(self, sentences):
            return np.eye(3)[[len(sentence) for sentence in sentences]]

    first, second = (replace(scenes.examples[0], captions=c) for c in (("a", "bb", "c"), ("d",)))
    assert topic_groups([first, second], ByLength()) == [{1: ["a", "c"], 2: ["bb"]}, {1: ["d"]}]


def test_the_template_names_each_thing_once():
    assert fill_template(["open field", "red kite", "kite", "red kite", "dogs"]) == [
        "This is a picture of an open field.",
        "We see a red kite in the picture.",
        "You can see some dogs near the red kite.",
    ]


def test_validation_chooses_the_number_of_sentences():
    written = [[f"{word} one two three four." for word in own] for own in ("abcdef", "ghijkl")]
    references = [[" ".join(own[:3])] for own in written]
    assert best_count(Validation([], references, cider_of_paragraphs), written) == 3
