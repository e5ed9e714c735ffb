import pytest
from support.world import World, dining_room, labels, named, triplets

from sgr3_ros.core.errors import InputError
from sgr3_ros.graph.edits import (
    DeleteObject,
    DeleteRelation,
    MergeObjects,
    RenameObject,
    RenameRelation,
)

TABLE, CUP, LEFT_CHAIR, RIGHT_CHAIR = 1, 2, 3, 4
ON_TABLE = 1


@pytest.fixture
def corrected(open_mapper, tmp_path):
    """The graph after an edit, a restart, and many more views that say otherwise."""

    def apply(edit):
        world = World(dining_room())
        mapper = open_mapper(world, tmp_path, fusion__max_sightings=4)
        mapper.process(world.window(0, 1))
        mapper.edit(edit)
        mapper.close()
        mapper = open_mapper(world, tmp_path, fusion__max_sightings=4)
        for _ in range(4):
            mapper.process(world.window(2, 0))
        return mapper.graph

    return apply


def test_a_new_name_lasts(corrected):
    graph = corrected(RenameObject(CUP, "Anna's  mug"))
    assert labels(graph) == ["Anna's mug", "chair", "chair", "table"]
    assert graph.objects[CUP].attributes == {"corrected": "true"}


def test_a_deleted_object_does_not_come_back(corrected):
    graph = corrected(DeleteObject(CUP))
    assert (labels(graph), triplets(graph)) == (["chair", "chair", "table"], [])


def test_a_merge_lasts_though_both_parts_are_seen_in_one_frame(corrected):
    graph = corrected(MergeObjects(RIGHT_CHAIR, into=LEFT_CHAIR))
    assert named(graph, "chair").id == LEFT_CHAIR
    assert graph.aliases == {RIGHT_CHAIR: LEFT_CHAIR}


def test_a_renamed_relation_keeps_its_id(corrected):
    graph = corrected(RenameRelation(ON_TABLE, "lying on"))
    assert triplets(graph) == [("cup", "lying on", "table")]
    assert graph.relations[ON_TABLE].attributes == {"corrected": "true"}


def test_a_deleted_relation_does_not_come_back(corrected):
    assert triplets(corrected(DeleteRelation(ON_TABLE))) == []


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (DeleteObject(99), "no object 99"),
        (DeleteRelation(99), "no relation 99"),
        (MergeObjects(CUP, CUP), "already the same"),
        (RenameObject(CUP, "  "), "80 characters"),
        (RenameObject(CUP, "x" * 500), "80 characters"),
    ],
)
def test_a_senseless_edit_changes_nothing(open_mapper, edit, message):
    world = World(dining_room())
    mapper = open_mapper(world)
    mapper.process(world.window(0, 1))
    before = mapper.graph
    with pytest.raises(InputError, match=message):
        mapper.edit(edit)
    assert mapper.graph == before
