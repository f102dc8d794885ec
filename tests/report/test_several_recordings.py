"""The pages of commands that are given two separate recordings."""

import numpy as np
import pandas as pd
import pytest

import spikeassay as sa
from spikeassay.commands.main import app

N_UNITS = {"left": 3, "right": 2}
COMMANDS = {"analyze": [], "decode": [], "information": [], "observer": ["--yes", "90"]}


@pytest.fixture(scope="module")
def reports(nwb, tmp_path_factory):
    """Each command's report. One trial of "left" has no label, which calls for a note."""
    sources = []
    for seed, (name, n_units) in enumerate(N_UNITS.items()):
        areas = {"V1": (n_units, 1)}
        made = sa.simulate.grating_experiment(areas=areas, n_directions=4, n_repeats=15, rng=seed)
        trials = made.trials.astype({"direction": float})
        if name == "left":
            trials.loc[trials.index[0], "direction"] = np.nan
        sources.append(str(nwb(made.spikes, trials, name)))
    folder = tmp_path_factory.mktemp("several")
    return {
        command: app(
            [command, *sources, "--label", "direction", "--out", f"{folder}/{command}", *more]
        )
        for command, more in COMMANDS.items()
    }


@pytest.mark.parametrize("command", COMMANDS)
def test_each_note_comes_once_under_its_recordings_name(reports, command):
    page = reports[command].page
    assert page.title == "2 recordings"
    assert [note for note in page.notes if "no value" in note] == [
        'left: Dropped 1 trial with no value of "direction".'
    ]
    assert [note.split(":")[0] for note in page.notes if "No window" in note] == list(N_UNITS)


@pytest.mark.parametrize("command", ["analyze", "decode", "information"])
def test_the_methods_count_each_recordings_units_and_trials(reports, command):
    methods = " ".join(reports[command].page.methods)
    assert "3 units in left on 59 trials" in methods and "2 units in right on 60 trials" in methods


@pytest.mark.parametrize("command", ["analyze", "information", "observer"])
def test_every_unit_is_listed_with_its_recording(reports, command):
    page = reports[command].page
    expected = [f"Unit {unit} of {name}" for name, n in N_UNITS.items() for unit in range(n)]
    titles = [row.title for row in page.browser.rows]
    assert sorted(titles) == sorted(expected)
    assert page.browser.columns[0].texts() == [title.split()[-1] for title in titles]
    assert all(any(f.startswith(f"{name}: ") for f in page.findings) for name in N_UNITS)


@pytest.mark.parametrize(
    ("command", "sections"),
    [
        ("analyze", ["Pseudo-population", "Recordings", "left", "right"]),
        ("decode", ["Population", "Generalisation", "Separation"]),
    ],
)
def test_the_recordings_are_decoded_as_one_population(reports, command, sections):
    report = reports[command]
    assert [section.title for section in report.page.sections] == sections
    assert sum("one pseudo-population of 59 trials" in note for note in report.page.notes) == 1
    accuracy = pd.read_csv(report.path.with_name("decoding.csv")).accuracy.iloc[-1]
    (finding,) = (f for f in report.page.findings if f.startswith("From 5 units"))
    assert f"accuracy of {accuracy:.1%}" in finding


@pytest.mark.parametrize("command", COMMANDS)
def test_every_figure_is_drawn(reports, visit, command):
    page = reports[command].page
    n_figures = sum(len(section.panels) for section in page.sections)
    n_figures += len(page.browser.rows[0].panels) if page.browser else 0
    assert visit(page).locator("figure > svg").count() == n_figures
