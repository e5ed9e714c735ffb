"""A node's log and its entry in /diagnostics."""

from __future__ import annotations

import logging
import math
import socket
import threading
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


class _Router(logging.Handler):
    """Hands the package's log to the node whose thread it comes from, or else to the last."""

    def __init__(self) -> None:
        super().__init__()
        self.last: Health | None = None
        self.own = threading.local()

    def emit(self, record: logging.LogRecord) -> None:
        if health := getattr(self.own, "health", self.last):
            health.tell(record.levelno, self.format(record), record.getMessage())


_ROUTER = _Router()


def speak_as(health: Health) -> None:
    """On this thread."""
    _ROUTER.own.health = health


class Health:
    """Logs to the console and /rosout, remembers the last warning or error, and explains a lasting
    problem once a minute."""

    def __init__(self, node_name: str, ros_logger: Any) -> None:
        self._node_name, self._ros = node_name, ros_logger
        self._last_error = ""
        self._problem, self._tell_s = "", math.inf
        self._history: deque[tuple[float, Mapping[str, Any]]] = deque(maxlen=6)
        _ROUTER.last, logger = self, logging.getLogger("sgr3_ros")
        logger.addHandler(_ROUTER)
        logger.setLevel(logging.INFO)
        logger.propagate = False

    def tell(self, level: int, text: str, message: str) -> None:
        # rclpy ties a severity to each line that logs, hence three calls.
        if level >= logging.ERROR:
            self._ros.error(text)
        elif level >= logging.WARNING:
            self._ros.warning(text)
        else:
            self._ros.info(text)
        self._last_error = message if level >= logging.WARNING else self._last_error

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
