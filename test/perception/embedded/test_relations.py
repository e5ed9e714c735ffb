import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sgr3_ros.core.errors import InputError
from sgr3_ros.core.frame import ReferenceEdge
from sgr3_ros.core.ontology import SUPPORTS, kind_of
from sgr3_ros.core.priors import COUNTS_FILE
from sgr3_ros.perception.detectors.objects import Found
from sgr3_ros.perception.relations.layout import Layout
from sgr3_ros.perception.relations.relater import Relater
from tools.pair_counts import counts_file

ROOM = [("wall", (0, 0, 1, 0.6)), ("floor", (0, 0.6, 1, 1))]
TABLE = ("table", (0.2, 0.5, 0.8, 0.85))
CUP = ("cup", (0.3, 0.5, 0.4, 0.6))


@pytest.fixture
def relate(paint):
    def triplets(things, edges=(), predicates=""):
        found = [Found(kind_of(name), ((name, 0.9),), np.float32(box)) for name, box in things]
        relations = Relater(predicates).relate(
            found, Layout(found, paint(things)), [ReferenceEdge(*edge) for edge in edges]
        )
        return [(things[r.subject][0], r.predicate, things[r.object][0]) for r in relations]

    return triplets


def holders(triplets):
    return {subject: target for subject, word, target in triplets if word in SUPPORTS}


def test_each_thing_gets_its_holder(relate):
    picture, chair = ("painting", (0.4, 0.1, 0.6, 0.3)), ("chair", (0.55, 0.45, 0.75, 0.7))
    assert holders(relate([*ROOM, chair, TABLE, CUP, picture])) == {
        "wall": "floor", "table": "floor", "chair": "floor", "cup": "table", "painting": "wall",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("box", "holder"), [((0.5, 0.4, 0.65, 0.6), "table"), ((0.03, 0.7, 0.18, 0.9), "floor")]
)
def test_the_layout_decides_between_likely_holders(relate, box, holder):
    assert holders(relate([*ROOM, TABLE, ("box", box)]))["box"] == holder


def test_a_cup_whose_table_was_missed_is_not_put_on_the_floor(relate):
    assert "cup" not in holders(relate([*ROOM, ("cup", (0.4, 0.9, 0.5, 1))]))


def test_a_radiator_is_connected_to_its_wall(relate):
    things = [*ROOM, ("radiator", (0.3, 0.2, 0.6, 0.4))]
    assert ("radiator", "connected to", "wall") in relate(things)


def test_reference_edges_change_the_predicate(relate):
    things = [*ROOM, TABLE, ("book", CUP[1])]
    for word in ("lying on", "standing on"):
        assert ("book", word, "table") in relate(things, [("books", word, "dining table")])


def test_reference_edges_change_the_holder(relate):
    things = [*ROOM, ("cabinet", (0.3, 0.35, 0.6, 1))]  # its foot is out of view
    assert holders(relate(things))["cabinet"] == "floor"
    assert ("cabinet", "hanging on", "wall") in relate(things, [("cupboard", "hanging on", "wall")])


def test_a_tall_thing_stands_and_a_flat_one_lies(relate):
    for box, word in [((0.3, 0.4, 0.35, 0.6), "standing on"), ((0.3, 0.55, 0.5, 0.6), "lying on")]:
        assert ("bottle", word, "table") in relate([*ROOM, TABLE, ("bottle", box)])


def test_reference_edges_cannot_overrule_the_image(relate):
    things = [*ROOM, TABLE, ("cup", (0.03, 0.7, 0.13, 0.85))]
    triplets = relate(things, [("cup", "standing on", "table"), ("sofa", "standing on", "floor")])
    assert holders(triplets).get("cup") != "table"


def test_close_by_needs_a_small_gap_or_a_reference_edge(relate):
    def near(left, edges=()):
        things = [*ROOM, TABLE, CUP, ("bottle", (left, 0.4, left + 0.1, 0.6))]
        return ("cup", "close by", "bottle") in relate(things, edges)

    assert near(0.41)
    assert not near(0.445)
    assert near(0.445, [("bottle", "close by", "mug")])
    assert not near(0.65, [("bottle", "close by", "mug")])


def test_a_users_predicates_are_the_only_ones(relate, tmp_path, caplog):
    path = tmp_path / "predicates.txt"
    path.write_text("On\nnext_to\nlooking at\n")
    triplets = relate([*ROOM, TABLE, CUP, ("bottle", (0.41, 0.4, 0.5, 0.6))], predicates=str(path))
    assert {("cup", "on", "table"), ("cup", "next to", "bottle")} <= set(triplets)
    assert {word for _, word, _ in triplets} == {"on", "next to"}
    assert "looking at" in caplog.text
    path.write_text("looking at\n")
    with pytest.raises(InputError, match="standing on"):
        Relater(str(path))


spans = st.tuples(st.floats(0, 0.9), st.floats(0.02, 1)).map(lambda s: (s[0], min(sum(s), 1)))
boxes = st.tuples(spans, spans).map(lambda s: (s[0][0], s[1][0], s[0][1], s[1][1]))
names = st.sampled_from(["floor", "wall", "ceiling", "box", "table", "shelf", "cup", "cat"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(names, boxes), max_size=7), st.lists(st.tuples(names, names), max_size=6))
def test_supports_form_a_forest(paint, things, cited):
    found = [Found(name, ((name, 0.9),), np.float32(box)) for name, box in things]
    edges = [ReferenceEdge(subject, "standing on", target) for subject, target in cited]
    relations = list(Relater().relate(found, Layout(found, paint(things)), edges))
    assert all(0.5 <= relation.score <= 1 for relation in relations)
    pairs = [(r.subject, r.object) for r in relations if r.predicate in SUPPORTS]
    holder = dict(pairs)
    assert len(holder) == len(pairs)
    for thing in holder:
        path = [thing]
        while path[-1] in holder:
            assert holder[path[-1]] not in path
            path.append(holder[path[-1]])


def test_the_shipped_counts_are_those_of_the_training_graphs(data):
    assert counts_file(data / "3dssg" / "relationships_train.json") == COUNTS_FILE.read_text()
