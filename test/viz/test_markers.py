from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.graphs import awkward, building, home

from sgr3_ros.viz.annotated import annotate
from sgr3_ros.viz.colours import colour_of
from sgr3_ros.viz.markers import MarkerLayout


def cubes(drawing):
    return {m.id: m for m in drawing.markers if m.shape == "cube"}


def texts(drawing, space):
    return {m.id: m for m in drawing.markers if m.ns == space}


def test_boxes_stand_where_the_things_are_with_their_names_above():
    graph = replace(home(metric=True), frame_id="odom", up=(0.0, -1.0, 0.0))
    graph.objects[9] = replace(graph.objects[9], position=None)
    drawing = MarkerLayout().draw(graph)
    assert (drawing.metric, drawing.frame_id) == (True, "odom")
    assert (cubes(drawing)[3].position, cubes(drawing)[3].scale) == ((0, 0, 0.38), (1.8, 0.9, 0.76))
    label = texts(drawing, "labels")[3]
    assert label.text == "dining_table_3"
    assert label.position[1] < -0.38
    assert 9 not in cubes(drawing)
    assert "1_object_with_no_position" in texts(drawing, "notes")[0].text


def test_a_diagram_says_so_and_reads_from_the_floor_up():
    drawing = MarkerLayout("world").draw(home())
    assert (drawing.metric, drawing.frame_id) == (False, "world")
    assert "DIAGRAM" in texts(drawing, "notes")[0].text
    floor, table, cup = (cubes(drawing)[id_].position[1] for id_ in (1, 3, 6))
    assert floor < table < cup
    assert texts(drawing, "captions")[6].text == "on_dining_table_3"


def test_a_diagram_that_outgrows_the_first_view_says_so():
    titles = (texts(MarkerLayout().draw(building(n)), "notes")[0].text for n in (39, 120))
    assert ["zoom_out" in title for title in titles] == [False, True]


WHOLE = building(120)


@given(st.lists(st.tuples(st.sets(st.integers(1, 120)), st.integers(0, 120)), max_size=5))
def test_no_object_of_a_diagram_moves_or_covers_another(revisions):
    layout, before = MarkerLayout(), {}
    for missing, count in revisions:
        objects = {i: o for i, o in WHOLE.objects.items() if i <= count and i not in missing}
        relations = {
            i: r
            for i, r in WHOLE.relations.items()
            if {r.subject_id, r.object_id} <= objects.keys() and i not in missing
        }
        drawing = layout.draw(replace(WHOLE, objects=objects, relations=relations))
        places = {id_: cube.position for id_, cube in cubes(drawing).items()}
        assert places.keys() == objects.keys()
        assert len(set(places.values())) == len(places)
        assert all(places[id_] == before[id_] for id_ in places.keys() & before.keys())
        before = places


@pytest.mark.parametrize("graph", [home(), awkward(), building(2000)])
def test_markers_suit_rviz(graph):
    markers = MarkerLayout().draw(graph).markers
    assert len({(m.ns, m.id) for m in markers}) == len(markers)
    for m in markers:
        assert " " not in m.text and m.text.isprintable()
        # rclpy serialises an int in a float field as garbage.
        assert {type(v) for v in (*m.position, *m.scale, *m.colour, *m.orientation)} == {float}


def test_the_image_shows_the_objects_of_its_own_key_frame():
    image = np.zeros((401, 601, 3), np.uint8)
    drawn = annotate(home(), 2, image)
    assert drawn[280, 300].tolist() == [round(255 * part) for part in colour_of("sofa")]
    assert not drawn[:170].any()
    assert not image.any()
    assert annotate(awkward(), 1, image[:8, :8]).any()
