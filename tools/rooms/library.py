"""The CC0 furniture of Debian's sweethome3d-furniture package."""

from __future__ import annotations

import io
import re
import zipfile
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np
import trimesh
from PIL import Image

from sgr3_ros.core.errors import InputError
from tools.rooms.shapes import Finish, Part, Shape, grounded, moved, scaled, size

ARCHIVE = Path("/usr/share/sweethome3d/furniture/BlendSwap-CC-0.sh3f")
_CC0 = re.compile(rb"commons zero|cc-?0|cc-zero|public ?domain", re.IGNORECASE)


@cache
def _archive() -> zipfile.ZipFile:
    if not ARCHIVE.is_file():
        raise InputError(f"{ARCHIVE} is missing. Run: sudo apt install sweethome3d-furniture")
    return zipfile.ZipFile(ARCHIVE)


@cache
def _files(name: str) -> dict[str, bytes]:
    """A model's folder. The archive is CC0, but a few models bring another licence."""
    paths = [p for p in _archive().namelist() if PurePosixPath(p).parent.name == name]
    files = {PurePosixPath(path).name: _archive().read(path) for path in paths}
    licences = [text for file, text in files.items() if file.lower().endswith((".txt", ".html"))]
    if not all(_CC0.search(text) for text in licences):
        raise InputError(f"The model {name} has a licence of its own that is not CC0.")
    return files


def _catalogue_size_m(name: str) -> np.ndarray:
    text = _archive().read("PluginFurnitureCatalog.properties").decode("latin-1")
    (number,) = re.findall(rf"model#(\d+)=.*/{name}\.obj", text)
    keys = ("width", "depth", "height")
    return np.array([float(re.findall(rf"\n{key}#{number}=(.*)", text)[0]) for key in keys]) / 100


def texture(name: str, file: str) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(_files(name)[file])).convert("RGB"))


@cache
def model(name: str) -> Shape:
    """A model at its catalogue size, without its glass."""
    files = _files(name)
    scene = trimesh.load_scene(
        io.BytesIO(files[f"{name}.obj"]), "obj", resolver=files, process=False
    )
    parts = [_part(mesh) for mesh in scene.geometry.values() if _opacity(mesh) > 0.6]
    upright = grounded(moved(parts, tilt=90))
    return scaled(upright, _catalogue_size_m(name) / size(upright))


def _opacity(mesh: trimesh.Trimesh) -> float:
    return float(np.ravel(mesh.visual.material.kwargs.get("d", 1))[0])


def _part(mesh: trimesh.Trimesh) -> Part:
    material, uv = mesh.visual.material, mesh.visual.uv
    gloss = 0.5 * material.specular[:3].mean() / 255
    if uv is not None and material.image is not None:
        finish = Finish(texture=np.asarray(material.image.convert("RGB")), gloss=gloss)
    else:
        finish = Finish(material.diffuse[:3] / 255, gloss=gloss)
        uv = np.zeros((len(mesh.vertices), 2))
    return Part(*map(np.array, (mesh.vertices, mesh.vertex_normals, uv, mesh.faces)), finish)
