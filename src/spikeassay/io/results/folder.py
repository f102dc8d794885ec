"""Results folders, which appear whole or not at all and never cost the user a file."""

import hashlib
import json
import platform
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from spikeassay.core.arguments import argument
from spikeassay.core.errors import InputError

FORMAT = 1
RECORD = "run.json"
SCRATCH = ".spikeassay-"

_PACKAGES = ("spikeassay", "numpy", "scipy", "pandas", "xarray", "numba")
_HASHED_WHOLE = 2**30  # bytes; an NWB file with raw data can be a hundred times that
_N_PIECES, _PIECE_BYTES = 256, 2**20  # what is hashed of a larger file
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def check_destination(out: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a destination that could not or should not be written."""
    remedy = f"Choose another {argument('out')}"
    if not (existing := nearest_existing(out)).is_dir():
        raise InputError(f"{existing} is a file, so {out} cannot be a folder. {remedy}.")
    if any(out.resolve() == path.resolve() for path in inputs):
        raise InputError(f"{out} is an input, and those are never written to. {remedy}.")
    if out.exists() and any(out.iterdir()) and not overwrite:
        raise InputError(
            f"{out} is not empty. {remedy}, or give {argument('overwrite', True)} to replace the "
            "results in it; other files are kept."
        )


def nearest_existing(path: Path) -> Path:
    """Return the path or, if it is yet to be made, the nearest one above it that exists."""
    return next(each for each in (path, *path.absolute().parents) if each.exists())


@contextmanager
def results_folder(
    out: Path, record: Mapping[str, Any], *, inputs: Iterable[Path] = (), whole: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield a scratch folder to fill, and make it `out` if the block succeeds.

    `record` goes into ``run.json``, beside the format number, versions and hashes. `whole` has
    the patterns of files that only make sense together: if a person wrote or edited one of those
    in `out`, all are set aside.
    """
    sources = list(dict.fromkeys(path.resolve() for path in inputs))
    out = out.resolve()
    # Staging on the destination's own file system makes each rename atomic.
    home = nearest_existing(out)
    with TemporaryDirectory(prefix=SCRATCH, dir=home) as scratch:
        staged = Path(scratch, "results")
        staged.mkdir()
        yield staged
        run = {
            "format": FORMAT,
            **record,
            "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
            "inputs": [
                {"path": str(path), "modified_ns": path.stat().st_mtime_ns, **fingerprint(path)}
                for path in sources
            ],
            "outputs": {path.name: fingerprint(path) for path in sorted(staged.iterdir())},
        }
        text = json.dumps(run, indent=2, ensure_ascii=False, default=str)
        (staged / RECORD).write_text(text + "\n", encoding="utf-8")
        if home == out:
            _replace_contents(staged, out, sources, whole)
        else:
            out.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(out)


def read_record(folder: Path) -> dict[str, Any]:
    """Return a folder's ``run.json``, or an empty record if it has none of ours."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and {"format", "outputs"} <= record.keys() else {}


def _replace_contents(staged: Path, out: Path, inputs: list[Path], whole: Iterable[str]) -> None:
    """Swap our earlier files for the new ones, setting aside any that a person wrote or edited."""
    earlier = read_record(out)
    ours = earlier.get("outputs", {})
    new = sorted((path.name for path in staged.iterdir()), key=RECORD.__eq__)
    bound = {path for pattern in whole for path in out.glob(pattern)}
    in_the_way = [path for path in out.iterdir() if path.name in (*ours, *new) or path in bound]
    if used := next((path for path in in_the_way if path.resolve() in inputs), None):
        raise InputError(
            f"{used} is an input that the results would replace. Choose another {argument('out')}."
        )
    aside = next(path for n in count(1) if not (path := out / f"kept-{n}").exists())
    untouched = {p for p in in_the_way if p.is_file() and fingerprint(p) == ours.get(p.name)}
    if not bound <= untouched:
        untouched -= bound
    # The record goes first and comes back last: without it the folder counts as unfinished.
    if earlier:
        (out / RECORD).unlink()
    for path in in_the_way:
        if path in untouched:
            path.unlink()
        elif path.exists():
            aside.mkdir(exist_ok=True)
            path.rename(aside / path.name)
    for name in new:
        (staged / name).replace(out / name)


def fingerprint(path: Path) -> dict[str, int | str]:
    """A file's size and SHA-256; above 1 GiB, the hash of 256 evenly spaced MiB."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if size <= _HASHED_WHOLE:
            return {"bytes": size, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
        digest = hashlib.sha256()
        for piece in range(_N_PIECES):
            file.seek((size - _PIECE_BYTES) * piece // (_N_PIECES - 1))
            digest.update(file.read(_PIECE_BYTES))
    return {"bytes": size, "sha256_sampled": digest.hexdigest()}


def unchanged(recorded: Mapping[str, Any]) -> bool:
    """Whether an input is as ``run.json`` has it. It is hashed only if its time stamp moved."""
    path = Path(recorded["path"])
    if not path.is_file() or path.stat().st_size != recorded["bytes"]:
        return False
    return (
        path.stat().st_mtime_ns == recorded["modified_ns"]
        or fingerprint(path).items() <= recorded.items()
    )


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which a spreadsheet takes no text for a formula."""
    safe = table.rename(columns=as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype(object).map(as_text)
    text = safe.to_csv(index=False, float_format="%.12g", lineterminator="\n")
    # Without a byte-order mark Excel misreads anything beyond ASCII.
    path.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig")


def as_text(value: Any) -> Any:
    """Quote text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def as_written(value: Any) -> Any:
    """Take off the quote that kept a text from being a formula."""
    return value.removeprefix("'") if isinstance(value, str) and _FORMULA.match(value) else value
