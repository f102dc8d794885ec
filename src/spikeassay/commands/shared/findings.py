"""What an analysis found, in plain sentences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from spikeassay.core.wording import counted, percent
from spikeassay.report.figures.tuning import Kind, angle_kinds, selective
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

if TYPE_CHECKING:
    from spikeassay.commands.analyze.page import Analysis
    from spikeassay.decoding import SizeCurve


def findings(analysis: Analysis) -> list[str]:
    """State one recording's results, the most basic first."""
    units, prepared = analysis.units, analysis.prepared
    sentences = [
        tuning_finding(units, prepared.label),
        information_finding(units),
        *(_selectivity(units, kind) for kind in angle_kinds(prepared.period)),
    ]
    return [sentence for sentence in sentences if sentence]


def joint_findings(analyses: Sequence[Analysis]) -> list[str]:
    """State the total over separate recordings, and then each one's two main results."""
    each = [f"{analysis.name}: {' '.join(findings(analysis)[:2])}" for analysis in analyses]
    q = pd.concat([analysis.units["q_value"] for analysis in analyses]).dropna()
    total = (
        f'Over {len(analyses)} recordings, an effect of "{analyses[0].prepared.label}" was found '
        f"in {(q < SIGNIFICANCE_LEVEL).sum():,} of {counted(len(q), 'tested unit')}, "
        f"at a false-discovery rate of {SIGNIFICANCE_LEVEL:.0%} within each recording."
    )
    return [total, *each] if len(q) else each


def tuning_finding(units: pd.DataFrame, label: str) -> str:
    """Say in how many units the label matters."""
    tested, tuned = units["q_value"].notna().sum(), (units["q_value"] < SIGNIFICANCE_LEVEL).sum()
    if not tested:
        return (
            f'No unit could be tested for an effect of "{label}": there are too few blocks or '
            "observed trials. Any estimate below may reflect slow drift."
        )
    among = counted(tested, "unit" if tested == len(units) else "tested unit")
    if not tuned:
        where = f"any of the {among}" if tested > 1 else f"the {among}"
        rate = f"false-discovery rate {SIGNIFICANCE_LEVEL:.0%}"
        return f'No effect of "{label}" was found in {where} ({rate}).'
    return (
        f'The response depends on "{label}" in {tuned:,} of {among} '
        f"(false-discovery rate {SIGNIFICANCE_LEVEL:.0%})."
    )


def decoding_finding(curve: SizeCurve, label: str) -> str:
    """Say how well the whole population is decoded."""
    last = curve.table.iloc[-1]
    p = float(last["p_value"])
    verdict = "This was not tested against chance."
    if np.isfinite(p):
        floor = p * (curve.n_permutations + 1) < 1.5
        stated = (
            f"p = {p:.2g}" + floor * f", the least that {curve.n_permutations:,} shuffles allow"
        )
        verdict = (
            f"This is {'' if p < SIGNIFICANCE_LEVEL else 'not reliably '}above chance ({stated})."
        )
    interval = ""
    if np.isfinite(last["accuracy_low"]):
        limits = f"{percent(last['accuracy_low'])} to {percent(last['accuracy_high'])}"
        interval = f"95% interval {limits}; "
    return (
        f'From {counted(last["n_units"], "unit")}, "{label}" is decoded on held-out trials with a '
        f"balanced accuracy of {percent(last['accuracy'])} ({interval}chance "
        f"{percent(last['chance'])}). {verdict}"
    )


def information_finding(units: pd.DataFrame) -> str:
    """Say how many bits a unit carries."""
    bits = units["info_bits"].dropna()
    if bits.empty:
        return ""
    best = units.iloc[int(units["info_bits"].argmax())]
    value = f"{best['info_bits']:z.2f} bits"
    if len(bits) == 1:
        limits = f"{best['info_bits_low']:z.2f} to {best['info_bits_high']:z.2f}"
        interval = f" (95% interval {limits})" if np.isfinite(best["info_bits_low"]) else ""
        return f"Unit {best.name} carries {value} a trial{interval}, corrected for sampling."
    mean = f"A unit carries {bits.mean():z.2f} bits a trial on average, corrected for sampling"
    # The largest of many noisy estimates is worth naming only if that unit passed its test.
    if not best["q_value"] < SIGNIFICANCE_LEVEL:
        return f"{mean}."
    return f"{mean}; unit {best.name} has the highest estimate, {value}."


def _selectivity(units: pd.DataFrame, kind: Kind) -> str:
    tested = units[f"{kind}_p"].notna().sum()
    if not tested:
        return ""
    passed = selective(units, kind)
    among = counted(tested, "unit" if tested == len(units) else "tested unit")
    found = f"{kind.capitalize()} selectivity is significant in {passed.sum() or 'none'} of {among}"
    if not passed.any():
        return f"{found}."
    median = units[f"{kind}_vector"][passed].median()
    return f"{found} (their median corrected vector: {median:.2f})."
