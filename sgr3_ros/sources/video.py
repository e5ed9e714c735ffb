"""Video files, through FFmpeg."""

from __future__ import annotations

import zipfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import Frame, Image
from sgr3_ros.core.settings.camera import CameraSettings
from sgr3_ros.sources.geometry import turned
from sgr3_ros.sources.pictures import MAX_PIXELS, check_size
from sgr3_ros.sources.recording import Recording, check_device
from sgr3_ros.sources.report import LACKING, Part, Report

# A playlist may name addresses, and a header any size.
_OPTIONS = {"protocol_whitelist": "file", "max_pixels": str(MAX_PIXELS)}
_TEXT_CODECS = ("ansi", "bintext", "idf", "xbin")
_SLACK_S = 0.25
"""How far a whole file may end before the duration in its header."""


class Video(Recording):
    def __init__(self, path: Path, camera: CameraSettings) -> None:
        self._path, self._camera = path, camera
        with self._open() as container:
            streams = _films(container)
            codec = streams[0].codec_context if streams else None
            if codec is None or codec.name in _TEXT_CODECS:
                raise InputError(f"{path} holds no video. Give a video, a folder or a bag.")
            check_size(codec.width or 1, codec.height or 1, str(path))
            colour = Part(f"its {codec.name} track", "camera.rotation")
            report = Report("video", colour, calibration=LACKING)
            for other in streams[1:]:
                report.ignored[f"track {other.index}"] = "only the first video track is read"
            super().__init__(path.name, streams[0].frames or None, report)
        with closing(self._decoded(quiet=True)) as pictures:
            if next(pictures, None) is None:
                raise InputError(f"No frame of {path} can be read. Is it cut short or damaged?")

    def __iter__(self) -> Iterator[Frame]:
        extra = 0 if self._camera.rotation == "auto" else int(self._camera.rotation)
        converter = VideoReformatter()  # kept, since setting one up costs more than using it
        start_s = None
        for index, picture in self._decoded():
            time_s = index / self._camera.rate_hz if picture.pts is None else picture.time
            start_s = time_s if start_s is None else start_s
            with self._decoding(index):
                image = converter.reformat(picture, format="rgb24").to_ndarray()
                degrees, is_mirrored = _orientation(picture)
                image = cv2.flip(image, 1) if is_mirrored else image
                frame = Frame(
                    image=np.ascontiguousarray(image, np.uint8),
                    stamp_ns=round((time_s - start_s) * 1e9),
                    source=self.name,
                    index=index,
                )
                yield turned(frame, (extra + degrees) % 360)

    def _open(self) -> InputContainer:
        try:
            return av.open(str(self._path), "r", options=_OPTIONS, metadata_errors="replace")
        except av.FFmpegError as error:
            raise InputError(
                f"{self._path} is not a video that can be read ({error.strerror}). If it is cut"
                " short, copy it again; or give a folder of images, a bag or a .sens file."
            ) from error

    def _decoded(self, quiet: bool = False) -> Generator[tuple[int, av.VideoFrame], None, None]:
        index = 0
        with self._open() as container:
            stream = _films(container)[0]
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            packets, end_s = 0, 0.0
            try:
                for packet in container.demux():
                    if packet.pts is not None and packet.time_base:  # sound may outlast the picture
                        ticks = packet.pts + (packet.duration or 0)
                        end_s = max(end_s, float(ticks * packet.time_base))
                    if packet.stream is not stream:
                        continue
                    packets += packet.size > 0
                    pictures = None
                    with suppress(av.FFmpegError) if quiet else self._decoding(index):
                        self._check_decodable(index)
                        pictures = stream.decode(packet)
                    yield from enumerate(pictures or (), start=index)
                    index += 1 if pictures is None else len(pictures)
                whole = packets >= 0.9 * (self.length or 0)  # an edit list may hide a few
                last_s = _SLACK_S + 1 / float(stream.average_rate or 1)
                whole &= not end_s or end_s + last_s >= (container.duration or 0) / av.time_base
            except av.FFmpegError as error:
                check_device(self._path, error)
                whole = False
        if not whole and not quiet:
            told = f"{self._path} is cut short: it breaks off after {index} frames, which are read."
            self.faults.report("cut_short", told)


class Stills:
    """A video's pictures as stored, by number. Going back costs decoding it from the start."""

    def __init__(self, file: Path | zipfile.Path) -> None:
        self._file = file
        self._pictures: Iterator[av.VideoFrame] = iter(())
        self._picture: av.VideoFrame | None = None
        self._at = -1
        with self._opened() as container:
            stream = _films(container)[0]
            self.count = stream.frames or sum(p.size > 0 for p in container.demux(stream))

    def picture(self, number: int) -> Image:
        if self._at < 0 or number < self._at:
            self._at, self._pictures = -1, self._decoded()
        while self._at < number:
            self._at += 1
            self._picture = None  # so that it stays if decoding fails
            self._picture = next(self._pictures, None)
        if self._picture is None:
            raise InputError(f"{self._file} breaks off before frame {number}.")
        return np.ascontiguousarray(self._picture.to_ndarray(format="rgb24"), np.uint8)

    def _decoded(self) -> Iterator[av.VideoFrame]:
        """It ends at a damaged frame, since later ones would get the wrong numbers."""
        with self._opened() as container:
            stream = _films(container)[0]
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            yield from container.decode(stream)

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        # An edit list would hide frames that the other files count.
        options = _OPTIONS | {"ignore_editlist": "1"}
        try:
            with self._file.open("rb") as stream, av.open(stream, "r", options=options) as opened:
                yield opened
        except (av.FFmpegError, IndexError, zipfile.BadZipFile) as error:
            check_device(self._file, error)
            raise InputError(f"{self._file} is cut short or damaged. Export it again.") from error


def _films(container: InputContainer) -> list[av.VideoStream]:
    """The video tracks, a cover picture last."""
    return sorted(
        container.streams.video, key=lambda s: bool(s.disposition & Disposition.attached_pic)
    )


def _orientation(picture: av.VideoFrame) -> tuple[int, bool]:
    """The clockwise turn that the file asks for, and whether left and right swap before it."""
    tag = picture.side_data.get("DISPLAYMATRIX")
    if tag is None:
        return 0, False
    a, b, _, c, d = np.frombuffer(bytes(tag), np.int32)[:5].astype(float)
    # (c, d) is where the stored picture's downward axis points, which mirroring leaves alone.
    return 90 * round(np.degrees(np.arctan2(-c, d)) / 90) % 360, bool(a * d < b * c)
