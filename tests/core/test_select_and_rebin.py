from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spikeassay as sa


@pytest.fixture(scope="module")
def recording():
    experiment = sa.simulate.grating_experiment(areas={"V1": (3, 1.0), "LM": (2, 1.0)})
    return sa.Recording(experiment.spikes, experiment.trials)


def test_choosing_before_or_after_counting_gives_the_same(recording):
    where = ["direction>=180", "area=lm"]
    before = sa.align(sa.select(recording, where))
    after = sa.select(sa.align(recording), where)
    plain = sa.align(recording).to_numpy()[recording.trials["direction"] >= 180, 3:]
    assert_array_equal(before, plain)
    assert_array_equal(after, plain)
    for counts in (before, after):
        assert 'where="direction>=180" left out 100 trials.' in counts.attrs["notes"]
        assert "Only units with area=lm were analysed." in counts.attrs["methods"]


def test_a_choice_of_nothing_names_the_argument(recording):
    with pytest.raises(sa.InputError, match=r'units="x\*" leaves no unit'):
        sa.select(recording, units="x*")


@pytest.mark.parametrize("width", [None, 0.1])
def test_rebinning_equals_counting_afresh(recording, width):
    fine = sa.align(recording, window=(-0.2, 0.6), bin=0.02)
    options = {"window": (0.1, 0.5), "bin": width, "baseline": (-0.2, 0.0)}
    rebinned, counted = sa.rebin(fine, **options), sa.align(recording, **options)
    assert rebinned.dims == counted.dims
    assert_allclose(rebinned, counted, atol=1e-5)
    assert_allclose(rebinned["subtracted_baseline"], counted["subtracted_baseline"], atol=1e-5)


@pytest.mark.parametrize(
    ("aligned", "asked", "message"),
    [
        ({}, {}, "two or more even bins"),
        ({"bin": 0.1}, {"bin": 0.15}, "multiple of that width"),
        ({"bin": 0.1}, {"window": (0, 0.25)}, "on their edges"),
        ({"bin": 0.1, "baseline": (-0.2, 0)}, {}, "already subtracted"),
    ],
)
def test_impossible_bins_are_refused(recording, aligned, asked, message):
    with pytest.raises(sa.InputError, match=message):
        sa.rebin(sa.align(recording, window=(0, 0.5), **aligned), **asked)


def test_joined_probes_keep_their_names_notes_and_columns(recording):
    layered = recording.with_unit_columns(pd.DataFrame({"layer": [5, 2]}, index=["4", "0"]))
    assert_array_equal(layered.unit_table()["layer"], [2, np.nan, np.nan, np.nan, 5])
    later = replace(recording.spikes, times=recording.spikes.times + 0.1)
    recording = replace(recording, spikes=later)
    joined = sa.Recording.join({"left": layered, "right": recording})
    assert joined.notes == ("left: The unit table has no row for 3 units (1, 2, 3).",)
    counts = sa.align(joined)
    assert_array_equal(counts.sel(unit="right:2"), sa.align(recording).sel(unit=2))


def test_prepared_responses_refuse_another_label(recording):
    counts = sa.align(recording.with_trial_column("odd", np.arange(200) % 2))
    data = sa.prepare(counts, "direction")
    assert sa.prepare(data, "direction").values is data.values
    assert sa.prepare(data, counts["direction"].values).values is data.values
    for other in ("odd", counts["odd"].values):
        with pytest.raises(sa.InputError, match='prepared for the label "direction"'):
            sa.information.per_unit(data, other)


def test_units_can_be_chosen_without_trials(recording):
    chosen = sa.select(sa.Recording(recording.spikes), "area=LM")
    assert chosen.spikes.units.index.tolist() == [3, 4]
