from hypothesis import given
from hypothesis import strategies as st
from support.graphs import graph_of

from sgr3_ros.graph.support import support_tree

IDS = st.integers(1, 6)


@given(st.lists(st.tuples(IDS, st.sampled_from(["standing on", "close by"]), IDS), max_size=15))
def test_every_object_is_listed_once_below_its_holder_despite_cycles(triples):
    rows = support_tree(graph_of(["box"] * 6, triples))
    assert sorted(id_ for id_, _, _ in rows) == [1, 2, 3, 4, 5, 6]
    path = []
    for id_, depth, support in rows:
        path[depth:] = [id_]
        assert (support and support.object_id) == (path[-2] if depth else None)
