"""Lesson 07's plumbing: it trains the tables' rows, and scores, saves and draws each table."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from paragen_lite.course.lesson import Lesson
from paragen_lite.experiments import claims, pairs, rtt_tables
from paragen_lite.experiments.inputs import read_inputs
from paragen_lite.experiments.tables import (
    Pictures,
    Results,
    Row,
    build_table,
    history_table,
    labelled,
    long_table,
    paper_numbers,
    summary_table,
    train_rows,
)
from paragen_lite.experiments.tuning import TRIALS
from paragen_lite.experiments.variants import Models, Variant
from paragen_lite.metrics.votes import make_ballot
from paragen_lite.plots.scores import score_rows, score_table

_BALLOT_PICTURES = 12


def one_seed_names(rows: Sequence[Row], results: Results) -> dict[str, str]:
    """New names for the trained rows that have one seed, where others are means of several."""
    seeds = Counter(name for name, _ in results)
    lone = [row.name for row in rows if row.variants and seeds[row.name] == 1]
    return {name: f"{name} (one seed)" for name in lone if max(seeds.values()) > 1}


class Study:
    """The arguments after `tables` are those of `read_inputs`."""

    paper_numbers = staticmethod(paper_numbers)

    def __init__(self, lesson: Lesson, tables: str | None, *arguments: Any) -> None:
        self.wanted = claims.named_tables(tables)
        self.lesson, self.inputs = lesson, read_inputs(lesson.data, lesson.profile, *arguments)
        self.rows: dict[str, list[Row]] = {}  # this and the next two are by a table's name
        self.results: dict[str, Results] = {}
        self.summaries: dict[str, pd.DataFrame] = {}
        self.models: Models = {}

    @property
    def test(self) -> Pictures:
        return Pictures.of(self.inputs.regions, "test")

    def train(self) -> None:
        """The rows of all the tables that a claim rests on."""
        self.rows = claims.study_rows(self.inputs, "test", self.wanted)
        self.models = claims.train_study(self.inputs, self.rows, self.lesson.seeds)

    def add(self, name: str, rows: list[Row], inputs: Any = None) -> None:
        """Trains the rows of another table, perhaps on other `inputs`."""
        self.rows[name] = rows = rows if name in self.wanted else []
        self.models |= train_rows(inputs or self.inputs, rows, self.lesson.seeds) if rows else {}

    def report(
        self,
        name: str,
        title: str,
        alt: str,
        drawn: list[str],
        listed: list[str],
        differences: Sequence[tuple[str, str]] = (),
        *,
        only: str = "",
        hide: str = "^$",
    ) -> pd.DataFrame | None:
        """Draws the metrics `drawn` of the rows that match `only`. Lists all rows but `hide`."""
        lesson, rows = self.lesson, self.rows[name]
        if name not in self.wanted:
            print("`tables` leaves this table out.")
            return None
        if not rows:
            print(f"{lesson.data.name} lacks the kind of data that this table needs.")
            return None
        joined = self.inputs.joined and name == "rtt_table1"
        self.results[name] = results = build_table(rows, self.models).scores
        summary = summary_table(results, differences)
        self.summaries[name] = summary = rtt_tables.with_true_counts(summary, lesson.data.drawn)
        long = rtt_tables.with_true_counts(long_table(results), lesson.data.drawn)
        if name != "beyond_text_only":
            lesson.save(labelled(long, joined), name)
            lesson.save(labelled(summary, joined), f"{name}_intervals")
        else:  # its rows share the files of the other ideas that came after the papers
            before = long_table(self.results["beyond"]) if "beyond" in self.results else None
            lesson.save(pd.concat([before, long]), "beyond")
            lesson.save(pd.concat([self.summaries.get("beyond"), summary]), "beyond_intervals")

        data = rows[0].pictures.regions.dataset
        source = f"this run, {'drawn ' * data.drawn}{data.name}{', joined captions' * joined}"
        paper = paper_numbers(name) if any(c.table == name for c in claims.CLAIMS) else None
        shown = summary[~summary["model"].str.contains(hide)]
        marked = one_seed_names(rows, results)
        charted = shown[shown["model"].str.contains(only)].replace({"model": marked})
        over = "videos" if data.moving else "pictures"
        figure = score_rows(charted, drawn, f"{title}, test split ({source})", paper, over)
        lesson.show(figure, name, alt=alt)
        table = score_table(shown, listed)
        if name == "rtt_table1":
            ours = pd.Series(rtt_tables.what_is_ours(rows, self.models), name="ours")
            lesson.save(labelled(ours.rename_axis("model").reset_index(), joined), "rtt_rows")
            table = table.join(ours)
        return table.rename(index=marked)

    def save_history(self, variants: Sequence[Variant], name: str) -> None:
        models = {key: m for own in variants for key, m in self.models.items() if key[0] is own}
        if models:
            self.lesson.save(history_table(models), name, tiny=True)

    def search(self) -> pd.DataFrame:
        """The committed search on scenes: each model's validation CIDEr, as it came and at best."""
        trials = pd.read_csv(TRIALS).query("pictures == 'scenes'")
        plain = trials[(trials["rate"] == 1) & (trials["width"] == 1)].groupby("model")["CIDEr"]
        best = trials.loc[trials.groupby("model", sort=False)["CIDEr"].idxmax()].set_index("model")
        return best.drop(columns="pictures").assign(untuned=plain.first()).fillna("")

    def hand_out_ballot(self) -> None:
        examples = self.inputs.split("test")[:_BALLOT_PICTURES]
        questions = rtt_tables.ballot_questions(self.models, self.inputs.regions, examples)
        page, key = make_ballot(questions)
        self.lesson.hand_out(page, "ballot.html")
        self.lesson.hand_out(key, "ballot_key.json")

    def modality_gap(self) -> dict[str, Sequence[Any]]:
        """Held-out paragraphs' embeddings and pictures', before Text only's bridge and after."""
        library = pairs.library(self.inputs)
        texts = library.wholes[library.held_out]
        pictures = self.inputs.regions.whole_pictures(self.inputs.split("val")[:200])
        bridged = [library.bridge(vectors[:, None])[:, 0] for vectors in (texts, pictures)]
        return {"from the encoder": (texts, pictures), "after the bridge": bridged}
