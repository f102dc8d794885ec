"""A trial table is joined to the right trials, or refused."""

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from spikeassay.io import read

SIDES = list("llrlrrlrrl")
SHUFFLED = [3, 0, 9, 1, 7, 2, 8, 4, 6, 5]


@pytest.fixture
def joined(tmp_path):
    def join(source, trials=None):
        pd.DataFrame(source).to_csv(tmp_path / "source.csv", index=False)
        if trials is None:
            return read(tmp_path / "source.csv")
        pd.DataFrame(trials).to_csv(tmp_path / "trials.csv", index=False)
        return read(tmp_path / "source.csv", trials=tmp_path / "trials.csv")

    return join


@pytest.mark.parametrize("key", ["trial", "trial_nr", "TrialN", "Durchgang", "onset"])
def test_a_shared_id_of_any_name_joins_the_rows(joined, key):
    trials = pd.DataFrame({key: range(10), "side": SIDES}).iloc[SHUFFLED]
    assert joined({key: range(10), "unit_1": 3}, trials).trials["side"].tolist() == SIDES


@pytest.mark.parametrize(
    ("own", "given", "cause"),
    [
        ({"trial": range(10)}, {"trial": range(1, 11)}, "0 to 9, and the trial table 1 to 10"),
        ({}, {"trial": SHUFFLED}, '"trial" is out of order'),
        ({"side": SIDES}, {"side": sorted(SIDES)}, '"side" in different orders'),
    ],
)
def test_counts_that_disagree_with_their_trials_are_refused(joined, own, given, cause):
    with pytest.raises(sa.InputError, match=cause):
        joined({**own, "unit_1": [3] * 10}, {"side": SIDES, **given})


def spikes_in(trials, n=2):
    return {
        "unit": 1,
        "trial": np.repeat(trials, n),
        "time": np.tile(np.arange(n) / 50, len(trials)),
    }


@pytest.mark.parametrize(("first", "other"), [(0, 1), (1, 0), (0, 100)])
def test_shifted_trial_ids_are_refused(joined, first, other):
    with pytest.raises(
        sa.InputError, match=f"{first} to {first + 9}, but.* {other} to {other + 9}"
    ):
        joined(spikes_in(range(first, first + 10)), {"trial": range(other, other + 10), "k": SIDES})


def test_a_trial_table_may_list_only_some_trials(joined):
    recording = joined(spikes_in([0, 1, 3, 4, 5]), {"trial": [1, 2, 3], "side": SIDES[:3]})
    assert sa.align(recording, window=(0, 1)).values.ravel().tolist() == [2, 0, 2]
    assert any("3 trials that the trial table lacks: 0, 4, 5" in n for n in recording.notes)


def test_gaps_that_could_be_silent_trials_are_refused(joined):
    with pytest.raises(sa.InputError, match='skips 3 numbers in "trial", first 2'):
        joined(spikes_in([0, 1, 3, 6]))
    within = {**spikes_in([1, 2, 3, 2, 3]), "stimulus": np.repeat(list("aaabb"), 2)}
    with pytest.raises(sa.InputError, match='skips 1 number in "trial", first 1'):
        joined(within)
    assert len(joined(spikes_in([0, 1, 3, 6], n=20)).trials) == 4


def test_a_blank_time_lists_a_silent_trial(joined):
    recording = joined({"unit": 1, "trial": [1, 2, 3], "time": [0.1, None, 0.2]})
    assert sa.align(recording, window=(0, 1)).values.ravel().tolist() == [1, 0, 1]


def test_unit_ids_saved_as_floats_match(joined):
    recording = joined({"unit": [0, 1, 10], "time": [0.1, 0.2, 0.3]})
    areas = pd.DataFrame({"area": ["LM", "V1", "AL"]}, index=[1.0, 0.0, 10.0])
    assert recording.with_unit_columns(areas).unit_table()["area"].tolist() == ["V1", "LM", "AL"]
