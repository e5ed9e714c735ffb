"""The key frames, by session, by submap, by likeness and by the links between them."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict

from sgr3_ros.core.frame import FrameKey, Pose
from sgr3_ros.mapping.evidence import Covisibility, MapKeyFrame, Perception
from sgr3_ros.mapping.likeness_index import LikenessIndex
from sgr3_ros.mapping.store.database import Store
from sgr3_ros.mapping.store.table import Table


class KeyFrameGraph(Table[MapKeyFrame]):
    def __init__(self, store: Store) -> None:
        super().__init__(store, "view", MapKeyFrame)
        self.alike = LikenessIndex()
        self.by_key: dict[FrameKey, int] = {}
        self.in_session: defaultdict[int, list[int]] = defaultdict(list)
        """Oldest first."""
        self.in_submap: defaultdict[int, set[int]] = defaultdict(set)
        self.linked: defaultdict[int, set[int]] = defaultdict(set)
        """Both ways."""
        self.awaiting: set[int] = set()
        self.unobserved: set[int] = set()
        for keyframe in self.values():
            self._index(keyframe)

    def add(self, keyframe: MapKeyFrame) -> None:
        self.put(keyframe.id, keyframe)
        self._index(keyframe)

    def remove(self, keyframe: MapKeyFrame) -> None:
        for other in [self[key] for key in self.linked[keyframe.id]]:
            self.unlink(*sorted((keyframe, other), key=lambda k: -k.id))
        self.drop(keyframe.id)
        self.alike.remove(keyframe.id)
        del self.by_key[FrameKey(keyframe.run, keyframe.seq)], self.linked[keyframe.id]
        self.awaiting.discard(keyframe.id)
        self.unobserved.discard(keyframe.id)
        self.in_session[keyframe.session].remove(keyframe.id)
        self.in_submap[keyframe.piece].discard(keyframe.id)

    def link(self, keyframe: MapKeyFrame, earlier: int, link: Covisibility) -> None:
        keyframe.links = {**keyframe.links, earlier: link}
        self.linked[keyframe.id].add(earlier)
        self.linked[earlier].add(keyframe.id)

    def unlink(self, keyframe: MapKeyFrame, earlier: MapKeyFrame) -> None:
        keyframe.links = {key: link for key, link in keyframe.links.items() if key != earlier.id}
        self.linked[keyframe.id].discard(earlier.id)
        self.linked[earlier.id].discard(keyframe.id)

    def set_pose(self, keyframe: MapKeyFrame, submap: int, pose: Pose | None) -> None:
        """For `Space.place`, which also moves what the key frame shows."""
        self.in_submap[keyframe.piece].discard(keyframe.id)
        keyframe.piece, keyframe.pose = submap, pose
        self.in_submap[submap].add(keyframe.id)

    def hand_over(self, keyframe: MapKeyFrame, session: int) -> None:
        self.in_session[keyframe.session].remove(keyframe.id)
        keyframe.session = session
        insort(self.in_session[session], keyframe.id)

    def set_perception(self, keyframe: MapKeyFrame, perception: Perception) -> None:
        keyframe.perception = perception
        (self.unobserved.add if perception == "awaited" else self.unobserved.discard)(keyframe.id)

    def stop_awaiting(self, keyframe: MapKeyFrame) -> None:
        keyframe.awaits_geometry = False
        self.awaiting.discard(keyframe.id)

    def of_session(self, session: int) -> list[MapKeyFrame]:
        return [self[key] for key in self.in_session[session]]

    def of_submap(self, submap: int) -> list[MapKeyFrame]:
        return [self[key] for key in sorted(self.in_submap[submap])]

    def before(self, keyframe: MapKeyFrame) -> MapKeyFrame | None:
        """The one that its session took before it."""
        return next(iter(self.around(keyframe, 1, 0)[:-1]), None)

    def around(self, keyframe: MapKeyFrame, before: int, after: int) -> list[MapKeyFrame]:
        """It and so many neighbours in its session, oldest first."""
        keys = self.in_session[keyframe.session]
        place = bisect_left(keys, keyframe.id)
        return [self[key] for key in keys[max(place - before, 0) : place + after + 1]]

    def _index(self, keyframe: MapKeyFrame) -> None:
        self.alike.add(keyframe.id, keyframe.summary)
        self.by_key[FrameKey(keyframe.run, keyframe.seq)] = keyframe.id
        insort(self.in_session[keyframe.session], keyframe.id)
        self.in_submap[keyframe.piece].add(keyframe.id)
        if keyframe.awaits_geometry:
            self.awaiting.add(keyframe.id)
        if keyframe.perception == "awaited":
            self.unobserved.add(keyframe.id)
        for earlier in keyframe.links:
            self.linked[keyframe.id].add(earlier)
            self.linked[earlier].add(keyframe.id)
