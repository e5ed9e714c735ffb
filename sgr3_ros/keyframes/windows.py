"""Closes windows by count, by place in the raw sequence, or after a wait."""

from __future__ import annotations

from sgr3_ros.core.frame import KeyFrame, Window
from sgr3_ros.core.settings import Settings


class Windower:
    """Every key frame leaves in at least one window, in order.

    Raw windows may overlap, and then repeat key frames. One that would only repeat is skipped,
    since evidence counts once. `now_s` is any clock; a jump back counts as a wait.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.windows
        self._stride = settings.windows.stride or settings.windows.size
        self.reset()

    def reset(self) -> None:
        self._sent: list[KeyFrame] = []  # may appear again in an overlapping window
        self._waiting: list[tuple[KeyFrame, float]] = []

    @property
    def waiting(self) -> int:
        """The key frames that are in no window yet."""
        return len(self._waiting)

    def add(self, keyframe: KeyFrame, now_s: float) -> list[Window]:
        if any(keyframe.key == other.key for other, _ in self._waiting):
            return self.poll(now_s)
        windows = self.poll(now_s)
        if self._waiting and not self._belongs(keyframe):
            windows += self.flush()
        self._waiting.append((keyframe, now_s))
        return windows + (self.flush() if self._is_full() else [])

    def poll(self, now_s: float) -> list[Window]:
        """Close the open window if it has waited long enough."""
        is_due = self._waiting and 0 < self._settings.wait_s <= abs(now_s - self._waiting[0][1])
        return self.flush() if is_due else []

    def flush(self) -> list[Window]:
        """Close the open window now."""
        if not self._waiting:
            return []
        new = [keyframe for keyframe, _ in self._waiting]
        if self._settings.cut == "raw":
            before = range(self._span().start, new[0].frame_number)
            run = new[0].key.run
            new = [k for k in self._sent if k.key.run == run and k.frame_number in before] + new
            self._sent = new
        self._waiting = []
        return [Window(keyframes=tuple(new))]

    def _span(self) -> range:
        """The first raw window that holds the oldest waiting key frame."""
        size, number = self._settings.size, self._waiting[0][0].frame_number
        start = max(0, (number - size) // self._stride + 1) * self._stride
        return range(start, start + size)

    def _belongs(self, keyframe: KeyFrame) -> bool:
        if self._settings.cut == "keyframes":
            return True
        last = self._waiting[-1][0]
        is_next = last.frame_number < keyframe.frame_number < self._span().stop
        return is_next and keyframe.key.run == last.key.run

    def _is_full(self) -> bool:
        if self._settings.cut == "keyframes":
            return len(self._waiting) >= self._settings.size
        return self._waiting[-1][0].frame_number == self._span()[-1]
