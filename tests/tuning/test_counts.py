import numpy as np
import pandas as pd
import pytest
from scipy import stats

import spikeassay as sa


@pytest.mark.parametrize(
    ("kind", "name", "expected"),
    [
        ("fraction", "pear_fraction", [0.75, 1, np.nan]),
        ("ratio", "pear_apple_ratio", [3, np.inf, np.nan]),
        ("difference", "pear_apple_difference", [2, 5, 0]),
        ("contrast", "pear_apple_contrast", [0.5, 1, np.nan]),
    ],
)
def test_hand_worked_indices(kind, name, expected):
    index = sa.tuning.count_index([3, 5, 0], [1, 0, 0], kind=kind, names=("pear", "apple"))
    np.testing.assert_array_equal(index, expected)
    assert index.name == name
    assert len(index.attrs["notes"]) == np.count_nonzero(~np.isfinite(expected))


@pytest.mark.parametrize("b", [[1, -1], [1], [1, "many"]])
def test_bad_counts_are_refused(b):
    with pytest.raises(sa.InputError, match='"b"'):
        sa.tuning.count_index([1, 2], b)


def test_infinite_ratios_rank_as_fractions_do():
    flies = sa.simulate.fly_tables()
    ratio, fraction = (
        sa.tuning.count_index(flies.pear, flies.apple, kind=kind) for kind in ("ratio", "fraction")
    )
    assert np.isinf(ratio).any()
    h = [sa.tuning.rank_test(index, flies.strain).kruskal_H.item() for index in (ratio, fraction)]
    assert h[0] == h[1]


@pytest.mark.parametrize(
    ("truth", "n_tubes", "least"), [(0.55, 20, 0.93), (0.55, 8, 0.92), (0.95, 20, 0.89)]
)
def test_intervals_cover_the_true_preference(rng, truth, n_tubes, least):
    flies = sa.simulate.fly_tables({f"s{i}": truth for i in range(1000)}, n_tubes=n_tubes, rng=rng)
    index = sa.tuning.count_index(flies.pear, flies.apple)
    means = sa.tuning.group_means(index, flies.strain, n_resamples=1999)
    coverage = ((means.mean_low <= truth) & (truth <= means.mean_high)).mean()
    print(f"coverage at {truth} with {n_tubes} tubes: {coverage:.1%}")
    assert least < coverage < 0.97
    assert means["mean"].mean() == pytest.approx(truth, abs=0.005)


def test_a_comparison_pools_spellings_and_tests_only_groups_of_two_rows():
    index = pd.Series([1, 2, 3, 4, 5, 6, 7, 8], list("stuvwxyz"))
    result = sa.tuning.compare_index(index, ["a", "A", "a", "b", "b", "b", "c", None])
    assert result.labels[:7].tolist() == list("aaabbbc")
    np.testing.assert_array_equal(result.groups[["n", "mean_rank"]], [[3, 2], [3, 5], [1, np.nan]])
    assert list(result.tables) == ["groups", "tests"]
    assert result.tests.p_value[:2].tolist() == pytest.approx([2 / 20] * 2, abs=0.01)
    assert result.notes == (
        'Labels “a”, “A” of "group" are one condition.',
        "Left out 1 row with no group.",
        "Too few rows for an interval or a test: c.",
    )
    assert "Kruskal-Wallis test, with p from 9,999 permutations" in result.methods[1]


def test_group_intervals_follow_their_level(rng):
    values = rng.normal(size=200)
    row = sa.tuning.group_means(values, ["a"] * 200, confidence_level=0.5).iloc[0]
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.5)
    assert (row.mean_low, row.mean_high) == pytest.approx(expected, abs=0.005)
