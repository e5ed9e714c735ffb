import json

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.settings import Settings
from sgr3_ros.models import devices
from sgr3_ros.models.cache import fingerprint
from sgr3_ros.models.devices import choose_device
from sgr3_ros.models.download import download, is_cached, needed_models
from sgr3_ros.models.text_cache import embed_texts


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
            weights = file.endswith(".safetensors") and save({"x": np.zeros(99)})
            (folder / file).write_bytes(weights or json.dumps(content).encode())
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


def test_weights_that_are_cut_short_are_named_with_the_fix(hub):
    file = hub("a/b", {"config.json": {}, "model.safetensors": 0}) / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-10])
    for name, fix in (("a/b", r"Delete \S+models--a--b,"), (str(file.parent), "Copy the model")):
        with pytest.raises(Sgr3Error, match=f"model.safetensors is cut short.*{fix}"):
            is_cached(name)


def test_a_cache_that_cannot_be_written_costs_only_time(hub, tmp_path, monkeypatch, caplog):
    hub("a/b", {"config.json": {}, "model.safetensors": 0})
    asked = []

    def compute(texts):
        asked.extend(texts)
        return np.array([[len(text), 0] for text in texts], np.float32)

    (tmp_path / "file").touch()  # which stops root too, as permissions would not
    for cache, count in (("file", 4), ("folder", 6)):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
        for _ in range(2):
            assert embed_texts("a/b", ["a", "bb", "a"], compute).tolist() == [[1, 0]] * 3
        assert len(asked) == count
    assert caplog.text.count("XDG_CACHE_HOME") == 1


@pytest.mark.slow
def test_auto_takes_the_cpu_where_torch_counts_a_gpu_that_it_cannot_use(monkeypatch, caplog):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(devices, "_gpu_count", lambda: 1)
    monkeypatch.setattr(devices, "_is_usable", devices._is_usable.__wrapped__)
    monkeypatch.setattr("torch.ones", fail)
    assert choose_device("auto") == "cpu"
    assert "no kernel image" in caplog.text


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
