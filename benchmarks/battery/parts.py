"""What scenarios are made of: simulated or real counts, real behaviour, and added effects."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

import spikeassay as sa
from benchmarks.recordings import real_data
from spikeassay.core.responses import make_responses

N_UNITS = 40


class NoRealDataError(Exception):
    """The scenario needs the folder that SPIKEASSAY_TEST_DATA names."""


@dataclass(frozen=True)
class Case:
    """One simulated experiment. `controls` are to be held fixed."""

    counts: np.ndarray
    labels: np.ndarray
    controls: dict = field(default_factory=dict)
    timed: bool = True
    period: float | None = None

    def prepared(self, values=None):
        values = np.asarray(self.counts if values is None else values, float)
        responses = make_responses(
            values,
            pd.DataFrame({"label": self.labels, **self.controls}),
            pd.DataFrame({"area": np.arange(values.shape[1]) % 2}),
            clock=np.arange(len(values)) * 1.0 if self.timed else None,
            time=np.arange(values.shape[2]) / 10 + 0.05 if values.ndim == 3 else None,
        )
        return sa.prepare(responses, "label", period=self.period, control=list(self.controls))


def _path(name):
    if (path := real_data(name)) is None:
        raise NoRealDataError
    return path


@cache
def mouse():
    """Steinmetz et al.'s recording Cori: 228 trials of the units that fire on 20 or more."""
    counts = np.load(_path("populations/steinmetz_cori_2016-12-18.npz"))["counts"].sum(axis=2)
    return counts[:, (counts > 0).sum(axis=0) >= 20].astype(int)


@cache
def monkey_rows():
    return dict(np.load(_path("populations/zhang_desimone_7objects.npz")))


@cache
def monkey():
    """Zhang and Desimone's 132 units, on their first 419 trials."""
    rows, counts = monkey_rows(), np.zeros((420, 132), int)
    counts[rows["row_trial"], rows["row_unit"]] = rows["row_n_spikes"]
    return counts[:419]


@cache
def ibl():
    """A mouse's 500 trials in the International Brain Laboratory's task."""
    return pd.read_csv(_path("tables/ibl_trials.csv"))


@cache
def alf(name):
    """A column of 251 trials from another of Steinmetz et al.'s recordings."""
    return np.load(_path(f"alf_steinmetz/trials.{name}.npy")).ravel()


def stretch(rng, rows, n):
    start = rng.integers(len(rows) - n + 1)
    return rows[start : start + n]


def real(rng, counts, n_trials, log_gain=0.0):
    """Random units on a random stretch, perhaps reversed, and thinned to add an effect."""
    counts = stretch(rng, counts, n_trials)[:, rng.choice(counts.shape[1], N_UNITS, replace=False)]
    gain = np.exp(log_gain + np.zeros(counts.shape))
    return rng.binomial(counts[:: rng.choice([1, -1])], gain / gain.max(axis=0))


def poisson(rng, log_gain, mean=5):
    return rng.poisson(mean * np.exp(log_gain), (len(log_gain), N_UNITS))


def drift(rng, n_trials, timescale, n_units=N_UNITS):
    return sa.simulate.drift(n_trials, n_units, timescale=timescale, rng=rng)


def signed(rng, effect):
    """An effect on the log rate that half the units have one way, and half the other."""
    return np.asarray(effect, float)[:, None] * rng.choice([-1, 1], N_UNITS)


def tuned(rng, degrees, depth):
    return depth * np.cos(np.radians(degrees)[:, None] - rng.uniform(0, 2 * np.pi, N_UNITS))


def blocks(rng, n_trials, shortest, longest):
    lengths = rng.integers(shortest, longest + 1, n_trials)
    return np.repeat(np.arange(n_trials) % 2, lengths)[:n_trials]


def coin(rng, chances):
    return (rng.random(len(chances)) < chances).astype(int)
