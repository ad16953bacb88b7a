import math
from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from paragen_lite.batches import pad_paragraphs
from paragen_lite.rtt_gan.adversarial import (
    Recipe,
    adversarial_loss,
    critic_losses,
    imitate,
    straight_through,
)
from paragen_lite.rtt_gan.critics import CriticSettings, build_critics, constrain, gradient_penalty
from paragen_lite.rtt_gan.spoiling import repeat_sentences, shuffle_sentences, shuffle_words
from paragen_lite.text import END, PAD, START

SMALL = CriticSettings(embed=5, hidden=4, echo=True)


def linear_critics(slope=1.0):
    """A word's embedding is its number, and a step's score is `slope` times its input."""
    critics = build_critics(12, CriticSettings(embed=1, hidden=1))
    for critic in critics.values():
        critic.embed.weight.data = torch.arange(12.0)[:, None]
        critic.step_scores = lambda steps: slope * steps[..., 0]
    return critics


def test_equation_2_by_hand():
    real, fake = pad_paragraphs([[[4, 6], [10, 0]]]), pad_paragraphs([[[7, 9], [4, 9]]])
    real[0, 1, 2:] = torch.tensor([END, PAD])
    terms = critic_losses(linear_critics(), real, fake, Recipe())
    # With END as 2, the real sentences have the means 4 and 6, and the others 6 and 5.
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(
        {"sentence_gap": -0.5, "sentence_critic": 0.5, "topic_gap": -0.5, "topic_critic": 0.5}
    )


def test_equation_4_by_hand(tiny, regions):
    fake, recipe = pad_paragraphs([[[7, 9], [4, 9]]]), Recipe(weight=0.1, sentence_weight=0.5)
    loss = adversarial_loss(tiny(), linear_critics(), regions[:1], fake, recipe)
    assert loss.item() == pytest.approx(-0.1 * (0.5 * 5.5 + 5.5))


@pytest.mark.parametrize(("slope", "penalty"), [(1.0, 0.0), (6.0, 4.0)])
def test_the_gradient_penalty_by_hand(slope, penalty):
    critic = linear_critics(slope)["sentence"]
    text = critic.read(pad_paragraphs([[[4, 5, 6]]]))  # the mean of 4 steps: half the slope
    assert gradient_penalty(critic, text, text).item() == pytest.approx(penalty)


@pytest.mark.parametrize(("every_word", "gradient"), [(False, [-0.4, 0.4]), (True, [-0.32, 0.32])])
def test_the_straight_through_gradient_by_hand(every_word, gradient):
    logits = torch.tensor([[0.0, math.log(4)]], requires_grad=True)  # p is 0.2 and 0.8
    one_hot = straight_through(logits, torch.tensor([1]), every_word)
    assert one_hot.tolist() == [[0, 1]]
    (one_hot @ torch.tensor([0.5, 2.5])).backward()
    assert logits.grad[0].tolist() == pytest.approx(gradient)


@pytest.mark.parametrize("name", ["sentence", "topic"])
def test_one_hot_words_and_padding_change_no_score(paragraphs, name):
    critic, words = build_critics(12, SMALL)[name], paragraphs[..., 1:]
    scores = critic(*critic.read(paragraphs))
    one_hot = F.one_hot(words[words != PAD], 12).float()
    assert torch.allclose(critic(*critic.read(paragraphs, one_hot)), scores)
    assert torch.allclose(critic(*critic.read(F.pad(paragraphs, (0, 3, 0, 2)))), scores)
    alone = critic(*critic.read(paragraphs[1:, :2, :5]))
    assert torch.allclose(alone, scores[-len(alone) :])


def test_a_step_is_scored_on_what_came_before_it_only(paragraphs):
    critic = build_critics(12, SMALL)["topic"]
    steps, _ = critic.read(paragraphs)
    assert torch.allclose(critic.step_scores(steps)[:, :2], critic.step_scores(steps[:, :2]))


@pytest.mark.parametrize("every_word", [False, True])
@pytest.mark.parametrize("name", ["sentence", "topic"])
def test_each_critic_alone_gives_the_generator_a_gradient(
    tiny, regions, paragraphs, name, every_word
):
    generator, critics = tiny(), {name: build_critics(12, SMALL)[name]}
    _, fake = imitate(generator, regions, paragraphs, max_words=4)
    adversarial_loss(generator, critics, regions, fake, Recipe(every_word=every_word)).backward()
    still = {
        n
        for n, weight in generator.named_parameters()
        if weight.grad is None or not weight.grad.any()
    }
    assert still == {"planner.stop.weight", "planner.stop.bias"}


def test_the_critics_move_only_what_the_recipe_names(tiny, regions, paragraphs):
    generator, recipe = tiny(), Recipe(moves=("word_rnn.fatigue.",))
    adversarial_loss(generator, build_critics(12, SMALL), regions, paragraphs, recipe).backward()
    moved = {name for name, weight in generator.named_parameters() if weight.grad is not None}
    assert moved == {"word_rnn.fatigue.shared", "word_rnn.fatigue.own"}


def test_generated_text_has_the_form_of_real_text(tiny, regions, paragraphs):
    real, fake = imitate(tiny(), regions, paragraphs, max_words=7)
    assert real.shape == fake.shape and torch.equal(real[..., 0], fake[..., 0])
    for sentence in fake[fake[..., 0] != PAD].tolist():
        end = sentence.index(END)
        assert sentence[0] == START and min(sentence[1:end]) > END and not any(sentence[end + 1 :])


def test_the_critics_learn_to_tell_real_from_fake(paragraphs):
    critics, fake = build_critics(12, SMALL), paragraphs.masked_fill(paragraphs > END, 11)
    recipe = replace(Recipe(), penalty=10.0, spoiled=True)
    optimiser = torch.optim.Adam(critics.parameters(), 0.02)
    for _ in range(30):
        terms = critic_losses(critics, paragraphs, fake, recipe)
        optimiser.zero_grad()
        sum(terms.values()).backward()
        optimiser.step()
    assert terms["sentence_gap"] > 0.5 and terms["topic_gap"] > 0.5


def test_clipping_boxes_every_weight_and_the_penalty_recipe_only_the_embeddings():
    clipped, free = build_critics(12, SMALL).values()
    constrain(clipped, 0.01), constrain(free, None)
    assert max(w.abs().max().item() for w in clipped.parameters()) == pytest.approx(0.01)
    assert torch.allclose(free.embed.weight.norm(dim=1), torch.ones(12))
    assert free.score.weight.abs().max() > 0.01


def test_each_spoiler_does_its_one_thing(paragraphs):
    many = paragraphs.repeat(50, 1, 1)
    for spoil in (shuffle_words, shuffle_sentences, repeat_sentences):
        assert torch.equal(spoil(many)[..., 0], many[..., 0])
    words = shuffle_words(many)
    assert torch.equal(words.sort().values, many.sort().values) and not torch.equal(words, many)
    assert torch.equal(words == END, many == END)
    spoiled = (shuffle_sentences(many).tolist(), repeat_sentences(many).tolist())
    for real, shuffled, repeated in zip(many.tolist(), *spoiled, strict=True):
        assert shuffled != real and sorted(shuffled) == sorted(real)
        assert repeated[0] == real[0] and set(map(tuple, repeated)) < set(map(tuple, real))


def test_a_clipped_critics_tiny_gradient_survives_half_precision(paragraphs):
    critic = build_critics(12, SMALL)["topic"]
    constrain(critic, 0.01)
    steps, present = critic.read(paragraphs)
    (full,) = torch.autograd.grad(1e-6 * critic(steps, present).sum(), steps)
    with torch.autocast("cpu", torch.float16):
        scores = critic(steps, present)
    assert full.any() and torch.equal(torch.autograd.grad(1e-6 * scores.sum(), steps)[0], full)
