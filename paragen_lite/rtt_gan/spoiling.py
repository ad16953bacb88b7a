"""Real paragraphs, each spoiled in one way."""

import torch

from paragen_lite.data.vocabulary import END, PAD
from paragen_lite.rtt_gan.generator import Paragraphs


def shuffle_words(paragraphs: Paragraphs) -> Paragraphs:
    """Within each sentence. The markers stay where they are."""
    places = torch.arange(paragraphs.size(2)).expand_as(paragraphs)
    ranks = torch.where(paragraphs > END, 1 + torch.rand(paragraphs.shape), 2.0 * places)
    return paragraphs.gather(2, ranks.argsort(2))


def shuffle_sentences(paragraphs: Paragraphs) -> Paragraphs:
    """Into any order but their own."""
    absent = paragraphs[..., 0] == PAD
    order = (torch.rand(absent.shape) + absent).argsort(1)
    places, counts = torch.arange(absent.size(1)), (~absent).sum(1, keepdim=True)
    unmoved = ((order == places) | absent).all(1, keepdim=True)
    order = torch.where(unmoved & ~absent, (places + 1) % counts, order)
    return paragraphs.take_along_dim(order[..., None], 1)


def repeat_sentences(paragraphs: Paragraphs) -> Paragraphs:
    """About half of the later sentences, and at least one, give way to an earlier sentence."""
    present = paragraphs[..., 0] != PAD
    places = torch.arange(present.size(1))
    draws = torch.rand(present.shape) + (~present | (places == 0))
    again = present & ((draws < 0.5) | (draws == draws.amin(1, keepdim=True)))
    spoiled, rows = paragraphs.clone(), torch.arange(len(paragraphs))
    for place in places[1:].tolist():
        earlier = spoiled[rows, torch.randint(place, rows.shape)]
        spoiled[:, place] = torch.where(again[:, place, None], earlier, spoiled[:, place])
    return spoiled
