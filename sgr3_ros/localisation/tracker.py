"""Hands pictures to structure from motion, and outlives whatever becomes of that."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures import TimeoutError as NoAnswerYet
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.localisation.reconstruction import MODELS, PICTURE, SOLVE, Model, Picture

_PATIENCE_S, _PATIENCE_S_A_PICTURE = 120.0, 5.0
"""Over ten times what it takes on two busy cores."""
_LAST_BYTES = 300
_NICER = 3
"""Half the others' share of a busy core: an object comes before its position."""


class TrackingError(Sgr3Error):
    """Structure from motion crashed or hung, or its files could not be written."""


def is_installed() -> bool:
    return find_spec("pycolmap") is not None


class Tracker:
    """For one stretch of pictures. The work goes on in the background from the first one."""

    def __init__(self) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._folder = tempfile.TemporaryDirectory(
            prefix="sgr3-tracking-", ignore_cleanup_errors=True
        )
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self._worker = subprocess.Popen(
            [sys.executable, "-m", "sgr3_ros.localisation.sfm_worker", self._folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | one_thread | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the mapper, which still wants an answer
        )
        with suppress(OSError):  # it may have ended already
            os.setpriority(os.PRIO_PROCESS, self._worker.pid, os.nice(0) + _NICER)
        self._pipe = ThreadPoolExecutor(1)
        self._answer: Future[bytes] | None = None
        self._deadline_s = 0.0
        self.pictures = 0

    @property
    def is_solving(self) -> bool:
        return self._answer is not None

    @property
    def is_busy(self) -> bool:
        """It is solving, and has no answer yet."""
        return self._answer is not None and not self._answer.done()

    def add(self, jpeg: bytes, picture: Picture) -> None:
        self.pictures += 1
        file = Path(self._folder.name) / f"{self.pictures}.jpg"
        try:
            file.write_bytes(jpeg)
        except OSError as error:
            raise TrackingError(f"cannot write {file}: {error.strerror}; see TMPDIR") from error
        self._pipe.submit(self._send, PICTURE.dump_json(replace(picture, file=str(file))))

    def solve(self) -> None:
        """Ask for the models of all pictures so far."""
        self._pipe.submit(self._send, SOLVE.encode())
        assert self._worker.stdout
        self._answer = self._pipe.submit(self._worker.stdout.readline)
        self._deadline_s = time.monotonic() + _PATIENCE_S + _PATIENCE_S_A_PICTURE * self.pictures

    def models(self, *, wait: bool) -> list[Model] | None:
        """The answer to `solve`, the largest first. None if it has not come."""
        if self._answer is None:
            return None
        try:
            line = self._answer.result(max(self._deadline_s - time.monotonic(), 0) if wait else 0)
        except NoAnswerYet:
            if time.monotonic() < self._deadline_s:
                return None
            raise TrackingError("structure from motion did not finish in time") from None
        if not line.endswith(b"\n"):
            raise TrackingError(self._last_words())
        self._answer = None
        return MODELS.validate_json(line)

    def close(self) -> None:
        self._worker.kill()
        self._pipe.shutdown(cancel_futures=True)
        with suppress(OSError), self._worker:
            pass
        self._folder.cleanup()
        self._errors.close()

    def _last_words(self) -> str:
        status = self._worker.wait()
        how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - _LAST_BYTES, 0))
        said = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"structure from motion {how}{said and f': {said}'}"

    def _send(self, line: bytes) -> None:
        assert self._worker.stdin
        self._worker.stdin.write(line + b"\n")
        self._worker.stdin.flush()
