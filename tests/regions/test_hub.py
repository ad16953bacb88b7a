import socket

import pytest

from paragen_lite import UserError
from paragen_lite.regions import networks
from paragen_lite.regions.hub import DETECTOR, NETWORK_FILES, REVISIONS, model_folder


@pytest.fixture
def connections(monkeypatch, tmp_path):
    """An empty cache and no network. It lists the connections that were tried."""
    tried = []

    def refuse(address, *arguments, **options):
        tried.append(address)
        raise ConnectionRefusedError("no network")

    monkeypatch.setattr(socket, "create_connection", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", "http://127.0.0.1:1")
    url = "http://127.0.0.1:1/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", url)
    return tried


@pytest.fixture
def snapshot(tmp_path):
    folder = tmp_path / "models--facebook--detr-resnet-50/snapshots" / REVISIONS[DETECTOR]
    folder.mkdir(parents=True)
    for file in NETWORK_FILES:
        (folder / file).write_text("cut short")
    return folder


def test_a_local_copy_needs_no_network(connections, snapshot):
    assert model_folder(DETECTOR) == snapshot and not connections


def test_with_no_network_a_missing_file_fails_without_retries(connections, snapshot):
    (snapshot / "model.safetensors").unlink()
    with pytest.raises(UserError, match="could not be downloaded"):
        model_folder(DETECTOR)
    assert 0 < len(connections) <= 2  # one may be the client's own; its retries make six more


def test_a_damaged_copy_is_named(connections, snapshot):
    with pytest.raises(UserError, match="models--facebook--detr-resnet-50 is damaged"):
        networks._from_transformers("AutoConfig", snapshot)
