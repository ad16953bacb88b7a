from urllib.error import URLError

import pytest
import torch
from safetensors.torch import save_file
from torchvision.models.video import R3D_18_Weights, r3d_18

from paragen_lite import UserError
from paragen_lite.extensions.video import motion
from paragen_lite.extensions.video.clip_motion import change_and_shade
from paragen_lite.extensions.video.motion import NoMotionWeights, PretrainedMotion, pool_boxes


def test_a_box_has_the_motion_of_its_own_cells():
    cells = torch.tensor([[1.0, 2], [8, 4]]).view(1, 1, 2, 2)
    boxes = torch.tensor([[[0, 0, 1, 1], [0, 0, 1, 0.5], [0.375, 0.5, 1, 1], [0.1, 0.1, 0.2, 0.2]]])
    assert pool_boxes(cells, boxes).flatten().tolist() == [8, 2, 4, 1]


def test_change_is_as_large_for_a_pixel_that_darkens():
    frames = torch.tensor([100, 124, 100, 100], dtype=torch.uint8).view(1, 4, 1, 1, 1)
    assert change_and_shade(frames.expand(1, 4, 1, 1, 3))[0, 0].flatten().tolist() == [0, 1, 1, 0]


def test_weights_from_a_folder_give_torchvisions_own_features(tmp_path):
    network = r3d_18().eval()
    save_file(network.state_dict(), tmp_path / "R3D.SafeTensors")
    (tmp_path / "._R3D.pth").write_text("what macOS leaves beside a file")
    frames = torch.randint(0, 256, (1, 16, 32, 32, 3), dtype=torch.uint8)
    preset = R3D_18_Weights.KINETICS400_V1.transforms(crop_size=(32, 32), resize_size=(32, 32))
    network.fc = torch.nn.Identity()
    with torch.no_grad():
        expected = network(preset(frames.movedim(4, 2)))
    torch.testing.assert_close(PretrainedMotion(tmp_path)(frames).mean((2, 3)), expected)


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(motion, "r3d_18", lambda: torch.nn.Linear(1, 1))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", b"", "holds 0 files of weights"),
        ("r3d.pth", b"", "does not hold the weights"),
        ("r3d.pth", b"<html>Not found</html>", "does not hold the weights"),
        ("r3d.pth", b"error: not found", "does not hold the weights"),
        ("r3d.safetensors", b"cut", "does not hold the weights"),
        ("r3d.pth", {"other.weight": torch.ones(1)}, "does not hold the weights"),
    ],
)
def test_other_weights_are_refused(tmp_path, small, name, content, message):
    path = tmp_path / name
    path.write_bytes(content) if isinstance(content, bytes) else torch.save(content, path)
    with pytest.raises(UserError, match=message):
        PretrainedMotion(tmp_path)


def test_a_failed_download_never_leaves_random_weights(small, monkeypatch, capsys):
    def offline(*arguments, **options):
        print("Downloading")
        raise URLError("no route")

    monkeypatch.setattr(R3D_18_Weights, "get_state_dict", offline)
    with pytest.raises(NoMotionWeights, match="could not be downloaded"):
        PretrainedMotion()
    assert not capsys.readouterr().out


def test_a_model_that_needs_motion_refuses_to_do_without():
    with pytest.raises(UserError, match="learned from motion"):
        PretrainedMotion("none")
