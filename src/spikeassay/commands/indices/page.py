"""How an index that was compared between groups is shown: the page, its figure and the terminal."""

from pathlib import Path

import numpy as np
import pandas as pd

from spikeassay.commands.shared.terminal import show_table
from spikeassay.core.results import Tables
from spikeassay.core.wording import counted
from spikeassay.report.figures.indices import indices_panel
from spikeassay.report.page import Column, Page, Section, Table
from spikeassay.report.plotting import plot_panel
from spikeassay.stats.levels import CONFIDENCE_LEVEL, SIGNIFICANCE_LEVEL
from spikeassay.tuning import CountIndex, IndexComparison

_TITLES = {
    "groups": f"Groups, with the mean's {CONFIDENCE_LEVEL:.0%} bootstrap interval",
    "tests": "Do the groups differ?",
    "pairs": "Pairs of groups (Dunn's test)",
}


def indices_page(index: CountIndex, result: IndexComparison) -> Page:
    """Describe the report."""
    findings = [f"The index is {index.name} = {index.attrs['formula']}."]
    if result.tests is not None:
        findings.append(_verdict(result.tests.iloc[0]))
    tables = [
        Table([Column(str(name), column, ".4g") for name, column in table.items()], _TITLES[key])
        for key, table in result.tables.items()
    ]
    panel = indices_panel(index, result.labels, result.groups, CONFIDENCE_LEVEL)
    sizes = f"{counted(result.groups['n'].sum(), 'row')} · {counted(len(result.groups), 'group')}"
    section = Section("The index by group", panels=[panel], tables=tables)
    return Page(str(index.name), sizes, findings, sections=[section])


def _verdict(test: pd.Series) -> str:
    if np.isnan(p := test["p_value"]):
        return "Every row has the same index, so there is nothing to test."
    found = "The groups differ" if p < SIGNIFICANCE_LEVEL else "No difference was shown"
    return (
        f"{found}: Kruskal-Wallis H = {test['statistic']:.4g}, p = {p:.3g} ({test['p_from']}), "
        f"effect size {test['effect_size']:.2f}."
    )


def save_figure(page: Page, folder: Path) -> None:
    """Write the page's figure as ``figure.svg``, with the same bytes on every run."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"svg.hashsalt": "spikeassay"}):
        figure = Figure(figsize=(4.8, 3.6), layout="constrained")
        plot_panel(page.sections[0].panels[0], ax=figure.add_subplot())
        figure.savefig(folder / "figure.svg", metadata={"Date": None})


def print_tables(tables: Tables) -> None:
    """Print each table, with five significant digits."""
    for table in tables.values():
        show_table(pd.DataFrame({name: Column("", table[name], ".5g").texts() for name in table}))
