import pytest
import timm
import torch
from PIL import Image
from timm.data import resolve_model_data_config

from paragen_lite import UserError
from paragen_lite.regions.hub import RESNET
from paragen_lite.regions.photos import IMAGENET_MEAN, IMAGENET_STD, ResNetExtractor


def test_a_photo_is_one_region_whatever_shares_its_batch(monkeypatch):
    network = timm.create_model(RESNET.removeprefix("timm/"), num_classes=0).eval()
    monkeypatch.setattr("paragen_lite.regions.networks.resnet", lambda device: network)
    wanted = resolve_model_data_config(network)
    assert (list(wanted["mean"]), list(wanted["std"])) == (list(IMAGENET_MEAN), list(IMAGENET_STD))
    assert wanted["input_size"][1] == ResNetExtractor.side

    red, blue = (Image.new("RGB", (64, 64), colour) for colour in ("red", "blue"))
    (alone,), (first, second) = (ResNetExtractor()(p) for p in ([red], [red, blue]))
    assert alone.features.shape == (1, 2048) and alone.boxes.tolist() == [[0, 0, 1, 1]]
    torch.testing.assert_close(alone.features, first.features)
    assert not torch.allclose(first.features, second.features)


def test_without_its_weights_it_refuses_to_run(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError, match="could not be downloaded"):
        ResNetExtractor()([Image.new("RGB", (64, 64))])
