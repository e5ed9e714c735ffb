import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.tiny_vision import noise, tiny_dino, tiny_siglip, tiny_yolos

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.settings.runtime import RuntimeSettings
from sgr3_ros.core.vectors import unit
from sgr3_ros.models import network
from sgr3_ros.models.cache import cache_dir
from sgr3_ros.models.detectors import Detector
from sgr3_ros.models.dino import Dino
from sgr3_ros.models.siglip import Siglip, SiglipHead
from sgr3_ros.models.text_cache import embed_texts

pytestmark = pytest.mark.slow

AUTO, PLAIN = RuntimeSettings(), RuntimeSettings(backend="torch")
START = """
import logging, sys
from sgr3_ros.models.dino import Dino, RuntimeSettings
logging.basicConfig(level="INFO")
Dino(sys.argv[1], "cpu", RuntimeSettings(), 112 * 84)
assert not {"torch", "transformers"} & set(sys.modules)
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def dino(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dino")
    tiny_dino(folder)
    return str(folder)


def test_two_processes_convert_once_and_the_file_serves_every_aspect(dino, caplog):
    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", START, dino]
    starts = [subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True) for _ in "ab"]
    logs = "".join(start.communicate()[1] for start in starts)
    assert [start.returncode for start in starts] == [0, 0], logs
    assert logs.count("Converting") == 1

    images = [noise(480, 640), noise(960, 540), noise(1, 900), noise(480, 640)]
    fast = Dino(dino, "cpu", AUTO, 112 * 84).encode(images)
    plain = Dino(dino, "cpu", PLAIN, 112 * 84).encode(images)
    assert [grid.shape[:2] for grid in fast] == [(6, 8), (9, 5), (3, 14), (6, 8)]
    assert all((a * b).sum(-1).min() > 0.99 for a, b in zip(fast, plain, strict=True))
    assert np.array_equal(fast[0], fast[3])
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"

    (converted,) = cache_dir().glob("models/*.onnx")
    converted.write_bytes(b"damaged")
    assert np.allclose(Dino(dino, "cpu", AUTO, 112 * 84).encode(images)[0], plain[0])
    assert "delete it" in caplog.text


def test_without_the_runtime_torch_runs_and_says_so(dino, monkeypatch, caplog):
    monkeypatch.setattr(network, "find_spec", lambda name: None)
    assert Dino(dino, "cpu", AUTO, 112 * 84).encode([noise(48, 64)])[0].shape == (6, 8, 64)
    assert "runs in torch" in caplog.text


def test_a_checkpoint_that_does_not_load_gives_one_line(dino, tmp_path):
    with pytest.raises(Sgr3Error, match=r"config\.json"):
        Dino(str(tmp_path), "cpu", AUTO, 112 * 84)
    with pytest.raises(Sgr3Error, match=r"^Cannot load the model [^\n]*$"):
        Detector(dino, "cpu", PLAIN, 112 * 84)


def test_any_detector_loads_from_a_folder(tmp_path):
    tiny_yolos(tmp_path)
    detector = Detector(str(tmp_path), "cpu", PLAIN, 128 * 96)
    ((boxes, scores),) = detector.detect([noise(48, 64)])
    assert detector.classes == ("Mug", "dining_table", "zebra")
    assert (boxes.shape, scores.shape) == ((5, 4), (5, 3))
    assert (boxes[:, :2] < boxes[:, 2:]).all()
    assert (scores.sum(1) < 1).all()


def test_the_head_in_numpy_is_the_head_in_transformers(tmp_path):
    import torch

    head = tiny_siglip(tmp_path).vision_model.head
    (tokens,) = Siglip(str(tmp_path), "cpu", PLAIN).encode([noise(48, 64)])

    def expected(patches):
        return unit(head(torch.from_numpy(tokens[None, patches])).detach().numpy())[0]

    ours = SiglipHead(str(tmp_path))
    assert ours.pool(tokens)[0] == pytest.approx(expected(slice(None)), abs=1e-5)
    top_row = np.arange(16)[None] < 4
    assert ours.pool(tokens, top_row)[0] == pytest.approx(expected(slice(4)), abs=1e-5)
    assert ours.each(tokens)[7] == pytest.approx(expected([7]), abs=1e-5)


def test_only_new_texts_are_embedded(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({}))
    asked = []

    def compute(texts):
        asked.append(texts)
        return np.array([[len(text), 4] for text in texts], np.float32)

    embed_texts(str(tmp_path), ["cup", "it's", "cup"], compute)
    vectors = embed_texts(str(tmp_path), ["", "cup"], compute)
    embed_texts(str(tmp_path), ["it's"], compute)
    assert asked == [["cup", "it's"], [""]]
    assert vectors == pytest.approx(np.array([[0, 1], [0.6, 0.8]]))
