import cv2
import numpy as np
import PIL.Image
import pytest
from support.recordings import COLOURS, assert_quadrants, encoded, quadrants, write_video

from sgr3_ros.core.errors import InputError, Sgr3Error
from sgr3_ros.core.settings import Settings, load_settings
from sgr3_ros.sources import open_recording


def test_an_image_folder_as_it_comes(tmp_path):
    folder = tmp_path / "Küche [2] é"
    (folder / "sub.jpg").mkdir(parents=True)
    for number, name in enumerate(["IMG_2.JPG", "img_9.png", "img_10.JPEG", "IMG_100.bmp"]):
        (folder / name).write_bytes(encoded(quadrants(16 + 2 * number), f".{name.split('.')[1]}"))
    for stray in ("notes.txt", "._IMG_2.JPG", ".DS_Store", "img_5.jpg", "depth_2.png"):
        (folder / stray).write_text("not a picture")
    recording = open_recording(f"{folder}/", Settings())
    found = [(frame.index, frame.image.shape[1]) for frame in recording]
    assert found == [(0, 16), (2, 18), (3, 20), (4, 22)]
    assert (recording.name, recording.length, recording.skipped) == (folder.name, 5, 1)


def test_names_that_are_times_sort_as_times(tmp_path):
    for number, name in enumerate(["1341847980.25", "1341847980.5", "1341847981.0"]):
        (tmp_path / f"{name}.png").write_bytes(encoded(quadrants(16 + 2 * number), ".png"))
    assert [f.image.shape[1] for f in open_recording(tmp_path, Settings())] == [16, 18, 20]


def test_exif_grey_16_bit_palette_and_alpha(tmp_path):
    rgb, exif = quadrants(), PIL.Image.Exif()
    exif[274] = 6
    PIL.Image.fromarray(np.rot90(rgb)).save(tmp_path / "1.jpg", exif=exif)
    PIL.Image.fromarray(rgb).convert("RGBA").save(tmp_path / "2.png")
    PIL.Image.fromarray(rgb).quantize(4).save(tmp_path / "3.png")
    cv2.imwrite(str(tmp_path / "4.png"), rgb[..., ::-1].astype(np.uint16) * 257)
    cv2.imwrite(str(tmp_path / "5.png"), rgb[..., 0])
    cv2.imwrite(str(tmp_path / "6.png"), rgb[..., 0].astype(np.uint16) * 257)
    frames = list(open_recording(tmp_path, Settings()))
    assert len(frames) == 6
    for frame in frames:
        assert_quadrants(frame.image, COLOURS if frame.index < 4 else COLOURS[..., [0, 0, 0]])


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_phone_video_is_turned_by_its_tag(tmp_path, rotation):
    stored = np.ascontiguousarray(np.rot90(quadrants(), -rotation // 90))
    path = write_video(tmp_path / "a.mov", [stored] * 3, rotation=rotation)
    recording = open_recording(path.rename(tmp_path / "vidéo 12:30 %d.MOV"), Settings())
    frames = list(recording)
    assert recording.length == 3
    assert [(f.index, f.stamp_ns) for f in frames] == [(0, 0), (1, 33333333), (2, 66666667)]
    assert_quadrants(frames[2].image)


def test_10_bit_hevc_and_the_rotation_setting(tmp_path):
    images = [np.ascontiguousarray(np.rot90(quadrants(96, 64)))] * 2
    path = write_video(tmp_path / "a.mp4", images, codec="libx265", pix_fmt="yuv420p10le")
    frames = list(open_recording(path, load_settings(overrides={"camera.rotation": 90})))
    assert len(frames) == 2
    assert_quadrants(frames[1].image)


def test_a_corrupt_video_frame_is_counted_and_skipped(tmp_path):
    path = write_video(tmp_path / "a.mov", [quadrants()] * 5, codec="png", pix_fmt="rgb24")
    parts = path.read_bytes().split(b"\x89PNG")
    path.write_bytes(b"\x89PNG".join(parts[:3]) + b"junk" + b"\x89PNG".join(parts[3:]))
    recording = open_recording(path, Settings())
    assert [frame.index for frame in recording] == [0, 1, 3, 4]
    assert recording.skipped == 1


def test_a_video_that_is_cut_short_gives_what_it_has_and_says_so(tmp_path, caplog):
    images = list(np.random.default_rng(0).integers(0, 255, (30, 48, 64, 3), np.uint8))
    path = write_video(tmp_path / "a.mp4", images, options={"movflags": "faststart"})
    assert len(list(open_recording(path, Settings()))) == 30 and "cut" not in caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 5 < len(list(open_recording(path, Settings()))) < 20
    assert "a.mp4 is cut short" in caplog.text


@pytest.mark.slow
def test_the_kitchen_video(data):
    recording = open_recording(data / "kitchen-30hz.mp4", Settings())
    frame = next(frame for frame in recording if frame.index == 212)
    assert (recording.length, frame.stamp_ns) == (1000, 7066666667)
    assert frame.image.shape == (480, 640, 3)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("absent.mp4", None, "does not exist"),
        ("empty.mp4", b"", "is empty"),
        ("page.mp4", b"<html>Not found</html>", "not a video"),
        ("notes.txt", b"a line of text\n" * 500, "video"),
        ("scan.tgz", b"\x1f\x8b", "Unpack it"),
        ("a.jpg", b"junk", "not a JPEG"),
        ("a.bag", b"junk", "no bag"),
        ("a.db3", b"junk", "no bag"),
        ("a.mcap", b"junk", "no bag"),
        ("a.db3.zstd", b"junk", "damaged"),
        ("a.zip", b"junk", "no zip"),
        ("folder/notes.txt", b"junk", "no images"),
        ("folder/1.jpg", b"junk", r"No frame .*1\.jpg"),
        ("folder/metadata.yaml", b"junk", r"no \.db3"),
    ],
)
def test_bad_input_is_refused_when_opened(tmp_path, name, content, words):
    if content is not None:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    given = name.split("/")[0]
    with pytest.raises(InputError, match=words) as refusal:
        open_recording(str(tmp_path / given), Settings())
    assert given in str(refusal.value)


def test_an_empty_folder_an_empty_name_and_an_absent_webcam(tmp_path):
    for given, words in ((tmp_path, "empty folder"), ("", "not exist"), ("webcam:97", "plugged")):
        with pytest.raises(InputError, match=words):
            open_recording(given, Settings())


def test_a_webcam_is_live_until_it_stops(tmp_path, monkeypatch):
    # OpenCV's real capture, with a file standing in for the device.
    path, capture = write_video(tmp_path / "a.mp4", [quadrants()] * 3), cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: capture(str(path)))
    webcam, frames = open_recording("webcam:0", Settings()), []
    with pytest.raises(Sgr3Error, match="webcam:0 has stopped"):
        frames.extend(webcam)
    assert webcam.live and webcam.length is None
    assert [frame.index for frame in frames] == [None] * 3
    assert_quadrants(frames[0].image)


@pytest.mark.parametrize("rotation", [0, 90, 180])
def test_a_mirrored_video_is_shown_as_ffmpeg_would(tmp_path, rotation):
    """FFmpeg's tag turns the stored picture, and then mirrors it."""
    stored = np.ascontiguousarray(np.rot90(quadrants()[:, ::-1], -rotation // 90))
    path = write_video(tmp_path / "a.mp4", [stored] * 2, rotation=rotation, mirrored=True)
    assert_quadrants(next(iter(open_recording(path, Settings()))).image)


def test_a_video_that_does_not_count_its_frames_is_found_cut_by_its_duration(tmp_path, caplog):
    images = list(np.random.default_rng(0).integers(0, 255, (60, 48, 64, 3), np.uint8))
    path = write_video(tmp_path / "a.mkv", images)
    assert len(list(open_recording(path, Settings()))) == 60 and "cut" not in caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert 20 < len(list(open_recording(path, Settings()))) < 50
    assert "a.mkv is cut short" in caplog.text
