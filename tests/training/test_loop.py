import pytest
import torch

from paragen_lite.errors import UserError
from paragen_lite.training.loop import Opponent, TrainSettings, fit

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


def test_an_opponent_moves_first_with_its_own_optimiser_and_only_its_own_weights():
    def build():
        return torch.nn.ParameterDict({name: torch.zeros(1) for name in ("ours", "theirs")})

    def push(model, rows):
        events.append("ours")
        return {"ours": -sum(model.values()).sum(), "noted": torch.tensor(7.0)}

    def pull(model, rows):
        for _ in range(2):
            yield {"theirs": sum(model.values()).sum()}

    events = []
    part = lambda model: torch.nn.ParameterList([model["theirs"]])  # noqa: E731
    opponent = Opponent(part, pull, lambda model: events.append("theirs"), learning_rate=0.01)
    settings = TrainSettings(1, batch_size=1, learning_rate=0.1, batches=3)
    model, history = fit(build, torch.ones(9), push, lambda m: 0.0, settings, 0, "game", opponent)
    assert events == ["theirs", "theirs", "ours"] * 3 and history[0]["noted"] == 7
    # With a constant gradient, each of Adam's steps is as long as its rate.
    assert model["theirs"].item() == pytest.approx(-6 * 0.01)
    assert model["ours"].item() == pytest.approx(0.1 * (1 + 2 / 3 + 1 / 3))
