"""What the binary formats share: named arrays that load on demand, and one answer to damage."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spikeassay.core.arrays import Array
from spikeassay.core.errors import InputError

Kind = Literal["numbers", "text", "cells", "object"]

_LONGEST_CAUSE = 160  # characters; some libraries quote the damaged bytes at length


@dataclass(frozen=True)
class Variable:
    """An array in a file. Cells load as an array of arrays; an object cannot be loaded."""

    shape: tuple[int, ...]
    kind: Kind
    load: Callable[[], Array]

    @property
    def lengths(self) -> tuple[int, ...]:
        """The shape without axes of length one."""
        return tuple(n for n in self.shape if n != 1)


Variables = dict[str, Variable]


def kind_of(dtype: np.dtype) -> Kind:
    """Classify an array that is not a cell array."""
    return "numbers" if dtype.kind in "biuf" else "text" if dtype.kind in "US" else "object"


def widened(values: Array) -> Array:
    """Give numbers the native 64-bit type of their kind, as pandas needs."""
    return values.astype({"f": np.float64, "b": np.bool_}.get(values.dtype.kind, np.int64))


def narrowed(values: Array) -> Array:
    """Keep responses in single precision, which halves their memory, if that changes none."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32, order="C")
    exact = np.array_equal(single, values, equal_nan=True)
    return single if exact else np.ascontiguousarray(values, np.float64)


@contextmanager
def refusing_damage(place: object, kind: str) -> Iterator[None]:
    """Turn a library's failure on a file into one message, which says what `kind` was expected."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file fails in any of a dozen ways
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE].rstrip(".") or type(error).__name__
        raise InputError(
            f"{place} is not a readable {kind} ({cause}). Copy or save it again."
        ) from error
