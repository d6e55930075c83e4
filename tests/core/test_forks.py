import weakref

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ris_feedback.core.forks import forked


@given(st.lists(st.none() | st.integers()), st.lists(st.integers(0, 2)))
def test_each_reader_gets_every_item_whatever_their_turns(items, turns):
    readers, got = forked(items, 3), [[], [], []]
    for turn in turns:
        got[turn] += [item for _, item in zip([0], readers[turn], strict=False)]
    assert [own + list(reader) for own, reader in zip(got, readers, strict=True)] == [items] * 3


def test_what_all_readers_have_passed_is_let_go():
    seen = []
    for batch, _ in zip(*forked((np.zeros(1) for _ in range(100)), 2), strict=True):
        seen.append(weakref.ref(batch))
        assert sum(each() is not None for each in seen) <= 3
