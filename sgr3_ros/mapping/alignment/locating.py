"""A key frame's way into the pose graph, and what is done once more is known."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence

from sgr3_ros.core.settings import Settings
from sgr3_ros.graph.names import counted
from sgr3_ros.mapping.alignment.estimated import place_by_factors
from sgr3_ros.mapping.alignment.frame_fitting import fit_frame, up_of
from sgr3_ros.mapping.alignment.given_poses import check_given
from sgr3_ros.mapping.alignment.joining import doubt_presumed_frame, join, set_up
from sgr3_ros.mapping.alignment.jumps import follow_jump
from sgr3_ros.mapping.alignment.loops import (
    close_loop,
    close_near_loops,
    find_loops,
    measure_again,
    solve,
)
from sgr3_ros.mapping.alignment.optimising import RECENT, is_rigid, optimise
from sgr3_ros.mapping.alignment.registering import check_lens
from sgr3_ros.mapping.alignment.scene import Scene
from sgr3_ros.mapping.alignment.survey import survey
from sgr3_ros.mapping.alignment.triangulation import estimate_depths
from sgr3_ros.mapping.association.again import associate_again
from sgr3_ros.mapping.change import note_absences_in_hindsight
from sgr3_ros.mapping.evidence import MapKeyFrame, Session, Submap
from sgr3_ros.mapping.map import Map

log = logging.getLogger(__name__)

_GROWN, _SETTLED = 1.4, 80
"""A submap's up, floor and scale are fitted again whenever it has grown by this factor, until it
has this many key frames. More would change them little, and move everything."""
_TOGETHER = 4
"""So many neighbours are grouped again at once, for little more than the cost of one."""
_PATIENCE = 8
"""After so many key frames without a pose, the log says why."""
_UNPLACED = (
    "the camera may have stood still or only turned, or the pictures may be bare, blurred or "
    "unrelated. Move it sideways past things"
)
_NO_FLOOR = (
    "camera.height is not used for the scale, since no floor was found. Tilt the camera so that it "
    "sees some. The scale is that of the furniture, to within %.0f%%."
)


class Localiser:
    def __init__(self, settings: Settings) -> None:
        self._estimates, self._height_m = settings.geometry.estimate, settings.camera.height
        self._change_after_s = settings.fusion.change_after_s
        self._said = ""

    def locate(
        self, map: Map, keyframe: MapKeyFrame, neighbours: Iterable[int]
    ) -> list[MapKeyFrame]:
        """Give it its pose, and bring the map into line with it. Gives the earlier key frames that
        have got their first pose by that."""
        session = map.sessions[keyframe.session]
        find_loops(map, keyframe, neighbours)
        is_sound = check_given(map, session) or not keyframe.is_held
        if len(map.keyframes.in_session[session.id]) % RECENT == 0:
            _check_lens(map, session)
        if not session.follows_path:
            follow_jump(map, keyframe)
        placed = self._place(map, keyframe)
        recent = map.keyframes.around(keyframe, RECENT - 1, 0)
        so_far = len(map.keyframes.in_submap[keyframe.piece])
        join(map, recent)
        placed += self._place(map, keyframe)  # its session may have been tied only now
        if not keyframe.piece:
            if self._estimates and len(recent) >= _PATIENCE and not any(k.piece for k in recent):
                self._say(f"No positions can be estimated yet: {_UNPLACED}.")
            return []
        if self._change_after_s and len(map.keyframes.in_submap[keyframe.piece]) > so_far:
            earlier = map.keyframes.of_session(session.id)[:-1]
            note_absences_in_hindsight(map, earlier, self._change_after_s)
        recent = [k for k in recent if k.piece == keyframe.piece]
        for each in recent[-RECENT // 2 :]:
            survey(map, each)
        optimise(map, recent)
        if is_sound:
            doubt_presumed_frame(map, keyframe)
            close_loop(map, keyframe)
            optimise(map, [k for k in recent if k.piece == keyframe.piece])
        return [k for k in placed if k is not keyframe]

    def refine(self, map: Map, keyframe: MapKeyFrame, improved: Sequence[MapKeyFrame]) -> None:
        """Estimate depth, once its detections are in: also for the `improved` key frames.

        That depth is too rough at first to tell things apart, so it does that when it has settled.
        """
        if not (self._estimates and keyframe.piece):
            return
        submap, size = map.submaps[keyframe.piece], len(map.keyframes.in_submap[keyframe.piece])
        if _GROWN * submap.fitted <= size <= _SETTLED:
            self._fit(map, submap, afresh=False)
        last = map.keyframes.around(keyframe, 1, 0)[:-1]
        self._lift(map, sorted({*improved, *last, keyframe}, key=lambda k: k.id))
        if len(map.keyframes.in_session[keyframe.session]) % _TOGETHER == 0:
            settled = map.keyframes.around(keyframe, RECENT + _TOGETHER - 1, 0)[:-RECENT]
            associate_again(map, [k.id for k in settled if k.depth_is_estimated])

    def conclude(self, map: Map, session: Session, *, has_ended: bool) -> None:
        """Solve all that a session has touched, with everything that is known by now."""
        check_given(map, session, at_end=has_ended)
        _check_lens(map, session)
        keyframes = map.keyframes.of_session(session.id)
        measure_again(map, keyframes)
        close_near_loops(map, keyframes)
        for keyframe in keyframes if self._estimates else ():
            if not keyframe.piece:
                self._place(map, keyframe, at_last=has_ended)
        join(map, keyframes)
        for key in sorted({keyframe.piece for keyframe in keyframes} - {0}):
            members = map.keyframes.of_submap(key)
            is_fitted = self._estimates and self._fit(map, map.submaps[key], afresh=True)
            if not is_rigid(members) and (not is_fitted or map.submaps[key].given_by):
                solve(map, members)
        if self._estimates and not all(k.is_held and k.has_depth_camera for k in keyframes):
            self._lift(map, keyframes)
            associate_again(map, [keyframe.id for keyframe in keyframes])
            self._report(map, keyframes)

    def _place(
        self, map: Map, keyframe: MapKeyFrame, *, at_last: bool = False
    ) -> list[MapKeyFrame]:
        placed = place_by_factors(map, keyframe, at_last=at_last) if self._estimates else []
        if placed and (submap := map.submaps[placed[0].piece]).up is None and not submap.given_by:
            fit_frame(map, submap, self._height_m, afresh=False)
            self._say("Positions are being estimated from the pictures.")
        return placed

    def _fit(self, map: Map, submap: Submap, *, afresh: bool) -> bool:
        """False if there is nothing to fit. A later session leaves the frame as it is."""
        keyframes = map.keyframes.of_submap(submap.id)
        is_first = all(keyframe.session == keyframes[-1].session for keyframe in keyframes)
        if submap.given_by:
            needs_up = submap.up is None or (submap.up_is_estimated and is_first)
            if not needs_up and all(keyframe.has_depth_camera for keyframe in keyframes):
                return False
            scene = Scene(map)
            if needs_up and len(keyframes) > 2 and keyframes[-1].lines is not None:
                set_up(map, submap, up_of(map, keyframes, scene))
                submap.up_is_estimated = True
            submap.floor, submap.fitted = submap.up and scene.floor(keyframes), len(keyframes)
            return True
        if not is_first:
            return False
        fit_frame(map, submap, self._height_m, afresh=afresh)
        return True

    def _lift(self, map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
        keyframes = [k for k in keyframes if k.piece and not k.has_depth_camera]
        estimate_depths(map, keyframes)
        note_absences_in_hindsight(map, keyframes, self._change_after_s)

    def _report(self, map: Map, keyframes: Sequence[MapKeyFrame]) -> None:
        placed = [k for k in keyframes if k.pose is not None and k.depth is not None]
        if not placed:
            self._say(f"No positions can be estimated: {_UNPLACED}.")
            return
        submaps = [map.submaps[key] for key in sorted({keyframe.piece for keyframe in placed})]
        share = f"{len(placed)} of {len(keyframes)} key frames"
        self._say(f"Estimated the geometry of {share}, in {counted(len(submaps), 'submap')}.")
        errors = [
            submap.scale_error for submap in submaps if submap.scale_error and submap.floor is None
        ]
        if errors and self._height_m:
            log.warning(_NO_FLOOR, 100 * max(errors))

    def _say(self, sentence: str) -> None:
        if sentence != self._said:
            log.info("%s", sentence)
        self._said = sentence


def _check_lens(map: Map, session: Session) -> None:
    if check_lens(map, session):
        associate_again(map, map.keyframes.in_session[session.id])
