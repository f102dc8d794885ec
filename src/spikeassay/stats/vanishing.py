"""Units that appear or vanish mid-recording, in files that do not say so."""

import numpy as np

from spikeassay.core.arrays import Array, Bools, Ints
from spikeassay.stats.design import Design

_LOG_CHANCE = np.log(1e-6)  # so that of a thousand steady units, hardly ever one is cut
_FEWEST_ACTIVE = 10  # fewer trials with spikes may be one burst


def find_absences(counts: Array, design: Design) -> Bools:
    """Mark silences at the start or end that are too long for a unit that was there.

    `counts` is ``(trial, unit)`` in time order. The population is judged as one more unit, so
    that trials past the end of the recording are missing for sparse units too.
    """
    absent = np.zeros(counts.shape, bool)
    # No empty trial is less likely than 1/(n + 1), so a shorter silence can never be cut.
    shortest = int(_LOG_CHANCE / -np.log(design.counts.max() + 1)) + 1
    ends = [np.any(counts[rows] > 0, axis=0) for rows in (slice(shortest), slice(-shortest, None))]
    doubtful = np.flatnonzero(~(ends[0] & ends[1]))
    if doubtful.size and not (counts < 0).any():
        seen, firing = ~np.isnan(counts), counts > 0
        for unit in doubtful:
            absent[:, unit] = _absence(firing[:, unit], seen[:, unit], design)
        absent |= _absence(np.any(firing, axis=1), np.any(seen, axis=1), design)[:, None] & seen
    return absent


def _absence(firing: Bools, seen: Bools, design: Design) -> Bools:
    absent = np.zeros(seen.size, bool)
    rows = np.flatnonzero(seen)
    codes, active = design.codes[rows], np.flatnonzero(firing[rows])
    if active.size < _FEWEST_ACTIVE:
        return absent

    def tally(trials: Ints) -> Ints:
        return np.bincount(trials, minlength=design.n_conditions)

    # The span's two ends have spikes by construction, so they are no evidence.
    n_inside = tally(codes[active[0] + 1 : active[-1]])
    n_empty = n_inside - tally(codes[active[1:-1]])
    longest_inside = np.diff(active).max() - 1
    for run in (slice(0, active[0]), slice(active[-1] + 1, None)):
        if codes[run].size <= 2 * longest_inside:
            continue
        if _log_chance_of_silence(tally(codes[run]), n_empty, n_inside) <= _LOG_CHANCE:
            absent[rows[run]] = True
    return absent


def _log_chance_of_silence(n_run: Ints, n_empty: Ints, n_inside: Ints) -> float:
    """The rule of succession, (empty + 1)/(n + 1), updated after each further empty trial."""
    condition = np.repeat(np.arange(n_run.size), n_run)
    earlier = np.arange(condition.size) - (n_run.cumsum() - n_run)[condition]
    return float(
        np.log((n_empty[condition] + earlier + 1) / (n_inside[condition] + earlier + 1)).sum()
    )
