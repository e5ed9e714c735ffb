from collections import Counter
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.true_graphs import graph_of

from sgr3_ros.core.priors import pair_counts
from sgr3_ros.evaluation.matching import Match, match_by_ids
from sgr3_ros.evaluation.metrics import Prediction
from sgr3_ros.evaluation.tally import Tally, pool
from sgr3_ros.graph.model import SceneKeyFrame, SceneObject, SceneRelation
from sgr3_ros.sources.datasets.ssg_graphs import ScanGraph, Triplet, read_graphs

ROOM = ScanGraph(
    "room",
    {1: "floor", 2: "table", 3: "cup", 4: "chair"},
    (
        Triplet(2, "standing on", 1),
        Triplet(3, "standing on", 2),
        Triplet(4, "left", 2),
        Triplet(4, "close by", 2),
    ),
)


@pytest.fixture(scope="module")
def validation(data):
    return list(read_graphs(data / "3dssg/relationships_validation.json").values())


def predict(graph, truth=ROOM, moved=None):
    matching = match_by_ids(graph, truth.objects) | {n: Match(i) for n, i in (moved or {}).items()}
    return Prediction(graph, truth, matching)


def figures(scans, make):
    return pool(predict(make(scan), scan).tally() for scan in scans).figures()


def relation(subject, target, *ranking, **more):
    return SceneRelation(
        id=0, subject_id=subject, object_id=target, predicate=ranking[0][0], predicates=ranking,
        **more,
    )  # fmt: skip


def test_the_truth_scores_1_against_itself(validation):
    found = figures(validation, lambda scan: graph_of(scan.objects, scan.triplets))
    # Plain ranks cannot reach 1: only one of a pair's true predicates can come first.
    assert found.pop("plain_predicate_recall@1") == pytest.approx(7712 / 11246)
    assert found.pop("plain_predicate_recall@3") > 0.99
    assert len(found) == 20
    assert set(found.values()) == {1}


def test_the_old_recall_rewards_silence(validation):
    found = figures(validation, lambda scan: graph_of(scan.objects))
    assert found["relation_recall@1"] == 0
    assert found["old_relation_recall@1"] == pytest.approx(0.72, abs=0.006)


def test_losing_the_walls_costs_what_touches_a_wall(validation):
    def touches_wall(scan, triplet):
        return "wall" in (scan.objects[triplet.subject], scan.objects[triplet.object])

    found = figures(
        validation,
        lambda scan: graph_of(
            {number: label for number, label in scan.objects.items() if label != "wall"},
            [triplet for triplet in scan.triplets if not touches_wall(scan, triplet)],
        ),
    )
    labels = [label for scan in validation for label in scan.objects.values()]
    kept = fmean(not touches_wall(scan, t) for scan in validation for t in scan.triplets)
    assert found["object_recall@10"] == pytest.approx(1 - labels.count("wall") / 4354)
    assert found["object_mean_recall"] == pytest.approx(1 - 1 / len(set(labels)))
    assert found["relation_recall@1"] == found["predicate_recall@1"] == pytest.approx(kept)
    assert found["object_precision"] == found["relation_precision"] == found["redundancy"] == 1


def test_the_shipped_class_pair_counts_reach_a_predicate_recall_of_071(validation):
    counts = pair_counts()
    overall = sum((Counter(seen) for row in counts.values() for seen in row.values()), Counter())

    def guess(scan):
        pairs = dict.fromkeys((t.subject, t.object) for t in scan.triplets)
        return graph_of(scan.objects, [relation(a, b, *ranking(scan, a, b)) for a, b in pairs])

    def ranking(scan, subject, target):
        seen = Counter(counts.get(scan.objects[subject], {}).get(scan.objects[target]))
        scores = Counter({word: seen[word] + n / overall.total() for word, n in overall.items()})
        return scores.most_common()

    found = figures(validation, guess)
    assert found["plain_predicate_recall@1"] == pytest.approx(0.43, abs=0.01)
    assert found["plain_predicate_recall@3"] == pytest.approx(0.71, abs=0.01)
    assert found["predicate_recall@3"] == pytest.approx(0.89, abs=0.01)


def test_a_worked_example():
    bowl = SceneObject(id=3, label="bowl", labels=(("bowl", 0.6), ("cup", 0.4)))
    graph = graph_of(
        {1: "floor", 2: "table", 3: bowl, 4: "chair", 5: "chair", 6: "ghost"},
        [
            (2, "standing on", 1),
            relation(3, 2, ("standing on", 0.7), ("lying on", 0.3)),
            relation(5, 2, ("right", 0.5), ("close by", 0.3), ("left", 0.2)),
            (1, "bigger than", 3),
            (6, "standing on", 1),
        ],
    )
    found = predict(graph, moved={5: 4}).tally().figures()
    assert found["object_recall@1"] == 3 / 4
    assert found["object_recall@5"] == 1
    # The chair has two true predicates, so ranks 2 and 3 count as 1 and 2.
    assert found["predicate_recall@1"] == 3 / 4
    assert found["plain_predicate_recall@1"] == 2 / 4
    assert found["predicate_recall@3"] == 1
    assert found["predicate_mean_recall"] == pytest.approx(2 / 3)
    # "cup standing on table" comes second, after "bowl standing on table".
    assert found["relation_recall@1"] == 2 / 4
    assert found["relation_recall@3"] == 1
    # Of 12 ordered pairs, 9 have no relation, and the graph claims one for (floor, cup).
    assert found["old_relation_recall@1"] == (2 + 8) / (4 + 9)
    assert found["redundancy"] == 5 / 4
    assert found["object_precision"] == 4 / 6
    assert found["relation_precision"] == 1 / 5


def test_duplicates_average_their_scores():
    twins = {
        n: SceneObject(id=n, label=ranking[0][0], labels=ranking)
        for n, ranking in {
            3: (("bowl", 0.5), ("cup", 0.4)),
            9: (("vase", 0.5), ("cup", 0.4)),
        }.items()
    }
    assert predict(graph_of(twins), moved={9: 3}).tally().figure("object_recall@1") == 1 / 4


def test_subset_truth_does_not_judge_what_it_does_not_describe():
    truth = ScanGraph("room", ROOM.objects, ROOM.triplets[:1], ({1, 2}, {3, 4}))
    graph = graph_of(
        {**ROOM.objects, 7: "lamp"},
        [(2, "standing on", 1), (3, "standing on", 2), (7, "standing on", 2), (3, "left", 4)],
    )
    found = predict(graph, truth, {7: 7}).tally().figures()
    assert (found["object_precision"], found["relation_precision"]) == (1, 1 / 2)
    assert found["old_relation_recall@1"] == 3 / 4


def test_right_triplets_say_what_their_own_references_held():
    references = (("table", "standing on", "floor"), ("cup", "lying on", "table"))
    graph = graph_of(
        ROOM.objects,
        [
            relation(2, 1, ("standing on", 1), keyframes=(0,)),
            relation(3, 2, ("standing on", 1), keyframes=(0,)),
            relation(4, 2, ("left", 1), keyframes=(1,)),
        ],
        [SceneKeyFrame(id=0, references=references), SceneKeyFrame(id=1)],
    )
    flags = [right[1:] for right in predict(graph).right_triplets()]
    assert flags == [(True, True), (False, True), (False, False)]


def test_scans_pool_by_counts_and_not_by_means():
    assert pool([Tally({"a": (1, 1)}), Tally({"a": (0, 3)})]).figure("a") == 1 / 4
    assert Tally({"a": (0, 0)}).figure("a") is None


ids = st.integers(1, 4)
triplets = st.lists(st.builds(Triplet, ids, st.sampled_from(["left", "close by", "cover"]), ids))


@given(triplets, triplets)
def test_recalls_lie_between_0_and_1_and_grow_with_k(true, stated):
    truth = ScanGraph("room", ROOM.objects, tuple({t for t in true if t.subject != t.object}))
    tally = predict(graph_of(ROOM.objects, stated), truth).tally()
    for name in ("relation_recall", "old_relation_recall"):
        values = [tally.figure(f"{name}@{k}") or 0 for k in (1, 3, 10)]
        assert 0 <= values[0] <= values[1] <= values[2] <= 1
