import numpy as np
import pandas as pd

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
