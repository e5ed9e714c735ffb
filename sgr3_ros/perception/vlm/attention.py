"""The paper's analysis: attention from a recorded reply's predicates onto its prompt."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import cv2
import numpy as np

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.models.attention import reply_attention

_PREDICATE = re.compile(r'"#?[0-9]+ ([^"|]+)(?:\|[^"]*)? #?[0-9]+"')


@dataclass(frozen=True, eq=False)
class Attention:
    tokens: tuple[str, ...]
    is_image: tuple[bool, ...]
    reference_span: tuple[int, int]
    """The first token of the references and the one after their last; (0, 0) without any."""
    predicates: tuple[str, ...]
    weights: Floats
    """(predicates, tokens), averaged over the tokens of each predicate."""


def predicate_attention(
    model_name: str, record: Mapping[str, Any], images: Sequence[Image | None], device: str = "auto"
) -> Attention:
    """Replays the window's first call that has relations. `images` are its key frames in order."""
    if not record.get("calls"):
        raise InputError("This window's prompt was not recorded. Map with vlm.record=true.")
    call = next((call for call in record["calls"] if _predicates(call["reply"])), None)
    if call is None:
        raise InputError("The reply for this window has no relation. Choose another window.")
    found = _predicates(call["reply"])
    sizes = iter(call["image_sizes"])
    parts = [p if isinstance(p, str) else _sent(images[p], next(sizes)) for p in call["prompt"]]
    seen = reply_attention(model_name, parts, call["reply"][: found[-1].end()], device)
    weights = [seen.weights[_overlapping(seen.reply_spans, m.span(1))].mean(axis=0) for m in found]
    return Attention(
        tokens=seen.prompt_tokens,
        is_image=seen.is_image,
        reference_span=_token_span(seen.prompt_tokens, call["reference_text"]),
        predicates=tuple(match[1] for match in found),
        weights=np.stack(weights),
    )


def _predicates(reply: str) -> list[re.Match[str]]:
    start = reply.rfind('"relations"')
    return list(_PREDICATE.finditer(reply, start)) if start >= 0 else []


def _sent(image: Image | None, size: Sequence[int]) -> Image:
    if image is None:
        raise InputError("The map no longer holds every image of this window. Choose another.")
    return np.asarray(cv2.resize(image, tuple(size), interpolation=cv2.INTER_AREA), np.uint8)


def _overlapping(spans: Sequence[tuple[int, int]], wanted: tuple[int, int]) -> list[int]:
    return [i for i, (start, end) in enumerate(spans) if start < wanted[1] and end > wanted[0]]


def _token_span(tokens: Sequence[str], text: str) -> tuple[int, int]:
    # A token may hold part of a character, or lose its space when decoded by itself.
    *pieces, wanted = (re.sub(r"[^!-~]", "", piece) for piece in (*tokens, text))
    start = "".join(pieces).find(wanted)
    if not wanted or start < 0:
        return 0, 0
    ends = list(accumulate(map(len, pieces)))
    inside = _overlapping(list(zip([0, *ends], ends, strict=False)), (start, start + len(wanted)))
    return inside[0], inside[-1] + 1
