"""BLEU, METEOR, ROUGE-L and CIDEr, by pycocoevalcap's scorers and on its scale.

BLEU and METEOR are not means over pictures: they add up counts first. So a bootstrap sample's
counts are summed here, and handed back to the scorer as if they were one long sentence's.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import islice

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import BleuScorer, cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from paragen_lite.metrics import java
from paragen_lite.metrics.intervals import Counts, Score, mean_score

References = Sequence[Sequence[str]]  # for each picture, what people wrote


def overlap_scores(candidates: Sequence[str], references: References) -> dict[str, Score]:
    """One candidate for each picture. METEOR is left out, with a warning, where Java is missing."""
    return dict(_overlap_scores(tuple(candidates), tuple(map(tuple, references))))


@lru_cache(maxsize=64)  # the rows of a table share many of their runs
def _overlap_scores(candidates: Sequence[str], references: References) -> dict[str, Score]:
    candidates, references = _tokenized(candidates, references, java.tokenize)
    pairs = list(zip(candidates, map(tuple, references), strict=True))
    bleu = np.array([_bleu_counts(*pair) for pair in pairs])
    scores = {f"Bleu_{n}": Score(len(pairs), partial(_bleu, bleu, n)) for n in (1, 2, 3, 4)}
    if java.java_works():
        meteor = np.array([java.meteor_counts(*pair) for pair in pairs])
        scores["METEOR"] = Score(len(pairs), lambda counts: java.meteor_of_totals(counts @ meteor))
    scores["ROUGE_L"] = mean_score([Rouge().calc_score([text], refs) for text, refs in pairs])
    scores["CIDEr"] = _cider(candidates, references)
    return scores


def quick_cider(candidates: Sequence[str], references: References) -> float:
    """CIDEr without Java, for use inside a training loop."""
    return _cider(*_tokenized(candidates, references, java.simple_tokens)).value


def cider_of_runs(written: Sequence[Sequence[str]], references: References) -> float:
    """The pictures' k-th sentences are one run. The mean of the runs' `quick_cider`."""
    runs = list(zip(*written, strict=True))
    return sum(quick_cider(run, references) for run in runs) / len(runs)


def _tokenized(
    candidates: Sequence[str], references: References, tokenize: Callable[..., list[str]]
) -> tuple[list[str], list[list[str]]]:
    flat = iter(tokenize(tuple(text for texts in references for text in texts)))
    return tokenize(tuple(candidates)), [list(islice(flat, len(texts))) for texts in references]


def _cider(candidates: Sequence[str], references: References) -> Score:
    results = {number: [text] for number, text in enumerate(candidates)}
    return mean_score(Cider().compute_score(dict(enumerate(references)), results)[1])


def _bleu_counts(candidate: str, references: Sequence[str]) -> list[int]:
    counts = cook_test(candidate, cook_refs(references), eff="closest")
    return [counts["testlen"], counts["reflen"], *counts["guess"], *counts["correct"]]


def _bleu(per_picture: np.ndarray, order: int, counts: Counts) -> np.ndarray:
    scorer = BleuScorer()
    scorer.ctest = [
        {"testlen": row[0], "reflen": row[1:2], "guess": row[2:6], "correct": row[6:]}
        for row in (counts @ per_picture).tolist()
    ]
    return np.array(scorer.compute_score(option="closest")[1][order - 1])
