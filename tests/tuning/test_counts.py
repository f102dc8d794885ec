import numpy as np
import pytest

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
