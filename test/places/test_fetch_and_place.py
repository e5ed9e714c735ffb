"""Reaching, putting down and recording a move, in a scripted room of cuboids."""

import json
import math
import shutil
from contextlib import closing

import numpy as np
import pytest
import trimesh
from support.cuboids import Body, Room, around, table
from support.world import named, triplets, world_settings

from sgr3_ros.api import InputError, open_map
from sgr3_ros.cli.main import main
from sgr3_ros.core.predicates import support_words, words_for
from sgr3_ros.places.goals import NoGoalError
from sgr3_ros.places.grid import at, read_grid
from sgr3_ros.runtime.keeper import Keeper
from sgr3_ros.runtime.mapper import Mapper

pytestmark = pytest.mark.slow
TOUR = [*around(10), *around(8, 1.6, (1.2, 1.2, 0.3)), *around(8, 2.6, (0, 0, 0))]
STOOL, LUMP, SHELF = (0.3, -0.75), (-0.35, 0.0), (-2.0, 2.0)


def room(cup_at=(0.4, 0.1, 0.75), run="monday"):
    """The generator reports neither the stool nor the lump on the table."""
    cup = [Body("cup", [(*cup_at, 0.12, 0.12, 0.14)])] if cup_at else []
    return Room(
        table(),
        Body("cabinet", [(*SHELF, 0, 0.7, 0.7, 0.6)]),
        Body("", [(*STOOL, 0, 0.3, 0.3, 0.45)]),
        Body("", [(*LUMP, 0.75, 0.6, 0.7, 0.1)]),
        *cup,
        run=run,
    )


def visit(folder, world):
    with closing(Mapper(world_settings(), folder, world)) as mapper:
        world.tour(mapper, [*TOUR, *around(6, 1.3, (*SHELF, 0.6), (270, 370))])
        mapper.finish()
    return open_map(folder)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return visit(tmp_path_factory.mktemp("room"), room())


@pytest.fixture
def own(scene, tmp_path):
    return open_map(shutil.copytree(scene.folder, tmp_path / "map"))


def gap(point, centre, *sides):
    return np.linalg.norm((np.abs(np.subtract(point[:2], centre)) - np.divide(sides, 2)).clip(0))


@pytest.mark.parametrize("reach_m", [0.7, 1.0, 1.4])
def test_a_goal_is_in_reach_and_clear_of_what_has_no_name(scene, reach_m):
    goal, cup = scene.goal("the cup", (2, -2), reach_m=reach_m), named(scene.graph, "cup")
    assert math.dist(goal.position[:2], cup.position[:2]) <= reach_m
    assert min(gap(goal.position, (0, 0), 1.4, 0.8), gap(goal.position, STOOL, 0.3, 0.3)) >= 0.22


@pytest.mark.parametrize("text", ["the table", "put it on the table", "on top of the table"])
def test_a_place_is_on_the_bare_top(scene, text):
    goal = scene.place(text, 0.12, 0.8)
    assert goal.point[2] == pytest.approx(0.75, abs=0.03)
    assert abs(goal.point[0]) < 0.7 - 0.06 and abs(goal.point[1]) < 0.4 - 0.06
    assert min(gap(goal.point, LUMP, 0.6, 0.7), gap(goal.point, (0.4, 0.1), 0.12, 0.12)) > 0.06
    assert math.dist(goal.point[:2], goal.position[:2]) <= 0.8


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda scene: scene.place("table", 0.7), NoGoalError, "it is full"),
        (lambda scene: scene.place("cup"), NoGoalError, "no level top"),
        (lambda scene: scene.place("table", 0.1, 0.25), NoGoalError, "out of reach"),
        (lambda scene: scene.goal("cup", reach_m=0.3), NoGoalError, "out of reach"),
        (lambda scene: scene.goal("cup", reach_m=math.nan), InputError, "reach must be"),
        (lambda scene: scene.place("room 1"), InputError, "is a room"),
        (lambda scene: scene.place("object 999"), InputError, "no object 999"),
        (lambda scene: scene.place("table " * 200), InputError, "600 characters"),
        (lambda scene: scene.move(999, (0, 0, 0)), InputError, "no object 999"),
        (
            lambda scene: scene.move(named(scene.graph, "cup").id, (90, 0, 0)),
            InputError,
            "from wherever",
        ),
        (lambda scene: scene.move(named(scene.graph, "cup").id, (0, 0)), InputError, "X,Y,Z"),
        (
            lambda scene: scene.move(named(scene.graph, "floor").id, (0, 0, 0)),
            InputError,
            "building",
        ),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(own, ask, error, message):
    with pytest.raises(error, match=message):
        ask(own)
    assert open_map(own.folder).graph == own.graph


def test_a_move_takes_the_support_and_the_history_along_and_can_be_undone(own, capsys):
    cup, spot = named(own.graph, "cup"), own.place("cabinet").point
    assert main(["edit", str(own.folder), "move", str(cup.id), ",".join(map(str, spot))]) == 0
    moved = open_map(own.folder)
    now = moved.graph.objects[cup.id]
    assert now.position == pytest.approx(np.add(spot, (0, 0, cup.size[2] / 2)), abs=0.02)
    assert [holder for thing, _, holder in triplets(moved.graph) if thing == "cup"] == ["cabinet"]
    (event,) = moved.query("what moved today").events
    assert (event.origin, event.target) == (cup.position, now.position)
    assert math.dist(moved.place("cabinet").point[:2], spot[:2]) > 0.1
    assert math.dist(moved.goal("cup", reach_m=0.9).position[:2], spot[:2]) <= 0.9

    assert main(["edit", str(own.folder), "undo"]) == 0
    back = open_map(own.folder).graph
    assert back.objects[cup.id].position == pytest.approx(cup.position)
    assert triplets(back) == triplets(own.graph)


def test_what_a_thing_holds_moves_with_it_and_comes_back(own, capsys):
    held, holder = named(own.graph, "cup"), named(own.graph, "table")
    shift = np.array([1.2, 0.9, 0])
    where = ",".join(map(str, holder.position + shift))
    assert main(["edit", str(own.folder), "move", str(holder.id), where]) == 0
    assert "with all that it holds" in capsys.readouterr().out
    moved = open_map(own.folder)
    assert moved.graph.objects[held.id].position == pytest.approx(held.position + shift, abs=0.03)
    assert triplets(moved.graph) == triplets(own.graph)
    assert {e.label for e in moved.query("what moved today").events} == {"cup", "object", "table"}

    assert main(["edit", str(own.folder), "undo"]) == 0
    back = open_map(own.folder).graph
    assert back.objects[held.id].position == pytest.approx(held.position)
    assert triplets(back) == triplets(own.graph)


def test_a_thing_on_a_top_does_not_lean_against_it():
    (word, _), *_ = support_words("cup", "tv stand", 1, {}, words_for(), is_on_top=True)
    assert word == "standing on"


def test_a_far_support_is_refused_with_the_way_out(own, capsys):
    ids = [str(named(own.graph, label).id) for label in ("cup", "cabinet")]
    assert main(["edit", str(own.folder), "relate", ids[0], "standing on", ids[1]]) == 2
    assert f"move {ids[0]} X,Y,Z" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("truly", "events"),
    [
        ((-1.95, 1.95, 0.6), ["moved"]),
        ((0.4, 0.1, 0.75), ["moved", "moved"]),
        (None, ["moved", "gone"]),
    ],
    ids=["as said", "put back", "taken away"],
)
def test_the_camera_has_the_last_word_on_a_moved_thing(own, truly, events):
    cup = named(own.graph, "cup")
    own.move(cup.id, (*SHELF, 0.6))
    graph = visit(own.folder, room(truly, "tuesday")).graph
    cups = [thing for thing in graph.objects.values() if thing.label == "cup"]
    assert [thing.id for thing in cups] == [cup.id] * bool(truly)
    assert [e.kind for e in graph.events if e.object_id == cup.id] == ["added", *events]
    for thing in cups:
        assert math.dist(thing.position[:2], truly[:2]) < 0.04 and "placed" not in thing.attributes


def test_a_move_outlasts_a_dropped_session(own):
    cup = named(own.graph, "cup")
    moved = visit(own.folder, room(run="tuesday")).move(cup.id, (*SHELF, 0.6)).graph
    with closing(Keeper(world_settings(), own.folder)) as keeper:
        keeper.drop_session(2)
        now = keeper.graph.objects[cup.id].position
    assert now == pytest.approx(moved.objects[cup.id].position, abs=0.03)


def test_points_and_free_space_are_exported(scene, tmp_path):
    cup = named(scene.graph, "cup")
    own = scene.points(cup.id).points
    assert len(own) > 30 and np.abs(own - (0.4, 0.1, 0.82)).max() < 0.13
    assert main(["export", str(scene.folder), "--to", "ply", str(tmp_path / "map.ply")]) == 0
    cloud = trimesh.load(tmp_path / "map.ply")
    ids = cloud.metadata["_ply_raw"]["vertex"]["data"]["object_id"]
    assert np.median(cloud.vertices[ids == cup.id], axis=0) == pytest.approx(cup.position, abs=0.06)

    assert main(["export", str(scene.folder), "--to", "nav2", str(tmp_path / "my map")]) == 0
    grid = read_grid(tmp_path / "my map.yaml")
    cells = grid.cells([(1.5, -1.5), (0, 0.38), (3.8, 0)])
    assert at(grid.free, cells).tolist() == [True, False, False]
    assert at(grid.occupied, cells).tolist() == [False, True, False]


def test_place_prints_its_point(scene, capsys):
    assert main(["place", str(scene.folder), "the", "table", "--from", "2,-2", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["point"][2] == pytest.approx(0.75, abs=0.03) and printed["route"]
