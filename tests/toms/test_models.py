import math
from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from paragen_lite.batches import pad_sentences
from paragen_lite.benchmark import plain_toms
from paragen_lite.consensus import ConsensusSettings
from paragen_lite.decoding import BeamSettings
from paragen_lite.text import Vocabulary
from paragen_lite.toms.captioner import Blueprint, Captioner
from paragen_lite.toms.inference import WritingSettings, count_observed
from paragen_lite.toms.lstm import LstmSettings, Whitening
from paragen_lite.toms.model import TomsSettings
from paragen_lite.toms.topic_embedding import TopicEmbedding, sample_topics

SENTENCES = ["A dog runs.", "The dog is brown and wet.", "A kite flies.", "The kite is red."]
VOCABULARY = Vocabulary.build(SENTENCES, least_count=1)
TOPICS = [{"runs": 0.5, "flies": 0.3}, {"brown": 0.4, "red": 0.4}, {"wet": 0.9, "and": 0.1}]
LSTM = LstmSettings(embed=12, hidden=16, layers=2, input_dropout=0, output_dropout=0)
NIC = Blueprint(5, VOCABULARY, LSTM)
TOMS = Blueprint(5, VOCABULARY, LSTM, TomsSettings(gate=14, context=18), TOPICS)
MODELS = {
    "NIC": NIC,
    "ATT-FCN": replace(NIC, baseline="ATT-FCN"),
    **{name: replace(TOMS, baseline=name) for name in ("NIC-MS", "gLSTM", "SCN-RNN")},
    "TOMS": TOMS,
    "TOMS, sum": replace(TOMS, toms=replace(TOMS.toms, product=False)),
}
each_model = pytest.mark.parametrize("blueprint", MODELS.values(), ids=MODELS)

FEATURES = torch.eye(5)[[0, 0, 1, 1]] * 3  # two pictures, with two sentences each
PADDED = pad_sentences([VOCABULARY.encode(sentence) for sentence in SENTENCES])
LABELS = torch.tensor([0, 1, 0, 1])


def losses(model, rows=slice(None), padded=PADDED):
    shares = [F.one_hot(LABELS[rows], 3).float()] if hasattr(model, "classifier") else []
    return model.losses(FEATURES[rows], padded[rows], *shares)


def test_a_batch_learns_as_the_plain_reference_does_sentence_by_sentence(same_learning):
    model, shares = TOMS.build(), F.one_hot(LABELS, 3).float()
    each = [
        plain_toms.losses(model, FEATURES[[row]], sentence[None, sentence > 0], shares[[row]])
        for row, sentence in enumerate(PADDED)
    ]
    same_learning(model, losses(model), each)


def test_topic_embedding_by_hand_and_tied_to_its_words():
    embed, topics = torch.nn.Embedding(len(VOCABULARY), 3), TopicEmbedding(TOPICS, VOCABULARY)
    runs, flies = VOCABULARY.encode("runs flies")
    vector = topics(torch.tensor([0]), embed)[0]
    torch.testing.assert_close(vector, 0.5 * embed.weight[runs] + 0.3 * embed.weight[flies])
    vector[0].backward()
    assert embed.weight.grad[[runs, flies], 0].tolist() == pytest.approx([0.5, 0.3])
    assert embed.weight.grad.count_nonzero() == 2 and not list(topics.parameters())


def test_topics_are_drawn_from_the_top_n_in_proportion():
    drawn = sample_topics(torch.tensor([0.1, 0.2, 0.6, 0.1]).expand(4000, 4), top=2)
    assert (drawn.bincount(minlength=4) / 4000).tolist() == pytest.approx(
        [0, 0.25, 0.75, 0], abs=0.02
    )


@pytest.mark.parametrize(
    ("threshold", "count"), [(0.0, 1), (0.49, 1), (0.5, 2), (0.8, 3), (1.0, 4)]
)
def test_topics_are_added_until_their_sum_passes_the_threshold(threshold, count):
    assert count_observed(torch.tensor([[0.125, 0.5, 0.25, 0.125]]), threshold).item() == count


def test_the_classifier_starts_at_the_prior():
    assert TOMS.build().classifier.bias.sigmoid().tolist() == pytest.approx([1 / 3] * 3)


@each_model
def test_padding_changes_nothing_and_a_batch_is_the_mean_of_its_sentences(blueprint):
    model = blueprint.build()
    together = losses(model, padded=F.pad(PADDED, (0, 3)))
    alone = [losses(model, [row], PADDED[:, : PADDED[row].count_nonzero()]) for row in range(4)]
    for term, value in together.items():
        torch.testing.assert_close(value, sum(one[term] for one in alone) / 4)


@each_model
def test_writing_step_by_step_uses_the_probabilities_that_were_trained(blueprint):
    model, sentence = blueprint.build().eval(), PADDED[1]
    state = model.start(FEATURES[[1]], *([LABELS[[1]]] if blueprint.toms else []))
    total = 0
    for last, word in zip(sentence[:-1], sentence[1:], strict=True):
        logits, state = model.step(last[None], state)
        total -= logits.log_softmax(-1)[0, word]
    torch.testing.assert_close(total, losses(model, [1])["sentence"])


@each_model
def test_a_model_overfits_one_batch(blueprint):
    model = blueprint.build()
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(300):
        optimiser.zero_grad()
        sum(losses(model).values()).backward()
        optimiser.step()
    captioner = Captioner(model.eval(), blueprint, WritingSettings(BeamSettings(width=2)))
    written = captioner.write(FEATURES[[0, 2]], 2)
    assert [set(sentences) for sentences in written] == [set(SENTENCES[:2]), set(SENTENCES[2:])]
    if blueprint.toms:
        assert captioner.write_on(FEATURES[[0, 2]], [[1], [0]]) == [[SENTENCES[1]], [SENTENCES[2]]]


def test_the_losses_are_those_of_the_papers_equations_written_out():
    model, sentence, topic = TOMS.build(), PADDED[1], 1
    lstm, fusion = model.lstm, model.fusion
    x = torch.cat([lstm.project(FEATURES[[1]]), lstm.embed(sentence[:-1])])
    h, _ = lstm.lstm(x)  # Eq. 2
    z_hat = sum(phi * lstm.embed.weight[VOCABULARY.ids[w]] for w, phi in TOPICS[topic].items())
    c = fusion.context_gate(h[1:]).sigmoid()  # Eq. 5
    v = fusion.image_gate(h[0]).sigmoid()  # Eq. 6
    z = fusion.topic_gate(z_hat).sigmoid()  # Eq. 7
    f = torch.cat([(z * v).expand(len(c), -1), c], 1)  # Eq. 8
    w_f = torch.cat([layer.gain * layer.weight for layer in (model.from_common, model.output)], 1)
    b_f = model.output.bias - w_f @ torch.tensor([1 / 4] * len(v) + [1 / 2] * c.size(1))
    words = (f @ w_f.T + b_f).softmax(1)  # Eq. 10
    topics = model.classifier(v).sigmoid().tolist()  # Eq. 9
    found = losses(model, [1])
    torch.testing.assert_close(found["sentence"], -words[range(len(c)), sentence[1:]].log().sum())
    assert found["topic"].item() == pytest.approx(
        -math.log((1 - topics[0]) * topics[1] * (1 - topics[2])), rel=1e-5
    )


@each_model
def test_a_pictures_sentences_do_not_depend_on_the_others_in_its_batch(blueprint):
    writing = WritingSettings(BeamSettings(4, max_words=5), False, ConsensusSettings(samples=6))
    captioner, features = (
        Captioner(blueprint.build().eval(), blueprint, writing),
        torch.randn(15, 5),
    )
    assert captioner.write(features) == [captioner.write(one[None])[0] for one in features]


def test_whitening_centres_and_evens_out_the_features():
    features, whiten = 5 + torch.randn(500, 3) * torch.tensor([10.0, 3.0, 0.0]), Whitening(3)
    whiten.measure(features)
    wide, narrow, constant = whiten(features).std(0)
    assert whiten(features).mean(0).abs().max() < 1e-4
    assert 1 < wide / narrow < 2.2 and constant < 1e-3
