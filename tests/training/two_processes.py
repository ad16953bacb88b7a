"""What test_team.py runs under torchrun. Each process writes what it saw to a file of its own."""

import os
from dataclasses import replace
from pathlib import Path

import torch

import paragen_lite
from paragen_lite.experiments import rtt_runs
from paragen_lite.experiments.captioners import trained_captioners
from paragen_lite.experiments.profiles import choose_profile, load_for_profile
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.runs import Place
from paragen_lite.training import progress
from paragen_lite.training.descent import Descent
from paragen_lite.training.hardware import Hardware, choose_hardware
from paragen_lite.training.learner import Learner
from paragen_lite.training.progress import Progress


def without_dice(hardware, cache):
    """Each optimiser step's gradients, and the results. One batch is odd, and one is a single row."""
    os.environ["PARAGEN_LITE_CACHE"], gradients, step = str(cache), [], Descent.step

    def recorded(self, *arguments):
        terms = step(self, *arguments)
        gradients.append({name: weight.grad.clone() for name, weight in self.weights.items()})
        return terms

    Descent.step = recorded
    profile = choose_profile("smoke", DATA)
    profile = replace(
        profile,
        lstm=replace(profile.lstm, input_dropout=0.0, output_dropout=0.0),
        toms=replace(profile.toms, top_topics=1),
        training=replace(profile.training, epochs=1, batch_size=239, learning_rate=1e-4),
    )
    toms = trained_captioners(MATERIAL.regions, profile, ["TOMS"], [0], Place(hardware))["TOMS", 0]
    settings = MATERIAL.settings
    MATERIAL.settings = replace(
        settings,
        generator=replace(settings.generator, region_dropout=0.0, word_dropout=0.0),
        recipe=replace(settings.recipe, penalty=0.0, spoiled=False, moves=None, critic_rate=1e-4),
        paragraphs=None,
        contest=replace(settings.contest, epochs=1, batch_size=47, batches=2, learning_rate=1e-4),
    )
    gan = rtt_runs.trained_writers(MATERIAL, ["Fully"], [0], Place(hardware))["Fully", 0]
    Descent.step = step
    results = {
        n: (t.model.state_dict(), t.about["history"]) for n, t in (("toms", toms), ("gan", gan))
    }
    return {"gradients": gradients, **results}


class Killed(BaseException):
    pass


def train(out, cache, steps_left=-1):
    os.environ["PARAGEN_LITE_CACHE"], step = str(cache), Learner.step
    countdown = iter(range(steps_left, -1000, -1))

    def mortal(self, *arguments):
        if self.hardware.team.size > 1 and next(countdown) == 0:  # not the scene encoder
            raise Killed
        return step(self, *arguments)

    Learner.step = mortal
    try:
        return paragen_lite.train("rtt-gan", "scenes", out, profile="smoke").model.state_dict()
    except Killed:
        return None
    finally:
        Learner.step = step


# float32 by name: where the processor has bfloat16, "auto" would round the team's sums alone.
team, here, saves = choose_hardware(precision="float32", together=True), Path.cwd(), []
DATA = load_for_profile("scenes", "smoke")
MATERIAL = Material(DATA, "smoke")
assert MATERIAL.regions  # the scene encoder is trained now, and not among the recorded steps
save, rank = Progress.save, team.team.rank
seen = {"together": without_dice(team, here / "together")}
seen["alone"] = without_dice(Hardware(), here / f"alone{rank}")
seen["divided"] = [
    team.team.divide(lambda own: [(n, rank) for n in own], items) for items in ("abc", "a")
]

progress.Progress.save = lambda self, state: (
    saves.append(self.path.parent.parent.name) or save(self, state)
)
seen["unbroken"] = train("unbroken", here / "together")
assert train("broken", here / "broken cache", steps_left=3) is None
seen["resumed"] = train("broken", here / "broken cache")
seen["saves"] = saves.count("broken")
try:
    paragen_lite.train("rtt-gan", "scenes", "broken", profile="smoke", seed=5)
except paragen_lite.UserError as error:
    seen["refusal"] = str(error)
torch.save(seen, f"seen{rank}.pt")
