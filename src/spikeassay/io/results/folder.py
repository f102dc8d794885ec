"""What a results folder holds: the record of its run, and tables."""

import json
import platform
import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from spikeassay.io.results.fingerprints import fingerprints

FORMAT = 1
RECORD = "run.json"

_PACKAGES = ("spikeassay", "numpy", "scipy", "pandas", "xarray", "numba")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_record(folder: Path, record: Mapping[str, Any]) -> None:
    """Write ``run.json``: the record, the format number, versions, and the other files' hashes."""
    run = {
        "format": FORMAT,
        "inputs": [],
        **record,
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        "outputs": fingerprints(folder),
    }
    text = json.dumps(run, indent=2, ensure_ascii=False, default=str)
    (folder / RECORD).write_text(text + "\n", encoding="utf-8", errors="backslashreplace")


def read_record(folder: Path) -> dict[str, Any]:
    """Return a folder's ``run.json``, or an empty record if it has none of ours."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and {"format", "outputs"} <= record.keys() else {}


def text_columns(table: pd.DataFrame) -> list[str]:
    """Name the columns that hold text, which pandas 2 keeps as objects."""
    kinds = {name: pd.api.types.infer_dtype(column) for name, column in table.items()}
    return [str(name) for name, kind in kinds.items() if kind == "string"]


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which a spreadsheet takes no text for a formula."""
    safe = table.rename(columns=as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype(object).map(as_text)
    text = safe.to_csv(index=False, float_format="%.12g", lineterminator="\n")
    # Without a byte-order mark Excel misreads anything beyond ASCII.
    path.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")


def as_text(value: Any) -> Any:
    """Quote text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def as_written(value: Any) -> Any:
    """Take off the quote that kept a text from being a formula."""
    return value.removeprefix("'") if isinstance(value, str) and _FORMULA.match(value) else value
