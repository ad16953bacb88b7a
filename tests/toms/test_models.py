import copy
import math
import pickle
from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from paragen_lite import UserError
from paragen_lite.batches import pad_sentences
from paragen_lite.captioners.base import Batch
from paragen_lite.captioners.sentences import (
    WITH_TOPICS,
    WITHOUT_TOPICS,
    SentenceCaptioner,
    SentenceConfig,
    SentenceWriting,
)
from paragen_lite.decoding import BeamConfig, beam_search
from paragen_lite.text import PAD, Vocabulary
from paragen_lite.toms import train
from paragen_lite.toms.additions import ConsensusConfig, WhitenedLstm, Whitening
from paragen_lite.toms.fast import FastPictureLstm
from paragen_lite.toms.model import (
    LstmConfig,
    PictureLstm,
    Toms,
    TomsConfig,
    TopicEmbedding,
    count_observed,
    sample_topics,
)

SENTENCES = ["A dog runs.", "The dog is brown and wet.", "A kite flies.", "The kite is red."]
VOCABULARY = Vocabulary.build(SENTENCES, least_count=1)
TOPICS = [{"runs": 0.5, "flies": 0.3}, {"brown": 0.4, "red": 0.4}, {"wet": 0.9, "and": 0.1}]
LSTM = LstmConfig(embed=12, hidden=16, layers=2, input_dropout=0, output_dropout=0)
GATES = TomsConfig(gate=14, context=18)
NIC = SentenceConfig("nic", 5, VOCABULARY.words, LSTM)
TOMS = SentenceConfig("toms", 5, VOCABULARY.words, LSTM, GATES, TOPICS)
MODELS = {name: replace(NIC, network=name) for name in WITHOUT_TOPICS}
MODELS |= {name: replace(TOMS, network=name) for name in WITH_TOPICS}
each_model = pytest.mark.parametrize("config", MODELS.values(), ids=MODELS)

FEATURES = torch.eye(5)[[0, 0, 1, 1]] * 3  # two pictures, with two sentences each
PADDED = pad_sentences([VOCABULARY.encode(sentence) for sentence in SENTENCES])
LABELS = torch.tensor([0, 1, 0, 1])


SHARES = F.one_hot(LABELS, 3).float()
BATCH = train.Batch(FEATURES, PADDED, SHARES)


def core(lstm=PictureLstm):
    return Toms(lstm(5, len(VOCABULARY), LSTM), TopicEmbedding(TOPICS, VOCABULARY), GATES)


def captioner(config, **writing):
    return SentenceCaptioner(config, SentenceWriting(**writing)).eval()


def losses(model, rows=slice(None), padded=PADDED):
    if isinstance(model, Toms):
        return train.toms_losses(model, train.Batch(FEATURES[rows], padded[rows], SHARES[rows]), 2)
    return model.losses(Batch(FEATURES[rows], padded[rows, None], None, SHARES[rows]))


def by_pickle(model):
    return pickle.loads(pickle.dumps(model))


def test_a_batch_learns_as_its_sentences_do_one_by_one(same_learning):
    model = core()
    each = [losses(model, [row], PADDED[:, PADDED[row] != PAD]) for row in range(4)]
    same_learning(model, losses(model), each)


@pytest.mark.parametrize(
    "copied",
    [lambda model: model, copy.deepcopy, by_pickle],
    ids=["as built", "deepcopy", "pickle"],
)
def test_the_tuned_path_takes_the_cores_weights_and_learns_and_writes_the_same(copied):
    plain, fast = core(), copied(core(FastPictureLstm))
    fast.load_state_dict(plain.state_dict(), strict=True)
    optimizers = [torch.optim.SGD(model.parameters(), 0.1) for model in (plain, fast)]
    for _ in range(2):  # the second step shows whether the fused kernel saw the first
        found = [
            train.train_step(m, o, BATCH) for m, o in zip((plain, fast), optimizers, strict=True)
        ]
        torch.testing.assert_close(*found)
        gradients = ({n: w.grad for n, w in m.named_parameters()} for m in (plain, fast))
        torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)
    back = core()
    back.load_state_dict(fast.state_dict(), strict=True)
    beam = BeamConfig(3, max_words=6)
    beams = [beam_search(m.step, m.start(FEATURES, LABELS), beam) for m in (plain, fast, back)]
    torch.testing.assert_close(beams[1:], beams[:1] * 2)


def test_unmeasured_whitening_leaves_the_cores_model():
    plain, whitened = core(), core(WhitenedLstm)
    whitened.load_state_dict(plain.state_dict(), strict=False)
    torch.testing.assert_close(losses(whitened), losses(plain))


def test_a_training_step_descends_the_sum_of_both_losses():
    model = core()
    before = copy.deepcopy(model)
    gradients = torch.autograd.grad(sum(losses(before).values()), list(before.parameters()))
    for weight in model.parameters():
        weight.grad = torch.ones_like(weight)  # of an earlier step
    first = train.train_step(model, torch.optim.SGD(model.parameters(), 0.01), BATCH)
    expected = [w - 0.01 * g for w, g in zip(before.parameters(), gradients, strict=True)]
    torch.testing.assert_close(list(model.parameters()), expected)
    assert all(loss < first[name] for name, loss in losses(model).items())


def test_equation_2_by_hand():
    lstm, words = core().lstm, PADDED[[1]]
    inputs = torch.cat([lstm.project(FEATURES[[1]]), lstm.embed(words[0])])
    for layer in lstm.layers:
        h, c, outputs = torch.zeros(16), torch.zeros(16), []
        for x in inputs:
            gates = layer.weight_ih @ x + layer.weight_hh @ h + layer.bias_ih + layer.bias_hh
            i, f, g, o = gates.chunk(4)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
            outputs.append(h)
        inputs = torch.stack(outputs)
    h_0, state = lstm.read_picture(FEATURES[[1]])
    torch.testing.assert_close(torch.cat([h_0, lstm.read_words(words, state)[0]]), inputs)


def test_equation_9_by_hand():
    model = core()
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor([1 / 3, 1, 3]).log()  # sigmoids of 1/4, 2/4 and 3/4
    assert model.topic_probabilities(FEATURES)[0].tolist() == pytest.approx([1 / 6, 2 / 6, 3 / 6])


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
    assert core().classifier.bias.sigmoid().tolist() == pytest.approx([1 / 3] * 3)


@each_model
def test_padding_changes_nothing_and_a_batch_is_the_mean_of_its_sentences(config):
    model = captioner(config)
    together = losses(model, padded=F.pad(PADDED, (0, 3)))
    alone = [losses(model, [row], PADDED[:, : PADDED[row].count_nonzero()]) for row in range(4)]
    for term, value in together.items():
        torch.testing.assert_close(value, sum(one[term] for one in alone) / 4)


@each_model
def test_writing_step_by_step_uses_the_probabilities_that_were_trained(config):
    model, sentence = captioner(config), PADDED[1]
    state = model.network.start(FEATURES[[1]], *([LABELS[[1]]] if config.toms else []))
    total = 0
    for last, word in zip(sentence[:-1], sentence[1:], strict=True):
        logits, state = model.network.step(last[None], state)
        total -= logits.log_softmax(-1)[0, word]
    torch.testing.assert_close(total, losses(model, [1])["sentence"])


@each_model
def test_a_model_overfits_one_batch(config):
    model = captioner(config, beam=BeamConfig(width=2))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(300):
        optimizer.zero_grad()
        sum(losses(model).values()).backward()
        optimizer.step()
    written = model.write(FEATURES[[0, 2]], 2)
    assert [set(sentences) for sentences in written] == [set(SENTENCES[:2]), set(SENTENCES[2:])]
    if config.toms:
        assert model.write_on(FEATURES[[0, 2]], [[1], [0]]) == [[SENTENCES[1]], [SENTENCES[2]]]


def test_the_losses_are_those_of_the_papers_equations_written_out():
    model, sentence, topic = core(), PADDED[1], 1
    lstm, fusion = model.lstm, model.fusion
    x = torch.cat([lstm.project(FEATURES[[1]]), lstm.embed(sentence[:-1])])
    zeros = torch.zeros(1, LSTM.hidden)
    (h,) = lstm.unroll(x[None], (zeros,) * 4)  # Eq. 2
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
def test_a_pictures_sentences_do_not_depend_on_the_others_in_its_batch(config):
    model = captioner(
        config,
        beam=BeamConfig(4, max_words=5),
        repeat_words=False,
        consensus=ConsensusConfig(samples=6),
    )
    features = torch.randn(15, 5)
    assert model.write(features) == [model.write(one[None])[0] for one in features]


def test_whitening_centres_and_evens_out_the_features():
    features, whiten = 5 + torch.randn(500, 3) * torch.tensor([10.0, 3.0, 0.0]), Whitening(3)
    whiten.measure(features)
    wide, narrow, constant = whiten(features).std(0)
    assert whiten(features).mean(0).abs().max() < 1e-4
    assert 1 < wide / narrow < 2.2 and constant < 1e-3


@pytest.mark.parametrize("block_trigrams", [False, True])
@pytest.mark.parametrize("consensus", [None, ConsensusConfig(samples=3)], ids=["beam", "consensus"])
@pytest.mark.parametrize(("config", "most"), [(NIC, 7), (TOMS, 3)], ids=["nic", "toms"])
def test_any_number_of_pictures_and_sentences(config, most, consensus, block_trigrams):
    """NIC widens its beam, and TOMS stops when its topics run out."""
    beam = BeamConfig(2, max_words=4)
    model = captioner(config, beam=beam, consensus=consensus, block_trigrams=block_trigrams)
    assert list(map(len, model.write(FEATURES, sentences=7))) == [most] * 4
    assert model.write(FEATURES[:0]) == []
    for sentences in (0, -1):
        with pytest.raises(UserError, match="Give 1 or more"):
            model.write(FEATURES, sentences)


def test_each_picture_gets_as_many_sentences_as_it_was_given_topics():
    model = captioner(TOMS, beam=BeamConfig(2, max_words=4), block_trigrams=True)
    assert list(map(len, model.write_on(FEATURES[:3], [[2], [0, 1, 1], [1, 0]]))) == [1, 3, 2]


@pytest.mark.parametrize("topics", [[[0]], [[0], []], [[0], [3]], [[-1], [0]]])
def test_topics_that_do_not_fit_are_refused(topics):
    with pytest.raises(UserError, match="numbered 0 to 2"):
        captioner(TOMS).write_on(FEATURES[:2], topics)


def test_nic_says_that_it_has_no_topics():
    nic = captioner(NIC)
    for ask in (nic.topic_probabilities, nic.observed_counts, lambda f: nic.write_on(f, [[0]])):
        with pytest.raises(UserError, match="NIC has no topics"):
            ask(FEATURES[:1])
