"""The camera node: frames from topics or from a recording, on their way to the filter."""

from __future__ import annotations

import itertools
import logging
import math
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import Frame, FrameKey, Window
from sgr3_ros.keyframes import packing
from sgr3_ros.keyframes.gate import MotionGate
from sgr3_ros.msg import StageMessage
from sgr3_ros.ros.description import FINISHED, new_launch_id
from sgr3_ros.ros.feed import CameraFeed
from sgr3_ros.ros.nodes.stage import LATCHED, StageNode, private
from sgr3_ros.ros.slam_path import SlamPath
from sgr3_ros.runtime.admission import decoded
from sgr3_ros.runtime.delivery.handover import LIVE_FRAMES, Handover
from sgr3_ros.runtime.resume import Resume
from sgr3_ros.sources import Recording, open_recording
from sgr3_ros.sources.identity import fingerprint

log = logging.getLogger(__name__)
_DISCOVERY_S = 1.0
_CLOCK_RESTART_NS = 10**9
"""Stamps that go back by more than this are of a restarted simulation or recording."""
_JPEG_QUALITY = 95
"""High, since the filter compresses once more what it keeps."""


class CameraNode(StageNode):
    stage = "camera"
    listens_to = ("keyframes", "generation")

    def __init__(self, stop: threading.Event) -> None:
        super().__init__(stop)
        self._gate = MotionGate(self.settings)
        self._gated_for = ("", "")
        self._packing = self.settings.keyframes.model_copy(update={"jpeg_quality": _JPEG_QUALITY})
        self._handover = Handover(
            self.peers["keyframes"], 1 if self.settings.nodes.bag else LIVE_FRAMES
        )
        self._feed: CameraFeed | None = None
        self._recording: Recording | None = None
        self._finished = self._is_whole = False
        self._fingerprint = self._session = ""
        self._again = self.settings.nodes.again

    def work(self) -> int:
        own = self.settings.nodes
        if not own.bag:
            self._follow_camera()
            return 0
        self._recording = recording = open_recording(own.bag, self.settings)
        self.ready = True
        resume = self._ask_the_map(recording)
        if resume.finished:
            log.info("%s is already mapped. nodes.again maps it anew.", recording.name)
        else:
            try:
                self._play(recording, resume)
                self._is_whole = self.running
            finally:  # what came before a damaged part belongs in the map too
                self._drain()
        if missing := (self._resume() or resume).missing:
            if own.exit_at_end:
                raise Sgr3Error(missing)
            log.error("%s", missing)
        elif self.running and not resume.finished:
            log.info("All of %s is in the map.", recording.name)
            if not self.counts["sent"] and (hint := self._gate.hint()):
                log.warning("%s", hint)
        while self.running and not own.exit_at_end:
            self.wait()
        return FINISHED if self.running else 0

    def _follow_camera(self) -> None:
        self.pause(_DISCOVERY_S)  # or the first topic to turn up would pass for the only one
        self._feed = feed = CameraFeed(self, self.settings, self._gate.passes)
        self.ready = True
        path = SlamPath(self.settings.nodes.path_frame)
        paths = self.create_publisher(StageMessage, private("camera/path"), LATCHED)
        run, connected_s, last_ns = new_launch_id(), -math.inf, 0
        self._session = self.launch_id or run
        while self.running:
            now_s = time.monotonic()
            if now_s - connected_s >= (_DISCOVERY_S if feed.newest else 0):
                feed.connect()
                connected_s = now_s
                if poses := path.camera_poses(list(feed.take("path"))):
                    paths.publish(StageMessage(fields=poses))
            if frame := feed.poll(decode=self._may_send()):
                if frame.stamp_ns < last_ns - _CLOCK_RESTART_NS:
                    log.info("The camera's clock has started again, and so does the session.")
                    self._session = new_launch_id()
                last_ns = frame.stamp_ns
                path.note_mounting(frame, feed.pairer.transforms)
                self._hand_over(frame, FrameKey(run, feed.counts["received"] + self.counts["sent"]))
            self.pause(now_s + 1 / self.settings.nodes.max_rate_hz - time.monotonic())

    def _ask_the_map(self, recording: Recording) -> Resume:
        """How far it has got with this recording."""
        while self.running and not self._may_send():
            self.wait()
        taken = self.peers["keyframes"].status.taken
        self._again &= not (taken and taken.run == self.launch_id)  # not once more after a respawn
        own, topic = self.settings.nodes, self.settings.camera.image_topic
        self._fingerprint = new_launch_id() if recording.live else fingerprint(own.bag, topic)
        self.report()
        while self.running and not self._resume():
            self.wait()
        resume = self._resume() or Resume("", "")
        self._session = resume.session
        if resume.after >= 0 and not resume.finished:
            log.info("Resuming %s after frame %d.", recording.name, resume.after)
        return resume

    def _resume(self) -> Resume | None:
        status = self.peers["generation"].status
        return status.resume if status.resume_for == self.instance else None

    def _play(self, recording: Recording, resume: Resume) -> None:
        run = self.launch_id if self.launch_id and not recording.live else new_launch_id()
        taken = self.peers["keyframes"].status.taken
        first = taken.seq + 1 if taken and taken.run == run else 0  # after a respawn
        frames = (
            iter(recording)
            if recording.live
            else decoded(recording, self.attempts, resume.recording)
        )
        for number, frame in itertools.islice(enumerate(frames), first, None):
            if not self.running:
                return
            if frame.index is not None and frame.index <= resume.after:
                continue
            self.counts["received"] += 1
            if recording.live and not self._may_send():
                self.counts["dropped"] += 1
                continue
            if not self._gate.passes(frame.image, frame.stamp_ns):
                continue
            while self.running and not self._may_send():
                self.wait()
            self._hand_over(frame, FrameKey(run, number))

    def _drain(self) -> None:
        """Wait until every frame is taken, and then until the last key frame is in the map."""
        while self.running and not self._may_send():
            self.wait()
        self._finished = True
        self.report()
        while self.running and not ((resume := self._resume()) and resume.finished):
            self.wait()

    def _may_send(self) -> bool:
        """Whether the filter is ready for another frame. Sends the last one again if need be."""
        now_s, door = time.monotonic(), self.peers["keyframes"].status
        if self._gated_for != (door.instance, door.map_id):  # its buffer is empty: show it all
            self._gated_for = door.instance, door.map_id
            self._gate.reset()
        for window in self._handover.take_due(now_s):
            self.send(door.map_id, window, frames=0)
        return self._handover.is_free(now_s) and self.is_linked

    def _hand_over(self, frame: Frame, key: FrameKey) -> None:
        number = key.seq if self._feed is None else self._feed.counts["received"] - 1
        frame = replace(frame, session=self._session)
        window = Window(keyframes=(packing.pack(frame, self._packing, key, number, None),))
        self._handover.give(window, time.monotonic())
        self.send(self.peers["keyframes"].status.map_id, window)

    def status(self) -> dict[str, Any]:
        return {
            "finished": self._finished,
            "whole": self._is_whole,
            "unread": self._recording.loss if self._recording else "",
            "recording": self._fingerprint,
            "again": self._again,
            "session": self._session,
        }

    def figures(self) -> Mapping[str, object]:
        figures: dict[str, object] = {
            **self._gate.counts,
            "backlog": len(self._handover),
            "latency_s": round(self._handover.latency_s, 3),
        }
        if self._recording:
            figures |= self._recording.faults
        if feed := self._feed:
            figures |= {**feed.pairer.counts, "positions": feed.pairer.status}
            figures |= {"received": feed.counts["received"], "dropped": feed.counts["skipped"]}
        return figures

    def problem(self) -> str:
        no_images = self._feed.problem() if self._feed else ""
        return no_images or self._gate.problem or self.missing("keyframes")
