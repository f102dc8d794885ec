"""Windows, baselines and wider bins for sources that hold binned counts, not spike times."""

import numpy as np
import xarray as xr

from spikeassay.core.errors import InputError
from spikeassay.core.responses import BASELINE
from spikeassay.core.windows import Window, checked_window
from spikeassay.workflow.options import ResponseOptions


def with_bin_times(name: str, counts: xr.DataArray, options: ResponseOptions) -> xr.DataArray:
    """Give the bins times from ``--bin`` and ``--window``, if the source gave them none."""
    if "time" in counts.coords:
        return counts
    n_bins, width = counts.sizes["time"], options.bin or 0.0
    start, stop = options.window or (0.0, n_bins * width)
    if not 0 < width < np.inf or abs((stop - start) / width - n_bins) > 1e-6:
        raise InputError(
            f"{name} has {n_bins:,} time bins but does not say when they are. Give --time-axis "
            "START WIDTH in seconds, or the bins' width as --bin with a --window that they fill."
        )
    note = f"Took the {n_bins:,} stored bins to be {width:g} s wide, starting at {start:g} s."
    centres = np.round(start + (np.arange(n_bins) + 0.5) * width, 12)
    return counts.assign_coords(time=centres).assign_attrs(notes=(*counts.attrs["notes"], note))


def summed(counts: xr.DataArray, options: ResponseOptions) -> xr.DataArray:
    """Each trial's response over the window."""
    inside = _within(counts, options.window, "window")
    return _pooled(counts, inside, inside.sizes["time"], options).isel(time=0, drop=True)


def rebinned(counts: xr.DataArray, options: ResponseOptions, most_bins: int) -> xr.DataArray:
    """The window in bins of ``--bin``, or in at most `most_bins`, each of whole stored bins."""
    inside, width = _within(counts, options.window, "window"), _width(counts)
    n_bins = inside.sizes["time"]
    ratio = -(-n_bins // most_bins) if options.bin is None else options.bin / width
    if not 1 - 1e-4 < ratio < n_bins + 1e-4 or abs(ratio - round(ratio)) > 1e-4:
        raise InputError(
            f"The stored bins are {width:g} s wide, so bins of {options.bin:g} s cannot be made. "
            "Give a multiple of that width, within the window."
        )
    pooled = _pooled(counts, inside, round(ratio), options)
    if n_bins % round(ratio):
        note = f"Bins end at {pooled.attrs['window'][1]:g} s, after the last whole one."
        pooled.attrs["notes"] = (*pooled.attrs["notes"], note)
    return pooled


def _width(counts: xr.DataArray) -> float:
    centres = counts["time"].to_numpy()
    return float(np.ptp(centres) / (centres.size - 1))


def _within(counts: xr.DataArray, window: Window | None, what: str) -> xr.DataArray:
    if window is None:
        return counts
    start, stop = checked_window(window, what)
    width, n_bins = _width(counts), counts.sizes["time"]
    opening = float(counts["time"][0]) - width / 2
    edges = (np.array([start, stop]) - opening) / width
    first, last = edges.round()
    if np.abs(edges - edges.round()).max() > 1e-3 or not 0 <= first < last <= n_bins:
        raise InputError(
            f"The {what} runs from {start:g} to {stop:g} s, but the stored bins run from "
            f"{round(opening, 9):g} to {opening + n_bins * width:g} s in steps of {width:g} s. "
            "Start and stop it on their edges."
        )
    return counts.isel(time=slice(int(first), int(last)))


def _pooled(
    counts: xr.DataArray, inside: xr.DataArray, size: int, options: ResponseOptions
) -> xr.DataArray:
    """Add up runs of `size` bins, less the baseline. A sum with a missing bin is missing."""
    n_bins, width = inside.sizes["time"] // size, _width(counts)
    values = inside.to_numpy()[..., : n_bins * size].reshape(*inside.shape[:2], n_bins, size)
    start = float(inside["time"][0]) - width / 2
    pooled = inside.isel(time=slice(n_bins)).copy(data=values.sum(axis=3))
    pooled.coords["time"] = np.round(start + (np.arange(n_bins) + 0.5) * size * width, 12)
    if options.baseline is not None:
        subtracted = _within(counts, options.baseline, "baseline").to_numpy().mean(axis=2) * size
        pooled = pooled.copy(data=pooled.to_numpy() - subtracted[..., None])
        pooled.coords[BASELINE] = (("trial", "unit"), subtracted)
    return pooled.assign_attrs(window=(round(start, 9), round(start + n_bins * size * width, 9)))
