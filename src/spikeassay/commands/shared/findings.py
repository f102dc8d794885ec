"""What the analyses of single units found, in plain sentences."""

import numpy as np
import pandas as pd

from spikeassay.core.wording import counted
from spikeassay.stats.levels import CONFIDENCE_LEVEL, SIGNIFICANCE_LEVEL


def tested_units(n: int, units: pd.DataFrame) -> str:
    """Count the units that were tested, and call them so unless all were."""
    return counted(n, "unit" if n == len(units) else "tested unit")


def tuning_finding(units: pd.DataFrame, label: str) -> str:
    """Say in how many units the label matters."""
    tested, tuned = units["q_value"].notna().sum(), (units["q_value"] < SIGNIFICANCE_LEVEL).sum()
    if not tested:
        return (
            f'No unit could be tested for an effect of "{label}": there are too few blocks or '
            "observed trials. Any estimate below may reflect slow drift."
        )
    among, rate = tested_units(tested, units), f"false-discovery rate {SIGNIFICANCE_LEVEL:.0%}"
    if tuned:
        return f'The response depends on "{label}" in {tuned:,} of {among} ({rate}).'
    where = f"any of the {among}" if tested > 1 else f"the {among}"
    return f'No effect of "{label}" was found in {where} ({rate}).'


def information_finding(units: pd.DataFrame) -> str:
    """Say how many bits a unit carries."""
    bits = units["info_bits"].dropna()
    if bits.empty:
        return ""
    best = units.iloc[int(units["info_bits"].argmax())]
    value = f"{best['info_bits']:z.2f} bits"
    if len(bits) == 1:
        limits = f"{best['info_bits_low']:z.2f} to {best['info_bits_high']:z.2f}"
        known = np.isfinite(best["info_bits_low"])
        interval = f" ({CONFIDENCE_LEVEL:.0%} interval {limits})" if known else ""
        return f"Unit {best.name} carries {value} a trial{interval}, corrected for sampling."
    mean = f"A unit carries {bits.mean():z.2f} bits a trial on average, corrected for sampling"
    # The largest of many noisy estimates is worth naming only if that unit passed its test.
    if not best["q_value"] < SIGNIFICANCE_LEVEL:
        return f"{mean}."
    return f"{mean}; unit {best.name} has the highest estimate, {value}."
