"""The variables of a Matlab file, of version 5 to 7.3."""

import warnings
from pathlib import Path
from typing import Any

from spikeassay.core.errors import InputError


def is_mat(path: Path) -> bool:
    """Whether `path` is named as a Matlab file."""
    return path.is_file() and path.suffix.lower() == ".mat"


def load_variables(path: Path, names: list[str] | None = None) -> dict[str, Any]:
    """Load those of `names` that the file has, or everything.

    Structs become dicts and cell arrays lists. Arrays have Matlab's order of axes, less those of
    length one, and whole numbers may come in a narrow integer type.
    """
    from pymatreader import read_mat

    try:
        with warnings.catch_warnings(action="ignore"):  # about objects, which no caller uses
            variables = read_mat(path, variable_names=names)
    except MemoryError:
        raise
    except Exception as error:  # a damaged file fails in any of a dozen ways
        raise InputError(
            f"{path} cannot be read as a Matlab file ({error}). Save it again with -v7 or -v7.3."
        ) from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}
