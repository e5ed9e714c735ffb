import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.buildings import STOREY_M, THINGS, WALLS, Walk, whole_walk

from sgr3_ros.core.errors import InputError
from sgr3_ros.places.edits import NameRoom
from sgr3_ros.places.goals import NoGoalError, Robot, find_goal
from sgr3_ros.places.layers import Layers
from sgr3_ros.places.requests import targets_of

SOLIDS = np.array(
    WALLS
    + [(x - w / 2, y - d / 2, x + w / 2, y + d / 2) for _, (x, y, _), (w, d, _) in THINGS.values()]
)


def asker(walk, graph, *edits):
    layers = Layers({})
    graph = layers.apply(graph, walk)
    for edit in edits:
        layers.edit(edit(graph))
    graph = layers.apply(graph, walk)

    def search(text):
        return [thing for thing in graph.objects.values() if thing.label in text], ""

    def ask(text, start=None, radius_m=0.22, graph=graph):
        targets = targets_of(text, graph, search)
        return find_goal(graph, layers.plan, targets, start, Robot(radius_m=radius_m))

    ask.graph = graph
    return ask


@pytest.fixture(scope="module")
def ask():
    walk = whole_walk()
    return asker(walk, walk.graph(), lambda graph: NameRoom(graph.objects[3].room_id, "Lab 2"))


def clearance(points):
    xy = np.array(points)[:, None, :2]
    return np.linalg.norm(np.maximum(SOLIDS[:, :2] - xy, xy - SOLIDS[:, 2:]).clip(0), axis=-1).min()


@given(st.sampled_from(list(THINGS)), st.floats(1, 11), st.sampled_from([0.15, 0.3]))
def test_a_goal_faces_its_object_from_its_room_and_the_route_keeps_clear(ask, key, x, radius):
    label, centre, _ = THINGS[key]
    goal = ask(f"{label} {key}", (x, 2), radius)
    way = np.subtract(centre, goal.position)
    assert goal.yaw == pytest.approx(math.atan2(way[1], way[0]), abs=0.01)
    assert goal.position[0] // 4 == centre[0] // 4
    assert goal.route[0] == pytest.approx((x, 2, 0), abs=0.01) and goal.route[-1] == goal.position
    assert clearance(np.linspace(goal.route[:-1], goal.route[1:]).reshape(-1, 3)) > radius - 0.05


def test_of_several_it_takes_the_nearest_and_names_the_rest(ask):
    assert [ask("bed", (x, 2)).object_id for x in (1, 11)] == [2, 3]
    assert ask("bed", (1, 2)).others == (3,)
    assert "Also matched: bed 3." in ask("bed", (1, 2)).note


@pytest.mark.parametrize("text", ["lab 2", "Go to LAB 2.", "room {}"])
def test_a_room_by_name_and_the_rooms_on_the_way(ask, text):
    homes = tuple(ask.graph.objects[key].room_id for key in (1, 2, 3))
    goal = ask(text.format(homes[2]), (1, 1))
    assert (goal.object_id, goal.rooms) == (None, homes)
    assert 8.5 < goal.position[0] < 11.5
    assert ask("the kitchen").position[0] < 4


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("bed", (4, 0.5)), InputError, "wall"),
        (("bed", (1e30, 2)), InputError, "not in known free space"),
        (("bed", (math.nan, 2)), InputError, "finite"),
        (("bed", None, -1), InputError, "radius"),
        (("bed", (2, 2), 0.6), NoGoalError, "too narrow for a robot of radius 0.6"),
        (("bed 2", None, 1.9), NoGoalError, "no known free floor"),
        (("piano",), NoGoalError, "No object or room matches"),
        ((" ",), InputError, "Name an object"),
    ],
)
def test_no_goal_names_the_cause(ask, arguments, error, message):
    with pytest.raises(error, match=message):
        ask(*arguments)


def test_a_goal_in_the_maps_own_frame_says_so(ask):
    assert "not the robot's frame" in ask("bed", graph=replace(ask.graph, frame_id="sgr3_map")).note


def test_with_y_up_the_start_is_x_and_z():
    walk, turn = Walk().visit(0), Rotation.from_euler("x", -90, degrees=True)
    goal = asker(walk, walk.graph(turn))("refrigerator", (3, -2))
    assert goal.route[0] == pytest.approx((3, 0, -2), abs=0.01)
    ahead, _, up = Rotation.from_quat(goal.orientation).as_matrix().T
    assert up == pytest.approx((0, 1, 0), abs=1e-4)
    assert ahead @ (turn.apply(THINGS[1][1]) - goal.position) > 0.7


def test_a_route_takes_the_stairs():
    walk = Walk().visit(0).look(2, 2, 0, STOREY_M / 2).visit(0, STOREY_M)
    goal = asker(walk, walk.graph())("refrigerator", (3, 1, STOREY_M))
    assert (round(goal.route[0][2]), round(goal.route[-1][2])) == (STOREY_M, 0)
    assert len(goal.rooms) == 2 and "stairs" in goal.note


def test_with_poses_alone_the_goal_is_where_the_camera_saw_it():
    walk = Walk().visit(0)
    for _, _, points, _ in walk.views.values():
        points[:] = np.nan
    graph = walk.graph()
    graph = replace(graph, objects={k: replace(o, position=None) for k, o in graph.objects.items()})
    goal = asker(walk, graph)("refrigerator")
    assert goal.position[:2] == pytest.approx(graph.objects[1].view_pose.position[:2], abs=0.05)


def test_without_poses_there_is_no_goal():
    walk = Walk().visit(0)
    with pytest.raises(NoGoalError, match="no camera poses"):
        asker(walk, walk.graph(poses=False))("refrigerator")


def test_a_start_just_off_free_space_is_moved_to_it(ask):
    goal = ask("bed", (6, 3.2))  # in a piece of furniture
    assert "The start is not known to be free" in goal.note
    assert math.dist(goal.route[0][:2], (6, 3.2)) < 0.9 and clearance(goal.route[:1]) > 0.2
