from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from paragen_lite.batches import pad_sentences
from paragen_lite.consensus import ConsensusSettings
from paragen_lite.decoding import BeamSettings
from paragen_lite.metrics.coverage import repetition_scores
from paragen_lite.text import Vocabulary
from paragen_lite.toms.att_fcn import AttributeAttention
from paragen_lite.toms.captioner import Blueprint, Captioner
from paragen_lite.toms.inference import WritingSettings
from paragen_lite.toms.lstm import LstmSettings
from paragen_lite.toms.model import FusionGate, SummingGate, TomsSettings

VOCABULARY = Vocabulary.build(["A dog runs.", "The kite is red."], least_count=1)
TOPICS = [{"dog": 0.5, "runs": 0.3}, {"kite": 0.4, "red": 0.4}, {"red": 0.9, "dog": 0.1}]
NIC = Blueprint(5, VOCABULARY, LstmSettings(6, 7, 2, input_dropout=0, output_dropout=0))
TOMS = replace(NIC, toms=TomsSettings(gate=4, context=4), topics=TOPICS)
WORDS, LABELS = pad_sentences([[4, 5, 6], [7, 8, 9]]), torch.tensor([0, 2])


def steered(kind):
    model, features = replace(TOMS, baseline=kind).build(), torch.randn(2, 5)
    topic = F.layer_norm(model.topic_embedding(LABELS, model.lstm.embed), [6]) / 4
    return model, model.start(features, LABELS), topic


def test_glstm_is_an_lstm_that_reads_the_topic_beside_each_word():
    model, state, topic = steered("gLSTM")
    weights = model.lstm.lstm.state_dict()
    weights["weight_ih_l0"] = torch.cat([weights["weight_ih_l0"], model.steer.to_gates.weight], 1)
    wider = torch.nn.LSTM(12, 7, 2, batch_first=True)
    wider.load_state_dict(weights)
    inputs = torch.cat([model.lstm.embed(WORDS), topic[:, None].expand(-1, 5, -1)], 2)
    expected, _ = wider(inputs, tuple(part.transpose(0, 1).contiguous() for part in state[:2]))
    torch.testing.assert_close(model.read(WORDS, state)[0], expected)


def test_scn_is_an_lstm_whose_weights_depend_on_the_topic():
    model, state, topic = steered("SCN-RNN")
    found = model.read(WORDS, state)[0][:1]
    with torch.no_grad():
        model.lstm.lstm.weight_ih_l0.mul_(1 + model.steer.to_inputs(topic[0]))
        model.lstm.lstm.weight_hh_l0.mul_(1 + model.steer.to_hidden(topic[0]))
    torch.testing.assert_close(found, model.lstm.read(WORDS, state[:2])[0][:1])


def test_nic_ms_starts_as_one_nic_and_a_sentence_trains_only_its_topics_parts():
    model, state, _ = steered("NIC-MS")
    torch.testing.assert_close(model.read(WORDS, state)[0], model.lstm.read(WORDS, state[:2])[0])
    model.losses(torch.randn(2, 5), WORDS, F.one_hot(LABELS).float())["sentence"].backward()
    for own in (model.steer.biases, model.own.up, model.own.biases):
        assert own.grad.flatten(1).any(1).tolist() == [True, False, True]


@pytest.mark.parametrize(("gate", "passed"), [(FusionGate, 0.0), (SummingGate, 0.25)])
def test_only_the_product_shuts_out_a_topic_that_the_picture_lacks(gate, passed):
    fusion, nothing = gate(hidden=1, embed=1, gate=1, context=1), torch.zeros(1, 1)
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
    model = replace(NIC, baseline="ATT-FCN").build()
    assert sorted(VOCABULARY.spell(model.candidates.tolist())) == ["dog", "kite", "red", "runs"]


@pytest.mark.parametrize("blueprint", [NIC, TOMS], ids=["nic", "toms"])
@pytest.mark.parametrize("consensus", [None, ConsensusSettings(samples=5)])
def test_blocking_reaches_across_a_pictures_sentences(blueprint, consensus):
    model, features = blueprint.build().eval(), torch.randn(14, 5)
    model.output.bias.data[[2, 4, 5]] = torch.tensor([-30.0, 6.0, 5.0])  # long, and of two words
    free = WritingSettings(BeamSettings(3, max_words=6), consensus=consensus)
    blocked = Captioner(model, blueprint, replace(free, block_trigrams=True))
    written = blocked.write(features, 3)

    def repetition(texts):
        return repetition_scores([" ".join(own) for own in texts])["repetition"].value

    assert repetition(written) == 0 < repetition(replace(blocked, writing=free).write(features, 3))
    assert written == [blocked.write(one[None], 3)[0] for one in features]
    assert [own[:2] for own in written] == blocked.write(features, 2)


def test_a_blueprint_and_writing_from_before_the_baselines_still_open():
    stored = TOMS.to_json()
    del stored["baseline"], stored["toms"]["product"]
    opened = Blueprint.from_json(stored)
    assert type(opened.build().fusion) is FusionGate
    old = {"beam": {"width": 3}, "repeat_words": True, "consensus": None, "threshold": 0.5}
    assert WritingSettings.from_json(old) == WritingSettings()
