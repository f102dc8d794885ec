"""The report of ``spikeassay batch``."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pandas as pd

from spikeassay.core.wording import counted, listed, percent
from spikeassay.report.page import Browser, Column, Page, Row, Section, Table
from spikeassay.report.panels import INK, PALETTE, Axis, Lines, Mark, Panel, Points
from spikeassay.stats.groups import evidence_means
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

MEASURES = {
    "info_bits": "Mean bits a unit",
    "tuned": "Share of units tuned",
    "accuracy": "Decoding accuracy",
    "mean_count": "Mean count",
    "orientation_vector_squared": "Squared orientation vector",
    "direction_vector_squared": "Squared direction vector",
}


@dataclass(frozen=True, eq=False)
class Study:
    """The recordings that succeeded, and the comparisons for each metadata column.

    `by` is the unit of evidence, and `size` the number of units at which accuracy is taken.
    """

    name: str
    recordings: pd.DataFrame
    metadata: list[str]
    by: str
    size: int
    comparisons: dict[str, pd.DataFrame]


def study_page(study: Study, notes: Sequence[str], command: str) -> Page:
    """Describe the report."""
    table = study.recordings
    overall = (
        f"On average over {counted(len(table), 'recording')}, a unit carries "
        f"{table['info_bits'].mean():z.2f} bits a trial"
    )
    if table["tuned"].notna().any():
        overall += f", and the label matters to {percent(table['tuned'].mean())} of the units"
    findings = [
        f"{overall}.",
        *(_finding(column, rows, study.by) for column, rows in study.comparisons.items()),
    ]
    if not study.comparisons:
        findings.append(
            "No groups were compared: that needs a manifest column with two or more of "
            f'"{study.by}" in each group.'
        )
    sections = [
        Section(
            f"By {column}",
            panels=[_panel(study, column, m) for m in rows["measure"].unique()],
            tables=[_table(rows, study.by)],
        )
        for column, rows in study.comparisons.items()
    ]
    columns = [
        Column("Recording", table["recording"]),
        *(Column(name, table[name]) for name in study.metadata[:4]),
        Column("Units", table["n_units"].astype(int)),
        Column("Trials", table["n_trials"].astype(int)),
        *(Column(title, table[key], ".3f") for key, title in MEASURES.items() if key in table),
    ]
    rows = [Row(name, text=f"Its own report is {name}/report.html.") for name in table["recording"]]
    methods = (
        "Each recording was analysed with spikeassay, and its units' measures were averaged; "
        "decoding "
        f"accuracy was taken at {counted(study.size, 'unit')} in every recording. Groups were "
        "compared "
        f"with one mean for each {study.by}, by Welch's t-test (paired where each was in both "
        "groups), "
        f"with the false-discovery rate held at {SIGNIFICANCE_LEVEL:.0%} over measures and pairs."
    )
    subtitle = f"{counted(len(table), 'recording')} · {counted(table['n_units'].sum(), 'unit')}"
    return Page(
        study.name,
        subtitle,
        findings,
        notes,
        sections,
        Browser("Recordings", columns, rows),
        [methods],
        command,
    )


def _finding(column: str, rows: pd.DataFrame, by: str) -> str:
    lead, different = (
        f'By "{column}", counting each {by} once,',
        rows[rows["q_value"] < SIGNIFICANCE_LEVEL],
    )
    if rows["q_value"].isna().all():
        return f"{lead} there are too few for a test."
    if different.empty:
        return f"{lead} no measure reliably differs."
    each = (
        f"{MEASURES[row['measure']].lower()} ({row['group_a']} {row['mean_a']:.3g}, "
        f"{row['group_b']} {row['mean_b']:.3g}; q = {row['q_value']:.2g})"
        for row in different.to_dict("records")
    )
    return f"{lead} these differ: {listed(each, 4)}."


def _panel(study: Study, column: str, measure: str) -> Panel:
    means = evidence_means(study.recordings, measure, group=column, by=study.by)
    marks: list[Mark] = []
    for x, ((_, values), color) in enumerate(zip(means.items(), cycle(PALETTE))):
        known = values.dropna()
        spread = np.linspace(-0.18, 0.18, len(known) + 2)[1:-1]
        marks += [
            Lines(x + np.array([-0.28, 0.28]), np.full(2, known.mean()), colors=(INK,)),
            Points(x + spread, known.to_numpy(), color=color, names=tuple(map(str, known.index))),
        ]
    groups = Axis(
        column, (-0.5, means.shape[1] - 0.5), np.arange(means.shape[1]), tuple(map(str, means))
    )
    at = f" At {counted(study.size, 'unit')}." * (measure == "accuracy")
    return Panel(
        MEASURES[measure], groups, Axis(zero=True), tuple(marks), f"A dot for each {study.by}.{at}"
    )


def _table(rows: pd.DataFrame, by: str) -> Table:
    shown = {
        "group_a": "A",
        "group_b": "B",
        "n_a": "n of A",
        "n_b": "n of B",
        "difference": "A − B",
        "difference_low": "95% from",
        "difference_high": "to",
        "p_value": "p",
        "q_value": "q",
    }
    columns = [Column(title, rows[key], ".2g") for key, title in shown.items()]
    return Table(
        [Column("Measure", rows["measure"].map(MEASURES)), *columns], f"n counts each {by} once."
    )
