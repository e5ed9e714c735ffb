"""Damage is named, and never made worse."""

import shutil
from contextlib import closing

import pytest
from support.days import Days
from support.world import World, dining_room, labels, world_settings

from sgr3_ros.cli.main import main
from sgr3_ros.core.errors import StoreError
from sgr3_ros.core.frame import FrameKey, Window
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.runtime.delivery.spool import Spool
from sgr3_ros.runtime.delivery.wire import pack
from sgr3_ros.runtime.mapper import Mapper

ROOM = ["chair", "chair", "cup", "table"]


def zeroed(data, start, end):
    return data[:start] + bytes(len(data[start:end])) + data[end:]


DAMAGE = {
    "empty": lambda data: b"",
    "one byte": lambda data: data[:1],
    "half": lambda data: data[: len(data) // 2],
    "short": lambda data: data[:-100],
    "zeroed": lambda data: bytes(len(data)),
    "end zeroed": lambda data: zeroed(data, len(data) // 2, len(data)),
    "unreadable": None,
}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    days = Days(tmp_path_factory.mktemp("sound"))
    days.map("monday", World(dining_room()), 0, 1)
    return days.folder


@pytest.fixture
def folder(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "map")


def spoil(file, damage):
    if DAMAGE[damage]:
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    else:  # root reads any file
        file.unlink()
        file.mkdir()


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("[!.]*") if file.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["map.sqlite", "graph.json", "keyframes/1.jpg"])
def test_every_writer_stops_with_the_files_name_and_changes_nothing(folder, name, damage, capsys):
    spoil(folder / name, damage)
    before = files(folder)
    for words in (["edit", "rename", "2", "mug"], ["sessions", "--drop", "1"]):
        assert main([words[0], str(folder), *words[1:]])
        assert str(folder / name) in capsys.readouterr().err
    with pytest.raises(StoreError, match=name):
        Mapper(world_settings(), folder)
    assert files(folder) == before


@pytest.mark.parametrize("name", ["map.sqlite", "keyframes/1.jpg"])
def test_zeros_inside_a_file_are_found_when_it_is_read_and_blame_no_frame(folder, name, capsys):
    data = (folder / name).read_bytes()
    start = 2000 if name.endswith("jpg") else data.index(b'"first_session"') + 20
    (folder / name).write_bytes(zeroed(data, start, start + 4))
    assert main(["edit", str(folder), "add", "1", "0.1,0.1,0.3,0.3", "plug"]) == 1
    assert f"{folder / name} is damaged" in capsys.readouterr().err


def test_patches_that_are_damaged_under_a_running_mapper_blame_no_frame(folder):
    world = World(dining_room(), run="tuesday")
    with closing(Mapper(world_settings(), folder, world)) as mapper:
        mapper._folder.store._db.execute(
            "UPDATE entries SET value = zeroblob(length(value)) WHERE kind = 'patches'"
        )
        with pytest.raises(StoreError, match=r"map\.sqlite is damaged"):
            mapper.process(world.window(0))
        assert not mapper.set_aside and not mapper.counts.get("failures")


def test_a_store_that_is_older_than_its_graph_costs_no_picture(sound, folder, capsys):
    Days(folder).map("tuesday", World(dining_room(24), seed=1), 12, 13)
    shutil.copy(sound / "map.sqlite", folder)
    before = files(folder)
    assert main(["edit", str(folder), "rename", "2", "mug"]) == 1
    assert "map.sqlite beside it is older" in capsys.readouterr().err and files(folder) == before
    assert main(["repair", str(folder)]) == 0
    assert labels(read_graph(folder)) == ROOM and len([*folder.glob("damaged/*")]) == 3


def test_repair_lets_the_map_go_on_and_deletes_nothing(folder, capsys):
    assert main(["repair", str(folder)]) == 0 and "is sound" in capsys.readouterr().out
    with closing(Spool(folder / "waiting.sqlite")) as spool:
        keyframe = World([]).keyframe(0)
        spool.add(keyframe.key, pack(Window(keyframes=(keyframe,))), FrameKey("camera", 0))
    for name in ("graph.json", "keyframes/1.jpg", "waiting.sqlite"):
        spoil(folder / name, "short")
    assert main(["view", str(folder), "--no-open"]) and "sgr3 repair" in capsys.readouterr().err
    assert main(["repair", str(folder)]) == 0
    graph = read_graph(folder)
    assert labels(graph) == ROOM and [k.image for k in graph.keyframes.values()] == [
        "",
        "keyframes/2.jpg",
    ]
    assert len([*folder.glob("damaged/*")]) == 3
    assert main(["view", str(folder), "--no-open"]) == 0
    assert labels(Days(folder).map("tuesday", World(dining_room()), 0, 1)) == ROOM


def test_a_page_names_a_damaged_picture(folder, capsys):
    spoil(folder / "keyframes/1.jpg", "half")
    assert main(["view", str(folder), "--no-open"]) == 1
    assert "keyframes/1.jpg is damaged" in capsys.readouterr().err
