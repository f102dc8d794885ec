import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from spikeassay.core.logbook import logbook
from spikeassay.core.responses import make_responses


def with_clock(values, labels):
    trials = pd.DataFrame({"label": labels})
    units = pd.DataFrame(index=range(values.shape[1]))
    clock = np.arange(len(values), dtype=float)
    return sa.prepare(make_responses(values.astype(float), trials, units, clock=clock), "label")


@pytest.mark.parametrize(
    ("labels", "period", "conditions"),
    [
        (["Left", "left ", "LEFT", "NA", "None", " "], None, ["Left", "NA", "None"]),
        (["45", "45.0", "100", "5"], None, [5, 45, 100]),
        (["face10", "face2", "3"], None, [3, "face2", "face10"]),
        ([0, 360, -360, 359.9999999, 90, -270], 360, [0, 90]),
        ([0, 90, 180, 270, np.nan], 180, [0, 90]),
        ([2**60, 2**60 + 1], None, [2**60, 2**60 + 1]),
    ],
)
def test_spellings_of_a_label_are_one_condition(labels, period, conditions):
    data = sa.prepare(np.ones((2 * len(labels), 1)), labels * 2, period=period)
    assert data.design.conditions.tolist() == conditions


@pytest.mark.parametrize(
    ("labels", "period", "message"),
    [
        (["a"] * 40, None, r"only one \(a\)"),
        (np.linspace(0, 1, 40), None, "continuous"),
        (np.random.default_rng(0).normal(300, 20, 300).round(), None, "continuous"),
        (np.tile(np.radians([0, 90, 180, 270]), 10), 360, "radians"),
        (["0", "90", "blank"] * 5, 360, '"blank"'),
    ],
)
def test_unusable_labels_are_refused(labels, period, message):
    with pytest.raises(sa.InputError, match=message):
        sa.prepare(np.ones((len(labels), 2)), labels, period=period)


def test_a_unit_that_vanishes_or_appears_is_missing_there(rng):
    counts = 1 + rng.poisson(3, (400, 3))
    counts[250:, 0] = counts[:100, 1] = 0
    observed = with_clock(counts, rng.integers(0, 8, 400)).observed
    assert observed.sum(axis=0).tolist() == [250, 300, 400]


def test_trials_after_the_recording_are_missing_for_sparse_units_too(rng):
    counts = rng.poisson([8, 8, 0.02], (400, 3))
    counts[300:] = 0
    assert with_clock(counts, rng.integers(0, 8, 400)).observed.sum(axis=0).tolist() == [300] * 3


def test_sparse_bursty_and_selective_units_keep_their_zeros(rng):
    labels = rng.integers(0, 20, 600)
    sparse = rng.poisson(rng.uniform(0.002, 0.5, 300), (600, 300))
    selective = rng.poisson(10 * (labels[:, None] == np.arange(20)))
    bursty = rng.poisson(5, (600, 100)) * np.repeat(rng.random((200, 100)) < 0.1, 3, axis=0)
    observed = with_clock(np.hstack([sparse, selective, bursty]), labels).observed
    assert np.sum(~observed.all(axis=0)) <= 4


def test_a_block_that_silences_a_unit_is_a_result(rng):
    counts = 1 + rng.poisson(5, (200, 2))
    counts[110:, 0] = 0
    assert with_clock(counts, ["saline"] * 100 + ["drug"] * 100).observed.all()


def test_sorting_without_a_clock_is_neither_blocks_nor_vanishing(rng):
    counts = 1 + rng.poisson(5, (200, 2))
    counts[130:, 0] = 0
    data = sa.prepare(counts, np.repeat([0, 1, 2, 3], 50))
    assert data.observed.all()
    assert not data.design.blocked


@pytest.mark.parametrize(("n_blocks", "testable"), [(2, False), (6, False), (8, True)])
def test_blocks_are_found_and_counted(n_blocks, testable):
    data = with_clock(np.ones((20 * n_blocks, 1)), np.repeat(np.arange(n_blocks) % 2, 20))
    assert data.design.blocked
    assert data.design.testable == testable
    assert f"{n_blocks} blocks" in data.notes[0]


def test_the_population_block_trades_units_against_trials(rng):
    counts = 1.0 + rng.poisson(3, (100, 10))
    counts[30:, 0] = counts[:4, 1] = np.nan
    data = sa.prepare(counts, np.arange(100) % 2)
    with logbook() as book:
        block = data.complete_block()
    assert block.values.shape == (96, 9)
    assert "1 unit (0) and 4 trials" in book.notes[0]
    assert sorted(len(cohort.rows) for cohort in data.cohorts()) == [30, 96, 100]
