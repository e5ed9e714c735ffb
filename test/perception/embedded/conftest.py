import numpy as np
import pytest

from sgr3_ros.core.boxes import coverage
from sgr3_ros.perception.detectors.label_map import LabelMap
from sgr3_ros.perception.detectors.labels import Labels


@pytest.fixture
def paint():
    """Makes the label map of an image painted with (phrase, box) pairs, back to front."""

    def label_map(things, labels=None):
        labels = labels or Labels()
        phrases = np.zeros(400, int)
        for phrase, box in things:
            phrases[coverage(np.float32([box]), 20, 20)[0] > 0.5] = labels.phrases.index(phrase)
        grid = np.eye(len(labels.phrases), dtype=np.float32)[phrases]
        return LabelMap(labels, 0.1 * grid, grid.reshape(20, 20, -1))

    return label_map
