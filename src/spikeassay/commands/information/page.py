"""The report of ``spikeassay information``."""

import numpy as np
import pandas as pd

from spikeassay.commands.shared.findings import information_finding, tuning_finding
from spikeassay.commands.shared.unit_table import unit_columns
from spikeassay.core.wording import counted
from spikeassay.information import PopulationCurve, TimeCourse
from spikeassay.report.figures.information import course_panel, information_panel, synergy_panel
from spikeassay.report.figures.rolls import population_curve_panel
from spikeassay.report.page import Browser, Column, Page, Row, Section, Table
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL
from spikeassay.stats.prepared import Prepared

_MOST_DRAWN_UNITS = 5000  # bounds the size of the page
_TERMS = {
    "joint": "Joint information",
    "linear": "Sum of the members' own",
    "synergy": "Synergy (negative: redundancy)",
    "signal_similarity": "… from signal similarity",
    "correlation_independent": "… from correlation, stimulus-independent",
    "correlation_dependent": "… from correlation, stimulus-dependent",
}


def information_page(
    name: str,
    data: Prepared,
    estimator: str,
    permutations: int | None,
    units: pd.DataFrame,
    course: TimeCourse | None,
    curve: PopulationCurve | None,
    groups: pd.DataFrame | None,
) -> Page:
    """Describe the report of one recording. A part is None where the data do not allow it."""
    findings = [tuning_finding(units, data, permutations), _mean_bits(units, estimator)]
    panels, sections = [information_panel(units)], []
    if course is not None:
        findings.append(_timing(course))
        panels.append(
            course_panel(course.mean, course.confidence_level, "Mean information over time")
        )
    if curve is not None:
        whole = curve.table.iloc[-1]
        findings.append(
            f"Decoded from {counted(whole['n_units'], 'unit')}, the information is "
            f"{whole['info_p_bits']:.2f} bits by the probabilities and {whole['info_ml_bits']:.2f} "
            f"by the best guess, which is right on {whole['percent_correct']:.1f}% of trials."
        )
        panels.append(population_curve_panel(curve))
    if groups is not None and groups["joint_bits"].notna().any():
        findings.append(
            f"On average over {counted(groups['joint_bits'].count(), 'group')} of units, the joint "
            f"information is {groups['joint_bits'].mean():.3f} bits and the synergy "
            f"{groups['synergy_bits'].mean():+.3f} (negative: redundancy)."
        )
        sections = [Section("Groups", panels=[synergy_panel(groups)], tables=[_breakdown(groups)])]
    sections = [Section("Population", panels=panels), *sections]
    browser = _browser(units, list(data.units.columns), course)
    return Page(name, data.summary, findings, sections=sections, browser=browser)


def _breakdown(groups: pd.DataFrame) -> Table:
    bits = groups[[f"{term}_bits" for term in _TERMS]]
    columns = [
        Column("Bits", pd.Index(list(_TERMS.values()))),
        Column("Mean", bits.mean(), ".4f"),
        Column("Lower quartile", bits.quantile(0.25), ".4f"),
        Column("Upper quartile", bits.quantile(0.75), ".4f"),
    ]
    return Table(columns, "Over groups, which share units and so are not independent.")


def _mean_bits(units: pd.DataFrame, estimator: str) -> str:
    if estimator == "default":
        return information_finding(units)
    mean = units["info_bits"].mean()
    return f"By the {estimator} estimator, a unit carries {mean:.2f} bits a trial on average."


def _timing(course: TimeCourse) -> str:
    mean, p = course.mean_summary, course.mean_summary["p_value"]
    if np.isnan(p):
        return "Information over time was not tested."
    if p >= SIGNIFICANCE_LEVEL:
        return f"The mean over units holds no significant stretch of information (p = {p:.2g})."
    latency, low, high, peak = 1000 * mean[["latency", "latency_low", "latency_high", "peak_time"]]
    return (
        f"Mean information reaches half its peak at {latency:.0f} ms ({course.confidence_level:.0%}"
        f" interval {low:.0f} to {high:.0f}) and peaks at {peak:.0f} ms (cluster p = {p:.2g})."
    )


def _browser(units: pd.DataFrame, described: list[str], course: TimeCourse | None) -> Browser:
    units = units.sort_values("info_bits", ascending=False, kind="stable")
    columns, panels = unit_columns(units, described), {}
    if course is not None:
        peak, latency = (course.units.loc[units.index, name] for name in ("peak_bits", "latency"))
        columns += [
            Column("Peak (bits)", peak, ".3f", "In the best bin, and so biased upward."),
            Column("Latency (ms)", 1000 * latency, ".0f", "To half the peak."),
        ]
        drawn = course.bins[course.bins["unit"].isin(units.index[:_MOST_DRAWN_UNITS])]
        for unit, bins in drawn.groupby("unit", sort=False):
            panels[unit] = [course_panel(bins, course.confidence_level)]
    rows = [Row(f"Unit {unit}", panels.get(unit, [])) for unit in units.index]
    return Browser("Units", columns, rows, "The most informative come first.")
