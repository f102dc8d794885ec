"""How conditions are written in sentences and on axes."""

import pandas as pd


def condition_names(conditions: pd.Index, period: float | None = None) -> tuple[str, ...]:
    """Write each condition, with a degree sign if it is an angle."""
    names = [f"{c:g}" if isinstance(c, float) else str(c) for c in conditions]
    if len(set(names)) < len(names):
        names = [str(condition) for condition in conditions]
    return tuple(name if period is None else f"{name}°" for name in names)
