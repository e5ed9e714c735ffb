import pytest
from support.world import Thing, World, triplets


def stated(open_mapper, views, **settings):
    """The graph after views of a box, a tray and a shelf, each with its claims."""
    world = World([Thing("box", 6, 2), Thing("tray", 10, 5), Thing("shelf", 14, 8)])
    mapper = open_mapper(world, **settings)
    for number, claims in enumerate(views):
        window = world.window(number % 3)
        world.observations[number][1][:] = claims
        mapper.process(window)
    return mapper.graph


def test_the_support_with_most_evidence_wins(open_mapper):
    views = [[(0, "standing on", 2)], *[[(0, "lying on", 1)]] * 2, [(0, "standing on", 1)]]
    assert triplets(stated(open_mapper, views)) == [("box", "lying on", "tray")]


def test_the_weakest_link_of_a_support_cycle_goes(open_mapper):
    chain = [(0, "standing on", 1), (1, "standing on", 2)]
    graph = stated(open_mapper, [[(2, "standing on", 0)], chain, chain])
    assert triplets(graph) == [("box", "standing on", "tray"), ("tray", "standing on", "shelf")]


@pytest.mark.parametrize("contrary", [(0, "lower than", 1), (1, "higher than", 0)])
def test_a_contradiction_is_settled_by_weight(open_mapper, contrary):
    views = [[contrary], [(0, "higher than", 1)], [(0, "higher than", 1)]]
    assert triplets(stated(open_mapper, views)) == [("box", "higher than", "tray")]


def test_left_and_right_name_the_view_that_they_hold_in(open_mapper):
    graph = stated(open_mapper, [[(0, "left", 1)], [(0, "left", 1)], [(1, "left", 0)]])
    (relation,) = graph.relations.values()
    assert triplets(graph) == [("tray", "left", "box")]
    assert relation.attributes == {"frame_of_reference": "keyframe 3"}


def test_a_relation_claimed_once_in_many_views_fades(open_mapper):
    assert triplets(stated(open_mapper, [[(0, "close by", 1)]])) == [("box", "close by", "tray")]
    assert triplets(stated(open_mapper, [[(0, "close by", 1)], *[[]] * 9])) == []


def test_the_papers_merge_cleans_nothing_up(open_mapper):
    claims = [(0, "standing on", 1), (1, "standing on", 0), (0, "lying on", 1)]
    assert len(stated(open_mapper, [claims], fusion__merge="model_ids").relations) == 3
