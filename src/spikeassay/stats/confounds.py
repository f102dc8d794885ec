"""The other trial columns that go with the label."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Ints
from spikeassay.core.logbook import note
from spikeassay.core.wording import listed
from spikeassay.stats.association import association, crossed, is_continuous, quantile_groups
from spikeassay.stats.design import Design
from spikeassay.stats.levels import SIGNIFICANCE_LEVEL

_LEVEL = 0.01  # for one column; in a wide table the usual level is shared among them all
_INSEPARABLE = 0.95  # a column that fixes so much of the label leaves too few trials to compare
_CLOCK = 0.95  # the correlation with the order of trials above which a column is a time


@dataclass(frozen=True)
class Confound:
    """A trial column that goes with the label.

    Attributes
    ----------
    column
        Its name.
    share
        The share of the label's variance that it explains beyond chance, from 0 to 1.
    p_value
        Against no association.
    separable
        False if it only recodes the label, or nearly, so that holding it fixed would say nothing.
    """

    column: str
    share: float
    p_value: float
    separable: bool


def find_confounds(
    design: Design, columns: Mapping[str, Array], label: str
) -> tuple[Confound, ...]:
    """List the columns that go with the label within the design's strata, the strongest first.

    They are named and never held fixed unasked: a table cannot tell a confound from a consequence.
    """
    strata = np.zeros_like(design.codes) if design.strata is None else design.strata
    groupings = {name: g for name, c in columns.items() if (g := _groups(c)) is not None}
    found = []
    for name, groups in groupings.items():
        link = association(design.codes, groups, strata)
        if link.p_value <= min(_LEVEL, SIGNIFICANCE_LEVEL / len(groupings)):
            follows = crossed(design.codes, groups).max() < design.n_conditions
            separable = link.share <= _INSEPARABLE and not follows
            found.append(Confound(name, link.share, link.p_value, separable))
    found.sort(key=lambda confound: -confound.share)
    if names := [confound.column for confound in found if confound.separable]:
        note(
            f'"{label}" goes with {listed(names)}, so a response that differs with it may code '
            f"that instead. To hold it fixed, give {argument('control', names[0])}."
        )
    return tuple(found)


def _groups(values: Array) -> Ints | None:
    """Group trials by a column's values, or by its fifths; None for a clock or a constant."""
    if values.dtype.kind == "O":  # numbers, words, or cells that cannot be hashed, such as lists
        cells = pd.Series(values).infer_objects()
        values = (cells.map(str) if cells.dtype.kind == "O" else cells).to_numpy()
    if not is_continuous(values):
        groups: Ints = pd.factorize(values, use_na_sentinel=False)[0]
        return groups if 0 < groups.max() < values.size / 2 else None
    known = np.flatnonzero(np.isfinite(values))
    if (np.diff(values[known]) > 0).all() or abs(np.corrcoef(known, values[known])[0, 1]) > _CLOCK:
        return None
    return quantile_groups(np.where(np.isfinite(values), values, np.nan), 5)
