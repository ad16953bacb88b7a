"""Paragraphs without RTT-GAN's hierarchy: Image-Flat and Sentence-Concat."""

from dataclasses import replace
from itertools import groupby

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from paragen_lite.batches import MAX_SENTENCES, pad_paragraphs
from paragen_lite.decoding import best_sentence, sample
from paragen_lite.rtt_gan.generator import Generator, Paragraphs
from paragen_lite.rtt_gan.inference import (
    ParagraphSettings,
    restrict,
    stack_sentences,
    write_paragraphs,
)
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.rtt_gan.planner import Plan
from paragen_lite.rtt_gan.settings import GeneratorSettings
from paragen_lite.text import END, PAD, START
from paragen_lite.toms.lstm import LstmSettings
from paragen_lite.toms.nic import Nic

CONCAT_SENTENCES = 5


class ImageFlat(nn.Module):
    """NIC, to which a paragraph is one long sentence, and the full stop one more word."""

    free: Tensor

    def __init__(self, features: int, words: int, settings: GeneratorSettings) -> None:
        super().__init__()
        self.full_stop, dropout = words, settings.word_dropout
        sizes = LstmSettings(
            settings.embed, settings.word, 1, dropout, dropout, settings.region_dropout
        )
        self.nic = Nic(features, words + 1, sizes)
        self.register_buffer("free", torch.ones(words + 1, dtype=torch.bool), persistent=False)

    def losses(
        self, regions: PhrasedRegions, paragraphs: Paragraphs, whole: Tensor
    ) -> dict[str, Tensor]:
        marked = paragraphs.masked_fill(paragraphs == END, self.full_stop).flatten(1)
        rows = [F.pad(row[row > END], (0, 1), value=END) for row in marked]
        flat = F.pad(pad_sequence(rows, True, PAD), (1, 0), value=START)
        return {"reconstruction": self.nic.losses(regions.features[:, 0], flat)["sentence"]}

    @torch.no_grad()
    def write(self, regions: PhrasedRegions, settings: ParagraphSettings) -> Paragraphs:
        start, nothing = self.nic.start(regions.features[:, 0]), regions.phrases[:, 0, :0]
        decoder = restrict((self.nic.step, start), settings, nothing, self.free, self.full_stop)
        longer = replace(settings.beam, max_words=MAX_SENTENCES * (settings.beam.max_words + 1))
        written = best_sentence(*decoder, longer).tolist()
        runs = [groupby(row, lambda word: END < word < self.full_stop) for row in written]
        return pad_paragraphs([[list(s) for words, s in own if words] or [[]] for own in runs])


@torch.no_grad()
def sentence_concat(
    captioner: Generator,
    regions: PhrasedRegions,
    settings: ParagraphSettings,
    dice: Float[Tensor, "batch sentences steps"],
) -> Paragraphs:
    """Each sentence is written as if it were the first: one by beam search, the rest sampled."""
    first = write_paragraphs(captioner, regions, replace(settings, sentences=1))
    plans, offer = captioner.plan(regions, first)
    plan, sentences = Plan(*(part[:, 0] for part in plans)), [first[:, 0]]
    for rolls in dice.unbind(1):
        decoder = captioner.word_rnn.decoder(plan, offer, earlier=first[:, 0, :0])
        decoder = restrict(decoder, settings, torch.cat(sentences, 1), captioner.free)
        sentences.append(F.pad(sample(*decoder, rolls), (1, 0), value=START))
    return stack_sentences(sentences)
