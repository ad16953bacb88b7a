import json

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.meteor.meteor import Meteor

from paragen_lite import UserError, score
from paragen_lite.metrics import java as programs
from paragen_lite.metrics import overlap
from paragen_lite.metrics.overlap import overlap_scores

CANDIDATES = ["a dog runs on the sand", "a red kite flies", "the cat sits in a tent"]
REFERENCES = [
    ["a dog runs on the moon", "a dog"],
    ["a red kite flies"],
    ["a cat sleeps in the tent all day"],
]


def values(candidates, references):
    return {name: result.value for name, result in overlap_scores(candidates, references).items()}


@pytest.mark.parametrize("system", ["cross_entropy", "self_critical"])
def test_published_scores_are_reproduced(real_data, java, system):
    folder = real_data / "scores"
    expected = json.loads((folder / "expected.json").read_text())[system]
    scores = score(folder / f"{system}.json", folder / "references.json")
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_a_bootstrap_sample_scores_as_pycocoevalcap_scores_those_pictures(java):
    # Picture 1 matches whole, which METEOR's total treats apart. Picture 3 matches by stem, by
    # synonym and by paraphrase.
    said = [*CANDIDATES, "two playful kids are running near a big automobile as well as a man"]
    wanted = [*REFERENCES, ["children run playfully close to a large car and a guy"]]
    counts = programs.meteor_counts([(said[3], tuple(wanted[3]))])
    assert counts[0, 4:20].reshape(4, 4).any(1).all()
    rows = [0, 1, 1, 1, 2, 2, 3]
    references = {at: wanted[row] for at, row in enumerate(rows)}
    results = {at: [said[row]] for at, row in enumerate(rows)}
    scores = overlap_scores(said, wanted)
    ours = {name: result.on_samples(np.bincount(rows)[None])[0] for name, result in scores.items()}
    assert [ours[f"Bleu_{n}"] for n in (1, 2, 3, 4)] == pytest.approx(
        Bleu().compute_score(references, results, 0)[0]
    )
    assert ours["METEOR"] == pytest.approx(Meteor().compute_score(references, results)[0])


def test_an_excerpt_of_the_paraphrases_gives_the_whole_tables_counts(java):
    pairs = [
        ("00", ("000",)),  # the table's first entry
        ("a man is sitting next to a dog", ("nothing", "a man sits beside a dog")),
        # These match only once METEOR has taken out the hyphen, the stops and the capitals.
        ("close-to", ("near",)),
        ("u.s. flag", ("United States banner",)),
    ]
    whole = np.array([programs._ask_meteor(programs._question(*pair)) for pair in pairs])
    assert whole[:, 16:20].any(1).all()  # each has a match by paraphrase
    assert (programs._ask_with_excerpt(pairs) == whole).all()


def test_many_texts_get_pycocoevalcaps_cider_without_its_memory(monkeypatch):
    # The tokenizer's words count, which for "ca n't" and "$ 3.50" are not those of `split_words`.
    candidates = [*CANDIDATES, "A dog can't pay $3.50.", ""]
    references = [*REFERENCES, ["A cat can't pay $3.50 (in a tent)."], ["a red dog", "..."]]
    theirs = overlap.cider(candidates, references).on_samples(np.eye(5))
    monkeypatch.setattr(overlap, "_MANY_LETTERS", 0)
    monkeypatch.setattr(overlap, "Cider", None)
    ours = overlap.cider(candidates, references).on_samples(np.eye(5))
    assert ours == pytest.approx(theirs, abs=1e-12) and theirs[:4].all()


@pytest.mark.parametrize(
    "gap", ["\n", "\r", "\r\n", "\v", "\f", "\x85", "\u2028", "\u2029", " ||| "]
)
def test_a_stray_separator_shifts_no_caption(gap):
    candidates = [CANDIDATES[0].replace(" ", gap), *CANDIDATES[1:]]
    references = [[text.replace(" ", gap) for text in REFERENCES[0]], *REFERENCES[1:]]
    assert values(candidates, references) == values(CANDIDATES, REFERENCES)


def test_kept_counts_give_the_same_scores_and_only_for_the_same_texts(empty_cache):
    for candidates, references in [(CANDIDATES, REFERENCES)] * 2 + [(CANDIDATES, REFERENCES[::-1])]:
        kept = overlap_scores(candidates, references, keep=True)
        assert {name: result.value for name, result in kept.items()} == values(
            candidates, references
        )
    assert len([*empty_cache.glob("scores/*/counts.safetensors")]) == 2


def test_case_and_full_stops_earn_nothing():
    dressed = [[f"{text.capitalize()}." for text in texts] for texts in REFERENCES]
    assert values([f"{text.upper()} ." for text in CANDIDATES], dressed) == values(
        CANDIDATES, REFERENCES
    )


@pytest.mark.parametrize(
    ("said", "wanted", "right"),
    [
        ("कुत्ता घास पर है।", "बिल्ली छत पर है।", 2 / 4),  # the stop is no word
        ("ಒಂದು ನಾಯಿ", "ಒಂದು ನೋಯು", 1 / 2),  # only the vowels differ
        ("黑狗在跑。", "白狗在跑。", 3 / 4),
        ("黑狗 在 跑 。", "白狗 在 跑 。", 2 / 3),  # the user's own words stand
        ("黑狗在跑。", "白狗 在 跑", 3 / 4),
        ("หมาวิ่งเร็ว", "หมูวิ่งเร็ว", 6 / 8),
    ],
)
def test_other_scripts_are_scored_by_their_words(java, said, wanted, right):
    assert values([said], [[wanted]])["Bleu_1"] == pytest.approx(right)


def test_meteor_gives_nothing_for_the_letters_of_other_words(java):
    assert values(["कमल नगर"], [["कलम नरग"]])["METEOR"] == 0


def test_empty_candidates_score_zero():
    assert max(values(["", "...", ""], REFERENCES).values()) < 1e-6


def test_a_dead_meteor_is_an_error_and_the_next_call_works(java):
    values(CANDIDATES, REFERENCES)  # a first job may do without this process
    process, _ = programs._meteor()
    process.kill()
    process.wait()
    with pytest.raises(UserError, match="METEOR.* was killed"):
        values(["never scored before"], [["never scored before"]])
    assert values(["never scored before"], [["never scored before"]])["METEOR"] == 1
