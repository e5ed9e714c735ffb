"""Structure from motion with pycolmap, in a process of its own, which native code may crash.

It reads a `Picture` or the word "solve" from each line of its input, and answers each "solve" with
a line of models, the largest first. Its argument is a scratch folder.
"""

from __future__ import annotations

import heapq
import os
import shutil
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pycolmap
from numpy.typing import NDArray

from sgr3_ros.core.frame import Floats, Intrinsics
from sgr3_ros.core.vectors import unit
from sgr3_ros.localisation.features import find_features, find_lines, match_features, read_grey
from sgr3_ros.localisation.reconstruction import MODELS, PICTURE, SOLVE, Model, Picture, Shot

_SEQUENTIAL = (1, 2, 3, 5)
"""Each picture is matched with those this many before it."""
_A_LOOP, _AROUND_LOOPS = 20, 4
"""Pictures this many apart close a loop. One such pair is too weak to hold the scale over a turn on
the spot, so each picture is also tried with this many that lie beside a pair that fitted."""
_MIN_INLIERS = 15
"""To verify a pair, and to place a picture. COLMAP's 30 loses blurred frames and bare walls."""
_EPIPOLAR_PX, _MIN_SHARE = 2.0, 0.25
"""A pair needs this share of its matches this near their epipolar lines."""
_USUAL_FOCAL = 0.85
"""Times the longer side: 61° across, between a phone's and a webcam's."""
_FOCALS = (0.3, 2.5)
"""From 118° to 23° across. A reconstruction that needs another lens has gone wrong."""
_MIN_PICTURES = 5
_START_INLIERS, _START_DEGREES = 60, 8.0
"""For the first pair. Frames of a video seldom reach COLMAP's 100 matches at 16°."""
_MIN_PARALLAX_DEGREES = 2.0
"""The median over a model's points. With less, depth is a guess."""


@dataclass
class _View:
    keyframe: int
    camera: Any
    points: Floats
    descriptors: Floats
    lines: list[tuple[float, float, float, float]]


class Reconstructor:
    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / "colmap.db"
        self._database = pycolmap.Database.open(self._path)
        self._cameras: dict[tuple[float, ...], Any] = {}
        self._views: dict[int, _View] = {}
        self._of_keyframe: dict[int, int] = {}
        self._inliers: defaultdict[int, dict[int, int]] = defaultdict(dict)
        """By picture, for each earlier one that it was tried with."""
        self._widened: Counter[int] = Counter()

    def add(self, picture: Picture) -> None:
        if (grey := read_grey(picture.file)) is None:
            return
        camera = self._camera(grey.shape[1], grey.shape[0], picture.intrinsics)
        number = len(self._views) + 1
        lines = find_lines(grey) if picture.keyframe else []
        view = self._views[number] = _View(picture.keyframe, camera, *find_features(grey), lines)
        image = pycolmap.Image(name=str(number), camera_id=camera.camera_id, image_id=number)
        self._database.write_image(image, use_image_id=True)
        frame = pycolmap.Frame(rig_id=camera.camera_id)
        frame.add_data_id(image.data_id)
        self._database.write_frame(frame)
        self._database.write_keypoints(number, view.points)
        partners = {self._of_keyframe.get(key, 0) for key in picture.partners}
        for other in sorted(
            ({number - step for step in _SEQUENTIAL} | partners) & self._views.keys()
        ):
            self._verify(other, number)
        self._widen_loops(number)
        if picture.keyframe:
            self._of_keyframe[picture.keyframe] = number

    def solve(self) -> list[Model]:
        """The largest model of the last call is continued."""
        options = pycolmap.IncrementalPipelineOptions(
            num_threads=1,
            random_seed=0,
            extract_colors=False,
            min_model_size=_MIN_PICTURES,
            init_num_trials=30,
            structure_less_registration_fallback=False,
            constant_cameras={
                c.camera_id for c in self._cameras.values() if c.has_prior_focal_length
            },
            # Few refinements: they take most of the time, and move the path by millimetres.
            ba_global_frames_ratio=1.5,
            ba_global_points_ratio=1.5,
            ba_global_max_refinements=1,
            ba_global_max_num_iterations=20,
            ba_global_function_tolerance=1e-4,
            ba_local_max_refinements=1,
            ba_local_max_num_iterations=6,
            ba_local_function_tolerance=1e-3,
            mapper={
                "init_min_num_inliers": _START_INLIERS,
                "init_min_tri_angle": _START_DEGREES,
                "abs_pose_min_num_inliers": _MIN_INLIERS,
                "init_max_forward_motion": 1.0,  # which is how a robot drives
            },
            triangulation={"ignore_two_view_tracks": False},
        )
        last, output = self._folder / "last", self._folder / "models"
        shutil.rmtree(output, ignore_errors=True)
        found = pycolmap.incremental_mapping(
            self._path, self._folder, output, options, last if last.exists() else ""
        )
        sound = sorted(filter(_is_sound, found.values()), key=lambda r: -r.num_reg_images())
        shutil.rmtree(last, ignore_errors=True)
        if sound:
            last.mkdir()
            sound[0].write(last)
        return list(map(self._model, sound))

    def _camera(self, width: int, height: int, given: Intrinsics | None) -> Any:
        model, values = "SIMPLE_PINHOLE", [_USUAL_FOCAL * max(width, height), width / 2, height / 2]
        if given:  # COLMAP's pixel centres lie at halves
            k = given.resized(width, height)
            model, values = "PINHOLE", [k.fx, k.fy, k.cx + 0.5, k.cy + 0.5]
        if (key := (width, height, *map(round, values))) not in self._cameras:
            camera = pycolmap.Camera(model=model, width=width, height=height, params=values)
            camera.has_prior_focal_length = given is not None
            camera.camera_id = self._database.write_camera(camera)
            rig = pycolmap.Rig()
            rig.add_ref_sensor(camera.sensor_id)
            self._database.write_rig(rig)
            self._cameras[key] = camera
        return self._cameras[key]

    def _widen_loops(self, number: int) -> None:
        """Outward from the strongest pairs of this picture and the one before."""
        queue = [
            (-count, first, second)
            for second in (number - 1, number)
            for first, count in self._inliers[second].items()
            if count and second - first >= _A_LOOP
        ]
        heapq.heapify(queue)
        while queue:
            _, a, b = heapq.heappop(queue)
            for first, second in ((a, b + 1), (a + 1, b), (a - 1, b), (a, b - 1)):
                is_open = (
                    first not in self._inliers[second] and self._widened[second] < _AROUND_LOOPS
                )
                if is_open and 0 < first <= second - _A_LOOP and second <= number:
                    self._widened[second] += 1
                    self._verify(first, second)
                    if count := self._inliers[second][first]:
                        heapq.heappush(queue, (-count, first, second))

    def _verify(self, first: int, second: int) -> None:
        a, b = self._views[first], self._views[second]
        self._inliers[second][first] = 0
        matches = match_features(a.descriptors, b.descriptors)
        if len(matches) < _MIN_INLIERS:
            return
        # A tenth of the time of COLMAP's own check, which also fits E and a homography.
        ours, theirs = a.points[matches[:, 0]], b.points[matches[:, 1]]
        _, fitting = cv2.findFundamentalMat(ours, theirs, cv2.USAC_FAST, _EPIPOLAR_PX, 0.999, 1000)
        if fitting is not None and fitting.sum() >= max(_MIN_INLIERS, _MIN_SHARE * len(matches)):
            geometry = pycolmap.TwoViewGeometry(
                config=pycolmap.TwoViewGeometryConfiguration.UNCALIBRATED,
                inlier_matches=matches[fitting.ravel() > 0],
            )
            self._database.write_two_view_geometry(first, second, geometry)
            self._inliers[second][first] = int(fitting.sum())

    def _model(self, reconstruction: Any) -> Model:
        model, ties, last = {}, _ties(reconstruction), 0
        for number in sorted(reconstruction.reg_image_ids()):
            if not (view := self._views[number]).keyframe:
                continue
            image = reconstruction.images[number]
            camera, from_world = (
                image.camera,
                np.vstack([image.cam_from_world().matrix(), [0, 0, 0, 1]]),
            )
            seen = image.get_observation_points2D()
            world = np.reshape([reconstruction.points3D[p.point3D_id].xyz for p in seen], (-1, 3))
            xy = np.reshape([p.xy for p in seen], (-1, 2)) / (camera.width, camera.height)
            (fx, _, cx), (_, fy, cy), _ = camera.calibration_matrix().tolist()
            model[view.keyframe] = Shot(
                pose=np.linalg.inv(from_world).tolist(),
                intrinsics=Intrinsics(fx, fy, cx - 0.5, cy - 0.5, camera.width, camera.height),
                points=list(
                    map(
                        tuple,
                        np.c_[xy, world @ from_world[2, :3] + from_world[2, 3]].round(5).tolist(),
                    )
                ),
                lines=view.lines,
                ties=int(ties[last : number + 1].min()),
            )
            last = number
        return model


def _ties(reconstruction: Any) -> NDArray[np.int_]:
    """By picture: the points that have parallax both up to it and from it on."""
    numbers = reconstruction.reg_image_ids()
    centres = {number: reconstruction.images[number].projection_center() for number in numbers}
    ties, least = np.zeros(max(numbers) + 1, int), np.cos(np.radians(_MIN_PARALLAX_DEGREES))
    for point in reconstruction.points3D.values():
        if len(seen := sorted({element.image_id for element in point.track.elements})) > 2:
            rays = unit(np.array([centres[number] for number in seen]) - point.xyz)
            after, before = (np.flatnonzero(rays @ rays[end] < least) for end in (0, -1))
            if len(after) and len(before):
                ties[seen[after[0]] : seen[before[-1]] + 1] += 1
    return ties


def _is_sound(reconstruction: Any) -> bool:
    focals = [
        c.mean_focal_length() / max(c.width, c.height) for c in reconstruction.cameras.values()
    ]
    if reconstruction.num_reg_images() < _MIN_PICTURES or not reconstruction.num_points3D():
        return False
    centres = {
        n: reconstruction.images[n].projection_center() for n in reconstruction.reg_image_ids()
    }
    cosines = []
    for point in list(reconstruction.points3D.values())[
        :: reconstruction.num_points3D() // 500 + 1
    ]:
        rays = np.array([centres[element.image_id] for element in point.track.elements]) - point.xyz
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        cosines.append((rays @ rays.T).min())
    has_parallax = np.median(cosines) < np.cos(np.radians(_MIN_PARALLAX_DEGREES))
    return bool(has_parallax and _FOCALS[0] < min(focals) <= max(focals) < _FOCALS[1])


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever native code prints
    cv2.setNumThreads(1)
    pycolmap.logging.minloglevel = 3
    pycolmap.logging.logtostderr = True
    reconstructor = Reconstructor(Path(sys.argv[1]))
    try:
        for line in sys.stdin:
            if line.strip() == SOLVE:
                answers.write(MODELS.dump_json(reconstructor.solve()) + b"\n")
                answers.flush()
            else:
                reconstructor.add(PICTURE.validate_json(line))
    finally:  # a mapper that was killed cannot
        shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()
