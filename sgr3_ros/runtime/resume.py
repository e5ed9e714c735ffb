"""Where to go on with a recording."""

from __future__ import annotations

import hashlib
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sgr3_ros.core.settings import Settings


class Resume(NamedTuple):
    """How far the map has got with a recording."""

    recording: str
    session: str
    """For its frames' `session`."""
    after: int = -1
    """The index of the last frame that need not be read again."""
    finished: bool = False
    missing: str = ""
    """Once it has been read to its end: what of it could not be mapped, and why."""


def digest_of(settings: Settings, rgb_only: bool) -> str:
    """Of all that can change what a recording's session holds."""
    own = {key: value for key, value in settings.flat().items() if not key.startswith("nodes.")}
    return hashlib.sha256(repr((own, rgb_only)).encode()).hexdigest()[:16]
