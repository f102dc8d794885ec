"""Other packages' objects are known by class name, so none of those packages is required."""

from datetime import timedelta
from typing import Any

import numpy as np

from spikeassay.core.arrays import Floats
from spikeassay.core.errors import InputError

_PLAIN_NUMBERS = {float, int, np.float64, np.int64}


def is_a(thing: object, package: str, *names: str) -> bool:
    """Whether this is an instance of one of a package's classes."""
    return any(
        kind.__name__ in names and kind.__module__.partition(".")[0] == package
        for kind in type(thing).__mro__
    )


def is_time_series(thing: object) -> bool:
    """Whether this is a pynapple object whose times are apart from any values that it has."""
    return is_a(thing, "pynapple", "Ts", "Tsd", "TsdFrame", "TsdTensor")


def in_seconds(times: Any, what: str) -> Floats:
    """Convert times of any shape to seconds, by the unit that they carry, if any.

    NumPy alone would drop a quantity's unit, and take a time series' values for its times.
    """
    if is_time_series(times):
        return np.asarray(times.t, np.float64)
    if isinstance(times, timedelta):
        return np.asarray(times.total_seconds())
    try:
        if is_a(times, "quantities", "Quantity"):
            # Dividing by 1,000 is exact where multiplying by 0.001 is not.
            per_second = 1 / float(times.units.rescale("s"))
            return np.asarray(np.asarray(times.magnitude, np.float64) / per_second)
        if is_a(times, "pint", "Quantity"):
            return np.asarray(times.m_as("s"), np.float64)
        is_list = isinstance(times, list | tuple) or getattr(times, "dtype", None) == np.object_
        if is_list and np.iterable(times) and not set(map(type, times)) <= _PLAIN_NUMBERS:
            return np.array([in_seconds(each, what) for each in times], np.float64)
        array = np.asarray(times)
        if array.dtype.kind == "m":
            return np.asarray(array / np.timedelta64(1, "s"))
        if array.dtype.kind != "M":
            return np.asarray(array, np.float64)
        cause = "they are dates"
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        cause = str(error).rstrip(".")
    raise InputError(
        f"Cannot take the {what} as seconds ({cause}). Give numbers of seconds, or quantities of "
        "time."
    )
