"""ON and OFF cells that watch a series of intensities, and a cell with a nonlinear code."""

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.arrays import Seed
from spikeassay.core.responses import make_responses

_STEP_SD = 0.4  # of the log ratio of one intensity to the last
_SPONTANEOUS, _MOST_EVOKED = 0.5, 8  # spikes a trial
_SLOWEST, _MOST_ADVANCE, _WIDTH = 0.55, 0.35, 0.15  # seconds: a response's peak, and its SD
_QUIET, _BUSY = 0.1, 0.7  # the chance of a spike in a bin


def on_off_cells(n_trials: int = 1000, n_bins: int = 10, *, rng: Seed = 0) -> xr.DataArray:
    """Simulate units ``on`` and ``off`` for one second after each image, as binned counts.

    The trial column ``intensity`` changes from image to image by a log ratio of SD 0.4. A larger
    step of a cell's own sign gives more spikes, and sooner.

    Parameters
    ----------
    n_trials, n_bins
        The number of trials, and of bins in each.
    rng
        A seed or a generator.

    Returns
    -------
    xarray.DataArray
        ``(trial, unit, time)`` spike counts, as from `spikeassay.align`.

    Examples
    --------
    >>> sa.simulate.on_off_cells(n_trials=200).shape
    (200, 2, 10)
    """
    rng = np.random.default_rng(rng)
    level = rng.normal(0, _STEP_SD / np.sqrt(2), n_trials + 1)
    drive = np.maximum(np.diff(level)[:, None] * [1, -1], 0)[..., None]
    time = (np.arange(n_bins) + 0.5) / n_bins
    lag = time - _SLOWEST + _MOST_ADVANCE * np.tanh(2 * drive)
    bump = np.exp(-0.5 * (lag / _WIDTH) ** 2) / (_WIDTH * np.sqrt(2 * np.pi))
    rate = _SPONTANEOUS + _MOST_EVOKED * np.tanh(1.5 * drive) * bump
    counts = rng.poisson(rate / n_bins).astype(np.float32)
    trials = pd.DataFrame({"intensity": 100 * np.exp(level[1:])})
    return make_responses(counts, trials, pd.DataFrame(index=["on", "off"]), time=time)


def xor_cell(n_trials: int = 1000, n_bins: int = 10, *, rng: Seed = 0) -> xr.DataArray:
    """Simulate a unit ``xor`` whose two half-words are each quiet or busy.

    The trial column ``differ`` says whether they differ, which no linear decoder can tell well.

    Parameters
    ----------
    n_trials, n_bins
        The number of trials, and of bins in each.
    rng
        A seed or a generator.

    Returns
    -------
    xarray.DataArray
        ``(trial, unit, time)`` spike counts, as from `spikeassay.align`.

    Examples
    --------
    >>> cell = sa.simulate.xor_cell(n_trials=200, n_bins=4)
    >>> cell.shape, cell["differ"].dtype
    ((200, 1, 4), dtype('bool'))
    """
    rng = np.random.default_rng(rng)
    busy = rng.random((n_trials, 2)) < 0.5
    chance = np.where(busy, _BUSY, _QUIET)[:, np.arange(n_bins) * 2 // n_bins]
    counts = (rng.random(chance.shape) < chance).astype(np.float32)[:, None]
    trials = pd.DataFrame({"differ": busy[:, 0] != busy[:, 1]})
    time = (np.arange(n_bins) + 0.5) / n_bins
    return make_responses(counts, trials, pd.DataFrame(index=["xor"]), time=time)
