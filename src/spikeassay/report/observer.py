"""The report of ``spikeassay observer``."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Array
from spikeassay.core.errors import counted
from spikeassay.report.page import Browser, Column, Page, Row, Section
from spikeassay.report.panels import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    Axis,
    Lines,
    Mark,
    Panel,
    Points,
)
from spikeassay.report.wording import LEVEL, percent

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
    helped, units = table[table["gain_q"] < LEVEL], counted(len(table), "unit")
    if table["gain_q"].isna().all():
        return "Whether nonlinearity helps could not be tested: there are too few blocks."
    if helped.empty:
        return (
            f"No gain from nonlinearity was found in the {units} (false-discovery rate "
            f"{LEVEL:.0%})."
        )
    return (
        f"Linear decoding loses in {len(helped):,} of {units}: there the ideal observer leads by "
        f"{100 * helped['gain'].mean():.1f} points on average (false-discovery rate {LEVEL:.0%})."
    )


def accuracy_panel(table: pd.DataFrame) -> Panel:
    """Each unit's ideal observer against its best linear rule."""
    linear = 100 * table[list(_DECODERS)[1:]].max(axis=1).to_numpy()
    ideal, helped = 100 * table["ideal"].to_numpy(), (table["gain_q"] < LEVEL).to_numpy()
    ends = np.array([np.nanmin([linear, ideal]) - 2, min(np.nanmax([linear, ideal]) + 2, 100)])
    dots = (
        Points(
            linear[own],
            ideal[own],
            color=color,
            label=label,
            names=tuple(map(str, table.index[own])),
        )
        for own, color, label in (
            (~helped, BLUE, "no gain found"),
            (helped, ORANGE, f"q < {LEVEL}"),
        )
    )
    marks: tuple[Mark, ...] = (Lines(ends, ends, colors=(INK,), dashed=True), *dots)
    return Panel(
        "Does nonlinearity help?",
        Axis("Best linear rule (%)"),
        Axis("Ideal observer (%)"),
        marks,
        "Held-out accuracy; a dot a unit.",
    )


def filter_panel(bits: pd.DataFrame) -> Panel:
    """One unit's rows of `Comparison.filters`."""
    members = list(bits.groupby("member", sort=False))
    marks: list[Lines | Points] = []
    for (member, own), color in zip(members, cycle(PALETTE)):
        time, weight = np.nan_to_num(own["time"].to_numpy()), own["weight"].to_numpy()
        marks += [
            Lines(time, weight, colors=(color,)),
            Points(time, weight, color=color, label=str(member) * (len(members) > 1)),
        ]
    caption = (
        "Yes where the weights of the bins with a spike add up to over "
        f"{bits['threshold'].iloc[0]:.2f}."
    )
    return Panel(
        "Linear filter",
        Axis("Time from event (s)"),
        Axis("Weight", zero=True),
        tuple(marks),
        caption,
    )


def cube_panel(answers: Array) -> Panel:
    """The eight words of three bits as a cube, with the ideal observer's answers."""
    words, yes = (np.arange(8)[:, None] >> np.arange(3)) & 1, np.asarray(answers, bool)
    x, y = (words @ [[1, 0], [0, 1], [0.45, 0.35]]).T
    path = [0, 1, 3, 2, 0, 4, 5, 1, 5, 7, 3, 7, 6, 2, 6, 4]
    names = np.array(["".join(map(str, word)) for word in words])
    marks: tuple[Mark, ...] = (
        Lines(x[path], y[path], colors=(GREY,)),
        *(
            Points(x[own], y[own], color=color, label=label, names=tuple(names[own].tolist()))
            for own, color, label in ((yes, ORANGE, "yes"), (~yes, BLUE, "no"))
        ),
    )
    first, second = (
        Axis(f"Spike in the {n} third", (-0.15, 1.6), np.arange(2), ("0", "1"))
        for n in ("first", "second")
    )
    return Panel(
        "Answers for three bits",
        first,
        second,
        marks,
        "The far face has a spike in the last third of the word.",
    )
