"""The key-frame node: the door through which views enter, and the keeper of those under way."""

from __future__ import annotations

import dataclasses
import logging
import threading
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from std_srvs.srv import Trigger

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import Capture, Frame, FrameKey, KeyFrame, Window
from sgr3_ros.core.map_files import SPOOL, make_map_folder
from sgr3_ros.keyframes import KeyFrameFilter
from sgr3_ros.ros.nodes.stage import StageNode
from sgr3_ros.runtime.admission import Admission
from sgr3_ros.runtime.delivery.handover import LIVE_FRAMES
from sgr3_ros.runtime.delivery.spool import UNDER_WAY, Spool, SpoolWriteError
from sgr3_ros.runtime.delivery.status import Status
from sgr3_ros.runtime.delivery.wire import pack, unpack

log = logging.getLogger(__name__)
_LATER = ("windows", "retrieval", "generation")
_RETRY_S = 5.0


class KeyFrameNode(StageNode):
    stage = "keyframes"
    listens_to = ("camera", *_LATER)

    def __init__(self, stop: threading.Event) -> None:
        super().__init__(stop)
        knows_the_map = self.is_beside_the_map or self.settings.nodes.map_dir
        folder = self.map_dir if knows_the_map else self.state_dir
        make_map_folder(folder)
        self._spool = Spool(folder / SPOOL, self.launch_id)
        self._lock = threading.Condition()  # guards the spool, and tells a flush of its progress
        self._taken = self._spool.last_source
        self._newest = self._taken
        """Of the frames that have come to the door."""
        self._door = Admission(self.attempts)
        self._offered: deque[KeyFrame] = deque(maxlen=2 * LIVE_FRAMES)
        self._outcomes: deque[Status] = deque(maxlen=1000)
        self._flushes: list[list[FrameKey]] = []
        self._accepted_s: dict[FrameKey, float] = {}
        self._latency_s = 0.0
        self._disk_problem = ""
        self.serve(Trigger, "flush", self._flush)

    def load(self) -> None:
        self._filter = KeyFrameFilter(self.settings)
        if len(self._spool):
            log.info("%d key frames from before wait in the spool.", len(self._spool))

    def receive(self, map_id: str, window: Window) -> None:
        self._offered += window.keyframes  # the camera sends each again until it is taken
        if not _is_covered(key := window.keyframes[-1].key, self._newest):
            self._newest = key

    def heard(self, stage: str, status: Status) -> None:
        with self._lock:
            self._spool.see(status.held, time.monotonic())
        if status.stored or status.set_aside:
            self._outcomes.append(status)

    def step(self) -> None:
        try:
            self._keep_books()
            if not self._offered or self._is_full():
                self.wait()
                return
            self._consider(self._offered.popleft())
            self._disk_problem = ""
        except SpoolWriteError as error:
            self._disk_problem = str(error)
            self.pause(_RETRY_S)
        self.report()

    def _keep_books(self) -> None:
        """Follow the map, drop what has been acknowledged, and send what is due."""
        with self._lock:
            before = len(self._spool), self._spool.map_id
            map_id = self.peers["generation"].status.map_id
            if map_id and self._spool.adopt(map_id):
                self._filter.reset()
                self._accepted_s.clear()
            if expired := self._spool.expired - self.counts["for_another_map"]:
                log.warning("Dropped the %d oldest key frames that waited for other maps.", expired)
                self.counts.update(dropped=expired, for_another_map=expired)
            while self._outcomes:
                self._settle(self._outcomes.popleft())
            later = [self.peers[stage] for stage in _LATER]
            most = self.most_under_way * self.is_linked
            for packet in self._spool.take_due(later, time.monotonic(), most):
                self.send(self._spool.map_id, unpack(packet))
            changed = before != (len(self._spool), self._spool.map_id)
            self._lock.notify_all()
        if changed:
            self.report()

    def _settle(self, status: Status) -> None:
        now_s = time.monotonic()
        for key in self._spool.remove(status.stored):
            self.counts["acknowledged"] += 1
            self._latency_s = now_s - self._accepted_s.pop(key, now_s)
        for key in self._spool.remove(status.set_aside):
            self.counts.update(set_aside=1)
            self._accepted_s.pop(key, None)

    def _consider(self, offered: KeyFrame) -> None:
        source = offered.key
        if _is_covered(source, self._taken):
            return
        self.counts["received"] += 1
        keyframe = self._judge(offered)
        if keyframe is not None:
            keyframe = dataclasses.replace(keyframe, frame_number=offered.frame_number)
            packet = pack(Window(keyframes=(keyframe,)))
            try:
                with self._lock:
                    self._spool.add(keyframe.key, packet, source)
            except SpoolWriteError:
                self._filter.forget(keyframe.key)
                raise
            self._accepted_s[keyframe.key] = time.monotonic()
            self.counts["accepted"] += 1
        self._taken = source

    def _judge(self, offered: KeyFrame) -> KeyFrame | None:
        known = {field.name: getattr(offered, field.name) for field in dataclasses.fields(Capture)}
        frame = Frame(image=offered.image, **known)
        return self._door.offer(
            offered.key,
            lambda: self._filter.offer(frame, gated=True),
            lambda: self._filter.accept(frame),
        )

    @property
    def backlog_limit(self) -> int:
        """A recording can wait where it is."""
        own = self.settings.nodes
        return max(
            min(own.backlog, UNDER_WAY) if own.bag else own.backlog, self.settings.windows.size
        )

    def _is_full(self) -> bool:
        return len(self._spool) >= self.backlog_limit

    def _flush(self, request: Any, response: Any) -> str:
        timeout_s, newest = self.settings.nodes.flush_timeout_s, self._newest
        end_s = time.monotonic() + timeout_s

        def is_judged() -> bool:
            """The frames that stood at the door, unless their camera node is gone."""
            if not newest or not self._newest:
                return True
            return _is_covered(newest, self._taken) or self._newest.run != newest.run

        flushed: set[FrameKey] = set()
        is_last = False
        while not is_last:  # a full backlog has to make room for those frames first
            with self._lock:
                if not self._lock.wait_for(
                    lambda: is_judged() or self._is_full(), end_s - time.monotonic()
                ):
                    raise Sgr3Error(
                        f"After {timeout_s:g} s, the filter has not seen all frames yet."
                    )
                is_last, keys = is_judged(), self._spool.keys()
            self._await_mapping(keys, end_s)
            flushed.update(keys)
        return f"Flushed {len(flushed)} key frames."

    def _await_mapping(self, keys: list[FrameKey], end_s: float) -> None:
        def is_done() -> bool:
            is_stored = set(keys).isdisjoint(self._spool.keys())
            return is_stored and not self.peers["generation"].status.behind

        with self._lock:
            self._flushes.append(keys)
        self.report()
        with self._lock:
            done = self._lock.wait_for(is_done, end_s - time.monotonic())
            self._flushes.remove(keys)
            left = len(set(keys).intersection(self._spool.keys()))
        timeout_s = self.settings.nodes.flush_timeout_s
        if left:
            raise Sgr3Error(
                f"After {timeout_s:g} s, {left} of {len(keys)} key frames are not in the map yet. "
                "They are kept and will follow; /diagnostics says what holds them up."
            )
        if not done:
            raise Sgr3Error(
                f"The key frames are in the map, but after {timeout_s:g} s graph.json is not "
                "written yet. /diagnostics says what holds it up."
            )

    def status(self) -> dict[str, Any]:
        taken = self._taken  # read first: whatever was taken by now is in the backlog below
        with self._lock:
            awaited = set().union(*self._flushes)
            finished = self.peers["camera"].status.finished
            return {
                "map_id": self._spool.map_id,
                "taken": taken,
                "finished": finished,
                "backlog": len(self._spool),
                "flushing": bool(self._flushes),
                "full": self._is_full(),
                "closing": [key for key in self._spool.keys() if finished or key in awaited],  # noqa: SIM118
            }

    def figures(self) -> Mapping[str, object]:
        own = self._filter.counts if self.ready else {}
        return {**own, "backlog": len(self._spool), "latency_s": round(self._latency_s, 3)}

    def problem(self) -> str:
        if problem := self._disk_problem or self.missing(*self.listens_to):
            return problem
        if self._is_full() and not self.settings.nodes.bag:
            return (
                f"The backlog is full at {self.backlog_limit} key frames, so no new view is "
                "admitted until the map catches up. Check the generator, or lower "
                "keyframes.threshold to keep fewer frames."
            )
        return ""


def _is_covered(key: FrameKey, last: FrameKey | None) -> bool:
    """Whether it is that frame, or an earlier one of the same run."""
    return last is not None and key.run == last.run and key.seq <= last.seq
