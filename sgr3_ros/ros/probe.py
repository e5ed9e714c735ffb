"""Listens to the camera as the camera node would, for `sgr3 doctor`."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, NamedTuple

from sgr3_ros.core.settings import Settings
from sgr3_ros.ros.session import temporary_node
from sgr3_ros.sources.camera.messages import encoding_of

if TYPE_CHECKING:
    from sgr3_ros.core.frame import Frame
    from sgr3_ros.ros.feed import CameraFeed

_DISCOVERY_S = 2.0
_FIRST_VIEW_S = 6.0
"""The feed may hold the first view back for its depth and TF."""


class Finding(NamedTuple):
    ok: bool
    what: str
    text: str
    """What was found and, if it is not ok, the fix."""


def probe_camera(settings: Settings, seconds: float = 3.5, namespace: str = "") -> list[Finding]:
    with temporary_node("sgr3_doctor", namespace, takes_images=True) as node:
        from sgr3_ros.ros.feed import CameraFeed

        feed = CameraFeed(node, settings, lambda image, stamp_ns: True)
        time.sleep(_DISCOVERY_S)
        end_s = time.monotonic() + seconds
        feed.connect()
        while not feed.pairer.topics.image and time.monotonic() < end_s:  # a busy host is slower
            time.sleep(0.1)
            feed.connect()
        if not feed.pairer.topics.image:
            return [Finding(False, "camera topics", feed.problem())]
        frame = None
        arrivals: dict[int, float] = {}
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s + (
            _FIRST_VIEW_S if feed.newest and not (frame or feed.pairer.counts["corrupt"]) else 0
        ):
            time.sleep(0.1)
            feed.connect()
            frame = feed.poll(decode=True) or frame
            if feed.newest:
                arrivals.setdefault(feed.counts["received"], time.monotonic())
        topics = Finding(True, "camera topics", feed.pairer.topics.describe())
        return [topics, *_findings(feed, frame, arrivals)]


def _findings(feed: CameraFeed, frame: Frame | None, arrivals: dict[int, float]) -> list[Finding]:
    """`arrivals` tells when each count of images was reached."""
    if not arrivals:
        silence = feed.problem() or f"No image arrived on {feed.pairer.topics.image}."
        return [Finding(False, "camera images", silence)]
    encoding = encoding_of(feed.newest)
    if frame is None:
        fix = "Have the camera publish rgb8, bgr8, mono8, Bayer, YUYV, UYVY, NV12 or JPEG."
        return [Finding(False, "camera images", f"The {encoding!r} images do not decode. {fix}")]
    first, last = min(arrivals), max(arrivals)
    rate_hz = (last - first) / max(arrivals[last] - arrivals[first], 0.1)
    height, width = frame.image.shape[:2]
    qos = "reliable" if feed.is_reliable else "best effort"
    # Colour alone is a fine set-up. Depth that goes unused or unplaced is not as meant.
    as_meant = not feed.pairer.topics.depth or feed.pairer.is_complete
    return [
        Finding(True, "camera images", f"{width}×{height}, {encoding}, {rate_hz:.1f} Hz, {qos}."),
        Finding(as_meant, "depth and TF", feed.pairer.status),
    ]
