"""The retrieval node."""

from __future__ import annotations

import time

from sgr3_ros.core.errors import UnavailableError
from sgr3_ros.core.frame import Window
from sgr3_ros.retrieval import RetrievalStage
from sgr3_ros.ros.nodes.relay import RelayNode
from sgr3_ros.runtime.delivery.inbox import keys_of
from sgr3_ros.runtime.outage import Outage


class RetrievalNode(RelayNode):
    stage = "retrieval"
    listens_to = ("generation",)

    def load(self) -> None:
        self._outage = Outage()
        self._retrieval = RetrievalStage(self.settings)

    def step(self) -> None:
        inbox, since_s = self.inbox, time.monotonic()
        window = self.next_window(inbox)
        if window is None:
            self.wait()
            return
        done = None
        with self.surviving(), self.attempts.at(keys_of(window)):
            done = self._process(window)
        if done:
            self.pass_on(inbox, done, since_s)
        else:
            inbox.put_back([window])
            self.pause(self._outage.pause_s)

    def _process(self, window: Window) -> Window | None:
        """None during an outage of a user's retriever, which uses up no attempt."""
        try:
            done = self._retrieval.process(window)
        except UnavailableError as error:
            self._outage.note(error)
            return None
        self._outage.end()
        return done

    def problem(self) -> str:
        return str(self._outage)
