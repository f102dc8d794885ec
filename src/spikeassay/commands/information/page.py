"""The report of ``spikeassay information``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spikeassay.commands.shared.findings import information_finding, tuning_finding
from spikeassay.commands.shared.methods import INFORMATION_METHOD
from spikeassay.commands.shared.unit_table import unit_columns
from spikeassay.core.wording import counted
from spikeassay.report.figures.information import course_panel, information_panel, synergy_panel
from spikeassay.report.figures.rolls import population_curve_panel
from spikeassay.report.page import Browser, Column, Page, Row, Section, Table
from spikeassay.report.wording import design_summary
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL
from spikeassay.stats.prepare import Prepared

if TYPE_CHECKING:
    from spikeassay.information import PopulationCurve, TimeCourse

_MOST_DRAWN_UNITS = 5000
_TERMS = {
    "joint": "Joint information",
    "linear": "Sum of the members' own",
    "synergy": "Synergy (negative: redundancy)",
    "signal_similarity": "… from signal similarity",
    "correlation_independent": "… from correlation, stimulus-independent",
    "correlation_dependent": "… from correlation, stimulus-dependent",
}


@dataclass(frozen=True, eq=False)
class InformationResults:
    """One recording's results; a part is None where the data do not allow it."""

    name: str
    prepared: Prepared
    estimator: str
    units: pd.DataFrame
    course: TimeCourse | None
    curve: PopulationCurve | None
    groups: pd.DataFrame | None


def information_page(results: InformationResults, notes: Sequence[str]) -> Page:
    """Describe the report of one recording."""
    units, course, curve, groups = results.units, results.course, results.curve, results.groups
    findings = [tuning_finding(units, results.prepared.label), _mean_bits(results)]
    panels, sections = [information_panel(units)], []
    if course is not None:
        findings.append(_timing(course))
        panels.append(course_panel(course.mean, "Mean information over time"))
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
        sections.append(
            Section("Groups", panels=[synergy_panel(groups)], tables=[_breakdown(groups)])
        )
    return Page(
        results.name,
        design_summary(results.prepared),
        findings,
        list(dict.fromkeys(notes)),
        [Section("Population", panels=panels), *sections],
        _browser(results),
        _methods(results),
    )


def _breakdown(groups: pd.DataFrame) -> Table:
    bits = groups[[f"{term}_bits" for term in _TERMS]]
    columns = [
        Column("Bits", pd.Index(list(_TERMS.values()))),
        Column("Mean", bits.mean(), ".4f"),
        Column("Lower quartile", bits.quantile(0.25), ".4f"),
        Column("Upper quartile", bits.quantile(0.75), ".4f"),
    ]
    return Table(columns, "Over groups, which share units and so are not independent.")


def _mean_bits(results: InformationResults) -> str:
    if results.estimator == "default":
        return information_finding(results.units)
    mean = results.units["info_bits"].mean()
    return (
        f"By the {results.estimator} estimator, a unit carries {mean:.2f} bits a trial on average."
    )


def _timing(course: TimeCourse) -> str:
    mean = course.mean_summary
    if np.isnan(mean["p_value"]):
        return "Information over time could not be tested."
    if not mean["p_value"] < SIGNIFICANCE_LEVEL:
        return (
            "The mean over units holds no significant stretch of information (p = "
            f"{mean['p_value']:.2g})."
        )
    latency, low, high = (1000 * mean[f"latency{end}"] for end in ("", "_low", "_high"))
    return (
        f"Mean information reaches half its peak at {latency:.0f} ms (95% interval {low:.0f} to "
        f"{high:.0f}) and peaks at {1000 * mean['peak_time']:.0f} ms (cluster p = "
        f"{mean['p_value']:.2g})."
    )


def _browser(results: InformationResults) -> Browser:
    units = results.units.sort_values("info_bits", ascending=False, kind="stable")
    columns = unit_columns(units, list(results.prepared.units.columns))
    panels = {}
    if course := results.course:
        timing = course.units.loc[units.index]
        columns += [
            Column(
                "Peak (bits)", timing["peak_bits"], ".3f", "In the best bin, and so biased upward."
            ),
            Column("Latency (ms)", 1000 * timing["latency"], ".0f", "To half the peak."),
        ]
        drawn = course.bins[course.bins["unit"].isin(units.index[:_MOST_DRAWN_UNITS])]
        panels = {unit: [course_panel(bins)] for unit, bins in drawn.groupby("unit", sort=False)}
    rows = [Row(f"Unit {unit}", panels.get(unit, [])) for unit in units.index]
    return Browser("Units", columns, rows, "The most informative come first.")


def _methods(results: InformationResults) -> list[str]:
    chosen = (
        f"Single-unit information was computed with the {results.estimator} estimator of "
        "spikeassay."
    )
    paragraphs = [INFORMATION_METHOD if results.estimator == "default" else chosen]
    if results.course is not None:
        paragraphs.append(
            "Information was also estimated in each time bin, by spikeassay's default estimator. "
            "Runs of bins were tested by cluster permutation, with labels permuted alike in all "
            "bins. Latency was the time at which information first reached half its peak, with a "
            "symmetric bootstrap interval."
        )
    if results.curve is not None:
        paragraphs.append(
            "Population information was measured by leave-one-out Bayesian decoding of random "
            "subsets of units (Rolls, Treves and Tovee, 1997), from the table of decoded "
            "probabilities and from that of best guesses, each corrected for sampling."
        )
    if results.groups is not None:
        paragraphs.append(
            "For groups of units, responses were cut into equally filled bins and the joint "
            "information was broken down following Pola et al. (2003). Terms were corrected by "
            "quadratic extrapolation, and the correlation terms also by subtracting their value "
            "for trials shuffled within condition."
        )
    return paragraphs
