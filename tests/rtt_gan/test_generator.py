import math

import pytest
import torch
from torch.nn import functional as F

from paragen_lite.batches import pad_paragraphs
from paragen_lite.decoding import BeamSettings
from paragen_lite.rtt_gan.attention import Attention
from paragen_lite.rtt_gan.baselines import ImageFlat, sentence_concat
from paragen_lite.rtt_gan.generator import guidance_loss
from paragen_lite.rtt_gan.inference import ParagraphSettings, trace_attention, write_paragraphs
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.rtt_gan.planner import Plan
from paragen_lite.rtt_gan.word_rnn import Fatigue, WordSteps
from paragen_lite.text import END, PAD, UNKNOWN

WHOLE = torch.tensor([True, True])
KINDS = [
    {},
    {"plain": True},
    {"phrase_attention": False},
    {"visual_attention": False, "phrase_attention": False},
]


def words_of(paragraphs):
    return [[[w for w in s if w > END] for s in p if s[0] != PAD] for p in paragraphs.tolist()]


def plain_attention():
    attention = Attention(width=2, query=2)
    attention.alpha.data = torch.tensor([1.0, 2.0])
    return attention


def test_equation_5_by_hand():
    values = torch.tensor([[[1.0, 0.0], [0.0, 1.0], [9.0, 9.0]]])
    q = torch.tensor([[[math.log(2), math.log(6) / 2]]])  # scores: log 2 and log 6
    seen, weights = plain_attention().over(values)(q, torch.tensor([[[0, 0, -math.inf]]]))
    assert weights[0, 0].tolist() == pytest.approx([0.25, 0.75, 0])
    assert seen[0, 0].tolist() == pytest.approx([0.25, 0.75])


def test_equation_6_by_hand(tiny):
    word_rnn = tiny(plain=True, embed=2).word_rnn
    word_rnn.embed.weight.data[4:7] = torch.tensor([[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]])
    word_rnn.attention.beta.weight.data.zero_()
    word_rnn.attention.beta.bias.data = torch.tensor([math.log(3), 0.0])
    word_rnn.attention.alpha.data.fill_(1)
    offer = word_rnn.offer(torch.tensor([[[4, 0], [5, 6]]]), torch.zeros(1, 2, 7))
    plan = Plan(torch.zeros(1, 1, 8), torch.zeros(1, 1), torch.tensor([[[0.2, 0.8]]]))
    steps, row = WordSteps(word_rnn, plan, offer), torch.tensor([0])
    _, _, weights = steps.advance(*steps.given(torch.zeros(1, 2), row), steps.blank(1), row, 1)
    assert weights[0, 0].tolist() == pytest.approx([0.6 / 2.2, 0.8 / 2.2, 0.8 / 2.2])


def test_equation_3_and_the_stop_loss_by_hand(tiny, regions, paragraphs):
    generator = tiny(plain=True)
    generator.word_rnn.embed.weight.data.zero_()  # all 12 words are equally likely
    generator.planner.stop.weight.data.zero_()
    generator.planner.stop.bias.data.fill_(math.log(1 / 3))  # STOP has 1/4
    losses = generator.losses(regions, paragraphs, WHOLE)
    assert losses["reconstruction"].item() == pytest.approx((13 + 5) / 2 * math.log(12))
    assert losses["stop"].item() == pytest.approx(-(3 * math.log(0.75) + 2 * math.log(0.25)) / 2)


def test_a_caption_teaches_no_stop(tiny, regions, paragraphs):
    assert tiny().losses(regions, paragraphs[:, :1], ~WHOLE)["stop"] == 0


def test_guidance_by_hand():
    phrases, sentence = torch.tensor([[[4, 5], [5, 0], [0, 0]]]), pad_paragraphs([[[5, 4, 7]]])
    loss = guidance_loss(torch.tensor([[[0.25, 0.75, 0.0]]]), phrases, sentence)
    assert loss.item() == pytest.approx(-math.log(0.25 + 0.75 * math.exp(-3)))


def test_fatigue_starts_at_nothing_and_grows_with_the_count():
    fatigue, earlier = Fatigue(7), torch.tensor([[1, 4, 4, 4, 5, UNKNOWN, END, PAD]])
    assert not fatigue(earlier).any()
    fatigue.shared.data.fill_(0.1)
    cost = fatigue(earlier)[0]
    assert (cost / cost[5]).tolist() == pytest.approx([0, 0, 0, 0, 2, 1, 0])  # log 4 = 2 log 2


def test_both_attentions_change_with_their_query(tiny, regions, paragraphs):
    by_region, by_word, _ = trace_attention(tiny(plain=True), regions[:1], paragraphs[0])
    assert not torch.allclose(by_region[0], by_region[1], atol=1e-4)
    assert not torch.allclose(by_word[0, 0], by_word[0, 1], atol=1e-5)
    assert torch.allclose(by_word.sum(2), torch.ones(3, 5))


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_equals_its_examples_whatever_the_padding(tiny, regions, paragraphs, kind):
    generator = tiny(**kind)
    second = PhrasedRegions(*(part[1:, :2] for part in vars(regions).values()))
    alone = [
        generator.losses(regions[:1], paragraphs[:1], WHOLE[:1]),
        generator.losses(second, paragraphs[1:, :2, :5], WHOLE[:1]),
    ]
    together = generator.losses(regions, F.pad(paragraphs, (0, 2, 0, 1)), WHOLE)
    for name, loss in together.items():
        assert loss.item() == pytest.approx(sum(own[name].item() for own in alone) / 2, rel=1e-5)
    settings = ParagraphSettings(BeamSettings(2, max_words=5), block_trigrams=True)
    written = words_of(write_paragraphs(generator, regions, settings))
    assert written[1:] == words_of(write_paragraphs(generator, second, settings))


def test_no_word_is_predicted_from_what_comes_after_it(tiny, regions, paragraphs):
    generator, changed = tiny(), paragraphs.clone()
    changed[0, 1, 1] = 6  # the fifth word to be predicted
    before, after = (generator(regions, text)[0] for text in (paragraphs, changed))
    assert torch.allclose(before[:5], after[:5]) and not torch.allclose(before[6], after[6])


@pytest.mark.parametrize("kind", KINDS)
def test_writing_and_teacher_forcing_are_one_model(tiny, regions, kind):
    generator = tiny(**kind)
    generator.word_rnn.bias.data[[0, 1, UNKNOWN]] = -20
    generator.word_rnn.bias.data[END] = -5
    greedy = ParagraphSettings(BeamSettings(1, max_words=4), sentences=3)
    written = write_paragraphs(generator, regions, greedy)
    guesses = generator(regions, written)[0].argmax(1).view(2, 3, 5)
    assert torch.equal(guesses[..., :4], written[..., 1:5])


@pytest.mark.parametrize("kind", [*KINDS, "flat"])
def test_each_model_learns_one_batch_by_heart(tiny, regions, paragraphs, kind):
    model = ImageFlat(4, 12, tiny(word=24).settings) if kind == "flat" else tiny(**kind)
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(150):
        optimiser.zero_grad()
        sum(model.losses(regions, paragraphs, WHOLE).values()).backward()
        optimiser.step()
    write = ImageFlat.write if kind == "flat" else write_paragraphs
    assert words_of(write(model, regions, ParagraphSettings())) == words_of(paragraphs)


def test_at_most_six_sentences_of_thirty_words(tiny, regions):
    generator = tiny()
    generator.word_rnn.bias.data[END] = generator.planner.stop.bias.data[0] = -99
    written = words_of(write_paragraphs(generator, regions, ParagraphSettings()))
    assert [[len(sentence) for sentence in own] for own in written] == [[30] * 6] * 2


def test_a_given_first_sentence_steers_the_rest_and_is_never_the_last(tiny, regions, paragraphs):
    generator = tiny()
    generator.planner.stop.bias.data.fill_(99)
    assert write_paragraphs(generator, regions, ParagraphSettings()).size(1) == 1
    written = write_paragraphs(generator, regions, ParagraphSettings(), paragraphs[:, 0])
    assert [own[:-1] for own in words_of(written)] == [[[4, 5, 6]], [[9, 10]]]
    topics = [generator.plan(regions, text)[0].topic for text in (paragraphs, paragraphs.flip(0))]
    assert torch.equal(topics[0][:, 0], topics[1][:, 0])
    assert not torch.allclose(topics[0][:, 1], topics[1][:, 1])


def test_unknown_words_are_passed_over(tiny):
    summaries = tiny().summarise(pad_paragraphs([[[4, 5], [4, UNKNOWN, 5], [UNKNOWN]]]))[0]
    assert torch.allclose(summaries[0], summaries[1]) and not summaries[2].any()


@pytest.mark.parametrize("concat", [False, True])
def test_blocking_leaves_no_trigram_twice(tiny, regions, concat):
    generator = tiny(plain=True)
    generator.word_rnn.bias.data[[4, 5]], generator.word_rnn.bias.data[END] = 6, -9

    def repeats(block):
        settings = ParagraphSettings(BeamSettings(2, max_words=6), block, sentences=5)
        if concat:
            written = sentence_concat(generator, regions, settings, torch.rand(2, 4, 7))
        else:
            written = write_paragraphs(generator, regions, settings)
        runs = [tuple(s[at : at + 3]) for s in words_of(written)[0] for at in range(len(s) - 2)]
        return len(runs) - len(set(runs))

    assert repeats(block=True) == 0 < repeats(block=False)
