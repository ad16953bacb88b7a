"""Lesson 06's exercises: batches, buckets, mixed precision, resuming, and several processes."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from paragen_lite.batches import pad_sentences, shuffled_batches
from paragen_lite.course.checks import Case, Exercise, build
from paragen_lite.text import PAD
from paragen_lite.toms.train import Batch


def take_batch(everything: Batch, rows: Int[Tensor, "batch"]) -> Batch:
    """These rows, in this order, padded only as far as the longest of them needs."""
    features, sentences, topic_shares = (tensor[rows] for tensor in everything)
    longest = (sentences != PAD).sum(1).max()
    return Batch(features, sentences[:, :longest], topic_shares)


def padding_share(lengths: Int[Tensor, "sentences"], batches: list[Int[Tensor, "batch"]]) -> float:
    """The share of all places that is padding, when each batch is padded to its own longest."""
    tokens = sum(lengths[rows].sum() for rows in batches)
    places = sum(len(rows) * lengths[rows].max() for rows in batches)
    return float(1 - tokens / places)


def mixed_step(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    scaler: torch.amp.GradScaler,
    loss_of: Callable[[nn.Module, Any], Tensor],
    batch: Any,
    dtype: torch.dtype,
) -> Float[Tensor, ""]:
    """One training step, with its matrix products in `dtype`. Returns the loss."""
    device_type = next(model.parameters()).device.type
    with torch.autocast(device_type, dtype, enabled=dtype != torch.float32):
        loss = loss_of(model, batch)
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    nn.utils.clip_grad_norm_(model.parameters(), 10)
    scaler.step(optimizer)
    scaler.update()
    return loss.detach()


class ProgressFile:
    """Keeps a run's `parts` on disk, so that a run which is killed can go on."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def save(self, parts: dict[str, Any], epochs_done: int) -> None:
        states = {name: part.state_dict() for name, part in parts.items()}
        scratch = self.path.with_suffix(".scratch")
        torch.save((states, epochs_done), scratch)
        scratch.replace(self.path)

    def load(self, parts: dict[str, Any]) -> int:
        """Restores the parts in place, and returns the epochs done: 0 if nothing is saved."""
        if not self.path.exists():
            return 0
        states, epochs_done = torch.load(self.path, map_location="cpu")
        for name, part in parts.items():
            part.load_state_dict(states[name])
        return epochs_done


def share_of(
    rows: Int[Tensor, "batch"], rank: int, world_size: int
) -> tuple[Int[Tensor, "own"], float]:
    """One process's rows of a batch, and the weight by which it multiplies its mean loss."""
    own = rows[rank::world_size]
    weight = world_size * len(own) / len(rows)
    return (own if len(own) else rows[:1]), weight


def _take_batch(answer: Any) -> Iterator[Case]:
    sentences = pad_sentences([[5, 6], [7, 4, 3, 9, 5], [8], [4, 3, 6]])
    everything = Batch(torch.randn(4, 3), sentences, torch.rand(4, 2))
    for about, rows, hint in (
        ("the longest sentence", [1], "Take these rows of all three tensors. Keep START and END."),
        ("a short sentence", [2], "Cut off the columns that hold only PAD in these rows."),
        ("three sentences", [2, 3, 0], "Keep the rows' order, and every token of the longest."),
    ):
        yield Case(about, answer, everything, torch.tensor(rows), hint=hint)


def _padding_share(answer: Any) -> Iterator[Case]:
    lengths = torch.tensor([1, 3, 6, 2, 5])
    for about, batches, hint in (
        ("lengths 1 and 3", [[0, 1]], "Two of six places are padding. Count only these rows."),
        ("two batches", [[0, 1], [2, 3]], "Pad each to its own longest. Divide once, at the end."),
        ("batches of two sizes", [[4, 0, 3], [2, 1]], "A batch has only the rows that are there."),
    ):
        yield Case(about, answer, lengths, list(map(torch.tensor, batches)), hint=hint)


def _shuffled_batches(answer: Any) -> Iterator[Case]:
    def contents(lengths: Tensor, size: int, pool: int) -> dict[str, Any]:
        batches = answer(lengths, size, pool)
        found = {"a list": str(isinstance(batches, list)), "sizes": sorted(map(len, batches))}
        return found | {"rows, sorted": torch.cat(list(batches)).sort().values}

    def groups(lengths: Tensor, size: int, pool: int) -> set[tuple[int, ...]]:
        return {tuple(sorted(rows.tolist())) for rows in answer(lengths, size, pool)}

    def padding(lengths: Tensor, pool: int) -> float:
        return padding_share(lengths, answer(lengths, 8, pool))

    def met_again(lengths: Tensor) -> float:
        return len(groups(lengths, 8, 8) & groups(lengths, 8, 8)) / (len(lengths) / 8)

    def rising(lengths: Tensor) -> float:
        totals = torch.stack([lengths[rows].sum() for rows in answer(lengths, 8, 8)])
        return float((totals.diff() > 0).float().mean())

    def repeats(lengths: Tensor) -> str:
        torch.manual_seed(1)
        first = torch.cat(answer(lengths, 8, 8))
        torch.manual_seed(1)
        return "the same" if torch.equal(first, torch.cat(answer(lengths, 8, 8))) else "different"

    hint = "Return a list of tensors of row numbers, with every row once. Keep a short last batch."
    yield Case("three sentences", contents, torch.tensor([9, 4, 7]), 2, 8, hint=hint)
    hint = "`argsort` gives places within a pool. Turn them back into the pool's row numbers."
    yield Case("fifty sentences", contents, torch.randint(3, 30, (50,)), 4, 3, hint=hint)
    hint = "Sort a pool's rows by their lengths, and then cut it into batches."
    yield Case("the batches of one pool", groups, torch.randperm(6) + 3, 2, 3, hint=hint)
    many = torch.randperm(4096) + 3
    hint = "A pool has `size * pool` rows, and each pool is sorted by itself."
    for pool in (2, 8):
        yield Case(f"the padding with pool={pool}", padding, many, pool, hint=hint, tolerance=0.03)
    hint = "Shuffle the rows before you cut them into pools."
    yield Case("the share of batches that come twice", met_again, many, hint=hint, tolerance=0.05)
    hint = "Shuffle the list of all batches too, or their lengths rise and fall in waves."
    about = "the share of batches that are longer than the one before"
    yield Case(about, rising, many, hint=hint, tolerance=0.1)
    hint = "Draw with `torch.randperm`, so that `torch.manual_seed` fixes the batches."
    yield Case("two calls after the same seed", repeats, many, hint=hint)


def _mixed_step(answer: Any) -> Iterator[Case]:
    def run(dtype: torch.dtype, sizes: list[float], rate: float = 0.1) -> dict[str, Any]:
        """A step for each of the `sizes`, by which the loss is multiplied."""
        model, inputs, found = build(nn.Linear, 3, 2), torch.randn(4, 3), {}
        optimizer = torch.optim.SGD(model.parameters(), rate)
        scaler = torch.amp.GradScaler("cpu", init_scale=256, enabled=dtype == torch.float16)

        def loss_of(model: nn.Module, size: float) -> Tensor:
            outputs = model(inputs)
            found["the products' type"] = str(outputs.dtype)
            return size * outputs.float().square().mean()

        losses = [answer(model, optimizer, scaler, loss_of, size, dtype) for size in sizes]
        return found | {
            "the weights": model.weight.detach(),
            "the scale": scaler.get_scale(),
            "the first loss": losses[0],
            "it is detached": str(not getattr(losses[0], "requires_grad", False)),
        }

    hint = "Take lesson 03's step, and return the loss as a detached tensor."
    yield Case("a step in float32", run, torch.float32, [1], hint=hint)
    yield Case("three steps", run, torch.float32, [1, 1, 1], hint="Clear the old gradients.")
    hint = "Clip the gradients' norm at 10, before the optimiser's step."
    yield Case("a huge gradient", run, torch.float32, [100], hint=hint)
    hint = "Call `loss_of` inside `torch.autocast`, and tell it the `dtype`."
    yield Case("a step in bfloat16", run, torch.bfloat16, [1], hint=hint)
    hint = "Scale the loss for `backward` only, and unscale the gradients before you clip them."
    yield Case("a step in float16", run, torch.float16, [1], hint=hint)
    yield Case("a tiny gradient in float16", run, torch.float16, [1e-8], 1e7, hint=hint)
    hint = "Let the scaler take the optimiser's step, and then update the scaler."
    yield Case("an overflow in float16", run, torch.float16, [1e6, 1], hint=hint)


class _PowerCut:
    """Stops `torch.save` after it has opened its file."""

    def __reduce__(self) -> Any:
        raise InterruptedError


def _progress_file(answer: Any) -> Iterator[Case]:
    def new_parts() -> dict[str, Any]:
        model = build(nn.Linear, 3, 2)
        optimizer = torch.optim.AdamW(model.parameters(), 0.1)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 / (1 + step))
        return {"model": model, "optimizer": optimizer, "the rate": schedule}

    def learn(parts: dict[str, Any]) -> Tensor:
        for inputs in torch.randn(2, 4, 3):
            parts["optimizer"].zero_grad()
            parts["model"](inputs).square().mean().backward()
            parts["optimizer"].step()
            parts["the rate"].step()
        return parts["model"].weight.detach()

    def resumed(epochs: int, cut: bool = False) -> Any:
        with TemporaryDirectory() as folder:
            path, parts = Path(folder, "progress.pt"), new_parts()
            for epoch in range(epochs):
                learn(parts)
                answer(path).save(parts, epoch + 1)
            if cut:
                failing = SimpleNamespace(state_dict=lambda: {"weight": _PowerCut()})
                with suppress(InterruptedError):
                    answer(path).save(parts | {"model": failing}, epochs + 1)
            parts = new_parts()
            try:
                done = answer(path).load(parts)
            except (RuntimeError, OSError, EOFError):
                if not cut:
                    raise
                done = None
        return {"the epochs done": done, "the weights an epoch later": learn(parts)}

    yield Case("no file", resumed, 0, hint="Return 0, and leave the parts as they are.")
    hint = "Save every part's `state_dict()`, whatever its name, and the number of epochs."
    yield Case("a run that is killed after an epoch", resumed, 1, hint=hint)
    yield Case("a run that saved three times", resumed, 3, hint="Each save replaces the last.")
    hint = "Write to another file, and move that to `self.path` only when it is whole."
    yield Case("a run that is killed while it saves", resumed, 2, True, hint=hint)


def _share_of(answer: Any) -> Iterator[Case]:
    for about, size, world_size, hint in (
        ("4 rows", 4, 2, "Deal the rows in turn. The all-reduce already divides by world_size."),
        ("5 rows", 5, 2, "The larger share must count for more. The weights' mean is 1."),
        ("7 rows", 7, 3, "The weights' mean is 1, for any number of processes."),
        ("2 rows", 2, 3, "A process with no row takes the batch's first, with a weight of 0."),
    ):
        rows = torch.randperm(20)[:size]
        for rank in range(world_size):
            name = f"{about}, and rank {rank} of {world_size}"
            yield Case(name, answer, rows, rank, world_size, hint=hint)


EXERCISES = [
    Exercise(take_batch, _take_batch),
    Exercise(padding_share, _padding_share),
    Exercise(shuffled_batches, _shuffled_batches),
    Exercise(mixed_step, _mixed_step),
    Exercise(ProgressFile, _progress_file),
    Exercise(share_of, _share_of),
]
