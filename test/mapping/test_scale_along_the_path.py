"""A tracker whose unit shrinks halfway, in a hall whose walls are hung with monitors."""

from dataclasses import replace

import numpy as np
import pytest
from support import hall
from support.world import world_settings

from sgr3_ros.core.geometry import project, transform
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.runtime.offline import map_recording
from sgr3_ros.slam.drift import LOST_SCALE, in_world
from sgr3_ros.slam.tracker import Tracker

pytestmark = pytest.mark.slow
POSES = [
    hall.pose(x, 0.2 * np.sin(2 * x), 90, 1.2 + 0.1 * np.sin(5 * x), 4 * np.cos(6 * x))
    for x in np.linspace(-1.8, 1.8, 32)
]
HALFWAY, SHRUNK = 15, 0.25


class Monitors:
    def observe(self, window, known):
        found = []
        for x in np.arange(-2, 2.1, 0.8):
            corners, boxes = np.array([[x - 0.275, 2, 1.4], [x + 0.275, 2, 1.05]]), {}
            for place, keyframe in enumerate(window.keyframes):
                xy = project(hall.CAMERA, transform(np.linalg.inv(POSES[keyframe.index]), corners))
                if ((xy > 0.05) & (xy < 0.95)).all():
                    boxes[place] = tuple(xy.ravel().tolist())
            found += [ObservedObject(label="monitor", boxes=boxes)] * bool(boxes)
        return Observation(objects=tuple(found))


def mapped(folder, monkeypatch, sigma):
    """`sigma` is what the tracker admits to."""
    tell, pivot = Tracker._tracked, {}

    def shrunk(tracker, key, *more):
        record = tell(tracker, key, *more)
        if key.seq <= HALFWAY:
            pivot.update({key.seq: record})
            return record
        at, pose = pivot[HALFWAY], record.pose.copy()
        pose[:3, 3] = at.pose[:3, 3] + SHRUNK * (pose - at.pose)[:3, 3]
        drift = record.drift + in_world(np.diag([0] * 6 + [sigma**2]), at.pose)
        return replace(record, pose=pose, drift=drift, usual_depth=SHRUNK * record.usual_depth)

    monkeypatch.setattr(Tracker, "_tracked", shrunk)
    monkeypatch.setattr("sgr3_ros.mapping.alignment.loops.by_features", lambda *_: None)
    settings = world_settings(geometry__estimate=True, keyframes__threshold=1)
    graph = map_recording(hall.film(POSES, lens=True), settings, folder, Monitors())
    posed = [keyframe for keyframe in graph.keyframes.values() if keyframe.pose]
    path = [k.pose.position for k in posed], [POSES[k.index][:3, 3] for k in posed]
    return graph, len(posed), *hall.path_error(*path)


def test_a_lost_scale_is_found_again_by_the_sizes_of_things(tmp_path, monkeypatch):
    graph, posed, error_m, scale = mapped(tmp_path, monkeypatch, 3 * LOST_SCALE)
    assert posed == len(POSES) and error_m < 0.06
    assert abs(np.log(scale)) < graph.geometry.scale_error < 0.4


def test_a_part_that_cannot_be_mended_gives_no_positions(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("sgr3_ros.mapping.alignment.frame_fitting.close_all", lambda *_: False)
    graph, posed, error_m, scale = mapped(tmp_path, monkeypatch, 0)
    assert posed == len(POSES) // 2 and error_m < 0.02
    assert abs(np.log(scale)) < graph.geometry.scale_error
    assert "16 of 32 key frames give no positions" in caplog.text
