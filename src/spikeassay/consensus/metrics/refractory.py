"""Two tests of the refractory period that papers report, with SpikeInterface's defaults."""

import numpy as np
from scipy.special import gammaincinv

from spikeassay.consensus.sweep.pairs import lag_histograms
from spikeassay.core.arrays import Array, Floats, Ints

ISI_THRESHOLD = 1.5e-3
"""An interval that is shorter, in seconds, is a violation."""

_BIN_MS, _SHORTEST_MS, _LONGEST_MS = 0.25, 0.5, 10  # the refractory periods that are tried
_CONTAMINATIONS = np.arange(0.5, 35.5, 0.5) / 100  # the levels that are tried
_CONFIDENCE = 0.9


def isi_violations(times: Floats, offsets: Ints, seconds: float) -> dict[str, Array]:
    """Each train's short intervals, and their rate over chance (Hill et al. 2011)."""
    ends = np.flatnonzero(np.diff(times) < ISI_THRESHOLD) + 1
    # An interval that ends at a train's first spike starts in the train before.
    counts = ends.searchsorted(offsets[1:]) - ends.searchsorted(offsets[:-1], "right")
    counts, n = counts.clip(0), np.where(np.diff(offsets) > 0, np.diff(offsets), np.nan)
    ratio = counts * seconds / (2 * n**2 * ISI_THRESHOLD)
    return {"isi_violations_ratio": ratio, "isi_violations_count": counts}


def sliding_refractory(samples: Ints, offsets: Ints, seconds: float, rate: float) -> Floats:
    """The least contamination that some refractory period rules out with 90% confidence.

    NaN if even 35% cannot be ruled out, as when the spikes are few.
    """
    n, trains = np.diff(offsets), np.arange(offsets.size - 1)
    width = max(round(rate * _BIN_MS * 1e-3), 1)  # samples
    n_bins = int(_LONGEST_MS * 1e-3 * rate / width + 1e-9)
    if not (n_bins and seconds):
        return np.full(n.size, np.nan)
    lags = lag_histograms(samples, offsets, trains, trains, n_bins * width)[:, n_bins * width : -1]
    seen = lags.cumsum(axis=1)[:, width - 1 :: width] - n[:, None]  # less each spike with itself
    periods = np.arange(1, n_bins + 1) * width / rate
    tried = periods - width / rate / 2 > _SHORTEST_MS * 1e-3
    # A Poisson count exceeds what was seen with that confidence once its mean is above this.
    needed = gammaincinv(seen[:, tried] + 1, _CONFIDENCE) * seconds / (2 * periods[tried])
    strays = np.outer(n, _CONTAMINATIONS)
    pairs = strays * (n[:, None] - strays + (strays - 1) / 2)
    ruled_out = pairs > needed.min(axis=1, keepdims=True, initial=np.inf)
    return np.where(ruled_out.any(axis=1), _CONTAMINATIONS[ruled_out.argmax(axis=1)], np.nan)
