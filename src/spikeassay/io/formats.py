"""The formats that `read` knows. A new format is a module, and a line in `FORMATS`."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from spikeassay.core.errors import InputError
from spikeassay.core.recording import Recording
from spikeassay.core.wording import listed
from spikeassay.io.hints import Hints

Reader = Callable[[Path, Hints], Recording]


@dataclass(frozen=True)
class Format:
    """A kind of source.

    Attributes
    ----------
    module
        Where its functions are, below ``spikeassay.io``.
    reader
        The name of its `Reader`.
    recogniser
        The name of a function that says whether a path holds this format; None if `could_be`
        settles that.
    could_be
        A first test of the path. The module is imported only for paths that pass it.
    """

    module: str
    reader: str
    recogniser: str | None = None
    could_be: Callable[[Path], bool] = Path.exists


def has_variables(path: Path) -> bool:
    """Whether the path is a Matlab or NumPy file, and does not stand for a Phy folder."""
    is_named = path.suffix.lower() in (".mat", ".npy", ".npz") and path.name != "spike_times.npy"
    return is_named and path.is_file()


# The first that fits is taken: a Matlab file may be HDF5, as NWB is, and any file may be a table.
FORMATS = (
    Format("arrays.variables", "read_variables", could_be=has_variables),
    Format("phy.folder", "read_phy", "is_phy"),
    Format("nwb.file", "read_nwb", "is_nwb"),
    Format("alf", "read_alf", "is_alf", could_be=Path.is_dir),
    Format("neo", "read_neo", "is_neo"),
    Format("neuroscope", "read_neuroscope", "is_neuroscope"),
    Format("rolls", "read_rolls", "is_rolls", could_be=Path.is_file),
    Format("tables.recording", "read_recording", could_be=lambda path: not path.is_dir()),
)


def find_reader(path: Path) -> Reader:
    """Return the reader of the first format that the path holds."""
    for each in FORMATS:
        if each.could_be(path):
            module = import_module(f"{__package__}.{each.module}")
            if each.recogniser is None or getattr(module, each.recogniser)(path):
                reader: Reader = getattr(module, each.reader)
                return reader
    inner = sorted(
        found.parent for depth in ("*", "*/*") for found in path.glob(f"{depth}/spike_times.npy")
    )
    remedy = f"Give {listed(inner, 4)}." if inner else "Give a sorter's output folder, or a file."
    raise InputError(
        f"{path} has no spike_times.npy, so it is not a Phy folder, and no ALF files. {remedy}"
    )
