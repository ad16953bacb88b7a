"""What a critic has learned: its scores for real text, spoiled text and the generator's own."""

from collections.abc import Sequence

import pandas as pd
import torch

from paragen_lite.batches import MAX_WORDS
from paragen_lite.data.records import Example
from paragen_lite.experiments.rtt_contest import as_real
from paragen_lite.regions.region_set import RegionSet
from paragen_lite.rtt_gan.adversarial import imitate
from paragen_lite.rtt_gan.critics import Critic
from paragen_lite.rtt_gan.generator import Paragraphs
from paragen_lite.rtt_gan.spoiling import repeat_sentences, shuffle_sentences, shuffle_words
from paragen_lite.rtt_gan.writer import ParagraphWriter
from paragen_lite.text import split_sentences

_MOST_PARAGRAPHS = 400
_TIE = 1e-4  # of the spread of a critic's scores; sums in another order differ by less


def paragraph_scores(critic: Critic, paragraphs: Paragraphs) -> torch.Tensor:
    """One score for each paragraph. The sentence critic's is the mean over its sentences."""
    return critic.by_paragraph(critic(*critic.read(paragraphs)), paragraphs)


@torch.no_grad()
def probe_critics(
    writer: ParagraphWriter, regions: RegionSet, examples: Sequence[Example]
) -> pd.DataFrame:
    """Rows of critic, text, its mean score, and how often the real paragraph beats it (in %).

    A tie counts as half.
    """
    kept = [e for e in examples if len(split_sentences(e.paragraphs[0])) > 1]
    kept = (kept or list(examples))[:_MOST_PARAGRAPHS]  # one sentence still has words to shuffle
    real = as_real([split_sentences(e.paragraphs[0]) for e in kept], writer.vocabulary, MAX_WORDS)
    batch = writer.reader(regions)(regions.keys(kept))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        texts = {
            "real": real,
            "words shuffled": shuffle_words(real),
            "sentences shuffled": shuffle_sentences(real),
            "repeated": repeat_sentences(real),
            "generated": imitate(
                writer.model.hierarchy, batch, real, writer.writing.beam.max_words
            )[1],
        }
    rows = []
    for name, critic in writer.model.critics.items():
        scores = {kind: paragraph_scores(critic, text) for kind, text in texts.items()}
        spread = torch.cat(list(scores.values())).std()
        for kind, own in scores.items():
            lead = scores["real"] - own
            wins = torch.where(lead.abs() <= _TIE * spread, 0.5, (lead > 0).float())
            rows.append((name, kind, float(own.mean()), 100 * float(wins.mean())))
    return pd.DataFrame(rows, columns=["critic", "text", "score", "real_wins"])
