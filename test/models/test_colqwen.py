"""The real classes and processors, on tiny random checkpoints."""

import shutil
import sys

import cv2
import numpy as np
import pytest
from support import tiny_qwen

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.settings import load_settings
from sgr3_ros.keyframes import KeyFrameFilter
from sgr3_ros.models.colqwen import ColQwen


def picture(seed, width, height):
    blocks = np.random.default_rng(seed).integers(0, 255, (6, 6, 3), np.uint8)
    return cv2.resize(blocks, (width, height), interpolation=cv2.INTER_NEAREST)


PICTURES = [picture(0, 112, 84), picture(1, 168, 140), picture(2, 112, 84)]
pytestmark = pytest.mark.slow
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(scope="module", params=["2", "2.5"])
def checkpoint(request, tmp_path_factory):
    return tiny_qwen.colqwen(tmp_path_factory.mktemp("colqwen"), request.param)


def load(folder, device="cpu", prompt_rows=True, max_tokens=768):
    return ColQwen(str(folder), device, prompt_rows=prompt_rows, max_tokens=max_tokens)


def rewrite(file, change):
    from safetensors.torch import load_file, save_file

    save_file(change(load_file(file)), file.with_suffix(".new"), {"format": "pt"})
    file.with_suffix(".new").replace(file)


@pytest.mark.parametrize("device", DEVICES)
def test_the_buffer_agrees_with_colpali_engines_scorer(checkpoint, device):
    import torch
    from colpali_engine.models import ColQwen2Processor

    encoder = load(checkpoint, device)
    encoded = encoder.encode(PICTURES)
    store = encoder.new_store()
    for slot, tokens in enumerate(encoded):
        store.put(slot, tokens)
    for query in encoded:
        # One pair at a time, since that scorer pads with zeros.
        sums = [
            ColQwen2Processor.score_multi_vector([torch.tensor(query)], [torch.tensor(b)], 1, "cpu")
            for b in encoded
        ]
        expected = [float(sums[slot]) / len(query) for slot in (2, 1, 0)]
        assert store.similarities(query, [2, 1, 0]) == pytest.approx(expected, abs=1e-4)
        assert min(expected) < 0.95 < max(expected)


def test_padding_in_a_batch_changes_nothing(checkpoint):
    encoder = load(checkpoint)
    for together, image in zip(encoder.encode(PICTURES), PICTURES, strict=True):
        np.testing.assert_allclose(together, encoder.encode([image])[0], atol=1e-4)
        np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)


def test_prompt_rows_and_the_token_limit(checkpoint):
    cells = load(checkpoint, prompt_rows=False).encode(PICTURES)
    assert [tokens.shape for tokens in cells] == [(12, 128), (30, 128), (12, 128)]
    first, second, _ = load(checkpoint).encode(PICTURES)
    assert len(first) - 12 == len(second) - 30 > 0
    np.testing.assert_allclose(first[0], second[0], atol=1e-4)  # They ignore the image.
    assert len(load(checkpoint, prompt_rows=False, max_tokens=12).encode(PICTURES)[1]) <= 12


def test_an_adapter_gives_what_its_merged_weights_give(checkpoint, tmp_path):
    from safetensors.torch import load_file

    adapter = tiny_qwen.adapter(tmp_path / "adapter", checkpoint)
    lora = load_file(adapter / "adapter_model.safetensors")

    def merge(weights):
        for key in weights:
            a, b = (f"base_model.model.{key[:-6]}lora_{side}.weight" for side in "AB")
            if key.endswith(".weight") and a in lora:
                weights[key] = weights[key] + lora[b] @ lora[a]
        return weights

    merged = shutil.copytree(checkpoint, tmp_path / "merged")
    rewrite(merged / "model.safetensors", merge)
    adapted, expected, plain = (load(f).encode(PICTURES)[0] for f in (adapter, merged, checkpoint))
    np.testing.assert_allclose(adapted, expected, atol=1e-4)
    assert np.abs(adapted - plain).max() > 0.01


@pytest.mark.parametrize(
    ("damaged", "lost", "loaded"),
    [
        ("base/model", "custom_text_proj", "base"),
        ("base/model", "embed_tokens", "adapter"),
        ("adapter/adapter_model", "custom_text_proj", "adapter"),
    ],
)
def test_missing_weights_are_refused(checkpoint, tmp_path, damaged, lost, loaded):
    tiny_qwen.adapter(tmp_path / "adapter", shutil.copytree(checkpoint, tmp_path / "base"))
    file = tmp_path / f"{damaged}.safetensors"
    rewrite(file, lambda weights: {k: v for k, v in weights.items() if lost not in k})
    with pytest.raises(InputError, match=f"loaded without .*{lost}"):
        load(tmp_path / loaded)


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "colqwen2"}')
    with pytest.raises(InputError, match="colpali-engine's format"):
        load(tmp_path)


def test_the_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "colpali_engine", None)
    with pytest.raises(InputError, match=r"sgr3_ros\[colqwen\]"):
        load(tmp_path)


def test_the_paper_profile_drops_a_revisit(checkpoint):
    overrides = {"keyframes.model": str(checkpoint), "keyframes.threshold": 0.99}
    keyframes = KeyFrameFilter(load_settings("paper", overrides=overrides))
    frames = [Frame(image=image, stamp_ns=i) for i, image in enumerate([*PICTURES, PICTURES[0]])]
    assert [keyframes.offer(frame) is not None for frame in frames] == [True, True, True, False]
