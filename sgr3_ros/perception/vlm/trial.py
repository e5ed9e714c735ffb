"""Tries a server out on one rendered picture whose boxes are known."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.errors import InputError, Sgr3Error, UnavailableError
from sgr3_ros.core.frame import FrameKey, KeyFrame, Window
from sgr3_ros.core.observation import Known
from sgr3_ros.core.settings import Settings
from sgr3_ros.perception.vlm.client import VlmClient
from sgr3_ros.perception.vlm.generator import VlmGenerator, check_answered
from sgr3_ros.perception.vlm.prompt import Prompts
from sgr3_ros.perception.vlm.request import image_size
from sgr3_ros.perception.vlm.schema import BOX_SCALE, ReplyForm

PICTURE = Path(__file__).with_name("trial.jpg")
BOXES = PICTURE.with_suffix(".json")
"""The labels and boxes, from 0 to 1, of its plainest things."""
_MIN_OVERLAP = 0.5
_ENOUGH = 0.5
"""Of those things. A model that grounds at all finds most, and one with another scale none."""

Verdict = tuple[bool, str]
"""Whether it will do, and why."""


def try_server(settings: Settings) -> Iterator[Verdict]:
    """On the schema, the boxes and the speed. Raises if the server cannot be asked."""
    settings = settings.model_copy(update={"vlm": settings.vlm.model_copy(update={"retries": 0})})
    yield _schema(settings)
    keyframe = KeyFrame(key=FrameKey("trial", 0), jpeg=PICTURE.read_bytes(), stamp_ns=0)
    generator, started = VlmGenerator(settings), time.monotonic()
    try:
        seen = generator.observe(Window(keyframes=(keyframe,)), Known())
    except (InputError, UnavailableError):
        raise
    except Sgr3Error as error:
        yield False, f"It could not describe the test picture. {error}"
        return
    seconds = time.monotonic() - started
    boxes = np.array([thing.boxes[0] for thing in seen.objects]).reshape(-1, 4)
    height, width = keyframe.image.shape[:2]
    yield _boxes(boxes, image_size(width, height, settings.vlm.image_tokens))
    yield _speed(settings, seconds, generator.counts.get("reply_tokens", 0))


def _schema(settings: Settings) -> Verdict:
    vlm = settings.vlm.model_copy(update={"max_objects": 1, "max_relations": 1})
    form = ReplyForm.of(settings.model_copy(update={"vlm": vlm}))
    Prompts(form)  # a mistake in a user's template is named before the server is asked
    client = VlmClient(vlm)
    served = client.served()
    context = f"{served.context_tokens:,} tokens" if served.context_tokens else "unstated length"
    name = f"{served.model} at {vlm.url}, with a context of {context},"
    if not vlm.structured:
        return True, f"{name} is not asked to enforce the reply's schema."
    # The question does not describe the form, so only an enforced schema gives it.
    reply = client.ask(["Name a thing."], form.schema(), 256)
    check_answered(reply)
    if '"objects"' in reply.text:
        return True, f"{name} enforces the reply's schema."
    return False, (
        f"{name} ignored the reply's schema and said {reply.text[:100]!r}. Use vLLM 0.11 or newer "
        "with an Instruct model, or set vlm.structured=false."
    )


def _boxes(boxes: np.ndarray, size: tuple[int, int]) -> Verdict:
    known = np.array([box for _, box in json.loads(BOXES.read_bytes())])

    def found(scaled: np.ndarray) -> int:
        return int((overlap(known, scaled) >= _MIN_OVERLAP).any(axis=1).sum())

    told = f"Its boxes fit {found(boxes)} of the {len(known)} plainest things in the test picture."
    if found(boxes) >= _ENOUGH * len(known):
        return True, told
    if found(boxes * BOX_SCALE / np.tile(size, 2)) >= _ENOUGH * len(known):
        told += f" It gives pixels, as Qwen2.5-VL does, and not 0 to {BOX_SCALE}."
    return False, f"{told} Serve a Qwen3-VL Instruct model, or a larger one."


def _speed(settings: Settings, seconds: float, tokens: int) -> Verdict:
    vlm, told = settings.vlm, f"One picture took {seconds:.1f} s"
    window_s = seconds * settings.windows.size
    if tokens:
        told += f", at {tokens / seconds:.0f} tokens a second"
        window_s = min(window_s, vlm.reply_tokens * seconds / tokens)
    told += f", so a window takes up to about {window_s:.0f} s."
    if window_s <= vlm.timeout_s:
        return True, told
    return False, f"{told} Raise vlm.timeout_s, lower windows.size, or serve a smaller model."
