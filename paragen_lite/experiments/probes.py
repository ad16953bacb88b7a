"""What does a score reward, and what has a critic learned?"""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import pandas as pd
import torch

from paragen_lite.captioners.paragraphs import ParagraphCaptioner
from paragen_lite.data.records import Example
from paragen_lite.experiments.tables import Results
from paragen_lite.metrics.scoring import score_paragraphs
from paragen_lite.regions.extraction import RegionSet
from paragen_lite.rtt_gan.additions import repeat_sentences, shuffle_sentences, shuffle_words
from paragen_lite.rtt_gan.train import Unpaired, write_fakes
from paragen_lite.text import MARKERS, Vocabulary, join_words, split_sentences, split_words
from paragen_lite.training.runs import as_real

_COLOURS = ("red", "white", "green", "black", "yellow", "brown", "blue", "orange", "purple")
_OTHER_COLOUR = dict(zip(_COLOURS, _COLOURS[1:] + _COLOURS[:1], strict=True))
_MOST_PARAGRAPHS = 400
_TIE = 1e-4  # of the spread of a critic's scores; sums in another order differ by less


def probe_texts(examples: Sequence[Example], vocabulary: Vocabulary) -> dict[str, list[str]]:
    """For each probe, a text for each picture. Most begin from the picture's first sentence."""
    random = Random(0)
    honest = [split_words(example.sentences[0]) for example in examples]
    common = vocabulary.words[len(MARKERS) :]
    probes = {
        "a true sentence": honest,
        "its colours changed": [[_OTHER_COLOUR.get(w, w) for w in words] for words in honest],
        "its words shuffled": [random.sample(words, len(words)) for words in honest],
        "another picture's": honest[1:] + honest[:1],
        "the 8 commonest words": [common[:8]] * len(examples),
        "the 100 commonest words": [common[:100]] * len(examples),
    }
    texts = {name: [join_words(words) for words in written] for name, written in probes.items()}
    return texts | {
        "the true one, three times": [" ".join([s] * 3) for s in texts["a true sentence"]]
    }


def score_probes(examples: Sequence[Example], vocabulary: Vocabulary) -> Results:
    """The references are each picture's other sentences; its only one, where it has no other."""
    rest = [replace(e, captions=e.sentences[1:] or e.sentences, paragraphs=()) for e in examples]
    probes = probe_texts(examples, vocabulary)
    return {(name, 0): score_paragraphs(texts, rest) for name, texts in probes.items()}


@torch.no_grad()
def probe_critics(
    model: ParagraphCaptioner, regions: RegionSet, examples: Sequence[Example]
) -> pd.DataFrame:
    """Rows of critic, text, its mean score, and how often the real paragraph beats it (in %).

    A tie counts as half.
    """
    kept = [e for e in examples if len(split_sentences(e.paragraphs[0])) > 1]
    kept = (kept or list(examples))[:_MOST_PARAGRAPHS]  # one sentence still has words to shuffle
    real = as_real(
        [split_sentences(e.paragraphs[0]) for e in kept], model.vocabulary, model.writing
    )
    batch = model.inputs(regions, kept)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        texts = {
            "real": real,
            "words shuffled": shuffle_words(real),
            "sentences shuffled": shuffle_sentences(real),
            "repeated": repeat_sentences(real),
            "generated": write_fakes(
                model.generator, Unpaired(batch, real), model.writing.beam.max_words
            ),
        }
    rows = []
    for name, critic in model.critics.items():
        scores = {kind: critic(text) for kind, text in texts.items()}
        spread = torch.cat(list(scores.values())).std()
        for kind, own in scores.items():
            lead = scores["real"] - own
            wins = torch.where(lead.abs() <= _TIE * spread, 0.5, (lead > 0).float())
            rows.append((name, kind, float(own.mean()), 100 * float(wins.mean())))
    return pd.DataFrame(rows, columns=["critic", "text", "score", "real_wins"])
