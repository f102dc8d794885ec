"""Reporting decoding: the population's part of ``analyze``, and all of ``spikeassay decode``."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pandas as pd

from spikeassay.commands.shared.findings import decoding_finding
from spikeassay.commands.shared.methods import decoding_method
from spikeassay.core.wording import counted, listed, percent
from spikeassay.report.figures import decoding as panels
from spikeassay.report.figures.decoding import confusion_panel, size_curve_panel
from spikeassay.report.page import Column, Page, Section, Table
from spikeassay.report.panels import Panel
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

if TYPE_CHECKING:
    import xarray as xr

    from spikeassay.decoding import SeparationCurve, SizeCurve

EVERY_UNIT = "all"
_MOST_NAMED_PAIRS, _MOST_LISTED_PAIRS, _MOST_MATRICES = 3, 15, 8


@dataclass(frozen=True, eq=False)
class DecodingResults:
    """Results by group of units; without groups there is one, `EVERY_UNIT`."""

    label: str
    period: float | None
    decoder: str
    curves: dict[str, SizeCurve]
    comparisons: pd.DataFrame | None = None
    courses: dict[str, pd.DataFrame] = field(default_factory=dict)
    matrices: dict[str, xr.DataArray] = field(default_factory=dict)
    across: dict[str, pd.DataFrame] = field(default_factory=dict)
    separations: dict[str, SeparationCurve] = field(default_factory=dict)


def with_decoding(page: Page, results: DecodingResults) -> Page:
    """Put decoding into a page: after its first finding, and at the head of its first section."""
    first, *rest = page.sections or [Section("Population")]
    figures = _figures(results)
    if len(page.sections) > 1:
        sections = [Section("Pseudo-population", panels=figures), first, *rest]
    else:
        sections = [replace(first, panels=[*figures, *first.panels])]
    return replace(
        page,
        findings=[*page.findings[:1], *_findings(results), *page.findings[1:]],
        sections=[*sections, *_details(results)],
        methods=[*page.methods, _methods(results)],
    )


def _figures(results: DecodingResults) -> list[Panel]:
    curves = results.curves
    if whole := curves.get(EVERY_UNIT):
        figures = [size_curve_panel(whole), confusion_panel(whole, period=results.period)]
    else:
        figures = [panels.group_curves_panel(curves)]
    return [*figures, panels.time_course_panel(results.courses)] if results.courses else figures


def _details(results: DecodingResults) -> list[Section]:
    def named(panel: Panel, group: str) -> Panel:
        return panel if group == EVERY_UNIT else replace(panel, title=f"{panel.title}: {group}")

    sections = []
    if results.comparisons is not None and len(results.comparisons):
        sections.append(Section("Groups at equal size", tables=[_comparisons(results.comparisons)]))
    figures = [
        *(
            named(panels.time_matrix_panel(m), group)
            for group, m in list(results.matrices.items())[:_MOST_MATRICES]
        ),
        *(
            named(panels.across_panel(t), group)
            for group, t in list(results.across.items())[:_MOST_MATRICES]
        ),
    ]
    if figures:
        sections.append(Section("Generalisation", panels=figures))
    if results.separations:
        sections.append(Section("Separation", panels=panels.separation_panels(results.separations)))
    return sections


def _comparisons(table: pd.DataFrame) -> Table:
    shown = {
        "group_a": ("A", ""),
        "group_b": ("B", ""),
        "n_units": ("Units each", ""),
        "n_trials": ("Trials", ""),
        "accuracy_a": ("Accuracy of A", ".1%"),
        "accuracy_b": ("Accuracy of B", ".1%"),
        "difference": ("A − B", ".1%"),
        "p_value": ("p", ".2g"),
        "q_value": ("q", ".2g"),
        "dealt": ("Dealt", ""),
    }
    clearest = table.sort_values("p_value", kind="stable").head(_MOST_LISTED_PAIRS)
    columns = [Column(title, clearest[name], spec) for name, (title, spec) in shown.items()]
    caption = "p is from pooling the two groups and dealing them out anew."
    if len(clearest) < len(table):
        caption += f" These pairs have the smallest p; comparisons.csv has all {len(table):,}."
    return Table(columns, caption)


def _findings(results: DecodingResults) -> list[str]:
    found = []
    if whole := results.curves.get(EVERY_UNIT):
        found.append(decoding_finding(whole, results.label))
    else:
        last = {group: curve.table.iloc[-1] for group, curve in results.curves.items()}
        each = (
            f"{percent(row['accuracy'])} from the {counted(row['n_units'], 'unit')} of {group}"
            for group, row in sorted(last.items(), key=lambda item: -item[1]["accuracy"])
        )
        found.append(
            f'"{results.label}" is decoded with a balanced accuracy of {listed(each, 4)}. '
            "Accuracy rises with the number of units, so these cannot be compared."
        )
    if results.comparisons is not None and len(results.comparisons):
        found.append(_differences(results.comparisons))
    if (course := results.courses.get(EVERY_UNIT)) is not None and course["p_value"].notna().any():
        above, best = (
            course["p_value"] <= SIGNIFICANCE_LEVEL,
            course.iloc[course["accuracy"].argmax()],
        )
        peak = f", and best about {1000 * best['time']:.0f} ms" if above.any() else ""
        found.append(
            f"Decoding is above chance in {above.sum()} of {counted(len(course), 'time bin')} "
            f"(family-wise){peak}."
        )
    if (table := results.across.get(EVERY_UNIT)) is not None:
        means = table.groupby(table["train"] == table["test"])["accuracy"].mean()
        found.append(
            f"Accuracy is {percent(means[True])} under the value trained on, and "
            f"{percent(means[False])} under the others."
        )
    return found


def _differences(table: pd.DataFrame) -> str:
    def describe(row: pd.Series) -> str:
        sides = [(row["accuracy_a"], row["group_a"]), (row["accuracy_b"], row["group_b"])]
        (low, worse), (high, better) = sorted(sides)
        return (
            f"{better} {percent(high)} against {worse} {percent(low)} at "
            f"{counted(row['n_units'], 'unit')} (q = {row['q_value']:.2g})"
        )

    different = table[table["q_value"] < SIGNIFICANCE_LEVEL].sort_values("q_value")
    if len(table) == 1:
        return (
            "At equal size the groups "
            f"{'differ' if len(different) else 'do not reliably differ'}: "
            f"{describe(table.iloc[0])}."
        )
    named = "; ".join(describe(row) for _, row in different.head(_MOST_NAMED_PAIRS).iterrows())
    return (
        f"At equal size, {len(different)} of {len(table)} pairs of groups "
        f"differ{': ' * bool(named)}{named}."
    )


def _methods(results: DecodingResults) -> str:
    parts = [decoding_method(list(results.curves.values()), results.decoder)]
    if results.comparisons is not None:
        parts.append(
            "Groups were compared by shrinkage LDA at equal numbers of units and trials, and "
            "tested by pooling two groups and dealing their units (or whole recordings or "
            "animals, where stated) out anew, with the false-discovery rate held over pairs."
        )
    if results.courses:
        parts.append(
            "Each time bin was tested against the largest accuracy over bins of each permutation."
        )
    if results.separations:
        parts.append("Separation was measured as bias-corrected d'² (Kanitscheider et al., 2015).")
    return " ".join(parts)
