"""Experiments on which the obvious analysis gives a confident wrong answer."""

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa

ANALYZE = "analyze counts.csv --out out"


def write_counts(counts, **columns):
    units = {f"unit_{i}": column for i, column in enumerate(counts.T)}
    pd.DataFrame(columns | units).to_csv("counts.csv", index=False)


def firing_while_on(rng, durations, n_units, rate=30):
    """Spikes at one rate for as long as each trial lasts, and the trials."""
    starts = np.arange(durations.size) * 3.0
    trains = []
    for _ in range(n_units):
        n = rng.poisson(rate * durations)
        trains.append(starts.repeat(n) + rng.random(n.sum()) * durations.repeat(n))
    trials = pd.DataFrame({"start_time": starts, "stop_time": starts + durations})
    return sa.Spikes.from_trains(trains), trials


def test_a_drug_that_silences_units_keeps_its_zeros(run, rng):
    counts = rng.poisson(5, (400, 6))
    counts[280:] = 0
    write_counts(counts, start_time=np.arange(400) * 2.0, drug=np.repeat(["no", "yes"], 200))
    said = run(ANALYZE, "--label drug")
    results = sa.load("out")
    means = results.conditions.groupby("condition")["mean"].mean()
    assert means["yes"] == pytest.approx(counts[200:].mean())
    assert (results.units["info_bits"] > 0.25).all()
    assert results.units["p_value"].isna().all()
    assert "cannot be told from slow drift" in said


@pytest.mark.parametrize("label", [None, "kind"])
@pytest.mark.parametrize(("share_easy", "spread"), [(0.5, 0.25), (0.1, 0.0)])
def test_the_default_window_keeps_the_quicker_condition(rng, label, share_easy, spread):
    easy = rng.permutation(200) < 200 * share_easy
    durations = np.where(easy, 0.4, 0.9) * rng.lognormal(0, spread, 200)
    spikes, trials = firing_while_on(rng, durations, 1)
    counts = sa.align(spikes, trials.assign(kind=easy), label=label)
    assert counts.sizes["trial"] == 200
    assert counts.attrs["window"] == pytest.approx((0, durations.min()))


def test_trials_that_are_broken_off_alike_do_not_shrink_the_window(rng):
    broken = rng.random(300) < 0.15
    spikes, trials = firing_while_on(rng, np.where(broken, rng.uniform(0.01, 0.85, 300), 1), 1)
    counts = sa.align(spikes, trials.assign(kind=np.arange(300) % 4), label="kind")
    assert (counts.sizes["trial"], counts.attrs["window"]) == (np.sum(~broken), (0, 1))


def test_conditions_of_unequal_length_do_not_look_tuned(rng):
    kind = rng.permutation(200) % 2
    spikes, trials = firing_while_on(rng, np.where(kind, 0.92, 1.0), 300)
    table = sa.information.per_unit(sa.align(spikes, trials), kind, permutations=199)
    assert 0.02 < np.mean(table["p_value"] <= 0.05) < 0.08


def test_a_window_that_overruns_is_counted_by_condition(rng):
    kind = np.tile(["easy", "hard"], 50)
    durations = np.where((kind == "easy") | (np.arange(100) < 10), 0.4, 1.0)
    data = sa.prepare(sa.align(*firing_while_on(rng, durations, 1), window=(0, 0.6)), kind)
    assert "55 trials: 50 of 50 for easy, 5 of 50 for hard" in " ".join(data.notes)


def test_too_few_permutations_are_not_called_no_effect(run, rng):
    side = np.arange(100) % 2
    write_counts(rng.poisson(4 + 8 * np.outer(side, np.arange(40) < 5)), side=side)
    said = run(ANALYZE, "--label side --permutations 100")
    assert "So few permutations (100) cannot reach q < 0.05" in said
    assert "No effect" not in said


@pytest.fixture
def stimulus_coders(run, rng):
    """Twenty units that code the contrast, of which three also code the choice."""
    contrast = rng.choice([-1, -0.3, 0.3, 1], 400)
    choice = sa.simulate.choices(2.5 * contrast, rng=rng)
    gain = 0.5 * contrast[:, None] + 0.5 * np.outer(choice, np.arange(20) < 3)
    write_counts(rng.poisson(5 * np.exp(gain)), contrast=contrast, choice=choice)


@pytest.mark.usefixtures("stimulus_coders")
@pytest.mark.parametrize("command", ["analyze", "information"])
def test_a_confound_is_named_with_what_survives_it(run, command):
    said = run(command, "counts.csv --label choice --out out")
    assert 'differs with "choice" in 20 of 20 units' in said
    assert '"choice" goes with "contrast"' in said
    assert "3 of the 20 units still differ" in said
    assert sa.load("out").confounds[["column", "n_surviving"]].values.tolist() == [["contrast", 3]]


@pytest.mark.usefixtures("stimulus_coders")
def test_a_control_leaves_the_true_coders(run):
    said = run(ANALYZE, "--label choice --control contrast")
    results = sa.load("out")
    assert np.flatnonzero(results.units["q_value"] < 0.05).tolist() == [0, 1, 2]
    assert "with contrast held fixed" in said
    assert "confounds" not in results


@pytest.mark.usefixtures("stimulus_coders")
def test_decoding_that_rests_on_a_confound_is_shown_to(run):
    run("decode counts.csv --label choice --units unit_1? --out out")
    results = sa.load("out")
    assert results.decoding["accuracy"].iloc[-1] > 0.75
    assert results.confounds["accuracy"].item() == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("columns", "options", "tested", "words"),
    [
        ({}, "", True, "If the conditions were interleaved, the response differs"),
        ({}, "--trial-order interleaved", True, '- The response differs with "kind" in 5 of 5'),
        ({}, "--trial-order listed", False, "too few blocks"),
        ({"trial": np.arange(1, 81)}, "", False, "--trial-order interleaved"),
        ({"trial": np.arange(1, 81)}, "--trial-order interleaved", True, "- The response differs"),
        ({"trial": np.arange(80) % 40 * 2 + np.arange(80) // 40}, "", True, "- The response"),
    ],
)
def test_a_table_grouped_by_label(run, rng, columns, options, tested, words):
    kind = np.arange(80) // 40
    write_counts(rng.poisson(4 + 5 * kind[:, None], (80, 5)), kind=kind, **columns)
    assert words in run(ANALYZE, "--label kind", options)
    assert (sa.load("out").units["q_value"] < 0.05).sum() == 5 * tested


def test_identical_neurons_do_not_differ_with_the_hit_rate(run, rng):
    rows = []
    for animal in range(8):
        hit = rng.permutation(300) < (276 if animal < 4 else 195)
        counts = pd.DataFrame(rng.poisson(4 + 4 * hit[:, None], (300, 8))).add_prefix("unit_")
        counts.assign(hit=hit).to_csv(f"{animal}.csv", index=False)
        rows.append(
            (f"m{animal}", f"{animal}.csv", "hit", animal, "good" if animal < 4 else "poor")
        )
    pd.DataFrame(rows, columns=["name", "source", "label", "animal", "genotype"]).to_csv(
        "m.csv", index=False
    )
    assert "no measure reliably differs" in run("batch m.csv --out out --jobs 1")
    study = sa.load("out")
    plain = study.units.groupby("genotype")["info_bits"].mean()
    assert plain["good"] < 0.5 * plain["poor"]
    found = study.comparisons.set_index("measure")
    assert found.loc["info_bits", "difference"] == pytest.approx(0, abs=0.05)
    assert found.loc[["tuned", "accuracy"], "p_value"].isna().all()
