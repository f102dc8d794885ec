"""Rolls's single-cell analysis: information, surprise and sparseness of each unit."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import entr, rel_entr

from spikeassay.core.arrays import Array, Floats
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.parallel import parallel_map
from spikeassay.core.wording import counted
from spikeassay.information.estimators.levels import tabulate
from spikeassay.information.estimators.rolls import bias_from_bins, bin_responses, bins_by_stimulus
from spikeassay.information.rolls.trials import firing, shortfall
from spikeassay.stats.prepare import Cohort, Data, Label, Prepared

_MOST_BINS = 1000
_BY_UNIT = (
    *("info_raw_bits", "c1_bits", "info_bits", "mean_rate", "sparseness", "lsp"),
    *("bits_per_second", "bits_per_spike", "breadth"),
)
_BY_STIMULUS = ("surprise_raw_bits", "surprise_bits", "rate", "sd", "sem")


@dataclass(frozen=True, eq=False)
class SingleCell:
    """The result of `single_cell`. What is undefined, or was not observed, is NaN.

    Attributes
    ----------
    units
        A row a unit: ``n_trials``; ``info_raw_bits``, its bias ``c1_bits`` and the corrected
        ``info_bits``; ``mean_rate``, ``sparseness``, ``lsp``, ``bits_per_second``,
        ``bits_per_spike`` and ``breadth``, none of them corrected; ``best_stimulus``, the one
        with the most corrected surprise, and that ``best_surprise_bits``.
    stimuli
        A row for each unit and stimulus: ``n_trials``, ``surprise_raw_bits``, the corrected
        ``surprise_bits``, and ``rate``, ``sd`` and ``sem`` in spikes/s.
    histograms
        ``(unit, stimulus, bin)``: the trials in each response bin.
    notes
        What was dropped or assumed, and whether trials are fewer than advised.
    """

    units: pd.DataFrame
    stimuli: pd.DataFrame
    histograms: Array
    notes: tuple[str, ...]


def single_cell(
    responses: Data,
    label: Label = None,
    *,
    max_bins: int = 20,
    window: float = 1.0,
    jobs: int | None = None,
) -> SingleCell:
    """Measure what each unit says about the stimuli, and about each one of them.

    The method is that of Rolls, Treves, Tovee and Panzeri (1997, J Comput Neurosci 4:309). With
    rates r_s and probabilities P_s, sparseness is a = (Σ P_s r_s)² / Σ P_s r_s², lsp is -a ln a,
    bits a second are Σ P_s r_s log2(r_s / mean r), and breadth of tuning is the entropy of the
    shares r_s / Σ r_s over its greatest possible value.

    Parameters
    ----------
    responses, label
        As for `spikeassay.prepare`: counts or rates of zero or more.
    max_bins
        The number of response bins. It should be below the number of trials a stimulus.
    window
        The seconds over which spikes were counted. Leave it at 1 for responses in spikes/s.
    jobs
        The number of threads.
    """
    require_at_least(2, max_bins=max_bins)
    if max_bins > _MOST_BINS:
        raise InputError(f"max_bins is {max_bins}. Give {_MOST_BINS} or fewer.")
    if np.ndim(window) or not 0 < window < np.inf:
        raise InputError(f"The window is {window}. Give its length, a positive number of seconds.")
    data = firing(responses, label)
    conditions = data.design.conditions
    shape = (len(data.units), len(conditions))
    histograms = np.zeros((*shape, max_bins), np.min_scalar_type(-data.design.n_trials - 1))
    by_unit = {name: np.full(shape[0], np.nan) for name in _BY_UNIT}
    by_stimulus = {name: np.full(shape, np.nan) for name in _BY_STIMULUS}

    def fill(cohort: Cohort) -> None:
        where = np.ix_(cohort.columns, conditions.get_indexer(cohort.design.conditions))
        histograms[where] = tables = tabulate(
            bin_responses(cohort.values, max_bins), max_bins, cohort.design
        )
        measures = _information(tables) | _rate_measures(cohort, window)
        for name, column in by_unit.items():
            column[cohort.columns] = measures[name]
        for name, table in by_stimulus.items():
            table[where] = measures[name]

    parallel_map(fill, data.cohorts(), jobs=jobs, title="Single cells")
    return _assemble(data, by_unit, by_stimulus, histograms)


def _information(tables: Floats) -> dict[str, Floats]:
    per_stimulus = tables[0].sum(axis=1)
    n_trials = per_stimulus.sum()
    priors, given = per_stimulus / n_trials, tables / per_stimulus[:, None]
    overall = tables.sum(axis=1, keepdims=True) / n_trials
    ratio = np.divide(given, overall, out=np.ones_like(given), where=given > 0)
    surprise = np.sum(given * np.log2(ratio), axis=2)
    relevant = bins_by_stimulus(tables)
    excess = (relevant - 1) / priors - 1 + np.sum((2 * given - 1) * ratio * (given > 0), axis=2)
    raw, bias = surprise @ priors, bias_from_bins(tables, relevant)
    return {
        "info_raw_bits": raw,
        "c1_bits": bias,
        "info_bits": raw - bias,
        "surprise_raw_bits": surprise,
        "surprise_bits": surprise - excess / (2 * np.log(2) * n_trials),
    }


def _rate_measures(cohort: Cohort, window: float) -> dict[str, Floats]:
    design = replace(cohort.design, blocked=False)
    means = design.means(cohort.values)
    rate, sem = means.mean.T / window, np.sqrt(means.variance.T) / window
    priors = design.counts / design.n_trials
    mean = rate @ priors
    per_second = rel_entr(rate, mean[:, None]) @ priors / np.log(2)
    with np.errstate(invalid="ignore"):  # silent units
        sparseness = np.nan_to_num(mean**2 / (rate**2 @ priors))
        per_spike, shares = per_second / mean, rate / rate.sum(axis=1, keepdims=True)
    return {
        "rate": rate,
        "sd": sem * np.sqrt(design.counts),
        "sem": sem,
        "mean_rate": mean,
        "sparseness": sparseness,
        "lsp": entr(sparseness),
        "bits_per_second": per_second,
        "bits_per_spike": per_spike,
        "breadth": entr(shares).sum(axis=1) / np.log(design.n_conditions),
    }


def _assemble(
    data: Prepared, by_unit: dict[str, Floats], by_stimulus: dict[str, Floats], histograms: Array
) -> SingleCell:
    conditions, n_trials = data.design.conditions, histograms.sum(axis=2)
    surprise = np.nan_to_num(by_stimulus["surprise_bits"], nan=-np.inf)
    varies = np.count_nonzero(histograms.sum(axis=1), axis=1) > 1
    units = pd.DataFrame({"n_trials": n_trials.sum(axis=1), **by_unit}, data.units.index)
    best = pd.Series(conditions[surprise.argmax(axis=1)], units.index)
    units["best_stimulus"] = best.where(varies)
    units["best_surprise_bits"] = np.where(n_trials.any(axis=1), surprise.max(axis=1), np.nan)
    index = pd.MultiIndex.from_product([units.index, conditions], names=["unit", "stimulus"])
    columns = {name: a.ravel() for name, a in {"n_trials": n_trials, **by_stimulus}.items()}
    stimuli = pd.DataFrame(columns, index, copy=False).reset_index()
    return SingleCell(units, stimuli, histograms, (*data.notes, *_advice(histograms, n_trials)))


def _advice(histograms: Array, n_trials: Array) -> list[str]:
    if not n_trials.any():
        raise InputError(
            "Too few trials: no unit was observed on two trials each of two stimuli. Check the "
            "window against the observed intervals."
        )
    fewest = int(n_trials[n_trials > 0].min())
    notes = list(shortfall(fewest, max(n_trials.shape[1], 4), "Single-cell information"))
    if (n_bins := np.flatnonzero(histograms.any(axis=(0, 1)))[-1] + 1) >= fewest:
        notes.append(
            f"Responses span up to {counted(n_bins, 'bin')}, with as few as {fewest} trials a "
            "stimulus; Rolls advises fewer bins than trials."
        )
    return notes
