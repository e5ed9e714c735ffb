"""Where to go on with a recording."""

from typing import NamedTuple


class Resume(NamedTuple):
    """How far the map has got with a recording."""

    recording: str
    session: str
    """For its frames' `session`."""
    after: int = -1
    """The index of the last frame that need not be read again."""
    finished: bool = False
