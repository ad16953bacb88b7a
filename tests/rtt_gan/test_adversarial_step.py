"""The core's step, with PyTorch's own optimisers."""

import copy

import pytest
import torch
from torch import nn

from paragen_lite.rtt_gan.critics import CriticConfig, SentenceCritic, TopicCritic
from paragen_lite.rtt_gan.train import Batch, Recipe, Unpaired, adversarial_step, write_fakes
from paragen_lite.text import END, PAD

RECIPE = Recipe(weight=50.0, critic_steps=3, clip=0.3)
RATE, MAX_WORDS = 0.1, 4


@pytest.fixture
def critics():
    config = CriticConfig(embed=5, hidden=4)
    return nn.ModuleDict({"sentence": SentenceCritic(12, config), "topic": TopicCritic(12, config)})


@pytest.fixture
def batch(regions, paragraphs):
    return Batch(regions, paragraphs, torch.tensor([True, True]))


def unpaired_like(batch, count):
    """So many pictures and paragraphs, no two of them alike."""
    rows = torch.arange(count) % 2
    regions, real = batch.regions.select(rows), batch.paragraphs[rows]
    regions = regions._replace(features=torch.randn_like(regions.features))
    return Unpaired(regions, torch.where(real > END, torch.randint_like(real, 4, 12), real))


def take_step(generator, critics, batch, unpaired, recipe=RECIPE):
    """Returns the log, and for each update whose it was and the critics' weights before it."""
    models, updates = {"generator": generator, "critics": critics}, []
    optimizers = {name: torch.optim.SGD(model.parameters(), RATE) for name, model in models.items()}
    for name, optimizer in optimizers.items():
        optimizer.register_step_pre_hook(
            lambda *_, name=name: updates.append((name, copy.deepcopy(critics.state_dict())))
        )
    given = *optimizers.values(), batch, unpaired, recipe, MAX_WORDS
    return adversarial_step(generator, critics, *given), updates


def descended(model, loss):
    weights = list(model.parameters())
    gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
    return [w.detach() - RATE * g for w, g in zip(weights, gradients, strict=True)]


@pytest.mark.parametrize(("steps", "count"), [(1, 2), (3, 6), (5, 10), (5, 16), (5, 6)])
def test_the_critics_take_their_clipped_steps_and_then_the_generator_one(
    core, critics, batch, steps, count
):
    unpaired, recipe = unpaired_like(batch, count), Recipe(critic_steps=steps)
    _, updates = take_step(core(), critics, batch, unpaired, recipe)
    assert [name for name, _ in updates] == ["critics"] * steps + ["generator"]
    first, *later = (max(w.abs().max().item() for w in own.values()) for _, own in updates)
    assert first > 1 and later == pytest.approx([0.01] * steps)


def test_too_few_paragraphs_for_the_critics_steps_are_refused(core, critics, batch):
    with pytest.raises(ValueError, match="a paragraph or more for each"):
        take_step(core(), critics, batch, unpaired_like(batch, 2))


def test_each_update_of_the_critics_climbs_equation_2_on_a_batch_of_its_own(core, critics, batch):
    generator, unpaired, by_hand = core(), unpaired_like(batch, 6), copy.deepcopy(critics)
    fakes = write_fakes(generator, unpaired, MAX_WORDS)
    for real, fake in zip(unpaired.real.split(2), fakes.split(2), strict=True):
        gaps = sum(critic(real).mean() - critic(fake).mean() for critic in by_hand.values())
        for weight, new in zip(by_hand.parameters(), descended(by_hand, -gaps), strict=True):
            weight.data = new.clamp(-0.3, 0.3)
    take_step(generator, critics, batch, unpaired)
    torch.testing.assert_close(critics.state_dict(), by_hand.state_dict())


def test_the_generators_update_is_equation_4_by_hand(core, critics, batch):
    generator, unpaired = core(), unpaired_like(batch, 6)
    before = copy.deepcopy(generator)
    for weight in generator.parameters():
        weight.grad = torch.ones_like(weight)  # of an earlier step
    log, _ = take_step(generator, critics, batch, unpaired)

    fake = write_fakes(before, unpaired, MAX_WORDS)[:2]
    words = fake[..., 1:][fake[..., 1:] != PAD]
    p = before(unpaired.regions.select(slice(2)), fake)[0].softmax(1).gather(1, words[:, None])
    one_hot = nn.functional.one_hot(words, 12) * (1 + (p - p.detach()))
    adversarial = -50 * sum(critic(fake, one_hot).mean() for critic in critics.values())
    paired = sum(before.losses(*batch).values())
    torch.testing.assert_close(log["adversarial"], adversarial)
    (pull,) = torch.autograd.grad(adversarial, before.word_rnn.bias, retain_graph=True)
    assert RATE * pull.abs().max() > 1e-4  # or the test could not tell if the term were left out
    torch.testing.assert_close(
        list(generator.parameters()), descended(before, adversarial + paired)
    )


def test_the_generators_step_leaves_the_critics_as_they_were(core, critics, batch):
    gradients = []
    generator = core()
    generator.register_forward_pre_hook(  # it is first called when the critics have finished
        lambda *_: gradients.append([weight.grad.clone() for weight in critics.parameters()])
    )
    _, updates = take_step(generator, critics, batch, unpaired_like(batch, 6))
    torch.testing.assert_close(critics.state_dict(), updates[-1][1], rtol=0, atol=0)
    torch.testing.assert_close([w.grad for w in critics.parameters()], gradients[0], rtol=0, atol=0)
    assert all(weight.requires_grad for weight in critics.parameters())


def test_only_the_paired_texts_are_learned_with_dropout(core, critics, batch):
    generator, modes = core(), []
    generator.encoder.register_forward_pre_hook(lambda encoder, _: modes.append(encoder.training))
    take_step(generator, critics, batch, unpaired_like(batch, 6))
    assert modes == [False, False, True]  # writing, reading its own words, and Eq. 3


def test_a_fused_lstm_keeps_its_gradient_while_dropout_is_off(tiny, critics, batch):
    """On a GPU, cuDNN refuses the backward pass of an LSTM that ran in eval mode."""
    generator, modes = tiny(phrase_attention=False).generator, []
    for part in generator.modules():
        if isinstance(part, nn.RNNBase):
            part.register_forward_pre_hook(lambda lstm, _: modes.append(lstm.training))
    take_step(generator, critics, batch, unpaired_like(batch, 6))
    assert modes and all(modes)
