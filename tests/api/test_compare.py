from importlib import import_module

from paragen_lite import compare
from paragen_lite.data.readers import load_for_profile


def test_two_seeds_far_apart_get_a_wide_interval_but_a_possible_one(monkeypatch):
    def write(examples, model):
        return {e.id: [e.paragraphs[0] if model == "right" else "Nothing."] for e in examples}

    module = import_module("paragen_lite.api.compare")
    monkeypatch.setattr(module, "_opened", str)
    monkeypatch.setattr(module, "_sentences", write)
    monkeypatch.setattr("paragen_lite.metrics.java.java_works", lambda: False)
    table = compare({"a": ["right", "wrong"], "b": "wrong"}, load_for_profile("scenes", "smoke"))
    rows = table.set_index(["model", "metric"])
    assert rows.loc["a", "ROUGE_L"].tolist() == [50, 0, 100]
    assert rows.loc[("a", "CIDEr"), "high"] > 100
    assert rows.loc[("a minus b", "CIDEr"), "low"] < 0
