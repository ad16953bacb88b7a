import pytest
import torch

from paragen_lite.errors import UserError
from paragen_lite.training.loop import TrainSettings, fit

TARGETS = torch.linspace(2, 4, 20)


def squared_error(model, rows):
    return {"error": ((model.bias - TARGETS[rows]) ** 2).mean()}


def run(validate=lambda model: 0.0, losses=squared_error, seed=0):
    settings = TrainSettings(epochs=4, batch_size=3, learning_rate=0.3, threads=1)
    return fit(
        lambda: torch.nn.Linear(1, 1), torch.ones(20), losses, validate, settings, seed, "line"
    )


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
