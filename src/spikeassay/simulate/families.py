"""Simulated cells whose information about the stimulus is known exactly."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import binom, gammainc, gammaln, ndtr, xlogy

from spikeassay.core.arrays import Floats, Ints, Seed
from spikeassay.core.errors import find_name, require_at_least

Rng = np.random.Generator

_TINY = 1e-300  # keeps the logarithm of an impossible count finite


@dataclass(frozen=True, eq=False)
class KnownCells:
    """Simulated spike counts with their true information.

    Attributes
    ----------
    counts
        ``(trial, cell)``.
    stimulus
        Each trial's stimulus, from 0, in random order.
    bits
        Each cell's mutual information with the stimulus, summed over its exact distributions.
    floor
        The standard error, in bits, of an observer who knows how informative each response is
        and only averages that over these trials. No unbiased, model-free estimate does better.
    """

    counts: Floats
    stimulus: Ints
    bits: Floats
    floor: Floats


def known_cells(
    n_cells: int,
    n_stimuli: int,
    n_repeats: int,
    *,
    profile: str = "weak",
    noise: str = "poisson",
    mean_count: tuple[float, float] = (0.5, 3.0),
    rng: Seed = 0,
) -> KnownCells:
    """Simulate independent cells, each with its own parameters, under equally likely stimuli.

    Parameters
    ----------
    n_cells, n_stimuli, n_repeats
        The size of the experiment; `n_repeats` is the trials a stimulus.
    profile
        How the mean depends on the stimulus: ``flat``, ``weak`` (cosine), ``sharp`` (von Mises),
        ``graded`` (log-normal, unordered), ``selective`` (a few stimuli drive the cell), ``ramp``
        (sigmoid) or ``suppressed`` (a few stimuli quieten it).
    noise
        ``poisson``; ``over`` (negative binomial); ``under`` (gamma renewal); ``lapse`` (some
        trials silent); ``varcode`` (the Fano factor depends on the stimulus); ``burst`` (spikes
        in clusters); ``states`` (two levels of gain); ``gaussian`` (rectified and rounded);
        ``saturating`` (binomial); ``doublets`` (most spikes in pairs); ``distracted`` (some trials
        ignore the stimulus); ``outliers`` (rare trials of high gain).
    mean_count
        Each cell's mean over stimuli is uniform in this range.
    rng
        Seeds the parameters and the trials.

    Returns
    -------
    KnownCells
        The counts, and each cell's true information in bits.

    Examples
    --------
    >>> cells = sa.simulate.known_cells(3, 8, 20, profile="sharp")
    >>> cells.counts.shape, cells.bits.round(2)
    ((160, 3), array([0.24, 0.44, 0.36]))
    """
    require_at_least(1, n_cells=n_cells, n_stimuli=n_stimuli, n_repeats=n_repeats)
    tuning = _PROFILES[find_name(profile, _PROFILES, what="profile")]
    distribution = _NOISES[find_name(noise, _NOISES, what="kind of noise")]
    generator = np.random.default_rng(rng)
    stimulus = np.repeat(np.arange(n_stimuli), n_repeats)
    counts, (bits, variance) = np.empty((stimulus.size, n_cells)), np.empty((2, n_cells))
    for cell in range(n_cells):
        angles = 2 * np.pi * (np.arange(n_stimuli) / n_stimuli + generator.random())
        shape = tuning(angles, generator)
        means = (generator.uniform(*mean_count) * shape / shape.mean())[:, None]
        support = np.arange(4 * means.max() + 40)  # the tail beyond is cut off
        chances = np.maximum(distribution(support, means, generator), 0)
        chances /= chances.sum(axis=1, keepdims=True)
        bits[cell], variance[cell] = information(chances)
        drawn = generator.multinomial(n_repeats, chances)
        by_stimulus = np.repeat(np.tile(support, n_stimuli), drawn.ravel()).reshape(n_stimuli, -1)
        counts[:, cell] = generator.permuted(by_stimulus, axis=1).ravel()
    order = generator.permutation(stimulus.size)
    return KnownCells(counts[order], stimulus[order], bits, np.sqrt(variance / stimulus.size))


def information(chances: Floats) -> tuple[Floats, Floats]:
    """From ``(..., stimulus, count)`` chances: a trial's mean bits, and their variance.

    The variance is that within a stimulus.
    """
    trial_bits = np.log2(chances.clip(_TINY) / chances.mean(axis=-2, keepdims=True).clip(_TINY))
    means = np.sum(chances * trial_bits, axis=-1)
    variances = np.sum(chances * (trial_bits - means[..., None]) ** 2, axis=-1)
    return means.mean(axis=-1), variances.mean(axis=-1)


def _selective(angles: Floats, rng: Rng) -> Floats:
    driven = rng.permutation(angles.size) < max(1, angles.size * rng.uniform(0.1, 0.3))
    return 1 + driven * rng.uniform(2, 15) * rng.uniform(0.5, 1, angles.size)


def _ramp(angles: Floats, rng: Rng) -> Floats:
    strength = np.linspace(0, 1, angles.size) - rng.uniform(0.2, 0.8)
    return np.asarray(1 + rng.uniform(0.5, 6) * ndtr(strength / rng.uniform(0.05, 0.4)))


def poisson(k: Floats, mean: Floats) -> Floats:
    """The chance of `k` spikes. `scipy.stats` has these laws, but takes 0.5 s to import."""
    return np.asarray(np.exp(xlogy(k, mean) - mean - gammaln(k + 1)))


def _negative_binomial(k: Floats, mean: Floats, shape: Floats | float) -> Floats:
    ways = gammaln(k + shape) - gammaln(shape) - gammaln(k + 1)
    return np.asarray(np.exp(ways - shape * np.log1p(mean / shape) - k * np.log1p(shape / mean)))


def _renewal(k: Floats, mean: Floats, rng: Rng) -> Floats:
    """Keep every `order`-th event of a Poisson process, from a random start."""
    order = rng.integers(2, 5)
    at_least = [gammainc(order * (k + 1) - start, order * mean) for start in range(order)]
    return np.asarray(-np.diff(np.mean(at_least, axis=0), prepend=1))


def _lapse(k: Floats, mean: Floats, rng: Rng) -> Floats:
    silent = rng.uniform(0.1, 0.3)
    return np.asarray((1 - silent) * poisson(k, mean) + silent * (k == 0))


def _variance_code(k: Floats, mean: Floats, rng: Rng) -> Floats:
    excess = 1.55 + 1.5 * np.cos(2 * np.pi * (np.arange(len(mean)) / len(mean) + rng.random()))
    return _negative_binomial(k, mean, mean / excess[:, None])


def _burst(k: Floats, mean: Floats, rng: Rng) -> Floats:
    """Draw a Poisson number of bursts, each with a Poisson number of spikes."""
    size = rng.uniform(1.5, 3)
    return poisson(k, mean / size) @ poisson(k, size * k[:, None])


def _two_states(k: Floats, mean: Floats, rng: Rng) -> Floats:
    swing = rng.uniform(0.3, 0.7)
    return (poisson(k, mean * (1 - swing)) + poisson(k, mean * (1 + swing))) / 2


def _gaussian(k: Floats, mean: Floats, rng: Rng) -> Floats:
    spread = rng.uniform(0.6, 1.4) * np.sqrt(mean.mean())
    return np.asarray(np.diff(ndtr((k + 0.5 - mean) / spread), prepend=0))


def _binomial(k: Floats, n: Floats | float, chance: Floats | float) -> Floats:
    return np.asarray(binom(n, k) * np.exp(xlogy(k, chance) + xlogy(n - k, 1 - chance) * (k <= n)))


def _saturating(k: Floats, mean: Floats, rng: Rng) -> Floats:
    most = np.ceil(mean.max() * rng.uniform(1.1, 2))
    return _binomial(k, most, mean / most)


def _doublets(k: Floats, mean: Floats, rng: Rng) -> Floats:
    paired = rng.uniform(0.5, 0.95)
    events = k[:, None]
    spikes = _binomial(np.maximum(k - events, 0), events, paired) * (k >= events)
    return poisson(k, mean / (1 + paired)) @ spikes


def _distracted(k: Floats, mean: Floats, rng: Rng) -> Floats:
    away = rng.uniform(0.15, 0.45)
    return np.asarray((1 - away) * poisson(k, mean) + away * poisson(k, mean.mean(keepdims=True)))


def _outliers(k: Floats, mean: Floats, rng: Rng) -> Floats:
    rare = rng.uniform(0.03, 0.12)
    return np.asarray((1 - rare) * poisson(k, mean) + rare * poisson(k, rng.uniform(2, 3) * mean))


_PROFILES: dict[str, Callable[[Floats, Rng], Floats]] = {
    "flat": lambda angles, rng: np.ones_like(angles),
    "weak": lambda angles, rng: 1 + rng.uniform(0.15, 0.45) * np.cos(angles),
    "sharp": lambda angles, rng: (
        rng.uniform(0.03, 0.2) + np.exp(rng.uniform(2, 6) * (np.cos(angles) - 1))
    ),
    "graded": lambda angles, rng: rng.lognormal(0, rng.uniform(0.2, 0.9), angles.size),
    "selective": _selective,
    "ramp": _ramp,
    "suppressed": lambda angles, rng: 1 / _selective(angles, rng),
}
_NOISES: dict[str, Callable[[Floats, Floats, Rng], Floats]] = {
    "poisson": lambda k, mean, rng: poisson(k, mean),
    "over": lambda k, mean, rng: _negative_binomial(k, mean, rng.uniform(2, 8)),
    "under": _renewal,
    "lapse": _lapse,
    "varcode": _variance_code,
    "burst": _burst,
    "states": _two_states,
    "gaussian": _gaussian,
    "saturating": _saturating,
    "doublets": _doublets,
    "distracted": _distracted,
    "outliers": _outliers,
}
