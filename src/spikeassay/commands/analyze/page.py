"""The report of ``spikeassay analyze``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spikeassay.commands.shared.findings import findings, joint_findings
from spikeassay.commands.shared.methods import methods
from spikeassay.commands.shared.unit_table import unit_columns, unit_summary
from spikeassay.core.spikes import Spikes
from spikeassay.core.windows import Window, Windows
from spikeassay.core.wording import counted, span
from spikeassay.report.figures import tuning as population
from spikeassay.report.figures.information import information_panel
from spikeassay.report.figures.units import (
    AlignedSpikes,
    condition_axis,
    polar_tuning_panel,
    tuning_panel,
)
from spikeassay.report.page import Browser, Column, Page, Row, Section, Table
from spikeassay.report.panels import Panel
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL
from spikeassay.stats.prepare import Prepared

if TYPE_CHECKING:
    from spikeassay.tuning import Fits

# What bounds the page's size: the units that get figures share these equally.
_ALL_SPIKES, _ALL_RASTER_ROWS, _ALL_BINS = 2_500_000, 600_000, 125_000
_ALL_CONDITION_MEANS = 500_000
_MOST_DRAWN_UNITS = 5000
_MOST_SPIKES, _MOST_RASTER_ROWS, _MOST_BINS = 12_000, 600, 400  # that one small figure can show


@dataclass(frozen=True)
class Analysis:
    """The results for one recording.

    Attributes
    ----------
    prepared
        The counts that were analysed, not binned.
    units, conditions
        The tables of ``units.csv`` (indexed by unit) and ``conditions.csv``.
    spikes, windows
        What was counted, and where; None for a table of counts.
    fits
        Fitted tuning curves, which are drawn for the tuned units.
    summed_over
        The window, for responses that were added up from stored bins.
    """

    name: str
    prepared: Prepared
    units: pd.DataFrame
    conditions: pd.DataFrame
    spikes: Spikes | None
    windows: Windows | None
    fits: Fits | None = None
    summed_over: Window | None = None


def analysis_page(
    analyses: Sequence[Analysis],
    *,
    notes: Sequence[str],
    bin: float | None,
    baseline: Window | None,
    command: str,
) -> Page:
    """Describe the report of one recording, or of several separate ones.

    Parameters
    ----------
    analyses
        One for each recording.
    notes
        All that was dropped or assumed.
    bin
        The PSTHs' bin width in seconds; by default a round one.
    baseline
        The window whose count was subtracted, if any.
    command
        What was run.
    """
    first = analyses[0]
    if len(analyses) == 1:
        title, found = first.name, findings(first)
        sections = [Section("Population", panels=_population_panels(first))]
    else:
        title, found = counted(len(analyses), "recording"), joint_findings(analyses)
        sections = [Section("Recordings", tables=[_overview(analyses)])]
        sections += [
            Section(a.name, [" ".join(findings(a))], _population_panels(a)) for a in analyses
        ]
    return Page(
        title,
        _subtitle(analyses),
        found,
        list(dict.fromkeys(notes)),
        sections,
        _browser(analyses, bin),
        methods(analyses, baseline=baseline),
        command,
    )


def _subtitle(analyses: Sequence[Analysis]) -> str:
    first = analyses[0]
    parts = [
        counted(sum(len(analysis.units) for analysis in analyses), "unit"),
        counted(sum(analysis.prepared.design.n_trials for analysis in analyses), "trial"),
    ]
    if len(analyses) == 1:
        parts.append(f'{first.prepared.design.n_conditions:,} values of "{first.prepared.label}"')
        if first.windows is not None:
            parts.append(f"spikes counted from {span(*first.windows.window)} s")
    return " · ".join(parts)


def _overview(analyses: Sequence[Analysis]) -> Table:
    tuned = [
        a.units["q_value"].dropna().lt(SIGNIFICANCE_LEVEL).astype(float).sum(min_count=1)
        for a in analyses
    ]
    columns = [
        Column("Recording", pd.Series([a.name for a in analyses])),
        Column("Trials", pd.Series([a.prepared.design.n_trials for a in analyses])),
        Column("Units", pd.Series([len(a.units) for a in analyses])),
        Column(f"Units with q < {SIGNIFICANCE_LEVEL}", pd.Series(tuned), ".0f"),
        Column("Mean bits", pd.Series([a.units["info_bits"].mean() for a in analyses]), ".3f"),
    ]
    return Table(columns)


def _population_panels(analysis: Analysis) -> list[Panel]:
    units, period = analysis.units, analysis.prepared.period
    panels = [information_panel(units)]
    for kind in population.angle_kinds(period):
        if units[f"preferred_{kind}"].notna().any():
            panels.append(population.preferred_panel(units, kind))
        if units[f"{kind}_vector"].notna().any():
            subtracted = analysis.prepared.baseline is not None
            panels.append(population.vector_panel(units, kind, subtracted=subtracted))
    return panels


def _browser(analyses: Sequence[Analysis], bin: float | None) -> Browser:
    """The table of all units, the most informative first."""
    table = pd.concat([analysis.units for analysis in analyses])
    owners = np.repeat(np.arange(len(analyses)), [len(analysis.units) for analysis in analyses])
    order = np.argsort(-table["info_bits"].to_numpy(np.float64), kind="stable")
    n_conditions = max(analysis.prepared.design.n_conditions for analysis in analyses)
    n_drawn = min(len(table), _MOST_DRAWN_UNITS, max(_ALL_CONDITION_MEANS // n_conditions, 1))
    drawn = np.argsort(order) < n_drawn
    rows = [
        row
        for owner, analysis in enumerate(analyses)
        for row in _rows(analysis, drawn[owners == owner].tolist(), n_drawn, bin, len(analyses) > 1)
    ]
    described = list(dict.fromkeys(c for a in analyses for c in a.prepared.units.columns))
    columns = unit_columns(table.iloc[order], described)
    if len(analyses) > 1:
        columns.insert(0, Column("Recording", pd.Index([a.name for a in analyses])[owners[order]]))
    text = "The most informative come first."
    if n_drawn < len(table):
        text += f" To keep this page small, only the first {n_drawn:,} have figures."
    return Browser("Units", columns, [rows[position] for position in order], text)


def _rows(
    analysis: Analysis, drawn: list[bool], n_drawn: int, bin: float | None, named: bool
) -> Iterator[Row]:
    """One recording's units; `n_drawn` units in all recordings share the page's room."""
    prepared, ids = analysis.prepared, analysis.units.index
    conditions, period = prepared.design.conditions, prepared.period
    layout = condition_axis(conditions, prepared.label, period)
    means, sems = np.full((2, len(ids), len(conditions)), np.nan)
    table = analysis.conditions
    cells = (
        ids.get_indexer(pd.Index(table["unit"])),
        conditions.get_indexer(pd.Index(table["condition"])),
    )
    means[cells], sems[cells] = table["mean"], table["sem"]
    aligned, quantity = None, "Response"
    if analysis.spikes is not None and analysis.windows is not None:
        most_bins = min(_MOST_BINS, _ALL_BINS // n_drawn)
        aligned = AlignedSpikes(
            analysis.spikes, analysis.windows, prepared, bin=bin, most_bins=most_bins
        )
        quantity = "Spikes per trial" if prepared.baseline is None else "Spikes above baseline"
    over = "blocks" if prepared.design.blocked else "trials"
    fits = analysis.fits
    curves = None if fits is None else fits.curves(np.linspace(0, fits.period, 73)).T
    records = analysis.units.to_dict("records")
    for unit, record, mean, sem, draw in zip(ids, records, means, sems, drawn, strict=True):
        panels: list[Panel] = []
        if draw and aligned is not None:
            panels += aligned.panels(
                unit,
                most_spikes=min(_MOST_SPIKES, _ALL_SPIKES // n_drawn),
                most_trials=min(_MOST_RASTER_ROWS, _ALL_RASTER_ROWS // n_drawn),
            )
        if draw:
            fitted = (
                curves[unit]
                if curves is not None and record["q_value"] < SIGNIFICANCE_LEVEL
                else None
            )
            panels.append(
                tuning_panel(layout, mean, sem, quantity=quantity, over=over, fitted=fitted)
            )
        if draw and period is not None and len(conditions) > 2:
            panels.append(
                polar_tuning_panel(layout[0], mean, sem, quantity=quantity, period=period)
            )
        title = f"Unit {unit} of {analysis.name}" if named else f"Unit {unit}"
        yield Row(title, panels, unit_summary(record))
