"""The raw recording behind a sorting, used only once it is seen to hold the spikes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from spikeassay.consensus.metrics.waveforms import holds_spikes
from spikeassay.core.ecosystem import SpikesLike, as_spikes
from spikeassay.core.errors import InputError
from spikeassay.core.logbook import note
from spikeassay.core.spikes import Spikes
from spikeassay.core.traces import Traces
from spikeassay.io.phy.folder import is_phy
from spikeassay.io.phy.raw import named_raw
from spikeassay.io.raw_files import RawBinary, is_compressed
from spikeassay.io.spikeinterface.folder import describe, find_result, is_spikeinterface
from spikeassay.io.spikeinterface.store import Store

_OVERRUN = 1.0  # seconds; some sorters place their last spikes a little beyond the end


def find_traces(source: str | PathLike[str], sorting: SpikesLike) -> Traces | None:
    """Open the raw recording that a sorter's folder names, if it holds the sorting's spikes.

    Parameters
    ----------
    source
        What was given to `read`. Only sorters' folders name a raw recording.
    sorting
        What was read from it.

    Returns
    -------
    Traces or None
        With the sorted channels, ready for `consensus.quality` and `consensus.with_waveforms`.
        None if there is no such file, or it was set aside as in `choose_raw`.

    Examples
    --------
    >>> sa.io.write_phy(sa.simulate.neurons(3, 10, rng=0), "sorting")
    >>> sa.io.find_traces("sorting", sa.read("sorting")) is None
    True
    """
    raw = choose_raw([source], [sorting])
    return None if raw is None else raw.traces()


def choose_raw(
    sources: Sequence[str | PathLike[str]], sortings: Sequence[SpikesLike]
) -> RawBinary | None:
    """Choose the least processed raw file that sortings of one recording name.

    A file is set aside, with a note, if it cannot be read, ends before the spikes do, or fails
    `consensus.holds_spikes`.

    Parameters
    ----------
    sources
        What was given to `read`, for each sorting.
    sortings
        What was read from each.

    Returns
    -------
    RawBinary or None
        For `write_phy`; its ``traces()`` opens it. None if no file is left.

    Examples
    --------
    >>> sa.io.write_phy(sa.simulate.neurons(3, 10, rng=0), "sorting")
    >>> sa.io.choose_raw(["sorting"], [sa.read("sorting")]) is None
    True
    """
    named: list[tuple[RawBinary, Spikes]] = []
    for source, sorting in zip(sources, sortings, strict=True):
        for find in _descriptions(Path(source).expanduser()):
            with _setting_aside():
                if raw := find():
                    named.append((raw, as_spikes(sorting)))
    named.sort(key=lambda each: (each[0].hp_filtered, -each[0].channel_map.size, each[0].paths))
    for raw, spikes in named:
        with _setting_aside():
            _require_spikes(raw, spikes)
            kind = ", which is compressed" if is_compressed(raw.paths[0]) else ""
            note(f"Templates, amplitudes and noise are from {_name(raw)}{kind}.")
            return raw
    return None


def _descriptions(source: Path) -> Iterator[Callable[[], RawBinary | None]]:
    """List the ways to a raw file. A run of Kilosort through SpikeInterface has both."""
    result = find_result(source) if is_spikeinterface(source) else source
    if result is not None and is_phy(result):
        yield partial(named_raw, result if result.is_dir() else result.parent)
    if is_phy(source) or is_spikeinterface(source):
        yield lambda: describe(source, Store()).raw()


@contextmanager
def _setting_aside() -> Iterator[None]:
    """A sorting is of use without its raw file, so a fault in that ends in a note."""
    try:
        yield
    except InputError as error:
        note(f"Set a raw file aside: {error}")


def _require_spikes(raw: RawBinary, spikes: Spikes) -> None:
    last = spikes.times.max(initial=spikes.t_start) - spikes.t_start
    if spikes.sample_rate and last > raw.n_samples / spikes.sample_rate + _OVERRUN:
        raise InputError(f"{_name(raw)} ends before the spikes do, and was not used.")
    if not holds_spikes(replace(spikes, channel_positions=None), raw.traces()):
        raise InputError(
            f"{_name(raw)}, read as {raw.n_channels} channels of {raw.dtype}, shows no spikes at "
            "the sorting's times. Check that it is the file that was sorted, and those numbers."
        )


def _name(raw: RawBinary) -> str:
    return " + ".join(path.name for path in raw.paths)
