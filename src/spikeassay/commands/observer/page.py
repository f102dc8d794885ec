"""The report of ``spikeassay observer``."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spikeassay.core.wording import counted, percent
from spikeassay.report.figures.observer import accuracy_panel, cube_panel, filter_panel
from spikeassay.report.page import Browser, Column, Page, Row, Section
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

if TYPE_CHECKING:
    from spikeassay.observer import Comparison

_DECODERS = {
    "ideal": "Ideal",
    "linear_ideal": "Linear ideal",
    "logistic": "Logistic",
    "majority": "Majority",
}
_CAVEAT = (
    "These observers are estimated from the trials and are not upper bounds: more trials may "
    "reveal more."
)
_METHODS = (
    "Spike trains were binned into binary words. An ideal observer (after Iyer and Grzywacz) was "
    "estimated by kernel smoothing on the Hamming cube{towards}, with the bandwidth chosen by "
    "leave-one-out inside each training fold, and was linearised at least loss by the {method} "
    "method. Its accuracy in 5-fold cross-validation was compared with that of the linear ideal "
    "observer, logistic regression and the majority answer by a paired bootstrap, with the "
    "false-discovery rate held over units."
)


def observer_page(
    name: str, result: Comparison, *, question: str, method: str, towards: str, notes: Sequence[str]
) -> Page:
    """Describe the report of one recording."""
    table = result.table.dropna(subset="ideal").sort_values("ideal", ascending=False, kind="stable")
    means = table[list(_DECODERS)].mean()
    findings = [
        _verdict(table),
        f"Mean held-out accuracy is {percent(means['ideal'])} for the ideal observer, "
        f"{percent(means['linear_ideal'])} for the linear ideal observer and "
        f"{percent(means['logistic'])} for logistic regression; always giving the commoner answer "
        f"scores {percent(means['majority'])}.",
        _CAVEAT,
    ]
    columns = [
        Column("Unit", table.index, ".15g"),
        Column("Trials", table["n_trials"], ".0f"),
        *(
            Column(title, table[key], ".1%", "held-out accuracy")
            for key, title in _DECODERS.items()
        ),
        Column("± s.e.", table["ideal_se"], ".1%", "of the ideal observer's accuracy"),
        Column("Gain", table["gain"], ".1%", "the ideal observer's lead over the best linear rule"),
        Column("Gain q", table["gain_q"], ".2g"),
        Column("Crowded", table["crowded"], ".1%", "bins with more than one spike"),
    ]
    filters: dict[Hashable, pd.DataFrame] = dict(list(result.filters.groupby("unit", sort=False)))
    rows = [
        Row(
            f"Unit {unit}",
            [
                filter_panel(filters[unit]),
                *(
                    [cube_panel(result.cubes.T[unit].to_numpy())]
                    if unit in result.cubes.index
                    else []
                ),
            ],
            f"Gain from nonlinearity {row['gain']:z.1%}"
            + f" (95% interval {row['gain_low']:z.1%} to {row['gain_high']:z.1%})"
            * bool(np.isfinite(row["gain_low"])),
        )
        for unit, row in table.iterrows()
    ]
    return Page(
        name,
        f"{question} · {counted(len(result.table), 'unit')} · words of "
        f"{counted(table['n_bits'].max(), 'bit')}",
        findings,
        list(dict.fromkeys(notes)),
        [Section("Population", panels=[accuracy_panel(table)])],
        Browser("Units", columns, rows, "The most accurate come first."),
        [
            _METHODS.format(
                method=method, towards=" towards a logistic fit" * (towards == "logistic")
            )
        ],
    )


def _verdict(table: pd.DataFrame) -> str:
    helped, units = table[table["gain_q"] < SIGNIFICANCE_LEVEL], counted(len(table), "unit")
    if table["gain_q"].isna().all():
        return "Whether nonlinearity helps could not be tested: there are too few blocks."
    if helped.empty:
        return (
            f"No gain from nonlinearity was found in the {units} (false-discovery rate "
            f"{SIGNIFICANCE_LEVEL:.0%})."
        )
    return (
        f"Linear decoding loses in {len(helped):,} of {units}: there the ideal observer leads by "
        f"{100 * helped['gain'].mean():.1f} points on average "
        f"(false-discovery rate {SIGNIFICANCE_LEVEL:.0%})."
    )
