"""Lesson 03's exercises: NIC, beam search, and TOMS."""

import io
from collections.abc import Iterator
from contextlib import redirect_stderr
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from paragen_lite.batches import pad_sentences
from paragen_lite.course import loop
from paragen_lite.course.checks import Case, Exercise, build, drops_out, randn
from paragen_lite.decoding import State, Step
from paragen_lite.text import END, START, Vocabulary
from paragen_lite.toms import model as core
from paragen_lite.toms import train
from paragen_lite.toms.baselines import Nic
from paragen_lite.training.optimizer import TrainConfig

# No two widths are alike, so that a mix-up shows.
_LSTM = core.LstmConfig(embed=4, hidden=5, layers=1, input_dropout=0)
_GATES = core.TomsConfig(gate=3, context=7)
_VOCABULARY = Vocabulary.build(["dog cat kite red"], least_count=1)
_READ = "Read the words with `read_words`, which has their dropout."
_WORDS, _FEATURES = len(_VOCABULARY), 6


@torch.no_grad()
def beam_search(
    step: Step, state: State, width: int, max_steps: int = 20
) -> list[tuple[list[int], float]]:
    """Returns one picture's best sentences, each with its log-probability, the likeliest first."""
    beam = [([START], 0.0, state)]  # each entry: its tokens, their log-probability, and its state
    for _ in range(max_steps):
        candidates = []
        for tokens, score, state in beam:
            if tokens[-1] == END:
                candidates.append((tokens, score, state))
                continue
            logits, state = step(torch.tensor(tokens[-1:]), state)
            best = logits[0].log_softmax(0).topk(width)
            for token, log_p in zip(best.indices.tolist(), best.values.tolist(), strict=True):
                candidates.append(([*tokens, token], score + log_p, state))
        beam = sorted(candidates, key=lambda entry: entry[1], reverse=True)[:width]
    return [(tokens, score) for tokens, score, _ in beam]


def _sentences() -> Tensor:
    return pad_sentences([[4, 5, 4, 6], [7]])


def _lstm() -> core.PictureLstm:
    return core.PictureLstm(_FEATURES, _WORDS, _LSTM)


def _input_dropout(model: Any) -> Any:
    """From now on, only its words are dropped out."""
    model.dropout.p, model.lstm.dropout.p = 0.0, 0.5
    return model


def _toms(kind: Any) -> Any:
    top_words = [{"dog": 0.5, "cat": 0.3}, {"kite": 0.6, "red": 0.2}] * 2
    return build(kind, _lstm(), core.TopicEmbedding(top_words, _VOCABULARY), _GATES)


def _picture_lstm(answer: Any) -> Iterator[Case]:
    for layers in (1, 2):
        lstm = build(answer, _FEATURES, _WORDS, core.LstmConfig(4, 5, layers))
        hint = "Project the features, and take one step from a state of two zero tensors a layer."
        about = f"read_picture with {layers=}"
        yield Case(about, lstm.read_picture, randn(2, _FEATURES), hint=hint)
        state = tuple(randn(2, 5) for _ in range(2 * layers))
        hint = "Each step gets the state of the one before. The steps are axis 1 of the result."
        yield Case(f"unroll with {layers=}", lstm.unroll, randn(2, 3, 4), state, hint=hint)


def _sentence_loss(answer: Any) -> Iterator[Case]:
    hint = "Sum the cross-entropies of the steps. F.cross_entropy takes logits, and their mean."
    yield Case("one sentence", answer, randn(1, 5, _WORDS), _sentences()[:1, 1:], hint=hint)
    hint = "A target that is PAD costs nothing. Divide by the number of sentences."
    yield Case("a padded batch", answer, randn(2, 5, _WORDS), _sentences()[:, 1:], hint=hint)


def _nic(answer: Any) -> Iterator[Case]:
    nic = build(answer, _lstm())
    hint = "Name them lstm, dropout and output."
    yield Case("the layers", lambda: {n: str(m) for n, m in nic.named_children()}, hint=hint)
    hint = "The inputs lack the last token, and the targets the first. Start from the picture."
    yield Case("losses", nic.losses, randn(2, _FEATURES), _sentences(), hint=hint)

    def loss(model: Any, features: Tensor) -> Tensor:
        return model.losses(features, _sentences())["sentence"]

    hint = "h_t goes through self.dropout before self.output."
    yield Case("losses in training", drops_out, nic, loss, randn(2, _FEATURES), hint=hint)
    yield Case(
        "losses in training", drops_out, _input_dropout(nic), loss, randn(2, _FEATURES), hint=_READ
    )
    yield Case("start", nic.start, randn(2, _FEATURES), hint="Return the state alone, without h_0.")
    hint = "Embed the words, and take one step. Return the logits, and the new state."
    yield Case("step", nic.step, torch.tensor([4, 7]), (randn(2, 5), randn(2, 5)), hint=hint)


def _train(answer: Any) -> Iterator[Case]:
    def losses(model: nn.Module, batch: Tensor) -> dict[str, Tensor]:
        return {"square": model(batch).square().mean(), "mean": model(batch).mean()}

    def weights_after(scales: list[float]) -> Tensor:
        model, batches = build(nn.Linear, 3, 2), [scale * torch.randn(4, 3) for scale in scales]
        config = TrainConfig(epochs=1, batch_size=4, learning_rate=0.1)
        data = SimpleNamespace(training=config, train=batches, val=batches, device="cpu")
        with redirect_stderr(io.StringIO()):
            answer(model, losses, data)
        return model.weight.detach()

    hint = "Descend the sum of all the losses in `parts`."
    yield Case("the weights after one step", weights_after, [1], hint=hint)
    hint = "Clear the old gradients first, and step the schedule last."
    yield Case("the weights after four steps", weights_after, [0.5] * 4, hint=hint)
    hint = "Clip the gradients' norm at 10, after `backward` and before the optimiser's step."
    yield Case("the weights after a huge gradient", weights_after, [1, 30, 1, 1], hint=hint)


def _beam_search(answer: Any) -> Iterator[Case]:
    def search(width: int, steps: int, memory: float, end_bias: float) -> Any:
        """On a toy model whose state is the sum of the tokens so far."""
        by_word, by_sum = 2 * torch.randn(2, _WORDS, _WORDS)
        by_word[:, END] += end_bias

        def step(words: Tensor, state: State) -> tuple[Tensor, State]:
            return by_word[words] + memory * by_sum[state[0] % _WORDS], (state[0] + words,)

        return answer(step, (torch.tensor([0]),), width, steps)

    hint = "Extend START by its likeliest tokens. A score is a log-probability, and not a logit."
    yield Case("one step at a width of 3", search, 3, 1, 0, -20, hint=hint)
    hint = "A candidate's score is its parent's, plus the new token's log-probability."
    yield Case("four steps at a width of 1", search, 1, 4, 0, -20, hint=hint)
    for _ in range(3):
        hint = "Several of the best candidates can have the same parent."
        yield Case("four steps at a width of 3", search, 3, 4, 0, -20, hint=hint)
        hint = "A candidate carries the state that `step` returned for its own parent."
        yield Case("a model with a memory", search, 3, 4, 1, -20, hint=hint)
        hint = "An entry that has reached END stays a candidate, as it is."
        yield Case("sentences that end", search, 3, 6, 1, 3, hint=hint)


def _fusion_gate(answer: Any) -> Iterator[Case]:
    gate = build(answer, 5, 4, _GATES)
    yield Case("context", gate.context, randn(2, 3, 5), hint="A linear layer, then a sigmoid.")
    yield Case("image", gate.image, randn(2, 5), hint="It has a linear layer of its own.")
    hint = "`image` has been through its gate, and `topic` has not. Multiply the two gates."
    yield Case("common", gate.common, randn(2, 3).sigmoid(), randn(2, 4), hint=hint)


def _toms_model(answer: Any) -> Iterator[Case]:
    toms, topics = _toms(answer), torch.tensor([1, 2])
    features, words = randn(2, _FEATURES), _sentences()[:, :-1]

    def part(model: Any, number: int, features: Tensor) -> Any:
        return model(features, words, topics)[number]

    hint = "Return the pair (word logits, topic logits). The second has no sigmoid, and reads ṽ."
    yield Case("forward's topic logits", part, toms, 1, features, hint=hint)
    hint = "The LSTM starts from the picture, and a sentence's bias is added at each of its steps."
    yield Case("forward's word logits", part, toms, 0, features, hint=hint)
    yield Case(
        "forward in training", drops_out, _input_dropout(toms), part, 0, features, hint=_READ
    )
    hint = "The bias is made from ṽ, not h_0. It follows the LSTM's tensors, in one flat tuple."
    yield Case("start", toms.start, features, topics, hint=hint)
    state = randn(2, 5), randn(2, 5), randn(2, _WORDS)
    hint = "Step the LSTM with all of the state but its last part. Hand the bias on unchanged."
    yield Case("step", toms.step, torch.tensor([4, 7]), state, hint=hint)


def _topic_loss(answer: Any) -> Iterator[Case]:
    hint = "Each topic is a yes-or-no question of its own: sigmoids, and no softmax. Sum them."
    yield Case("one sentence", answer, randn(1, 4), torch.tensor([3]), hint=hint)
    hint = "F.one_hot must be told the number of topics. Divide by the number of sentences."
    yield Case("a batch", answer, randn(3, 4), torch.tensor([0, 2, 0]), hint=hint)


def _toms_losses(answer: Any) -> Iterator[Case]:
    toms = _toms(core.Toms)
    for top, hint in (
        (1, "Draw among `top_topics`. The inputs lack the last token, and the targets the first."),
        (2, "Call sample_topics once, with top_topics, and use that draw for both losses."),
    ):
        batch = train.Batch(randn(16, _FEATURES), _sentences().repeat(8, 1), torch.rand(16, 4))
        yield Case(f"top_topics={top}", answer, toms, batch, top, hint=hint)


EXERCISES = [
    Exercise(core.PictureLstm, _picture_lstm),
    Exercise(train.sentence_loss, _sentence_loss),
    Exercise(Nic, _nic),
    Exercise(loop.train, _train),
    Exercise(beam_search, _beam_search),
    Exercise(core.FusionGate, _fusion_gate),
    Exercise(core.Toms, _toms_model),
    Exercise(train.topic_loss, _topic_loss),
    Exercise(train.toms_losses, _toms_losses),
]
