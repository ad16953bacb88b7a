"""What a lesson needs around its teaching: its data, its outputs, and its exercises' checks."""

import base64
import io
import os
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure
from PIL import Image

from paragen_lite.cache import atomic
from paragen_lite.course.exercises.index import find_exercise
from paragen_lite.course.places import (
    BALLOT_KEY,
    BESIDE_NOTEBOOK,
    REPLACED,
    course_folder,
    keep_aside,
    results_name,
)
from paragen_lite.data.columns import COLUMNS_VARIABLE
from paragen_lite.data.drawn import SCENES
from paragen_lite.data.readers import clips_for_profile, load_for_profile
from paragen_lite.data.records import Dataset
from paragen_lite.data.region_files import REGIONS_VARIABLE
from paragen_lite.errors import UserError
from paragen_lite.experiments.inputs import Inputs, read_inputs
from paragen_lite.experiments.pairs import sentence_profile
from paragen_lite.plots.theme import use_theme

_REAL = "flickr8k"


# Some libraries ask for a widget to draw their progress; ours is plain text.
warnings.filterwarnings("ignore", "IProgress not found")


class Lesson:
    committed_label = "committed run, Flickr8k photos"

    def __init__(
        self, dataset: str, profile: str, seeds: int, figures: str | None, *, videos: bool = False
    ) -> None:
        """With no `figures` folder, as when a reader runs the cells by hand, nothing is saved.

        A lesson on `videos` takes the drawn clips in place of still pictures.
        """
        regions, columns = map(os.environ.get, (REGIONS_VARIABLE, COLUMNS_VARIABLE))
        self.data = load_for_profile(dataset, profile, regions, columns)
        self._results_name = results_name(self.data.name, seeds)
        if videos and not self.data.moving:
            if not self.data.drawn:
                print(f"{self.data.name} has no videos: we use the drawn clips, and save nothing.")
                figures = None
            self.data = clips_for_profile(profile)
        self.profile = profile
        self.settings = sentence_profile(self.data, profile)
        self.seeds = range(seeds)
        self.label = f"this run, {'drawn ' * self.data.drawn}{self.data.name}"
        self._figures = Path(figures) if figures else None
        self._passed: dict[str, bool] = {}
        use_theme()
        pd.set_option("display.html.use_mathjax", False, "display.max_colwidth", 100)
        print(f"{self.label}: {self.data.sizes}", *self.data.notes, sep="\n")

    @cached_property
    def scenes(self) -> Dataset:
        """The drawn scenes, for the parts that need the truth, whatever the lesson runs on."""
        return self.data if self.data.drawn else load_for_profile(SCENES, self.profile)

    @cached_property
    def inputs(self) -> Inputs:
        """The data set with its regions, which are extracted when they are first needed."""
        return read_inputs(self.data, self.profile)

    def check(self, name: str, names: dict[str, Any]) -> None:
        """Marks the answer in `names`. A wrong one is replaced, so that the lesson runs on."""
        number, exercise = find_exercise(name)
        fault = exercise.fault(names)
        self._passed[name] = fault is None
        if fault:
            names[name] = exercise.reference
            print(f"✗ Exercise {number} is not right yet. {fault}")
            print(f"Until you run its cell again, the lesson goes on with the package's {name}.")
        else:
            print(f"✓ Exercise {number} passes.")

    def whose_code(self) -> None:
        for whose, passed in (("Yours", True), ("The package's, in place of yours", False)):
            if names := [name for name, own in self._passed.items() if own == passed]:
                print(f"{whose}: {', '.join(names)}.")

    def show(
        self, figure: Figure, name: str | None = None, *, alt: str, scenes_only: bool = False
    ) -> None:
        """Display a figure, and save it if it has a name. `alt` is for those who cannot see it.

        `scenes_only` is for a figure with pictures or sentences in it, or one about the scenes:
        figures/ must not hold other people's photos and texts.
        """
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=100, bbox_inches="tight", metadata={"Software": None})
        plt.close(figure)
        if not any(axes.images for axes in figure.axes):  # a palette saves two thirds of a chart
            chart, png = Image.open(png).convert("RGB"), io.BytesIO()
            chart.quantize(method=Image.Quantize.MAXCOVERAGE).save(png, "png", optimize=True)
        if name and self._figures and (self.data.drawn or not scenes_only):
            _write(self._figures / f"{name}.png", png.getvalue())
        _display(png.getvalue(), "image/png", alt)

    def play(self, gif: bytes, name: str, *, alt: str) -> None:
        """Display an animation. Only a drawn one is saved."""
        if self._figures and self.data.drawn:
            _write(self._figures / f"{name}.gif", gif)
        _display(gif, "image/gif", alt)

    def save(
        self, table: pd.DataFrame, name: str, *, scenes_only: bool = False, tiny: bool = False
    ) -> None:
        """To three decimals, or to four significant digits if it has `tiny` values."""
        if self._figures and (self.data.drawn or not scenes_only):
            rounded, form = (table, "%.4g") if tiny else (table.round(3), None)
            text = rounded.to_csv(index=False, lineterminator="\n", float_format=form)
            _write(self._figures / f"{name}.csv", text.encode())

    def hand_out(self, text: str, name: str) -> None:
        """Save a file that holds pictures or texts. For photos, that is never under figures/."""
        folder = Path("runs").absolute() if self._figures is None else self._figures
        if self._figures and not self.data.drawn:
            folder /= BESIDE_NOTEBOOK
        path = folder / name
        if name == BALLOT_KEY and path.exists() and path.read_text(encoding="utf-8") != text:
            keep_aside([path], folder)  # the votes that were cast need it
        _write(path, text.encode())
        if self._figures is None:
            print(f"Saved {path}")

    def committed(self, name: str, dataset: str = _REAL) -> pd.DataFrame:
        """A table of a longer run. During that run itself, it is the one just written."""
        path = course_folder() / "figures" / dataset / f"{name}.csv"
        if self._figures and self._results_name == dataset and (self._figures / path.name).exists():
            path = self._figures / path.name
        if not path.exists():  # a run into that folder has made it stale, and kept it aside
            kept = course_folder().glob(f"runs/{dataset}/{REPLACED}/*/{path.name}")
            path = max(kept, default=path)
        if not path.exists():
            raise UserError(f"{path} is gone. `paragen-lite init` or `git restore` brings it back.")
        # "nan" and "null" can be words.
        return pd.read_csv(path, keep_default_na=False, na_values=[""])


def _write(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def _display(picture: bytes, kind: str, alt: str) -> None:
    shown = {kind: base64.b64encode(picture).decode(), "text/plain": alt}
    display(shown, metadata={kind: {"alt": alt}}, raw=True)
