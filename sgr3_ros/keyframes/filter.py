"""The key-frame filter: a frame is kept unless it resembles one that was kept before."""

from __future__ import annotations

import logging
import uuid
from collections import Counter
from dataclasses import replace

from sgr3_ros.core.frame import Floats, Frame, FrameKey, KeyFrame
from sgr3_ros.core.settings import Settings
from sgr3_ros.keyframes.buffer import ViewBuffer
from sgr3_ros.keyframes.clock import StreamClock
from sgr3_ros.keyframes.encoders import Encoder, load_encoder, new_store, tokens_of
from sgr3_ros.keyframes.framing import Framing
from sgr3_ros.keyframes.gate import MotionGate
from sgr3_ros.keyframes.packing import pack
from sgr3_ros.keyframes.watch import ThresholdWatch
from sgr3_ros.keyframes.whereabouts import Whereabouts
from sgr3_ros.slam.tracker import Tracker

log = logging.getLogger(__name__)


class KeyFrameFilter:
    """Loads its encoder when constructed, unless the threshold is 1 and it needs none."""

    def __init__(self, settings: Settings, encoder: Encoder | None = None) -> None:
        self._settings = settings.keyframes
        self._encoder = None if self._settings.threshold == 1 else encoder or load_encoder(settings)
        self._gate, self._framing = MotionGate(settings), Framing(settings.camera)
        self._tracks = settings.geometry.estimate and settings.fusion.merge == "evidence"
        self._counts = Counter(frames=0, encoded=0, kept=0, readmitted=0)
        self.reset()

    def reset(self, run: str = "") -> None:
        """Start a run with an empty buffer. Its id is random unless given."""
        own = self._settings
        store = new_store(self._encoder, compact=own.shortlist > 0)
        self._buffer = ViewBuffer(store, bound=own.buffer, shortlist=own.shortlist)
        self._clock = StreamClock()
        self._gate.reset()
        self._watch = ThresholdWatch()
        self._has_warned = False
        self._next_key = FrameKey(run or uuid.uuid4().hex[:12], 0)
        self._frame_number = -1
        self._offered: Frame | None = None
        self._start_tracking()
        self._session: str | None = None
        self._last_index = -1
        self._had_geometry = False

    @property
    def counts(self) -> dict[str, int]:
        return {**self._counts, **self._gate.counts, "buffered": len(self._buffer)}

    def offer(self, frame: Frame, *, gated: bool = False) -> KeyFrame | None:
        """`gated` says that the frame has passed a `MotionGate` already. After an exception, the
        same frame may be offered again."""
        frame = self._framing.apply(frame)
        now_ns = self._advance(frame)
        self._track(frame)
        if frame is not self._offered:
            self._counts["frames"] += 1
            self._frame_number += 1
            if self._encoder and not (gated or self._gate.passes(frame.image, frame.stamp_ns)):
                return None
            if self._encoder and not self._is_candidate(now_ns):
                return None
        if self._encoder is None:
            return self._accept(frame)
        self._offered = frame
        keyframe = self._judge(frame, tokens_of(self._encoder, frame.image), now_ns)
        self._counts["encoded"] += 1
        self._watch.note(frame.image, is_new_view=keyframe is not None and not keyframe.replaces)
        if not self._has_warned and self._watch.complaint:
            log.warning("%s", self._watch.complaint)
            self._has_warned = True
        self._offered = None
        return keyframe

    def replay(self, frame: Frame, *, tracks: bool = True) -> None:
        """For a recording that is resumed: this frame has been judged before. Later ones are then
        judged as they would have been."""
        frame = self._framing.apply(frame)
        self._frame_number += 1
        now_ns = self._advance(frame)
        if tracks:
            self._track(frame)
        self._last_index = frame.index or 0
        if self._encoder and self._gate.passes(frame.image, frame.stamp_ns):
            self._is_candidate(now_ns)

    def remember(self, frame: Frame) -> None:
        """After `replay`: this frame was kept."""
        frame = self._framing.apply(frame)
        key, now_ns = FrameKey(frame.session, self._last_index), self._advance(frame)
        self._tracker.keep(frame, key)
        if self._encoder:
            self._whereabouts.note(key)
            self._buffer.add(key, tokens_of(self._encoder, frame.image), now_ns)

    def hint(self) -> str:
        """Why key frames may be too few or too many at present; empty if all is well."""
        return self._gate.hint() or self._watch.complaint

    def forget(self, key: FrameKey) -> None:
        """This key frame could not be kept, so its view may be admitted again."""
        self._buffer.remove(key)
        self._whereabouts.forget(key)

    def _advance(self, frame: Frame) -> int:
        """Views are admitted afresh in a new session, and once poses and depth have come."""
        has_geometry = _has_geometry(frame)
        if frame.session != self._session or (has_geometry and not self._had_geometry):
            self._buffer.clear()
            self._whereabouts.forget()
        if frame.session != self._session:
            self._session, self._last_index = frame.session, (frame.index or 0) - 1
            self._had_geometry = False
            self._start_tracking()
        self._had_geometry |= has_geometry
        return self._clock.advance(frame.stamp_ns)

    def _start_tracking(self) -> None:
        self._tracker = Tracker(self._framing.mask, self._framing.centre)
        self._whereabouts = Whereabouts(self._tracker, self._settings.buffer)

    def _track(self, frame: Frame) -> None:
        if self._tracks:
            self._tracker.track(frame)

    def _is_candidate(self, now_ns: int) -> bool:
        is_asked = self._tracks and self._settings.min_motion
        return not is_asked or self._whereabouts.may_be_new(now_ns)

    def _judge(self, frame: Frame, tokens: Floats, now_ns: int) -> KeyFrame | None:
        matches = self._buffer.matches(tokens, self._settings.threshold)
        if self._tracks:
            matches = self._whereabouts.nearby(matches)
        readmit_ns = self._settings.readmit_s * 1e9 or float("inf")
        if any(now_ns - view.admitted_ns < readmit_ns for view in matches):
            return None
        keyframe = self._accept(frame, matches[0].key if matches else None)
        if keyframe.replaces:
            self._buffer.remove(keyframe.replaces)
            self._counts["readmitted"] += 1
        self._buffer.add(keyframe.key, tokens, now_ns)
        self._whereabouts.note(keyframe.key)
        return keyframe

    def accept(self, frame: Frame) -> KeyFrame:
        """Make it a key frame, unjudged and untracked: either may be what fails on it."""
        self._start_tracking()
        return self._accept(self._framing.apply(frame))

    def _accept(self, frame: Frame, replaces: FrameKey | None = None) -> KeyFrame:
        key, skipped = self._next_key, 0
        self._next_key = FrameKey(key.run, key.seq + 1)
        if frame.session and frame.index is not None:
            key = FrameKey(frame.session, frame.index)
            skipped, self._last_index = max(frame.index - self._last_index - 1, 0), frame.index
        keyframe = pack(frame, self._settings, key, self._frame_number, replaces)
        self._counts["kept"] += 1
        return replace(keyframe, skipped=skipped, tracked=self._tracker.keep(frame, key))


def _has_geometry(frame: Frame) -> bool:
    return frame.world_from_camera is not None and frame.depth_m is not None
