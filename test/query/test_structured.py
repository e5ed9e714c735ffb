import json
import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.query_speed import block_of_flats
from benchmarks.questions.maps import MAPS, flat
from sgr3_ros.api import InputError, SceneMap

SCENES = {name: SceneMap(make(), ".") for name, make in MAPS.items()}


def split(where, map="flat"):
    answer = SCENES[map].find({"where": where}, origin=(1, 1))
    return {match.object.id for match in answer.matches}, set(answer.unsure)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"category": "seat", "room": 2}, {10}),
        ({"label": "cup", "look": "red"}, {12}),
        ({"label": "chair", "not": {"room": "kitchen"}}, {22}),
        ({"any": [{"id": 4}, {"label": "couch"}]}, {4, 10}),
        ({"relation": {"predicate": "on", "to": {"id": 4}, "inverse": True}}, {1}),
        ({"label": "cup", "distance": {"max": 1, "to": [7, 2]}}, {12}),
        ({"time": {"what": "moved", "since": "2025-06-12T00:00Z"}}, {12}),
        ({"confidence": {"max": 0.88}}, {24, 25}),
        ({"label": "bed", "room": {"next_to": {"id": 2}, "name": "guest room"}}, {23}),
        (
            {"label": "chair", "not": {"label": "chair", "order": {"by": "distance", "take": 1}}},
            {3, 22},
        ),
    ],
)
def test_filters(where, expected):
    assert split(where) == (expected, set())


def test_a_limit_cuts_the_matches_and_not_the_count():
    answer = SCENES["flat"].find(json.dumps({"where": {"label": "chair"}, "limit": 2}))
    assert (len(answer.matches), answer.count, answer.status) == (2, 3, "found")


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("{", "not valid JSON"),
        ("[]", "malformed"),
        ({"where": {"lable": "cup"}}, "where.lable: There is no such field"),
        ({"where": {"label": ""}}, "where.label"),
        ({"where": {"any": []}}, "where.any"),
        ({"where": {"id": True}}, "where.id"),
        ({"where": {"distance": {"min": 2, "max": 1}}}, "min is over max"),
        ({"where": {"distance": {"max": math.nan}}}, "where.distance.max"),
        ({"where": {"time": {"since": "soon"}}}, "where.time.since"),
        ({"where": {"relation": {"predicate": "loves"}}}, 'no predicate "loves"'),
        ({"where": {"label": "piano", "relation": {"predicate": "loves"}}}, "no predicate"),
        ({"rooms": {}, "where": {}}, "rooms goes alone"),
        ({"where": {"any": [{}] * 300}}, "over the limit"),
        ('{"where":' + '{"not":' * 60 + "{}" + "}" * 61, "over the limit"),
        (" " * 30_000, "over the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_query_is_explained(query, reason):
    with pytest.raises(InputError, match=reason):
        SCENES["flat"].find(query)


LEAVES = st.sampled_from(
    [
        {"label": "chair"},
        {"look": "red"},
        {"room": "kitchen"},
        {"distance": {"max": 3}},
        {"size": {"measure": "height", "min": 0.5}},
        {"relation": {"predicate": "near", "to": {"label": "table"}}},
        {"time": {"what": "moved"}},
    ]
)
FILTERS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        *(
            st.fixed_dictionaries({op: st.lists(inner, min_size=1, max_size=2)})
            for op in ("all", "any")
        ),
        st.fixed_dictionaries({"not": inner}),
    ),
    max_leaves=4,
)


@given(FILTERS, FILTERS, st.sampled_from(list(MAPS)))
def test_and_or_and_not_follow_three_valued_logic(a, b, map):
    (yes_a, maybe_a), (yes_b, maybe_b) = split(a, map), split(b, map)
    everything = set(SCENES[map].graph.objects)
    assert split({"not": a}, map) == (everything - yes_a - maybe_a, maybe_a)
    assert split({"any": [a, b]}, map) == (yes_a | yes_b, (maybe_a | maybe_b) - yes_a - yes_b)
    both = yes_a & yes_b
    assert split({"all": [a, b]}, map) == (both, ((yes_a | maybe_a) & (yes_b | maybe_b)) - both)


@given(FILTERS)
def test_a_map_that_knows_less_never_contradicts_one_that_knows_more(where):
    (yes, maybe), (poor_yes, poor_maybe) = split(where), split(where, "video")
    assert poor_yes <= yes | maybe
    assert yes <= poor_yes | poor_maybe


def test_many_targets_give_the_distances_of_a_plain_search():
    graph = block_of_flats(250)
    where = {"label": "cup", "order": {"by": "distance", "to": {"label": "cup"}}}
    matches = SceneMap(graph, ".").find({"where": where}).matches
    assert len(matches) == 20
    for match in matches:
        others = (m.object.position for m in matches if m is not match)
        least = min(math.dist(match.object.position, other) for other in others)
        assert match.distance == pytest.approx(least, abs=1e-3)


def test_height_follows_up():
    graph = flat()
    turned = {
        i: replace(o, position=(o.position[0], -o.position[2], o.position[1]))
        for i, o in graph.objects.items()
    }
    scene = SceneMap(replace(graph, objects=turned, up=(0, -1, 0)), ".")
    assert scene.query("the highest book").matches[0].object.id == 15
