"""What a stage tells the others, and what it knows of them."""

from __future__ import annotations

import math

from pydantic import BaseModel, ConfigDict

from sgr3_ros.core.frame import FrameKey
from sgr3_ros.runtime.resume import Resume

HEARTBEAT_S = 1.0
SILENT_AFTER_S = 3.0


class Status(BaseModel):
    model_config = ConfigDict(frozen=True)

    instance: str = ""
    """Differs for every process."""
    uptime_s: float = 0.0
    ready: bool = False
    map_id: str = ""

    held: tuple[FrameKey, ...] = ()
    """The key frames that wait or are worked on here."""
    stored: tuple[FrameKey, ...] = ()
    """Those that reached the map since the last report: the acknowledgements."""
    set_aside: tuple[FrameKey, ...] = ()

    finished: bool = False
    """From the camera: its recording has ended. From the filter: it has heard so."""
    whole: bool = False
    unread: str = ""
    """From the camera: it ended at its end, and what could not be read before that."""
    recording: str = ""
    again: bool = False
    session: str = ""
    """From the camera: its recording's fingerprint, whether to map that anew, and its session once
    the map has named it."""
    resume: Resume | None = None
    resume_for: str = ""
    """From generation: how far the map has got with the recording of this camera instance."""
    taken: FrameKey | None = None
    """From the filter: the camera's last frame that it has dealt with."""
    backlog: int = 0
    full: bool = False
    closing: tuple[FrameKey, ...] = ()
    """From the filter: the key frames that a flush waits for."""
    flushing: bool = False
    """From the filter: a flush is waiting."""
    behind: bool = False
    """From generation: `graph.json` or the last snapshot lacks a stored revision, or views from
    an earlier run are still to be mapped."""


class Peer:
    """Another stage's last report. Times are seconds on this process's steady clock."""

    def __init__(self) -> None:
        self.status = Status()
        self.heard_s = -math.inf

    def hear(self, status: Status, now_s: float) -> bool:
        """False if it comes from a second copy of the stage, started while the first one runs."""
        is_copy = status.instance != self.status.instance and status.uptime_s < self.status.uptime_s
        if is_copy and self.is_alive(now_s):
            return False
        self.status, self.heard_s = status, now_s
        return True

    def is_alive(self, now_s: float) -> bool:
        return now_s - self.heard_s < SILENT_AFTER_S

    def is_ready(self, now_s: float) -> bool:
        return self.is_alive(now_s) and self.status.ready
