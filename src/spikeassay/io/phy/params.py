"""Phy's ``params.py``, parsed and never run."""

import ast
import os
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from spikeassay.core.errors import InputError
from spikeassay.core.logbook import logged, note
from spikeassay.core.wording import listed
from spikeassay.io.encoding import read_lines
from spikeassay.io.raw_files import layout

_ASSIGNMENT = re.compile(r"\s*(\w+)\s*=\s*(.*)")
_NON_ASCII_ESCAPE = re.compile(r"\\(x[89a-f][0-9a-f]|u[0-9a-f]{4}|U000[0-9a-f]{5})")


@dataclass(frozen=True)
class PhyParams:
    """What ``params.py`` says; None for what it leaves out.

    Attributes
    ----------
    sample_rate
        In Hz.
    dat_path
        The raw files, as written; relative paths start from the folder.
    n_channels_dat, dtype, offset
        The raw files' channels, sample type and header bytes.
    hp_filtered
        Whether the raw files are already high-pass filtered.
    notes
        Which lines were ignored.
    """

    sample_rate: float | None = None
    dat_path: tuple[str, ...] = ()
    n_channels_dat: int | None = None
    dtype: str | None = None
    offset: int = 0
    hp_filtered: bool = False
    notes: tuple[str, ...] = ()

    def raw_files(self, folder: Path) -> tuple[Path, ...]:
        """Find the raw files where they are said to be, or else in or beside `folder`."""
        folder = folder.resolve()
        names = [PureWindowsPath(path).name for path in self.dat_path]
        places = [(folder, self.dat_path), (folder, names), (folder.parent, names)]
        # Labs compress a recording once it is sorted, and delete the original.
        places += [(home, [re.sub(r"\.(bin|dat)$", ".cbin", p) for p in at]) for home, at in places]
        for home, paths in places:
            # Unlike Path.is_file, this takes a path that we may not look at as absent.
            if all(os.path.isfile(home / path) for path in paths):  # noqa: PTH113
                return tuple((home / path).resolve() for path in paths)
        return ()

    def n_samples(self, folder: Path) -> int | None:
        """Return the length of the recording, if its raw files can be found."""
        with suppress(InputError):
            if paths := self.raw_files(folder):
                return layout(paths, self.n_channels_dat, self.dtype, self.offset)[0]
        return None


@logged
def read_params(folder: str | PathLike[str]) -> PhyParams:
    r"""Parse the ``name = literal`` lines of a Phy folder's ``params.py``, if it has one.

    Parameters
    ----------
    folder
        The Phy folder.

    Returns
    -------
    PhyParams
        Its `notes` name the lines that were ignored, since the file is never run.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("params.py").write_text("dat_path = 'raw.bin'\nsample_rate = 30000.")
    >>> params = sa.io.read_params(".")
    >>> params.sample_rate, params.dat_path
    (30000.0, ('raw.bin',))
    """
    path = Path(folder) / "params.py"
    if not path.is_file():
        return PhyParams()
    values = _assignments(read_lines(path))
    raw = values.get("dat_path") or []
    return PhyParams(
        sample_rate=_number(values.get("sample_rate")),
        dat_path=tuple(map(str, raw if isinstance(raw, list | tuple) else [raw])),
        n_channels_dat=int(_number(values.get("n_channels_dat")) or 0) or None,
        dtype=str(values["dtype"]) if "dtype" in values else None,
        offset=int(_number(values.get("offset")) or 0),
        hp_filtered=bool(values.get("hp_filtered")),
    )


def _number(value: Any) -> float | None:
    try:
        return float(value) if np.isfinite(float(value)) else None
    except (TypeError, ValueError):
        return None


def _assignments(source: list[str]) -> dict[str, Any]:
    """Return the values by lower-case name, and note the lines that set none."""
    values, ignored = {}, []
    lines = enumerate(source, 1)
    for number, line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        match = _ASSIGNMENT.fullmatch(line)
        name, value = match.groups() if match else ("", "")
        if value.startswith("["):
            while "]" not in value:
                value += "\n" + next(lines, (0, "]"))[1]
        try:
            values[name.lower()] = _literal(value)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            ignored.append(number)
    if ignored:
        note(f"Ignored lines of params.py that set no name to a plain value: {listed(ignored)}.")
    return values


def _literal(value: str) -> Any:
    # Sorters write Windows paths with single backslashes, which are not meant as escapes.
    # In a path with forward slashes, those of letters beyond ASCII are.
    unexplained = _NON_ASCII_ESCAPE.sub("", value) if "/" in value else value
    if "\\" in unexplained and not re.search(r"\br['\"]", value, re.IGNORECASE):
        value = re.sub(r"\\\\?", r"\\\\", value)
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(value)
