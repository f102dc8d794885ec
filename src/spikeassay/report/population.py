"""Panels about a whole population."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from spikeassay.core.arrays import Bools, Floats
from spikeassay.core.errors import counted
from spikeassay.core.significance import q_values
from spikeassay.report.panels import BLUE, GREY, INK, Axis, Bars, Heatmap, Lines, Panel, Points
from spikeassay.report.wording import LEVEL, condition_names

if TYPE_CHECKING:
    from spikeassay.decoding import SizeCurve

Kind = Literal["orientation", "direction"]


def angle_kinds(period: float | None) -> tuple[Kind, ...]:
    """The kinds of selectivity that angles with this period have."""
    if period is None:
        return ()
    return ("orientation", "direction") if period == 360 else ("orientation",)


def selective(units: pd.DataFrame, kind: Kind) -> Bools:
    """Which units' vectors are significant, with the false-discovery rate held over units."""
    return q_values(units[f"{kind}_p"].to_numpy(np.float64)) < LEVEL


def size_curve_panel(curve: SizeCurve) -> Panel:
    """Accuracy against the number of units, with its interval and chance."""
    sizes = curve.table["n_units"].to_numpy()
    accuracy, low, high, chance = (
        100 * curve.table[name].to_numpy(np.float64)
        for name in ("accuracy", "accuracy_low", "accuracy_high", "chance")
    )
    single = sizes.size == 1
    interval = ", with its 95% interval over trials" if np.isfinite(low).any() else ""
    limits = (sizes[0] / 1.15, sizes[-1] * 1.15)
    # The whole population matters more than the power of two that would crowd its label.
    ticks = sizes[(sizes == sizes[-1]) | (sizes * sizes[-1] ** 0.09 < sizes[-1])]
    return Panel(
        "Decoding accuracy",
        Axis("Number of units", limits, ticks, tuple(map(str, ticks)), log=True),
        Axis("Balanced accuracy (%)", zero=True),
        (
            Lines(
                np.array(limits), chance[[0, -1]], colors=(INK,), labels=("chance",), dashed=True
            ),
            Lines(sizes, accuracy, low, high, labels=("held-out trials",)),
            Points(sizes, accuracy, low if single else None, high if single else None),
        ),
        f"Mean over random subsets of units{interval}.",
    )


def confusion_panel(curve: SizeCurve, *, period: float | None = None) -> Panel:
    """Which conditions the largest population mistakes for which."""
    names = condition_names(curve.confusion.index, period)
    shares = 100 * curve.confusion.to_numpy(np.float64)
    ticks, last = np.arange(len(names)), len(names) - 0.5
    return Panel(
        "Confusion matrix",
        Axis("Decoded condition", (-0.5, last), ticks, names),
        Axis("True condition", (last, -0.5), ticks, names),
        (Heatmap(shares, (0, min(10 * np.ceil(np.nanmax(shares) / 10), 100)), "% of trials"),),
        f"Held-out trials, decoded from {counted(curve.table['n_units'].iloc[-1], 'unit')}. "
        "Each row sums to 100%.",
    )


def information_panel(units: pd.DataFrame) -> Panel:
    """The distribution of corrected information over units."""
    bits = units["info_bits"].to_numpy(np.float64)
    known = bits[np.isfinite(bits)]
    span = (known.min(initial=0), known.max(initial=0.01))
    edges = np.histogram_bin_edges(known, int(np.clip(2.5 * known.size**0.5, 10, 40)), span)
    q = units["q_value"].to_numpy(np.float64)
    return Panel(
        "Information in single units",
        Axis("Information (bits per trial)"),
        _count_axis(np.histogram(known, edges)[0].max()),
        _stacked(bits, q < LEVEL, edges, p=units["q_value"]),
        "Corrected for sampling, so untuned units scatter about zero.",
    )


def preferred_panel(units: pd.DataFrame, kind: Kind) -> Panel:
    """A polar histogram of preferred angles."""
    period = 180 if kind == "orientation" else 360
    edges = (np.arange(13) - 0.5) * period / 12
    angles = (units[f"preferred_{kind}"].to_numpy(np.float64) - edges[0]) % period + edges[0]
    return Panel(
        f"Preferred {kind}",
        Axis(),
        _count_axis(np.histogram(angles, edges)[0].max()),
        _stacked(angles, selective(units, kind), edges, p=units[f"{kind}_p"]),
        "The angle of each unit's mean vector. It means little where that is not significant.",
        period,
    )


def vector_panel(units: pd.DataFrame, kind: Kind, *, subtracted: bool = False) -> Panel:
    """Each unit's corrected vector index against its raw one, which may be baseline-subtracted."""
    raw, corrected = (units[f"{kind}_vector{end}"].to_numpy(np.float64) for end in ("_raw", ""))
    top = min(1.08 * np.nanmax([0.1, *raw, *corrected]), 1.03)
    passed = selective(units, kind)
    others, found = _significance_labels(units[f"{kind}_p"])
    dots = (
        Points(
            raw[chosen],
            corrected[chosen],
            color=color,
            label=label,
            names=tuple(f"Unit {unit}" for unit in units.index[chosen]),
        )
        for chosen, color, label in ((~passed, GREY, others), (passed, BLUE, found))
        if chosen.any()
    )
    gap = "The drop below the diagonal is what noise adds to the raw index."
    if subtracted:
        gap = "The raw index is taken after baseline subtraction, the corrected one before."
    diagonal = np.array([0, top])
    return Panel(
        f"{kind.capitalize()} vector index",
        Axis("Raw (classic, uncorrected)", (-0.02 * top, top)),
        Axis("Corrected for sampling", (-0.02 * top, top)),
        (Lines(diagonal, diagonal, colors=(GREY,), dashed=True), *dots),
        f"0 is flat and 1 a response to one {kind} only. {gap}",
    )


def _significance_labels(p: pd.Series) -> tuple[str, str]:
    return "not significant" if p.notna().any() else "not tested", f"q < {LEVEL}"


def _stacked(values: Floats, passed: Bools, edges: Floats, *, p: pd.Series) -> tuple[Bars, ...]:
    """A histogram with the significant units at the bottom."""
    below, total = (np.histogram(part, edges)[0] for part in (values[passed], values))
    others, found = _significance_labels(p)
    bars = Bars(edges, below, label=found), Bars(edges, total, below, GREY, others)
    return tuple(bar for bar, n in zip(bars, (below, total - below), strict=True) if n.any())


def _count_axis(most: int) -> Axis:
    """An axis of units, without fractional ticks."""
    if most > 6:
        return Axis("Units", zero=True)
    ticks = np.arange(most + 1)
    return Axis("Units", (0, 1.05 * max(most, 1)), ticks, tuple(map(str, ticks)))
