"""Indices that sum up a pair of counts."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.wording import counted

Kind: TypeAlias = Literal["fraction", "ratio", "difference", "contrast"]

_NAMES = {
    "fraction": "{a}_fraction",
    "ratio": "{a}_{b}_ratio",
    "difference": "{a}_{b}_difference",
    "contrast": "{a}_{b}_contrast",
}


def count_index(
    a: ArrayLike, b: ArrayLike, *, kind: Kind = "fraction", names: tuple[str, str] | None = None
) -> pd.Series:
    """Sum up each pair of counts in one number.

    Parameters
    ----------
    a, b
        Counts or rates, zero or more, one a row. NaN is missing.
    kind
        ``"fraction"`` a/(a + b), ``"ratio"`` a/b, ``"difference"`` a - b, or ``"contrast"``
        (a - b)/(a + b).
    names
        What was counted. By default the names of `a` and `b`, if they are Series.

    Returns
    -------
    pandas.Series
        Named after what was counted, as in ``pear_fraction`` or ``pear_apple_ratio``. 0/0 is NaN,
        and the ratio is infinite where only `b` is zero; ``attrs["notes"]`` counts both.
    """
    chosen = find_name(kind, _NAMES, what="kind of index")
    name_a, name_b = names or (_name_of(a, "a"), _name_of(b, "b"))
    x, y = _as_counts(a, name_a), _as_counts(b, name_b)
    if x.size != y.size:
        raise InputError(
            f'There are {x.size:,} counts of "{name_a}" and {y.size:,} of "{name_b}". '
            "Give one of each a row."
        )
    rows = [counts.index for counts in (a, b) if isinstance(counts, pd.Series)]
    if rows and not rows[0].equals(rows[-1]):
        raise InputError(
            f'"{name_a}" and "{name_b}" have different row labels. Put them in one order.'
        )
    top = x if chosen in ("fraction", "ratio") else x - y
    bottom = 1 if chosen == "difference" else y if chosen == "ratio" else x + y
    with np.errstate(divide="ignore", invalid="ignore"):
        values = top / bottom
    index = pd.Series(
        values, rows[0] if rows else None, name=_NAMES[chosen].format(a=name_a, b=name_b)
    )
    missing = np.isnan(x + y)
    reasons = {
        "A count is missing in {}, so there is no index there.": missing,
        "Both counts are zero in {}, so there is no index there.": np.isnan(values) & ~missing,
        "The ratio is infinite in {}, where the second count is zero. The fraction "
        "has no such gap.": np.isinf(values),
    }
    index.attrs["notes"] = tuple(
        reason.format(counted(found.sum(), "row"))
        for reason, found in reasons.items()
        if found.any()
    )
    return index


def _name_of(counts: ArrayLike, otherwise: str) -> str:
    name = getattr(counts, "name", None)
    return name if isinstance(name, str) else otherwise


def _as_counts(counts: ArrayLike, name: str) -> Floats:
    try:
        values = pd.Series(counts).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f'"{name}" is no list of numbers ({error}). Give one a row.') from error
    if (bad := np.flatnonzero((values < 0) | np.isinf(values))).size:
        raise InputError(
            f'"{name}" is {values[bad[0]]:g} in row {bad[0] + 1}. Give finite counts of zero or '
            "more, without baseline subtraction, and leave missing ones empty."
        )
    return np.abs(values)  # -0.0 would turn a ratio's sign
