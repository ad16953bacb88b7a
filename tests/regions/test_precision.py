import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torchvision.ops import FrozenBatchNorm2d
from transformers import SiglipVisionConfig, SiglipVisionModel

import paragen_lite
from paragen_lite import UserError
from paragen_lite.course.photos import SAMPLES
from paragen_lite.experiments.extractors import extraction_hardware
from paragen_lite.regions import siglip
from paragen_lite.regions.int8 import Int8Linear, supports_int8
from paragen_lite.regions.networks import CPU, fold_batch_norms
from paragen_lite.regions.photos import PhotoExtractor, masked_pool
from paragen_lite.training.hardware import PRECISION_VARIABLE

needs_int8 = pytest.mark.skipif(not supports_int8(CPU), reason="needs AVX2")


@pytest.fixture(scope="module")
def cat():
    """A photo, and its regions on the CPU in float32."""
    picture = SAMPLES[2].picture()
    try:
        return picture, PhotoExtractor()([picture])[0]
    except UserError as error:
        pytest.skip(str(error))


@torch.no_grad()
def test_our_picture_encoder_is_that_of_transformers(monkeypatch, tmp_path):
    for name, size in {"WIDTH": 24, "HIDDEN": 40, "LAYERS": 2}.items():
        monkeypatch.setattr(siglip, name, size)
    config = SiglipVisionConfig(hidden_size=24, intermediate_size=40, num_hidden_layers=2)
    theirs = SiglipVisionModel(config).eval()
    theirs = getattr(theirs, "vision_model", theirs)
    for weights in theirs.parameters():
        weights += 0.1 * torch.randn_like(weights)
    stored = {f"vision_model.{name}": weights for name, weights in theirs.state_dict().items()}
    save_file(stored | {"text_model.head.bias": torch.ones(1)}, tmp_path / "model.safetensors")

    ours, pixels = (
        siglip.load_picture_encoder(tmp_path / "model.safetensors"),
        torch.randn(2, 3, 224, 224),
    )
    expected, patches = theirs(pixel_values=pixels), ours(pixels)
    torch.testing.assert_close(patches, expected.last_hidden_state)
    whole = masked_pool(ours.head, patches[1], torch.tensor([[0.0, 0, 1, 1]]))
    torch.testing.assert_close(whole[0], expected.pooler_output[1])


def test_folded_batch_norms_give_the_same_numbers():
    block = nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), FrozenBatchNorm2d(4), nn.ReLU())
    network, pixels = nn.Sequential(block, nn.Conv2d(4, 4, 1), nn.ReLU()), torch.randn(2, 3, 8, 8)
    for buffer in network.buffers():
        buffer.uniform_(0.5, 2)
    expected = network(pixels)
    fold_batch_norms(network)
    assert not list(network.buffers())
    torch.testing.assert_close(network(pixels), expected)


@needs_int8
@torch.no_grad()
def test_int8_is_close_for_each_token_whatever_the_others_are():
    linear, tokens = nn.Linear(64, 32), torch.randn(2, 5, 64)
    linear.weight[0] *= 1000
    tokens[1] *= 1000
    tokens[0, 0] = 0
    found, expected = Int8Linear(linear)(tokens), linear(tokens)
    errors = (found - expected)[..., 1:].norm(dim=2) / expected[..., 1:].norm(dim=2)
    assert errors.max() < 0.02
    assert torch.equal(Int8Linear(linear)(tokens[0]), found[0])


@needs_int8
@torch.no_grad()
def test_int8_neither_clips_large_sums_nor_shifts_zeros():
    linear, tokens = nn.Linear(1024, 16), torch.zeros(2, 1024)
    linear.weight.fill_(1)
    tokens[0, 1:], tokens[1, :2] = 1, torch.tensor([-0.17, 3])
    torch.testing.assert_close(Int8Linear(linear)(tokens), linear(tokens), rtol=0.01, atol=0)


@needs_int8
def test_int8_keeps_a_photos_boxes_and_features_in_any_batch(cat):
    (picture, exact), extractor = cat, PhotoExtractor(CPU, torch.int8)
    (found,) = extractor([picture])
    cosines = torch.cosine_similarity(found.features, exact.features)
    assert torch.equal(found.boxes, exact.boxes) and extractor.settings == PhotoExtractor().settings
    assert 0.99 < cosines[0] < 0.99999 and cosines.mean() > 0.99
    _, beside = extractor.pool([SAMPLES[0].picture(), picture], [exact.boxes] * 2)
    assert torch.equal(beside, found.features)


@pytest.mark.parametrize(
    ("processor", "asked", "many", "expected"),
    [
        ({"avx2": True}, None, True, torch.int8),
        ({"avx2": True}, None, False, torch.float32),
        ({"avx2": True}, "int8", False, torch.int8),
        ({"avx2": True}, "float32", True, torch.float32),
        ({"avx2": True, "avx512_bf16": True}, None, True, torch.bfloat16),
        ({"neon": True}, "auto", True, torch.float32),
    ],
)
def test_the_precision_follows_the_processor(monkeypatch, processor, asked, many, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: processor)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert extraction_hardware("cpu", asked, many) == (CPU, expected)
    monkeypatch.setenv(PRECISION_VARIABLE, "float32")
    assert extraction_hardware("cpu", None, many) == (CPU, torch.float32)


@pytest.mark.parametrize("function", ["extract", "describe"])
def test_what_the_machine_lacks_is_refused(monkeypatch, function):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"neon": True})
    for options, words in [
        ({"precision": "int8"}, "int8 needs"),
        ({"precision": "bfloat16"}, "no hardware for bfloat16"),
        ({"precision": "int4"}, "float16, int8"),
        ({"device": "tpu"}, "no device 'tpu'"),
    ]:
        with pytest.raises(UserError, match=words):
            getattr(paragen_lite, function)(SAMPLES[0].source, **options)
