"""The protocol between the stages, without ROS."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgr3_ros.core.errors import Sgr3Error
from sgr3_ros.core.frame import FrameKey, KeyFrame, ReferenceEdge, References, Window
from sgr3_ros.core.values import Intrinsics
from sgr3_ros.runtime.delivery.attempts import Attempts
from sgr3_ros.runtime.delivery.handover import Handover
from sgr3_ros.runtime.delivery.inbox import Inbox, keys_of
from sgr3_ros.runtime.delivery.spool import Spool
from sgr3_ros.runtime.delivery.status import Peer, Status
from sgr3_ros.runtime.delivery.wire import Packet, pack, unpack


def key(seq):
    return FrameKey("run", seq)


def window(*seqs):
    return Window(keyframes=tuple(KeyFrame(key=key(s), jpeg=b"", stamp_ns=s) for s in seqs))


def peer(now_s, **fields):
    stage = Peer()
    stage.hear(Status(**{"ready": True, "map_id": "a"} | fields), now_s)
    return stage


def add(spool, *seqs):
    for seq in seqs:
        spool.add(key(seq), Packet(str(seq), b"jpeg"), FrameKey("camera", 10 * seq))


def due(spool, now_s, *later):
    return [int(packet.fields) for packet in spool.take_due(later or [peer(now_s)], now_s)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "spool"


@pytest.fixture
def spool(path):
    spool = Spool(path, "launch")
    spool.adopt("a")
    add(spool, 0, 1, 2)
    return spool


@given(st.text(), st.binary(), st.integers(-(2**63), 2**63))
def test_a_window_survives_the_wire(text, jpeg, stamp_ns):
    full = KeyFrame(
        key=FrameKey(text, 3),
        replaces=key(1),
        jpeg=jpeg,
        stamp_ns=stamp_ns,
        source=text,
        index=0,
        frame_number=7,
        intrinsics=Intrinsics(1.5, 2.5, 3.5, 4.5, 5, 6),
        depth_m=np.array([[0, 1.234], [70, np.nan]], np.float32),
        world_from_camera=np.arange(16.0).reshape(4, 4) / 7,
        world_frame="map",
        up=(0.0, -1.0, 0.0),
    )
    tokens = tuple(np.random.default_rng(0).random((2, 3, 4), np.float32))
    references = References(edges=(ReferenceEdge(text, "on", "b"),), frames=(("s", text, 0.5),))
    sent = Window(keyframes=(full, *window(9).keyframes), references=references, tokens=tokens)
    got = unpack(pack(sent))
    assert vars(got.references) == vars(references)
    np.testing.assert_array_equal(got.tokens, tokens)
    np.testing.assert_equal(vars(got.keyframes[1]), vars(sent.keyframes[1]))
    depth_m = np.array([[0, 1.234], [0, 0]], np.float32)
    np.testing.assert_equal(vars(got.keyframes[0]), vars(full) | {"depth_m": depth_m})
    assert got.keyframes[0].key.seq == 3


def test_key_frames_are_sent_once_while_a_stage_holds_them(spool):
    assert due(spool, 0) == [0, 1, 2]
    for now_s in range(1, 600):
        spool.see([key(0), key(1), key(2)], now_s)
        assert due(spool, now_s) == []


def test_what_nobody_holds_is_sent_again(spool):
    due(spool, 0)
    assert spool.remove([key(0), key(0), key(9)]) == [key(0)]
    spool.see([key(0), key(2)], 4)
    assert due(spool, 2) == []
    assert due(spool, 4) == [1]


@pytest.mark.parametrize("other", [peer(90), peer(100, ready=False), peer(100, map_id="b")])
def test_nothing_is_sent_until_every_later_stage_can_take_it(spool, other):
    assert due(spool, 100, peer(100), other) == []


def test_the_spool_outlives_its_process(spool, path):
    due(spool, 0)
    spool.remove([key(1)])
    again = Spool(path, "a later launch")
    assert not again.adopt("a")
    assert due(again, 0) == [0, 2]
    assert again.last_source == ("camera", 20)


def test_a_damaged_spool_is_named(path):
    path.write_bytes(b"x" * 4096)
    with pytest.raises(Sgr3Error, match="spool is damaged"):
        Spool(path, "")


def test_another_map_s_key_frames_wait_until_it_is_continued(spool):
    assert spool.adopt("b")
    assert len(spool) == 0
    spool.adopt("a")
    assert due(spool, 0) == [0, 1, 2]


def test_only_so_many_are_under_way_and_a_writer_may_take_them_over(spool, path):
    assert len(spool.take_due([peer(0)], 0, most=2)) == 2
    Spool(path).remove([key(2)])
    assert (due(spool, 0), spool.keys()) == ([], [key(0), key(1)])


def test_views_accepted_before_a_map_is_heard_of_are_for_the_first_one(spool, path):
    later = Spool(path, "a later launch")
    add(later, 3)
    respawned = Spool(path, "a later launch")
    add(respawned, 4)
    assert not respawned.adopt("b")
    assert respawned.keys() == [key(3), key(4)]
    assert respawned.adopt("c")
    assert respawned.keys() == []


def test_a_launch_that_never_had_a_map_leaves_its_views_to_the_next(path):
    add(Spool(path, "failed"), 0)
    later = Spool(path, "next")
    later.adopt("a")
    assert later.keys() == [key(0)]


@given(st.lists(st.sampled_from(["accept", "work", "crash", "lose", "wait"]), max_size=60))
def test_every_view_is_stored_whatever_is_lost(tmp_path_factory, events):
    spool = Spool(tmp_path_factory.mktemp("spool") / "spool")
    inbox, stored, accepted = Inbox("a"), set(), 0
    spool.adopt("a")
    for now_s, event in enumerate([*events, *["work"] * 70]):
        if event == "accept":
            spool.add(key(accepted), pack(window(accepted)), key(accepted))
            accepted += 1
        elif event == "crash":
            inbox = Inbox("a")
        elif event == "work" and (next_up := inbox.get()):
            stored |= set(keys_of(next_up))
            inbox.release(keys_of(next_up), stored=True)
        if events[now_s : now_s + 2] == ["work", "lose"]:
            inbox.report()
        stage = peer(now_s, **inbox.report())
        spool.see(stage.status.held, now_s)
        spool.remove(stage.status.stored)
        for packet in spool.take_due([stage], now_s):
            if event != "lose":
                inbox.put("a", unpack(packet))
        assert len(inbox) <= len(spool)
    assert stored == set(map(key, range(accepted)))
    assert len(spool) == 0


def test_an_inbox_takes_nothing_stale_or_held():
    inbox = Inbox("a")
    assert [inbox.put("a", window(0, 1)), inbox.put("a", window(1)), inbox.put("b", window(2))] == [
        2,
        0,
        0,
    ]
    first = inbox.get()
    assert inbox.put("a", window(0)) == 0
    inbox.put_back(first.part([k]) for k in keys_of(first))
    assert [keys_of(inbox.get()), keys_of(inbox.get()), inbox.get()] == [[key(0)], [key(1)], None]


def test_attempts_are_on_disk_before_the_work(path):
    with Attempts(path).at([key(0), key(1)]):
        assert Attempts(path).failures([key(1)]) == 1
    assert Attempts(path).failures([key(0), key(1)]) == 0
    for _ in range(3):
        with pytest.raises(ValueError, match="bad"), Attempts(path).at([key(0)]):
            raise ValueError("bad")
    assert Attempts(path).failures([key(0), key(1)]) == 3


def test_the_camera_repeats_its_frames_until_they_are_taken():
    door, frames = (
        peer(0),
        [Window(keyframes=(KeyFrame(key=key(n), jpeg=b"", stamp_ns=n),)) for n in (5, 6)],
    )
    handover = Handover(door, most=2)
    for each in frames:
        assert handover.is_free(0)
        handover.give(each, 0)
    assert (handover.take_due(1), handover.is_free(1)) == ([], False)
    assert handover.take_due(2.5) == frames
    door.hear(Status(ready=True, taken=key(5)), 5)
    assert (handover.take_due(5), len(handover), handover.is_free(5)) == ([], 1, True)
    door.hear(Status(ready=True, taken=key(6), full=True), 6)
    assert (handover.take_due(6), len(handover), handover.is_free(6)) == ([], 0, False)


def test_a_second_copy_of_a_stage_is_heard_only_after_the_first_has_gone():
    stage = peer(0, instance="first", uptime_s=100)
    copy = Status(instance="second", uptime_s=1, map_id="b")
    assert [stage.hear(copy, 1), stage.status.map_id] == [False, "a"]
    assert [stage.hear(copy, 4), stage.status.map_id] == [True, "b"]
