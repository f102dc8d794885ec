"""Held-out accuracy of the ideal observer beside linear decoders."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from spikeassay.core.arrays import Array, Bools, Floats, Ints, Seed
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.parallel import seeded_map
from spikeassay.core.wording import counted, listed
from spikeassay.observer.binary import unit_positions, words_of
from spikeassay.observer.kernel import Towards, ideal, logistic_chance
from spikeassay.observer.linearising import Method, checked_method, linear_ideal
from spikeassay.observer.questions import as_question
from spikeassay.stats.design import Design
from spikeassay.stats.prepare import Data, Label, prepare
from spikeassay.stats.significance import q_values

_TRIALS_WORTH_PROCESSES = 100_000  # over all units: about four seconds on one core
_DECODERS = ("ideal", "linear_ideal", "logistic", "majority")
_BOOTSTRAPS = 1000


@dataclass(frozen=True, eq=False)
class Comparison:
    """How well each unit's spike train answers the question.

    Attributes
    ----------
    table
        A row a unit or group. Held-out accuracies ``ideal, linear_ideal, logistic, majority`` and
        of your own decoders, each with a bootstrap ``_se``. ``gain`` is the ideal observer's lead
        over the best of the three linear rules, with a paired 95% interval, a one-sided p and its
        q. Also ``n_trials``, ``n_bits`` and the ``crowded`` share of bins with several spikes.
        The ideal observer is estimated from the trials, and is no upper bound: no gain means that
        none was found, not that linear decoding is optimal.
    filters
        A row a unit and bit: the linear ideal observer's ``weight`` and ``threshold``, fitted to
        all trials, with its ``loss`` and whether that is proved ``optimal``.
    cubes
        ``(unit, word)``: the ideal observer's answers for words of three bits, by index. Longer
        words are pooled into thirds for this; shorter ones have no row.
    yes
        The value of the label that means yes.
    notes
        What was dropped or assumed.
    """

    table: pd.DataFrame
    filters: pd.DataFrame
    cubes: pd.DataFrame
    yes: str
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Settings:
    method: Method
    towards: Towards
    time_limit: float
    decoders: Mapping[str, Any]
    n_folds: int

    def held_out(self, bits: Bools, design: Design, rng: np.random.Generator) -> Bools:
        """``(decoder, trial)``: whether each trial was answered rightly when held out."""
        folds, yes = design.folds(self.n_folds, rng), design.codes == 1
        answers = np.empty((len(_DECODERS) + len(self.decoders), yes.size), bool)
        for fold in range(folds.max() + 1):
            train, taught, test = bits[folds != fold], yes[folds != fold], bits[folds == fold]
            observer = ideal(train, taught, towards=self.towards)
            rule = linear_ideal(observer, method=self.method, time_limit=self.time_limit, rng=rng)
            answers[:, folds == fold] = [
                observer.predict(test),
                rule.predict(test),
                logistic_chance(observer.logistic, test) > 0.5,
                np.full(len(test), taught.mean() > 0.5),
                *(
                    _fitted(decoder, train, taught).predict(test.astype(np.float64))
                    for decoder in self.decoders.values()
                ),
            ]
        return np.asarray(answers == yes)


def compare(
    responses: Data,
    label: Label = None,
    *,
    yes: Any = None,
    groups: Sequence[Sequence[Hashable]] | None = None,
    decoders: Mapping[str, Any] | None = None,
    method: Method = "line-search",
    towards: Towards = "logistic",
    time_limit: float = 10.0,
    n_folds: int = 5,
    rng: Seed = 0,
    jobs: int | None = None,
) -> Comparison:
    """Ask a yes/no question of each unit's binary spike words, and see whether nonlinearity helps.

    Parameters
    ----------
    responses, label
        As for `spikeassay.prepare`. Each time bin is one bit. The label has two values, or comes
        from `rose` or `changed`.
    yes
        The value that means yes, against all others. By default the later of two.
    groups
        Unit ids whose words are joined, such as ``[(3, 7)]``. By default each unit by itself.
    decoders
        Further scikit-learn classifiers, by name.
    method, time_limit
        For the linear ideal observer; see `linearise`.
    towards
        For the ideal observer; see `ideal`.
    """
    require_at_least(2, n_folds=n_folds)
    data, answer = as_question(prepare(responses, label).before_subtraction(), yes)
    settings = _Settings(method, towards, time_limit, decoders or {}, n_folds)
    if taken := set(settings.decoders) & {*_DECODERS, "gain"}:
        raise InputError(f"The decoder name {listed(taken)} is taken. Choose another.")
    ids, times = data.units.index, np.array([np.nan]) if data.time is None else data.time
    members = (
        [np.array([i]) for i in range(len(ids))]
        if groups is None
        else [unit_positions(ids, g) for g in groups]
    )
    names = (
        ids if groups is None else pd.Index([" + ".join(map(str, g)) for g in groups], name="unit")
    )
    checked_method(method, max(map(len, members)) * times.size)

    def study(
        columns: Ints, rng: np.random.Generator
    ) -> tuple[dict[str, float], pd.DataFrame | None, Array | None]:
        words = words_of(data.values, columns)
        rows, design = data.design.restrict(np.isin(np.arange(data.design.n_trials), words.rows))
        if design.n_conditions < 2:
            return {"n_trials": 0}, None, None
        bits = words.bits[np.searchsorted(words.rows, rows)]
        row = _scores(
            settings.held_out(bits, design, rng), [*_DECODERS, *settings.decoders], design, rng
        )
        rule = linear_ideal(
            ideal(bits, design.codes, towards=towards),
            method=method,
            time_limit=time_limit,
            rng=rng,
        )
        place = {"member": ids[columns].repeat(times.size), "time": np.tile(times, columns.size)}
        sizes = {"n_trials": rows.size, "n_bits": bits.shape[1], "crowded": words.crowded_share}
        fitted = {
            "weight": rule.weights,
            "threshold": rule.threshold,
            "loss": rule.loss,
            "optimal": rule.optimal,
        }
        return row | sizes, pd.DataFrame(place | fitted), _three_bits(bits, design.codes)

    is_long = len(members) * data.design.n_trials >= _TRIALS_WORTH_PROCESSES
    studies = seeded_map(
        study,
        members,
        rng=np.random.default_rng(rng),
        jobs=jobs,
        title="Observers",
        processes=is_long,
    )
    rows, filters, cubes = zip(*studies, strict=True)
    table = pd.DataFrame(list(rows), names)
    if not table["n_trials"].any():
        raise InputError(
            "No unit was observed on two trials of each answer. Check the window against the "
            "observed intervals."
        )
    table.insert(
        table.columns.tolist().index("gain_p") + 1, "gain_q", q_values(table["gain_p"].to_numpy())
    )
    stacked = pd.concat(
        {n: f for n, f in zip(names, filters, strict=True) if f is not None}, names=["unit"]
    )
    drawn = pd.DataFrame(
        {n: cube for n, cube in zip(names, cubes, strict=True) if cube is not None}
    ).T
    return Comparison(
        table,
        stacked.reset_index("unit").reset_index(drop=True),
        drawn,
        answer,
        (*data.notes, *_notes(table)),
    )


def _fitted(decoder: Any, train: Bools, answers: Bools) -> Any:
    from sklearn.base import clone

    return clone(decoder).fit(train.astype(np.float64), answers)


def _scores(
    correct: Bools, names: list[str], design: Design, rng: np.random.Generator
) -> dict[str, float]:
    """Accuracies and the paired gain, from one set of resamples of trials, or of blocks."""
    pooled = design if design.blocked else Design(0 * design.codes, design.conditions[:1])
    weights = pooled.bootstrap_weights(_BOOTSTRAPS, rng)
    resampled: Floats = correct @ weights.T / weights.sum(axis=1)
    if pooled.replicates.min() < 2:
        resampled *= np.nan
    accuracy = correct.mean(axis=1)
    row: dict[str, float] = {}
    for name, mean, spread in zip(names, accuracy, resampled.std(axis=1), strict=True):
        row |= {name: mean, f"{name}_se": spread}
    linear = slice(1, len(_DECODERS))
    leads, errors = accuracy[0] - accuracy[linear], np.std(resampled[0] - resampled[linear], axis=1)
    low, high = np.quantile(resampled[0] - resampled[linear].max(axis=0), [0.025, 0.975])
    # Nonlinearity helps only if the ideal observer beats each linear rule: the largest p counts.
    p = ndtr(-leads / errors.clip(1e-12)).max() if design.testable else np.nan
    return row | {"gain": leads.min(), "gain_low": low, "gain_high": high, "gain_p": p}


def _three_bits(bits: Bools, answers: Ints) -> Array | None:
    if bits.shape[1] < 3:
        return None
    thirds = np.column_stack([part.any(axis=1) for part in np.array_split(bits, 3, axis=1)])
    return ideal(thirds, answers, towards="zero").advantage() > 0


def _notes(table: pd.DataFrame) -> list[str]:
    notes = []
    if (crowded := table["crowded"].mean()) > 0:
        notes.append(
            f"{crowded:.1%} of bins held more than one spike ({table['crowded'].max():.1%} in the "
            "worst unit); a word counts them as one."
        )
    if unseen := (table["n_trials"] == 0).sum():
        notes.append(f"{counted(unseen, 'unit')} had too few observed trials of one answer.")
    return notes
