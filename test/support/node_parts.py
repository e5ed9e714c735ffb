"""Scripted models for tests of the nodes under faults. They show delivery, and nothing of vision.

Each picture carries its number as a bar code, and the generator reports one object, "view N", for
each key frame. Ids are trusted, so a view that counted twice would show as two objects. A JSON
file, named by SGR3_TEST_SCRIPT and read at every call, says what goes wrong.
"""

import json
import os
import signal
import time
from pathlib import Path

import cv2
import numpy as np
from support.stages import PixelEncoder, picture

from sgr3_ros.core.errors import UnavailableError
from sgr3_ros.core.observation import Observation, ObservedObject

SCRIPTED = {
    "keyframes.encoder": "support.node_parts:FilterEncoder",
    "retrieval.encoder": "none",
    "retrieval.retriever": "support.node_parts:Retriever",
    "fusion.encoder": "support.world:ColourEncoder",
    "fusion.masks": "",
    "fusion.merge": "model_ids",
    "generation.generator": "support.node_parts:Generator",
    "geometry.estimate": "false",
    "windows.wait_s": "0.3",
}
_BITS = 16


def numbered(number, width=320, height=240):
    image = picture(number, width, height)
    bits = np.array([[255 * (number >> bit & 1) for bit in range(_BITS)]], np.uint8)
    bar = cv2.resize(bits, (width, height // 20), interpolation=cv2.INTER_NEAREST)
    image[: height // 20] = bar[..., None]
    return image


def number_of(image):
    height, width = image.shape[:2]
    row = image[height // 40, :, 1]
    return sum(1 << bit for bit in range(_BITS) if row[int((bit + 0.5) * width / _BITS)] > 127)


def write_numbered(folder, count):
    folder.mkdir()
    for number in range(count):
        cv2.imwrite(str(folder / f"{number:05}.png"), numbered(number)[..., ::-1])
    return folder


def _act(stage, images):
    script = json.loads(Path(os.environ["SGR3_TEST_SCRIPT"]).read_text()).get(stage, {})
    numbers = list(map(number_of, images))
    if script.get("away"):
        raise UnavailableError("The scripted server is away.")
    time.sleep(script.get("delay_s", 0) / (1 + numbers[0] % 4 * script.get("uneven", 0)))
    if script.get("kills") in numbers:
        os.kill(os.getpid(), signal.SIGKILL)
    if script.get("raises") in numbers:
        raise ValueError("scripted failure")
    return numbers


class FilterEncoder(PixelEncoder):
    def encode(self, images):
        _act("keyframes", images)
        return super().encode(images)


class Retriever:
    def __init__(self, settings):
        pass

    def retrieve(self, window):
        _act("retrieval", [keyframe.image for keyframe in window.keyframes])
        return window.references


class Generator:
    def __init__(self, settings):
        pass

    def observe(self, window, known):
        numbers = _act("generation", [keyframe.image for keyframe in window.keyframes])
        return Observation(
            objects=tuple(
                ObservedObject(label=f"view {number}", boxes={place: (0.3, 0.3, 0.7, 0.7)})
                for place, number in enumerate(numbers)
            )
        )


def views(labelled):
    """The numbers of these objects' pictures, in the order of the objects' ids."""
    return [int(item.label.split()[1]) for item in sorted(labelled, key=lambda item: item.id)]
