import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

import paragen_lite
from paragen_lite import UserError
from paragen_lite.data.drawn import drawn_scenes
from paragen_lite.data.records import Dataset
from paragen_lite.experiments import rtt_stages
from paragen_lite.experiments.critic_probes import probe_critics
from paragen_lite.experiments.profiles import load_for_profile
from paragen_lite.experiments.rtt_baselines import NEAREST, simple_baselines, typical_paragraph
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_profiles import choose_rtt_profile
from paragen_lite.experiments.rtt_runs import trained_writers
from paragen_lite.experiments.rtt_training import Validation
from paragen_lite.regions.phrases import mine_phrases
from paragen_lite.rtt_gan.generator import Generator
from paragen_lite.toms.nic import Nic
from paragen_lite.training.hardware import Hardware


@pytest.fixture(scope="module")
def material():
    return Material(load_for_profile("scenes", "smoke"), "smoke")


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    monkeypatch.setattr("paragen_lite.experiments.runs.cpu_count", lambda: 1)


def train(out, **options):
    return paragen_lite.train("rtt-gan", "scenes", out, profile="smoke", **options)


def stages(writer):
    return {stage["stage"]: stage["pairs"] for stage in writer.about["stages"]}


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        (None, {"paragraphs": 48, "Fully": 48}),
        ("SEMI", {"captions": 240, "Semi": 240}),
        ("Semi + Fully", {"paragraphs": 56, "Semi + Fully": 56}),
    ],
)
def test_each_setting_trains_and_writes_the_same_when_opened(tmp_path, material, setting, expected):
    trained, val = train(tmp_path / "m", setting=setting), material.split("val")
    opened = paragen_lite.load_captioner(tmp_path / "m")
    assert stages(opened) == expected and set(opened.model.critics) == {"sentence", "topic"}
    written = opened.write(material.regions, val)
    assert written == trained.write(material.regions, val)
    assert setting != "SEMI" or {len(sentences) for sentences in written} == {6}
    with_critics = opened.about["history"][0]
    assert with_critics["adversarial_gradient"] > 0 < with_critics["reconstruction_gradient"]


def test_the_command_takes_a_corpus_and_pre_trains_on_it(cli, tmp_path):
    paragraphs = [e.paragraphs[0] for e in drawn_scenes(train=120).split("train")[60:]]
    (tmp_path / "corpus.txt").write_text("\n".join(paragraphs))
    done = cli("train", "rtt-gan", "--out", "m", "--profile", "smoke", "--corpus", "corpus.txt")
    assert done.returncode == 0 and "corpus: 60 paragraphs of corpus" in done.stderr
    assert stages(paragen_lite.load_captioner(tmp_path / "m"))["borrowed pairs"] == 120


def test_in_semi_only_the_critics_move_the_fatigue(material):
    writers = trained_writers(material, ["Semi, no critics", "Semi"], [0])
    without, with_critics = (w.model.generator.word_rnn.fatigue.own for w in writers.values())
    assert not without.any() and with_critics.any()


def test_the_papers_recipe_clips_and_each_critic_is_blind_to_one_spoiling(material):
    (writer,) = trained_writers(material, ["Semi, paper's recipe"], [0]).values()
    assert max(w.abs().max().item() for w in writer.model.critics.parameters()) <= 0.01
    probes = probe_critics(writer, material.regions, material.split("test"))
    wins = probes.set_index(["critic", "text"])["real_wins"]
    assert wins["sentence", "sentences shuffled"] == wins["topic", "words shuffled"] == 50


def test_single_sentences_can_be_probed(material):
    (writer,) = trained_writers(material, ["Semi"], [0]).values()
    short = [replace(e, paragraphs=e.captions[:1]) for e in material.split("test")]
    wins = probe_critics(writer, material.regions, short).set_index("text")["real_wins"]
    assert wins["repeated"].tolist() == [50, 50]


def test_a_run_starts_from_the_weights_and_words_of_init_from(tmp_path, material):
    start = train(tmp_path / "start", setting="semi", seed=1)
    begun = Material(material.dataset, "smoke", init_from=tmp_path / "start")
    still = replace(begun.settings.contest, learning_rate=0.0)
    begun.settings = replace(begun.settings, paragraphs=None, contest=still)
    (writer,) = trained_writers(begun, ["Fully, no critics"], [0]).values()
    assert writer.vocabulary.words[: len(start.vocabulary)] == start.vocabulary.words
    for name, weight in start.model.generator.state_dict().items():
        assert torch.equal(writer.model.generator.state_dict()[name][: len(weight)], weight)
    assert list(stages(writer)) == ["captions", "Semi", "Fully, no critics"]


def test_captions_alone_are_joined_and_said_to_be(material):
    examples = tuple(replace(example, paragraphs=()) for example in material.dataset.examples)
    joined = Material(Dataset("captions", examples), "smoke")
    assert joined.describe()[0] == "pairs: the joined captions of captions"
    table = pd.DataFrame({"model": ["Fully"]})
    assert joined.labelled(table)["model"][0] == "Fully (joined captions)"
    assert material.labelled(table).equals(table)
    assert tuple(joined.paragraph_pairs[0].sentences) == examples[0].captions
    writers = trained_writers(joined, ["Semi", "Fully"], [0])
    assert [len(writer.about["history"]) for writer in writers.values()] == [2, 2]


def test_no_scored_picture_is_among_the_captioned_ones(material):
    swapped = {"train": "test", "val": "val", "test": "train"}
    examples = material.dataset.examples
    turned = tuple(replace(e, split=swapped[e.split]) for e in examples[40:])
    both = Material(Dataset("turned", turned), "smoke", captions="scenes")
    assert both.captioned_pictures == list(examples[:40])
    assert both.captioned.bank.phrases == mine_phrases(examples[:40])


def test_a_first_sentence_is_kept_as_typed_and_unknown_words_are_named(material, caplog):
    (writer,), val = trained_writers(material, ["Fully"], [0]).values(), material.split("val")
    written = writer.write(material.regions, val, first_sentence="A QUOKKA, on the left")
    assert all(own[0] == "A QUOKKA, on the left" and len(own) > 1 for own in written)
    assert "passes over: quokka." in caplog.text
    for bad in ("", "?!", "dog " * 31):
        with pytest.raises(UserError, match="Give 1 to 30"):
            writer.write(material.regions, val, first_sentence=bad)
    other = replace(writer, about={"extractor": {"encoder": "another encoder"}})
    with pytest.raises(UserError, match="learned from the regions of another encoder"):
        other.write(material.regions, val)


@pytest.mark.parametrize(("model", "network", "good"), [("rtt-gan", Generator, 1), ("nic", Nic, 4)])
def test_a_nan_stops_the_run_and_the_last_good_checkpoint_stays(
    tmp_path, monkeypatch, model, network, good
):
    sound, calls = network.losses, iter(range(100))

    def losses(self, *batch):
        factor = 1.0 if next(calls) < good else torch.nan  # the second epoch's first batch
        return {name: term * factor for name, term in sound(self, *batch).items()}

    monkeypatch.setattr(network, "losses", losses)
    with pytest.raises(UserError, match="became nan.*last good checkpoint is in .*kept"):
        paragen_lite.train(model, "scenes", tmp_path / "kept", profile="smoke", seed=77)
    kept = paragen_lite.load_captioner(tmp_path / "kept")
    assert len(kept.about["history"]) == 1
    assert all(weight.isfinite().all() for weight in kept.model.parameters())
    monkeypatch.setattr(network, "losses", sound)  # a stopped run does not count as finished
    again = paragen_lite.train(model, "scenes", tmp_path / "again", profile="smoke", seed=77)
    assert len(again.about["history"]) == 2


def test_one_step_at_the_papers_sizes(material, tmp_path):
    paper = Material(material.dataset, "smoke")
    settings = choose_rtt_profile(
        "paper", drawn=True, paragraphs=48, captions=240, pretrained=False
    )
    alone = settings.with_batch_size(1).contest
    assert (alone.learning_rate, alone.epochs) == (pytest.approx(1e-4), 40)
    paper.settings = replace(settings, contest=replace(alone, epochs=1, batches=1))
    (stage,) = rtt_stages.stages_of(paper, "Fully", 0, [])
    few = Validation(stage.validation.pictures[:2], stage.validation.references[:2], False)
    replace(stage, validation=few).train_into(tmp_path, Hardware(), None)
    opened = paragen_lite.load_captioner(tmp_path)
    planner, critic = opened.model.generator.planner, opened.model.critics["topic"]
    assert planner.sentence_rnn.weight_ih.shape == (4 * 1024, 4096)
    assert planner.paragraph_rnn.hidden_size == critic.lstm.hidden_size == 512
    assert opened.about["history"][0]["adversarial_gradient"] > 0


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("rtt-gan", {"setting": "half"}, "no setting 'half'"),
        ("toms", {"setting": "semi"}, "for rtt-gan only"),
        ("rtt-gan", {"captions": "scenes"}, "Fully learns from no --captions"),
        ("rtt-gan", {"corpus": "gone.txt"}, "gone.txt cannot be read"),
        ("rtt-gan", {"init_from": "gone"}, "checkpoint.json cannot be read"),
    ],
)
def test_mistakes_are_named_before_any_work(tmp_path, empty_cache, model, options, message):
    with pytest.raises(UserError, match=message):
        paragen_lite.train(model, "scenes", tmp_path / "m", **options)
    assert not empty_cache.exists() and not (tmp_path / "m").exists()


def test_a_damaged_or_unfitting_checkpoint_is_refused(tmp_path, material):
    train(tmp_path / "m")
    with pytest.raises(UserError, match="other layers than the lite profile"):
        Material(material.dataset, "lite", init_from=tmp_path / "m")
    about = json.loads((tmp_path / "m/checkpoint.json").read_text())
    about["blueprint"]["vocabulary"].pop()
    (tmp_path / "m/checkpoint.json").write_text(json.dumps(about))
    with pytest.raises(UserError, match="is damaged"):
        paragen_lite.load_captioner(tmp_path / "m")


def test_a_repeated_sentence_earns_nothing_in_validation():
    references = [["One mauve kite hums along."], ["Six tents lean to starboard."]]
    validation = Validation(["a", "b"], references, by_sentence=True)
    assert validation.score(references) == pytest.approx(10)
    assert validation.score([own * 2 for own in references]) == pytest.approx(5)


def test_the_simple_baselines(material):
    texts = [
        "A red lamp and one sofa.",
        "A red lamp and a blue rug.",
        "One bed, a blue rug.",
        "Sky.",
    ]
    assert typical_paragraph(texts) == texts[1]
    seen = material.split("train")[:3]
    nearest = simple_baselines(material, seen)[NEAREST, 0]
    assert [" ".join(own) for own in nearest] == [example.paragraphs[0] for example in seen]
