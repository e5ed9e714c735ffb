"""Folders as other tools and phone apps write them, from frames in a z-up world.

Each follows its format's own documents, and shares no code with the readers.
"""

import json
import zipfile
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation
from support.recordings import _matrix, _text, _write, depth_units, encoded, write_tum, write_video

OPENGL = np.diag([1.0, -1, -1, 1])
Y_UP_FROM_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def y_up(frames):
    return [replace(f, world_from_camera=Y_UP_FROM_Z_UP @ f.world_from_camera) for f in frames]


def _json(value):
    return json.dumps(value).encode()


def _depth(frame, per_m=1000):
    return encoded(depth_units(frame, per_m), ".png")


def _sure(frame, high):
    return np.full(frame.depth_m.shape, high, np.uint8)


def write_replica(folder, frames):
    k = frames[0].intrinsics
    camera = {"w": k.width, "h": k.height, "fx": k.fx, "fy": k.fy, "cx": k.cx, "cy": k.cy}
    files = {
        "cam_params.json": _json({"camera": camera | {"scale": 6553.5}}),
        "room0/traj.txt": _text([frame.world_from_camera.ravel() for frame in frames]),
    }
    for i, frame in enumerate(frames):
        files[f"room0/results/frame{i:06}.jpg"] = encoded(frame.image)
        files[f"room0/results/depth{i:06}.png"] = _depth(frame, 6553.5)
    return _write(folder, files) / "room0"


def write_eth3d(folder, frames):
    k = frames[0].intrinsics
    (write_tum(folder, frames) / "K.txt").unlink()
    return _write(folder, {"calibration.txt": _text([[k.fx, k.fy, k.cx, k.cy]])})


def write_polycam(folder, frames):
    """Its first poses have drifted, and the corrected ones are right."""
    files = {"thumbnail.jpg": encoded(frames[0].image), "mesh_info.json": b"{}"}
    for frame in frames:
        name, k, pose = (
            1_098_000_000_000 + frame.stamp_ns // 1000,
            frame.intrinsics,
            frame.world_from_camera @ OPENGL,
        )
        for prefix, drift in (("", 0.5), ("corrected_", 0)):
            camera = {
                f"t_{r}{c}": pose[r, c] + drift * (c == 3) for r in range(3) for c in range(4)
            }
            files[f"keyframes/{prefix}cameras/{name}.json"] = _json(camera | vars(k))
            files[f"keyframes/{prefix}images/{name}.jpg"] = encoded(frame.image)
        files[f"keyframes/depth/{name}.png"] = _depth(frame)
        files[f"keyframes/confidence/{name}.png"] = encoded(_sure(frame, 255), ".png")
    return _write(folder, files)


def write_scanner_app(folder, frames):
    """It keeps the colour of only some frames."""
    files = {"info.json": b"{}"}
    for i, frame in enumerate(frames):
        files[f"frame_{2 * i:05}.jpg"] = encoded(frame.image)
        for number, pose in ((2 * i, frame.world_from_camera @ OPENGL), (2 * i + 1, np.eye(4))):
            k = _matrix(frame.intrinsics)[:3, :3]
            meta = {"cameraPoseARFrame": pose.ravel().tolist(), "intrinsics": k.ravel().tolist()}
            files[f"frame_{number:05}.json"] = _json(meta)
            files[f"depth_{number:05}.png"] = _depth(frame)
            files[f"conf_{number:05}.png"] = encoded(_sure(frame, 2), ".png")
    return _write(folder, files)


def write_stray_scanner(folder, frames, *, is_old=False):
    k = frames[0].intrinsics
    lines = ["timestamp, frame, x, y, z, qx, qy, qz, qw" + ", fx, fy, cx, cy" * (not is_old)]
    matrix = _matrix(k)[:3, :3] * (1 if is_old else [[1.1], [1.1], [1]])  # the last frame's
    files = {"camera_matrix.csv": "\n".join(", ".join(map(str, row)) for row in matrix).encode()}
    for i, frame in enumerate(frames):
        pose = frame.world_from_camera
        row = [5500 + frame.stamp_ns / 1e9, f"{i:06}", *pose[:3, 3]]
        row += [
            *Rotation.from_matrix(pose[:3, :3]).as_quat(),
            *[k.fx, k.fy, k.cx, k.cy] * (not is_old),
        ]
        lines.append(", ".join(map(str, row)))
        files[f"depth/{i:06}.png"] = _depth(frame)
        files[f"confidence/{i:06}.png"] = encoded(_sure(frame, 2), ".png")
    _write(folder, files | {"odometry.csv": "\n".join(lines).encode(), "imu.csv": b""})
    write_video(folder / "rgb.mp4", [np.ascontiguousarray(frame.image) for frame in frames])
    return folder


def write_arkit_scenes(folder, frames):
    """Only every second frame has a line in the trajectory."""
    files, rows = {}, []
    for i, frame in enumerate(frames):
        k, time_s = frame.intrinsics, 57352.271 + frame.stamp_ns / 1e9
        name, inverse = f"47333462_{time_s:.3f}", np.linalg.inv(frame.world_from_camera)
        for colour in ("lowres_wide", "vga_wide", "ultrawide"):
            files[f"{colour}/{name}.png"] = encoded(frame.image, ".png")
            lens = _text([[k.width, k.height, k.fx, k.fy, k.cx, k.cy]])
            files[f"{colour}_intrinsics/47333462_{time_s + 0.001:.3f}.pincam"] = lens
        files[f"lowres_depth/{name}.png"] = _depth(frame)
        files[f"confidence/{name}.png"] = encoded(_sure(frame, 2), ".png")
        turn = Rotation.from_matrix(inverse[:3, :3]).as_rotvec()
        rows += [[f"{time_s:.8f}", *turn, *inverse[:3, 3]]] * (i % 2 == 0)
    lines = "\n".join(" ".join(map(str, row)) for row in rows)
    return _write(folder, files | {"lowres_wide.traj": lines.encode()})


def _record3d_metadata(frames, *, is_old=False):
    k, poses = frames[0].intrinsics, [frame.world_from_camera @ OPENGL for frame in frames]
    meta = {"w": k.width, "h": k.height, "K": _matrix(k)[:3, :3].T.ravel().tolist(), "fps": 10}
    meta["poses"] = [[*Rotation.from_matrix(p[:3, :3]).as_quat(), *p[:3, 3]] for p in poses]
    if not is_old:
        meta["dh"], meta["dw"] = frames[0].depth_m.shape
        meta["perFrameIntrinsicCoeffs"] = [[k.fx, k.fy, k.cx, k.cy]] * len(frames)
        meta["frameTimestamps"] = [77 + frame.stamp_ns / 1e9 for frame in frames]
    return _json(meta)


def write_r3d(folder, frames, *, is_old=False):
    import lzfse

    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / "scan.r3d", "w") as archive:
        archive.writestr("metadata", _record3d_metadata(frames, is_old=is_old))
        archive.writestr("icon", encoded(frames[0].image))
        for i, frame in reversed(list(enumerate(frames))):
            depth = np.ascontiguousarray(frame.depth_m, "<f4")
            archive.writestr(f"rgbd/{i}.jpg", encoded(frame.image))
            archive.writestr(f"rgbd/{i}.depth", lzfse.compress(depth.tobytes()))
            archive.writestr(f"rgbd/{i}.conf", lzfse.compress(_sure(frame, 2).tobytes()))
    return folder / "scan.r3d"


def write_record3d_exr(folder, frames):
    import OpenEXR

    _write(folder, {f"rgb/{i}.jpg": encoded(frame.image) for i, frame in enumerate(frames)})
    (folder / "depth").mkdir()
    for i, frame in enumerate(frames):
        red = np.ascontiguousarray(frame.depth_m, np.float32)
        OpenEXR.File({}, {"R": red}).write(str(folder / f"depth/{i}.exr"))
    return _write(folder, {"metadata.json": _record3d_metadata(frames)})


def write_nerfstudio(folder, frames, **lens):
    k, files, listed = frames[0].intrinsics, {}, []
    for i, frame in reversed(list(enumerate(frames))):
        colour, depth = f"images/frame_{i:05}.jpg", f"depths/{i}.png"
        files |= {colour: encoded(frame.image), depth: _depth(frame)}
        files[f"images_2/frame_{i:05}.jpg"] = encoded(frame.image[::2, ::2])
        matrix = (frame.world_from_camera @ OPENGL).tolist()
        listed.append(
            {"file_path": f"./{colour}", "depth_file_path": depth, "transform_matrix": matrix}
        )
    camera = {"fl_x": k.fx, "fl_y": k.fy, "cx": k.cx + 0.5, "cy": k.cy + 0.5}
    top = camera | {"w": k.width, "h": k.height, "frames": listed, **lens}
    return _write(folder, files | {"transforms.json": _json(top)})


def write_colmap(folder, frames, *, text=False):
    """With COLMAP's own writer."""
    import pycolmap

    k, model = frames[0].intrinsics, pycolmap.Reconstruction()
    params = [k.fx, k.fy, k.cx + 0.5, k.cy + 0.5]
    size = {"width": k.width, "height": k.height}
    model.add_camera_with_trivial_rig(
        pycolmap.Camera(camera_id=3, model="PINHOLE", params=params, **size)
    )
    for i, frame in enumerate(frames):
        _write(folder, {f"images/{i}.jpg": encoded(frame.image), f"depth/{i}.png": _depth(frame)})
        points = np.array([[1.5, 2.5]] * (i % 3)).reshape(-1, 2)
        image = pycolmap.Image(name=f"{i}.jpg", keypoints=points, camera_id=3, image_id=99 - i)
        pose = pycolmap.Rigid3d(np.linalg.inv(frame.world_from_camera)[:3])
        model.add_image_with_trivial_frame(image, pose)
    (folder / "sparse/0").mkdir(parents=True)
    (model.write_text if text else model.write_binary)(folder / "sparse/0")
    return folder
