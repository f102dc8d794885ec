"""Indices that sum up a pair of counts."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.logbook import logged, note, state_method
from spikeassay.core.responses import TRIAL_ORDER
from spikeassay.core.results import InAttrs, Tables
from spikeassay.core.wording import counted

Kind = Literal["fraction", "ratio", "difference", "contrast"]

_FORMULAS: dict[str, tuple[str, Callable[[Floats, Floats], Floats]]] = {
    "fraction": ("{a}/({a} + {b})", lambda a, b: a / (a + b)),
    "ratio": ("{a}/{b}", lambda a, b: a / b),
    "difference": ("{a} − {b}", lambda a, b: a - b),
    "contrast": ("({a} − {b})/({a} + {b})", lambda a, b: (a - b) / (a + b)),
}


class CountIndex(InAttrs, pd.Series):  # type: ignore[misc]
    """A Series with an index for each pair of counts. It displays its notes.

    Attributes
    ----------
    attrs
        ``attrs["formula"]`` is the definition, as in ``pear/(pear + apple)``.
    notes, methods
        What was dropped or assumed, and what was done, as sentences.
    """

    @property
    def tables(self) -> Tables:
        """The values, as the table ``indices``."""
        return {"indices": self.to_frame()}


@logged
def count_index(
    a: ArrayLike, b: ArrayLike, *, kind: Kind = "fraction", names: tuple[str, str] | None = None
) -> CountIndex:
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
    CountIndex
        A Series named after what was counted, as in ``pear_fraction`` or ``pear_apple_ratio``.
        0/0 is NaN, and the ratio is infinite where only `b` is zero; the notes count both.

    Examples
    --------
    >>> sa.tuning.count_index([3, 5, 0], [1, 0, 0], names=("pear", "apple"))
    0    0.75
    1    1.00
    2     NaN
    Name: pear_fraction, dtype: float64
    Note: Both counts are zero in 1 row, so there is no index there.
    """
    chosen = find_name(kind, _FORMULAS, what="kind of index")
    name_a, name_b = names or (_name_of(a, "a"), _name_of(b, "b"))
    x, y = _as_counts(a, name_a), _as_counts(b, name_b)
    if x.size != y.size:
        raise InputError(
            f'There are {x.size:,} counts of "{name_a}" and {y.size:,} of "{name_b}". '
            "Give one of each a row."
        )
    rows = [counts.index for counts in (a, b) if isinstance(counts, pd.Series)]
    if rows and not rows[0].equals(rows[-1]):
        raise InputError(f'"{name_a}" and "{name_b}" differ in row labels. Put them in one order.')
    formula, function = _FORMULAS[chosen]
    with np.errstate(divide="ignore", invalid="ignore"):
        values = function(x, y)
    if missing := np.isnan(x + y).sum():
        note(f"A count is missing in {counted(missing, 'row')}, so there is no index there.")
    if zeros := np.isnan(values).sum() - missing:
        note(f"Both counts are zero in {counted(zeros, 'row')}, so there is no index there.")
    if infinite := np.isinf(values).sum():
        note(
            f"The ratio is infinite in {counted(infinite, 'row')}, where the second count is zero. "
            "The fraction has no such gap."
        )
    name = f"{name_a}_fraction" if chosen == "fraction" else f"{name_a}_{name_b}_{chosen}"
    index = CountIndex(values, rows[0] if rows else None, name=name)
    # The rows are animals or tubes, so their order is not time.
    index.attrs = {"formula": formula.format(a=name_a, b=name_b), TRIAL_ORDER: "interleaved"}
    state_method(f"Each pair of counts was summed up as {name} = {index.attrs['formula']}.")
    return index


def _name_of(counts: ArrayLike, otherwise: str) -> str:
    return name if isinstance(name := getattr(counts, "name", None), str) else otherwise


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
