import shutil

import pandas as pd
import pytest

import spikeassay as sa
from spikeassay.commands.analyze.page import Analysis, analysis_page
from spikeassay.commands.decode.page import DecodingResults, with_decoding
from spikeassay.core.align import count_responses
from spikeassay.core.windows import find_windows


def _analyse(source, label, *, trials=None, period=None, name="test", baseline=None):
    spikes = windows = None
    if trials is not None:
        spikes, windows = source, find_windows(source, trials)
        source = count_responses(spikes, windows, baseline=baseline)
    prepared = sa.prepare(source, label, period=period)
    tables = [
        prepared.units,
        sa.tuning.rates(prepared).drop(columns="n_trials"),
        sa.information.per_unit(prepared, jobs=1),
        *([sa.tuning.selectivity(prepared)] if period else []),
    ]
    conditions = sa.tuning.condition_means(prepared)
    units = pd.concat(tables, axis=1)
    return Analysis(name, prepared, units, conditions, spikes, windows)


@pytest.fixture(scope="session")
def analyse():
    """Analyse spikes (given trials) or a table of counts."""
    return _analyse


@pytest.fixture(scope="session")
def page_of():
    def describe(*analyses, notes=(), bin=None, baseline=None, command="", decode=True):
        page = analysis_page(analyses, notes=notes, bin=bin, baseline=baseline, command=command)
        if not decode:
            return page
        data = analyses[0].prepared
        curves = {"all": sa.decoding.size_curve(data, n_subsets=10, jobs=1)}
        return with_decoding(page, DecodingResults(data.label, data.period, "lda", curves))

    return describe


@pytest.fixture(scope="session")
def experiment():
    return sa.simulate.grating_experiment()


@pytest.fixture(scope="session")
def gratings(experiment):
    return _analyse(experiment.spikes, "direction", trials=experiment.trials, period=360)


@pytest.fixture(scope="session")
def curve(gratings):
    return sa.decoding.size_curve(gratings.prepared, n_subsets=10, jobs=1)


@pytest.fixture(scope="session")
def chromium():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in quiet)]
        browser = driver.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium, tmp_path):
    """Open a Page from a file; afterwards, require that it raised and requested nothing."""
    tab = chromium.new_page(viewport={"width": 1280, "height": 900}, offline=True)
    problems = []
    tab.on("pageerror", lambda error: problems.append(str(error)))
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))

    def open_page(page):
        path = tmp_path / "report.html"
        path.write_text(sa.report.render(page), encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    yield open_page
    tab.close()
    assert problems == []
