"""Held-out accuracy of the ideal observer beside linear decoders."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Bools, Floats, Ints, Seed
from spikeassay.core.errors import InputError, require_at_least
from spikeassay.core.logbook import logged, note, state_method
from spikeassay.core.parallel import seeded_map
from spikeassay.core.results import Result, Tables, tidy
from spikeassay.core.wording import counted, listed, span
from spikeassay.observer.binary import bit_cuts, unit_positions, words_of
from spikeassay.observer.kernel import Towards, ideal, logistic_chance
from spikeassay.observer.linearising import TIME_LIMIT, Method, checked_method, linear_ideal
from spikeassay.observer.questions import as_question
from spikeassay.observer.weighting import balancing_weights
from spikeassay.stats.controls import Control
from spikeassay.stats.design import Design
from spikeassay.stats.intervals import tails
from spikeassay.stats.levels import CONFIDENCE_LEVEL
from spikeassay.stats.prepare import Data, Label, prepare
from spikeassay.stats.prepared import Prepared
from spikeassay.stats.significance import q_values

_DECODERS = ("ideal", "linear_ideal", "logistic", "majority")  # all but the first are linear
_BALANCED = ("ideal_balanced", "logistic_balanced")
_TRIALS_WORTH_PROCESSES = 100_000  # over all units: about four seconds on one core
_RESAMPLES = 1000  # they fix a standard error to about 2% of itself
_LEAST_ERROR = 1e-12  # decoders that agree on every trial get p = 0.5, not 0/0


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """How well each unit's spike train answers the question.

    Attributes
    ----------
    table
        A row a unit or group. Held-out accuracies ``ideal, linear_ideal, logistic, majority`` and
        of your own decoders, each with a bootstrap ``_se``. ``gain`` is the ideal observer's lead
        over the best of the three linear rules, with a paired interval, a one-sided p and its
        q. Also ``n_trials``, ``n_bits`` and the ``crowded`` share of bins with several spikes.
        ``ideal_balanced`` and ``logistic_balanced`` weigh yes and no alike, so chance is a half.
        The ideal observer is estimated from the trials, and is no upper bound: no gain means that
        none was found, not that linear decoding is optimal.
    filters
        A row a unit and bit: the linear ideal observer's ``weight`` and ``threshold``, fitted to
        all trials, with its ``loss`` and whether that is proved ``optimal``. The bit is whether
        the bin held ``more_than`` so many spikes.
    cubes
        ``(unit, word)``: the ideal observer's answers for words of three bits, by index. Longer
        words are pooled into thirds for this; shorter ones have no row.
    yes
        The value of the label that means yes.
    weighted
        Whether trials were not exchangeable. All fits and accuracies then weigh yes and no alike
        within all that the design holds fixed, and chance is a half.
    """

    table: pd.DataFrame
    filters: pd.DataFrame
    cubes: pd.DataFrame
    yes: str
    weighted: bool = False

    @property
    def tables(self) -> Tables:
        """`table` as ``observer``, and ``filters``."""
        return {"observer": tidy(self.table), "filters": self.filters}


@logged
def compare(
    responses: Data,
    label: Label = None,
    *,
    period: float | None = None,
    control: Control = None,
    yes: object = None,
    groups: Sequence[Sequence[Hashable]] | None = None,
    decoders: Mapping[str, Any] | None = None,
    method: Method = "line-search",
    towards: Towards = "logistic",
    time_limit: float = TIME_LIMIT,
    n_folds: int = 5,
    confidence_level: float = CONFIDENCE_LEVEL,
    rng: Seed = 0,
    jobs: int | None = None,
) -> Comparison:
    """Ask a yes/no question of each unit's binary spike words, and see whether nonlinearity helps.

    Parameters
    ----------
    responses, label, period, control
        As for `spikeassay.prepare`. Each time bin is one bit, and a subtracted baseline is added
        back. The label has two values, or a value `yes`, or comes from `rose` or `changed`.
        A bit is whether the bin held a spike or, if it is seldom empty, more than usual.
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
    n_folds
        The folds of the one cross-validation.
    confidence_level
        The coverage of the gain's interval.
    rng
        Seeds the folds, the line search and the bootstrap.
    jobs
        Cores to use; by default all. The results do not depend on it.

    Returns
    -------
    Comparison
        Accuracies and gains as shares of trials, and each unit's linear filter.

    References
    ----------
    After Iyer and Grzywacz. Their abstract gives no formulas, so the details are our reading.

    Examples
    --------
    >>> result = sa.observer.compare(sa.simulate.xor_cell(400, 6), "differ")
    >>> result.table[["ideal", "linear_ideal", "logistic", "gain"]].round(2)
          ideal  linear_ideal  logistic  gain
    unit
    xor    0.79          0.68      0.51  0.11
    """
    require_at_least(2, n_folds=n_folds)
    data, answer = as_question(prepare(responses, label, period=period, control=control), yes)
    if data.baseline is not None:
        data = data.before_subtraction()
        note("Words are made of spikes, so no baseline is subtracted from them.")
    if taken := set(decoders or ()) & {*_DECODERS, *_BALANCED, "gain"}:
        raise InputError(f"The decoder name {listed(taken)} is taken. Choose another.")
    names, members = data.units.index, list(np.arange(len(data.units))[:, None])
    if groups is not None:
        members = [unit_positions(names, group) for group in groups]
        names = pd.Index([" + ".join(map(str, group)) for group in groups], name="unit")
    n_bits = max(map(len, members)) * data.values[0, 0].size
    if checked_method(method, n_bits) != "exact" and time_limit != TIME_LIMIT:
        raise InputError(f"{argument('time_limit')} applies only to {argument('method', 'exact')}.")
    plan = _Plan(
        data, method, towards, time_limit, decoders or {}, n_folds, tails(confidence_level)
    )
    rng, long = np.random.default_rng(rng), len(members) * len(data.rows) >= _TRIALS_WORTH_PROCESSES
    found = seeded_map(plan.assess, members, rng=rng, jobs=jobs, title="Observers", processes=long)
    result = replace(_collected(names, found, answer), weighted=not data.design.exchangeable)
    _describe(result, plan, "unit" if groups is None else "group")
    return result


class _Assessment(NamedTuple):
    """One unit's rows of `Comparison.table`, `filters` and `cubes`."""

    scores: dict[str, float]
    filter: pd.DataFrame | None = None
    cube: Array | None = None


@dataclass(frozen=True, eq=False)
class _Plan:
    """What is done for every unit. `quantiles` bound the gain's interval."""

    data: Prepared
    method: Method
    towards: Towards
    time_limit: float
    decoders: Mapping[str, Any]
    n_folds: int
    quantiles: Floats

    def assess(self, columns: Ints, rng: np.random.Generator) -> _Assessment:
        """Cross-validate the decoders on these units' joined words; fit a filter to all trials."""
        data, words = self.data, words_of(self.data.values, columns)
        rows, design = data.design.restrict(np.isin(np.arange(data.design.n_trials), words.rows))
        if design.n_conditions < 2:
            return _Assessment({"n_trials": 0})
        counts = data.values[np.ix_(rows, columns)].reshape(rows.size, -1)
        weights = _weights(design)
        if not (used := weights > 0).any():
            return _Assessment({"n_trials": 0})
        scores = self._scores(self._held_out(counts, design, rng), design, weights, rng)
        scores |= {"n_trials": rows.size, "n_bits": counts.shape[1], "crowded": words.crowded_share}
        counts, answers, weights = counts[used], design.codes[used], weights[used]
        bits = counts > (cuts := bit_cuts(counts, answers, weights))
        observer = ideal(bits, answers, towards=self.towards, trial_weights=weights)
        rule = linear_ideal(observer, method=self.method, time_limit=self.time_limit, rng=rng)
        times = [np.nan] if data.time is None else data.time.tolist()
        places = pd.MultiIndex.from_product([data.units.index[columns], times])
        described = places.to_frame(index=False, name=["member", "time"]).assign(
            weight=rule.weights,
            threshold=rule.threshold,
            loss=rule.loss,
            optimal=rule.optimal,
            more_than=cuts,
        )
        return _Assessment(scores, described, _three_bits(bits, answers, weights))

    def _held_out(self, counts: Array, design: Design, rng: np.random.Generator) -> Bools:
        """``(decoder, trial)``: whether each trial was answered rightly when held out.

        The last rows are those of `_BALANCED`. A fold that had only one answer to learn from is
        answered no.
        """
        folds, yes = design.folds(self.n_folds, rng), design.codes == 1
        predicted = np.zeros((len(_DECODERS) + len(self.decoders) + len(_BALANCED), yes.size), bool)
        for fold in np.unique(folds):
            weights = _weights(design, folds != fold)
            if not (used := weights > 0).any():
                continue
            answers, weights = yes[used], weights[used]
            bits = counts > bit_cuts(counts[used], answers, weights)
            train, test = bits[used], bits[folds == fold]
            observer = ideal(train, answers, towards=self.towards, trial_weights=weights)
            rule = linear_ideal(observer, method=self.method, time_limit=self.time_limit, rng=rng)
            chances = observer.probability(test), logistic_chance(observer.logistic, test)
            share = answers.mean() if design.exchangeable else 0.5
            predicted[:, folds == fold] = [
                chances[0] > 0.5,
                rule.predict(test),
                chances[1] > 0.5,
                np.full(len(test), share > 0.5),
                *(
                    _predict(own, train, answers, weights, test, rng)
                    for own in self.decoders.values()
                ),
                # Balanced accuracy is best served by a yes wherever that is likelier than usual.
                *(chance > share for chance in chances),
            ]
        return np.asarray(predicted == yes)

    def _scores(
        self, correct: Bools, design: Design, weights: Floats, rng: np.random.Generator
    ) -> dict[str, float]:
        """Accuracies and the paired gain, from one set of resamples of trials, or of blocks."""
        pooled = design.unstratified()
        drawn = pooled.bootstrap_weights(_RESAMPLES, rng)
        drawn *= weights
        accuracy = np.average(correct, axis=1, weights=weights)
        resampled = correct @ drawn.T / drawn.sum(axis=1).clip(_LEAST_ERROR)
        if pooled.replicates.min() < 2:  # a lone block resamples to itself, and shows no error
            resampled *= np.nan
        scores: dict[str, float] = {}
        for i, name in enumerate([*_DECODERS, *self.decoders]):
            scores |= {name: accuracy[i], f"{name}_se": resampled[i].std()}
        alike = weights / np.bincount(design.codes, weights)[design.codes] / 2
        scores |= dict(zip(_BALANCED, correct[-len(_BALANCED) :] @ alike, strict=True))
        linear = slice(1, len(_DECODERS))
        leads, resampled_leads = accuracy[0] - accuracy[linear], resampled[0] - resampled[linear]
        low, high = np.quantile(resampled_leads.min(axis=0), self.quantiles)
        # The ideal observer must beat each linear rule, so the largest p counts.
        z = leads / resampled_leads.std(axis=1).clip(_LEAST_ERROR)
        p = ndtr(-z).max() if design.testable else np.nan
        return scores | {"gain": leads.min(), "gain_low": low, "gain_high": high, "gain_p": p}


def _weights(design: Design, among: Bools | None = None) -> Floats:
    """Each trial's weight in fitting and scoring; all are 1 if trials are exchangeable."""
    if not design.exchangeable:
        return balancing_weights(design, among)
    return np.ones(design.n_trials) if among is None else among.astype(np.float64)


def _predict(
    decoder: Any,
    train: Bools,
    answers: Bools,
    weights: Floats,
    test: Bools,
    rng: np.random.Generator,
) -> Any:
    """Fit one of the caller's classifiers; one that takes no weights gets trials drawn by them."""
    from sklearn.base import clone  # slow to load, and only the caller's own decoders need it
    from sklearn.utils.validation import has_fit_parameter

    options = {}
    if np.ptp(weights) and has_fit_parameter(decoder, "sample_weight"):
        options = {"sample_weight": weights / weights.mean()}
    elif np.ptp(weights):
        drawn = rng.choice(weights.size, weights.size, p=weights / weights.sum())
        train, answers = train[drawn], answers[drawn]
    fitted = clone(decoder).fit(train.astype(np.float64), answers, **options)
    return fitted.predict(test.astype(np.float64))


def _three_bits(bits: Bools, answers: Ints, weights: Floats) -> Array | None:
    """The ideal observer's answers to whether each third of a word held a spike."""
    if bits.shape[1] < 3:
        return None
    thirds = np.column_stack([part.any(axis=1) for part in np.array_split(bits, 3, axis=1)])
    return ideal(thirds, answers, towards="zero", trial_weights=weights).advantage() > 0


def _collected(names: pd.Index, found: list[_Assessment], yes: str) -> Comparison:
    table = pd.DataFrame([each.scores for each in found], names)
    if not table["n_trials"].any():
        raise InputError(
            "No unit was observed on two trials of each answer. Check the window against the "
            "observed intervals, and that the answer varies with the controls held fixed."
        )
    table.insert(list(table).index("gain_p") + 1, "gain_q", q_values(table["gain_p"].to_numpy()))
    fitted = {
        name: each for name, each in zip(names, found, strict=True) if each.filter is not None
    }
    filters = pd.concat({name: each.filter for name, each in fitted.items()}, names=["unit"])
    cubes = pd.DataFrame(
        {name: each.cube for name, each in fitted.items() if each.cube is not None}
    )
    return Comparison(table, filters.reset_index("unit").reset_index(drop=True), cubes.T, yes)


def _describe(result: Comparison, plan: _Plan, noun: str) -> None:
    table, raised = result.table, result.filters.query("more_than > 0")["unit"].nunique()
    if (crowded := table["crowded"].mean()) > 0:
        note(
            f"{crowded:.1%} of bins held more than one spike ({table['crowded'].max():.1%} in the "
            "worst unit); a bit does not show how many."
        )
    if raised:
        note(
            f"In {counted(raised, 'unit')}, some bins nearly always held a spike. Their bits say "
            "whether they held more than usual."
        )
    if result.weighted:
        note("Yes and no weigh alike within all that is held fixed, so chance is 50%.")
    if unseen := (table["n_trials"] == 0).sum():
        note(f"{counted(unseen, 'unit')} had too few observed trials of one answer.")
    target = " towards a logistic fit" if plan.towards == "logistic" else ""
    test = ", with the false-discovery rate held over units" if table["gain_q"].count() else ""
    used = table[table["n_trials"] > 0]
    trials, bits = (span(used[n].min(), used[n].max()) for n in ("n_trials", "n_bits"))
    halved = " Bins that were seldom empty were cut near their median count."
    state_method(
        f"The spike trains of {counted(len(used), noun)} were binned into {bits}-bit words, "
        f"on {trials} trials each.{halved if raised else ''} "
        "An ideal observer (after Iyer and Grzywacz) "
        f"was estimated by kernel smoothing on the Hamming cube{target}, with the bandwidth chosen "
        "by leave-one-out inside each training fold, and was linearised at least loss by the "
        f"{plan.method} method. Its accuracy in {plan.n_folds}-fold cross-validation was compared "
        "with that of the linear ideal observer, logistic regression and the majority answer by a "
        f"paired bootstrap{test}."
    )
    if result.weighted:
        state_method(
            "In fitting and in scoring, each trial was weighted by the chance of the other answer "
            "given all that was held fixed, so that chance accuracy was 50%."
        )
