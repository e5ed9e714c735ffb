import json

import pytest
from huggingface_hub import constants

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.settings import Settings
from sgr3_ros.models.cache import fingerprint
from sgr3_ros.models.devices import choose_device
from sgr3_ros.models.download import download, is_cached, needed_models


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty cache and no network. Calling it puts a model's files there."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def add(name, files):
        root = tmp_path / f"models--{name.replace('/', '--')}"
        folder = root / "snapshots" / ("0" * 40)
        folder.mkdir(parents=True, exist_ok=True)
        (root / "refs").mkdir(exist_ok=True)
        (root / "refs" / "main").write_text("0" * 40)
        for file, content in {"preprocessor_config.json": {}, **files}.items():
            (folder / file).write_text(json.dumps(content))
        return folder

    return add


def test_a_model_that_cannot_be_downloaded_gives_one_line(hub):
    with pytest.raises(Sgr3Error, match=r"Cannot download the model a/b: .* give a folder") as info:
        download("a/b")
    assert "\n" not in str(info.value)


def test_a_missing_folder_is_bad_input(hub, tmp_path):
    with pytest.raises(InputError, match="neither a folder nor"):
        download(str(tmp_path / "missing"))


def test_an_interrupted_download_is_not_cached(hub):
    index = {"weight_map": {"x": "1.safetensors", "y": "2.safetensors"}}
    hub("a/b", {"config.json": {}, "model.safetensors.index.json": index, "1.safetensors": 0})
    assert not is_cached("a/b")
    folder = hub("a/b", {"2.safetensors": 0})
    assert is_cached("a/b")
    assert download("a/b") == folder


def test_an_adapter_needs_its_base(hub):
    config = {"base_model_name_or_path": "a/base"}
    hub("a/adapter", {"adapter_config.json": config, "adapter_model.safetensors": 0})
    assert not is_cached("a/adapter")
    hub("a/base", {"config.json": {}, "model.safetensors": 0})
    assert is_cached("a/adapter")


def test_the_vlm_needs_no_detectors():
    own = Settings().embedded
    with_vlm = needed_models(Settings(generation={"generator": "vlm"}))
    assert needed_models(Settings()) == [*with_vlm, own.detector, own.open_detector]


def test_new_weights_change_the_fingerprint(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"old")
    before = fingerprint(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"newer")
    assert fingerprint(tmp_path) != before


@pytest.mark.parametrize(("device", "cause"), [("gpu", "Unknown"), ("cuda:99", "not there")])
def test_a_wrong_device_is_bad_input(device, cause):
    with pytest.raises(InputError, match=cause):
        choose_device(device)
