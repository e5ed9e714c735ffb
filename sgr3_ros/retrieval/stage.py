"""The retrieval stage: encodes a window's key frames once, and asks the retriever."""

from __future__ import annotations

import logging
from dataclasses import replace

from sgr3_ros.core.frame import Floats, FrameKey, Window
from sgr3_ros.core.settings import Settings
from sgr3_ros.interfaces import Retriever, load_plugin
from sgr3_ros.retrieval.encoder import PatchEncoder

log = logging.getLogger(__name__)


def check_base(settings: Settings) -> None:
    """Raise `InputError` if the base cannot be used. No model is loaded."""
    if _uses_base(settings):
        from sgr3_ros.retrieval.retriever import open_base

        open_base(settings)


class RetrievalStage:
    """Opens the base and loads the encoder when constructed."""

    def __init__(self, settings: Settings) -> None:
        self._retriever = _load_retriever(settings)
        self._encoder = None if settings.retrieval.encoder == "none" else PatchEncoder(settings)
        if self._encoder:
            _ = self._encoder.model
        self._last: dict[FrameKey, Floats] = {}  # windows may overlap

    def process(self, window: Window) -> Window:
        if self._encoder and not window.tokens:
            last = self._last  # another thread may replace it
            new = [keyframe for keyframe in window.keyframes if keyframe.key not in last]
            encoded = self._encoder.encode([keyframe.image for keyframe in new]) if new else []
            tokens = last | {k.key: t for k, t in zip(new, encoded, strict=True)}
            self._last = {keyframe.key: tokens[keyframe.key] for keyframe in window.keyframes}
            window = replace(window, tokens=tuple(tokens[k.key] for k in window.keyframes))
        if self._retriever is None:
            return window
        return replace(window, references=self._retriever.retrieve(window))


def _uses_base(settings: Settings) -> bool:
    own = settings.retrieval
    return own.retriever == "faiss" and bool(own.kb) and own.fraction > 0


def _load_retriever(settings: Settings) -> Retriever | None:
    own = settings.retrieval
    if _uses_base(settings):
        from sgr3_ros.retrieval.retriever import FaissRetriever

        return FaissRetriever(settings)
    if ":" in own.retriever:
        retriever: Retriever = load_plugin(own.retriever, settings, ["retrieve"])
        return retriever
    if own.retriever == "none" or own.kb:
        log.info("Retrieval is switched off: relations get no reference edges.")
    else:
        log.info(
            "No knowledge base is set, so relations get no reference edges. Make one with "
            "`sgr3 kb add` or `sgr3 kb build`, and name it in retrieval.kb."
        )
    return None
