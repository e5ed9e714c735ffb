"""The window node."""

from __future__ import annotations

import time

from sgr3_ros.core.frame import FrameKey, Window
from sgr3_ros.keyframes.windows import Windower
from sgr3_ros.ros.nodes.relay import RelayNode
from sgr3_ros.runtime.delivery.inbox import Inbox, keys_of

_POLL_S = 0.1


class WindowNode(RelayNode):
    stage = "windows"
    listens_to = ("keyframes", "generation")

    def load(self) -> None:
        self._start(self.inbox)

    def _start(self, inbox: Inbox) -> None:
        self._current, self._windower = inbox, Windower(self.settings)
        self._waiting: dict[FrameKey, float] = {}

    def step(self) -> None:
        if self._current is not self.inbox:
            self._start(self.inbox)
        if single := self.next_window(self._current):
            keyframe, now_s = single.keyframes[0], time.monotonic()
            self._waiting[keyframe.key] = now_s
            with self.attempts.at([keyframe.key]):
                self._pass_on(self._windower.add(keyframe, now_s))
            return
        closing = self.peers["keyframes"].status.closing
        if (closing and closing[-1] in self._waiting) or self._is_awaited():
            self._pass_on(self._windower.flush())
        self._pass_on(self._windower.poll(time.monotonic()))
        self.wait(_POLL_S if self._waiting else 1.0)

    def _is_awaited(self) -> bool:
        """The embedded generator reads each key frame alone, so a full window gains it nothing."""
        own = self.settings
        return own.races_the_camera and own.windows.cut == "keyframes" and not own.retrieval.kb

    def _pass_on(self, windows: list[Window]) -> None:
        for window in windows:
            since_s = min(self._waiting.pop(key) for key in keys_of(window) if key in self._waiting)
            self.pass_on(self._current, window, since_s)
