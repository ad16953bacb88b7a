import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from paragen_lite import load_captioner
from paragen_lite.batches import pad_sentences
from paragen_lite.captioners.sentences import SentenceCaptioner, SentenceConfig, SentenceWriting
from paragen_lite.decoding import BeamConfig
from paragen_lite.metrics.coverage import repetition_scores
from paragen_lite.text import Vocabulary
from paragen_lite.toms.additions import ConsensusConfig, SummingGate
from paragen_lite.toms.baselines import AttributeAttention
from paragen_lite.toms.model import FusionGate, LstmConfig, TomsConfig
from paragen_lite.toms.train import Batch, toms_losses

VOCABULARY = Vocabulary.build(["A dog runs.", "The kite is red."], least_count=1)
TOPICS = [{"dog": 0.5, "runs": 0.3}, {"kite": 0.4, "red": 0.4}, {"red": 0.9, "dog": 0.1}]
NIC = SentenceConfig(
    "nic", 5, VOCABULARY.words, LstmConfig(6, 7, 2, input_dropout=0, output_dropout=0)
)
TOMS = replace(NIC, network="toms", toms=TomsConfig(gate=4, context=4), topics=TOPICS)
WORDS, LABELS = pad_sentences([[4, 5, 6], [7, 8, 9]]), torch.tensor([0, 2])


def build(config, network):
    return SentenceCaptioner(replace(config, network=network), SentenceWriting()).network


def steered(kind):
    model, features = build(TOMS, kind), torch.randn(2, 5)
    topic = F.layer_norm(model.topic_embedding(LABELS, model.lstm.embed), [6]) / 4
    return model, model.start(features, LABELS)[:-1], topic


def test_glstm_is_an_lstm_that_reads_the_topic_beside_each_word():
    model, state, topic = steered("glstm")
    weights = {
        f"{name}_l{at}": w
        for at, layer in enumerate(model.lstm.layers)
        for name, w in layer.state_dict().items()
    }
    weights["weight_ih_l0"] = torch.cat([weights["weight_ih_l0"], model.steer.to_gates.weight], 1)
    wider = torch.nn.LSTM(12, 7, 2, batch_first=True)
    wider.load_state_dict(weights)
    inputs = torch.cat([model.lstm.embed(WORDS), topic[:, None].expand(-1, 5, -1)], 2)
    expected, _ = wider(inputs, (torch.stack(state[::2]), torch.stack(state[1::2])))
    torch.testing.assert_close(model.read_words(WORDS, state, LABELS)[0], expected)


def test_scn_is_an_lstm_whose_weights_depend_on_the_topic():
    model, state, topic = steered("scn-rnn")
    found = model.read_words(WORDS, state, LABELS)[0][:1]
    with torch.no_grad():
        model.lstm.layers[0].weight_ih.mul_(1 + model.steer.to_inputs(topic[0]))
        model.lstm.layers[0].weight_hh.mul_(1 + model.steer.to_hidden(topic[0]))
    torch.testing.assert_close(found, model.lstm.read_words(WORDS, state)[:1])


def test_nic_ms_starts_as_one_nic_and_a_sentence_trains_only_its_topics_parts():
    model, state, _ = steered("nic-ms")
    torch.testing.assert_close(
        model.read_words(WORDS, state, LABELS)[0], model.lstm.read_words(WORDS, state)
    )
    batch = Batch(torch.randn(2, 5), WORDS, F.one_hot(LABELS).float())
    toms_losses(model, batch, top_topics=2)["sentence"].backward()
    for own in (model.steer.biases, model.own.up, model.own.biases):
        assert own.grad.flatten(1).any(1).tolist() == [True, False, True]


@pytest.mark.parametrize(("gate", "passed"), [(FusionGate, 0.0), (SummingGate, 0.25)])
def test_only_the_product_shuts_out_a_topic_that_the_picture_lacks(gate, passed):
    fusion, nothing = gate(1, 1, TomsConfig(gate=1, context=1)), torch.zeros(1, 1)
    torch.nn.init.ones_(fusion.topic_gate.weight)
    assert fusion.common(nothing, torch.tensor([[50.0]])).item() == pytest.approx(passed)


def test_attribute_attention_by_hand():
    attention = AttributeAttention(2, 2)
    for layer in (attention.ask, attention.tell):
        torch.nn.init.eye_(layer.weight)
    step = torch.tensor([[[3.0, 1.0]]]).log()  # the two attributes then weigh 3 to 1
    torch.testing.assert_close(
        attention(step, torch.eye(2)[None]), step + torch.tensor([0.75, 0.25])
    )


def test_att_fcn_has_no_stop_word_among_its_attributes():
    model = build(NIC, "att-fcn")
    assert sorted(VOCABULARY.spell(model.candidates.tolist())) == ["dog", "kite", "red", "runs"]


@pytest.mark.parametrize("config", [NIC, TOMS], ids=["nic", "toms"])
@pytest.mark.parametrize("consensus", [None, ConsensusConfig(samples=5)])
def test_blocking_reaches_across_a_pictures_sentences(config, consensus):
    writing = SentenceWriting(BeamConfig(3, max_words=6), consensus=consensus)
    free, features = SentenceCaptioner(config, writing).eval(), torch.randn(14, 5)
    free.network.output.bias.data[[2, 4, 5]] = torch.tensor([-30.0, 6.0, 5.0])  # long, of two words
    blocked = free.with_writing(block_trigrams=True)
    written = blocked.write(features, 3)

    def repetition(texts):
        return repetition_scores([" ".join(own) for own in texts])["repetition"].value

    assert repetition(written) == 0 < repetition(free.write(features, 3))
    assert written == [blocked.write(one[None], 3)[0] for one in features]
    assert [own[:2] for own in written] == blocked.write(features, 2)


def test_a_checkpoint_from_before_the_baselines_still_opens(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "formats/v1/toms", tmp_path / "old")
    about = json.loads((folder / "checkpoint.json").read_text())
    del about["blueprint"]["baseline"], about["blueprint"]["toms"]["product"]
    about["writing"] = {
        "beam": {"width": 3},
        "repeat_words": True,
        "consensus": None,
        "threshold": 0.5,
    }
    (folder / "checkpoint.json").write_text(json.dumps(about))
    opened = load_captioner(folder)
    assert type(opened.network.fusion) is FusionGate and opened.writing == SentenceWriting()
