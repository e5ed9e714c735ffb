"""The retrieval node."""

from __future__ import annotations

import logging
import time

from sgr3_ros.core.errors import Sgr3Error, UnavailableError
from sgr3_ros.core.frame import Window
from sgr3_ros.retrieval import RetrievalStage
from sgr3_ros.ros.nodes.relay import RelayNode
from sgr3_ros.runtime.delivery.inbox import keys_of
from sgr3_ros.runtime.outage import Outage

log = logging.getLogger(__name__)


class RetrievalNode(RelayNode):
    stage = "retrieval"
    listens_to = ("generation",)
    niceness = 5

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
        try:
            with self.attempts.at(keys_of(window)):
                done = self._process(window)
        except Exception as error:  # the attempt is counted, so the work will not come for ever
            self.last_failure = f"{type(error).__name__}: {error}"
            log.error("A frame failed: %s", error, exc_info=not isinstance(error, Sgr3Error))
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
