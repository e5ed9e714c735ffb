"""A camera on this machine, through OpenCV."""

from __future__ import annotations

import time
from collections.abc import Iterator

import cv2

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.frame import Frame
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources.geometry import turned
from sgr3_ros.sources.pictures import quiet_opencv
from sgr3_ros.sources.recording import Recording
from sgr3_ros.sources.report import Part, Report

_MAX_FAILED_READS = 10


class Webcam(Recording):
    live = True

    def __init__(self, number: int, camera: CameraSettings) -> None:
        super().__init__(
            f"webcam:{number}",
            None,
            Report("webcam", Part(f"/dev/video{number}", "camera.rotation")),
        )
        self._number = number
        self._rotation = 0 if camera.rotation == "auto" else int(camera.rotation)
        self._open().release()

    def __iter__(self) -> Iterator[Frame]:
        capture, failures = self._open(), 0
        try:
            while failures < _MAX_FAILED_READS:
                read, bgr = capture.read()
                failures = 0 if read else failures + 1
                if read:
                    image = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
                    frame = Frame(image=image, stamp_ns=time.time_ns(), source=self.name)
                    yield turned(frame, self._rotation)
                else:
                    self._skip(f"{self.name} gave no picture.")
        finally:
            capture.release()
        raise Sgr3Error(f"{self.name} has stopped giving pictures. Is it still plugged in?")

    def _open(self) -> cv2.VideoCapture:
        with quiet_opencv():
            capture = cv2.VideoCapture(self._number)
        if not capture.isOpened():
            raise InputError(
                f"Cannot open {self.name}. Check that it is plugged in, that no other program uses"
                " it, and that you may (on Linux: /dev/video*, and the group video)."
            )
        capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # after a slow window, go on from the present
        return capture
