"""The report of ``spikeassay analyze``."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from spikeassay.commands.analyze.units import Analysis
from spikeassay.commands.decode.groups import Decoding
from spikeassay.commands.decode.page import with_decoding
from spikeassay.commands.shared.findings import information_finding, tested_units, tuning_finding
from spikeassay.commands.shared.unit_table import unit_columns, unit_summary
from spikeassay.core.arrays import Floats
from spikeassay.core.wording import counted, span
from spikeassay.report.figures import tuning
from spikeassay.report.figures.information import information_panel
from spikeassay.report.figures.units import (
    AlignedSpikes,
    condition_axis,
    fit_remark,
    polar_tuning_panel,
    tuning_panel,
)
from spikeassay.report.page import Browser, Column, Page, Row, Section, Table
from spikeassay.report.panels import Panel
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

# What bounds the page's size: the units that get figures share these equally.
_ALL_SPIKES, _ALL_RASTER_ROWS, _ALL_BINS = 2_500_000, 600_000, 125_000
_ALL_CONDITION_MEANS = 500_000
_MOST_DRAWN_UNITS = 5000
_MOST_SPIKES, _MOST_RASTER_ROWS, _MOST_BINS = 12_000, 600, 400  # that one small figure can show
_CURVE_POINTS = 73  # every 5° of a full turn


def analysis_page(analyses: Sequence[Analysis], decoded: Decoding) -> Page:
    """Describe the report of one recording, or of several separate ones."""
    first = analyses[0]
    if len(analyses) == 1:
        title, found = first.name, _findings(first)
        sections = [Section("Population", panels=_population_panels(first))]
    else:
        title, found = counted(len(analyses), "recording"), _joint_findings(analyses)
        sections = [Section("Recordings", tables=[_overview(analyses)])]
        sections += [
            Section(a.name, [" ".join(_findings(a))], _population_panels(a)) for a in analyses
        ]
    page = Page(title, _subtitle(analyses), found, sections=sections, browser=_browser(analyses))
    return with_decoding(page, decoded)


def _findings(analysis: Analysis) -> list[str]:
    """State one recording's results, the most basic first."""
    units, prepared = analysis.units, analysis.prepared
    sentences = [
        tuning_finding(units, prepared, analysis.permutations),
        information_finding(units),
        *(_selectivity(analysis, kind) for kind in tuning.angle_kinds(prepared.period)),
    ]
    return [sentence for sentence in sentences if sentence]


def _joint_findings(analyses: Sequence[Analysis]) -> list[str]:
    """State the total over separate recordings, and then each one's two main results."""
    each = [f"{analysis.name}: {' '.join(_findings(analysis)[:2])}" for analysis in analyses]
    q = pd.concat([analysis.units["q_value"] for analysis in analyses]).dropna()
    total = (
        f'Over {len(analyses)} recordings, an effect of "{analyses[0].prepared.label}" was found '
        f"in {(q < SIGNIFICANCE_LEVEL).sum():,} of {counted(len(q), 'tested unit')}, "
        f"at a false-discovery rate of {SIGNIFICANCE_LEVEL:.0%} within each recording."
    )
    return [total, *each] if len(q) else each


def _selectivity(analysis: Analysis, kind: tuning.Kind) -> str:
    units = analysis.units
    tested = units[f"{kind}_p"].notna().sum()
    if not tested:
        return ""
    passed = tuning.selective(units, kind)
    among = tested_units(tested, units)
    found = f"{kind.capitalize()} selectivity is significant in {passed.sum() or 'none'} of {among}"
    if not passed.any():
        return f"{found}."
    if len(lengths := units[f"{kind}_vector"][passed].dropna()):
        found += f" (their median corrected vector: {lengths.median():.2f})"
    condition = ", if the angles were interleaved" if analysis.prepared.order == "unknown" else ""
    return f"{found}{condition}."


def _subtitle(analyses: Sequence[Analysis]) -> str:
    if len(analyses) > 1:
        units = counted(sum(len(analysis.units) for analysis in analyses), "unit")
        return f"{units} · {counted(sum(a.prepared.design.n_trials for a in analyses), 'trial')}"
    summary, windows = analyses[0].prepared.summary, analyses[0].recording.windows
    return f"{summary} · spikes counted from {span(*windows.window)} s" if windows else summary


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
    for kind in tuning.angle_kinds(period):
        if units[f"preferred_{kind}"].notna().any():
            panels.append(tuning.preferred_panel(units, kind))
        if units[f"{kind}_vector"].notna().any():
            subtracted = analysis.prepared.baseline is not None
            panels.append(tuning.vector_panel(units, kind, subtracted=subtracted))
    return panels


def _browser(analyses: Sequence[Analysis]) -> Browser:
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
        for row in _rows(analysis, drawn[owners == owner].tolist(), n_drawn)
    ]
    described = list(dict.fromkeys(c for a in analyses for c in a.prepared.units.columns))
    columns = unit_columns(table.iloc[order], described)
    if len(analyses) > 1:
        columns.insert(0, Column("Recording", pd.Index([a.name for a in analyses])[owners[order]]))
    text = "The most informative come first."
    if n_drawn < len(table):
        text += f" To keep this page small, only the first {n_drawn:,} have figures."
    return Browser("Units", columns, [rows[position] for position in order], text)


def _rows(analysis: Analysis, drawn: list[bool], n_drawn: int) -> Iterator[Row]:
    """One recording's units; `n_drawn` units in all recordings share the page's room."""
    recording, prepared, ids = analysis.recording, analysis.prepared, analysis.units.index
    conditions, period = prepared.design.conditions, prepared.period
    layout = condition_axis(conditions, prepared.label, period)
    means, sems = np.full((2, len(ids), len(conditions)), np.nan)
    table = analysis.conditions
    rows = ids.get_indexer(pd.Index(table["unit"]))
    cells = rows, conditions.get_indexer(pd.Index(table["condition"]))
    # A fitted curve is drawn through the means that it was fitted to.
    adjusted = analysis.fits is not None and "mean_adjusted" in table
    end = "_adjusted" if adjusted else ""
    means[cells], sems[cells] = table[f"mean{end}"], table[f"sem{end}"]
    aligned, quantity = None, "Response"
    if (spikes := recording.spikes) is not None and (windows := recording.windows) is not None:
        most_bins, bin = min(_MOST_BINS, _ALL_BINS // n_drawn), recording.choice.bin
        aligned = AlignedSpikes(spikes, windows, prepared, bin=bin, most_bins=most_bins)
        quantity = "Spikes per trial" if prepared.baseline is None else "Spikes above baseline"
    over = "blocks" if prepared.design.blocked else "trials"
    fits = analysis.fits
    curves = None if fits is None else fits.curves(np.linspace(0, fits.period, _CURVE_POINTS)).T
    parameters = {} if fits is None else fits.table.to_dict("index")
    most_spikes = min(_MOST_SPIKES, _ALL_SPIKES // n_drawn)
    most_trials = min(_MOST_RASTER_ROWS, _ALL_RASTER_ROWS // n_drawn)

    def figures(unit: Hashable, tuned: bool, mean: Floats, sem: Floats) -> Iterator[Panel]:
        if aligned is not None:
            yield from aligned.panels(unit, most_spikes=most_spikes, most_trials=most_trials)
        fitted = curves[unit] if curves is not None and tuned else None
        remark = fit_remark(None if fitted is None else parameters[unit], adjusted=adjusted)
        yield tuning_panel(
            layout, mean, sem, quantity=quantity, over=over, fitted=fitted, remark=remark
        )
        if period is not None and len(conditions) > 2:
            yield polar_tuning_panel(layout[0], mean, sem, quantity=quantity, period=period)

    records = analysis.units.to_dict("records")
    for unit, record, mean, sem, draw in zip(ids, records, means, sems, drawn, strict=True):
        panels = figures(unit, record["q_value"] < SIGNIFICANCE_LEVEL, mean, sem) if draw else ()
        title = f"Unit {unit} of {recording.about}" if recording.about else f"Unit {unit}"
        yield Row(title, list(panels), unit_summary(record))
