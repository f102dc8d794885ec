import numpy as np
import pandas as pd
import pytest

import spikeassay as sa


def save(counts, name):
    trial, unit, bin_ = np.nonzero(counts.values)
    spikes = {"unit": counts.unit.values[unit], "time": 2 * trial + counts.time.values[bin_]}
    pd.DataFrame(spikes).to_csv("spikes.csv", index=False)
    pd.DataFrame({"start_time": 2 * counts.trial.values, name: counts[name].values}).to_csv(
        "trials.csv"
    )
    return f"observer spikes.csv --trials trials.csv --window 0 1 --label {name} --out out"


def test_the_report_says_that_linear_decoding_loses_on_xor(run):
    assert "Linear decoding loses in 1 of 1" in run(save(sa.simulate.xor_cell(600), "differ"))
    assert len(pd.read_csv("out/filters.csv")) == 10


def test_a_change_is_from_the_stimulus_before_even_if_that_trial_is_left_out(run):
    cells = sa.simulate.on_off_cells(600)
    said = run(save(cells, "intensity"), "--rose 20 --where intensity>90")
    assert "No gain from nonlinearity" in said
    kept = (cells.intensity > 90).values
    expected = sa.observer.compare(cells[kept, ::-1], sa.observer.rose(cells.intensity)[kept]).table
    np.testing.assert_allclose(pd.read_csv("out/observer.csv").ideal, expected.ideal)


@pytest.fixture
def contrasts(run):
    """A count table whose unit fires only at a contrast of zero."""
    contrast = np.resize([0, 0.25, 0.5], 60)
    table = pd.DataFrame({"contrast": contrast, "unit_1": (contrast == 0).astype(int)})
    table.to_csv("counts.csv", index=False)
    return "observer counts.csv --label contrast --out out"


def test_yes_0_finds_the_condition_among_fractions(run, contrasts):
    assert "--permutations has no effect" in run(contrasts, "--yes 0 --permutations 9")
    assert pd.read_csv("out/observer.csv").ideal.tolist() == [1]
    assert pd.read_csv("out/filters.csv").weight.tolist() == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Name the yes with --yes,"),
        ("--yes 0 --rose 20", "--yes and --rose are two questions"),
        ("--yes 0 --background 1", "--background applies only"),
        ("--yes 0 --time-limit 1", "--time-limit applies only to --method exact"),
        ("--rose 0", "The least change is 0%"),
    ],
)
def test_an_unclear_question_is_refused(run, contrasts, options, message):
    assert message in run(contrasts, options, fails=True)


def test_the_finding_has_balanced_accuracy_and_doubts_a_sorted_table(run, rng):
    table = pd.DataFrame({"drug": np.repeat([0, 1], 30), "unit_1": rng.poisson(1, 60)})
    table.to_csv("counts.csv", index=False)
    said = run("observer counts.csv --label drug --out out")
    assert "balanced accuracy is" in said
    assert "this holds if the answers were interleaved" in said
