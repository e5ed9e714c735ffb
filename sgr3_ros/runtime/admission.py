"""A frame's way from its recording through the filter, whatever fails or dies on the way."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from itertools import count

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.frame import Frame, FrameKey, KeyFrame
from sgr3_ros.runtime.delivery.attempts import SET_ASIDE_AFTER, Attempts
from sgr3_ros.sources import Recording

log = logging.getLogger(__name__)

_CRASHES = 2
"""A frame that is being decoded at this many deaths in a row is taken to cause them."""
_BROKEN_AFTER = 10
"""If the filter fails on this many frames in a row, the frames are not to blame."""


def decoded(recording: Recording, attempts: Attempts, name: str) -> Iterator[Frame]:
    """Its frames, but for one that has crashed the decoder before, which counts as corrupt."""
    run, index = f"decoding {name}", 0
    recording.passed_over = attempts.failed(run, _CRASHES)
    frames = iter(recording)
    while True:
        key = FrameKey(run, next(n for n in count(index) if n not in recording.passed_over))
        try:
            with attempts.at([key]):
                frame = next(frames, None)
        except BaseException:  # only a death counts
            attempts.clear(key)
            raise
        if frame is None:
            return
        yield frame
        index = (frame.index or 0) + 1


class Admission:
    """A frame that the filter cannot judge may be a new view, so it is kept."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self._failed_in_a_row = 0

    def offer(
        self,
        key: FrameKey,
        judge: Callable[[], KeyFrame | None],
        keep: Callable[[], KeyFrame | None],
    ) -> KeyFrame | None:
        failure = "the process died"
        while self._attempts.failures([key]) < SET_ASIDE_AFTER:
            try:
                with self._attempts.at([key]):
                    keyframe = judge()
            except InputError:  # a setting does not suit the pictures
                self._attempts.clear(key)
                raise
            except Exception as error:
                failure = f"{type(error).__name__}: {error}"
                log.debug("The failure in full:", exc_info=True)
            else:
                self._failed_in_a_row = 0
                return keyframe
        self._attempts.clear(key)
        self._failed_in_a_row += 1
        if self._failed_in_a_row >= _BROKEN_AFTER:
            raise Sgr3Error(
                f"The key-frame filter fails on every frame ({failure}), so the frames from "
                f"{key.seq} on are not mapped. Once that is mended, the same command goes on."
            )
        log.warning("The filter cannot judge frame %d (%s), so it is kept.", key.seq, failure)
        return keep()
