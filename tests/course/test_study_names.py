from types import SimpleNamespace

from paragen_lite.course.study import one_seed_names

ROWS = [
    SimpleNamespace(name=name, variants=variants)
    for name, variants in {"Template": (), "Fully": ("a",), "20 regions": ("b",)}.items()
]
ONE_SEED = {(row.name, 0): {} for row in ROWS}


def test_a_trained_row_with_one_seed_says_so_beside_means():
    results = ONE_SEED | {("Fully", 1): {}, ("Fully", 2): {}}
    assert one_seed_names(ROWS, results) == {"20 regions": "20 regions (one seed)"}


def test_no_row_is_marked_where_all_have_one_seed():
    assert one_seed_names(ROWS, ONE_SEED) == {}
