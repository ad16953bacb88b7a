import copy

import pytest
import torch

from paragen_lite.errors import UserError
from paragen_lite.experiments.variants import TOMS
from paragen_lite.toms import train
from paragen_lite.training import optimizer
from paragen_lite.training.hardware import Hardware
from paragen_lite.training.loop import Task, Trainer
from paragen_lite.training.optimizer import TrainConfig

TARGETS = torch.linspace(2, 4, 20)


def squared_error(model, rows):
    return {"error": ((model.bias - TARGETS[rows]) ** 2).mean()}


class Line(Task):
    def __init__(self, losses=squared_error, validate=lambda model: 0.0):
        self.model, self.lengths = torch.nn.Linear(1, 1), torch.ones(20)
        self._losses, self._validate = losses, validate

    def __getitem__(self, index):
        return index[0]

    def losses(self, batch):
        return self._losses(self.model, batch)

    def validate(self):
        return self._validate(self.model)


def run(seed=0, **parts):
    config = TrainConfig(epochs=4, batch_size=3, learning_rate=0.3, threads=1)
    trainer = Trainer("line", config, seed)
    return trainer.fit(lambda: Line(**parts)).model, trainer.at.history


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

    assert run(validate=validate)[0].bias.item() == seen[1] != seen[-1]


def test_the_seed_alone_decides_and_the_callers_state_is_kept():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = run()[1]
    assert torch.equal(torch.get_rng_state(), state) and torch.get_num_threads() == threads
    torch.rand(5)
    assert run()[1] == first != run(seed=1)[1]


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda bias: bias * torch.nan, "loss became nan"),
        (lambda bias: bias + torch.inf, "The loss became inf"),
        (lambda bias: (0 * bias).sqrt(), "The gradient of the loss became nan"),
    ],
)
def test_a_loss_or_gradient_that_is_not_a_number_stops_the_run(loss, message):
    with pytest.raises(UserError, match=f"line stopped.*{message}. Lower the learning rate"):
        run(losses=lambda model, rows: {"error": loss(model.bias.sum())})


def test_the_critics_have_a_constant_rate_and_each_optimiser_only_its_own_weights():
    class Game(Line):
        def __init__(self):
            super().__init__(lambda model, rows: {"ours": -self.both(), "noted": torch.tensor(7.0)})
            sides = {name: torch.nn.ParameterList([torch.zeros(1)]) for name in ("ours", "theirs")}
            self.model = torch.nn.ModuleDict(sides)

        def both(self):
            return sum(self.model.parameters()).sum()

        def optimizers(self, make):
            critics = make(self.model["theirs"], constant_rate=0.01)
            return {"model": make(self.model["ours"]), "critics": critics}

        def step(self, batch, optimizers, backward):
            for _ in range(2):
                optimizers["critics"].zero_grad()
                backward(self.both())
                optimizers["critics"].step()
            return super().step(batch, optimizers, backward)

    trainer = Trainer("game", TrainConfig(1, batch_size=1, learning_rate=0.1, batches=3))
    ours, theirs = trainer.fit(Game).model.parameters()
    assert trainer.at.history[0]["noted"] == 7
    # With a constant gradient, each of Adam's steps is as long as its rate.
    assert theirs.item() == pytest.approx(-6 * 0.01)
    assert ours.item() == pytest.approx(0.1 * (1 + 2 / 3 + 1 / 3))


def test_rmsprop_takes_pytorchs_steps_at_a_constant_rate():
    trainer = Trainer("line", TrainConfig(1, 4, 0.01, rmsprop=True))
    trainer.set_up(Line(lambda model, slope: {"loss": model.bias @ slope}))
    theirs = copy.deepcopy(trainer.task.model.bias)
    plain = torch.optim.RMSprop([theirs], 0.01)
    for slope in torch.randn(5, 1):
        trainer.step(slope)
        theirs.grad = slope
        plain.step()
        torch.testing.assert_close(trainer.task.model.bias, theirs)


def test_the_loops_step_on_toms_is_the_cores(smoke_scenes, monkeypatch):
    """But for the clipping and the schedule, which the core leaves out."""
    monkeypatch.setattr(optimizer, "MAX_GRADIENT_NORM", torch.inf)
    monkeypatch.setattr(optimizer.Optimizer, "_rate_factor", lambda self, step: 1.0)
    planned = TOMS.run(smoke_scenes, seed=0)
    trainer = Trainer("TOMS", planned.training)
    trainer.set_up(task := planned.task(planned, None, Hardware()))
    core = copy.deepcopy(task.model.network)
    rate, decay = planned.training.learning_rate, planned.training.weight_decay
    adam = torch.optim.AdamW(core.parameters(), rate, weight_decay=decay, fused=True)
    for step, rows in enumerate(torch.arange(24).split(8)):
        batch = task[rows, step]
        torch.manual_seed(step)
        losses = trainer.step(batch)
        torch.manual_seed(step)
        plain = train.Batch(batch.inputs.float(), batch.paragraphs[:, 0], batch.topic_shares)
        assert losses == {k: v.item() for k, v in train.train_step(core, adam, plain).items()}
    torch.testing.assert_close(task.model.network.state_dict(), core.state_dict(), rtol=0, atol=0)


def test_in_float16_an_overflow_skips_the_step_and_a_true_nan_still_stops_the_run():
    trainer = Trainer("layer", TrainConfig(1, 1, 0.1), hardware=Hardware(precision="float16"))
    trainer.set_up(task := Line(lambda model, inputs: {"loss": model(inputs).sum()}))
    layer, before = task.model, task.model.weight.item()
    for _ in range(3):  # 65,536 and 32,768 times a slope of 2 are past float16's largest number
        assert layer.weight.item() == before
        trainer.step(torch.tensor([2.0]))
    assert layer.weight.item() == pytest.approx(before - 0.1, abs=1e-6)
    assert trainer.optimizers["model"].state_dict()["steps"] == 1
    task.losses = lambda batch: {"loss": (0 * layer.weight.sum()).sqrt()}
    with pytest.raises(UserError, match="The gradient of the loss became nan"):
        for _ in range(20):
            trainer.step(torch.ones(1))


def test_another_batch_size_keeps_the_examples_and_the_rate():
    config = TrainConfig(2, batch_size=16, learning_rate=0.1, batches=30)
    assert config.with_batch_size(64) == TrainConfig(2, 64, 0.1, batches=8)
    assert config.with_batch_size(None) == config.with_batch_size(16) == config


def test_running_out_of_memory_names_the_cure():
    with pytest.raises(UserError, match="line on cpu ran out of memory.*--batch-size below 3"):
        run(losses=lambda model, rows: {"error": torch.empty(2**60, dtype=torch.uint8)})

    def full_gpu(model):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    with pytest.raises(UserError, match="ran out of memory"):
        run(validate=full_gpu)
    with pytest.raises(RuntimeError, match="inconsistent tensor size"):
        run(validate=lambda model: torch.ones(2) @ torch.ones(3))
