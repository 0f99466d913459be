import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from history.packing import IdCounts, IdSet, Tries, unpack

IDS = st.lists(st.integers(1, 40))
EVERY_ID = list(range(45))


def members(ids):
    return {each for each, held in zip(EVERY_ID, ids.holds(EVERY_ID), strict=True) if held}


@given(IDS, IDS)
def test_id_sets_behave_as_sets(some, others):
    ours, theirs = IdSet.unpack(IdSet.of(some).pack()), IdSet.of(others)
    assert members(ours) == set(some)
    assert len(ours) == len(set(some))
    assert members(ours - theirs) == set(some) - set(others)
    assert IdSet.union([ours, theirs]).edges.tolist() == IdSet.of(some + others).edges.tolist()


@given(st.lists(st.tuples(IDS, st.integers(-3, 9))))
def test_counts_add_up_for_each_id(weighted):
    wanted = Counter()
    for ids, weight in weighted:
        wanted.update(dict.fromkeys(ids, weight))
    counts = IdCounts.unpack(IdCounts.sum((IdSet.of(ids), weight) for ids, weight in weighted).pack())
    assert counts.at(EVERY_ID).tolist() == [wanted[each] for each in EVERY_ID]


@given(
    st.lists(st.tuples(st.integers(1, 2**50), st.integers(0, 3), st.floats(1e-6, 1e6) | st.just(math.nan)))
)
def test_tries_keep_their_order_outcome_and_duration(rows):
    ids, outcomes, seconds = ([row[column] for row in rows] for column in range(3))
    packed = Tries(
        np.array(ids, np.int64), np.array(outcomes, np.uint8), np.array(seconds, np.float32)
    ).pack()
    tries = Tries.unpack(packed)
    assert (tries.test_ids.tolist(), tries.outcomes.tolist()) == (ids, outcomes)
    assert tries.seconds.tolist() == pytest.approx(seconds, rel=0.004, nan_ok=True)


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(ValueError, match="newer Flakeboard"):
        unpack(b"\x02data")
