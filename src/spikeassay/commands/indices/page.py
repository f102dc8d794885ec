"""The figure and the page for an index compared between groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spikeassay.core.wording import counted
from spikeassay.report.page import Column, Page, Section, Table
from spikeassay.report.panels import Panel
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

if TYPE_CHECKING:
    pass

_TITLES = {
    "groups": "Groups, with the mean's 95% bootstrap interval",
    "tests": "Do the groups differ?",
    "pairs": "Pairs of groups (Dunn's test)",
}
_FORMULAS = {
    "fraction": "{a}/({a} + {b})",
    "ratio": "{a}/{b}",
    "difference": "{a} − {b}",
    "contrast": "({a} − {b})/({a} + {b})",
}


def indices_page(
    tables: Mapping[str, pd.DataFrame],
    panel: Panel,
    *,
    kind: str,
    names: tuple[str, str],
    notes: Sequence[str],
) -> Page:
    """Describe the report on ``groups`` and, if there are any, ``tests`` and ``pairs``."""
    definition = f"{panel.y.label} = {_FORMULAS[kind].format(a=names[0], b=names[1])}"
    findings = [f"The index is {definition}."]
    methods = (
        f"Each pair of counts was summed up as {definition}. Group means have 95% expanded "
        "percentile bootstrap intervals (Hesterberg, 2015) from 9,999 resamples."
    )
    if "tests" in tables:
        test = tables["tests"].iloc[0]
        findings.append(_verdict(test))
        methods += f" Groups were compared by the Kruskal-Wallis test (p from {test['p_from']})."
    if "pairs" in tables:
        methods += " Pairs were compared by Dunn's test, with Holm's adjustment."
    shown = [
        Table([Column(str(name), column, ".4g") for name, column in tables[key].items()], title)
        for key, title in _TITLES.items()
        if key in tables
    ]
    groups = tables["groups"]
    return Page(
        panel.y.label,
        f"{counted(groups['n'].sum(), 'row')} · {counted(len(groups), 'group')}",
        findings,
        notes,
        [Section("The index by group", panels=[panel], tables=shown)],
        methods=[methods],
    )


def _verdict(test: pd.Series) -> str:
    if np.isnan(test["p_value"]):
        return "Every row has the same index, so there is nothing to test."
    found = (
        "The groups differ" if test["p_value"] < SIGNIFICANCE_LEVEL else "No difference was shown"
    )
    return (
        f"{found}: Kruskal-Wallis H = {test['statistic']:.4g}, p = {test['p_value']:.3g} "
        f"({test['p_from']}), effect size {test['effect_size']:.2f}."
    )
