"""What the stages after the filter share: an inbox that belongs to one map."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sgr3_ros.core.frame import Window
from sgr3_ros.ros.nodes.stage import StageNode
from sgr3_ros.runtime.delivery.attempts import SET_ASIDE_AFTER, SPLIT_AFTER
from sgr3_ros.runtime.delivery.inbox import Inbox, keys_of
from sgr3_ros.runtime.delivery.status import Status


class RelayNode(StageNode):
    """A new map gets a new inbox, so work that is under way for the old one goes nowhere."""

    def __init__(self, stop: threading.Event) -> None:
        self.inbox = Inbox()
        self.latency_s = 0.0
        self.last_failure = ""
        super().__init__(stop)

    def receive(self, map_id: str, window: Window) -> None:
        taken = self.inbox.put(map_id, window)
        self.counts.update(received=taken, stale_or_repeated=len(window.keyframes) - taken)

    def heard(self, stage: str, status: Status) -> None:
        if stage == "generation" and status.map_id not in ("", self.inbox.map_id):
            self.inbox = Inbox(status.map_id)

    def status(self) -> dict[str, Any]:
        return self.inbox.report()

    def figures(self) -> Mapping[str, object]:
        return {"backlog": len(self.inbox), "latency_s": round(self.latency_s, 3)}

    def next_window(self, inbox: Inbox) -> Window | None:
        """The next one that is worth an attempt. One that keeps failing is split, and then passed
        on as it is, for the map to keep."""
        while window := inbox.get():
            keys = keys_of(window)
            failures = self.attempts.failures(keys)
            if window.failure:
                self.pass_on(inbox, window, time.monotonic())
            elif failures >= SPLIT_AFTER and len(keys) > 1:
                inbox.put_back(window.part([key]) for key in keys)
            elif failures >= SET_ASIDE_AFTER:
                failure = f"{self.stage}: {self.last_failure or 'the process died'}"
                self.pass_on(inbox, replace(window, failure=failure), time.monotonic())
                self.attempts.clear(keys[0])
                self.counts.update(set_aside=1)
            else:
                return window
        return None

    def pass_on(self, inbox: Inbox, window: Window, since_s: float) -> None:
        self.send(inbox.map_id, window)
        inbox.release(keys_of(window))
        self.latency_s = time.monotonic() - since_s
