import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad_vec
from scipy.special import digamma, polygamma
from scipy.stats import dirichlet_multinomial
from sklearn.metrics import mutual_info_score

from spikeassay.core.errors import InputError
from spikeassay.information import ESTIMATORS, discretise, per_unit
from spikeassay.information.estimators import entropy
from spikeassay.information.estimators.choice import extrapolate
from spikeassay.information.estimators.levels import tabulate
from spikeassay.information.estimators.shuffled import relabelled_information
from spikeassay.stats.prepare import prepare

CASES = json.loads((Path(__file__).parent / "table_reference.json").read_text())["cases"]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
TABLE_ESTIMATORS = ESTIMATORS[ESTIMATORS.index("rolls") :]


def unpack(case):
    shape = (case["levels"],) * len(case["responses"])
    words = np.ravel_multi_index(case["responses"], shape)[None]
    design = prepare(words.T, case["stimulus"]).design
    return words, design, tabulate(words, np.prod(shape), design), np.prod(shape, keepdims=True)


def plug_in(labels, bins):
    return mutual_info_score(labels, bins) / np.log(2)


@each_case
def test_entropies_match_pyentropy_and_ndd(case):
    _, _, tables, alphabet = unpack(case)
    for estimate, expected, tolerance in [
        (entropy.plug_in_entropy, case["pyentropy"]["plugin"], 1e-10),
        (entropy.panzeri_treves_entropy, case["pyentropy"]["pt"], 1e-10),
        (entropy.nsb_entropy, case["ndd_nsb"], 2e-3),
    ]:
        total = estimate(tables.sum(axis=1), alphabet)[0]
        bits = entropy.information_from(estimate, tables, alphabet)[0]
        wanted = [expected[key] for key in ("H_R", "H_R_given_S", "I")]
        np.testing.assert_allclose([total, total - bits, bits], wanted, rtol=0, atol=tolerance)


def test_nsb_matches_adaptive_quadrature_where_ndd_is_least_exact():
    _, _, tables, alphabet = unpack(CASES[2])
    rows, size = tables[0], alphabet[0]

    def integrand(beta):
        prior = size * polygamma(1, size * beta + 1) - polygamma(1, beta + 1)
        weight = prior * dirichlet_multinomial.pmf(rows, np.full(size, beta), rows.sum(axis=1))
        total = rows.sum(axis=1) + size * beta
        nats = digamma(total + 1) - np.sum((rows + beta) * digamma(rows + beta + 1), axis=1) / total
        return np.stack([weight * nats / np.log(2), weight])

    bits, weight = quad_vec(lambda x: integrand(np.exp(x)) * np.exp(x), -20, 14, epsrel=1e-10)[0]
    np.testing.assert_allclose(entropy.nsb_entropy(rows, alphabet), bits / weight, atol=1e-5)


@each_case
def test_relevant_bins_match_mint(case):
    _, _, tables, alphabet = unpack(case)
    expected = case["mint_pt_relevant_bins"]
    counted = entropy.relevant_bins(np.vstack([tables[0], tables.sum(axis=1)]), alphabet)
    assert counted.tolist() == [*expected["by_stimulus"], expected["R"]]


@each_case
def test_extrapolation_matches_pyentropy(case):
    words, design, _, _ = unpack(case)
    quarters = np.repeat([0, 2, 1, 3], design.n_trials // 4)
    bits = extrapolate(words, design, quarters)
    assert bits[0] == pytest.approx(case["pyentropy"]["qe"]["I"], abs=1e-10)


@each_case
def test_per_unit_gives_the_reference_values(case):
    words, design, tables, _ = unpack(case)
    raw = case["pyentropy"]["plugin"]["I"]
    freedom = np.count_nonzero(tables) - design.n_conditions - np.unique(words).size + 1
    for estimator, expected, tolerance in [
        ("plug-in", raw, 1e-10),
        ("miller-madow", raw - freedom / (2 * np.log(2) * design.n_trials), 1e-10),
        ("panzeri-treves", case["pyentropy"]["pt"]["I"], 1e-10),
        ("nsb", case["ndd_nsb"]["I"], 2e-3),
    ]:
        table = per_unit(words.T, case["stimulus"], estimator=estimator, permutations=1)
        assert table.info_bits[0] == pytest.approx(expected, abs=tolerance)


def test_rolls_by_name_is_the_comparison_column(rng):
    labels = np.arange(60) % 3
    table = per_unit(rng.poisson([1, 8, 40], (60, 3)), labels, estimator="rolls")
    np.testing.assert_allclose(table.info_bits, table.info_rolls_bits)
    assert table.info_bits_low.isna().all()
    assert 'up to 20 "rolls" bins' in table.attrs["notes"][0]


@pytest.mark.parametrize("estimator", TABLE_ESTIMATORS)
def test_a_unit_does_not_depend_on_its_company_or_the_jobs(estimator, rng):
    labels = np.arange(80) // 20
    values = rng.poisson([2, 30, 5, 1], (80, 4)) * [1, 1, 0.37, 0] + [0, 0, 0, 3]
    values[::7, 1] = np.nan
    table = per_unit(values, labels, estimator=estimator, jobs=1)
    pd.testing.assert_frame_equal(table, per_unit(values, labels, estimator=estimator, jobs=2))
    alone = [per_unit(unit, labels, estimator=estimator).info_bits[0] for unit in values.T]
    np.testing.assert_allclose(table.info_bits, alone, atol=1e-12)
    assert table.loc[3, ["info_bits", "p_value"]].tolist() == [0, 1]


@pytest.mark.parametrize("estimator", sorted({*TABLE_ESTIMATORS} - {"plug-in", "nsb"}))
def test_corrections_remove_the_bias_of_a_well_filled_table(estimator, rng):
    labels = np.repeat(np.arange(4), [30, 40, 40, 50])
    options = {"binning": "equal-count", "n_bins": 4, "permutations": 199}
    table = per_unit(rng.normal(size=(160, 600)), labels, estimator=estimator, **options)
    assert abs(table.info_bits.mean()) < 0.015  # of a plug-in bias of 0.042
    assert 0.025 < np.mean(table.p_value <= 0.05) < 0.075


@pytest.mark.parametrize(("n_trials", "n_conditions", "mean"), [(37, 5, 30), (1500, 2, 0.2)])
def test_shuffled_tables_match_scikit_learn(n_trials, n_conditions, mean, rng):
    bins = rng.poisson(mean, (120, n_trials))
    bins[1] = np.arange(n_trials) % 40
    labels = rng.permuted(np.tile(np.arange(n_trials) % n_conditions, (2, 1)), axis=1)
    expected = [[plug_in(row, unit) for unit in bins] for row in labels]
    np.testing.assert_allclose(relabelled_information(bins, labels), expected, atol=1e-12)


def test_the_tables_test_and_shuffle_bias_match_full_enumeration():
    counts, labels = np.array([0, 0, 0, 1, 2, 1, 2, 2]), np.repeat([0, 1], 4)
    null = np.array([plug_in(np.isin(range(8), c), counts) for c in combinations(range(8), 4)])
    table = per_unit(counts, labels, estimator="shuffle", permutations=20_000)
    assert table.p_value[0] == pytest.approx(np.mean(null >= null[0] - 1e-9), abs=0.01)
    assert table.info_bits[0] == pytest.approx(null[0] - null.mean(), abs=0.04)


def test_responses_that_never_repeat_cannot_be_tested_by_their_table():
    table = per_unit(np.arange(12), np.arange(12) // 6, estimator="plug-in")
    assert table.loc[0, ["info_bits", "p_value"]].tolist() == pytest.approx([1, 1])


@settings(deadline=None, derandomize=True, max_examples=50)
@given(
    st.lists(st.integers(0, 40), min_size=1),
    st.sampled_from(["rolls", "equal-width", "equal-count"]),
    st.integers(2, 9),
)
def test_bins_keep_order_and_ties(responses, binning, n_bins):
    values = np.sort(responses)[:, None] * 0.3
    bins = discretise(values, binning=binning, n_bins=n_bins)[0]
    assert 0 <= bins[0] <= bins[-1] < n_bins
    assert np.all(np.diff(bins) >= 0)
    assert not np.diff(bins)[np.diff(values[:, 0]) == 0].any()


def test_bins_are_equal_in_width_or_count(rng):
    values = rng.normal(size=(120, 1))
    by_width, by_count = (
        np.bincount(discretise(values, binning=binning, n_bins=6)[0])
        for binning in ("equal-width", "equal-count")
    )
    assert by_width.tolist() == np.histogram(values, 6)[0].tolist()
    assert by_count.tolist() == [20] * 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "plugin"}, 'Did you mean "plug-in"'),
        ({"estimator": "nsb", "binning": "equal"}, 'no binning "equal"'),
        ({"estimator": "nsb", "n_bins": 1}, "n_bins=1 is too few"),
        ({"estimator": "nsb", "confidence_level": 0.9}, "has no interval"),
        ({"confidence_level": 95}, "confidence_level=95"),
        ({"n_bins": 4}, "uses no bins"),
        ({"estimator": "rolls"}, "go down to -3"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        per_unit(np.arange(8) - 3, np.arange(8) % 2, **options)
