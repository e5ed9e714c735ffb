"""Windows to show a VLM, and the ways in which its replies go wrong."""

import json

import cv2
import numpy as np
from support.scripted_vlm import CUP_ON_TABLE, Cut, thing

from sgr3_ros.core.frame import FrameKey, KeyFrame, ReferenceEdge, References, Window
from sgr3_ros.core.settings import load_settings


def keyframe(seq, size=(320, 256)):
    blocks = np.random.default_rng(seq).integers(0, 255, (6, 8, 3), np.uint8)
    jpeg = cv2.imencode(".jpg", cv2.resize(blocks, size))[1].tobytes()
    return KeyFrame(key=FrameKey("run", seq), jpeg=jpeg, stamp_ns=seq * 10**9)


def window(frames=1, edges=(), first=0, size=(320, 256)):
    keyframes = tuple(keyframe(first + i, size) for i in range(frames))
    references = References(edges=tuple(ReferenceEdge(*edge) for edge in edges))
    return Window(keyframes=keyframes, references=references)


class ManyEdges:
    """A retriever whose edges alone overflow a small context."""

    def __init__(self, settings):
        pass

    def retrieve(self, window):
        edges = (ReferenceEdge(f"cup {n}", "standing on", "table") for n in range(300))
        return References(edges=tuple(edges))


def settings_for(server, profile="embedded", also=None, **vlm):
    overrides = {f"vlm.{key}": value for key, value in vlm.items()}
    return load_settings(profile, overrides={"vlm.url": server.url} | overrides | (also or {}))


GOOD = json.dumps(CUP_ON_TABLE)
TABLE, CUP = CUP_ON_TABLE["objects"]


def _with(*objects, relations=("2 standing on 1",)):
    return json.dumps({"objects": objects, "relations": relations})


# Each of these says no more and no less than that the cup stands on the table. With each, the
# count that it raises.
MENDED = {
    "prose": (f"Sure! Here is the graph:\n{GOOD}\nI hope {{this}} helps.", None),
    "fence": (f"```json\n{json.dumps(CUP_ON_TABLE, indent=2)}\n```", None),
    "reasoning": (f"<think>{_with(TABLE, CUP, thing(3, 'cat', (0, 0, 9, 9)))}</think>{GOOD}", None),
    "reasoning without its opening tag": (f'I see "objects": [cups]\n</think>\n{GOOD}', None),
    "the form quoted first": (f'The form is {{"objects":[{{"n":N}}]}}. So: {GOOD}', None),
    "relations first": (json.dumps(dict(reversed(CUP_ON_TABLE.items()))), None),
    "trailing commas": (GOOD.replace('1"]', '1",]').replace("null}]", "null},]"), None),
    "other case": (GOOD.replace("cup", "Cup").replace("standing on", "Standing_On"), None),
    "cut off": (Cut(GOOD[:-2] + ', "1 close b'), "cut_off_replies"),
    "padded to the limit": (Cut(GOOD[:-2] + " " * 5000), "cut_off_replies"),
    "starting over": (Cut(GOOD * 20 + GOOD[:70]), "cut_off_replies"),
    "looping objects": (
        _with(TABLE, *({**CUP, "n": n} for n in range(2, 90)), relations=["77 standing on 1"]),
        "repeats",
    ),
    "looping relations": (_with(TABLE, CUP, relations=["2 standing on 1"] * 300), "repeats"),
    "unknown id": (_with(TABLE, {**CUP, "known": 4711}), "unknown_ids"),
    "reversed box": (
        _with(TABLE, thing(2, "cup", (500, 480, 400, 350), desc="white mug")),
        "reversed_boxes",
    ),
    "no box": (_with(TABLE, CUP, thing(3, "cat", (5, 5, 5, 5))), "bad_objects"),
    "no label": (_with(TABLE, CUP, thing(3, None, (5, 5, 50, 50)), 7), "bad_objects"),
    "not a number": (_with(TABLE, CUP, thing(3, "cat", (0, 0, float("nan"), 9))), "bad_boxes"),
    "loose ends": (
        _with(TABLE, CUP, relations=["2 standing on 9", "1 close by 1", 3, "2 standing on 1"]),
        "bad_relations",
    ),
    "unknown predicate": (
        _with(TABLE, CUP, relations=["2 adores 1", "2 standing on 1"]),
        "bad_relations",
    ),
}

# With each, what the error says.
UNUSABLE = {
    "prose alone": ("I cannot see any image.", "I cannot see any image"),
    "nothing": ("", "no usable object"),
    "endless reasoning": (Cut(f"<think>Perhaps {GOOD}"), "only reasoned"),
    "cut in the first object": (Cut(GOOD[:40]), "no usable object"),
    "deep nesting": ('{"objects":[' + "[" * 100_000, "no usable object"),
    "a giant number": ('{"objects":[{"n":' + "9" * 9000 + "}]}", "no usable object"),
    "a web page": (b"<html>Sign in</html>", "Sign in"),
    "no choices": (b'{"choices": []}', "no chat reply"),
    "over the size limit": ("x" * (3 << 20), "over the limit of 2,097,152 bytes"),
}
