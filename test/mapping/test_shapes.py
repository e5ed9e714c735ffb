"""Objects in a scripted room of cuboids."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.cuboids import Body, Room, around, box_of, looking, table
from support.world import labels, named, triplets

from sgr3_ros.core.boxes import overlap
from sgr3_ros.core.frame import Window
from sgr3_ros.core.observation import Observation, ObservedObject
from sgr3_ros.mapping.association.grouping import regroup
from sgr3_ros.mapping.association.likeness import Group
from sgr3_ros.mapping.change import _is_behind, _is_empty
from sgr3_ros.mapping.lifting import mask_of
from sgr3_ros.mapping.shape import floor_box
from sgr3_ros.mapping.volume import View
from sgr3_ros.perception import outlining
from sgr3_ros.perception.naming import Named, Namer
from sgr3_ros.slam.registration import Fit


def things(graph):
    return [label for label in labels(graph) if label not in ("floor", "wall")]


def cup(x=0.3, y=0.1, **more):
    return Body("cup", [(x, y, 0.75, 0.12, 0.12, 0.14)], **more)


@pytest.fixture
def mapped(open_mapper, monkeypatch):
    """Maps a room to its end, with its true masks in place of a model's."""

    def run(room, poses, **settings):
        class TrueMasks:
            def __init__(self, *_): ...

            def masks(self, image, boxes):
                number = min(room.images, key=lambda n: cv2.norm(room.images[n], image))
                true = [mask for _, mask in room.masks[number]]
                best = overlap(boxes, np.array(list(map(box_of, true)))).argmax(axis=1)
                return [true[place].astype(np.float32) - 0.5 for place in best]

        monkeypatch.setattr(outlining, "Sam", TrueMasks)
        mapper = open_mapper(room, **{"fusion__masks": "true"} | settings)
        room.tour(mapper, poses)
        mapper.finish()
        return mapper.graph

    return run


@pytest.mark.slow
@pytest.mark.parametrize("heading", [0, 30])
def test_a_table_has_its_true_box_and_top(mapped, heading):
    item = named(mapped(Room(table(heading=heading), cup()), around()), "table")
    assert item.position == pytest.approx((0, 0, 0.375), abs=0.04)
    assert sorted(item.size) == pytest.approx([0.75, 0.8, 1.4], abs=0.08)
    along = Rotation.from_quat(item.orientation).as_matrix()[:, np.argmax(item.size)]
    assert (np.degrees(np.arctan2(along[1], along[0])) + 45) % 180 - 45 == pytest.approx(
        heading, abs=4
    )
    (top,) = item.surfaces
    assert top.height == pytest.approx(0.75, abs=0.02)
    assert cv2.contourArea(np.float32(top.outline)[:, :2].copy(), True) == pytest.approx(
        1.12, abs=0.2
    )


@pytest.mark.slow
def test_supports_come_from_contact_and_a_false_one_is_not_published(mapped):
    held, far = cup(), Body("commode", [(0, 1.4, 0, 0.9, 0.4, 0.8)])
    graph = mapped(Room(table(), held, far, claims=[(held, "standing on", far)]), around())
    assert [fact for fact in triplets(graph) if fact[0] != "wall"] == [
        ("commode", "standing on", "floor"),
        ("cup", "standing on", "table"),
        ("table", "standing on", "floor"),
    ]


@pytest.mark.slow
def test_cabinets_round_a_corner_do_not_cover_the_aisle(mapped):
    run = Body("cabinet", [(1.8, 2.7, 0, 2.4, 0.6, 0.9), (2.7, 1.6, 0, 0.6, 1.6, 0.9)])
    graph = mapped(Room(run), around(6, 3, (2.3, 2.3, 0.5), (190, 270)))
    cabinets = [item for item in graph.objects.values() if item.label == "cabinet"]
    assert cabinets
    for item in cabinets:
        local = (
            Rotation.from_quat(item.orientation)
            .inv()
            .apply(np.subtract((2, 2, 0.4), item.position))
        )
        assert (np.abs(local) > np.divide(item.size, 2)).any()
        assert np.dot(item.front, np.subtract((0, 0, 0), item.position)) > 0


@pytest.mark.slow
def test_a_chair_faces_away_from_its_back(mapped):
    chair = Body("chair", [(0, 0, 0, 0.45, 0.45, 0.45), (-0.2, 0, 0.45, 0.05, 0.45, 0.45)], 90)
    assert named(mapped(Room(chair), around()), "chair").front == pytest.approx((0, 1, 0), abs=0.1)


@pytest.mark.slow
def test_a_chair_of_which_only_the_back_shows_has_its_seat_under_the_table(mapped):
    chair = Body("chair", [(0, 0.45, 0.45, 0.45, 0.04, 0.5)])
    desk = Body("table", [(0, 0, 0, 1.4, 0.8, 0.75)])
    item = named(mapped(Room(desk, chair), around(6, degrees=(240, 300))), "chair")
    assert item.position[:2] == pytest.approx((0, 0.22), abs=0.06)


@pytest.mark.slow
def test_what_a_mask_takes_in_before_a_sofa_is_not_part_of_its_box(mapped):
    sofa = Body("sofa", [(0, 0, 0, 2.4, 0.8, 0.8), (0, -0.85, 0, 0.3, 0.2, 0.4)])
    item = named(mapped(Room(sofa), around()), "sofa")
    assert sorted(item.size) == pytest.approx([0.8, 0.8, 2.4], abs=0.1)


@pytest.mark.slow
def test_what_sticks_up_from_a_table_is_a_thing(mapped):
    graph = mapped(Room(table(), Body("", [(0.2, 0, 0.75, 0.2, 0.2, 0.25)])), around())
    assert named(graph, "object").position == pytest.approx((0.2, 0, 0.88), abs=0.05)
    assert ("object", "standing on", "table") in triplets(graph)
    assert named(graph, "object").doubt


@pytest.mark.slow
@pytest.mark.parametrize(("thick_m", "found"), [(0.004, []), (0.12, ["telephone"])])
def test_a_thing_that_is_flat_on_a_wall_is_a_picture_of_one(mapped, thick_m, found):
    phone = Body("telephone", [(3 - thick_m / 2, 0, 1.3, thick_m, 0.2, 0.25)])
    assert things(mapped(Room(phone), around(4, 1.3, (3, 0, 1.4), (160, 210)))) == found


@pytest.mark.parametrize(("behind", "is_flush"), [("picture", True), ("shelf", False)])
def test_with_rough_depth_a_thing_within_a_picture_is_part_of_it(open_mapper, behind, is_flush):
    phone = Body("telephone", [(2.97, 0, 1.3, 0.02, 0.2, 0.25)])
    room = Room(Body(behind, [(2.99, 0, 1, 0.02, 0.9, 0.9)]), phone)
    mapper = open_mapper(room)
    room.tour(mapper, around(1, 1.3, (3, 0, 1.4), (180, 360)))
    map, keyframe = mapper._map, mapper._map.keyframes[1]
    image = map.volume.image(keyframe)
    map.volume.put(keyframe, image._replace(error=image.error + 0.08))
    map.space.lift(keyframe)
    assert [d.is_flush for d in map.detections_in(1) if d.label == "telephone"] == [is_flush]


@pytest.mark.slow
@pytest.mark.parametrize(("recognised", "found"), [(0.9, ["box"]), (0.05, [])])
def test_weak_boxes_that_agree_in_3d_are_confirmed_by_their_crops(
    mapped, monkeypatch, recognised, found
):
    monkeypatch.setattr(Namer, "name", lambda _, views, voted, *rest: Named(voted, recognised))
    weak = Body("box", [(0, 0, 0, 0.5, 0.4, 0.4)], score=0.35)
    assert things(mapped(Room(weak), around())) == found


@pytest.mark.slow
def test_a_crop_with_a_known_sofa_in_it_proves_no_second_one(mapped, monkeypatch):
    as_a_sofa = Named((("sofa", 1.0),), 0.9)
    monkeypatch.setattr(
        Namer, "name", lambda _, views, voted, *rest: as_a_sofa if rest[2] else Named(voted)
    )
    sofa = Body("sofa", [(0, 0, 0, 2, 0.8, 0.4), (0, 0.3, 0.4, 2, 0.2, 0.5)])
    weak = Body("box", [(0, -0.1, 0.4, 0.7, 0.4, 0.3)], score=0.35)
    assert things(mapped(Room(sofa, weak), around(6, degrees=(230, 310)))) == ["sofa"]


@pytest.mark.slow
def test_walls_reach_the_floor_and_hold_the_ceiling(mapped):
    ceiling = Body("ceiling", [(0, 0, 2.6, 6, 6, 1)])
    edges = [(way * 2.9, 0, 0, 0.2, 6, 0.3) for way in (-1, 1)]
    skirting = Body("", [*edges, *((0, x, 0, 6, 0.2, 0.3) for x, *_ in edges)])
    ways = [np.array([np.cos(a), np.sin(a), 0]) for a in np.arange(12) * np.pi / 6]
    poses = [looking((0, 0, 1.3) - 1.5 * way, (0, 0, 1.3)) for way in ways]
    graph = mapped(Room(ceiling, skirting), poses)
    walls = [item for item in graph.objects.values() if item.label == "wall"]
    assert [w.position[2] - w.size[2] / 2 for w in walls] == pytest.approx([0] * 4, abs=0.03)
    assert [(held, holder) for held, _, holder in triplets(graph)] == [
        ("ceiling", "wall"),
        *[("wall", "floor")] * 4,
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("label", "stands"), [("window", False), ("box", True)])
def test_a_window_does_not_stand_on_a_radiator_for_want_of_its_wall(mapped, label, stands):
    radiator = Body("radiator", [(0, 0, 0, 1, 0.2, 0.7)])
    graph = mapped(Room(radiator, Body(label, [(0, 0, 0.7, 0.6, 0.15, 0.6)])), around())
    assert things(graph) == sorted([label, "radiator"])
    assert any(held == label for held, *_ in triplets(graph)) == stands


@pytest.mark.slow
def test_each_wall_is_a_plane_of_its_own(mapped):
    poses = [looking((0, 0, 1.5), (np.cos(a), np.sin(a), 1.3)) for a in np.arange(12) * np.pi / 6]
    walls = [item for item in mapped(Room(), poses).objects.values() if item.label == "wall"]
    middles = sorted(np.round(wall.position[:2]).tolist() for wall in walls)
    assert middles == [[-3, 0], [0, -3], [0, 3], [3, 0]]
    assert max(min(wall.size) for wall in walls) < 0.1


@pytest.mark.slow
def test_mapping_goes_on_from_boxes_if_the_mask_model_does_not_load(open_mapper, tmp_path, caplog):
    room = Room(table(), cup())
    mapper = open_mapper(room, fusion__masks=str(tmp_path))
    room.tour(mapper, around())
    mapper.finish()
    assert things(mapper.graph) == ["cup", "table"]
    assert caplog.text.count("Objects get no masks") == 1


@pytest.mark.slow
def test_a_sofa_hides_what_is_behind_it_and_a_table_not_what_is_on_it(open_mapper):
    sofa, bag = Body("sofa", [(0, 1.2, 0, 2, 0.7, 0.9)]), Body("bag", [(0, 1.8, 0, 0.3, 0.2, 0.3)])
    room = Room(table(), cup(), sofa, bag)
    mapper = open_mapper(room)
    room.tour(mapper, around(12, 2.8, at=(0, 0, 0.3)))
    map = mapper._map

    def is_hidden(label, camera):
        track = map.tracks[named(mapper.graph, label).id]
        view, extent = View(None, None, looking(camera, (0, 0, 0))), map.space.extent(track, 1)
        return _is_behind(map, Group.of(map, track), extent, 1, view)

    assert is_hidden("bag", (0, -1, 1.5))
    assert not is_hidden("bag", (0, 2.8, 1.5))
    assert not is_hidden("cup", (0, -2, 0.6))


@pytest.mark.slow
def test_a_dim_view_takes_nothing_away(open_mapper):
    room = Room(table(), held := cup())
    mapper = open_mapper(room)
    room.tour(mapper, around(4))
    before = named(mapper.graph, "cup")
    room.seconds, room.light, held.label, room.bodies[2].label = 60, 0.15, "", "bed"
    room.tour(mapper, around(12))
    assert things(mapper.graph) == ["cup", "table"]
    assert named(mapper.graph, "cup").confidence == before.confidence


@pytest.mark.slow
@pytest.mark.parametrize(
    ("own_error", "radius", "degrees", "is_gone"),
    [(0, 1.4, 90, True), (0, 2.9, 90, False), (0.1, 1.4, 0, True), (0.1, 1.4, 35, False)],
)
def test_a_place_is_not_judged_from_afar_nor_a_guessed_one_from_aside(
    open_mapper, own_error, radius, degrees, is_gone
):
    """The box goes in each case. Given depth has holes then, and guessed depth is of no use."""
    room = Room(Body("box", [(0, 0, 0.8, 0.3, 0.3, 0.3)]))
    mapper = open_mapper(room)
    room.tour(mapper, around(3, 1.4, (0, 0, 0.95), (-3, 6)))
    map, track = mapper._map, mapper._map.tracks[named(mapper.graph, "box").id]
    room.bodies.pop()
    (pose,) = around(1, radius, (0, 0, 0.95), (degrees, 360))
    room.tour(mapper, [pose])
    keyframe, extent = map.keyframes[4], map.space.extent(track, 1)
    view = map.volume.view(keyframe)
    depth_m = view.image.depth_m.copy()
    depth_m[::4] = np.nan
    keyframe.depth_is_estimated = bool(own_error)
    for detection in map.detections_of(track):
        detection.depth_error = own_error
    holed = view._replace(image=view.image._replace(depth_m=depth_m))
    empty = _is_empty(map, Group.of(map, track), extent, keyframe, view if own_error else holed)
    assert (empty > 0) == is_gone


@pytest.mark.slow
def test_an_id_stays_with_its_thing_and_not_with_a_box_that_strayed_into_it(open_mapper):
    room = Room(table(), cup())
    mapper = open_mapper(room)
    room.tour(mapper, around(6))
    map, key = mapper._map, named(mapper.graph, "cup").id
    last = {detection.label: detection for detection in map.detections_in(6)}
    map.drop_detection(last["cup"])
    map.put_detection(last["table"], map.tracks[key])
    regroup(map, range(1, 6))
    assert {d.label for d in map.detections_of(map.resolve(key))} == {"cup"}


@pytest.mark.slow
@pytest.mark.parametrize(("error", "count"), [(0.07, 1), (0, 2)])
def test_a_thing_that_guessed_depth_puts_elsewhere_on_its_line_is_no_second_one(
    open_mapper, error, count
):
    room = Room(
        Body("plant", [(0, 0, 0.3, 0.4, 0.4, 0.6)]), Body("box", [(0, 0.9, 0, 1, 0.5, 0.5)])
    )
    mapper = open_mapper(room)
    room.tour(mapper, around(5, 2.6, degrees=(-30, 30)))
    map, keyframe = mapper._map, mapper._map.keyframes[5]
    (last,) = (d for d in map.detections_in(5) if d.label == "plant")
    image, on = map.volume.image(keyframe), mask_of(last, keyframe.shape)
    nearer = np.where(on, 0.55 * image.depth_m, image.depth_m)
    map.volume.put(keyframe, image._replace(depth_m=nearer, error=image.error + error * on))
    map.space.lift(keyframe)
    regroup(map, range(1, 6))
    plants = (d for key in range(1, 6) for d in map.detections_in(key) if d.label == "plant")
    assert len({map.track_of[detection.id] for detection in plants}) == count


def test_a_stray_box_for_a_thing_makes_no_second_one(open_mapper):
    class Careless(Room):
        def observe(self, window, known):
            right = box_of(self.masks[0][-1][1])
            boxes = {0: right, 1: (0.7, 0.02, 0.78, 0.16)}
            return Observation(
                objects=(ObservedObject(label="cup", boxes=boxes),), exhaustive=False
            )

    room = Careless(table(), cup())
    mapper = open_mapper(room)
    mapper.process(Window(keyframes=tuple(map(room.keyframe, around(2, degrees=(0, 20))))))
    assert named(mapper.graph, "cup").position == pytest.approx((0.3, 0.1, 0.82), abs=0.08)


def test_a_person_leaves_by_the_clock_before_a_camera_that_stands_still(open_mapper):
    room = Room(Body("person", [(0, 0, 0, 0.4, 0.4, 1.7)]))
    mapper = open_mapper(room)
    room.tour(mapper, around(1), index=None)
    assert (mapper.tick(), things(mapper.graph)) == (None, ["person"])
    mapper._map.keyframes[1].time = "2020-01-01T00:00:00.000+00:00"
    assert mapper.tick().removed_objects
    assert things(mapper.graph) == []


@pytest.mark.slow
@pytest.mark.parametrize("spoil", ["zoom", "mirror", "shift"])
def test_depth_that_does_not_fit_its_picture_is_mended(open_mapper, caplog, spoil):
    room = Room(table(), cup(), Body("commode", [(0.5, 1.2, 0, 0.9, 0.4, 1.1)]))
    mapper = open_mapper(room)
    warps = {
        "zoom": [[0.8, 0, 32], [0, 0.8, 19]],
        "mirror": [[-1, 0, 319], [0, 1, 0]],
        "shift": [[1, 0, 20], [0, 1, 0]],
    }
    for number, keyframe in enumerate(map(room.keyframe, around(6, degrees=(200, 320)))):
        spoilt = cv2.warpAffine(keyframe.depth_m, np.float32(warps[spoil]), (320, 192), flags=0)
        depth_m = spoilt if number % 2 else keyframe.depth_m
        mapper.process(Window(keyframes=(replace(keyframe, depth_m=depth_m),)))
    assert things(mapper.graph) == ["commode", "cup", "table"]
    assert len(named(mapper.graph, "cup").sightings) == 6
    assert named(mapper.graph, "cup").position == pytest.approx((0.3, 0.1, 0.82), abs=0.06)
    assert caplog.text.count("does not fit its picture") == 1


@pytest.mark.slow
def test_depth_that_has_fitted_is_not_zoomed_to_a_larger_copy_of_its_outline(open_mapper, caplog):
    room = Room(table(), cup(), Body("commode", [(0.5, 1.2, 0, 0.9, 0.4, 1.1)]))
    mapper = open_mapper(room)
    *clear, last = map(room.keyframe, around(6, degrees=(200, 320)))
    larger = cv2.warpAffine(last.depth_m, np.float32([[1.25, 0, -40], [0, 1.25, -24]]), (320, 192))
    painted = cv2.GaussianBlur(last.image, (0, 0), 3)[..., ::-1].copy()
    painted[cv2.morphologyEx(larger, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0.2] = 255
    for keyframe in [*clear, replace(last, jpeg=cv2.imencode(".jpg", painted)[1].tobytes())]:
        mapper.process(Window(keyframes=(keyframe,)))
    assert "another lens" not in caplog.text
    assert len(mapper.graph.keyframes) == 6


def test_a_floor_lies_below_a_table_that_most_views_took_for_it():
    points = np.random.default_rng(0).uniform((0, 0, -0.02), (2, 2, 0.02), (300, 3))
    points[100:, 2] += 0.72
    floor = floor_box(points, [])
    assert abs(floor.top) < 0.03 and abs(floor.level_near(np.ones(3))) < 0.03


def test_a_floor_goes_on_under_what_stands_on_it_and_not_under_what_hangs():
    random = np.random.default_rng(0)
    seen, cabinet, shelf = (
        random.uniform(low, high, (48, 3))
        for low, high in (
            ((0, 0, 0), (2, 2, 0.01)),
            ((2.8, 0, 0.1), (3, 2, 0.9)),
            ((-2, 0, 1.2), (-1.8, 2, 1.6)),
        )
    )
    floor = floor_box(seen, [cabinet, shelf])
    gaps_m = np.linalg.norm(floor.outside(np.array([[2.9, 1, 0], [-1.9, 1, 0]])), axis=1)
    assert gaps_m[0] < 0.05 and gaps_m[1] > 1.5


@pytest.mark.parametrize(("label", "hangs"), [("picture", True), ("pillow", False)])
def test_only_what_may_hang_is_held_by_the_wall_beside_it(mapped, label, hangs):
    room = Room(Body(label, [(2.93, 0, 0.8, 0.14, 0.5, 0.4)]))
    graph = mapped(room, around(6, 2.0, (2.9, 0, 1), (140, 230)))
    assert things(graph) == [label]
    assert any((a, b) == (label, "wall") for a, _, b in triplets(graph)) == hangs


def test_the_one_edge_of_a_door_does_not_say_where_depth_belongs():
    image, depth_m = np.full((192, 320, 3), 200, np.uint8), np.full((192, 320), 1, np.float32)
    image[:, 270:], image[:, 285:], depth_m[:, 285:] = (
        120,
        115,
        3,
    )  # the frame's near side is clearer
    assert not Fit(image, depth_m).can_tell
    image[100:, :150], depth_m[100:, :150] = 40, 0.6
    assert Fit(image, depth_m).can_tell
