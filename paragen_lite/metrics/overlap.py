"""BLEU, METEOR, ROUGE-L and CIDEr, by pycocoevalcap's scorers and on its scale.

BLEU and METEOR are not means over pictures: they add up counts first. So a bootstrap sample's
counts, which the scorers find, are summed here, and made a score for all samples at once.
The scorers do that last step a row at a time, which for a table takes minutes. A test holds our
formulas to theirs.
"""

from collections.abc import Sequence
from functools import cache, partial
from importlib.metadata import version
from itertools import islice

import numpy as np
from jaxtyping import Float
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from safetensors.numpy import load_file, save_file

from paragen_lite.cache import cached, code_digest, digest
from paragen_lite.metrics import java, scripts
from paragen_lite.metrics.cider import Cider as OurCider
from paragen_lite.metrics.cider import References
from paragen_lite.metrics.intervals import Score, mean_score
from paragen_lite.metrics.java import Pair

_COUNTS = "counts.safetensors"
_MANY_LETTERS = 3_000_000  # pycocoevalcap's CIDEr holds all n-grams: 250 MB for so much text
Totals = Float[np.ndarray, "samples counts"]
_TINY, _SMALL = 1e-15, 1e-9  # pycocoevalcap's, so that BLEU is 0 where nothing was written
# METEOR 1.5 for English. A match is exact, by stem, by synonym or by paraphrase.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCH_WORTH = np.array([1.0, 0.6, 0.8, 0.6])


def overlap_scores(
    candidates: Sequence[str], references: References, keep: bool = False
) -> dict[str, Score]:
    """One candidate for each picture. METEOR is left out, with a warning, where Java is missing.

    With `keep`, the counts go to the cache, as the papers' tables share many of their rows.
    """
    count = partial(_count, candidates, references, keep)
    if keep:
        key = digest(candidates, references, java.java_works(), _code())
        folder = cached("scores", key, lambda folder: save_file(count(), folder / _COUNTS))
    found = load_file(folder / _COUNTS) if keep else count()
    pictures = len(candidates)

    def bleu(order: int) -> Score:
        return Score(pictures, lambda counts: _bleu(counts @ found["bleu"], order))

    scores = {f"Bleu_{order}": bleu(order) for order in (1, 2, 3, 4)}
    if "meteor" in found:
        scores["METEOR"] = Score(pictures, lambda counts: _meteor(counts @ found["meteor"]))
    return scores | {"ROUGE_L": mean_score(found["rouge"]), "CIDEr": mean_score(found["cider"])}


@cache
def _code() -> str:
    return digest(code_digest(__name__), version("pycocoevalcap"))


def cider(candidates: Sequence[str], references: References) -> Score:
    """CIDEr alone, which spares METEOR's start."""
    return mean_score(_cider(_tokenized(candidates, references)))


def _count(candidates: Sequence[str], references: References, keep: bool) -> dict[str, np.ndarray]:
    """A row for each picture."""
    pairs = _tokenized(candidates, references)
    found = {
        "bleu": np.array([_bleu_counts(*pair) for pair in pairs]),
        "rouge": np.array([Rouge().calc_score([said], texts) for said, texts in pairs], float),
        "cider": _cider(pairs),
    }
    if java.java_works():
        spell = scripts.for_meteor
        spelled = [(spell(said), tuple(map(spell, texts))) for said, texts in pairs]
        found["meteor"] = java.meteor_counts(spelled, more_to_come=keep)
    return found


def _tokenized(candidates: Sequence[str], references: References) -> list[Pair]:
    every_reference = tuple(text for texts in references for text in texts)
    written, known = scripts.tokenize(tuple(candidates), every_reference)
    flat = iter(known)
    wanted = [tuple(islice(flat, len(texts))) for texts in references]
    return list(zip(written, wanted, strict=True))


def _cider(pairs: Sequence[Pair]) -> Float[np.ndarray, "pictures"]:
    wanted = [list(texts) for _, texts in pairs]
    if sum(len(text) for said, texts in pairs for text in (said, *texts)) > _MANY_LETTERS:
        ours = OurCider(wanted, str.split)  # the same scores, but for rounding
        return np.array([ours(number, said.split()) for number, (said, _) in enumerate(pairs)])
    results = {number: [said] for number, (said, _) in enumerate(pairs)}
    return Cider().compute_score(dict(enumerate(wanted)), results)[1]


def _bleu_counts(candidate: str, references: Sequence[str]) -> list[int]:
    counts = cook_test(candidate, cook_refs(references), eff="closest")
    return [counts["testlen"], counts["reflen"], *counts["guess"], *counts["correct"]]


def _bleu(totals: Totals, order: int) -> Float[np.ndarray, "samples"]:
    """From the two lengths, the four numbers of n-grams, and the four of those that match."""
    precisions = (totals[:, 6:] + _TINY) / (totals[:, 2:6] + _SMALL)
    ratio = (totals[:, 0] + _TINY) / (totals[:, 1] + _SMALL)
    return precisions[:, :order].prod(1) ** (1 / order) * np.exp(np.minimum(1 - 1 / ratio, 0))


def _meteor(totals: Totals) -> Float[np.ndarray, "samples"]:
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
