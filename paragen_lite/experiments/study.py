"""Every table that a data set can fill. Rows share their runs, and all runs share the cores."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import pandas as pd

from paragen_lite.experiments import rtt_tables, toms_table1, toms_table2, toms_table3
from paragen_lite.experiments.captioners import Captioners, plan_captioners, training_topics
from paragen_lite.experiments.claims import CLAIMS
from paragen_lite.experiments.profiles import choose_profile
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_runs import train_rows
from paragen_lite.experiments.rtt_scores import whole_scores
from paragen_lite.experiments.rtt_variants import Writers
from paragen_lite.experiments.runs import Place
from paragen_lite.experiments.tables import Results
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.regions.resnet import ResNetExtractor

_CLAIMED = {row.split(" (")[0] for claim in CLAIMS for row in (claim.better, claim.worse)}


class Study:
    """Captions fill TOMS's Tables 1 and 3, and paragraphs the others. The Semi rows need neither.

    A table that the data set cannot fill is empty.
    """

    def __init__(self, material: Material, seeds: Sequence[int], split: str = "test") -> None:
        self.material, self.regions = material, material.regions
        self.seeds, self.split = seeds, split
        self.profile = choose_profile(material.profile, material.dataset)
        self.drawn, self.examples = material.dataset.drawn, material.split(split)
        self.has_captions = any(example.captions for example in material.dataset.examples)
        self.has_paragraphs = not material.joined
        self._table1 = [*(rtt_tables.TABLE1 if self.has_paragraphs else rtt_tables.JOINED)]
        self._table1 += ["Semi, paper's recipe, no fatigue"] * self.drawn
        self._claimed = _CLAIMED if self.has_paragraphs else _CLAIMED - {*rtt_tables.FULLY}
        self._train()

    def _rows(self, names: Iterable[str]) -> list[tuple[str, int]]:
        """On photos, a row that no claim rests on gets the first seed only."""
        return [
            (name, seed)
            for name in dict.fromkeys(names)
            for seed in (self.seeds if self.drawn or name in self._claimed else self.seeds[:1])
        ]

    def _train(self) -> None:
        threads = self.profile.training.threads
        place = Place.automatic(threads)
        rows = self._rows([*toms_table1.MODELS, *toms_table3.MODELS] * self.has_captions)
        plans = (
            {"captions": plan_captioners(self.regions, self.profile, rows, place)} if rows else {}
        )
        if self._resnet:
            rows = [(name, self.seeds[0]) for name in toms_table1.ON_RESNET]
            plans["resnet"] = plan_captioners(self._resnet, self.profile, rows, place)
        if self.has_paragraphs:
            plans["paragraphs"] = toms_table2.plan_paragraph_toms(self.material, self.seeds, place)
        rows = self._rows([*self._table1, *rtt_tables.TABLE2 * self.has_paragraphs])
        beside = [chain for plan in plans.values() for chain in plan.chains.values()]
        self.writers: Writers = train_rows(self.material, rows, place, beside)
        self._captioners = {kind: plan.trained(threads, place) for kind, plan in plans.items()}

    @cached_property
    def _resnet(self) -> RegionSet | None:
        """Not on scenes, which must need no download."""
        if self.drawn or not self.has_captions:
            return None
        return RegionSet(self.regions.dataset, ResNetExtractor())

    def _captioners_named(self, names: Collection[str]) -> Captioners:
        trained = self._captioners["captions"]
        return {row: trained[row] for row in self._rows(names)}

    def _writers_named(self, names: Collection[str]) -> Writers:
        return {row: self.writers[row] for row in self._rows(names)}

    @cached_property
    def toms_table1(self) -> Results:
        if not self.has_captions:
            return {}
        captioners = self._captioners_named(toms_table1.MODELS)
        results = toms_table1.toms_table1(captioners, self.regions, self.split)
        if not self._resnet:
            return results
        names = toms_table1.ON_RESNET
        renamed = {(names[n], seed): c for (n, seed), c in self._captioners["resnet"].items()}
        return {**results, **toms_table1.toms_table1(renamed, self._resnet, self.split)}

    def coverage_by_count(self) -> pd.DataFrame:
        captioners = self._captioners_named(toms_table1.MODELS)
        return toms_table1.coverage_by_count(captioners, self.regions, self.split)

    @cached_property
    def toms_table2(self) -> Results:
        if not self.has_paragraphs:
            return {}
        rivals = {
            (name, seed): self.rtt_table1[theirs, seed]
            for name, theirs in toms_table2.rivals(self.material).items()
            for seed in self.seeds
        }
        captioners = self._captioners["paragraphs"]
        written = toms_table2.toms_paragraphs(captioners, self.material, self.examples)
        return {**rivals, **whole_scores(written, self.examples, self.drawn)}

    @cached_property
    def toms_table3(self) -> Results:
        if not self.has_captions:
            return {}
        captioners = self._captioners_named(toms_table3.MODELS)
        topics = training_topics(self.regions.dataset, self.profile)
        return toms_table3.toms_table3(captioners, self.regions, topics, self.split)

    @cached_property
    def rtt_table1(self) -> Results:
        return rtt_tables.rtt_table1(
            self._writers_named(self._table1), self.material, self.examples
        )

    @cached_property
    def rtt_table2(self) -> Results:
        if not self.has_paragraphs:
            return {}
        writers = self._writers_named(rtt_tables.TABLE2)
        return rtt_tables.rtt_table2(writers, self.material, self.examples)

    @property
    def tables(self) -> dict[str, Results]:
        """The rows that can test a claim. A model that learned from joined captions cannot."""
        tables = {name: getattr(self, name) for name in {claim.table for claim in CLAIMS}}
        left_out = _CLAIMED - self._claimed
        return {
            name: {row: scores for row, scores in results.items() if row[0] not in left_out}
            for name, results in tables.items()
        }
