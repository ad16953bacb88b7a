"""Lesson 04's exercises: RTT-GAN's generator."""

from collections.abc import Iterator
from typing import Any

import torch

from paragen_lite.batches import MAX_SENTENCES, pad_paragraphs
from paragen_lite.course.checks import Case, Exercise, build, drops_out, randn
from paragen_lite.decoding import BeamConfig, best_sentence
from paragen_lite.rtt_gan import generator as core
from paragen_lite.rtt_gan.generator import Generator, RegionBatch
from paragen_lite.text import PAD, UNKNOWN

# No two widths are alike, so that a mix-up shows.
_SIZES = core.GeneratorConfig(region=6, embed=4, paragraph=3, sentence=7, word=5, word_dropout=0.5)
_WORDS = 12


@torch.no_grad()
def write_paragraph(
    generator: Generator, regions: RegionBatch, max_sentences: int = MAX_SENTENCES
) -> list[list[int]]:
    """One picture's paragraph: each sentence's tokens, as `best_sentence` found them."""
    planner, word_rnn, paragraph = generator.planner, generator.word_rnn, []
    v, phrases = generator.encode(regions)
    state, previous = planner.start(v, regions), torch.zeros(1, word_rnn.embed.embedding_dim)
    for _ in range(max_sentences):
        plan, state = planner.step(previous, state)
        words = best_sentence(word_rnn.step, word_rnn.start(plan, phrases), BeamConfig(width=2))
        paragraph.append(words[0].tolist())
        if plan.stop > 0:
            break
        previous = generator.embed_sentences(words)
    return paragraph


def _regions() -> RegionBatch:
    """The second picture has two regions, and padding."""
    phrases = torch.tensor([[[4, 5], [6, PAD], [7, 8]], [[9, 10], [11, PAD], [PAD, PAD]]])
    return RegionBatch(randn(2, 3, 8), torch.rand(2, 3, 4).sort().values, phrases)


def _paragraphs() -> core.Paragraphs:
    return pad_paragraphs([[[4, 5, 4, 6], [7, UNKNOWN], [8]], [[9, 10]]])


def _attention(answer: Any) -> Iterator[Case]:
    attention = build(answer, 4, 5)
    hint = "Return the weighted mean, and then the weights. A score is Σ alpha * beta(query) * v."
    yield Case("one row", attention, randn(1, 3, 4), randn(1, 5), torch.zeros(1, 3), hint=hint)
    hint = "Each row has its own query, and its own softmax over its items."
    yield Case("a batch", attention, randn(3, 3, 4), randn(3, 5), torch.zeros(3, 3), hint=hint)
    padding = torch.tensor([[1.0, 1, 0], [1, 0, 0]]).log()
    hint = "Add log_prior before the softmax, so that padding gets 0 and the rest sums to 1."
    yield Case("padded rows", attention, randn(2, 3, 4), randn(2, 5), padding, hint=hint)
    hint = "log_prior is more than a mask: any number in it is added to its item's score."
    yield Case("a soft prior", attention, randn(2, 3, 4), randn(2, 5), randn(2, 3), hint=hint)


def _planner(answer: Any) -> Iterator[Case]:
    planner = build(answer, _SIZES)
    for about, mask, hint in (
        (
            "one row",
            torch.ones(1, 3),
            "The query joins the new h_p and the old h_s, in that order.",
        ),
        ("a step with a padded region", _regions().mask, "Attention takes the mask's log."),
    ):
        n = len(mask)
        state = randn(n, 3), randn(n, 3), randn(n, 7), randn(n, 7), randn(n, 3, 6), mask.bool()
        hint += " The result is (Plan, state), and a Plan is (topic, stop, attention)."
        yield Case(about, planner.step, randn(n, 4), state, hint=hint)


def _word_rnn(answer: Any) -> Iterator[Case]:
    rnn = build(answer, _WORDS, _SIZES)
    hint = "It is the dot product of output(h_w) with each word's embedding, plus the word's bias."
    yield Case("logits", rnn.logits, randn(2, 5), randn(2, 4), hint=hint)
    hint = "`logits` puts h_w through self.dropout first."
    inputs = randn(9, 5), randn(9, 4)
    yield Case("logits in training", drops_out, rnn, answer.logits, *inputs, hint=hint)

    def log_prior(attention: torch.Tensor) -> torch.Tensor:
        plan = core.Plan(torch.randn(2, 7), torch.zeros(2), attention.softmax(1))
        return rnn.start(plan, rnn.phrase_words(_regions().phrases))[-1]

    hint = "Each word gets log(a_j + 1e-9) of its own region, and padding gets -inf."
    yield Case("log_a in start", log_prior, randn(2, 3), hint=hint)
    hint = "Add 1e-9 before the logarithm, or a weight of 0 would make a gradient NaN."
    yield Case(
        "log_a of an ignored region", log_prior, torch.tensor([[0.0, 0, -200]] * 2), hint=hint
    )

    log_a = torch.rand(2, 6).index_fill(1, torch.tensor(5), 0).log()
    state = randn(2, 5), randn(2, 5), randn(2, 4), randn(2, 6, 4), log_a
    hint = "The query is [topic, h_w], the LSTM reads [word, topic, f_l], and log_a is the prior."
    yield Case("a step", rnn.step, torch.tensor([4, 9]), state, hint=hint)

    def new_state(model: Any, words: torch.Tensor) -> torch.Tensor:
        return model.step(words, state)[1][0]

    hint = "`step` puts the word's embedding through self.dropout."
    yield Case("a step in training", drops_out, rnn, new_state, torch.tensor([4, 9]), hint=hint)


def _reconstruction_loss(answer: Any) -> Iterator[Case]:
    hint = "The targets are the words and END, but not START. Take the sum, and not the mean."
    yield Case("one sentence", answer, randn(3, _WORDS), pad_paragraphs([[[4, 5]]]), hint=hint)
    hint = "Divide by the number of paragraphs, and not by that of sentences or of words."
    yield Case("a padded batch", answer, randn(13, _WORDS), _paragraphs(), hint=hint)


def _stop_loss(answer: Any) -> Iterator[Case]:
    both = torch.tensor([True, True])
    hint = "`stop` holds logits. The target is 1 at the last sentence, and 0 before it. Sum."
    yield Case("one paragraph", answer, randn(1, 3), _paragraphs()[:1], both[:1], hint=hint)
    hint = "Each paragraph has its own last sentence, and no loss after it. Divide by the batch."
    yield Case("a padded batch", answer, randn(2, 3), _paragraphs(), both, hint=hint)
    hint = "It adds nothing to the sum, but still counts in the batch's size."
    one = torch.tensor([False, True])
    yield Case("a text that is not complete", answer, randn(2, 3), _paragraphs(), one, hint=hint)


def _generator(answer: Any) -> Iterator[Case]:
    parts = core.RegionEncoder(8, _SIZES), core.Planner(_SIZES), core.WordRnn(_WORDS, _SIZES)
    generator = build(answer, *parts)
    for about, ids, hint in (
        ("three words", [[4, 5, 6]], "Take the mean of their embeddings."),
        ("a word that comes twice", [[4, 4, 6]], "It counts twice."),
        ("markers and padding", [[1, 4, 5, 2], [1, 6, 2, 0]], "Neither add nor count them."),
        ("an unknown word", [[1, 4, UNKNOWN, 2]], "Leave it out, like the other markers."),
        ("a sentence with no word", [[0, 0, 0]], "That gives zeros: avoid 0 / 0."),
        ("paragraphs", _paragraphs().tolist(), "Count the axes from the end."),
    ):
        about = f"embed_sentences of {about}"
        yield Case(about, generator.embed_sentences, torch.tensor(ids), hint=hint)
    hint = "Sentence t is planned from sentence t - 1, and the first from zeros. Pass the state on."
    yield Case("plan", generator.plan, _regions(), _paragraphs(), hint=hint)


def _write_paragraph(answer: Any) -> Iterator[Case]:
    def write(stop_logit: float, most: int) -> dict[str, Any]:
        parts = core.RegionEncoder(8, _SIZES), core.Planner(_SIZES), core.WordRnn(_WORDS, _SIZES)
        generator = build(Generator, *parts)
        generator.planner.stop.weight.data *= 0
        generator.planner.stop.bias.data.fill_(stop_logit)
        # Other inputs could lead to the same words, so we also watch what the planner is given.
        seen: list[Any] = []
        generator.planner.paragraph_rnn.register_forward_pre_hook(lambda _, x: seen.append(x))
        paragraph = answer(generator, _regions().select(slice(1)), most)
        return {"paragraph": paragraph, "inputs of the paragraph RNN": seen[: len(paragraph)]}

    hint = "Return a list of lists: append `words[0].tolist()`, from a beam of width 2."
    yield Case("one sentence", write, -5, 1, hint=hint)
    hint = "Hand the planner its own new state, and the embedding of the sentence just written."
    yield Case("four sentences", write, -5, 4, hint=hint)
    hint = "STOP is a logit above 0, and the sentence that has it is still written."
    yield Case("a planner that stops at once", write, 0.2, 4, hint=hint)


EXERCISES = [
    Exercise(core.Attention, _attention),
    Exercise(core.Planner, _planner),
    Exercise(core.WordRnn, _word_rnn),
    Exercise(core.reconstruction_loss, _reconstruction_loss),
    Exercise(core.stop_loss, _stop_loss),
    Exercise(Generator, _generator),
    Exercise(write_paragraph, _write_paragraph),
]
