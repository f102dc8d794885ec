"""Reading sortings for the commands that compare them."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from spikeassay.commands.shared.options import ClockOptions
from spikeassay.core.arrays import Floats, Ints
from spikeassay.core.ecosystem import as_spikes
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import inherit
from spikeassay.core.recording import Recording
from spikeassay.core.spikes import Spikes
from spikeassay.core.wording import listed
from spikeassay.io import read
from spikeassay.io.phy.folder import is_phy
from spikeassay.io.results.folder import read_record


def named_path(source: Path) -> Path:
    """Return the Phy folder if the source is a file that stands for one, and else the source."""
    source = source.expanduser()
    return source.parent if source.is_file() and is_phy(source) else source


def read_sorting(source: Path, clock: ClockOptions, *, waveforms: bool = True) -> Recording:
    """Read any source that has spike times."""
    recording = read(
        source, time_unit=clock.time_unit, sample_rate=clock.sample_rate, waveforms=waveforms
    )
    if recording.spikes is None:
        raise InputError(f"{source} holds no spike times. Give a sorter's output.")
    inherit(recording)
    return recording


def shanks_at(positions: Floats | None, sortings: Sequence[Spikes]) -> Ints | None:
    """Give each position the shank of the nearest channel, in the fullest sorting that has any."""
    known = [
        (spikes.channel_positions, spikes.channel_shanks)
        for spikes in sortings
        if spikes.channel_positions is not None and spikes.channel_shanks is not None
    ]
    if positions is None or not known:
        return None
    own, shanks = max(known, key=lambda each: (each[1].size, each[1].tobytes()))
    nearest: Ints = np.linalg.norm(positions[:, None, :2] - own[:, :2], axis=2).argmin(axis=1)
    return shanks[nearest]


def refuse_inside(out: Path, sources: Sequence[Path]) -> None:
    """Refuse a destination that is, or lies in, one of the sources."""
    for source in sources:
        if out.resolve().is_relative_to(source.resolve()):
            raise InputError(
                f"{source} is an input, and those are never written to. Choose an --out outside it."
            )


def case_sources(folder: Path) -> tuple[list[Path], Path]:
    """List a recording's sortings and its truth. Our own results beside them are passed over."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check the path.")
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    truths = [path for path in entries if path.stem.casefold() == "truth"]
    truths = [path for path in truths if path.is_dir()] or truths
    others = (path for path in entries if path.is_dir() and path not in truths)
    sortings = [path for path in others if read_record(path).get("command") in (None, "demo")]
    if len(truths) != 1 or len(sortings) < 2:
        raise InputError(
            f"{folder} holds {listed(path.name for path in entries) or 'nothing'}. It needs one "
            "truth, and a subfolder for each of two or more sortings."
        )
    return sortings, truths[0]


def read_case(
    folder: str | PathLike[str], clock: ClockOptions = ClockOptions()
) -> tuple[dict[str, Spikes], Spikes]:
    """Read a folder that holds ``truth`` and one subfolder a sorting.

    Returns
    -------
    sortings, truth
        The sortings by their subfolders' names, and the true spikes.
    """
    sortings, truth = case_sources(Path(folder).expanduser())
    spikes = {path.name: as_spikes(read_sorting(path, clock)) for path in sortings}
    return spikes, as_spikes(read_sorting(truth, clock))
