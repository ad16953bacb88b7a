"""These import no more than a stock GPU image has, and only the last needs a download."""

import pytest
import torch
from PIL import Image
from torchvision.models.video import r3d_18
from torchvision.ops import box_iou

import paragen_lite
from paragen_lite import UserError
from paragen_lite.extensions.video.motion import PretrainedMotion
from paragen_lite.regions import networks, siglip
from paragen_lite.regions.photos import PhotoExtractor
from paragen_lite.training.hardware import choose_hardware, supports


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_extract_stores_what_the_processor_would(gpu, precision, monkeypatch, photos, empty_cache):
    device = choose_hardware(gpu).device
    if not supports(device, precision):
        pytest.skip(f"needs {precision}")
    monkeypatch.setattr(siglip, "LAYERS", 1)
    encoder, paths = siglip.PictureEncoder().eval(), photos("own/a.png", "own/b.png")
    monkeypatch.setattr(networks, "picture_encoder", lambda on, *others: encoder.to(on))
    guesses = torch.tensor([0.0, 0.0, 0.5, 0.4]).expand(2, 1, 4), torch.ones(2, 1)
    monkeypatch.setattr(PhotoExtractor, "guess_boxes", lambda self, pictures: guesses)

    regions = paragen_lite.extract(paths[0].parent, device=gpu, precision=precision)
    assert encoder.head.probe.device.type == device.type
    examples = regions.dataset.examples
    for example, exact in zip(
        examples, PhotoExtractor()([e.picture() for e in examples]), strict=True
    ):
        assert torch.cosine_similarity(regions[example].features, exact.features).min() > 0.99


@pytest.mark.gpu
def test_motion_is_the_processors(gpu, tmp_path):
    torch.save(r3d_18().state_dict(), tmp_path / "r3d.pt")
    frames = torch.randint(256, (2, 16, 32, 32, 3), dtype=torch.uint8)
    ours, exact = (
        PretrainedMotion(tmp_path, choose_hardware(gpu).device),
        PretrainedMotion(tmp_path),
    )
    assert ours.settings == exact.settings
    assert torch.cosine_similarity(ours(frames), exact(frames)).min() > 0.99


@pytest.mark.gpu
def test_detr_and_siglip_find_the_regions_that_they_do_on_the_processor(gpu):
    pytest.importorskip("transformers")
    pytest.importorskip("timm")
    picture = Image.fromarray(pytest.importorskip("skimage.data").astronaut())
    try:
        (exact,) = PhotoExtractor()([picture])
    except UserError as error:
        pytest.skip(str(error))
    hardware = choose_hardware(gpu)
    extractor = PhotoExtractor(hardware.device, getattr(torch, hardware.precision))
    (found,), (features,) = extractor([picture]), extractor.pool([picture], [exact.boxes])
    assert (box_iou(exact.boxes, found.boxes).amax(1) > 0.9).float().mean() > 0.8
    assert torch.cosine_similarity(features, exact.features).mean() > 0.99
