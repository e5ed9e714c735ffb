"""What every kind of input is, once it is open."""

from __future__ import annotations

import errno
import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.frame import Frame
from sgr3_ros.sources.report import Part, Report

log = logging.getLogger(__name__)

_FEW, _FEW_SHARE = 2, 0.1
"""So many corrupt frames are bridged by their neighbours. More leave parts of a tour unseen."""
_DEVICE_FAULTS = {
    errno.EIO, errno.ENODEV, errno.ENXIO, errno.ESTALE, errno.ENOTCONN, errno.ETIMEDOUT,
    errno.EHOSTDOWN, errno.ENOMEM, errno.EMFILE, errno.ENFILE,
}  # fmt: skip


def check_device(file: object, error: BaseException) -> None:
    """Raises if a read failed through no fault of the file, which may be whole at the next try."""
    if isinstance(error, MemoryError) or getattr(error, "errno", 0) in _DEVICE_FAULTS:
        raise Sgr3Error(f"Cannot read {file}: {str(error) or 'the memory ran out'}.") from error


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
        self.passed_over: set[int] = set()
        """The indexes of frames that have killed their decoder, and are skipped undecoded."""

    @property
    def title(self) -> str:
        count = f", {self.length:,} frame{'s' * (self.length > 1)}" if self.length else ""
        return f"{self.name} ({self.report.kind}{count})"

    @property
    def skipped(self) -> int:
        """How many corrupt frames have been left out."""
        return self.faults["corrupt"]

    @property
    def loss(self) -> str:
        """Why what was read of it cannot pass for the whole; empty if it can."""
        if self.skipped <= max(_FEW, _FEW_SHARE * (self.length or 0)):
            return ""
        return f"{self.skipped} frames of {self.name} are corrupt or missing"

    @contextmanager
    def _decoding(self, index: int) -> Iterator[None]:
        """Whatever a decoder raises costs that frame alone. A failing machine stops the reading."""
        try:
            yield
        except InputError as error:
            self._skip(error)
        except Sgr3Error:
            raise
        except Exception as error:
            check_device(self.name, error)
            self._skip(f"Frame {index} of {self.name}: {getattr(error, 'strerror', '') or error}.")

    def _check_decodable(self, index: int) -> None:
        if index in self.passed_over:
            raise InputError(f"Frame {index} of {self.name} crashes its decoder.")

    def _skip(self, reason: object) -> None:
        self.faults.report("corrupt", f"Skipped a frame. {reason}")

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...
