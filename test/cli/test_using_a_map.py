"""query, edit and export as a user types them, on a map that fusion made."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from support.world import World, dining_room, labels, named, triplets, world_settings

from sgr3_ros.api import open_map
from sgr3_ros.cli.main import main
from sgr3_ros.runtime.mapper import Mapper


@pytest.fixture
def world():
    return World(dining_room(), depth=True)


@pytest.fixture
def folder(world, tmp_path):
    return observe(world, tmp_path / "my map")


@pytest.fixture
def sgr3(folder, capsys):
    def run(command, *words, status=0):
        capsys.readouterr()
        assert main([command, str(folder), *map(str, words)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def observe(world, folder):
    with closing(Mapper(world_settings(), folder, world)) as mapper:
        for steps in ((0, 1), (2, 3)):
            mapper.process(world.window(*steps))
    return folder


def test_query_for_people_and_for_programs(sgr3, world):
    assert "m in frame map" in sgr3("query", "mug", "on", "the", "table")
    assert sgr3("query", "giraffe").startswith("No match.")
    answer = json.loads(sgr3("query", "what is on the table?", "--json"))
    (match,) = answer["matches"]
    assert (answer["frame_id"], match["object"]["label"]) == ("map", "cup")
    assert match["object"]["position"] == pytest.approx(world.position(world.things[1]), abs=0.1)
    assert [other["label"] for other in match["related"]] == ["table"]
    assert Path(match["image"]).is_file()


def test_corrections_outlast_later_views(sgr3, world, folder):
    graph = open_map(folder).graph
    cup, chairs = (
        named(graph, "cup").id,
        [i for i, o in graph.objects.items() if o.label == "chair"],
    )
    (support,) = (r.id for r in graph.relations.values() if r.predicate == "standing on")
    assert (
        sgr3("edit", "rename", cup, "Pencil", "pot") == f"Renamed cup {cup} to pencil pot {cup}.\n"
    )
    sgr3("edit", "rename", support, "lying on", "--relation")
    sgr3("edit", "delete", chairs[0])
    graph = open_map(observe(world, folder)).graph
    assert labels(graph) == ["chair", "pencil pot", "table"]
    assert ("pencil pot", "lying on", "table") in triplets(graph)
    sgr3("edit", "merge", chairs[1], named(graph, "table").id)
    assert sgr3("query", chairs[1]).startswith("table")


def test_a_map_that_is_being_written_answers_but_takes_no_edit(sgr3, folder):
    with closing(Mapper(world_settings(), folder)):
        assert sgr3("query", "cup").startswith("cup")
        assert "/scene_graph/edit" in sgr3("edit", "delete", 1, status=2)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (("edit", "delete", 99), "no object 99"),
        (("edit", "delete", 1, 2), "MAP delete ID."),
        (("edit", "merge", 1, "cup"), "MAP merge ID INTO_ID."),
        (("edit", "move", 1), "rename ID NAME, or merge"),
        (("export", "--to", "pdf"), "graphml, dot, 3dssg, spark-dsg, text"),
        (("export", "--to", "3dssg", "graph.json"), "belongs to the map"),
        (("export", "--to", "dot", "."), "Cannot write"),
        (("view", "-o", "map.sqlite"), "belongs to the map"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(sgr3, folder, monkeypatch, words, reason):
    monkeypatch.chdir(folder)
    before = open_map(folder).graph
    assert reason in sgr3(*words, status=2)
    assert open_map(folder).graph == before


@pytest.mark.parametrize("words", ["query cup", "view", "edit delete 1", "export --to dot"])
def test_a_mistyped_folder_is_not_created(tmp_path, capsys, words):
    command, *rest = words.split()
    assert main([command, str(tmp_path / "typo"), *rest]) == 2
    assert "Cannot read" in capsys.readouterr().err
    assert not (tmp_path / "typo").exists()
