"""What every kind of input is, once it is open."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator

from sgr3_ros.core.frame import Frame
from sgr3_ros.sources.report import Part, Report

log = logging.getLogger(__name__)


class Faults(Counter[str]):
    """Counts faults by kind. It logs the first three, and then the 10th, the 100th and so on."""

    def report(self, kind: str, message: str) -> None:
        self[kind] += 1
        count = self[kind]
        if count <= 3:
            log.warning("%s", message)
        elif str(count).rstrip("0") == "1":
            log.warning("%s (%d such so far)", message, count)


class Recording(ABC):
    """Iterating gives upright pinhole frames from the start, with depth registered to colour."""

    live = False

    def __init__(self, name: str, length: int | None, report: Report | None = None) -> None:
        self.name = name
        self.length = length
        """How many frames there are, corrupt ones included, if that is known."""
        self.report = report or Report("recording", Part(name))
        self.faults = Faults()

    @property
    def title(self) -> str:
        count = f", {self.length:,} frame{'s' * (self.length > 1)}" if self.length else ""
        return f"{self.name} ({self.report.kind}{count})"

    @property
    def skipped(self) -> int:
        """How many corrupt frames have been left out."""
        return self.faults["corrupt"]

    def _skip(self, reason: object) -> None:
        self.faults.report("corrupt", f"Skipped a frame. {reason}")

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...
