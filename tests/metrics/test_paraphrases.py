import gzip
from itertools import product

import pytest

from paragen_lite import UserError
from paragen_lite.metrics import paraphrases

LONGEST = "a b c d c b a"
PHRASES = sorted([*"abcde", *map(" ".join, product("abcde", repeat=2)), LONGEST])
ENTRIES = [(f"0.{n}", *pair) for n, pair in enumerate(product(PHRASES, repeat=2))]


def packed(entries):
    return "".join(f"{line}\n" for entry in entries for line in entry).encode()


@pytest.mark.parametrize("block", [1, 17, 100, 2**15])
def test_just_the_entries_that_can_match_are_kept_wherever_a_block_ends(
    tmp_path, monkeypatch, block
):
    monkeypatch.setattr(paraphrases, "_BLOCK", block)
    (table := tmp_path / "table.gz").write_bytes(gzip.compress(packed(ENTRIES)))
    texts = [LONGEST, "e e", ""]
    occurs = {phrase for phrase in PHRASES if any(phrase in text for text in texts)}
    wanted = [entry for entry in ENTRIES if occurs >= set(entry[1:])]
    assert b"".join(paraphrases.entries_for(texts, table)) == packed(wanted)


def test_a_table_that_was_cut_short_is_named(tmp_path):
    (table := tmp_path / "table.gz").write_bytes(gzip.compress(packed(ENTRIES))[:-20])
    with pytest.raises(UserError, match="table.gz.*Reinstall"):
        list(paraphrases.entries_for(["a"], table))
