import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.stages import PixelEncoder, picture

from sgr3_ros.core.frame import FrameKey
from sgr3_ros.keyframes.buffer import HostStore, ViewBuffer, similarity

TOKENS = PixelEncoder().encode([picture(seed) for seed in range(12)])


def test_late_interaction_by_hand():
    query = np.array([[1, 0], [0, 1], [0.6, 0.8]])
    buffered = np.array([[1, 0], [0.8, 0.6]])
    assert similarity(query, buffered) == pytest.approx((1 + 0.6 + 0.96) / 3)
    assert similarity(buffered, query) == pytest.approx((1 + 0.96) / 2)


def test_compact_tokens_barely_move_the_score():
    store = HostStore(compact=True)
    for slot, tokens in enumerate(TOKENS):
        store.put(slot, tokens)
    exact = [similarity(TOKENS[0], tokens) for tokens in TOKENS]
    assert store.similarities(TOKENS[0], range(12)) == pytest.approx(exact, abs=0.001)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 11)), max_size=60), st.integers(0, 6))
def test_the_shortlist_finds_what_the_whole_buffer_does(steps, bound):
    buffers = [ViewBuffer(HostStore(compact=n > 0), bound=bound, shortlist=n) for n in (0, 2)]
    for adding, view in steps:
        whole, short = ([v.key for v in buffer.matches(TOKENS[view], 0.8)] for buffer in buffers)
        assert whole == short
        assert whole in ([], [FrameKey("", view)])
        for buffer in buffers:
            buffer.remove(FrameKey("", view))
            if adding:
                buffer.add(FrameKey("", view), TOKENS[view], 0)
            assert len(buffer) <= (bound or 12)
            assert bool(buffer.matches(TOKENS[view], 0.8)) == adding
