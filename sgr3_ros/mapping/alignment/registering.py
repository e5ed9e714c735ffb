"""Given depth that does not fit its picture is mended or set aside, key frame by key frame."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sgr3_ros.core.frame import Floats, Image
from sgr3_ros.core.geometry import Points
from sgr3_ros.mapping.evidence import MapKeyFrame, Session
from sgr3_ros.mapping.lifting import evenly
from sgr3_ros.mapping.map import Map
from sgr3_ros.mapping.volume import View
from sgr3_ros.slam.registration import Fit, Registration

log = logging.getLogger(__name__)

_SURE, _GAIN = 0.2, 0.13
"""A mend needs this fit, and so much more than the depth has without it. On the blurred lounge,
chance gave no key frame both."""
_RECENT, _FEW = 8, 3
_TELLING, _POOR = 0.25, 0.3
"""Where key frames usually fit so well, one with under this share of that shows something else."""
_PAIRS, _POINTS, _CLOSE_M = 12, 1000, 0.02


class Registered(NamedTuple):
    depth_m: Floats | None
    registration: Registration | None = None
    fit: float | None = None


def register(map: Map, session: Session, image: Image, depth_m: Floats) -> Registered:
    recent = [map.keyframes[key] for key in map.keyframes.in_session[session.id][-_RECENT:]]
    mends = [keyframe.registration for keyframe in recent if keyframe.registration]
    fit, usual = Fit(image, depth_m), mends[-1] if 2 * len(mends) > len(recent) else None
    if not fit.can_tell:
        return Registered(usual.applied(depth_m) if usual else depth_m, usual)
    options = [(fit.near(Registration()), None), *((fit.near(mend), mend) for mend in mends[-1:])]
    score, mend = max(options, key=lambda option: option[0])
    fitting = [k for k in recent if not k.registration and (k.depth_fit or 0) >= _SURE]
    best = fit.best(is_one_lens=len(fitting) >= max(_FEW, len(mends)))
    if best[0] >= max(_SURE, score if mend else score + _GAIN):
        score, mend = best
    known = [keyframe.depth_fit for keyframe in recent if keyframe.depth_fit is not None]
    if len(known) >= _FEW and _TELLING <= np.median(known) > score / _POOR:
        _say(session, "it shows something else, so it is set aside")
        return Registered(None)
    if mend:
        _say(session, f"{mend}, so it is laid on its picture anew")
    return Registered(mend.applied(depth_m) if mend else depth_m, mend, round(score, 2))


def _say(session: Session, cause: str) -> None:
    if not session.has_misfit_depth:
        log.warning(
            "Some depth of %s does not fit its picture: %s. Check that depth is registered to "
            "colour, and that its calibration and stamps are right.",
            session.source,
            cause,
        )
        session.has_misfit_depth = True


def check_lens(map: Map, session: Session) -> bool:
    """If depth and colour have different lenses, the calibration may be of either. The right choice
    makes views at their given poses agree. True if the key frames' lenses have been changed."""
    own = map.keyframes.of_session(session.id) if session.has_misfit_depth else []
    mended = [k for k in own if k.registration and k.registration.is_zoomed and k.is_held]
    if session.lens_is_of_depth is not None or len(mended) < max(_FEW, len(own) / 2):
        return False
    session.lens_is_of_depth = _agreement(map, mended, of_depth=True) > _agreement(map, mended)
    for keyframe in own if session.lens_is_of_depth else ():
        if keyframe.registration and keyframe.intrinsics:
            keyframe.intrinsics = keyframe.registration.lens(keyframe.intrinsics)
            map.space.lift(keyframe)
    return session.lens_is_of_depth


def _agreement(map: Map, keyframes: Sequence[MapKeyFrame], *, of_depth: bool = False) -> float:
    views: list[View] = []
    for keyframe in keyframes[: _PAIRS + 1]:
        if keyframe.registration and (view := map.volume.view(keyframe)):
            lens = keyframe.registration.lens(view.camera) if of_depth else view.camera
            views.append(view._replace(camera=lens))
    gaps_m: list[Points] = [np.empty(0)]
    for ours, theirs in pairwise(views):
        cells = evenly(np.flatnonzero(np.isfinite(ours.image.depth_m)), _POINTS)
        gaps_m.append(theirs.look(ours.points(cells)[0]).past_m)
    gaps = np.concatenate(gaps_m) / _CLOSE_M
    return float(np.nansum(np.exp(-(gaps**2))) / max(np.isfinite(gaps).sum(), 1))
