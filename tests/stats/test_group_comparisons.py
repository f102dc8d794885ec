import numpy as np
import pandas as pd
import pytest
from scipy import stats

import spikeassay as sa


def compared(a, b, **options):
    table = pd.DataFrame({"m": [*a, *b], "group": ["a"] * len(a) + ["b"] * len(b)})
    return sa.compare_groups(table.reset_index(), ["m"], group="group", by="index", **options)


def test_against_a_constant_group_welchs_test_is_the_one_sample_test():
    row = compared([0.2, 0.5, 0.6], [1.0, 1.0], confidence_level=0.8).iloc[0]
    expected = stats.ttest_1samp([-0.8, -0.5, -0.4], 0)
    found = row.difference_low, row.difference_high, row.p_value
    assert found == pytest.approx((*expected.confidence_interval(0.8), expected.pvalue))


@pytest.mark.parametrize("a", [[3.0], [3.0, 3.0]])
def test_without_a_variance_there_is_a_difference_but_no_test(a):
    row = compared(a, [1.0, 1.0]).iloc[0]
    assert row.difference == 2
    assert np.isnan([row.difference_low, row.difference_high, row.p_value, row.q_value]).all()
