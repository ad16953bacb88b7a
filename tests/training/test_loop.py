import pytest
import torch

from paragen_lite.errors import UserError
from paragen_lite.training.descent import Descent
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.learner import Objective, Opponent
from paragen_lite.training.loop import Task, fit
from paragen_lite.training.settings import TrainSettings

TARGETS = torch.linspace(2, 4, 20)


def squared_error(model, rows):
    return {"error": ((model.bias - TARGETS[rows]) ** 2).mean()}


def rows_only(rows, step):
    return rows


def run(validate=lambda model: 0.0, losses=squared_error, seed=0):
    settings = TrainSettings(epochs=4, batch_size=3, learning_rate=0.3, threads=1)
    line = Objective("line", losses)
    task = Task(line, lambda: torch.nn.Linear(1, 1), torch.ones(20), rows_only, validate)
    return fit(task, settings, seed)


def test_the_loss_is_minimised():
    model, history = run()
    assert model.bias.item() == pytest.approx(3, abs=0.6)
    assert history[-1]["error"] < history[0]["error"]


def test_the_best_epoch_is_returned_and_not_the_last():
    seen = []

    def validate(model):
        assert not model.training
        seen.append(model.bias.item())
        return [0.1, 0.9, 0.3, 0.2][len(seen) - 1]

    assert run(validate)[0].bias.item() == seen[1] != seen[-1]


def test_the_seed_alone_decides_and_the_callers_state_is_kept():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = run()[1]
    assert torch.equal(torch.get_rng_state(), state) and torch.get_num_threads() == threads
    torch.rand(5)
    assert run()[1] == first != run(seed=1)[1]


def test_a_loss_that_is_not_a_number_stops_the_run():
    with pytest.raises(UserError, match="The loss of line became nan"):
        run(losses=lambda model, rows: {"error": model.bias.sum() * torch.nan})


def test_an_opponent_moves_first_with_its_own_optimiser_and_only_its_own_weights():
    def build():
        return torch.nn.ParameterDict({name: torch.zeros(1) for name in ("ours", "theirs")})

    def push(model, rows):
        events.append("ours")
        return {"ours": -sum(model.values()).sum(), "noted": torch.tensor(7.0)}

    def pull(model, rows):
        return [lambda: {"theirs": sum(model.values()).sum()}] * 2

    events = []
    part = lambda model: torch.nn.ParameterList([model["theirs"]])  # noqa: E731
    opponent = Opponent(part, pull, lambda model: events.append("theirs"), learning_rate=0.01)
    settings = TrainSettings(1, batch_size=1, learning_rate=0.1, batches=3)
    task = Task(Objective("game", push, opponent), build, torch.ones(9), rows_only, lambda m: 0.0)
    model, history = fit(task, settings, seed=0)
    assert events == ["theirs", "theirs", "ours"] * 3 and history[0]["noted"] == 7
    # With a constant gradient, each of Adam's steps is as long as its rate.
    assert model["theirs"].item() == pytest.approx(-6 * 0.01)
    assert model["ours"].item() == pytest.approx(0.1 * (1 + 2 / 3 + 1 / 3))


def test_the_fused_optimiser_takes_rmsprops_steps_also_for_a_tiny_gradient():
    ours, theirs = (torch.nn.Parameter(torch.ones(3)) for _ in range(2))
    descent = Descent({"w": ours}, TrainSettings(1, 1, 0.01, rmsprop=True), 5, "w", Hardware())
    plain = torch.optim.RMSprop([theirs], 0.01)
    for slope in torch.randn(5, 3) * torch.tensor([1, 1e-4, 1e-8]):
        descent.step(lambda slope=slope: {"loss": ours @ slope})
        theirs.grad = slope
        plain.step()
        torch.testing.assert_close(ours, theirs)


def test_in_float16_an_overflow_skips_the_step_and_a_true_nan_still_stops_the_run():
    layer = torch.nn.Linear(1, 1)
    weights, before = dict(layer.named_parameters()), layer.weight.item()
    descent = Descent(
        weights, TrainSettings(1, 1, 0.1), None, "layer", Hardware(precision="float16")
    )
    for _ in range(3):  # 65,536 and 32,768 times a slope of 2 are past float16's largest number
        assert layer.weight.item() == before
        descent.step(lambda: {"loss": layer(torch.tensor([2.0])).sum()})
    assert layer.weight.item() == pytest.approx(before - 0.1, abs=1e-6) and descent.taken == 1
    with pytest.raises(UserError, match="The gradient of layer became nan"):
        for _ in range(20):
            descent.step(lambda: {"loss": (0 * layer.weight.sum()).sqrt()})


def test_another_batch_size_keeps_the_examples_and_the_rate():
    settings = TrainSettings(2, batch_size=16, learning_rate=0.1, batches=30)
    assert settings.with_batch_size(64) == TrainSettings(2, 64, 0.1, batches=8)
    assert settings.with_batch_size(None) == settings.with_batch_size(16) == settings


def test_running_out_of_memory_names_the_cure():
    with pytest.raises(UserError, match="line on cpu ran out of memory.*--batch-size below 3"):
        run(losses=lambda model, rows: {"error": torch.empty(2**60, dtype=torch.uint8)})

    def full_gpu(model):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    with pytest.raises(UserError, match="ran out of memory"):
        run(validate=full_gpu)
    with pytest.raises(RuntimeError, match="inconsistent tensor size"):
        run(validate=lambda model: torch.ones(2) @ torch.ones(3))
