"""Scripted encoders and pictures, for tests of everything but the models.

The encoders can be named in settings: `support.stages:PixelEncoder`.
"""

import cv2
import numpy as np

from sgr3_ros.core.frame import Frame, FrameKey, KeyFrame, ReferenceEdge, Window
from sgr3_ros.core.settings import load_settings
from sgr3_ros.retrieval import RetrievalStage
from sgr3_ros.retrieval.base import KnowledgeBaseWriter


def picture(seed, width=320, height=240):
    """A sharp picture of coloured blocks. Different seeds share nothing."""
    blocks = np.random.default_rng(seed).integers(20, 236, (28, 28, 3), dtype=np.uint8)
    return cv2.resize(blocks, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


class PixelEncoder:
    """A picture's 4×4 tiles as unit tokens: alike for the same picture, and for no other."""

    def __init__(self, settings=None):
        self.encoded = 0

    def encode(self, images):
        self.encoded += len(images)
        return [self._tokens(image) for image in images]

    def _tokens(self, image):
        small = cv2.resize(image, (28, 28), interpolation=cv2.INTER_AREA).astype(np.float32) - 127.5
        tiles = small.reshape(4, 7, 4, 7, 3).swapaxes(1, 2).reshape(16, -1)
        return tiles / np.linalg.norm(tiles, axis=1, keepdims=True)


def scripted_settings(**overrides):
    """Settings with both scripted encoders. Write `section__key=value`."""
    values = {
        "keyframes.encoder": "support.stages:PixelEncoder",
        "retrieval.encoder": "support.stages:PixelEncoder",
        "retrieval.grid": "4x4",
        "retrieval.device": "cpu",
    }
    values |= {key.replace("__", "."): value for key, value in overrides.items()}
    return load_settings(overrides=values)


def frame(image, seconds=0.0, **capture):
    return Frame(image=image, stamp_ns=round(seconds * 1e9), **capture)


def keyframe(seq, image=None, run="run", **fields):
    jpeg = b"" if image is None else cv2.imencode(".jpg", image[..., ::-1])[1].tobytes()
    return KeyFrame(key=FrameKey(run, seq), jpeg=jpeg, stamp_ns=seq, **fields)


def scene_frames(scene, count=4):
    """Frame n of a scene is picture 100 × scene + n, and has an edge of its own."""
    shared = ReferenceEdge(f"chair {scene}", "standing on", "floor")
    return [
        (f"f{n}", picture(100 * scene + n), [ReferenceEdge("cup", "on", f"{scene}.{n}"), shared])
        for n in range(count)
    ]


def write_base(folder, scenes, count=4):
    with KnowledgeBaseWriter(folder, scripted_settings()) as writer:
        for scene in scenes:
            writer.add_scene(f"s{scene}", scene_frames(scene, count))
        writer.finish()


def stage_on(folder, **retrieval):
    own = {f"retrieval__{key}": value for key, value in retrieval.items()}
    return RetrievalStage(scripted_settings(retrieval__kb=str(folder), **own))


def references(stage, *seeds):
    keyframes = tuple(keyframe(seed, picture(seed)) for seed in seeds)
    return stage.process(Window(keyframes=keyframes)).references
