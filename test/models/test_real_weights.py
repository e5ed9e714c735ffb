"""The fast ways to run each model, against plain float32 and against transformers itself."""

import numpy as np
import pytest
from support.rendered import SCAN

from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.settings import Settings
from sgr3_ros.core.settings.runtime import RuntimeSettings
from sgr3_ros.core.vectors import unit
from sgr3_ros.models.detectors import Detections, Detector, OpenDetector
from sgr3_ros.models.devices import describe_gpu
from sgr3_ros.models.dino import Dino
from sgr3_ros.models.download import download
from sgr3_ros.models.siglip import Siglip
from sgr3_ros.sources import open_recording

SETTINGS, PLAIN = Settings(), RuntimeSettings(backend="torch")
PHRASES = ["chair", "table", "cup"]
pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]),
]


@pytest.fixture(scope="module")
def pictures():
    return [frame.image for frame in open_recording(str(SCAN), SETTINGS, rgb_only=True)]


@pytest.mark.parametrize(
    "load",
    [
        lambda *where: Dino(SETTINGS.fusion.encoder, *where, 224 * 168),
        lambda *where: Siglip(SETTINGS.retrieval.model, *where),
    ],
    ids=["dino", "siglip"],
)
def test_tokens_agree_with_float32_and_repeat(load, device, pictures):
    images = [pictures[0], pictures[1][:100], pictures[2]]
    encoder = load(device, SETTINGS.runtime)
    fast = encoder.encode(images)
    for ours, plain in zip(fast, load("cpu", PLAIN).encode(images), strict=True):
        assert ours.dtype == np.float32
        assert (unit(ours) * unit(plain)).sum(-1).mean() > (0.94 if device == "cpu" else 0.995)
    assert all(map(np.array_equal, fast, encoder.encode(images)))
    if device == "cuda":
        assert "GB free" in describe_gpu(device)


@pytest.mark.parametrize(
    "load",
    [
        lambda *where: Detector(SETTINGS.embedded.detector, *where, 640 * 480),
        lambda *where: OpenDetector(SETTINGS.embedded.open_detector, *where, 640 * 480, PHRASES),
    ],
    ids=["detr", "owl"],
)
def test_the_surest_box_agrees_with_float32(load, device, pictures):
    found = load(device, SETTINGS.runtime).detect(pictures[:2])[0]
    found = found, *load("cpu", PLAIN).detect(pictures[:1])
    fast, plain = (each if isinstance(each, Detections) else each[0] for each in found)
    row, label = np.unravel_index(plain.scores.argmax(), plain.scores.shape)
    same = overlap(plain.boxes[[row]], fast.boxes)[0] > 0.8
    assert fast.scores[same, label].max() == pytest.approx(plain.scores[row, label], abs=0.1)


@pytest.mark.heavy
def test_owl_boxes_are_those_of_transformers(device, pictures):
    import torch
    import transformers

    from sgr3_ros.models.pixels import Preprocessor

    name = SETTINGS.embedded.open_detector
    image = np.ascontiguousarray(pictures[0][:192, :128])
    (((boxes, _), _),) = OpenDetector(name, device, PLAIN, 192 * 128, PHRASES).detect([image])
    pixels = torch.from_numpy(Preprocessor("owl", download(name))(image, (128, 192))[None])
    words = transformers.AutoTokenizer.from_pretrained(download(name))(["cup"], return_tensors="pt")
    model = transformers.OwlViTForObjectDetection.from_pretrained(download(name))
    theirs = model(pixel_values=pixels, **words, interpolate_pos_encoding=True).pred_boxes[0]
    expected = transformers.image_transforms.center_to_corners_format(theirs).clip(0, 1)
    assert boxes == pytest.approx(expected.detach().numpy(), abs=0.01)
