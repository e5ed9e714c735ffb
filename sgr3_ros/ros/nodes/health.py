"""A node's log and its entry in /diagnostics."""

from __future__ import annotations

import logging
import math
import socket
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

log = logging.getLogger(__name__)
_PATIENCE_S = 5.0
"""How long a problem must last to be logged: discovery and respawning take a moment."""
_REPEAT_S = 60.0
_RATED = ("received", "sent")


class _RosHandler(logging.Handler):
    def __init__(self, ros_logger: Any) -> None:
        super().__init__()
        self._ros = ros_logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each line that logs, hence three calls.
        if record.levelno >= logging.ERROR:
            self._ros.error(self.format(record))
        elif record.levelno >= logging.WARNING:
            self._ros.warning(self.format(record))
        else:
            self._ros.info(self.format(record))


def forward_logs(ros_logger: Any) -> None:
    """Send the package's log to the console and /rosout."""
    logger = logging.getLogger("sgr3_ros")
    logger.addHandler(_RosHandler(ros_logger))
    logger.setLevel(logging.INFO)
    logger.propagate = False


class Health(logging.Handler):
    """Remembers the last warning or error, and explains a lasting problem once a minute."""

    def __init__(self, node_name: str) -> None:
        super().__init__(logging.WARNING)
        logging.getLogger("sgr3_ros").addHandler(self)
        self._node_name = node_name
        self._last_error = ""
        self._problem, self._tell_s = "", math.inf
        self._history: deque[tuple[float, Mapping[str, Any]]] = deque(maxlen=6)

    def emit(self, record: logging.LogRecord) -> None:
        self._last_error = record.getMessage()

    def check(self, ready: bool, problem: str, figures: Mapping[str, Any]) -> DiagnosticStatus:
        now_s = time.monotonic()
        if problem != self._problem:
            self._problem, self._tell_s = problem, now_s + _PATIENCE_S if problem else math.inf
        if now_s >= self._tell_s:
            log.warning("%s", problem)
            self._tell_s = now_s + _REPEAT_S
        self._history.append((now_s, figures))
        then_s, before = self._history[0]
        rates = {
            f"{name}_hz": round((figures[name] - before[name]) / max(now_s - then_s, 1), 2)
            for name in _RATED
        }
        values = {**figures, **rates, "last_error": self._last_error}
        return DiagnosticStatus(
            level=DiagnosticStatus.OK if ready and not problem else DiagnosticStatus.WARN,
            name=self._node_name.lstrip("/"),
            message=problem or ("ready" if ready else "loading"),
            hardware_id=socket.gethostname(),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
