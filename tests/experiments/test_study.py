from dataclasses import replace

import numpy as np
import pytest

from paragen_lite.experiments import rtt_tables
from paragen_lite.experiments.captioner_training import CaptionerRun
from paragen_lite.experiments.claims import CLAIMS, claims_table
from paragen_lite.experiments.profiles import load_for_profile
from paragen_lite.experiments.rtt_baselines import fill_template
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_runs import trained_writers
from paragen_lite.experiments.rtt_training import Stage, Validation
from paragen_lite.experiments.runs import Place
from paragen_lite.experiments.study import Study
from paragen_lite.experiments.tables import long_table
from paragen_lite.experiments.toms_table2 import plan_paragraph_toms
from paragen_lite.experiments.toms_table3 import topic_groups


@pytest.fixture(scope="module", autouse=True)
def _in_this_process_and_without_java():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("paragen_lite.experiments.runs.cpu_count", lambda: 1)
        patch.setattr("paragen_lite.experiments.remembered.cpu_count", lambda: 1)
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
    return Study(Material(scenes, "smoke"), [0])


def models(results):
    return {name for name, _ in results}


def test_scenes_fill_every_table_and_test_every_claim(study):
    assert len(claims_table(study.tables)) == len(CLAIMS)
    assert {"Template", "Sentence-Concat", "Second reference"} <= models(study.rtt_table1)
    assert "truth" in set(study.rtt_table1["Semi", 0]) - set(study.rtt_table1["Template", 0])
    assert study.toms_table2["RTT-GAN", 0] is study.rtt_table1["Semi + Fully", 0]


def test_each_variant_lacks_what_its_name_says(study):
    def of(name):
        return study.writers[name, 0].model

    assert set(of("Semi, no sentence critic").critics) == {"topic"}
    assert set(of("Semi, no topic-transition critic").critics) == {"sentence"}
    whole = of("Fully").blueprint.generator
    assert of("Fully, no phrase attention").blueprint.generator == replace(
        whole, phrase_attention=False
    )
    assert not hasattr(of("Fully, no attention").generator.planner, "attention")
    assert of("Fully, 10 regions").blueprint.generator == replace(whole, regions=2)
    named = rtt_tables.with_true_counts(long_table(study.rtt_table2), drawn=True)["model"]
    assert "Fully, 10 regions (2 on scenes)" in set(named)


def test_semi_and_fully_takes_no_more_steps_than_fully(scenes):
    material = Material(scenes, "smoke")
    whole_epochs = replace(material.settings.contest, epochs=1, batch_size=24, batches=None)
    material.settings = replace(material.settings, paragraphs=whole_epochs, contest=whole_epochs)
    names = ["Image-Flat", "Fully, no critics", "Fully", "Semi + Fully"]
    writers = trained_writers(material, names, [0])
    assert rtt_tables.budget_table(writers).to_numpy().tolist() == [[2, 2]] * 4
    assert writers["Semi + Fully", 0].about["stages"][0]["pairs"] == 56  # three batches' worth


def test_toms_writes_paragraphs_on_the_generators_budget(scenes):
    material = Material(scenes, "smoke")
    first = replace(material.settings.paragraphs, epochs=3, batch_size=12, batches=None)
    last = replace(first, epochs=4, batch_size=4, batches=2)
    material.settings = replace(material.settings, paragraphs=first, contest=last)
    (chain,) = plan_paragraph_toms(material, [0], Place.automatic(1)).chains.values()
    (run,) = chain.values()
    steps = run.training.epochs * run.training.batches_an_epoch(len(run.data.sentences))
    assert steps == pytest.approx(3 * 4 + 4 * 2, abs=2)
    assert run.training.batch_size == round(len(run.data.sentences) / 4)


def test_a_second_study_trains_and_writes_nothing(study, monkeypatch):
    before = {name: long_table(results) for name, results in study.tables.items()}
    for run in (Stage, CaptionerRun):
        monkeypatch.delattr(run, "train_into")
    monkeypatch.delattr("paragen_lite.rtt_gan.writer.ParagraphModel.write")
    monkeypatch.delattr("paragen_lite.toms.captioner.Captioner._draft_on")
    again = Study(study.material, [0]).tables
    assert all(long_table(again[name]).equals(table) for name, table in before.items())


@pytest.mark.parametrize(
    ("without", "tables"),
    [
        ("paragraphs", {"toms_table1", "toms_table3", "rtt_table1"}),
        ("captions", {"toms_table2", "rtt_table1", "rtt_table2"}),
    ],
)
def test_one_kind_of_text_fills_its_own_tables_and_twelve_claims(scenes, without, tables):
    examples = tuple(replace(example, **{without: ()}) for example in scenes.examples)
    material = Material(replace(scenes, examples=examples), "smoke")
    found = Study(material, [0]).tables
    assert {name for name, results in found.items() if results} == tables
    claims = claims_table(found, material.joined)["claim"]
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
    assert Validation([], references, by_sentence=False).best_count(written) == 3
