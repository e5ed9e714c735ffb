"""Time as the camera tells it, made safe to measure intervals with."""

_TICK_NS = 33_333_333


class StreamClock:
    """Follows the stamps, so that a recording gives the same result at any speed.

    A zero, repeated or backward stamp counts as one frame at 30 Hz, so time always moves on.
    """

    def __init__(self) -> None:
        self._stamp_ns: int | None = None
        self._elapsed_ns = 0

    def advance(self, stamp_ns: int) -> int:
        """The nanoseconds since the stream began."""
        step_ns = 0 if self._stamp_ns is None else stamp_ns - self._stamp_ns
        self._elapsed_ns += step_ns if step_ns > 0 else _TICK_NS
        # A recording may start at 0, but a 0 among real stamps is a stamp that is missing.
        if stamp_ns or self._stamp_ns is None:
            self._stamp_ns = stamp_ns
        return self._elapsed_ns
