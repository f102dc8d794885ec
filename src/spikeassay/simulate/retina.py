"""ON and OFF cells that watch a series of intensities, and a cell with a nonlinear code."""

import numpy as np
import pandas as pd
import xarray as xr

from spikeassay.core.arrays import Seed
from spikeassay.core.responses import make_responses


def on_off_cells(n_trials: int = 1000, n_bins: int = 10, *, rng: Seed = 0) -> xr.DataArray:
    """Simulate units ``on`` and ``off`` for one second after each image, as binned counts.

    The trial column ``intensity`` changes from image to image by a log ratio of SD 0.4. A larger
    step of a cell's own sign gives more spikes, and sooner.
    """
    rng = np.random.default_rng(rng)
    level = rng.normal(0, 0.4 / np.sqrt(2), n_trials + 1)
    drive = np.maximum(np.diff(level)[:, None] * [1, -1], 0)[..., None]
    time = (np.arange(n_bins) + 0.5) / n_bins
    bump = np.exp(-0.5 * ((time - 0.55 + 0.35 * np.tanh(2 * drive)) / 0.15) ** 2) / (
        0.15 * np.sqrt(2 * np.pi)
    )
    counts = rng.poisson((0.5 + 8 * np.tanh(1.5 * drive) * bump) / n_bins).astype(np.float32)
    trials = pd.DataFrame({"intensity": 100 * np.exp(level[1:])})
    return make_responses(counts, trials, pd.DataFrame(index=["on", "off"]), time=time)


def xor_cell(n_trials: int = 1000, n_bins: int = 10, *, rng: Seed = 0) -> xr.DataArray:
    """Simulate a unit ``xor`` whose two half-words are each quiet or busy.

    The trial column ``differ`` says whether they differ, which no linear decoder can tell well.
    """
    rng = np.random.default_rng(rng)
    busy = rng.random((n_trials, 2)) < 0.5
    chance = np.where(busy, 0.7, 0.1)[:, np.arange(n_bins) * 2 // n_bins]
    counts = (rng.random(chance.shape) < chance).astype(np.float32)[:, None]
    trials = pd.DataFrame({"differ": busy[:, 0] != busy[:, 1]})
    return make_responses(
        counts, trials, pd.DataFrame(index=["xor"]), time=(np.arange(n_bins) + 0.5) / n_bins
    )
