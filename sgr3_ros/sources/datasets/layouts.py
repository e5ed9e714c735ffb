"""Where each kind of folder keeps the parts of a recording. `folders` reads them all.

The first layout whose marks are all there is taken. `tree.Tree` explains the patterns.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.sources.datasets import arkit, colmap, exports
from sgr3_ros.sources.datasets.parsers import (
    Counts,
    Picture,
    ScanInfo,
    as_picture,
    pose_lines,
    read_confidence,
    read_depth,
    read_lens,
    read_pose,
    read_up,
    timed_files,
    timed_poses,
)
from sgr3_ros.sources.datasets.stored_files import File
from sgr3_ros.sources.datasets.streams import (
    Find,
    Stream,
    constant,
    each,
    first,
    nothing,
    one,
    table,
)
from sgr3_ros.sources.datasets.tree import Tree
from sgr3_ros.sources.geometry import Z_UP, Direction
from sgr3_ros.sources.lens import Lens


@dataclass(frozen=True)
class Layout:
    name: str
    marks: tuple[str, ...]
    colour: Find[Picture]
    depth: Find[Counts] = nothing
    confidence: Find[Counts] = nothing
    """Depth is dropped where this is 0."""
    lens: Find[Lens] = nothing
    depth_lens: Find[Lens] = nothing
    """Where depth has a view of its own."""
    poses: Find[Pose | None] = nothing
    times: Find[int] = nothing
    """Where neither names nor a list of the pictures give them."""
    depth_unit: Find[float] = nothing
    """Metres for each count, where it is not millimetres, or metres in floats."""
    usual_lens: Intrinsics | None = None
    """The camera of the data set, for pictures of its shape that come without a calibration."""
    convention: str = ""
    """Of the poses, as in `camera.pose_convention`. Empty where tools differ."""
    up: Direction | None = None
    is_metric: bool = True
    rotation: int = 0
    listed_frames: Find[int] = nothing
    is_meant: Callable[[Tree], bool] = lambda tree: True
    """Where files alone do not tell."""


def _unit(unit_m: float) -> Find[float]:
    return lambda _: constant(unit_m)


def _numbered_poses(tree: Tree, file: File) -> Stream[Pose | None]:
    """Line N is frame N's, also where only some of the frames were kept."""
    lines = pose_lines(tree, file)
    return replace(lines, keys=[str(number) for number in range(lines.count)])


def _lies_on_its_side(tree: Tree) -> bool:
    """ScanNet's export has the same files as 3RScan, but upright frames."""
    info = one("_info.txt", ScanInfo)(tree)
    assert info
    colour, depth = (info.read(0).image_size(camera) for camera in ("color", "depth"))
    is_sequence = "sequence" in str(tree).lower().replace(".zip", "").split("/")[-2:]
    return (colour, depth) == ((960, 540), (224, 172)) or (is_sequence and colour != (1296, 968))


_Y_UP: Direction = (0.0, 1.0, 0.0)
GRAVITY = one("gravity-direction.txt", read_up)
# One file may serve all of a scene's sequences.
_MATRIX = one(
    "{camera-intrinsics.txt,k.txt,intrinsics.txt,calibration.txt,../camera-intrinsics.txt}",
    read_lens,
)
_POSE_LIST = table("{poses,traj,trajectory,groundtruth}.txt", pose_lines)
_DEPTH_FOLDER = each("{depth,depths,depth_images}/*.{png,pgm,tif,tiff,npy,exr}", read_depth)
_COLOUR_FOLDER = "{color,colour,images,rgb}/*.PIC"
_MODEL = "{sparse/0/,sparse/,colmap/sparse/0/,dslr_calibration_undistorted/,dslr_calibration_jpg/,}"

# Exact names: other tools leave `.align.pose.txt` and `.rendered.color.jpg` in the same folder.
_SEVEN_SCENES = Layout(
    "numbered RGB-D frames",
    marks=("frame-#.color.PIC",),
    colour=each("frame-#.color.PIC", as_picture),
    depth=each("frame-#.depth.{png,pgm}", read_depth),
    lens=_MATRIX,
    poses=each("frame-#.pose.txt", read_pose),
)
_SCAN = replace(
    _SEVEN_SCENES,
    marks=("_info.txt",),
    lens=one("_info.txt", lambda file: ScanInfo(file).lens("color")),
    depth_unit=one("_info.txt", lambda file: 1 / ScanInfo(file).size("m_depthShift", 1000)),
    listed_frames=one("_info.txt", lambda file: ScanInfo(file).size("m_frames.size", 1)),
    convention="opencv",
    up=Z_UP,
)
_FOLDERS = Layout(
    "RGB-D folders",
    marks=(
        _COLOUR_FOLDER,
        "{depth/*,depths/*,depth_images/*,pose/*,poses/*,poses.txt,traj.txt,k.txt}",
    ),
    colour=each(_COLOUR_FOLDER, as_picture),
    depth=_DEPTH_FOLDER,
    lens=_MATRIX,
    poses=first(_POSE_LIST, each("{pose,poses}/*.txt", read_pose)),
)
_TUM = Layout(
    "TUM RGB-D",
    marks=("rgb.txt",),
    colour=table("rgb.txt", timed_files(as_picture)),
    depth=table("depth.txt", timed_files(read_depth)),
    lens=_MATRIX,
    poses=table("groundtruth.txt", timed_poses),
    depth_unit=_unit(1 / 5000),
    usual_lens=Intrinsics(525.0, 525.0, 319.5, 239.5, 640, 480),
    convention="opencv",
    up=Z_UP,
)


def _arkit_scenes(folder: str) -> Layout:
    colour = arkit.timed(f"{folder}/*.png", as_picture)
    return Layout(
        "ARKitScenes",
        marks=(f"{folder}/*.png", f"{{{folder}_intrinsics/*.pincam,lowres_wide.traj}}"),
        colour=colour,
        depth=arkit.timed("lowres_depth/*.png", read_depth),
        confidence=arkit.timed("confidence/*.png", read_confidence),
        lens=first(
            arkit.timed(f"{folder}_intrinsics/*.pincam", arkit.pincam),
            arkit.timed("lowres_wide_intrinsics/*.pincam", arkit.pincam),
        ),
        poses=table("lowres_wide.traj", arkit.trajectory(colour)),
        convention="opencv",
        up=Z_UP,
    )


LAYOUTS = (
    replace(_SCAN, name="3RScan", rotation=90, is_meant=_lies_on_its_side),
    replace(
        _SCAN,
        name="ScanNet export",
        depth_lens=one("_info.txt", lambda file: ScanInfo(file).lens("depth")),
    ),
    replace(
        _FOLDERS,
        name="ScanNet export",
        marks=(_COLOUR_FOLDER, "intrinsic/intrinsic_color.txt"),
        lens=one("intrinsic/intrinsic_color.txt", read_lens),
        depth_lens=one("intrinsic/intrinsic_depth.txt", read_lens),
        convention="opencv",
        up=Z_UP,
    ),
    replace(_TUM, name="ETH3D", marks=("rgb.txt", "calibration.txt")),
    _TUM,
    Layout(
        "Replica",
        marks=("{results/,}frame#.PIC", "{,../}traj.txt"),
        colour=each("{results/,}frame#.PIC", as_picture),
        depth=each("{results/,}depth#.png", read_depth),
        lens=first(one("{,../,../../}cam_params.json", exports.replica_lens), _MATRIX),
        poses=table("{,../}traj.txt", _numbered_poses),
        depth_unit=first(
            one("{,../,../../}cam_params.json", exports.replica_unit), _unit(1 / 6553.5)
        ),
        usual_lens=Intrinsics(600.0, 600.0, 599.5, 339.5, 1200, 680),
        convention="opencv",
        up=Z_UP,
    ),
    Layout(
        "Polycam",
        marks=(
            "{keyframes/,}{corrected_,}cameras/*.json",
            "{keyframes/,}{corrected_,}images/*.PIC",
        ),
        colour=each("{keyframes/,}{corrected_,}images/*.PIC", as_picture),
        depth=each("{keyframes/,}depth/*.png", read_depth),
        confidence=each("{keyframes/,}confidence/*.png", read_confidence),
        lens=each("{keyframes/,}{corrected_,}cameras/*.json", exports.polycam_lens),
        poses=each("{keyframes/,}{corrected_,}cameras/*.json", exports.polycam_pose),
        times=each("{keyframes/,}{corrected_,}images/#.PIC", exports.polycam_time),
        convention="opengl",
        up=_Y_UP,
    ),
    Layout(
        "Record3D",
        marks=(exports.RECORD3D_METADATA, "{rgbd/#.jpg,depth/#.exr}"),
        colour=each("{rgbd,rgb}/#.jpg", as_picture),
        depth=first(
            exports.record3d_arrays("rgbd/#.depth", np.float32),
            each("depth/#.exr", read_depth),
        ),
        confidence=exports.record3d_arrays("rgbd/#.conf", np.uint8),
        lens=table(exports.RECORD3D_METADATA, exports.record3d_lenses),
        poses=table(exports.RECORD3D_METADATA, exports.record3d_poses),
        times=table(exports.RECORD3D_METADATA, exports.record3d_times),
        convention="opengl",
        up=_Y_UP,
    ),
    Layout(
        "3D Scanner App",
        marks=("frame_#.jpg", "{frame_#.json,conf_#.png}"),
        colour=each("frame_#.jpg", as_picture),
        depth=each("depth_#.png", read_depth),
        confidence=each("conf_#.png", read_confidence),
        lens=each("frame_#.json", exports.scanner_app_lens),
        poses=each("{optimized_poses/,}frame_#.json", exports.scanner_app_pose),
        convention="opengl",
        up=_Y_UP,
    ),
    Layout(
        "Stray Scanner",
        marks=("rgb.mp4", "{odometry.csv,camera_matrix.csv}"),
        colour=table("rgb.mp4", arkit.stray_colour),
        depth=each("depth/#.{png,npy}", read_depth),
        confidence=each("confidence/#.png", read_confidence),
        lens=first(table("odometry.csv", arkit.stray_lenses), one("camera_matrix.csv", read_lens)),
        poses=table("odometry.csv", arkit.stray_poses),
        times=table("odometry.csv", arkit.stray_times),
        convention="opencv",
        up=_Y_UP,
    ),
    # One camera's pictures in three sizes. The largest are too few to track, and have gaps.
    *map(_arkit_scenes, ("vga_wide", "lowres_wide", "wide")),
    Layout(
        "nerfstudio",
        marks=("transforms{,_train}.json",),
        colour=table("transforms{,_train}.json", exports.nerfstudio_colour),
        depth=table("transforms{,_train}.json", exports.nerfstudio_depth),
        lens=table("transforms{,_train}.json", exports.nerfstudio_lenses),
        poses=table("transforms{,_train}.json", exports.nerfstudio_poses),
        depth_unit=table("transforms{,_train}.json", exports.nerfstudio_unit),
        convention="opengl",
        is_metric=False,
    ),
    Layout(
        "COLMAP model",
        marks=(_MODEL + "cameras.{bin,txt}", _MODEL + "images.{bin,txt}"),
        colour=table(_MODEL + "images.{bin,txt}", colmap.colour),
        depth=_DEPTH_FOLDER,
        lens=table(_MODEL + "cameras.{bin,txt}", colmap.lenses),
        poses=table(_MODEL + "images.{bin,txt}", colmap.poses),
        convention="opencv_inverse",
        is_metric=False,
    ),
    _SEVEN_SCENES,
    _FOLDERS,
    replace(
        _FOLDERS,
        name="RGB-D pairs",
        marks=("{rgb,color,frame,image}{_,-,}#.PIC", "depth{_,-,}#.png"),
        colour=each("{rgb,color,frame,image}{_,-,}#.PIC", as_picture),
        depth=each("depth{_,-,}#.png", read_depth),
        poses=first(_POSE_LIST, each("pose{_,-,}#.txt", read_pose)),
    ),
)
