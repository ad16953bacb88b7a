"""The papers' claims and ours, each a difference of two rows, and each one's verdict."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from paragen_lite.errors import UserError
from paragen_lite.experiments import rtt_tables, toms_tables
from paragen_lite.experiments.inputs import Inputs
from paragen_lite.experiments.tables import Results, Row, paper_numbers
from paragen_lite.experiments.variants import Models, train_variants
from paragen_lite.metrics.intervals import Score, interval_over_seeds

TABLES = (
    "toms_table1", "toms_table2", "toms_table3", "rtt_generator", "rtt_table1", "rtt_table2",
    "rtt_table4", "rtt_semi_sentences", "beyond", "beyond_text_only",
)  # fmt: skip
COLUMNS = ["claim", "paper", "measured", "low", "high", "verdict"]
COLUMNS += ["table", "better", "better_value", "worse", "worse_value"]  # where to find the two rows


class Claim(NamedTuple):
    """In `table`, the row `better` has a higher `metric` than the row `worse`."""

    table: str
    words: str
    better: str
    worse: str
    metric: str = "CIDEr"
    needs_pairs: bool = False  # of a picture and a paragraph: joined captions cannot test it
    ours: bool = False  # of something that we added; a paper's is tested on that paper's models

    @property
    def name(self) -> str:
        return f"{'Ours: ' * self.ours}{self.words} ({self.metric})"

    @property
    def paper(self) -> float:
        if self.ours:
            return float("nan")
        theirs = paper_numbers(self.table).set_index(["model", "metric"])["value"]
        better, worse = (name.removesuffix(_BEAM) for name in (self.better, self.worse))
        return theirs[better, self.metric] - theirs[worse, self.metric]


_BEAM = " (beam order)"  # consensus adds variety by itself, so it is no test of the topics
_TOMS, _NIC, _ATT = (name + _BEAM for name in ("TOMS", "NIC", "ATT-FCN"))
_SEMI, _FULLY, _BOTH = (f"{name}, paper's recipe" for name in ("Semi", "Fully", "Semi + Fully"))
_NO_SENTENCE, _NO_TOPIC = f"{_SEMI}, no sentence critic", f"{_SEMI}, no topic-transition critic"
_FLAT, _POOLED, _CONCAT = "Image-Flat", "Regions-Hierarchical", "Sentence-Concat"
_MANY, _FEW = f"{_FULLY}, 50 regions", f"{_FULLY}, 10 regions"
_ours = partial(Claim, "rtt_table1", ours=True)
CLAIMS = [
    Claim("toms_table1", "Topics cover more than NIC's beam", _TOMS, _NIC, "IC"),
    Claim("toms_table1", "Topics cover more than ATT-FCN's beam", _TOMS, _ATT, "IC"),
    Claim("toms_table1", "TOMS's sentences beat NIC's", _TOMS, _NIC),
    Claim("toms_table1", "TOMS's sentences beat ATT-FCN's", _TOMS, _ATT),
    Claim("toms_table2", "TOMS's paragraphs beat Sentence-Concat", "TOMS", _CONCAT),
    Claim("toms_table2", "TOMS's paragraphs beat Regions-Hierarchical", "TOMS", _POOLED),
    Claim("toms_table2", "TOMS's paragraphs beat RTT-GAN", "TOMS", "RTT-GAN"),
    Claim("toms_table3", "On a given topic, TOMS beats NIC", "TOMS", "NIC"),
    Claim("toms_table3", "On a given topic, NIC-MS beats NIC", "NIC-MS", "NIC"),
    Claim("toms_table3", "On a given topic, TOMS beats NIC-MS", "TOMS", "NIC-MS"),
    Claim("toms_table3", "On a given topic, the FGU beats gLSTM", "TOMS", "gLSTM"),
    Claim("toms_table3", "On a given topic, the FGU beats SCN-RNN", "TOMS", "SCN-RNN"),
    Claim("rtt_table1", "Regions-Hierarchical beats Image-Flat", _POOLED, _FLAT),
    Claim("rtt_table1", "Fully beats Image-Flat", _FULLY, _FLAT),
    Claim("rtt_table1", "Fully beats Regions-Hierarchical", _FULLY, _POOLED),
    Claim("rtt_table1", "The critics help Fully", _FULLY, f"{_FULLY}, no critics"),
    Claim("rtt_table1", "Semi's paragraphs help Fully", _BOTH, _FULLY),
    Claim("rtt_table1", "Semi beats Sentence-Concat", _SEMI, _CONCAT),
    Claim("rtt_table1", "The critics help Semi", _SEMI, f"{_SEMI}, no critics"),
    Claim("rtt_table1", "The sentence critic helps Semi", _SEMI, _NO_SENTENCE),
    Claim("rtt_table1", "The topic-transition critic helps Semi", _SEMI, _NO_TOPIC),
    Claim("rtt_table1", "The sentence critic matters more than the other", _NO_TOPIC, _NO_SENTENCE),
    Claim("rtt_table2", "Phrase attention helps", _FULLY, f"{_FULLY}, no phrase attention"),
    Claim("rtt_table2", "The two attentions help", _FULLY, f"{_FULLY}, no attention"),
    Claim("rtt_table2", "Five times the regions help", _MANY, _FEW),
    _ours("our additions help Fully", "Fully, no critics", f"{_FULLY}, no critics"),
    _ours("the critics' rewards help Semi", "Semi", "Semi, no critics"),
    _ours("the sentence critic's reward helps", "Semi", "Semi, no sentence critic"),
    _ours("the other critic's reward helps", "Semi", "Semi, no topic-transition critic"),
    _ours("Semi beats Sentence-Concat with blocking", "Semi", f"{_CONCAT}, blocking"),
    _ours("the critics' rewards help Fully", "Fully", "Fully, no critics", needs_pairs=True),
    _ours("our Semi's paragraphs help Fully", "Semi + Fully", "Fully", needs_pairs=True),
]  # fmt: skip


def _testable(joined: bool) -> list[Claim]:
    return [claim for claim in CLAIMS if not (joined and claim.needs_pairs)]


def named_tables(typed: str | Sequence[str] | None) -> list[str]:
    """Those of lesson 07's tables that the user named, or all if they named none."""
    text = typed if isinstance(typed, str) else " ".join(typed or ())
    names = {name.removesuffix(".csv") for name in re.findall(r"[^\s,;]+", text.lower())}
    if unknown := sorted(names - set(TABLES)):
        raise UserError(f"There is no table '{unknown[0]}'. Choose from: {', '.join(TABLES)}.")
    return [name for name in TABLES if name in names or not names]


def study_rows(
    inputs: Inputs, split: str = "test", wanted: Collection[str] = TABLES
) -> dict[str, list[Row]]:
    """Captions fill TOMS's Tables 1 and 3, and paragraphs the others. Semi needs neither.

    These tables are of still pictures, so videos fill none.
    """
    still = not inputs.dataset.moving
    captions, paragraphs = still and inputs.has_captions, still and not inputs.joined
    tables = {
        "toms_table1": (toms_tables.table1, captions),
        "toms_table2": (toms_tables.table2, paragraphs),
        "toms_table3": (toms_tables.table3, captions),
        "rtt_generator": (rtt_tables.generators, paragraphs),
        "rtt_table1": (rtt_tables.table1, still),
        "rtt_table2": (rtt_tables.table2, paragraphs),
    }
    return {
        name: rows(inputs, split) if possible and name in wanted else []
        for name, (rows, possible) in tables.items()
    }


def train_study(
    inputs: Inputs, tables: Mapping[str, Sequence[Row]], seeds: Sequence[int]
) -> Models:
    """On photos, a model that no claim rests on gets the first seed only."""
    claimed = set()
    for claim in _testable(inputs.joined):
        rows = {row.name: row for row in tables.get(claim.table, ())}
        if claim.better in rows and claim.worse in rows:
            claimed |= {*rows[claim.better].variants, *rows[claim.worse].variants}
    variants = (v for own in tables.values() for row in own for v in row.variants)
    every = inputs.dataset.drawn
    wanted = [(v, s) for v in variants for s in (seeds if every or v in claimed else seeds[:1])]
    return train_variants(inputs, wanted)


def verdict(low: float, high: float, seeds: int) -> str:
    """One seed says nothing of how much another would differ."""
    if seeds > 1 and low > 0:
        return "reproduced"
    return "contradicted" if seeds > 1 and high < 0 else "inconclusive"


def claims_table(tables: Mapping[str, Results], joined: bool = False) -> pd.DataFrame:
    """A row for each claim that these results can test. `joined`: the paragraphs are captions."""
    rows = []
    for claim, gaps in _gaps(tables, joined):
        name = _label(claim, joined)
        measured, low, high = (100 * value for value in interval_over_seeds(list(gaps.values())))
        row = [name, claim.paper, measured, low, high, verdict(low, high, len(gaps)), claim.table]
        for model in (claim.better, claim.worse):
            scores = (tables[claim.table][model, seed][claim.metric] for seed in gaps)
            row += [model, 100 * fmean(score.value for score in scores)]
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS)


def claims_by_seed(tables: Mapping[str, Results], joined: bool = False) -> pd.DataFrame:
    """What each seed alone would report, with an interval over the pictures only."""
    rows = [
        (_label(claim, joined), seed, *(100 * v for v in (gap.value, *gap.interval())))
        for claim, gaps in _gaps(tables, joined)
        for seed, gap in gaps.items()
    ]
    return pd.DataFrame(rows, columns=["claim", "seed", "measured", "low", "high"])


def _label(claim: Claim, joined: bool) -> str:
    return claim.name + ", joined captions" * (joined and claim.table == "rtt_table1")


def _gaps(tables: Mapping[str, Results], joined: bool) -> Iterator[tuple[Claim, dict[int, Score]]]:
    for claim in _testable(joined):
        results = tables.get(claim.table, {})
        gaps = {
            seed: scores[claim.metric] - results[claim.worse, seed][claim.metric]
            for (name, seed), scores in results.items()
            if name == claim.better and (claim.worse, seed) in results
        }
        if gaps:
            yield claim, gaps
