import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spikeassay.core.intervals import without

spans = st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20)), max_size=5).map(
    lambda pairs: np.array(pairs, float).reshape(-1, 2)
)


def covered(spans):
    return {second for start, stop in spans for second in range(int(start), int(stop))}


@given(spans, spans)
def test_cutting_gaps_is_a_difference_of_sets(whole, gaps):
    left = without(whole, gaps)
    assert covered(left) == covered(whole) - covered(gaps)
    assert (np.diff(left.ravel()) > 0).all()
