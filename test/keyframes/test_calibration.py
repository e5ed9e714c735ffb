from itertools import islice

import cv2
import pytest
from support.stages import PixelEncoder, frame, picture, scripted_settings

from sgr3_ros.cli.main import main
from sgr3_ros.core.settings import load_settings
from sgr3_ros.keyframes import KeyFrameFilter
from sgr3_ros.keyframes.calibration import calibrate
from sgr3_ros.keyframes.encoders import load_encoder
from sgr3_ros.sources import open_recording

SCRIPTED = ["--set", "keyframes.encoder=support.stages:PixelEncoder"]


def folder_of(tmp_path, seeds):
    for n, seed in enumerate(seeds):
        cv2.imwrite(str(tmp_path / f"{n}.png"), picture(seed))
    return str(tmp_path)


@pytest.mark.slow
def test_the_table_is_what_the_filter_keeps():
    blends = [(picture(n // 4), picture(n // 4 + 1), n % 4 / 4) for n in range(40)]
    images = [cv2.addWeighted(a, 1 - t, b, t, 0) for a, b, t in blends]
    frames = [frame(image, second) for second, image in enumerate(images)]  # none is spared
    result = calibrate(frames, scripted_settings(), PixelEncoder(), 100)
    assert len(set(result.kept.values())) > 3
    for threshold, count in result.kept.items():
        settings = scripted_settings(keyframes__threshold=threshold, keyframes__shortlist=0)
        filter_ = KeyFrameFilter(settings)
        assert sum(bool(filter_.offer(f)) for f in frames) == count


@pytest.mark.parametrize("more", [[], ["--set", "keyframes.threshold=1"]])
def test_the_command_recommends_a_threshold(tmp_path, capsys, more):
    source = folder_of(tmp_path, [*range(8)] * 2)
    assert main(["calibrate", source, "--limit", "12", *SCRIPTED, *more]) == 0
    text = capsys.readouterr().out
    assert "the first 12 frames" in text
    assert " 8  recommended" in text
    assert "--set keyframes.threshold=0." in text


def test_a_still_camera_cannot_calibrate(tmp_path, capsys):
    assert main(["calibrate", folder_of(tmp_path, [1] * 9), *SCRIPTED]) == 2
    assert "too few different views" in capsys.readouterr().err


@pytest.mark.slow
def test_dino_and_its_default_threshold_on_real_frames(data):
    settings = load_settings()
    encoder = load_encoder(settings)
    frames = list(islice(open_recording(str(data / "desk"), settings), 12))
    recommended = calibrate(frames, settings, encoder, 100).recommended
    assert recommended == pytest.approx(settings.keyframes.threshold, abs=0.04)
    filter_ = KeyFrameFilter(settings, encoder)
    assert filter_.offer(frames[0])
    assert filter_.offer(frames[8])
    revisit = cv2.convertScaleAbs(cv2.resize(frames[0].image[20:, 20:], (1280, 960)), alpha=0.7)
    assert not filter_.offer(frame(revisit), gated=True)
