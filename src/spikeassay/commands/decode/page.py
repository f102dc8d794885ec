"""Reporting decoding: the population's part of ``analyze``, and all of ``spikeassay decode``."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spikeassay.commands.decode.groups import EVERY_UNIT, Decoding
from spikeassay.commands.shared.sources import Loaded
from spikeassay.core.wording import counted, listed, percent
from spikeassay.decoding import SizeCurve, TimeMatrix
from spikeassay.report.figures import decoding as panels
from spikeassay.report.page import Column, Page, Section, Table
from spikeassay.report.panels import Panel
from spikeassay.stats.levels import CONFIDENCE_LEVEL, SIGNIFICANCE_LEVEL

# What a reader can take in; the tables hold the rest.
_MOST_NAMED_PAIRS, _MOST_LISTED_PAIRS, _MOST_MATRICES = 3, 15, 8


def decoding_page(recordings: Sequence[Loaded], results: Decoding) -> Page:
    """Describe the report of ``spikeassay decode``."""
    title = recordings[0].name if len(recordings) == 1 else counted(len(recordings), "recording")
    units = counted(sum(each.responses.sizes["unit"] for each in recordings), "unit")
    return with_decoding(Page(title, f'{units} · decoding "{results.label}"'), results)


def with_decoding(page: Page, results: Decoding) -> Page:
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
    )


def _figures(results: Decoding) -> list[Panel]:
    if results.comparisons is None:
        curve = results.curves[EVERY_UNIT]
        figures = [panels.size_curve_panel(curve), panels.confusion_panel(curve, results.period)]
    else:
        figures = [panels.group_curves_panel(results.curves)]
    return [*figures, panels.time_course_panel(results.courses)] if results.courses else figures


def _details(results: Decoding) -> Iterator[Section]:
    if results.comparisons is not None and len(results.comparisons):
        yield Section("Groups at equal size", tables=[_comparisons(results.comparisons)])
    kinds: list[Mapping[str, TimeMatrix | pd.DataFrame]] = [results.matrices, results.across]
    figures = [
        panels.generalisation_panel(result, None if results.comparisons is None else group)
        for by_group in kinds
        for group, result in list(by_group.items())[:_MOST_MATRICES]
    ]
    if figures:
        yield Section("Generalisation", panels=figures)
    if results.separations:
        yield Section("Separation", panels=panels.separation_panels(results.separations))


def _comparisons(table: pd.DataFrame) -> Table:
    shown = {
        "group_a": ("A", ""),
        "group_b": ("B", ""),
        "n_units": ("Units each", ""),
        "n_trials": ("Trials", ""),
        "accuracy_a": ("Accuracy of A", ".1%"),
        "accuracy_b": ("Accuracy of B", ".1%"),
        "difference": ("A − B", ".1%"),
        "difference_low": ("From", ".1%"),
        "difference_high": ("To", ".1%"),
        "p_value": ("p", ".2g"),
        "q_value": ("q", ".2g"),
        "dealt": ("Reassigned", ""),
    }
    clearest = table.sort_values("p_value", kind="stable").head(_MOST_LISTED_PAIRS)
    columns = [Column(title, clearest[name], spec) for name, (title, spec) in shown.items()]
    caption = (
        f"From and To bound the difference's {CONFIDENCE_LEVEL:.0%} interval. p is the larger of "
        "two: from reassigning the groups' members at random, and from a paired test over trials."
    )
    if len(clearest) < len(table):
        caption += f" These pairs have the smallest p; comparisons.csv has all {len(table):,}."
    return Table(columns, caption)


def _findings(results: Decoding) -> Iterator[str]:
    """Word the findings by what the order of the trials lets them claim."""
    first, *rest = _claims(results)
    if not all(curve.testable for curve in results.curves.values()):
        yield (
            f"{first} With trials in this order, the accuracy cannot be told from drift, and does "
            f'not show that the units code "{results.label}".'
        )
    elif results.order_unknown:
        for claim in (first, *rest):
            yield f"If the conditions were interleaved, {claim[0].lower()}{claim[1:]}"
    else:
        yield from (first, *rest)


def _claims(results: Decoding) -> Iterator[str]:
    if results.comparisons is not None:
        yield _groups_finding(results)
        if len(results.comparisons):
            yield _differences(results.comparisons)
        return
    yield _accuracy_finding(results.curves[EVERY_UNIT], results.label, results.controls)
    if (course := results.courses.get(EVERY_UNIT)) is not None and course["p_value"].notna().any():
        above = (course["p_value"] <= SIGNIFICANCE_LEVEL).sum()
        best = course["time"].iloc[course["accuracy"].argmax()]
        peak = f", and best about {1000 * best:.0f} ms" if above else ""
        bins = counted(len(course), "time bin")
        yield f"Decoding is above chance in {above} of {bins} (family-wise){peak}."
    if (table := results.across.get(EVERY_UNIT)) is not None:
        means = table.groupby(table["train"] == table["test"])["accuracy"].mean()
        yield (
            f"Accuracy is {percent(means[True])} under the value trained on, and "
            f"{percent(means[False])} under the others."
        )


def _accuracy_finding(curve: SizeCurve, label: str, controls: Sequence[str]) -> str:
    last, interval = curve.table.iloc[-1], ""
    verdict = " This was not tested against chance." if curve.testable else ""
    held = f" with {listed(controls)} held fixed" if controls else ""
    if np.isfinite(p := last["p_value"]):
        above = "above" if p <= SIGNIFICANCE_LEVEL else "not reliably above"
        at_floor = np.isclose(p * (curve.n_permutations + 1), 1)
        floor = f", the least that {curve.n_permutations:,} shuffles allow" if at_floor else ""
        verdict = f" This is {above} chance (p = {p:.2g}{floor})."
    if curve.testable and np.isfinite(last["accuracy_low"]):
        limits = f"{percent(last['accuracy_low'])} to {percent(last['accuracy_high'])}"
        interval = f"{curve.confidence_level:.0%} interval {limits}; "
    return (
        f'From {counted(last["n_units"], "unit")}, "{label}" is decoded on held-out trials with a '
        f"balanced accuracy of {percent(last['accuracy'])} ({interval}chance "
        f"{percent(last['chance'])}){held}.{verdict}"
    )


def _groups_finding(results: Decoding) -> str:
    last = {group: curve.table.iloc[-1] for group, curve in results.curves.items()}
    each = (
        f"{percent(row['accuracy'])} from the {counted(row['n_units'], 'unit')} of {group}"
        for group, row in sorted(last.items(), key=lambda item: -item[1]["accuracy"])
    )
    held = f", with {listed(results.controls)} held fixed" if results.controls else ""
    return (
        f'"{results.label}" is decoded with a balanced accuracy of {listed(each, 4)}{held}. '
        "Accuracy rises with the number of units, so these cannot be compared."
    )


def _differences(table: pd.DataFrame) -> str:
    def describe(row: pd.Series) -> str:
        sides = [(row["accuracy_a"], row["group_a"]), (row["accuracy_b"], row["group_b"])]
        (low, worse), (high, better) = sorted(sides)
        limits = 100 * row[["difference_low", "difference_high"]].to_numpy(float)
        least, most = limits if better == row["group_a"] else -limits[::-1]
        interval = f"{CONFIDENCE_LEVEL:.0%} interval of the gap {least:.1f} to {most:.1f} points"
        details = [interval] if np.isfinite(least) else []
        if row["least_p"] <= SIGNIFICANCE_LEVEL:
            details.append(f"q = {row['q_value']:.2g}")
        within = f" ({'; '.join(details)})" if details else ""
        return (
            f"{better} {percent(high)} against {worse} {percent(low)} at "
            f"{counted(row['n_units'], 'unit')}{within}"
        )

    if table["q_value"].isna().all():
        return "The groups were compared at equal size, but their differences were not tested."
    different = table[table["q_value"] < SIGNIFICANCE_LEVEL].sort_values("q_value")
    hopeless = table[table["least_p"] > SIGNIFICANCE_LEVEL]
    dealt = set(hopeless["dealt"].str.split().str[0])
    members = "units" if dealt == {"units"} else "recordings" if "recording" in dealt else "animals"
    too_few = f"too few {members} for a test"
    if len(table) == 1:
        if len(hopeless):
            least_p = table["least_p"].iloc[0]
            return (
                f"There are {too_few} (p cannot be below {least_p:.2g}): {describe(table.iloc[0])}."
            )
        verdict = "differ" if len(different) else "do not reliably differ"
        return f"At equal size the groups {verdict}: {describe(table.iloc[0])}."
    named = "; ".join(describe(row) for _, row in different.head(_MOST_NAMED_PAIRS).iterrows())
    widest = table.iloc[table["difference"].abs().argmax()]
    text = f"At equal size, {len(different)} of {len(table)} pairs of groups differ"
    text += f": {named}." if named else f". The widest gap is {describe(widest)}."
    return (
        f"{text} In {counted(len(hopeless), 'pair')} there are {too_few}."
        if len(hopeless)
        else text
    )
