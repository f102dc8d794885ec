"""Information bin by bin, with cluster tests and latencies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtri

from spikeassay.core.arrays import Array, Floats, Ints, Seed
from spikeassay.core.errors import require_at_least
from spikeassay.core.parallel import batch_sizes, parallel_map, seeded_map
from spikeassay.information.estimators.levels import find_levels
from spikeassay.information.estimators.smooth import DEGREE, smooth_information
from spikeassay.stats.design import Design
from spikeassay.stats.prepare import Cohort, Data, Label, prepare
from spikeassay.stats.significance import (
    cluster_masses,
    exceedances,
    permutation_p_values,
    q_values,
)
from spikeassay.stats.sums import shuffled_sums

_LEVEL = 0.05
_BOOTSTRAPS = 200
_FIRST_PERMUTATIONS = 199
_BITS = ("info_bits", "info_bits_low", "info_bits_high")
_LATENCY = ("latency", "latency_low", "latency_high")


@dataclass(frozen=True, eq=False)
class TimeCourse:
    """When the responses carry information.

    Attributes
    ----------
    bins
        A row a unit and bin: ``unit, time``, ``info_bits`` with its 95% interval, and
        ``p_cluster``, which is corrected for the unit's number of bins.
    units
        A row a unit: ``p_value`` and ``q_value`` (is there information at any time?),
        ``peak_bits``, ``peak_time``, and where q < 0.05 the ``latency`` at which information
        first reaches half its peak, with a 95% bootstrap interval.
    mean, mean_summary
        The same for the mean over the units with complete data.
    notes
        What was dropped or assumed.
    """

    bins: pd.DataFrame
    units: pd.DataFrame
    mean: pd.DataFrame
    mean_summary: pd.Series
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Course:
    """A few units' ``(3, unit, bin)`` bits, and their ``(trial, unit, bin, power)`` scores."""

    design: Design
    bits: Floats
    scores: Array

    @classmethod
    def of(cls, values: Array, design: Design) -> "_Course":
        levels = find_levels(values.reshape(len(values), -1), degree=DEGREE)
        bits = smooth_information(levels, design).reshape(3, *values.shape[1:])
        return cls(design, bits, levels.features(2).astype(np.float32).reshape(*values.shape, 2))

    def statistic(self, labellings: Ints, units: Ints | slice = slice(None)) -> Floats:
        """``(labelling, unit, bin)``: the label test's statistic, chi-square on noise."""
        scores = np.ascontiguousarray(self.scores[:, units])
        flat = scores.reshape(len(scores), -1)
        parts = np.array_split(labellings, -(-len(labellings) * self.design.n_conditions // 2048))
        sums = (shuffled_sums(flat, part, self.design.n_conditions) for part in parts)
        return np.concatenate([self._squares(each, scores.shape) for each in sums])

    def _squares(self, sums: Array, shape: tuple[int, ...]) -> Floats:
        squares = (1 / self.design.counts).astype(np.float32) @ np.square(sums, out=sums)
        return np.asarray(squares[:, ::2] + squares[:, 1::2], np.float64).reshape(-1, *shape[1:3])

    def masses(self, labellings: Ints, units: Ints | slice = slice(None)) -> Floats:
        """Cluster masses above the statistic's 95th percentile on noise."""
        powers = np.any(self.scores[:, units], axis=0).sum(axis=-1).clip(1)
        threshold = chdtri(powers * (self.design.n_conditions - 1), _LEVEL)
        return cluster_masses(self.statistic(labellings, units) - threshold)

    def resampled(self, weights: Floats) -> Floats:
        """``(resample, unit, bin)`` bits: the statistic's bootstrap, on the estimate's scale.

        Refitting every bin would take 200 times as long; this keeps the bins' correlations.
        """
        flat, codes = self.scores.reshape(len(self.scores), -1), self.design.codes
        drawn = weights.astype(np.float32)
        sums = np.stack(
            [drawn[:, codes == k] @ flat[codes == k] for k in range(codes.max() + 1)], 1
        )
        sums -= sums.sum(axis=1, keepdims=True) * (self.design.counts / codes.size)[:, None]
        statistic = self._squares(sums, self.scores.shape)
        spread = statistic.std(axis=0)
        z = (statistic - statistic.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
        resampled: Floats = self.bits[0] + z * (self.bits[2] - self.bits[1]) / 3.92
        return resampled


def time_course(
    responses: Data,
    label: Label = None,
    *,
    permutations: int | None = None,
    rng: Seed = 0,
    jobs: int | None = None,
) -> TimeCourse:
    """Estimate each unit's information in each time bin, and find when it is there.

    Labels are permuted alike in all bins, and runs of bins are tested by their summed statistic.
    That controls the family-wise error over time, but says nothing of where a run begins: for
    that there is the latency.

    Parameters
    ----------
    responses, label
        As for `spikeassay.prepare`; the responses are binned.
    permutations
        A fixed number. By default they go on until their number no longer limits q.
    rng, jobs
        A seed or generator, and the number of threads, which never changes the result.
    """
    require_at_least(1, permutations=permutations)
    data = prepare(responses, label)
    time = data.bin_centres()
    test_rng, latency_rng, mean_rng = np.random.default_rng(rng).spawn(3)
    at_once = max(min(4096 // data.design.n_conditions, 256) // time.size, 1)
    cohorts = list(data.cohorts(at_once))
    courses = parallel_map(
        lambda c: _Course.of(c.values, c.design), cohorts, jobs=jobs, title="Information over time"
    )
    bits = np.full((3, len(data.units), time.size), np.nan)
    for cohort, course in zip(cohorts, courses, strict=True):
        bits[:, cohort.columns] = course.bits
    p = _cluster_p_values(cohorts, courses, bits.shape[1:], permutations, test_rng, jobs)
    q = q_values(p.min(axis=1))
    latencies = np.full((3, len(data.units)), np.nan)

    def time_units(task: tuple[Cohort, _Course], rng: np.random.Generator) -> None:
        cohort, course = task
        if np.any(q[cohort.columns] < _LEVEL):
            resampled = course.resampled(cohort.design.bootstrap_weights(_BOOTSTRAPS, rng))
            latencies[:, cohort.columns] = _latencies(course.bits[0], resampled, time)

    seeded_map(
        time_units,
        zip(cohorts, courses, strict=True),
        rng=latency_rng,
        jobs=jobs,
        title="Latencies",
    )
    block = data.complete_block()
    if block.values is not data.values:
        groups = np.array_split(block.values, -(-block.columns.size // at_once), axis=1)
        courses = parallel_map(
            lambda v: _Course.of(v, block.design), groups, jobs=jobs, title="Mean information"
        )
    mean, summary = _mean_course(courses, time, permutations or 999, mean_rng, jobs)
    index = pd.MultiIndex.from_product([data.units.index, time], names=["unit", "time"])
    by_bin = pd.DataFrame(dict(zip(_BITS, bits.reshape(3, -1), strict=True)), index)
    return TimeCourse(
        by_bin.assign(p_cluster=p.ravel()).reset_index(),
        _summary(bits[0], time, p.min(axis=1), q, latencies).set_axis(data.units.index),
        mean,
        summary,
        data.notes,
    )


def _cluster_p_values(
    cohorts: list[Cohort],
    courses: list[_Course],
    shape: tuple[int, ...],
    permutations: int | None,
    rng: np.random.Generator,
    jobs: int | None,
) -> Floats:
    """Each bin's p value: that of its cluster against the largest of each permutation."""
    home, position = np.full((2, shape[0]), -1)
    observed, reached = np.zeros(shape), np.zeros(shape, np.int64)
    for index, (cohort, course) in enumerate(zip(cohorts, courses, strict=True)):
        if cohort.design.testable:
            home[cohort.columns], position[cohort.columns] = index, np.arange(cohort.columns.size)
            observed[cohort.columns] = course.masses(cohort.design.codes[None])[0]
    tested = np.flatnonzero(home >= 0)

    def count(tests: Ints, n: int, rng: np.random.Generator) -> Ints:
        def run(units: Ints, rng: np.random.Generator) -> None:
            course = courses[home[units[0]]]
            for size in batch_sizes(n, 1000):
                null = course.masses(course.design.shuffles(size, rng), position[units])
                reached[units] += exceedances(
                    null.max(axis=2, keepdims=True), observed[units], rtol=1e-4
                )

        units = tested[tests]
        before = reached[units].min(axis=1)
        tasks = [units[home[units] == index] for index in np.unique(home[units])]
        seeded_map(run, tasks, rng=rng, jobs=jobs, title="Cluster permutations")
        gained: Ints = reached[units].min(axis=1) - before
        return gained

    drawn = permutation_p_values(
        count, tested.size, permutations=permutations, rng=rng, first=_FIRST_PERMUTATIONS
    )[1]
    p = np.full(shape, np.nan)
    p[tested] = (1 + reached[tested]) / (1 + drawn[:, None])
    return p


def _mean_course(
    courses: list[_Course],
    time: Floats,
    permutations: int,
    rng: np.random.Generator,
    jobs: int | None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Average units that share their trials, resampling and permuting them all alike."""
    design, n_units = courses[0].design, sum(course.bits.shape[1] for course in courses)
    weights = design.bootstrap_weights(_BOOTSTRAPS, rng)
    labellings = np.vstack([design.codes, design.shuffles(permutations * design.testable, rng)])

    def total(course: _Course) -> Floats:
        return np.vstack(
            [course.resampled(weights).sum(axis=1), course.statistic(labellings).sum(axis=1)]
        )

    totals = np.sum(parallel_map(total, courses, jobs=jobs, title="Mean information"), axis=0)
    resampled, statistic = totals[:_BOOTSTRAPS] / n_units, totals[_BOOTSTRAPS:]
    bits = np.sum([course.bits[0].sum(axis=0) for course in courses], axis=0) / n_units
    # Units share noise, so the threshold is taken from the permutations themselves.
    masses = cluster_masses(statistic - np.quantile(statistic, 1 - _LEVEL, axis=0))
    p = exceedances(masses.max(axis=1, keepdims=True), masses[0], rtol=1e-4) / len(masses)
    p = p if design.testable else p * np.nan
    reach = 1.96 * resampled.std(axis=0)
    table = pd.DataFrame(
        {
            "time": time,
            **dict(zip(_BITS, (bits, bits - reach, bits + reach), strict=True)),
            "p_cluster": p,
        }
    )
    least = p.min(keepdims=True)
    summary = _summary(
        bits[None], time, least, least, _latencies(bits[None], resampled[:, None], time)
    )
    return table, summary.drop(columns="q_value").assign(n_units=n_units).iloc[0]


def _summary(bits: Floats, time: Floats, p: Floats, q: Floats, latencies: Floats) -> pd.DataFrame:
    peak = bits.max(axis=1)
    peak_time = np.where(peak > 0, time[np.nan_to_num(bits).argmax(axis=1)], np.nan)
    columns = {"p_value": p, "q_value": q, "peak_bits": peak, "peak_time": peak_time}
    return pd.DataFrame(
        columns | dict(zip(_LATENCY, np.where(q < _LEVEL, latencies, np.nan), strict=True))
    )


def _latencies(bits: Floats, resampled: Floats, time: Floats) -> Floats:
    """``(3, unit)``: the latency and its symmetric bootstrap interval."""
    estimate = half_peak_time(bits, time)
    low, high = np.quantile(half_peak_time(resampled, time), [0.025, 0.975], axis=0)
    # Noise raises the peak and so delays the latency, and resampling does it again: the interval
    # is mirrored about the estimate to reach back over that.
    reach = np.maximum(estimate - low, high - estimate)
    return np.array([estimate, estimate - reach, estimate + reach])


def half_peak_time(bits: Floats, time: Floats) -> Floats:
    """When each course along the last axis first reaches half its peak, by linear interpolation."""
    half = bits.max(axis=-1, keepdims=True) / 2
    after = np.argmax(bits >= half, axis=-1, keepdims=True)
    before = np.maximum(after - 1, 0)
    low, high = (np.take_along_axis(bits, at, axis=-1) for at in (before, after))
    share = (half - low) / np.where(high > low, high - low, np.inf)
    return np.where(np.isnan(half), np.nan, time[before] + share * (time[after] - time[before]))[
        ..., 0
    ]
