"""Decoding from all units: in one window, and across the values of a second column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arguments import argument
from spikeassay.core.arrays import Array, Floats, Ints, Seed
from spikeassay.core.errors import InputError, find_name
from spikeassay.core.logbook import logged, state_method
from spikeassay.core.results import Result, ResultFrame, Tables
from spikeassay.decoding.accuracy import (
    accuracy_columns,
    balanced_accuracy,
    confusion_matrix,
    long_form,
)
from spikeassay.decoding.decoders.choice import Decoder, choose_decoder
from spikeassay.decoding.population import Population, gather
from spikeassay.decoding.recordings import Labels, Recordings, prepare_each
from spikeassay.decoding.splits import Split
from spikeassay.decoding.validation import N_FOLDS, N_REPEATS, Validation
from spikeassay.stats.design import Design
from spikeassay.stats.levels import CONFIDENCE_LEVEL


@dataclass(frozen=True, eq=False)
class Decoded(Result):
    """A whole population's held-out performance.

    Attributes
    ----------
    accuracy, accuracy_low, accuracy_high, chance, p_value
        Balanced accuracy, its interval over trials, and the permutation test.
    confusion
        The share of each true condition (rows) decoded as each condition.
    predictions
        A row a trial: ``true``, the most frequent ``predicted`` over repeats, and the
        ``share_correct``. None where trials are drawn afresh for each repeat.
    weights
        ``(unit, condition)``, averaged over folds and centred over conditions; None for a decoder
        that is not linear. A large weight may serve to cancel noise, and need not mean tuning.
    """

    accuracy: float
    accuracy_low: float
    accuracy_high: float
    chance: float
    p_value: float
    confusion: pd.DataFrame
    predictions: pd.DataFrame | None
    weights: pd.DataFrame | None

    @property
    def tables(self) -> Tables:
        """``decoding`` (one row), ``confusion``, and any ``predictions`` and ``weights``."""
        row = {name: value for name, value in vars(self).items() if isinstance(value, float)}
        tables = {"decoding": pd.DataFrame([row]), "confusion": long_form(self.confusion, "share")}
        if self.predictions is not None:
            tables["predictions"] = self.predictions.reset_index()
        if self.weights is not None:
            tables["weights"] = long_form(self.weights, "weight")
        return tables


@logged
def decode(
    responses: Recordings,
    label: Labels = None,
    *,
    period: float | None = None,
    decoder: Decoder = "lda",
    pca: int | None = None,
    balance: str | None = None,
    n_trials: int | None = None,
    n_folds: int = N_FOLDS,
    n_repeats: int = N_REPEATS,
    folds: ArrayLike | None = None,
    permutations: int | None = None,
    confidence_level: float = CONFIDENCE_LEVEL,
    rng: Seed = 0,
    jobs: int | None = None,
) -> Decoded:
    """Decode the label from all units, on held-out trials.

    Parameters
    ----------
    responses
        As for `spikeassay.prepare`; the largest block of complete data is used. A list or mapping
        of recordings is decoded as a pseudo-population.
    label
        The name of a trial column, or one label a trial; for several recordings, a list of those.
    period
        360 or 180 if labels are angles in degrees. Angles a whole period apart are pooled.
    decoder
        ``"lda"``, ``"lda-diagonal"``, ``"logistic"``, ``"max-correlation"``, ``"poisson"``, or
        any scikit-learn classifier, which is much slower.
    pca
        Decode from this many principal components, fitted inside each training fold.
    balance
        A confounding trial column. Every condition gets equally many trials of each of its
        values, and labels are permuted within them.
    n_trials
        Draw this many trials of each condition for each repeat.
    n_folds, n_repeats
        The cross-validation, and how often it is repeated with new folds.
    folds
        Your own fold for each trial, in place of the repeats. The test still draws `n_folds`.
    permutations
        The number of label permutations: by default 199; 0 for no test.
    confidence_level
        The coverage of the accuracy's interval.
    rng, jobs
        A seed or generator, and the number of threads, which never changes the result.

    Returns
    -------
    Decoded
        The balanced accuracy (a share) with its interval and test, the confusion matrix, each
        trial's prediction and each unit's weights.

    Examples
    --------
    >>> recording = sa.simulate.grating_experiment()
    >>> counts = sa.align(recording.spikes, recording.trials)
    >>> sa.decoding.decode(counts, "direction").tables["decoding"].round(3)
       accuracy  accuracy_low  accuracy_high  chance  p_value
    0     0.979         0.935          0.993   0.125    0.005
    """
    population = gather(prepare_each(responses, label, period), balance, n_trials)
    design, generator = population.design, np.random.default_rng(rng)
    make_learner = choose_decoder(decoder, pca)
    validation = Validation(population, make_learner, n_folds, n_repeats, permutations, jobs)
    subject = "The accuracy of the whole population"
    splits = (
        validation.repeats(subject, generator) if folds is None else [_given(validation, folds)]
    )
    # There is one bin; going through the parallel map holds BLAS to one thread.
    fits = [validation.each_bin(split, partial(_fit, validation, split))[0] for split in splits]
    predicted = np.array([codes for codes, _ in fits])
    columns = accuracy_columns(predicted == design.codes, population, confidence_level)

    def accuracy(split: Split, _: Ints) -> Floats:
        return balanced_accuracy(validation.predictions(split), split.labellings, design).T

    (p_value,), _ = validation.test(accuracy, (1,), generator)
    trials = population.trials
    return Decoded(
        accuracy=float(columns["accuracy"]),
        accuracy_low=float(columns["accuracy_low"]),
        accuracy_high=float(columns["accuracy_high"]),
        chance=float(columns["chance"]),
        p_value=float(p_value),
        confusion=confusion_matrix(predicted, design),
        predictions=None if trials is None else _by_trial(predicted, design, trials.index),
        weights=_mean_weights([each for _, weights in fits for each in weights], population),
    )


def _given(validation: Validation, folds: ArrayLike) -> Split:
    """Make a split of the user's own folds."""
    population, folds = validation.population, np.ravel(folds)
    if population.trials is None or folds.size <= population.trials.max() or len(set(folds)) < 2:
        raise InputError(
            "Your own folds need one recording used whole, and two or more folds with one for "
            "each trial."
        )
    if validation.n_repeats not in (1, N_REPEATS):
        raise InputError(f"Your own folds are used once. Leave out {argument('n_repeats')}.")
    codes = np.unique(folds[population.trials.to_numpy()], return_inverse=True)[1]
    split = Split(population.blocks[0].values[None], codes, population.design.codes[None])
    text = f"The whole population was cross-validated on {split.n_folds} predefined folds."
    state_method(f"{text} {validation.describe_test(', which were drawn anew')}".strip())
    return split


def _fit(validation: Validation, split: Split, bin: int) -> tuple[Ints, list[Array | None]]:
    """Give each trial's held-out prediction, and each fold's weights."""
    predicted, weights = np.empty_like(split.fold_codes), []
    for fold in split.folds():
        rule = validation.learner(fold, bin).fit(fold.train_codes)
        predicted[fold.test_trials] = rule.predict(fold.test(bin))[0]
        weights.append(rule.unit_weights())
    return predicted, weights


def _mean_weights(weights: list[Array | None], population: Population) -> pd.DataFrame | None:
    units, conditions = population.units.index, population.design.conditions
    # A scikit-learn classifier has no row for a condition that its training fold lacked.
    whole = [w[0] for w in weights if w is not None and w[0].shape == (len(conditions), len(units))]
    if not whole:
        return None
    mean = np.mean(whole, axis=0)
    return pd.DataFrame((mean - mean.mean(axis=0)).T, units, conditions)


def _by_trial(predicted: Ints, design: Design, trials: pd.Index) -> pd.DataFrame:
    agreeing = np.sum(predicted[:, None] == predicted, axis=1)
    commonest = predicted[agreeing.argmax(axis=0), np.arange(design.n_trials)]
    names, correct = design.conditions.to_numpy(), np.mean(predicted == design.codes, axis=0)
    columns = {"true": names[design.codes], "predicted": names[commonest], "share_correct": correct}
    return pd.DataFrame(columns, trials)


@logged
def across(
    responses: Recordings,
    label: Labels = None,
    *,
    column: str,
    train: Sequence[Any] | None = None,
    period: float | None = None,
    decoder: Decoder = "lda",
    pca: int | None = None,
    n_trials: int | None = None,
    n_folds: int = N_FOLDS,
    n_repeats: int = N_REPEATS,
    permutations: int | None = None,
    confidence_level: float = CONFIDENCE_LEVEL,
    rng: Seed = 0,
    jobs: int | None = None,
) -> ResultFrame:
    """Train under one value of a trial column, and test under each.

    Every condition gets the same number of trials under every value, and the same folds are held
    out throughout, so that the accuracies can be compared.

    Parameters
    ----------
    responses, label, period
        As for `decode`.
    column
        The second trial column, such as position.
    train
        Values to train on together; by default each by itself.
    decoder, pca, n_trials, n_folds, n_repeats, permutations, confidence_level, rng, jobs
        As for `decode`.

    Returns
    -------
    ResultFrame
        A row for each value ``train`` and value ``test``: the balanced ``accuracy`` (a share) with
        ``accuracy_low, accuracy_high``, ``chance``, and that row's own ``p_value``.

    Examples
    --------
    >>> recording = sa.simulate.grating_experiment()
    >>> trials = recording.trials.assign(half=np.repeat(["early", "late"], 100))
    >>> counts = sa.align(recording.spikes, trials)
    >>> table = sa.decoding.across(counts, "direction", column="half")
    >>> table[["train", "test", "accuracy"]].round(2)
       train   test  accuracy
    0  early  early      0.98
    1  early   late      0.98
    2   late  early      0.98
    3   late   late      0.95
    """
    population = gather(prepare_each(responses, label, period), column, n_trials)
    names, generator = population.stratum_names, np.random.default_rng(rng)
    if len(names) < 2:
        raise InputError(
            f'Only one value of "{column}" ({names[0]}) has trials of every condition. Choose '
            "another column."
        )
    strata = [population.strata == stratum for stratum in range(len(names))]
    training = dict(zip(names, strata, strict=True))
    if train is not None:
        chosen = [find_name(str(value), names, what=f"value of {column}") for value in train]
        training = {" + ".join(chosen): names.astype(str).isin(chosen)[population.strata]}
    make_learner = choose_decoder(decoder, pca)
    validation = Validation(population, make_learner, n_folds, n_repeats, permutations, jobs)

    def correct(split: Split) -> Array:
        """``(labelling, training set, trial)``: whether the prediction is right."""
        predicted = [validation.predictions(split, trials)[0] for trials in training.values()]
        return np.asarray(np.stack(predicted, axis=1) == split.labellings[:, None])

    def accuracy(split: Split, _: Ints) -> Floats:
        # The cells are of one size, so the plain share is balanced.
        successes = correct(split)
        return np.stack([successes[:, None, :, own].mean(axis=-1) for own in strata], axis=-1)

    subject = f'The accuracy of decoders trained and tested under given values of "{column}"'
    observed = np.concatenate([correct(split) for split in validation.repeats(subject, generator)])
    estimates = [
        accuracy_columns(observed, population, confidence_level, trials=np.flatnonzero(own))
        for own in strata
    ]
    (p_values,), _ = validation.test(accuracy, (1, len(training), len(names)), generator)
    parts = (
        pd.DataFrame({"train": list(training), "test": name, **columns, "p_value": p})
        for name, columns, p in zip(names, estimates, p_values.T, strict=True)
    )
    return ResultFrame.named(
        "across", pd.concat(parts).sort_index(kind="stable", ignore_index=True)
    )
