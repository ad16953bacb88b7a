"""The tuned path, on a padded batch, against the plain reference on each example alone."""

import pytest
import torch

from paragen_lite.benchmark import plain_contest, plain_generator
from paragen_lite.decoding import BeamSettings
from paragen_lite.rtt_gan.adversarial import Recipe, adversarial_loss, critic_losses, imitate
from paragen_lite.rtt_gan.critics import CriticSettings, build_critics
from paragen_lite.rtt_gan.inference import ParagraphSettings, write_paragraphs
from paragen_lite.text import END, PAD


def alone(regions, paragraphs):
    for row, paragraph in enumerate(paragraphs):
        yield regions[row : row + 1], paragraph[None, paragraph[:, 0] != PAD]


@pytest.mark.parametrize("plain", [True, False], ids=["the paper's", "with additions"])
def test_the_generators_losses(tiny, regions, paragraphs, same_learning, plain):
    generator = tiny(plain)
    tuned = generator.losses(regions, paragraphs, torch.tensor([True, True]))
    each = [plain_generator.losses(generator, *one) for one in alone(regions, paragraphs)]
    same_learning(generator, tuned, each)


def test_the_critics_losses(tiny, regions, paragraphs, same_learning):
    critics = build_critics(12, CriticSettings(embed=5, hidden=4))
    real, fake = imitate(tiny(), regions, paragraphs, max_words=5)
    tuned = {
        n: t for n, t in critic_losses(critics, real, fake, Recipe()).items() if "gap" not in n
    }
    pairs = zip(alone(regions, real), alone(regions, fake), strict=True)
    same_learning(
        critics, tuned, [plain_contest.critic_losses(critics, r[1], f[1]) for r, f in pairs]
    )


@pytest.mark.parametrize("every_word", [False, True])
def test_the_adversarial_loss(tiny, regions, paragraphs, same_learning, every_word):
    generator, critics = tiny(), build_critics(12, CriticSettings(embed=5, hidden=4))
    recipe = Recipe(weight=100.0, every_word=every_word)
    tuned = {"loss": adversarial_loss(generator, critics, regions, paragraphs, recipe)}
    each = [
        {"loss": plain_contest.adversarial_loss(generator, critics, *one, recipe)}
        for one in alone(regions, paragraphs)
    ]
    same_learning(generator, tuned, each)


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("ending", [-3.0, 0.1, 1.0])
def test_beam_search(tiny, regions, width, ending):
    generator = tiny()
    generator.word_rnn.bias.data[END] = ending
    settings = ParagraphSettings(BeamSettings(width, max_words=5), sentences=3)
    for row, tuned in enumerate(write_paragraphs(generator, regions, settings)):
        (plain,) = plain_generator.write(generator, regions[row : row + 1], 3, width, 5)
        assert tuned[tuned != PAD].tolist() == plain[plain != PAD].tolist()
