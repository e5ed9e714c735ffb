"""What is put off while frames keep coming: some views' detections, then names, depth and masks."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import FrameKey
from sgr3_ros.core.settings import Settings
from sgr3_ros.mapping.alignment.locating import Localiser
from sgr3_ros.mapping.alignment.upgrade import upgrade
from sgr3_ros.mapping.evidence import MapKeyFrame, Session
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.pruning import prune
from sgr3_ros.mapping.revision import revise
from sgr3_ros.mapping.saved import savepoints
from sgr3_ros.pipeline import Method
from sgr3_ros.runtime.delivery.attempts import SET_ASIDE_AFTER, Attempts

log = logging.getLogger(__name__)

_PARTNERS_TO_COME = 3
"""The latest key frames wait for their dense depth, until there are views from both sides."""


class Chores:
    """The caller sees to transactions."""

    def __init__(
        self,
        settings: Settings,
        method: Callable[[], Method],
        read_image: Callable[[MapKeyFrame], bytes],
        attempts: Attempts,
    ) -> None:
        self._settings, self._method, self._read_image = settings, method, read_image
        self._attempts = attempts
        self._unnamed: set[int] = set()
        self._unrefined: list[int] = []
        self._concluded: object = None
        self.failed: dict[int, str] = {}
        """The waiting key frames that this run has given up on, and why."""

    def note(self, map: Map, keyframes: Iterable[int]) -> None:
        """These have just been mapped, live."""
        for key in keyframes:
            if key in map.keyframes and map.keyframes[key].perception == "done":
                self._unnamed |= map.tracks_in([key])
                self._unrefined.append(key)

    def next_view(self, map: Map, session: int) -> MapKeyFrame | None:
        """Of its key frames that wait to be observed, the one that adds most."""
        waiting = (map.keyframes[key] for key in sorted(map.keyframes.unobserved - {*self.failed}))
        own = (keyframe for keyframe in waiting if keyframe.session == session)
        return max(own, key=lambda keyframe: keyframe.novelty, default=None)

    def observe(self, map: Map, keyframe: MapKeyFrame) -> None:
        """One that keeps failing, or ending the process, is left to the next run."""
        key = FrameKey(keyframe.run, keyframe.seq)
        if self._attempts.failures([key]) >= SET_ASIDE_AFTER:
            self._attempts.clear(key)
            self.failed[keyframe.id] = "it fails or ends the process"
            log.error("Key frame %d is left until the next run, since it keeps failing.", key.seq)
            return
        try:
            with self._attempts.at([key]):
                savepoints.open_for_session(map, map.sessions[keyframe.session].key)
                self._method().observe_waiting(map, keyframe)
        except (Sgr3Error, KeyboardInterrupt):
            self._attempts.clear(key)
            raise
        self.note(map, [keyframe.id])

    @property
    def has_looks(self) -> bool:
        return bool(self._unnamed or self._unrefined[:-_PARTNERS_TO_COME])

    def look_once(self, map: Map) -> bool:
        """It takes up to a second, for which a new key frame may wait. True if it changed much."""
        if self._unnamed:
            self._unnamed.remove(key := min(self._unnamed))
            return self._method().name(map, [key])
        self._method().look_closer(map, map.keyframes.keys() & {self._unrefined.pop(0)})
        return True

    def name_now(self, map: Map) -> None:
        self._method().name(map, self._unnamed)
        self._unnamed, self._unrefined = set(), []

    def look_at_all(self, map: Map) -> None:
        own = map.keyframes.in_session[map.current_session]
        self._method().look_closer(map, own)
        self._method().name(map, {*map.objects, *map.tracks_in(own)})
        self._unnamed, self._unrefined = set(), []

    def conclude(self, map: Map, session: Session, *, has_ended: bool) -> None:
        """Solve its poses with all that is known by now, unless nothing has come since the last."""
        state = session.key, session.progress, has_ended
        if map.header.checked and not session.finished and state != self._concluded:
            savepoints.open_for_session(map, session.key)
            upgrade(map, self._settings, self._read_image)
            Localiser(self._settings).conclude(map, session, has_ended=has_ended)
            prune(map, self._settings.fusion.max_sightings, set(map.header.latest_keyframes))
            revise(map)
            self._concluded = state
