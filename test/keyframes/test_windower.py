import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.stages import keyframe, scripted_settings

from sgr3_ros.core.errors import InputError
from sgr3_ros.keyframes.windows import Windower


def make(**windows):
    return Windower(scripted_settings(**{f"windows__{k}": v for k, v in windows.items()}))


def seqs(windows):
    return [[k.key.seq for k in window.keyframes] for window in windows]


def cut(windower, numbers):
    windows = [w for n in numbers for w in windower.add(keyframe(n, frame_number=n), 0)]
    return seqs(windows + windower.flush())


def test_windows_close_at_their_count_and_on_flush():
    assert cut(make(size=2), range(5)) == [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize("later_s", [12, 3], ids=["waited", "time jumped back"])
def test_a_robot_that_stops_still_gets_its_window(later_s):
    windower = make(size=3, wait_s=2)
    assert windower.add(keyframe(0), 10) == windower.add(keyframe(1), 11) == []
    assert windower.poll(11.9) == []
    assert seqs(windower.poll(later_s)) == [[0, 1]]
    assert windower.poll(99) == windower.flush() == []


def test_a_wait_of_zero_never_closes_and_reset_drops():
    windower = make(wait_s=0)
    windower.add(keyframe(0), 0)
    assert windower.poll(1e9) == []
    windower.reset()
    assert windower.flush() == []


def test_a_key_frame_sent_twice_waits_once():
    assert cut(make(size=2), [0, 0, 1]) == [[0, 1]]


def test_raw_windows_by_hand():
    # They span 0-5, 4-9, 8-13, 12-17, 16-21 and 20-25; the third would only repeat 9.
    assert cut(make(cut="raw", size=6, stride=4), [0, 4, 7, 9, 20]) == [[0, 4], [4, 7, 9], [20]]


@given(st.sets(st.integers(0, 60)), st.integers(1, 8), st.integers(1, 8))
def test_raw_windows_are_the_papers_less_those_with_nothing_new(numbers, stride, size):
    stride, size = sorted((stride, size))
    expected, seen = [], set()
    for start in range(0, 61, stride):
        window = numbers & {*range(start, start + size)}
        if window - seen:
            expected.append(sorted(window))
        seen |= window
    assert cut(make(cut="raw", size=size, stride=stride), sorted(numbers)) == expected


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 12), st.floats(0, 9))),
    st.sampled_from(["raw", "keyframes"]),
)
def test_restarts_and_odd_clocks_lose_no_key_frame(arrivals, kind):
    windower, windows = make(cut=kind, size=4, stride=2), []
    for seq, (run, number, now_s) in enumerate(arrivals):
        windows += windower.add(keyframe(seq, run=run, frame_number=number), now_s)
    groups = seqs(windows + windower.flush())
    assert list(dict.fromkeys(seq for group in groups for seq in group)) == [*range(len(arrivals))]
    assert all(0 < len(group) <= 4 for group in groups)


def test_a_stride_that_leaves_gaps_is_refused():
    with pytest.raises(InputError, match=r"windows\.stride"):
        make(size=2, stride=3)
