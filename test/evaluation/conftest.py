import pytest
from support.flat_scan import Copyist, write_download
from support.world import world_settings

from sgr3_ros.cli.main import main
from sgr3_ros.runtime.offline import map_recording
from sgr3_ros.sources import open_recording


@pytest.fixture
def download(tmp_path, monkeypatch):
    monkeypatch.setattr("sgr3_ros.evaluation.truth.cache_dir", lambda: tmp_path / "cache")
    return write_download(tmp_path / "3RScan", ("room-a", "room-b"))


@pytest.fixture
def mapped(download, tmp_path):
    settings = world_settings(keyframes__threshold=1)
    recording = open_recording(download / "room-a", settings)
    map_recording(recording, settings, tmp_path / "map", Copyist())
    return tmp_path / "map"


@pytest.fixture
def sgr3_eval(capsys):
    def run(*arguments):
        status = main(["eval", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run
