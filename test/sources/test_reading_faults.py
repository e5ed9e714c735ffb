"""A frame's fault costs that frame. The machine's fault stops the reading."""

import errno
import tracemalloc
from pathlib import Path

import pytest
from support.node_parts import numbered, write_numbered
from support.recordings import write_video

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.settings import Settings
from sgr3_ros.sources import open_recording, pictures
from sgr3_ros.sources.bags.writing import write_bag
from sgr3_ros.sources.datasets.parsers import pose_lines
from sgr3_ros.sources.identity import fingerprint


@pytest.fixture
def frames(tmp_path):
    return write_numbered(tmp_path / "frames", 6)


@pytest.mark.parametrize("kind", ["pictures", "video", "bag"])
def test_a_frame_that_is_passed_over_is_skipped_and_the_rest_are_read(kind, frames, tmp_path):
    if kind == "video":
        frames = write_video(tmp_path / "a.avi", list(map(numbered, range(6))), codec="ffv1")
    elif kind == "bag":
        write_bag(open_recording(frames, Settings()), frames := tmp_path / "bag")
    recording = open_recording(frames, Settings())
    recording.passed_over.add(2)
    assert [frame.index for frame in recording] == [0, 1, 3, 4, 5]
    assert (recording.skipped, recording.loss) == (1, "")


def test_whatever_a_decoder_raises_costs_one_frame(frames, monkeypatch):
    recording, decode = open_recording(frames, Settings()), pictures.decode_picture
    monkeypatch.setattr(
        pictures,
        "decode_picture",
        lambda data, name, **_: 1 / 0 if "00002" in name else decode(data, name),
    )
    assert [frame.index for frame in recording] == [0, 1, 3, 4, 5]


def test_a_failing_disk_is_no_corrupt_picture(frames, monkeypatch):
    def failing(*_):
        raise OSError(errno.EIO, "Input/output error")

    reading = iter(open_recording(frames, Settings()))
    next(reading)
    monkeypatch.setattr(Path, "open", failing)
    with pytest.raises(Sgr3Error, match=r"Cannot read .*00001\.png"):
        next(reading)


def test_many_corrupt_pictures_are_a_loss(frames):
    for file in sorted(frames.iterdir())[3:]:
        file.write_bytes(b"")
    recording = open_recording(frames, Settings())
    assert len(list(recording)) == 3 and recording.loss.startswith("3 frames")


def test_a_map_among_the_photos_is_neither_input_nor_content(frames):
    before = fingerprint(frames)
    write_numbered(frames / "keyframes", 2)
    for name in ("map.sqlite", "graph.json", "graph.html"):
        (frames / name).write_text("{}")
    assert (fingerprint(frames), open_recording(frames, Settings()).length) == (before, 6)
    (frames / "00005.png").unlink()
    assert fingerprint(frames) != before


@pytest.mark.parametrize("line", ["1 0 0 0\n", "1 0 0 0 0 1 0 0 0 0 1 0\n", "1 0 0 0 0 0 0 1\n"])
def test_a_list_of_poses_takes_memory_in_proportion(line, tmp_path):
    (file := tmp_path / "poses.txt").write_text(line * 8000)
    tracemalloc.start()
    pose_lines(None, file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * file.stat().st_size
    file.write_text(line * 1_000_001)
    with pytest.raises(InputError, match="limit of 1,000,000 lines"):
        pose_lines(None, file)
