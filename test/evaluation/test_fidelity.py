from support.true_graphs import graph_of

from sgr3_ros.evaluation.fidelity import examine, explain
from sgr3_ros.evaluation.matching import Match, match_by_boxes
from sgr3_ros.graph.model import SceneObject, Sighting
from sgr3_ros.sources.datasets.ssg_graphs import ScanGraph, Triplet

LEFT, RIGHT, NOWHERE = (0.1, 0.4, 0.3, 0.8), (0.6, 0.4, 0.8, 0.8), (0.4, 0.0, 0.5, 0.1)
LABELS = {1: "floor", 2: "wall", 3: "wall", 4: "chair", 5: "chair", 6: "couch", 7: "cup"}
FRAME = {1: (0, 0.6, 1, 1), 2: (0, 0, 1, 0.6), 4: LEFT, 5: RIGHT}
TRUTH = ScanGraph(
    "room",
    LABELS,
    (
        *(Triplet(wall, "attached to", 1) for wall in (2, 3)),
        *(Triplet(seat, "standing on", 1) for seat in (4, 5, 6)),
        Triplet(7, "standing on", 6),
        Triplet(4, "left", 5),
    ),
)


def match(label, *boxes, frame=FRAME):
    sightings = tuple(Sighting(keyframe=n, box=box) for n, box in enumerate(boxes))
    graph = graph_of({1: SceneObject(id=1, label=label, sightings=sightings)})
    return match_by_boxes(graph, LABELS, dict.fromkeys(range(3), frame))[1]


def test_an_object_is_the_one_that_most_sightings_hit_whatever_its_label():
    assert match("vase", LEFT, RIGHT, RIGHT) == Match(5, {4: 1, 5: 2})


def test_half_of_the_sightings_must_hit_something():
    assert match("chair", LEFT, NOWHERE).instance == 4
    assert match("chair", LEFT, NOWHERE, NOWHERE).instance is None
    assert match("chair").instance is None


def test_a_key_frame_without_truth_counts_for_nothing():
    assert match("chair", LEFT, LEFT, NOWHERE, NOWHERE, NOWHERE).instance == 4


def test_the_overlap_must_reach_a_half():
    assert match("chair", (0.1, 0.4, 0.3, 0.61)).instance == 4
    assert match("chair", (0.1, 0.4, 0.3, 0.59)).instance is None
    assert match("chair", (0.2, 0.5, 0.2, 0.5)).instance is None


def test_of_two_fitting_boxes_the_same_kind_wins():
    assert match("sofa", LEFT, frame={4: LEFT, 6: (0.1, 0.4, 0.3, 0.9)}).instance == 6


def test_only_a_wall_matches_a_wall_and_any_part_will_do():
    assert match("wall", NOWHERE).instance == 2
    assert match("wall", (0.4, 0.7, 0.5, 1)).instance is None
    assert match("door", FRAME[2]).instance is None


def test_a_worked_example():
    graph = graph_of(
        {10: "floor", 11: "wall", 12: "wall", 13: "armchair", 14: "chair", 15: "bed", 16: "tv"},
        [
            (11, "attached to", 10), (13, "supported by", 10), (15, "standing on", 10),
            (14, "hanging on", 11), (13, "left", 14),
        ],
    )  # fmt: skip
    matching = {
        10: Match(1, {1: 5}), 11: Match(2, {2: 3, 3: 2}), 12: Match(2, {2: 1}),
        13: Match(4, {4: 4, 5: 1}), 14: Match(4, {4: 5, 5: 1}), 15: Match(6, {6: 1}),
        16: Match(None),
    }  # fmt: skip
    findings = examine(graph, TRUTH, matching, shown={1, 2, 3, 4, 5, 6})
    assert findings.tally().counts == {
        "kind_recall": (3, 5),
        "kind_precision": (5, 7),
        "kind_redundancy": (5, 4),
        "mixed": (1, 6),
        "support_recall": (2, 4),
        "support_precision": (2, 4),
    }
    assert explain(graph, TRUTH, findings) == [
        "missed: true chair 5",
        "missed: true couch 6",
        "misnamed: bed 15 is true couch 6",
        "matches nothing: tv 16",
        "duplicates: armchair 13, chair 14 are true chair 4",
        "mixes two things: armchair 13",
        "wrong support: bed 15 standing on floor 10",
        "wrong support: chair 14 hanging on wall 11",
    ]


def test_more_walls_than_the_room_has_are_duplicates():
    graph = graph_of(dict.fromkeys(range(3), "wall"))
    findings = examine(graph, TRUTH, dict.fromkeys(range(3), Match(3)), shown={2, 3})
    assert findings.tally().figure("kind_redundancy") == 2
