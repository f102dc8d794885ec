import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from spikeassay import InputError, Spikes, simulate
from spikeassay.consensus import edges
from spikeassay.consensus.metrics.edges import cross_contamination


@pytest.fixture(scope="module")
def truth():
    return simulate.neurons(12, 200, rate=10, rng=2)


def later(spikes, samples=9):
    return replace(spikes, times=spikes.times + samples / spikes.sample_rate)


def alike(table):
    return table[table["unit_a"] == table["unit_b"]]


def test_matches_lussac(real_data, tmp_path):
    with tarfile.open(real_data.parent / "sortings" / "rec01.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    sortings = {name: sa.read(next(tmp_path.rglob(name))).spikes for name in ("tdc2", "ms5")}
    table = edges(sortings, censored=0.4e-3, refractory=1.9e-3, duration=150, count_censored=True)
    first, second = ("a", "b") if table["sorting_a"][0] == "tdc2" else ("b", "a")
    theirs = pd.read_csv(Path(__file__).with_name("reference_pairs_rec01.csv"))
    keys = pd.MultiIndex.from_frame(theirs[["tdc2", "ms5"]])
    ours = table.set_index([f"unit_{first}", f"unit_{second}"]).loc[keys].reset_index()
    np.testing.assert_allclose(
        ours["shift"] * (20_000 if first == "a" else -20_000), theirs["shift"]
    )
    np.testing.assert_array_equal(ours["coincidences"], theirs["coincidences_exact"])
    np.testing.assert_allclose(ours["similarity"], theirs["similarity"], atol=1e-6)
    np.testing.assert_allclose(ours[f"contamination_{first}"], theirs["contamination1"], atol=1e-5)
    np.testing.assert_allclose(ours[f"contamination_{second}"], theirs["contamination2"], atol=1e-5)

    # Lussac takes the first train as the cleaner, and divides by t_r where t_r - t_c is right.
    own, n_pairs = ours[["contamination_a", "contamination_b"]].min(axis=1), theirs.n1 * theirs.n2
    violations = (ours["cross_contamination"] * (1 - own) + own) * n_pairs * 2 * 1.5e-3 / 150
    cross, p = cross_contamination(
        violations, n_pairs, theirs["contamination1"], chance=2 * 1.9e-3 / 150, limit=0.06
    )
    expected = theirs["cross_contamination"].replace(-np.inf, np.nan)
    np.testing.assert_allclose(cross, expected, atol=1e-5)
    np.testing.assert_allclose(p, theirs["p_value"], atol=1e-5)


@pytest.mark.parametrize("metric", ["l1", "euclidean"])
def test_templates_compare_across_scale_channel_order_and_offset(truth, metric, rng):
    order = rng.permutation(len(truth.channel_positions))[:-1]
    other = replace(
        later(truth),
        templates=0.01 * truth.templates[:, 10:, order],
        channel_positions=truth.channel_positions[order],
    )
    table = alike(edges([truth, other], template_metric=metric))
    assert len(table) == 12
    assert table["template_difference"].max() < 0.01
    np.testing.assert_allclose(table["shift"].abs(), 9 / 30_000)
    wrong = replace(other, templates=np.roll(other.templates, 1, axis=0))
    assert (
        alike(edges([truth, wrong], template_metric=metric))["template_difference"].median() > 0.2
    )


def test_template_difference_follows_its_formula(truth):
    scales = np.array([1, 0.5, 0.25, 0.1, 0.1, 0, 0, 0]), np.array([1, 1, 0.25, 0.2, 0.1, 0, 0, 0])
    shape = truth.templates[0, :, :1]
    x, y = (replace(truth, templates=np.tile(shape * s, (12, 1, 1))) for s in scales)
    l1 = np.abs(scales[0] / scales[0].sum() - scales[1] / scales[1].sum()).sum() / 2
    np.testing.assert_allclose(edges([x, later(y)])["template_difference"], l1, rtol=1e-5)


def test_spike_times_alone_are_enough(truth):
    bare = [Spikes.from_trains([*s.trains(), [], [3.0]]) for s in simulate.sortings(truth, 2)]
    table = edges(bare)
    assert table["template_difference"].isna().all()
    assert "lack templates" in table.attrs["notes"][-1]
    assert table["similarity"].median() > 0.8


def test_cross_contamination_is_unbiased_and_its_test_is_valid():
    cells = simulate.neurons(40, 400, rate=15, rng=3).trains()

    def mixed(share):
        trains = []
        for own in cells:
            stray = np.random.default_rng(own.size).uniform(0, 400, int(own.size * share))
            trains.append([*own[stray.size :], *stray])
        return alike(edges([Spikes.from_trains(cells), Spikes.from_trains(trains)]))

    at_limit, half = mixed(0.06), mixed(0.5)
    assert at_limit["cross_contamination"].mean() == pytest.approx(0.06, abs=0.015)
    assert (at_limit["cross_contamination_p"] < 0.05).mean() <= 0.125
    assert half["cross_contamination"].mean() == pytest.approx(0.5, abs=0.05)
    assert (half["cross_contamination_p"] < 0.05).mean() > 0.9
    assert half["correlogram_difference"].median() > 3 * at_limit["correlogram_difference"].median()


def test_bad_options_are_named(truth):
    for options, message in [
        ({"template_metric": "l3"}, "no template metric"),
        ({"window": 0.2}, "window is 0.2 s"),
        ({"duration": 3}, "duration is 3 s"),
    ]:
        with pytest.raises(InputError, match=message):
            edges([truth, later(truth)], **options)
