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


@pytest.mark.slow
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


@pytest.mark.slow
def test_each_new_correction_and_its_undoing(sgr3, folder):
    before = open_map(folder).graph
    cup, table = named(before, "cup"), named(before, "table")
    sgr3("view", "--no-open")
    assert sgr3("edit", "add", 1, "0.05,0.1,0.25,0.3", "wall", "clock") == "Added wall clock 5.\n"
    assert "wall clock" in (folder / "graph.html").read_text()
    assert sgr3("edit", "relate", 5, "higher", "than", cup.id).startswith("Added")
    assert sgr3("edit", "confirm", table.id).startswith("Confirmed")
    assert "split from cup" in sgr3("edit", "split", cup.id, cup.sightings[0].keyframe)
    assert "corrected after revision" in sgr3("edit", "delete", table.id, "--revision", 1, status=2)
    assert "Undo it first" in sgr3("edit", "undo", 1, status=2)
    assert "undid edit 3 (confirmed)" in sgr3("edit", "undo", 3)
    assert sgr3("edit", "history").count("(undone)") == 1
    for _ in range(3):
        sgr3("edit", "undo")
    after = open_map(folder).graph
    assert (after.objects, after.relations) == (before.objects, before.relations)
    assert "no edit to undo" in sgr3("edit", "undo", status=2)


def test_rooms_are_named_and_the_name_is_asked_for(sgr3, folder):
    (room,) = open_map(folder).graph.rooms
    sgr3("edit", "rename", room, "Anna's", "den", "--room")
    sgr3("edit", "retype", room, "office")
    assert "Anna's den (room" in sgr3("query", "which room is the cup in")
    assert sgr3("query", "cup in Anna's den").startswith("cup")
    sgr3("edit", "undo", 1)
    assert [(r.name, r.type) for r in open_map(folder).graph.rooms.values()] == [("", "office")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("the nearest chair", "found"),
        ("piano", "not_found"),
        ("the broken chair", "cannot_tell"),
        ("the wobbly chair", "not_understood"),
        ('{"where": {"label": "cup"}}', "found"),
    ],
)
def test_every_kind_of_answer_exits_with_0(sgr3, text, status):
    assert json.loads(sgr3("query", text, "--json", "--from", "-1,0"))["status"] == status


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (("edit", "delete", 99), "no object 99"),
        (("edit", "delete", 1, 2), "MAP delete ID."),
        (("edit", "add", 1, "cup"), "LEFT,TOP,RIGHT,BOTTOM"),
        (("edit", "rename", 9, "den", "--room"), "no room 9"),
        (("query", "cup", "--from", "here"), "X,Y"),
        (("query", "cup", "--from", "nan,1"), "X,Y"),
        (("edit", "merge", 1, "cup"), "MAP merge ID INTO_ID."),
        (("edit", "paint", 1), "rename ID NAME, or merge"),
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
