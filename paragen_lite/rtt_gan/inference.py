"""Writing a paragraph (RTT-GAN section 4.1), and tracing what was attended to on the way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from paragen_lite.batches import MAX_SENTENCES
from paragen_lite.decoding import (
    BeamSettings,
    State,
    Step,
    best_sentence,
    log_probability,
    sample,
    with_costs,
    without_repeated_trigrams,
    without_repeats,
)
from paragen_lite.rtt_gan.generator import Generator, Paragraphs
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.rtt_gan.planner import Memory, Plan
from paragen_lite.rtt_gan.word_rnn import Offer, WordSteps
from paragen_lite.text import END, PAD, START


@dataclass(frozen=True)
class ParagraphSettings:
    beam: BeamSettings = field(default_factory=lambda: BeamSettings(width=2))
    block_trigrams: bool = False
    sentences: int | None = None  # None: until STOP
    repeat_words: bool = True  # False: only stop words may come twice in a sentence
    most_sentences: int = MAX_SENTENCES  # also of the paragraphs that it learns from
    words: int | None = None  # in place of STOP: it ends with the sentence that reaches so many
    repeat_cost: float = 0.0  # a fatigue that is set, not learned, and spares the stop words

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ParagraphSettings":
        return cls(**{**stored, "beam": BeamSettings(**stored["beam"])})


@torch.no_grad()
def write_paragraphs(
    generator: Generator,
    regions: PhrasedRegions,
    settings: ParagraphSettings,
    first: Int[Tensor, "batch steps"] | None = None,
    counts: Int[Tensor, "batch"] | None = None,
    dice: Float[Tensor, "batch sentences steps"] | None = None,
) -> Paragraphs:
    """Plan a sentence, write it, read it, and go on.

    `first` takes the first sentence's place, and `counts` of sentences take STOP's. With `dice`,
    uniform random numbers, a sentence's words are drawn, and with its last number STOP too.
    """
    (encoded, turn), memory = generator.look(regions), Memory()
    offer = generator.word_rnn.offer(regions.phrases, encoded)
    sentences = [regions.phrases.new_full((len(encoded), 1), PAD)]  # nothing has been said
    going = regions.mask[:, 0]
    for number in range(settings.sentences or settings.most_sentences):
        plan, memory = turn(generator.summarise(sentences[-1]), memory)
        if number == 0 and first is not None:
            sentences.append(first)
            continue
        earlier = torch.cat(sentences, 1)
        decoder = generator.word_rnn.decoder(plan, offer, earlier)
        step, state = restrict(decoder, settings, earlier, generator.free)
        state = tuple(part[going] for part in state)
        if dice is None:
            best, enough = best_sentence(step, state, settings.beam), plan.stop > 0
        else:
            best = sample(step, state, dice[going, number, :-1])
            enough = dice[:, number, -1] < plan.stop.sigmoid()
        best = F.pad(best, (1, 0), value=START)
        sentences.append(best.new_full((len(going), best.size(1)), PAD).index_put((going,), best))
        if counts is not None:
            going = counts > number + 1
        elif settings.words:
            going = going & ((torch.cat(sentences, 1) > END).sum(1) < settings.words)
        elif settings.sentences is None:
            going = going & ~enough
        if not going.any():
            break
    return stack_sentences(sentences[1:])


def paragraph_log_probability(
    generator: Generator,
    regions: PhrasedRegions,
    paragraphs: Paragraphs,
    settings: ParagraphSettings,
) -> Float[Tensor, "batch"]:
    """How likely `write_paragraphs` was to draw these words, and to stop where it did."""
    plans, offer = generator.plan(regions, paragraphs)
    present = paragraphs[..., 0] != PAD
    rows, numbers = present.nonzero().T
    places = torch.arange(present.size(1), device=rows.device)
    earlier = (paragraphs[rows] * (places < numbers[:, None])[..., None]).flatten(1)
    plan = Plan(*(part[rows, numbers] for part in plans))
    decoder = generator.word_rnn.decoder(plan, Offer(*(part[rows] for part in offer)), earlier)
    decoder = restrict(decoder, settings, earlier, generator.free)
    words = log_probability(*decoder, paragraphs[rows, numbers, 1:], settings.beam.max_words)
    last = numbers == present.sum(1)[rows] - 1
    chosen = (numbers < settings.most_sentences - 1) & (not settings.words)
    stops = F.logsigmoid(torch.where(last, plan.stop, -plan.stop)) * chosen
    return words.new_zeros(len(paragraphs)).index_add(0, rows, words + stops)


def restrict(
    decoder: tuple[Step, State],
    settings: ParagraphSettings,
    earlier: Int[Tensor, "batch words"],
    free: Bool[Tensor, "vocabulary"],
    full_stop: int = END,
) -> tuple[Step, State]:
    """The same decoder, without the repeats that the settings forbid."""
    if settings.repeat_cost:
        uses = earlier.new_zeros(len(earlier), len(free)).scatter_add_(
            1, earlier, (~free)[earlier].long()
        )
        decoder = with_costs(*decoder, settings.repeat_cost * uses.log1p())
    if not settings.repeat_words:
        decoder = without_repeats(*decoder, free, full_stop)
    return without_repeated_trigrams(*decoder, earlier) if settings.block_trigrams else decoder


def stack_sentences(sentences: list[Int[Tensor, "batch steps"]]) -> Paragraphs:
    return pad_sequence([sentence.T for sentence in sentences], True, PAD).permute(2, 0, 1)


@torch.no_grad()
def trace_attention(
    generator: Generator, regions: PhrasedRegions, paragraph: Int[Tensor, "sentences steps"]
) -> tuple[Float[Tensor, "sentences regions"], Float[Tensor, "sentences steps slots"], Offer]:
    """For one picture: each sentence's a_j, Eq. 6's weights at each word, and what they weigh."""
    plans, offer = generator.plan(regions, paragraph[None])
    steps, count = WordSteps(generator.word_rnn, plans, offer), len(paragraph)
    cell, rows, found = steps.blank(count), torch.arange(count, device=paragraph.device), []
    for last in generator.word_rnn.embed(paragraph[:, :-1].T):
        cell, _, weights = steps.advance(*steps.given(last, rows), cell, rows, count)
        found.append(weights.flatten(0, -2))
    return plans.attention[0], torch.stack(found, 1), offer
