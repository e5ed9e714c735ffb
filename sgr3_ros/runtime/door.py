"""Offers frames to the filter, and sets aside one that keeps failing there or kills the process."""

from __future__ import annotations

import logging
from collections.abc import Callable

from sgr3_ros.core.frame import FrameKey, KeyFrame
from sgr3_ros.runtime.delivery.attempts import SET_ASIDE_AFTER, Attempts

log = logging.getLogger(__name__)


class Door:
    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self.set_aside = 0
        self.last_failure = "the process died"

    def offer(self, key: FrameKey, judge: Callable[[], KeyFrame | None]) -> KeyFrame | None:
        while self._attempts.failures([key]) < SET_ASIDE_AFTER:
            try:
                with self._attempts.at([key]):
                    return judge()
            except Exception as error:
                self.last_failure = f"{type(error).__name__}: {error}"
                log.warning("A frame failed: %s", self.last_failure)
                log.debug("The failure in full:", exc_info=True)
        log.error("Frame %d keeps failing and is set aside.", key.seq)
        self.set_aside += 1
        return None
