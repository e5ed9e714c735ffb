import subprocess
import sys

import pytest
from support.dds import isolated_dds
from support.recordings import small_frames, write_sens
from support.scripted_vlm import CUP_ON_TABLE, Fault, ScriptedVlm
from support.stages import picture, scripted_settings

from sgr3_ros.cli.main import main
from sgr3_ros.core.frame import ReferenceEdge
from sgr3_ros.retrieval.base import KnowledgeBaseWriter

pytestmark = pytest.mark.slow
SCRIPTED = ["retrieval.encoder=support.stages:PixelEncoder", "retrieval.grid=4x4"]


@pytest.fixture
def doctor(capsys):
    """Gives the exit status, and each subject's verdicts and texts."""

    def run(*assignments, options=("--listen", "0")):
        status = main(["doctor", *options, *(f"--set={word}" for word in assignments)])
        said = {}
        for line in capsys.readouterr().out.splitlines():
            verdict, subject, text = line.split(maxsplit=2)
            said[subject] = said.get(subject, "") + f"{verdict} {text}\n"
        return status, said

    return run


def test_a_sound_set_up_passes_and_contacts_no_server(doctor, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("a connection was made"))
    status, said = doctor()
    assert status == 0
    assert list(said) == ["Python", "Packages", "ROS", "GPU", "Models", "Base", "VLM"]
    assert sys.executable in said["Python"] and "facebook/dinov2-small" in said["Models"]


def test_every_failure_is_told_with_its_fix(doctor, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("ROS_DISTRO", "humble")
    status, said = doctor(
        f"retrieval.kb={tmp_path}",
        "generation.device=cuda:63",
        "generation.generator=vlm",
        "keyframes.model=nobody/nothing",
    )
    assert status == 1
    for subject, words in {
        "Packages": f"timm does not work in {sys.executable}",
        "ROS": "has the ROS wheels",
        "GPU": "Give auto or cpu",
        "Models": "nobody/nothing is not downloaded",
        "Base": str(tmp_path),
        "VLM": "sgr3 serve",
    }.items():
        assert said[subject].startswith("FAIL") and words in said[subject]


def test_a_base_must_suit_the_encoder(doctor, tmp_path):
    with KnowledgeBaseWriter(tmp_path / "kb", scripted_settings()) as writer:
        writer.add_scene("room", [("0", picture(0), [ReferenceEdge("cup", "on", "table")])])
        writer.finish()
    assert doctor(f"retrieval.kb={tmp_path}/kb", *SCRIPTED)[1]["Base"].startswith("ok")
    assert doctor(f"retrieval.kb={tmp_path}/kb")[1]["Base"].startswith("FAIL")


@pytest.mark.parametrize(
    ("step", "verdicts"), [(CUP_ON_TABLE, ["ok", "FAIL", "ok"]), (Fault(401), ["FAIL"])]
)
def test_the_server_s_schema_boxes_and_speed_are_tried(doctor, step, verdicts):
    with ScriptedVlm([step]) as server:
        status, said = doctor(f"vlm.url={server.url}")
    assert status == 1 and [line.split()[0] for line in said["VLM"].splitlines()] == verdicts


def test_download_fetches_what_is_missing(doctor, monkeypatch):
    fetched = []

    def offline(name, **_):
        fetched.append(name)
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    _, said = doctor("keyframes.model=nobody/nothing", options=("--download", "--listen", "0"))
    assert "nobody/nothing" in fetched and said["Models"].startswith("FAIL Cannot download")


def test_the_camera_over_dds(doctor, tmp_path):
    def once_it_says(words, *assignments):
        for _ in range(15):  # the player takes a while to start, and to be discovered
            status, said = doctor(*assignments, options=("--listen", "2"))
            if words in said["Camera"]:
                return status, said["Camera"]
        pytest.fail(said["Camera"])

    recording = write_sens(tmp_path / "a.sens", small_frames(30))
    with isolated_dds():
        status, said = once_it_says("no image topic")
        assert (status, said[:4]) == (0, "note")
        command = [sys.executable, "-m", "sgr3_ros", "play", str(recording), "--loop"]
        with subprocess.Popen(command) as player:
            try:
                status, said = once_it_says("depth, poses in map")
                assert status == 0 and "64×48, rgb8" in said and "Hz, reliable" in said
                status, said = once_it_says("/camera/color/image_raw", "camera.image_topic=/rgb")
                assert status == 1 and "no image topic /rgb" in said
            finally:
                player.terminate()
