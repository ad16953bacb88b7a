from random import Random

import pytest
from pycocoevalcap.cider.cider import Cider as TheirCider

from paragen_lite.metrics.cider import Cider, quick_cider


def test_it_gives_pycocoevalcaps_score_for_each_picture():
    random = Random(0)

    def text(least):
        return " ".join(random.choices("a b c d e f".split(), k=random.randint(least, 14)))

    references = [[text(1) for _ in range(random.randint(1, 4))] for _ in range(60)]
    candidates = ["", "a", "new words only", *(text(0) for _ in range(57))]
    results = {n: [said] for n, said in enumerate(candidates)}
    mean, each = TheirCider().compute_score(dict(enumerate(references)), results)
    cider = Cider(references)
    assert [cider(n, said.split()) for n, said in enumerate(candidates)] == pytest.approx(each)
    assert quick_cider(candidates, references) == pytest.approx(mean) and mean > 0.1
