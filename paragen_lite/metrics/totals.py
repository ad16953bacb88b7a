"""BLEU and METEOR from summed counts, for all samples of a bootstrap at once.

The scorers do this last step a row at a time, which for a table takes minutes. A test holds these
formulas to theirs.
"""

import numpy as np
from jaxtyping import Float

Totals = Float[np.ndarray, "samples counts"]
_TINY, _SMALL = 1e-15, 1e-9  # pycocoevalcap's, so that BLEU is 0 where nothing was written
# METEOR 1.5 for English. A match is exact, by stem, by synonym or by paraphrase.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCH_WORTH = np.array([1.0, 0.6, 0.8, 0.6])


def bleu(totals: Totals, order: int) -> Float[np.ndarray, "samples"]:
    """From the two lengths, the four numbers of n-grams, and the four of those that match."""
    precisions = (totals[:, 6:] + _TINY) / (totals[:, 2:6] + _SMALL)
    ratio = (totals[:, 0] + _TINY) / (totals[:, 1] + _SMALL)
    return precisions[:, :order].prod(1) ** (1 / order) * np.exp(np.minimum(1 - 1 / ratio, 0))


def meteor(totals: Totals) -> Float[np.ndarray, "samples"]:
    """From METEOR's 23 counts. But for the chunks, they alternate between text and reference."""
    words, function_words, chunks = totals[:, :2], totals[:, 2:4], totals[:, 20]
    content, function = (
        (_MATCH_WORTH @ totals[:, 4:20].reshape(-1, 4, 4)).reshape(-1, 2, 2).swapaxes(0, 1)
    )
    matched = _DELTA * content + (1 - _DELTA) * function
    lengths = _DELTA * (words - function_words) + (1 - _DELTA) * function_words
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = 1 / ((lengths / matched) @ [1 - _ALPHA, _ALPHA])
        fragmentation = chunks / totals[:, 21:].mean(1)
    return np.nan_to_num(mean * (1 - _GAMMA * fragmentation**_BETA))
