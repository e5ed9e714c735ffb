"""Whatever a generator says and a user corrects, the graph stays sound."""

import tempfile
from contextlib import closing, suppress
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.world import Thing, World, dining_room, world_settings

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.observation import ObservedObject
from sgr3_ros.core.ontology import SUPPORTS, VIEW_DEPENDENT
from sgr3_ros.graph import edits
from sgr3_ros.graph.graph_json import read_graph
from sgr3_ros.graph.model import SceneGraph
from sgr3_ros.mapping.derivation.relations import OPPOSITES
from sgr3_ros.runtime.keeper import Keeper
from sgr3_ros.runtime.mapper import Mapper

ids = st.integers(1, 8)
places = st.integers(0, 5)
predicates = st.sampled_from(
    ["standing on", "lying on", "left", "right", "higher than", "lower than"]
)
numbers = st.floats(-0.2, 1.2) | st.just(float("nan"))
invented = st.builds(
    ObservedObject,
    label=st.sampled_from(["cup", "chair", "floor", "wall", "", "\ud800"]),
    boxes=st.fixed_dictionaries({0: st.tuples(numbers, numbers, numbers, numbers)}),
    score=numbers,
    known_id=st.none() | ids,
)
views = st.tuples(
    st.integers(-2, 6),
    st.lists(invented, max_size=3),
    st.lists(st.tuples(places, predicates, places), max_size=6),
    st.sets(st.integers(0, 3), max_size=2),
)
corrections = st.one_of(
    st.builds(edits.RenameObject, ids, st.just("thing")),
    st.builds(edits.MergeObjects, ids, ids),
    st.builds(edits.DeleteObject, ids),
    st.builds(edits.RenameRelation, ids, predicates),
    st.builds(edits.DeleteRelation, ids),
)


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.lists(st.one_of(views, views.map(tuple), corrections), min_size=6, max_size=16),
    st.booleans(),
)
def test_the_graph_stays_sound(steps, depth):
    room = dining_room()
    world, options = World(room, depth=depth), world_settings(fusion__max_sightings=4)
    with tempfile.TemporaryDirectory() as folder:
        with closing(Mapper(options, folder, world)) as mapper:
            for step in steps:
                before = mapper.graph
                with suppress(InputError):
                    changes = (
                        mapper.process(window_for(world, room, *step))
                        if isinstance(step, tuple)
                        else mapper.edit(step)
                    )
                    check_changes(before, mapper.graph, changes)
                check_graph(mapper.graph)
            assert not mapper.counts.get("failures")
        assert read_graph(Path(folder)) == mapper.graph
        with closing(Mapper(options, folder)) as reopened:
            assert reopened.graph == mapper.graph


def window_for(world, room, step, extra_objects, extra_relations, taken_away):
    world.things = [thing for number, thing in enumerate(room) if number not in taken_away]
    world.seconds += 30
    window = world.window(step)
    objects, relations = world.observations[window.keyframes[0].index]
    objects += extra_objects
    relations += extra_relations
    return window


def check_changes(before, after, changes):
    assert after.revision == before.revision + 1
    for name in ("objects", "relations"):
        old, new = getattr(before, name), getattr(after, name)
        assert set(getattr(changes, f"added_{name}")) == new.keys() - old.keys()
        assert set(getattr(changes, f"removed_{name}")) == old.keys() - new.keys()
        assert set(getattr(changes, f"updated_{name}")) >= {
            k for k in new if old.get(k, new[k]) != new[k]
        }


def check_graph(graph):
    assert not graph.aliases.keys() & graph.objects.keys()
    assert set(graph.aliases.values()) <= graph.objects.keys()
    assert {k.session for k in graph.keyframes.values()} <= graph.sessions.keys()
    for thing in graph.objects.values():
        assert thing.first_seen_ns <= thing.last_seen_ns and thing.first_seen <= thing.last_seen
        assert thing.sightings and 0 <= thing.confidence <= 1
        assert {sighting.keyframe for sighting in thing.sightings} <= graph.keyframes.keys()
    stated = {(r.subject_id, r.predicate, r.object_id) for r in graph.relations.values()}
    assert len(stated) == len(graph.relations)
    for relation in graph.relations.values():
        a, predicate, b = relation.subject_id, relation.predicate, relation.object_id
        assert a != b and {a, b} <= graph.objects.keys()
        assert relation.keyframes and set(relation.keyframes) <= graph.keyframes.keys()
        assert ("frame_of_reference" in relation.attributes) == (predicate in VIEW_DEPENDENT)
        if predicate in OPPOSITES:
            assert not {(a, OPPOSITES[predicate], b), (b, predicate, a)} & stated
    supports = nx.DiGraph([(a, b) for a, predicate, b in stated if predicate in SUPPORTS])
    assert nx.is_directed_acyclic_graph(supports)
    assert all(degree <= 1 for _, degree in supports.out_degree)


days = st.tuples(
    st.sampled_from([0, 1]),  # the room
    st.sampled_from([0, 0, 4]),  # its origin
    st.booleans(),  # depth
    st.lists(st.integers(0, 3), min_size=1, max_size=3),
    st.lists(corrections | st.integers(-3, 3), max_size=3),  # drops a session, or puts it back
)


@pytest.mark.slow
@settings(max_examples=30)
@given(st.lists(days, min_size=2, max_size=5))
def test_the_rules_hold_over_sessions_edits_and_restarts(days):
    """Nothing in these two rooms ever changes, so only a user takes anything away."""
    graph, shown = SceneGraph(), {}
    with tempfile.TemporaryDirectory() as folder:
        for number, (room, origin, depth, steps, edits_made) in enumerate(days):
            things = dining_room() if room else [Thing("bed", 9, 2, 4), Thing("lamp", 14, 7)]
            world = World(things, seed=room, depth=depth, run=f"day {number}")
            world.origin[0, 3] = origin
            with closing(Mapper(world_settings(), folder, world)) as mapper:
                assert not number or mapper.graph == graph
                for step in steps:
                    before = mapper.graph
                    mapper.process(world.window(step))
                    shown[max(mapper.graph.keyframes)] = room
                    check_graph(mapper.graph)
                    assert all(map(mapper.graph.find, before.objects))
                    assert mapper.graph.events[: len(before.events)] == before.events
                mapper.finish()
                check_graph(mapper.graph)
                assert not mapper.counts.get("failures")
            with closing(Keeper(world_settings(), folder)) as keeper:
                for edit in edits_made:
                    with suppress(InputError):
                        if not isinstance(edit, int):
                            keeper.edit(edit)
                        elif edit > 0:
                            keeper.drop_session(edit)
                        else:
                            keeper.restore_session(-edit)
                    check_graph(keeper.graph)
            graph = keeper.graph
            for thing in graph.objects.values():
                if "corrected" not in thing.attributes:
                    assert len({shown[s.keyframe] for s in thing.sightings}) == 1
                    assert thing.size is None or max(thing.size) < 0.7
