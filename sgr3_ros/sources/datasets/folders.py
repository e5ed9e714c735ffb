"""Reads a folder or an archive by its layout, or else as plain pictures."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources.datasets.layouts import GRAVITY, LAYOUTS, Layout
from sgr3_ros.sources.datasets.parsers import Picture, as_picture
from sgr3_ros.sources.datasets.stored import Contents, Shot, Shots
from sgr3_ros.sources.datasets.stored_files import natural_order
from sgr3_ros.sources.datasets.streams import Find, Stream, constant, paired
from sgr3_ros.sources.datasets.tree import Tree, shapes
from sgr3_ros.sources.lens import Lens
from sgr3_ros.sources.optics import has_same_shape
from sgr3_ros.sources.pictures import SUFFIXES
from sgr3_ros.sources.report import Part, Report, some

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_FOLDER_DEPTH = 6
MAX_FOLDERS = 10_000
_KINECT_DEPTH_FOCAL_PX = 585
_BY_PRODUCT = (
    r"depth|(?<![a-z])(conf|confidence|masks?|labels?|normals?|semantics?|instances?)(?![a-z])"
)
_BY_PRODUCT_FILE = re.compile(rf"(?:{_BY_PRODUCT}).*\.(png|pgm|tiff?)$")
_BY_PRODUCT_FOLDER = re.compile(rf"{_BY_PRODUCT}|thumb|^images_\d$|^@eadir$")
_WHY_IGNORED = {
    rf"{_BY_PRODUCT_FOLDER.pattern}|preview": "not the camera's own pictures",
    r"\.(mp4|mov|mkv|avi|webm|m4v|bag|db3|mcap|sens|zip|r3d)\b": "a recording to give by itself",
    r"\.(dng|cr2|cr3|nef|arw|raf|orf|rw2|gif|jxl|jp2)\b": "not read: export it as JPEG",
    r"\.exr\b": "read only as depth, from a folder named depth",
}


def layout_of(tree: Tree) -> Layout | None:
    return next((x for x in LAYOUTS if all(map(tree.has, x.marks)) and x.is_meant(tree)), None)


def read_folder(
    tree: Tree, layout: Layout, camera: CameraSettings, rgb_only: bool
) -> Contents | None:
    """None if it holds no pictures."""
    if not (colour := layout.colour(tree)):
        return None
    reader = _Reader(tree, colour, camera, rgb_only)
    poses = reader.part("pose", layout.poses)  # they also tell which way up the pictures are
    depth = reader.part("depth", layout.depth)
    confidence = reader.part("confidence", layout.confidence)
    lens = reader.part("calibration", layout.lens)
    times = reader.part("time", layout.times)
    if not lens and not rgb_only:
        lens = reader.part("calibration", partial(_usual_lens, layout, colour))
    _warn(tree, layout, reader, has_depth=bool(depth), lens=lens)
    # Depth and poses describe the pixels as stored, so a rotation tag counts only without them.
    exif = not depth and not poses

    def shot(index: int) -> Shot:
        parts = (
            part.of(index) if part else None for part in (depth, poses, lens, confidence, times)
        )
        read_depth, read_pose, read_lens, read_confidence, read_time = parts
        return Shot(
            colour.read(index).name,
            lambda: colour.read(index).read(exif),
            read_depth,
            read_pose,
            _time(read_time) if times else colour.times_ns[index] if colour.times_ns else None,
            read_lens,
            read_confidence,
        )

    contents = Contents(
        tree.name,
        Shots(colour.count, shot),
        Report(layout.name, Part(colour.origin, "camera.rotation, camera.rate_hz")),
        depth_lens=reader.value(layout.depth_lens),
        depth_unit_m=reader.value(layout.depth_unit),
        convention=layout.convention,
        up=reader.value(GRAVITY) or layout.up,
        rotation=layout.rotation,
        is_metric=layout.is_metric,
    )
    contents.describe(camera, *(part.origin if part else "" for part in (depth, lens, poses)))
    contents.report.ignored = {name: _why_ignored(name, layout) for name in tree.left_over()}
    return contents


class _Paired:
    """A stream, and which of its entries each picture has."""

    def __init__(self, stream: Stream[Any], entries: Sequence[int | None]) -> None:
        self._read, self._entries, self.origin = stream.read, entries, stream.origin

    def of(self, index: int) -> Callable[[], Any] | None:
        return None if (entry := self._entries[index]) is None else partial(self._read, entry)


class _Reader:
    def __init__(self, tree: Tree, colour: Stream[Picture], camera: CameraSettings, rgb_only: bool):
        self.colour, self.camera, self.rgb_only = colour, camera, rgb_only
        self._tree = tree

    def value(self, find: Find[T]) -> T | None:
        with self._forgiving():
            return stream.read(0) if (stream := find(self._tree)) else None
        return None

    def part(self, kind: str, find: Find[Any]) -> _Paired | None:
        with self._forgiving():
            return self._paired(kind, stream) if (stream := find(self._tree)) else None
        return None

    def _forgiving(self) -> AbstractContextManager[None]:
        """Colour alone needs none of the other files."""
        return suppress(InputError) if self.rgb_only else nullcontext()

    def _paired(self, kind: str, stream: Stream[Any]) -> _Paired | None:
        colour, gap_s = self.colour, self.camera.max_depth_gap_s
        where = f"{self._tree}/{stream.origin}"
        try:
            entries = paired(colour, stream, gap_s)
        except InputError as error:
            raise InputError(f"{where} {error}") from error
        lacking = entries.count(None)
        if lacking == colour.count and stream.listed_ns:
            raise InputError(
                f"{where} has no time within {gap_s:g} s of a colour image's. Is it another"
                " recording's? If not, raise camera.max_depth_gap_s, or use --rgb-only."
            )
        if lacking == colour.count and not self.rgb_only:
            log.warning(
                "%s is not used: no file has a colour image's name or number, or a time within"
                " %g s of one (camera.max_depth_gap_s).",
                *(where, gap_s),
            )
        elif lacking and not self.rgb_only:
            log.warning(
                "%s: %d of %d frames have no %s, the first being %s.",
                *(self._tree, lacking, colour.count, kind, colour.read(entries.index(None)).name),
            )
        return _Paired(stream, entries) if lacking < colour.count else None


def _time(read: Callable[[], int] | None) -> int | None:
    with suppress(InputError):
        return read() if read else None
    return None


def _usual_lens(layout: Layout, colour: Stream[Picture], tree: Tree) -> Stream[Lens] | None:
    if not (usual := layout.usual_lens):
        return None
    size = usual_size = usual.width, usual.height
    with suppress(InputError):
        height, width = colour.read(0).read(False).shape[:2]
        size = width, height
    if not has_same_shape(size, usual_size):
        return None
    if size != usual_size:
        log.warning(
            "%s has no K.txt. The intrinsics of %s's camera are assumed, though the images are not"
            " %d×%d.",
            *(tree, layout.name, *usual_size),
        )
    return constant(Lens(usual), f"{layout.name}'s usual camera")


def _warn(
    tree: Tree, layout: Layout, reader: _Reader, *, has_depth: bool, lens: _Paired | None
) -> None:
    count = reader.colour.count
    if count < (listed := reader.value(layout.listed_frames) or 0):
        log.warning("%s holds %d of the %d frames that it lists.", tree, count, listed)
    if reader.rgb_only or reader.camera.focal_px or not has_depth:
        return
    if not lens:
        log.warning(
            "%s has depth, but no calibration such as K.txt. The depth is not used unless"
            " camera.focal_px is set.",
            tree,
        )
        return
    with suppress(InputError):
        if (read := lens.of(0)) and read().pinhole.fx == _KINECT_DEPTH_FOCAL_PX:
            log.info(
                "%s describes a Kinect's depth camera. If the depth images are not registered to"
                " colour, as in 7-Scenes, camera.focal_px=525 lines them up.",
                lens.origin,
            )


def _why_ignored(name: str, layout: Layout) -> str:
    other = "no picture" if layout is PICTURES else f"not a part of the layout ({layout.name})"
    return next((why for kind, why in _WHY_IGNORED.items() if re.search(kind, name.lower())), other)


def _pictures(tree: Tree) -> Stream[Picture] | None:
    """Those of the folder, and then of each folder below it."""
    found: list[tuple[str, str]] = []
    origins = []
    for count, folder in enumerate(_folders(tree, "", 0)):
        if count == MAX_FOLDERS:
            raise InputError(f"{tree} has over {MAX_FOLDERS:,} folders. Give the recording's own.")
        files = tree.listing(folder).files
        every = [name for name in files if name.endswith(SUFFIXES)]
        colours = [name for name in every if not _BY_PRODUCT_FILE.search(name)]
        if names := [
            files[n] for n in sorted(colours or ([] if folder else every), key=natural_order)
        ]:
            tree.note_taken(folder, names)
            found += [(folder, name) for name in names]
            origins.append(shapes(folder, names))
    keys = [name.rpartition(".")[0] for _, name in found] if len(origins) == 1 else []
    stream = Stream(lambda i: as_picture(tree.file(*found[i])), len(found), keys, (), some(origins))
    return stream if found else None


def _folders(tree: Tree, folder: str, depth: int) -> Iterator[str]:
    files, folders = tree.listing(folder)
    if folder and "map.sqlite" in files:  # a map's key frames
        return
    yield folder
    for name in sorted(folders, key=natural_order) if depth < MAX_FOLDER_DEPTH else ():
        if not _BY_PRODUCT_FOLDER.search(name):
            yield from _folders(tree, f"{folder}/{folders[name]}".lstrip("/"), depth + 1)


PICTURES = Layout("pictures", (), _pictures)
