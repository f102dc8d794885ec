"""LAPACK's Cholesky factor, free of the GIL. SciPy's wrapper holds it and stalls other threads."""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

from spikeassay.core.arrays import Floats

_INT = ctypes.POINTER(ctypes.c_int)
_dpotrf = ctypes.CFUNCTYPE(None, ctypes.c_char_p, _INT, ctypes.c_void_p, _INT, _INT)(
    get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf")
)


def cholesky(matrix: Floats) -> Floats:
    """Factor in place, from the upper triangle. Only the result's lower triangle is the factor."""
    matrix = np.require(matrix, np.float64, ["C", "W"])
    size = ctypes.c_int(len(matrix))
    _dpotrf(b"L", size, matrix.ctypes.data, size, ctypes.c_int())
    return matrix.T
