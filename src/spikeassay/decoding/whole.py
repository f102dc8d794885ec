"""Decoding from all units: in one window, and across the values of a second column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from spikeassay.core.arrays import Array, Ints, Seed
from spikeassay.core.errors import InputError, find_name, require_at_least
from spikeassay.decoding.accuracy import accuracy_columns, balanced_accuracy, confusion_matrix
from spikeassay.decoding.decoders.choice import Decoder, choose_decoder
from spikeassay.decoding.decoders.learner import Rule
from spikeassay.decoding.population import Recordings, gather, prepare_each
from spikeassay.decoding.validation import Validation, largest_null_p
from spikeassay.stats.design import Design
from spikeassay.stats.prepare import Label


@dataclass(frozen=True, eq=False)
class Decoded:
    """A whole population's held-out performance.

    Attributes
    ----------
    accuracy, accuracy_low, accuracy_high, chance, p_value
        Balanced accuracy, its 95% interval over trials, and the permutation test.
    confusion
        The share of each true condition (rows) decoded as each condition.
    predictions
        A row a trial: ``true``, the most frequent ``predicted`` over repeats, and the
        ``share_correct``. None where trials are drawn afresh for each repeat.
    weights
        ``(unit, condition)``, averaged over folds and centred over conditions; None for a decoder
        that is not linear. A large weight may serve to cancel noise, and need not mean tuning.
    notes
        What was dropped or assumed.
    """

    accuracy: float
    accuracy_low: float
    accuracy_high: float
    chance: float
    p_value: float
    confusion: pd.DataFrame
    predictions: pd.DataFrame | None
    weights: pd.DataFrame | None
    notes: tuple[str, ...]


def decode(
    responses: Recordings,
    label: Label | Sequence[Any] = None,
    *,
    decoder: Decoder = "lda",
    pca: int | None = None,
    balance: str | None = None,
    n_trials: int | None = None,
    n_folds: int = 5,
    n_repeats: int = 5,
    folds: ArrayLike | None = None,
    permutations: int | None = None,
    rng: Seed = 0,
    jobs: int | None = None,
) -> Decoded:
    """Decode the label from all units, on held-out trials.

    Parameters
    ----------
    responses, label
        As for `spikeassay.prepare`; the largest block of complete data is used. A list or mapping
        of recordings is decoded as a pseudo-population.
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
        Your own fold for each trial, in place of the repeats.
    permutations
        The number of label permutations: by default 199; 0 for no test.
    rng, jobs
        A seed or generator, and the number of threads, which never changes the result.
    """
    require_at_least(1, n_repeats=n_repeats)
    recordings = prepare_each(responses, label)
    population = gather(recordings, stratify=balance, n_trials=n_trials)
    design, generator = population.design, np.random.default_rng(rng)
    validation = Validation(population, choose_decoder(decoder, pca), n_folds, jobs)
    own = None
    if folds is not None:
        data = next(iter(recordings.values()))
        if (
            population.trials is None
            or np.size(folds) <= data.rows.max()
            or np.unique(folds).size < 2
        ):
            raise InputError(
                "Your own folds need one recording used whole, and two or more folds with one "
                "for each trial."
            )
        rows = data.rows[data.totals().complete_block().rows]
        own, n_repeats = np.unique(np.asarray(folds)[rows], return_inverse=True)[1], 1
    predicted, weights = np.empty((n_repeats, design.n_trials), np.int64), []
    for row in predicted:
        split = validation.repeat(generator, own)

        def keep(
            rule: Rule,
            _: int,
            trials: Ints,
            __: slice,
            row: Array = row,
            values: Array = split.values[0],
        ) -> Array | None:
            row[trials] = rule.predict(values[trials])[0]
            return rule.unit_weights()

        weights += validation.each_fit(split, keep)
    p_value = np.nan
    if test := validation.for_test(permutations, generator):
        p_value = largest_null_p(
            balanced_accuracy(validation.predictions(test)[0], test.labellings, design)[:, None]
        )[0]
    linear = [
        w[0]
        for w in weights
        if w is not None and w.shape[1:] == (design.n_conditions, len(population.units))
    ]
    mean = np.mean(linear, axis=0) if linear else None
    columns = accuracy_columns(predicted == design.codes, population)
    return Decoded(
        **{name: float(value) for name, value in columns.items()},
        p_value=float(p_value),
        confusion=confusion_matrix(predicted, design),
        predictions=None
        if population.trials is None
        else _by_trial(predicted, design, population.trials),
        weights=None
        if mean is None
        else pd.DataFrame((mean - mean.mean(axis=0)).T, population.units.index, design.conditions),
        notes=population.notes,
    )


def _by_trial(predicted: Ints, design: Design, trials: pd.Index) -> pd.DataFrame:
    agreeing = np.sum(predicted[:, None] == predicted, axis=1)
    commonest = predicted[agreeing.argmax(axis=0), np.arange(design.n_trials)]
    columns = {
        "true": design.conditions[design.codes],
        "predicted": design.conditions[commonest],
        "share_correct": np.mean(predicted == design.codes, axis=0),
    }
    return pd.DataFrame({name: np.asarray(column) for name, column in columns.items()}, trials)


def across(
    responses: Recordings,
    label: Label | Sequence[Any] = None,
    *,
    column: str,
    train: Sequence[Any] | None = None,
    decoder: Decoder = "lda",
    pca: int | None = None,
    n_trials: int | None = None,
    n_folds: int = 5,
    n_repeats: int = 5,
    permutations: int | None = None,
    rng: Seed = 0,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Train under one value of a trial column, and test under each.

    Every condition gets the same number of trials under every value, and the same folds are held
    out throughout, so that the accuracies can be compared.

    Parameters
    ----------
    column
        The second trial column, such as position.
    train
        Values to train on together; by default each by itself.

    The other arguments are those of `decode`.

    Returns
    -------
    pandas.DataFrame
        ``train, test, accuracy, accuracy_low, accuracy_high, chance, p_value``.
    """
    require_at_least(1, n_repeats=n_repeats)
    population = gather(prepare_each(responses, label), stratify=column, n_trials=n_trials)
    design, names, generator = (
        population.design,
        population.stratum_names,
        np.random.default_rng(rng),
    )
    if len(names) < 2:
        raise InputError(
            f'Only one value of "{column}" ({names[0]}) has trials of every condition. Choose '
            "another column."
        )
    lessons = {name: [stratum] for stratum, name in enumerate(names)}
    if train is not None:
        texts = names.astype(str).tolist()
        chosen = [find_name(str(value), texts, what=f"value of {column}") for value in train]
        lessons = {" + ".join(chosen): [texts.index(text) for text in chosen]}
    validation = Validation(population, choose_decoder(decoder, pca), n_folds, jobs)
    splits = [validation.repeat(generator) for _ in range(n_repeats)]
    test, rows = validation.for_test(permutations, generator), []
    for name, strata in lessons.items():
        among = np.isin(population.strata, strata)
        correct = (
            np.array([validation.predictions(split, among=among)[0, 0] for split in splits])
            == design.codes
        )
        null = validation.predictions(test, among=among)[0] == test.labellings if test else None
        for stratum, tested in enumerate(names):
            trials = np.flatnonzero(population.strata == stratum)
            columns = {
                k: float(v) for k, v in accuracy_columns(correct, population, trials=trials).items()
            }
            p = (
                np.nan
                if null is None
                else largest_null_p(null[:, trials].mean(axis=1, keepdims=True))[0]
            )
            rows.append({"train": name, "test": tested, **columns, "p_value": p})
    table = pd.DataFrame(rows)
    table.attrs["notes"] = population.notes
    return table
