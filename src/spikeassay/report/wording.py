"""How numbers and conditions are written in sentences and on axes."""

import pandas as pd

from spikeassay.core.errors import counted
from spikeassay.core.prepare import Prepared

LEVEL = 0.05
"""The p or q value below which a report calls a result significant."""


def condition_names(conditions: pd.Index, period: float | None = None) -> tuple[str, ...]:
    """Write each condition, with a degree sign if it is an angle."""
    names = [f"{c:g}" if isinstance(c, float) else str(c) for c in conditions]
    if len(set(names)) < len(names):
        names = [str(condition) for condition in conditions]
    return tuple(name + "°" * (period is not None) for name in names)


def design_summary(data: Prepared) -> str:
    """Write how many units, trials and conditions there are, for a subtitle."""
    conditions = f'{data.design.n_conditions:,} values of "{data.label}"'
    return " · ".join(
        [counted(len(data.units), "unit"), counted(data.design.n_trials, "trial"), conditions]
    )


def percent(share: float) -> str:
    """Write a share as a percentage: ``12.5%``, or ``0.33%`` where it is small."""
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def span(first: float, last: float) -> str:
    """Write a range of numbers, or the one number if it has no width."""
    return f"{first:,g}" if first == last else f"{first:,g} to {last:,g}"
