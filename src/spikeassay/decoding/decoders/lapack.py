"""Direct calls of LAPACK, with their status checked."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from spikeassay.core.arrays import Array, Floats
from spikeassay.core.errors import InputError

# SciPy's wrapper of the Cholesky factor holds the GIL and stalls other threads; this one does not.
_INT = ctypes.POINTER(ctypes.c_int)
_dpotrf = ctypes.CFUNCTYPE(None, ctypes.c_char_p, _INT, ctypes.c_void_p, _INT, _INT)(
    get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf")
)


def cholesky(matrix: Floats) -> Floats:
    """Factor in place, from the upper triangle. Only the result's lower triangle is the factor."""
    matrix = np.require(matrix, np.float64, ["C", "W"])
    size, status = ctypes.c_int(len(matrix)), ctypes.c_int()
    _dpotrf(b"L", size, matrix.ctypes.data, size, status)
    _require_success(status.value)
    return matrix.T


def checked(routine: Callable[..., Any], *arrays: Array, **options: object) -> list[Array]:
    """Call a routine of `scipy.linalg.lapack`, and return its results without the status."""
    *results, status = routine(*arrays, **options)
    _require_success(status)
    return list(results)


def _require_success(status: int) -> None:
    if status:
        raise InputError(
            f"The units' covariance cannot be factored (LAPACK's status is {status}). Leave out "
            "units whose responses are huge, or all but constant within each condition."
        )
