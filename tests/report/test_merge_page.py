import numpy as np
import pytest

import spikeassay as sa
from spikeassay.commands.merge.page import merge_page


@pytest.fixture(scope="module")
def merge():
    made = sa.simulate.sortings(sa.simulate.neurons(12, 30, rate=10))
    sortings = dict(zip(["<b>a</b>", "b", "c"], made, strict=True))
    merged = sa.consensus.merge(sortings)
    options = {"notes": [], "method": "default", "min_accuracy": 0.5, "command": ""}
    return merged, merge_page(merged, sortings, **options)


def test_the_correlogram_equals_a_count_of_all_pairs(merge):
    merged, page = merge
    train = merged.spikes.train(0)
    lags = (train[:, None] - train).ravel() * 1e3
    bars = page.browser.rows[0].panels[1].marks[0]
    expected = np.histogram(lags + 1e-6, bars.edges)[0] / np.diff(bars.edges) / train.size * 1e3
    expected[expected.size // 2] = np.nan
    np.testing.assert_allclose(bars.y, expected)


def test_the_page_draws_every_unit_and_keeps_names_as_text(merge, visit):
    merged, page = merge
    tab = visit(page)
    assert tab.locator("#rows tbody tr").count() == merged.spikes.n_units
    assert tab.locator("#chosen figure svg").count() == 4
    assert tab.locator("main b").count() == 0
    assert "NaN" not in tab.locator("main").inner_html()
