"""How conditions are written in sentences and on axes."""

import pandas as pd

from spikeassay.core.wording import counted
from spikeassay.stats.prepare import Prepared


def condition_names(conditions: pd.Index, period: float | None = None) -> tuple[str, ...]:
    """Write each condition, with a degree sign if it is an angle."""
    names = [f"{c:g}" if isinstance(c, float) else str(c) for c in conditions]
    if len(set(names)) < len(names):
        names = [str(condition) for condition in conditions]
    return tuple(name if period is None else f"{name}°" for name in names)


def design_summary(data: Prepared) -> str:
    """Write how many units, trials and conditions there are, for a subtitle."""
    conditions = f'{data.design.n_conditions:,} values of "{data.label}"'
    return " · ".join(
        [counted(len(data.units), "unit"), counted(data.design.n_trials, "trial"), conditions]
    )
