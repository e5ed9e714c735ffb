"""Free text with the real SigLIP2, on a map of one real frame whose boxes are model-labelled."""

import numpy as np
import pytest
from PIL import Image
from support.world import world_settings

from sgr3_ros.api import open_map
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.runtime.offline import Pipeline

pytestmark = pytest.mark.slow

BOXES = {
    "cabinet": (0.0, 0.15, 0.28, 0.6),
    "table": (0.35, 0.34, 1.0, 0.85),
    "chair": (0.48, 0.78, 0.97, 1.0),
    "cup": (0.565, 0.34, 0.63, 0.42),
    "book": (0.8, 0.55, 0.94, 0.72),
}


class Given:
    def observe(self, window, known):
        objects = (ObservedObject(label=label, boxes={0: box}) for label, box in BOXES.items())
        return Observation(objects=tuple(objects))


@pytest.fixture(scope="module")
def kitchen(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kitchen")
    image = np.array(Image.open(next((data / "kitchen").glob("frame-000000.color.*"))))
    with Pipeline(world_settings(retrieval__encoder="siglip"), folder, Given()) as pipeline:
        pipeline.add(Frame(image=image, stamp_ns=0))
        pipeline.flush()
    return open_map(folder)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("red cabinet", ["cabinet"]),
        ("white cabinet", []),
        ("wooden table", ["table"]),
        ("glass table", []),
        ("teacup", ["cup"]),
        ("paperback", ["book"]),
        ("giraffe", []),
        ("microwave", []),
    ],
)
def test_free_text(kitchen, text, labels):
    assert [match.object.label for match in kitchen.query(text).matches] == labels
