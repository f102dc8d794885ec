"""The one way to compile a loop."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, overload

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile with numba on first use: free of the GIL, and cached where that is possible.

    Use it as ``@kernel``, or with further options of ``njit`` as ``@kernel(inline="always")``.
    """
    if function is None:
        return partial(kernel, **options)
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # nowhere to write a cache, as in a read-only container
        return njit(nogil=True, **options)(function)
