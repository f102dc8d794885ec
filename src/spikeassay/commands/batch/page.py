"""The report of ``spikeassay batch``."""

from itertools import cycle

import numpy as np
import pandas as pd

from spikeassay.commands.batch.study import MEASURES, Study
from spikeassay.core.wording import counted, listed, percent
from spikeassay.report.page import Browser, Column, Page, Row, Section, Table
from spikeassay.report.panels import INK, PALETTE, Axis, Lines, Mark, Panel, Points
from spikeassay.stats.groups import evidence_means
from spikeassay.stats.levels import CONFIDENCE_LEVEL, SIGNIFICANCE_LEVEL

_MOST_METADATA = 4  # more would crowd the table; recordings.csv has them all
_HALF_LINE, _HALF_SPREAD = 0.28, 0.18  # of a group's mean and of its dots, with groups 1 apart


def study_page(title: str, study: Study) -> Page:
    """Describe the report."""
    table = study.recordings
    overall = (
        f"On average over {counted(len(table), 'recording')}, a unit carries "
        f"{table['info_bits'].mean():z.2f} bits a trial"
    )
    if table["tuned"].notna().any():
        overall += f", and the label matters to {percent(table['tuned'].mean())} of the units"
    findings, sections = [f"{overall}."], []
    for column, compared in study.comparisons.items():
        findings.append(_finding(column, compared, study.by))
        panels = [_panel(study, column, measure) for measure in compared["measure"].unique()]
        sections.append(Section(f"By {column}", panels=panels, tables=[_table(compared, study.by)]))
    if not study.comparisons:
        findings.append(
            "No groups were compared: that needs a manifest column with two or more of "
            f'"{study.by}" in each group.'
        )
    columns = [
        Column("Recording", table["recording"]),
        *(Column(name, table[name]) for name in study.metadata[:_MOST_METADATA]),
        Column("Units", table["n_units"].astype(int)),
        Column("Trials", table["n_trials"].astype(int)),
        *(Column(text, table[key], ".3f") for key, text in MEASURES.items() if key in table),
    ]
    rows = [Row(name, text=f"Its own report is {name}/report.html.") for name in table["recording"]]
    subtitle = f"{counted(len(table), 'recording')} · {counted(table['n_units'].sum(), 'unit')}"
    browser = Browser("Recordings", columns, rows)
    return Page(title, subtitle, findings, sections=sections, browser=browser)


def _finding(column: str, rows: pd.DataFrame, by: str) -> str:
    lead = f'By "{column}", counting each {by} once,'
    different = rows[rows["q_value"] < SIGNIFICANCE_LEVEL]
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
        spread = _HALF_SPREAD * np.linspace(-1, 1, len(known) + 2)[1:-1]
        marks += [
            Lines(x + _HALF_LINE * np.array([-1, 1]), np.full(2, known.mean()), colors=(INK,)),
            Points(x + spread, known.to_numpy(), color=color, names=tuple(map(str, known.index))),
        ]
    names = tuple(map(str, means))
    groups = Axis(column, (-0.5, len(names) - 0.5), np.arange(len(names)), names)
    caption = f"A dot for each {study.by}."
    if measure == "accuracy":
        caption += f" At {counted(study.size, 'unit')}."
    return Panel(MEASURES[measure], groups, Axis(zero=True), tuple(marks), caption)


def _table(rows: pd.DataFrame, by: str) -> Table:
    shown = {
        "group_a": "A",
        "group_b": "B",
        "n_a": "n of A",
        "n_b": "n of B",
        "difference": "A − B",
        "difference_low": f"{CONFIDENCE_LEVEL:.0%} from",
        "difference_high": "to",
        "p_value": "p",
        "q_value": "q",
    }
    numbers = [Column(title, rows[key], ".2g") for key, title in shown.items()]
    measures = Column("Measure", rows["measure"].map(MEASURES))
    return Table([measures, *numbers], f"n counts each {by} once.")
