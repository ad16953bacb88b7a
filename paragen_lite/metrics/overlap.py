"""BLEU, METEOR, ROUGE-L and CIDEr, by pycocoevalcap's scorers and on its scale.

BLEU and METEOR are not means over pictures: they add up counts first. So a bootstrap sample's
counts, which the scorers find, are summed here, and `totals` makes a score of them.
"""

import sys
from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import version
from itertools import islice

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from safetensors.numpy import load_file, save_file

from paragen_lite.cache import cached, digest
from paragen_lite.data import text
from paragen_lite.metrics import java, totals
from paragen_lite.metrics.intervals import Score, mean_score

References = Sequence[Sequence[str]]  # for each picture, what people wrote
_COUNTS = "counts.safetensors"


def overlap_scores(
    candidates: Sequence[str], references: References, keep: bool = False
) -> dict[str, Score]:
    """One candidate for each picture. METEOR is left out, with a warning, where Java is missing.

    With `keep`, the counts go to the cache, as the papers' tables share many of their rows.
    """
    count = partial(_count, tuple(candidates), references)
    if keep:
        key = digest(candidates, references, java.java_works(), _code())
        folder = cached("scores", key, lambda folder: save_file(count(), folder / _COUNTS))
    found = load_file(folder / _COUNTS) if keep else count()
    pictures = len(candidates)

    def bleu(order: int) -> Score:
        return Score(pictures, lambda counts: totals.bleu(counts @ found["bleu"], order))

    scores = {f"Bleu_{order}": bleu(order) for order in (1, 2, 3, 4)}
    if "meteor" in found:
        scores["METEOR"] = Score(pictures, lambda counts: totals.meteor(counts @ found["meteor"]))
    return scores | {"ROUGE_L": mean_score(found["rouge"]), "CIDEr": mean_score(found["cider"])}


@cache
def _code() -> str:
    return digest(sys.modules[__name__], java, text, version("pycocoevalcap"))


def _count(candidates: tuple[str, ...], references: References) -> dict[str, np.ndarray]:
    """A row for each picture."""
    flat = iter(java.tokenize(tuple(said for texts in references for said in texts)))
    wanted = [list(islice(flat, len(texts))) for texts in references]
    pairs = list(zip(java.tokenize(candidates), map(tuple, wanted), strict=True))
    results = {number: [said] for number, (said, _) in enumerate(pairs)}
    found = {
        "bleu": np.array([_bleu_counts(*pair) for pair in pairs]),
        "rouge": np.array([Rouge().calc_score([said], texts) for said, texts in pairs], float),
        "cider": Cider().compute_score(dict(enumerate(wanted)), results)[1],
    }
    if java.java_works():
        found["meteor"] = np.array([java.meteor_counts(*pair) for pair in pairs])
    return found


def _bleu_counts(candidate: str, references: Sequence[str]) -> list[int]:
    counts = cook_test(candidate, cook_refs(references), eff="closest")
    return [counts["testlen"], counts["reflen"], *counts["guess"], *counts["correct"]]
