"""Small recordings in the data sets' own formats, written from frames.

The frames need depth, intrinsics and, unless tracking is to be lost, a pose. These writers share
no code with the readers.
"""

import io
import struct
import zipfile
import zlib

import av
import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from sgr3_ros.core.frame import Frame
from sgr3_ros.core.values import Intrinsics

LOST = np.full((4, 4), -np.inf)
COLOURS = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 220]]], np.uint8)


def quadrants(width=64, height=48):
    """Red, green above blue, white: any turn, flip or swap of channels shows."""
    return COLOURS.repeat(height // 2, axis=0).repeat(width // 2, axis=1)


def assert_quadrants(image, expected=COLOURS, tolerance=12):
    height, width = image.shape[:2]
    assert image.dtype == np.uint8 and image.flags.c_contiguous
    found = image[height // 4 :: height // 2, width // 4 :: width // 2]
    np.testing.assert_allclose(found.astype(int), expected, atol=tolerance)


def level_pose(yaw_deg=0.0, position=(0.0, 0.0, 1.0)):
    """An upright camera in a z-up world, looking along x at a yaw of 0."""
    pose = np.eye(4)
    yaw = Rotation.from_euler("z", yaw_deg, degrees=True).as_matrix()
    pose[:3, :3], pose[:3, 3] = yaw @ [[0, 0, 1], [-1, 0, 0], [0, -1, 0]], position
    return pose


def small_frames(count=3):
    depth_m = np.array([[1, 2], [3, 4]], np.float32).repeat(24, axis=0).repeat(32, axis=1)
    return [
        Frame(
            image=quadrants(),
            stamp_ns=i * 10**8,
            depth_m=depth_m + i / 10,
            intrinsics=Intrinsics(60.0, 62.0, 30.0, 22.0, 64, 48),
            world_from_camera=level_pose(10 * i, (i / 10, 0.5, 1.0)),
        )
        for i in range(count)
    ]


def encoded(image, suffix=".jpg"):
    return cv2.imencode(suffix, image[..., ::-1] if image.ndim == 3 else image)[1].tobytes()


def depth_units(frame, per_m=1000):
    return np.rint(frame.depth_m * per_m).astype(np.uint16)


def write_video(
    path, images, *, codec="libx264", pix_fmt="yuv420p", rotation=0, mirrored=False, options=None
):
    """At 30 Hz. `rotation` is the tag's: how far a player turns the picture anticlockwise."""
    with av.open(str(path), "w", options=options or {}) as container:
        # With B-frames, x265 leaves the decoding times of a very short clip uninitialised.
        stream = container.add_stream(
            codec, 30, options={"x265-params": "log-level=none:bframes=0"}
        )
        stream.height, stream.width = images[0].shape[:2]
        stream.pix_fmt = pix_fmt
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    return path


def write_sens(path, frames, *, times_us=None, colour_codec=2, depth_codec=1):
    first, file = frames[0], io.BytesIO()
    depth = first.intrinsics.resized(*first.depth_m.shape[::-1])
    file.write(struct.pack("<IQ", 4, 15) + b"StructureSensor")
    for matrix in (_matrix(first.intrinsics), np.eye(4), _matrix(depth), np.eye(4)):
        file.write(matrix.astype("<f4").tobytes())
    sizes = (*first.image.shape[1::-1], depth.width, depth.height)
    file.write(struct.pack("<2i4IfQ", colour_codec, depth_codec, *sizes, 1000, len(frames)))
    for frame, time_us in zip(frames, times_us or [0] * len(frames), strict=True):
        suffix = {1: ".png", 2: ".jpg"}.get(colour_codec)
        colour = encoded(frame.image, suffix) if suffix else frame.image.tobytes()
        units = depth_units(frame).tobytes()
        units = zlib.compress(units) if depth_codec else units
        file.write(_pose(frame).astype("<f4").tobytes())
        file.write(struct.pack("<4Q", time_us, time_us, len(colour), len(units)) + colour + units)
    path.write_bytes(file.getvalue() + struct.pack("<Q", 0))
    return path


def write_3rscan(scan, frames, *, zipped=False):
    """Stores the upright `frames` on their side, as 3RScan does."""
    files = _numbered([_on_its_side(frame) for frame in frames])
    if not zipped:
        _write(scan / "sequence", files)
        return scan
    scan.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(scan / "sequence.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return scan


def write_scannet_cpp_export(folder, frames):
    return _write(folder, _numbered(frames))


def write_scannet_python_export(folder, frames):
    depth = frames[0].intrinsics.resized(*frames[0].depth_m.shape[::-1])
    files = {
        "intrinsic/intrinsic_color.txt": _text(_matrix(frames[0].intrinsics)),
        "intrinsic/intrinsic_depth.txt": _text(_matrix(depth)),
    }
    for i, frame in enumerate(frames):
        files[f"color/{5 * i}.jpg"] = encoded(frame.image)
        files[f"depth/{5 * i}.png"] = encoded(depth_units(frame), ".png")
        files[f"pose/{5 * i}.txt"] = _text(_pose(frame))
    return _write(folder, files)


def write_seven_scenes(folder, frames):
    files = {"camera-intrinsics.txt": _text(_matrix(frames[0].intrinsics)[:3, :3])}
    for i, frame in enumerate(frames):
        files[f"frame-{i:06}.color.png"] = encoded(frame.image, ".png")
        files[f"frame-{i:06}.depth.png"] = encoded(depth_units(frame), ".png")
        files[f"frame-{i:06}.pose.txt"] = _text(_pose(frame))
    return _write(folder, files)


def write_plain_folders(folder, frames):
    files = {
        "K.txt": _text(_matrix(frames[0].intrinsics)[:3, :3]),
        "poses.txt": _text([_pose(frame).ravel() for frame in frames]),
    }
    for i, frame in enumerate(frames):
        files[f"images/{5 * i}.jpg"] = encoded(frame.image)
        files[f"depth/{5 * i}.png"] = encoded(depth_units(frame), ".png")
    return _write(folder, files)


def write_tum(folder, frames):
    """Depth is stamped 11 ms after colour, and the pose 4 ms before it."""
    files = {"K.txt": _text(_matrix(frames[0].intrinsics)[:3, :3])}
    files |= dict.fromkeys(("rgb.txt", "depth.txt", "groundtruth.txt"), b"# timestamp ...\n")
    for frame in frames:
        time_s = 1341847980 + frame.stamp_ns / 1e9
        pictures = {
            "rgb": (time_s, frame.image),
            "depth": (time_s + 0.011, depth_units(frame, 5000)),
        }
        for kind, (at_s, pixels) in pictures.items():
            files[f"{kind}/{at_s:.6f}.png"] = encoded(pixels, ".png")
            files[f"{kind}.txt"] += f"{at_s:.6f} {kind}/{at_s:.6f}.png\n".encode()
        if (pose := frame.world_from_camera) is not None:
            quaternion = Rotation.from_matrix(pose[:3, :3]).as_quat()
            files["groundtruth.txt"] += _text([[time_s - 0.004, *pose[:3, 3], *quaternion]])
    return _write(folder, files)


def _numbered(frames):
    colour = frames[0].intrinsics
    depth = colour.resized(*frames[0].depth_m.shape[::-1])
    info = "m_versionNumber = 4\nm_sensorName = StructureSensor\nm_depthShift = 1000\n"
    for name, camera in (("color", colour), ("depth", depth)):
        info += f"m_{name}Width = {camera.width}\nm_{name}Height = {camera.height}\n"
        info += (
            f"m_calibration{name.title()}Intrinsic = {_text([_matrix(camera).ravel()]).decode()}"
        )
    files = {"_info.txt": f"{info}m_frames.size = {len(frames)}\n".encode()}
    for i, frame in enumerate(frames):
        header = f"P5\n# data values are 16-bit each\n{depth.width} {depth.height}\n65535\n"
        pgm = header.encode() + depth_units(frame).astype(">u2").tobytes()
        files[f"frame-{i:06}.color.jpg"] = encoded(frame.image)
        files[f"frame-{i:06}.depth.pgm"] = pgm
        files[f"frame-{i:06}.pose.txt"] = _text(_pose(frame))
    return files


def _on_its_side(frame):
    k, pose = frame.intrinsics, frame.world_from_camera
    return Frame(
        image=np.rot90(frame.image),
        stamp_ns=frame.stamp_ns,
        depth_m=np.rot90(frame.depth_m),
        intrinsics=Intrinsics(k.fy, k.fx, k.cy, k.width - 1 - k.cx, k.height, k.width),
        world_from_camera=None if pose is None else pose[:, [1, 0, 2, 3]] * (1, -1, 1, 1),
    )


def _matrix(k):
    return np.array([[k.fx, 0, k.cx, 0], [0, k.fy, k.cy, 0], [0, 0, 1, 0], [0, 0, 0, 1]], float)


def _pose(frame):
    return LOST if frame.world_from_camera is None else frame.world_from_camera


def _text(rows):
    return "".join(" ".join(f"{value:.6f}" for value in row) + "\n" for row in rows).encode()


def _write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
