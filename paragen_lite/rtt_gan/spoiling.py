"""Real paragraphs, each spoiled in one way."""

import torch

from paragen_lite.rtt_gan.generator import Paragraphs
from paragen_lite.text import END, PAD


def _dice(like: torch.Tensor) -> torch.Tensor:
    return torch.rand(like.shape, device=like.device)


def shuffle_words(paragraphs: Paragraphs) -> Paragraphs:
    """Within each sentence. The markers stay where they are."""
    places = torch.arange(paragraphs.size(2), device=paragraphs.device).expand_as(paragraphs)
    ranks = torch.where(paragraphs > END, 1 + _dice(paragraphs), 2.0 * places)
    return paragraphs.gather(2, ranks.argsort(2))


def shuffle_sentences(paragraphs: Paragraphs) -> Paragraphs:
    """Into any order but their own."""
    absent = paragraphs[..., 0] == PAD
    order = (_dice(absent) + absent).argsort(1)
    places, counts = torch.arange(absent.size(1), device=absent.device), (~absent).sum(1, True)
    unmoved = ((order == places) | absent).all(1, keepdim=True)
    order = torch.where(unmoved & ~absent, (places + 1) % counts, order)
    return paragraphs.take_along_dim(order[..., None], 1)


def repeat_sentences(paragraphs: Paragraphs) -> Paragraphs:
    """About half of the later sentences, and at least one, give way to an earlier sentence."""
    present = paragraphs[..., 0] != PAD
    places = torch.arange(present.size(1), device=present.device)
    draws = _dice(present) + (~present | (places == 0))
    again = present & ((draws < 0.5) | (draws == draws.amin(1, keepdim=True)))
    spoiled, rows = paragraphs.clone(), torch.arange(len(paragraphs), device=present.device)
    for place in range(1, len(places)):
        earlier = spoiled[rows, torch.randint_like(rows, place)]
        spoiled[:, place] = torch.where(again[:, place, None], earlier, spoiled[:, place])
    return spoiled
