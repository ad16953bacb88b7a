"""TOMS Table 3: does a sentence keep to the topic that it is given?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from paragen_lite.data.records import Example
from paragen_lite.experiments.captioners import Captioners
from paragen_lite.experiments.remembered import remembered
from paragen_lite.experiments.tables import Results
from paragen_lite.metrics.overlap import overlap_scores
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.toms.captioner import Captioner
from paragen_lite.toms.inference import Features
from paragen_lite.topics import Topics

MODELS = ("NIC", "NIC-MS", "gLSTM", "SCN-RNN", "TOMS", "TOMS, sum")
DIFFERENCES = [("TOMS", model) for model in MODELS if model != "TOMS"]
_BEAM = 3
Groups = list[dict[int, list[str]]]  # for each picture: its references, by their likeliest topic


def topic_groups(examples: Sequence[Example], topics: Topics) -> Groups:
    labels = iter(topics.infer([s for example in examples for s in example.sentences]).argmax(1))
    groups: Groups = [defaultdict(list) for _ in examples]
    for own, example in zip(groups, examples, strict=True):
        for sentence in example.sentences:
            own[int(next(labels))].append(sentence)
    return groups


def toms_table3(captioners: Captioners, regions: RegionSet, topics: Topics, split: str) -> Results:
    """Each group counts once. A bootstrap sample takes a picture with all of its groups."""
    examples = regions.dataset.split(split)
    groups = topic_groups(examples, topics)
    asked = [list(own) for own in groups]
    write = partial(_write, regions.whole_pictures(examples), asked)
    written = remembered(captioners, write, (_BEAM, asked, regions.keys(examples)), at_once=True)
    references = [sentences for own in groups for sentences in own.values()]
    pictures = np.repeat(np.arange(len(examples)), list(map(len, groups)))
    results = {}
    for row, texts in written.items():
        scores = overlap_scores([s for own in texts for s in own], references, keep=True)
        results[row] = {metric: score.grouped(pictures) for metric, score in scores.items()}
    return results


def _write(features: Features, asked: list[list[int]], captioner: Captioner) -> list[list[str]]:
    """Each beam's best. Consensus would let the other topics have a say."""
    beam = replace(captioner.writing.beam, width=_BEAM)
    plain = replace(captioner, writing=replace(captioner.writing, beam=beam, consensus=None))
    if captioner.blueprint.toms:
        return plain.write_on(features, asked)
    return [one * len(own) for one, own in zip(plain.write(features, 1), asked, strict=True)]
