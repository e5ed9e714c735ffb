"""Draws a room with OpenGL through EGL, which Mesa does on the CPU with no display."""

from __future__ import annotations

import sys
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import moderngl
import numpy as np
import trimesh
from scipy import ndimage

from sgr3_ros.core.frame import Pose
from sgr3_ros.core.values import Intrinsics
from tools.rooms.room import Room
from tools.rooms.shapes import Finish, Part, joined
from tools.rooms.tour import look_at

_VOXEL_M = 0.04
_SHADOW_PIXELS = 1024
_ACROSS_A_ROOM_M = 12.0
_NO_LIGHT = (0.0, 0.0, 1e4)
"""A source this far off lights nothing."""
_VERTEX = """#version 330
uniform mat4 clip_from_world;
in vec3 in_position, in_normal; in vec2 in_uv;
out vec3 position, normal; out vec2 uv; out float depth;
void main() {
    gl_Position = clip_from_world * vec4(in_position, 1);
    position = in_position; normal = in_normal; uv = in_uv; depth = gl_Position.w;
}"""
_LABEL = """#version 330
uniform float instance; in float depth; out vec2 result;
void main() { result = vec2(instance, depth); }"""


def _clip_from_world(camera: Intrinsics, world_from_camera: Pose, far: float) -> np.ndarray:
    near, w, h = 0.08, camera.width, camera.height
    lens = [
        [2 * camera.fx / w, 0, (2 * camera.cx + 1) / w - 1, 0],
        [0, 2 * camera.fy / h, (2 * camera.cy + 1) / h - 1, 0],
        [0, 0, (far + near) / (far - near), -2 * far * near / (far - near)],
        [0, 0, 1, 0],
    ]
    return np.array(lens) @ np.linalg.inv(world_from_camera)


def _in_view(box: np.ndarray, clip_from_world: np.ndarray) -> bool:
    clip = np.c_[trimesh.bounds.corners(box), np.ones(8)] @ clip_from_world.T
    return not np.c_[clip[:, :3] > clip[:, 3:], clip[:, :3] < -clip[:, 3:]].all(axis=0).any()


class Renderer:
    """Draws one room, or several that each have a pose in one world."""

    def __init__(
        self,
        rooms: Room | Sequence[tuple[Room, Pose]],
        camera: Intrinsics,
        far_m: float = _ACROSS_A_ROOM_M,
    ) -> None:
        sys.modules.setdefault("triton", None)  # its LLVM crashes on loading beside that of Mesa
        self.gl = gl = moderngl.create_standalone_context(backend="egl")
        gl.enable(moderngl.DEPTH_TEST)
        gl.depth_func = "<="
        self.camera, self._far_m, size = camera, far_m, (camera.width, camera.height)
        label = gl.program(_VERTEX, _LABEL)
        shade = gl.program(_VERTEX, Path(__file__).with_name("shade.glsl").read_text())
        placed = [(rooms, np.eye(4))] if isinstance(rooms, Room) else rooms
        self._rooms = [(_LitRoom(gl, label, shade, room), np.linalg.inv(at)) for room, at in placed]
        depth = gl.depth_renderbuffer(size)
        self._labels = gl.framebuffer(gl.texture(size, 2, dtype="f4"), depth)
        self._colours = gl.framebuffer(gl.texture(size, 4), depth)

    def close(self) -> None:
        self.gl.release()

    def draw(
        self, world_from_camera: Pose, shown: Container[int] | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The RGB picture, the depth in metres and the ids of things within their rooms.

        `shown` are the rooms that can be in view, by their places in the list.
        """
        views = []
        for number, (room, room_from_world) in enumerate(self._rooms):
            if shown is None or number in shown:
                pose = room_from_world @ world_from_camera
                views.append((room, pose, _clip_from_world(self.camera, pose, self._far_m)))
        self._labels.use()
        self._labels.clear()
        for room, _, matrix in views:
            room.draw_labels(matrix)
        self._colours.use()  # It shares the depth just drawn, so each pixel is shaded once.
        for room, pose, matrix in views:
            room.draw_colours(matrix, pose[:3, 3])
        shape = (self.camera.height, self.camera.width, -1)
        labels = np.frombuffer(self._labels.read(components=2, dtype="f4"), "f4").reshape(shape)
        image = np.frombuffer(self._colours.read(components=4), np.uint8).reshape(shape)
        return image[..., :3], labels[..., 1], labels[..., 0].astype(np.int64)


class _LitRoom:
    """Light comes from the ceiling lamp and the window, with shadows and ambient occlusion."""

    def __init__(
        self, gl: moderngl.Context, label: moderngl.Program, shade: moderngl.Program, room: Room
    ) -> None:
        self.gl, self.label, self.shade = gl, label, shade
        self.textures: dict[Finish, moderngl.Texture] = {}
        self.things = [(t, t.bounds, [self._upload(p) for p in t.placed]) for t in room.things]
        self._uniforms: dict[str, Any] = {}
        self._maps: dict[int, Any] = {}
        self._bake_clearance(room)
        lamp = next(thing for thing in room.things if thing.label == "light")
        self._bake_shadow(0, lamp.to_world((0, 0, -0.05)), lamp.to_world((0, 0.01, -2)))
        if window := next((thing for thing in room.things if thing.label == "window"), None):
            self._bake_shadow(1, window.to_world((0, -0.2, 0.8)), window.to_world((0, -2, 0.3)))
        else:
            self._uniforms |= {"window": _NO_LIGHT, "window_shadow": 1}
            self._uniforms["window_from_world"] = self._uniforms["lamp_from_world"]

    def _upload(self, part: Part) -> tuple[Finish, moderngl.VertexArray, moderngl.VertexArray]:
        gl, finish = self.gl, part.finish
        if finish not in self.textures:
            image = np.full((1, 1, 3), 255, np.uint8) if finish.texture is None else finish.texture
            self.textures[finish] = gl.texture(image.shape[1::-1], 3, image[::-1].tobytes())
            self.textures[finish].build_mipmaps()
        data = gl.buffer(np.hstack([part.vertices, part.normals, part.uv]).astype("f4").tobytes())
        faces = gl.buffer(part.faces.astype("i4").tobytes())
        full = [(data, "3f 3f 2f", "in_position", "in_normal", "in_uv")]
        bare = [(data, "3f 20x", "in_position")]
        return finish, *(
            gl.vertex_array(*v, faces) for v in ((self.label, bare), (self.shade, full))
        )

    def _bake_clearance(self, room: Room) -> None:
        """The distance to the nearest surface, throughout the room."""
        origin = room.extent_m * [-0.5, -0.5, 0] - _VOXEL_M * 1.5
        empty = np.ones((room.extent_m / _VOXEL_M + 4).astype(int), bool)
        for thing in room.things:
            mesh = trimesh.Trimesh(*joined(thing.placed), process=False)
            points, _ = trimesh.sample.sample_surface(mesh, int(mesh.area * 4000) + 50, seed=0)
            cells = ((points - origin) / _VOXEL_M).astype(int).clip(0, np.array(empty.shape) - 1)
            empty[tuple(cells.T)] = False
        field = ndimage.gaussian_filter(ndimage.distance_transform_edt(empty) * _VOXEL_M, 0.8)
        volume = self.gl.texture3d(
            empty.shape, 1, (field.T * 255).clip(0, 255).astype("u1").tobytes()
        )
        volume.repeat_x = volume.repeat_y = volume.repeat_z = False
        self._maps[3] = volume
        self._uniforms |= {"clearance": 3, "grid_origin": tuple(origin)}
        self._uniforms["grid_extent"] = tuple(np.array(empty.shape) * _VOXEL_M)

    def _bake_shadow(self, light: int, position: np.ndarray, target: np.ndarray) -> None:
        side = _SHADOW_PIXELS
        camera = Intrinsics(side / 7, side / 7, side / 2, side / 2, side, side)
        matrix = _clip_from_world(camera, look_at(position, target), _ACROSS_A_ROOM_M)
        self._maps[1 + light] = shadow = self.gl.depth_texture((side, side))
        target_buffer = self.gl.framebuffer(depth_attachment=shadow)
        target_buffer.use()
        target_buffer.clear()
        self.draw_labels(matrix)
        shadow.repeat_x = shadow.repeat_y = False
        name = ("lamp", "window")[light]
        self._uniforms |= {f"{name}_shadow": 1 + light, name: tuple(position)}
        self._uniforms[f"{name}_from_world"] = tuple(matrix.T.ravel())

    def draw_labels(self, matrix: np.ndarray) -> None:
        self.label["clip_from_world"].write(matrix.T.astype("f4").tobytes())
        for thing, box, parts in self.things:
            if _in_view(box, matrix):
                self.label["instance"] = thing.id
                for _, bare, _ in parts:
                    bare.render()

    def draw_colours(self, matrix: np.ndarray, eye: np.ndarray) -> None:
        for unit, texture in self._maps.items():
            texture.use(unit)
        for name, value in (self._uniforms | {"eye": tuple(eye)}).items():
            self.shade[name] = value
        self.shade["clip_from_world"].write(matrix.T.astype("f4").tobytes())
        for _, box, parts in self.things:
            for finish, _, full in parts if _in_view(box, matrix) else ():
                self.textures[finish].use(0)
                self.shade["colour"] = tuple(finish.colour)
                self.shade["gloss"], self.shade["glow"] = finish.gloss, finish.glow
                full.render()
