"""Missing is not zero, in every analysis and command.

Unit 0 is flat but lost halfway. Taken for zeros, its silence would halve its rate.
"""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from pynwb import NWBHDF5IO, NWBFile

import spikeassay as sa

N, SEEN = 400, 200


@pytest.fixture(scope="module")
def recording():
    rng = np.random.default_rng(3)
    direction = np.concatenate([rng.permutation(8) for _ in range(N // 8)]) * 45
    trials = pd.DataFrame({"start_time": np.arange(N) + 0.0, "direction": direction})
    trains = [np.sort(rng.uniform(0, end, 12 * end)) for end in (SEEN, N, N, N)]
    return sa.Spikes.from_trains(trains), trials.assign(stop_time=trials.start_time + 0.8)


def per_unit(counts):
    d = "direction"
    return {
        "rates": sa.tuning.rates(counts, d),
        "means": sa.tuning.condition_means(counts, d).set_index("unit"),
        "selectivity": sa.tuning.selectivity(counts, d, period=360),
        "fit": sa.tuning.fit(counts, d, period=360, n_resamples=0).table,
        "bootstrap": sa.tuning.bootstrap(counts, d, index="osi", period=360)[["estimate"]],
        "ranks": sa.tuning.rank_test(counts, d)[["kruskal_H"]],
        "bits": sa.information.per_unit(counts, d).filter(like="bits"),
        "nsb": sa.information.per_unit(counts, d, estimator="nsb")[["info_bits"]],
        "rolls": sa.information.single_cell(counts, d).units,
        "time": sa.information.time_course(counts, d).bins.set_index("unit")[["info_bits"]],
        "observer": sa.observer.compare(counts, d, yes=90).table[["n_trials", "majority"]],
    }


@pytest.mark.parametrize("stated", [True, False])
def test_every_analysis_treats_the_lost_unit_as_if_its_trials_had_been_cut(recording, stated):
    spikes, trials = recording
    if stated:
        spikes = replace(spikes, observed=tuple(np.array([[0.0, end]]) for end in (SEEN, N, N, N)))
    counts = sa.align(spikes, trials, bin=0.2)
    for (name, whole), cut in zip(
        per_unit(counts).items(), per_unit(counts[:SEEN]).values(), strict=True
    ):
        pd.testing.assert_frame_equal(whole.loc[[0]], cut.loc[[0]], atol=1e-4, obj=name)
    assert sa.information.joint(counts, "direction", groups=[(0, 1), (1, 2)]).n_trials.tolist() == [
        SEEN,
        N,
    ]
    for population in (
        lambda c: sa.decoding.size_curve(c, "direction").table,
        lambda c: sa.decoding.decode(c, "direction").weights,
        lambda c: sa.decoding.time_course(c, "direction"),
        lambda c: sa.decoding.time_matrix(c, "direction").to_pandas(),
        lambda c: sa.decoding.separation(c, "direction"),
        lambda c: sa.information.population_curve(c, "direction", n_subsets=5).table,
    ):
        pd.testing.assert_frame_equal(population(counts), population(counts[:, 1:]))
    assert sa.decoding.compare(counts, "direction", group=list("abbb")).n_trials[0] == SEEN


@pytest.mark.parametrize("stated", [True, False])
def test_every_command_does_too(run, recording, stated):
    spikes, trials = recording
    file = NWBFile("", "lost", datetime(2027, 1, 1, tzinfo=UTC))
    for train, end in zip(spikes.trains(), (SEEN, N, N, N), strict=True):
        file.add_unit(
            spike_times=train, **({"obs_intervals": [[0.0, float(end)]]} if stated else {})
        )
    with NWBHDF5IO("lost.nwb", "w") as writer:
        writer.write(file)
    trials.to_csv("trials.csv", index=False)
    options = "lost.nwb --trials trials.csv --label direction --out"
    for command, table in (
        ("analyze", "units"),
        ("information", "units"),
        ("observer --yes 90", "observer"),
    ):
        run(command, options, command[:3])
        assert pd.read_csv(f"{command[:3]}/{table}.csv").n_trials.tolist() == [SEEN, N, N, N]
    assert pd.read_csv("ana/units.csv").p_value[0] > 0.01
    for command in ("decode", "rolls multi --niter-fact 1"):
        assert "left out 1 unit (0)" in run(command, options, command[:3])
    assert "missing" in run("rolls single", options, "single")
