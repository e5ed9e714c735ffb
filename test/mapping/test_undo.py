"""The corrections that add and regroup, and the undoing of all."""

from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.world import World, dining_room, labels, named, triplets, world_settings

from sgr3_ros.core.errors import InputError
from sgr3_ros.graph import edits
from sgr3_ros.runtime.mapper import Mapper

TABLE, CUP, LEFT_CHAIR, RIGHT_CHAIR = 1, 2, 3, 4
EDITS = [
    edits.RenameObject(CUP, "pen pot"),
    edits.RenameObject(TABLE, "desk"),
    edits.ConfirmObject(CUP),
    edits.DeleteObject(TABLE),
    edits.MergeObjects(RIGHT_CHAIR, LEFT_CHAIR),
    edits.MergeObjects(TABLE, LEFT_CHAIR),
    edits.SplitObject(CUP, (2,)),
    edits.AddObject("clock", 1, (0.05, 0.1, 0.25, 0.3)),
    edits.AddRelation(CUP, "standing on", LEFT_CHAIR),
    edits.AddRelation(LEFT_CHAIR, "close by", TABLE),
    edits.RenameRelation(1, "lying on"),
    edits.DeleteRelation(1),
]


@pytest.fixture
def world():
    return World(dining_room(), depth=True)


@pytest.fixture
def mapper(open_mapper, world, tmp_path):
    opened = open_mapper(world, tmp_path)
    opened.process(world.window(0, 1))
    return opened


@pytest.mark.slow
@pytest.mark.parametrize("edit", EDITS, ids=str)
def test_an_undone_edit_leaves_no_trace_after_a_restart_and_more_views(
    edit, mapper, open_mapper, world, tmp_path
):
    before = mapper.graph
    mapper.edit(edit)
    assert (mapper.graph.objects, mapper.graph.relations) != (before.objects, before.relations)
    mapper.close()
    mapper = open_mapper(world, tmp_path)
    mapper.process(world.window(2, 0))
    mapper.edit(edits.Undo())
    mapper.process(world.window(1, 2))
    assert {i: o.label for i, o in mapper.graph.objects.items()} == {
        i: o.label for i, o in before.objects.items()
    }
    assert triplets(mapper.graph) == triplets(before)
    assert not any(item.attributes for item in mapper.graph.objects.values())


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(st.sampled_from(EDITS), min_size=2, max_size=5))
def test_any_edits_undone_in_reverse_give_the_same_graph(chosen):
    world = World(dining_room(), depth=True)
    with (
        TemporaryDirectory() as folder,
        closing(Mapper(world_settings(), Path(folder), world)) as mapper,
    ):
        mapper.process(world.window(0, 1))
        earlier = []
        for edit in chosen:
            with suppress(InputError):
                graph = mapper.graph
                mapper.edit(edit)
                earlier.append(graph)
        for graph in reversed(earlier):
            mapper.edit(edits.Undo())
            assert (mapper.graph.objects, mapper.graph.relations) == (
                graph.objects,
                graph.relations,
            )


def test_an_added_object_has_a_place_and_takes_in_later_views_of_it(open_mapper):
    things = dining_room()
    world = World(things, depth=True)
    mapper, window = open_mapper(world), world.window(0, 1)
    for keyframe in window.keyframes:  # the generator misses the right chair
        missed = world.observations[keyframe.index][0].pop()
    mapper.process(window)
    mapper.edit(edits.AddObject("throne", 2, missed.boxes[0]))
    added = named(mapper.graph, "throne")
    assert added.position == pytest.approx(world.position(things[3]), abs=0.15)
    mapper.process(world.window(2, 3))
    assert labels(mapper.graph) == ["chair", "cup", "table", "throne"]
    assert len(mapper.graph.objects[added.id].sightings) == 3


def test_a_split_gives_the_id_back_and_lasts(mapper, world):
    places = {i: mapper.graph.objects[i].position for i in (LEFT_CHAIR, RIGHT_CHAIR)}
    mapper.edit(edits.MergeObjects(RIGHT_CHAIR, LEFT_CHAIR))
    mapper.edit(edits.SplitObject(LEFT_CHAIR, (1, 2)))
    mapper.process(world.window(2, 0))
    for id_, place in places.items():
        assert mapper.graph.objects[id_].position == pytest.approx(place, abs=0.1)
    mapper.edit(edits.SplitObject(CUP, (1,)))
    mapper.process(world.window(1, 0))
    assert labels(mapper.graph).count("cup") == 2


@pytest.mark.parametrize("leaving", [LEFT_CHAIR, RIGHT_CHAIR])
def test_a_split_by_boxes_parts_what_shares_its_pictures(mapper, leaving):
    mapper.edit(edits.RenameObject(RIGHT_CHAIR, "throne"))
    before = mapper.graph.objects
    mapper.edit(edits.MergeObjects(RIGHT_CHAIR, LEFT_CHAIR))
    assert mapper.graph.objects[LEFT_CHAIR].label == "throne"
    keyframes, boxes = zip(*((s.keyframe, s.box) for s in before[leaving].sightings), strict=True)
    mapper.edit(edits.SplitObject(LEFT_CHAIR, keyframes, boxes))
    after = mapper.graph.objects
    assert {o.sightings for o in after.values()} == {o.sightings for o in before.values()}
    assert leaving == LEFT_CHAIR or after == before


def test_an_added_support_replaces_the_old_one_for_good(mapper, world):
    mapper.edit(edits.AddRelation(CUP, "standing on", LEFT_CHAIR))
    mapper.process(world.window(2, 0))
    assert triplets(mapper.graph) == [("cup", "standing on", "chair")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (edits.AddRelation(TABLE, "standing on", CUP), "hold each other up"),
        (edits.AddRelation(RIGHT_CHAIR, "bigger than", LEFT_CHAIR), "both cannot be true"),
        (edits.RenameObject(LEFT_CHAIR, "stool", revision=1), "corrected after revision 1"),
        (edits.Undo(revision=1), "corrected after revision 1"),
        (edits.Undo(7), "no edit 7"),
        (edits.SplitObject(CUP, (1, 2)), "not all"),
        (edits.AddObject("clock", 99, (0, 0, 1, 1)), "no key frame 99"),
    ],
)
def test_a_refused_edit_changes_nothing(mapper, edit, message):
    mapper.edit(edits.AddRelation(LEFT_CHAIR, "bigger than", RIGHT_CHAIR))
    before = mapper.graph
    with pytest.raises(InputError, match=message):
        mapper.edit(edit)
    assert mapper.graph == before
    mapper.edit(edits.RenameObject(CUP, "mug", revision=1))  # nobody has corrected that one
