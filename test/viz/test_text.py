from support.graphs import awkward, building, graph_of, home

from sgr3_ros.api import SceneMap
from sgr3_ros.graph.model import Changes, SceneGraph
from sgr3_ros.viz.answers import format_answer, format_stamp
from sgr3_ros.viz.summary import describe_changes, summarise

TREE = """
floor 1
├─ wall 2  (attached to)
│  └─ tv 9  (hanging on)
├─ cabinet 8  (standing on)
├─ chair 4, 5  (standing on)
└─ dining table 3  (standing on)
   ├─ book 7  (lying on)
   └─ cup 6  (standing on)
cabinet 13
"""


def test_the_summary_is_a_support_tree():
    assert TREE in summarise(home())
    assert "Positions: none" in summarise(home())
    assert "13 of them, in the frame map" in summarise(home(metric=True))
    assert summarise(SceneGraph()) == "0 objects and 0 relations from 0 key frames."


def test_a_large_or_deep_map_keeps_its_summary_short():
    assert "chair ×308" in summarise(building(2000))
    pile = graph_of(["box"] * 2000, [(i + 1, "standing on", i) for i in range(1, 2000)])
    assert max(len(summarise(graph)) for graph in (building(2000), pile)) < 5000


def test_a_revision_is_one_line():
    before = graph_of(["thing"] * 19 + ["bowl", "bottle"])
    changes = Changes(added_objects=(7,), removed_objects=(20, 21), events=("cup 6 moved",))
    assert describe_changes(home(), changes, before) == (
        "Revision 1: 13 objects and 13 relations; new: book 7; "
        "removed: bowl 20 (now cup 6), bottle 21; cup 6 moved"
    )


def test_labels_cannot_steer_the_terminal():
    answer = format_answer(SceneMap(awkward(), ".").query("everything"))
    for text in (summarise(awkward()), answer):
        assert "two lines 5" in text
        assert all(line.isprintable() for line in text.split("\n"))


def test_stamps_are_dates_or_seconds():
    assert format_stamp(7_066_666_667) == "at 7.1 s"
    assert format_stamp(1_700_000_000 * 10**9) == "2023-11-14 22:13:20 UTC"
