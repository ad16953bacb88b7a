import pytest
import torch

from paragen_lite.regions.store import Regions, RegionStore


@pytest.mark.parametrize("width", [4, 40_000], ids=["maps that are kept", "maps that are let go"])
def test_a_batch_has_each_pictures_best_regions_and_then_zeros(empty_cache, width):
    def regions(count):
        shapes = (count, 4), (count,), (count, width)
        return Regions(*(torch.rand(shape).half().float() for shape in shapes))

    found, store = {"a": regions(5), "b": regions(1), "c": regions(2)}, RegionStore({})
    store.add({key: found[key] for key in "ab"})
    store.add({"c": found["c"]})
    boxes, features, counts = RegionStore({}).gather("cab", regions=3)
    assert counts == [2, 3, 1] and features.dtype == torch.half
    for row, (key, count) in enumerate(zip("cab", counts, strict=True)):
        assert torch.equal(features[row, :count].float(), found[key].features[:count])
        assert torch.equal(boxes[row, :count].float(), found[key].boxes[:count])
        assert not features[row, count:].any()
    assert store.gather("bc", regions=50).features.shape == (2, 2, width)
