"""Responses: a DataArray ``(trial, unit[, time])`` with the trial and unit tables attached."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Array, Floats
from spikeassay.core.errors import InputError
from spikeassay.core.trials import trial_id_column

# Reading spikes needs no xarray, whose import takes a third as long as that of pandas.
if TYPE_CHECKING:
    import xarray as xr

ResponsesLike: TypeAlias = pd.DataFrame | ArrayLike
"""A DataArray, a DataFrame or a plain array."""

CLOCK = "event_time"
"""The trial coordinate that says when each trial happened, in seconds, if that is known."""

BASELINE = "subtracted_baseline"
"""The ``(trial, unit)`` coordinate that holds what was subtracted from each response."""

OVERRUN = "window_overruns"
"""The trial coordinate that says whether the window runs past the trial's end, if it ever does."""

TRIAL_NUMBER = "trial_number"
"""The attribute that names the coordinate with the trials' own numbers, if the source has them."""

TRIAL_ORDER = "trial_order"
"""The attribute by which a reader says that the trials' order and numbers are of its own making.

It is ``"interleaved"`` where a layout such as stimulus x repeat sorts them, and otherwise None.
"""

DIMS = ("trial", "unit", "time")


def make_responses(
    values: Array,
    trials: pd.DataFrame,
    units: pd.DataFrame,
    *,
    clock: Floats | None = None,
    time: Floats | None = None,
    notes: Iterable[str] = (),
) -> xr.DataArray:
    """Label an array with its trial table, its unit table and its bin centres.

    A column that shares its name with a dimension, or with a column of the other table, gets
    its dimension as a prefix: ``trial_time``, ``unit_area``. A ``trial`` column of distinct
    values becomes the trial ids; otherwise those are the table's index.
    """
    import xarray as xr

    attrs: dict[str, object] = {"notes": tuple(notes)}
    numbers = trial_id_column(trials)
    if TRIAL_ORDER in trials.attrs:
        attrs[TRIAL_ORDER] = trials.attrs[TRIAL_ORDER]
    elif numbers and trials[numbers].dtype.kind in "iuf" and trials[numbers].is_unique:
        attrs[TRIAL_NUMBER] = numbers
    if "trial" in trials and trials["trial"].is_unique:
        trials = trials.set_index("trial")
    coords: dict[str, Any] = {"trial": trials.index.to_numpy(), "unit": units.index.to_numpy()}
    for dim, table in (("trial", trials), ("unit", units)):
        for name, column in table.items():
            taken = name in coords or name in (*DIMS, CLOCK)
            coords[f"{dim}_{name}" if taken else str(name)] = (dim, column.to_numpy())
    if clock is not None:
        coords[CLOCK] = ("trial", clock)
    if time is not None:
        coords["time"] = time
    return xr.DataArray(values, coords, DIMS[: values.ndim], attrs=attrs)


def as_responses(responses: ResponsesLike) -> xr.DataArray:
    """Bring a DataArray, DataFrame or plain array to float ``(trial, unit[, time])``."""
    import xarray as xr

    if isinstance(responses, xr.DataArray):
        dims = DIMS[: max(responses.ndim, 2)]
        if set(responses.dims) != set(dims):
            raise InputError(
                f"The responses have dimensions {responses.dims}. Name them trial, unit and, "
                "if they are binned, time."
            )
        ordered = responses if responses.dims == dims else responses.transpose(*dims)
        values = _as_floats(ordered.to_numpy())
        return ordered if values is ordered.data else ordered.copy(deep=False, data=values)
    values = _as_floats(responses)
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim not in (2, 3):
        raise InputError(f"The responses have shape {values.shape}. Give trials x units (x time).")
    if isinstance(responses, pd.DataFrame):
        axes = responses.axes
    else:
        axes = [pd.RangeIndex(n) for n in values.shape[:2]]
    return make_responses(values, pd.DataFrame(index=axes[0]), pd.DataFrame(index=axes[1]))


def table_along(responses: xr.DataArray, dim: str) -> pd.DataFrame:
    """Return the coordinates that ride along ``trial`` or ``unit`` as a table."""
    columns = {
        str(name): coord.to_numpy()
        for name, coord in responses.coords.variables.items()
        if coord.dims == (dim,) and name != dim
    }
    return pd.DataFrame(columns, index=pd.Index(responses.get_index(dim).to_numpy(), name=dim))


def _as_floats(responses: ResponsesLike) -> Array:
    try:
        if isinstance(responses, np.ma.MaskedArray):
            responses = np.ma.filled(responses.astype(np.float64), np.nan)
        elif isinstance(responses, pd.DataFrame):
            responses = responses.to_numpy(np.float64, na_value=np.nan)
        values = np.asarray(responses)
        return values if values.dtype in (np.float32, np.float64) else values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The responses are not all numbers ({error}). Give numbers only, and the labels apart."
        ) from error
