"""RTT-GAN's generator as its equations are written: sentence by sentence, and word by word.

It shares the tuned generator's weights and none of its loops. The papers' recipe gives it one
paragraph at a time; lesson 06 also gives it padded batches.
"""

from collections.abc import Callable, Iterator

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from paragen_lite.rtt_gan.attention import Attention
from paragen_lite.rtt_gan.generator import Generator, Paragraphs, guidance_loss
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.rtt_gan.planner import Plan, Planner
from paragen_lite.rtt_gan.recurrence import Cell
from paragen_lite.rtt_gan.word_rnn import WordRnn
from paragen_lite.text import END, PAD, START, UNKNOWN

WordStep = Callable[[Tensor, Cell], tuple[Cell, Tensor]]  # gives the new state and f^l


def attend(
    attention: Attention, values: Tensor, query: Tensor, log_prior: Tensor
) -> tuple[Tensor, Tensor]:
    q = attention.alpha * attention.beta(query)
    weights = ((q[:, None] @ values.mT)[:, 0] + log_prior).softmax(1)
    return (weights[:, None] @ values)[:, 0], weights


class Picture:
    """What the generator has seen of a batch of pictures, and planned so far."""

    def __init__(self, generator: Generator, regions: PhrasedRegions) -> None:
        assert isinstance(generator.planner, Planner)
        self.generator, self.planner, self.regions = generator, generator.planner, regions
        self.encoded, rnn = generator.encoder(regions), generator.word_rnn
        vectors = rnn.embed(regions.phrases)
        self.offered = vectors + rnn.tag(self.encoded)[:, :, None] if rnn.tag else vectors
        zeros = self.encoded.new_zeros(len(vectors), self.planner.sentence_rnn.hidden_size)
        self.paragraph, self.sentence = None, (zeros, zeros)

    def plan(self, earlier: Paragraphs) -> Plan:
        planner, said = self.planner, self.generator.summarise(earlier[:, -1:].flatten(1))
        self.paragraph = paragraph = planner.paragraph_rnn(planner.norm(said), self.paragraph)
        query = torch.cat([paragraph[0], self.sentence[0]], 1)
        seen, a = attend(planner.attention, self.encoded, query, self.regions.mask.log())  # Eq. 5
        inputs = torch.cat([seen, paragraph[0]], 1) if planner.shortcut else seen
        self.sentence = planner.sentence_rnn(inputs, self.sentence)
        return Plan(self.sentence[0], planner.stop(self.sentence[0])[:, 0], a)

    def cost(self, earlier: Paragraphs) -> Float[Tensor, "batch #vocabulary"]:
        fatigue = self.generator.word_rnn.fatigue
        return fatigue(earlier.flatten(1)) if fatigue else self.encoded.new_zeros(len(earlier), 1)


def word_step(rnn: WordRnn, plan: Plan, offered: Tensor, phrases: Tensor) -> tuple[WordStep, Cell]:
    topic, zeros = rnn.topic(plan.topic), plan.topic.new_zeros(len(phrases), rnn.lstm.hidden_size)
    log_a = (plan.attention[..., None] + 1e-9).log().expand(phrases.shape)
    log_prior = log_a.masked_fill(phrases == PAD, -torch.inf).flatten(1)
    offered = offered.flatten(1, 2)  # the words of all phrases, in one row

    def step(last: Int[Tensor, "rows"], cell: Cell) -> tuple[Cell, Tensor]:
        assert rnn.attention
        hint, _ = attend(rnn.attention, offered, torch.cat([topic, cell[0]], 1), log_prior)  # Eq. 6
        return rnn.lstm(torch.cat([rnn.dropout(rnn.embed(last)), topic, hint], 1), cell), hint

    return step, (zeros, zeros)


def teacher_forced(
    generator: Generator, regions: PhrasedRegions, paragraphs: Paragraphs
) -> Iterator[tuple[Plan, list[Float[Tensor, "batch vocabulary"]]]]:
    """For each sentence: its plan, and the logits of each of its words."""
    picture, rnn = Picture(generator, regions), generator.word_rnn
    for number, sentence in enumerate(paragraphs.unbind(1)):
        plan, cost = picture.plan(paragraphs[:, :number]), picture.cost(paragraphs[:, :number])
        step, cell = word_step(rnn, plan, picture.offered, regions.phrases)
        logits = []
        for last in sentence.T[: int((sentence != PAD).sum(1).max()) - 1]:
            cell, hint = step(last, cell)
            logits.append(rnn.logits(cell[0], hint) - cost)
        yield plan, logits


def losses(
    generator: Generator, regions: PhrasedRegions, paragraphs: Paragraphs
) -> dict[str, Tensor]:
    """`Generator.losses` for whole paragraphs."""
    plans, surprises = [], []
    for number, (plan, steps) in enumerate(teacher_forced(generator, regions, paragraphs)):
        plans.append(plan)
        for logits, words in zip(steps, paragraphs[:, number].T[1:], strict=False):
            surprises.append(F.cross_entropy(logits, words, ignore_index=PAD, reduction="sum"))
    terms = {"reconstruction": torch.stack(surprises).sum() / len(paragraphs)}
    return terms | plan_losses(generator, plans, regions, paragraphs)


def plan_losses(
    generator: Generator, plans: list[Plan], regions: PhrasedRegions, paragraphs: Paragraphs
) -> dict[str, Tensor]:
    counts, stops = (paragraphs[..., 0] != PAD).sum(1), []
    for number, plan in enumerate(plans, 1):
        odds = torch.where(counts == number, plan.stop, -plan.stop)
        stops.append(-F.logsigmoid(odds)[counts >= number].sum())
    terms = {"stop": torch.stack(stops).sum() / len(paragraphs)}
    if weight := generator.settings.guidance:
        attention = torch.stack([plan.attention for plan in plans], 1)
        astray = guidance_loss(attention, regions.phrases, paragraphs)[paragraphs[..., 0] != PAD]
        terms["guidance"] = weight * astray.sum() / len(paragraphs)
    return terms


@torch.no_grad()
def write(
    generator: Generator, regions: PhrasedRegions, sentences: int, width: int, max_words: int
) -> Paragraphs:
    """Beam search for one picture, with a step of the model for each beam."""
    picture, rnn = Picture(generator, regions), generator.word_rnn
    written = regions.phrases.new_full((1, sentences, max_words + 2), PAD)
    for number in range(sentences):
        plan, cost = picture.plan(written[:, :number]), picture.cost(written[:, :number])
        step, blank = word_step(rnn, plan, picture.offered, regions.phrases)
        beams = [(0.0, [START], blank)]
        while any(words[-1] != END for _, words, _ in beams):
            longer = [beam for beam in beams if beam[1][-1] == END]
            for total, words, cell in (beam for beam in beams if beam[1][-1] != END):
                cell, hint = step(written.new_tensor(words[-1:]), cell)
                log_probs = (rnn.logits(cell[0], hint) - cost)[0].log_softmax(0)
                log_probs[[PAD, START, UNKNOWN] + [END] * (len(words) == 1)] = -torch.inf
                best = [END] if len(words) > max_words else log_probs.topk(width).indices.tolist()
                longer += [(total + log_probs[w].item(), [*words, w], cell) for w in best]
            beams = sorted(longer, key=lambda beam: -beam[0])[:width]
        written[0, number, : len(beams[0][1])] = written.new_tensor(beams[0][1])
    return written
